//! A whole summary as a terminal shows it: its runs, the head of each table, and the notes.

use std::collections::BTreeMap;
use std::fmt;

use rocprof_core::model::AgentKind;
use rocprof_core::text::{self, OneLine};

use super::table::OVERVIEW_NAME_LIMIT;
use super::{By, Row, Run, Summary};

const OVERVIEW_ROWS: usize = 20;
const OVERVIEW_RUNS: usize = 8;

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut runs = Vec::from_iter(&self.runs);
        runs.sort_by_key(|run| run.process().rank);
        for run in runs.iter().take(OVERVIEW_RUNS) {
            writeln!(f, "{}", run.headline())?;
        }
        if self.runs.len() > OVERVIEW_RUNS {
            writeln!(f, "… and {} more", self.runs.len() - OVERVIEW_RUNS)?;
        }
        f.write_str(&self.contents())?;
        if let Some(overhead) = self.overhead_text() {
            write!(f, "\n{overhead}")?;
        }
        let is_shown = |by: &&By| **by != By::Shape && !self.rows(**by).is_empty();
        for &by in By::ALL.iter().filter(is_shown) {
            let mut table = self.table(by);
            (table.row_limit, table.name_limit) = (OVERVIEW_ROWS, OVERVIEW_NAME_LIMIT);
            if by.has_passes() && !self.kernels.is_empty() {
                // Most operators, such as views, launch nothing.
                let launching = self.rows(by).iter().filter(|row| row.kernels > 0);
                table.row_limit = launching.count().clamp(1, OVERVIEW_ROWS);
            }
            write!(f, "\n\n{table}")?;
            if let Some(legend) = self.legend().filter(|_| by == By::Region) {
                write!(f, "\n({legend})")?;
            }
        }
        if !self.counters().is_empty() {
            let mut table = self.counter_table();
            (table.row_limit, table.name_limit) = (2 * OVERVIEW_ROWS, OVERVIEW_NAME_LIMIT);
            write!(f, "\n\n{table}")?;
        }
        let mut notes = self.notes();
        notes.extend(self.note_on_work_outside_regions());
        if notes.is_empty() {
            return f.write_str("\n\nNothing was dropped, unfinished or unattributed.");
        }
        f.write_str("\n\nNotes")?;
        notes.iter().try_for_each(|note| write!(f, "\n- {note}"))
    }
}

impl Summary {
    /// `12 regions, 3 marks, 40 kernels`.
    fn contents(&self) -> String {
        let mut totals = self.totals.clone();
        totals.dispatches -= totals.whole_graphs;
        let parts: Vec<_> = totals.phrases().collect();
        if parts.is_empty() {
            return "No events.".into();
        }
        parts.join(", ")
    }

    /// A sentence on the overhead of the run that has the most, if that of any is known.
    #[doc(hidden)]
    pub fn overhead_text(&self) -> Option<String> {
        let known = self.runs.iter().filter_map(|it| Some((it, it.overhead()?)));
        let (run, most) = known.max_by(|a, b| a.1.share().total_cmp(&b.1.share()))?;
        Some(match self.runs.len() {
            1 => most.to_string(),
            _ => format!("{most} That is the most known, in {}.", run.title()),
        })
    }

    fn legend(&self) -> Option<&'static str> {
        let any = |test: fn(&Row) -> bool| self.regions.iter().any(test);
        let has_rates = any(|row| row.flops_per_second().or(row.bytes_per_second()).is_some());
        match (any(|row| row.kernels > 0), has_rates) {
            (true, true) => {
                Some("Each region includes those nested in it. Rates are over GPU time.")
            }
            (true, false) => Some("Each region includes those nested in it."),
            (false, true) => Some("Rates are over host time."),
            (false, false) => None,
        }
    }
}

impl Run {
    /// `train (pid 7), 1.20 s, traced by CUPTI 12.8 on 2 × H100 (sm_90)`.
    #[doc(hidden)]
    pub fn headline(&self) -> String {
        let process = self.process();
        let mut line = self.title();
        if self.nanos() > 0 && process.start.nanos() > 0 {
            line += &format!(", {}", text::nanos(self.nanos() as f64));
        }
        if !self.traced_gpu() {
            return line + ", host only: no GPU was traced";
        }
        if !process.gpu_backend.is_empty() {
            line += &format!(", traced by {}", process.gpu_backend);
        }
        let mut models = BTreeMap::<_, u32>::new();
        for gpu in self
            .agents
            .iter()
            .filter(|agent| agent.kind == AgentKind::Gpu)
        {
            let model = match (gpu.name.as_str(), gpu.architecture.as_str()) {
                ("", "") => continue,
                (only, "") | ("", only) => only.to_owned(),
                (name, architecture) => format!("{name} ({architecture})"),
            };
            *models.entry(model).or_default() += 1;
        }
        for (position, (model, number)) in models.into_iter().enumerate() {
            line += if position == 0 { " on " } else { " and " };
            line += &match number {
                1 => model,
                _ => format!("{number} × {model}"),
            };
        }
        OneLine::cut(&line, 4 * OVERVIEW_NAME_LIMIT).to_string()
    }
}
