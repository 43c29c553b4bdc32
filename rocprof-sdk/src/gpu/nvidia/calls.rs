//! The callbacks for CUDA calls, which run on the program's threads.

use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use crossbeam_utils::CachePadded;
use once_cell::sync::OnceCell;
use rocprof_core::model::{LaunchKind, Operation, Timestamp};
use rocprof_sdk_sys::Error;
use rocprof_sdk_sys::cuda::{Api, ApiCall, Cupti, Resource, Subscription, current_device};

use super::{counters, kernels, records, sampling, waits};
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

/// What each driver function launches, indexed by callback id.
static LAUNCHES: OnceCell<Vec<Option<LaunchKind>>> = OnceCell::new();
static IS_TRACING: AtomicBool = AtomicBool::new(false);
static TRACES_TRANSFERS: AtomicBool = AtomicBool::new(false);
/// A bit for each device whose work the filter keeps.
static KEPT_DEVICES: AtomicU64 = AtomicU64::new(u64::MAX);
/// In the order of `APIS`.
static TRACES_CALLS: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];
/// Counts subscriptions, as a call can be entered under one and left under the next.
static SUBSCRIPTION: AtomicU32 = AtomicU32::new(0);
/// Incremented after launches become traced, and before CUPTI starts to record their work.
static RESUMES: AtomicU32 = AtomicU32::new(0);
static LAUNCHING_THREADS: CachePadded<AtomicU64> = CachePadded::new(AtomicU64::new(0));

thread_local! {
    /// The subscription and the correlation id of the launch that this thread is in.
    static LAUNCH: Cell<Option<(u32, u32)>> = const { Cell::new(None) };
    /// While this thread is in a launch that began during a pause, what `RESUMES` was then.
    static UNTRACED_LAUNCH: Cell<Option<u32>> = const { Cell::new(None) };
    static IS_OWN_CALL: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn subscribe(
    cupti: &Cupti,
    subscription: &Subscription,
    has_transfers: bool,
    apis: &[Api],
    devices: Option<&[u32]>,
) -> Result<(), Error> {
    let bit = |&device: &u32| 1_u64.checked_shl(device).unwrap_or(0);
    let mask = |devices: &[u32]| devices.iter().fold(0, |mask, device| mask | bit(device));
    KEPT_DEVICES.store(devices.map_or(u64::MAX, mask), Relaxed);
    SUBSCRIPTION.fetch_add(1, Relaxed);
    LAUNCHING_THREADS.store(0, SeqCst);
    TRACES_TRANSFERS.store(has_transfers, Relaxed);
    LAUNCHES.get_or_init(|| {
        let mut launches = Vec::new();
        for (id, name) in cupti.functions(Api::Driver) {
            launches.resize(id as usize, None);
            launches.push(launch_kind(name));
        }
        launches
    });
    for (id, _) in cupti.functions(Api::Driver) {
        if traced_launch_kind(id).is_some() {
            subscription.enable_function(Api::Driver, id)?;
        }
    }
    for ((api, _), is_traced) in APIS.iter().zip(&TRACES_CALLS) {
        is_traced.store(apis.contains(api), Relaxed);
    }
    apis.iter()
        .try_for_each(|&api| subscription.enable_api(api))?;
    subscription.enable_resources()
}

/// Matching on names also covers the variants that later versions add.
fn launch_kind(function: &str) -> Option<LaunchKind> {
    let starts = |prefix| function.starts_with(prefix);
    if starts("cuMemcpy") || starts("cuMemset") {
        Some(LaunchKind::Transfer)
    } else if starts("cuGraphLaunch") || starts("cuLaunchCooperativeKernelMultiDevice") {
        Some(LaunchKind::Graph)
    } else {
        (starts("cuLaunch") && !starts("cuLaunchHostFunc")).then_some(LaunchKind::Kernel)
    }
}

fn traced_launch_kind(function: u32) -> Option<LaunchKind> {
    let kind = (*LAUNCHES.get()?.get(function as usize)?)?;
    (kind != LaunchKind::Transfer || TRACES_TRANSFERS.load(Relaxed)).then_some(kind)
}

pub(super) fn set_tracing(is_on: bool) {
    IS_TRACING.store(is_on, SeqCst);
    RESUMES.fetch_add(is_on.into(), SeqCst);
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
    let api = usize::from(call.api == Api::Runtime);
    if TRACES_CALLS[api].load(Relaxed) && !IS_OWN_CALL.get() {
        trace_call(call, (api as u32 + 1) << FUNCTION_BITS | call.function);
    }
    if call.api == Api::Driver
        && let Some(kind) = traced_launch_kind(call.function)
        && !IS_OWN_CALL.get()
    {
        match call.succeeded() {
            None => {
                begin_launch(call, kind);
                counters::begin_launch(call, kind);
            }
            Some(succeeded) => {
                counters::end_launch(call);
                if kind != LaunchKind::Transfer && LAUNCH.get().is_some() {
                    sampling::after_launch(call.context());
                }
                end_launch(succeeded);
                if UNTRACED_LAUNCH.take() == Some(RESUMES.load(SeqCst)) {
                    records::cancel_leave_out(call.correlation());
                }
            }
        }
    }
    if call.api == Api::Driver && call.succeeded() == Some(true) && is_traced() {
        waits::on_return(call.function);
    }
}

fn is_traced() -> bool {
    IS_TRACING.load(Relaxed) && recorder::is_running() && !IS_OWN_CALL.get()
}

fn begin_launch(call: &ApiCall<'_>, kind: LaunchKind) {
    let resumes = RESUMES.load(SeqCst);
    if !is_traced() {
        // CUPTI records the work if tracing resumes during the call, and may report it at once.
        records::leave_out(call.correlation());
        return UNTRACED_LAUNCH.set(Some(resumes));
    }
    // Registered again, so that it runs before the runtime's exit handlers, which exist by now.
    static EXIT_HANDLER: Once = Once::new();
    EXIT_HANDLER.call_once(|| os::call_at_exit(hooks::finish_at_exit));

    if kind != LaunchKind::Transfer {
        sampling::before_launch(call);
    }
    LAUNCHING_THREADS.fetch_add(1, SeqCst);
    LAUNCH.set(Some((SUBSCRIPTION.load(Relaxed), call.correlation())));
    recorder::launch(Launched {
        id: call.correlation().into(),
        kind,
        stream: None,
        kernel: (kind == LaunchKind::Kernel && is_device_kept())
            .then(|| kernels::launched(call.symbol())),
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
            recorder::withdraw(correlation.into());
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
            correlation: call.correlation().into(),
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
    fn launches_are_known_by_their_names() {
        for (function, kind) in [
            ("cuLaunchKernelEx_ptsz", Some(LaunchKind::Kernel)),
            ("cuLaunchCooperativeKernel", Some(LaunchKind::Kernel)),
            ("cuGraphLaunch", Some(LaunchKind::Graph)),
            ("cuMemcpy3DBatchAsync_v2", Some(LaunchKind::Transfer)),
            ("cuLaunchHostFunc", None),
            ("cuGraphAddMemcpyNode", None),
        ] {
            assert_eq!(launch_kind(function), kind, "{function}");
        }
    }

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
