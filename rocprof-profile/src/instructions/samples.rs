//! PC samples, added up.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use rocprof_core::Error;
use rocprof_core::model::Event;
use rocprof_core::text::{count, plural};

use super::columns::{self, share, short_source};
use super::tally::{Process, Rows};
use crate::summary::RunRecorder;
use crate::{Profile, Run};

/// What PC samples are added up by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum SamplesBy {
    /// The instruction. Imported files have no addresses, so equal instruction texts are merged.
    Instruction,
    /// The source line.
    Line,
    /// The kernel of the dispatch.
    Kernel,
    /// The innermost region that the dispatch was launched in.
    Region,
}

impl SamplesBy {
    /// All of them, in the order that they are shown.
    pub const ALL: &[Self] = &[Self::Instruction, Self::Line, Self::Kernel, Self::Region];

    /// The heading of a row's name.
    pub fn heading(self) -> &'static str {
        ["Instruction", "Line", "Kernel", "Region"][self as usize]
    }
}

/// The samples of one instruction, line, kernel or region.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SampleRow {
    /// Its assembly or name. It is empty where that is unknown, and outside any region.
    pub name: String,
    /// For an instruction, `function+0x10` or `code object:0x10`, where known.
    pub address: String,
    /// For an instruction, its source line, where known.
    pub source: String,
    /// How many samples.
    pub samples: u64,
    /// How many of them were stalled, by reason.
    pub stalls: BTreeMap<Arc<str>, u64>,
}

impl SampleRow {
    /// The most frequent stall reason, and its samples.
    pub fn main_stall(&self) -> Option<(&str, u64)> {
        let most = self.stalls.iter().max_by_key(|&(_, samples)| samples)?;
        Some((most.0, *most.1))
    }
}

/// A profile's PC samples. It displays as the top of each table.
#[derive(Clone, Debug, Default)]
pub struct Samples {
    tables: BTreeMap<SamplesBy, Vec<SampleRow>>,
    notes: Vec<String>,
}

impl Samples {
    /// The rows of one table, most samples first.
    pub fn rows(&self, by: SamplesBy) -> &[SampleRow] {
        self.tables.get(&by).map_or(&[], Vec::as_slice)
    }

    /// How many samples there are.
    pub fn total(&self) -> u64 {
        let rows = self.rows(SamplesBy::Kernel).iter();
        rows.fold(0, |total, row| total.saturating_add(row.samples))
    }

    /// The profile's notes, safe to print on a terminal.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Displays the first `limit` rows of one table, after an empty line.
    pub fn table(&self, by: SamplesBy, limit: usize) -> impl fmt::Display {
        Table {
            samples: self,
            by,
            limit,
        }
    }
}

struct Table<'a> {
    samples: &'a Samples,
    by: SamplesBy,
    limit: usize,
}

impl fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.samples.total();
        let rows = self.samples.rows(self.by).iter().map(|row| {
            let name = match (&*row.name, self.by) {
                ("", SamplesBy::Instruction) if !row.address.is_empty() => String::new(),
                ("", SamplesBy::Region) => "(none, or unknown)".into(),
                ("", _) => "(unknown)".into(),
                (name, SamplesBy::Line) => short_source(name),
                (name, _) => name.into(),
            };
            let stall = row
                .main_stall()
                .map(|(reason, stalled)| format!("{reason} {}", share(stalled, row.samples)));
            [
                count(row.samples),
                share(row.samples, total),
                stall.unwrap_or_default(),
                row.address.clone(),
                name,
                short_source(&row.source),
            ]
        });
        let name = self.by.heading();
        let headings = format!("Samples,Share,Main stall,Address,{name},Source");
        columns::print(f, &headings, 2, rows, self.limit)
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&plural(self.total(), "PC sample"))?;
        let is_known = |row: &SampleRow| !row.name.is_empty() || !row.address.is_empty();
        let mut tables = SamplesBy::ALL
            .iter()
            .copied()
            .filter(|&by| self.rows(by).iter().any(is_known));
        tables.try_for_each(|by| write!(f, "\n{}", self.table(by, 10)))
    }
}

impl Profile {
    /// Adds up the PC samples. Memory grows with the number of dispatches and sampled instructions.
    pub fn samples(&self) -> Result<Samples, Error> {
        let (mut rows, mut process) = (Rows::new(), Process::default());
        let (mut recorder, mut runs, mut advice) =
            (RunRecorder::default(), Vec::new(), BTreeSet::new());
        self.read(&mut |event: Event<'_>| {
            recorder.record(event);
            process.add(event, self.view);
            if let Event::Conclusion(_) = event {
                runs.push(recorder.take());
                advice.extend(std::mem::take(&mut process).conclude(self.view, &mut rows));
            }
        })?;
        let mut samples = Samples {
            notes: Run::notes_of(&runs),
            ..Samples::default()
        };
        samples.notes.extend(advice);
        for ((by, [name, address, source]), row) in rows {
            samples.tables.entry(by).or_default().push(SampleRow {
                name,
                address,
                source,
                ..row
            });
        }
        samples
            .tables
            .values_mut()
            .for_each(|rows| rows.sort_by_key(|row| Reverse(row.samples)));
        Ok(samples)
    }
}
