//! The top of the page: a few figures, and what to change first.

use maud::{Markup, html};
use rocprof_core::Error;
use rocprof_profile::coverage::Coverage;
use rocprof_profile::{By, Row};

use super::list;
use super::table::Text;
use crate::analysis::Analysis;
use crate::sheet::Cell;
use crate::sweep::device::Device;
use crate::{MpiJob, Ranks};

const LISTED_NOTES: usize = 4;

pub(super) fn key_figures(analysis: &Analysis<'_>, ranks: &Ranks) -> Markup {
    let (summary, totals) = (&analysis.summary, analysis.summary.totals());
    let [busy, observed] = [Device::busy, Device::observed].map(|it| analysis.over_devices(it));
    let kernel_time = summary.rows(By::Kernel).iter();
    let kernel_time: u128 = kernel_time.map(|row| row.total().as_nanos()).sum();
    let kernel_time = Cell::Nanos(kernel_time.try_into().unwrap_or(u64::MAX)).when(kernel_time > 0);
    let accuracy = summary.rows(By::Kernel).iter().map(Row::accuracy).max();
    let kernel_time = kernel_time.with_accuracy(accuracy.unwrap_or_default());
    let sum = |of: fn(&Coverage) -> u64| {
        let runs = summary.runs().iter().filter(|run| run.traced_gpu());
        runs.map(|run| of(&run.coverage))
            .fold(0, u64::saturating_add)
    };
    let [traced, whole] = [Coverage::traced_nanos, Coverage::nanos].map(sum);
    let streams = analysis.devices().iter().map(|device| device.streams).sum();
    let if_any = |count: u64| Cell::Count(count).when(count > 0);
    let name = |all, traced| if analysis.is_sampled() { traced } else { all };
    let efficiency = ranks.mpi.as_ref().and_then(MpiJob::efficiency);
    let figures = [
        (
            "GPU traced",
            Cell::share(traced, whole).when(traced < whole),
        ),
        ("GPU busy", Cell::share(busy, observed)),
        ("Kernel time", kernel_time),
        (
            name("Kernels", "Traced kernels"),
            if_any(totals.dispatches - totals.whole_graphs),
        ),
        (
            name("Graph replays", "Traced replays"),
            if_any(totals.whole_graphs),
        ),
        (name("Copies", "Traced copies"), if_any(totals.transfers)),
        ("Streams", if_any(streams)),
        ("Regions", if_any(totals.regions)),
        ("API calls", if_any(totals.calls)),
        ("Ranks", if_any(ranks.all.len() as u64)),
        (
            "Parallel efficiency",
            efficiency.map_or(Cell::Empty, |it| Cell::Share(it.parallel())),
        ),
    ];
    html! {
        dl.figures {
            @for (name, figure) in figures.iter().filter(|(_, it)| *it != Cell::Empty) {
                div { dt { (name) } dd { (figure.to_string()) } }
            }
        }
    }
}

pub(super) fn section(analysis: &Analysis<'_>, ranks: &Ranks) -> Result<Markup, Error> {
    let (findings, limits) = (analysis.findings(ranks)?, analysis.notes_on_idle_time());
    let account = analysis.account();
    Ok(html! {
        @if let Some(account) = &account {
            p.aside { (Text(&account.headline().join(" "))) }
        }
        @for line in ranks.mpi.iter().flat_map(MpiJob::stop_text) { p { b { (Text(&line)) } } }
        @if findings.is_empty() {
            p { (analysis.no_findings_text(ranks)) }
        } @else {
            ol.findings {
                @for finding in &findings {
                    li {
                        @let (time, words) = finding.stake(account.as_ref());
                        p.stake { b { (time.to_string()) } " " (words) }
                        div {
                            h3 { (finding.kind.title) }
                            p.subject { (Text(&finding.subject)) }
                            ul { @for line in &finding.evidence { li { (Text(line)) } } }
                            p.advice { (finding.kind.advice) }
                        }
                    }
                }
            }
        }
        @if !limits.is_empty() {
            h3 { "What could not be judged" }
            (list(&limits, LISTED_NOTES))
        }
    })
}
