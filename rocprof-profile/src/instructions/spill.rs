//! Stores thread traces until they are decoded: the first bytes in memory, and the rest in a file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use rocprof_core::{About, Error};
use rocprof_trace::Bytes;

/// The storage that all the traces of a profile share.
#[derive(Debug)]
pub(super) struct Spill {
    /// How many more bytes may stay in memory.
    room: usize,
    /// An unnamed temporary file, which lives as long as any trace in it.
    file: Option<Arc<File>>,
    length: u64,
}

/// The bytes of one shader engine: those in memory, and then those in the file.
#[derive(Debug, Default)]
pub(super) struct StoredBytes {
    head: Vec<u8>,
    tail: Option<Extents>,
    length: u64,
}

#[derive(Clone, Debug)]
struct Extents {
    file: Arc<File>,
    ranges: Vec<Range<u64>>,
    next: usize,
}

impl Spill {
    pub(super) fn beyond(room: usize) -> Self {
        Self {
            room,
            file: None,
            length: 0,
        }
    }

    /// Adds `bytes` to the end of `kept`.
    pub(super) fn keep(&mut self, kept: &mut StoredBytes, bytes: &[u8]) -> Result<(), Error> {
        kept.length += bytes.len() as u64;
        if self.file.is_none() && bytes.len() <= self.room {
            self.room -= bytes.len();
            kept.head.extend_from_slice(bytes);
            return Ok(());
        }
        self.write(kept, bytes).about(&std::env::temp_dir())
    }

    fn write(&mut self, kept: &mut StoredBytes, bytes: &[u8]) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(tempfile::tempfile()?)),
        };
        (&**file).seek(SeekFrom::Start(self.length))?;
        (&**file).write_all(bytes)?;
        let written = self.length..self.length + bytes.len() as u64;
        self.length = written.end;
        let tail = kept.tail.get_or_insert_with(|| Extents {
            file: Arc::clone(file),
            ranges: Vec::new(),
            next: 0,
        });
        match tail.ranges.last_mut() {
            Some(last) if last.end == written.start => last.end = written.end,
            _ => tail.ranges.push(written),
        }
        Ok(())
    }
}

impl StoredBytes {
    pub(super) fn len(&self) -> u64 {
        self.length
    }
}

impl From<StoredBytes> for Bytes {
    fn from(StoredBytes { head, tail, .. }: StoredBytes) -> Self {
        let Some(tail) = tail else {
            return head.into();
        };
        let head = Arc::<[u8]>::from(head);
        Self::from_reader("a temporary file", move || {
            Ok(io::Cursor::new(Arc::clone(&head)).chain(tail.clone()))
        })
    }
}

impl Read for Extents {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(range) = self.ranges.get_mut(self.next) {
            if range.is_empty() {
                self.next += 1;
                continue;
            }
            let most = (range.end - range.start).min(buffer.len() as u64) as usize;
            let count = crate::file::read_at(&self.file, &mut buffer[..most], range.start)?;
            range.start += count as u64;
            return Ok(count);
        }
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_traces_come_back_whole_and_again() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for room in [0, 3000, usize::MAX] {
            let mut spill = Spill::beyond(room);
            let mut traces: [(StoredBytes, Vec<u8>); 3] = Default::default();
            for _ in 0..60 {
                let (kept, whole) = &mut traces[rng.usize(..3)];
                let piece = Vec::from_iter((0..rng.usize(..400)).map(|_| rng.u8(..)));
                spill.keep(kept, &piece).unwrap();
                whole.extend(piece);
            }
            let in_memory: usize = traces.iter().map(|(kept, _)| kept.head.len()).sum();
            assert!(in_memory <= room);
            for (kept, whole) in traces {
                let bytes = Bytes::from(kept);
                assert_eq!(bytes.to_vec().unwrap(), whole);
                assert_eq!(bytes.to_vec().unwrap(), whole);
            }
        }
    }
}
