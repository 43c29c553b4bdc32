//! The legacy rocprof's `results.db`. `--hip-trace` writes no CSV of its kernels.
//!
//! Its columns differ between releases. In early ones, `pid` and `tid` say where a viewer draws a
//! row, and only GPU work has the real process, as `proc-id`. Later ones draw by `__section`.

use std::collections::BTreeSet;

use rocprof_core::Error;

use super::rpd::copy_ends;
use super::{Database, ProgressShare, Row, quoted, unknown};
use crate::amd::extras::Extras;
use crate::import::assembler::Assembler;
use crate::import::csv::ExtraColumns;
use crate::import::records::{AgentKey, HostEventKind, RawArgument, Work, WorkKind};
use crate::import::{MAX_PROCESSES, Target, too_many_processes};
use crate::progress::Meter;

/// The dispatches that rocprof intercepted, with their counters. Every database has this table.
pub(super) const KERNELS: &str = "KERN";
/// The kernels and barriers that HIP reported.
const OPERATIONS: &str = "OPS";
const COPIES: &str = "COPY";
const MARKERS: &str = "rocTX";
const HIP: &str = "HIP";
const HSA: &str = "HSA";
const TABLES: [&str; 6] = [KERNELS, OPERATIONS, COPIES, MARKERS, HIP, HSA];

pub(super) fn read(
    database: &Database,
    target: &mut Target<'_>,
    share: ProgressShare,
) -> Result<(), Error> {
    let extra = ExtraColumns::of(&database.columns(KERNELS)?, true);
    // Both tables may list the kernels. Only `OPS` ties them to their calls, but counters matter more.
    let has_operations = database.count_in(OPERATIONS, "*")? > 0;
    let has_counters = !extra.counters.is_empty() && database.count_in(KERNELS, "*")? > 0;
    let spare = if has_operations && !has_counters {
        KERNELS
    } else {
        OPERATIONS
    };

    let (mut tables, mut pids, mut rows) = (Vec::new(), BTreeSet::new(), 0);
    for name in TABLES.into_iter().filter(|&name| name != spare) {
        if let count @ 1.. = database.count_in(name, "*")? {
            let table = Table::open(database, name)?;
            pids.extend(table.pids()?);
            tables.push(table);
            rows += count as usize;
        }
    }
    match pids.len() {
        0 => pids.extend([0]),
        1..=MAX_PROCESSES => {}
        _ => return Err(too_many_processes()),
    }
    let mut meter = Meter::new(target.progress, share.parsing, rows);
    for (position, &pid) in pids.iter().enumerate() {
        let mut importer = Importer::default();
        // A table that names no process goes to the first, and is linked to work only if it is alone.
        for table in tables.iter().filter(|it| it.pid.is_some() || position == 0) {
            let is_linked = table.pid.is_some() || pids.len() == 1;
            database.for_each(&table.query(&extra, is_linked), [pid], |row| {
                meter.tick();
                importer.row(table.name, row, &extra)
            })?;
        }
        let mut assembler = importer.assembler;
        (assembler.process.pid, assembler.process.gpu_backend) = (pid, "rocprof".into());
        assembler.note_skipped("barriers", importer.barriers);
        if position == 0 {
            let what = format!("rows of the table {spare}, which lists the kernels again");
            assembler.note_skipped(&what, database.count_in(spare, "*")?);
            (extra.notice(KERNELS).into_iter()).for_each(|it| assembler.notice(it));
            unknown::note_tables(database, |it| TABLES.contains(&it), &mut assembler)?;
        }
        assembler.finish(target, share.split(pids.len()).assembly)?;
    }
    Ok(())
}

struct Table<'a> {
    database: &'a Database,
    name: &'static str,
    columns: Vec<String>,
    /// The column of the real process id.
    pid: Option<&'static str>,
}

impl<'a> Table<'a> {
    fn open(database: &'a Database, name: &'static str) -> Result<Self, Error> {
        let columns = database.columns(name)?;
        let has = |name| columns.iter().any(|it| it == name);
        let pid = match has("proc-id") {
            true => Some("proc-id"),
            false => (has("pid") && (has("__section") || name == KERNELS)).then_some("pid"),
        };
        Ok(Self {
            database,
            name,
            columns,
            pid,
        })
    }

    fn pids(&self) -> Result<Vec<u32>, Error> {
        let Some(pid) = self.pid else {
            return Ok(Vec::new());
        };
        let sql = format!("SELECT DISTINCT {} FROM {}", quoted(pid), quoted(self.name));
        self.database.list(&sql, [], |row| row.small(0))
    }

    /// Selects the rows of the process `?1`. The first four columns make a [span](Row::span).
    fn query(&self, extra: &ExtraColumns, is_linked: bool) -> String {
        let has_threads = self.pid == Some("pid") || ![OPERATIONS, COPIES].contains(&self.name);
        // Only HIP's calls and their work share a series of ids.
        let has_ids = is_linked && [HIP, OPERATIONS, COPIES].contains(&self.name);
        let span = [
            if has_threads { "tid" } else { "" },
            if has_ids { "Index" } else { "" },
            "BeginNs",
            "EndNs",
        ];
        let (own, counters) = match self.name {
            KERNELS => (KERNEL_COLUMNS, &extra.counters[..]),
            OPERATIONS | COPIES => ("Name dev-id queue-id stream-id", &[][..]),
            _ => ("Name args", &[][..]),
        };
        let counters = counters.iter().map(|&(at, _)| &*self.columns[at]);
        let columns = span.into_iter().chain(own.split(' ')).chain(counters);
        let columns = Vec::from_iter(columns.map(|choices| self.column(choices))).join(", ");
        let pid = self.pid.map_or("?1".into(), quoted);
        format!(
            "SELECT {columns} FROM {} WHERE ifnull({pid}, 0) = ?1",
            quoted(self.name)
        )
    }

