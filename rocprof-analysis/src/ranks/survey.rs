//! Reads every process, picks the ranks of the job from them, and compares those.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use rocprof_core::model::{Ending, Event, Loss, Process, saturating_nanos};
use rocprof_core::{Error, Id, Interner, Sink};
use rocprof_profile::{By, Clocks, Format, Merger, Profile, Run, Summary};

use super::clock::{self, Alignment, Clock};
use super::job::{self, Member};
use super::lockstep::{Comparison, Lockstep};
use super::straggler::{self, ComparedRank, duration};
use super::workload::{Part, PartId, Recorder, Reduced, Workload};
use super::{Doubt, Rank, Ranks, Spread, inferred, late, sampled, steady};
use crate::histogram::median;
use crate::mpi::{Logger, MpiJob, Participant, RankLog, Setting, Spool};
use crate::steps::{Anchor, SteadyState, StepOptions, StepSearch, Steps};

/// A rank is compared if it has this share of its events, and of the median rank's length.
const WHOLE_ENOUGH: f64 = 0.98;
/// How far apart two processes of one host can put one moment, and two hosts that NTP keeps together.
const OWN_CLOCK_ERROR: Duration = Duration::from_micros(2);
const UNKNOWN_CLOCK_ERROR: Duration = Duration::from_millis(1);

/// `profile` with its hosts' clocks aligned, if `format` is a timeline. That takes an extra pass.
pub fn with_aligned_clocks(profile: &Profile, format: Format) -> Result<Profile, Error> {
    if !format.is_timeline() || !profile.inputs().has_many_files() {
        return Ok(profile.clone());
    }
    let survey = Survey::of(profile, false)?;
    let mut offsets = HashMap::new();
    for job in &survey.jobs {
        let (clocks, indices) = survey.align(job);
        let processes = job
            .iter()
            .map(|&it| Arc::clone(&survey.members[it].process));
        offsets.extend(processes.zip(indices.iter().map(|&it| clocks[it].offset_nanos)));
    }
    let notes = survey
        .compare(profile, &SteadyState::default())?
        .timeline_notes();
    Ok(profile.clone().with_clocks(Clocks { offsets, notes }))
}

struct Recorders<'a>(Recorder, Option<Logger<'a>>);

impl Recorders<'_> {
    fn finish(self) -> (Reduced, RankLog) {
        (
            self.0.finish(),
            self.1.map(Logger::finish).unwrap_or_default(),
        )
    }
}

impl Sink for Recorders<'_> {
    #[inline]
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        self.1.iter_mut().for_each(|logger| logger.record(event));
        self.0.event(event)
    }
}

/// Every list except `parts` and `jobs` is parallel to the summary's runs.
pub(super) struct Survey {
    summary: Summary,
    members: Vec<Member>,
    workloads: Vec<Workload>,
    /// Each run's parts, with their nanoseconds.
    times: Vec<Vec<(PartId, f64)>>,
    parts: Interner<PartId, Part>,
    logs: Vec<RankLog>,
    spool: Spool,
    jobs: Vec<Vec<usize>>,
    has_every_process: bool,
    has_folder: bool,
}

impl Survey {
    pub(super) fn of(profile: &Profile, matches_messages: bool) -> Result<Self, Error> {
        let no_search = StepOptions {
            whole_run: true,
            ..StepOptions::default()
        };
        Ok(Self::with_step_search(profile, &no_search, matches_messages)?.0)
    }

