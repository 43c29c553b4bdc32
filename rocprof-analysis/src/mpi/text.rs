//! The answer about MPI, in sentences.

use std::fmt;

use rocprof_core::text::{OneLine, count, plural};

use super::MpiJob;
use super::log::Place;
use crate::sheet::Cell;

const SHOWN_ROWS: usize = 10;
const SHOWN_CULPRITS: usize = 5;
/// How many runs of ranks, and how many calls, a sentence names.
const LISTED: usize = 8;
const NAME_LIMIT: usize = 100;

impl MpiJob {
    /// How the job stopped if it failed, and then its share of time in MPI and its efficiency.
    pub(crate) fn headlines(&self) -> Vec<String> {
        let (whole, all) = self.totals();
        let (time, waiting) = (Cell::Nanos(all.nanos), Cell::share(all.waiting, all.nanos));
        let at_least = if self.is_matched() { "" } else { "at least " };
        let share = match self.has_all_calls {
            true => format!(
                "MPI takes {} of the ranks' time",
                Cell::share(all.nanos, whole)
            ),
            false => format!("The selected MPI calls take {time}"),
        };
        let share = (all.nanos > 0).then(|| {
            format!("{share}, and {at_least}{waiting} of that is waiting for a late rank.")
        });
        let efficiency = self.efficiency().map(|it| {
            let [parallel, balance, communication] = [it.parallel(), it.load_balance, it.communication].map(Cell::Share);
            format!("Parallel efficiency is {parallel}: load balance {balance} × communication efficiency {communication}.")
        });
        self.stop_text()
            .into_iter()
            .chain(share)
            .chain(efficiency)
            .collect()
    }

    /// The function with the most time, and the time of all calls.
    pub(crate) fn largest_call(&self) -> Option<(&str, u64)> {
        let calls = self.by(|it| (!it.is_edge()).then_some(&*it.call));
        Some((calls.first()?.0, self.totals().1.nanos))
    }

    pub(crate) fn stop_text(&self) -> Vec<String> {
        let Some(stop) = &self.stop else {
            return Vec::new();
        };
        let first = ranks(&Vec::from_iter(stop.first.iter().map(|it| it.0)));
        let opening = match stop.first.first() {
            None => "The job did not finish, and no rank clearly stopped before the others.".into(),
            Some((_, None)) => format!("The job failed: {first} was killed or crashed first."),
            Some((_, Some(notice))) => format!(
                "The job failed in {first}: {}.",
                OneLine::cut(notice, NAME_LIMIT)
            ),
        };
        let others = stop
            .others
            .iter()
            .take(LISTED)
            .map(|(place, numbers)| match place {
                Some(place) => format!("Waiting in {place}: {}.", ranks(numbers)),
                None => format!("Not in an MPI call: {}.", ranks(numbers)),
            });
        let more = stop
            .others
            .iter()
            .skip(LISTED)
            .map(|it| it.1.len() as u64)
            .sum();
        let more = (more > 0).then(|| format!("In other calls: {}.", plural(more, "rank")));
        [opening].into_iter().chain(others).chain(more).collect()
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let (unmatched, reversed) = (self.counts.unmatched, self.counts.reversed);
        let notes = [
            (
                unmatched > 0,
                format!(
                    "{} MPI operations lack another rank's part, so no waiting was counted for them",
                    count(unmatched)
                ),
            ),
            (
                reversed > 0,
                format!(
                    "{} seem to arrive before they were sent: the clocks disagree, or the ranks \
                     began their profiles with messages under way",
                    plural(reversed, "message")
                ),
            ),
            (
                self.has_threads,
                "several threads of a rank call MPI: their times add up, but efficiency counts \
                 only the one with the most"
                    .into(),
            ),
        ];
        notes
            .into_iter()
            .filter_map(|(holds, note)| holds.then_some(note))
            .collect()
    }

    /// All the calls by function, for a terminal.
    pub fn table(&self) -> String {
        self.calls_sheet().table(usize::MAX)
    }
}

/// `rank 3`, or `ranks 0-2, 5`.
fn ranks(numbers: &[u32]) -> String {
    let mut numbers = numbers.to_vec();
    numbers.sort_unstable();
    let runs = Vec::from_iter(numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b)));
    let listed = runs.iter().take(LISTED).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let (noun, listed) = (
        if numbers.len() == 1 { "rank" } else { "ranks" },
        Vec::from_iter(listed),
    );
    match runs.iter().skip(LISTED).map(|run| run.len() as u64).sum() {
        0 => format!("{noun} {}", listed.join(", ")),
        more => format!("{noun} {} and {} more", listed.join(", "), count(more)),
    }
}

/// `MPI_Waitall (in step/halo)`.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        OneLine::cut(&self.call, NAME_LIMIT).fmt(f)?;
        let region = self.region.as_ref().map(|it| OneLine::cut(it, NAME_LIMIT));
        region.map_or(Ok(()), |it| write!(f, " (in {it})"))
    }
}

impl fmt::Display for MpiJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headlines().join("\n"))?;
        let sheets = [
            (self.calls_sheet(), SHOWN_ROWS),
            (self.regions_sheet(), SHOWN_ROWS),
            (self.ranks_sheet(&self.culprits()), SHOWN_CULPRITS),
        ];
        let mut filled = sheets.iter().filter(|(sheet, _)| sheet.len() > 0);
        filled.try_for_each(|(sheet, rows)| write!(f, "\n\n{}", sheet.table(*rows)))
    }
}
