//! Renders sheets as sortable, searchable HTML tables of bounded size.

use maud::{Markup, PreEscaped, Render, html};
use rocprof_core::text::{self, OneLine};

use crate::sheet::{Cell, Column, MAX_INDENT, Sheet};

/// A text is cut to this many characters.
const TEXT_LIMIT: usize = 600;
/// Cells longer than this many characters are collapsed.
const FOLD: usize = 90;
/// A table is truncated if its rows average more, which keeps the page under 5 MB.
const BYTES_PER_ROW: usize = 650;

/// Untrusted text, rendered with its control characters escaped.
pub(super) struct Text<'a>(pub(super) &'a str);

impl Render for Text<'_> {
    fn render_to(&self, page: &mut String) {
        OneLine::cut(self.0, TEXT_LIMIT).to_string().render_to(page);
    }
}

/// The first `limit` rows of `sheet`, or nothing if it has none.
pub(super) fn table(label: &str, sheet: &Sheet, limit: usize) -> Markup {
    part_of_table(label, sheet, limit, sheet.len())
}

/// As [`table`], for a `sheet` that holds only some of `all` rows.
pub(super) fn part_of_table(label: &str, sheet: &Sheet, limit: usize, all: usize) -> Markup {
    let mut columns = sheet.shown();
    // Names come last on a terminal, but first here, where they can wrap.
    let is_name = |it: &Column| matches!(it.key, "name" | "path" | "device" | "value");
    columns.sort_by_key(|column| !is_name(column));
    let is_numeric: Vec<_> = columns.iter().map(|column| column.is_numeric()).collect();

    let (mut rows, mut shown) = (String::new(), 0);
    while shown < sheet.len().min(limit) && rows.len() < limit * BYTES_PER_ROW {
        let cells = columns.iter().map(|column| &column.cells[shown]);
        rows += &row(cells.zip(&is_numeric).collect()).into_string();
        shown += 1;
    }
    html! {
        @if shown > 0 {
            div.scroll tabindex="0" role="region" aria-label=(label) {
                table {
                    thead { tr {
                        @for (column, &is_numeric) in columns.iter().zip(&is_numeric) {
                            th.number[is_numeric] scope="col" {
                                button type="button" { (column.heading) }
                            }
                        }
                    } }
                    tbody { (PreEscaped(rows)) }
                }
            }
            p.matches.aside role="status" {}
            @if shown < all {
                p.aside { "… and " (text::count((all - shown) as u64)) " more, which the command's other outputs include." }
            }
        }
    }
}

fn row(cells: Vec<(&Cell, &bool)>) -> Markup {
    let depth = cells.iter().find_map(|(cell, _)| match cell {
        Cell::Branch { depth, .. } => Some(*depth),
        _ => None,
    });
    html! {
        tr data-depth=[depth] {
            @for (cell, &is_numeric) in cells {
                @match cell {
                    Cell::Branch { depth, name, .. } => {
                        td.branch style={ "--depth:" (MAX_INDENT.min(*depth)) } { (folded(name)) }
                    }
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
}

fn folded(text: &str) -> Markup {
    html! {
        @match text.char_indices().nth(FOLD) {
            None => (Text(text)),
            Some((fold, _)) => details { summary { (Text(&text[..fold])) } (Text(&text[fold..])) },
        }
    }
}
