//! A folder's new tables, which stay hidden until all are complete.

use std::fs;
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};

use super::cells::Line;
use crate::Error;
use crate::error::About;
use crate::export::output::{Output, Staged};
use crate::input::Inputs;

/// The tables that rocprofv3 can write, without `_trace` or `_stats`.
const SUBJECTS: [&str; 8] = [
    "kernel",
    "marker_api",
    "hip_api",
    "hsa_api",
    "rccl_api",
    "memory_copy",
    "memory_allocation",
    "scratch_memory",
];

#[derive(Debug)]
pub(super) struct Files<'a> {
    folder: PathBuf,
    is_new: bool,
    inputs: &'a Inputs,
    /// How many profiles each pid has had.
    pids: HashMap<u32, u32>,
    /// The last is the current process's.
    prefixes: Vec<String>,
    paths: HashSet<PathBuf>,
    complete: Vec<Staged>,
}

impl<'a> Files<'a> {
    pub(super) fn create(folder: &Path, inputs: &'a Inputs) -> Result<Self, Error> {
        let is_new = !folder.is_dir();
        if is_new {
            fs::create_dir(folder).about(folder)?;
        }
        Ok(Self {
            folder: folder.to_owned(),
            is_new,
            inputs,
            pids: HashMap::new(),
            prefixes: Vec::new(),
            paths: HashSet::new(),
            complete: Vec::new(),
        })
    }

    pub(super) fn begin_process(&mut self, pid: u32) {
        let count = self.pids.entry(pid).or_default();
        *count += 1;
        self.prefixes.push(match count {
            1 => pid.to_string(),
            _ => format!("{pid}-{count}"),
        });
    }

    /// Starts the current process's table `name`.
    pub(super) fn open<'h>(
        &mut self,
        name: &str,
        headings: impl IntoIterator<Item = &'h str>,
    ) -> Result<Output, Error> {
        let prefix = self.prefixes.last().map_or("", String::as_str);
        let path = self.folder.join(format!("{prefix}_{name}.csv"));
        if self.inputs.contains(&path) {
            return Err(Error::OutputIsInput.about(&path));
        }
        let mut out = Output::create(&path)?;
        Line(&mut out.buffer).headings(headings).end();
        self.paths.insert(path);
        Ok(out)
    }

    pub(super) fn close(&mut self, out: Output) -> Result<(), Error> {
        self.complete.push(out.close()?);
        Ok(())
    }

    /// Replaces each process's set as a whole: a table left of an earlier one would be read with it.
    pub(super) fn commit(mut self) -> Result<(), Error> {
        self.complete.drain(..).try_for_each(Staged::commit)?;
        self.is_new = false;
        let tables = SUBJECTS.iter();
        let tables = tables.flat_map(|it| [format!("{it}_trace"), format!("{it}_stats")]);
        for table in tables.chain(super::counters::TABLES.map(String::from)) {
            for prefix in &self.prefixes {
                let path = self.folder.join(format!("{prefix}_{table}.csv"));
                if path.is_file() && !self.paths.contains(&path) && !self.inputs.contains(&path) {
                    fs::remove_file(&path).about(&path)?;
                }
            }
        }
        Ok(())
    }
}

impl Drop for Files<'_> {
    fn drop(&mut self) {
        self.complete.clear();
        if self.is_new {
            let _ = fs::remove_dir(&self.folder);
        }
    }
}
