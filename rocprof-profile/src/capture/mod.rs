//! The capture: rocprof's own file format. `docs/capture-format.md` specifies it.

/// The major version of the format that this release writes and reads.
pub const FORMAT_VERSION: u8 = 1;
