//! AMD's SQLite databases.
//!
//! Only tables are queried: a view is untrusted code, and may never terminate.

mod category;
mod legacy;
mod rocpd;
mod rpd;
mod unknown;

use std::borrow::Cow;
use std::fmt::Write;
use std::io;
use std::path::Path;

use hashbrown::HashSet;
use rocprof_core::{About, Error};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Params};

use super::records::Span;
use super::{PARSING_SHARE, Target, assembly_work};
use crate::amd::sqlite::sqlite_error;
use crate::file::Input;

pub(crate) const MAGIC: &[u8] = b"SQLite format 3\0";

/// Refuses a database that is not a profile. A compressed one is only checked when it is read.
pub(crate) fn check(input: &Input) -> Result<(), Error> {
    if !input.is_gzipped {
        Database::open(&input.path)?.layout()?;
    }
    Ok(())
}

pub(crate) fn read(input: &Input, target: &mut Target<'_>) -> Result<(), Error> {
    let unpacked;
    let database = if input.is_gzipped {
        unpacked = tempfile::NamedTempFile::new().about(&std::env::temp_dir())?;
        let mut contents = input.contents(target.progress, 0.0)?;
        io::copy(&mut contents, &mut unpacked.as_file())?;
        Database::open(unpacked.path())?
    } else {
        Database::open(&input.path)?
    };
    let work = ProgressShare {
        parsing: input.size() as f64 * PARSING_SHARE,
        assembly: assembly_work(input),
    };
    match database.layout()? {
        Layout::Rpd => rpd::read(&database, target, work),
        Layout::Legacy => legacy::read(&database, target, work),
        Layout::Rocpd(suffixes) => suffixes.iter().try_for_each(|suffix| {
            rocpd::read(
                &database,
                suffix,
                &suffixes,
                target,
                work.split(suffixes.len()),
            )
        }),
    }
}

/// The share of the progress that belongs to part of a database.
#[derive(Clone, Copy)]
struct ProgressShare {
    parsing: f64,
    assembly: f64,
}

impl ProgressShare {
    fn split(self, parts: usize) -> Self {
        Self {
            parsing: self.parsing / parts as f64,
            assembly: self.assembly / parts as f64,
        }
    }
}

enum Layout {
    /// Schema 3, with the suffix of each set of tables. A merged file has several.
    Rocpd(Vec<String>),
    Rpd,
    Legacy,
}

struct Database {
    connection: Connection,
    tables: HashSet<String>,
    /// The file's length. No valid query returns more rows than that.
    row_limit: u64,
}

