//! What one thread can record. Past a limit, a marker is cut or dropped, and counted.

pub(crate) use crate::marker::limits::{MAX_ARGUMENTS, MAX_DEPTH, MAX_TEXT_LEN};

/// A smaller buffer could not hold the largest marker beside its reserves.
pub(crate) const MIN_BUFFER_SIZE: usize = 256 << 10;
/// A larger buffer is taken for a mistake.
pub(crate) const MAX_BUFFER_SIZE: u64 = 4 << 30;
/// What a flight recorder keeps at most, unless `keep_size` is set.
pub(crate) const DEFAULT_WINDOW_SIZE: u64 = 256 << 20;
/// Tasks open at once in the process.
pub(crate) const MAX_OPEN_TASKS: usize = 1 << 18;

/// The longest start of `text` that fits in `len` bytes.
pub(crate) fn cut(text: &str, len: usize) -> &str {
    if text.len() <= len {
        return text;
    }
    (0..=len)
        .rev()
        .find_map(|len| text.get(..len))
        .unwrap_or_default()
}
