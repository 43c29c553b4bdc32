//! An export that fills a folder, which may also hold files that are not ours.
//!
//! Our files there look just like those of AMD's tools, and have the same names. So a hidden
//! manifest lists the ones that we wrote, and no other is replaced or removed.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use hashbrown::HashSet;
use rocprof_core::{About, Error};

use crate::output::{Output, Staged};

const MANIFEST: &str = ".rocprof-manifest";

/// The new files stay hidden until all are complete.
#[derive(Debug)]
pub(super) struct Folder {
    path: PathBuf,
    is_new: bool,
    /// The lines of the manifest.
    listed: HashSet<String>,
    names: HashSet<String>,
    complete: Vec<Staged>,
}

impl Folder {
    pub(super) fn create(path: &Path) -> Result<Self, Error> {
        let is_new = match fs::create_dir(path) {
            Ok(()) => true,
            Err(_) if path.is_dir() => false,
            Err(error) => return Err(error).about(path),
        };
        let manifest = fs::read_to_string(path.join(MANIFEST)).unwrap_or_default();
        Ok(Self {
            path: path.to_owned(),
            is_new,
            listed: manifest.lines().map(String::from).collect(),
            names: HashSet::new(),
            complete: Vec::new(),
        })
    }

    #[cfg(feature = "csv")]
    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn open(&mut self, name: &str) -> Result<Output, Error> {
        let path = self.path.join(name);
        if path.symlink_metadata().is_ok() && !self.is_ours(name) {
            return Err(Error::OutputIsForeign.about(&path));
        }
        self.names.insert(name.to_owned());
        Output::create(&path, |_| true)
    }

    pub(super) fn close(&mut self, out: Output) -> Result<(), Error> {
        self.complete.push(out.close()?);
        Ok(())
    }

    /// Puts the new files in place, and removes those of `outdated` that an earlier export wrote.
    pub(super) fn commit(&mut self, outdated: impl Iterator<Item = String>) -> Result<(), Error> {
        self.complete.drain(..).try_for_each(Staged::commit)?;
        self.is_new = false;
        for name in outdated.filter(|name| !self.names.contains(name) && self.is_ours(name)) {
            let path = self.path.join(name);
            fs::remove_file(&path).about(&path)?;
        }
        let entries = self.names.iter().filter_map(|name| self.entry(name));
        let lines: String = entries.map(|entry| entry + "\n").collect();
        // One appending write, as the ranks of a job may share the folder.
        let path = self.path.join(MANIFEST);
        let manifest = File::options().create(true).append(true).open(&path);
        manifest
            .and_then(|mut manifest| manifest.write_all(lines.as_bytes()))
            .about(&path)
    }

    /// False also for one of our files that has been edited since.
    fn is_ours(&self, name: &str) -> bool {
        self.entry(name).is_some_and(|it| self.listed.contains(&it))
    }

    /// The manifest's line for the file as it is now.
    fn entry(&self, name: &str) -> Option<String> {
        let file = self.path.join(name).symlink_metadata().ok()?;
        let modified = file.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
        let (len, seconds, nanos) = (file.len(), modified.as_secs(), modified.subsec_nanos());
        Some(format!("{len} {seconds}.{nanos:09} {name:?}"))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.complete.clear();
        if self.is_new {
            let _ = fs::remove_dir(&self.path);
        }
    }
}
