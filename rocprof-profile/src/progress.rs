use std::fmt;
use std::io::{self, Read};
use std::sync::{Arc, Mutex, PoisonError};

/// The callback that receives a query's progress.
#[derive(Clone, Default)]
pub(crate) struct Observer(Option<Arc<dyn Fn(f64) + Send + Sync>>);

impl Observer {
    pub(crate) fn new(observer: impl Fn(f64) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(observer)))
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observer").finish_non_exhaustive()
    }
}

/// Adds up the work of one query, which is measured in bytes of input.
#[derive(Debug)]
pub(crate) struct Progress<'a> {
    observer: &'a Observer,
    total: f64,
    done: Mutex<f64>,
}

impl<'a> Progress<'a> {
    pub(crate) fn new(observer: &'a Observer, total: u64) -> Self {
        Self {
            observer,
            total: total.max(1) as f64,
            done: Mutex::new(0.0),
        }
    }

    /// One that reports to no observer.
    pub(crate) fn unobserved() -> Self {
        static NONE: Observer = Observer(None);
        Self::new(&NONE, 0)
    }

    pub(crate) fn advance(&self, work: f64) {
        if let Some(observer) = &self.observer.0 {
            let mut done = self.done.lock().unwrap_or_else(PoisonError::into_inner);
            *done += work;
            observer((*done / self.total).min(1.0));
        }
    }

    /// Advances by `weight` for each byte that is read from `input`.
    pub(crate) fn watch<R: Read>(&self, input: R, weight: f64) -> Watched<'_, R> {
        Watched {
            input,
            weight,
            progress: self,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Watched<'a, R> {
    input: R,
    weight: f64,
    progress: &'a Progress<'a>,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.input.read(buffer)?;
        self.progress.advance(read as f64 * self.weight);
        Ok(read)
    }
}

/// Spreads some work over a known number of steps.
#[cfg(feature = "import")]
#[derive(Debug)]
pub(crate) struct Meter<'a> {
    progress: &'a Progress<'a>,
    work_per_report: f64,
    ticks: usize,
}

#[cfg(feature = "import")]
impl<'a> Meter<'a> {
    const TICKS_PER_REPORT: usize = 4096;

    pub(crate) fn new(progress: &'a Progress<'a>, work: f64, steps: usize) -> Self {
        Self {
            progress,
            work_per_report: work * Self::TICKS_PER_REPORT as f64 / steps.max(1) as f64,
            ticks: 0,
        }
    }

    pub(crate) fn tick(&mut self) {
        self.ticks += 1;
        if self.ticks.is_multiple_of(Self::TICKS_PER_REPORT) {
            self.progress.advance(self.work_per_report);
        }
    }
}
