//! Options as the user of C or of the command types them.

use std::ffi::OsStr;

use rocprof_profile::Format;

pub use crate::options::{Setting, unwrapped};
use crate::{Builder, Error};

/// Sets an option from its variable's text. `spelling` is what the user wrote for its name.
///
/// # Errors
/// If the value is malformed.
pub fn set(
    builder: &mut Builder,
    setting: &Setting,
    value: &OsStr,
    spelling: &str,
) -> Result<(), Error> {
    setting.set(&mut builder.0, unwrapped(value), spelling)
}

/// Whether `builder`, or the variable that overrides it, asks for PyTorch's operators.
pub fn wants_operators(builder: &Builder) -> bool {
    let options = builder.0.clone().resolve();
    options.is_ok_and(|options| options.operators)
}

/// Checks the options, and returns the exports that they ask for, which the caller is to write.
///
/// # Errors
/// If they are at odds with each other.
pub fn check(mut builder: Builder) -> Result<Vec<Format>, Error> {
    let exports = std::mem::take(&mut builder.0.exports);
    builder.0.checked().map(|_| exports)
}
