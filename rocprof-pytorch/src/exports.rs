//! The functions that the Python half calls. `python/native.py` declares them.
//!
//! Each text is a C string. Each `enter` function is matched by a `leave` on the same thread.

#![allow(unsafe_code, reason = "this module is the foreign-function boundary")]

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::ptr;

use rocprof::__private::binding::{self, guard};
use rocprof::__private::{Argument, settings};
use rocprof::Profiler;

use crate::callers::{Call, FollowedNode};
use crate::libtorch::{Callback, KnownTensor, Libtorch, SelfTest, layout, watch_memory};
use crate::memory::Recording;
use crate::operators::{Node, Operator, Span};
use crate::ranges::Range;
use crate::state::{self, Callbacks};

thread_local! {
    static ENTERED: RefCell<Vec<Entered>> = const { RefCell::new(Vec::new()) };
    static FAULT: RefCell<CString> = RefCell::default();
}

/// What lasts until the matching `leave`.
#[expect(dead_code, reason = "they act when they are dropped")]
enum Entered {
    Span(Span),
    Backward(Option<Call>, Span),
}

/// Runs `known_calls` under the self-test. Returns null, or why PyTorch cannot be hooked.
#[unsafe(no_mangle)]
extern "C" fn rocprof_pytorch_test(tensor: usize, known_calls: extern "C" fn()) -> *const c_char {
    fault_of(|| {
        let test = SelfTest::begin(Libtorch::find()?, tensor);
        known_calls();
        test.finish()
    })
}

/// Hooks the caching allocator, once. Returns null, or why it cannot.
///
/// It takes the addresses of a live CPU tensor's `TensorImpl`, `StorageImpl` and data.
#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_pytorch_watch_memory(
    tensor: usize,
    storage: usize,
    data: u64,
) -> *const c_char {
    let known = KnownTensor {
        tensor,
        storage,
        data,
    };
    // SAFETY: the caller's promise.
    fault_of(|| unsafe { watch_memory::<Recording>(known) })
}

fn fault_of(act: impl FnOnce() -> Result<(), String>) -> *const c_char {
    let Err(fault) = guard::catch(act).unwrap_or(Err("rocprof had an internal error".into()))
    else {
        return ptr::null();
    };
    FAULT.set(CString::new(fault).unwrap_or_default());
    FAULT.with_borrow(|fault| fault.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_pytorch_can_read_operators() -> bool {
    layout().is_some()
}

/// Whether `ROCPROF_RS_OPERATORS` is on.
#[unsafe(no_mangle)]
extern "C" fn rocprof_pytorch_wants_operators() -> bool {
    guard::or(false, || settings::wants_operators(&Profiler::builder()))
}

/// Registers the callbacks. The self-test must have passed.
#[unsafe(no_mangle)]
extern "C" fn rocprof_pytorch_attach(has_operators: bool) {
    guard::run(|| {
        state::set_callbacks(None);
        state::set_callbacks(Libtorch::get().map(|torch| {
            let nodes = match has_operators {
                true => Callback::add::<Node>(torch),
                false => Callback::add::<FollowedNode>(torch),
            };
            Callbacks {
                _ranges: Callback::add::<Range>(torch),
                nodes,
                operators: has_operators.then(|| Callback::add::<Operator>(torch)),
            }
        }));
    });
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_pytorch_detach() {
    guard::run(|| {
        state::set_callbacks(None);
        // If this is called inside a module, nothing will report that module's return.
        let is_span = |last: &mut Entered| matches!(last, Entered::Span(_));
        while ENTERED
            .with_borrow_mut(|entered| entered.pop_if(is_span))
            .is_some()
        {}
    });
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_pytorch_is_attached() -> bool {
    state::is_attached()
}

/// Takes note of a pause or a resumption, and returns whether the profile records.
#[unsafe(no_mangle)]
extern "C" fn rocprof_pytorch_follow_profile() -> bool {
    guard::or(false, state::follow_profile)
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_pytorch_set_paused(is_paused: bool) {
    guard::run(|| {
        if !state::is_attached() {
            return;
        }
        // Under `run`, this starts the profile.
        state::is_recording();
        let set = if is_paused {
            Profiler::pause
        } else {
            Profiler::resume
        };
        binding::running().iter().for_each(set);
        state::follow_profile();
    });
}

/// Has the collector read what the GPU has finished.
#[unsafe(no_mangle)]
extern "C" fn rocprof_pytorch_flush() {
    guard::run(|| drop(binding::running().and_then(|profiler| profiler.flush())));
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_pytorch_enter_backward() {
    let torch = || Libtorch::get().filter(|_| state::follow_profile());
    enter(|| {
        let span = Span::backward();
        Entered::Backward(torch().map(Call::begin), span)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_pytorch_enter_module(path: *const c_char) {
    // SAFETY: the caller's promise.
    enter(|| Entered::Span(Span::module(&unsafe { text(path) })));
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_pytorch_enter_recomputation() {
    enter(|| Entered::Span(Span::recomputation()));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_pytorch_enter_operator(name: *const c_char) {
    // SAFETY: the caller's promise.
    enter(|| Entered::Span(Span::operator(&unsafe { text(name) })));
}

/// `earlier` is how often the function has been compiled before.
#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_pytorch_enter_compilation(function: *const c_char, earlier: u32) {
    enter(|| {
        // SAFETY: the caller's promise.
        let function = unsafe { text(function) };
        let name = if earlier == 0 {
            "torch.compile"
        } else {
            "torch.compile (recompile)"
        };
        let arguments = [
            Argument::new("function", &function),
            Argument::new("earlier", &earlier),
        ];
        Entered::Span(Span::compilation(name, &arguments))
    });
}

/// A collection starts no profile, as any process may have one.
#[unsafe(no_mangle)]
extern "C" fn rocprof_pytorch_enter_collection(generation: u32) {
    let arguments = [Argument::new("generation", &generation)];
    enter(|| Entered::Span(Span::plain("garbage collection", &arguments)));
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_pytorch_leave() {
    guard::run(|| drop(ENTERED.try_with(|entered| entered.borrow_mut().pop())));
}

fn enter(begin: impl FnOnce() -> Entered) {
    guard::run(|| {
        let new = begin();
        let _ = ENTERED.try_with(|entered| entered.borrow_mut().push(new));
    });
}

/// # Safety
/// `start` is a C string that lasts for `'a`.
unsafe fn text<'a>(start: *const c_char) -> Cow<'a, str> {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(start) }.to_string_lossy()
}
