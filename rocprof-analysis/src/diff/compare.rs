//! Pairs the regions and kernels of two sides, and decides which changed.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use rocprof_profile::By;

use super::noise::{Noise, Pair, undisturbed_rise};
use super::phases::Phase;
use super::recorder::Subject;
use super::series::{GROSS, MIN_CALLS, Measured, mean, rose_by};
use super::side::{Record, Side};
use super::{Change, Measure, Role, Verdict, code};

/// The smallest rows, up to this share of a table's time, cannot fail the gate.
const NEGLIGIBLE: f64 = 0.01;
/// A mean that rose by this factor more than the typical call did is not dismissed as outliers.
const STALLS: f64 = 1.5;

/// One measure of one region or kernel. A side without it has no runs.
struct Row<'a> {
    change: Change,
    runs: Pair<'a>,
    phase: Phase,
}

impl Row<'_> {
    fn table(&self) -> (By, Option<bool>) {
        let on_gpu = match self.change.measure {
            Measure::Counter(_) => None,
            ref time => Some(*time == Measure::GpuTime),
        };
        (self.change.by, on_gpu)
    }

    fn is_paired(&self) -> bool {
        self.runs.iter().all(|runs| !runs.is_empty())
    }

    fn total(&self) -> f64 {
        let [before, after] = self.runs.map(|runs| average(runs, |it| it.total));
        before.unwrap_or(0.0).max(after.unwrap_or(0.0))
    }

    fn judge(&mut self, noise: &Noise) {
        let estimate = noise.estimate(self.runs);
        let change = &mut self.change;
        let means = [change.before, change.after].map(Option::unwrap_or_default);
        let rose_by = |factor, it| !change.is_counter() && rose_by(factor, it, change.calls[1]);
        let is_gross = rose_by(GROSS, estimate.values);
        // Stalls in the earlier runs show how much the machine causes by itself.
        let explained =
            estimate.log_ratio().exp().max(1.0) * (means[0] / estimate.values[0]).max(1.0);
        let has_stalls = rose_by(STALLS * explained, means);
        change.undisturbed_rise = undisturbed_rise(self.runs);
        change.stall_rise = change.relative().filter(|_| has_stalls);
        // A counter that is zero or negative has no logarithm.
        if estimate.log_ratio().is_finite() {
            [change.before, change.after] = estimate.values.map(Some);
            change.noise = estimate.margin.map(f64::exp_m1);
        }
        let is_real = match estimate.margin {
            _ if is_gross => true,
            Some(margin) => estimate.log_ratio().abs() > margin,
            None if estimate.log_ratio().is_finite() => return change.verdict = Verdict::TooFew,
            None => change.before != change.after,
        };
        change.verdict = match is_real {
            false => Verdict::Same,
            true if change.after > change.before => Verdict::Higher,
            true => Verdict::Lower,
        };
    }
}

fn average(runs: &[Measured], value: fn(&Measured) -> f64) -> Option<f64> {
    (!runs.is_empty()).then(|| mean(&Vec::from_iter(runs.iter().map(value))))
}

/// With `is_steady_only`, not even a loop outside the steady state is judged.
pub(super) fn changes(before: &Side, after: &Side, is_steady_only: bool) -> Vec<Change> {
    let subjects = pair(before, after);
    let mut same_name = HashMap::<_, u32>::new();
    for record in subjects.iter().filter_map(|[old, new]| new.or(*old)) {
        *same_name.entry((by(record), &record.name)).or_default() += 1;
    }
    let rows_of = |records| rows(records, |it| same_name[&(by(it), &it.name)] > 1);
    let mut tables = HashMap::<_, Vec<_>>::new();
    let processes = [before, after].map(|side| side.runs.iter().max().map_or(1, |&it| it) as f64);
    for mut row in subjects.iter().copied().flat_map(rows_of) {
        // A program can have a second loop, which is no less its work than the one with the steps.
        let repeats = |side: usize| row.change.calls[side] >= MIN_CALLS as f64 * processes[side];
        row.change.is_set_aside = match row.phase {
            Phase::Steady => false,
            Phase::OutsideSteps => is_steady_only || !(repeats(0) || repeats(1)),
            Phase::WarmUp => true,
        };
        tables.entry(row.table()).or_default().push(row);
    }
    let times = tables.iter_mut().filter(|(key, _)| key.1.is_some());
    let tests = times.map(|(_, rows)| choose_gated(rows)).sum();
    for rows in tables.values_mut() {
        let paired = rows.iter().filter(|row| row.is_paired());
        let noise = Noise::of(paired.map(|row| row.runs), tests);
        let paired = rows.iter_mut().filter(|row| row.is_paired());
        paired.for_each(|row| row.judge(&noise));
    }
    tables
        .into_values()
        .flatten()
        .map(|row| row.change)
        .collect()
}

