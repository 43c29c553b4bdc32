//! A region that belongs to a value, and to no thread.

use std::borrow::Cow;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use super::{InRegion, Scope};
use crate::argument::Argument;
use crate::clock::Ticks;
use crate::dispatch;
use crate::recorder::{TaskId, Token};
use crate::site::{Name, Site};

/// A region that any thread can enter and leave, and that ends when this is dropped.
#[derive(Debug)]
pub struct Task(Option<Open>);

#[derive(Debug)]
struct Open {
    id: TaskId,
    site: Option<&'static Site>,
    text: Cow<'static, str>,
    busy_ticks: AtomicI64,
}

/// Keeps a thread in a task.
#[derive(Debug)]
pub struct TaskGuard {
    _frame: Scope,
    start: Ticks,
}

impl Task {
    #[doc(hidden)]
    pub fn __with(site: &'static Site, arguments: &[Argument<'_>]) -> Self {
        Self::begin(Some(site), Cow::default(), arguments)
    }

    #[doc(hidden)]
    #[inline(always)]
    pub const fn __off() -> Self {
        Self(None)
    }

    /// Polls `future` in this task, and ends the task with it.
    pub fn run<F: Future>(self, future: F) -> InRegion<F> {
        InRegion::begun(future, self)
    }

    /// Begins a task whose name is made at run time.
    pub fn named(name: Cow<'static, str>, arguments: &[Argument<'_>]) -> Self {
        Self::begin(None, name, arguments)
    }

    fn begin(
        site: Option<&'static Site>,
        text: Cow<'static, str>,
        arguments: &[Argument<'_>],
    ) -> Self {
        let id = dispatch::begin_task(Name::join(site, &text), arguments);
        Self(id.map(|id| Open {
            id,
            site,
            text,
            busy_ticks: AtomicI64::new(0),
        }))
    }

    /// Puts this thread in the task, if that is being recorded.
    #[inline]
    pub fn enter(&self) -> Option<TaskGuard> {
        let (token, start) = self.open_frame()?;
        Some(TaskGuard {
            _frame: Scope::new(Some(token)),
            start,
        })
    }

    /// Takes this thread out of the task, and counts the time that it was in it as busy.
    #[inline]
    pub fn leave(&self, guard: Option<TaskGuard>) {
        if let Some(guard) = &guard {
            self.add_busy_time(guard.start);
        }
    }

    /// Returns what closes the frame, and when it opened.
    #[inline]
    pub(super) fn open_frame(&self) -> Option<(Token, Ticks)> {
        let task = self.0.as_ref()?;
        dispatch::enter_task(&task.id, Name::join(task.site, &task.text))
    }

    #[inline]
    pub(super) fn add_busy_time(&self, since: Ticks) {
        if let Some(task) = &self.0 {
            let ticks = task.id.clock.now().since(since);
            task.busy_ticks.fetch_add(ticks, Relaxed);
        }
    }
}

impl Drop for Task {
    #[inline]
    fn drop(&mut self) {
        if let Some(task) = &mut self.0 {
            dispatch::end_task(&task.id, *task.busy_ticks.get_mut());
        }
    }
}
