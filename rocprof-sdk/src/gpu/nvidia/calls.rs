//! The callbacks for CUDA calls, which run on the program's threads.

use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use crossbeam_utils::CachePadded;
use once_cell::sync::OnceCell;
use rocprof_core::model::{LaunchKind, Operation, Timestamp};
use rocprof_sdk_sys::Error;
use rocprof_sdk_sys::cuda::{
    Api, ApiCall, Context, Cupti, Driver, GraphAction, KernelLaunch, LaunchForm, Purpose, Resource,
    Subscription, current_device,
};

use super::attachment::Attachment;
use super::{
    allocations, counters, detaching, graphs, kernels, local_memory, records, sampling, waits,
};
use crate::common::feed::{Called, Report};
use crate::common::record::{CallArguments, Launched};
use crate::gpu::hooks;
use crate::os::{self, clock};
use crate::recorder;

/// An operation's id has its API's index here, plus 1, above `FUNCTION_BITS` bits of callback id.
const APIS: [(Api, &str); 2] = [
    (Api::Driver, "CUDA_DRIVER_API"),
    (Api::Runtime, "CUDA_RUNTIME_API"),
];
const FUNCTION_BITS: u32 = 16;

static IS_TRACING: AtomicBool = AtomicBool::new(false);
static TRACES_TRANSFERS: AtomicBool = AtomicBool::new(false);
static TRACES_ALLOCATIONS: AtomicBool = AtomicBool::new(false);
/// A bit for each device whose work the filter keeps.
static KEPT_DEVICES: AtomicU64 = AtomicU64::new(u64::MAX);
/// In the order of `APIS`.
static TRACES_CALLS: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];
/// Counts subscriptions, as a call can be entered under one and left under the next.
static SUBSCRIPTION: AtomicU32 = AtomicU32::new(0);
/// Incremented after launches become traced, and before CUPTI starts to record their work.
static RESUMES: AtomicU32 = AtomicU32::new(0);
/// Correlation ids start again after each, so this is the upper half of a launch's id.
static DETACHMENTS: AtomicU32 = AtomicU32::new(0);
/// The lowest correlation id of a launch whose entry was seen, if CUPTI attached while CUDA ran.
static FIRST_SEEN: AtomicU32 = AtomicU32::new(0);
static FIRST_LAUNCH: Once = Once::new();
static LAUNCHING_THREADS: CachePadded<AtomicU64> = CachePadded::new(AtomicU64::new(0));

