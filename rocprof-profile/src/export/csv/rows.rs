//! The rows of one process's tables. Columns of our own come after all of rocprofv3's.

use std::sync::Arc;

use rocprof_core::Error;
use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{
    Agent, Allocation, Call, Dispatch, Mark, Region, Thread, Timestamp, Transfer, Value,
};

use super::counters::Counters;
use super::files::Files;
use super::statistics::{self, statistics};
use crate::amd::extras::{Origin, Origins};
use crate::amd::{self, agent};
use crate::append::Append;
use crate::csv_line::{Line, quoted};
use crate::export::sections::{self, Sections};
use crate::export::tally::{EntryId, Tally};
use crate::output::Output;
use crate::path_cache::PathCache;
use crate::{Statistics, View};

const CALL_COLUMNS: &str =
    "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp";
const ORIGIN_COLUMNS: &str = "Region Region_Id Launch_Timestamp";
const WORK_COLUMNS: [(&str, &str); 4] = [
    (
        sections::DISPATCHES,
        "Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id Kernel_Name \
         Correlation_Id Start_Timestamp End_Timestamp LDS_Block_Size Scratch_Size VGPR_Count \
         Accum_VGPR_Count SGPR_Count Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z \
         Grid_Size_X Grid_Size_Y Grid_Size_Z",
    ),
    (
        sections::COPIES,
        "Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id Correlation_Id \
         Start_Timestamp End_Timestamp Bytes Thread_Id",
    ),
    (
        sections::ALLOCATIONS,
        "Kind Operation Agent_Id Allocation_Size Address Correlation_Id Start_Timestamp \
         End_Timestamp Thread_Id",
    ),
    (
        sections::SCRATCH,
        "Kind Operation Agent_Id Queue_Id Thread_Id Alloc_Flags Start_Timestamp End_Timestamp \
         Allocation_Size",
    ),
];

#[derive(Debug)]
struct Table {
    out: Output,
    tally: Tally,
    /// The last row's thread, and the cells of its process and itself.
    thread: (Option<u32>, String),
}

#[derive(Debug, Default)]
pub(super) struct Tables {
    sections: Sections<Table>,
    origins: Origins,
    pub(super) counters: Counters,
    domain_cells: AddressMap<str, String>,
    region_cells: PathCache<Box<str>>,
    /// Each path's entry in the markers' tally.
    region_entries: PathCache<EntryId>,
    marks: u64,
}

impl Tables {
    #[inline]
    pub(super) fn region(&mut self, region: &Region, files: &mut Files<'_>) -> Result<(), Error> {
        let table = table(&mut self.sections, sections::MARKERS, files)?;
        let look_up = || table.tally.id_of(&region.path.site.name);
        let name = *self.region_entries.get(&region.path, look_up);
        let (id, times) = (amd::range_id(region.id), [region.start, region.end]);
        let nanos = region.end.nanos_since(region.start);
        table.host_row(MARKER_CELL, name, &region.thread, id, (times, Some(nanos)))
    }

    pub(super) fn mark(&mut self, mark: &Mark, files: &mut Files<'_>) -> Result<(), Error> {
        self.marks += 1;
        let table = table(&mut self.sections, sections::MARKERS, files)?;
        let (name, id) = (table.tally.id_of(&mark.site.name), amd::mark_id(self.marks));
        table.host_row(
            MARKER_CELL,
            name,
            &mark.thread,
            id,
            ([mark.time; 2], Some(0)),
        )
    }

    pub(super) fn call(&mut self, call: &Call, files: &mut Files<'_>) -> Result<(), Error> {
        self.origins.calls_are_traced = true;
        let section = self.sections.family(&call.operation.domain);
        let table = table(&mut self.sections, &section, files)?;
        let domain = cell(&mut self.domain_cells, &call.operation.domain);
        let name = table.tally.id_of(&call.operation.name);
        let times = [call.start, call.end];
        table.host_row(
            domain,
            name,
            &call.thread,
            call.correlation,
            (times, call.measured_nanos()),
        )
    }

