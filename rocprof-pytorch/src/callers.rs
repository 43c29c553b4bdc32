//! Puts autograd's threads in the region that called `backward()`.
//!
//! The caller leaves its context here under a number, and labels its thread with that number.
//! Autograd carries the label to its threads. Each enters the context at its first node, and stays
//! there until the pass ends, so what it launches between nodes counts for the caller too.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rocprof::__private::binding;
use rocprof::Context;

use crate::libtorch::{Label, Libtorch, Observer, Record, Scope, Then};
use crate::state;

type CallId = NonZeroUsize;

static CALLERS: Mutex<Vec<Caller>> = Mutex::new(Vec::new());

thread_local!(static VISIT: Cell<Option<Visit>> = const { Cell::new(None) });

#[derive(Clone)]
struct Caller {
    call: CallId,
    thread: u64,
    context: Context,
}

/// The call that a thread works for.
#[derive(Clone, Copy, Debug)]
struct Visit {
    call: CallId,
    /// What leaves the caller's context. It is 0 on the caller's own thread.
    token: u64,
}

/// A call of `backward()`, which lasts until this is dropped.
#[derive(Debug)]
pub(crate) struct Call {
    id: CallId,
    /// What the thread was working for, if this call is inside another's node.
    outer: Option<Visit>,
    _label: Label,
}

impl Call {
    pub(crate) fn begin(torch: &'static Libtorch) -> Self {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        let id = CallId::MIN.saturating_add(CALLS.fetch_add(1, Relaxed));
        let caller = Caller {
            call: id,
            thread: torch.thread(),
            context: Context::current(),
        };
        callers().push(caller);
        Self {
            id,
            outer: VISIT.take(),
            _label: torch.set_label(id),
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        leave();
        VISIT.set(self.outer);
        callers().retain(|caller| caller.call != self.id);
    }
}

/// If this thread is working for a backward pass, puts it in the regions of that pass's caller.
#[inline]
pub(crate) fn follow(torch: &Libtorch) {
    let call = torch.label();
    if call != VISIT.get().map(|visit| visit.call) && torch.is_in_backward() {
        switch_to(torch, call);
    }
}

/// Opens the caller's regions once more, which hides the frames inside them. Returns what leaves them.
pub(crate) fn enter_again(torch: &Libtorch) -> u64 {
    let caller = torch.label().and_then(find);
    caller.map_or(0, |caller| binding::enter(&caller.context))
}

#[cold]
fn switch_to(torch: &Libtorch, call: Option<CallId>) {
    leave();
    let Some(call) = call else { return };
    let other = find(call).filter(|caller| caller.thread != torch.thread());
    let token = other.map_or(0, |caller| binding::enter(&caller.context));
    if token != 0 {
        torch.at_end_of_backward::<QueueLeave>();
    }
    VISIT.set(Some(Visit { call, token }));
}

fn leave() {
    VISIT.take().inspect(|visit| binding::close(visit.token));
}

fn find(call: CallId) -> Option<Caller> {
    callers().iter().find(|caller| caller.call == call).cloned()
}

fn callers() -> MutexGuard<'static, Vec<Caller>> {
    CALLERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Goes to the back of the queue, behind DDP's and FSDP's final callbacks, which launch kernels.
struct QueueLeave;

impl Then for QueueLeave {
    fn run(torch: &Libtorch) {
        torch.at_end_of_backward::<Leave>();
    }
}

/// Only the thread that completes the pass runs this. Any other leaves when it next has work.
struct Leave;

impl Then for Leave {
    fn run(_: &Libtorch) {
        leave();
    }
}

/// Follows the caller at each node, and records nothing else.
pub(crate) struct FollowedNode;

impl Observer for FollowedNode {
    const SCOPE: Scope = Scope::Node;
    const NEEDS_INPUTS: bool = false;

    fn start(record: Record<'_>) -> Option<Self> {
        if state::is_recording() {
            follow(record.torch);
        }
        None
    }

    fn end(self) {}
}
