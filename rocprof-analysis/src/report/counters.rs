//! The counters section. Up to a few processes get a table each, as they may be separate runs.

use maud::{Markup, html};
use rocprof_core::Error;
use rocprof_core::text::counted;
use rocprof_profile::{By, CounterRow, Summary};

use super::roofline::roofline;
use super::table::{Text, table};
use crate::analysis::Analysis;
use crate::run_set::RunSet;
use crate::sheet::{Cell, Sheet};

/// More processes than this are treated as one job, and are added up.
const MAX_SEPARATE: usize = 6;
const ROWS: usize = 300;

pub(super) fn section(analysis: &Analysis<'_>) -> Result<Option<Markup>, Error> {
    let runs = analysis.all_runs.iter().enumerate();
    let runs = runs.filter(|(_, run)| run.totals.counted_dispatches > 0);
    let indices: Vec<_> = runs.map(|(index, _)| index).collect();
    let is_job = indices.len() > MAX_SEPARATE;
    let together = if is_job { indices.len() } else { 1 };
    let summarise = |indices: &[usize]| match indices.len() == analysis.all_runs.len() {
        true => Ok(analysis.summary.clone()),
        false => RunSet::only(analysis.profile(), indices.to_vec()).summary(),
    };
    let summaries = indices.chunks(together).map(summarise);
    let summaries = summaries.collect::<Result<Vec<_>, _>>()?;

    let roofline = roofline(&analysis.summary, &summaries);
    if roofline.is_none() && summaries.is_empty() {
        return Ok(None);
    }
    Ok(Some(html! {
        @if let Some(roofline) = roofline {
            (roofline)
        } @else {
            p.aside {
                "There is no roofline: it needs the counters of the preset " code { "roofline" }
                ", or the " code { "flops" } " and " code { "bytes" } " of "
                code { "#[profile_kernel]" } "."
            }
        }
        @for summary in &summaries {
            h3 { "Counted in " (Text(&title(summary))) }
            (table("Counters", &sheet(summary.counters()), ROWS))
        }
    }))
}

fn title(summary: &Summary) -> String {
    match summary.runs() {
        [run] => run.process().to_string(),
        runs => counted(runs.len() as u64, "process", "processes"),
    }
}

fn sheet(rows: &[CounterRow]) -> Sheet {
    let has_regions = rows.iter().any(|row| row.by == By::Region);
    Sheet::of(rows)
        .column("Name", "name", |row| Cell::text(&row.name))
        .column("Of", "scope", |row| {
            Cell::text(row.by.key()).when(has_regions)
        })
        .column("Counter", "counter", |row| Cell::text(row.counter()))
        .column("Total", "total", |row| {
            row.values.total().map_or(Cell::Empty, Cell::Number)
        })
        .column("Mean", "mean", |row| Cell::Number(row.values.mean()))
        .column("Min", "min", |row| Cell::Number(row.values.min()))
        .column("Max", "max", |row| Cell::Number(row.values.max()))
        .column("Counted", "readings", |row| {
            Cell::Count(row.values.readings())
        })
        .column("Kernels", "dispatches", |row| Cell::Count(row.dispatches))
        .sheet
}
