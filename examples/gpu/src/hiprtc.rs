//! Compiles the kernels for whichever AMD GPU is present.

use std::ffi::{CStr, c_char, c_int};
use std::{mem, ptr};

use libloading::Library;

use crate::driver::{Handle, open_rocm_library};
use crate::{Error, Result};

type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(
    *mut Handle,
    *const c_char,
    *const c_char,
    c_int,
    Strings,
    Strings,
) -> c_int;
type Compile = unsafe extern "C" fn(Handle, c_int, Strings) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Handle) -> c_int;
type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Handle, *mut u8) -> c_int;

/// Returns a code object for the current device.
pub(crate) fn compile(source: &CStr) -> Result<Vec<u8>> {
    let hiprtc = open_rocm_library("libhiprtc")?;
    let mut program = Handle::default();
    let (name, none) = (c"kernels.hip".as_ptr(), ptr::null());
    // SAFETY: the signatures are hiprtc.h's, and the program is used only until it is destroyed.
    let code = unsafe {
        let create = hiprtc.get::<Create>(b"hiprtcCreateProgram")?;
        check(create(&mut program, source.as_ptr(), name, 0, none, none))?;
        let code = if hiprtc.get::<Compile>(b"hiprtcCompileProgram")?(program, 0, none) == 0 {
            read(&hiprtc, program, "hiprtcGetCode")
        } else {
            let log = read(&hiprtc, program, "hiprtcGetProgramLog")?;
            Err(Error(format!("hiprtc: {}", String::from_utf8_lossy(&log))))
        };
        hiprtc.get::<Destroy>(b"hiprtcDestroyProgram")?(&mut program);
        code
    };
    // It holds a whole LLVM, which is not made to be unloaded.
    mem::forget(hiprtc);
    code
}

/// Calls `getter` and its `Size` companion. `program` must be live.
unsafe fn read(hiprtc: &Library, program: Handle, getter: &str) -> Result<Vec<u8>> {
    let (size_getter, mut size) = (format!("{getter}Size"), 0);
    // SAFETY: the signatures are hiprtc.h's, and the buffer has the size that it asked for.
    unsafe {
        check(hiprtc.get::<GetSize>(size_getter.as_bytes())?(
            program, &mut size,
        ))?;
        let mut bytes = vec![0; size];
        check(hiprtc.get::<GetBytes>(getter.as_bytes())?(
            program,
            bytes.as_mut_ptr(),
        ))?;
        Ok(bytes)
    }
}

fn check(status: c_int) -> Result {
    match status {
        0 => Ok(()),
        _ => Err(Error(format!("hiprtc failed with error {status}"))),
    }
}
