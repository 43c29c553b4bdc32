use std::time::Duration;

/// A moment on the boot clock (`CLOCK_BOOTTIME`) of the machine that recorded it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(u64);

impl Timestamp {
    /// The moment `nanos` nanoseconds after boot.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// Nanoseconds since boot.
    pub const fn nanos(self) -> u64 {
        self.0
    }

    /// Nanoseconds from `earlier` to this moment, or zero if it is not earlier.
    pub const fn nanos_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }

    /// Nanoseconds from `start` to this moment, or `None` if the two are no measurement.
    ///
    /// Vendors write 0 for a time that they lack, and nothing that they time is instantaneous.
    #[inline]
    pub(crate) const fn measured_since(self, start: Self) -> Option<u64> {
        match start.0 != 0 && self.0 > start.0 {
            true => Some(self.0 - start.0),
            false => None,
        }
    }

    /// The moment `nanos` nanoseconds later, saturating.
    pub(crate) const fn saturating_add_nanos(self, nanos: u64) -> Self {
        Self(self.0.saturating_add(nanos))
    }

    /// The time from `earlier` to this moment, or zero if it is not earlier.
    pub const fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos_since(earlier))
    }
}

/// The nanoseconds of `duration`, or `u64::MAX` if there are more.
#[doc(hidden)]
#[inline]
pub fn saturating_nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
