//! The clocks: a cheap counter for markers, and the boot clock that GPU timestamps are on.

#![allow(unsafe_code)]

mod calibration;
mod counter;

use rocprof_profile::model::Timestamp;

pub(crate) use self::calibration::{Anchor, Calibration};
pub(crate) use self::counter::read as read_counter;

/// A reading of a [`Source`]. Only the low 63 bits count, as an end entry keeps no more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Ticks(pub(crate) u64);

impl Ticks {
    /// Ticks from `earlier` to `self`, negative if it is in fact later.
    #[inline(always)]
    pub(crate) fn since(self, earlier: Self) -> i64 {
        (self.0.wrapping_sub(earlier.0) << 1).cast_signed() >> 1
    }
}

/// What markers read the time from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// The processor's own counter.
    Counter,
    Boot,
}

impl Source {
    /// The counter, where it runs evenly and agrees across cores.
    pub(crate) fn best() -> Self {
        if counter::is_trustworthy() {
            Self::Counter
        } else {
            Self::Boot
        }
    }

    #[inline]
    pub(crate) fn now(self) -> Ticks {
        match self {
            Self::Counter => read_counter(),
            Self::Boot => Ticks(boot_time().nanos()),
        }
    }
}

/// Now, on `CLOCK_BOOTTIME`.
pub(crate) fn boot_time() -> Timestamp {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `now` is valid to write, and Linux always has this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut now) };
    Timestamp::from_nanos(now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64)
}
