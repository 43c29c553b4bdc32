use std::sync::Arc;

use super::{Agent, Formula, Timestamp};

/// Something that a GPU counts, or a metric that is derived from such counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Counter {
    /// The vendor's name for it, a preset's or the user's.
    pub name: Arc<str>,
    /// The axes that its instances lie along. A counter with one value has none.
    pub dimensions: Vec<Dimension>,
    /// How several readings combine into one value.
    pub aggregation: Aggregation,
}

impl Counter {
    /// A counter with one value.
    #[doc(hidden)]
    pub fn new(name: impl Into<Arc<str>>, aggregation: Aggregation) -> Self {
        Self {
            name: name.into(),
            dimensions: Vec::new(),
            aggregation,
        }
    }

    /// The coordinates of the instance at `index` of [`Reading::instances`].
    pub fn position(&self, mut index: usize) -> Vec<usize> {
        let mut position = vec![0; self.dimensions.len()];
        for (coordinate, dimension) in position.iter_mut().zip(&self.dimensions).rev() {
            let size = dimension.size.max(1);
            (*coordinate, index) = (index % size, index / size);
        }
        position
    }
}

/// An axis along which the hardware repeats a counter, such as `XCC` or `SHADER_ENGINE`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Dimension {
    /// The vendor's name for it, without `DIMENSION_`.
    pub name: Arc<str>,
    /// How many positions it has.
    pub size: usize,
}

impl Dimension {
    /// Describes an axis.
    #[doc(hidden)]
    pub fn new(name: impl Into<Arc<str>>, size: usize) -> Self {
        let name = name.into();
        Self { name, size }
    }
}

/// How the readings of several dispatches combine into one value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Aggregation {
    /// Their values add up.
    #[default]
    Sum,
    /// Their [inputs](Reading::inputs) are summed, and the formula is applied to the sums.
    Formula(Formula),
    /// They cannot be combined: the value may be a ratio, and its inputs are unknown.
    Unknown,
}

/// What a counter counted during one dispatch, or one interval.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reading {
    /// What was counted.
    pub counter: Arc<Counter>,
    /// The value for the whole GPU.
    pub value: f64,
    /// Each instance's value, with the last dimension varying fastest. Empty without dimensions.
    pub instances: Vec<f64>,
    /// The inputs of the counter's [formula](Aggregation::Formula), if it has one.
    pub inputs: Vec<f64>,
}

impl Reading {
    /// A reading with neither instances nor inputs.
    #[doc(hidden)]
    pub fn new(counter: Arc<Counter>, value: f64) -> Self {
        Self {
            counter,
            value,
            instances: Vec::new(),
            inputs: Vec::new(),
        }
    }

    /// The reading of the counter called `name` among `readings`.
    pub fn find<'a>(readings: &'a [Self], name: &str) -> Option<&'a Self> {
        readings.iter().find(|it| &*it.counter.name == name)
    }
}

/// What a whole GPU counted during an interval, including other processes' kernels.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceCounters {
    /// The GPU.
    pub agent: Arc<Agent>,
    /// When the interval began.
    pub start: Timestamp,
    /// When it ended.
    pub end: Timestamp,
    /// What was counted in between.
    pub readings: Vec<Reading>,
}

impl DeviceCounters {
    /// Describes an interval.
    #[doc(hidden)]
    pub fn new(
        agent: Arc<Agent>,
        start: Timestamp,
        end: Timestamp,
        readings: Vec<Reading>,
    ) -> Self {
        Self {
            agent,
            start,
            end,
            readings,
        }
    }
}
