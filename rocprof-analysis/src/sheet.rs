//! A table that is described once, and shown on a terminal, as CSV, as JSON or on a page.

use std::fmt;
use std::time::Duration;

use rocprof_core::model::saturating_nanos;
use rocprof_core::text::{self, OneLine};
use rocprof_profile::csv_line::Line;
use rocprof_profile::{Accuracy, ShortNames, grid};
use serde_json::{Value, json};

/// Longer text is cut on a terminal.
const TEXT_LIMIT: usize = 120;
/// Deeper rows of a tree are not indented further.
pub(crate) const MAX_INDENT: usize = 24;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cell {
    Empty,
    Count(u64),
    Nanos(u64),
    Bytes(u64),
    Flag(bool),
    /// From 0 to 1.
    Share(f64),
    Number(f64),
    /// A value and its unit, such as `B/s`.
    Amount(f64, &'static str),
    /// A total that is not exact. Tables mark it with a sign.
    Inexact(Accuracy, Box<Self>),
    Text(String),
    Lines(Vec<String>),
    /// A kernel's name. Tables show the short one, and CSV and JSON the whole.
    Kernel {
        short: String,
        name: String,
    },
    /// A tree node. Tables show its indented name, and CSV and JSON its path.
    Branch {
        depth: usize,
        name: String,
        path: String,
    },
}

impl Cell {
    pub(crate) fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub(crate) fn kernel(name: &str, short_names: &ShortNames<'_>) -> Self {
        let (short, name) = (short_names.get(name).into_owned(), name.to_owned());
        Self::Kernel { short, name }
    }

    pub(crate) fn time(duration: Duration) -> Self {
        Self::Nanos(saturating_nanos(duration))
    }

    pub(crate) fn amount(value: Option<f64>, unit: &'static str) -> Self {
        value.map_or(Self::Empty, |value| Self::Amount(value, unit))
    }

    pub(crate) fn share(part: u64, whole: u64) -> Self {
        Self::Share(part as f64 / whole as f64).when(whole > 0)
    }

    pub(crate) fn when(self, applies: bool) -> Self {
        if applies { self } else { Self::Empty }
    }

    pub(crate) fn with_accuracy(self, accuracy: Accuracy) -> Self {
        match accuracy == Accuracy::Exact || self == Self::Empty {
            true => self,
            false => Self::Inexact(accuracy, self.into()),
        }
    }

    pub(crate) fn number(&self) -> Option<f64> {
        match *self {
            Self::Count(value) | Self::Nanos(value) | Self::Bytes(value) => Some(value as f64),
            Self::Share(value) | Self::Number(value) | Self::Amount(value, _) => Some(value),
            Self::Inexact(_, ref total) => total.number(),
            _ => None,
        }
    }

    fn json(&self) -> Value {
        match self {
            Self::Empty => Value::Null,
            Self::Count(value) | Self::Nanos(value) | Self::Bytes(value) => json!(value),
            Self::Flag(flag) => json!(flag),
            Self::Share(share) => json!(100.0 * share),
            Self::Number(value) | Self::Amount(value, _) => json!(value),
            Self::Text(text) | Self::Branch { path: text, .. } => json!(text),
            Self::Inexact(_, total) => total.json(),
            Self::Kernel { name, .. } => json!(name),
            Self::Lines(lines) => json!(lines),
        }
    }
}

/// The human-readable form. Text is not escaped yet.
impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("-"),
            Self::Count(value) => f.write_str(&text::count(*value)),
            Self::Nanos(value) => f.write_str(&text::nanos(*value as f64)),
            Self::Bytes(value @ ..1000) => write!(f, "{value} B"),
            Self::Bytes(value) => f.write_str(&text::amount(*value as f64, "B")),
            Self::Flag(flag) => write!(f, "{flag}"),
            Self::Share(share) => write!(f, "{:.1}%", 100.0 * share),
            Self::Number(value) => f.write_str(&text::quantity(*value)),
            Self::Amount(value, unit) => f.write_str(&text::amount(*value, unit)),
            Self::Text(text) | Self::Branch { name: text, .. } => f.write_str(text),
            Self::Inexact(accuracy, total) => write!(f, "{}{total}", accuracy.sign()),
            Self::Kernel { short, .. } => f.write_str(short),
            Self::Lines(lines) => f.write_str(&lines.join("; ")),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    /// Empty for a column that appears only in CSV and JSON.
    pub(crate) heading: &'static str,
    pub(crate) key: &'static str,
    pub(crate) cells: Vec<Cell>,
}

