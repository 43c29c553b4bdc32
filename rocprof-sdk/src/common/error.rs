use std::fmt;

/// Why a profile could not be started, written or read. Its text names the cause, and any remedy.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What sort of [`Error`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option or a `ROCPROF_RS_*` variable is malformed, or at odds with another.
    InvalidOption = 1,
    /// A profile is already running.
    AlreadyRunning = 2,
    /// The profile has ended, or is the parent's of this forked process.
    NotRunning = 3,
    /// A file could not be made or written.
    Output = 4,
    /// A capture could not be read or exported.
    Profile = 5,
    /// There is no GPU though one is required, or it cannot be traced as asked.
    Gpu = 6,
    /// The collector could not be started, or did not answer in time.
    Collector = 7,
    /// rocprof cannot record on this target, or the instance that owns the process's profile cannot
    /// do this for another.
    Unsupported = 8,
}

impl ErrorKind {
    /// C programs and other instances of the library know a kind by its discriminant. A later
    /// version may have more.
    pub(crate) fn of_number(number: u64) -> Self {
        use ErrorKind::*;
        let mut kinds = [
            InvalidOption,
            AlreadyRunning,
            NotRunning,
            Output,
            Profile,
            Gpu,
            Collector,
        ]
        .into_iter();
        kinds
            .find(|&kind| kind as u64 == number)
            .unwrap_or(Unsupported)
    }
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }

    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The message alone, as this is what a user reads when `main` returns the error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<rocprof_profile::Error> for Error {
    fn from(error: rocprof_profile::Error) -> Self {
        Self::new(ErrorKind::Profile, error.to_string())
    }
}

pub(crate) fn invalid(error: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOption, error.to_string())
}
