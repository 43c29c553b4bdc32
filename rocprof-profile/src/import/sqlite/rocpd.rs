//! rocpd's schema 3. Its later versions only add tables and columns.

use hashbrown::HashMap;
use rocprof_core::model::{Agent, AgentKind, Timestamp};
use rocprof_core::{Error, Interner, id};
use serde::Deserialize;
use serde_json::Value;

use super::category::{Category, is_of_rocprof_sys};
use super::{Database, ProgressShare, Row, unknown};
use crate::amd;
use crate::amd::extras::{Extras, ProcessExtras};
use crate::import::assembler::Assembler;
use crate::import::records::{
    AgentKey, HostEventKind, RawArgument, Span, Work, WorkKind, named_kernel,
};
use crate::import::{MAX_PROCESSES, Target, too_many_processes};
use crate::progress::Meter;
use crate::sorter::{Sorted, Sorter};

/// The tables that are not imported.
const SKIPPED: [(&str, &str); 2] = [
    ("graph_launch", "graph launches"),
    ("hip_event", "HIP events"),
];

pub(super) fn read(
    database: &Database,
    suffix: &str,
    suffixes: &[String],
    target: &mut Target<'_>,
    share: ProgressShare,
) -> Result<(), Error> {
    let sql = "SELECT value FROM {metadata} WHERE tag = 'schema_version'";
    let versions = database.list(&database.with_tables(sql, suffix)?, [], |row| {
        row.text(0).into_owned()
    })?;
    if let Some(other) = versions
        .iter()
        .find(|version| version.split('.').next() != Some("3"))
    {
        let reason = format!("the database has rocpd's schema {other}, and this release reads 3.x");
        return Err(Error::invalid(reason));
    }
    let sql = database.with_tables("SELECT DISTINCT id FROM {info_process} ORDER BY id", suffix)?;
    let processes = database.list(&sql, [], |row| row.number(0).cast_signed())?;
    match processes.len() {
        0 => return Err(Error::invalid("the database lists no process")),
        1..=MAX_PROCESSES => {}
        _ => return Err(too_many_processes()),
    }
    let events = database.count("event", suffix)? as usize;
    let mut meter = Meter::new(target.progress, share.parsing, events);
    let mut unread_values = database.count("pmc_event", suffix)?;
    for (position, &process) in processes.iter().enumerate() {
        let tables = Tables {
            database,
            suffix,
            process,
        };
        let mut importer = Importer::default();
        importer.definitions(tables)?;
        importer.host_events(tables, &mut meter)?;
        importer.work(tables, &mut meter)?;
        if unread_values > 0 {
            unread_values = unread_values.saturating_sub(importer.counter_values(tables)?);
        }
        if position + 1 == processes.len() {
            importer
                .assembler
                .note_skipped("sampled counter values", unread_values);
        }
        if position == 0 {
            let assembler = &mut importer.assembler;
            for (table, what) in SKIPPED {
                assembler.note_skipped(what, database.count(table, suffix)?);
            }
            unknown::note_in_rocpd(database, suffix, suffixes, assembler)?;
        }
        importer
            .assembler
            .finish(target, share.split(processes.len()).assembly)?;
    }
    Ok(())
}

/// The rows of one process, whose row id is `?1` in each query.
#[derive(Clone, Copy)]
struct Tables<'a> {
    database: &'a Database,
    suffix: &'a str,
    process: i64,
}

