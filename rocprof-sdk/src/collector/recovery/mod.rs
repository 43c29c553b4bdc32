//! Completes the capture of a process that died, from its [`journal`](crate::journal).
//!
//! This runs in `rocprof-rs run`. The journal is read as untrusted, and with no mapping: a crashing
//! program may have written anywhere in it. What cannot be read is stated as a loss.

mod definitions;

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rocprof_core::capture::{self, Resumed};
use rocprof_core::model::Thread;
use rocprof_sdk_sys::guard;

pub use self::definitions::SiteCache;
use self::definitions::{DeadProcess, Defined};
use super::checkpoint::Progress;
use super::replay::{self, Unwritten};
use crate::buffer::{Extent, RecoveredBuffer};
use crate::common::codec::{self, Codec};
use crate::journal::checkpoint::{self, Found};
use crate::journal::{self, Manifest, dictionary, directory, reports};
use crate::options::{Options, Setting};
use crate::os::clock::{Anchor, Calibration};
use crate::{Error, ErrorKind, os};

/// The journal of another process.
#[derive(Debug)]
pub struct Journal {
    manifest: Manifest<'static>,
    file: File,
}

impl Journal {
    /// From what the process sent. `None` if that is not a manifest.
    pub fn new(message: &[u8], file: File) -> Option<Self> {
        let words: Vec<_> = codec::words_of(message).collect();
        let manifest = Manifest::from_words(&words)?;
        Some(Self { manifest, file })
    }

    /// The file in memory, which the process has mapped for as long as it lives.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// The capture that the process writes.
    pub fn capture(&self) -> &Path {
        OsStr::from_bytes(&self.manifest.capture).as_ref()
    }

    /// Whether its profile has ended, and left nothing to recover.
    pub fn is_finished(&self) -> bool {
        self.first_word(self.manifest.header) == Some(journal::FINISHED)
    }

    /// Appends to the capture all that the process had not written. The process must be dead.
    ///
    /// # Errors
    /// If the capture cannot be written, or is no longer that process's.
    pub fn recover(&self, sites: &mut SiteCache) -> Result<(), Error> {
        let recovered = os::shielded(|| guard::catch(|| self.try_recover(sites)));
        let recovered = recovered.unwrap_or_else(|| Err("its journal is damaged".into()));
        recovered.map_err(|cause| {
            let message = format!("cannot complete {}: {cause}", self.capture().display());
            Error::new(ErrorKind::Output, message)
        })
    }

    fn try_recover(&self, sites: &mut SiteCache) -> Result<(), Box<dyn std::error::Error>> {
        let (segments, progress) = match checkpoint::read(&self.file, self.manifest.header) {
            Some(Found::Whole(segments, progress)) => (segments, Some(progress)),
            Some(Found::NoneYet) => (Vec::new(), Some(Progress::default())),
            None => (Vec::new(), None),
        };
        let capture = File::options()
            .read(true)
            .write(true)
            .open(self.capture())?;
        let Some(resumed) = capture::resume(&capture, &self.manifest.opening, &segments)? else {
            return Ok(());
        };
        match progress {
            Some(progress) => self.replay(resumed, progress, sites, &capture)?,
            None => replay::state_loss(resumed, &capture)?,
        }
        Ok(())
    }

    fn replay(
        &self,
        resumed: Resumed,
        progress: Progress,
        sites: &mut SiteCache,
        capture: &File,
    ) -> std::io::Result<()> {
        let manifest = &self.manifest;
        let anchor: Anchor = progress.anchor.unwrap_or(manifest.anchor);
        let calibration = Calibration::since(manifest.clock, anchor);
        let defined = Defined::new(self.definitions(), sites);
        let origin = DeadProcess::new(defined.sites, manifest.anchor, manifest.clock);

        let words = |extent: Extent| extent.read(&self.file).unwrap_or_default();
        let (mut listings, unlisted) = directory::read(&words(manifest.directory));
        listings.retain(|listing| !progress.retired.contains(&listing.number));
        listings.sort_unstable_by_key(|listing| listing.number);
        let is_listed = |number| {
            listings
                .binary_search_by_key(&number, |it| it.number)
                .is_ok()
        };
        let vanished = progress.threads.iter().filter(|it| !is_listed(it.number));
        let (reports, has_all_reports) =
            reports::read(&words(manifest.reports), progress.reports_taken);
        let unreadable = unlisted.max(vanished.count() as u64) + u64::from(!has_all_reports);

        let threads = listings.into_iter().map(|listing| {
            let (process, number) = (Arc::clone(&resumed.process), listing.number);
            let tail = progress.of_thread(number).map(|it| it.tail);
            // An empty name keeps the one that the capture has, which may be newer.
            let name = if tail.is_some() { "" } else { &listing.name };
            let thread = Thread::new(process, number, listing.tid, name);
            (
                thread,
                RecoveredBuffer::read(&self.file, listing.buffer, tail),
            )
        });
        let unwritten = Unwritten {
            threads: threads.collect(),
            progress,
            reports,
            origin: &origin,
            calibration,
            backend: Arc::new(defined.gpu),
            options: self.options(),
            unreadable,
        };
        replay::replay(resumed, unwritten, capture)
    }

    fn definitions(&self) -> Vec<dictionary::Definition<'static>> {
        let whole = self.manifest.dictionary;
        let used = self.first_word(whole).unwrap_or_default() as usize;
        let len = whole.len.min(used.saturating_add(1));
        let words = Extent { len, ..whole }.read(&self.file).unwrap_or_default();
        dictionary::read(words.get(1..).unwrap_or_default())
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        for (name, value) in &self.manifest.filter {
            // The process has checked them.
            let set = |it: &Setting| it.set(&mut options, OsStr::from_bytes(value), name);
            let _ = Setting::named(name).and_then(set);
        }
        options
    }

    fn first_word(&self, extent: Extent) -> Option<codec::Word> {
        Extent { len: 1, ..extent }.read(&self.file)?.pop()
    }
}
