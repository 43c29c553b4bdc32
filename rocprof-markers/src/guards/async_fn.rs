//! The region of an `async fn`, which lives among the function's own variables.

use std::panic::UnwindSafe;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::Task;
use crate::clock::Ticks;
use crate::dispatch;
use crate::limits::ENABLED;
use crate::recorder::Token;

/// The thread that polls the function is in this region, except while an await has suspended it.
///
/// Unlike a [`Scope`](super::Scope) it is `Send`: the function changes threads only while it is
/// suspended, and then no frame is open.
#[derive(Debug)]
pub struct AsyncRegion {
    task: Task,
    frame: Option<(Token, Ticks)>,
}

impl AsyncRegion {
    /// Called by the function's first poll.
    #[inline]
    pub fn enter(task: Task) -> Self {
        let frame = task.open_frame();
        Self { task, frame }
    }

    /// Each of the function's awaits must go through this.
    #[inline]
    pub fn watch<'a, F>(&'a mut self, future: Pin<&'a mut F>) -> Watched<'a, F> {
        Watched {
            region: self,
            future,
            is_suspended: false,
        }
    }

    #[inline]
    fn leave(&mut self) {
        if ENABLED && let Some((token, start)) = self.frame.take() {
            self.task.add_busy_time(start);
            dispatch::close(token);
        }
    }
}

impl Drop for AsyncRegion {
    #[inline]
    fn drop(&mut self) {
        self.leave();
    }
}

/// One await of an [`AsyncRegion`]'s function.
#[derive(Debug)]
pub struct Watched<'a, F> {
    region: &'a mut AsyncRegion,
    future: Pin<&'a mut F>,
    is_suspended: bool,
}

// It borrows only from the function that it is part of, which stays as unwind-safe as it was.
impl<F> UnwindSafe for Watched<'_, F> {}

impl<F: Future> Future for Watched<'_, F> {
    type Output = F::Output;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        if ENABLED && self.is_suspended {
            self.region.frame = self.region.task.open_frame();
        }
        let poll = self.future.as_mut().poll(context);
        if poll.is_pending() {
            self.is_suspended = true;
            self.region.leave();
        }
        poll
    }
}
