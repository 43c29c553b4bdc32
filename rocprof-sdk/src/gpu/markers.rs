//! ROCTx and NVTX: other libraries' ranges become our regions, and ours can become theirs.
//!
//! No marker is forwarded twice. A range that comes in is not forwarded, and a region that was forwarded
//! is ignored when it comes back.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_sdk_sys::MarkerLibrary;

use super::hooks;
use super::started::{self, RangeId};
use crate::marker::{Name, Task};
use crate::options::Forward;
use crate::recorder::{self, RangeDomain, unless_forwarding};
use crate::{Error, ErrorKind};

static IS_LISTENING: AtomicBool = AtomicBool::new(false);

/// It is on from the start of a profile that has [`Domain::Markers`](crate::Domain::Markers).
pub(super) fn listen(is_on: bool) {
    started::prepare_for_forks();
    IS_LISTENING.store(is_on, Relaxed);
}

fn is_wanted() -> bool {
    IS_LISTENING.load(Relaxed) && recorder::is_recording()
}

pub(super) fn push(domain: RangeDomain, text: &str) {
    unless_forwarding(|| {
        recorder::push_range(domain, is_wanted().then_some(Name::Text(text)), &[])
    });
}

pub(super) fn pop(domain: RangeDomain) {
    unless_forwarding(|| recorder::pop_range(domain));
}

pub(super) fn mark(text: &str) {
    if is_wanted() {
        unless_forwarding(|| recorder::mark(Name::Text(text), &[]));
    }
}

/// Begins a range that belongs to no thread. As under the vendors' tools, it renames nothing.
pub(super) fn start(range: RangeId, text: &str) {
    if is_wanted() {
        started::insert(range, Task::named(text.to_owned().into(), &[]));
    }
}

pub(super) fn stop(range: RangeId) {
    if IS_LISTENING.load(Relaxed) {
        started::remove(range);
    }
}

pub(super) fn name_thread(name: &str) {
    if IS_LISTENING.load(Relaxed) {
        recorder::name_thread(name);
    }
}

pub(super) fn set_paused(is_paused: bool) {
    if IS_LISTENING.load(Relaxed) {
        hooks::set_paused(is_paused);
    }
}

/// Loads the library that regions are forwarded to.
pub(crate) fn load_library(forward: Forward) -> Result<MarkerLibrary, Error> {
    let (opened, fix) = match forward {
        Forward::Roctx => (
            first_of(super::amd::roctx_paths(), MarkerLibrary::roctx),
            "set ROCM_PATH to a ROCm that has librocprofiler-sdk-roctx",
        ),
        Forward::Nvtx => (
            first_of(
                ["libnvtx3interop.so.1", "libnvToolsExt.so.1"],
                MarkerLibrary::nvtx,
            ),
            "add the CUDA toolkit's libraries to LD_LIBRARY_PATH",
        ),
    };
    opened.map_err(|reason| {
        let message = format!("regions cannot be forwarded ({reason}): {fix}");
        Error::new(ErrorKind::Gpu, message)
    })
}

fn first_of(
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
    open: fn(&Path) -> Result<MarkerLibrary, String>,
) -> Result<MarkerLibrary, String> {
    let mut first_failure = None;
    for path in paths {
        match open(path.as_ref()) {
            Ok(library) => return Ok(library),
            Err(reason) => first_failure.get_or_insert(reason),
        };
    }
    Err(first_failure.unwrap_or_default())
}
