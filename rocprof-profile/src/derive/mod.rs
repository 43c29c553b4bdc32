//! Derives metrics from counters that were recorded earlier.

mod recorded;

use std::ops::ControlFlow;
use std::path::Path;
use std::rc::Rc;

use hashbrown::HashMap;
use rocprof_core::Error;
use rocprof_core::model::{Argument, Value};

use self::recorded::Recorded;
use crate::counters::layout::{Layout, Row};
use crate::counters::{Definitions, Item, Meaning, Metric, Shape, Vocabulary, is_property};

/// Metrics to derive, and what is known of the GPU.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Derivation {
    /// The metrics to derive. Each is recomputed even if the input has it.
    pub metrics: Vec<Item>,
    /// The vendor's metrics.
    pub definitions: Definitions,
    /// Values for properties of the GPU, or for any other name. They override the input's.
    pub constants: Vec<(String, f64)>,
}

/// A derivation whose input has been opened and checked.
#[derive(Debug)]
pub struct Derived<'a> {
    derivation: &'a Derivation,
    input: Recorded,
    names: Vec<String>,
}

/// A metric, and where in a row the values of each of its inputs are.
type BoundMetric = (Metric, Vec<Vec<usize>>);

impl Derivation {
    /// Opens a capture, rocprofv3's table of counters, or a table with a column for each counter.
    ///
    /// # Errors
    /// If it cannot be read, or no dispatch in it has all that one of the metrics needs.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Derived<'_>, Error> {
        let is_counter = |name: &str| {
            self.definitions.get(name).is_some() || self.metrics.iter().any(|it| it.mentions(name))
        };
        let input = Recorded::open(path.as_ref(), &self.definitions, &is_counter)?;
        let nothing = || Err(Error::invalid("the input has no counters").about(path.as_ref()));
        let mut names: Vec<Result<Vec<String>, _>> =
            self.metrics.iter().map(|_| nothing()).collect();
        let mut seen = HashMap::new();
        input.layouts(&mut |layout| {
            if seen.insert(Rc::as_ptr(layout), Rc::clone(layout)).is_none() {
                for (item, known) in self
                    .metrics
                    .iter()
                    .zip(&mut names)
                    .filter(|it| it.1.is_err())
                {
                    let name = |(metric, _): BoundMetric| metric.counter().name.to_string();
                    *known =
                        (self.bind(item, layout)).map(|all| all.into_iter().map(name).collect());
                }
            }
            match names.iter().all(Result::is_ok) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        })?;
        let faults = names
            .iter()
            .filter_map(|it| Some(it.as_ref().err()?.to_string()));
        let mut faults: Vec<_> = faults.collect();
        faults.dedup();
        if !faults.is_empty() {
            return Err(Error::invalid(faults.join("; ")));
        }
        Ok(Derived {
            derivation: self,
            input,
            names: names.into_iter().flatten().flatten().collect(),
        })
    }

    fn bind(&self, item: &Item, layout: &Layout) -> Result<Vec<BoundMetric>, Error> {
        let asked = self.definitions.find(item.name()).ok();
        let asked = asked.filter(|it| !it.expression.is_empty());
        let vocabulary = TableVocabulary {
            derivation: self,
            layout,
            recomputed: asked.map(|it| &*it.name),
        };
        let bind = |metric: Metric| {
            let inputs = metric.inputs().iter();
            let positions = inputs.filter_map(|it| Some(vocabulary.column(&it.name)?.1.clone()));
            let positions = positions.collect();
            (metric, positions)
        };
        let metrics = item.compile(&self.metrics, &vocabulary)?;
        Ok(metrics.into_iter().map(bind).collect())
    }
}

