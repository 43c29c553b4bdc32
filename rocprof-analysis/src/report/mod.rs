//! The report: one HTML page that opens offline.
//!
//! `maud` escapes all text, and the page's content security policy forbids network requests.

mod counters;
mod devices;
mod findings;
mod heat_map;
mod instructions;
mod lanes;
mod memory;
mod mpi;
mod operations;
mod operators;
mod peaks;
mod ranks;
mod rates;
mod regions;
mod roofline;
mod shown_steps;
mod table;
mod timeline;
mod title;

use std::path::Path;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rocprof_core::{About, Error, text};
use rocprof_profile::output::Output;
use rocprof_profile::{By, Profile};

use self::table::Text;
use crate::analysis::Analysis;
use crate::{Ranks, StepOptions};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("table.js"),
    include_str!("search.js"),
    include_str!("page.js"),
);
const LISTED_RUNS: usize = 4;
const LISTED_NOTES: usize = 200;
const TITLE_SUFFIX: &str = " · rocprof";

struct Section {
    id: &'static str,
    title: &'static str,
    /// `None` leaves the section out.
    body: Option<Markup>,
}

/// Writes the report to `path`, atomically. Returns the notes on missing data.
pub fn write_report(
    profile: &Profile,
    steps: &StepOptions,
    path: &Path,
) -> Result<Vec<String>, Error> {
    if profile.inputs().contains(path) {
        return Err(Error::OutputIsInput.about(path));
    }
    let mut output = Output::create(path, is_report)?;
    let analysis = Analysis::of_steady_state(profile, steps)?;
    let ranks = analysis.ranks()?;
    let mut notes = analysis.notes_on_idle_time();
    notes.extend(analysis.notes_on_input());
    notes.extend(ranks.notes());

    let section = |id, title, body| Section { id, title, body };
    let findings = findings::section(&analysis, &ranks)?;
    let instructions = instructions::section(profile, &analysis)?;
    let operators = |by| operators::section(&analysis.summary, by);
    let sections = [
        section("findings", "Findings", Some(findings)),
        section("steps", "Steps", timeline::section(&analysis)?),
        section("regions", "Regions", regions::section(&analysis)?),
        section("modules", "Modules", operators(By::Module)),
        section("operators", "Operators", operators(By::Operator)),
        section("devices", "Devices", devices::section(&analysis)),
        section("memory", "Memory", memory::section(&analysis, steps)?),
        section("kernels", "Kernels", operations::section(&analysis)),
        section("counters", "Counters", counters::section(&analysis)?),
        section("instructions", "Hot instructions", instructions),
        section("mpi", "MPI", ranks.mpi.as_ref().map(mpi::section)),
        section("ranks", "Ranks", ranks::section(&ranks)),
        section("lost", "What was lost", Some(lost(profile, &notes))),
    ];
    output.buffer = page(&analysis, &ranks, &sections).into_string().into();
    output.close().and_then(|file| file.commit()).about(path)?;
    Ok(notes)
}

fn is_report(head: &[u8]) -> bool {
    String::from_utf8_lossy(head).contains(&format!("{TITLE_SUFFIX}</title>"))
}

fn page(analysis: &Analysis<'_>, ranks: &Ranks, sections: &[Section]) -> Markup {
    let shown = || (sections.iter()).filter_map(|it| Some((it, it.body.as_ref()?)));
    let runs = analysis.summary.runs();
    let name = title::of(runs, analysis.profile().path());
    let mut runs = Vec::from_iter(runs);
    runs.sort_by_key(|run| run.process().rank);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (Text(&name)) (TITLE_SUFFIX) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                nav aria-label="Sections" {
                    div.links {
                        @for (section, _) in shown() {
                            a href={ "#" (section.id) } { (section.title) }
                        }
                    }
                    output #found .aside for="search" {}
                    input #search type="search" placeholder="Search ( / )" aria-label="Search the tables";
                    button #theme type="button" { "Light or dark" }
                }
                main {
                    header {
                        h1 { (Text(&name)) }
                        @for run in runs.iter().take(LISTED_RUNS) {
                            p.aside { (Text(&run.headline())) }
                        }
                        @if runs.len() > LISTED_RUNS {
                            p.aside { "… and " (text::count((runs.len() - LISTED_RUNS) as u64)) " more" }
                        }
                        @if let Some(overhead) = analysis.summary.overhead_text() { p.aside { (Text(&overhead)) } }
                        (findings::key_figures(analysis, ranks))
                    }
                    @for (section, body) in shown() {
                        section id=(section.id) {
                            h2 { (section.title) }
                            (body)
                        }
                    }
                    footer.aside {
                        "Keys: / searches, Enter goes to a match, n and N to the next and the \
                         previous, the arrows move among rows, Enter opens one, and Escape ends \
                         the search. To zoom into events, run " code { "rocprof-rs convert INPUT -o run.pftrace" }
                        " and open the trace in Perfetto."
                    }
                }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    }
}

fn lost(profile: &Profile, notes: &[String]) -> Markup {
    let notes: Vec<_> = notes.iter().chain(profile.skipped()).cloned().collect();
    html! {
        @if notes.is_empty() {
            p { "Nothing was dropped, unfinished or unattributed." }
        }
        (list(&notes, LISTED_NOTES))
    }
}

/// The first `limit` notes, as a list.
fn list(notes: &[String], limit: usize) -> Markup {
    html! {
        @if !notes.is_empty() {
            ul.notes {
                @for note in notes.iter().take(limit) { li { (Text(note)) } }
                @if notes.len() > limit {
                    li { "… and " (text::count((notes.len() - limit) as u64)) " more" }
                }
            }
        }
    }
}
