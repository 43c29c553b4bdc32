//! Names each process's tables in a folder.

use std::path::Path;

use hashbrown::HashMap;
use rocprof_core::Error;

use crate::csv_line::Line;
use crate::export::folder::Folder;
use crate::input::Inputs;
use crate::output::Output;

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
    folder: Folder,
    inputs: &'a Inputs,
    /// How many profiles each pid has had.
    pids: HashMap<u32, u32>,
    /// The last is the current process's.
    prefixes: Vec<String>,
}

impl<'a> Files<'a> {
    pub(super) fn create(folder: &Path, inputs: &'a Inputs) -> Result<Self, Error> {
        Ok(Self {
            folder: Folder::create(folder)?,
            inputs,
            pids: HashMap::new(),
            prefixes: Vec::new(),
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
        let name = format!("{prefix}_{name}.csv");
        let path = self.folder.path().join(&name);
        if self.inputs.contains(&path) {
            return Err(Error::OutputIsInput.about(&path));
        }
        let mut out = self.folder.open(&name)?;
        Line(&mut out.buffer).headings(headings).end();
        Ok(out)
    }

    pub(super) fn close(&mut self, out: Output) -> Result<(), Error> {
        self.folder.close(out)
    }

    /// Also removes each process's outdated tables, which would be read along with the new ones.
    pub(super) fn commit(mut self) -> Result<(), Error> {
        let folder = self.folder.path().to_owned();
        let tables = SUBJECTS.iter();
        let tables = tables.flat_map(|it| [format!("{it}_trace"), format!("{it}_stats")]);
        let tables = tables.chain(super::counters::TABLES.map(String::from));
        let tables = tables.chain([super::untraced::TABLE.into()]);
        let prefixes = &self.prefixes;
        let names =
            tables.flat_map(|table| prefixes.iter().map(move |it| format!("{it}_{table}.csv")));
        let outdated = names.filter(|name| !self.inputs.contains(&folder.join(name)));
        self.folder.commit(outdated)
    }
}
