//! Thread trace and PC sampling, and the code objects needed to read both.

mod choice;
mod images;
#[cfg(feature = "instructions")]
mod measure;
mod sampling;
mod setup;
mod stretch;
mod switch;

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hashbrown::HashSet;
use rocprof_core::model::Whole;
use rocprof_sdk_sys::rocprofiler::{Context, TraceHooks};

use self::choice::Choice;
pub(super) use self::images::on_code_object;
#[cfg(feature = "instructions")]
pub(super) use self::measure::measure;
pub(super) use self::setup::configure;
use self::stretch::Stretch;
use super::tool::{Service, Tool};
use super::{agents, code, in_flight};
use crate::common::feed::{Feed, Report};
use crate::common::lock;
use crate::options::{Options, ThreadTrace};
use crate::os::descriptor::Descriptor;
use crate::{Error, ErrorKind, recorder};

/// The SDK delivers a trace after the kernel's completion, one shader engine at a time, and does
/// not mark the last. The trace counts as complete once nothing has arrived for this long.
const TRACE_IDLE_TIME: Duration = Duration::from_millis(50);
/// The file in which the legacy tool concatenates its raw traces.
const LEGACY_COPY: &str = "trace_data.sqtt";

static STATE: Mutex<Option<State>> = Mutex::new(None);
/// Whether `STATE` is set, so that launches can skip its lock.
static IS_OPEN: AtomicBool = AtomicBool::new(false);

/// What the running profile traces and samples.
#[derive(Debug, Default)]
struct State {
    feed: Arc<Feed>,
    trace: Option<ThreadTrace>,
    /// For a trace of dispatches.
    choice: Option<Choice>,
    /// Its context, and how long to wait for the kernels in flight before starting that.
    to_start: Option<(Context, Duration)>,
    stretch: Option<Stretch>,
    copy: Option<Descriptor>,
    is_on: bool,
    /// The chosen dispatches with no trace data yet, and those that have some.
    awaited: HashSet<u64>,
    traced: HashSet<u64>,
    last_arrival: Option<Instant>,
    /// The kernels, and the code objects, whose code is in the capture.
    known_kernels: HashSet<u64>,
    sent_code: HashSet<u64>,
    samples: Option<sampling::SampleCounts>,
}

fn with_state<T>(action: impl FnOnce(&mut State) -> T) -> Option<T> {
    IS_OPEN
        .load(Relaxed)
        .then(|| lock(&STATE).as_mut().map(action))?
}

fn replace(state: Option<State>) -> Option<State> {
    let mut current = lock(&STATE);
    IS_OPEN.store(state.is_some(), Relaxed);
    std::mem::replace(&mut current, state)
}

/// Prepares for a profile, and returns the services that it must start and stop.
pub(super) fn open(options: &Options, feed: &Arc<Feed>) -> Result<Vec<Service>, Error> {
    let (timeout, options) = (options.finish_timeout, &options.instructions);
    let (mut services, mut choice, mut to_start, mut stretch) = (Vec::new(), None, None, None);
    if let Some(trace) = &options.trace {
        let context = setup::trace_context(trace)?;
        if trace.is_stretch {
            stretch = Some(Stretch::new(context));
        } else {
            to_start = Some((context, timeout));
            choice = Some(Choice::new(options));
            feed.push(Report::Notice(
                "kernels that were thread-traced ran alone".into(),
            ));
        }
    }
    if options.sampling.is_some() {
        let sampled = setup::sampling(options)?;
        services.extend(
            sampled
                .buffers
                .iter()
                .map(|&it| Service::stopped_when_idle(sampled.context, Some(it))),
        );
        sampled
            .notices
            .iter()
            .for_each(|it| feed.push(Report::Notice(it.clone())));
    }
    let copy = options.copies_bytes.then(create_legacy_copy).transpose();
    let state = State {
        trace: options.trace.clone(),
        choice,
        to_start,
        stretch,
        copy: copy
            .map_err(|error| Error::new(ErrorKind::Output, format!("{LEGACY_COPY}: {error}")))?,
        samples: options.sampling.map(|_| sampling::SampleCounts::default()),
        feed: Arc::clone(feed),
        ..State::default()
    };
    replace((state.trace.is_some() || state.samples.is_some()).then_some(state));
    Ok(services)
}

/// Where that name is taken, a number goes before its extension.
fn create_legacy_copy() -> io::Result<Descriptor> {
    let numbered = (1..).map(|number| LEGACY_COPY.replace('.', &format!(".{number}.")));
    let mut attempts = ([LEGACY_COPY.into()].into_iter().chain(numbered))
        .map(|name| Descriptor::open(|| File::create_new(name)));
    let is_taken = |error: &io::Error| error.kind() == io::ErrorKind::AlreadyExists;
    let outcome = attempts.find(|it| !it.as_ref().is_err_and(is_taken));
    outcome.unwrap_or_else(|| Err(io::ErrorKind::AlreadyExists.into()))
}

