use std::path::PathBuf;
use std::{fmt, io};

/// Why a trace cannot be opened. Errors during decoding are [`Problem`](crate::Problem)s.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// A file or folder could not be read.
    Read(PathBuf, io::Error),
    /// No file here is named like a rocprofv3 trace.
    NoTrace(PathBuf),
    /// The bytes are not a code object, for this reason.
    CodeObject(String),
    /// AMD's decoder could not be loaded, for this reason.
    Library(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read(path, cause) => write!(f, "cannot read {path:?}: {cause}"),
            Self::NoTrace(path) => write!(
                f,
                "{path:?} has no thread trace: `rocprofv3 --att` names its files \
                 *_shader_engine_<engine>_<dispatch>.att"
            ),
            Self::Library(reason) => write!(
                f,
                "cannot load AMD's decoder, which comes with ROCm 7.13 and later: {reason}"
            ),
            Self::CodeObject(reason) => write!(f, "not a code object: {reason}"),
        }
    }
}

impl std::error::Error for Error {}
