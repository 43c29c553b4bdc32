//! One answer, from the collector to the thread that asked.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::common::lock;
use crate::{Error, ErrorKind};

/// The collector's end. Dropping it unused tells the asker that the profile has ended.
#[derive(Debug)]
pub(crate) struct Reply<T>(Arc<Slot<T>>);

/// The asker's end.
pub(super) struct Answer<T>(Arc<Slot<T>>);

#[derive(Debug)]
struct Slot<T> {
    outcome: Mutex<Option<Result<T, Error>>>,
    filled: Condvar,
}

pub(super) fn pair<T>() -> (Reply<T>, Answer<T>) {
    let slot = Arc::new(Slot {
        outcome: Mutex::new(None),
        filled: Condvar::new(),
    });
    (Reply(Arc::clone(&slot)), Answer(slot))
}

impl<T> Reply<T> {
    pub(super) fn send(self, outcome: Result<T, Error>) {
        *lock(&self.0.outcome) = Some(outcome);
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        let ended = || Err(Error::new(ErrorKind::NotRunning, "the profile has ended"));
        lock(&self.0.outcome).get_or_insert_with(ended);
        self.0.filled.notify_one();
    }
}

impl<T> Answer<T> {
    pub(super) fn wait(self, timeout: Duration) -> Result<T, Error> {
        let Slot { outcome, filled } = &*self.0;
        let waited = filled.wait_timeout_while(lock(outcome), timeout, |it| it.is_none());
        let (mut outcome, _) = waited.unwrap_or_else(PoisonError::into_inner);
        outcome.take().unwrap_or_else(|| {
            let message =
                format!("no answer from the collector in {timeout:?}: a disk or GPU driver hangs");
            Err(Error::new(ErrorKind::Collector, message))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn an_answer_crosses_threads() {
        let (reply, answer) = pair();
        thread::spawn(|| reply.send(Ok(7)));
        assert_eq!(answer.wait(Duration::MAX).unwrap(), 7);
    }

    #[test]
    fn an_end_is_told_from_silence() {
        let (_reply, answer) = pair::<()>();
        let silence = answer.wait(Duration::from_millis(1)).unwrap_err();
        assert_eq!(silence.kind(), ErrorKind::Collector);

        let (_, answer) = pair::<()>();
        let end = answer.wait(Duration::MAX).unwrap_err();
        assert_eq!(end.kind(), ErrorKind::NotRunning);
    }
}
