//! Sorts any number of records in little memory, by merging sorted runs from a temporary file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::{env, mem};

use rocprof_core::{About, Error};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::file::Positioned;

/// How many bytes are sorted in memory at a time.
const RUN_LEN: usize = if cfg!(test) { 1 << 10 } else { 2 << 20 };
/// What the merge keeps of each run in memory.
const WINDOW_LEN: usize = 4 << 10;

/// What records are sorted by.
pub type Key = [u64; 4];

/// Records with equal keys keep their order.
#[derive(Debug)]
pub struct Sorter<T> {
    encoded: Vec<u8>,
    index: Vec<(Key, Range<usize>)>,
    spill: Option<File>,
    /// Where each run starts in `spill`, and how many records it has.
    runs: Vec<(u64, usize)>,
    len: usize,
    records: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> Sorter<T> {
    /// Adds a record.
    pub fn push(&mut self, key: Key, record: &T) -> Result<(), Error> {
        let start = self.encoded.len();
        self.encoded = postcard::to_extend(record, mem::take(&mut self.encoded)).map_err(broken)?;
        self.index.push((key, start..self.encoded.len()));
        self.len += 1;
        if self.encoded.len() + size_of_val(&*self.index) >= RUN_LEN {
            self.spill_run().about(&env::temp_dir())?;
        }
        Ok(())
    }

    #[cfg(feature = "import")]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Starts the merge.
    pub fn into_sorted(mut self) -> Result<Sorted<T>, Error> {
        let mut sources: Vec<Box<dyn Read>> = Vec::new();
        let mut counts: Vec<_> = self.runs.iter().map(|&(_, count)| count).collect();
        if let Some(file) = self.spill.take().map(Arc::new) {
            for &(offset, _) in &self.runs {
                let run = Positioned::new(Arc::clone(&file), offset);
                sources.push(Box::new(BufReader::with_capacity(WINDOW_LEN, run)));
            }
        }
        let mut last = Vec::new();
        counts.push(self.index.len());
        self.write_run(&mut last)?;
        sources.push(Box::new(io::Cursor::new(last)));

        let mut sorted = Sorted {
            runs: sources.into_iter().zip(counts).collect(),
            heads: BinaryHeap::new(),
            scratch: Vec::new(),
            records: PhantomData,
        };
        (0..sorted.runs.len()).try_for_each(|run| sorted.read_head(run))?;
        Ok(sorted)
    }

    fn spill_run(&mut self) -> io::Result<()> {
        let mut file = self.spill.take().map_or_else(tempfile::tempfile, Ok)?;
        self.runs.push((file.stream_position()?, self.index.len()));
        self.write_run(BufWriter::with_capacity(64 << 10, &file))?;
        self.spill = Some(file);
        Ok(())
    }

    /// Writes each record after a five-word header: its key and its length.
    fn write_run(&mut self, mut out: impl Write) -> io::Result<()> {
        self.index.sort_by_key(|(key, _)| *key);
        for (key, range) in self.index.drain(..) {
            for word in key.into_iter().chain([range.len() as u64]) {
                out.write_all(&word.to_ne_bytes())?;
            }
            out.write_all(&self.encoded[range])?;
        }
        self.encoded.clear();
        out.flush()
    }
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        Self {
            encoded: Vec::new(),
            index: Vec::new(),
            spill: None,
            runs: Vec::new(),
            len: 0,
            records: PhantomData,
        }
    }
}

/// The records of a [`Sorter`], in the order of their keys.
#[expect(missing_debug_implementations, reason = "it holds readers")]
pub struct Sorted<T> {
    /// Each run, and how many of its records are unread.
    runs: Vec<(Box<dyn Read>, usize)>,
    /// The key, run and length of each run's next record.
    heads: BinaryHeap<Reverse<(Key, usize, u64)>>,
    scratch: Vec<u8>,
    records: PhantomData<T>,
}

impl<T: DeserializeOwned> Sorted<T> {
    /// The key of the next record.
    pub fn next_key(&self) -> Option<Key> {
        self.heads.peek().map(|Reverse((key, ..))| *key)
    }

    pub(crate) fn pop(&mut self) -> Result<Option<T>, Error> {
        let Some(Reverse((_, run, len))) = self.heads.pop() else {
            return Ok(None);
        };
        self.scratch.resize(len as usize, 0);
        self.runs[run].0.read_exact(&mut self.scratch)?;
        self.read_head(run)?;
        Ok(Some(postcard::from_bytes(&self.scratch).map_err(broken)?))
    }

    /// The next record with its key, if the key begins with `group`.
    pub fn pop_in_group(&mut self, group: u64) -> Result<Option<(Key, T)>, Error> {
        match self.next_key().filter(|key| key[0] == group) {
            Some(key) => Ok(self.pop()?.map(|record| (key, record))),
            None => Ok(None),
        }
    }

    fn read_head(&mut self, run: usize) -> io::Result<()> {
        let (source, unread) = &mut self.runs[run];
        if *unread > 0 {
            *unread -= 1;
            let mut head = [[0; 8]; 5];
            source.read_exact(head.as_flattened_mut())?;
            let [key @ .., len] = head.map(u64::from_ne_bytes);
            self.heads.push(Reverse((key, run, len)));
        }
        Ok(())
    }
}

fn broken(error: postcard::Error) -> io::Error {
    io::Error::other(format!("a temporary file is unusable: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_runs_merge_as_one_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in [0, 1, 5000] {
            let record = |position| (random.u64(..50), format!("{position}"));
            let mut records: Vec<_> = (0..len).map(record).collect();
            let mut sorter = Sorter::default();
            for record in &records {
                sorter.push([0, 0, record.0, 0], record).unwrap();
            }
            assert_eq!(sorter.runs.len() > 100, len == 5000);

            let mut sorted = sorter.into_sorted().unwrap();
            let found: Vec<_> = std::iter::from_fn(|| sorted.pop().unwrap()).collect();
            records.sort_by_key(|record| record.0);
            assert_eq!(found, records);
        }
    }
}
