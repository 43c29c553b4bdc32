//! Which context traces dispatches. The SDK serves one at a time, and as with counters, starting or
//! stopping one with a kernel in flight hangs the queues.

use std::sync::Mutex;
use std::time::Duration;

use rocprof_sdk_sys::rocprofiler::Context;

use super::super::tool::{self, Tool};
use super::super::{drain, exit, in_flight};
use crate::Error;
use crate::common::lock;

/// The shortest timeout for a switch, which fails if no kernel ends within it.
const MIN_TIMEOUT: Duration = Duration::from_secs(1);

static RUNNING: Mutex<Option<Context>> = Mutex::new(None);

/// Starts `context`, once the kernels in flight have ended.
pub(super) fn on(tool: &Tool, context: Context, timeout: Duration) -> Result<(), Error> {
    match exit::has_begun() {
        true => Ok(()),
        false => switch(tool, Some(context), timeout.max(MIN_TIMEOUT)),
    }
}

/// Stops the context, unless that means waiting. If it stays on, it traces no dispatch.
pub(super) fn off(tool: &Tool) {
    if !in_flight::any() {
        let _ = switch(tool, None, MIN_TIMEOUT);
    }
}

fn switch(tool: &Tool, wanted: Option<Context>, timeout: Duration) -> Result<(), Error> {
    if tool::is_forked_from_gpu_process() {
        return Ok(());
    }
    let mut running = lock(&RUNNING);
    if *running == wanted {
        return Ok(());
    }
    drain::while_drained(&tool.sdk, "a thread trace", timeout, || {
        let stopped = running.take().map_or(Ok(()), |it| tool.sdk.stop(it));
        let started = stopped.and_then(|()| wanted.map_or(Ok(()), |it| tool.sdk.start(it)));
        started.map_err(tool::failure)?;
        *running = wanted;
        Ok(())
    })
}
