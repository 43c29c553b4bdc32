//! Keeps the newest segments in memory, and writes them out on request.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rocprof_core::capture::Block;
use rocprof_core::model::{Ending, Timestamp};
use rocprof_profile::Profile;

use super::file::{CaptureFile, Presence};
use super::numbering::Numbering;
use crate::Error;
use crate::common::limits::DEFAULT_WINDOW_SIZE;
use crate::options::Options;

/// A quiet program still cuts its window into this many segments, so that old ones can go.
const SEGMENTS_A_WINDOW: u32 = 8;

#[derive(Debug)]
pub(crate) struct FlightRecorder {
    /// Gets the last window when the profile ends.
    file: CaptureFile,
    keep_time: Option<Duration>,
    keep_size: u64,
    /// Oldest first.
    segments: VecDeque<Segment>,
    size: u64,
    numbering: Numbering,
    /// The save under way, or why it could not begin.
    save: Option<Result<Save, Error>>,
}

#[derive(Debug)]
struct Save {
    file: CaptureFile,
    /// It takes each new block until a write fails.
    written: Result<(), Error>,
}

#[derive(Debug)]
struct Segment {
    start: Timestamp,
    bytes: Vec<u8>,
}

impl FlightRecorder {
    pub(super) fn new(file: CaptureFile, options: &Options) -> Self {
        Self {
            numbering: Numbering::new(file.path(), options.rotate_keep),
            file,
            keep_time: options.keep_time,
            keep_size: options.keep_size.unwrap_or(DEFAULT_WINDOW_SIZE),
            segments: VecDeque::new(),
            size: 0,
            save: None,
        }
    }

    pub(super) fn path(&self) -> &Path {
        self.file.path()
    }

    pub(super) fn segments(&self) -> usize {
        self.segments.len()
    }

    pub(super) fn wants_segment(&self, now: Timestamp) -> bool {
        let (Some(window), Some(newest)) = (self.keep_time, self.segments.back()) else {
            return false;
        };
        now.since(newest.start) >= window / SEGMENTS_A_WINDOW
    }

    pub(super) fn append(&mut self, block: Block<'_>, now: Timestamp) {
        if block.starts_segment {
            if let Some(finished) = self.segments.back_mut() {
                finished.bytes.shrink_to_fit();
            }
            self.segments.push_back(Segment {
                start: now,
                bytes: Vec::new(),
            });
        }
        if let Some(newest) = self.segments.back_mut() {
            newest.bytes.extend_from_slice(block.bytes);
            self.size += block.bytes.len() as u64;
        }
        self.forget_old(now);
        if let Some(Ok(save)) = &mut self.save
            && save.written.is_ok()
        {
            save.written = save.file.append(block.bytes);
        }
    }

    /// Writes the window to the next numbered file, which takes new blocks too until `end_save`.
    pub(crate) fn begin_save(&mut self) {
        let file = self.numbering.next().and_then(CaptureFile::create);
        self.save = Some(file.map(|mut file| Save {
            written: write(&self.segments, &mut file),
            file,
        }));
    }

    /// Returns the path of the save that was under way, if one was.
    pub(crate) fn end_save(&mut self, now: Timestamp) -> Option<Result<PathBuf, Error>> {
        Some(self.save.take()?.and_then(|Save { mut file, written }| {
            let written = written.and_then(|()| file.end(Ending::Saved, now));
            if file.len() == 0 {
                let _ = fs::remove_file(file.path());
            } else {
                self.numbering.keep(&file, written.is_ok());
            }
            written.map(|()| file.path().to_owned())
        }))
    }

    /// Makes sure that the last window has a file to go to.
    pub(super) fn check(&mut self) -> Result<(), Error> {
        if self.file.presence() != Presence::Present {
            self.file = self.file.successor()?;
        }
        Ok(())
    }

    pub(super) fn close(mut self, ending: Ending, now: Timestamp) -> Result<Profile, Error> {
        let written = (self.check())
            .and_then(|()| write(&self.segments, &mut self.file))
            .and_then(|()| self.file.end(ending, now));
        let (file, path) = written.and(self.file.release())?;
        Ok(Profile::from_capture(file, path, []))
    }

    fn forget_old(&mut self, now: Timestamp) {
        while let Some(second) = self.segments.get(1) {
            let is_expired = self
                .keep_time
                .is_some_and(|window| now.since(second.start) >= window);
            // The newest segment may be all but empty, so the one before it always stays.
            let is_surplus = self.size > self.keep_size && self.segments.len() > 2;
            if !is_expired && !is_surplus {
                break;
            }
            self.size -= self
                .segments
                .pop_front()
                .map_or(0, |oldest| oldest.bytes.len() as u64);
        }
    }
}

fn write(segments: &VecDeque<Segment>, file: &mut CaptureFile) -> Result<(), Error> {
    segments
        .iter()
        .try_for_each(|segment| file.append(&segment.bytes))
}
