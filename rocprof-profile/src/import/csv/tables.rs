//! Converts each table's rows into records.

use hashbrown::HashSet;
use rocprof_core::Error;
use rocprof_core::model::{Argument, Value};

use super::header::{Column, Table};
use super::rows::Row;
use crate::amd;
use crate::amd::extras::Extras;
use crate::import::assembler::Assembler;
use crate::import::parse_address;
use crate::import::records::{AgentKey, HostEventKind, Name, RawSample, Span, Work, WorkKind};

/// Reads the rows of one process.
#[derive(Default)]
pub(super) struct Importer {
    assembler: Assembler,
    /// The dispatches already seen in a counter table.
    counted: HashSet<u64>,
    /// How many dispatches have been read.
    dispatches: u64,
}

impl Importer {
    pub(super) fn row(&mut self, row: &Row<'_>, has_kernels: bool) -> Result<(), Error> {
        if self.assembler.process.pid == 0 {
            self.assembler.process.pid = row.number(Column::Pid)?;
        }
        match row.header.table {
            Table::Kernels | Table::Legacy => self.dispatch(row),
            Table::Counters => {
                self.counter_value(row)?;
                if has_kernels || !self.counted.insert(row.number(Column::Dispatch)?) {
                    return Ok(());
                }
                self.dispatch(row)
            }
            Table::Calls => self.call(row),
            Table::Copies => self.copy(row),
            Table::Memory => self.memory(row),
            Table::Samples => self.sample(row),
            Table::Agents => self.agent(row),
            Table::Untraced => self.untraced(row),
            Table::Statistics => Ok(()),
        }
    }

    fn untraced(&mut self, row: &Row<'_>) -> Result<(), Error> {
        let stretch = [
            row.time(Column::UntracedFrom)?,
            row.time(Column::UntracedUntil)?,
        ];
        let tracing = &mut self.assembler.tracing;
        match row.text(Column::Kind) {
            "PAUSE" => tracing.paused.push(stretch),
            _ => tracing.untraced.push(stretch),
        }
        Ok(())
    }

    pub(super) fn into_assembler(self) -> Assembler {
        self.assembler
    }

    fn counter_value(&mut self, row: &Row<'_>) -> Result<(), Error> {
        let value = row
            .header
            .position(Column::CounterValue)
            .map(|it| row.real(it));
        let Some(value) = value.transpose()?.filter(|value| !value.is_nan()) else {
            return Ok(());
        };
        let dispatch = row.number(Column::Dispatch)?;
        let counter = self.name(row, Column::CounterName);
        self.assembler.add_counter_value(dispatch, counter, value)
    }

    fn dispatch(&mut self, row: &Row<'_>) -> Result<(), Error> {
        if !row.header.has(Column::Start) {
            self.assembler.notice("the table has no timestamps");
        }
        let size = |column| Ok::<u64, Error>(row.optional(column)?.unwrap_or(1));
        let side = |column| Ok::<u32, Error>(row.optional(column)?.unwrap_or(1));
        let grid = [Column::GridX, Column::GridY, Column::GridZ];
        let workgroup = [Column::WorkgroupX, Column::WorkgroupY, Column::WorkgroupZ];
        let agent = agent(row, Column::Agent)?.or(agent(row, Column::LegacyAgent)?);
        let counters = self.wide_counters(row)?;
        self.dispatches += 1;
        // AMD's other formats tie counters to their dispatch by its id, so it needs one.
        let spare_id = if counters.is_empty() {
            0
        } else {
            self.dispatches
        };
        let kind = WorkKind::Dispatch {
            id: row.optional(Column::Dispatch)?.unwrap_or(spare_id),
            kernel: self.kernel(row)?,
            agent: agent.unwrap_or(AgentKey::Id(0)),
            grid: [size(grid[0])?, size(grid[1])?, size(grid[2])?],
            workgroup: [
                side(workgroup[0])?,
                side(workgroup[1])?,
                side(workgroup[2])?,
            ],
            shared_bytes: row.number(Column::Shared)?,
            scratch_bytes: row.number(Column::Scratch)?,
        };
        let work = self.work(row, kind)?;
        self.assembler.add_work(Work { counters, ..work })
    }

    fn wide_counters(&mut self, row: &Row<'_>) -> Result<Vec<(Name, f64)>, Error> {
        let mut counters = Vec::new();
        for (position, name) in &row.header.extra.counters {
            match row.real_or_text(*position)? {
                Some(value) if value.is_nan() => {}
                Some(value) => counters.push((self.assembler.definitions.name(name), value)),
                None => {
                    let notice = format!("not imported: cells of {name} that are not numbers");
                    self.assembler.notice(notice);
                }
            }
        }
        Ok(counters)
    }

    fn kernel(&mut self, row: &Row<'_>) -> Result<u64, Error> {
        let (id, text) = (
            row.number(Column::KernelId)?,
            row.name(Column::KernelName).trim(),
        );
        let (key, new) = self.assembler.definitions.kernel(id, text);
        if let Some(kernel) = new {
            kernel.vector_registers = row.number(Column::VectorRegisters)?;
            kernel.accumulation_registers = row.number(Column::AccumulationRegisters)?;
            kernel.scalar_registers = row.number(Column::ScalarRegisters)?;
        }
        Ok(key)
    }

