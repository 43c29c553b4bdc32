//! The clocks: the processor's cheap counter, and the boot clock that GPU timestamps are on.

#![allow(unsafe_code)]

/// A reading of a [`Source`]. Only the low 63 bits count, as an end entry keeps no more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ticks(pub u64);

impl Ticks {
    /// Ticks from `earlier` to `self`, negative if it is in fact later.
    #[inline(always)]
    pub fn since(self, earlier: Self) -> i64 {
        (self.0.wrapping_sub(earlier.0) << 1).cast_signed() >> 1
    }
}

/// What markers read the time from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The processor's own counter.
    Counter,
    /// `CLOCK_BOOTTIME`, in nanoseconds.
    Boot,
}

impl Source {
    /// Reads it.
    #[inline]
    pub fn now(self) -> Ticks {
        match self {
            Self::Counter => read_counter(),
            Self::Boot => Ticks(boot_nanos()),
        }
    }
}

/// Reads the processor's counter without a fence, as a marker must not stall the pipeline.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn read_counter() -> Ticks {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    Ticks(unsafe { std::arch::x86_64::_rdtsc() })
}

/// Reads the processor's counter without a fence, as a marker must not stall the pipeline.
#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
#[inline(always)]
pub fn read_counter() -> Ticks {
    let ticks;
    // SAFETY: Linux lets programs read the virtual counter, and doing so touches no memory.
    unsafe {
        std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags));
    }
    Ticks(ticks)
}

/// Reads the boot clock, as no counter is known for this target.
#[cfg(not(any(
    target_arch = "x86_64",
    all(target_arch = "aarch64", target_os = "linux")
)))]
pub fn read_counter() -> Ticks {
    Ticks(boot_nanos())
}

/// Now, on `CLOCK_BOOTTIME`.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn boot_nanos() -> u64 {
    // SAFETY: zeroes are a valid time, `now` is valid to write, and Linux always has this clock.
    let now = unsafe {
        let mut now = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut now);
        now
    };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Always 0: nothing is recorded on this target, so nothing reads the time.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn boot_nanos() -> u64 {
    0
}
