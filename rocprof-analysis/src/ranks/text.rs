//! Formats ranks for a terminal.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use rocprof_core::text::{self, OneLine, count, plural};
use rocprof_profile::{By, grid};

use super::{Alignment, Rank, Ranks, Spread, Straggler};
use crate::MpiJob;

const SHOWN_SPREADS: usize = 10;
/// How many ranks or hosts a sentence names.
const LISTED: usize = 8;
const NAME_LIMIT: usize = 100;

type Total = (&'static str, fn(&Rank) -> Duration);

const TOTALS: [Total; 5] = [
    ("all work on the host", |rank| rank.host_work),
    ("waiting in collectives on the host", |rank| rank.host_wait),
    ("waiting in ordinary regions (inferred)", |rank| {
        rank.inferred_wait
    }),
    ("all work on the GPU", |rank| rank.gpu_work),
    ("waiting in collectives on the GPU", |rank| rank.gpu_wait),
];

fn time(duration: Duration) -> String {
    text::nanos(duration.as_nanos() as f64)
}

fn name(text: &str) -> OneLine<'_> {
    OneLine::cut(text, NAME_LIMIT)
}

/// `a, b and 3 more`.
fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let listed = items.by_ref().take(LISTED);
    let listed: Vec<_> = listed.map(|item| name(item.as_ref()).to_string()).collect();
    match items.count() {
        0 => listed.join(", "),
        more => format!("{} and {} more", listed.join(", "), count(more as u64)),
    }
}

pub(crate) fn missing_note(missing: &[RangeInclusive<u32>]) -> Option<String> {
    let ranges = missing.iter().map(|it| match (it.start(), it.end()) {
        (first, last) if first == last => format!("rank {first}"),
        (first, last) => format!("ranks {first}-{last}"),
    });
    (!missing.is_empty()).then(|| format!("no profile was found for {}", list(ranges)))
}

impl Ranks {
    /// Notes on missing or excluded ranks, and on how well the clocks are aligned.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.timeline_notes();
        let mut cut = self.all.iter().filter(|rank| !rank.is_complete).peekable();
        if cut.peek().is_some() {
            let cut = list(cut.map(|rank| &rank.label));
            notes.push(format!(
                "not compared, because part of the profile is missing: {cut}"
            ));
        }
        if self.steps.is_some_and(|steps| steps > self.compared_steps) {
            let steps = count(self.compared_steps);
            let runs = self.summary.runs();
            notes.push(match runs.iter().any(|run| run.coverage.is_sampled()) {
                true => format!(
                    "only {steps} steady steps, which all ranks traced or none did, were compared one by one"
                ),
                false => format!("only the first {steps} steady steps were compared one by one"),
            });
        }
        notes.extend(self.mpi.iter().flat_map(MpiJob::notes));
        if self.others > 0 {
            let others = plural(self.others as u64, "profile");
            notes.push(format!(
                "not compared, because they are not ranks of this job: {others}"
            ));
        }
        notes
    }

    /// The verdict on a job without a straggler.
    pub(crate) fn no_straggler_text(&self) -> String {
        match &self.doubt {
            None => "No rank stands out.".into(),
            Some(doubt) => format!("A straggler cannot be ruled out: {doubt}."),
        }
    }

    pub(super) fn timeline_notes(&self) -> Vec<String> {
        let mut notes = Vec::from_iter(missing_note(&self.missing));
        let alignments = [
            Alignment::Collectives,
            Alignment::WallClock,
            Alignment::Start,
        ];
        notes.extend(alignments.into_iter().filter_map(|it| self.clock_note(it)));
        notes
    }

    fn clock_note(&self, alignment: Alignment) -> Option<String> {
        let clocks = self.clocks.iter().filter(|it| it.alignment == alignment);
        let how = match (clocks.clone().map(|it| it.uncertainty).max()?, alignment) {
            (Some(most), _) => format!("by the ends of collectives, to within {}", time(most)),
            (None, Alignment::WallClock) => {
                "by wall clocks alone: expect milliseconds of error under NTP, and any without"
                    .into()
            }
            (None, _) => "by the profiles' starts alone: the error is unknown".into(),
        };
        let (reference, hosts) = (name(&self.clocks[0].host), list(clocks.map(|it| &it.host)));
        Some(format!(
            "aligned with the clock of {reference} {how} ({hosts})"
        ))
    }

    fn table(&self) -> Vec<[String; 5]> {
        let headings = ["Min", "Median", "Max", "Max on", "Time of a rank"];
        let mut rows = vec![headings.map(String::from)];
        let mut whole: Vec<_> = self.all.iter().filter(|rank| rank.is_complete).collect();
        let last = whole.len() - 1;
        for (what, total) in TOTALS {
            whole.sort_by_key(|rank| total(rank));
            let [min, median, max] = [0, last / 2, last].map(|it| time(total(whole[it])));
            let slowest = name(&whole[last].label).to_string();
            let row = [min, median, max, slowest, what.into()];
            rows.extend((!total(whole[last]).is_zero()).then_some(row));
        }
        rows.extend(self.spreads.iter().take(SHOWN_SPREADS).map(|it| {
            let [min, median, max] = [it.min, it.median, it.max].map(time);
            let slowest = name(&it.max_rank).to_string();
            [min, median, max, slowest, it.subject()]
        }));
        rows
    }
}

