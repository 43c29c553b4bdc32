//! Reads the profiles of many processes in parallel.

use std::sync::mpsc;
use std::thread;

use rocprof_core::model::{Event, Process};
use rocprof_core::{Error, Sink};

use crate::input::{Failures, InputReader, Source};
use crate::progress::Progress;
use crate::selection::Selector;
use crate::{Profile, WithoutOperators};

/// An import can use 100 MB per thread.
const MAX_THREADS: usize = 8;
/// How many results a thread can queue while an earlier one is pending.
const MAX_PENDING: usize = 4;

/// The results of one batch of sources.
struct Batch<T> {
    outputs: Vec<T>,
    failures: Failures,
}

impl Profile {
    /// Like [`per_process`](Self::per_process), but the sinks get their events
    /// [`without_operators`](crate::without_operators).
    #[doc(hidden)]
    pub fn per_process_with<S: Sink, T: Send>(
        &self,
        start: impl Fn(&Process) -> S + Sync,
        finish: impl Fn(S) -> T + Sync,
        take: impl FnMut(T),
    ) -> Result<(), Error> {
        self.per_process(|it| WithoutOperators(start(it)), |it| finish(it.0), take)
    }

    /// Reads each process into a sink from `start`, which `finish` reduces after the conclusion.
    /// Calls `take` with the results, in the same order as [`Profile::read`].
    #[doc(hidden)]
    pub fn per_process<S: Sink, T: Send>(
        &self,
        start: impl Fn(&Process) -> S + Sync,
        finish: impl Fn(S) -> T + Sync,
        mut take: impl FnMut(T),
    ) -> Result<(), Error> {
        let progress = &self.inputs.progress(&self.observer);
        let batches = &self.inputs.batches();
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let threads = threads.min(MAX_THREADS).min(batches.len());
        let (mut failures, mut any_process) = (Failures::default(), false);
        let mut collect = |batch: Result<Batch<T>, Error>| {
            let batch = batch?;
            failures.add(batch.failures);
            any_process |= !batch.outputs.is_empty();
            batch.outputs.into_iter().for_each(&mut take);
            Ok::<_, Error>(())
        };
        let read = |sources: &&[Source]| self.read_batch(sources, progress, &start, &finish);
        if threads < 2 {
            batches.iter().map(read).try_for_each(collect)?;
        } else {
            thread::scope(|scope| {
                let start = |first| {
                    let (sender, receiver) = mpsc::sync_channel(MAX_PENDING);
                    let mut share = batches[first..].iter().step_by(threads);
                    let work = move || share.try_for_each(|it| sender.send(read(it)).ok());
                    thread::Builder::new().spawn_scoped(scope, work)?;
                    Ok(receiver)
                };
                let receivers = (0..threads).map(start).collect::<Result<Vec<_>, Error>>()?;
                let in_order = receivers.iter().cycle().map_while(|it| it.recv().ok());
                in_order.into_iter().try_for_each(&mut collect)
            })?;
        }
        failures.finish()?;
        match self.selection {
            Some(_) if !any_process => Err(Error::NoSuchProcess),
            _ => Ok(()),
        }
    }

    fn read_batch<S: Sink, T>(
        &self,
        sources: &[Source],
        progress: &Progress<'_>,
        start: &dyn Fn(&Process) -> S,
        finish: &dyn Fn(S) -> T,
    ) -> Result<Batch<T>, Error> {
        let mut splitter = Splitter {
            start,
            finish,
            current: None,
            outputs: Vec::new(),
        };
        let mut reader = InputReader::new(progress);
        match &self.selection {
            None => reader.read(sources, &mut splitter)?,
            Some(it) => reader.read(sources, &mut Selector::new(it, self.view, &mut splitter))?,
        }
        Ok(Batch {
            outputs: splitter.outputs,
            failures: reader.failures,
        })
    }
}

/// Starts a new sink for each process.
struct Splitter<'a, S, T> {
    start: &'a dyn Fn(&Process) -> S,
    finish: &'a dyn Fn(S) -> T,
    current: Option<S>,
    outputs: Vec<T>,
}

impl<S, T> Splitter<'_, S, T> {
    #[cold]
    fn start_process(&mut self, process: &Process) {
        self.current = Some((self.start)(process));
    }

    #[cold]
    fn finish_process(&mut self) {
        self.outputs.extend(self.current.take().map(self.finish));
    }
}

impl<S: Sink, T> Sink for Splitter<'_, S, T> {
    #[inline]
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        if let Event::Process(process) = event {
            self.start_process(process);
        }
        if let Some(sink) = &mut self.current {
            sink.event(event)?;
        }
        if let Event::Conclusion(_) = event {
            self.finish_process();
        }
        Ok(())
    }
}
