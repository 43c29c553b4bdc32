//! The allocator of rocprof's own shared libraries.
//!
//! Rust aborts when an allocation fails, and the program can take the last of the memory just after
//! the collector has seen that there is room. A small pool covers what was under way by then.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::Mutex;
use std::{fmt, ptr};

use crate::common::lock;

const POOL_SIZE: usize = 2 << 20;
const ALIGNMENT: usize = 128;

/// The system's allocator, and a pool for when that has nothing left.
pub struct Allocator {
    pool: UnsafeCell<MaybeUninit<Pool>>,
    blocks: Mutex<Blocks>,
}

#[repr(align(128))]
struct Pool(#[expect(dead_code, reason = "it is reached by pointer")] [u8; POOL_SIZE]);

/// Each block's size is a power of two.
struct Blocks {
    /// How much of the pool has ever been handed out.
    used: usize,
    /// For each power, the first free block, which holds the address of the next.
    free: [*mut u8; usize::BITS as usize],
}

// SAFETY: the lock gives each block of the pool to one owner at a time.
unsafe impl Sync for Allocator {}

impl Allocator {
    /// It is all zeroes, so a static one takes no room in a file.
    pub const fn new() -> Self {
        Self {
            pool: UnsafeCell::new(MaybeUninit::uninit()),
            blocks: Mutex::new(Blocks {
                used: 0,
                free: [ptr::null_mut(); _],
            }),
        }
    }

    fn is_pooled(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.pool.get().addr()) < POOL_SIZE
    }

    #[cold]
    fn alloc_pooled(&self, layout: Layout) -> *mut u8 {
        let (power, mut blocks) = (power_of(layout), lock(&self.blocks));
        let (size, first) = (1_usize << power, blocks.free[power]);
        let start = blocks.used.next_multiple_of(size.min(ALIGNMENT));
        if layout.align() > ALIGNMENT {
            ptr::null_mut()
        } else if !first.is_null() {
            // SAFETY: `free_pooled` wrote an address there.
            blocks.free[power] = unsafe { first.cast::<*mut u8>().read() };
            first
        } else if size <= POOL_SIZE - start {
            blocks.used = start + size;
            self.pool.get().cast::<u8>().wrapping_add(start)
        } else {
            ptr::null_mut()
        }
    }

    /// # Safety
    /// `alloc_pooled` gave the block for this layout, and it is no longer in use.
    #[cold]
    unsafe fn free_pooled(&self, block: *mut u8, layout: Layout) {
        let (power, mut blocks) = (power_of(layout), lock(&self.blocks));
        // SAFETY: every block is large enough and aligned for an address.
        unsafe { block.cast::<*mut u8>().write(blocks.free[power]) };
        blocks.free[power] = block;
    }

    #[inline]
    fn or_pooled(&self, block: *mut u8, layout: Layout) -> *mut u8 {
        if block.is_null() {
            self.alloc_pooled(layout)
        } else {
            block
        }
    }
}

fn power_of(layout: Layout) -> usize {
    let size = layout.size().max(layout.align()).max(size_of::<*mut u8>());
    size.next_power_of_two().ilog2() as usize
}

// SAFETY: each block is the system's or the pool's, and goes back to where it came from.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        self.or_pooled(unsafe { System.alloc(layout) }, layout)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.is_pooled(block) {
                true => self.free_pooled(block, layout),
                false => System.dealloc(block, layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise. A failed `realloc` leaves the block as it was.
        unsafe {
            let resized = (!self.is_pooled(block)).then(|| System.realloc(block, layout, size));
            if let Some(resized) = resized.filter(|resized| !resized.is_null()) {
                return resized;
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

impl Default for Allocator {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Allocator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Allocator").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pooled_blocks_are_aligned_apart_and_used_again() {
        static ALLOCATOR: Allocator = Allocator::new();
        let (mut random, mut live) = (fastrand::Rng::with_seed(1), Vec::new());
        // Many times the pool's size in all.
        for mark in (0..=u8::MAX).cycle().take(20_000) {
            let layout = Layout::from_size_align(random.usize(1..3000), 1 << random.u32(..8));
            let (layout, block) = layout.map(|it| (it, ALLOCATOR.alloc_pooled(it))).unwrap();
            assert!(ALLOCATOR.is_pooled(block) && block.addr().is_multiple_of(layout.align()));
            // SAFETY: each block is used within its layout, and given back once.
            unsafe {
                block.write_bytes(mark, layout.size());
                live.push((block, layout, mark));
                if live.len() > 100 {
                    let (block, layout, mark) = live.swap_remove(random.usize(..live.len()));
                    assert_eq!([*block, *block.add(layout.size() - 1)], [mark; 2]);
                    ALLOCATOR.dealloc(block, layout);
                }
            }
        }
        assert!(ALLOCATOR.alloc_pooled(Layout::new::<Pool>()).is_null());
    }
}
