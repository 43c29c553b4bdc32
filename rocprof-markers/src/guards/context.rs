use super::Scope;
use crate::dispatch;
use crate::limits::ENABLED;
use crate::recorder::{ContextSnapshot, Token};

/// A region, and those around it, as a value that can go to another thread.
///
/// ```
/// # use rocprof_markers::{Context, scope};
/// let _step = scope!("step");
/// let context = Context::current();
/// std::thread::spawn(move || {
///     let _entered = context.enter();
///     // Kernels launched here belong to `step`.
/// });
/// ```
///
/// It stays good after its region has ended, for as long as the profile runs.
#[derive(Clone, Debug, Default)]
pub struct Context(ContextSnapshot);

impl Context {
    /// The region that this thread is in.
    ///
    /// This allocates only for a path of more than 16 regions, or 256 bytes of run-time names.
    pub fn current() -> Self {
        if ENABLED {
            Self(dispatch::context())
        } else {
            Self::default()
        }
    }

    /// Puts this thread in the context's region, in place of its own, until the guard is dropped.
    pub fn enter(&self) -> Entered {
        Entered {
            _frame: Scope::new(self.__open()),
        }
    }

    #[doc(hidden)]
    pub fn __open(&self) -> Option<Token> {
        (ENABLED && dispatch::is_recording()).then(|| dispatch::enter_context(&self.0))?
    }
}

/// Keeps a thread in a [`Context`]. It is not `Send`.
#[derive(Debug)]
#[must_use = "the context is left at once unless this is kept: write `let _entered = ...`"]
pub struct Entered {
    _frame: Scope,
}
