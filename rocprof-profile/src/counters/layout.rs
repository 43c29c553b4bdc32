//! Where each counter's values are in a row of recorded values.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use rocprof_core::Error;
use rocprof_core::model::{Argument, Dimension, Dispatch, Value};

use super::Shape;

/// Which counters some dispatches have, and where in a [`Row`] each one's values are.
#[derive(Debug, Default)]
pub(crate) struct Layout {
    columns: BTreeMap<String, (Shape, Vec<usize>)>,
    /// Those of the GPU that the dispatches ran on.
    pub(crate) properties: Vec<Argument>,
}

impl Layout {
    /// For a table with these counters in these columns. `NAME[3]` is an instance, and so is each
    /// use of a repeated name. Any other value is a sum.
    pub(crate) fn of_table<'a>(
        positions: impl Iterator<Item = (&'a str, usize)>,
        properties: Vec<Argument>,
        architecture: &str,
    ) -> Self {
        let mut named = BTreeMap::<&str, Vec<usize>>::new();
        let mut indexed = BTreeMap::<&str, BTreeMap<usize, usize>>::new();
        for (name, position) in positions {
            named.entry(name).or_default().push(position);
            if let Some((counter, index)) = name.strip_suffix(']').and_then(|it| it.split_once('['))
                && let Ok(index) = index.parse()
            {
                indexed.entry(counter).or_default().insert(index, position);
            }
        }
        let chiplets = Argument::find(&properties, "num_xcc").and_then(Value::as_u64);
        let may_have_chiplets = ["gfx94", "gfx95", "gfx125"]
            .iter()
            .any(|it| architecture.starts_with(it));
        let is_one_chiplet =
            chiplets.map_or(!may_have_chiplets && !architecture.is_empty(), |it| it == 1);

        let mut columns = BTreeMap::new();
        for (name, positions) in named {
            let shape = match positions.len() {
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
            columns.insert(name.to_owned(), (shape, positions));
        }
        for (name, positions) in indexed {
            // If an index is missing, the number of instances is unknown.
            if positions.keys().copied().eq(0..positions.len()) {
                let shape = instances(name, positions.len(), may_have_chiplets);
                columns.insert(name.to_owned(), (shape, positions.into_values().collect()));
            }
        }
        Self {
            columns,
            properties,
        }
    }

    pub(crate) fn of_dispatch(dispatch: &Dispatch) -> Self {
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

    /// Ignores case if that is unambiguous.
    pub(crate) fn column(&self, name: &str) -> Option<&(Shape, Vec<usize>)> {
        self.columns.get(name).or_else(|| {
            let mut alike = self
                .columns
                .iter()
                .filter(|it| it.0.eq_ignore_ascii_case(name));
            let (_, column) = alike.next()?;
            alike.next().is_none().then_some(column)
        })
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.keys().map(String::as_str)
    }
}

/// A table numbers instances across all chiplets. Each chiplet has 16 L2 channels.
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
    /// Parses one cell on demand, for a table of which only some columns are needed.
    pub(crate) parse: Option<&'a dyn Fn(usize) -> Result<f64, Error>>,
}

impl Row<'_> {
    pub(crate) fn load(&self, position: usize) -> Result<(), Error> {
        if let Some(parse) = self.parse {
            self.values[position].set(parse(position)?);
        }
        Ok(())
    }

    /// The value at a position that has been loaded.
    pub(crate) fn get(&self, position: usize) -> f64 {
        self.values[position].get()
    }
}

pub(crate) type Visit<'a> = &'a mut dyn FnMut(&Row<'_>) -> Result<(), Error>;
