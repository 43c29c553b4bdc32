//! The region tree, as a table and as folded stacks.

use std::cmp::Reverse;
use std::io::Write;

use hashbrown::HashMap;
use rocprof_core::text::OneLine;
use rocprof_core::{Accumulator, Error};
use rocprof_profile::{Profile, ShortNames};

use crate::analysis::Analysis;
use crate::histogram::Histogram;
use crate::sheet::{Cell, Sheet};
use crate::sweep::kernels::KernelId;
use crate::sweep::paths::{PathId, Paths, Work};

/// What the width of a flame graph's frames measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flame {
    /// The time of the host's threads.
    Host,
    /// The time of kernels, each on top of the region that launched it.
    Gpu,
}

struct Branch {
    id: PathId,
    depth: usize,
    durations: Histogram,
    /// Includes its descendants.
    work: Work,
    /// The greatest host or GPU time of this path or any descendant.
    weight: u64,
}

/// Each path with anything to show, parents first.
fn branches(paths: &Paths) -> Vec<Branch> {
    let mut from_below = HashMap::<PathId, (Work, u64)>::new();
    let mut branches = Vec::new();
    for id in paths.ids().rev() {
        let (node, (mut work, weight)) = (&paths[id], from_below.remove(&id).unwrap_or_default());
        work.add(node.work);
        let durations = node.durations();
        let weight = weight.max(durations.total()).max(work.all_nanos());
        if let Some(parent) = node.parent {
            let (sum, heaviest) = from_below.entry(parent).or_default();
            sum.add(work);
            *heaviest = weight.max(*heaviest);
        }
        if id != PathId::OUTSIDE || work.launches.max(work.kernels.count()) > 0 {
            branches.push(Branch {
                id,
                depth: paths.ancestry(id).count() - 1,
                durations,
                work,
                weight,
            });
        }
    }
    branches.reverse();
    branches
}

/// The `limit` heaviest branches, each before its children, and siblings by their weight.
fn in_tree_order(paths: &Paths, mut branches: Vec<Branch>, limit: usize) -> Vec<Branch> {
    // The sort is stable and no child outweighs its parent, so truncating leaves no orphan.
    branches.sort_by_key(|branch| Reverse(branch.weight));
    branches.truncate(limit);
    let mut children = HashMap::<_, Vec<_>>::new();
    for branch in branches.into_iter().rev() {
        let siblings = children.entry(paths[branch.id].parent).or_default();
        siblings.push(branch);
    }
    let (mut pending, mut ordered) = (children.remove(&None).unwrap_or_default(), Vec::new());
    while let Some(branch) = pending.pop() {
        pending.extend(children.remove(&Some(branch.id)).unwrap_or_default());
        ordered.push(branch);
    }
    ordered
}

/// `amount`, which goes with the `traced` work, and its share for the `untraced` work.
fn in_proportion(amount: u64, untraced: u64, traced: u64) -> u64 {
    let more = amount as f64 * untraced as f64 / traced.max(1) as f64;
    amount.saturating_add(more.round() as u64)
}

/// The heaviest paths, in the order in which they are shown.
pub(crate) struct Tree {
    pub(crate) sheet: Sheet,
    /// The path of each row.
    pub(crate) rows: Vec<PathId>,
    /// How many paths there are, shown or not.
    pub(crate) paths: usize,
}

