use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::Error;

/// A format that a profile can be exported to.
///
/// Every format is listed in every build. [`Format::missing_feature`] says whether this build can
/// write it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// A Perfetto trace, for `ui.perfetto.dev`.
    Perfetto,
    /// AMD's SQLite database.
    Rocpd,
    /// A folder of rocprofv3's CSV tables, with their statistics.
    Csv,
    /// rocprofv3's JSON.
    Json,
    /// Chrome's trace JSON.
    Chrome,
    /// rocprof's own capture.
    Capture,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[
        Self::Perfetto,
        Self::Rocpd,
        Self::Csv,
        Self::Json,
        Self::Chrome,
        Self::Capture,
    ];

    /// The name that it displays as, and is parsed from.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Perfetto => "perfetto",
            Self::Rocpd => "rocpd",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Chrome => "chrome",
            Self::Capture => "capture",
        }
    }

    /// The cargo feature that this format needs, if this build lacks it.
    pub const fn missing_feature(self) -> Option<&'static str> {
        match self {
            Self::Rocpd if !cfg!(feature = "rocpd") => Some("rocpd"),
            Self::Csv if !cfg!(feature = "csv") => Some("csv"),
            Self::Json | Self::Chrome if !cfg!(feature = "json") => Some("json"),
            _ => None,
        }
    }

    /// Where an export of `capture` goes unless told otherwise.
    ///
    /// ```
    /// # use rocprof_profile::Format;
    /// let trace = Format::Perfetto.path_beside("out/train.rocprof");
    /// assert_eq!(trace.to_str(), Some("out/train.pftrace"));
    /// ```
    pub fn path_beside(self, capture: impl AsRef<Path>) -> PathBuf {
        let capture = capture.as_ref();
        // Any other extension may be what tells two captures apart, such as a rank.
        let mut path = match capture.extension() {
            Some(extension) if extension == "rocprof" => capture.with_extension(""),
            _ => capture.to_owned(),
        };
        path.as_mut_os_string().push(match self {
            Self::Perfetto => ".pftrace",
            Self::Rocpd => ".db",
            Self::Csv => "_csv",
            Self::Json => ".json",
            Self::Chrome => ".trace.json",
            Self::Capture => ".copy.rocprof",
        });
        path
    }

    /// The format that the end of a file's name stands for.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        const ENDINGS: [(&str, Format); 6] = [
            (".pftrace", Format::Perfetto),
            (".perfetto-trace", Format::Perfetto),
            (".db", Format::Rocpd),
            (".trace.json", Format::Chrome),
            (".json", Format::Json),
            (".rocprof", Format::Capture),
        ];
        let name = path.as_ref().file_name()?.to_string_lossy().to_lowercase();
        let mut endings = ENDINGS.into_iter();
        endings.find_map(|(ending, format)| name.ends_with(ending).then_some(format))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    /// Parses a format's name in any case, or rocprofv3's `pftrace`.
    fn from_str(name: &str) -> Result<Self, Error> {
        let wanted = match name.trim().to_lowercase().as_str() {
            "pftrace" => return Ok(Self::Perfetto),
            other => other.to_owned(),
        };
        let found = Self::ALL.iter().find(|format| format.name() == wanted);
        found.copied().ok_or(Error::UnknownFormat(name.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_parses_from_its_name() {
        for &format in Format::ALL {
            assert_eq!(format.to_string().parse::<Format>().unwrap(), format);
        }
        let message = "otf2".parse::<Format>().unwrap_err().to_string();
        assert!(message.contains("otf2") && message.contains("perfetto, rocpd"));
    }

    #[test]
    fn a_default_path_names_its_format_and_is_never_the_capture() {
        for &format in Format::ALL {
            let path = format.path_beside("train.rocprof");
            assert_ne!(path, Path::new("train.rocprof"));
            let expected = (format != Format::Csv).then_some(format);
            assert_eq!(Format::of_path(&path), expected);
        }
    }

    #[test]
    fn a_default_path_keeps_an_extension_that_is_not_ours() {
        let path = Format::Perfetto.path_beside("train.3");
        assert_eq!(path, Path::new("train.3.pftrace"));
    }
}
