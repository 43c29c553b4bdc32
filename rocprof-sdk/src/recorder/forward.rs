//! Mirrors a thread's frames in ROCTx or NVTX. A thread that forwards never takes the fast path.

use std::ffi::CString;

use rocprof_sdk_sys::MarkerLibrary;

use crate::gpu::markers::cross;
use crate::marker::Name;

pub(super) struct Forwarder {
    outlet: Option<MarkerLibrary>,
    /// Each open range, after the index of its frame.
    open: Vec<(usize, CString)>,
}

impl Forwarder {
    pub(super) fn new(outlet: Option<MarkerLibrary>) -> Self {
        let open = Vec::new();
        Self { outlet, open }
    }

    #[inline]
    pub(super) fn is_on(&self) -> bool {
        self.outlet.is_some()
    }

    #[inline]
    pub(super) fn open(&mut self, index: usize, name: Name<'_>) {
        if let Some(outlet) = &self.outlet {
            cross(|| {
                let text = terminated(name);
                outlet.push(&text);
                self.open.push((index, text));
            });
        }
    }

    #[inline]
    pub(super) fn mark(&self, name: Name<'_>) {
        if let Some(outlet) = &self.outlet {
            cross(|| outlet.mark(&terminated(name)));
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
        if let Some(outlet) = &self.outlet {
            cross(|| self.open.drain(..).for_each(|_| outlet.pop()));
        }
    }

    /// Ranges only nest, so those that outlive the frame are closed with it, and opened again.
    #[cold]
    fn remove(&mut self, index: usize) {
        let first = self.open.partition_point(|&(frame, _)| frame < index);
        if let Some(outlet) = &self.outlet
            && self
                .open
                .get(first)
                .is_some_and(|&(frame, _)| frame == index)
        {
            cross(|| {
                (first..self.open.len()).for_each(|_| outlet.pop());
                let outliving = &self.open[first + 1..];
                outliving.iter().for_each(|(_, text)| outlet.push(text));
            });
            self.open.remove(first);
        }
        for (frame, _) in &mut self.open[first..] {
            *frame -= 1;
        }
    }
}

#[cold]
fn terminated(name: Name<'_>) -> CString {
    let text = match name {
        Name::Site(site) => site.name.resolve(),
        Name::Text(text) => text.into(),
    };
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}
