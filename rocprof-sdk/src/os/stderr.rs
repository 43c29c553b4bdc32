//! Standard error, for as long as descriptor 2 is that.

use std::mem::MaybeUninit;

use libc::STDERR_FILENO;
use once_cell::sync::OnceCell;

use super::{keeping_errno, shielded};

/// How long a notice waits for room in a pipe that nobody reads.
const WRITE_TIMEOUT_MILLIS: i32 = 200;

/// A file's device and inode. Both are 0 for a closed descriptor.
type Identity = (u64, u64);

/// What descriptor 2 referred to when the library was loaded.
static AT_LOAD: OnceCell<Identity> = OnceCell::new();

pub(crate) fn remember_stderr() {
    let _ = AT_LOAD.set(keeping_errno(identity));
}

/// Drops the text if descriptor 2 has become another file, which may hold the program's data.
///
/// It bypasses `std`'s lock, which the program may hold for good, or a fork may leave held.
fn write_to_stderr(text: &str) {
    shielded(|| {
        let mut room = libc::pollfd {
            fd: STDERR_FILENO,
            events: libc::POLLOUT,
            revents: 0,
        };
        // SAFETY: `room` is one valid entry, and the pointer and the length are `text`'s.
        unsafe {
            if is_stderr() && libc::poll(&mut room, 1, WRITE_TIMEOUT_MILLIS) == 1 {
                // A pipe with any room takes this much without blocking.
                let len = text.len().min(libc::PIPE_BUF);
                libc::write(STDERR_FILENO, text.as_ptr().cast(), len);
            }
        }
    });
}

fn is_stderr() -> bool {
    // SAFETY: neither call has preconditions.
    let (flags, is_terminal) = unsafe {
        let flags = libc::fcntl(STDERR_FILENO, libc::F_GETFD);
        (flags, libc::isatty(STDERR_FILENO) == 1)
    };
    // A standard stream is inherited across `exec`. This finds a file opened before we were loaded.
    let is_inherited = flags & libc::FD_CLOEXEC == 0;
    is_inherited && (is_terminal || AT_LOAD.get().is_none_or(|&at_load| at_load == identity()))
}

fn identity() -> Identity {
    let mut file = MaybeUninit::<libc::stat>::zeroed();
    // SAFETY: `file` is valid to write, and zeroes are a valid `stat`.
    let file = unsafe {
        libc::fstat(STDERR_FILENO, file.as_mut_ptr());
        file.assume_init()
    };
    (file.st_dev, file.st_ino)
}

/// Prints a notice on standard error. Unlike `eprintln!`, this cannot panic.
pub(crate) fn warn(notice: impl std::fmt::Display) {
    write_to_stderr(&format!("rocprof: {notice}\n"));
}
