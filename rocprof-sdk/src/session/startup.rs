//! What happens when the library is loaded. Unless something asks for more, that is nothing.

// Placing a function in `.init_array` counts as unsafe code.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_sdk_sys::guard;

use super::{instances, lifecycle};
use crate::gpu::{self, counting};
use crate::marker::ENABLED;
use crate::options::{self, NO_OUTPUT, Options};
use crate::os::{self, warn};
use crate::{Error, hpc, recorder, session};

static WANTS_REGISTRATION: AtomicBool = AtomicBool::new(false);
static IGNORES_ENVIRONMENT: AtomicBool = AtomicBool::new(false);

/// After the constructors that `register_at_startup!` and its like make, and before a HIP program's own.
#[used]
#[unsafe(link_section = ".init_array.00200")]
static CONSTRUCTOR: extern "C" fn() = at_load;

extern "C" fn at_load() {
    guard::run(|| {
        os::remember_stderr();
        if ENABLED {
            recorder::install();
            os::keeping_errno(instances::find_owner);
            if !IGNORES_ENVIRONMENT.load(Relaxed) {
                load(WANTS_REGISTRATION.load(Relaxed));
            }
        }
    });
}

/// Does what the environment asks for, and has a running profile look for libraries that are new.
///
/// Each instance calls this, and the owner does it.
pub fn load(wants_registration: bool) {
    keep_constructor();
    if let Some(owner) = instances::owner() {
        owner.load(wants_registration);
    } else if (wants_registration
        || options::requested_output().is_some()
        || session::has_started())
        && let Err(error) = os::shielded_with_stack(|| start_or_register(wants_registration))
    {
        warn(format_args!(
            "{error}. The program runs on without a profile"
        ));
    }
}

fn start_or_register(wants_registration: bool) -> Result<(), Error> {
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    static HAS_REGISTERED: AtomicBool = AtomicBool::new(false);
    if wants_registration {
        gpu::stop_deferring();
        lifecycle::start_if_forked();
        lifecycle::running().inspect(|session| session.runtime_starts());
    }
    if lifecycle::running().is_some_and(|it| it.is_of_this_process() && !it.is_finished()) {
        hpc::attach(lifecycle::abort_job);
    }
    let is_legacy = wants_registration && counting::is_legacy_requested();
    let output = options::requested_output().or(is_legacy.then(|| NO_OUTPUT.into()));
    let output = output.filter(|_| !HAS_STARTED.swap(true, Relaxed));
    let wants_registration = wants_registration && !HAS_REGISTERED.swap(true, Relaxed);
    if output.is_none() && !wants_registration {
        return Ok(());
    }
    let mut options = Options::default();
    counting::add_legacy_request(&mut options);
    let options = options.resolve()?;
    let Some(output) = output else {
        hpc::register(&options);
        // A running profile has registered, if its options let it.
        return lifecycle::running().map_or_else(|| gpu::register(&options), |_| Ok(()));
    };
    let started = options
        .clone()
        .at_load(output)
        .and_then(lifecycle::start_unowned);
    // The program may yet start a profile of its own.
    if started.is_err() && wants_registration {
        let _ = gpu::register(&options);
    }
    started
}

/// Refers to the constructor, which a linker would otherwise leave in a static library.
#[inline(always)]
pub fn keep_constructor() {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: it adds a relocation that changes nothing, and no instruction.
    unsafe {
        std::arch::asm!(
            ".reloc ., BFD_RELOC_NONE, {}",
            sym CONSTRUCTOR,
            options(nomem, nostack, preserves_flags),
        );
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    std::hint::black_box(&CONSTRUCTOR);
}

/// Has the constructor register with the GPU's tracing library.
pub extern "C" fn want_registration() {
    keep_constructor();
    WANTS_REGISTRATION.store(true, Relaxed);
}

/// Keeps the constructor from starting a profile.
pub extern "C" fn ignore_environment() {
    keep_constructor();
    IGNORES_ENVIRONMENT.store(true, Relaxed);
}
