//! A thread's bounded, lock-free buffer, its stack of open frames, and the sites that they name.

#![allow(unsafe_code)]

mod ends;
mod extent;
mod layout;
mod memory;
#[cfg(all(loom, test))]
mod model_check;
mod recovered;
mod ring;
mod sites;
mod stack;
#[cfg(all(test, not(loom)))]
mod tests;

pub(crate) use self::ends::{Priority, Reader, Writer, open};
pub(crate) use self::extent::Extent;
pub(crate) use self::layout::{Entry, Listener};
pub(crate) use self::recovered::{Geometry, RecoveredBuffer};
pub use self::sites::persistent_site;
pub(crate) use self::stack::StackPages;

#[cfg(all(loom, test))]
use loom::sync;
#[cfg(not(all(loom, test)))]
use std::sync;
