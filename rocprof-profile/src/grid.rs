//! Columns for a terminal.

/// One column of a table.
#[derive(Debug)]
pub struct Column {
    /// From the heading down.
    pub cells: Vec<String>,
    /// Numbers are aligned to the right, and text to the left.
    pub is_numeric: bool,
}

impl Column {
    fn padded(&self) -> Vec<String> {
        let widths = self.cells.iter().map(|cell| cell.chars().count());
        let width = widths.max().unwrap_or(0);
        let pad = |cell: &String| match self.is_numeric {
            true => format!("{cell:>width$}"),
            false => format!("{cell:width$}"),
        };
        self.cells.iter().map(pad).collect()
    }
}

/// Sets columns of one length side by side, and says how many `more` rows were left out. No line
/// break follows the last line.
pub fn join(columns: impl IntoIterator<Item = Column>, more: usize) -> String {
    let columns: Vec<_> = columns.into_iter().map(|it| it.padded()).collect();
    let line = |row: usize| {
        let cells: Vec<&str> = columns.iter().map(|column| &*column[row]).collect();
        cells.join("  ").trim_end().to_owned()
    };
    let mut lines: Vec<_> = (0..columns.first().map_or(0, Vec::len)).map(line).collect();
    if more > 0 {
        lines.push(format!(
            "… and {} more",
            rocprof_core::text::count(more as u64)
        ));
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

/// Rows of numbers that end in a name, which can be long there and push nothing away.
pub fn named_rows<const N: usize>(rows: &[[String; N]]) -> String {
    join(columns(rows, N - 1), 0)
}
