//! The `with` blocks that a thread is in.
//!
//! They are kept apart from their context managers, so that one of those can be entered again, and
//! on many threads at once.

use std::cell::RefCell;

use pyo3::prelude::*;
use rocprof::__private::binding;
use rocprof::__private::limits::MAX_DEPTH;

thread_local!(static BLOCKS: RefCell<Vec<Block>> = const { RefCell::new(Vec::new()) });

struct Block {
    /// The address of its context manager.
    manager: usize,
    token: u64,
}

/// `token` is 0 for a block that is not recorded.
#[inline]
pub(crate) fn push<T>(manager: &Bound<'_, T>, token: u64) {
    let manager = manager.as_ptr().addr();
    let _ = BLOCKS.try_with(|blocks| {
        let mut blocks = blocks.borrow_mut();
        // Only blocks that were left on another thread, or never, can pile up.
        if blocks.len() == 2 * MAX_DEPTH {
            blocks.drain(..MAX_DEPTH);
        }
        blocks.push(Block { manager, token });
    });
}

/// Closes this thread's innermost block of `manager`. False if it has none.
#[inline]
pub(crate) fn close<T>(manager: &Bound<'_, T>) -> bool {
    let manager = manager.as_ptr().addr();
    let block = BLOCKS.try_with(|blocks| {
        let mut blocks = blocks.borrow_mut();
        let is_wanted = |block: &Block| block.manager == manager;
        blocks.pop_if(|last| is_wanted(last)).or_else(|| {
            let index = blocks.iter().rposition(is_wanted)?;
            Some(blocks.remove(index))
        })
    });
    let block = block.ok().flatten();
    block.inspect(|block| binding::close(block.token)).is_some()
}
