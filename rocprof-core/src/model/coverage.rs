//! When the GPU was traced, and what that cost.

use std::time::Duration;

use super::Timestamp;

/// A time in which a profile was paused, so that what the GPU did is unknown.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pause {
    /// When the recording stopped.
    pub start: Timestamp,
    /// When it resumed, or the profile ended.
    pub end: Timestamp,
}

impl Pause {
    /// Describes a pause.
    #[doc(hidden)]
    pub fn new(start: Timestamp, end: Timestamp) -> Self {
        Self { start, end }
    }
}

/// An overhead budget turns GPU tracing off or on. Regions are recorded either way.
///
/// Tracing is on until the first switch. Work is traced if it is launched while tracing is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TracingSwitch {
    /// When.
    pub time: Timestamp,
    /// Whether launches are traced from then on.
    pub is_on: bool,
}

impl TracingSwitch {
    /// Describes a switch.
    #[doc(hidden)]
    pub fn new(time: Timestamp, is_on: bool) -> Self {
        Self { time, is_on }
    }
}

/// What GPU tracing has cost under an overhead budget, switching included.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Overhead {
    /// The budget, as a share of the run: 0.02 for 2%.
    pub budget: f64,
    /// How much longer the program took.
    pub cost: Duration,
    /// How long the program ran meanwhile, `cost` included.
    pub span: Duration,
    /// Whether `cost` comes from comparing traced and untraced steps. If not, it is an estimate.
    pub is_measured: bool,
}
