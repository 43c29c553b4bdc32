//! A grid of cells, each as dark as its value is high.

use std::fmt::Write;

use maud::{Markup, html};

/// How many shades there are. Each is one path, which keeps a large grid small.
const SHADES: usize = 12;
/// A larger grid has a tooltip for each row, and not for each cell.
const MAX_TOOLTIPS: usize = 4096;
/// A grid with no more rows and columns has its values written in it.
const MAX_WRITTEN: usize = 8;
const MAX_LABELS: usize = 8;

pub(super) struct HeatMap<'a> {
    /// By row, and then by column. `None` is left blank.
    pub(super) cells: Vec<Vec<Option<f64>>>,
    pub(super) title: &'a str,
    /// What the rows and the columns are.
    pub(super) axes: [&'a str; 2],
    /// A row's or a column's short label, and its full name.
    pub(super) row: &'a dyn Fn(usize) -> [String; 2],
    pub(super) column: &'a dyn Fn(usize) -> [String; 2],
    pub(super) format: &'a dyn Fn(f64) -> String,
    pub(super) is_square: bool,
    /// Whether the shades follow the values' logarithms.
    pub(super) is_logarithmic: bool,
}

impl HeatMap<'_> {
    pub(super) fn render(&self) -> Markup {
        let (height, width) = (self.cells.len(), self.cells.first().map_or(0, Vec::len));
        let values = || self.filled().map(|(_, _, value)| value);
        let (Some(least), Some(most)) = (values().reduce(f64::min), values().reduce(f64::max))
        else {
            return html! {};
        };
        // Values that hardly differ must not look far apart.
        let least = least.min(0.8 * most);
        let scale = |value: f64| {
            if self.is_logarithmic {
                value.ln_1p()
            } else {
                value
            }
        };
        let shade = |value: f64| {
            let share = (scale(value) - scale(least)) / (scale(most) - scale(least));
            ((share * SHADES as f64) as usize).min(SHADES - 1)
        };
        let mut paths = vec![String::new(); SHADES];
        for (row, column, value) in self.filled() {
            let _ = write!(paths[shade(value)], "M{column} {row}h1v1h-1z");
        }
        let opacity =
            |shade: usize| format!("{:.2}", 0.12 + 0.88 * shade as f64 / (SHADES - 1) as f64);
        let grid = format!("--rows:{height};--columns:{width}");
        html! {
            figure.heat.square[self.is_square] style=(grid) {
                figcaption.legend {
                    b { (self.title) }
                    span.ramp { ((self.format)(least)) " " i {} " " ((self.format)(most)) }
                }
                p.axis.upright { (self.axes[0]) }
                div.labels.down { (labels(height, self.row)) }
                div.cells {
                    svg viewBox={ "0 0 " (width) " " (height) } preserveAspectRatio="none" role="img" aria-label=(self.title) {
                        @for (shade, path) in paths.iter().enumerate().filter(|it| !it.1.is_empty()) {
                            path.kernels fill-opacity=(opacity(shade)) d=(path) {}
                        }
                        (self.tooltips(width))
                    }
                    @for (row, column, value) in self.filled().filter(|_| width.max(height) <= MAX_WRITTEN) {
                        span.strong[shade(value) > SHADES / 2] style={ "grid-area:" (row + 1) "/" (column + 1) } { ((self.format)(value)) }
                    }
                }
                div.labels.across { (labels(width, self.column)) }
                p.axis.across { (self.axes[1]) }
            }
        }
    }

    fn filled(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let rows = self.cells.iter().enumerate();
        rows.flat_map(|(row, cells)| {
            (cells.iter().enumerate()).filter_map(move |(column, it)| Some((row, column, (*it)?)))
        })
    }

    fn tooltips(&self, width: usize) -> Markup {
        let text = |(row, column, value): (usize, usize, f64)| {
            format!(
                "{}, {}: {}",
                (self.row)(row)[1],
                (self.column)(column)[1],
                (self.format)(value)
            )
        };
        let cells = Vec::from_iter(self.filled());
        let highest = cells
            .chunk_by(|a, b| a.0 == b.0)
            .filter_map(|row| row.iter().max_by(|a, b| a.2.total_cmp(&b.2)));
        html! {
            @if cells.len() <= MAX_TOOLTIPS {
                @for &cell in &cells { rect.reading x=(cell.1) y=(cell.0) width="1" height="1" { title { (text(cell)) } } }
            } @else {
                @for &cell in highest { rect.reading y=(cell.0) width=(width) height="1" { title { "The highest of this row. " (text(cell)) } } }
            }
        }
    }
}

/// Each is placed at the middle of its row or column.
fn labels(len: usize, name: &dyn Fn(usize) -> [String; 2]) -> Markup {
    html! {
        @for nth in (0..len).step_by(len.div_ceil(MAX_LABELS).max(1)) {
            span style=(format!("--at:{:.2}%", 100.0 * (nth as f64 + 0.5) / len as f64)) { (name(nth)[0]) }
        }
    }
}
