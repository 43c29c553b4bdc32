//! A new database, and the ways to put rows into it.

use std::hash::{BuildHasher, RandomState};
use std::path::{self, Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use rocprof_core::{About, Error};
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, OpenFlags, ToSql};

use super::schema;
use crate::amd::sqlite::sqlite_error;
use crate::output::Staged;

/// How many rows one statement inserts. Starting a statement costs as much as a row.
const BATCH_ROWS: usize = 64;

#[derive(Clone, Debug)]
pub(super) enum Cell {
    Null,
    /// SQLite has no unsigned numbers, so a large one is stored as a negative.
    Number(u64),
    Real(f64),
    Text(Rc<str>),
}

macro_rules! cells_from {
    ($($value:ident: $type:ty => $cell:expr,)*) => {
        $(impl From<$type> for Cell {
            fn from($value: $type) -> Self {
                $cell
            }
        })*
    };
}

cells_from! {
    number: u64 => Self::Number(number),
    number: u32 => Self::Number(number.into()),
    number: f64 => Self::Real(number),
    text: &str => Self::Text(text.into()),
    json: serde_json::Value => Self::Text(json.to_string().into()),
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(optional: Option<T>) -> Self {
        optional.map_or(Self::Null, Into::into)
    }
}

impl ToSql for Cell {
    #[inline]
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(match self {
            Self::Null => ValueRef::Null,
            Self::Number(number) => ValueRef::Integer(number.cast_signed()),
            Self::Real(number) => ValueRef::Real(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
        }))
    }
}

/// Adds a row to a table: `insert!(database, "track", nid: 1_u64, pid: 7_u64)`.
///
/// Every row of one table must name the same columns.
macro_rules! insert {
    ($database:expr, $table:literal, $($column:ident: $value:expr),+ $(,)?) => {{
        let cells = [$($crate::export::rocpd::database::Cell::from($value)),+];
        $database.push($table, &[$(stringify!($column)),+], cells)
    }};
}
pub(super) use insert;

#[derive(Debug)]
pub(super) struct Database {
    // Must drop before `staged`, which removes the file.
    connection: Connection,
    staged: Staged,
    path: PathBuf,
    suffix: String,
    batches: Vec<Batch>,
}

/// The rows of one table that have yet to be inserted.
#[derive(Debug)]
struct Batch {
    table: &'static str,
    columns: &'static [&'static str],
    cells: Vec<Cell>,
    /// The statement for a full batch.
    sql: String,
}

/// Marks a database as ours, in SQLite's file header.
const APPLICATION_ID: [u8; 4] = *b"RPRF";
const APPLICATION_ID_OFFSET: usize = 68;

pub(in crate::export) fn is_export(head: &[u8]) -> bool {
    let id = head.get(APPLICATION_ID_OFFSET..);
    id.is_some_and(|id| id.starts_with(&APPLICATION_ID))
}

impl Database {
    pub(super) fn create(path: &Path) -> Result<Self, Error> {
        let (staged, _) = Staged::create(path, is_export)?;
        let hidden = staged.hidden_path();
        let hidden = hidden.ok_or(Error::invalid("a database must be a regular file"))?;
        let guid = new_guid();
        // SQLite would take a relative path that starts with `file:` for a URI.
        let connection = connect(&path::absolute(hidden)?, &guid).map_err(sqlite_error)?;
        Ok(Self {
            connection,
            staged,
            path: path.to_owned(),
            suffix: schema::suffix(&guid),
            batches: Vec::new(),
        })
    }

    /// Use [`insert!`].
    #[inline]
    pub(super) fn push<const N: usize>(
        &mut self,
        table: &'static str,
        columns: &'static [&'static str; N],
        cells: [Cell; N],
    ) {
        let known = self.batches.iter().position(|batch| batch.table == table);
        let index = known.unwrap_or_else(|| {
            self.batches.push(Batch {
                table,
                columns,
                cells: Vec::new(),
                sql: statement(table, &self.suffix, columns, BATCH_ROWS),
            });
            self.batches.len() - 1
        });
        debug_assert_eq!(self.batches[index].columns, columns);
        self.batches[index].cells.extend(cells);
    }

    /// Inserts the batches that are full. Call it after each event.
    #[inline]
    pub(super) fn drain(&mut self) -> Result<(), Error> {
        for batch in &mut self.batches {
            let len = BATCH_ROWS * batch.columns.len();
            while batch.cells.len() >= len {
                execute(&self.connection, &batch.sql, &batch.cells[..len]).about(&self.path)?;
                batch.cells.drain(..len);
            }
        }
        Ok(())
    }

    pub(super) fn commit(mut self) -> Result<(), Error> {
        self.drain()?;
        for batch in self.batches.iter().filter(|batch| !batch.cells.is_empty()) {
            let rows = batch.cells.len() / batch.columns.len();
            let sql = statement(batch.table, &self.suffix, batch.columns, rows);
            execute(&self.connection, &sql, &batch.cells)?;
        }
        self.connection
            .execute_batch("COMMIT")
            .map_err(sqlite_error)?;
        self.connection
            .close()
            .map_err(|(_, error)| sqlite_error(error))?;
        self.staged.commit()
    }
}

/// Opens the empty file at `path`, begins a transaction, and creates the tables.
fn connect(path: &Path, guid: &str) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.set_prepared_statement_cache_capacity(32);
    // The file is discarded on any failure, so it needs no journal.
    connection.execute_batch(
        "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
         PRAGMA foreign_keys = OFF; BEGIN",
    )?;
    connection.pragma_update(None, "application_id", i32::from_be_bytes(APPLICATION_ID))?;
    connection.execute_batch(&schema::script(guid))?;
    Ok(connection)
}

fn statement(table: &str, suffix: &str, columns: &[&str], rows: usize) -> String {
    let row = format!("({})", vec!["?"; columns.len()].join(","));
    let (columns, rows) = (columns.join("\", \""), vec![row; rows].join(","));
    // With `OR FAIL`, SQLite keeps no journal for the statement.
    format!("INSERT OR FAIL INTO rocpd_{table}{suffix} (\"{columns}\") VALUES {rows}")
}

fn execute(connection: &Connection, sql: &str, cells: &[Cell]) -> Result<(), Error> {
    let statement = connection.prepare_cached(sql);
    let inserted = statement.and_then(|mut it| it.execute(rusqlite::params_from_iter(cells)));
    inserted.map(drop).map_err(sqlite_error)
}

/// A version-7 UUID, as rocprofv3's.
fn new_guid() -> String {
    let millis = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_millis();
    let [a, b] = [0, 1].map(|seed| RandomState::new().hash_one(seed));
    let (high, low) = (millis >> 16 & 0xffff_ffff, millis & 0xffff);
    let (version, variant) = (0x7000 | a & 0xfff, 0x8000 | a >> 50);
    format!(
        "{high:08x}-{low:04x}-{version:04x}-{variant:04x}-{:012x}",
        b >> 16
    )
}