    #[inline(never)]
    pub(super) fn dispatch(
        &mut self,
        dispatch: &Dispatch,
        view: View,
        files: &mut Files<'_>,
    ) -> Result<(), Error> {
        let (origin, kernel) = (self.origins.of_dispatch(dispatch), &dispatch.kernel);
        if !dispatch.counters.is_empty() {
            self.counters.dispatch(dispatch, origin, view, files)?;
        }
        let Table { out, tally, .. } = table(&mut self.sections, sections::DISPATCHES, files)?;
        let line = Line(&mut out.buffer)
            .cell("\"KERNEL_DISPATCH\"")
            .agent(Some(&dispatch.agent))
            .optional(dispatch.queue)
            .optional(dispatch.stream.as_ref().map(|stream| stream.id))
            .integer(origin.tid)
            .integer(dispatch.id)
            .integer(kernel.id)
            .cell(tally.add_dispatch(dispatch, view))
            .integer(origin.correlation)
            .times([dispatch.start, dispatch.end])
            .integer(dispatch.shared_bytes.max(kernel.shared_bytes))
            .integer(dispatch.scratch_bytes)
            .integer(kernel.vector_registers)
            .integer(kernel.accumulation_registers)
            .integer(kernel.scalar_registers);
        let line = dispatch.workgroup.into_iter().fold(line, Line::integer);
        let line = dispatch.grid.into_iter().fold(line, Line::integer);
        end_with_origin(line, origin, &mut self.region_cells);
        out.drain()
    }

    pub(super) fn transfer(
        &mut self,
        transfer: &Transfer,
        files: &mut Files<'_>,
    ) -> Result<(), Error> {
        let origin = self.origins.of_transfer(transfer);
        let Table { out, tally, .. } = table(&mut self.sections, sections::COPIES, files)?;
        let nanos = transfer.measured_nanos();
        let line = Line(&mut out.buffer)
            .cell("\"MEMORY_COPY\"")
            .cell(tally.add(&transfer.operation.name, nanos))
            .optional(transfer.stream.as_ref().map(|stream| stream.id))
            .agent(transfer.source.as_deref())
            .agent(Some(&transfer.destination))
            .integer(origin.correlation)
            .times([transfer.start, transfer.end])
            .integer(transfer.bytes)
            .integer(origin.tid);
        end_with_origin(line, origin, &mut self.region_cells);
        out.drain()
    }

    pub(super) fn allocation(
        &mut self,
        allocation: &Allocation,
        files: &mut Files<'_>,
    ) -> Result<(), Error> {
        let (call, section) = (&allocation.call, sections::of_allocation(allocation));
        let origin = self.origins.of_allocation(call);
        let Table { out, tally, .. } = table(&mut self.sections, section, files)?;
        let line = Line(&mut out.buffer)
            .cell(cell(&mut self.domain_cells, &call.operation.domain))
            .cell(tally.add(&call.operation.name, call.measured_nanos()))
            .agent(allocation.agent.as_deref());
        let line = match section {
            sections::SCRATCH => line
                .optional(allocation.queue)
                .integer(origin.tid)
                .integer(0)
                .times([call.start, call.end])
                .integer(allocation.bytes),
            _ => line
                .integer(allocation.bytes)
                .cell(&format!("\"{:#018x}\"", allocation.address))
                .integer(origin.correlation)
                .times([call.start, call.end])
                .integer(origin.tid),
        };
        end_with_origin(line, origin, &mut self.region_cells);
        out.drain()
    }

    /// Writes the statistics and the agents.
    pub(super) fn conclude(
        self,
        agents: &[Arc<Agent>],
        files: &mut Files<'_>,
    ) -> Result<(), Error> {
        self.counters.conclude(files)?;
        let mut domains = Vec::new();
        for (section, Table { out, tally, .. }) in self.sections.into_vec() {
            files.close(out)?;
            let rows = tally
                .ranked()
                .into_iter()
                .map(|entry| (&*entry.name, entry.durations));
            write_statistics(subject(&section), &rows.collect::<Vec<_>>(), files)?;
            domains.push((section.to_ascii_uppercase(), tally.total()));
        }
        domains.sort_by_key(|(_, durations)| std::cmp::Reverse(durations.total()));
        let rows: Vec<_> = domains
            .iter()
            .map(|(name, durations)| (&**name, *durations))
            .collect();
        write_statistics("domain", &rows, files)?;

        let mut out = files.open("agent_info", agent::headings())?;
        for known in agents {
            let keys = agent::headings().map(agent::key_of_heading);
            let line = keys.fold(Line(&mut out.buffer), |line, key| {
                match agent::property(known, &key) {
                    Value::Text(text) => line.text(&text),
                    number => line.cell(&number.to_string()),
                }
            });
            line.end();
        }
        files.close(out)
    }
}

