//! Formats a comparison for a terminal or a pull request.

use std::fmt::{self, Write};

use rocprof_core::text::{self, OneLine, count, plural};
use rocprof_profile::{By, ShortNames, grid};

use super::side::Side;
use super::{Change, Diff, Gate, Measure, Role, Verdict, scaling};

/// Rows per table. With the two limits below, the output fits in a GitHub comment.
const ROW_LIMIT: usize = 30;
const NAME_LIMIT: usize = 120;
const NOTE_LIMIT: usize = 20;
const REASON_LIMIT: usize = 5;

type Table = (&'static str, fn(&Change) -> bool);

const TABLES: [Table; 4] = [
    ("Region", |it| it.by == By::Region && it.is_steady_time()),
    ("Kernel", |it| it.by == By::Kernel && it.is_steady_time()),
    ("Outside the steady state", |it| {
        !it.is_counter() && !it.is_steady_time()
    }),
    ("Counter", Change::is_counter),
];

pub(super) fn notes(before: &Side, after: &Side) -> Vec<String> {
    let mut notes = Vec::new();
    if before.runs.len() + after.runs.len() == 2 {
        let note = "with one run per side, the noise between runs is only estimated: give a \
            folder of runs for each";
        notes.push(note.into());
    }
    if before.has_counters != after.has_counters {
        notes.push("only one side has counters, and counting runs kernels one at a time".into());
    }
    if before.is_sampled != after.is_sampled {
        notes.push(
            "only one side has an overhead budget, so tracing slows the other's host more".into(),
        );
    }
    if before.has_whole_graphs != after.has_whole_graphs {
        notes.push(
            "only one side has whole graphs, whose GPU time includes the gaps between kernels"
                .into(),
        );
    }
    for (title, side) in [("before", before), ("after", after)] {
        notes.extend(side.notes.iter().map(|note| format!("{title}: {note}")));
    }
    notes
}

/// `5%`, or `2.5%`.
fn percent(share: f64) -> String {
    format!("{}%", (share * 1e6).round() / 1e4)
}

impl Change {
    pub(super) fn is_counter(&self) -> bool {
        matches!(self.measure, Measure::Counter(_))
    }

    fn is_steady_time(&self) -> bool {
        !self.is_counter() && self.role != Role::StartUp
    }

    /// `short_names` is `None` to keep the whole name.
    fn cells(&self, limit: Option<f64>, short_names: Option<&ShortNames<'_>>) -> [String; 8] {
        let value = |value: Option<f64>| match self.is_counter() {
            true => value.map(text::quantity),
            false => value.map(text::nanos),
        };
        let calls = match self.calls.map(|calls| calls.round() as u64) {
            [before, after] if before == after || before.min(after) == 0 => {
                count(before.max(after))
            }
            [before, after] => format!("{} → {}", count(before), count(after)),
        };
        let verdict = match (self.verdict, self.is_counter()) {
            _ if limit.is_some_and(|limit| self.fails(limit)) => "FAILS",
            (Verdict::TooFew, _) => "too few",
            _ if limit.is_some_and(|limit| self.is_undecided(limit)) => "too noisy",
            (Verdict::Higher, false) => "slower",
            (Verdict::Lower, false) => "faster",
            (Verdict::Higher, true) => "higher",
            (Verdict::Lower, true) => "lower",
            (Verdict::Same, _) => "same",
            (Verdict::New, _) => "new",
            (Verdict::Vanished, _) => "vanished",
        };
        let name = match (short_names, self.by) {
            (None, _) => OneLine::new(&self.name).to_string(),
            (Some(short), By::Kernel) => OneLine::new(&short.get(&self.name)).to_string(),
            (Some(_), _) => OneLine::cut(&self.name, NAME_LIMIT).to_string(),
        };
        let (of, name) = match &self.measure {
            Measure::HostTime if self.role == Role::Waiting => ("host, waiting", name),
            Measure::GpuTime if self.role == Role::Waiting => ("GPU, waiting", name),
            Measure::HostTime => ("host", name),
            Measure::GpuTime => ("GPU", name),
            Measure::Counter(counter) => {
                let counter = OneLine::cut(counter, NAME_LIMIT);
                (self.by.key(), format!("{counter} of {name}"))
            }
        };
        let change = self.relative().map(|it| format!("{:+.1}%", it * 100.0));
        let noise = self.noise.map(|it| format!("±{:.1}%", it * 100.0));
        let numbers = [value(self.before), value(self.after), change, noise];
        let [before, after, change, noise] = numbers.map(|cell| cell.unwrap_or("-".into()));
        let [verdict, of] = [verdict, of].map(String::from);
        [calls, before, after, change, noise, verdict, of, name]
    }
}

impl Diff {
    /// The tables as Markdown for GitHub and GitLab. Names and notes are escaped.
    pub fn markdown(&self) -> String {
        let mut page = String::new();
        // Writing to a string cannot fail.
        let _ = self.write_markdown(&mut page);
        page
    }

    fn write_markdown(&self, page: &mut String) -> fmt::Result {
        if let Some((outcome, reasons)) = self.outcome() {
            writeln!(page, "**{outcome}**\n")?;
            (reasons.iter()).try_for_each(|it| writeln!(page, "- {}\n", literal(it)))?;
        }
        writeln!(page, "{}", self.headline())?;
        (self.context()).try_for_each(|it| writeln!(page, "\n{}", literal(&it)))?;
        if let Some(growth) = &self.growth {
            // An indented block is literal, whatever its names hold.
            let table = growth
                .sheet()
                .table(scaling::SHOWN_ROWS)
                .replace('\n', "\n    ");
            writeln!(page, "\n{}\n\n    {table}", growth.headline())?;
        }
        for (rows, more) in self.tables(false) {
            for (line, row) in rows.iter().enumerate() {
                let [cells @ .., name] = row;
                let cells = cells.join(" | ").replace("FAILS", "**FAILS**");
                match line {
                    0 => writeln!(
                        page,
                        "\n| {name} | {cells} |\n|---|--:|--:|--:|--:|--:|---|---|"
                    ),
                    _ => writeln!(page, "| {} | {cells} |", literal(name)),
                }?;
            }
            more.iter()
                .try_for_each(|more| writeln!(page, "\n{more}"))?;
        }
        for (line, note) in self.notes.iter().take(NOTE_LIMIT).enumerate() {
            let note = literal(&OneLine::cut(note, 2 * NAME_LIMIT).to_string());
            writeln!(page, "{}- {note}", if line == 0 { "\n" } else { "" })?;
        }
        match self.notes.len().saturating_sub(NOTE_LIMIT) {
            0 => Ok(()),
            more => writeln!(page, "- … and {more} more"),
        }
    }

    /// `Before: 3 runs of 8 processes. After: 1 run.`
    fn headline(&self) -> String {
        let [before, after] = self.runs.each_ref().map(|sizes| {
            let runs = plural(sizes.len() as u64, "run");
            match (sizes.iter().min(), sizes.iter().max()) {
                (Some(min), Some(max)) if min != max => {
                    format!("{runs} of {min} to {max} processes")
                }
                (_, Some(size @ 2..)) => format!("{runs} of {size} processes"),
                _ => runs,
            }
        });
        format!("Before: {before}. After: {after}. Times are those of one call.")
    }

    /// A sentence on each side's steady state, and on its worst straggler.
    fn context(&self) -> impl Iterator<Item = String> {
        let sides = ["before", "after"].into_iter();
        let steps = (sides.clone().zip(&self.steps))
            .filter_map(|(side, it)| Some(format!("Steady state {side}: {}.", it.as_ref()?)));
        let stragglers = (sides.zip(&self.stragglers))
            .filter_map(|(side, all)| Some(format!("Straggler {side}: {}.", all.first()?)));
        steps.chain(stragglers)
    }

    /// The gate's result, and the reasons why it is undecided. Only those contain names.
    fn outcome(&self) -> Option<(String, Vec<String>)> {
        let limit = percent(self.limit?);
        let gated = self.changes.iter().filter(|it| it.is_gated).count();
        let outcome = match (self.gate()?, self.undecided().count()) {
            (Gate::Passed, 0) => {
                format!("Passed: no time rose by more than {limit}, of {gated} compared.")
            }
            (Gate::Passed, unsure) => format!(
                "Passed: no time rose by more than {limit}, of {} compared. They cover most of \
                 the time, and {unsure} more could not be judged.",
                gated - unsure
            ),
            (Gate::Failed, _) => {
                let (failed, times) = (self.failures().count(), plural(gated as u64, "time"));
                format!("Failed: {failed} of {times} rose by more than {limit}.")
            }
            (Gate::Undecided(mut reasons), _) => {
                if let more @ 1.. = reasons.len().saturating_sub(REASON_LIMIT) {
                    reasons.splice(REASON_LIMIT.., [format!("… and {more} more")]);
                }
                let outcome = format!("Undecided: could not judge a rise of more than {limit}.");
                return Some((outcome, reasons));
            }
        };
        Some((outcome, Vec::new()))
    }

    /// Each non-empty table, headings first, with a line that counts the omitted rows.
    fn tables(&self, in_full: bool) -> Vec<(Vec<[String; 8]>, Option<String>)> {
        let rows = if in_full { usize::MAX } else { ROW_LIMIT };
        let kernels = self.changes.iter().filter(|it| it.by == By::Kernel);
        let names = (!in_full).then(|| ShortNames::new(kernels.map(|it| &*it.name)));
        let table = |&(title, has): &Table| {
            let mut changes: Vec<_> = self.changes.iter().filter(|it| has(it)).collect();
            changes.sort_by_key(|it| !self.limit.is_some_and(|limit| it.fails(limit)));
            let (shown, rest) = changes.split_at(changes.len().min(rows));
            let headings = [
                "Calls", "Before", "After", "Change", "Noise", "Verdict", "Of", title,
            ];
            let cells = shown.iter().map(|it| it.cells(self.limit, names.as_ref()));
            let lines = [headings.map(String::from)].into_iter().chain(cells);
            let changed = rest.iter().filter(|it| it.importance().0).count();
            let more = format!("… and {} more, of which {changed} changed", rest.len());
            (!shown.is_empty()).then(|| (lines.collect(), (!rest.is_empty()).then_some(more)))
        };
        TABLES.iter().filter_map(table).collect()
    }
}

/// Escapes `text` so that it creates no link, mention or markup, even in a table cell.
fn literal(text: &str) -> String {
    if !text.contains(['`', '|']) && !text.trim().is_empty() {
        return format!("`{text}`");
    }
    // Renderers disagree on how a code span escapes these two.
    let escaped = text.chars().map(|it| match it.is_ascii_punctuation() {
        true => format!("&#{};", u32::from(it)),
        false => it.to_string(),
    });
    format!("<code>{}</code>", escaped.collect::<String>())
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline())?;
        (self.context()).try_for_each(|it| write!(f, "\n{it}"))?;
        self.growth
            .iter()
            .try_for_each(|it| write!(f, "\n\n{it}"))?;
        for (rows, more) in self.tables(self.only.is_some()) {
            f.write_str("\n\n")?;
            f.write_str(&grid::named_rows(&rows))?;
            more.iter().try_for_each(|more| write!(f, "\n{more}"))?;
        }
        if !self.notes.is_empty() {
            f.write_str("\n\nNotes")?;
        }
        self.notes
            .iter()
            .try_for_each(|note| write!(f, "\n- {note}"))?;
        let Some((outcome, reasons)) = self.outcome() else {
            return Ok(());
        };
        write!(f, "\n\n{outcome}")?;
        reasons.iter().try_for_each(|it| write!(f, "\n- {it}"))
    }
}
