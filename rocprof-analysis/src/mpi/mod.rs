//! What a job's time in MPI is for: which calls, how much of it is waiting, and for which rank.
//!
//! A [`Logger`] reads each rank, in the same pass as its summary. The ranks are then replayed together.

mod blame;
mod columns;
mod log;
mod matching;
mod phases;
mod replay;
mod sheets;
mod spool;
mod stop;
mod text;
mod traffic;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::env;
use std::ops::Range;

use rocprof_core::{About, Error};
use rocprof_profile::Run;

pub(crate) use self::columns::Columns;
pub(crate) use self::log::{Logger, RankLog};
use self::log::{Place, Tally};
use self::matching::Counts;
use self::replay::{Caused, Input};
pub(crate) use self::spool::Spool;
use self::stop::Stop;
use self::traffic::Traffic;

/// Waiting is a lower bound once this share of the messages and collectives is unmatched.
const MOST_UNMATCHED: f64 = 0.02;

/// One rank, as it was read.
#[derive(Debug)]
pub(crate) struct Participant<'a> {
    pub(crate) number: u32,
    pub(crate) run: &'a Run,
    /// From its clock to the job's.
    pub(crate) offset_nanos: i64,
    pub(crate) log: RankLog,
}

/// How a job was read.
#[derive(Debug)]
pub(crate) struct Setting<'a> {
    pub(crate) spool: &'a Spool,
    /// How far two ranks' clocks may disagree.
    pub(crate) slack_nanos: u64,
    /// The times between the first rank's marked steps, if all ranks take the same.
    pub(crate) steps: Option<&'a [u64]>,
    /// False if a selection of regions has left some calls out.
    pub(crate) has_all_calls: bool,
}

/// The MPI calls of a job. It displays as a section for a terminal.
#[derive(Clone, Debug)]
pub struct MpiJob {
    pub(crate) size: u32,
    pub(crate) ranks: Vec<RankTime>,
    places: BTreeMap<Place, Tally>,
    counts: Counts,
    pub(crate) columns: Columns,
    pub(crate) traffic: Traffic,
    stop: Option<Stop>,
    has_all_calls: bool,
    has_threads: bool,
}

/// One rank's time, from the end of `MPI_Init` to the start of `MPI_Finalize`.
#[derive(Clone, Debug)]
pub(crate) struct RankTime {
    pub(crate) number: u32,
    /// It leaves out what was not recorded.
    nanos: u64,
    /// That of the thread that spends the most time in MPI.
    in_mpi: u64,
    waiting: u64,
    caused: Caused,
    pub(crate) caused_by_column: Vec<u64>,
    pub(crate) in_mpi_by_column: Vec<u64>,
    /// Where it loses the time that it makes others wait, if that is known.
    pub(crate) cause: Option<String>,
}

/// How well a job uses its ranks, as the POP centre defines that. Each is from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Efficiency {
    /// The mean of the ranks' times outside MPI, over the largest.
    pub load_balance: f64,
    /// That largest time, over the length of the run.
    pub communication: f64,
}

impl Efficiency {
    /// Their product: the share of the ranks' time that is outside MPI.
    pub fn parallel(&self) -> f64 {
        self.load_balance * self.communication
    }
}

impl Participant<'_> {
    fn on_job_clock(&self, time: u64) -> u64 {
        time.saturating_add_signed(self.offset_nanos)
    }

    fn end(&self) -> u64 {
        self.on_job_clock(self.run.conclusion.end.nanos())
    }

    /// On its own clock.
    fn window(&self) -> Range<u64> {
        let (marks, conclusion) = (&self.log.marks, &self.run.conclusion);
        let first_call = marks.first_call.filter(|_| conclusion.starts_late);
        let start = marks
            .initialised
            .or(first_call)
            .unwrap_or(conclusion.process.start.nanos());
        start
            ..marks
                .finalising
                .unwrap_or(conclusion.end.nanos())
                .max(start)
    }

    fn recorded_nanos(&self) -> u64 {
        let window = self.window();
        let overlap = |it: Range<u64>| {
            it.end
                .min(window.end)
                .saturating_sub(it.start.max(window.start))
        };
        (window.end - window.start).saturating_sub(self.run.coverage.pauses().map(overlap).sum())
    }
}

