//! The state of a thread that the inlined markers use. The recorder gives it its memory.

#![allow(unsafe_code)]

mod cursor;
pub mod layout;
mod names;
mod stack;

use std::cell::{Cell, RefCell};
use std::collections::TryReserveError;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

pub use self::cursor::Cursor;
pub use self::names::Names;
pub use self::stack::{Frame, Stack, StackStorage};
use crate::argument::Argument;
use crate::clock;
use crate::limits::{MAX_ARGUMENTS, MAX_DEPTH};
use crate::recorder::Token;
use crate::site::Name;

/// A stamp that matches no profile.
const NEVER: u64 = u64::MAX;

thread_local! {
    /// With no destructor, it needs no check before use, and outlives other thread-locals.
    static STATE: ManuallyDrop<ThreadState> = const {
        ManuallyDrop::new(ThreadState {
            fast_stamp: Cell::new(NEVER),
            stack: Stack::new(),
            cursor: Cursor::new(),
            push_depth: Cell::new(0),
            tables: RefCell::new(Tables {
                names: Names::NONE,
                pushes: Vec::new(),
            }),
        })
    };
}

/// What a site is marked with once the profile `epoch` has seen it. Its first use takes the slow
/// path, so that the recorder can define it.
#[inline(always)]
pub const fn site_stamp(epoch: u64) -> u64 {
    epoch << u32::BITS
}

/// One thread's open frames, and its place in its buffer.
#[derive(Debug)]
pub struct ThreadState {
    /// The epoch in which the fast path applies, in both halves, so that one comparison checks the
    /// thread and a site.
    fast_stamp: Cell<u64>,
    /// The open frames.
    pub stack: Stack,
    /// Where the fast path writes.
    pub cursor: Cursor,
    /// How many pushes are open, recorded or not, so that a pop never closes the wrong region.
    push_depth: Cell<usize>,
    /// The recorder borrows it for the whole of a slow path, which turns away a marker that
    /// interrupts one.
    pub tables: RefCell<Tables>,
}

/// What a thread remembers of its open frames, besides their stack.
#[derive(Debug, Default)]
pub struct Tables {
    /// The names that were made at run time.
    pub names: Names,
    /// The recorded pushes, each after the depth that it was pushed at.
    pushes: Vec<(usize, Token)>,
}

impl Tables {
    /// Allocates all that they will need, with names for the outermost `named_depth` frames.
    ///
    /// # Errors
    /// If memory is short.
    pub fn new(named_depth: usize) -> Result<Self, TryReserveError> {
        let mut pushes = Vec::new();
        pushes.try_reserve_exact(MAX_DEPTH)?;
        let names = Names::new(named_depth)?;
        Ok(Self { names, pushes })
    }
}

impl ThreadState {
    /// The calling thread's. A closure is avoided, as the compiler might decline to inline it.
    #[inline(always)]
    pub fn current() -> &'static Self {
        if cfg!(not(all(target_os = "linux", target_env = "gnu"))) {
            unreachable!("markers are compiled out on this target");
        }
        // SAFETY: on Linux with glibc, it is never dropped and its storage lasts as long as this
        // thread. It is not `Sync`, so the reference stays on this thread.
        unsafe { &*STATE.with(|state| ptr::from_ref(&**state)) }
    }

    /// Lets regions take the fast path in the profile `epoch`, or with `None` in no profile.
    #[inline]
    pub fn allow_fast_path(&self, epoch: Option<u64>) {
        let stamp = epoch.map_or(NEVER, |epoch| site_stamp(epoch) | epoch);
        self.fast_stamp.set(stamp);
    }

    /// A run-time name must be in its slot already.
    #[inline(always)]
    pub(crate) fn try_open(
        &self,
        epoch: u64,
        name: Name<'_>,
        arguments: &[Argument<'_>],
    ) -> Option<Token> {
        let is_fast = match name {
            Name::Site(site) => self.fast_stamp.get() == epoch | site.stamp.load(Relaxed),
            Name::Text(_) => self.fast_stamp.get() as u32 == epoch as u32,
        };
        if !is_fast || arguments.len() > MAX_ARGUMENTS {
            return None;
        }
        // SAFETY: the closure only writes to the buffer, and takes a serial.
        unsafe {
            self.stack.push_with(
                name.split().0,
                #[inline(always)]
                || {
                    let is_written = self.cursor.try_begin(name, arguments);
                    is_written.then(|| self.stack.next_serial())
                },
            )
        }
    }

    #[inline(always)]
    pub(crate) fn try_open_named(
        &self,
        epoch: u64,
        name: &str,
        arguments: &[Argument<'_>],
    ) -> Option<Token> {
        let mut tables = self.tables.try_borrow_mut().ok()?;
        if !tables.names.set(self.stack.depth(), name) {
            return None;
        }
        self.try_open(epoch, Name::Text(name), arguments)
    }

    /// False unless the frame is the innermost, and a plain one.
    #[inline(always)]
    pub(crate) fn try_close(&self, token: Token) -> bool {
        let is_innermost = self.stack.pop_if(token);
        if is_innermost {
            self.cursor.end(clock::read_counter());
        }
        is_innermost
    }

    /// Counts a push, with its region's token if that was recorded.
    #[inline(always)]
    pub(crate) fn push(&self, token: Option<Token>) {
        let depth = self.push_depth.replace(self.push_depth.get() + 1);
        if let Some(token) = token
            && let Ok(mut tables) = self.tables.try_borrow_mut()
        {
            // At the limit, the innermost frame has just been closed early.
            tables.pushes.truncate(MAX_DEPTH - 1);
            tables.pushes.push((depth, token));
        }
    }

    /// What the matching [`push`](Self::push) was given. `None` if there is no such push.
    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<Option<Token>> {
        let depth = self.push_depth.get().checked_sub(1)?;
        self.push_depth.set(depth);
        let tables = self.tables.try_borrow_mut().ok();
        let push = tables.and_then(|mut it| it.pushes.pop_if(|&mut (at, _)| at == depth));
        Some(push.map(|(_, token)| token))
    }
}
