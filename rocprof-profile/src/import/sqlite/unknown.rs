//! Counts what a database holds in the tables and columns that no importer knows.

use rocprof_core::Error;

use super::{Database, quoted};
use crate::amd::tables;
use crate::import::assembler::Assembler;

/// The metadata, and the tables that later 3.0.x versions add. rocpd's importer deals with them.
const OTHER_TABLES: [&str; 3] = ["metadata", "graph_launch", "hip_event"];
/// The columns that those versions add.
const LATER_COLUMNS: &str =
    "graph_exec_id graph_node_id sample_id xcc shader_engine instance spm_support";

/// Notes each table that has rows, unless it `is_known`.
pub(super) fn note_tables(
    database: &Database,
    is_known: impl Fn(&str) -> bool,
    assembler: &mut Assembler,
) -> Result<(), Error> {
    let tables = database.tables.iter();
    let mut unknown =
        Vec::from_iter(tables.filter(|it| !it.starts_with("sqlite_") && !is_known(it)));
    unknown.sort();
    for table in unknown {
        let rows = database.count_in(table, "*")?;
        assembler.note_skipped(&format!("rows of the table {table}"), rows);
    }
    Ok(())
}

/// Notes what the set of rocpd tables with `suffix` has beyond its schema. The first of a file's
/// `suffixes` also answers for the tables that belong to no set.
pub(super) fn note_in_rocpd(
    database: &Database,
    suffix: &str,
    suffixes: &[String],
    assembler: &mut Assembler,
) -> Result<(), Error> {
    let known = Vec::from_iter(tables::all().map(|it| it.name).chain(OTHER_TABLES));
    let is_known = |table: &str| {
        let own = suffixes.iter().filter(|it| table.ends_with(*it));
        let own = own.max_by_key(|it| it.len()).unwrap_or(&suffixes[0]);
        let name = table
            .strip_prefix("rocpd_")
            .and_then(|it| it.strip_suffix(suffix));
        own != suffix || name.is_some_and(|name| known.contains(&name))
    };
    note_tables(database, is_known, assembler)?;

    for schema in tables::all() {
        let table = format!("rocpd_{}{suffix}", schema.name);
        for column in database.columns(&table)? {
            if !schema.has_column(&column) && !LATER_COLUMNS.split(' ').any(|it| it == column) {
                let what = format!("values of the column rocpd_{}.{column}", schema.name);
                assembler.note_skipped(&what, database.count_in(&table, &quoted(&column))?);
            }
        }
    }
    Ok(())
}
