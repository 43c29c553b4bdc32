//! A thread's bounded, lock-free buffer, and its stack of open frames.

#![allow(unsafe_code)]

mod ends;
mod layout;
mod local;
mod memory;
#[cfg(all(loom, test))]
mod model_check;
mod remains;
mod ring;
mod stack;
#[cfg(all(test, not(loom)))]
mod tests;

pub(crate) use self::ends::{Priority, Reader, Writer, open};
pub(crate) use self::layout::{Entry, Listener};
pub(crate) use self::local::Local;
pub(crate) use self::remains::{Geometry, Remains};
pub(crate) use self::stack::{Frame, Stack};

#[cfg(all(loom, test))]
use loom::sync;
#[cfg(not(all(loom, test)))]
use std::sync;
