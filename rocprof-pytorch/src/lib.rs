//! Turns what PyTorch does into ordinary regions.
//!
//! The hooks have two halves. This one registers callbacks with the `libtorch` that the process
//! has loaded. The other, in `python/`, wraps what only Python can see, and calls the functions of
//! `exports` through `ctypes`. Nothing here links Python or PyTorch, so both the Python package and
//! the tool library of `rocprof-rs run` can hold it.
//!
//! This crate is internal, and promises nothing.

// From the bottom up. Each uses only those before it.
mod libtorch;

mod inputs;
mod state;

mod callers;
mod forward;

mod memory;
mod operators;
mod ranges;

mod exports;

macro_rules! python_files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../python/", $name)))),*] };
}

/// The name and the source of each file of the Python half, which is one package.
pub const PYTHON_FILES: &[(&str, &str)] = python_files![
    "__init__.py",
    "compiler.py",
    "hooks.py",
    "imports.py",
    "modules.py",
    "native.py",
    "patching.py",
    "profilers.py"
];
