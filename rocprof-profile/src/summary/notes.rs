//! The notes on a run: lost data, damage, and unfinished work.

use std::collections::BTreeMap;
use std::sync::Arc;

use rocprof_core::NameStyle;
use rocprof_core::model::{Ending, Launch, LaunchKind, Region, Thread, Timestamp};
use rocprof_core::text::{self, OneLine, count, counted, plural};

use super::Run;

/// How many threads, and how many launches, the notes list by name.
const LISTED: usize = 16;
const NAME_LIMIT: usize = 200;

impl Run {
    /// Notes on lost data, damage and unfinished work, safe to print on a terminal.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.coverage_notes();
        notes.extend(self.recording_notes());
        notes.extend(self.incomplete_record_notes());
        notes.extend(self.open_region_notes());
        notes.extend(self.unfinished_notes());
        notes
    }

    /// The notes of all `runs`. Where there are several, each note names its run, or counts them.
    #[doc(hidden)]
    pub fn notes_of(runs: &[Self]) -> Vec<String> {
        if let [only] = runs {
            return only.notes();
        }
        let notes: Vec<Vec<String>> = runs.iter().map(Self::notes).collect();
        let mut repeats = hashbrown::HashMap::<&str, usize>::new();
        for note in notes.iter().flatten() {
            *repeats.entry(note).or_default() += 1;
        }
        let mut lines = Vec::new();
        for (run, notes) in runs.iter().zip(&notes) {
            for note in notes {
                match repeats.get(&**note).copied() {
                    Some(few) if few <= LISTED && few < runs.len().max(3) => {
                        lines.push(format!("{}: {note}", run.title()));
                    }
                    Some(many) => {
                        repeats.remove(&**note);
                        lines.push(format!("{} processes: {note}", count(many as u64)));
                    }
                    None => {}
                }
            }
        }
        lines
    }

    /// `train (pid 7, rank 0, on node3)`.
    #[doc(hidden)]
    pub fn title(&self) -> String {
        OneLine::cut(&self.process().to_string(), NAME_LIMIT).to_string()
    }

    /// What a budget, pauses and whole graphs left out.
    pub(crate) fn coverage_notes(&self) -> Vec<String> {
        let (coverage, totals, mut notes) = (&self.coverage, &self.totals, Vec::new());
        let share = |part: u64, whole: u64| {
            let percent = 100.0 * part as f64 / whole.max(1) as f64;
            format!("{percent:.1}%")
        };
        let recorded = coverage.recorded_nanos();
        if coverage.pauses().next().is_some() {
            notes.push(format!(
                "only {} of the run was recorded: the rest was paused or not selected, and is in \
                 no total",
                share(recorded, coverage.nanos())
            ));
        }
        if coverage.is_sampled() {
            notes.push(format!(
                "an overhead budget traced the GPU for {} of the recorded time, in {}: launches, \
                 kernels, copies and API calls are a sample, and regions are complete",
                share(coverage.traced_nanos(), recorded),
                plural(coverage.windows().count() as u64, "window")
            ));
        }
        if totals.whole_graphs > 0 {
            let replays = plural(totals.whole_graphs, "graph replay");
            let kernels = match totals.graph_kernels {
                0 => "the kernels in them are unknown",
                _ => "kernels of the same graphs are a sample, from the other replays",
            };
            notes.push(format!(
                "{replays} traced whole: each counts as one kernel, gaps included, and {kernels}"
            ));
        }
        notes
    }

    /// The notes that cannot be derived from the events, which an export must therefore store.
    pub(crate) fn recording_notes(&self) -> Vec<String> {
        let conclusion = &self.conclusion;
        let notices = conclusion.notices.iter();
        let mut notes: Vec<_> = notices.map(|text| OneLine::new(text).to_string()).collect();
        let ending = match conclusion.ending {
            Ending::CutShort => {
                "the run was cut short: the process died or is still running, or the file was cut"
            }
            Ending::Saved => "a flight recorder saved this, and the run continued",
            Ending::Rotated => "the run continues in a later file, which was not read",
            _ => "",
        };
        notes.extend((!ending.is_empty()).then(|| ending.to_owned()));
        if conclusion.starts_late {
            notes.push("the beginning of the run is not in this input".into());
        }
        for (loss, lost) in conclusion.losses.iter() {
            notes.push(format!("{} {}", count(lost), loss.description()));
        }
        if let Some(first) = conclusion.damage.first() {
            let lengths = conclusion.damage.iter().map(|damage| damage.length);
            let bytes = plural(lengths.fold(0, u64::saturating_add), "byte");
            let places = plural(conclusion.damage.len() as u64, "place");
            let offset = count(first.offset);
            notes.push(format!(
                "the input is damaged: {bytes} skipped in {places}, from byte {offset}"
            ));
        }
        notes
    }

    /// Counts the records that lack a launch, a time or an end.
    fn incomplete_record_notes(&self) -> impl Iterator<Item = String> {
        let unattributed = "unattributed: the launch, and so the region, is unknown";
        let untimed = "without a time: counted, but left out of the times";
        let abandoned = "abandoned, and left out of the times: a guard leaked, or an end was lost";
        let (kernels, copies) = (["kernel", "kernels"], ["copy", "copies"]);
        let totals = &self.totals;
        let counts = [
            (totals.unattributed_dispatches, kernels, unattributed),
            (totals.unattributed_transfers, copies, unattributed),
            (totals.untimed_dispatches, kernels, untimed),
            (totals.untimed_transfers, copies, untimed),
            (totals.untimed_calls, ["API call", "API calls"], untimed),
            (totals.abandoned_regions, ["region", "regions"], abandoned),
        ];
        let present = counts.into_iter().filter(|&(number, ..)| number > 0);
        present.map(|(number, [one, many], what)| format!("{} {what}", counted(number, one, many)))
    }

    /// Each thread's innermost open region, whose path names the others, and each open task.
    fn open_region_notes(&self) -> Vec<String> {
        let mut innermost = BTreeMap::new();
        for region in &self.open_regions {
            let task = region.busy.map(|_| region.id);
            let known = innermost
                .entry((task, region.thread.number))
                .or_insert(region);
            if region.id > known.id {
                *known = region;
            }
        }
        let describe = |region: &Region| {
            let whose = match region.busy {
                Some(_) => "a task".to_owned(),
                None => thread_title(&region.thread),
            };
            let path = region.path.to_string();
            let path = OneLine::cut(&path, 5 * NAME_LIMIT);
            let age = self.age(region.start);
            format!("still open: {path} in {whose}, since {age}")
        };
        let open = plural(self.totals.open_regions, "region");
        let heading = format!("{open} still open at the end, and left out of the times");
        listing(heading, innermost.into_values().map(describe).collect())
    }

    fn unfinished_notes(&self) -> Vec<String> {
        let mut launches: Vec<_> = self.unfinished.iter().collect();
        // The oldest is the likeliest cause of a hang: the others wait behind it.
        launches.sort_unstable_by_key(|launch| (launch.time, launch.id));
        let describe = |launch: &&Arc<Launch>| {
            let work = work_title(launch);
            let mut note = format!("not finished: {}", OneLine::cut(&work, NAME_LIMIT));
            if let Some(stream) = &launch.stream {
                note += &format!(" on stream {}", stream.id);
            }
            note += &format!(", launched by {}", thread_title(&launch.thread));
            if let Some(region) = &launch.region {
                note += &format!(" in {}", OneLine::cut(&region.path.to_string(), NAME_LIMIT));
            }
            format!("{note}, {}", self.age(launch.time))
        };
        let unfinished = counted(self.totals.unfinished_launches, "launch", "launches");
        let heading = format!("{unfinished} had not finished at the end");
        listing(heading, launches.iter().map(describe).collect())
    }

    fn age(&self, time: Timestamp) -> String {
        let nanos = self.conclusion.end.nanos_since(time);
        format!("{} before the end", text::nanos(nanos as f64))
    }
}

fn listing(heading: String, mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > LISTED {
        lines.truncate(LISTED);
        lines.insert(0, format!("{heading}; only {LISTED} lines follow"));
    } else if !lines.is_empty() {
        lines.insert(0, heading);
    }
    lines
}

pub(super) fn thread_title(thread: &Thread) -> String {
    match &*thread.name.get() {
        "" => format!("thread {}", thread.tid),
        name => format!("thread {} ({})", thread.tid, OneLine::cut(name, NAME_LIMIT)),
    }
}

fn work_title(launch: &Launch) -> String {
    match (&launch.kernel, launch.kind) {
        (Some(kernel), _) => kernel.name(NameStyle::Demangled).into_owned(),
        (None, LaunchKind::Kernel) => "a kernel".into(),
        (None, LaunchKind::Transfer) => "a copy".into(),
        (None, _) => "a graph".into(),
    }
}
