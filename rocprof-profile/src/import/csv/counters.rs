//! Counter tables: long, with a row per value as rocprofv3 writes, or wide, with a column each.

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;

use hashbrown::HashMap;
use rocprof_core::model::{Argument, Value};
use rocprof_core::{About, Error, Interner, capture, id};

use super::header::Column;
use super::rows::{Row, Rows};
use super::{HEAD_LEN, Header, Table, tables};
use crate::counters::layout::{self, Layout, Visit};
use crate::file::Input;
use crate::import::records::AgentKey;
use crate::import::text_of;
use crate::progress::Progress;
use crate::{amd, decode};

const CUT: &str = "the file ends inside a row, which was left out";

#[derive(Debug)]
pub(crate) struct CounterTable {
    input: Input,
    header: Header,
    architecture: String,
    /// The GPUs of the `agent_info` table beside it, each with its logical node.
    gpus: Vec<(u64, Vec<Argument>)>,
    /// A long table is read into memory, as its rows may be in any order.
    long: Option<LongTable>,
}

id! { struct DispatchId; }
id! { struct CounterId; }

#[derive(Debug, Default)]
struct LongTable {
    /// By process and dispatch id.
    dispatches: Interner<DispatchId, (u64, u64), Option<AgentKey>>,
    names: Interner<CounterId, String>,
    /// In the order of the dispatches.
    values: Vec<(DispatchId, CounterId, f64)>,
    was_cut: bool,
}

impl CounterTable {
    /// `None` if the path is a folder or a capture.
    pub(crate) fn open(
        path: &Path,
        architecture: &str,
        is_counter: &dyn Fn(&str) -> bool,
    ) -> Result<Option<Self>, Error> {
        if !path.metadata()?.is_file() {
            return Ok(None);
        }
        let (input, head) = peek(path)?;
        if capture::is_capture(&head[..head.len().min(16)]) {
            return Ok(None);
        }
        let header = Header::find_counters(&decode::to_string(&head)?, is_counter)?.ok_or(Error::invalid(
            "it is neither a capture nor a table with a Counter_Name column or a column for each \
             counter",
        ))?;
        let mut table = Self {
            input,
            header,
            architecture: architecture.to_owned(),
            gpus: gpus_beside(path)?,
            long: None,
        };
        if table.header.has(Column::CounterName) {
            table.long = Some(table.read_long()?);
        }
        Ok(Some(table))
    }

    /// Returns notes on missing data.
    pub(crate) fn rows(&self, visit: Visit<'_>) -> Result<Vec<String>, Error> {
        let was_cut = match &self.long {
            Some(long) => self.long_rows(long, visit).map(|()| long.was_cut)?,
            None => self.wide_rows(visit)?,
        };
        Ok(was_cut.then(|| CUT.to_owned()).into_iter().collect())
    }

    fn wide_rows(&self, visit: Visit<'_>) -> Result<bool, Error> {
        let headings = &self.header.headings;
        let values = vec![Cell::new(0.0); headings.len()];
        let (mut layouts, mut numbers) = (HashMap::new(), 0_u64..);
        each_row(&self.input, &self.header, |row| {
            let agent = self.agent(row)?;
            let layout = layouts.entry(agent).or_insert_with(|| {
                // Tables of several passes are joined side by side, and repeat some columns.
                let positions = headings.iter().map(String::as_str).zip(0..);
                let is_first =
                    |&(name, at): &(&str, usize)| !headings[..at].iter().any(|it| it == name);
                self.layout(positions.filter(is_first), agent)
            });
            let mut number = itoa::Buffer::new();
            visit(&layout::Row {
                id: match self.header.has(Column::Dispatch) {
                    true => row.text(Column::Dispatch),
                    false => number.format(numbers.next().unwrap_or_default()),
                },
                layout,
                values: &values,
                parse: Some(&|position| row.real(position).about(&self.input.path)),
            })
        })
    }

