//! Chooses the markers' clock, and converts its ticks to the boot clock that GPU timestamps are on.

mod calibration;
mod counter;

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
