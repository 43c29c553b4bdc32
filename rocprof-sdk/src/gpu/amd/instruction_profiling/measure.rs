//! The thread traces of one closure's launches, which go to the caller instead of the capture.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rocprof_core::model::Event;
use rocprof_profile::trace::Trace;

use super::super::tool::Tool;
use super::super::{agents, in_flight, refusal};
use super::{Choice, STATE, State, setup, switch, with_state};
use crate::Error;
use crate::common::feed::{Feed, Report};
use crate::common::lock;
use crate::options::ThreadTrace;

const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Ends the tracing, even if the closure panics.
struct Measuring<'a>(&'a Tool);

impl Drop for Measuring<'_> {
    fn drop(&mut self) {
        super::replace(None);
        switch::off(self.0);
    }
}

pub(in super::super) fn measure(
    tool: &Tool,
    trace: &ThreadTrace,
    timeout: Duration,
    launch: &mut dyn FnMut(),
) -> Result<Vec<Trace>, Error> {
    if trace.is_stretch {
        return Err(refusal("measure() traces dispatches, not a stretch"));
    }
    let context = setup::trace_context(trace)?;
    let feed = Arc::new(Feed::default());
    match &mut *lock(&STATE) {
        Some(_) => {
            return Err(refusal(
                "measure() cannot trace while the profile, or another measure(), traces or samples",
            ));
        }
        vacant => {
            *vacant = Some(State {
                trace: Some(trace.clone()),
                choice: Some(Choice::all_of_this_thread()),
                feed: Arc::clone(&feed),
                ..State::default()
            })
        }
    }
    let _measuring = Measuring(tool);
    super::IS_OPEN.store(true, super::Relaxed);
    switch::on(tool, context, timeout)?;
    launch();

    let is_enqueued = in_flight::wait_for_backlog(timeout);
    let began = Instant::now();
    while !is_enqueued || super::is_awaited() {
        if !is_enqueued || began.elapsed() > timeout.saturating_add(super::TRACE_IDLE_TIME) {
            return Err(refusal(
                "a traced kernel did not end within the finish_timeout",
            ));
        }
        thread::sleep(POLL_INTERVAL);
    }
    if with_state(|state| state.traced.is_empty()) != Some(false) {
        return Err(refusal(
            "the closure launched no kernel on this thread, or the profile is paused",
        ));
    }
    let reports: Vec<_> = std::iter::from_fn(|| feed.pop()).collect();
    let pieces = reports.iter().filter_map(|report| match report {
        Report::Piece(piece) => Some(Event::Piece(piece)),
        _ => None,
    });
    let agents: Vec<_> = agents::ids()
        .into_iter()
        .filter_map(agents::get)
        .cloned()
        .collect();
    let agents = agents.iter().map(Event::Agent);
    Ok(rocprof_profile::__thread_traces(agents.chain(pieces)))
}
