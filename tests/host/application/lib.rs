//! A library with markers and no `Profiler`, for C programs to link or load.

#![deny(warnings)]

mod every_marker;

#[unsafe(no_mangle)]
extern "C" fn work() {
    every_marker::mark_everything(1);
}
