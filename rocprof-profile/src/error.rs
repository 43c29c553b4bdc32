use std::{fmt, io};

/// Why a profile could not be read or written.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused a read or a write.
    Io(io::Error),
    /// The input ends before its first event.
    Empty,
    /// The input is not a capture.
    NotACapture,
    /// The capture is in a later format than this release reads.
    LaterFormat {
        /// The capture's major version.
        found: u8,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::Empty => f.write_str("the file is empty, or cut within its first bytes"),
            Self::NotACapture => f.write_str("not a rocprof capture"),
            Self::LaterFormat { found } => write!(
                f,
                "the capture is in format {found}, and this release reads format {}: upgrade rocprof",
                crate::capture::FORMAT_VERSION
            ),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