const MARKER_CELL: &str = "\"MARKER_CORE_RANGE_API\"";

impl Table {
    /// A row of an API's table, or of the markers'.
    #[inline]
    fn host_row(
        &mut self,
        domain: &str,
        name: EntryId,
        thread: &Thread,
        correlation: u64,
        ([start, end], nanos): ([Timestamp; 2], Option<u64>),
    ) -> Result<(), Error> {
        if self.thread.0 != Some(thread.tid) {
            let cells = format!("{},{}", thread.process.pid, thread.tid);
            self.thread = (Some(thread.tid), cells);
        }
        Line(&mut self.out.buffer)
            .cell(domain)
            .cell(self.tally.add_at(name, nanos))
            .cell(&self.thread.1)
            .integer(correlation)
            .times([start, end])
            .end();
        self.out.drain()
    }
}

impl Line<'_> {
    #[inline(always)]
    pub(super) fn agent(self, agent: Option<&Agent>) -> Self {
        if let Some(agent) = agent {
            self.0.raw("\"Agent ").integer(agent.logical_node).raw("\"");
        }
        self.cell("")
    }

    #[inline(always)]
    pub(super) fn optional(self, number: Option<u64>) -> Self {
        match number {
            Some(number) => self.integer(number),
            None => self.cell(""),
        }
    }

    #[inline(always)]
    pub(super) fn times(self, [start, end]: [Timestamp; 2]) -> Self {
        self.integer(start.nanos()).integer(end.nanos())
    }
}

#[inline(always)]
fn table<'s>(
    sections: &'s mut Sections<Table>,
    name: &str,
    files: &mut Files<'_>,
) -> Result<&'s mut Table, Error> {
    sections.get(name, || {
        let work = WORK_COLUMNS.iter().find(|(section, _)| *section == name);
        let columns = work.map_or([CALL_COLUMNS, ""], |(_, own)| [own, ORIGIN_COLUMNS]);
        let headings = columns.into_iter().flat_map(str::split_whitespace);
        Ok(Table {
            out: files.open(&format!("{}_trace", subject(name)), headings)?,
            tally: Tally::new(quoted),
            thread: Default::default(),
        })
    })
}

fn subject(section: &str) -> &str {
    section.strip_suffix("_dispatch").unwrap_or(section)
}

#[inline]
fn cell<'c>(cells: &'c mut AddressMap<str, String>, text: &Arc<str>) -> &'c str {
    cells.get_or_insert_with(text, || quoted(text))
}

#[inline]
fn end_with_origin(line: Line<'_>, origin: Origin<'_>, cells: &mut PathCache<Box<str>>) {
    let region = origin
        .region
        .map(|region| &**cells.get(&region.path, || quoted(region.path.name()).into()));
    line.cell(region.unwrap_or("\"\""))
        .integer(origin.extras.region_id)
        .integer(origin.extras.launch_time)
        .end();
}

fn write_statistics(
    subject: &str,
    rows: &[(&str, Statistics)],
    files: &mut Files<'_>,
) -> Result<(), Error> {
    let mut out = files.open(&format!("{subject}_stats"), statistics::COLUMNS.split(' '))?;
    let all: u128 = rows
        .iter()
        .map(|(_, durations)| durations.total().as_nanos())
        .sum();
    for (name, durations) in rows {
        let total = durations.total();
        let percentage = total.as_nanos() as f64 / all.max(1) as f64 * 100.0;
        statistics(Line(&mut out.buffer), name, durations, total, percentage).end();
        out.drain()?;
    }
    files.close(out)
}
