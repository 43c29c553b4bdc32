//! The files of one process: one in each table, in its host's partition.

use std::fs;
use std::path::Path;

use hashbrown::HashSet;
use rocprof_core::model::Process;
use rocprof_core::{About, Error};

use super::schema::{Row, TABLES, Text};
use super::table::{Storable, Table};
use crate::output::Staged;

/// Leaves room in a file's name for the rest, if every byte is escaped.
const MAX_HOST_LEN: usize = 64;

pub(super) struct Partition {
    key: Text,
    rank: Option<u64>,
    tables: Vec<Table>,
}

impl Partition {
    /// File names depend only on the process, so nodes that share `folder` never collide. `keys`
    /// holds the names used by this export, which may contain one profile twice.
    pub(super) fn create(
        folder: &Path,
        process: &Process,
        keys: &mut HashSet<String>,
    ) -> Result<Self, Error> {
        let host = escaped(&process.host);
        let stem = format!("{}-{}", process.pid, process.start.nanos());
        let mut name = stem.clone();
        for number in 2.. {
            if keys.insert(format!("{host}/{name}")) {
                break;
            }
            name = format!("{stem}-{number}");
        }
        // An empty table is written too: a query fails on one that has no file.
        let tables = TABLES.iter().map(|(table, columns)| {
            let partition = folder.join(table).join(format!("host={host}"));
            fs::create_dir_all(&partition).about(&partition)?;
            let common = [("process", Text::cell(None)), ("rank", u64::cell(None))];
            let columns = common.into_iter().chain(columns()).collect();
            Table::create(partition.join(format!("{name}.parquet")), columns)
        });
        Ok(Self {
            key: format!("{host}/{name}").as_str().into(),
            rank: process.rank.map(u64::from),
            tables: tables.collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn push<R: Row>(&mut self, row: R) -> Result<(), Error> {
        let common = [Text::cell(Some(self.key.clone())), u64::cell(self.rank)];
        self.tables[R::TABLE].push(common.into_iter().chain(row.cells()))
    }

    pub(super) fn close(self) -> Result<Vec<Staged>, Error> {
        self.tables.into_iter().map(Table::close).collect()
    }
}

/// As Hive escapes a partition's value, which DuckDB and Spark undo.
fn escaped(host: &str) -> String {
    if host.is_empty() {
        return "unknown".into();
    }
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let whole = (0..=MAX_HOST_LEN).rev().find_map(|end| host.get(..end));
    whole.unwrap_or_default().bytes().map(escape).collect()
}
