use std::sync::Arc;

use super::{
    Agent, Allocation, Call, CodeObjectChange, DeviceCounters, Dispatch, Launch, Losses, Mark,
    Overhead, Pause, Piece, Plot, Process, Region, Sample, Timestamp, TracingSwitch, Transfer,
    Visit,
};

macro_rules! events {
    ($($(#[$attribute:meta])* $kind:ident($payload:ty),)*) => {
        /// An event of the stream that every input is read into.
        ///
        /// A profile runs from `Process` to `Conclusion`, and profiles do not interleave. Within one,
        /// each thread's regions and visits come in time order. Nothing else is ordered by time.
        #[derive(Clone, Copy, Debug)]
        #[non_exhaustive]
        pub enum Event<'a> {
            $($(#[$attribute])* $kind(&'a $payload),)*
        }

        /// [`Event`] without `#[non_exhaustive]`. A sink in another crate that must handle every
        /// kind matches on this, so that a new kind is a compile error there.
        #[doc(hidden)]
        #[derive(Clone, Copy, Debug)]
        pub enum ExhaustiveEvent<'a> {
            $($kind(&'a $payload),)*
        }

        impl<'a> Event<'a> {
            #[doc(hidden)]
            #[inline(always)]
            pub fn exhaustive(self) -> ExhaustiveEvent<'a> {
                match self {
                    $(Self::$kind(payload) => ExhaustiveEvent::$kind(payload),)*
                }
            }
        }
    };
}

events! {
    /// A profile begins.
    Process(Arc<Process>),
    /// An agent, once, before any event that refers to it.
    Agent(Arc<Agent>),
    /// A region opens. Its `end` is not known yet. Only timelines need this: `End` repeats it.
    Begin(Region),
    /// The end of a region that `Begin` announced, whatever its outcome.
    ///
    /// Tasks aside, it is the innermost region or visit of its thread, unless guards were dropped
    /// out of order. Regions that outlive it then move up a level, and end with a shorter path.
    End(Region),
    /// A thread enters a region that it does not own. Visits nest among the thread's own regions.
    Enter(Visit),
    /// The end of a visit that `Enter` announced.
    Leave(Visit),
    /// A named moment.
    Mark(Mark),
    /// A point of a series.
    Plot(Plot),
    /// A request for GPU work, once, before any work that refers to it.
    Launch(Arc<Launch>),
    /// A kernel ran.
    Dispatch(Dispatch),
    /// A GPU's counters were sampled.
    DeviceCounters(DeviceCounters),
    /// A PC sample.
    Sample(Sample),
    /// Part of a thread trace or of a code object.
    #[doc(hidden)]
    Piece(Piece),
    /// A copy or a fill ran.
    Transfer(Transfer),
    /// A call to the runtime API.
    Call(Call),
    /// Memory was allocated or freed.
    Allocation(Allocation),
    /// A code object was loaded or unloaded.
    CodeObject(CodeObjectChange),
    /// A pause has ended.
    Pause(Pause),
    /// An overhead budget switches GPU tracing. It precedes the regions and launches after it.
    Tracing(TracingSwitch),
    /// A launch whose work had not finished when the profile ended.
    Unfinished(Arc<Launch>),
    /// A profile ends.
    Conclusion(Conclusion),
}

/// How a profile ended, and what is missing from it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Conclusion {
    /// The profiled process.
    pub process: Arc<Process>,
    /// The last moment recorded.
    pub end: Timestamp,
    /// Why it ends there.
    pub ending: Ending,
    /// Whether the profile's beginning is missing, as in a flight recorder's save.
    pub starts_late: bool,
    /// Whether a filter or a selection left out some of a device's work.
    pub is_filtered: bool,
    /// What an overhead budget measured, from the profile's beginning.
    pub overhead: Option<Overhead>,
    /// What was lost while recording, from the profile's beginning.
    pub losses: Losses,
    /// The profiler's notices, such as why no GPU was traced.
    pub notices: Vec<String>,
    /// The byte ranges of the input that could not be read.
    pub damage: Vec<Damage>,
}

/// Why a profile's events end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The profile was finished.
    #[default]
    Finished,
    /// A flight recorder saved it, and kept recording.
    Saved,
    /// It continues in another file.
    Rotated,
    /// The process died or is still running, or the file is truncated.
    CutShort,
}

impl Ending {
    /// Its name in JSON and CSV, which must stay the same if the variant is renamed.
    #[doc(hidden)]
    pub const fn key(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Saved => "saved",
            Self::Rotated => "rotated",
            Self::CutShort => "cut_short",
        }
    }
}

/// A byte range of an input that could not be read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Damage {
    /// Where it begins, in bytes.
    pub offset: u64,
    /// Its length in bytes.
    pub length: u64,
}
