//! Stops a panic before it reaches a C caller, where it would abort the program.
//!
//! Every function that C calls runs its body in [`run`] or [`or`]. A wrapper around a vendor's
//! function uses [`around`]. None of them adds an instruction to the path that does not panic.
//!
//! A guarded body must not call code that can throw a C++ exception or be cancelled: Rust cannot
//! rethrow either, and aborts.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};

static PANICS: AtomicU64 = AtomicU64::new(0);

/// Runs `body`, and returns `None` if it panics.
#[inline(always)]
pub fn catch<T>(body: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(body))
        .map_err(count)
        .ok()
}

/// Runs `body`, and returns normally even if it panics.
#[inline(always)]
pub fn run(body: impl FnOnce()) {
    catch(body);
}

/// Runs `body`, and returns `fallback` if it panics.
#[inline(always)]
pub fn or<T>(fallback: T, body: impl FnOnce() -> T) -> T {
    catch(body).unwrap_or(fallback)
}

/// Calls `original` exactly once and returns its result, whichever of the two hooks panics.
///
/// `after` gets what `before` returned, and is skipped if `before` panicked. `original` is not
/// guarded, so a vendor's exception or a cancellation passes through. That drops what `before`
/// returned, and skips `after`.
#[inline(always)]
pub fn around<S, R>(
    before: impl FnOnce() -> S,
    original: impl FnOnce() -> R,
    after: impl FnOnce(S, &R),
) -> R {
    let state = catch(before);
    let result = original();
    if let Some(state) = state {
        run(|| after(state, &result));
    }
    result
}

/// How many panics this process has caught. Each may have lost an event.
pub fn panics() -> u64 {
    PANICS.load(Ordering::Relaxed)
}

#[cold]
fn count(_payload: Box<dyn Any + Send>) {
    PANICS.fetch_add(1, Ordering::Relaxed);
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_panic_becomes_the_fallback_and_is_counted() {
        assert_eq!(or(-1, || 7), 7);
        let before = panics();
        assert_eq!(or(-1, || panic!("a bug")), -1);
        assert!(panics() > before);
    }

    #[test]
    fn the_original_runs_once_whichever_hook_panics() {
        for (before_panics, after_panics) in [(false, false), (true, false), (false, true)] {
            let (calls, seen) = (Cell::new(0), Cell::new(None));
            let result = around(
                || (!before_panics).then_some("state").unwrap(),
                || calls.replace(calls.get() + 1) + 42,
                |state, &result| {
                    seen.set(Some((state, result)));
                    assert!(!after_panics);
                },
            );
            assert_eq!((result, calls.get()), (42, 1));
            assert_eq!(seen.get(), (!before_panics).then_some(("state", 42)));
        }
    }

    #[test]
    fn unwinding_from_the_original_passes_through() {
        let after_ran = Cell::new(false);
        let call = || around(|| (), || panic!("thrown"), |(), &()| after_ran.set(true));
        assert!(panic::catch_unwind(AssertUnwindSafe(call)).is_err());
        assert!(!after_ran.get());
    }
}
