//! Macros that act as the program loads.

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

/// Keeps `ROCPROF_RS_OUTPUT` from profiling this program. It is for rocprof's own command,
/// and for the tool library, which starts the profile at a later point.
#[doc(hidden)]
#[macro_export]
macro_rules! __never_profile_this_program {
    () => {
        $crate::__before_load!($crate::__private::ignore_environment);
    };
}

#[cfg(recorder)]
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

#[cfg(not(recorder))]
#[doc(hidden)]
#[macro_export]
macro_rules! __before_load {
    ($function:expr) => {};
}
