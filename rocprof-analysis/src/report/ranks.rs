//! How a job's ranks differ.

use maud::{Markup, html};

use super::list;
use super::table::{Text, table};
use crate::sheet::{Cell, Sheet};
use crate::{Rank, Ranks, Spread};

const RANKS: usize = 1024;
const SPREADS: usize = 100;
const STRAGGLERS: usize = 5;
const NOTES: usize = 10;

pub(super) fn section(ranks: &Ranks) -> Option<Markup> {
    (!ranks.all.is_empty()).then(|| {
        html! {
            @for straggler in ranks.stragglers.iter().take(STRAGGLERS) {
                p { b { "Straggler: " } (Text(&straggler.to_string())) "." }
            }
            @if ranks.stragglers.is_empty() && (!ranks.spreads.is_empty() || ranks.mpi.is_some()) {
                p { (Text(&ranks.no_straggler_text())) }
            }
            (list(&ranks.notes(), NOTES))
            p.aside { "Time in collectives is waiting, as is a wait that was inferred in an ordinary region. The rest is work." }
            (table("Ranks", &each_rank(&ranks.all), RANKS))
            @if !ranks.spreads.is_empty() {
                h3 { "Where the ranks differ most" }
                p.aside { "A region's time is its own time, without waiting and the regions nested in it." }
                (table("Spread across ranks", &spreads(&ranks.spreads), SPREADS))
            }
        }
    })
}

fn each_rank(ranks: &[Rank]) -> Sheet {
    let if_any = |time: std::time::Duration| Cell::time(time).when(!time.is_zero());
    Sheet::of(ranks)
        .column("Rank", "name", |it| Cell::text(&it.label))
        .column("Host", "host", |it| Cell::text(&it.process.host))
        .column("Length", "duration_ns", |it| Cell::time(it.duration))
        .column("Host work", "host_work_ns", |it| if_any(it.host_work))
        .column("Host wait", "host_wait_ns", |it| if_any(it.host_wait))
        .column("Inferred wait", "inferred_wait_ns", |it| {
            if_any(it.inferred_wait)
        })
        .column("GPU work", "gpu_work_ns", |it| if_any(it.gpu_work))
        .column("GPU wait", "gpu_wait_ns", |it| if_any(it.gpu_wait))
        .column("Note", "note", |it| {
            Cell::text("incomplete, and not compared").when(!it.is_complete)
        })
        .sheet
}

fn spreads(spreads: &[Spread]) -> Sheet {
    Sheet::of(spreads)
        .column("Time of a rank", "name", |it| Cell::Text(it.subject()))
        .column("Min", "min_ns", |it| Cell::time(it.min))
        .column("Median", "median_ns", |it| Cell::time(it.median))
        .column("Max", "max_ns", |it| Cell::time(it.max))
        .column("Max on", "max_label", |it| Cell::text(&it.max_rank))
        .sheet
}
