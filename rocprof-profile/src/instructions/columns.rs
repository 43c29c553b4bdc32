use std::fmt;

use rocprof_core::text::OneLine;

use crate::grid::{self, Column};

/// Longer text is cut in a table.
const TEXT_LIMIT: usize = 100;

/// Prints the first `limit` rows under the comma-separated `headings`, without empty columns.
pub(super) fn print<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    headings: &str,
    numbers: usize,
    rows: impl ExactSizeIterator<Item = [String; N]>,
    limit: usize,
) -> fmt::Result {
    let more = rows.len().saturating_sub(limit);
    let safe = |row: [String; N]| row.map(|cell| OneLine::cut(&cell, TEXT_LIMIT).to_string());
    let mut headings = headings.split(',').map(String::from);
    let mut lines = vec![std::array::from_fn(|_| headings.next().unwrap_or_default())];
    lines.extend(rows.take(limit).map(safe));
    let is_used = |column: &Column| column.cells[1..].iter().any(|cell| !cell.is_empty());
    let used = grid::columns(&lines, numbers).into_iter().filter(is_used);
    write!(f, "\n{}", grid::join(used, more))
}

pub(super) fn share(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// `kernel.hip:12`, without its folders.
pub(super) fn short_source(source: &str) -> String {
    source.rsplit('/').next().unwrap_or(source).into()
}
