//! Tells cheaply that a `with` block cannot be suspended.

#![allow(unsafe_code, reason = "PyO3 has no safe way to the running frame")]

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use pyo3::{ffi, intern};

/// `CO_GENERATOR`, `CO_COROUTINE` and `CO_ASYNC_GENERATOR`.
const SUSPENDABLE: u32 = 0x20 | 0x80 | 0x200;
/// Functions that enter a block for their caller, which may be suspendable.
const ENTERING: [&str; 2] = ["__enter__", "enter_context"];
const CACHE_LEN: usize = 256;

/// Code objects that are known to be plain. Each slot owns a reference, so no address is reused.
static PLAIN: [AtomicPtr<ffi::PyObject>; CACHE_LEN] =
    [const { AtomicPtr::new(ptr::null_mut()) }; _];

/// Whether the caller is an ordinary function, whose block ends before it returns.
#[inline]
pub(crate) fn is_plain(py: Python<'_>) -> PyResult<bool> {
    // SAFETY: the thread is attached. The frame is borrowed, and its code is a new reference.
    let code = unsafe {
        let frame = ffi::PyEval_GetFrame();
        if frame.is_null() {
            return Ok(true);
        }
        Bound::from_owned_ptr(py, ffi::PyFrame_GetCode(frame).cast())
    };
    let slot = &PLAIN[(code.as_ptr().addr() >> 4) % CACHE_LEN];
    if slot.load(Relaxed) == code.as_ptr() {
        return Ok(true);
    }
    let flags: u32 = code.getattr(intern!(py, "co_flags"))?.extract()?;
    let name = code.getattr(intern!(py, "co_name"))?;
    let is_plain = flags & SUSPENDABLE == 0 && !ENTERING.contains(&name.extract()?);
    if is_plain {
        let evicted = slot.swap(code.into_ptr(), Relaxed);
        // SAFETY: the slot owned that reference.
        drop(unsafe { Bound::from_owned_ptr_or_opt(py, evicted) });
    }
    Ok(is_plain)
}
