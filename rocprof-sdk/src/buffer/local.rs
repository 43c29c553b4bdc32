//! A thread-local, reached without a closure that the compiler might decline to inline.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr;
use std::thread::LocalKey;

/// It is not `Send`, so it cannot outlive its thread.
pub(crate) struct Local<T>(*const T);

impl<T> Local<T> {
    #[inline(always)]
    pub(crate) fn of(key: &'static LocalKey<ManuallyDrop<T>>) -> Self {
        Self(key.with(|value| ptr::from_ref(&**value)))
    }
}

impl<T> Deref for Local<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the value is never dropped, and its storage lasts as long as this thread.
        unsafe { &*self.0 }
    }
}
