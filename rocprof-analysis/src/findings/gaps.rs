//! Findings about time in which no kernel ran, attributed to regions.

use std::cmp::Reverse;

use hashbrown::HashMap;
use rocprof_core::text::{self, OneLine, count, plural};

use super::{Finding, Kind, NAME_LIMIT};
use crate::Ranks;
use crate::analysis::Analysis;
use crate::sheet::Cell;
use crate::sweep::cost::{ByPath, Cost};
use crate::sweep::device::Device;
use crate::sweep::paths::{PathId, Paths};

const LAUNCH_BOUND: Kind = Kind {
    key: "launch_bound",
    title: "Launch-bound",
    advice: "Fuse the kernels, give each more work, or replay them as a graph.",
    threshold: 10,
};
const SYNCHRONISATION: Kind = Kind {
    key: "synchronisation",
    title: "Needless synchronisation",
    advice: "Launch the next work before waiting, and wait only where the host reads a result.",
    threshold: 5,
};
/// For an input without copies, which may just not have been traced.
const POSSIBLY_NEEDLESS: Kind = Kind {
    title: "Synchronisation, needless unless the host reads a result",
    ..SYNCHRONISATION
};
const HOST_BOUND: Kind = Kind {
    key: "host_bound",
    title: "The GPU waits for the host",
    advice: "Speed this code up, replay its launches as a graph, or move it to a thread that works \
             ahead.",
    threshold: 10,
};
const HOST_BOUND_AFTER_READING: Kind = Kind {
    advice: "Launch the next work before reading the result, for example by reading it a step later.",
    ..HOST_BOUND
};
const SERIAL_COPIES: Kind = Kind {
    key: "serial_copies",
    title: "Copies that overlap nothing",
    advice: "Copy in pieces, from pinned memory, on other streams than the kernels', or keep the \
             data on the GPU.",
    threshold: 10,
};

const UNSEEN_WAITS: &str = "If this code waits for the GPU, remove the waits. The domain \
    runtime_api shows them.";

/// Anything rarer is start-up or chance, and is not reported.
const MIN_OCCURRENCES: u64 = 5;
/// A finding names a child region instead of its parent if it has this percentage of the cost.
const DOMINANT_PERCENT: u64 = 75;
/// How many nested paths a finding's evidence lists.
const NAMED_PATHS: usize = 3;

/// The costs of a region and of those nested in it.
struct Group {
    subject: PathId,
    sum: Cost,
    /// Sorted by cost, the highest first.
    members: Vec<(PathId, Cost)>,
}

/// A group for each outermost region, narrowed to the innermost region with most of its cost.
fn groups(paths: &Paths, costs: &ByPath) -> Vec<Group> {
    let mut inclusive = ByPath::new();
    let mut by_root = HashMap::<_, Vec<_>>::new();
    for (&id, cost) in costs {
        (paths.ancestry(id)).for_each(|outer| inclusive.entry(outer).or_default().merge(cost));
        let root = paths.ancestry(id).last().unwrap_or(id);
        by_root.entry(root).or_default().push((id, *cost));
    }
    let group = |(root, mut members): (PathId, Vec<(PathId, Cost)>)| {
        let most = inclusive[&root].total() / 100 * DOMINANT_PERCENT;
        let holders = members.iter().flat_map(|&(id, _)| paths.ancestry(id));
        let holders = holders.filter(|id| inclusive[id].total() >= most);
        let subject = holders.max().unwrap_or(root);
        members.retain(|&(id, _)| paths.ancestry(id).any(|outer| outer == subject));
        members.sort_by_key(|&(id, cost)| (Reverse(cost.total()), id));
        Group {
            subject,
            sum: inclusive[&subject],
            members,
        }
    };
    by_root.into_iter().map(group).collect()
}

pub(super) fn repeated<'a>(costs: impl Iterator<Item = (&'a PathId, &'a Cost)>) -> ByPath {
    let costs = costs.filter(|(_, cost)| cost.count() > 1);
    (costs.map(|(&id, cost)| (id, cost.with_longest_as_usual()))).collect()
}

