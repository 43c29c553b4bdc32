//! Reads recorded counters one dispatch at a time, from a capture or a table.

use std::cell::Cell;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::rc::Rc;

use hashbrown::HashMap;
use rocprof_core::by_address::address;
use rocprof_core::model::Event;
use rocprof_core::{About, Error, Sink};

use crate::counters::Definitions;
use crate::counters::layout::{Layout, Row, Visit};
use crate::import::csv::CounterTable;
use crate::{Profile, Run};

#[derive(Debug)]
pub(super) enum Recorded {
    Profile(Box<Profile>),
    Table(Box<CounterTable>),
}

impl Recorded {
    pub(super) fn open(
        path: &Path,
        definitions: &Definitions,
        is_counter: &dyn Fn(&str) -> bool,
    ) -> Result<Self, Error> {
        match CounterTable::open(path, definitions.architecture(), is_counter).about(path)? {
            Some(table) => Ok(Self::Table(table.into())),
            None => Profile::open([path]).map(|it| Self::Profile(it.into())),
        }
    }

    /// Calls `visit` with each row's layout until it breaks.
    pub(super) fn layouts(
        &self,
        visit: &mut dyn FnMut(&Rc<Layout>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let mut is_enough = false;
        let outcome = self.rows(&mut |row| {
            is_enough = visit(row.layout).is_break();
            match is_enough {
                true => Err(io::Error::from(io::ErrorKind::Interrupted).into()),
                false => Ok(()),
            }
        });
        if is_enough { Ok(()) } else { outcome.map(drop) }
    }

    /// Returns notes on missing data.
    pub(super) fn rows(&self, visit: Visit<'_>) -> Result<Vec<String>, Error> {
        let profile = match self {
            Self::Table(table) => return table.rows(visit),
            Self::Profile(profile) => profile,
        };
        let mut dispatches = Dispatches {
            visit,
            layouts: HashMap::new(),
            key: Vec::new(),
            values: Vec::new(),
            notes: Vec::new(),
        };
        profile.read(&mut dispatches)?;
        Ok(dispatches.notes)
    }
}

struct Dispatches<'a> {
    visit: Visit<'a>,
    /// By the addresses of the agent and the counters, and their numbers of instances.
    layouts: HashMap<Vec<usize>, Rc<Layout>>,
    key: Vec<usize>,
    values: Vec<Cell<f64>>,
    notes: Vec<String>,
}

impl Sink for Dispatches<'_> {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        let dispatch = match event {
            Event::Dispatch(dispatch) if !dispatch.counters.is_empty() => dispatch,
            Event::Conclusion(conclusion) => {
                let run = Run {
                    conclusion: conclusion.clone(),
                    ..Default::default()
                };
                self.notes.extend(run.recording_notes());
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.key.clear();
        self.values.clear();
        self.key.push(address(&dispatch.agent));
        for reading in &dispatch.counters {
            (self.key).extend([address(&reading.counter), reading.instances.len()]);
            let values = [&reading.value].into_iter().chain(&reading.instances);
            self.values.extend(values.copied().map(Cell::new));
        }
        let layout = self.layouts.entry_ref(&self.key[..]);
        (self.visit)(&Row {
            id: itoa::Buffer::new().format(dispatch.id),
            layout: layout.or_insert_with(|| Layout::of_dispatch(dispatch).into()),
            values: &self.values,
            parse: None,
        })
    }
}
