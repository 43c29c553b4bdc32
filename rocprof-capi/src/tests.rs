//! Holds the header against the Rust definitions, by having a C compiler check each fact.

use std::ffi::{c_char, c_int};
use std::fmt::Write;
use std::fs;
use std::mem::offset_of;
use std::process::Command;

use sdk::{Context, ErrorKind};
use test_support::stdout_of;

use crate::*;

const HEADER: &str = include_str!("../include/rocprof.h");

/// How C spells a type.
trait C {
    const NAME: &'static str;
}

macro_rules! spellings {
    ($($type:ty = $name:literal,)*) => { $(impl C for $type { const NAME: &'static str = $name; })* };
}

spellings! {
    () = "void",
    c_int = "int",
    u64 = "uint64_t",
    usize = "size_t",
    f64 = "double",
    *const c_char = "const char *",
    *const Options = "const rocprof_options *",
    *const Argument = "const rocprof_argument *",
    *mut Site = "rocprof_site *",
    Range = "rocprof_range",
    Option<Box<Context>> = "rocprof_context *",
    Option<&Context> = "const rocprof_context *",
}

/// Each function's name and its C type, which is worked out from its Rust one.
macro_rules! functions {
    ($($name:ident($($parameter:ident)*))*) => {
        [$({
            fn spell<R: C $(, $parameter: C)*>(_: unsafe extern "C" fn($($parameter),*) -> R) -> String {
                let parameters: &[&str] = &[$($parameter::NAME),*];
                let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
                format!("{} ({parameters})", R::NAME)
            }
            (stringify!($name), spell($name))
        },)*]
    };
}

macro_rules! layouts {
    ($($type:ident = $name:literal { $($field:ident)* })*) => {
        [$(
            format!("sizeof({}) == {}", $name, size_of::<$type>()),
            $(format!("offsetof({}, {}) == {}", $name, stringify!($field), offset_of!($type, $field)),)*
        )*]
    };
}

#[test]
fn the_header_agrees_with_the_library() {
    let functions = functions! {
        rocprof_start(A) rocprof_finish() rocprof_flush() rocprof_save() rocprof_pause()
        rocprof_resume() rocprof_step() rocprof_metrics() rocprof_last_error() rocprof_register()
        rocprof_is_recording() rocprof_push(A) rocprof_push_with(A B D) rocprof_pop()
        rocprof_mark(A) rocprof_mark_with(A B D) rocprof_plot(A B) rocprof_range_begin(A B D)
        rocprof_range_end(A) rocprof_context_current() rocprof_context_enter(A)
        rocprof_context_free(A) rocprof_scope_begin(A B D) rocprof_scope_begin_named(A)
        rocprof_scope_end(A)
    };
    let sources = [include_str!("markers.rs"), include_str!("profile.rs")];
    assert_eq!(
        sources.concat().matches("no_mangle").count(),
        functions.len()
    );
    assert_eq!(
        HEADER.matches("\nROCPROF_NOTHING_ ").count(),
        functions.len()
    );

    let types = functions
        .map(|(name, of)| format!("__builtin_types_compatible_p(__typeof__({name}), {of})"));
    let layouts = layouts! {
        Options = "rocprof_options" { size output settings }
        Argument = "rocprof_argument" { name text bits kind }
        Site = "rocprof_site" { name file line kind state }
        Range = "rocprof_range" { state }
    };
    let errors = [
        ("INVALID_OPTION", ErrorKind::InvalidOption as c_int),
        ("ALREADY_RUNNING", ErrorKind::AlreadyRunning as c_int),
        ("NOT_RUNNING", ErrorKind::NotRunning as c_int),
        ("OUTPUT", ErrorKind::Output as c_int),
        ("PROFILE", ErrorKind::Profile as c_int),
        ("GPU", ErrorKind::Gpu as c_int),
        ("COLLECTOR", ErrorKind::Collector as c_int),
        ("UNSUPPORTED", ErrorKind::Unsupported as c_int),
        ("INTERNAL", profile::INTERNAL),
    ]
    .map(|(name, number)| format!("ROCPROF_ERROR_{name} == {number}"));

    let mut source = HEADER.to_owned();
    for fact in types.iter().chain(&layouts).chain(&errors) {
        writeln!(source, "_Static_assert({fact}, \"{fact}\");").unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("facts.c");
    fs::write(&file, source).unwrap();
    for mode in ["-UROCPROF_DISABLE", "-DROCPROF_DISABLE"] {
        stdout_of(Command::new("cc").args(["-fsyntax-only", mode]).arg(&file));
    }
}

/// This package knows the library as `sdk`.
#[test]
fn the_attributes_work_under_another_name_for_the_library() {
    #[sdk::region]
    fn double(number: u64) -> u64 {
        #[sdk::profile_kernel(flops = number)]
        fn add(number: u64) -> u64 {
            number + number
        }
        add(number)
    }
    assert_eq!(double(2), 4);
}