impl Database {
    fn open(path: &Path) -> Result<Self, Error> {
        let path = path.canonicalize()?;
        let mut uri = String::from("file:");
        for &byte in path.as_os_str().as_encoded_bytes() {
            let _ = write!(uri, "%{byte:02x}");
        }
        let size_with = |suffix: &str| {
            let mut name = path.clone().into_os_string();
            name.push(suffix);
            std::fs::metadata(name).map_or(0, |metadata| metadata.len())
        };
        // Without a journal, open it as immutable, so that nothing is locked or created.
        let journal_len = size_with("-wal") + size_with("-journal");
        if journal_len == 0 {
            uri.push_str("?immutable=1");
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
            | OpenFlags::SQLITE_OPEN_URI
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut database = Self {
            connection: Connection::open_with_flags(uri, flags).map_err(sqlite_error)?,
            tables: HashSet::new(),
            row_limit: size_with("") + journal_len,
        };
        // SQLite detects missing pages, but reads the rest of a truncated page as zeros.
        let page_len = database.list("PRAGMA page_size", [], |row| row.number(0))?;
        if page_len
            .iter()
            .any(|&len| !size_with("").is_multiple_of(len))
        {
            return Err(Error::invalid("the database is cut short"));
        }
        let sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0";
        let tables = database.list(sql, [], |row| row.text(0).into_owned())?;
        database.tables.extend(tables);
        Ok(database)
    }

    fn layout(&self) -> Result<Layout, Error> {
        let tables = self.tables.iter();
        let suffixes = tables.filter_map(|name| name.strip_prefix("rocpd_info_process"));
        let mut suffixes: Vec<_> = suffixes.map(str::to_owned).collect();
        suffixes.sort();
        if !suffixes.is_empty() {
            Ok(Layout::Rocpd(suffixes))
        } else if self.tables.contains("rocpd_api") && self.tables.contains("rocpd_op") {
            Ok(Layout::Rpd)
        } else if self.tables.contains(legacy::KERNELS) {
            Ok(Layout::Legacy)
        } else {
            Err(Error::not_a_profile(
                "it is a SQLite database, but not rocpd",
            ))
        }
    }

    /// Fills in `sql`, where `{name}` stands for the table `rocpd_name` with `suffix`.
    fn with_tables(&self, sql: &str, suffix: &str) -> Result<String, Error> {
        let mut parts = sql.split(['{', '}']);
        let mut filled = parts.next().unwrap_or_default().to_owned();
        while let (Some(name), Some(rest)) = (parts.next(), parts.next()) {
            let table = format!("rocpd_{name}{suffix}");
            if !self.tables.contains(&table) {
                return Err(Error::invalid(format!("the database has no table {table}")));
            }
            let _ = write!(filled, "{}{rest}", quoted(&table));
        }
        Ok(filled)
    }

    /// How many rows `rocpd_name` has, if it exists.
    fn count(&self, name: &str, suffix: &str) -> Result<u64, Error> {
        self.count_in(&format!("rocpd_{name}{suffix}"), "*")
    }

    /// How many values `expression` has in `table`, if that exists.
    fn count_in(&self, table: &str, expression: &str) -> Result<u64, Error> {
        if !self.tables.contains(table) {
            return Ok(0);
        }
        let sql = format!("SELECT count({expression}) FROM {}", quoted(table));
        (self.connection.query_row(&sql, [], |row| row.get(0))).map_err(sqlite_error)
    }

    /// The names of the stored columns of `table`, if that exists.
    fn columns(&self, table: &str) -> Result<Vec<String>, Error> {
        if !self.tables.contains(table) {
            return Ok(Vec::new());
        }
        let sql = "SELECT name FROM pragma_table_info(?1) ORDER BY cid";
        self.list(sql, [table], |row| row.text(0).into_owned())
    }

    fn has_column(&self, name: &str, suffix: &str, column: &str) -> Result<bool, Error> {
        let table = format!("rocpd_{name}{suffix}");
        self.connection
            .column_exists(None, &*table, column)
            .map_err(sqlite_error)
    }

    fn for_each(
        &self,
        sql: &str,
        parameters: impl Params,
        mut take: impl FnMut(Row<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut statement = self.connection.prepare_cached(sql).map_err(sqlite_error)?;
        let mut rows = statement.query(parameters).map_err(sqlite_error)?;
        for _ in 0..=self.row_limit {
            match rows.next().map_err(sqlite_error)? {
                Some(row) => take(Row(row))?,
                None => return Ok(()),
            }
        }
        Err(Error::invalid("the database's ids are not unique"))
    }

    fn list<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        item: impl Fn(Row<'_>) -> T,
    ) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        self.for_each(sql, parameters, |row| {
            items.push(item(row));
            Ok(())
        })?;
        Ok(items)
    }
}

/// `name` as an identifier in SQL.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A row whose cells may hold any type, as SQLite allows.
#[derive(Clone, Copy)]
struct Row<'a>(&'a rusqlite::Row<'a>);

impl<'a> Row<'a> {
    /// SQLite has no unsigned numbers, so a large one is stored as a negative.
    fn optional(self, column: usize) -> Option<u64> {
        match self.0.get_ref(column).ok()? {
            ValueRef::Integer(number) => Some(number.cast_unsigned()),
            ValueRef::Real(number) => Some(number as u64),
            _ => None,
        }
    }

    fn number(self, column: usize) -> u64 {
        self.optional(column).unwrap_or(0)
    }

    fn real(self, column: usize) -> Option<f64> {
        self.0.get(column).ok().filter(|it: &f64| it.is_finite())
    }

    fn small(self, column: usize) -> u32 {
        self.number(column).try_into().unwrap_or(u32::MAX)
    }

    fn text(self, column: usize) -> Cow<'a, str> {
        match self.0.get_ref(column) {
            Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => String::from_utf8_lossy(bytes),
            _ => Cow::Borrowed(""),
        }
    }

    /// The first four columns: a thread, a correlation id, a start and an end.
    fn span(self) -> Span {
        Span {
            tid: self.small(0),
            correlation: self.number(1),
            start: self.number(2),
            end: self.number(3),
        }
    }

    /// The JSON in a cell, unless it is empty or of another shape.
    fn json<T: serde::de::DeserializeOwned>(self, column: usize) -> Option<T> {
        let text = Some(self.text(column)).filter(|text| text.len() > "{}".len())?;
        serde_json::from_str(&text).ok()
    }
}
