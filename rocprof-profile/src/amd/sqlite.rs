use rocprof_core::Error;

/// SQLite's message without the SQL statement, which is long.
pub(crate) fn sqlite_error(error: rusqlite::Error) -> Error {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => Error::invalid(format!("SQLite: {msg}")),
        other => Error::invalid(format!("SQLite: {other}")),
    }
}
