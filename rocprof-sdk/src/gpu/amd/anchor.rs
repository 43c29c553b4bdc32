//! Keeps the SDK from leaking memory for every kernel.
//!
//! The SDK allocates a correlation id for each dispatch, and never frees it. But a dispatch inside
//! a traced ROCTx range shares that range's id. So a thread that launches many kernels opens one
//! range, its anchor, until it ends. Ranges are traced only while an anchor is opened, or the
//! program's own ranges would leak too.

use std::cell::Cell;
use std::sync::Mutex;

use rocprof_sdk_sys::rocprofiler::{Context, Setup, roctx};

use super::domains::Kinds;
use super::tool::{self, Tool};
use super::{current, exit};
use crate::common::lock;

/// About half a megabyte of leaks. Most threads never reach it, and need no range.
const KERNELS_BEFORE_ANCHOR: u32 = 10_000;

thread_local! {
    static KERNELS: Cell<u32> = const { Cell::new(0) };
    /// First used after the SDK's own thread-locals, and so destroyed before them.
    static ANCHOR: Anchor = const { Anchor(Cell::new(None)) };
}

#[derive(Debug)]
pub(super) struct Anchors {
    /// Locked while the context is started.
    context: Mutex<Context>,
}

impl Anchors {
    /// `None` on ROCm 6, whose ranges have no id of their own.
    pub(super) fn configure(
        setup: &Setup<'_>,
        names: &Kinds,
    ) -> Result<Option<Self>, rocprof_sdk_sys::Error> {
        let Some(ranges) = names.kind("MARKER_CORE_RANGE_API") else {
            return Ok(None);
        };
        let mut operations = ranges.kind.operations();
        let Some((started, _)) = operations.find(|&(_, name)| name == "roctxProcessRangeA") else {
            return Ok(None);
        };
        let context = setup.context()?;
        setup.trace(context, ranges.kind, &[started], |_| {})?;
        Ok(Some(Self {
            context: Mutex::new(context),
        }))
    }
}

struct Anchor(Cell<Option<u64>>);

impl Drop for Anchor {
    fn drop(&mut self) {
        if !exit::has_begun() && !tool::is_forked_from_gpu_process() {
            self.0.get().into_iter().for_each(roctx::stop_unhooked);
        }
    }
}

/// Call it outside HIP and the SDK, with the kernels that the SDK has just seen on this thread.
#[inline]
pub(super) fn count_kernels(count: u32) {
    let before = KERNELS.get();
    // When API calls are traced, each gets its own id even under an anchor.
    if before < KERNELS_BEFORE_ANCHOR && !current::traces_calls() {
        KERNELS.set(before.saturating_add(count));
        if KERNELS.get() >= KERNELS_BEFORE_ANCHOR {
            let _ = ANCHOR.try_with(|anchor| anchor.0.set(start()));
        }
    }
}

#[cold]
fn start() -> Option<u64> {
    let Tool { sdk, anchors, .. } = Tool::registered()?;
    let context = lock(&anchors.as_ref()?.context);
    roctx::start(sdk).ok()?;
    sdk.start(*context).ok()?;
    let range = roctx::start_unhooked(c"rocprof");
    let _ = sdk.stop(*context);
    range
}
