use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::text::OneLine;

/// The names that [`Error::UnknownFormat`] suggests. A test checks them against the formats.
const EXPORT_FORMAT_NAMES: [&str; 8] = [
    "perfetto", "rocpd", "csv", "json", "chrome", "parquet", "pytorch", "capture",
];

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
    #[non_exhaustive]
    LaterFormat {
        /// The capture's major version.
        found: u8,
    },
    /// The input is not a profile in any supported format.
    #[non_exhaustive]
    NotAProfile {
        /// What it is instead, or what is missing.
        reason: String,
    },
    /// The input is a profile, but has invalid data or exceeds a limit.
    #[non_exhaustive]
    Invalid {
        /// What, and where.
        reason: String,
    },
    /// The name is not that of an export format.
    UnknownFormat(String),
    /// This build lacks the cargo feature that a format needs.
    #[non_exhaustive]
    MissingFeature {
        /// The feature to turn on.
        feature: &'static str,
    },
    /// No process matches the selection.
    NoSuchProcess,
    /// An export would replace a file that it reads.
    OutputIsInput,
    /// An export would replace a file that is not an earlier export in its format.
    OutputIsForeign,
    /// Another error, with the file that caused it.
    #[non_exhaustive]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What went wrong with it.
        error: Box<Error>,
    },
}

impl Error {
    /// The error without its file.
    pub fn cause(&self) -> &Self {
        match self {
            Self::File { error, .. } => error,
            _ => self,
        }
    }

    #[doc(hidden)]
    pub fn not_a_profile(reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self::NotAProfile { reason }
    }

    #[doc(hidden)]
    pub fn invalid(reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self::Invalid { reason }
    }

    #[doc(hidden)]
    pub fn missing_feature(feature: &'static str) -> Self {
        Self::MissingFeature { feature }
    }

    /// Adds the file's path, unless the error has one: a sink's error passes through the reader.
    #[doc(hidden)]
    pub fn about(self, path: &Path) -> Self {
        match self {
            Self::File { .. } => self,
            _ => Self::File {
                path: path.to_owned(),
                error: Box::new(self),
            },
        }
    }
}

/// Adds a file's path to an error.
pub trait About<T> {
    /// Wraps an error in [`Error::File`], unless it names a file already.
    fn about(self, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<Error>> About<T> for Result<T, E> {
    #[inline]
    fn about(self, path: &Path) -> Result<T, Error> {
        self.map_err(|error| error.into().about(path))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::Empty => f.write_str("the file is empty, or truncated within its first bytes"),
            Self::NotACapture => f.write_str("not a rocprof capture"),
            Self::LaterFormat { found } => write!(
                f,
                "the capture is in format {found}, and this release reads format {}: upgrade rocprof",
                crate::FORMAT_VERSION
            ),
            Self::NotAProfile { reason } => write!(f, "not a profile: {}", OneLine::new(reason)),
            Self::Invalid { reason } => OneLine::new(reason).fmt(f),
            Self::UnknownFormat(name) => {
                let names = EXPORT_FORMAT_NAMES.join(", ");
                write!(f, "{name:?} is not a format: use one of {names}")
            }
            Self::MissingFeature { feature } => write!(
                f,
                "this format needs rocprof's cargo feature `{feature}`, which is off in this build"
            ),
            Self::NoSuchProcess => f.write_str("no process in the input has that pid or rank"),
            Self::OutputIsInput => f.write_str("the output is also an input: choose another path"),
            Self::OutputIsForeign => f.write_str(
                "the file there is read-only, or not an earlier export of this kind, so it is left \
                 alone: choose another path, or remove it",
            ),
            Self::File { path, error } => {
                write!(f, "{}: {error}", OneLine::new(&path.to_string_lossy()))
            }
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
