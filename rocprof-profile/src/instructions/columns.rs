use std::fmt;

use crate::text::{self, OneLine};

/// Longer text is cut in a table.
const TEXT_LIMIT: usize = 100;

/// Prints the first `limit` rows: `numbers` columns to the right, then texts. An empty column is
/// left out.
pub(super) fn print<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    headings: [&str; N],
    numbers: usize,
    rows: impl ExactSizeIterator<Item = [String; N]>,
    limit: usize,
) -> fmt::Result {
    let more = rows.len().saturating_sub(limit);
    let safe = |row: [String; N]| row.map(|cell| OneLine::cut(&cell, TEXT_LIMIT).to_string());
    let mut lines = vec![headings.map(String::from)];
    lines.extend(rows.take(limit).map(safe));
    let used = (0..N).filter(|&column| lines[1..].iter().any(|line| !line[column].is_empty()));
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let columns: Vec<_> = used
        .map(|column| (column, width(column).unwrap_or(0)))
        .collect();
    for line in &lines {
        let cells = columns
            .iter()
            .map(|&(column, width)| match column < numbers {
                true => format!("{:>width$}", line[column]),
                false => format!("{:width$}", line[column]),
            });
        write!(f, "\n{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    if more > 0 {
        write!(f, "\n… and {} more", text::count(more as u64))?;
    }
    Ok(())
}

pub(super) fn share(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// `kernel.hip:12`, without its folders.
pub(super) fn short_source(source: &str) -> String {
    source.rsplit('/').next().unwrap_or(source).into()
}
