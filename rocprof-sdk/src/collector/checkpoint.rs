//! What the collector puts in a journal's checkpoints, and when it takes one.

use std::sync::Arc;

use rocprof_core::capture::Writer;
use rocprof_core::model::Losses;

use super::resolver::TaskEnd;
use super::work::Pending;
use crate::common::codec::codec;
use crate::common::feed::Report;
use crate::journal::Journal;
use crate::journal::checkpoint::Checkpoints;
use crate::journal::reports::Reports;
use crate::os::clock::Anchor;

/// All of the collector's state that cannot be told from the records that it has encoded.
#[derive(Debug, Default)]
pub(super) struct Progress {
    /// `None` before the first checkpoint.
    pub(super) anchor: Option<Anchor>,
    /// In the order of their numbers.
    pub(super) threads: Vec<ThreadProgress>,
    /// Threads that have been read to their end, and may still be in the directory.
    pub(super) retired: Vec<u32>,
    pub(super) reports_taken: u64,
    /// All but those that are counted in the buffers of `threads`.
    pub(super) losses: Losses,
    pub(super) task_ends: Vec<TaskEnd>,
    pub(super) work: Pending,
}

#[derive(Debug)]
pub(super) struct ThreadProgress {
    pub(super) number: u32,
    /// The address up to which its buffer has been read.
    pub(super) tail: usize,
    pub(super) serial: u64,
}

codec!(struct Progress { anchor, threads, retired, reports_taken, losses, task_ends, work });
codec!(struct ThreadProgress { number, tail, serial });

impl Progress {
    pub(super) fn of_thread(&self, number: u32) -> Option<&ThreadProgress> {
        let index = self.threads.binary_search_by_key(&number, |it| it.number);
        self.threads.get(index.ok()?)
    }
}

#[derive(Debug)]
pub(super) struct Checkpointer {
    pub(super) journal: Arc<Journal>,
    /// `None` once one has failed.
    checkpoints: Option<Checkpoints>,
    /// How many of the writer's unflushed bytes are in a checkpoint.
    copied: usize,
    pub(super) reports_taken: u64,
}

impl Checkpointer {
    pub(super) fn new(journal: Arc<Journal>) -> Self {
        Self {
            checkpoints: Some(Checkpoints::new(Arc::clone(&journal))),
            journal,
            copied: 0,
            reports_taken: 0,
        }
    }

    pub(super) fn count_report(&mut self, report: &Report) {
        self.reports_taken += u64::from(Reports::copies(report));
    }

    /// `segments` is how many the capture's file may lack.
    pub(super) fn take(&mut self, writer: &Writer, segments: usize, progress: Progress) {
        let records = (writer.segment(), &writer.unflushed()[self.copied..]);
        self.copied = writer.unflushed().len();
        // The journal keeps the fact, and recovery states the loss.
        let fails = |it: &mut Checkpoints| it.take(records, segments, progress).is_err();
        self.checkpoints.take_if(fails);
    }

    /// The writer has been flushed, just after a checkpoint.
    pub(super) fn on_flush(&mut self) {
        self.copied = 0;
    }
}
