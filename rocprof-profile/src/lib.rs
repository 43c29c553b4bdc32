//! The data model, capture format, exports and analyses of rocprof.
//!
//! Every input becomes one stream of [`model::Event`]s, pushed into a [`Sink`]. An export or an
//! analysis is a sink, so it is written once and serves every input.

#![forbid(unsafe_code)]

pub mod capture;
pub mod model;

mod by_address;
mod catalog;
mod error;
mod sink;

pub use catalog::Catalog;
pub use error::Error;
pub use sink::Sink;
