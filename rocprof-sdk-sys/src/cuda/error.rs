use std::ffi::CStr;
use std::fmt;

use super::abi;
use crate::library;

/// Why one of NVIDIA's libraries could not be loaded or used.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The loader's own message.
    Load(String),
    /// The library lacks this function.
    MissingFunction(&'static CStr),
    /// A call failed.
    Call {
        /// The function.
        function: &'static str,
        /// Its status.
        status: u32,
        /// The status's name.
        name: String,
    },
}

impl Error {
    /// Whether the driver keeps this user from its counters.
    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Call { status, .. } if *status == abi::NO_PRIVILEGES)
    }

    /// Whether another tool has CUPTI, which serves one at a time.
    pub fn is_taken(&self) -> bool {
        matches!(self, Self::Call { status, .. } if *status == abi::MULTIPLE_SUBSCRIBERS)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Load(reason) => f.write_str(reason),
            Self::MissingFunction(name) => write!(f, "it has no {}", name.to_string_lossy()),
            Self::Call { function, name, .. } => write!(f, "{function} gave {name}"),
        }
    }
}

impl std::error::Error for Error {}

impl From<library::Error> for Error {
    fn from(error: library::Error) -> Self {
        match error {
            library::Error::Load(reason) => Self::Load(reason),
            library::Error::MissingFunction(name) => Self::MissingFunction(name),
        }
    }
}
