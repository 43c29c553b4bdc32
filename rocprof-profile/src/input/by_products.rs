//! Drops the files that only repeat or summarise others in their folder.
//!
//! That goes for named files too, as `work/*.csv` names them all.

use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};

use super::discovery::Skipped;
use super::source::Source;
use crate::import::csv::{Header, Table};

/// The table into which rocprof-compute merges the passes of a workload.
const MERGED: [&str; 2] = ["pmc_perf.csv", "pmc_perf.csv.gz"];
/// How the names of its other files begin. Each lists the same dispatches again.
const PASS_PREFIXES: [&str; 5] = ["pmc_", "results_", "SQ_", "SQC_", "timestamps."];
/// The folder in which it leaves each pass's raw output.
const RAW_FOLDER: &str = "out";

const ONLY_STATISTICS: &str = "it holds only statistics: rocprof needs the events, which are in the \
                               run's database, JSON or trace tables";

pub(super) fn remove(found: &mut Vec<Source>, skipped: &mut Skipped) {
    let (mut with_events, mut workloads) = (HashSet::new(), HashMap::new());
    for source in found.iter().filter(|source| !is_derived(source)) {
        let path = &source.files()[0].path;
        with_events.insert(folder(path).to_owned());
        if is_merged(path) {
            workloads.insert(folder(path).to_owned(), path.clone());
        }
    }
    found.retain(|source| {
        let input = source.files()[0];
        let is_spare = with_events.contains(folder(&input.path));
        let is_imported = !matches!(source, Source::Capture(_));
        let merged = merged_table(&input.path, &workloads).filter(|_| is_imported);
        let reason = match (header(source), merged) {
            (Some(header), _)
                if header.table == Table::Statistics && is_spare && input.was_found =>
            {
                return false;
            }
            (Some(header), _) if header.table == Table::Statistics => ONLY_STATISTICS.into(),
            (_, Some(merged)) => format!("the same dispatches are read from {}", merged.display()),
            (Some(header), _) if header.is_bare_list() && is_spare => {
                "it lists dispatches, without times or counters".into()
            }
            _ => return true,
        };
        skipped.note(&input.path, reason);
        false
    });
}

/// The merged table of the rocprof-compute workload that `path` is another part of.
fn merged_table<'a>(path: &Path, workloads: &'a HashMap<PathBuf, PathBuf>) -> Option<&'a PathBuf> {
    let name = path.file_name()?.to_string_lossy();
    let is_pass = PASS_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && !is_merged(path);
    let mut raw = path.ancestors().filter(|it| it.ends_with(RAW_FOLDER));
    let beside = workloads.get(folder(path)).filter(|_| is_pass);
    beside.or_else(|| {
        raw.find_map(|raw| workloads.get(folder(raw)))
            .filter(|_| !is_merged(path))
    })
}

fn is_merged(path: &Path) -> bool {
    MERGED.iter().any(|name| path.ends_with(name))
}

fn is_derived(source: &Source) -> bool {
    header(source).is_some_and(|it| it.table == Table::Statistics || it.is_bare_list())
}

fn header(source: &Source) -> Option<&Header> {
    match source {
        Source::Tables(tables) => Some(&tables[0].1),
        _ => None,
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
