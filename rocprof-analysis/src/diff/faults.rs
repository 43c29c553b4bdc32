//! Finds the runs that failed or hung. What they did finish says nothing about the rest.

use hashbrown::HashMap;
use rocprof_core::FAILURE_NOTICE;
use rocprof_core::model::{Ending, Loss};
use rocprof_core::text::{self, OneLine, counted};
use rocprof_profile::Run;

use super::recorder::Subject;
use super::series::{GROSS, rose_by};
use super::side::Side;
use super::{Change, Measure};

const NAME_LIMIT: usize = 80;

/// A line for each process that did not end well, or whose record is incomplete.
pub(super) fn of_runs(runs: &[Run]) -> Vec<String> {
    let has_work = |run: &Run| run.totals.regions + run.totals.dispatches > 0;
    let by_pid = runs
        .iter()
        .map(|run| ((&run.process().host, run.process().pid), run));
    let by_pid: HashMap<_, _> = by_pid.filter(|&((_, pid), _)| pid != 0).collect();
    // A pool kills its workers, and a script's tools may fail. Their parent knows if that matters.
    let is_helper = |run: &Run| {
        let parent = by_pid.get(&(&run.process().host, run.process().parent_pid));
        run.process().rank.is_none() && parent.is_some_and(|it| has_work(it) || !has_work(run))
    };
    let principals = runs.iter().filter(|run| !is_helper(run));
    let describe = |run: &Run| Some(format!("{}: {}", run.title(), fault(run)?));
    principals.filter_map(describe).collect()
}

fn fault(run: &Run) -> Option<String> {
    let (conclusion, totals) = (&run.conclusion, &run.totals);
    let lost = [Loss::Regions, Loss::GpuRecords, Loss::Unwritten].map(|it| conclusion.losses[it]);
    let mut notices = conclusion.notices.iter();
    if let Some(notice) = notices.find(|it| it.starts_with(FAILURE_NOTICE)) {
        Some(OneLine::cut(notice, NAME_LIMIT).to_string())
    } else if conclusion.ending == Ending::CutShort {
        Some("the run was cut short".into())
    } else if !conclusion.damage.is_empty() {
        Some("its file is damaged".into())
    } else if run.coverage.is_sampled() && !run.coverage.has_later_window() {
        Some("its overhead budget traced only its beginning: record a longer run".into())
    } else {
        let lost = lost.into_iter().fold(0, u64::saturating_add);
        (lost > totals.regions + totals.dispatches).then(|| "most of its events were lost".into())
    }
}

/// Work that always finished before, and now does not. A watchdog can end such a run cleanly.
pub(super) fn hangs(before: &Side, after: &Side) -> Vec<String> {
    let mut hangs = Vec::new();
    for (name, &nanos) in &after.open_regions {
        let record = before.get(&Subject::Region(name.clone()));
        let runs = record.and_then(|it| it.measures.get(&Measure::HostTime));
        let usual = runs.and_then(|runs| runs.iter().map(|it| it.mean.value).reduce(f64::max));
        let is_stuck = usual.is_some_and(|usual| rose_by(GROSS, [usual, nanos as f64], 1.0));
        if is_stuck && !before.open_regions.contains_key(name) {
            let (name, time) = (OneLine::cut(name, NAME_LIMIT), text::nanos(nanos as f64));
            hangs.push(format!(
                "after: region {name} had not finished after {time}"
            ));
        }
    }
    if after.unfinished_launches > 0 && before.unfinished_launches == 0 {
        let launches = counted(after.unfinished_launches, "launch", "launches");
        hangs.push(format!("after: {launches} never finished"));
    }
    hangs
}

/// Start-up is too erratic to judge, but a run in which it became far slower must not pass unasked.
pub(super) fn gross_start_up(before: &Side, after: &Side, changes: &[Change]) -> Option<String> {
    let steps = before.steps.as_ref().zip(after.steps.as_ref());
    let whole = steps.filter(|(a, b)| a.anchor == b.anchor).map(|(a, b)| {
        let nanos = [a.start_up_nanos, b.start_up_nanos];
        ("start-up".to_owned(), nanos, 1.0)
    });
    let rows = changes
        .iter()
        .filter(|it| it.is_set_aside && !it.is_counter());
    let rows = rows.filter_map(|row| {
        let (kind, name) = (row.by.key(), OneLine::cut(&row.name, NAME_LIMIT));
        let subject = format!("{kind} {name}, outside the steady state,");
        Some((subject, [row.before?, row.after?], row.calls[1]))
    });
    let mut all = rows.chain(whole);
    let (subject, nanos, _) = all.find(|&(_, nanos, calls)| rose_by(GROSS, nanos, calls))?;
    let [before, after] = nanos.map(text::nanos);
    Some(format!(
        "{subject} rose from {before} to {after}: pass `--whole-run` to judge that too, or \
         `--step` or `--warm-up` to judge the steady state alone"
    ))
}
