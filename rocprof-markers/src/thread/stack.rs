//! A thread's open frames. They are kept apart from its ring, so that no drop changes them.

use std::cell::Cell;
use std::num::NonZeroU64;
use std::ptr;

use crate::limits::MAX_DEPTH;
use crate::site::Site;

/// One open region, visit to a task, or entered context.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// `None` where the name was made at run time, or there is none.
    pub site: Option<&'static Site>,
    /// Its token, unless the recorder has changed that to keep the fast path from closing it.
    pub key: u64,
}

/// Lies under the outermost frame and matches no key, so that a pop needs no test for emptiness.
static FLOOR: Frame = Frame { site: None, key: 0 };

/// The memory of a [`Stack`].
pub type StackStorage = [Frame; MAX_DEPTH + 1];

/// A stack of fixed capacity. It can be made in a `const`, and so be a cheap thread-local.
///
/// Until it has storage, all three pointers are at `FLOOR`, so it is both empty and full.
#[derive(Debug)]
pub struct Stack {
    floor: Cell<*mut Frame>,
    top: Cell<*mut Frame>,
    last: Cell<*mut Frame>,
    /// The last serial given out. It goes on from one storage to the next.
    serial: Cell<u64>,
}

impl Stack {
    pub(super) const fn new() -> Self {
        let floor = ptr::from_ref(&FLOOR).cast_mut();
        Self {
            floor: Cell::new(floor),
            top: Cell::new(floor),
            last: Cell::new(floor),
            serial: Cell::new(0),
        }
    }

    /// Empties it, and gives it room for `MAX_DEPTH` frames.
    ///
    /// # Safety
    /// `storage` holds zeroes, and is this stack's alone until the next call of this or of
    /// [`release`](Self::release). It may be zeroed again at any time.
    pub unsafe fn adopt(&self, storage: *mut StackStorage) {
        self.move_to(storage.cast(), MAX_DEPTH);
    }

    /// Empties it, and lets go of its storage.
    pub fn release(&self) {
        self.move_to(ptr::from_ref(&FLOOR).cast_mut(), 0);
    }

    fn move_to(&self, floor: *mut Frame, capacity: usize) {
        self.floor.set(floor);
        self.top.set(floor);
        self.last.set(floor.wrapping_add(capacity));
    }

    /// How many frames are open.
    #[inline]
    pub fn depth(&self) -> usize {
        (self.top.get().addr() - self.floor.get().addr()) / size_of::<Frame>()
    }

    /// A number that this stack has not given before.
    #[inline(always)]
    pub fn next_serial(&self) -> NonZeroU64 {
        let serial = self.serial.get().wrapping_add(1);
        self.serial.set(serial);
        // SAFETY: counting round to 0 would take centuries.
        unsafe { NonZeroU64::new_unchecked(serial) }
    }

    /// Pushes a frame, if there is room.
    #[inline]
    pub fn push(&self, site: Option<&'static Site>, key: NonZeroU64) -> Option<NonZeroU64> {
        // SAFETY: the closure does nothing.
        unsafe { self.push_with(site, || Some(key)) }
    }

    /// Pushes a frame with the key that `make` gives, if there is room. `make` is called only then.
    ///
    /// # Safety
    /// `make` does not change the frames or the storage.
    #[inline(always)]
    pub(super) unsafe fn push_with(
        &self,
        site: Option<&'static Site>,
        make: impl FnOnce() -> Option<NonZeroU64>,
    ) -> Option<NonZeroU64> {
        let top = self.top.get();
        if top == self.last.get() {
            return None;
        }
        let key = make()?;
        // SAFETY: `top` is below `last`, so there is storage with a next slot.
        unsafe {
            top.add(1).write(Frame {
                site,
                key: key.get(),
            });
            self.top.set(top.add(1));
        }
        Some(key)
    }

    /// Pops the innermost frame, if it has this key.
    #[inline(always)]
    pub(super) fn pop_if(&self, key: NonZeroU64) -> bool {
        let top = self.top.get();
        // SAFETY: `top` is always at a frame or at the floor.
        let matches = unsafe { (*top).key } == key.get();
        if matches {
            // The floor's key is 0, so this is a frame.
            self.top.set(top.wrapping_sub(1));
        }
        matches
    }

    /// The frame at `index`, counted from the outermost.
    #[inline]
    pub fn get(&self, index: usize) -> Option<Frame> {
        // SAFETY: the slots up to the depth hold frames.
        (index < self.depth()).then(|| unsafe { self.slot(index).read() })
    }

    /// Replaces the frame at `index`.
    #[inline]
    pub fn set(&self, index: usize, frame: Frame) {
        if index < self.depth() {
            // SAFETY: a stack with a depth has storage, and the slot is within it.
            unsafe { self.slot(index).write(frame) };
        }
    }

    /// Takes out the frame at `index`, and moves those inside it up.
    #[inline]
    pub fn remove(&self, index: usize) {
        if let Some(frames_inside) = self.depth().checked_sub(index + 1) {
            // SAFETY: both ranges are slots that hold frames.
            unsafe { ptr::copy(self.slot(index + 1), self.slot(index), frames_inside) };
            self.top.set(self.top.get().wrapping_sub(1));
        }
    }

    #[inline]
    fn slot(&self, index: usize) -> *mut Frame {
        self.floor.get().wrapping_add(index + 1)
    }
}
