//! Runs our code on a larger stack, if the program's thread has too little left.
//!
//! A helper thread would not do: a profile may start under the loader's lock, and load libraries.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

use super::Pages;

/// Enough for a vendor's library to load, and for any export.
const NEEDED: usize = 512 << 10;
const STACK_SIZE: usize = 2 * NEEDED;

thread_local! {
    /// `makecontext` cannot portably pass a pointer to the function that it starts.
    static WORK: Cell<*mut &'static mut dyn FnMut()> = const { Cell::new(ptr::null_mut()) };
}

/// Runs `work` on this thread, and on another stack if little of its own is left.
pub(super) fn with_large_stack<T>(work: impl FnOnce() -> T) -> T {
    let (mut work, mut outcome) = (Some(work), None);
    run(&mut || {
        outcome = (work.take()).map(|work| panic::catch_unwind(AssertUnwindSafe(work)));
    });
    let outcome = outcome.expect("the context can be switched");
    outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
}

/// Never inlined, so that the work's variables are not in a frame on the small stack.
#[inline(never)]
fn run(work: &mut dyn FnMut()) {
    match (remaining() < NEEDED).then(|| Pages::stack(STACK_SIZE)) {
        Some(Ok(stack)) => switch_to(&stack, work),
        _ => work(),
    }
}

/// `work` must not unwind, or the process aborts.
fn switch_to(stack: &Pages, mut work: &mut dyn FnMut()) {
    extern "C" fn enter() {
        // SAFETY: `switch_to` has just set it, and is suspended until this returns.
        unsafe { (*WORK.get())() };
    }

    // On the heap, as two contexts would take much of a small stack.
    let mut contexts = Box::<[libc::ucontext_t]>::new_uninit_slice(2);
    let (caller, callee) = (contexts[0].as_mut_ptr(), contexts[1].as_mut_ptr());
    WORK.set((&raw mut work).cast());
    // SAFETY: `getcontext` initialises the callee, which runs on a stack that outlives it and
    // resumes the caller exactly once.
    unsafe {
        libc::getcontext(callee);
        (*callee).uc_stack.ss_sp = stack.start().cast();
        (*callee).uc_stack.ss_size = stack.len();
        (*callee).uc_link = caller;
        libc::makecontext(callee, enter, 0);
        libc::swapcontext(caller, callee);
    }
}

/// The bytes left of this thread's stack. 0 on a coroutine's, whose size is unknown.
fn remaining() -> usize {
    let mut attributes = MaybeUninit::uninit();
    let (mut low, mut len) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are used only if they were initialised.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut len);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    let above_low = (&raw const attributes).addr().wrapping_sub(low.addr());
    if above_low < len { above_low } else { 0 }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;
    use std::thread;

    use super::*;

    fn on_small_stack<T: Send + 'static>(work: fn() -> T) -> thread::Result<T> {
        let builder = thread::Builder::new().stack_size(32 << 10);
        let thread = builder.spawn(move || with_large_stack(work));
        thread.unwrap().join()
    }

    #[test]
    fn a_small_thread_can_do_work_that_needs_a_large_stack() {
        let large = || {
            black_box(&[1_u8; 200_000])
                .iter()
                .map(|&it| u32::from(it))
                .sum()
        };
        assert_eq!(on_small_stack::<u32>(large).unwrap(), 200_000);
    }

    #[test]
    fn a_panic_reaches_the_caller() {
        let panic = on_small_stack(|| panic::resume_unwind(Box::new(7))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&7));
    }
}
