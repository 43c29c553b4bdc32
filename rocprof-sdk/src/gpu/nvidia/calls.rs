//! What happens on a thread of the program's, as it calls CUDA.

use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use crossbeam_utils::CachePadded;
use once_cell::sync::OnceCell;
use rocprof_profile::model::{LaunchKind, Operation, Timestamp};
use rocprof_sdk_sys::cuda::{Api, ApiCall, Cupti, Error, Resource, Subscription, current_device};

use super::{counters, kernels, records, sampling, waits};
use crate::gpu::{Called, Launched, Report};
use crate::recorder::{self, CallArguments};
use crate::{clock, lifecycle, os};

/// An operation's id is its API's place here, counted from 1, above its function's id.
const APIS: [(Api, &str); 2] = [
    (Api::Driver, "CUDA_DRIVER_API"),
    (Api::Runtime, "CUDA_RUNTIME_API"),
];
const FUNCTION_BITS: u32 = 16;

/// By the id of a driver function, what it launches.
static LAUNCHES: OnceCell<Vec<Option<LaunchKind>>> = OnceCell::new();
static IS_HEARING: AtomicBool = AtomicBool::new(false);
static HEARS_TRANSFERS: AtomicBool = AtomicBool::new(false);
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
    static IS_OUR_OWN: Cell<bool> = const { Cell::new(false) };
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
    HEARS_TRANSFERS.store(has_transfers, Relaxed);
    LAUNCHES.get_or_init(|| {
        let mut launches = Vec::new();
        for (id, name) in cupti.functions(Api::Driver) {
            launches.resize(id as usize, None);
            launches.push(launch_kind(name));
        }
        launches
    });
    for (id, _) in cupti.functions(Api::Driver) {
        if launched_by(id).is_some() {
            subscription.hear_function(Api::Driver, id, true)?;
        }
    }
    for ((api, _), is_traced) in APIS.iter().zip(&TRACES_CALLS) {
        is_traced.store(apis.contains(api), Relaxed);
    }
    apis.iter()
        .try_for_each(|&api| subscription.hear_api(api, true))?;
    subscription.hear_resources()
}

/// Going by names takes in the variants that later versions add.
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

fn launched_by(function: u32) -> Option<LaunchKind> {
    let kind = (*LAUNCHES.get()?.get(function as usize)?)?;
    (kind != LaunchKind::Transfer || HEARS_TRANSFERS.load(Relaxed)).then_some(kind)
}

pub(super) fn set_hearing(is_on: bool) {
    IS_HEARING.store(is_on, SeqCst);
    RESUMES.fetch_add(is_on.into(), SeqCst);
}

/// Whether any thread has recorded a launch, and is still in its call.
pub(super) fn is_launching() -> bool {
    LAUNCHING_THREADS.load(SeqCst) != 0
}

/// Keeps the calls that `ask` makes out of the profile.
pub(super) fn unheard<T>(ask: impl FnOnce() -> T) -> T {
    let outer = IS_OUR_OWN.replace(true);
    let answer = ask();
    IS_OUR_OWN.set(outer);
    answer
}

pub(super) fn hear(call: &ApiCall<'_>) {
    let api = usize::from(call.api == Api::Runtime);
    if TRACES_CALLS[api].load(Relaxed) && !IS_OUR_OWN.get() {
        trace(call, (api as u32 + 1) << FUNCTION_BITS | call.function);
    }
    if call.api == Api::Driver
        && let Some(kind) = launched_by(call.function)
        && !IS_OUR_OWN.get()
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
    if call.api == Api::Driver && call.succeeded() == Some(true) && is_heard() {
        waits::returned(call.function);
    }
}

fn is_heard() -> bool {
    IS_HEARING.load(Relaxed) && recorder::is_running() && !IS_OUR_OWN.get()
}

fn begin_launch(call: &ApiCall<'_>, kind: LaunchKind) {
    let resumes = RESUMES.load(SeqCst);
    if !is_heard() {
        // CUPTI records the work if tracing resumes during the call, and may report it at once.
        records::leave_out(call.correlation());
        return UNTRACED_LAUNCH.set(Some(resumes));
    }
    // Again, as the runtime's exit handlers are in place by now, and this has to run before them.
    static EXIT_HANDLER: Once = Once::new();
    EXIT_HANDLER.call_once(|| os::call_at_exit(lifecycle::finish_at_exit));

    if kind != LaunchKind::Transfer {
        sampling::before_launch(call.context());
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

/// A kernel that is named at its launch takes a place among that kernel's runs, which one on a
/// device that is left out must not.
fn is_device_kept() -> bool {
    let kept = KEPT_DEVICES.load(Relaxed);
    let is_kept = |device| kept.checked_shr(device).is_some_and(|bits| bits & 1 == 1);
    kept == u64::MAX || unheard(current_device).is_none_or(is_kept)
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

pub(super) fn hear_resource(resource: Resource<'_>) {
    match resource {
        // Instantiating a graph makes nodes too, which are then given their originals' regions.
        Resource::Node(node) if LAUNCH.get().is_some() => {
            recorder::capture_node(node);
            end_launch(false);
        }
        Resource::ContextEnding(context) => {
            if !IS_OUR_OWN.get() {
                counters::forget_context(context);
            }
            sampling::stop(Some(context))
        }
        Resource::Module { id, cubin } => sampling::keep_module(id, cubin),
        Resource::ModuleEnding(id) => sampling::forget_module(id),
        Resource::NodeCopy { node, original } if recorder::is_running() => {
            let copy = node;
            records::with_feed(|feed| feed.push(Report::NodeCopied { original, copy }));
        }
        _ => {}
    }
}

#[inline(never)]
fn trace(call: &ApiCall<'_>, operation: u32) {
    let (Some(start), now) = (call.note(), clock::boot_time()) else {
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
