//! The capture: rocprof's own file format. `docs/capture-format.md` specifies it.
//!
//! A capture is a series of segments, each readable alone. A segment is a run of checksummed
//! blocks, and a block a run of records.

mod block;
mod read;
mod record;
#[cfg(test)]
mod tests;
mod wire;
mod write;

pub use block::{TRAILER_LEN, ends_in_trailer, is_capture, trailer};
pub use read::Reader;
pub use write::{Block, SiteHandle, ThreadWriter, Writer};

/// The major version of the format that this release writes and reads.
pub const FORMAT_VERSION: u8 = 1;
