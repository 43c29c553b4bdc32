//! The events of a profile, and the types that they refer to.
//!
//! An [`Event`] refers to long-lived things (a [`Thread`], a [`Kernel`], a [`RegionPath`]) through
//! an `Arc`, so it needs no table beside it, and can be cloned and kept.

mod counter;
mod coverage;
mod device;
mod event;
mod formula;
mod host;
mod instruction;
mod loss;
mod memory;
mod message;
mod region;
mod runtime;
mod time;
mod value;
mod work;

pub use counter::{Aggregation, Counter, DeviceCounters, Dimension, Reading};
pub use coverage::{Overhead, Pause, TracingSwitch};
pub use device::{Agent, AgentKind, CodeObject, Kernel, Stream};
pub use event::{Conclusion, Damage, Ending, Event, ExhaustiveEvent};
pub use formula::{Formula, Operator, Step};
#[doc(hidden)]
pub use host::Membership;
pub use host::{Label, Process, Thread};
pub use instruction::{Piece, Sample, SampledInstruction, Whole};
pub use loss::{Loss, Losses};
#[doc(hidden)]
pub use memory::{Allocator, MemoryAction};
pub use message::{Message, MessageKind, Stage};
pub use region::{
    Attribution, Mark, Outcome, Plot, Region, RegionId, RegionPath, Site, SiteKind, Visit,
};
pub use runtime::{Allocation, Call, CodeObjectChange, Operation};
pub use time::{Timestamp, saturating_nanos};
pub use value::{Argument, Value};
pub use work::{Dispatch, GraphNode, Launch, LaunchKind, Transfer};
