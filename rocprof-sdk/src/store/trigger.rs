//! How a save is asked for from outside the process.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::file::cannot_write;
use super::placeholders::expand;
use crate::Error;
use crate::options::Options;

/// A file whose time of change is watched. It is never removed, so many processes can share it.
#[derive(Debug)]
pub(crate) struct Trigger {
    path: PathBuf,
    seen: Option<SystemTime>,
    poll_interval: Duration,
    last_polled: Instant,
}

impl Trigger {
    pub(crate) fn new(options: &Options, capture: &Path) -> Result<Self, Error> {
        let path = match &options.save_trigger {
            Some(template) => expand(template)?,
            None => [capture.as_os_str(), ".trigger".as_ref()]
                .join(std::ffi::OsStr::new(""))
                .into(),
        };
        let path = std::path::absolute(&path).map_err(|error| cannot_write(&path, error))?;
        let (seen, poll_interval) = (modified(&path), options.write_interval);
        Ok(Self {
            path,
            seen,
            poll_interval,
            last_polled: Instant::now(),
        })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn was_touched(&mut self) -> bool {
        if self.last_polled.elapsed() < self.poll_interval {
            return false;
        }
        self.last_polled = Instant::now();
        let modified = modified(&self.path);
        std::mem::replace(&mut self.seen, modified) != modified && modified.is_some()
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}
