//! What one thread can record. Past a limit, a marker is cut or dropped, and counted.

/// False where markers are compiled out: by the `disable` feature, or on a target with no recorder.
pub const ENABLED: bool = cfg!(all(
    target_os = "linux",
    target_env = "gnu",
    target_pointer_width = "64",
    not(feature = "disable")
));

/// Regions, polls and entered contexts open at once on one thread.
pub const MAX_DEPTH: usize = 1024;
/// Bytes in a run-time name, an argument's name, or a text argument.
pub const MAX_TEXT_LEN: usize = 1024;
/// Arguments of one region or mark.
pub const MAX_ARGUMENTS: usize = 32;
