//! A plug-in that depends on `rocprof-markers` alone.

#![allow(unsafe_code, reason = "it exports functions")]

#[path = "../plugin/markers.rs"]
mod markers;

use rocprof_markers as api;

#[unsafe(no_mangle)]
#[api::region(name = "host")]
extern "C" fn one_region() {}
