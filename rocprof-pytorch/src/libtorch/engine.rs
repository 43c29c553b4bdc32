//! Autograd's engine, and the thread-local state that it carries to its own threads.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::sync::OnceLock;

use rocprof_sdk_sys::guard;

use super::Libtorch;

/// Room for a `c10::DebugInfoGuard`, which holds no pointer to itself.
pub(super) type DebugInfoGuard = [usize; 8];

/// libstdc++'s `std::function<void()>`, for a function that captures nothing.
#[repr(C)]
pub(super) struct StdFunction {
    captures: [usize; 2],
    manager: extern "C" fn(*mut c_void, *const c_void, c_int) -> bool,
    invoker: extern "C" fn(*const c_void),
}

/// What to do at the end of a backward pass.
pub(crate) trait Then {
    fn run(torch: &Libtorch);
}

/// A number on this thread, until this is dropped. Autograd copies it to each thread that works
/// for a backward pass which this thread starts meanwhile.
///
/// It is kept as a pointer in a slot of `c10::ThreadLocalDebugInfo` that only PyTorch's tests use.
/// The pointer owns nothing, and PyTorch never follows it.
#[derive(Debug)]
pub(crate) struct Label {
    torch: &'static Libtorch,
    guard: DebugInfoGuard,
    _of_this_thread: PhantomData<*const ()>,
}

impl Drop for Label {
    fn drop(&mut self) {
        // SAFETY: the guard was constructed on this thread, and is destroyed once.
        unsafe { (self.torch.pop_debug_info)(&mut self.guard) };
    }
}

impl Libtorch {
    pub(crate) fn set_label(&'static self, label: NonZeroUsize) -> Label {
        let (mut guard, mut shared_pointer) = (DebugInfoGuard::default(), [label.get(), 0]);
        // SAFETY: the guard has room, and a `shared_ptr` with no control block is valid.
        unsafe { (self.push_debug_info)(&mut guard, self.label_slot(), &mut shared_pointer) };
        Label {
            torch: self,
            guard,
            _of_this_thread: PhantomData,
        }
    }

    /// This thread's [`Label`], or that of the backward pass which it works for.
    pub(crate) fn label(&self) -> Option<NonZeroUsize> {
        // SAFETY: it only searches a thread-local list.
        NonZeroUsize::new(unsafe { (self.debug_info)(self.label_slot()) })
    }

    /// `DebugInfoKind::TEST_INFO_2`, which is an enumerator or, in later versions, a variable.
    fn label_slot(&self) -> usize {
        static SLOT: OnceLock<usize> = OnceLock::new();
        *SLOT.get_or_init(|| {
            // SAFETY: the variable is one pointer.
            unsafe { self.word(c"_ZN3c1013DebugInfoKind11TEST_INFO_2E") }.unwrap_or(6)
        })
    }

    /// Whether this thread is working for a backward pass.
    pub(crate) fn is_in_backward(&self) -> bool {
        // SAFETY: it has no preconditions.
        unsafe { (self.graph_task_id)() != -1 }
    }

    /// Has the thread that completes the current backward pass run `T`, after what is queued already.
    pub(crate) fn at_end_of_backward<T: Then>(&self) {
        extern "C" fn manager(_: *mut c_void, _: *const c_void, _: c_int) -> bool {
            false
        }
        extern "C" fn invoker<T: Then>(_: *const c_void) {
            guard::run(|| Libtorch::get().into_iter().for_each(T::run));
        }
        let mut function = StdFunction {
            captures: [0; 2],
            manager,
            invoker: invoker::<T>,
        };
        if self.is_in_backward() {
            // SAFETY: it throws only outside a backward pass.
            unsafe { (self.queue_callback)((self.default_engine)(), &mut function) };
        }
    }

    /// PyTorch's own number for this thread.
    pub(crate) fn thread(&self) -> u64 {
        // SAFETY: it has no preconditions.
        unsafe { (self.thread_id)() }
    }

    /// The number that this thread's next autograd node will have.
    pub(crate) fn next_node(&self) -> u64 {
        // SAFETY: it has no preconditions.
        unsafe { (self.next_sequence_number)() }
    }
}
