//! Reads many processes' profiles side by side.

use std::sync::mpsc;
use std::{mem, thread};

use rocprof_core::model::Event;
use rocprof_core::{Error, Sink};

use crate::input::{Failures, Reading, Source};
use crate::progress::Progress;
use crate::selection::Selector;
use crate::{Profile, View};

/// An import may take 100 MB a thread.
const MAX_THREADS: usize = 8;
/// How many results a thread may have ready while an earlier one is awaited.
const LEAD: usize = 4;

/// A sink that boils one process's profile down.
pub trait Digest: Sink {
    /// What is kept of the process.
    type Output: Send;

    /// A digest that has seen nothing yet.
    fn new(view: View) -> Self;

    /// Is called after the conclusion.
    fn finish(self) -> Self::Output;
}

/// What came of the sources that one reader has to read in order.
struct Batch<T> {
    outputs: Vec<T>,
    failures: Failures,
}

impl Profile {
    /// Gives `take` the digest of each process's profile, in the order that [`Profile::read`] has.
    #[doc(hidden)]
    pub fn digest<D: Digest>(&self, mut take: impl FnMut(D::Output)) -> Result<(), Error> {
        let progress = &self.inputs.progress(&self.observer);
        let batches = &self.inputs.batches();
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let threads = threads.min(MAX_THREADS).min(batches.len());
        let (mut failures, mut any_process) = (Failures::default(), false);
        let mut collect = |batch: Result<Batch<D::Output>, Error>| {
            let batch = batch?;
            failures.add(batch.failures);
            any_process |= !batch.outputs.is_empty();
            batch.outputs.into_iter().for_each(&mut take);
            Ok::<_, Error>(())
        };
        let read = move |sources: &&[Source]| self.read_batch::<D>(sources, progress);
        if threads < 2 {
            batches.iter().map(read).try_for_each(collect)?;
        } else {
            thread::scope(|scope| {
                let start = |first| {
                    let (sender, receiver) = mpsc::sync_channel(LEAD);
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

    fn read_batch<D: Digest>(
        &self,
        sources: &[Source],
        progress: &Progress<'_>,
    ) -> Result<Batch<D::Output>, Error> {
        let mut splitter = Splitter {
            view: self.view,
            current: D::new(self.view),
            outputs: Vec::new(),
        };
        let mut reading = Reading::new(progress);
        match &self.selection {
            None => reading.read(sources, &mut splitter)?,
            Some(it) => reading.read(sources, &mut Selector::new(it, self.view, &mut splitter))?,
        }
        Ok(Batch {
            outputs: splitter.outputs,
            failures: reading.failures,
        })
    }
}

/// Gives each process's profile a digest of its own.
struct Splitter<D: Digest> {
    view: View,
    current: D,
    outputs: Vec<D::Output>,
}

impl<D: Digest> Splitter<D> {
    #[cold]
    fn start_afresh(&mut self) {
        let concluded = mem::replace(&mut self.current, D::new(self.view));
        self.outputs.push(concluded.finish());
    }
}

impl<D: Digest> Sink for Splitter<D> {
    #[inline]
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        self.current.event(event)?;
        if let Event::Conclusion(_) = event {
            self.start_afresh();
        }
        Ok(())
    }
}
