use std::borrow::Cow;
use std::pin::Pin;
use std::task::{self, Poll};

use pin_project_lite::pin_project;

use super::{Context, Task};
use crate::dispatch;
use crate::limits::ENABLED;

/// Regions for futures that are not an `async fn` of their own.
pub trait FutureExt: Future + Sized {
    /// Makes this future a region, from its first poll until it completes or is dropped.
    ///
    /// ```
    /// # use rocprof_markers::FutureExt;
    /// # async fn serve() {
    /// async { /* launches kernels */ }.in_region("decode").await;
    /// # }
    /// ```
    fn in_region(self, name: impl Into<Cow<'static, str>>) -> InRegion<Self> {
        InRegion {
            future: self,
            task: Task::__off(),
            unbegun: Some(name.into()),
        }
    }

    /// Polls this future in `context`, which keeps a spawned task under the region that spawned it.
    fn in_context(self, context: Context) -> InContext<Self> {
        InContext {
            future: self,
            context,
        }
    }
}

impl<F: Future> FutureExt for F {}

pin_project! {
    /// A future that is a region. See [`FutureExt::in_region`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless polled"]
    pub struct InRegion<F> {
        // Before the task, so that regions inside a cancelled one end first.
        #[pin]
        future: F,
        task: Task,
        unbegun: Option<Cow<'static, str>>,
    }
}

impl<F> InRegion<F> {
    pub(super) fn begun(future: F, task: Task) -> Self {
        Self {
            future,
            task,
            unbegun: None,
        }
    }
}

impl<F: Future> Future for InRegion<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, waker: &mut task::Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        if !ENABLED {
            return this.future.poll(waker);
        }
        if let Some(name) = this.unbegun.take().filter(|_| dispatch::is_recording()) {
            *this.task = Task::named(name, &[]);
        }
        let guard = this.task.enter();
        let poll = this.future.poll(waker);
        this.task.leave(guard);
        if poll.is_ready() {
            *this.task = Task::__off();
        }
        poll
    }
}

pin_project! {
    /// A future that is polled in a context. See [`FutureExt::in_context`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless polled"]
    pub struct InContext<F> {
        #[pin]
        future: F,
        context: Context,
    }
}

impl<F: Future> Future for InContext<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, waker: &mut task::Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let _entered = this.context.enter();
        this.future.poll(waker)
    }
}
