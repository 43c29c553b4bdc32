//! Whether CUPTI may be detached from the process, which is safe only in some programs.
//!
//! Each rule stands for a failure of CUPTI 13.0 on an H100: see `docs/nvidia.md`.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::common::lock;

/// CUPTI 12.6. Earlier ones crash on graphs after they are detached.
pub(super) const FIRST_SAFE_VERSION: u32 = 24;

/// CUPTI leaks 0.6 MB of GPU memory each time. So after this many, detachments must grow rarer.
const BURST: f64 = 16.0;
/// This many more are allowed whenever the process's age grows by a factor of e.
const PER_E_FOLD: f64 = 8.0;
const AGE_UNIT: Duration = Duration::from_secs(4);

static HISTORY: Mutex<History> = Mutex::new(History::new());
/// Whether `History::obstacle` is set. Launches read it.
static HAS_OBSTACLE: AtomicBool = AtomicBool::new(false);
/// Whether a graph has been replayed since CUPTI was attached.
static HAS_REPLAYED: AtomicBool = AtomicBool::new(false);

struct History {
    /// Why CUPTI stays attached for the rest of the process.
    obstacle: Option<&'static str>,
    /// Whether records have been turned off since CUPTI was attached.
    has_idled: bool,
    first_attached: Option<Instant>,
    detachments: u32,
}

impl History {
    const fn new() -> Self {
        Self {
            obstacle: None,
            has_idled: false,
            first_attached: None,
            detachments: 0,
        }
    }

    fn age(&self) -> Duration {
        self.first_attached
            .map_or(Duration::ZERO, |it| it.elapsed())
    }

    /// The age from which the next detachment is allowed.
    fn next_age(&self) -> Duration {
        let e_folds = (f64::from(self.detachments) - BURST) / PER_E_FOLD;
        AGE_UNIT.mul_f64(e_folds.exp_m1().max(0.0))
    }
}

/// Keeps CUPTI attached for good. The `reason` completes "CUPTI stays attached because".
#[inline]
pub(super) fn forbid(reason: &'static str) {
    if !HAS_OBSTACLE.load(Relaxed) {
        lock(&HISTORY).obstacle.get_or_insert(reason);
        HAS_OBSTACLE.store(true, Relaxed);
    }
}

pub(super) fn obstacle() -> Option<&'static str> {
    let history = lock(&HISTORY);
    // Once CUPTI has gone, a graph that it last saw replayed with records off faults on the GPU.
    let has_stale_graph = history.has_idled && HAS_REPLAYED.load(Relaxed);
    let stale = has_stale_graph.then_some("a graph may have been replayed while it was idle");
    history.obstacle.or(stale)
}

pub(super) fn is_allowed() -> bool {
    obstacle().is_none() && allowed_in().is_zero()
}

/// How long from now the limit on leaks forbids it.
pub(super) fn allowed_in() -> Duration {
    let history = lock(&HISTORY);
    history.next_age().saturating_sub(history.age())
}

#[inline]
pub(super) fn on_replay() {
    if !HAS_REPLAYED.load(Relaxed) {
        HAS_REPLAYED.store(true, Relaxed);
    }
}

pub(super) fn on_idle() {
    lock(&HISTORY).has_idled = true;
}

pub(super) fn on_attached() {
    lock(&HISTORY)
        .first_attached
        .get_or_insert_with(Instant::now);
}

pub(super) fn on_detached() {
    let mut history = lock(&HISTORY);
    (history.detachments, history.has_idled) = (history.detachments + 1, false);
    HAS_REPLAYED.store(false, Relaxed);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_month_of_detaching_leaks_under_80_mb() {
        let allowed_by = |age: Duration| {
            let after = |detachments| History {
                detachments,
                ..History::new()
            };
            (0..).find(|&count| after(count).next_age() > age).unwrap()
        };
        assert_eq!(allowed_by(Duration::ZERO), 17);
        assert_eq!(allowed_by(Duration::from_secs(3600)), 71);
        assert_eq!(allowed_by(Duration::from_secs(30 * 86_400)), 124);
    }
}
