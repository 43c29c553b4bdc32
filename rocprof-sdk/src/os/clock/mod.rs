//! Chooses the markers' clock, and converts its ticks to the boot clock that GPU timestamps are on.

mod calibration;
mod counter;

use std::sync::LazyLock;

use rocprof_core::model::Timestamp;

pub(crate) use self::calibration::{Anchor, Calibration};
use crate::marker::clock::boot_nanos;
pub(crate) use crate::marker::clock::{Source, Ticks};

/// The processor's counter, where it runs evenly and agrees across cores.
pub(crate) fn best_source() -> Source {
    if counter::is_trustworthy() {
        Source::Counter
    } else {
        Source::Boot
    }
}

/// Now, on `CLOCK_BOOTTIME`.
pub(crate) fn boot_time() -> Timestamp {
    Timestamp::from_nanos(boot_nanos())
}

/// Roughly. The first call takes some 20 µs.
#[inline]
pub(crate) fn ticks_in_a_microsecond(source: Source) -> i64 {
    static OF_COUNTER: LazyLock<i64> = LazyLock::new(|| {
        let start = Anchor::take(Source::Counter);
        while boot_time().nanos_since(start.time) < 20_000 {}
        let end = Anchor::take(Source::Counter);
        (end.ticks.since(start.ticks) * 1000 / end.time.nanos_since(start.time) as i64).max(1)
    });
    match source {
        Source::Counter => *OF_COUNTER,
        Source::Boot => 1000,
    }
}
