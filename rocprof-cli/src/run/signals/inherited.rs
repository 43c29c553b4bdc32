//! The signal and stream state that the command inherited, and must restore for the program.
//!
//! Before `main`, Rust ignores `SIGPIPE` and opens `/dev/null` on a closed standard stream. So the
//! state is recorded at load time.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr;
use std::sync::OnceLock;

use super::os::change_mask;

static AT_LOAD: OnceLock<Inherited> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn note() {
        AT_LOAD.get_or_init(Inherited::now);
    }
    note
};

#[derive(Clone, Copy)]
struct Inherited {
    mask: libc::sigset_t,
    /// The original actions, default or ignore, of the two signals that the command changes.
    actions: [(libc::c_int, libc::sighandler_t); 2],
    is_stream_closed: [bool; 3],
}

impl Inherited {
    fn now() -> Self {
        // SAFETY: a set and an action are plain bits, and these calls only query.
        unsafe {
            let action = |signal| {
                let mut action = MaybeUninit::<libc::sigaction>::zeroed();
                libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
                (signal, action.assume_init().sa_sigaction)
            };
            Self {
                mask: change_mask(libc::SIG_BLOCK, &MaybeUninit::zeroed().assume_init()),
                actions: [libc::SIGPIPE, libc::SIGCHLD].map(action),
                is_stream_closed: [0, 1, 2].map(|stream| libc::fcntl(stream, libc::F_GETFD) < 0),
            }
        }
    }
}

pub(super) fn pass_to(program: &mut Command) {
    let inherited = *AT_LOAD.get_or_init(Inherited::now);
    // SAFETY: all of these calls are allowed between `fork` and `exec`. The streams that are closed
    // are the child's own copies.
    unsafe {
        program.pre_exec(move || {
            for (signal, action) in inherited.actions {
                libc::signal(signal, action);
            }
            for (stream, _) in (0..).zip(inherited.is_stream_closed).filter(|&(_, is)| is) {
                libc::close(stream);
            }
            change_mask(libc::SIG_SETMASK, &inherited.mask);
            Ok(())
        });
    }
}
