//! The arguments of an operator's region: the shapes, types and values of its inputs, as text.

use rocprof_core::model::{Argument, Value};

/// `[[8, 512], [512, 768], []]`.
pub(crate) const SHAPES: &str = "shapes";
/// `bfloat16, bfloat16, Scalar`.
pub(crate) const TYPES: &str = "types";
/// `, , [1, 1], False`, or `["", "", "[1, 1]", "False"]`. A tensor has no value.
pub(crate) const VALUES: &str = "values";

/// Each text is empty if it was not recorded.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OperatorInputs<'a> {
    pub(crate) shapes: &'a str,
    pub(crate) types: &'a str,
    pub(crate) values: &'a str,
}

impl<'a> OperatorInputs<'a> {
    pub(crate) fn of(arguments: &'a [Argument]) -> Self {
        let text = |name| match Argument::find(arguments, name) {
            Some(Value::Text(text)) => &**text,
            _ => "",
        };
        Self {
            shapes: text(SHAPES),
            types: text(TYPES),
            values: text(VALUES),
        }
    }

    /// The dimensions of one input. They are empty for anything but a tensor.
    pub(crate) fn shape(&self, input: usize) -> Option<Vec<u64>> {
        numbers(items(inside_brackets(self.shapes)?).nth(input)?)
    }

    /// The value of each input.
    pub(crate) fn values(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let quoted = inside_brackets(self.values).filter(|list| list.starts_with('"'));
        items(quoted.unwrap_or(self.values)).map(|value| value.trim_matches('"'))
    }

    pub(crate) fn value(&self, input: usize) -> Option<&'a str> {
        self.values().nth(input)
    }
}

pub(crate) fn inside_brackets(text: &str) -> Option<&str> {
    text.trim().strip_prefix('[')?.strip_suffix(']')
}

/// Splits at the commas that are outside brackets.
pub(crate) fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_i64;
    let is_separator = move |character| {
        depth += i64::from(character == '[') - i64::from(character == ']');
        character == ',' && depth == 0
    };
    let items = (!list.is_empty()).then(|| list.split(is_separator));
    items.into_iter().flatten().map(str::trim)
}

/// Parses `[1, 2]`.
pub(crate) fn numbers(list: &str) -> Option<Vec<u64>> {
    let items = items(inside_brackets(list)?);
    items.map(|number| number.parse().ok()).collect()
}
