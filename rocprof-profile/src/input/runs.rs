//! Gathers the files of each run, so that its tables are read together and no run counts twice.

use std::path::{Path, PathBuf};

use hashbrown::HashMap;

use super::by_products;
use super::discovery::Skipped;
use super::source::Source;
use crate::import::csv::Table;

/// The suffixes of rocprofv3's file names, which follow the run's prefix.
const ENDINGS: [&str; 11] = [
    "kernel_trace",
    "memory_copy_trace",
    "memory_allocation_trace",
    "scratch_memory_trace",
    "counter_collection",
    "pc_sampling_host_trap",
    "pc_sampling_stochastic",
    "agent_info",
    "untraced_stretches",
    "api_trace",
    "results",
];

/// A folder and a prefix.
type RunName = (PathBuf, String);

pub(super) fn gather(mut found: Vec<Source>, skipped: &mut Skipped) -> Vec<Source> {
    by_products::remove(&mut found, skipped);
    let mut gathered: Vec<Source> = Vec::new();
    let mut table_sets: HashMap<RunName, usize> = HashMap::new();
    for source in found {
        let Source::Tables(mut tables) = source else {
            gathered.push(source);
            continue;
        };
        let (input, header) = &tables[0];
        let prefix = prefix(&input.path);
        let name = (folder(&input.path), prefix.clone().unwrap_or_default());
        // A renamed table joins the others in its folder, unless they have one of its kind.
        let set = table_sets.get(&name).map(|&index| &mut gathered[index]);
        match set {
            Some(Source::Tables(set))
                if prefix.is_some() || set.iter().all(|(_, known)| known.table != header.table) =>
            {
                set.append(&mut tables);
            }
            _ => {
                table_sets.entry(name).or_insert(gathered.len());
                gathered.push(Source::Tables(tables));
            }
        }
    }
    gathered.retain(|source| match source {
        Source::Tables(set) if set.iter().all(|(_, header)| header.table == Table::Agents) => {
            skipped.note(&set[0].0.path, "it lists agents, but has no matching trace");
            false
        }
        _ => true,
    });
    without_duplicates(gathered, skipped)
}

/// If a folder has one run in several formats, keeps the most complete.
fn without_duplicates(mut found: Vec<Source>, skipped: &mut Skipped) -> Vec<Source> {
    let mut best: HashMap<RunName, (u8, PathBuf)> = HashMap::new();
    for source in &found {
        let (rank, path) = (rank(source), &source.files()[0].path);
        for name in run_names(source) {
            let known = best.entry(name).or_insert((u8::MAX, PathBuf::new()));
            if rank < known.0 {
                *known = (rank, path.clone());
            }
        }
    }
    found.retain(|source| {
        let better = run_names(source).into_iter().map(|name| &best[&name]);
        let better = better
            .min()
            .filter(|(best, _)| *best < rank(source) && source.files()[0].was_found);
        if let Some((_, path)) = better {
            let reason = format!("the same run is read from {}", path.display());
            source
                .files()
                .iter()
                .for_each(|input| skipped.note(&input.path, &reason));
        }
        better.is_none()
    });
    found
}

/// Lower means more complete. A copy of a file ranks just after the original.
fn rank(source: &Source) -> u8 {
    let input = source.files()[0];
    let is_copy = input.is_gzipped || input.path.to_string_lossy().ends_with(".copy.rocprof");
    match source {
        Source::Capture(_) => u8::from(is_copy),
        Source::Database(_) => 2 + u8::from(is_copy),
        Source::Json(_) => 4 + u8::from(is_copy),
        Source::Tables(_) => 6,
        Source::PyTorch(_) => 7 + u8::from(is_copy),
    }
}

/// The run's own name, and for the files in `train_csv` or `train_pytorch` also
/// that of `train.rocprof` beside it.
fn run_names(source: &Source) -> Vec<RunName> {
    let path = &source.files()[0].path;
    let own = (folder(path), prefix(path).unwrap_or_else(|| stem(path)));
    let export = own
        .0
        .file_name()
        .and_then(|name| {
            let name = name.to_str()?;
            name.strip_suffix("_csv").or(name.strip_suffix("_pytorch"))
        })
        .map(|name| name.strip_suffix(".rocprof").unwrap_or(name));
    let export = export.map(|name| (folder(&own.0), name.to_owned()));
    [own].into_iter().chain(export).collect()
}

fn folder(path: &Path) -> PathBuf {
    path.parent().unwrap_or(path).to_owned()
}

fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let endings = [
        ".gz",
        ".csv",
        ".json",
        ".pt.trace",
        ".db",
        ".rpd",
        ".rocprof",
        ".copy",
        ".rocprof",
    ];
    let stem = endings.iter().fold(&*name, |name, ending| {
        name.strip_suffix(ending).unwrap_or(name)
    });
    stem.to_owned()
}

/// `1234` for `1234_hip_api_trace.csv`.
fn prefix(path: &Path) -> Option<String> {
    let stem = stem(path);
    let (ending, rest) = ENDINGS
        .iter()
        .find_map(|&ending| Some((ending, stem.strip_suffix(ending)?)))?;
    let rest = rest.trim_end_matches('_');
    Some(match ending {
        "api_trace" => rest
            .rsplit_once('_')
            .map_or("", |(prefix, _)| prefix)
            .to_owned(),
        _ => rest.to_owned(),
    })
}
