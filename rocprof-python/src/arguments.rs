//! Python's values as a marker's arguments.

use std::borrow::Cow;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyString};
use rocprof::__private::{Argument, Value};
use smallvec::SmallVec;

const USUAL_ARGUMENTS: usize = 4;

type List<T> = SmallVec<[T; USUAL_ARGUMENTS]>;

/// Lends `record` the keywords as arguments.
#[inline]
pub(crate) fn with_arguments<T>(
    keywords: Option<&Bound<'_, PyDict>>,
    record: impl FnOnce(&[Argument<'_>]) -> T,
) -> PyResult<T> {
    let Some(keywords) = keywords else {
        return Ok(record(&[]));
    };
    let plain = |(name, value)| Ok((name, to_plain(value)?));
    let items = keywords.iter().map(plain).collect::<PyResult<List<_>>>()?;
    let texts: List<_> = (items.iter())
        .map(|(name, value)| (text(name), text(value)))
        .collect();
    let arguments = items.iter().zip(&texts).map(|((_, value), (name, text))| {
        Argument::of(name, number(value).unwrap_or(Value::Text(text)))
    });
    Ok(record(&arguments.collect::<List<_>>()))
}

/// A number or a text.
fn to_plain(value: Bound<'_, PyAny>) -> PyResult<Bound<'_, PyAny>> {
    static CONVERT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if value.is_instance_of::<PyString>() || number(&value).is_some() {
        return Ok(value);
    }
    let convert = CONVERT.import(value.py(), "rocprof._values", "plain")?;
    convert.call1((value,))
}

/// Empty for anything but a `str`.
fn text<'a>(value: &'a Bound<'_, PyAny>) -> Cow<'a, str> {
    value
        .cast()
        .map_or("".into(), |text: &Bound<'_, PyString>| {
            text.to_string_lossy()
        })
}

fn number(value: &Bound<'_, PyAny>) -> Option<Value<'static>> {
    if let Ok(flag) = value.cast::<PyBool>() {
        Some(Value::Bool(flag.is_true()))
    } else if value.is_instance_of::<PyInt>() {
        let signed = value.extract().map(Value::Signed);
        signed
            .or_else(|_| value.extract().map(Value::Unsigned))
            .ok()
    } else {
        Some(Value::Float(value.cast::<PyFloat>().ok()?.value()))
    }
}
