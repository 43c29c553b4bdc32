//! The tables of rocpd's schema 3.0.0, other than its metadata.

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

pub(crate) struct Table {
    /// Its name, between `rocpd_` and the suffix.
    pub(crate) name: &'static str,
    /// Each as [`TABLES`] declares it.
    pub(crate) columns: Vec<&'static str>,
    /// The foreign keys, separated by white space.
    pub(crate) keys: &'static str,
}

impl Table {
    pub(crate) fn has_column(&self, name: &str) -> bool {
        let mut declared = self.columns.iter();
        ["id", "guid"].contains(&name)
            || declared.any(|it| it.split([' ', '!']).next() == Some(name))
    }
}

pub(crate) fn all() -> impl Iterator<Item = Table> {
    TABLES.split(';').map(|table| {
        let (name, rest) = table.trim().split_once(':').unwrap_or_default();
        let (columns, keys) = rest.split_once('/').unwrap_or((rest, ""));
        let columns = columns.split(',').map(str::trim).collect();
        Table {
            name,
            columns,
            keys,
        }
    })
}
