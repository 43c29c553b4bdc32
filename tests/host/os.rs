//! What the tests need of the system, and `std` lacks.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::os::unix::process::ExitStatusExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitStatus;
use std::{fs, mem};

/// Runs `child` in a forked process, which then exits as a program does, through its handlers.
pub(crate) fn fork(child: impl FnOnce()) -> ExitStatus {
    // SAFETY: glibc's allocator works after a fork, and the rest is what is being tested.
    let pid = unsafe { libc::fork() };
    assert!(pid >= 0, "cannot fork");
    if pid == 0 {
        // SAFETY: it has no preconditions. It ends a child that deadlocks.
        unsafe { libc::alarm(60) };
        let outcome = panic::catch_unwind(AssertUnwindSafe(child));
        // SAFETY: the child has one thread. `process::exit` would take a lock of `std`'s, which
        // a thread of the test holds while it starts.
        unsafe { libc::exit(outcome.is_err().into()) };
    }
    let mut status = 0;
    // SAFETY: `status` is valid to write.
    assert_eq!(unsafe { libc::waitpid(pid, &mut status, 0) }, pid);
    ExitStatus::from_raw(status)
}

pub(crate) fn raise(signal: c_int) {
    // SAFETY: it has no preconditions.
    unsafe { libc::raise(signal) };
}

pub(crate) fn exit_at_once(status: c_int) {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(status) }
}

pub(crate) fn at_exit(function: extern "C" fn()) {
    // SAFETY: the function is a safe one, in the executable.
    assert_eq!(unsafe { libc::atexit(function) }, 0);
}

pub(crate) fn make_pipe(path: &CStr) {
    // SAFETY: the path is a C string.
    assert_eq!(unsafe { libc::mkfifo(path.as_ptr(), 0o600) }, 0);
}

pub(crate) fn name_this_thread(name: &CStr) {
    // SAFETY: the name is a C string.
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) }, 0);
}

/// Makes descriptor `to` a copy of `from`, as a shell's redirection does.
pub(crate) fn redirect(from: c_int, to: c_int) {
    // SAFETY: taking a descriptor from under its owner is what is being tested.
    assert_eq!(unsafe { libc::dup2(from, to) }, to);
}

/// Fails every write past `bytes` of a file, as a full disk does. `None` lifts the limit.
pub(crate) fn limit_file_size(bytes: Option<u64>) {
    // SAFETY: an `rlimit` is two integers, and is valid to read and write.
    unsafe {
        let mut limit: libc::rlimit = mem::zeroed();
        assert_eq!(libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit), 0);
        limit.rlim_cur = bytes.unwrap_or(limit.rlim_max);
        assert_eq!(libc::setrlimit(libc::RLIMIT_FSIZE, &limit), 0);
    }
}

/// Limits the address space to what is in use, until the result is dropped.
pub(crate) fn exhaust_memory() -> impl Drop {
    struct Limit(libc::rlimit);
    impl Drop for Limit {
        fn drop(&mut self) {
            // SAFETY: it is valid to read.
            assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &self.0) }, 0);
        }
    }
    // SAFETY: an `rlimit` is two integers, and is valid to read and write.
    unsafe {
        let mut before: libc::rlimit = mem::zeroed();
        assert_eq!(libc::getrlimit(libc::RLIMIT_AS, &mut before), 0);
        let rlim_cur = mapped_kibibytes() << 10;
        let limit = libc::rlimit { rlim_cur, ..before };
        assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &limit), 0);
        Limit(before)
    }
}

/// A field of `/proc/self/status`.
pub(crate) fn status(field: &str) -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let mut fields = status.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = fields.find(|&(name, _)| name == field).unwrap();
    value.trim().to_owned()
}

pub(crate) fn thread_count() -> usize {
    status("Threads").parse().unwrap()
}

pub(crate) fn open_file_count() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

pub(crate) fn mapped_kibibytes() -> u64 {
    status("VmSize").trim_end_matches(" kB").parse().unwrap()
}
