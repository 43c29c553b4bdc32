//! Compiles an expression into a [`Metric`].
//!
//! The outer arithmetic becomes a formula, and each counter or reduction in it becomes a term.
//! Terms can be summed over dispatches, so a region's ratio is computed from its summed inputs.

use std::sync::Arc;

use rocprof_core::Error;
use rocprof_core::model::{Aggregation, Counter, Formula, Step};

use super::expression::{Reduction, Term};
use super::node::{Degree, Grid, Node};
use super::{Expression, Input, Meaning, Metric, Shape, Vocabulary, names};

/// Includes nested definitions, and keeps the recursion within a small thread's stack.
const MAX_DEPTH: usize = 160;
/// Definitions that each use the next twice would otherwise grow exponentially.
const MAX_NODES: usize = 1 << 18;

/// The error completes a sentence that begins with the metric's name.
type Compiled<T> = Result<T, String>;

pub(super) fn compile(
    name: &str,
    expression: &Expression,
    vocabulary: &dyn Vocabulary,
) -> Result<Metric, Error> {
    let mut compiler = Compiler {
        vocabulary,
        chain: Vec::new(),
        depth: 0,
        nodes: 0,
        inputs: Vec::new(),
        absent: Vec::new(),
        terms: Vec::new(),
        steps: Vec::new(),
        can_sum_terms: true,
    };
    let outcome = compiler.metric(name, &expression.0);
    let outcome = match &compiler.absent[..] {
        [] => outcome,
        absent => Err(format!(
            "needs {}, which the input does not contain",
            absent.join(", ")
        )),
    };
    let own_name = format!("needs {name}, but ");
    outcome.map_err(|fault| match fault.strip_prefix(&own_name) {
        Some(fault) => Error::invalid(fault),
        None => Error::invalid(format!("{name} {fault}")),
    })
}

struct Compiler<'a> {
    vocabulary: &'a dyn Vocabulary,
    /// The definitions that are being expanded, outermost first.
    chain: Vec<String>,
    depth: usize,
    nodes: usize,
    inputs: Vec<Input>,
    absent: Vec<String>,
    terms: Vec<Node>,
    steps: Vec<Step>,
    can_sum_terms: bool,
}

impl<'a> Compiler<'a> {
    fn metric(&mut self, name: &str, term: &Term) -> Compiled<Metric> {
        let degree = self.formula(term)?;
        let formula = Formula::new(std::mem::take(&mut self.steps)).ok_or("is nested too deep")?;
        // Operands of different shapes give a value, from their sums, but no instances.
        let whole = self.grid(term).ok().filter(|it| it.nodes.len() > 1);
        let (dimensions, instances) = whole.map(|it| (it.dimensions, it.nodes)).unzip();
        let aggregation = match degree {
            Degree::Additive => Aggregation::Sum,
            _ if self.can_sum_terms => Aggregation::Formula(formula.clone()),
            _ => Aggregation::Unknown,
        };
        let mut counter = Counter::new(name, aggregation);
        counter.dimensions = dimensions.unwrap_or_default();
        Ok(Metric {
            counter: Arc::new(counter),
            inputs: std::mem::take(&mut self.inputs),
            terms: std::mem::take(&mut self.terms),
            formula,
            instances: instances.unwrap_or_default(),
        })
    }

    /// Appends the steps that evaluate `term`.
    fn formula(&mut self, term: &Term) -> Compiled<Degree> {
        self.nested(|it| match term {
            Term::Binary(operator, left, right) => {
                let degree = it.formula(left)?.apply(*operator, it.formula(right)?);
                it.steps.push(Step::Apply(*operator));
                Ok(degree)
            }
            Term::Name(name) => match it.look_up(name)? {
                (name, Meaning::Derived(inner)) => it.within(name, |it| it.formula(&inner.0)),
                _ => it.add_term(term),
            },
            _ => it.add_term(term),
        })
    }

    fn add_term(&mut self, term: &Term) -> Compiled<Degree> {
        let Grid { nodes, degree, .. } = self.grid(term)?;
        let node = Node::fold(Reduction::Sum, nodes);
        self.can_sum_terms &= degree != Degree::Other;
        let step = if degree == Degree::Constant {
            Step::Number(node.evaluate(&|_, _| f64::NAN).to_bits())
        } else {
            Step::Input(index_in(&mut self.terms, node))
        };
        self.steps.push(step);
        Ok(degree)
    }

    fn grid(&mut self, term: &Term) -> Compiled<Grid> {
        let grid = self.nested(|it| match term {
            Term::Number(number) => Ok(Grid::number(*number)),
            Term::Name(name) => it.named(name),
            Term::Instance(name, index) => it.instance(name, *index),
            Term::Binary(operator, left, right) => it.grid(left)?.apply(*operator, it.grid(right)?),
            Term::Reduce(reduction, inner, dimensions) => it.reduce(*reduction, inner, dimensions),
            Term::ReduceFirst(reduction, name, count) => it.reduce_first(*reduction, name, *count),
            Term::Select(inner, choices) => (choices.iter())
                .try_fold(it.grid(inner)?, |grid, (name, coordinates)| {
                    grid.select(name, coordinates)
                }),
            Term::Accumulate(name) => Err(format!(
                "accumulates {name} in hardware, which cannot be done after recording"
            )),
        })?;
        self.nodes += grid.nodes.len();
        Ok(grid)
    }

