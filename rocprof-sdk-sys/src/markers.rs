//! The three calls that ROCTx and NVTX have in common.

use std::ffi::{CStr, c_char, c_int};
use std::path::Path;

use crate::{Error, Library};

/// A loaded ROCTx or NVTX library.
#[derive(Clone, Copy, Debug)]
pub struct MarkerLibrary {
    push: unsafe extern "C" fn(*const c_char) -> c_int,
    pop: unsafe extern "C" fn() -> c_int,
    mark: unsafe extern "C" fn(*const c_char),
}

impl MarkerLibrary {
    /// Loads ROCTx. The error is the loader's message.
    pub fn roctx(path: &Path) -> Result<Self, String> {
        Self::open(path, [c"roctxRangePushA", c"roctxRangePop", c"roctxMarkA"])
    }

    /// Loads NVTX. The error is the loader's message.
    pub fn nvtx(path: &Path) -> Result<Self, String> {
        Self::open(path, [c"nvtxRangePushA", c"nvtxRangePop", c"nvtxMarkA"])
    }

    fn open(path: &Path, [push, pop, mark]: [&'static CStr; 3]) -> Result<Self, String> {
        // SAFETY: both vendors declare the three functions with these types.
        let resolve = |library: Library| unsafe {
            Ok(Self {
                push: library.function(push)?,
                pop: library.function(pop)?,
                mark: library.function(mark)?,
            })
        };
        let opened = Library::open(path, false).and_then(resolve);
        opened.map_err(|error| match error {
            Error::MissingFunction(name) => format!("{} has no {name:?}", path.display()),
            error => error.to_string(),
        })
    }

    /// Opens a range on this thread.
    pub fn push(&self, text: &CStr) {
        // SAFETY: the text is a C string.
        unsafe { (self.push)(text.as_ptr()) };
    }

    /// Closes this thread's innermost range.
    pub fn pop(&self) {
        // SAFETY: it is harmless where no range is open.
        unsafe { (self.pop)() };
    }

    /// Makes a mark.
    pub fn mark(&self, text: &CStr) {
        // SAFETY: the text is a C string.
        unsafe { (self.mark)(text.as_ptr()) };
    }
}
