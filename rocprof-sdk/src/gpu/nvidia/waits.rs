//! Under `run`, reads CUPTI's records as soon as the program has synchronised with the GPU.
//!
//! `run` can recover only the records that have been read. A pool's worker typically waits for its
//! result, sends it, and is killed, all within one `write_interval`.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use once_cell::sync::OnceCell;
use rocprof_sdk_sys::Error;
use rocprof_sdk_sys::cuda::{Api, Cupti, Subscription};

use super::boot_nanos;

/// The time budget for flushing is this, plus 1/`SHARE` of the elapsed time.
const ALLOWANCE: Duration = Duration::from_millis(50);
const SHARE: u32 = 100;

static WAITS: OnceCell<Waits> = OnceCell::new();

struct Waits {
    cupti: &'static Cupti,
    /// The ids of the driver's functions that wait.
    functions: Vec<u32>,
    start_nanos: u64,
    spent_nanos: AtomicU64,
}

pub(super) fn subscribe(cupti: &'static Cupti, subscription: &Subscription) -> Result<(), Error> {
    let waits = WAITS.get_or_init(|| Waits {
        cupti,
        functions: (cupti.functions(Api::Driver))
            .filter_map(|(id, name)| is_wait(name).then_some(id))
            .collect(),
        start_nanos: boot_nanos(),
        spent_nanos: AtomicU64::new(0),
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
        let elapsed = Duration::from_nanos(began - self.start_nanos);
        let spent = Duration::from_nanos(self.spent_nanos.load(Relaxed));
        if spent < ALLOWANCE + elapsed / SHARE && self.cupti.holds_records() {
            // Another stream's running kernel may keep CUPTI from returning the buffer.
            self.cupti.flush(self.start_nanos, boot_nanos);
            self.spent_nanos.fetch_add(boot_nanos() - began, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
