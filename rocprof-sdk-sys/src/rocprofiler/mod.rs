//! AMD's rocprofiler-sdk from 0.4 (ROCm 6.2) on, and the runtimes' tables that it hands to tools.
//!
//! A tool [opens](Sdk::open) the library and [registers](Sdk::register) once. Only then can it
//! create contexts, ask for [`Record`]s and watch for [`Table`]s. Afterwards it starts and stops
//! its contexts.

#[macro_use]
mod declare;

pub mod abi;
pub mod copies;
pub mod hip;
pub mod hip_graphs;
pub mod hsa;
pub mod queues;
pub mod roctx;

mod buffer;
mod configure;
mod counters;
mod driver;
mod driver_abi;
mod environment;
mod kind;
mod pc_sampling;
mod record;
mod sdk;
mod setup;
mod signals;
mod signatures;
mod table;
mod teardown;
mod thread_trace;

#[cfg(test)]
mod tests;

pub use buffer::Buffer;
pub use configure::{ConfigureArgs, RuntimeTables, is_in_tool_setup};
pub use counters::{Config, CounterHooks, CounterInfo, Counters};
pub use driver::{DriverEvent, EventInfo, Pages};
pub use environment::{SDK_PATH, SETS_SDK_PATH, restore_environment, set_until_hsa_starts};
pub use kind::Kind;
pub use pc_sampling::{PcSample, SamplingConfiguration};
pub use record::{Payload, Phase, Record};
pub use sdk::{Context, Sdk};
pub use setup::{REGISTER_FILE_NAME, Setup, Table, propagate_earlier_tables};
pub use signals::run_on_completion_thread;
pub use table::is_own_call;
pub use thread_trace::{TraceHooks, TraceParameters};