fn by(record: &Record) -> By {
    match record.subject {
        Subject::Region(_) => By::Region,
        Subject::Kernel(_) => By::Kernel,
    }
}

fn pair<'a>(before: &'a Side, after: &'a Side) -> Vec<[Option<&'a Record>; 2]> {
    let regions = |side: &'a Side| side.records.values().filter(|it| by(it) == By::Region);
    let old = regions(before).map(|it| [Some(it), after.get(&it.subject)]);
    let new = regions(after).filter(|it| before.get(&it.subject).is_none());
    let find =
        |side: &'a Side, code: Option<&code::KernelKey>| side.get(&Subject::Kernel(code?.clone()));
    let kernels = code::pair([before.kernels(), after.kernels()]).into_iter();
    let kernels = kernels.map(|[old, new]| [find(before, old), find(after, new)]);
    old.chain(new.map(|it| [None, Some(it)]))
        .chain(kernels)
        .collect()
}

fn rows<'a>(
    records: [Option<&'a Record>; 2],
    is_ambiguous: impl Fn(&'a Record) -> bool,
) -> Vec<Row<'a>> {
    let Some(latest) = records[1].or(records[0]) else {
        return Vec::new();
    };
    let code = match &latest.subject {
        Subject::Kernel(code) => Some(code),
        Subject::Region(_) => None,
    };
    let name = match code.filter(|_| is_ambiguous(latest)) {
        Some(code) if *code.symbol == latest.name => {
            format!("{} [{} registers]", latest.name, code.resources[0])
        }
        Some(code) => format!("{} [{}]", latest.name, code.symbol),
        None => latest.name.clone(),
    };
    let phases = records.iter().flatten().map(|it| it.phase);
    let phase = phases.fold(latest.phase, Phase::max);
    let row = |measure: &Measure| {
        let runs = records.map(|it| it.and_then(|it| it.measures.get(measure)));
        let runs = runs.map(|runs| runs.map_or(&[][..], Vec::as_slice));
        let [before, after] = runs.map(|runs| average(runs, |it| it.mean.value));
        // A region's GPU time is already in the rows of its kernels.
        let is_own = *measure == latest.subject.own_measure();
        let own_times = records.map(|it| it.filter(|_| is_own).map(Record::own_times));
        let change = Change {
            by: by(latest),
            name: name.clone(),
            symbol: code.map(|code| code.symbol.clone()),
            measure: measure.clone(),
            calls: runs.map(|runs| average(runs, |it| it.calls).unwrap_or(0.0)),
            before,
            after,
            noise: None,
            verdict: match before {
                Some(_) => Verdict::Vanished,
                None => Verdict::New,
            },
            role: match phase {
                Phase::Steady => Role::Ordinary,
                Phase::WarmUp | Phase::OutsideSteps => Role::StartUp,
            },
            is_set_aside: false,
            is_gated: false,
            stall_rise: None,
            undisturbed_rise: None,
            own_times: own_times.map(Option::unwrap_or_default),
        };
        Row {
            change,
            runs,
            phase,
        }
    };
    let measures = records.iter().flatten().flat_map(|it| it.measures.keys());
    let rows = measures.collect::<BTreeSet<_>>().into_iter().map(row);
    rows.filter(|row| row.is_paired() || row.table().1.is_some())
        .collect()
}

/// Marks the rows that can fail the gate, and returns their number.
fn choose_gated(rows: &mut [Row<'_>]) -> usize {
    rows.sort_by(|a, b| a.total().total_cmp(&b.total()));
    let judged = rows.iter().filter(|row| !row.change.is_set_aside);
    let mut exempt = NEGLIGIBLE * judged.map(Row::total).sum::<f64>();
    for row in rows.iter_mut().filter(|row| !row.change.is_set_aside) {
        exempt -= row.total();
        row.change.is_gated = exempt < 0.0 && row.is_paired();
    }
    rows.iter().filter(|row| row.change.is_gated).count()
}
