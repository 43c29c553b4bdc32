//! Writes CSV cells as rocprofv3 does, except that names are always escaped.

use rocprof_core::text::{OneLine, is_terminal_control};

use crate::append::Append;

/// Whether a spreadsheet would run `text` as a formula, ignoring leading apostrophes.
pub(crate) fn looks_like_formula(text: &str) -> bool {
    text.trim_start_matches('\'')
        .starts_with(['=', '+', '-', '@', '\t', '\r', '\n'])
}

pub(crate) fn quoted(text: &str) -> String {
    let mut cell = String::with_capacity(text.len() + 2);
    cell.push('"');
    if looks_like_formula(text) {
        cell.push('\'');
    }
    for character in text.chars() {
        match character {
            '"' => cell.push_str("\"\""),
            '\n' | '\t' => cell.push(character),
            _ if is_terminal_control(character) => cell.extend(character.escape_default()),
            _ => cell.push(character),
        }
    }
    cell.push('"');
    cell
}

/// An escaped cell on one line, quoted only if necessary.
pub fn compact(text: &str) -> String {
    let cell = quoted(&OneLine::new(text).to_string());
    match &cell[1..cell.len() - 1] {
        inner if inner.contains([',', '"', ';']) => cell,
        inner => inner.to_owned(),
    }
}

/// One line, being appended to a buffer.
#[derive(Debug)]
pub struct Line<'a>(pub &'a mut Vec<u8>);

impl Line<'_> {
    /// A cell that is quoted already, or needs no quotes.
    #[inline(always)]
    pub fn cell(self, cell: &str) -> Self {
        self.0.raw(cell).push(b',');
        self
    }

    /// A quoted cell of any text.
    pub fn text(self, text: &str) -> Self {
        self.cell(&quoted(text))
    }

    /// A quoted cell for each text.
    pub fn headings<'h>(self, headings: impl IntoIterator<Item = &'h str>) -> Self {
        headings.into_iter().fold(self, Self::text)
    }

    #[inline(always)]
    pub(crate) fn integer(self, value: impl itoa::Integer) -> Self {
        self.0.integer(value).push(b',');
        self
    }

    pub(crate) fn float(self, value: f64) -> Self {
        match value {
            1.0.. => self.cell(&format!("{value:.6}")),
            _ => self.cell(&scientific(value, 8)),
        }
    }

    pub(crate) fn percentage(self, value: f64) -> Self {
        match value {
            1.0.. => self.cell(&format!("{value:.2}")),
            0.01.. => self.cell(&format!("{value:.4}")),
            _ => self.cell(&scientific(value, 3)),
        }
    }

    /// Ends the line.
    #[inline]
    pub fn end(self) {
        self.0.pop();
        self.0.push(b'\n');
    }
}

/// As C prints it, with a signed exponent of two digits.
fn scientific(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$e}");
    let parts = text.split_once('e');
    match parts.and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_rocprofv3s_digits() {
        let mut out = Vec::new();
        let line = Line(&mut out).float(20046.0).float(0.0).float(0.5);
        line.percentage(88.594)
            .percentage(0.01234)
            .percentage(0.001234)
            .end();
        let expected = "20046.000000,0.00000000e+00,5.00000000e-01,88.59,0.0123,1.234e-03\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }

    #[test]
    fn a_compact_cell_is_quoted_only_where_a_spreadsheet_would_split_it() {
        let cells = ["", "a b", "a;b", "-\"a\"", "=1", "a\n\x1b"].map(compact);
        assert_eq!(
            cells,
            [
                "",
                "a b",
                "\"a;b\"",
                "\"'-\"\"a\"\"\"",
                "'=1",
                "a\\n\\u{1b}"
            ]
        );
    }

    #[test]
    fn names_stay_text() {
        assert_eq!(quoted("a,\"b\"\nc"), "\"a,\"\"b\"\"\nc\"");
        assert_eq!(quoted("=1+1"), "\"'=1+1\"");
        assert_eq!(quoted("'@a"), "\"''@a\"");
        assert_eq!(quoted("'a\x1b[2J"), "\"'a\\u{1b}[2J\"");
    }
}
