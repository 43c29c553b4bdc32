//! State that all calls share. It is locked only if threads may call MPI at the same time.

use std::cell::{RefCell, RefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Mpi;

/// A value that is reached only through [`Call::run`](super::Call::run).
#[derive(Debug)]
pub struct Shared<T> {
    value: RefCell<T>,
    /// Taking it costs a fifth of what recording a call does.
    lock: Option<Mutex<()>>,
}

// SAFETY: the value is used only inside a call of MPI's, and under the lock if there is one. At each
// level but `MPI_THREAD_MULTIPLE`, the program itself must keep its calls from overlapping.
unsafe impl<T: Send> Sync for Shared<T> {}

pub(super) struct Guard<'a, T> {
    pub(super) value: RefMut<'a, T>,
    _lock: Option<MutexGuard<'a, ()>>,
}

impl<T> Shared<T> {
    /// Before `MPI_Init` the level is not known, so the value is then always locked.
    pub fn new(mpi: &Mpi, value: T) -> Self {
        Self {
            value: RefCell::new(value),
            lock: (!mpi.has_one_call_at_a_time()).then(Mutex::default),
        }
    }

    /// # Safety
    /// The thread is inside one of the program's calls of MPI.
    #[inline(always)]
    pub(super) unsafe fn enter(&self) -> Guard<'_, T> {
        let _lock =
            (self.lock.as_ref()).map(|it| it.lock().unwrap_or_else(PoisonError::into_inner));
        Guard {
            value: self.value.borrow_mut(),
            _lock,
        }
    }
}
