//! What users call, and what rocprof's own C library and command call.

mod macros;
#[cfg(recorder)]
pub(crate) mod private;
pub mod profile;
mod profiler;
#[cfg(feature = "tracing")]
mod tracing_layer;

pub use self::profiler::Profiler;
#[cfg(feature = "tracing")]
pub use self::tracing_layer::TracingLayer;
