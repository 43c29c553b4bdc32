//! Under `run`, reads CUPTI's records as soon as the program has synchronised with the GPU.
//!
//! `run` can recover only the records that have been read. A pool's worker typically waits for its
//! result, sends it, and is killed, all within one `write_interval`.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::sync::OnceCell;
use rocprof_sdk_sys::Error;
use rocprof_sdk_sys::cuda::{Api, Cupti, Subscription};

use super::boot_nanos;

/// A flush leaves the GPU idle for some 60 µs, which at every wait would slow a loop of short steps
/// and be blamed on its code. So there is one in each `INTERVAL_NANOS`, or up to `BURST` together.
const INTERVAL_NANOS: u64 = 5_000_000;
const BURST: u64 = 4;
/// Flushes of many records take longer. In all they may take this, and 1/`SHARE` of the run.
const ALLOWANCE_NANOS: u64 = 50_000_000;
const SHARE: u64 = 100;

static WAITS: OnceCell<Waits> = OnceCell::new();

struct Waits {
    cupti: &'static Cupti,
    /// The ids of the driver's functions that wait.
    functions: Vec<u32>,
    start_nanos: u64,
    budget: Budget,
}

/// Its times are in nanoseconds from the start.
#[derive(Default)]
struct Budget {
    spent: AtomicU64,
    /// When a whole burst is allowed again.
    refilled: AtomicU64,
}

impl Budget {
    /// Whether a flush may begin. If so, it is counted.
    fn try_take(&self, now: u64) -> bool {
        let take = |refilled: u64| {
            let refilled = refilled.max(now) + INTERVAL_NANOS;
            (refilled <= now + BURST * INTERVAL_NANOS).then_some(refilled)
        };
        self.spent.load(Relaxed) < ALLOWANCE_NANOS + now / SHARE
            && self.refilled.fetch_update(Relaxed, Relaxed, take).is_ok()
    }
}

pub(super) fn subscribe(cupti: &'static Cupti, subscription: &Subscription) -> Result<(), Error> {
    let waits = WAITS.get_or_init(|| Waits {
        cupti,
        functions: (cupti.functions(Api::Driver))
            .filter_map(|(id, name)| is_wait(name).then_some(id))
            .collect(),
        start_nanos: boot_nanos(),
        budget: Budget::default(),
    });
    (waits.functions.iter()).try_for_each(|&id| subscription.enable_function(Api::Driver, id))
}

fn is_wait(function: &str) -> bool {
    let is_blocking_copy = function.starts_with("cuMemcpy") && !function.contains("Async");
    is_blocking_copy || function.contains("Synchronize")
}

/// Call it as one of the driver's functions returns.
#[inline]
pub(super) fn on_return(function: u32) {
    if let Some(waits) = WAITS.get().filter(|it| it.functions.contains(&function)) {
        waits.flush();
    }
}

impl Waits {
    fn flush(&self) {
        let began = boot_nanos();
        if self.cupti.holds_records() && self.budget.try_take(began - self.start_nanos) {
            // Another stream's running kernel may keep CUPTI from returning the buffer.
            self.cupti.flush(self.start_nanos, boot_nanos);
            self.budget.spent.fetch_add(boot_nanos() - began, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_of_short_steps_is_seldom_flushed_and_a_rare_wait_always() {
        let budget = Budget::default();
        let every = |nanos: u64, from: u64| {
            let times = (0..40).map(|step| from + step * nanos);
            times.filter(|&now| budget.try_take(now)).count()
        };
        // A long start-up saves up no more than one burst.
        assert_eq!(every(500_000, 1_000_000_000), 7);
        assert_eq!(every(INTERVAL_NANOS, 2_000_000_000), 40);
        budget.spent.store(ALLOWANCE_NANOS + 40_000_000, Relaxed);
        assert_eq!(every(INTERVAL_NANOS, 3_000_000_000), 0);
    }

    #[test]
    fn waits_are_known_by_their_names() {
        let waits = [
            "cuStreamSynchronize_ptsz",
            "cuCtxSynchronize",
            "cuMemcpyDtoH_v2",
        ];
        let others = [
            "cuMemcpyDtoHAsync_v2",
            "cuLaunchKernel",
            "cuStreamWaitEvent",
        ];
        assert!(waits.into_iter().all(is_wait));
        assert!(!others.into_iter().any(is_wait));
    }
}
