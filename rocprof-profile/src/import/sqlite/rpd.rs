//! The `.rpd` files of rpd_tracer: rocpd's schema 2.

use rocprof_core::Error;

use super::{Database, ProgressShare, Row, unknown};
use crate::import::assembler::Assembler;
use crate::import::records::{AgentKey, HostEventKind, RawArgument, Work, WorkKind};
use crate::import::{MAX_PROCESSES, Target, parse_address, too_many_processes};
use crate::progress::Meter;

/// The tables that are read, or that only add details to rows that are read or counted.
const TABLES: &str = "metadata string ustring api op api_ops kernelapi copyapi monitor barrierop \
                      op_inputSignals kernelcodeobject";

/// A call's row id is the correlation id of the call and of its work.
const OPERATIONS: &str = "
    SELECT a.tid, a.id, o.start, o.end, t.string, d.string, o.id, o.gpuId, o.queueId,
           coalesce(k.stream, c.stream), n.string, k.gridX, k.gridY, k.gridZ, k.workgroupX,
           k.workgroupY, k.workgroupZ, k.groupSegmentSize, k.privateSegmentSize, c.src, c.dst, c.size
    FROM {op} o
    LEFT JOIN (SELECT op_id, min(api_id) api_id FROM {api_ops} GROUP BY op_id) l ON l.op_id = o.id
    LEFT JOIN {api} a ON a.id = l.api_id
    LEFT JOIN {kernelapi} k ON k.api_ptr_id = a.id
    LEFT JOIN {copyapi} c ON c.api_ptr_id = a.id
    LEFT JOIN {string} t ON t.id = o.opType_id
    LEFT JOIN {string} d ON d.id = o.description_id
    LEFT JOIN {string} n ON n.id = a.apiName_id
    WHERE a.pid = ?1 OR (a.pid IS NULL AND ?2)";

pub(super) fn read(
    database: &Database,
    target: &mut Target<'_>,
    share: ProgressShare,
) -> Result<(), Error> {
    let sql = "SELECT DISTINCT pid FROM rocpd_api ORDER BY pid";
    let mut pids = database.list(sql, [], |row| row.small(0))?;
    match pids.len() {
        0 => pids.push(0),
        1..=MAX_PROCESSES => {}
        _ => return Err(too_many_processes()),
    }
    // Later releases keep the arguments in a table of their own.
    let arguments = match database.tables.contains("rocpd_ustring") {
        true => "{ustring}",
        false => "{string}",
    };
    let calls = format!(
        "SELECT a.tid, a.id, a.start, a.end, n.string, g.string FROM {{api}} a
         LEFT JOIN {{string}} n ON n.id = a.apiName_id LEFT JOIN {arguments} g ON g.id = a.args_id
         WHERE a.pid = ?1"
    );
    let calls = database.with_tables(&calls, "")?;
    let operations = database.with_tables(OPERATIONS, "")?;
    let rows = database.count("api", "")? + database.count("op", "")?;
    let mut meter = Meter::new(target.progress, share.parsing, rows as usize);

    for (position, &pid) in pids.iter().enumerate() {
        let mut importer = Importer::default();
        database.for_each(&calls, [pid], |row| {
            meter.tick();
            importer.call(row)
        })?;
        // Work that no call is linked to goes to the first process.
        database.for_each(&operations, (pid, position == 0), |row| {
            meter.tick();
            importer.operation(row)
        })?;
        let mut assembler = importer.assembler;
        (assembler.process.pid, assembler.process.gpu_backend) = (pid, "rpd_tracer".into());
        assembler.note_skipped("barriers and other GPU operations", importer.others);
        if position == 0 {
            assembler.note_skipped("monitor readings", database.count("monitor", "")?);
            let is_known = |table: &str| {
                (TABLES.split_whitespace()).any(|name| table.strip_prefix("rocpd_") == Some(name))
            };
            unknown::note_tables(database, is_known, &mut assembler)?;
        }
        assembler.finish(target, share.split(pids.len()).assembly)?;
    }
    Ok(())
}

#[derive(Default)]
struct Importer {
    assembler: Assembler,

    others: u64,
}

impl Importer {
    fn call(&mut self, row: Row<'_>) -> Result<(), Error> {
        let (span, function, text) = (row.span(), row.text(4), row.text(5));
        let definitions = &mut self.assembler.definitions;
        let (name, kind, arguments) = if function == "UserMarker" {
            (&text, HostEventKind::of_marker("", span), Vec::new())
        } else {
            let is_hip = function.trim_start_matches('_').starts_with("hip");
            let domain = definitions.name(if is_hip { "HIP_RUNTIME_API" } else { "RPD_API" });
            let pairs = text.split(" | ").filter_map(|pair| pair.split_once('='));
            let arguments = pairs.map(|(name, value)| RawArgument {
                name: name.into(),
                value: value.into(),
                ..RawArgument::default()
            });
            let kind = HostEventKind::Call { domain };
            (&function, kind, arguments.collect())
        };
        let name = definitions.name(name);
        self.assembler
            .add_host_event(span, name, kind, arguments, None)
    }

    fn operation(&mut self, row: Row<'_>) -> Result<(), Error> {
        let (operation, description) = (row.text(4), row.text(5));
        let device = AgentKey::Id(row.number(7));
        let kind = if operation.starts_with("Copy") || operation.starts_with("Fill") {
            let (source, destination) = copy_ends(&operation, device);
            WorkKind::Transfer {
                name: self.assembler.definitions.name(&operation),
                source,
                destination,
                source_address: parse_address(&row.text(19)),
                destination_address: parse_address(&row.text(20)),
                bytes: row.number(21),
            }
        } else if description.is_empty() {
            self.others += 1;
            return Ok(());
        } else {
            let workgroup = [14, 15, 16].map(|column| row.small(column));
            // Only these two calls count their grid in work-items.
            let in_items = matches!(
                &*row.text(10),
                "hipExtModuleLaunchKernel" | "hipHccModuleLaunchKernel"
            );
            let scale = workgroup.map(|side| if in_items { 1 } else { u64::from(side) });
            WorkKind::Dispatch {
                id: row.number(6),
                kernel: self.assembler.definitions.kernel(0, &description).0,
                agent: device,
                grid: [0, 1, 2].map(|axis| row.number(11 + axis).saturating_mul(scale[axis])),
                workgroup,
                shared_bytes: row.small(17),
                scratch_bytes: row.small(18),
            }
        };
        let stream = Some(row.text(9)).filter(|stream| !stream.is_empty());
        self.assembler.add_work(Work {
            stream: stream.map(|stream| parse_address(&stream)),
            queue: row.optional(8),
            ..Work::new(row.span(), kind)
        })
    }
}

/// The source and destination of an operation such as `CopyHostToDevice`. A fill has no source.
pub(super) fn copy_ends(operation: &str, device: AgentKey) -> (Option<AgentKey>, AgentKey) {
    let end = |is_host| if is_host { AgentKey::Cpu(0) } else { device };
    let source = (operation.strip_prefix("Copy")).map(|ends| end(ends.starts_with("Host")));
    (source, end(operation.ends_with("Host")))
}
