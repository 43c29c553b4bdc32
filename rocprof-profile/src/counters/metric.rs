use std::sync::Arc;

use rocprof_core::model::{Aggregation, Counter, Dimension, Formula, Reading};

use super::Expression;
use super::node::Node;

/// The counter names that a GPU, or a table of recorded values, defines.
pub trait Vocabulary {
    /// What `name` refers to. It must match exactly.
    fn meaning(&self, name: &str) -> Option<Meaning<'_>>;

    /// The defined names to suggest for a mistyped `name`.
    fn candidates(&self, name: &str) -> Vec<String>;

    /// Where the names come from, to complete "there is no counter X in …".
    fn source_name(&self) -> String;
}

/// What a name refers to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Meaning<'a> {
    /// Events that are counted, so that two dispatches' values add up.
    Count(Shape),
    /// A value that the vendor derives by an unknown formula.
    Opaque(Shape),
    /// A property of the GPU.
    Constant(f64),
    /// A derived metric.
    Derived(&'a Expression),
    /// A counter or property that exists, but was not recorded.
    Absent,
}

/// How many values a counter has.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// One for each position along these dimensions, or just one if there are none.
    Instances(Vec<Dimension>),
    /// One, which is the sum of however many instances there were.
    Summed,
    /// Unknown. Such a metric is only checked, and never evaluated.
    Unknown,
}

/// A counter that a [`Metric`] needs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Input {
    /// Its name, as the vocabulary spells it.
    pub name: String,
    /// The dimensions that its values lie along.
    pub dimensions: Vec<Dimension>,
}

impl Input {
    /// How many values it has.
    pub fn instances(&self) -> usize {
        self.dimensions.iter().map(|it| it.size).product()
    }
}

/// A counter or a derived metric, ready to be evaluated.
#[derive(Clone, Debug)]
pub struct Metric {
    pub(super) counter: Arc<Counter>,
    pub(super) inputs: Vec<Input>,
    /// The inputs of `formula`, which can be summed over dispatches.
    pub(super) terms: Vec<Node>,
    pub(super) formula: Formula,
    pub(super) instances: Vec<Node>,
}

impl Metric {
    /// The counter that its readings refer to.
    pub fn counter(&self) -> &Arc<Counter> {
        &self.counter
    }

    /// The counters that it needs, all from one dispatch.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// Evaluates it. `value(input, instance)` gives one instance of one of its inputs.
    pub fn read(&self, value: impl Fn(usize, usize) -> f64) -> Reading {
        let mut inputs = Vec::new();
        let mut reading = Reading::new(Arc::clone(&self.counter), self.value(&value, &mut inputs));
        reading.instances = self
            .instances
            .iter()
            .map(|it| it.evaluate(&value))
            .collect();
        if let Aggregation::Formula(_) = self.counter.aggregation {
            reading.inputs = inputs;
        }
        reading
    }

    /// Evaluates only the value, and leaves the formula's inputs in `terms`.
    pub(crate) fn value(&self, value: &impl Fn(usize, usize) -> f64, terms: &mut Vec<f64>) -> f64 {
        terms.clear();
        terms.extend(self.terms.iter().map(|term| term.evaluate(value)));
        self.formula.evaluate(terms)
    }
}