    /// The first of the names in `a|b` that the table has, or else a null.
    fn column(&self, choices: &str) -> String {
        let is_present = |name: &&str| self.columns.iter().any(|it| it == name);
        (choices.split('|').find(is_present)).map_or("NULL".into(), quoted)
    }
}

/// What follows the span of a row of [`KERNELS`], before its counters.
const KERNEL_COLUMNS: &str =
    "KernelName gpu-id queue-id Index grd wgr lds scr arch_vgpr|vgpr accum_vgpr sgpr DispatchNs";
const FIRST_COUNTER: usize = 16;

#[derive(Default)]
struct Importer {
    assembler: Assembler,
    barriers: u64,
}

impl Importer {
    fn row(&mut self, table: &str, row: Row<'_>, extra: &ExtraColumns) -> Result<(), Error> {
        let name = row.text(4);
        // Some names are stored with the quotes that they have in the CSV.
        let unquoted = name.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        let (name, span) = (unquoted.unwrap_or(&name), row.span());
        match table {
            KERNELS => self.kernel(name, row, extra),
            OPERATIONS if name == "<barrier packet>" => {
                self.barriers += 1;
                Ok(())
            }
            OPERATIONS | COPIES => self.operation(table == COPIES, name, row),
            // rocprof makes these up, to draw an arrow to each kernel.
            HSA if name == "hsa_dispatch" => Ok(()),
            // A mark is stored as a range of 1 ns.
            MARKERS if span.end.checked_sub(span.start) == Some(1) => {
                self.host_event(HostEventKind::Mark, name, row)
            }
            MARKERS => self.host_event(HostEventKind::Range, name, row),
            _ => {
                let domain = if table == HIP {
                    "HIP_RUNTIME_API"
                } else {
                    "HSA_API"
                };
                let domain = self.assembler.definitions.name(domain);
                self.host_event(HostEventKind::Call { domain }, name, row)
            }
        }
    }

    fn host_event(&mut self, kind: HostEventKind, name: &str, row: Row<'_>) -> Result<(), Error> {
        let text = Some(row.text(5)).filter(|text| !text.is_empty());
        let arguments = Vec::from_iter(text.map(|text| RawArgument {
            name: "args".into(),
            value: text.into(),
            ..RawArgument::default()
        }));
        let name = self.assembler.definitions.name(name);
        (self.assembler).add_host_event(row.span(), name, kind, arguments, None)
    }

    fn operation(&mut self, is_copy: bool, name: &str, row: Row<'_>) -> Result<(), Error> {
        let (agent, definitions) = (AgentKey::Id(row.number(5)), &mut self.assembler.definitions);
        let mut span = row.span();
        let kind = if is_copy {
            // HSA's copies have ids of their own.
            if name.starts_with("async-copy") {
                span.correlation = 0;
            }
            let (source, destination) = copy_ends(name, agent);
            WorkKind::Transfer {
                name: definitions.name(name),
                source,
                destination,
                source_address: 0,
                destination_address: 0,
                bytes: 0,
            }
        } else {
            WorkKind::Dispatch {
                id: 0,
                kernel: definitions.kernel(0, name).0,
                agent,
                grid: [0; 3],
                workgroup: [0; 3],
                shared_bytes: 0,
                scratch_bytes: 0,
            }
        };
        self.assembler.add_work(Work {
            queue: row.optional(6),
            stream: row.optional(7),
            ..Work::new(span, kind)
        })
    }

    fn kernel(&mut self, name: &str, row: Row<'_>, extra: &ExtraColumns) -> Result<(), Error> {
        let definitions = &mut self.assembler.definitions;
        let (kernel, new) = definitions.kernel(0, name);
        if let Some(kernel) = new {
            kernel.vector_registers = row.small(12);
            kernel.accumulation_registers = row.small(13);
            kernel.scalar_registers = row.small(14);
        }
        let kind = WorkKind::Dispatch {
            id: row.number(7),
            kernel,
            agent: AgentKey::Id(row.number(5)),
            grid: [row.number(8), 1, 1],
            workgroup: [row.small(9), 1, 1],
            shared_bytes: row.small(10),
            scratch_bytes: row.small(11),
        };
        let counters = (FIRST_COUNTER..).zip(&extra.counters);
        let counters = counters
            .filter_map(|(column, (_, name))| Some((definitions.name(name), row.real(column)?)));
        let work = Work {
            queue: row.optional(6),
            counters: counters.collect(),
            extras: Extras {
                launch_time: row.number(15),
                ..Extras::default()
            },
            ..Work::new(row.span(), kind)
        };
        self.assembler.add_work(work)
    }
}
