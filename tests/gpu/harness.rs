//! What the scenarios share. All of it runs in the child process.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use example_gpu::{Gpu, Stream, Vendor};
use rocprof::model::{Call, Dispatch, Event, Transfer};
use rocprof::profile::NameStyle;
use rocprof::{Builder, Profile, Profiler, Scope};
use test_support::{Level, skip};

pub(crate) const CAPTURE: &str = "run.rocprof";
pub(crate) const MILLISECOND: u64 = 1_000_000;
/// Longer than any scenario waits. A GPU that cannot preempt a kernel is still free again in the end.
pub(crate) const FOR_EVER: u64 = 100_000 * MILLISECOND;

pub(crate) fn builder() -> Builder {
    Profiler::builder().output(CAPTURE).require_gpu()
}

/// Starts a profile, and then the GPU.
pub(crate) fn start(builder: Builder) -> (Profiler, Stream) {
    let profiler = builder.start().unwrap();
    (profiler, gpu().stream().unwrap())
}

pub(crate) fn gpu() -> &'static Gpu {
    Gpu::open().unwrap()
}

/// Whether the real HIP is running, whose ways differ among its versions and GPUs. It starts the GPU.
pub(crate) fn is_real_amd(level: Level) -> bool {
    level == Level::RealGpu && gpu().vendor() == Vendor::Amd
}

/// It starts nothing.
pub(crate) fn is_nvidia() -> bool {
    if env::var_os("SIM_AGENTS").is_some() {
        env::var_os("SIM_NVIDIA_PROC").is_some()
    } else {
        fs::exists("/proc/driver/nvidia").unwrap()
    }
}

pub(crate) fn skip_unless_amd() {
    if is_nvidia() {
        skip("needs an AMD GPU");
    }
}

pub(crate) fn skip_unless_nvidia() {
    if !is_nvidia() {
        skip("needs an NVIDIA GPU");
    }
}

/// For what AMD's emulator cannot show.
pub(crate) fn skip_if_emulated(level: Level, lack: &str) {
    if level.is_emulated() {
        skip(&format!("on the emulator, {lack}"));
    }
}

/// For what the stand-in for CUPTI cannot show.
pub(crate) fn skip_on_cuda_stand_in(level: Level, lack: &str) {
    if matches!(level, Level::CudaStandIn(_)) {
        skip(&format!("the stand-in for CUPTI {lack}"));
    }
}

#[track_caller]
pub(crate) fn wait_until(is_done: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_done() {
        assert!(began.elapsed().as_secs() < 30, "it never happened");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Whether HIP launched it, to carry out a copy or a fill.
pub(crate) fn is_hips_own(dispatch: &Dispatch) -> bool {
    dispatch.kernel.symbol.starts_with("__amd_rocclr_")
}

/// Finishes a profile that must lack nothing, and returns its kernels in the order of their launches.
pub(crate) fn kernels_of(profiler: Profiler) -> Vec<Dispatch> {
    let profile = profiler.finish().unwrap();
    assert_whole(&profile);
    kernels(&profile)
}

pub(crate) fn kernels(profile: &Profile) -> Vec<Dispatch> {
    let mut dispatches = profile.dispatches().unwrap();
    dispatches.sort_by_key(|dispatch| dispatch.launch.as_ref().map(|launch| launch.time));
    dispatches
}

pub(crate) fn assert_whole(profile: &Profile) {
    let summary = profile.summary().unwrap();
    let totals = summary.totals();
    let gaps = [
        totals.unfinished_launches,
        totals.unattributed_dispatches,
        totals.unattributed_transfers,
    ];
    // A report shows only a failure's first lines, and the notes say the most.
    let text = summary.to_string();
    let notes = text.split_once("\nNotes").map_or("", |(_, notes)| notes);
    let is_whole = gaps == [0; 3] && summary.runs()[0].conclusion.losses.is_empty();
    assert!(is_whole, "the profile has gaps:{notes}\n{text}");
}

/// What `pick` makes of the events that it wants.
pub(crate) fn collect<T>(profile: &Profile, pick: impl Fn(Event<'_>) -> Option<T>) -> Vec<T> {
    let mut picked = Vec::new();
    let mut sink = |event: Event<'_>| picked.extend(pick(event));
    profile.read(&mut sink).unwrap();
    picked
}

pub(crate) fn transfers(profile: &Profile) -> Vec<Transfer> {
    let mut transfers = collect(profile, |event| match event {
        Event::Transfer(transfer) => Some(transfer.clone()),
        _ => None,
    });
    transfers.sort_by_key(|transfer| transfer.start);
    transfers
}

pub(crate) fn calls(profile: &Profile) -> Vec<Call> {
    let mut calls = collect(profile, |event| match event {
        Event::Call(call) => Some(call.clone()),
        _ => None,
    });
    calls.sort_by_key(|call| call.start);
    calls
}

/// Launches one kernel in a region called `name`.
pub(crate) fn launch_in(name: &str, stream: &Stream) {
    let _region = Scope::named(name);
    stream.empty().unwrap();
}

pub(crate) fn name(dispatch: &Dispatch) -> String {
    dispatch.kernel.name(NameStyle::Demangled).into_owned()
}

/// The path of the region that launched it, which is empty if it was launched outside any.
pub(crate) fn path(dispatch: &Dispatch) -> String {
    let launch = dispatch.launch.as_ref().expect("it is attributed");
    let region = launch.region.as_ref();
    region.map_or_else(String::new, |region| region.path.to_string())
}

pub(crate) fn paths(dispatches: &[Dispatch]) -> Vec<String> {
    dispatches.iter().map(path).collect()
}

pub(crate) fn stream_id(dispatch: &Dispatch) -> u64 {
    dispatch.stream.as_ref().expect("its stream is known").id
}
