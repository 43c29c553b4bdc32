//! The instructions that PC samples and thread traces found hottest.

use std::cmp::Reverse;

use maud::{Markup, html};
use rocprof_core::Error;
use rocprof_core::text::plural;
use rocprof_profile::{Profile, SampleRow, Samples, SamplesBy, TraceReport};
use rocprof_trace::Decoder;

use super::list;
use super::table::{Text, table};
use crate::analysis::Analysis;
use crate::sheet::{Cell, Sheet};

const ROWS: usize = 50;
/// Decoding is slow, so the report shows only this many traces.
const TRACES: usize = 4;
const NOTES: usize = 10;

pub(super) fn section(profile: &Profile, analysis: &Analysis<'_>) -> Result<Option<Markup>, Error> {
    let totals = || analysis.all_runs.iter().map(|run| &run.totals);
    let has_samples = totals().any(|totals| totals.pc_samples > 0);
    let samples = has_samples.then(|| profile.samples()).transpose()?;
    let traces = match totals().any(|totals| totals.thread_traces > 0) {
        true => profile.thread_traces(None)?,
        // rocprofv3 puts raw traces beside its tables. Most inputs have none.
        false => rocprof_trace::read_folder(profile.path()).unwrap_or_default(),
    };
    if samples.is_none() && traces.is_empty() {
        return Ok(None);
    }
    let (more, decoder) = (traces.len().saturating_sub(TRACES), Decoder::new());
    let reports = traces.into_iter().take(TRACES);
    Ok(Some(html! {
        @if let Some(samples) = &samples {
            h3 { (plural(samples.total(), "PC sample")) }
            (table("Samples by instruction", &sampled(samples), ROWS))
        }
        @for report in reports.map(|trace| TraceReport::new(trace, &decoder)) {
            h3 { "Thread trace of " (Text(&report.title())) }
            (table("Traced instructions", &traced(&report), ROWS))
            (list(&report.notes(), NOTES))
        }
        @if more > 0 {
            p.aside { "… and " (more) " more, which " code { "rocprof-rs att" } " shows." }
        }
    }))
}

fn filled(text: &str) -> Cell {
    Cell::text(text).when(!text.is_empty())
}

fn sampled(samples: &Samples) -> Sheet {
    Sheet::of(samples.rows(SamplesBy::Instruction))
        .column("Samples", "samples", |row| Cell::Count(row.samples))
        .column("Share", "percent", |row| {
            Cell::share(row.samples, samples.total())
        })
        .column("Instruction", "instruction", |row| filled(&row.name))
        .column("Address", "address", |row| filled(&row.address))
        .column("Source", "source", |row| filled(&row.source))
        .column("Main stall", "stall", |row: &SampleRow| {
            filled(row.main_stall().map_or("", |(reason, _)| reason))
        })
        .sheet
}

fn traced(report: &TraceReport) -> Sheet {
    let mut hottest: Vec<_> = report.listing.instructions().collect();
    hottest.retain(|instruction| instruction.cost.hits > 0);
    hottest.sort_by_key(|instruction| Reverse(instruction.cost.latency));
    let latency = report.total().latency;
    Sheet::of(&hottest)
        .column("Cycles", "latency", |it| Cell::Count(it.cost.latency))
        .column("Share", "percent", |it| {
            Cell::share(it.cost.latency, latency)
        })
        .column("Stalled", "stall", |it| Cell::Count(it.cost.stall))
        .column("Idle", "idle", |it| Cell::Count(it.cost.idle))
        .column("Hits", "hits", |it| Cell::Count(it.cost.hits))
        .column("Instruction", "instruction", |it| filled(&it.text))
        .column("Address", "address", |it| {
            Cell::Text(format!("{:#x}", it.address.vaddr))
        })
        .column("Source", "source", |it| {
            it.source.as_ref().map_or(Cell::Empty, Cell::text)
        })
        .sheet
}
