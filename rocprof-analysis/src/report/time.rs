//! Where the time went: regions and their tails, kernels, copies and calls.

use maud::{Markup, html};
use rocprof_core::Error;
use rocprof_profile::{By, Row, Summary};

use super::table::{Text, part_of_table, table};
use crate::analysis::Analysis;
use crate::sheet::{Cell, Sheet};

const PATHS: usize = 1000;
const TAILS: usize = 5;
const KERNELS: usize = 500;
const OPERATIONS: usize = 100;

pub(super) fn regions(analysis: &Analysis<'_>) -> Result<Option<Markup>, Error> {
    let summary = &analysis.summary;
    if summary.totals().regions == 0 {
        return Ok(None);
    }
    let ((tree, paths), tails) = (analysis.tree(PATHS), analysis.longest_tails(TAILS)?);
    Ok(Some(html! {
        p.aside {
            "Own time leaves out nested regions. The GPU's columns include them: busy time counts \
             overlapping kernels once, and the wait is the mean from a launch to its start."
        }
        (part_of_table("The region tree", &tree, PATHS, paths))
        @if !tails.is_empty() { h3 { "The slowest instances" } }
        @for tail in &tails {
            @let instances = tail.instances(summary.runs().len() > 1);
            details.tail {
                summary { span.subject { (Text(&tail.title)) } " " span.aside { (tail.overview()) } }
                (table("The slowest instances", &instances, OPERATIONS))
            }
        }
    }))
}

pub(super) fn kernels(summary: &Summary) -> Option<Markup> {
    let [kernels, copies, calls] = [
        (By::Kernel, "Kernel"),
        (By::Copy, "Copy"),
        (By::Api, "Function"),
    ]
    .map(|(by, heading)| statistics(summary.rows(by), heading));
    (kernels.len() + copies.len() + calls.len() > 0).then(|| {
        html! {
            @if kernels.len() == 0 { p { "No kernels." } }
            (table("Kernels", &kernels, KERNELS))
            @if copies.len() > 0 { h3 { "Copies" } (table("Copies", &copies, OPERATIONS)) }
            @if calls.len() > 0 { h3 { "API calls" } (table("API calls", &calls, OPERATIONS)) }
        }
    })
}

fn statistics(rows: &[Row], heading: &'static str) -> Sheet {
    Sheet::of(rows)
        .column(heading, "name", |row| Cell::text(&row.name))
        .column("Group", "group", |row| {
            row.group.clone().map_or(Cell::Empty, Cell::Text)
        })
        .column("Calls", "calls", |row| Cell::Count(row.calls()))
        .column("Time", "total_ns", |row| Cell::time(row.total()))
        .column("Share", "percent", |row| {
            Cell::Share(row.percentage / 100.0)
        })
        .column("Mean", "mean_ns", |row| {
            Cell::Nanos(row.durations.mean_nanos().round() as u64)
        })
        .column("Min", "min_ns", |row| Cell::time(row.durations.min()))
        .column("Max", "max_ns", |row| Cell::time(row.durations.max()))
        .column("Bytes", "bytes", |row| {
            Cell::amount(row.bytes.map(|bytes| bytes as f64), "B")
        })
        .column("Rate", "bytes_per_second", |row| {
            Cell::amount(row.bytes_per_second(), "B/s")
        })
        .sheet
}
