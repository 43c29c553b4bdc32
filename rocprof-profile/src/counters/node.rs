//! Arithmetic over single instances, after names and dimensions are resolved.

use std::collections::BTreeMap;
use std::sync::Arc;

use rocprof_core::model::{Dimension, Operator};

use super::expression::Reduction;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Node {
    Number(f64),
    Value { input: usize, instance: usize },
    Binary(Operator, Arc<[Node; 2]>),
    Fold(Reduction, Arc<[Node]>),
}

/// How a node depends on what was counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Degree {
    Constant,
    /// Its values for two dispatches add up to something meaningful.
    Additive,
    Other,
}

impl Degree {
    pub(super) fn apply(self, operator: Operator, right: Self) -> Self {
        use Operator::*;
        match (self, operator, right) {
            (Self::Additive, Add | Subtract, Self::Additive)
            | (Self::Additive, Multiply | Divide, Self::Constant)
            | (Self::Constant, Multiply, Self::Additive) => Self::Additive,
            (Self::Constant, _, Self::Constant) => Self::Constant,
            _ => Self::Other,
        }
    }
}

impl Node {
    pub(super) fn evaluate(&self, value: &impl Fn(usize, usize) -> f64) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Value { input, instance } => value(*input, *instance),
            Self::Binary(operator, sides) => {
                operator.apply(sides[0].evaluate(value), sides[1].evaluate(value))
            }
            Self::Fold(reduction, nodes) => {
                let values = nodes.iter().map(|node| node.evaluate(value));
                // Unlike `f64::max`, this propagates NaN, which marks a missing value.
                let extreme = |pick: fn(f64, f64) -> f64| {
                    move |a: f64, b: f64| if (a + b).is_nan() { a + b } else { pick(a, b) }
                };
                match reduction {
                    Reduction::Sum => values.sum(),
                    Reduction::Average => values.sum::<f64>() / nodes.len() as f64,
                    Reduction::Min => values.reduce(extreme(f64::min)).unwrap_or(f64::NAN),
                    Reduction::Max => values.reduce(extreme(f64::max)).unwrap_or(f64::NAN),
                }
            }
        }
    }

    pub(super) fn fold(reduction: Reduction, mut nodes: Vec<Self>) -> Self {
        match nodes.len() {
            1 => nodes.remove(0),
            _ => Self::Fold(reduction, nodes.into()),
        }
    }
}

/// A node for each instance, with the last dimension varying fastest.
#[derive(Clone, Debug)]
pub(super) struct Grid {
    pub(super) dimensions: Vec<Dimension>,
    pub(super) nodes: Vec<Node>,
    pub(super) degree: Degree,
    /// A counter in it whose instances were added up before it was recorded.
    pub(super) summed: Option<String>,
}

impl Grid {
    pub(super) fn number(number: f64) -> Self {
        Self {
            dimensions: Vec::new(),
            nodes: vec![Node::Number(number)],
            degree: Degree::Constant,
            summed: None,
        }
    }

    /// A placeholder for missing values. It accepts every selection and reduction.
    pub(super) fn unknown() -> Self {
        Self::number(f64::NAN)
    }

    fn is_unknown(&self) -> bool {
        matches!(self.nodes[..], [Node::Number(number)] if number.is_nan())
    }

    /// Applies `operator` to each instance. A single value is broadcast.
    pub(super) fn apply(self, operator: Operator, right: Self) -> Result<Self, String> {
        let lens = [self.nodes.len(), right.nodes.len()];
        if lens[0] != lens[1] && !lens.contains(&1) {
            let [left, right] = lens;
            return Err(format!(
                "combines {left} instances with {right}: reduce one side first"
            ));
        }
        let pair =
            |index: usize| [&self, &right].map(|side| side.nodes[index % side.nodes.len()].clone());
        let nodes = (0..lens[0].max(lens[1])).map(|index| match pair(index) {
            [Node::Number(left), Node::Number(right)] => Node::Number(operator.apply(left, right)),
            sides => Node::Binary(operator, sides.into()),
        });
        Ok(Self {
            nodes: nodes.collect(),
            degree: self.degree.apply(operator, right.degree),
            summed: self.summed.or(right.summed),
            dimensions: match lens[0] < lens[1] {
                true => right.dimensions,
                false => self.dimensions,
            },
        })
    }

