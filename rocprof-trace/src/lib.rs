//! Decodes the thread traces of AMD's GPUs (gfx9 to gfx12), with nothing of ROCm installed.
//!
//! The hardware notes when each wave issues an instruction and of what kind, but not its address.
//! The decoder finds that by walking the kernel's code in step with the trace. So a [`Trace`] has
//! two parts: the bytes of each shader engine, and the [`CodeObject`]s that ran.
//!
//! ```no_run
//! use rocprof_trace::{Decoder, Listing};
//!
//! # fn main() -> Result<(), rocprof_trace::Error> {
//! for trace in rocprof_trace::read_folder("att-output")? {
//!     let decoded = Decoder::new().decode(&trace);
//!     for line in Listing::new(&trace, &decoded).instructions() {
//!         println!("{:>8} {}", line.cost.latency, line.text);
//!     }
//! }
//! # Ok(())
//! # }
//! ```

#![forbid(unsafe_code)]

mod bytes;
mod category;
mod code;
mod decode;
mod error;
mod folder;
mod listing;
mod problem;
mod results;
mod trace;

pub use bytes::Bytes;
pub use category::Category;
pub use code::{Address, CodeObject, SourceLine};
pub use decode::Decoder;
pub use error::Error;
pub use folder::read_folder;
pub use listing::{Function, Instruction, Listing};
pub use problem::Problem;
pub use results::{Cost, CounterSample, Decoded, Engine, Occupancy, Slot, Step, Wave, WavePart};
pub use trace::Trace;

/// The `width` bits of `word` from bit `low` up.
const fn bits(word: u64, low: u32, width: u32) -> u64 {
    word >> low & ((1 << width) - 1)
}

fn rocm_path() -> std::path::PathBuf {
    std::env::var_os("ROCM_PATH").map_or("/opt/rocm".into(), Into::into)
}
