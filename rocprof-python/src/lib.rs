//! `rocprof._native`: what the Python package cannot do in Python, or not fast enough.
//!
//! `python/rocprof/_native.pyi` declares it.

mod arguments;
mod blocks;
mod frame;
mod markers;
mod profiler;
mod task;

use pyo3::prelude::*;
// Its exported functions are what the package's hooks for PyTorch call.
use rocprof_pytorch as _;

#[global_allocator]
static ALLOCATOR: rocprof::__private::Allocator = rocprof::__private::Allocator::new();

rocprof::__export_nvtx_tool!();

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::markers::{Region, is_recording, mark, plot, region};
    #[pymodule_export]
    use crate::profiler::{Capture, Options, Running, attach_libraries, option_label, register};
    #[pymodule_export]
    use crate::task::{Context, Task};

    #[pymodule_init]
    fn initialise(module: &Bound<'_, PyModule>) -> PyResult<()> {
        rocprof::__private::keep_constructor();
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