    fn named(&mut self, name: &str) -> Compiled<Grid> {
        let (name, meaning) = self.look_up(name)?;
        let (shape, degree) = match meaning {
            Meaning::Count(shape) => (shape, Degree::Additive),
            Meaning::Opaque(shape) => (shape, Degree::Other),
            Meaning::Constant(number) => return Ok(Grid::number(number)),
            Meaning::Derived(inner) => return self.within(name, |it| it.grid(&inner.0)),
            Meaning::Absent => return Ok(self.note_absent(&name)),
        };
        let (dimensions, summed) = match shape {
            Shape::Instances(dimensions) => (dimensions, None),
            Shape::Summed => (Vec::new(), Some(name.clone())),
            Shape::Unknown => return Ok(Grid::unknown()),
        };
        let input = Input { name, dimensions };
        let (dimensions, instances) = (input.dimensions.clone(), 0..input.instances());
        let input = index_in(&mut self.inputs, input);
        Ok(Grid {
            dimensions,
            nodes: (instances.map(|instance| Node::Value { input, instance })).collect(),
            degree,
            summed,
        })
    }

    /// A table may have a column for this instance alone.
    fn instance(&mut self, name: &str, index: usize) -> Compiled<Grid> {
        match self.recorded(&format!("{name}[{index}]")) {
            Some(grid) => grid,
            None => self.named(name)?.instance(index),
        }
    }

    fn reduce(&mut self, reduction: Reduction, inner: &Term, over: &[String]) -> Compiled<Grid> {
        let recorded = match (inner, over) {
            (Term::Name(name), []) => self.recorded_reduction(reduction, name),
            _ => None,
        };
        recorded.unwrap_or_else(|| self.grid(inner)?.reduce(reduction, over))
    }

    /// The legacy count refers to one chiplet's instances, so ignore it if there are several.
    fn reduce_first(&mut self, reduction: Reduction, name: &str, count: usize) -> Compiled<Grid> {
        if let Some(grid) = self.recorded_reduction(reduction, name) {
            return grid;
        }
        let mut grid = self.named(name)?;
        if let [only] = &grid.dimensions[..] {
            if count == 0 || count > only.size {
                let size = only.size;
                return Err(format!(
                    "needs {count} instances of {name}, but there are {size}"
                ));
            }
            let (dimension, first) = (Arc::clone(&only.name), Vec::from_iter(0..count));
            grid = grid.select(&dimension, &first)?;
        }
        grid.reduce(reduction, &[])
    }

    /// A table that lacks a counter's instances may have their reduction, as `NAME_max`.
    fn recorded_reduction(&mut self, reduction: Reduction, name: &str) -> Option<Compiled<Grid>> {
        let is_wanted = match self.vocabulary.meaning(name) {
            None | Some(Meaning::Absent) => true,
            Some(Meaning::Count(Shape::Summed)) => reduction != Reduction::Sum,
            _ => false,
        };
        is_wanted.then(|| self.recorded(&format!("{name}_{}", reduction.name())))?
    }

    fn recorded(&mut self, name: &str) -> Option<Compiled<Grid>> {
        let is_recorded = matches!(self.vocabulary.meaning(name), Some(Meaning::Count(_)));
        is_recorded.then(|| self.named(name)?.reduce(Reduction::Sum, &[]))
    }

    /// Records the name and continues, so that one error lists everything missing.
    fn note_absent(&mut self, name: &str) -> Grid {
        let is_noted = |noted: &String| noted.split(' ').next() == Some(name);
        if !self.absent.iter().any(is_noted) {
            self.absent.push(match &self.chain[..] {
                [_, .., user] => format!("{name} (or {user})"),
                _ => name.to_owned(),
            });
        }
        Grid::unknown()
    }

    fn look_up(&self, name: &str) -> Compiled<(String, Meaning<'a>)> {
        names::look_up(name, self.vocabulary).map_err(|fault| format!("needs {name}, but {fault}"))
    }

    fn within<T>(
        &mut self,
        name: String,
        compile: impl FnOnce(&mut Self) -> Compiled<T>,
    ) -> Compiled<T> {
        if self.chain.contains(&name) {
            let circle = self.chain.join(" → ");
            return Err(format!("has a circular definition: {circle} → {name}"));
        }
        self.chain.push(name);
        let compiled = compile(self);
        self.chain.pop();
        compiled
    }

    fn nested<T>(&mut self, compile: impl FnOnce(&mut Self) -> Compiled<T>) -> Compiled<T> {
        self.nodes += 1;
        if self.depth == MAX_DEPTH || self.nodes > MAX_NODES {
            return Err(format!(
                "is too large: the limits are {MAX_DEPTH} levels and {MAX_NODES} operations"
            ));
        }
        self.depth += 1;
        let compiled = compile(self);
        self.depth -= 1;
        compiled
    }
}

/// The index of `item` in `list`, which is appended if it is new.
fn index_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|it| *it == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}
