use std::sync::Arc;

use rocprof_core::model::{Aggregation, Counter, Dimension, Formula, Reading};

use super::Expression;
use super::node::Node;

/// The names that a GPU, or a table of recorded values, gives a meaning to.
pub trait Vocabulary {
    /// What `name` means, spelled exactly so.
    fn meaning(&self, name: &str) -> Option<Meaning<'_>>;

    /// Names that have a meaning, and that someone who wrote `name` might have meant.
    fn candidates(&self, name: &str) -> Vec<String>;

    /// Where the names come from, as in "there is no counter X in …".
    fn place(&self) -> String;
}

/// What a name stands for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Meaning<'a> {
    /// Events that are counted, so that two dispatches' values add up.
    Count(Shape),
    /// A value that the vendor derives in a way of its own.
    Opaque(Shape),
    /// A property of the GPU.
    Constant(f64),
    /// A derived metric.
    Derived(&'a Expression),
    /// A counter or a property that exists, but of which there is no value.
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
    /// Any number. Such a metric has its names checked, and is never evaluated.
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
    /// What `formula` is given: the parts that can be summed over dispatches.
    pub(super) terms: Vec<Node>,
    pub(super) formula: Formula,
    pub(super) instances: Vec<Node>,
}

impl Metric {
    /// What its readings are of.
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

    /// Its value alone. `terms` is left holding what the formula was given.
    pub(crate) fn value(&self, value: &impl Fn(usize, usize) -> f64, terms: &mut Vec<f64>) -> f64 {
        terms.clear();
        terms.extend(self.terms.iter().map(|term| term.evaluate(value)));
        self.formula.evaluate(terms)
    }
}
