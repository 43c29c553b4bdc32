//! An operator's inputs as text, in the notation of PyTorch's profiler.

use std::cell::RefCell;
use std::fmt::Write;

use rocprof::__private::limits::MAX_TEXT_LEN;
use rocprof::__private::{self as marker, Argument};

use crate::libtorch::{List, Tensor, Value};

/// Of a longer list, such as an optimiser's parameters, only the type is kept.
const MAX_LIST_LEN: usize = 8;

// Allocating for each operator would fragment the heap, and slow PyTorch's own allocations.
thread_local!(static SPARE_TEXTS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

/// The arguments `shapes`, `types` and `values`, end to end.
#[derive(Debug, Default)]
pub(crate) struct Inputs {
    text: String,
    shapes_end: usize,
    types_end: usize,
}

impl Inputs {
    pub(crate) fn of(inputs: List<'_>) -> Self {
        let spare = SPARE_TEXTS.try_with(|spare| spare.borrow_mut().pop());
        let mut described = Self {
            text: spare.ok().flatten().unwrap_or_default(),
            ..Self::default()
        };
        described.describe(inputs);
        described
    }

    /// Keeps its memory for this thread's next operator.
    pub(crate) fn recycle(self) {
        if self.text.capacity() > 0 {
            let _ = SPARE_TEXTS.try_with(|spare| spare.borrow_mut().push(self.text));
        }
    }

    /// Becomes a copy of `other`, in the memory that it has.
    pub(crate) fn copy_from(&mut self, other: &Self) {
        self.text.clone_from(&other.text);
        (self.shapes_end, self.types_end) = (other.shapes_end, other.types_end);
    }

    fn describe(&mut self, inputs: List<'_>) {
        let text = &mut self.text;
        text.clear();
        write_list(text, inputs.iter(), write_shape);
        self.shapes_end = text.len();
        write_joined(text, inputs.iter(), |text, input| {
            text.push_str(type_name(input))
        });
        self.types_end = text.len();
        if inputs.iter().any(is_concrete) {
            write_list(text, inputs.iter(), |text, input| {
                text.push('"');
                write_value(text, input);
                text.push('"');
            });
        }
    }

    /// Lends out the arguments, without any that is empty or would be cut.
    pub(crate) fn with_arguments<T>(&self, record: impl FnOnce(&[Argument<'_>]) -> T) -> T {
        let texts = [
            ("shapes", &self.text[..self.shapes_end]),
            ("types", &self.text[self.shapes_end..self.types_end]),
            ("values", &self.text[self.types_end..]),
        ];
        let fits = |(_, text): &&(_, &str)| (1..=MAX_TEXT_LEN).contains(&text.len());
        let count = texts.iter().take_while(fits).count();
        record(&texts.map(|(name, text)| Argument::of(name, marker::Value::Text(text)))[..count])
    }
}

/// The size of all the tensors among `values`.
pub(crate) fn bytes(values: List<'_>) -> u64 {
    let of_tensor = |tensor: Tensor<'_>| {
        let sizes = tensor.sizes.iter().map(|size| size.unsigned_abs());
        sizes.fold(tensor.element_bytes, u64::saturating_mul)
    };
    let sizes = values.iter().map(|value| match value {
        Value::Tensor(tensor) => of_tensor(tensor),
        Value::List(list) => bytes(list),
        _ => 0,
    });
    sizes.fold(0, u64::saturating_add)
}

fn is_scalar(value: Value<'_>) -> bool {
    matches!(value, Value::Float(_) | Value::Integer(_) | Value::Bool(_))
}

/// Whether its value is written, and not only its shape.
fn is_concrete(value: Value<'_>) -> bool {
    match value {
        Value::List(list) => list.iter().len() <= MAX_LIST_LEN && list.iter().all(is_scalar),
        _ => is_scalar(value),
    }
}

fn type_name(value: Value<'_>) -> &'static str {
    match value {
        Value::Tensor(tensor) => tensor.dtype,
        Value::List(list) if list.iter().next().is_none_or(is_scalar) => "ScalarList",
        Value::List(_) => "TensorList",
        Value::Other => "None",
        Value::Float(_) | Value::Integer(_) | Value::Bool(_) => "Scalar",
    }
}

fn write_shape(text: &mut String, value: Value<'_>) {
    match value {
        Value::Tensor(tensor) => write_list(text, tensor.sizes.iter().copied(), write_integer),
        Value::List(list) if list.iter().len() <= MAX_LIST_LEN && !is_concrete(value) => {
            write_list(text, list.iter(), write_shape);
        }
        _ => text.push_str("[]"),
    }
}

fn write_value(text: &mut String, value: Value<'_>) {
    match value {
        Value::Float(number) => drop(write!(text, "{number:?}")),
        Value::Integer(number) => write_integer(text, number),
        Value::Bool(flag) => text.push_str(if flag { "True" } else { "False" }),
        Value::List(list) if is_concrete(value) => write_list(text, list.iter(), write_value),
        _ => {}
    }
}

fn write_integer(text: &mut String, number: i64) {
    text.push_str(itoa::Buffer::new().format(number));
}

fn write_list<T>(text: &mut String, items: impl Iterator<Item = T>, write: fn(&mut String, T)) {
    text.push('[');
    write_joined(text, items, write);
    text.push(']');
}

fn write_joined<T>(text: &mut String, items: impl Iterator<Item = T>, write: fn(&mut String, T)) {
    for (index, item) in items.enumerate() {
        if index > 0 {
            text.push_str(", ");
        }
        write(text, item);
    }
}
