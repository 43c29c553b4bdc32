//! The functions of `rocprof.h`, which documents them.
//!
//! Each unsafe one asks that its pointers be null or as the header describes them.

#![allow(unsafe_code, reason = "this crate is the foreign-function boundary")]
#![allow(
    missing_docs,
    clippy::missing_safety_doc,
    reason = "the header has the documentation"
)]

mod markers;
mod profile;
#[cfg(test)]
mod tests;
mod types;

use sdk::__private::binding::guard;
use sdk::__private::keep_constructor;

pub use self::markers::*;
pub use self::profile::*;
pub use self::types::{Argument, Options, Range, Site};

#[global_allocator]
static ALLOCATOR: sdk::__private::Allocator = sdk::__private::Allocator::new();

/// No panic may reach C. None is expected, so one gives a default.
#[inline(always)]
fn guarded<T: Default>(body: impl FnOnce() -> T) -> T {
    keep_constructor();
    guard::catch(body).unwrap_or_default()
}
