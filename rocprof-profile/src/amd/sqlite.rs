use rocprof_core::Error;

/// SQLite's message, without the statement, which would only bury it.
pub(crate) fn sqlite_error(error: rusqlite::Error) -> Error {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => Error::invalid(format!("SQLite: {msg}")),
        other => Error::invalid(format!("SQLite: {other}")),
    }
}
