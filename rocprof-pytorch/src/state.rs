//! Whether the hooks record, and the callbacks that are registered for them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use rocprof::__private::{self as marker, binding};

use crate::libtorch::Callback;

static CALLBACKS: Mutex<Option<Callbacks>> = Mutex::new(None);
static IS_ATTACHED: AtomicBool = AtomicBool::new(false);
static HAS_OPERATORS: AtomicBool = AtomicBool::new(false);
static HAS_LOADED: AtomicBool = AtomicBool::new(false);
static ARE_ENABLED: AtomicBool = AtomicBool::new(true);

#[derive(Debug)]
pub(crate) struct Callbacks {
    /// It stays on during a pause, to notice the end of that.
    pub(crate) _ranges: Callback,
    pub(crate) nodes: Callback,
    pub(crate) operators: Option<Callback>,
}

/// Replaces the callbacks, which unregisters the earlier ones.
pub(crate) fn set_callbacks(callbacks: Option<Callbacks>) {
    let mut current = CALLBACKS.lock().unwrap_or_else(PoisonError::into_inner);
    IS_ATTACHED.store(callbacks.is_some(), Relaxed);
    let has_operators = callbacks.as_ref().is_some_and(|it| it.operators.is_some());
    HAS_OPERATORS.store(has_operators, Relaxed);
    ARE_ENABLED.store(true, Relaxed);
    *current = callbacks;
}

#[inline]
pub(crate) fn is_attached() -> bool {
    IS_ATTACHED.load(Relaxed)
}

/// Whether operators and modules are to be recorded now.
#[inline]
pub(crate) fn is_recording_operators() -> bool {
    HAS_OPERATORS.load(Relaxed) && is_recording()
}

/// Whether the hooks are to record now.
///
/// Under `rocprof-rs run`, the first call starts the profile, as a first marker does. So a launcher
/// or a worker that only imports PyTorch writes no capture.
#[inline]
pub(crate) fn is_recording() -> bool {
    if !is_attached() {
        return false;
    }
    if !HAS_LOADED.load(Relaxed) {
        HAS_LOADED.store(true, Relaxed);
        binding::load(false);
    }
    marker::is_recording()
}

/// As [`is_recording`]. It also spares PyTorch the callbacks for nodes and operators during a pause.
pub(crate) fn follow_profile() -> bool {
    let is_recording = is_recording();
    if ARE_ENABLED.load(Relaxed) != is_recording
        && let Ok(callbacks) = CALLBACKS.try_lock()
    {
        ARE_ENABLED.store(is_recording, Relaxed);
        (callbacks.iter())
            .flat_map(|it| it.operators.iter().chain([&it.nodes]))
            .for_each(|callback| callback.set_enabled(is_recording));
    }
    is_recording
}
