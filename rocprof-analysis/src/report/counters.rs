//! The counters section. Up to a few processes get a table each, as they may be separate runs.

use maud::{Markup, html};
use rocprof_core::Error;
use rocprof_core::model::Aggregation;
use rocprof_core::text::counted;
use rocprof_profile::{By, CounterRow, CounterTotal, ShortNames, Summary};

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

    let kernels = summaries
        .iter()
        .chain([&analysis.summary])
        .flat_map(|it| it.rows(By::Kernel));
    let short_names = ShortNames::new(kernels.map(|row| &*row.name));
    let roofline = roofline(&analysis.summary, &summaries, &short_names);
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
            (table("Counters", &sheet(summary.counters(), &short_names), ROWS))
        }
    }))
}

fn title(summary: &Summary) -> String {
    match summary.runs() {
        [run] => run.process().to_string(),
        runs => counted(runs.len() as u64, "process", "processes"),
    }
}

fn sheet(rows: &[CounterRow], short_names: &ShortNames<'_>) -> Sheet {
    let has_regions = rows.iter().any(|row| row.by == By::Region);
    Sheet::of(rows)
        .column("Name", "name", |row| match row.by {
            By::Kernel => Cell::kernel(&row.name, short_names),
            _ => Cell::text(&row.name),
        })
        .column("Of", "scope", |row| {
            Cell::text(row.by.key()).when(has_regions)
        })
        .column("Counter", "counter", |row| Cell::text(row.counter()))
        .column("Total", "total", |row| {
            sum(&row.values).map_or(Cell::Empty, Cell::Number)
        })
        .column("Mean per kernel", "mean", |row| {
            Cell::Number(row.values.mean())
        })
        .column("Min", "min", |row| Cell::Number(row.values.min()))
        .column("Max", "max", |row| Cell::Number(row.values.max()))
        .column("Kernels counted", "readings", |row| {
            Cell::Count(row.values.readings())
        })
        .column("Kernels run", "dispatches", |row| {
            Cell::Count(row.dispatches)
        })
        .sheet
}

/// The total, unless the counter is a ratio, whose value over all readings is just its mean.
fn sum(values: &CounterTotal) -> Option<f64> {
    let is_sum = matches!(values.counter().aggregation, Aggregation::Sum);
    let grows = |total: &f64| (total - values.mean()).abs() > 1e-6 * total.abs();
    values.total().filter(|total| is_sum || grows(total))
}
