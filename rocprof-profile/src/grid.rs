//! The layout of every table on a terminal.

use rocprof_core::text::count;

/// The spaces between two columns.
const GAP: usize = 2;

/// One column of a table.
#[derive(Debug)]
pub struct Column {
    /// The heading, and then the rows.
    pub cells: Vec<String>,
    /// Numbers are aligned to the right, and text to the left.
    pub is_numeric: bool,
}

/// The side that a cell is aligned to, and the width of its column in characters.
#[derive(Clone, Copy, Debug)]
pub enum Align {
    /// For text.
    Left(usize),
    /// For numbers.
    Right(usize),
}

impl Column {
    /// A column of `cells` under `heading`.
    pub fn new(heading: &str, is_numeric: bool, cells: impl Iterator<Item = String>) -> Self {
        let cells = [heading.to_owned()].into_iter().chain(cells).collect();
        Self { cells, is_numeric }
    }

    fn align(&self) -> Align {
        let widths = self.cells.iter().map(|cell| cell.chars().count());
        let width = widths.max().unwrap_or(0);
        match self.is_numeric {
            true => Align::Right(width),
            false => Align::Left(width),
        }
    }
}

/// One line of a table. It does not end in spaces.
pub fn line<'a>(cells: impl IntoIterator<Item = (&'a str, Align)>) -> String {
    // Spaces are added only before the next cell, as a last column can be very wide.
    let (mut line, mut spaces) = (String::new(), 0);
    for (cell, align) in cells {
        let padding = |width: usize| width.saturating_sub(cell.chars().count());
        let (before, after) = match align {
            Align::Left(width) => (0, padding(width)),
            Align::Right(width) => (padding(width), 0),
        };
        line += &" ".repeat(spaces + before);
        line += cell;
        spaces = after + GAP;
    }
    line.truncate(line.trim_end().len());
    line
}

/// Lays out columns of equal length side by side.
pub fn lines(columns: impl IntoIterator<Item = Column>) -> Vec<String> {
    let columns = Vec::from_iter(columns.into_iter().map(|it| (it.align(), it.cells)));
    let rows = 0..columns.first().map_or(0, |(_, cells)| cells.len());
    let cells = |row: usize| columns.iter().map(move |(align, it)| (&*it[row], *align));
    rows.map(cells).map(line).collect()
}

/// Joins the [`lines`], and adds one for `more` omitted rows. There is no final line break.
pub fn join(columns: impl IntoIterator<Item = Column>, more: usize) -> String {
    let mut lines = lines(columns);
    if more > 0 {
        lines.push(format!("… and {} more", count(more as u64)));
    }
    lines.join("\n")
}

/// The columns of `rows`, the first of which holds the headings. The first `numbers` are numeric.
pub fn columns<const N: usize>(rows: &[[String; N]], numbers: usize) -> [Column; N] {
    std::array::from_fn(|column| Column {
        cells: rows.iter().map(|row| row[column].clone()).collect(),
        is_numeric: column < numbers,
    })
}

/// Lays out rows of numbers that end in a name, where a long one shifts no other column.
pub fn named_rows<const N: usize>(rows: &[[String; N]]) -> String {
    join(columns(rows, N - 1), 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_characters_however_long_a_name_is() {
        let long = "x".repeat(70_000);
        let rows = [
            ["Time", "Kind", "Name"],
            ["1 µs", "a", &long],
            ["5", "", ""],
        ];
        let table = join(columns(&rows.map(|row| row.map(String::from)), 1), 1200);
        let expected = format!("Time  Kind  Name\n1 µs  a     {long}\n   5\n… and 1,200 more");
        assert!(table == expected);
    }
}
