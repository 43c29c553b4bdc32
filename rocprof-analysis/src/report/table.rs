//! Renders sheets as sortable, searchable HTML tables of bounded size.

use maud::{Markup, PreEscaped, Render, html};
use rocprof_core::text::{self, OneLine};

use crate::sheet::{Cell, Column, MAX_INDENT, Sheet};

/// A text is cut to this many characters.
const TEXT_LIMIT: usize = 600;
/// A kernel's whole name is cut to this many. Those of template libraries reach several thousand.
const WHOLE_NAME_LIMIT: usize = 20_000;
/// Cells longer than this many characters are collapsed.
const FOLD: usize = 90;
/// A table is truncated if its rows average more, which keeps the page under 5 MB.
const BYTES_PER_ROW: usize = 650;
/// The same, for rows with whole names.
const BYTES_PER_KERNEL: usize = 2000;
/// The keys of the columns that can name a row, the best first.
const NAMES: [&str; 7] = [
    "name",
    "path",
    "instruction",
    "call_number",
    "title",
    "region",
    "device",
];

/// Untrusted text, rendered with its control characters escaped.
pub(super) struct Text<'a>(pub(super) &'a str);

impl Render for Text<'_> {
    fn render_to(&self, page: &mut String) {
        OneLine::cut(self.0, TEXT_LIMIT).to_string().render_to(page);
    }
}

/// A kernel's short name, which leads to its row in the table of kernels.
pub(super) fn kernel_link(short_name: &str) -> Markup {
    html! { a.kernel href="#kernels" { (Text(short_name)) } }
}

/// The first rows of a sheet. It renders as nothing if there are none.
pub(super) struct Table<'a> {
    label: &'a str,
    sheet: &'a Sheet,
    limit: usize,
    all: usize,
    has_whole_names: bool,
}

/// The first `limit` rows of `sheet`.
pub(super) fn table<'a>(label: &'a str, sheet: &'a Sheet, limit: usize) -> Table<'a> {
    Table {
        label,
        sheet,
        limit,
        all: sheet.len(),
        has_whole_names: false,
    }
}

impl Table<'_> {
    /// For a sheet that holds only some of `all` rows.
    pub(super) fn out_of(self, all: usize) -> Self {
        Self { all, ..self }
    }

    /// Holds the kernels' whole names, which other tables link to.
    pub(super) fn with_whole_names(mut self) -> Self {
        self.has_whole_names = true;
        self
    }

    /// Names come last on a terminal, but first here, where they stay in view.
    fn columns(&self) -> Vec<&Column> {
        let mut columns = self.sheet.shown();
        let position = |key| columns.iter().position(|column| column.key == key);
        if let Some(name) = NAMES.into_iter().find_map(position) {
            columns[..=name].rotate_right(1);
        }
        columns
    }

    fn row(&self, columns: &[(&Column, bool)], index: usize) -> Markup {
        let depth = columns.iter().find_map(|(it, _)| match it.cells[index] {
            Cell::Branch { depth, .. } => Some(depth),
            _ => None,
        });
        html! {
            tr data-depth=[depth] {
                @for &(column, is_numeric) in columns { (self.cell(&column.cells[index], is_numeric)) }
            }
        }
    }

    fn cell(&self, cell: &Cell, is_numeric: bool) -> Markup {
        html! {
            @match cell {
                Cell::Branch { depth, name, .. } => {
                    td.branch style={ "--depth:" (MAX_INDENT.min(*depth)) } { (folded(name)) }
                }
                Cell::Kernel { short, .. } if !self.has_whole_names => td.text { (kernel_link(short)) },
                Cell::Kernel { short, name } if short == name => td.text { (Text(name)) },
                Cell::Kernel { short, name } => td.text {
                    details.whole {
                        summary { (Text(short)) }
                        code { (OneLine::cut(name, WHOLE_NAME_LIMIT).to_string()) }
                    }
                },
                Cell::Text(text) => td.text { (folded(text)) },
                Cell::Lines(lines) => td.text {
                    @for line in lines { div { (Text(line)) } }
                },
                Cell::Share(share) => {
                    @let percent = cell.to_string();
                    td.share data-v=(format!("{share:.6}")) style={ "--share:" (percent) } { (percent) }
                }
                Cell::Empty if !is_numeric => td.text {},
                _ => td data-v=[cell.number().filter(|it| it.is_finite())] { (cell.to_string()) },
            }
        }
    }
}

impl Render for Table<'_> {
    fn render(&self) -> Markup {
        let columns = Vec::from_iter(self.columns().into_iter().map(|it| (it, it.is_numeric())));
        let bytes = match self.has_whole_names {
            true => self.limit * BYTES_PER_KERNEL,
            false => self.limit * BYTES_PER_ROW,
        };
        let (mut rows, mut shown) = (String::new(), 0);
        while shown < self.sheet.len().min(self.limit) && rows.len() < bytes {
            self.row(&columns, shown).render_to(&mut rows);
            shown += 1;
        }
        html! {
            @if shown > 0 {
                div.scroll tabindex="0" role="region" aria-label=(self.label) {
                    table {
                        thead { tr {
                            @for &(column, is_numeric) in &columns {
                                th.number[is_numeric] scope="col" {
                                    button type="button" { (column.heading) }
                                }
                            }
                        } }
                        tbody { (PreEscaped(rows)) }
                    }
                }
                p.matches.aside {}
                @if shown < self.all {
                    p.aside {
                        "… and " (text::count((self.all - shown) as u64)) " more, which the \
                         command's other outputs include. The search does not cover them."
                    }
                }
            }
        }
    }
}

fn folded(text: &str) -> Markup {
    html! {
        @match text.char_indices().nth(FOLD) {
            None => (Text(text)),
            Some((fold, _)) => details { summary { (Text(&text[..fold])) } (Text(&text[fold..])) },
        }
    }
}
