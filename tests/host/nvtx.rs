//! Ranges that libraries push through NVTX, whose table of functions this file stands in for.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::mem;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rocprof::__private::tool::{NvtxClient, serve_nvtx};
use rocprof::{Profiler, mark, region, scope};
use test_support::isolated;

use crate::recording::{Recording, start};

const SLOTS: usize = 16;
const DOMAIN_MODULE: u32 = 5;
const DOMAIN_PUSH: usize = 4;
const DOMAIN_POP: usize = 5;
const DOMAIN_CREATE: usize = 12;

/// The functions of the module for domains, and those of any other.
static MODULES: [[AtomicUsize; SLOTS]; 2] = [const { [const { AtomicUsize::new(0) }; SLOTS] }; 2];

#[repr(C)]
struct ExportTable {
    size: usize,
    module_table: extern "C" fn(u32, &mut *const &AtomicUsize, &mut u32) -> i32,
}

extern "C" fn export_table(_id: u32) -> &'static ExportTable {
    extern "C" fn module_table(module: u32, slots: &mut *const &AtomicUsize, len: &mut u32) -> i32 {
        let functions = &MODULES[usize::from(module != DOMAIN_MODULE)];
        (*slots, *len) = (Vec::from_iter(functions).leak().as_ptr(), SLOTS as u32);
        1
    }
    &ExportTable {
        size: size_of::<ExportTable>(),
        module_table,
    }
}

fn start_with_nvtx() -> Profiler {
    let profiler = start();
    type Tables = extern "C" fn(u32) -> &'static ExportTable;
    // SAFETY: a client is the function that gives its tables.
    let client = unsafe { mem::transmute::<Tables, NvtxClient>(export_table) };
    assert!(serve_nvtx(client));
    profiler
}

fn call(slot: usize, first: usize, second: usize) -> usize {
    let function = MODULES[0][slot].load(Relaxed);
    // SAFETY: the tool has filled the slot, and each parameter of these functions is a word.
    unsafe {
        mem::transmute::<usize, extern "C" fn(usize, usize) -> usize>(function)(first, second)
    }
}

#[derive(Clone, Copy)]
struct Domain(usize);

impl Domain {
    const DEFAULT: Self = Self(0);

    fn named(name: &CStr) -> Self {
        Self(call(DOMAIN_CREATE, name.as_ptr().expose_provenance(), 0))
    }

    fn push(self, name: &CStr) {
        // A version and a size, three words of looks and payload, the encoding, and the message.
        let attributes = [3 | 48 << 16, 0, 0, 0, 1, name.as_ptr().expose_provenance()];
        call(DOMAIN_PUSH, self.0, attributes.as_ptr().expose_provenance());
    }

    fn pop(self) {
        call(DOMAIN_POP, self.0, 0);
    }
}

#[test]
fn each_domain_has_a_stack_of_its_own() {
    isolated(|| {
        let profiler = start_with_nvtx();
        let (io, math) = (Domain::named(c"io"), Domain::named(c"math"));
        io.push(c"read");
        math.push(c"solve");
        Domain::DEFAULT.pop();
        mark!("both");
        Domain::named(c"io").pop();
        io.pop();
        mark!("one");
        math.pop();
        mark!("none");
        let marks = ["read/solve/both", "solve/one", "none"];
        assert_eq!(Recording::finish(profiler).mark_paths(), marks);
    });
}

#[test]
fn a_push_during_a_pause_takes_its_own_pop_in_its_own_domain() {
    isolated(|| {
        let profiler = start_with_nvtx();
        let (io, math) = (Domain::named(c"io"), Domain::named(c"math"));
        io.push(c"read");
        math.push(c"solve");
        profiler.pause();
        io.push(c"unrecorded");
        profiler.resume();
        math.pop();
        io.pop();
        mark!("inside");
        io.pop();
        mark!("outside");
        let marks = Recording::finish(profiler).mark_paths();
        assert_eq!(marks, ["read/inside", "outside"]);
    });
}

#[test]
fn a_range_outlives_the_regions_that_it_was_pushed_in() {
    #[region]
    fn begin_phase() {
        Domain::DEFAULT.push(c"phase");
    }
    isolated(|| {
        let profiler = start_with_nvtx();
        begin_phase();
        begin_phase();
        let ours = scope!("ours");
        Domain::DEFAULT.pop();
        mark!("inside");
        Domain::DEFAULT.pop();
        drop(ours);
        let recording = Recording::finish(profiler);
        assert_eq!(recording.mark_paths(), ["phase/ours/inside"]);
        assert_eq!(recording.finished("phase"), 2);
    });
}
