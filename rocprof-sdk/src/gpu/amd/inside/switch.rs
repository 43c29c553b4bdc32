//! Which context traces dispatches. The SDK serves one at a time, and as with counters, starting or
//! stopping one with a kernel in flight hangs the queues.

use std::sync::Mutex;
use std::time::Duration;

use rocprof_sdk_sys::rocprofiler::Context;

use super::super::tool::{self, Tool};
use super::super::{exit, in_flight, quiet};
use crate::Error;
use crate::sync::lock;

/// The least time for which kernels may go on, with none ending, before a switch is given up.
const PATIENCE: Duration = Duration::from_secs(1);

static RUNNING: Mutex<Option<Context>> = Mutex::new(None);

/// Starts `context`, once the kernels in flight have ended.
pub(super) fn on(tool: &Tool, context: Context, patience: Duration) -> Result<(), Error> {
    match exit::has_begun() {
        true => Ok(()),
        false => switch(tool, Some(context), patience.max(PATIENCE)),
    }
}

/// Stops the context, unless that means waiting. One that goes on finds no dispatch wanted.
pub(super) fn off(tool: &Tool) {
    if !in_flight::any() {
        let _ = switch(tool, None, PATIENCE);
    }
}

fn switch(tool: &Tool, wanted: Option<Context>, patience: Duration) -> Result<(), Error> {
    if tool::is_forked_from_gpu_process() {
        return Ok(());
    }
    let mut running = lock(&RUNNING);
    if *running == wanted {
        return Ok(());
    }
    quiet::during(&tool.sdk, "a thread trace", patience, || {
        let stopped = running.take().map_or(Ok(()), |it| tool.sdk.stop(it));
        let started = stopped.and_then(|()| wanted.map_or(Ok(()), |it| tool.sdk.start(it)));
        started.map_err(tool::failure)?;
        *running = wanted;
        Ok(())
    })
}
