//! Reads the start and the end of a capture that an earlier run left, to learn how that run ended.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use rocprof_core::model::{Conclusion, Ending, Event};
use rocprof_core::{Catalog, FAILURE_NOTICE, capture};

/// More than a segment, each of which restates the profile's notices.
const END_LEN: u64 = 512 << 10;
/// Enough for the first segment's header.
const START_LEN: u64 = 64 << 10;

pub(super) fn is_capture(file: &File) -> bool {
    let mut start = [0; 8];
    let len = file.read_at(&mut start, 0).unwrap_or(0);
    capture::is_capture(&start[..len])
}

/// Whether its writer closed it.
pub(super) fn is_closed(file: &File) -> bool {
    let mut tail = [0; capture::TRAILER_LEN];
    let offset = len(file).saturating_sub(tail.len() as u64);
    file.read_exact_at(&mut tail, offset).is_ok() && capture::ends_in_trailer(&tail)
}

/// Whether it is a part of a rotation that goes on in another file.
pub(super) fn is_continued(file: &File) -> bool {
    read_end(file).is_some_and(|end| end.ending == Ending::Rotated)
}

/// Whether it holds a run that succeeded, from its beginning: what a rerun is meant to replace.
pub(super) fn is_whole_success(file: &File) -> bool {
    let is_success = |end: Conclusion| {
        let mut notices = end.notices.iter();
        end.ending == Ending::Finished && !notices.any(|it| it.starts_with(FAILURE_NOTICE))
    };
    read(file, 0, START_LEN).is_some_and(|start| !start.starts_late)
        && read_end(file).is_some_and(is_success)
}

fn read_end(file: &File) -> Option<Conclusion> {
    read(file, len(file).saturating_sub(END_LEN), END_LEN)
}

fn read(mut file: &File, offset: u64, len: u64) -> Option<Conclusion> {
    let (mut catalog, mut last) = (Catalog::default(), None);
    let mut sink = |event: Event<'_>| {
        if let Event::Conclusion(conclusion) = event {
            last = Some(conclusion.clone());
        }
    };
    file.seek(SeekFrom::Start(offset)).ok()?;
    let mut reader = capture::Reader::new(&mut catalog, &mut sink);
    reader.read(file.take(len)).ok()?;
    reader.finish().ok()?;
    last
}

fn len(file: &File) -> u64 {
    file.metadata().map_or(0, |file| file.len())
}
