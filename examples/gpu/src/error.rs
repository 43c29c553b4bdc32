use std::fmt;

/// Why there is no GPU, or which call failed on it.
#[derive(Debug, Clone)]
pub struct Error(pub(crate) String);

/// The result of a GPU operation.
pub type Result<T = ()> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<libloading::Error> for Error {
    fn from(error: libloading::Error) -> Self {
        Self(error.to_string())
    }
}