    fn call(&mut self, row: &Row<'_>) -> Result<(), Error> {
        let (span, domain) = (span(row)?, row.name(Column::Kind).trim());
        let definitions = &mut self.assembler.definitions;
        let kind = match amd::is_marker(domain) {
            true => HostEventKind::of_marker("", span),
            false => HostEventKind::Call {
                domain: definitions.name(domain),
            },
        };
        let name = definitions.name(row.name(Column::Function));
        self.assembler
            .add_host_event(span, name, kind, Vec::new(), None)
    }

    fn copy(&mut self, row: &Row<'_>) -> Result<(), Error> {
        let kind = WorkKind::Transfer {
            name: self.name(row, Column::Operation),
            source: agent(row, Column::Source)?,
            destination: agent(row, Column::Destination)?.unwrap_or(AgentKey::Id(0)),
            source_address: 0,
            destination_address: 0,
            bytes: row.number(Column::Bytes)?,
        };
        let work = self.work(row, kind)?;
        self.assembler.add_work(work)
    }

    fn name(&mut self, row: &Row<'_>, column: Column) -> Name {
        self.assembler.definitions.name(row.name(column).trim())
    }

    fn memory(&mut self, row: &Row<'_>) -> Result<(), Error> {
        let kind = WorkKind::Allocation {
            domain: self.name(row, Column::Kind),
            name: self.name(row, Column::Operation),
            agent: agent(row, Column::Agent)?,
            address: parse_address(row.text(Column::Address)),
            bytes: row.number(Column::Bytes)?,
        };
        let work = self.work(row, kind)?;
        self.assembler.add_work(work)
    }

    fn work(&mut self, row: &Row<'_>, kind: WorkKind) -> Result<Work, Error> {
        Ok(Work {
            stream: row.optional(Column::Stream)?,
            queue: row.optional(Column::Queue)?,
            rename: self.assembler.definitions.rename(row.name(Column::Region)),
            extras: Extras {
                launch_time: row.number(Column::LaunchTime)?,
                region_id: row.number(Column::RegionId)?,
                ..Extras::default()
            },
            ..Work::new(span(row)?, kind)
        })
    }

    fn sample(&mut self, row: &Row<'_>) -> Result<(), Error> {
        const PREFIX: &str = "ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_";
        // A wave that issued still has a stall reason, which is meaningless.
        let stall = match row.number::<u64>(Column::Issued)? {
            0 => row
                .text(Column::Stall)
                .trim_start_matches(PREFIX)
                .to_lowercase(),
            _ => String::new(),
        };
        let definitions = &mut self.assembler.definitions;
        let mut name = |text: &str| (!text.is_empty()).then(|| definitions.name(text));
        let sample = RawSample {
            time: row.time(Column::SampleTime)?,
            dispatch: row.number(Column::Dispatch)?,
            correlation: row.number(Column::Correlation)?,
            text: name(row.text(Column::Instruction)),
            source: name(row.text(Column::SourceLine)),
            stall: name(&stall),
        };
        self.assembler.add_sample(&sample)
    }

    fn agent(&mut self, row: &Row<'_>) -> Result<(), Error> {
        let property = |(heading, cell): (&str, &str)| {
            let value = cell
                .parse()
                .map_or_else(|_| Value::Text(cell.into()), Value::Unsigned);
            Argument::new(amd::agent::key_of_heading(heading), value)
        };
        let mut agent = amd::agent::from_properties(row.cells().map(property).collect());
        agent.logical_node = row.number(Column::LogicalNode)?;
        let agents = &mut self.assembler.definitions.agents;
        let last_of_kind = agents.iter().rfind(|(_, known)| known.kind == agent.kind);
        agent.index = last_of_kind.map_or(0, |(_, known)| known.index + 1);
        agents.push((agent.logical_node.into(), agent));
        Ok(())
    }
}

fn span(row: &Row<'_>) -> Result<Span, Error> {
    Ok(Span {
        start: row.time(Column::Start)?,
        end: row.time(Column::End)?,
        tid: row.number(Column::Tid)?,
        correlation: row.number(Column::Correlation)?,
    })
}

/// `Agent 4`, `GPU 0`, or the bare number of ROCm 6.
pub(super) fn agent(row: &Row<'_>, column: Column) -> Result<Option<AgentKey>, Error> {
    let cell = row.text(column);
    let number = cell.trim_start_matches(char::is_alphabetic);
    let (label, number) = (&cell[..cell.len() - number.len()], number.trim());
    Ok(Some(match label {
        _ if cell.is_empty() => return Ok(None),
        _ if label.eq_ignore_ascii_case("gpu") => AgentKey::Gpu(row.parse(column, number)?),
        _ if label.eq_ignore_ascii_case("cpu") => AgentKey::Cpu(row.parse(column, number)?),
        _ => AgentKey::Id(row.parse(column, number)?),
    }))
}
