//! Compiles the examples in the manual.

#[cfg(doctest)]
#[doc = include_str!("../../docs/guide.md")]
mod guide {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/instructions.md")]
mod instructions {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/production.md")]
mod production {}

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/counters.md")]
mod counters {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/ctl.md")]
mod ctl {}