impl MpiJob {
    /// `ranks` is not empty.
    pub(crate) fn of(
        mut ranks: Vec<Participant<'_>>,
        setting: &Setting<'_>,
    ) -> Result<Self, Error> {
        setting.spool.check()?;
        let sizes = ranks.iter().map(|it| {
            it.run
                .process()
                .job_size
                .unwrap_or(0)
                .max(it.number.saturating_add(1))
        });
        let (size, mut columns) = (sizes.max().unwrap_or(0), columns_of(&ranks, setting.steps));
        for rank in &ranks {
            let pauses = rank.run.coverage.pauses();
            pauses.for_each(|it| {
                columns.add_pause([it.start, it.end].map(|it| rank.on_job_clock(it)))
            });
        }
        let has_threads = ranks.iter().any(|it| it.log.threads.len() > 1);
        let in_mpi = Vec::from_iter(
            ranks
                .iter()
                .map(|it| it.log.threads.first().map_or(0, |it| it.nanos)),
        );
        let mut inputs = Vec::from_iter(ranks.iter_mut().map(|it| Input {
            number: it.number,
            offset_nanos: it.offset_nanos,
            log: &mut it.log,
        }));
        let replayed = replay::replay(
            &mut inputs,
            size,
            setting.slack_nanos,
            &columns,
            setting.spool,
        )
        .about(&env::temp_dir())?;

        let mut places = BTreeMap::<Place, Tally>::new();
        for (place, tally) in ranks.iter().flat_map(|it| &it.log.places) {
            *places.entry(place.clone()).or_default() += *tally;
        }
        let of_rank =
            |columns: &[Vec<u64>], index: usize| columns.iter().map(|it| it[index]).collect();
        let time = |(index, rank): (usize, &Participant<'_>)| RankTime {
            number: rank.number,
            nanos: rank.recorded_nanos().max(in_mpi[index]),
            in_mpi: in_mpi[index],
            waiting: rank
                .log
                .places
                .iter()
                .map(|it| it.1.waiting)
                .fold(0, u64::saturating_add),
            caused: replayed.caused[index],
            caused_by_column: of_rank(&replayed.caused_by_column, index),
            in_mpi_by_column: of_rank(&replayed.inside_by_column, index),
            cause: None,
        };
        Ok(Self {
            size,
            ranks: ranks.iter().enumerate().map(time).collect(),
            places,
            counts: replayed.counts,
            columns,
            traffic: Traffic::of(ranks.iter().map(|it| (it.number, &it.log.sent)), size),
            stop: Stop::of(&ranks),
            has_all_calls: setting.has_all_calls,
            has_threads,
        })
    }

    /// `None` if some ranks or some of their calls are not in the input, or the job failed.
    pub fn efficiency(&self) -> Option<Efficiency> {
        let is_whole =
            self.has_all_calls && self.ranks.len() == self.size as usize && self.stop.is_none();
        let useful = self.ranks.iter().map(|it| it.useful_nanos() as f64);
        let most = useful
            .clone()
            .reduce(f64::max)
            .filter(|&most| is_whole && most > 0.0)?;
        Some(Efficiency {
            load_balance: useful.sum::<f64>() / self.ranks.len() as f64 / most,
            communication: most / self.ranks.iter().map(|it| it.nanos).max()? as f64,
        })
    }

    /// Whether nearly every message and collective was matched.
    pub(crate) fn is_matched(&self) -> bool {
        let Counts {
            messages,
            collectives,
            unmatched,
            reversed,
        } = self.counts;
        let matched = (messages + collectives) as f64;
        matched > 0.0 && (unmatched + reversed) as f64 <= MOST_UNMATCHED * matched
    }

    pub(crate) fn has_stopped(&self) -> bool {
        self.stop.is_some()
    }

    /// How many neighbouring ranks share a row of a chart.
    pub(crate) fn group_len(&self) -> u32 {
        traffic::group_len(self.size)
    }

    /// The indices of the ranks that caused any waiting, the most first.
    pub(crate) fn culprits(&self) -> Vec<usize> {
        let mut indices =
            Vec::from_iter((0..self.ranks.len()).filter(|&it| self.ranks[it].caused.nanos > 0));
        indices.sort_by_key(|&it| Reverse(self.ranks[it].caused.nanos));
        indices
    }

    /// The ranks' time, and the sum of the calls in it.
    fn totals(&self) -> (u64, Tally) {
        let mut all = Tally::default();
        (self.places.iter().filter(|it| !it.0.is_edge())).for_each(|(_, &tally)| all += tally);
        (
            self.ranks
                .iter()
                .map(|it| it.nanos)
                .fold(0, u64::saturating_add),
            all,
        )
    }
}

impl RankTime {
    /// Its time outside MPI.
    pub(crate) fn useful_nanos(&self) -> u64 {
        self.nanos - self.in_mpi
    }

    pub(crate) fn caused_nanos(&self) -> u64 {
        self.caused.nanos
    }
}

/// Steps are used if they cover most of the run.
fn columns_of(ranks: &[Participant<'_>], marked: Option<&[u64]>) -> Columns {
    let (first, window) = (&ranks[0], ranks[0].window());
    let covers = |ends: &&[u64]| matches!(ends, [start, .., end] if end.saturating_sub(*start) > (window.end - window.start) / 2);
    match marked
        .filter(covers)
        .or(Some(&first.log.step_ends[..]).filter(covers))
    {
        Some(ends) => Columns::of_steps(&Vec::from_iter(
            ends.iter().map(|&it| first.on_job_clock(it)),
        )),
        None => Columns::of_time(first.on_job_clock(window.start)..first.on_job_clock(window.end)),
    }
}
