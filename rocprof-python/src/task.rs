//! Regions that move: a task from one resumption to the next, and a context from thread to thread.

use pyo3::prelude::*;
use rocprof::__private::clock::Ticks;
use rocprof::__private::{self as marker, Argument, Name, TaskId, Token, binding};

use crate::blocks;

/// The region of a generator or a coroutine. A thread is in it only while that runs.
#[pyclass(module = "rocprof._native")]
pub(crate) struct Task {
    /// `None` if it is not recorded, or has ended.
    id: Option<TaskId>,
    name: String,
    visit: Option<(Token, Ticks)>,
    busy_ticks: i64,
}

impl Task {
    pub(crate) fn begin(name: &str, arguments: &[Argument<'_>]) -> Self {
        Self {
            id: marker::begin_task(Name::Text(name), arguments),
            name: name.to_owned(),
            visit: None,
            busy_ticks: 0,
        }
    }

    fn record_end(&mut self) {
        (self.id.take()).inspect(|id| marker::end_task(id, self.busy_ticks));
    }
}

#[pymethods]
impl Task {
    fn resume(&mut self) {
        if let (Some(id), None) = (&self.id, self.visit) {
            self.visit = marker::enter_task(id, Name::Text(&self.name));
        }
    }

    /// Call it on the thread that resumed the task.
    fn suspend(&mut self) {
        if let (Some(id), Some((token, start))) = (&self.id, self.visit.take()) {
            self.busy_ticks += id.clock.now().since(start);
            marker::close(token);
        }
    }

    fn end(&mut self) {
        self.suspend();
        self.record_end();
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.record_end();
    }
}

/// The regions that a thread is in, as a value that another thread can enter with `with`.
#[pyclass(module = "rocprof", frozen)]
pub(crate) struct Context(rocprof::Context);

#[pymethods]
impl Context {
    /// The regions that this thread is in now.
    #[staticmethod]
    fn current() -> Self {
        Self(rocprof::Context::current())
    }

    fn __enter__(this: &Bound<'_, Self>) {
        blocks::push(this, binding::enter(&this.get().0));
    }

    fn __exit__(
        this: &Bound<'_, Self>,
        _kind: &Bound<'_, PyAny>,
        _error: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) {
        blocks::close(this);
    }
}
