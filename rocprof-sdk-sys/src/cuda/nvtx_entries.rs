//! Answers NVTX through CUPTI's entry points, where this code is in no library that has its own.
//!
//! CUPTI could pass the ranges on. But it would then have to stay attached, and it reports no pop
//! that has a payload.

use std::ffi::c_int;
use std::io;
use std::sync::atomic::Ordering::Relaxed;

use super::Cupti;
use super::nvtx::{Client, Event, Extension, HANDLER, MISSES_PAYLOADS};
use crate::{guard, loader};

impl Cupti {
    /// Has each copy of NVTX that loads this library as its tool call `handler` instead.
    ///
    /// Call it once. The caller's code must stay loaded.
    ///
    /// # Errors
    /// If the system forbids the change. The ranges then come through CUPTI's callbacks.
    pub fn divert_nvtx(&self, handler: fn(Event<'_>)) -> io::Result<()> {
        HANDLER.get_or_init(|| handler);
        let pair =
            |name, ours: *const ()| Some((self.library.symbol(name)?.addr().get(), ours.addr()));
        let core = pair(c"InitializeInjectionNvtx2", initialise as _);
        let extension = pair(
            c"InitializeInjectionNvtxExtension",
            initialise_extension as _,
        );
        let mut pairs = Vec::from_iter(core.into_iter().chain(extension));
        // SAFETY: each replacement has the type that NVTX calls it with, and CUPTI is not unloaded.
        let outcome = unsafe { loader::replace_functions(&mut pairs) };
        MISSES_PAYLOADS.store(extension.is_none() || outcome.is_err(), Relaxed);
        outcome
    }
}

fn serve(client: Client) -> bool {
    guard::or(false, || HANDLER.get().is_some_and(|&it| client.serve(it)))
}

extern "C" fn initialise(client: Client) -> c_int {
    serve(client).into()
}

extern "C" fn initialise_extension(extension: &Extension) -> c_int {
    extension.serve(serve).into()
}
