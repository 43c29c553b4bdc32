//! rocpd's schema 3.0.0. AMD's later importers reject a file that differs in any detail.

use std::fmt::Write;

/// Each table as `name: columns / foreign keys`. All tables start with `id` and `guid`.
///
/// A column is an `INTEGER` unless it has a type. `!` forbids null, and `=` lists the only values.
const TABLES: &str = r#"
    string: string TEXT UNIQUE!;
    info_node: hash BIGINT UNIQUE!, machine_id TEXT UNIQUE!, system_name TEXT, hostname TEXT,
        release TEXT, version TEXT, hardware_name TEXT, domain_name TEXT;
    info_process: nid!, ppid, pid!, init BIGINT, fini BIGINT, start BIGINT, end BIGINT,
        command TEXT, environment JSONB!, extdata JSONB! / nid;
    info_thread: nid!, ppid, pid!, tid!, name TEXT, start BIGINT, end BIGINT, extdata JSONB! / nid
        pid;
    info_agent: nid!, pid!, type TEXT=CPU|GPU, absolute_index, logical_index, type_index, uuid,
        name TEXT, model_name TEXT, vendor_name TEXT, product_name TEXT, user_name TEXT,
        extdata JSONB! / nid pid;
    info_queue: nid!, pid!, name TEXT, extdata JSONB! / nid pid;
    info_stream: nid!, pid!, name TEXT, extdata JSONB! / nid pid;
    info_pmc: nid!, pid!, agent_id, target_arch TEXT=CPU|GPU, event_code INT, instance_id,
        name TEXT!, symbol TEXT!, description TEXT, long_description TEXT DEFAULT "",
        component TEXT, units TEXT DEFAULT "", value_type TEXT=ABS|ACCUM|RELATIVE, block TEXT,
        expression TEXT, is_constant, is_derived, extdata JSONB! / nid pid agent_id;
    info_code_object: nid!, pid!, agent_id, uri TEXT, load_base BIGINT, load_size BIGINT,
        load_delta BIGINT, storage_type TEXT=FILE|MEMORY, extdata JSONB! / nid pid agent_id;
    info_kernel_symbol: nid!, pid!, code_object_id!, kernel_name TEXT, display_name TEXT,
        kernel_object, kernarg_segment_size, kernarg_segment_alignment, group_segment_size,
        private_segment_size, sgpr_count, arch_vgpr_count, accum_vgpr_count, extdata JSONB! / nid
        pid code_object_id;
    track: nid!, pid, tid, name_id, extdata JSONB! / nid pid tid name_id;
    event: category_id, stack_id, parent_stack_id, correlation_id, call_stack JSONB!,
        line_info JSONB!, extdata JSONB! / category_id;
    arg: event_id!, position!, type TEXT!, name TEXT!, value TEXT, extdata JSONB! / event_id;
    pmc_event: event_id, pmc_id!, value REAL DEFAULT 0.0, extdata JSONB / pmc_id event_id;
    region: nid!, pid!, tid!, start BIGINT!, end BIGINT!, name_id!, event_id, extdata JSONB! / nid
        pid tid name_id event_id;
    sample: track_id!, timestamp BIGINT!, event_id, extdata JSONB! / track_id event_id;
    kernel_dispatch: nid!, pid!, tid, agent_id!, kernel_id!, dispatch_id!, queue_id!, stream_id!,
        start BIGINT!, end BIGINT!, private_segment_size, group_segment_size, workgroup_size_x!,
        workgroup_size_y!, workgroup_size_z!, grid_size_x!, grid_size_y!, grid_size_z!,
        region_name_id, event_id, extdata JSONB! / nid pid tid agent_id kernel_id queue_id stream_id
        region_name_id event_id;
    memory_copy: nid!, pid!, tid, start BIGINT!, end BIGINT!, name_id!, dst_agent_id, dst_address,
        src_agent_id, src_address, size!, queue_id, stream_id, region_name_id, event_id,
        extdata JSONB! / nid pid tid name_id dst_agent_id src_agent_id stream_id queue_id
        region_name_id event_id;
    memory_allocate: nid!, pid!, tid, agent_id, type TEXT=ALLOC|FREE|REALLOC|RECLAIM,
        level TEXT=REAL|VIRTUAL|SCRATCH, start BIGINT!, end BIGINT!, address, size!, queue_id,
        stream_id, event_id, extdata JSONB! / nid pid tid agent_id stream_id queue_id event_id"#;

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
    for table in TABLES.split(';') {
        let table = Vec::from_iter(table.split_whitespace()).join(" ");
        let (name, rest) = table.split_once(": ").unwrap_or_default();
        let (columns, keys) = rest.split_once(" / ").unwrap_or((rest, ""));
        let own = format!("guid TEXT NOT NULL DEFAULT \"{guid}\"");
        let keys = keys.split_whitespace().map(|key| {
            let table = referred_table(key);
            format!("FOREIGN KEY ({key}) REFERENCES rocpd_{table}{suffix} (id) ON UPDATE CASCADE")
        });
        let parts = [own]
            .into_iter()
            .chain(columns.split(", ").map(column))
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
