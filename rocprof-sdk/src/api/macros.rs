//! The macros. A marker is that of `rocprof-markers`, and also has the linker keep the recorder.

/// Opens a region, which lasts until the [`Scope`](crate::Scope) that it returns is dropped.
///
/// The name is a constant; [`Scope::named`](crate::Scope::named) takes one made at run time.
/// Arguments are integers, floats, `bool`s or text, and are evaluated only while recording.
///
/// ```
/// # let (batch, path) = (7, "train.bin");
/// let _load = rocprof::scope!("load", batch = batch, file = path);
/// ```
#[macro_export]
macro_rules! scope {
    ($($name_and_arguments:tt)*) => { $crate::__marker!(scope, $($name_and_arguments)*) };
}

/// Records a named moment. It takes arguments as [`scope!`](crate::scope) does.
///
/// ```
/// rocprof::mark!("checkpoint written", step = 400);
/// ```
#[macro_export]
macro_rules! mark {
    ($($name_and_arguments:tt)*) => { $crate::__marker!(mark, $($name_and_arguments)*) };
}

/// Adds a point to a named series. The value is evaluated only while recording.
///
/// ```
/// rocprof::plot!("loss", 0.31);
/// ```
#[macro_export]
macro_rules! plot {
    ($($name_and_value:tt)*) => { $crate::__marker!(plot, $($name_and_value)*) };
}

/// What the attributes expand to.
#[doc(hidden)]
#[macro_export]
macro_rules! __open {
    ($($tokens:tt)*) => { $crate::__marker!(__open, $($tokens)*) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __marker {
    ($marker:ident, $($tokens:tt)*) => {{
        $crate::__private::keep_constructor();
        $crate::__private::markers::$marker!($($tokens)*)
    }};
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