impl Tables<'_> {
    fn try_each(
        self,
        sql: &str,
        take: impl FnMut(Row<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let sql = self.database.with_tables(sql, self.suffix)?;
        self.database.for_each(&sql, [self.process], take)
    }

    fn each(self, sql: &str, mut take: impl FnMut(Row<'_>)) -> Result<(), Error> {
        self.try_each(sql, |row| {
            take(row);
            Ok(())
        })
    }
}

#[derive(Default)]
struct Importer {
    assembler: Assembler,
    /// By row id, as are the next two.
    tids: HashMap<u64, u32>,
    streams: HashMap<u64, Option<u64>>,
    queues: HashMap<u64, Option<u64>>,
}

id! { struct CategoryId; }

#[derive(Deserialize)]
struct Message {
    message: String,
}

#[derive(Deserialize)]
struct OwnExtras {
    rocprof: ProcessExtras,
}

impl Importer {
    fn definitions(&mut self, tables: Tables<'_>) -> Result<(), Error> {
        let sql = "SELECT p.pid, p.ppid, p.start, p.end, p.command, p.extdata, n.hostname
                   FROM {info_process} p LEFT JOIN {info_node} n ON n.id = p.nid WHERE p.id = ?1";
        tables.each(sql, |row| {
            let process = &mut self.assembler.process;
            (process.pid, process.parent_pid) = (row.small(0), row.small(1));
            process.start = Timestamp::from_nanos(row.number(2));
            process.command = row.text(4).split_whitespace().map(Into::into).collect();
            (process.host, process.gpu_backend) = (row.text(6).into(), amd::PROFILER.into());
            self.assembler.end = row.number(3);
            if let Some(OwnExtras { rocprof }) = row.json(5) {
                self.assembler.restore(rocprof);
            }
        })?;

        let definitions = &mut self.assembler.definitions;
        let sql = "SELECT id, tid, name FROM {info_thread} WHERE pid = ?1";
        tables.each(sql, |row| {
            self.tids.insert(row.number(0), row.small(1));
            definitions
                .thread_names
                .insert(row.small(1), row.text(2).into());
        })?;
        for (table, handles) in [("stream", &mut self.streams), ("queue", &mut self.queues)] {
            let sql = format!("SELECT id, extdata FROM {{info_{table}}} WHERE pid = ?1");
            tables.each(&sql, |row| {
                let own = row
                    .json::<Value>(1)
                    .and_then(|ours| Some(ours.get("handle")?.as_u64()));
                handles.insert(row.number(0), own.unwrap_or(row.optional(0)));
            })?;
        }
        let sql = "SELECT id, type, absolute_index, logical_index, type_index, name, product_name,
                   extdata FROM {info_agent} WHERE pid = ?1 ORDER BY id";
        tables.each(sql, |row| {
            definitions.agents.push((row.number(0), agent(row)))
        })?;
        let sql = "SELECT id, uri, agent_id FROM {info_code_object} WHERE pid = ?1";
        tables.each(sql, |row| {
            if !row.text(1).is_empty() {
                let definition = (row.text(1).into(), row.optional(2));
                definitions.code_objects.insert(row.number(0), definition);
            }
        })?;
        let sql = "SELECT id, code_object_id, kernel_name, display_name, arch_vgpr_count,
                   accum_vgpr_count, sgpr_count, group_segment_size, private_segment_size
                   FROM {info_kernel_symbol} WHERE pid = ?1";
        tables.each(sql, |row| {
            let given_name = Some(row.text(3)).filter(|name| !name.is_empty());
            let mut kernel = named_kernel(row.number(0), &row.text(2), given_name.as_deref());
            kernel.vector_registers = row.small(4);
            kernel.accumulation_registers = row.small(5);
            kernel.scalar_registers = row.small(6);
            kernel.shared_bytes = row.small(7);
            kernel.scratch_bytes = row.small(8);
            definitions
                .kernels
                .insert(kernel.id, (kernel, row.number(1)));
        })
    }

    /// Reads regions and samples, and merges in their arguments by event id.
    fn host_events(&mut self, tables: Tables<'_>, meter: &mut Meter<'_>) -> Result<(), Error> {
        let mut arguments = Sorter::default();
        let sql = "SELECT event_id, position, type, name, value FROM {arg} WHERE ?1 IS NOT NULL";
        tables.try_each(sql, |row| {
            let [r#type, name, value] = [2, 3, 4].map(|column| row.text(column).into_owned());
            let argument = RawArgument {
                r#type,
                name,
                value,
            };
            arguments.push([row.number(0), row.number(1), 0, 0], &argument)
        })?;
        let is_ordered = arguments.len() > 0;
        let order = if is_ordered { "ORDER BY 9" } else { "" };
        let mut arguments = arguments.into_sorted()?;

        let sql = "SELECT r.tid, e.stack_id, r.start, r.end, c.string, n.string, e.extdata,
                   r.extdata, r.event_id FROM {region} r LEFT JOIN {event} e ON e.id = r.event_id
                   LEFT JOIN {string} c ON c.id = e.category_id
                   LEFT JOIN {string} n ON n.id = r.name_id WHERE r.pid = ?1
                   UNION ALL
                   SELECT t.tid, e.stack_id, s.timestamp, s.timestamp, c.string, n.string,
                   e.extdata, NULL, s.event_id FROM {sample} s CROSS JOIN {track} t ON t.id = s.track_id
                   LEFT JOIN {event} e ON e.id = s.event_id
                   LEFT JOIN {string} c ON c.id = e.category_id
                   LEFT JOIN {string} n ON n.id = t.name_id WHERE t.pid = ?1";
        // Each with the number of its records.
        let mut categories = Interner::<CategoryId, String, (Category, u64)>::default();
        tables.try_each(&format!("{sql} {order}"), |row| {
            meter.tick();
            let (span, category, operation) = (self.span(row), row.text(4), row.text(5));
            let id = categories.intern_text(&category, || (Category::of(&category), 0));
            categories[id].1 += 1;
            let definitions = &mut self.assembler.definitions;
            let (kind, message): (_, Option<Message>) = match &categories[id].0 {
                Category::Other => return Ok(()),
                Category::Markers => (HostEventKind::of_marker(&operation, span), row.json(6)),
                Category::Calls(domain) => {
                    let domain = definitions.name(domain);
                    // A zero-length call is a sample, on a track named after the category.
                    let message = row.json(6).filter(|_| operation == category);
                    (HostEventKind::Call { domain }, message)
                }
            };
            let name = definitions.name(message.as_ref().map_or(&operation, |own| &own.message));
            let arguments = arguments_of(row.number(8), &mut arguments)?;
            (self.assembler).add_host_event(span, name, kind, arguments, row.json(7))
        })?;
        for (name, (category, records)) in categories.into_entries() {
            if is_of_rocprof_sys(&name) {
                self.assembler.process.gpu_backend = "rocprof-sys".into();
            }
            if category == Category::Other {
                (self.assembler).note_skipped(&format!("{name} records"), records);
            }
        }
        Ok(())
    }

    fn work(&mut self, tables: Tables<'_>, meter: &mut Meter<'_>) -> Result<(), Error> {
        // rocprof-sys, whose categories are `rocm_*`, puts the work's own name in place of a region's.
        let query = |table: &str, rename: &str, own_columns: &str| {
            format!(
                "SELECT w.tid, e.stack_id, w.start, w.end, w.stream_id, w.queue_id, w.extdata,
                 (SELECT string FROM {{string}} WHERE id = {rename} AND ifnull(e.category_id, 0)
                  NOT IN (SELECT id FROM {{string}} WHERE string GLOB 'rocm_*')), {own_columns}
                 FROM {{{table}}} w LEFT JOIN {{event}} e ON e.id = w.event_id WHERE w.pid = ?1"
            )
        };
        let agent = |row: Row<'_>, column| row.optional(column).map(AgentKey::Id);
        let graph = match tables.database.with_tables("{graph_launch}", tables.suffix) {
            Ok(_) => "graph_exec_id, graph_node_id",
            Err(_) => "0, 0",
        };

        let columns = format!(
            "dispatch_id, kernel_id, agent_id, grid_size_x, grid_size_y, grid_size_z,
             workgroup_size_x, workgroup_size_y, workgroup_size_z, group_segment_size,
             private_segment_size, {graph}"
        );
        let sql = query("kernel_dispatch", "region_name_id", &columns);
        tables.try_each(&sql, |row| {
            let kind = WorkKind::Dispatch {
                id: row.number(8),
                kernel: row.number(9),
                agent: AgentKey::Id(row.number(10)),
                grid: [11, 12, 13].map(|column| row.number(column)),
                workgroup: [14, 15, 16].map(|column| row.small(column)),
                shared_bytes: row.small(17),
                scratch_bytes: row.small(18),
            };
            let mut work = self.piece(row, kind, meter);
            let node = (row.number(19) != 0).then(|| [row.number(19), row.number(20)]);
            work.extras.graph = work.extras.graph.or(node);
            self.assembler.add_work(work)
        })?;

        let columns = "(SELECT string FROM {string} WHERE id = name_id), src_agent_id,
                       dst_agent_id, src_address, dst_address, size";
        tables.try_each(&query("memory_copy", "region_name_id", columns), |row| {
            let is_fill = row
                .json(6)
                .is_some_and(|extras: Extras| extras.lacks_source);
            let kind = WorkKind::Transfer {
                name: self.assembler.definitions.name(&row.text(8)),
                source: agent(row, 9).filter(|_| !is_fill),
                destination: AgentKey::Id(row.number(10)),
                source_address: row.number(11),
                destination_address: row.number(12),
                bytes: row.number(13),
            };
            let work = self.piece(row, kind, meter);
            self.assembler.add_work(work)
        })?;

        let columns = "type, level, agent_id, address, size";
        tables.try_each(&query("memory_allocate", "NULL", columns), |row| {
            let (domain, name) = amd::memory::operation(&row.text(8), &row.text(9));
            let kind = WorkKind::Allocation {
                domain: self.assembler.definitions.name(domain),
                name: self.assembler.definitions.name(name),
                agent: agent(row, 10),
                address: row.number(11),
                bytes: row.number(12),
            };
            let work = self.piece(row, kind, meter);
            self.assembler.add_work(work)
        })
    }

    /// Reads the values that were counted over a whole dispatch, and returns how many there are.
    fn counter_values(&mut self, tables: Tables<'_>) -> Result<u64, Error> {
        let mut sql = "SELECT d.dispatch_id, c.name, v.value FROM {pmc_event} v
                       JOIN {kernel_dispatch} d ON d.event_id = v.event_id
                       JOIN {info_pmc} c ON c.id = v.pmc_id WHERE d.pid = ?1"
            .to_owned();
        if tables
            .database
            .has_column("pmc_event", tables.suffix, "sample_id")?
        {
            sql.push_str(" AND v.sample_id IS NULL");
        }
        let mut count = 0;
        tables.try_each(&sql, |row| {
            count += 1;
            let counter = self.assembler.definitions.name(&row.text(1));
            match row.real(2) {
                Some(value) => self
                    .assembler
                    .add_counter_value(row.number(0), counter, value),
                None => Ok(()),
            }
        })?;
        Ok(count)
    }

    /// Reads the eight columns that every query of work starts with.
    fn piece(&mut self, row: Row<'_>, kind: WorkKind, meter: &mut Meter<'_>) -> Work {
        let handle = |handles: &HashMap<u64, Option<u64>>, column| {
            let id = row.optional(column)?;
            handles.get(&id).copied().unwrap_or(Some(id))
        };
        meter.tick();
        Work {
            stream: handle(&self.streams, 4),
            queue: handle(&self.queues, 5),
            extras: row.json(6).unwrap_or_default(),
            rename: self.assembler.definitions.rename(&row.text(7)),
            ..Work::new(self.span(row), kind)
        }
    }

    /// Reads the four columns that every query of events starts with.
    fn span(&self, row: Row<'_>) -> Span {
        let mut span = row.span();
        span.tid = self.tids.get(&row.number(0)).copied().unwrap_or(span.tid);
        span
    }
}

fn arguments_of(event: u64, all: &mut Sorted<RawArgument>) -> Result<Vec<RawArgument>, Error> {
    let mut own = Vec::new();
    while let Some([owner, ..]) = all.next_key().filter(|&[owner, ..]| owner <= event) {
        own.extend(all.pop()?.filter(|_| owner == event));
    }
    Ok(own)
}

fn agent(row: Row<'_>) -> Agent {
    if let Some(whole) = row.json(7) {
        return amd::agent::from_json(&whole);
    }
    let mut agent = Agent::default();
    agent.kind = match &*row.text(1) {
        "CPU" => AgentKind::Cpu,
        "GPU" => AgentKind::Gpu,
        _ => AgentKind::Other,
    };
    [agent.node, agent.logical_node, agent.index] = [2, 3, 4].map(|column| row.small(column));
    (agent.architecture, agent.name) = (row.text(5).into(), row.text(6).into());
    agent
}