/// The context for tracing dispatches stays on during a pause, but no dispatch is chosen.
pub(super) fn set_tracing(tool: &Tool, is_on: bool) -> Result<(), Error> {
    // End the previous stretch first, in case no poll has since the pause.
    poll(tool);
    with_state(|state| state.is_on = is_on);
    // Without this, kernels launched during a pause would be traced until the next poll.
    poll(tool);
    match with_state(|state| state.to_start)
        .flatten()
        .filter(|_| is_on)
    {
        Some((context, timeout)) => switch::on(tool, context, timeout),
        None => Ok(()),
    }
}

/// Called on the launching thread, while it is in the request's regions.
#[inline]
pub(super) fn on_request(request: u64) {
    with_state(|state| {
        if let Some(choice) = &mut state.choice {
            choice.on_request(request, recorder::context);
        }
    });
}

/// Called when a kernel is enqueued, before the SDK asks whether to trace it.
#[inline]
pub(super) fn on_enqueue(request: u64, dispatch: u64, kernel: u64) {
    let starts_stretch = with_state(|state| {
        let name = || code::kernel(kernel).unwrap_or_default();
        let is_chosen = (state.choice.as_mut()).is_some_and(|it| it.chooses(request, kernel, name));
        if is_chosen {
            state.awaited.insert(dispatch);
        }
        if is_chosen || state.stretch.is_some() || state.samples.is_some() {
            state.send_code(kernel);
        }
        state.stretch_to_start().is_some()
    });
    if let (Some(true), Some(tool)) = (starts_stretch, Tool::registered()) {
        stretch::start(tool);
    }
}

/// Ends a paused stretch, once its kernels have finished.
pub(super) fn poll(tool: &Tool) {
    if !in_flight::any() {
        stretch::end(tool);
    }
}

/// Whether a trace has yet to arrive.
pub(super) fn is_awaited() -> bool {
    let is_arriving = |state: &State| {
        state
            .last_arrival
            .is_some_and(|last| last.elapsed() < TRACE_IDLE_TIME)
    };
    with_state(|state| !state.awaited.is_empty() || is_arriving(state)) == Some(true)
}

pub(super) fn close(tool: &Tool) {
    with_state(|state| state.is_on = false);
    stretch::end(tool);
    switch::off(tool);
    let Some(state) = replace(None) else { return };
    if !state.awaited.is_empty() {
        state.notice(format!(
            "thread traces that never arrived: {}",
            state.awaited.len()
        ));
    } else if state.choice.is_some() && state.traced.is_empty() {
        state.notice("no kernel was thread-traced: none was among the chosen kernels, regions and iterations".into());
    }
    state
        .samples
        .iter()
        .flat_map(sampling::SampleCounts::notice)
        .for_each(|notice| state.notice(notice));
}

impl State {
    fn notice(&self, notice: String) {
        self.feed.push(Report::Notice(notice));
    }

    fn send_code(&mut self, kernel: u64) {
        let kernel = self
            .known_kernels
            .insert(kernel)
            .then(|| code::kernel(kernel));
        let object = kernel.flatten().and_then(|kernel| kernel.code_object);
        if let Some(object) = object.filter(|object| self.sent_code.insert(object.id)) {
            match images::bytes(&object) {
                Ok(bytes) => self.feed.push_in_pieces(&Whole::Code(object.id), &bytes),
                Err(error) => self.notice(format!(
                    "the capture lacks code object {} ({}): {error}",
                    object.id, object.uri
                )),
            }
        }
    }
}

struct Hooks;

impl TraceHooks for Hooks {
    fn should_trace(dispatch: u64) -> bool {
        with_state(|state| state.awaited.contains(&dispatch)) == Some(true)
    }

    fn on_data(agent: u64, dispatch: u64, engine: u32, bytes: &[u8]) {
        with_state(|state| {
            if state.awaited.remove(&dispatch) {
                state.traced.insert(dispatch);
            }
            let stretch = state.stretch.as_ref().map_or(0, |it| it.number);
            // Anything else is an earlier profile's.
            if state.traced.contains(&dispatch) || (dispatch == 0 && stretch > 0) {
                let node = agents::get(agent).map_or(0, |agent| agent.node);
                let counters = state
                    .trace
                    .iter()
                    .flat_map(|it| it.counters.clone())
                    .collect();
                state.feed.push_in_pieces(
                    &Whole::ThreadTrace {
                        dispatch,
                        stretch,
                        node,
                        engine,
                        counters,
                    },
                    bytes,
                );
                let append = |copy: &mut Descriptor| {
                    let closed = || io::Error::other("the program closed it");
                    copy.get().ok_or_else(closed)?.write_all(bytes)
                };
                if let Some(Err(error)) = state.copy.as_mut().map(append) {
                    state.notice(format!("{LEGACY_COPY} is incomplete: {error}"));
                }
                state.last_arrival = Some(Instant::now());
            }
        });
    }
}
