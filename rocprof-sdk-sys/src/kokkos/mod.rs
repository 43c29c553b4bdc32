//! Kokkos's tools interface.
//!
//! Kokkos takes one tool. So the callbacks here also call those of the tool that the user has set,
//! with the fences that it would have had.

mod linked;
mod wrappers;

use std::ffi::{CString, c_char, c_void};
use std::path::Path;
use std::sync::OnceLock;

pub use self::linked::Linked;
use crate::Library;

/// The variables that name a tool's library: today's, and the one before Kokkos 3.7.
pub const VARIABLES: [&str; 2] = ["KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY"];

static TOOL: OnceLock<Tool> = OnceLock::new();

/// What the program does through Kokkos. Each text is a label.
#[derive(Debug)]
#[allow(missing_docs, reason = "these are Kokkos's own names")]
pub enum Event<'a> {
    /// A parallel loop, reduction or scan, and the GPU that it is for.
    BeginKernel(&'a str, Option<u32>),
    /// A fence, and the GPU that it is for.
    BeginFence(&'a str, Option<u32>),
    BeginDeepCopy {
        to: View<'a>,
        from: View<'a>,
        bytes: u64,
    },
    /// The end of the thread's innermost kernel, fence or copy.
    End,
    PushRegion(&'a str),
    PopRegion,
    Allocate {
        view: View<'a>,
        address: u64,
        bytes: u64,
        is_free: bool,
    },
    CreateSection(u32, &'a str),
    StartSection(u32),
    StopSection(u32),
    DestroySection(u32),
    Mark(&'a str),
}

/// A view's label, and its memory space.
#[derive(Debug)]
#[allow(missing_docs, reason = "these are Kokkos's own names")]
pub struct View<'a> {
    pub label: &'a str,
    pub space: &'a str,
}

/// `Kokkos_Profiling_EventSet`: the address of each callback, or 0.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Callbacks(pub [usize; 275]);

/// One of Kokkos's structs that is passed by value.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Words<const LEN: usize>([usize; LEN]);

/// `Kokkos_Profiling_SpaceHandle`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Space([u8; 64]);

/// Hands the macro `$then` each callback's index in [`Callbacks`], its symbol and its parameters.
#[doc(hidden)]
#[macro_export]
macro_rules! __kokkos_callbacks {
    ($then:ident) => {
        $then! {
            0 kokkosp_init_library(sequence: i32, version: u64, len: u32, devices: Pointer);
            1 kokkosp_finalize_library();
            2 kokkosp_parse_args(len: i32, arguments: Pointer);
            3 kokkosp_print_help(program: Text);
            4 kokkosp_begin_parallel_for(label: Text, device: u32, id: *mut u64);
            5 kokkosp_end_parallel_for(id: u64);
            6 kokkosp_begin_parallel_reduce(label: Text, device: u32, id: *mut u64);
            7 kokkosp_end_parallel_reduce(id: u64);
            8 kokkosp_begin_parallel_scan(label: Text, device: u32, id: *mut u64);
            9 kokkosp_end_parallel_scan(id: u64);
            10 kokkosp_push_profile_region(label: Text);
            11 kokkosp_pop_profile_region();
            12 kokkosp_allocate_data(space: Space, label: Text, address: Pointer, bytes: u64);
            13 kokkosp_deallocate_data(space: Space, label: Text, address: Pointer, bytes: u64);
            14 kokkosp_create_profile_section(label: Text, id: *mut u32);
            15 kokkosp_start_profile_section(id: u32);
            16 kokkosp_stop_profile_section(id: u32);
            17 kokkosp_destroy_profile_section(id: u32);
            18 kokkosp_profile_event(label: Text);
            19 kokkosp_begin_deep_copy(
                to_space: Space, to: Text, destination: Pointer,
                from_space: Space, from: Text, source: Pointer, bytes: u64
            );
            20 kokkosp_end_deep_copy();
            21 kokkosp_begin_fence(label: Text, device: u32, id: *mut u64);
            22 kokkosp_end_fence(id: u64);
            23 kokkosp_dual_view_sync(label: Text, address: Pointer, is_to_device: bool);
            24 kokkosp_dual_view_modify(label: Text, address: Pointer, is_on_device: bool);
            25 kokkosp_declare_metadata(key: Text, value: Text);
            26 kokkosp_provide_tool_programming_interface(len: u32, actions: Words<32>);
            27 kokkosp_request_tool_settings(len: u32, wants_fences: *mut bool);
            37 kokkosp_declare_output_type(name: Text, id: usize, info: Pointer);
            38 kokkosp_declare_input_type(name: Text, id: usize, info: Pointer);
            39 kokkosp_request_values(id: usize, len: usize, inputs: Pointer, count: usize, outputs: Pointer);
            40 kokkosp_begin_context(id: usize);
            41 kokkosp_end_context(id: usize, value: Words<10>);
            42 kokkosp_declare_optimization_goal(id: usize, goal: Words<2>);
        }
    };
}

/// A C string.
pub type Text = *const c_char;
/// Anything else that is only passed on.
pub type Pointer = *const c_void;

struct Tool {
    observer: fn(Event<'_>),
    ours: Callbacks,
    /// The user's tool's.
    other: Callbacks,
}

/// The callbacks to give Kokkos. The first call decides who observes them, and the other tool.
pub fn callbacks(observer: fn(Event<'_>), other: impl FnOnce() -> Callbacks) -> &'static Callbacks {
    let tool = TOOL.get_or_init(|| {
        let other = other();
        let mut ours = other;
        for (index, wrapper) in wrappers::all() {
            ours.0[index] = wrapper.addr();
        }
        Tool {
            observer,
            ours,
            other,
        }
    });
    &tool.ours
}

impl Callbacks {
    /// No callback at all.
    pub const NONE: Self = Self([0; 275]);

    /// Loads the first of a list of tools, as Kokkos would.
    ///
    /// # Errors
    /// If the loader fails.
    pub fn load(list: &str) -> Result<Self, crate::Error> {
        macro_rules! symbols {
            ($($index:literal $name:ident $parameters:tt;)*) => { [$(($index, stringify!($name))),*] };
        }
        let mut callbacks = Self::NONE;
        if let Some(path) = list.split(';').next().filter(|path| !path.is_empty()) {
            let library = Library::open(Path::new(path), true)?;
            for (index, name) in crate::__kokkos_callbacks!(symbols) {
                let address = CString::new(name).ok().and_then(|it| library.symbol(&it));
                callbacks.0[index] = address.map_or(0, |it| it.as_ptr().expose_provenance());
            }
        }
        Ok(callbacks)
    }
}

/// Whether Kokkos has been given the callbacks.
pub fn is_attached() -> bool {
    TOOL.get().is_some()
}
