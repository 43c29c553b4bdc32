//! Traces the replays of graphs as wholes.
//!
//! CUPTI has one switch for that, for all threads, and crashes on a graph that was instantiated
//! while it was off. So it is set before each call on a graph, and left alone during other threads'.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hashbrown::HashMap;
use rocprof_sdk_sys::Error;
use rocprof_sdk_sys::cuda::{ActivityKind, ApiCall, Cupti, GraphAction, Purpose, Subscription};

use super::records;
use crate::common::feed::Report;
use crate::common::lock;
use crate::options::Graphs;

/// How many whole replays come between two that are traced by kernel. It varies, so that the samples
/// do not fall into step with the program.
const BETWEEN_SAMPLES: Range<u32> = 25..75;
/// A graph's first replay is slower than the rest.
const BEFORE_FIRST_SAMPLE: u32 = 2;
/// How long a call waits for other threads to leave theirs, so that it can set the switch.
const MAX_WAIT: Duration = Duration::from_millis(100);

const TOO_OLD: &str = "some graphs were traced by kernel: CUPTI can trace a graph as a whole only \
    if it was instantiated during the profile";

static STATE: Mutex<Option<State>> = Mutex::new(None);
/// Whether `STATE` is set, so that launches can skip its lock.
static IS_OPEN: AtomicBool = AtomicBool::new(false);
static CALL_ENDED: Condvar = Condvar::new();

thread_local! {
    /// Whether this thread counts towards `State::calls`.
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
}

struct State {
    cupti: &'static Cupti,
    is_sampled: bool,
    /// The switch.
    is_whole: bool,
    /// The calls on graphs that are under way.
    calls: usize,
    /// By handle, the graphs that can be traced whole, with the replays left until their next sample.
    traceable: HashMap<usize, u32>,
    has_noticed_old_graph: bool,
    random: fastrand::Rng,
}

pub(super) fn open(cupti: &'static Cupti, graphs: Graphs) {
    *lock(&STATE) = (graphs != Graphs::Kernels).then(|| State {
        cupti,
        is_sampled: graphs == Graphs::Sampled,
        is_whole: false,
        calls: 0,
        traceable: HashMap::new(),
        has_noticed_old_graph: false,
        random: fastrand::Rng::new(),
    });
    IS_OPEN.store(graphs != Graphs::Kernels, Relaxed);
}

pub(super) fn subscribe(subscription: &Subscription) -> Result<(), Error> {
    subscription.enable_functions(|it| IS_OPEN.load(Relaxed) && matches!(it, Purpose::Graph(_)))
}

pub(super) fn close() {
    IS_OPEN.store(false, Relaxed);
    if let Some(mut state) = lock(&STATE).take() {
        state.switch(false);
    }
}

/// Call it on entry. Returns whether a replay will have a record of the whole.
///
/// That goes on while kernels are not traced, as CUPTI makes a replay slower without it.
#[inline]
pub(super) fn begin_call(call: &ApiCall<'_>, action: GraphAction, traces_kernels: bool) -> bool {
    IS_OPEN.load(Relaxed) && set_switch_for(call, action, traces_kernels) == Some(true)
}

fn set_switch_for(call: &ApiCall<'_>, action: GraphAction, traces_kernels: bool) -> Option<bool> {
    let mut guard = lock(&STATE);
    let (state, graph) = (guard.as_mut()?, call.executable_graph());
    let is_replay = action == GraphAction::Launch;
    let replays_left = graph.and_then(|graph| state.traceable.get_mut(&graph));
    let is_too_old = replays_left.is_none() && action != GraphAction::Instantiate;
    let wants_whole = match replays_left {
        Some(left) if is_replay && state.is_sampled && traces_kernels => {
            let is_sample = *left == 0 && state.calls == 0;
            *left = match is_sample {
                true => state.random.u32(BETWEEN_SAMPLES),
                false => left.saturating_sub(1),
            };
            !is_sample
        }
        _ => !is_too_old,
    };
    if is_too_old && is_replay && !std::mem::replace(&mut state.has_noticed_old_graph, true) {
        records::with_feed(|feed| feed.push(Report::Notice(TOO_OLD.into())));
    }
    // The replay of a traceable graph can go either way.
    if is_too_old || !is_replay {
        guard = wait_until_switchable(guard, wants_whole);
    }
    let state = guard.as_mut()?;
    if state.calls == 0 || is_too_old {
        state.switch(wants_whole);
    }
    state.calls += usize::from(!IS_IN_CALL.replace(true));
    Some(state.is_whole)
}

type Guard = MutexGuard<'static, Option<State>>;

fn wait_until_switchable(guard: Guard, is_whole: bool) -> Guard {
    let is_held = |it: &mut Option<State>| {
        (it.as_ref()).is_some_and(|state| state.is_whole != is_whole && state.calls > 0)
    };
    let waited = CALL_ENDED.wait_timeout_while(guard, MAX_WAIT, is_held);
    waited.unwrap_or_else(PoisonError::into_inner).0
}

/// Call it on exit.
#[inline]
pub(super) fn end_call(call: &ApiCall<'_>, action: GraphAction) {
    if IS_IN_CALL.replace(false)
        && let Some(state) = &mut *lock(&STATE)
    {
        state.calls = state.calls.saturating_sub(1);
        match (action, call.executable_graph()) {
            (GraphAction::Instantiate, Some(graph)) if state.is_whole => {
                state.traceable.insert(graph, BEFORE_FIRST_SAMPLE);
            }
            (GraphAction::Launch, _) | (_, None) => {}
            (GraphAction::Use, _) if state.is_whole => {}
            (_, Some(graph)) => _ = state.traceable.remove(&graph),
        }
        CALL_ENDED.notify_all();
    }
}

impl State {
    fn switch(&mut self, is_whole: bool) {
        if self.is_whole == is_whole {
            return;
        }
        match self.cupti.set_activity(ActivityKind::WholeGraphs, is_whole) {
            Ok(()) => self.is_whole = is_whole,
            Err(error) => {
                let notice = format!("graphs may not be traced as asked: {error}");
                records::with_feed(|feed| feed.push(Report::Notice(notice)));
            }
        }
    }
}
