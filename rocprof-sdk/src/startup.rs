//! What happens when the library is loaded. Unless something asks for more, that is nothing.

// Placing a function in `.init_array` counts as unsafe code.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::tell;
use crate::options::{self, Options};
use crate::recorder::ENABLED;
use crate::{Error, gpu, lifecycle};

static WANTS_REGISTRATION: AtomicBool = AtomicBool::new(false);
static IGNORES_ENVIRONMENT: AtomicBool = AtomicBool::new(false);

/// After the constructors that the macros below make, and before a HIP program's own.
#[used]
#[unsafe(link_section = ".init_array.00200")]
static CONSTRUCTOR: extern "C" fn() = at_load;

extern "C" fn at_load() {
    if !ENABLED || IGNORES_ENVIRONMENT.load(Relaxed) {
        return;
    }
    if let Err(error) = start_or_register() {
        tell(format_args!(
            "{error}. The program runs on without a profile"
        ));
    }
}

fn start_or_register() -> Result<(), Error> {
    let output = options::requested_output();
    let wants_registration = WANTS_REGISTRATION.load(Relaxed);
    if output.is_none() && !wants_registration {
        return Ok(());
    }
    let options = Options::default().resolve()?;
    let Some(output) = output else {
        return gpu::register(&options);
    };
    let started = options
        .clone()
        .with_output(output)
        .and_then(lifecycle::start_unowned);
    // The program may yet start a profile of its own.
    if started.is_err() && wants_registration {
        let _ = gpu::register(&options);
    }
    started
}

/// Refers to the constructor, which a linker would otherwise leave in a static library.
#[inline(always)]
pub(crate) fn keep_constructor() {
    std::hint::black_box(&CONSTRUCTOR);
}

/// Has the constructor register with the GPU's tracing library.
pub extern "C" fn want_registration() {
    keep_constructor();
    WANTS_REGISTRATION.store(true, Relaxed);
}

/// Has the constructor do nothing.
pub extern "C" fn ignore_environment() {
    IGNORES_ENVIRONMENT.store(true, Relaxed);
}

/// Registers with AMD's rocprofiler-sdk as the program loads, so that a profile can start at any
/// later time. Without it, the first profile must start before the first HIP call.
///
/// Put it once, outside any function, in the executable.
///
/// ```
/// rocprof::register_at_startup!();
///
/// fn main() {}
/// ```
#[macro_export]
macro_rules! register_at_startup {
    () => {
        $crate::__before_load!($crate::__private::want_registration);
    };
}

/// Keeps `ROCPROF_RS_OUTPUT` from profiling this program. It is for rocprof's own command.
#[doc(hidden)]
#[macro_export]
macro_rules! __never_profile_this_program {
    () => {
        $crate::__before_load!($crate::__private::ignore_environment);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __before_load {
    ($function:expr) => {
        const _: () = {
            #[used]
            #[unsafe(link_section = ".init_array.00150")]
            static BEFORE_LOAD: extern "C" fn() = $function;
        };
    };
}