impl Analysis<'_> {
    pub(crate) fn launch_bound(&self) -> Vec<Finding> {
        self.by_region(
            |_| &LAUNCH_BOUND,
            &self.tallies.costs.launching,
            |sum| {
                let (idle, launches) = (self.of_span(sum.total()), count(sum.count()));
                let (gap, work) = (sum.nanos().mean(), sum.work / sum.count());
                let [gap, work] = [gap, work].map(Cell::Nanos);
                vec![
                    format!("The GPU was idle between {launches} launches for {idle}."),
                    format!("The average gap was {gap}, after work of {work}."),
                ]
            },
        )
    }

    pub(crate) fn needless_waits(&self) -> Vec<Finding> {
        let costs = &self.tallies.costs;
        // Trust inferred waits only where most inactive periods end like a wait.
        let waiting = repeated(costs.waiting.iter().filter(|(id, cost)| {
            (costs.inactive_periods.get(*id))
                .is_none_or(|&inactive_periods| 2 * cost.count() >= inactive_periods)
        }));
        let calls = costs.waiting_calls.iter();
        let most_frequent = calls.max_by_key(|&(&function, &calls)| (calls, function));
        let (kind, limit) = match self.summary.totals().transfers {
            0 => (
                &POSSIBLY_NEEDLESS,
                "The input has no copies, so it cannot tell whether the host read a result.",
            ),
            _ => (
                &SYNCHRONISATION,
                "It copied nothing back. A read through mapped or managed memory would not show.",
            ),
        };
        self.by_region(
            |_| kind,
            &waiting,
            |sum| {
                let (times, idle) = (count(sum.count()), self.of_span(sum.total()));
                let how = match most_frequent {
                    Some((&function, _)) => {
                        let name = self.tallies.functions.key(function);
                        format!("The most frequent such call is {name}.")
                    }
                    None => "The waits are inferred: the thread recorded no event while the GPU \
                         worked, and resumed when it finished. Record the domain runtime_api to \
                         see the calls."
                        .into(),
                };
                vec![
                    format!("{times} times the host waited for the GPU."),
                    format!("The GPU was then idle for {idle}."),
                    limit.into(),
                    how,
                ]
            },
        )
    }

    pub(crate) fn host_bound(&self, job: &Ranks) -> Vec<Finding> {
        let host_work = self.tallies.costs.host_work.iter();
        let repeated = repeated(host_work.filter(|&(&id, _)| !self.is_in_loader(id)));
        let follows_reading = |sum: &Cost| sum.work > sum.total() / 100 * DOMINANT_PERCENT;
        let kind = |sum: &Cost| match follows_reading(sum) {
            true => &HOST_BOUND_AFTER_READING,
            false => &HOST_BOUND,
        };
        let may_hide_waits = !self.tallies.costs.inactive_periods.is_empty();
        self.by_region(kind, &repeated, |sum| {
            let (idle, mean) = (self.of_span(sum.total()), Cell::Nanos(sum.nanos().mean()));
            let mut evidence = vec![
                format!("The GPU waited for this code and its launches for {idle}."),
                format!("That is {} gaps of {mean} on average.", count(sum.count())),
            ];
            if follows_reading(sum) {
                evidence.push("The GPU ran out of work because the host waited for a copy.".into());
            }
            if !follows_reading(sum) && may_hide_waits {
                evidence.push(UNSEEN_WAITS.into());
            }
            if job.stragglers.iter().any(|it| it.is_waited_for) {
                evidence
                    .push("This can include waiting for the straggler, so fix that first.".into());
            }
            evidence
        })
    }

    pub(crate) fn serial_copies(&self) -> Vec<Finding> {
        if self.summary.totals().dispatches == 0 {
            return Vec::new();
        }
        self.by_region(
            |_| &SERIAL_COPIES,
            &self.tallies.costs.serial_copies,
            |sum| {
                let (copies, time) = (count(sum.count()), self.of_span(sum.total()));
                let mut evidence = vec![format!(
                    "{copies} copies to or from the host overlapped no other work, for {time}."
                )];
                if sum.work > 0 {
                    let bytes = sum.work as f64;
                    let rate = text::amount(bytes / sum.total() as f64 * 1e9, "B/s");
                    let bytes = text::amount(bytes, "B");
                    evidence.push(format!("They moved {bytes} at {rate}."));
                }
                evidence
            },
        )
    }

    pub(super) fn by_region(
        &self,
        kind: impl Fn(&Cost) -> &'static Kind,
        costs: &ByPath,
        evidence: impl Fn(&Cost) -> Vec<String>,
    ) -> Vec<Finding> {
        let (paths, span) = (&self.tallies.paths, self.over_devices(Device::observed));
        let mut groups = groups(paths, costs);
        // What happens in every step counts, however few they are. One may have been dropped.
        let steps = self.devices().iter().filter_map(|it| it.steps).max();
        let least = steps.map_or(u64::MAX, |steps| steps.saturating_sub(1));
        groups.retain(|it| it.sum.count() >= least.clamp(1, MIN_OCCURRENCES));
        // Regions that are each below the threshold can exceed it together.
        let together = groups.iter().map(|it| it.sum.total());
        let together = together.fold(0, u64::saturating_add);
        let largest = groups.iter().map(|it| it.sum.total()).max();
        let is_reported = |it: &Group| {
            let (kind, cost) = (kind(&it.sum), it.sum.total());
            kind.is_significant(cost, span)
                || kind.is_significant(together, span) && cost >= largest.unwrap_or(0) / 2
        };
        let finding = |group: Group| {
            let mut evidence = evidence(&group.sum);
            let inside = group.members.iter().filter(|(id, _)| *id != group.subject);
            evidence.extend(inside.take(NAMED_PATHS).map(|(id, cost)| {
                let times = plural(cost.count(), "time");
                let (time, path) = (self.time(cost.total()), paths.title(*id));
                format!("{time} in {} ({times}).", OneLine::cut(&path, NAME_LIMIT))
            }));
            // Tracing slows the host down, which makes no copy serial.
            if kind(&group.sum).key != SERIAL_COPIES.key {
                evidence.extend(self.overhead_evidence(group.subject, group.sum.total()));
            }
            if group.subject == PathId::OUTSIDE {
                let outside = self.summary.note_on_work_outside_regions();
                evidence.extend(outside.map(|note| format!("The run has {note}.")));
            }
            Finding {
                kind: kind(&group.sum),
                per_step: self.per_gpu_step(group.sum.total()),
                subject: paths.title(group.subject),
                cost: group.sum.total(),
                evidence,
            }
        };
        groups
            .into_iter()
            .filter(is_reported)
            .map(finding)
            .collect()
    }
}
