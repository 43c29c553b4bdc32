//! Splits counters into groups that a GPU can count at once.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use rocprof_core::model::Reading;
use rocprof_profile::counters::{Input, Item, Metric, Vocabulary};

use crate::Error;
use crate::common::invalid;

/// One GPU's counters.
pub(crate) trait Unit: Vocabulary + Send + Sync {
    /// The number that the program knows it by.
    fn device(&self) -> u32;

    /// Whether it can count all these during one run of a kernel.
    fn fits(&self, inputs: &[Input]) -> Result<bool, Error>;

    /// What its back end needs to count these. They fit, or else are all of one metric.
    fn configure(&self, inputs: &[Input]) -> Result<Box<dyn Any + Send + Sync>, Error>;
}

impl fmt::Debug for dyn Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the counters of GPU {}", self.device())
    }
}

/// What one dispatch counts.
#[derive(Debug)]
pub(crate) struct Pass {
    pub(crate) configuration: Box<dyn Any + Send + Sync>,
    /// Each with where the values of each of its inputs begin.
    metrics: Vec<(Metric, Vec<usize>)>,
}

impl Pass {
    fn new(unit: &dyn Unit, inputs: &[Input], metrics: Vec<Metric>) -> Result<Self, Error> {
        let configuration = unit.configure(inputs).map_err(|error| {
            let names: Vec<_> = metrics.iter().map(|it| &*it.counter().name).collect();
            Error::new(
                error.kind(),
                format!("{} cannot be counted: {error}", names.join(", ")),
            )
        })?;
        let start = |wanted| {
            inputs
                .iter()
                .take_while(|&it| it != wanted)
                .map(Input::instances)
                .sum()
        };
        let starts: Vec<Vec<usize>> = (metrics.iter())
            .map(|metric| metric.inputs().iter().map(start).collect())
            .collect();
        Ok(Self {
            configuration,
            metrics: metrics.into_iter().zip(starts).collect(),
        })
    }

    /// `values` has each input's instances, one input after another.
    pub(crate) fn read(&self, values: &[f64]) -> Vec<Reading> {
        let read = |(metric, starts): &(Metric, Vec<usize>)| {
            metric
                .read(|input, instance| *values.get(starts[input] + instance).unwrap_or(&f64::NAN))
        };
        self.metrics.iter().map(read).collect()
    }
}

/// The passes that some counters take on each GPU.
#[derive(Debug, Default)]
pub(crate) struct Passes {
    by_device: Vec<(u32, Vec<Arc<Pass>>)>,
    /// Why each of the other GPUs has none.
    pub(crate) refusals: Vec<String>,
}

impl Passes {
    /// `items` may use what `all` define. It fails only if no GPU can count them: a machine may have
    /// a small one of another kind, which the program never uses.
    pub(crate) fn split(
        units: &[Arc<dyn Unit>],
        items: &[Item],
        all: &[Item],
    ) -> Result<Self, Error> {
        let (mut passes, mut first_error) = (Self::default(), None);
        for unit in units {
            match split_for(&**unit, items, all) {
                Ok(own) => passes.by_device.push((unit.device(), own)),
                Err(error) => {
                    let device = unit.device();
                    (passes.refusals).push(format!("device {device} is not counted: {error}"));
                    first_error.get_or_insert(error);
                }
            }
        }
        match first_error {
            Some(error) if passes.by_device.is_empty() => Err(error),
            _ => Ok(passes),
        }
    }

    pub(crate) fn of(&self, device: u32) -> &[Arc<Pass>] {
        let found = self.by_device.iter().find(|(known, _)| *known == device);
        found.map_or(&[], |(_, passes)| passes)
    }

    /// The most that any GPU needs.
    pub(crate) fn most(&self) -> usize {
        let lens = self.by_device.iter().map(|(_, passes)| passes.len());
        lens.max().unwrap_or(0)
    }
}

/// Each metric goes whole into the first group with room, so its inputs are of one dispatch.
fn split_for(unit: &dyn Unit, items: &[Item], all: &[Item]) -> Result<Vec<Arc<Pass>>, Error> {
    let mut metrics: Vec<Metric> = Vec::new();
    for item in items
        .iter()
        .filter(|it| it.device().is_none_or(|only| only == unit.device()))
    {
        for metric in item.compile(all, unit).map_err(invalid)? {
            let name = &metric.counter().name;
            if metric.inputs().is_empty() && items.len() == 1 {
                return Err(invalid(format!(
                    "{name} is a constant, which needs no counting"
                )));
            }
            if metrics.iter().all(|known| known.counter().name != *name) {
                metrics.push(metric);
            }
        }
    }
    // Constants go last, and so join a group that counts something.
    let (constants, counted): (Vec<Metric>, _) =
        (metrics.into_iter()).partition(|it| it.inputs().is_empty());
    let mut groups: Vec<(Vec<Input>, Vec<Metric>)> = Vec::new();
    'metrics: for metric in counted.into_iter().chain(constants) {
        for (inputs, members) in &mut groups {
            let added = metric.inputs().iter().filter(|it| !inputs.contains(it));
            let joined: Vec<Input> = inputs.iter().chain(added).cloned().collect();
            if joined.len() == inputs.len() || unit.fits(&joined)? {
                *inputs = joined;
                members.push(metric);
                continue 'metrics;
            }
        }
        groups.push((metric.inputs().to_vec(), vec![metric]));
    }
    let groups = groups.into_iter().filter(|(inputs, _)| !inputs.is_empty());
    (groups.map(|(inputs, metrics)| Pass::new(unit, &inputs, metrics).map(Arc::new))).collect()
}
