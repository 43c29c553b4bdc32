//! The tables of a framework's operators and modules.

use std::time::Duration;

use maud::{Markup, html};
use rocprof_profile::{By, Row, Summary};

use super::table::table;
use crate::sheet::{Cell, Sheet};

const ROWS: usize = 300;

pub(super) fn section(summary: &Summary, by: By) -> Option<Markup> {
    let (heading, label) = match by {
        By::Module => ("Module", "Modules"),
        _ => ("Operator", "Operators"),
    };
    let shapes = sheet(summary.rows(By::Shape), heading);
    (!summary.rows(by).is_empty()).then(|| {
        html! {
            p.aside { "These times cover the whole run. " (by.legend().unwrap_or_default()) }
            (table(label, &sheet(summary.rows(by), heading), ROWS))
            @if by == By::Operator && shapes.len() > 0 {
                h3 { "By shapes" }
                (table("Operators by shapes", &shapes, ROWS))
            }
        }
    })
}

fn sheet(rows: &[Row], heading: &'static str) -> Sheet {
    let time = |time: Duration| Cell::time(time).when(!time.is_zero());
    let on_gpu = |row: &Row, total| time(total).with_accuracy(row.accuracy());
    let has_kernels = rows.iter().any(|row| row.kernels > 0);
    Sheet::of(rows)
        .column(heading, "name", |row| Cell::text(&row.name))
        .column("Calls", "calls", |row| {
            Cell::Count(row.calls()).when(row.calls() > 0)
        })
        .column("Kernels", "kernels", |row| {
            Cell::Count(row.kernels)
                .with_accuracy(row.accuracy())
                .when(has_kernels)
        })
        .column("GPU time", "gpu_ns", |row| on_gpu(row, row.gpu_time))
        .column("Share", "percent", |row| {
            Cell::Share(row.percentage / 100.0).when(has_kernels)
        })
        .column("Own", "own_gpu_ns", |row| on_gpu(row, row.own_gpu_time))
        .column("Forward", "forward_ns", |row| {
            on_gpu(row, row.forward.gpu_time)
        })
        .column("Forward rate", "forward_rate", |row| {
            Cell::amount(row.forward.flops_per_second(), "FLOP/s")
        })
        .column("Backward", "backward_ns", |row| {
            on_gpu(row, row.backward.gpu_time)
        })
        .column("Backward rate", "backward_rate", |row| {
            Cell::amount(row.backward.flops_per_second(), "FLOP/s")
        })
        .column("Host time", "host_ns", |row| {
            time(row.total().saturating_add(row.backward.host_time))
        })
        .column("Shapes", "shapes", |row| {
            row.group.clone().map_or(Cell::Empty, Cell::Text)
        })
        .sheet
}
