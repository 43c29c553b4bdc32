//! Looking inside kernels: thread trace and PC sampling, and the code that reading either takes.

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
use rocprof_profile::model::Whole;
use rocprof_sdk_sys::rocprofiler::{Context, Tracer};

use self::choice::Choice;
pub(super) use self::images::on_code_object;
#[cfg(feature = "instructions")]
pub(super) use self::measure::measure;
pub(super) use self::setup::configure;
use self::stretch::Stretch;
use super::tool::{Service, Tool};
use super::{agents, code, in_flight};
use crate::descriptor::Descriptor;
use crate::gpu::{Feed, Report};
use crate::options::{Options, ThreadTrace};
use crate::sync::lock;
use crate::{Error, ErrorKind, recorder};

/// The SDK hands over a trace after it has reported the kernel's end, one shader engine at a time,
/// and does not say which is the last. This long a silence is taken for the end.
const QUIET: Duration = Duration::from_millis(50);
/// Where the legacy tool leaves the bytes of its traces, end to end.
const LEGACY_COPY: &str = "trace_data.sqtt";

static STATE: Mutex<Option<State>> = Mutex::new(None);
/// Spares launches the lock when there is no state.
static IS_OPEN: AtomicBool = AtomicBool::new(false);

/// What the running profile traces and samples.
#[derive(Debug)]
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
    /// The dispatches whose trace has yet to begin arriving, and those whose has.
    awaited: HashSet<u64>,
    traced: HashSet<u64>,
    last_arrival: Option<Instant>,
    /// The kernels, and the code objects, whose code is in the capture.
    known_kernels: HashSet<u64>,
    sent_code: HashSet<u64>,
    samples: Option<sampling::Tally>,
}

fn with<T>(act: impl FnOnce(&mut State) -> T) -> Option<T> {
    IS_OPEN
        .load(Relaxed)
        .then(|| lock(&STATE).as_mut().map(act))?
}

fn replace(state: Option<State>) -> Option<State> {
    let mut current = lock(&STATE);
    IS_OPEN.store(state.is_some(), Relaxed);
    std::mem::replace(&mut current, state)
}

/// Begins a profile's part, and returns the services that it is to start and stop.
pub(super) fn open(options: &Options, feed: &Arc<Feed>) -> Result<Vec<Service>, Error> {
    let (patience, options) = (options.finish_timeout, &options.instructions);
    let (mut services, mut choice, mut to_start, mut stretch) = (Vec::new(), None, None, None);
    if let Some(trace) = &options.trace {
        let context = setup::trace_context(trace)?;
        if trace.is_stretch {
            stretch = Some(Stretch::new(context));
        } else {
            to_start = Some((context, patience));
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
                .map(|&it| Service::stopping_late(sampled.context, Some(it))),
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
        samples: options.sampling.map(|_| sampling::Tally::default()),
        ..State::new(feed)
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

/// A trace of dispatches runs on through pauses, in which it is asked for none.
pub(super) fn set_tracing(tool: &Tool, is_on: bool) -> Result<(), Error> {
    // One that has ended without a poll since is still a stretch of its own.
    poll(tool);
    with(|state| state.is_on = is_on);
    // Or the kernels of a pause would be traced, until the next poll.
    poll(tool);
    match with(|state| state.to_start).flatten().filter(|_| is_on) {
        Some((context, patience)) => switch::on(tool, context, patience),
        None => Ok(()),
    }
}

/// On the thread that makes a request for work, in its regions.
#[inline]
pub(super) fn on_request(request: u64) {
    with(|state| {
        if let Some(choice) = &mut state.choice {
            choice.note_request(request, recorder::trail);
        }
    });
}

/// As a kernel of the profile is enqueued, and before the SDK asks whether to trace it.
#[inline]
pub(super) fn on_enqueue(request: u64, dispatch: u64, kernel: u64) {
    let starts_stretch = with(|state| {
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

/// Ends a stretch that is over, once its kernels are.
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
            .is_some_and(|last| last.elapsed() < QUIET)
    };
    with(|state| !state.awaited.is_empty() || is_arriving(state)) == Some(true)
}

pub(super) fn close(tool: &Tool) {
    with(|state| state.is_on = false);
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
        .flat_map(sampling::Tally::notice)
        .for_each(|notice| state.notice(notice));
}

impl State {
    fn new(feed: &Arc<Feed>) -> Self {
        Self {
            feed: Arc::clone(feed),
            trace: None,
            choice: None,
            to_start: None,
            stretch: None,
            copy: None,
            is_on: false,
            awaited: HashSet::new(),
            traced: HashSet::new(),
            last_arrival: None,
            known_kernels: HashSet::new(),
            sent_code: HashSet::new(),
            samples: None,
        }
    }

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

impl Tracer for Hooks {
    fn wants(dispatch: u64) -> bool {
        with(|state| state.awaited.contains(&dispatch)) == Some(true)
    }

    fn take(agent: u64, dispatch: u64, engine: u32, bytes: &[u8]) {
        with(|state| {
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
