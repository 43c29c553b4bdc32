//! The disassembler of AMD's code object manager, `libamd_comgr`.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr;

use crate::{Library, guard};

type OnRead = unsafe extern "C" fn(u64, *mut u8, u64, *mut c_void) -> u64;
type OnText = unsafe extern "C" fn(*const c_char, *mut c_void);
type OnTarget = extern "C" fn(u64, *mut c_void);
type Create = unsafe extern "C" fn(*const c_char, OnRead, OnText, OnTarget, *mut u64) -> c_int;
type Disassemble = unsafe extern "C" fn(u64, u64, *mut c_void, *mut u64) -> c_int;
type Destroy = unsafe extern "C" fn(u64) -> c_int;

/// Turns the instructions of one architecture into text.
#[derive(Debug)]
pub struct Disassembler {
    handle: u64,
    disassemble: Disassemble,
    destroy: Destroy,
}

struct Request<'a> {
    code: &'a [u8],
    text: String,
}

impl Disassembler {
    /// `None` if there is no library at `path`, or it lacks `architecture`, such as `gfx942`.
    pub fn open(path: &Path, architecture: &str) -> Option<Self> {
        let library = Library::open(path, false).ok()?;
        let name = CString::new(format!("amdgcn-amd-amdhsa--{architecture}")).ok()?;
        // SAFETY: the types are the functions', and the name is a C string.
        unsafe {
            let create: Create = library
                .function(c"amd_comgr_create_disassembly_info")
                .ok()?;
            let disassemble = library
                .function(c"amd_comgr_disassemble_instruction")
                .ok()?;
            let destroy = library
                .function(c"amd_comgr_destroy_disassembly_info")
                .ok()?;
            let mut handle = 0;
            let status = create(name.as_ptr(), on_read, on_text, on_target, &raw mut handle);
            (status == 0).then(|| Self {
                handle,
                disassemble,
                destroy,
            })
        }
    }

    /// The text of the instruction that `code` starts with, if it is one.
    pub fn text(&mut self, code: &[u8]) -> Option<String> {
        let (text, mut length) = (String::new(), 0);
        let mut request = Request { code, text };
        // SAFETY: the handle is live, and the callbacks run only during the call.
        let status = unsafe {
            (self.disassemble)(self.handle, 0, (&raw mut request).cast(), &raw mut length)
        };
        (status == 0).then_some(request.text)
    }
}

impl Drop for Disassembler {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { (self.destroy)(self.handle) };
    }
}

unsafe extern "C" fn on_read(from: u64, to: *mut u8, capacity: u64, request: *mut c_void) -> u64 {
    // SAFETY: the data is `text`'s request, and `to` has `capacity` bytes.
    guard::or(0, || unsafe {
        let code = (*request.cast::<Request<'_>>()).code;
        let code = code.get(from as usize..).unwrap_or_default();
        let count = capacity.min(code.len() as u64);
        ptr::copy_nonoverlapping(code.as_ptr(), to, count as usize);
        count
    })
}

unsafe extern "C" fn on_text(text: *const c_char, request: *mut c_void) {
    // SAFETY: the data is `text`'s request, and the library passes a C string.
    guard::run(|| unsafe {
        let text = CStr::from_ptr(text).to_string_lossy();
        (*request.cast::<Request<'_>>()).text = text.trim().into();
    });
}

/// Receives a branch's target address, which is not needed.
extern "C" fn on_target(_address: u64, _request: *mut c_void) {}
