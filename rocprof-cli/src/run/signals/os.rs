//! The calls on signals that `std` and `rustix` lack, real-time ones included.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::time::Duration;
use std::{io, ptr};

#[derive(Clone, Copy, Debug)]
pub(super) struct ReceivedSignal {
    pub(super) number: c_int,
    /// The id of the process that sent it. A terminal's is 0.
    pub(super) sender: u32,
    code: c_int,
    value: libc::sigval,
}

impl ReceivedSignal {
    pub(super) fn is_from_kernel(&self) -> bool {
        self.code > 0
    }

    /// A process that has ended is no error.
    pub(super) fn send_to(&self, pid: u32) {
        // 0 would mean this process's group. A parent outside the container has that id.
        let pid @ 1.. = pid.cast_signed() else { return };
        // SAFETY: they take any numbers, and the value is only copied.
        unsafe {
            match self.code {
                libc::SI_QUEUE => libc::sigqueue(pid, self.number, self.value),
                _ => libc::kill(pid, self.number),
            }
        };
    }
}

/// Blocks every signal on this thread, and on those that it starts, until it is dropped.
pub(super) struct Blocked {
    before: libc::sigset_t,
}

impl Blocked {
    pub(super) fn all() -> io::Result<Self> {
        // SAFETY: the default action needs no handler. While it is ignored, no child's status is kept.
        if unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) } == libc::SIG_ERR {
            return Err(io::Error::last_os_error());
        }
        let before = change_mask(libc::SIG_BLOCK, &every_signal());
        Ok(Self { before })
    }

    /// Waits up to `timeout`, or indefinitely. It may also return `None` after a stop.
    pub(super) fn take(&self, timeout: Option<Duration>) -> Option<ReceivedSignal> {
        let timeout = timeout.map(|timeout| libc::timespec {
            tv_sec: timeout.as_secs() as _,
            tv_nsec: timeout.subsec_nanos().into(),
        });
        let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: the pointers are valid. `info` holds only integers, so any field can be read.
        unsafe {
            let number = libc::sigtimedwait(&every_signal(), info.as_mut_ptr(), timeout);
            let info = info.assume_init();
            (number > 0).then(|| ReceivedSignal {
                number,
                sender: info.si_pid().cast_unsigned(),
                code: info.si_code,
                value: info.si_value(),
            })
        }
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        // Discard pending signals: they were meant for the program, and may be what ended it.
        while self.take(Some(Duration::ZERO)).is_some() {}
        change_mask(libc::SIG_SETMASK, &self.before);
    }
}

/// Stops or ends this process, as `signal` does by default.
pub(super) fn take_default_action(signal: c_int) {
    let mut only = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set, and the default action needs no handler.
    unsafe {
        libc::sigemptyset(only.as_mut_ptr());
        libc::sigaddset(only.as_mut_ptr(), signal);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
        let before = change_mask(libc::SIG_UNBLOCK, only.assume_init_ref());
        change_mask(libc::SIG_SETMASK, &before);
    }
}

/// Returns the mask as it was. It is safe to call between `fork` and `exec`.
pub(super) fn change_mask(how: c_int, signals: &libc::sigset_t) -> libc::sigset_t {
    let mut before = MaybeUninit::zeroed();
    // SAFETY: both pointers are valid, and a set is plain bits.
    unsafe {
        libc::pthread_sigmask(how, signals, before.as_mut_ptr());
        before.assume_init()
    }
}

fn every_signal() -> libc::sigset_t {
    let mut all = MaybeUninit::zeroed();
    // SAFETY: the pointer is valid, and a set is plain bits.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        all.assume_init()
    }
}
