//! rocpd's schema 3.0.0. AMD's later importers reject a file that differs in any detail.

use std::fmt::Write;

use crate::amd::tables::{self, Table};

const ID: &str = "id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT";

/// The suffix of every table's name: `_0123_…` for the guid `0123-…`.
pub(super) fn suffix(guid: &str) -> String {
    format!("_{}", guid.replace('-', "_"))
}

/// The statements that make an empty database.
pub(super) fn script(guid: &str) -> String {
    let suffix = suffix(guid);
    let mut script = String::new();
    let mut create = |name: &str, columns: &str| {
        let _ = writeln!(
            script,
            "CREATE TABLE rocpd_{name}{suffix} ({ID}, {columns});
             CREATE VIEW rocpd_{name} AS SELECT * FROM rocpd_{name}{suffix};"
        );
    };
    create("metadata", "tag TEXT NOT NULL, value TEXT NOT NULL");
    for Table {
        name,
        columns,
        keys,
    } in tables::all()
    {
        let own = format!("guid TEXT NOT NULL DEFAULT \"{guid}\"");
        let keys = keys.split_whitespace().map(|key| {
            let table = referred_table(key);
            format!("FOREIGN KEY ({key}) REFERENCES rocpd_{table}{suffix} (id) ON UPDATE CASCADE")
        });
        let parts = [own]
            .into_iter()
            .chain(columns.iter().copied().map(column))
            .chain(keys);
        create(name, &parts.collect::<Vec<_>>().join(", "));
    }
    let _ = writeln!(
        script,
        "INSERT INTO rocpd_metadata{suffix} (tag, value) VALUES ('schema_version', '3.0.0'),
         ('schema_version_major', '3'), ('schema_version_minor', '0'), ('schema_version_patch', '0'),
         ('uuid', '{suffix}'), ('guid', '{guid}');"
    );
    script + include_str!("views.sql")
}

fn column(short: &str) -> String {
    let (rest, is_required) = short
        .strip_suffix('!')
        .map_or((short, false), |rest| (rest, true));
    let (rest, values) = rest.split_once('=').unwrap_or((rest, ""));
    let (name, kind) = rest.split_once(' ').unwrap_or((rest, "INTEGER"));
    let mut column = format!("\"{name}\" {kind}");
    if kind == "JSONB" {
        column += " DEFAULT \"{}\"";
    }
    if is_required {
        column += " NOT NULL";
    }
    if !values.is_empty() {
        column += &format!(" CHECK (\"{name}\" IN ('{}'))", values.replace('|', "', '"));
    }
    column
}

fn referred_table(key: &str) -> String {
    match key.trim_end_matches("_id") {
        "nid" => "info_node".into(),
        "pid" => "info_process".into(),
        "tid" => "info_thread".into(),
        "kernel" => "info_kernel_symbol".into(),
        "dst_agent" | "src_agent" => "info_agent".into(),
        "name" | "region_name" | "category" => "string".into(),
        table @ ("event" | "track") => table.into(),
        table => format!("info_{table}"),
    }
}