impl Analysis<'_> {
    pub(crate) fn short_names(&self) -> ShortNames<'_> {
        ShortNames::new(self.tallies.kernels.stats.iter().map(|(name, _)| &**name))
    }

    /// The `limit` paths with the most time.
    pub(crate) fn tree(&self, limit: usize) -> Tree {
        let paths = &self.tallies.paths;
        let branches = branches(paths);
        let all = branches.len();
        let branches = in_tree_order(paths, branches, limit);

        let timed = |it: &Branch, nanos| Cell::Nanos(nanos).when(it.durations.count() > 0);
        let percentile = |percent| move |it: &Branch| timed(it, it.durations.percentile(percent));
        let total = |it: &Branch, cell: Cell| cell.with_accuracy(paths[it.id].accuracy);
        let on_gpu = |it: &Branch, cell| total(it, cell).when(it.work.kernels.count() > 0);
        let is_sampled = self.is_sampled();
        let rows = Sheet::of(&branches)
            .column("Calls", "calls", |it| {
                Cell::Count(it.durations.count()).when(it.id != PathId::OUTSIDE)
            })
            .column("Host time", "total_ns", |it| {
                timed(it, it.durations.total())
            })
            .column("Own time", "own_ns", |it| {
                timed(it, paths[it.id].own_time())
            })
            .column("Median", "p50_ns", percentile(50))
            .column("90%", "p90_ns", percentile(90))
            .column("99%", "p99_ns", percentile(99))
            .column("Max", "max_ns", |it| timed(it, it.durations.max()))
            .column_if(is_sampled, "Traced", "traced_calls", |it| {
                let calls = it.durations.count() - paths[it.id].untraced_calls;
                Cell::Count(calls).when(it.id != PathId::OUTSIDE)
            })
            .column("Launches", "launches", |it| {
                total(it, Cell::Count(it.work.launches)).when(it.work.launches > 0)
            })
            .column("", "kernels", |it| {
                on_gpu(it, Cell::Count(it.work.all_kernels()))
            })
            .column("GPU time", "gpu_ns", |it| {
                on_gpu(it, Cell::Nanos(it.work.all_nanos()))
            })
            .column("GPU busy", "gpu_busy_ns", |it| {
                let (busy, work) = (paths[it.id].gpu_busy, &it.work);
                let busy = in_proportion(busy, work.untraced.nanos, work.kernels.total());
                on_gpu(it, Cell::Nanos(busy))
            })
            .column("Mean wait", "mean_wait_ns", |it| {
                Cell::Nanos(it.work.waits.mean()).when(it.work.waits.count() > 0)
            })
            .column("Region", "path", |it| Cell::Branch {
                depth: it.depth,
                name: paths[it.id].name.to_string(),
                path: paths.title(it.id),
            })
            .column_if(is_sampled, "", "accuracy", |it| {
                Cell::text(paths[it.id].accuracy.key())
            });
        Tree {
            sheet: rows.sheet,
            rows: branches.iter().map(|branch| branch.id).collect(),
            paths: all,
        }
    }
}

/// Writes folded stacks for a flame graph, each as `outer;inner nanoseconds`. Returns the notes.
pub fn write_folded(
    profile: &Profile,
    flame: Flame,
    mut out: impl Write,
) -> Result<Vec<String>, Error> {
    let analysis = Analysis::of(profile)?;
    let (paths, kernels) = (&analysis.tallies.paths, &analysis.tallies.kernels);
    let mut stacks: Vec<(Vec<&str>, u64)> = match flame {
        Flame::Host => {
            let in_threads = |id| paths[id].innermost.saturating_add(paths[id].visited);
            let stack = |id| (paths.names(id), in_threads(id));
            paths.ids().map(stack).collect()
        }
        Flame::Gpu => {
            let stack = |(&(id, kernel), durations): (&(PathId, KernelId), &Accumulator)| {
                let (mut frames, kernel) = (paths.names(id), &**kernels.stats.key(kernel));
                frames.extend((frames.last() != Some(&kernel)).then_some(kernel));
                (frames, durations.total())
            };
            kernels.times.iter().map(stack).collect()
        }
    };
    stacks.sort_unstable();
    for (frames, nanos) in stacks.into_iter().filter(|&(_, nanos)| nanos > 0) {
        let frame = |name| OneLine::new(name).to_string().replace(';', ",");
        let frames: Vec<_> = frames.into_iter().map(frame).collect();
        writeln!(out, "{} {nanos}", frames.join(";"))?;
    }
    let is_estimate = flame == Flame::Gpu && analysis.is_sampled();
    let estimate = is_estimate.then(|| "the times are estimated from the traced calls".into());
    Ok(estimate
        .into_iter()
        .chain(analysis.notes_on_input())
        .collect())
}
