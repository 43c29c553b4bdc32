//! The region tree, each region's kernels, and the regions with the longest tails.

use std::cmp::Reverse;

use maud::{Markup, PreEscaped, Render, html};
use rocprof_core::{Error, text};
use rocprof_profile::ShortNames;

use super::table::{Text, kernel_link, table};
use crate::analysis::Analysis;
use crate::region_kernels::RegionKernels;
use crate::sheet::Cell;
use crate::sweep::paths::PathId;

const PATHS: usize = 1000;
const TAILS: usize = 5;
const INSTANCES: usize = 100;
const KERNELS_OF_A_PATH: usize = 10;
/// Once the lists of kernels are this long, the lighter paths get none.
const KERNEL_LIST_BYTES: usize = 600_000;

pub(super) fn section(analysis: &Analysis<'_>) -> Result<Option<Markup>, Error> {
    let summary = &analysis.summary;
    if summary.totals().regions == 0 {
        return Ok(None);
    }
    let (tree, tails) = (analysis.tree(PATHS), analysis.longest_tails(TAILS)?);
    Ok(Some(html! {
        p.aside {
            @if summary.totals().dispatches > 0 { "Click a region for the kernels that it launched. " }
            "Times cover the whole run, and percentiles are of one call. Own time leaves out \
             nested regions, and the other columns include them. GPU busy counts overlapping \
             kernels once, and the wait is from a launch to its start."
            @if let Some(legend) = analysis.tallies.accuracy().legend() { " " (legend) "." }
        }
        (table("The region tree", &tree.sheet, PATHS).out_of(tree.paths))
        (kernel_lists(analysis, &tree.rows))
        @if !tails.is_empty() {
            h3 { "The slowest instances" }
            p.aside { "Calls are numbered from 1. A difference in a nested region is in its own time." }
        }
        @for tail in &tails {
            @let instances = tail.instances(summary.runs().len() > 1);
            details.tail {
                summary { span.subject { (Text(&tail.title)) } " " span.aside { (tail.overview()) } }
                (table("The slowest instances", &instances, INSTANCES))
            }
        }
    }))
}

/// A template for each of the tree's `rows` that has kernels. The page's script opens them.
fn kernel_lists(analysis: &Analysis<'_>, rows: &[PathId]) -> Markup {
    let (kernels, short_names) = (
        analysis.region_kernels(KERNELS_OF_A_PATH),
        analysis.short_names(),
    );
    let rows = rows.iter().enumerate();
    let mut rows =
        Vec::from_iter(rows.filter_map(|(row, path)| Some((row, *path, kernels.get(path)?))));
    rows.sort_by_key(|(.., kernels)| Reverse(kernels.nanos));
    let mut lists = String::new();
    for (row, path, kernels) in rows {
        let list = html! {
            template data-row=(row) {
                @if lists.len() < KERNEL_LIST_BYTES {
                    (kernel_list(analysis, path, kernels, &short_names))
                } @else {
                    p.aside { "See " code { "rocprof-rs tree --kernels" } "." }
                }
            }
        };
        list.render_to(&mut lists);
    }
    PreEscaped(lists)
}

fn kernel_list(
    analysis: &Analysis<'_>,
    path: PathId,
    kernels: &RegionKernels,
    short_names: &ShortNames<'_>,
) -> Markup {
    let sign = analysis.tallies.paths[path].accuracy.sign();
    let listed = kernels.heaviest.iter().map(|(_, it)| it.total());
    let rest = kernels.nanos - listed.fold(0, u64::saturating_add);
    html! {
        ol.launched {
            @for (id, durations) in &kernels.heaviest {
                @let share = Cell::share(durations.total(), kernels.nanos).to_string();
                li {
                    span { (sign) (Cell::Nanos(durations.total()).to_string()) }
                    span.share style={ "--share:" (share) } { (share) }
                    span.aside { (sign) (text::plural(durations.count(), "call")) }
                    (kernel_link(&short_names.get(analysis.tallies.kernels.stats.key(*id))))
                }
            }
        }
        @if let more @ 1.. = kernels.names - kernels.heaviest.len() {
            p.aside {
                "… and " (text::plural(more as u64, "more kernel")) ", with "
                (sign) (Cell::Nanos(rest).to_string()) " in all."
            }
        }
    }
}
