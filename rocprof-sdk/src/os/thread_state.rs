//! Keeps our code and the state of the program's thread from affecting each other.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr;

/// The signals that a write can raise. While they are blocked, it returns an error or succeeds.
const WRITE_SIGNALS: [c_int; 3] = [libc::SIGPIPE, libc::SIGXFSZ, libc::SIGTTOU];
const PTHREAD_CANCEL_DISABLE: c_int = 1;
const FE_TONEAREST: c_int = 0;

/// At least as large as `fenv_t` on every architecture.
type FloatEnvironment = [u64; 8];

unsafe extern "C" {
    fn feholdexcept(saved: *mut FloatEnvironment) -> c_int;
    fn fesetenv(saved: *const FloatEnvironment) -> c_int;
    fn fesetround(mode: c_int) -> c_int;
    fn pthread_setcancelstate(state: c_int, previous: *mut c_int) -> c_int;
}

/// Runs `work` with no floating-point traps, no cancellation and no signal from a failed write.
/// Then restores all of those, the floating-point flags and `errno`.
pub fn shielded<T>(work: impl FnOnce() -> T) -> T {
    let _shield = Shield::raise();
    work()
}

/// Runs `work`, and restores `errno`.
pub(crate) fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let _errno = Errno::save();
    work()
}

/// Runs `work` with every signal blocked. A thread that it starts inherits that mask.
pub(crate) fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let all = keeping_errno(|| signal_set(1..=libc::SIGRTMAX()));
    let before = set_mask(libc::SIG_SETMASK, &all);
    let result = work();
    set_mask(libc::SIG_SETMASK, &before);
    result
}

/// Blocks exactly these signals on this thread.
pub(super) fn block_only(signals: impl IntoIterator<Item = c_int>) {
    set_mask(libc::SIG_SETMASK, &signal_set(signals));
}

/// The state of the program's thread, which is restored when this is dropped.
pub(crate) struct Shield {
    float_environment: FloatEnvironment,
    cancel_state: c_int,
    mask: libc::sigset_t,
    pending: libc::sigset_t,
    /// Last, so that it is restored last.
    _errno: Errno,
}

impl Shield {
    pub(crate) fn raise() -> Self {
        let mut shield = Self {
            _errno: Errno::save(),
            float_environment: FloatEnvironment::default(),
            cancel_state: 0,
            mask: set_mask(libc::SIG_BLOCK, &signal_set(WRITE_SIGNALS)),
            pending: pending_signals(),
        };
        // SAFETY: each pointer is to a field that is large enough for what is written.
        unsafe {
            pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &raw mut shield.cancel_state);
            feholdexcept(&raw mut shield.float_environment);
            fesetround(FE_TONEAREST);
        }
        shield
    }
}

impl Drop for Shield {
    fn drop(&mut self) {
        let pending = pending_signals();
        for signal in WRITE_SIGNALS {
            if contains(&pending, signal) && !contains(&self.pending, signal) {
                discard_if_ours(signal);
            }
        }
        // SAFETY: both values were saved by `raise`, and the previous state may be null.
        unsafe {
            fesetenv(&raw const self.float_environment);
            pthread_setcancelstate(self.cancel_state, ptr::null_mut());
        }
        set_mask(libc::SIG_SETMASK, &self.mask);
    }
}

struct Errno(c_int);

impl Errno {
    fn save() -> Self {
        // SAFETY: the location is this thread's, and always valid.
        Self(unsafe { *libc::__errno_location() })
    }
}

impl Drop for Errno {
    fn drop(&mut self) {
        // SAFETY: as in `save`.
        unsafe { *libc::__errno_location() = self.0 };
    }
}

/// Takes a pending signal away. One that another process sent is the program's, and is sent again.
fn discard_if_ours(signal: c_int) {
    let mut info = MaybeUninit::<libc::siginfo_t>::uninit();
    let no_wait = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `sigtimedwait` fills in `info` when it returns a signal.
    unsafe {
        if libc::sigtimedwait(&signal_set([signal]), info.as_mut_ptr(), &no_wait) == signal
            && info.assume_init().si_pid() != libc::getpid()
        {
            libc::kill(libc::getpid(), signal);
        }
    }
}

fn signal_set(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: a set of zeroes is empty, and `sigaddset` refuses a number that is no signal.
    unsafe {
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

fn contains(set: &libc::sigset_t, signal: c_int) -> bool {
    // SAFETY: the set is initialised.
    unsafe { libc::sigismember(set, signal) == 1 }
}

fn pending_signals() -> libc::sigset_t {
    let mut set = signal_set([]);
    // SAFETY: the set is valid to write.
    unsafe { libc::sigpending(&mut set) };
    set
}

/// Returns the previous mask.
fn set_mask(how: c_int, set: &libc::sigset_t) -> libc::sigset_t {
    let mut previous = signal_set([]);
    // SAFETY: both sets are initialised.
    unsafe { libc::pthread_sigmask(how, set, &mut previous) };
    previous
}
