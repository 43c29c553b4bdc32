//! Recorded counters, a dispatch at a time, whichever kind of file they are in.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::rc::Rc;

use hashbrown::HashMap;

use super::{Definitions, Shape};
use crate::by_address::address;
use crate::error::About;
use crate::import::csv::CounterTable;
use crate::model::{Argument, Dimension, Dispatch, Event, Value};
use crate::{Error, Profile, Sink};

/// Which counters some dispatches have, and where in a [`Row`] each one's values are.
#[derive(Debug, Default)]
pub(crate) struct Layout {
    columns: BTreeMap<String, (Shape, Vec<usize>)>,
    /// Those of the GPU that the dispatches ran on.
    pub(super) properties: Vec<Argument>,
}

impl Layout {
    /// For a table that has these counters at these places. `NAME[3]` is an instance, and so is
    /// each use of a name that is repeated. Any other value has been summed.
    pub(crate) fn of_table<'a>(
        places: impl Iterator<Item = (&'a str, usize)>,
        properties: Vec<Argument>,
        architecture: &str,
    ) -> Self {
        let mut named = BTreeMap::<&str, Vec<usize>>::new();
        let mut indexed = BTreeMap::<&str, BTreeMap<usize, usize>>::new();
        for (name, place) in places {
            named.entry(name).or_default().push(place);
            if let Some((counter, index)) = name.strip_suffix(']').and_then(|it| it.split_once('['))
                && let Ok(index) = index.parse()
            {
                indexed.entry(counter).or_default().insert(index, place);
            }
        }
        let chiplets = Argument::find(&properties, "num_xcc").and_then(Value::as_u64);
        let may_have_chiplets = ["gfx94", "gfx95", "gfx125"]
            .iter()
            .any(|it| architecture.starts_with(it));
        let is_one_chiplet =
            chiplets.map_or(!may_have_chiplets && !architecture.is_empty(), |it| it == 1);

        let mut columns = BTreeMap::new();
        for (name, places) in named {
            let shape = match places.len() {
                // A chiplet has one of each of these blocks.
                1 if is_one_chiplet
                    && ["GRBM_", "CPC_", "CPF_"]
                        .iter()
                        .any(|it| name.starts_with(it)) =>
                {
                    Shape::Instances(Vec::new())
                }
                1 => Shape::Summed,
                count => instances(name, count, may_have_chiplets),
            };
            columns.insert(name.to_owned(), (shape, places));
        }
        for (name, places) in indexed {
            // With a gap among them, there is no telling how many there should be.
            if places.keys().copied().eq(0..places.len()) {
                let shape = instances(name, places.len(), may_have_chiplets);
                columns.insert(name.to_owned(), (shape, places.into_values().collect()));
            }
        }
        Self {
            columns,
            properties,
        }
    }

    fn of_dispatch(dispatch: &Dispatch) -> Self {
        let (mut columns, mut next) = (BTreeMap::new(), 0);
        for reading in &dispatch.counters {
            let (dimensions, count) = (&reading.counter.dimensions, reading.instances.len());
            let stated = (dimensions.iter()).try_fold(1, |all, it| it.size.checked_mul(all));
            let column = match count {
                0 => (Shape::Instances(Vec::new()), vec![next]),
                _ if stated != Some(count) => (Shape::Summed, vec![next]),
                _ => (
                    Shape::Instances(dimensions.clone()),
                    (next + 1..=next + count).collect(),
                ),
            };
            columns.insert(reading.counter.name.to_string(), column);
            next += 1 + count;
        }
        Self {
            columns,
            properties: dispatch.agent.properties.clone(),
        }
    }

    /// A heading in another case will do, unless there are several such.
    pub(super) fn column(&self, name: &str) -> Option<&(Shape, Vec<usize>)> {
        self.columns.get(name).or_else(|| {
            let mut alike = self
                .columns
                .iter()
                .filter(|it| it.0.eq_ignore_ascii_case(name));
            let (_, column) = alike.next()?;
            alike.next().is_none().then_some(column)
        })
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.keys().map(String::as_str)
    }
}

/// A table numbers the instances of all chiplets in one run. Each has 16 channels of the L2 cache.
fn instances(name: &str, count: usize, may_have_chiplets: bool) -> Shape {
    const CHANNELS: usize = 16;
    let chiplets = match name.starts_with("TCC_") && count.is_multiple_of(CHANNELS) {
        true => count / CHANNELS,
        false => 1,
    };
    let each = |count| Dimension::new("INSTANCE", count);
    Shape::Instances(match may_have_chiplets {
        true => vec![Dimension::new("XCC", chiplets), each(count / chiplets)],
        false => vec![each(count)],
    })
}

/// One dispatch's values.
pub(crate) struct Row<'a> {
    pub(crate) id: &'a str,
    pub(crate) layout: &'a Rc<Layout>,
    pub(crate) values: &'a [Cell<f64>],
    /// Parses the cell at a place, for a table of which only some columns are wanted.
    pub(crate) parse: Option<&'a dyn Fn(usize) -> Result<f64, Error>>,
}

impl Row<'_> {
    pub(super) fn load(&self, place: usize) -> Result<(), Error> {
        if let Some(parse) = self.parse {
            self.values[place].set(parse(place)?);
        }
        Ok(())
    }

    /// The value at a place that has been loaded.
    pub(super) fn get(&self, place: usize) -> f64 {
        self.values[place].get()
    }
}

pub(crate) type Visit<'a> = &'a mut dyn FnMut(&Row<'_>) -> Result<(), Error>;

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

    /// Shows `visit` layouts, some more than once, until it has seen enough.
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

    /// Returns what the input lacks, in words.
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
                let run = crate::Run {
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