impl Derived<'_> {
    /// The metrics' names, in the order of their values.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Calls `visit` with each dispatch's id and values. A value is NaN if an input is missing.
    ///
    /// Returns notes on missing data.
    ///
    /// # Errors
    ///
    /// If the input is malformed, or `visit` fails.
    pub fn for_each(
        &self,
        mut visit: impl FnMut(&str, &[f64]) -> std::io::Result<()>,
    ) -> Result<Vec<String>, Error> {
        let mut programs = HashMap::new();
        let (mut values, mut terms, mut incomplete) = (Vec::new(), Vec::new(), 0);
        let mut notes = self.input.rows(&mut |row: &Row<'_>| {
            let program = programs.entry(Rc::as_ptr(row.layout));
            let (_, program) =
                program.or_insert_with(|| (row.layout.clone(), self.program(row.layout)));
            values.clear();
            for bound in program.iter() {
                let Some((metric, positions)) = bound else {
                    values.push(f64::NAN);
                    continue;
                };
                for &position in positions.iter().flatten() {
                    row.load(position)?;
                }
                let value = |input: usize, instance: usize| row.get(positions[input][instance]);
                let is_whole = positions.iter().flatten().all(|&it| !row.get(it).is_nan());
                values.push(if is_whole {
                    metric.value(&value, &mut terms)
                } else {
                    f64::NAN
                });
            }
            incomplete += u64::from(values.iter().any(|value| value.is_nan()));
            Ok(visit(row.id, &values)?)
        })?;
        if incomplete > 0 {
            let rows = rocprof_core::text::counted(incomplete, "row lacks", "rows lack");
            notes.push(format!(
                "{rows} an input of a metric, so that metric is left empty"
            ));
        }
        Ok(notes)
    }

    /// For each name, how to derive it from rows of this layout.
    fn program(&self, layout: &Layout) -> Vec<Option<BoundMetric>> {
        let items = self.derivation.metrics.iter();
        let bound = items.filter_map(|item| self.derivation.bind(item, layout).ok());
        let bound: Vec<BoundMetric> = bound.flatten().collect();
        let named = |name: &String| {
            bound
                .iter()
                .find(|it| *it.0.counter().name == **name)
                .cloned()
        };
        self.names.iter().map(named).collect()
    }
}

/// Looks names up in the user's constants, the columns, the definitions and the GPU's properties.
struct TableVocabulary<'a> {
    derivation: &'a Derivation,
    layout: &'a Layout,
    recomputed: Option<&'a str>,
}

impl TableVocabulary<'_> {
    fn column(&self, name: &str) -> Option<&(Shape, Vec<usize>)> {
        let definition = self.derivation.definitions.get(name);
        let name = definition.map_or(name, |(it, _)| &it.name);
        let is_hidden = self.recomputed == Some(name);
        self.layout.column(name).filter(|_| !is_hidden)
    }
}

impl Vocabulary for TableVocabulary<'_> {
    fn meaning(&self, name: &str) -> Option<Meaning<'_>> {
        let mut constants = self.derivation.constants.iter();
        if let Some(&(_, value)) = constants.rfind(|(it, _)| it.eq_ignore_ascii_case(name)) {
            return Some(Meaning::Constant(value));
        }
        if let Some((shape, _)) = self.column(name) {
            return Some(Meaning::Count(shape.clone()));
        }
        if let Some((_, expression)) = self.derivation.definitions.get(name) {
            return Some(expression.map_or(Meaning::Absent, Meaning::Derived));
        }
        match Argument::find(&self.layout.properties, name).and_then(Value::as_u64) {
            Some(value) => Some(Meaning::Constant(value as f64)),
            None => is_property(name).then_some(Meaning::Absent),
        }
    }

    fn candidates(&self, name: &str) -> Vec<String> {
        let mut candidates = self.derivation.definitions.candidates(name);
        candidates.extend(self.layout.names().map(String::from));
        candidates
    }

    fn source_name(&self) -> String {
        match self.derivation.definitions.architecture() {
            "" => "the input, and no definitions were given".into(),
            architecture => format!("the input or the definitions for {architecture}"),
        }
    }
}
