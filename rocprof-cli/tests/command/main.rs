//! Runs `rocprof-rs` as its users do.

mod outside;
mod perfetto;
mod sample;
mod summary;
mod support;
