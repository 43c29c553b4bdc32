//! Reaches the Kokkos of a program that links this library, with no tool for it to load.

use std::env;

use super::{Callbacks, Event, VARIABLES, callbacks};

/// The Kokkos that is linked into the same program as this code.
#[derive(Debug)]
#[repr(C)]
pub struct Linked {
    get_callbacks: Option<unsafe extern "C" fn() -> Callbacks>,
    set_callbacks: Option<unsafe extern "C" fn(Callbacks)>,
    is_initialized: Option<unsafe extern "C" fn() -> bool>,
}

// Weak references. Without them, a program that links Kokkos statically would not export these.
std::arch::global_asm!(
    ".pushsection .data.rel.ro.rocprof_kokkos, \"aw\"",
    ".balign 8",
    ".weak rocprof_kokkos",
    ".hidden rocprof_kokkos",
    "rocprof_kokkos:",
    ".weak _ZN6Kokkos5Tools12Experimental13get_callbacksEv",
    ".quad _ZN6Kokkos5Tools12Experimental13get_callbacksEv",
    ".weak _ZN6Kokkos5Tools12Experimental13set_callbacksE25Kokkos_Profiling_EventSet",
    ".quad _ZN6Kokkos5Tools12Experimental13set_callbacksE25Kokkos_Profiling_EventSet",
    ".weak _ZN6Kokkos14is_initializedEv",
    ".quad _ZN6Kokkos14is_initializedEv",
    ".popsection",
);

impl Linked {
    /// `None` if the program has no Kokkos.
    pub fn get() -> Option<&'static Self> {
        unsafe extern "C" {
            safe static rocprof_kokkos: Linked;
        }
        rocprof_kokkos.set_callbacks.and(Some(&rocprof_kokkos))
    }

    /// Once it is, a tool can no longer ask for no fences.
    pub fn is_initialized(&self) -> bool {
        // SAFETY: it reads a flag.
        (self.is_initialized).is_some_and(|function| unsafe { function() })
    }

    /// Makes `observer` Kokkos's tool, in front of any other.
    ///
    /// # Errors
    /// If the user's tool cannot be loaded. Kokkos will then say so itself.
    pub fn attach(&self, observer: fn(Event<'_>)) -> Result<(), crate::Error> {
        // SAFETY: both only copy the struct. Kokkos is not initialised, so no thread is using it.
        unsafe {
            let other = match VARIABLES.iter().find_map(|name| env::var(name).ok()) {
                Some(list) => Callbacks::load(&list)?,
                None => self.get_callbacks.map_or(Callbacks::NONE, |get| get()),
            };
            let ours = *callbacks(observer, || other);
            self.set_callbacks.inspect(|set| set(ours));
        }
        // Kokkos would load that tool over ours.
        // SAFETY: glibc moves the other entries up, and frees nothing that a thread may be reading.
        VARIABLES
            .iter()
            .for_each(|name| unsafe { env::remove_var(name) });
        Ok(())
    }
}