    /// Begins the search for steps in the same pass.
    pub(super) fn with_step_search<'a>(
        profile: &'a Profile,
        options: &'a StepOptions,
        matches_messages: bool,
    ) -> Result<(Self, StepSearch<'a>), Error> {
        let (mut merger, mut parts) = (Merger::default(), Interner::default());
        let (mut members, mut workloads, mut times) = (Vec::new(), Vec::new(), Vec::new());
        let (spool, mut logs) = (Spool::default(), Vec::new());
        let take = |((summary, workload, own_parts), log): (Reduced, RankLog)| {
            logs.push(log);
            let intern = |(part, nanos)| (parts.intern(part, || ()), nanos);
            times.push(Vec::from_iter(own_parts.into_iter().map(intern)));
            let communicates = workload.host.wait.nanos + workload.gpu.wait.nanos > 0.0;
            members.push(Member::new(&summary.runs()[0], communicates));
            workloads.push(workload);
            merger.add(summary);
        };
        let start = || {
            Recorders(
                Recorder::new(profile.view()),
                matches_messages.then(|| Logger::new(&spool)),
            )
        };
        let search = StepSearch::begin(profile, options, start, Recorders::finish, take)?;
        let survey = Self {
            summary: merger.finish(),
            jobs: job::jobs(&members),
            members,
            workloads,
            times,
            parts,
            logs,
            spool,
            has_every_process: profile.keeps_every_process(),
            has_folder: profile.inputs().has_folder(),
        };
        Ok((survey, search))
    }

    fn align(&self, job: &[usize]) -> (Vec<Clock>, Vec<usize>) {
        let participants = job
            .iter()
            .map(|&it| (&self.members[it], &self.workloads[it]));
        clock::align(&participants.collect::<Vec<_>>())
    }

    /// A job's ranks, without launchers and without children that inherited a rank number.
    fn ranks_of(&self, job: &[usize]) -> Vec<usize> {
        let runs = self.summary.runs();
        let number = |it: usize| runs[it].process().rank;
        let activity = |it: usize| {
            let (member, totals) = (&self.members[it], &runs[it].totals);
            (member.communicates, totals.dispatches, totals.regions)
        };
        if job.iter().all(|&it| number(it).is_none()) {
            let any_communicates = job.iter().any(|&it| activity(it).0);
            let is_rank = |&it: &usize| match activity(it) {
                (communicates, ..) if any_communicates => communicates,
                (_, dispatches, regions) => dispatches + regions > 0,
            };
            // A process that was profiled twice is one rank.
            let mut seen = HashSet::new();
            let is_new = |&it: &usize| seen.insert(label(runs[it].process()));
            let ranks: Vec<_> = job.iter().copied().filter(is_rank).filter(is_new).collect();
            let is_job = any_communicates || self.have_similar_work(&ranks);
            return if is_job { ranks } else { Vec::new() };
        }
        let same_name = job.chunk_by(|&a, &b| number(a) == number(b));
        let busiest =
            same_name.filter_map(|all| all.iter().copied().max_by_key(|&it| activity(it)));
        busiest.filter(|&it| number(it).is_some()).collect()
    }

    /// Whether most runs spend most of their time in parts that the majority shares.
    fn have_similar_work(&self, runs: &[usize]) -> bool {
        let mut holders = vec![0; self.parts.len()];
        for &(part, _) in runs.iter().flat_map(|&it| &self.times[it]) {
            holders[part.index()] += 1;
        }
        let is_typical = |&&run: &&usize| {
            let signed =
                |&(part, nanos): &(PartId, f64)| match holders[part.index()] * 2 > runs.len() {
                    true => nanos,
                    false => -nanos,
                };
            self.times[run].iter().map(signed).sum::<f64>() > 0.0
        };
        runs.iter().filter(is_typical).count() * 2 > runs.len()
    }

    /// The ranks of the largest job.
    fn chosen(&self) -> Vec<usize> {
        let jobs = self.jobs.iter().map(|job| self.ranks_of(job));
        jobs.max_by_key(Vec::len).unwrap_or_default()
    }

    pub(super) fn has_ranks(&self) -> bool {
        self.chosen().len() > 1
    }

    pub(super) fn compare(
        mut self,
        profile: &Profile,
        steady: &SteadyState,
    ) -> Result<Ranks, Error> {
        let (chosen, runs) = (self.chosen(), self.summary.runs());
        let is_expected_whole = self.has_every_process && (chosen.len() > 1 || self.has_folder);
        let processes = chosen.iter().map(|&it| runs[it].process());
        let missing = job::missing(processes.filter(|_| is_expected_whole));
        if chosen.len() < 2 {
            let mpi = self.match_messages(profile, chosen.iter().map(|&it| (it, 0)), &[], None)?;
            let ranks = Ranks::without_job(self.summary);
            return Ok(Ranks {
                missing,
                mpi,
                ..ranks
            });
        }
        let usual = median(chosen.iter().map(|&it| runs[it].nanos() as f64));
        let (clocks, clock_indices) = self.align(&chosen);
        let with_clocks = chosen
            .iter()
            .zip(clock_indices)
            .map(|(&run, it)| (run, &clocks[it]));
        let offsets = Vec::from_iter(with_clocks.clone().map(|(run, it)| (run, it.offset_nanos)));
        let whole = Vec::from_iter(with_clocks.filter(|&(it, _)| is_complete(&runs[it], usual)));
        let processes = whole.iter().map(|&(it, _)| runs[it].process());
        let is_sampled = whole.iter().any(|&(it, _)| runs[it].coverage.is_sampled());
        // Where steps come from kernels, nobody knows how many went by untraced.
        let is_countable = |it: &[Steps]| !is_sampled || !matches!(it[0].anchor, Anchor::Kernel(_));
        let steps = (steady.in_lockstep(processes)).filter(|it| it.len() > 1 && is_countable(it));
        let by_steps = match &steps {
            Some(steps) => self.compare_steps(profile, &whole, steps)?,
            None => Comparison::default(),
        };

        let first_steps = steps
            .as_ref()
            .filter(|_| whole[0].0 == chosen[0])
            .map(|it| &it[0]);
        let mut mpi = self.match_messages(profile, offsets.into_iter(), &clocks, first_steps)?;

        let runs = self.summary.runs();
        let rank = |&it: &usize| Rank::new(&runs[it], &self.workloads[it], usual);
        let mut all: Vec<_> = chosen.iter().map(rank).collect();
        let complete = Vec::from_iter(all.iter().filter(|rank| rank.is_complete));
        let compared = |(index, (&(it, _), &rank)): (usize, (&(usize, _), _))| ComparedRank {
            rank,
            workload: &self.workloads[it],
            nanos: (steps.as_ref()).map_or(runs[it].nanos(), |steps| steps[index].nanos()),
            parts: &self.times[it],
        };
        let compared = Vec::from_iter(whole.iter().zip(&complete).enumerate().map(compared));
        let steps = steps.as_ref().map(|steps| steps[0].count());
        let (mut spreads, mut stragglers, mut doubt) = (Vec::new(), Vec::new(), None);
        if compared.len() > 1 {
            spreads = straggler::spreads(&compared, &self.parts);
            let mut by_totals = straggler::find(&compared, &spreads);
            by_totals.iter_mut().for_each(|it| it.steps = steps);
            let (mut of_steps, mut verdict) = (by_steps.stragglers, None);
            // Waiting in collectives on the GPU is no part of MPI's.
            if let Some(job) = mpi
                .as_mut()
                .filter(|_| complete.iter().all(|it| it.gpu_wait.is_zero()))
            {
                let judged = late::judge(job, &compared, &spreads, steps);
                of_steps.retain(|it| late::is_notable(it, compared[0].nanos as f64));
                by_totals = judged.stragglers;
                verdict = Some(
                    judged
                        .doubt
                        .or((!job.is_matched()).then_some(Doubt::Unmatched)),
                );
            }
            stragglers = straggler::join(by_totals, of_steps);
            if is_sampled {
                sampled::keep_one_for_each_rank(&mut stragglers);
            }
            put_largest_first(&mut spreads);
            let of_waits = || Doubt::of(&complete, &spreads, by_steps.steps > 0, is_sampled);
            doubt = verdict
                .unwrap_or_else(of_waits)
                .filter(|_| stragglers.is_empty());

            let waits = inferred::take_out(&by_steps.waits, &stragglers, &compared, &self.parts);
            if let Some((nanos, without_waits)) = waits {
                spreads = without_waits;
                put_largest_first(&mut spreads);
                let complete = all.iter_mut().filter(|rank| rank.is_complete);
                for (rank, nanos) in complete.zip(nanos) {
                    rank.inferred_wait = duration(nanos).min(rank.host_work);
                    rank.host_work -= rank.inferred_wait;
                }
            }
        }
        Ok(Ranks {
            missing,
            clocks,
            others: runs.len() - all.len(),
            summary: self.summary,
            all,
            spreads,
            stragglers,
            doubt,
            mpi,
            steps,
            compared_steps: by_steps.steps,
            steady: None,
        })
    }

    /// `ranks` are runs, each with the offset to the job's clock. `None` if they made no MPI call.
    fn match_messages(
        &mut self,
        profile: &Profile,
        ranks: impl Iterator<Item = (usize, i64)>,
        clocks: &[Clock],
        steps: Option<&Steps>,
    ) -> Result<Option<MpiJob>, Error> {
        let participant = |(index, offset_nanos): (usize, i64)| {
            let (run, log) = (
                &self.summary.runs()[index],
                std::mem::take(&mut self.logs[index]),
            );
            let number = run.process().rank.filter(|_| log.has_calls())?;
            Some(Participant {
                number,
                run,
                offset_nanos,
                log,
            })
        };
        let ranks = Vec::from_iter(ranks.filter_map(participant));
        let errors = clocks
            .iter()
            .map(|it| it.uncertainty.unwrap_or(UNKNOWN_CLOCK_ERROR));
        let setting = Setting {
            spool: &self.spool,
            slack_nanos: saturating_nanos(2 * errors.max().unwrap_or_default() + OWN_CLOCK_ERROR),
            steps: steps
                .filter(|it| it.boundaries().len() as u64 > it.count())
                .map(Steps::boundaries),
            has_all_calls: profile.selection().keeps_path(None),
        };
        (!ranks.is_empty())
            .then(|| MpiJob::of(ranks, &setting))
            .transpose()
    }

    /// Also replaces the times of `ranks`, which are runs with their clocks, by their steady ones.
    fn compare_steps(
        &mut self,
        profile: &Profile,
        ranks: &[(usize, &Clock)],
        steps: &[Steps],
    ) -> Result<Comparison, Error> {
        let processes = ranks.iter().map(|&(it, _)| &*self.members[it].process);
        let wanted = Vec::from_iter(processes.clone().zip(steps));
        let mut lockstep = Lockstep::default();
        steady::read(profile, &wanted, |rank| {
            let (run, clock) = ranks[rank.index];
            let intern = |(part, nanos)| (self.parts.intern(part, || ()), nanos);
            self.times[run] = rank.parts.into_iter().map(intern).collect();
            self.workloads[run] = rank.workload;
            lockstep.add(rank.index, clock.offset_nanos, rank.places, rank.steps)
        })?;
        let has_one_clock = ranks.iter().all(|(_, it)| it.alignment != Alignment::Start);
        lockstep.compare(&Vec::from_iter(processes.map(label)), has_one_clock)
    }
}