    /// Collapses the dimensions named, or all if none is.
    pub(super) fn reduce(self, reduction: Reduction, names: &[String]) -> Result<Self, String> {
        if self.is_unknown() {
            return Ok(self);
        }
        let is_whole_sum = reduction == Reduction::Sum && names.is_empty();
        if !is_whole_sum || self.degree == Degree::Other {
            self.refuse_summed(match reduction {
                Reduction::Sum if names.is_empty() => "a ratio or a product of each instance of",
                Reduction::Sum => "a sum along some dimensions of",
                Reduction::Average => "the average of",
                Reduction::Min => "the minimum of",
                Reduction::Max => "the maximum of",
            })?;
        }
        let axes = names.iter().map(|name| self.axis(name));
        let axes = axes.collect::<Result<Vec<_>, _>>()?;
        let is_kept = |axis: &usize| !axes.is_empty() && !axes.contains(axis);
        let kept: Vec<usize> = (0..self.dimensions.len()).filter(is_kept).collect();
        let mut folds = BTreeMap::<Vec<usize>, Vec<Node>>::new();
        for (index, node) in self.nodes.iter().enumerate() {
            let position = kept
                .iter()
                .map(|&axis| self.coordinate(index, axis))
                .collect();
            folds.entry(position).or_default().push(node.clone());
        }
        let dimensions = kept.iter().map(|&axis| self.dimensions[axis].clone());
        Ok(Self {
            dimensions: dimensions.collect(),
            nodes: (folds.into_values().map(|it| Node::fold(reduction, it))).collect(),
            degree: self.degree,
            summed: None,
        })
    }

    /// Keeps the instances at `coordinates` along one dimension.
    pub(super) fn select(mut self, name: &str, coordinates: &[usize]) -> Result<Self, String> {
        if self.is_unknown() {
            return Ok(self);
        }
        self.refuse_summed("a selection from")?;
        let axis = self.axis(name)?;
        let size = self.dimensions[axis].size;
        if let Some(coordinate) = coordinates.iter().find(|&&coordinate| coordinate >= size) {
            return Err(format!("selects {name} {coordinate}, but there are {size}"));
        }
        let nodes = self.nodes.iter().enumerate();
        let kept = nodes.filter(|&(index, _)| coordinates.contains(&self.coordinate(index, axis)));
        self.nodes = kept.map(|(_, node)| node.clone()).collect();
        self.dimensions[axis].size = (0..size).filter(|it| coordinates.contains(it)).count();
        self.dimensions
            .retain(|it| it.size > 1 || *it.name != *name);
        Ok(self)
    }

    /// The instances along the last dimension, each summed over the others.
    pub(super) fn instance(self, index: usize) -> Result<Self, String> {
        self.refuse_summed("a selection from")?;
        let Some(name) = self.dimensions.last().map(|it| Arc::clone(&it.name)) else {
            let fault = format!("selects instance {index} of a single value");
            return (index == 0 || self.is_unknown())
                .then_some(self)
                .ok_or(fault);
        };
        self.select(&name, &[index])?.reduce(Reduction::Sum, &[])
    }

    fn refuse_summed(&self, what: &str) -> Result<(), String> {
        self.summed.as_ref().map_or(Ok(()), |name| {
            Err(format!(
                "needs {what} {name}, whose instances were summed before they were recorded"
            ))
        })
    }

    fn axis(&self, name: &str) -> Result<usize, String> {
        let names = || self.dimensions.iter().map(|it| &*it.name);
        names().position(|it| it == name).ok_or_else(|| {
            let all = names().collect::<Vec<_>>().join(", ");
            format!("names the dimension {name}, which is not among [{all}]")
        })
    }

    fn coordinate(&self, index: usize, axis: usize) -> usize {
        let stride: usize = self.dimensions[axis + 1..]
            .iter()
            .map(|it| it.size)
            .product();
        index / stride % self.dimensions[axis].size
    }
}
