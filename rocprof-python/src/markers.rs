//! `region`, `mark` and `plot`.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyFloat, PyInt, PyString};
use rocprof::__private::{self as marker, Argument, Name, binding};

use crate::arguments::with_arguments;
use crate::task::Task;
use crate::{blocks, frame};

/// A name and its arguments. Use it in a `with` statement, or as a decorator.
#[pyclass(module = "rocprof", frozen)]
pub(crate) struct Region {
    name: Py<PyString>,
    arguments: Option<Py<PyDict>>,
    /// How many of its blocks are in a generator or a coroutine. `_suspension.py` keeps those.
    suspendable_blocks: AtomicUsize,
    /// Until it has been, its blocks need no bookkeeping.
    has_been_recorded: AtomicBool,
}

#[pymethods]
impl Region {
    fn __enter__(this: &Bound<'_, Self>) -> PyResult<()> {
        let (py, region) = (this.py(), this.get());
        let is_recording = marker::is_recording();
        if !is_recording && !region.has_been_recorded.load(Relaxed) {
            return Ok(());
        }
        region.has_been_recorded.store(true, Relaxed);
        let token = if !is_recording {
            0
        } else if !frame::is_plain(py)? && suspension("enter", this)? {
            region.suspendable_blocks.fetch_add(1, Relaxed);
            return Ok(());
        } else {
            region.record(py, |name, arguments| {
                binding::open(Name::Text(name), arguments)
            })?
        };
        blocks::push(this, token);
        Ok(())
    }

    fn __exit__(
        this: &Bound<'_, Self>,
        _kind: &Bound<'_, PyAny>,
        _error: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        if !this.get().has_been_recorded.load(Relaxed) {
            return Ok(());
        }
        let suspendable = &this.get().suspendable_blocks;
        if suspendable.load(Relaxed) == 0 {
            blocks::close(this);
        } else if suspension("leave", this)?
            || !blocks::close(this) && suspension("leave_elsewhere", this)?
        {
            suspendable.fetch_sub(1, Relaxed);
        }
        Ok(())
    }

    fn __call__<'py>(
        this: &Bound<'py, Self>,
        function: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let arguments = this.get().arguments.as_ref().map(|it| it.bind(this.py()));
        decorate(function, Some(this.get().name.bind(this.py())), arguments)
    }

    /// Begins it as a region that belongs to no thread.
    fn _begin_task(&self, py: Python<'_>) -> PyResult<Task> {
        self.record(py, Task::begin)
    }
}

impl Region {
    #[inline]
    fn record<T>(
        &self,
        py: Python<'_>,
        record: impl FnOnce(&str, &[Argument<'_>]) -> T,
    ) -> PyResult<T> {
        let name = self.name.bind(py).to_string_lossy();
        let arguments = self.arguments.as_ref().map(|it| it.bind(py));
        with_arguments(arguments, |arguments| record(&name, arguments))
    }
}

#[cold]
fn suspension(function: &str, region: &Bound<'_, Region>) -> PyResult<bool> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let py = region.py();
    let import = || py.import("rocprof._suspension").map(Bound::unbind);
    let module = MODULE.get_or_try_init(py, import)?.bind(py);
    module.call_method1(function, (region,))?.is_truthy()
}

fn decorate<'py>(
    function: &Bound<'py, PyAny>,
    name: Option<&Bound<'py, PyString>>,
    arguments: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    static DECORATE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let decorate = DECORATE.import(function.py(), "rocprof._decorator", "decorate")?;
    decorate.call1((function, name, arguments))
}

/// Marks a block or a function as a region.
///
/// `with region("load", batch=3):` marks a block. `@region` marks a function under its own name,
/// and `@region("name")` under another.
#[pyfunction]
#[pyo3(signature = (name, /, **arguments))]
pub(crate) fn region<'py>(
    name: &Bound<'py, PyAny>,
    arguments: Option<Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let Ok(text) = name.cast::<PyString>() else {
        return decorate(name, None, arguments.as_ref());
    };
    let region = Region {
        name: text.clone().unbind(),
        arguments: arguments.map(Bound::unbind),
        suspendable_blocks: AtomicUsize::new(0),
        has_been_recorded: AtomicBool::new(false),
    };
    Ok(Bound::new(name.py(), region)?.into_any())
}

/// Records a named moment.
#[pyfunction]
#[pyo3(signature = (name, /, **arguments))]
pub(crate) fn mark(
    name: &Bound<'_, PyString>,
    arguments: Option<&Bound<'_, PyDict>>,
) -> PyResult<()> {
    if !marker::is_recording() {
        return Ok(());
    }
    let name = name.to_string_lossy();
    with_arguments(arguments, |arguments| {
        marker::mark(Name::Text(&name), arguments)
    })
}

/// Adds a point to a named series. A tensor is refused, as reading one would wait for the GPU.
#[pyfunction]
pub(crate) fn plot(name: &Bound<'_, PyString>, value: &Bound<'_, PyAny>) -> PyResult<()> {
    static REAL: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let is_number = value.is_instance_of::<PyFloat>()
        || value.is_instance_of::<PyInt>()
        || value.is_instance(REAL.import(value.py(), "numbers", "Real")?)?;
    if !is_number {
        let found = value.get_type().name()?;
        let message = format!("plot() takes a number, not {found}: for a tensor, pass its item()");
        return Err(PyTypeError::new_err(message));
    }
    let value = value.extract()?;
    if marker::is_recording() {
        marker::plot(Name::Text(&name.to_string_lossy()), value);
    }
    Ok(())
}

/// Whether markers are being recorded.
#[pyfunction]
pub(crate) fn is_recording() -> bool {
    marker::is_recording()
}
