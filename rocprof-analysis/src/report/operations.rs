//! The statistics of kernels, copies and API calls.

use maud::{Markup, html};
use rocprof_profile::{By, Row, Summary};

use super::table::table;
use crate::analysis::Analysis;
use crate::sheet::{Cell, Sheet};

const KERNELS: usize = 500;
const OPERATIONS: usize = 100;

pub(super) fn section(analysis: &Analysis<'_>) -> Option<Markup> {
    let (summary, short_names) = (&analysis.summary, analysis.short_names());
    let kernels = statistics(summary, By::Kernel, "Kernel", |row| {
        Cell::kernel(&row.name, &short_names)
    });
    let [copies, calls] = [(By::Copy, "Copy"), (By::Api, "Function")]
        .map(|(by, heading)| statistics(summary, by, heading, |row| Cell::text(&row.name)));
    (kernels.len() + copies.len() + calls.len() > 0).then(|| {
        html! {
            @if kernels.len() == 0 { p { "No kernels." } }
            @if let Some(legend) = analysis.tallies.accuracy().legend() { p.aside { (legend) "." } }
            (table("Kernels", &kernels, KERNELS).with_whole_names())
            @if copies.len() > 0 { h3 { "Copies" } (table("Copies", &copies, OPERATIONS)) }
            @if calls.len() > 0 { h3 { "API calls" } (table("API calls", &calls, OPERATIONS)) }
        }
    })
}

fn statistics(
    summary: &Summary,
    by: By,
    heading: &'static str,
    name: impl Fn(&Row) -> Cell,
) -> Sheet {
    let if_timed = |row: &Row, cell: Cell| cell.when(row.durations.count() > 0);
    Sheet::of(summary.rows(by))
        .column(heading, "name", name)
        .column("Group", "group", |row| {
            row.group.clone().map_or(Cell::Empty, Cell::Text)
        })
        .column("Calls", "calls", |row| {
            Cell::Count(row.calls()).with_accuracy(row.accuracy())
        })
        .column("Total time", "total_ns", |row| {
            Cell::time(row.total()).with_accuracy(row.accuracy())
        })
        .column("Share", "percent", |row| {
            Cell::Share(row.percentage / 100.0)
        })
        .column("Mean", "mean_ns", |row| {
            if_timed(row, Cell::Nanos(row.durations.mean_nanos().round() as u64))
        })
        .column("Min", "min_ns", |row| {
            if_timed(row, Cell::time(row.durations.min()))
        })
        .column("Max", "max_ns", |row| {
            if_timed(row, Cell::time(row.durations.max()))
        })
        .column("Bytes", "bytes", |row| {
            Cell::amount(row.bytes.map(|bytes| bytes as f64), "B").with_accuracy(row.accuracy())
        })
        .column("Mean rate", "bytes_per_second", |row| {
            Cell::amount(row.bytes_per_second(), "B/s")
        })
        .column("Graph", "graph", |row| {
            row.graph.map_or(Cell::Empty, |it| Cell::text(it.key()))
        })
        .sheet
}
