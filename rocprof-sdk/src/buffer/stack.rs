//! The memory of a thread's stack of frames. It is apart from the ring, so that no drop changes it.

use std::io;

use crate::marker::thread::{Stack, StackStorage};
use crate::os::Pages;

/// Gives a stack its storage for as long as this lives.
#[derive(Debug)]
pub(crate) struct StackPages {
    stack: &'static Stack,
    _pages: Pages,
}

impl StackPages {
    pub(crate) fn new(stack: &'static Stack) -> io::Result<Self> {
        let pages = Pages::private(size_of::<StackStorage>())?;
        // SAFETY: the pages hold zeroes, and `drop` releases them before they go. Wiped, they make
        // a forked child's guards close nothing, and so never write to its parent's buffer.
        unsafe {
            pages.wipe_on_fork();
            stack.adopt(pages.start().cast());
        }
        Ok(Self {
            stack,
            _pages: pages,
        })
    }
}

impl Drop for StackPages {
    fn drop(&mut self) {
        self.stack.release();
    }
}
