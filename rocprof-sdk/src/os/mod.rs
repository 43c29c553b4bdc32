//! What the library needs of the system, and how it keeps clear of the program's threads,
//! descriptors and memory.

#![allow(unsafe_code)]

mod allocator;
pub(crate) mod budget;
pub(crate) mod clock;
pub(crate) mod descriptor;
mod limits;
mod pages;
pub(crate) mod process;
mod shared;
mod socket;
mod stack;
mod stderr;
mod thread_state;
mod threads;

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{io, ptr};

use rocprof_sdk_sys::guard;

pub use self::allocator::Allocator;
pub(crate) use self::limits::{limit_arenas, memory_limit};
pub(crate) use self::pages::{AtomicPages, Pages, PrivateWord, wipe_link_on_fork};
pub(crate) use self::shared::{Connection, SharedMemory};
pub(crate) use self::socket::Socket;
use self::stack::with_large_stack;
pub(crate) use self::stderr::{remember_stderr, warn};
pub use self::thread_state::shielded;
pub(crate) use self::thread_state::{Shield, keeping_errno, with_signals_blocked};
pub(crate) use self::threads::{OwnThreads, exit_on_new_thread, spawn};

pub(crate) const MAX_SYSTEM_THREAD_NAME_LEN: usize = 15;

pub(crate) fn thread_id() -> u32 {
    // SAFETY: it takes no arguments and cannot fail. glibc has a wrapper only from 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub(crate) fn system_thread_name() -> String {
    let mut name = [0_u8; MAX_SYSTEM_THREAD_NAME_LEN + 1];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    until_nul(&name)
}

pub(crate) fn host_name() -> String {
    let mut name = [0_u8; 256];
    // SAFETY: the length leaves the last byte 0.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    until_nul(&name)
}

pub(crate) fn process_group_id() -> i32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::getpgrp() }
}

pub(crate) fn session_id() -> i32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::getsid(0) }
}

/// Whether the program has rights that its user lacks, as a set-user-id one does.
pub(crate) fn is_privileged() -> bool {
    // SAFETY: it has no preconditions.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// `time` in the local zone, in a `strftime` format.
pub(crate) fn format_local_time(time: SystemTime, format: &CStr) -> String {
    let seconds = time
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_secs() as _);
    let mut fields = MaybeUninit::uninit();
    let mut text = [0_u8; 64];
    // SAFETY: `localtime_r` fills in `fields` unless it returns null, and the length is `text`'s.
    let len = unsafe {
        let fields = libc::localtime_r(&seconds, fields.as_mut_ptr());
        if fields.is_null() {
            return String::new();
        }
        libc::strftime(
            text.as_mut_ptr().cast(),
            text.len(),
            format.as_ptr(),
            fields,
        )
    };
    String::from_utf8_lossy(&text[..len]).into_owned()
}

/// Sets a variable that is unset. Unlike `setenv`, this frees nothing that another thread may be
/// reading: it puts a longer list in place of the old one.
pub(crate) fn add_variable(name: &str, value: &OsStr) {
    unsafe extern "C" {
        static environ: AtomicPtr<*mut c_char>;
    }
    let entry = CString::new([name.as_bytes(), b"=", value.as_bytes()].concat());
    let (None, Ok(entry)) = (std::env::var_os(name), entry) else {
        return;
    };
    // SAFETY: `environ` is null or a list that ends in null, which a program may replace.
    unsafe {
        let old = environ.load(Acquire);
        let entries = (0..).map_while(|index| (!old.is_null()).then(|| old.add(index).read()));
        let entries = entries.take_while(|entry| !entry.is_null());
        let new: Vec<_> = entries.chain([entry.into_raw(), ptr::null_mut()]).collect();
        environ.store(new.leak().as_mut_ptr(), Release);
    }
}

/// A file in memory, which no path leads to.
pub(crate) fn anonymous_file() -> io::Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"rocprof".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}

/// Runs a profile's start or finish on a thread of the program's, whatever that thread's state.
pub fn shielded_with_stack<T>(work: impl FnOnce() -> T) -> T {
    shielded(|| with_large_stack(work))
}

/// Has `function` called when this thread ends, after its Rust and C++ thread-locals have gone.
/// A thread has one such function.
pub(crate) fn call_at_thread_exit(function: fn()) {
    unsafe extern "C" fn call(function: *mut c_void) {
        // SAFETY: the key's values are all `fn()`s.
        let function = unsafe { std::mem::transmute::<*mut c_void, fn()>(function) };
        keeping_errno(|| guard::run(function));
    }

    // Raced for, not locked: a lock could be left held in a forked child.
    const NO_KEY: u64 = u64::MAX;
    static KEY: AtomicU64 = AtomicU64::new(NO_KEY);
    let mut new = 0;
    // SAFETY: `new` is valid to write, and is deleted only if it was never shared.
    unsafe {
        if KEY.load(Acquire) == NO_KEY
            && libc::pthread_key_create(&mut new, Some(call)) == 0
            && KEY
                .compare_exchange(NO_KEY, new.into(), AcqRel, Acquire)
                .is_err()
        {
            libc::pthread_key_delete(new);
        }
    }
    if let Ok(key) = KEY.load(Acquire).try_into() {
        // SAFETY: the key was created above, and `call` expects this value.
        unsafe { libc::pthread_setspecific(key, function as *const c_void) };
    }
}

/// Has `function` called with the exit status, before the handlers registered so far.
pub(crate) fn call_at_exit(function: fn(i32)) {
    unsafe extern "C" {
        fn on_exit(call: unsafe extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    unsafe extern "C" fn call(status: c_int, function: *mut c_void) {
        // SAFETY: the argument is the `fn(i32)` given below.
        let function = unsafe { std::mem::transmute::<*mut c_void, fn(i32)>(function) };
        shielded(|| guard::run(|| function(status)));
    }
    // SAFETY: `call` expects this argument, and `stay_loaded` keeps the code of both.
    unsafe { on_exit(call, function as *mut c_void) };
}

/// Has `function` called at exit, and no later than this library's own destructors.
///
/// A handler that [`call_at_exit`] registers before `main` runs after those of every library.
pub(crate) fn call_at_unload(function: extern "C" fn()) {
    // SAFETY: it is a safe function, which the C library ties to the library that this is in.
    unsafe { libc::atexit(function) };
}

pub(crate) fn call_around_fork(
    before: extern "C" fn(),
    in_parent: extern "C" fn(),
    in_child: extern "C" fn(),
) {
    // SAFETY: all three are safe functions.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

/// Keeps the library that this code is in from being unloaded: threads and handlers will run it.
pub(crate) fn stay_loaded() {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills in `info` unless it returns 0. `RTLD_NOLOAD` runs no new code.
    unsafe {
        if libc::dladdr(stay_loaded as *const c_void, info.as_mut_ptr()) != 0 {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            libc::dlopen(info.assume_init().dli_fname, flags);
            // An executable is not found that way, and needs no keeping.
            libc::dlerror();
        }
    }
}

fn until_nul(bytes: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(bytes).unwrap_or_default();
    text.to_string_lossy().into_owned()
}
