//! Resumes a capture whose writer has died.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::Arc;

use super::block::{self, HEADER_LEN};
use super::decoder::Decoder;
use super::records::SegmentHeader;
use super::scanner::Scanner;
use super::wire::Cursor;
use super::{Reader, Writer};
use crate::model::{Event, Launch, LaunchKind, Losses, Process, Timestamp};
use crate::{Catalog, Error};

/// How many graph and transfer launches are remembered, since more work may refer to them.
const MAX_RECENT: usize = 1 << 13;

/// The state from which writing continues.
#[derive(Debug)]
#[non_exhaustive]
pub struct Resumed {
    /// Has begun the next segment, and restated all that was open. Each open site's tag is 0.
    pub writer: Writer,
    /// The profiled process.
    pub process: Arc<Process>,
    /// The last time in the capture.
    pub end: Timestamp,
    /// What had been lost by then.
    pub losses: Losses,
    /// The launches that no work has referred to, oldest first.
    pub waiting: Vec<Arc<Launch>>,
    /// The latest graphs and transfers, for which more work may come.
    pub recent: Vec<Arc<Launch>>,
}

/// Appends the missing parts of `segments` to `file`, and returns the state at its end.
///
/// Each segment is given as all of its records. `opening` holds the profile's first records, which
/// are used if there are no others. Returns `None` if the profile was finished.
///
/// # Errors
///
/// If the file holds anything but this profile, or cannot be read or written.
pub fn resume(
    mut file: &File,
    opening: &[u8],
    segments: &[Vec<u8>],
) -> Result<Option<Resumed>, Error> {
    let (_, process) = identify(opening)?;
    let Some(end) = End::of(file, &process)? else {
        return Ok(None);
    };
    file.set_len(end.offset)?;
    file.seek(SeekFrom::End(0))?;
    let is_bare = segments.is_empty() && end.segment == 0;
    for records in (segments.iter().map(Vec::as_slice)).chain(is_bare.then_some(opening)) {
        let (number, _) = identify(records)?;
        if number > end.segment {
            append(file, block::SEGMENT, records)?;
        } else if number == end.segment && records.len() > end.records_len {
            append(file, block::RECORDS, &records[end.records_len..])?;
        }
    }
    file.rewind()?;
    let resumed = state_of(file)?;
    file.seek(SeekFrom::End(0))?;
    Ok(Some(resumed))
}

/// Where a file's last whole block ends.
#[derive(Default)]
struct End {
    offset: u64,
    /// The number of the last segment, or 0.
    segment: u64,
    /// The length of that segment's records.
    records_len: usize,
}

impl End {
    /// `None` if the file has a trailer.
    fn of(file: &File, process: &Process) -> Result<Option<Self>, Error> {
        let (mut scanner, mut end) = (Scanner::new(file), Self::default());
        loop {
            let block = match scanner.next_block() {
                Ok(Some(block)) if !block.is_cut => block,
                Ok(_) | Err(Error::Empty) => return Ok(Some(end)),
                Err(error) => return Err(error),
            };
            if block.kind == block::SEGMENT {
                let (number, found) = identify(block.payload)?;
                if *found != *process {
                    return Err(io::Error::other("another profile has replaced it").into());
                }
                (end.segment, end.records_len) = (number, 0);
            } else if block.kind == block::TRAILER {
                return Ok(None);
            }
            end.records_len += block.payload.len();
            end.offset = block.offset + (HEADER_LEN + block.payload.len()) as u64;
        }
    }
}

/// A segment's number, and its process.
fn identify(records: &[u8]) -> Result<(u64, Arc<Process>), Error> {
    let (mut catalog, mut sink) = (Catalog::default(), |_: Event<'_>| {});
    let header = Decoder::new(&mut catalog, &mut sink).segment_header(&mut Cursor::new(records));
    let SegmentHeader {
        number, process, ..
    } = header.map_err(|_| Error::NotACapture)?;
    Ok((number, process))
}

fn append(mut file: &File, kind: u8, records: &[u8]) -> io::Result<()> {
    let mut block = [&[0; HEADER_LEN], records].concat();
    block::seal(&mut block, kind);
    file.write_all(&block)
}

fn state_of(file: &File) -> Result<Resumed, Error> {
    let (mut catalog, mut recent) = (Catalog::default(), VecDeque::new());
    let mut sink = |event: Event<'_>| {
        if let Event::Launch(launch) = event
            && launch.kind != LaunchKind::Kernel
        {
            recent.drain(..recent.len().saturating_sub(MAX_RECENT));
            recent.push_back(Arc::clone(launch));
        }
    };
    let mut reader = Reader::new(&mut catalog, &mut sink);
    reader.read(file)?;
    let mut decoder = reader.into_decoder();
    let (conclusion, waiting) = (&decoder.conclusion, decoder.launches.waiting());
    let end = conclusion.end.max(decoder.threads.latest());

    let mut writer = Writer::after(Arc::clone(&decoder.identity), decoder.segment);
    writer.encoder.membership = decoder.membership;
    writer.losses = conclusion.losses.clone();
    writer.notices = conclusion.notices.clone();
    writer.is_filtered = conclusion.is_filtered;
    writer.overhead = conclusion.overhead;
    writer.encoder.last_switch = decoder.last_switch;
    writer.tracks = decoder.threads.into_tracks();
    writer.tasks = decoder.tasks.into_open();
    writer.start_segment(end, &waiting);
    Ok(Resumed {
        writer,
        process: decoder.conclusion.process,
        end,
        losses: decoder.conclusion.losses,
        waiting,
        recent: recent.into(),
    })
}
