//! Detects a file's format from its content.

use std::path::Path;

use rocprof_core::{Error, capture};

use crate::file::Input;
#[cfg(feature = "import")]
use crate::import::{csv, json, pytorch, sqlite};

/// The input of one reader. The variants are ordered from the most to the least complete.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    Capture(Input),
    #[cfg(feature = "import")]
    Database(Input),
    #[cfg(feature = "import")]
    Json(Input),
    #[cfg(feature = "import")]
    PyTorch(Input),
    /// The CSV tables of one run.
    #[cfg(feature = "import")]
    Tables(Vec<(Input, csv::Header)>),
}

impl Source {
    pub(super) fn recognise(path: &Path, was_found: bool) -> Result<Self, Error> {
        if !path.metadata()?.is_file() {
            return Err(Error::not_a_profile("it is not a regular file"));
        }
        let mut input = Input::new(path.to_owned(), None);
        input.was_found = was_found;
        input.detect_gzip()?;
        match &*input.head(16)? {
            [] => Err(Error::Empty),
            magic if capture::is_capture(magic) => Ok(Self::Capture(input)),
            magic => Self::foreign(input.clone(), magic).or_else(|error| {
                // The reader can recover a capture whose first bytes are damaged.
                let is_named_so = path.extension().is_some_and(|ending| ending == "rocprof");
                is_named_so.then_some(Self::Capture(input)).ok_or(error)
            }),
        }
    }

    #[cfg(not(feature = "import"))]
    fn foreign(_: Input, _: &[u8]) -> Result<Self, Error> {
        Err(Error::NotACapture)
    }

    #[cfg(feature = "import")]
    fn foreign(input: Input, magic: &[u8]) -> Result<Self, Error> {
        if magic.starts_with(sqlite::MAGIC) {
            return sqlite::check(&input).map(|()| Self::Database(input));
        }
        let archives: [&[u8]; 5] = [
            b"PK\x03\x04",
            b"\x28\xb5\x2f\xfd",
            b"\xfd7zXZ",
            b"BZh",
            Input::GZIP_MAGIC,
        ];
        if archives.iter().any(|archive| magic.starts_with(archive)) {
            let reason = "it is an archive or a workbook: unpack it, or save it as CSV";
            return Err(Error::not_a_profile(reason));
        }
        let text = crate::decode::to_string(&input.head(csv::HEAD_LEN)?)?;
        if text.trim_start().starts_with('{') && json::is_profile(&text) {
            return Ok(Self::Json(input));
        }
        if text.trim_start().starts_with('{') && pytorch::is_trace(&text) {
            return Ok(Self::PyTorch(input));
        }
        if let Some(header) = csv::Header::find(&text)? {
            return Ok(Self::Tables(vec![(input, header)]));
        }
        Err(Error::not_a_profile(
            match text.trim_start().chars().next() {
                None => "it is blank",
                Some('{' | '[') if text.contains("\"traceEvents\"") => {
                    "of Chrome's traces, only those of PyTorch's profiler are imported"
                }
                Some('{' | '[') => {
                    "it is not rocprofv3's JSON, which starts {\"rocprofiler-sdk-tool\""
                }
                _ if magic[0] == b'\n' && text.contains('\0') => {
                    "Perfetto's traces are not imported"
                }
                _ => {
                    "it is neither a capture nor a database, JSON or CSV of AMD's profilers, nor a \
                      trace of PyTorch's"
                }
            },
        ))
    }

    pub(super) fn files(&self) -> Vec<&Input> {
        match self {
            Self::Capture(input) => vec![input],
            #[cfg(feature = "import")]
            Self::Database(input) | Self::Json(input) | Self::PyTorch(input) => vec![input],
            #[cfg(feature = "import")]
            Self::Tables(tables) => tables.iter().map(|(input, _)| input).collect(),
        }
    }
}
