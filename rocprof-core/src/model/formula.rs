/// Arithmetic over numbered inputs. Dividing by zero gives zero, as it does in AMD's tools.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Formula {
    /// In postfix order.
    steps: Vec<Step>,
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// The bits of an `f64`.
    Number(u64),
    Input(usize),
    Apply(Operator),
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Operator {
    pub fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide if right == 0.0 => 0.0,
            Self::Divide => left / right,
        }
    }
}

impl Formula {
    /// The size of the evaluation stack.
    const MAX_DEPTH: usize = 32;

    /// `None` unless the steps leave exactly one value.
    #[doc(hidden)]
    pub fn new(steps: Vec<Step>) -> Option<Self> {
        let depth = steps.iter().try_fold(0, |depth, step| match step {
            Step::Apply(_) => (depth >= 2).then(|| depth - 1),
            _ => (depth < Self::MAX_DEPTH).then_some(depth + 1),
        });
        (depth == Some(1)).then_some(Self { steps })
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Its value, which is NaN if it needs more inputs than it is given.
    pub fn evaluate(&self, inputs: &[f64]) -> f64 {
        let (mut stack, mut depth) = ([0.0; Self::MAX_DEPTH], 0);
        for &step in &self.steps {
            let value = match step {
                Step::Number(bits) => f64::from_bits(bits),
                Step::Input(index) => inputs.get(index).copied().unwrap_or(f64::NAN),
                Step::Apply(operator) => {
                    depth -= 2;
                    operator.apply(stack[depth], stack[depth + 1])
                }
            };
            stack[depth] = value;
            depth += 1;
        }
        stack[0]
    }
}