fn put_largest_first(spreads: &mut Vec<Spread>) {
    spreads.retain(|spread| !spread.max.is_zero());
    spreads.sort_by_cached_key(|it| {
        let (excess, is_kernel) = (it.max - it.median, it.by == By::Kernel);
        (Reverse(excess), it.name.clone(), it.on_gpu, is_kernel)
    });
}

fn is_complete(run: &Run, usual_nanos: f64) -> bool {
    let conclusion = &run.conclusion;
    let is_cut = conclusion.starts_late || conclusion.ending != Ending::Finished;
    let is_short = (run.nanos() as f64) < WHOLE_ENOUGH * usual_nanos;
    let losses = [Loss::Regions, Loss::GpuRecords, Loss::Unwritten];
    let lost: f64 = losses.iter().map(|&it| conclusion.losses[it] as f64).sum();
    let kept = (run.totals.regions + run.totals.dispatches) as f64;
    let has_holes = !conclusion.damage.is_empty() || kept < WHOLE_ENOUGH * (kept + lost);
    !(has_holes || is_cut && is_short)
}

impl Rank {
    fn new(run: &Run, workload: &Workload, usual_nanos: f64) -> Self {
        Self {
            label: label(run.process()),
            process: Arc::clone(&run.conclusion.process),
            duration: Duration::from_nanos(run.nanos()),
            host_work: duration(workload.host.work.nanos),
            host_wait: duration(workload.host.wait.nanos),
            inferred_wait: Duration::ZERO,
            gpu_work: duration(workload.gpu.work.nanos),
            gpu_wait: duration(workload.gpu.wait.nanos),
            is_complete: is_complete(run, usual_nanos),
        }
    }
}

pub(super) fn label(process: &Process) -> String {
    match (process.rank, &*process.host) {
        (Some(rank), _) => format!("rank {rank}"),
        (None, "") => format!("pid {}", process.pid),
        (None, host) => format!("pid {} on {host}", process.pid),
    }
}
