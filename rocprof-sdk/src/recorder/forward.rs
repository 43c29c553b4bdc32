//! Mirrors a thread's frames in ROCTx or NVTX. A thread that forwards never takes the fast path.

use std::cell::Cell;
use std::ffi::CString;

use rocprof_sdk_sys::MarkerLibrary;

use crate::marker::Name;

thread_local! {
    static IS_FORWARDING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `pass` unless this thread is already forwarding a marker, in either direction.
pub(crate) fn unless_forwarding<T>(pass: impl FnOnce() -> T) -> Option<T> {
    struct Forwarding;
    impl Drop for Forwarding {
        fn drop(&mut self) {
            IS_FORWARDING.set(false);
        }
    }
    if IS_FORWARDING.replace(true) {
        return None;
    }
    let _forwarding = Forwarding;
    Some(pass())
}

pub(super) struct Forwarder {
    library: Option<MarkerLibrary>,
    /// Each open range, after the index of its frame.
    open: Vec<(usize, CString)>,
}

impl Forwarder {
    pub(super) fn new(library: Option<MarkerLibrary>) -> Self {
        let open = Vec::new();
        Self { library, open }
    }

    #[inline]
    pub(super) fn is_on(&self) -> bool {
        self.library.is_some()
    }

    #[inline]
    pub(super) fn open(&mut self, index: usize, name: Name<'_>) {
        if let Some(library) = &self.library {
            unless_forwarding(|| {
                let text = c_string(name);
                library.push(&text);
                self.open.push((index, text));
            });
        }
    }

    #[inline]
    pub(super) fn mark(&self, name: Name<'_>) {
        if let Some(library) = &self.library {
            unless_forwarding(|| library.mark(&c_string(name)));
        }
    }

    #[inline]
    pub(super) fn close(&mut self, index: usize) {
        if !self.open.is_empty() {
            self.remove(index);
        }
    }

    /// Closes the ranges of frames that are about to be forgotten.
    pub(super) fn close_all(&mut self) {
        if let Some(library) = &self.library {
            unless_forwarding(|| self.open.drain(..).for_each(|_| library.pop()));
        }
    }

    /// Ranges only nest, so those that outlive the frame are closed with it, and opened again.
    #[cold]
    fn remove(&mut self, index: usize) {
        let first = self.open.partition_point(|&(frame, _)| frame < index);
        if let Some(library) = &self.library
            && self
                .open
                .get(first)
                .is_some_and(|&(frame, _)| frame == index)
        {
            unless_forwarding(|| {
                (first..self.open.len()).for_each(|_| library.pop());
                let outliving = &self.open[first + 1..];
                outliving.iter().for_each(|(_, text)| library.push(text));
            });
            self.open.remove(first);
        }
        for (frame, _) in &mut self.open[first..] {
            *frame -= 1;
        }
    }
}

#[cold]
fn c_string(name: Name<'_>) -> CString {
    CString::new(name.resolve().replace('\0', " ")).unwrap_or_default()
}