impl Column {
    pub(crate) fn is_numeric(&self) -> bool {
        self.cells.iter().any(|cell| cell.number().is_some())
    }

    fn for_terminal(&self, rows: usize) -> grid::Column {
        let shown = |cell: &Cell| {
            let indent = match cell {
                Cell::Branch { depth, .. } => "  ".repeat(MAX_INDENT.min(*depth)),
                _ => String::new(),
            };
            format!("{indent}{}", OneLine::cut(&cell.to_string(), TEXT_LIMIT))
        };
        let cells = self.cells.iter().take(rows).map(shown);
        grid::Column::new(self.heading, self.is_numeric(), cells)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Sheet {
    columns: Vec<Column>,
}

/// Builds a sheet, with a row for each item.
pub(crate) struct Rows<'a, T> {
    items: &'a [T],
    pub(crate) sheet: Sheet,
}

impl<T> Rows<'_, T> {
    /// Adds a column, which is called `key` in CSV and JSON.
    pub(crate) fn column(
        mut self,
        heading: &'static str,
        key: &'static str,
        cell: impl Fn(&T) -> Cell,
    ) -> Self {
        let cells = self.items.iter().map(cell).collect();
        self.sheet.columns.push(Column {
            heading,
            key,
            cells,
        });
        self
    }

    /// Adds a column that even CSV and JSON have only if it `applies`.
    pub(crate) fn column_if(
        self,
        applies: bool,
        heading: &'static str,
        key: &'static str,
        cell: impl Fn(&T) -> Cell,
    ) -> Self {
        match applies {
            true => self.column(heading, key, cell),
            false => self,
        }
    }
}

impl Sheet {
    pub(crate) fn of<T>(items: &[T]) -> Rows<'_, T> {
        let sheet = Self::default();
        Rows { items, sheet }
    }

    pub(crate) fn len(&self) -> usize {
        self.columns.first().map_or(0, |column| column.cells.len())
    }

    /// The columns to display: those with a heading and at least one value.
    pub(crate) fn shown(&self) -> Vec<&Column> {
        let is_filled = |column: &Column| column.cells.iter().any(|cell| *cell != Cell::Empty);
        let is_shown = |column: &&Column| !column.heading.is_empty() && is_filled(column);
        self.columns.iter().filter(is_shown).collect()
    }

    /// The first `limit` rows, for a terminal.
    pub(crate) fn table(&self, limit: usize) -> String {
        let rows = self.len().min(limit);
        let columns = self.shown().into_iter().map(|it| it.for_terminal(rows));
        grid::join(columns, self.len() - rows)
    }

    pub(crate) fn csv(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let keys = self.columns.iter().map(|column| column.key);
        Line(&mut out).headings(keys).end();
        for row in 0..self.len() {
            let cells = self.columns.iter().map(|column| &column.cells[row]);
            let line = cells.fold(Line(&mut out), |line, cell| match cell.json() {
                Value::Null => line.cell(""),
                Value::Number(number) => line.cell(&number.to_string()),
                Value::String(text) => line.text(&text),
                _ => line.text(&cell.to_string()),
            });
            line.end();
        }
        out
    }

    pub(crate) fn json(&self) -> Value {
        let object = |row: usize| {
            let member = |column: &Column| (column.key, column.cells[row].json());
            Value::from_iter(self.columns.iter().map(member))
        };
        (0..self.len()).map(object).collect()
    }
}