thread_local! {
    /// The subscription and the correlation id of the launch that this thread is in.
    static LAUNCH: Cell<Option<(u32, u32)>> = const { Cell::new(None) };
    /// While this thread is in a launch that began during a pause, what `RESUMES` was then.
    static UNTRACED_LAUNCH: Cell<Option<u32>> = const { Cell::new(None) };
    static IS_OWN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// The callbacks that a profile needs.
#[derive(Debug, Default)]
pub(super) struct Callbacks {
    pub(super) has_transfers: bool,
    pub(super) has_allocations: bool,
    pub(super) has_markers: bool,
    pub(super) apis: Vec<Api>,
    /// Those whose work the filter keeps.
    pub(super) devices: Option<Vec<u32>>,
}

pub(super) fn subscribe(subscription: &Subscription, callbacks: &Callbacks) -> Result<(), Error> {
    let bit = |&device: &u32| 1_u64.checked_shl(device).unwrap_or(0);
    let mask = |devices: &[u32]| devices.iter().fold(0, |mask, device| mask | bit(device));
    KEPT_DEVICES.store(callbacks.devices.as_deref().map_or(u64::MAX, mask), Relaxed);
    SUBSCRIPTION.fetch_add(1, Relaxed);
    LAUNCHING_THREADS.store(0, SeqCst);
    let is_late = Driver::open().is_ok_and(|driver| driver.device_count() > 0);
    FIRST_SEEN.store(if is_late { u32::MAX } else { 0 }, SeqCst);
    TRACES_TRANSFERS.store(callbacks.has_transfers, Relaxed);
    subscription.enable_functions(|purpose| traced_launch_kind(purpose).is_some())?;
    TRACES_ALLOCATIONS.store(callbacks.has_allocations, Relaxed);
    if callbacks.has_allocations {
        allocations::forget();
        subscription.enable_functions(|purpose| matches!(purpose, Purpose::Memory(_)))?;
    }
    for ((api, _), is_traced) in APIS.iter().zip(&TRACES_CALLS) {
        is_traced.store(callbacks.apis.contains(api), Relaxed);
    }
    (callbacks.apis.iter()).try_for_each(|&api| subscription.enable_api(api))?;
    subscription.enable_resources()
}

#[inline]
fn traced_launch_kind(purpose: Purpose) -> Option<LaunchKind> {
    match purpose {
        Purpose::Graph(GraphAction::Launch) | Purpose::Launch(LaunchForm::MultiDevice) => {
            Some(LaunchKind::Graph)
        }
        Purpose::Launch(_) => Some(LaunchKind::Kernel),
        Purpose::Transfer { .. } if TRACES_TRANSFERS.load(Relaxed) => Some(LaunchKind::Transfer),
        _ => None,
    }
}

pub(super) fn on_detached() {
    DETACHMENTS.fetch_add(1, SeqCst);
}

/// The id of a call, which is unique in the process.
#[inline]
pub(super) fn unique_id(correlation: u32) -> u64 {
    u64::from(DETACHMENTS.load(Relaxed)) << u32::BITS | u64::from(correlation)
}

/// Whether a launch was under way as CUPTI attached.
pub(super) fn began_unseen(correlation: u32) -> bool {
    correlation < FIRST_SEEN.load(SeqCst)
}

pub(super) fn set_tracing(is_on: bool) {
    IS_TRACING.store(is_on, SeqCst);
    RESUMES.fetch_add(is_on.into(), SeqCst);
}

pub(super) fn is_tracing() -> bool {
    IS_TRACING.load(SeqCst)
}

/// Whether any launch has been recorded in this process.
pub(super) fn has_launched() -> bool {
    FIRST_LAUNCH.is_completed()
}

/// Whether any thread has recorded a launch, and is still in its call.
pub(super) fn is_launching() -> bool {
    LAUNCHING_THREADS.load(SeqCst) != 0
}

/// Runs `calls`, and keeps its CUDA calls out of the profile.
pub(super) fn untraced<T>(calls: impl FnOnce() -> T) -> T {
    let outer = IS_OWN_CALL.replace(true);
    let result = calls();
    IS_OWN_CALL.set(outer);
    result
}

pub(super) fn on_call(call: &ApiCall<'_>) {
    if IS_OWN_CALL.get() {
        return;
    }
    let api = usize::from(call.api == Api::Runtime);
    if TRACES_CALLS[api].load(Relaxed) {
        trace_call(call, (api as u32 + 1) << FUNCTION_BITS | call.function);
    }
    match (call.purpose(), call.succeeded()) {
        (Purpose::Memory(_), _) if !TRACES_ALLOCATIONS.load(Relaxed) => {}
        (Purpose::Memory(_), None) => allocations::on_entry(call),
        (Purpose::Memory(_), Some(_)) => allocations::on_exit(call),
        (purpose, None) => on_entry(call, purpose),
        (purpose, Some(succeeded)) => on_exit(call, purpose, succeeded),
    }
}

#[inline]
fn on_entry(call: &ApiCall<'_>, purpose: Purpose) {
    let mut is_whole_graph = false;
    if let Purpose::Graph(action) = purpose {
        detaching::on_replay();
        is_whole_graph = graphs::begin_call(call, action, IS_TRACING.load(Relaxed));
    }
    if let Some(kind) = traced_launch_kind(purpose) {
        begin_launch(call, kind, is_whole_graph);
        counters::begin_launch(call, kind);
    }
}

#[inline]
fn on_exit(call: &ApiCall<'_>, purpose: Purpose, succeeded: bool) {
    if let Purpose::Graph(action) = purpose {
        graphs::end_call(call, action);
    }
    if let Some(kind) = traced_launch_kind(purpose) {
        counters::end_launch(call);
        if kind != LaunchKind::Transfer && LAUNCH.get().is_some() {
            sampling::after_launch(call.context());
        }
        end_launch(succeeded);
        if UNTRACED_LAUNCH.take() == Some(RESUMES.load(SeqCst)) {
            records::cancel_leave_out(call.correlation());
        }
    }
    if purpose.waits() && succeeded && IS_TRACING.load(Relaxed) && recorder::is_running() {
        waits::on_return();
    }
}

fn begin_launch(call: &ApiCall<'_>, kind: LaunchKind, is_whole_graph: bool) {
    let (correlation, resumes) = (call.correlation(), RESUMES.load(SeqCst));
    if correlation < FIRST_SEEN.load(Relaxed) {
        FIRST_SEEN.fetch_min(correlation, SeqCst);
    }
    if !((IS_TRACING.load(Relaxed) || is_whole_graph) && recorder::is_running()) {
        // CUPTI records the work if tracing resumes during the call, and may report it at once.
        records::leave_out(correlation);
        return UNTRACED_LAUNCH.set(Some(resumes));
    }
    FIRST_LAUNCH.call_once(|| {
        // Registered again, so that it runs before the runtime's exit handlers, which exist by now.
        os::call_at_exit(hooks::finish_at_exit);
        Attachment::current().inspect(|it| it.on_first_launch());
    });

    let mut kernel = None;
    if kind == LaunchKind::Kernel {
        let symbol = kernels::launched(call.symbol());
        KernelLaunch::of(call).inspect(|launch| local_memory::on_launch(launch, symbol));
        kernel = is_device_kept().then_some(symbol);
    }
    if kind != LaunchKind::Transfer {
        sampling::before_launch(call);
        static FIRST_CONTEXT: OnceCell<Context> = OnceCell::new();
        if *FIRST_CONTEXT.get_or_init(|| call.context()) != call.context() {
            detaching::forbid("the program uses several contexts, which may wait for each other");
        }
    }
    if LAUNCHING_THREADS.fetch_add(1, SeqCst) > 0 {
        detaching::forbid("several threads launch at once");
    }
    LAUNCH.set(Some((SUBSCRIPTION.load(Relaxed), correlation)));
    recorder::launch(Launched {
        id: unique_id(correlation),
        kind,
        stream: None,
        kernel,
    });
}

/// A launch that names its kernel counts towards `kernel_iterations`. One on a device that the
/// filter excludes must not.
fn is_device_kept() -> bool {
    let kept = KEPT_DEVICES.load(Relaxed);
    let is_kept = |device| kept.checked_shr(device).is_some_and(|bits| bits & 1 == 1);
    kept == u64::MAX || untraced(current_device).is_none_or(is_kept)
}

fn end_launch(causes_work: bool) {
    if let Some((subscription, correlation)) = LAUNCH.take()
        && subscription == SUBSCRIPTION.load(Relaxed)
    {
        if !causes_work {
            recorder::withdraw(unique_id(correlation));
        }
        LAUNCHING_THREADS.fetch_sub(1, SeqCst);
    }
}

pub(super) fn on_resource(resource: Resource<'_>) {
    match resource {
        // A captured launch. Nodes made by instantiating get their originals' regions instead.
        Resource::NodeCreated(node) if LAUNCH.get().is_some() => {
            recorder::capture_node(node);
            end_launch(false);
        }
        Resource::ContextDestroying(context) => {
            if !IS_OWN_CALL.get() {
                counters::forget_context(context);
            }
            sampling::stop(Some(context))
        }
        Resource::Module { id, cubin } => sampling::keep_module(id, cubin),
        Resource::ModuleUnloading(id) => sampling::forget_module(id),
        Resource::NodeCloned { node, original } if recorder::is_running() => {
            let copy = node;
            records::with_feed(|feed| feed.push(Report::NodeCopied { original, copy }));
        }
        _ => {}
    }
}

#[inline(never)]
fn trace_call(call: &ApiCall<'_>, operation: u32) {
    let (Some(start), now) = (call.user_data(), clock::boot_time()) else {
        return;
    };
    if call.succeeded().is_none() {
        start.set(now.nanos());
    } else if (1..=now.nanos()).contains(&start.get()) {
        let called = Called {
            operation,
            correlation: unique_id(call.correlation()),
            start: Timestamp::from_nanos(start.get()),
            end: now,
        };
        recorder::call(called, &CallArguments::default());
    }
}

pub(super) fn operation(cupti: &Cupti, id: u32) -> Option<Operation> {
    let &(api, domain) = APIS.get(((id >> FUNCTION_BITS) as usize).checked_sub(1)?)?;
    let name = cupti.function_name(api, id & ((1 << FUNCTION_BITS) - 1))?;
    Some(Operation::new(domain, without_version(name)))
}

/// CUPTI adds to a function's name the version that it dates from: `cudaMalloc_v3020`.
fn without_version(name: &str) -> &str {
    match name.rsplit_once("_v") {
        Some((stem, version)) if version.bytes().all(|byte| byte.is_ascii_digit()) => stem,
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_named_as_the_program_wrote_it() {
        assert_eq!(
            without_version("cudaLaunchKernel_v7000"),
            "cudaLaunchKernel"
        );
        assert_eq!(without_version("cuMemAlloc_v2"), "cuMemAlloc");
        assert_eq!(
            without_version("cuLaunchKernel_ptsz"),
            "cuLaunchKernel_ptsz"
        );
    }
}
