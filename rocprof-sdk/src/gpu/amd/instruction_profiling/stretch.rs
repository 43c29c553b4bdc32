//! A thread trace of each stretch of time in which the profile records.

use std::sync::Mutex;

use rocprof_sdk_sys::rocprofiler::Context;

use super::super::tool::Tool;
use super::{State, with_state};
use crate::common::lock;

/// Held until the SDK has acted, or a start could overtake the stop before it.
static SWITCHING: Mutex<()> = Mutex::new(());

#[derive(Debug)]
pub(super) struct Stretch {
    context: Context,
    is_running: bool,
    pub(super) number: u64,
}

impl Stretch {
    pub(super) fn new(context: Context) -> Self {
        Self {
            context,
            is_running: false,
            number: 0,
        }
    }
}

impl State {
    pub(super) fn stretch_to_start(&mut self) -> Option<&mut Stretch> {
        (self.stretch.as_mut()).filter(|it| self.is_on && !it.is_running)
    }

    fn stretch_to_end(&mut self) -> Option<&mut Stretch> {
        (self.stretch.as_mut()).filter(|it| !self.is_on && it.is_running)
    }
}

/// Called at the stretch's first kernel, because a trace that starts before HSA records nothing.
pub(super) fn start(tool: &Tool) {
    let _switching = lock(&SWITCHING);
    let context = with_state(|state| {
        let stretch = state.stretch_to_start()?;
        (stretch.is_running, stretch.number) = (true, stretch.number + 1);
        Some(stretch.context)
    });
    if let Some(Err(error)) = context.flatten().map(|context| tool.sdk.start(context)) {
        with_state(|state| state.notice(format!("the thread trace did not start: {error}")));
    }
}

/// Does nothing while the profile records. The SDK hands over the trace during the call.
pub(super) fn end(tool: &Tool) {
    if with_state(|state| state.stretch_to_end().is_some()) != Some(true) {
        return;
    }
    let _switching = lock(&SWITCHING);
    let context = with_state(|state| {
        let stretch = state.stretch_to_end()?;
        stretch.is_running = false;
        Some(stretch.context)
    });
    if let Some(Err(error)) = context.flatten().map(|context| tool.sdk.stop(context)) {
        with_state(|state| state.notice(format!("the thread trace did not stop: {error}")));
    }
}
