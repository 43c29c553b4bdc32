//! The error of every vendor's library.

use std::ffi::CStr;
use std::fmt;

use crate::Version;

/// Why a library could not be loaded or used.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The loader's own message.
    Load(String),
    /// The library lacks this function.
    MissingFunction(&'static CStr),
    /// This version of the library has an ABI that is not declared here.
    UnknownVersion(Version),
    /// A call failed.
    Call {
        /// The function's name.
        function: &'static str,
        /// The status, by name: AMD's numbers differ among versions.
        status: String,
    },
}

impl Error {
    /// Whether a call failed with a status whose name ends in `name`.
    pub fn is(&self, name: &str) -> bool {
        matches!(self, Self::Call { status, .. } if status.ends_with(name))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Load(reason) => f.write_str(reason),
            Self::MissingFunction(name) => write!(f, "it has no {}", name.to_string_lossy()),
            Self::UnknownVersion(version) => write!(f, "the ABI of version {version} is unknown"),
            Self::Call { function, status } => write!(f, "{function} gave {status}"),
        }
    }
}

impl std::error::Error for Error {}
