//! What is done when the program has waited for the GPU, which is then likely to be idle.
//!
//! CUPTI is detached, if that is wanted. Under `run` its records are read, as `run` can recover no
//! others. A pool's worker typically waits for its result, sends it, and is killed, all within one
//! `write_interval`.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::sync::Lazy;

use super::attachment::Attachment;
use super::boot_nanos;
use crate::{journal, os};

/// A flush leaves the GPU idle for some 60 µs, which at every wait would slow a loop of short steps
/// and be blamed on its code. So there is one in each `INTERVAL_NANOS`, or up to `BURST` together.
const INTERVAL_NANOS: u64 = 5_000_000;
const BURST: u64 = 4;

static BUDGET: Lazy<Budget> = Lazy::new(|| match journal::is_first_process() {
    // No pool kills it, so this only has to serve a crash after a rare wait.
    true => Budget::new(1000, 2_000_000_000),
    false => Budget::new(100, 1_000_000_000),
});

/// Flushes of many records take longer, so their time is limited too.
struct Budget {
    /// They may take one part in this many.
    parts: u64,
    /// They may use the share of this many nanoseconds in advance.
    advance: u64,
    /// A token bucket, as the time at which it will be full again.
    flushes: AtomicU64,
    /// Another, for their time.
    time: AtomicU64,
}

impl Budget {
    fn new(parts: u64, advance: u64) -> Self {
        Self {
            parts,
            advance,
            flushes: AtomicU64::new(0),
            time: AtomicU64::new(0),
        }
    }

    /// Whether a flush may begin. If so, it is counted.
    fn try_take(&self, now: u64) -> bool {
        let take = |full: u64| {
            let full = full.max(now) + INTERVAL_NANOS;
            (full <= now + BURST * INTERVAL_NANOS).then_some(full)
        };
        self.time.load(Relaxed) < now + self.advance
            && self.flushes.fetch_update(Relaxed, Relaxed, take).is_ok()
    }

    fn spend(&self, now: u64, nanos: u64) {
        self.time.fetch_max(now, Relaxed);
        self.time.fetch_add(nanos * self.parts, Relaxed);
    }
}

/// Call it as a function returns that waits, while kernels are traced.
pub(super) fn on_return() {
    let Some(attachment) = Attachment::current() else {
        return;
    };
    let began = boot_nanos();
    if Attachment::is_detaching() {
        os::shielded_with_stack(|| attachment.try_detach());
    } else if attachment.has_records_to_recover() && BUDGET.try_take(began) {
        attachment.flush();
        BUDGET.spend(began, boot_nanos() - began);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_of_short_steps_is_seldom_flushed_and_a_rare_wait_always() {
        let budget = Budget::new(100, 1_000_000_000);
        let every = |nanos: u64, from: u64, cost: u64| {
            let times = (0..40).map(|step| from + step * nanos);
            let flushes = times.filter(|&now| budget.try_take(now));
            flushes.map(|now| budget.spend(now, cost)).count()
        };
        // A long start-up saves up no more than one burst.
        assert_eq!(every(500_000, 60_000_000_000, 0), 7);
        assert_eq!(every(INTERVAL_NANOS, 70_000_000_000, 50_000), 40);
        assert_eq!(every(INTERVAL_NANOS, 80_000_000_000, 2_000_000), 6);
    }
}
