//! The output of `findings`, `tree`, `idle`, `tail` and `memory`, as text, CSV or JSON.

use std::fmt;

use rocprof_core::Error;
use rocprof_core::text::OneLine;
use rocprof_profile::Profile;
use serde_json::{Map, Value};

use crate::analysis::Analysis;
use crate::findings::{self, Finding};
use crate::memory::Memory;
use crate::run_set::RunSet;
use crate::sheet::Sheet;
use crate::steps::SteadyState;
use crate::tail::gatherer::Gatherer;
use crate::{StepAccount, StepOptions};

/// How many causes of idle time, or values of an argument, a terminal shows.
const SHOWN_ROWS: usize = 30;

/// What to ask of a profile. See [`Answer::new`].
#[derive(Clone, Copy, Debug)]
pub enum Question<'a> {
    /// What should change first?
    Findings(&'a StepOptions),
    /// Where did each path of regions spend its time?
    Tree {
        /// How many of each path's kernels to list, if any.
        kernels: Option<usize>,
    },
    /// Why was each GPU idle?
    Idle(&'a StepOptions),
    /// Who held the GPU's memory at its peak, and what grows?
    Memory(&'a StepOptions),
    /// What made the slowest instances of a region slow?
    Tail {
        /// Its name, or its whole path.
        region: &'a str,
        /// An argument to group the instances by.
        by: Option<&'a str>,
        /// How many of the slowest instances to show.
        top: usize,
    },
}

/// The answer to a [`Question`]. It displays as text for a terminal.
#[derive(Clone, Debug)]
pub struct Answer {
    text: String,
    /// Each table with its JSON key. CSV prints only the last.
    sheets: Vec<(&'static str, Sheet)>,
    notes: Vec<String>,
    /// Set if the answer is about the steady state.
    account: Option<StepAccount>,
}

impl Answer {
    /// Reads `profile`, several times, to answer `question`.
    pub fn new(profile: &Profile, question: Question<'_>) -> Result<Self, Error> {
        match question {
            Question::Findings(steps) => findings(&Analysis::of_steady_state(profile, steps)?),
            Question::Tree { kernels } => Ok(tree(&Analysis::of(profile)?, kernels)),
            Question::Idle(steps) => Ok(idle(&Analysis::of_steady_state(profile, steps)?)),
            Question::Memory(steps) => memory(profile, steps),
            Question::Tail { region, by, top } => {
                tail(profile, Gatherer::new(region, by, top.max(1)))
            }
        }
    }

    /// Notes on missing data, and on the limits of the answer.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Its main table, as CSV.
    pub fn csv(&self) -> Vec<u8> {
        let main = self.sheets.last();
        main.map(|(_, sheet)| sheet.csv()).unwrap_or_default()
    }

    /// Its tables and its notes, as a JSON object.
    pub fn json(&self) -> Value {
        let member = |(name, sheet): &(&str, Sheet)| (name.to_string(), sheet.json());
        let mut object: Map<_, _> = self.sheets.iter().map(member).collect();
        object.insert("notes".into(), self.notes.clone().into());
        if let Some(account) = &self.account {
            object.insert("steady_state".into(), account.json());
        }
        Value::Object(object)
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        match &self.account {
            Some(account) => write!(f, "\n\n{account}"),
            None => Ok(()),
        }
    }
}

fn notes(analysis: &Analysis<'_>, mut own: Vec<String>) -> Vec<String> {
    own.extend(analysis.notes_on_input());
    own
}

fn findings(analysis: &Analysis<'_>) -> Result<Answer, Error> {
    let (ranks, account) = (analysis.ranks()?, analysis.account());
    let findings = analysis.findings(&ranks)?;
    let numbered = |(number, finding): (usize, &Finding)| {
        format!("{number}. {}", finding.paragraph(account.as_ref()))
    };
    let paragraphs: Vec<_> = (1..).zip(&findings).map(numbered).collect();
    Ok(Answer {
        text: match findings.is_empty() {
            true => analysis.no_findings_text(&ranks),
            false => paragraphs.join("\n\n"),
        },
        sheets: vec![("findings", findings::sheet(&findings, account.as_ref()))],
        account,
        notes: notes(analysis, analysis.notes_on_idle_time()),
    })
}

fn tree(analysis: &Analysis<'_>, kernels: Option<usize>) -> Answer {
    let (tree, legend) = (
        analysis.tree(usize::MAX),
        analysis.tallies.accuracy().legend(),
    );
    let kernels = kernels.map(|limit| analysis.region_kernels_sheet(&tree.rows, limit));
    let table = |sheet: &Sheet, if_empty: &str| match sheet.len() {
        0 => if_empty.into(),
        _ => sheet.table(usize::MAX),
    };
    let mut paragraphs = vec![table(&tree.sheet, "No regions.")];
    paragraphs.extend(kernels.iter().map(|it| table(it, "No kernels.")));
    let kernels = kernels.map(|kernels| ("kernels", kernels));
    Answer {
        text: paragraphs.join("\n\n"),
        sheets: [("tree", tree.sheet)].into_iter().chain(kernels).collect(),
        account: None,
        notes: notes(analysis, Vec::from_iter(legend.map(String::from))),
    }
}

fn idle(analysis: &Analysis<'_>) -> Answer {
    let (devices, causes) = (analysis.device_times(), analysis.idle_causes());
    let text = match (devices.len(), causes.len()) {
        (0, _) => "No GPU work.".into(),
        (_, 0) => devices.table(usize::MAX),
        _ => [devices.table(usize::MAX), causes.table(SHOWN_ROWS)].join("\n\n"),
    };
    Answer {
        text,
        sheets: vec![("devices", devices), ("causes", causes)],
        account: analysis.account(),
        notes: notes(analysis, analysis.notes_on_idle_time()),
    }
}

fn memory(profile: &Profile, steps: &StepOptions) -> Result<Answer, Error> {
    let memory = Memory::of(profile, &SteadyState::of(profile, steps)?, steps)?;
    let mut notes = memory.notes();
    notes.extend(
        memory
            .is_empty()
            .then(|| "no allocation was recorded: add `allocations` to --domains".into()),
    );
    Ok(Answer {
        text: memory.to_string(),
        sheets: memory.sheets().map(|(key, _, sheet)| (key, sheet)).into(),
        account: None,
        notes,
    })
}

fn tail(profile: &Profile, gatherer: Gatherer<'_>) -> Result<Answer, Error> {
    let (tail, groups, summary, note) = gatherer.read(&RunSet::all(profile))?;
    let instances = tail.instances(summary.runs().len() > 1);
    let headline = format!("{}: {}", OneLine::new(&tail.title), tail.overview());
    let mut paragraphs = vec![headline, instances.table(usize::MAX)];
    paragraphs.extend(groups.iter().map(|groups| groups.table(SHOWN_ROWS)));
    let groups = groups.map(|groups| ("groups", groups));
    let sheets = [("instances", instances)].into_iter().chain(groups);
    Ok(Answer {
        text: paragraphs.join("\n\n"),
        sheets: sheets.collect(),
        account: None,
        notes: note.into_iter().chain(summary.notes()).collect(),
    })
}