    fn read_long(&self) -> Result<LongTable, Error> {
        let lacks = |heading| Error::invalid(format!("the table has no {heading} column"));
        let value = (self.header.position(Column::CounterValue)).ok_or(lacks("Counter_Value"))?;
        (self.header.position(Column::Dispatch)).ok_or(lacks("Dispatch_Id"))?;
        let mut long = LongTable::default();
        long.was_cut = each_row(&self.input, &self.header, |row| {
            let key: (u64, u64) = (row.number(Column::Pid)?, row.number(Column::Dispatch)?);
            let is_new = long.dispatches.get(&key).is_none();
            let agent = if is_new { self.agent(row)? } else { None };
            let dispatch = long.dispatches.intern(key, || agent);
            let name = long.names.intern_text(row.text(Column::CounterName), || ());
            long.values.push((dispatch, name, row.real(value)?));
            Ok(())
        })?;
        long.values.sort_by_key(|&(dispatch, ..)| dispatch);
        Ok(long)
    }

    fn long_rows(&self, long: &LongTable, visit: Visit<'_>) -> Result<(), Error> {
        let mut layouts = HashMap::<_, HashMap<Vec<CounterId>, _>>::new();
        let (mut names, mut values) = (Vec::new(), Vec::new());
        for run in long.values.chunk_by(|a, b| a.0 == b.0) {
            let (&(_, id), agent) = (long.dispatches.key(run[0].0), long.dispatches[run[0].0]);
            names.clear();
            names.extend(run.iter().map(|&(_, name, _)| name));
            values.clear();
            values.extend(run.iter().map(|&(.., value)| Cell::new(value)));
            let positions = names.iter().map(|&name| &**long.names.key(name)).zip(0..);
            let layout = layouts.entry(agent).or_default().entry_ref(&names[..]);
            visit(&layout::Row {
                id: itoa::Buffer::new().format(id),
                layout: layout.or_insert_with(|| self.layout(positions, agent)),
                values: &values,
                parse: None,
            })?;
        }
        Ok(())
    }

    fn agent(&self, row: &Row<'_>) -> Result<Option<AgentKey>, Error> {
        match self.gpus.is_empty() {
            true => Ok(None),
            false => tables::agent(row, Column::Agent),
        }
    }

    fn layout<'a>(
        &self,
        positions: impl Iterator<Item = (&'a str, usize)>,
        agent: Option<AgentKey>,
    ) -> Rc<Layout> {
        let gpu = match agent {
            Some(AgentKey::Id(node)) => self.gpus.iter().find(|(known, _)| *known == node),
            Some(AgentKey::Gpu(index)) => self.gpus.get(index as usize),
            _ => None,
        };
        let properties = gpu.map(|(_, it)| it.clone()).unwrap_or_default();
        Layout::of_table(positions, properties, &self.architecture).into()
    }
}

fn gpus_beside(path: &Path) -> Result<Vec<(u64, Vec<Argument>)>, Error> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let path = path.with_file_name(name.replace("counter_collection", "agent_info"));
    let mut gpus = Vec::new();
    if !name.contains("counter_collection") || !path.is_file() {
        return Ok(gpus);
    }
    let (input, head) = peek(&path).about(&path)?;
    let header = Header::find(&decode::to_string(&head)?).about(&path)?;
    if let Some(header) = header.filter(|it| it.table == Table::Agents) {
        let property = |(heading, cell): (&str, &str)| {
            let value = Value::Unsigned(cell.parse().ok()?);
            Some(Argument::new(amd::agent::key_of_heading(heading), value))
        };
        each_row(&input, &header, |row| {
            if row.cells().any(|(_, cell)| cell == "GPU") {
                let properties = row.cells().filter_map(property).collect();
                gpus.push((row.number(Column::LogicalNode)?, properties));
            }
            Ok(())
        })?;
    }
    Ok(gpus)
}

/// A file, and the start of its contents.
fn peek(path: &Path) -> Result<(Input, Vec<u8>), Error> {
    let mut input = Input::new(path.to_owned(), None);
    input.detect_gzip()?;
    let head = input.head(HEAD_LEN)?;
    Ok((input, head))
}

/// Returns whether the file is truncated.
fn each_row(
    input: &Input,
    header: &Header,
    mut visit: impl FnMut(&Row<'_>) -> Result<(), Error>,
) -> Result<bool, Error> {
    let progress = Progress::unobserved();
    let mut rows = Rows::new(text_of(input, &progress)?, header).about(&input.path)?;
    while let Some(row) = rows.next_row().about(&input.path)? {
        visit(&row)?;
    }
    Ok(rows.was_cut())
}