impl Spread {
    pub(crate) fn subject(&self) -> String {
        let name = (self.short_name.as_deref()).map_or(name(&self.name), OneLine::new);
        match (self.by, self.on_gpu) {
            (By::Region, true) => format!("region {name} on the GPU"),
            (By::Region, false) => format!("region {name} on the host"),
            _ => format!("kernel {name}"),
        }
    }
}

impl fmt::Display for Straggler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = self.delayed_steps.or(self.steps);
        let each = |total: Duration| total.as_nanos() as f64 / steps.unwrap_or(1) as f64;
        let (rank, lag) = (name(&self.rank), text::nanos(each(self.lag)));
        match (self.is_waited_for, self.other_ranks.is_empty()) {
            (false, _) => write!(f, "{rank} works {lag} longer than the median rank")?,
            (true, true) => write!(
                f,
                "{rank} delays the other ranks, which wait {lag} longer than it does"
            )?,
            (true, false) => {
                let ranks = list([&self.rank].into_iter().chain(&self.other_ranks));
                write!(
                    f,
                    "a delay moves from rank to rank ({ranks}), and the others wait {lag} longer than the late one"
                )?;
            }
        }
        if let Some(region) = &self.waits_in {
            write!(f, " inside {}", name(region))?;
        }
        match (self.delayed_steps, self.steps) {
            (Some(delayed), Some(all)) => {
                write!(f, ", in {} of {}", count(delayed), plural(all, "step"))?
            }
            (None, Some(_)) => f.write_str(", in the mean step")?,
            (_, None) => {}
        }
        let Some(cause) = &self.cause else {
            return f.write_str(": no region or kernel explains the difference");
        };
        let [own, usual] = [cause.max, cause.median].map(each).map(text::nanos);
        let subject = cause.subject();
        write!(f, ": {subject} takes it {own}, against a median of {usual}")
    }
}

impl fmt::Display for Ranks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.all.is_empty() {
            return f.write_str("No ranks.");
        }
        let hosts = plural(self.clocks.len() as u64, "host");
        write!(f, "{} ranks on {hosts}", count(self.all.len() as u64))?;
        if let Some(steps) = self.steps {
            write!(f, ", over {}", plural(steps, "steady step"))?;
        }
        if self.all.iter().filter(|rank| rank.is_complete).count() > 1 {
            // Without regions and kernels, MPI's own tables say all that there is.
            if self.mpi.is_none() || !self.spreads.is_empty() {
                write!(f, "\n{}", grid::named_rows(&self.table()))?;
            }
            if self.spreads.iter().any(|it| it.by == By::Region) {
                f.write_str(
                    "\n(A region's time leaves out waiting, and the regions nested in it.)",
                )?;
            }
            match self.stragglers.split_first() {
                None => write!(f, "\n{}", self.no_straggler_text())?,
                Some((worst, [])) => write!(f, "\nStraggler: {worst}.")?,
                Some((worst, rest)) => {
                    let rest = list(rest.iter().map(|it| &it.rank));
                    write!(f, "\nStraggler: {worst}.\nAlso late: {rest}.")?;
                }
            }
        }
        self.notes()
            .iter()
            .try_for_each(|note| write!(f, "\n- {note}"))
    }
}
