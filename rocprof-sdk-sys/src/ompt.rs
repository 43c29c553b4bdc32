//! OpenMP's tools interface, OMPT.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::mem::{self, ManuallyDrop};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::{io, ptr};

use crate::library::global_symbol;
use crate::{guard, has_global_symbol, loader};

/// The libraries that a runtime tries, if the program has no tool of its own.
pub const VARIABLE: &str = "OMP_TOOL_LIBRARIES";

const BEGIN: c_int = 1;
const END: c_int = 2;
const INITIAL_TASK: c_int = 1;
/// In a task's data, the bit that says that `Tool::join` was called. Above it is a `Wait`'s number.
const HAS_JOINED: usize = 1;

/// What a tool is told. `code` is the address after the construct's call to the runtime.
pub trait Tool {
    /// What the threads of a parallel region share.
    type Team: Send + Sync;

    /// The runtime has taken the tool.
    fn initialise();
    /// This thread starts a region, and asks for this many threads.
    fn begin_parallel(code: usize, threads: u32) -> Option<Arc<Self::Team>>;
    /// It has come back from the region. The team's other threads may hear of that much later.
    fn end_parallel(team: Option<Arc<Self::Team>>);
    /// This thread becomes number `index` of `threads`.
    fn join(team: Option<&Arc<Self::Team>>, index: u32, threads: u32);
    /// It leaves the last team that it joined.
    fn leave();
    /// It begins to wait, or with `None` stops. It stops while it runs tasks in the meantime.
    fn set_wait(wait: Option<Wait>);
    /// It begins something for a device.
    fn begin_target(target: Target);
    /// It ends the last such thing.
    fn end_target();
}

/// What a thread waits in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are OpenMP's own names")]
pub enum Wait {
    Barrier = 1,
    Taskwait = 2,
    Taskgroup = 3,
}

/// Work for a device.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Target {
    /// A construct, as its directive spells it.
    Construct {
        directive: &'static str,
        device: i32,
        code: usize,
    },
    /// An operation on its data.
    Data { operation: &'static str, bytes: u64 },
    /// The launch of its kernel.
    Submit,
}

/// What the process's OpenMP runtime offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    /// It has none.
    Absent,
    /// It has no OMPT, as GCC's libgomp has not.
    WithoutTools,
    /// It has OMPT.
    WithTools,
}

impl Runtime {
    /// Looks among the global symbols, and starts nothing.
    pub fn find() -> Self {
        match [c"omp_get_num_threads", c"omp_control_tool"].map(has_global_symbol) {
            [_, true] => Self::WithTools,
            [true, false] => Self::WithoutTools,
            [false, false] => Self::Absent,
        }
    }
}

/// `ompt_data_t`.
type Data = *mut usize;
type Lookup = unsafe extern "C" fn(*const c_char) -> *const c_void;
type Start = unsafe extern "C" fn(c_uint, *const c_char) -> *mut c_void;

/// `ompt_start_tool_result_t`.
#[repr(C)]
struct StartResult {
    initialise: unsafe extern "C" fn(Lookup, c_int, Data) -> c_int,
    finalise: extern "C" fn(Data),
    data: usize,
}

/// What `ompt_start_tool` returns, to make `T` the runtime's tool.
pub fn start_result<T: Tool>() -> *mut c_void {
    extern "C" fn finalise(_: Data) {}
    let result = StartResult {
        initialise: initialise::<T>,
        finalise,
        data: 0,
    };
    Box::into_raw(Box::new(result)).cast()
}

/// Has a runtime that is loaded, and has yet to start, call `offer` if the program has no tool.
///
/// The caller's code must stay loaded.
///
/// # Errors
/// If the system forbids the change.
pub fn offer_at_start(offer: fn() -> *mut c_void) -> io::Result<()> {
    static OFFER: OnceLock<fn() -> *mut c_void> = OnceLock::new();
    static ORIGINAL: AtomicUsize = AtomicUsize::new(0);
    unsafe extern "C" fn start(version: c_uint, runtime: *const c_char) -> *mut c_void {
        // SAFETY: it is the function that this one replaces.
        let own =
            unsafe { mem::transmute::<usize, Start>(ORIGINAL.load(Relaxed))(version, runtime) };
        match OFFER.get() {
            Some(offer) if own.is_null() => guard::or(own, offer),
            _ => own,
        }
    }
    // LLVM's runtime, and those made from it, define one that a tool's overrides.
    let Some(original) = global_symbol(c"ompt_start_tool").filter(|_| OFFER.set(offer).is_ok())
    else {
        return Ok(());
    };
    let original = original.as_ptr().expose_provenance();
    ORIGINAL.store(original, Relaxed);
    // SAFETY: `start` has the type of `ompt_start_tool`, and a runtime is not unloaded.
    unsafe { loader::replace_functions(&mut [(original, (start as *const ()).addr())]) }
}

unsafe extern "C" fn initialise<T: Tool>(lookup: Lookup, _: c_int, _: Data) -> c_int {
    const NAME: &CStr = c"ompt_set_callback";
    type Set = unsafe extern "C" fn(c_int, *const ()) -> c_int;
    let callbacks: [(c_int, *const ()); 8] = [
        (3, begin_parallel::<T> as _),
        (4, end_parallel::<T> as _),
        (6, switch_task::<T> as _),
        (7, implicit_task::<T> as _),
        (16, wait::<T> as _),
        (33, target::<T> as _),
        (34, target_data::<T> as _),
        (35, target_submit::<T> as _),
    ];
    // SAFETY: the standard gives that function this type, and each callback's number its type.
    unsafe {
        let Some(set) = mem::transmute::<*const c_void, Option<Set>>(lookup(NAME.as_ptr())) else {
            return 0;
        };
        for (number, callback) in callbacks {
            set(number, callback);
        }
    }
    guard::run(T::initialise);
    1
}

unsafe extern "C" fn begin_parallel<T: Tool>(
    _: Data,
    _: *const c_void,
    region: Data,
    threads: c_uint,
    _: c_int,
    code: usize,
) {
    let team = guard::or(None, || T::begin_parallel(code, threads));
    // SAFETY: the region's data is the tool's.
    unsafe { region.write(team.map_or(0, |team| Arc::into_raw(team).expose_provenance())) };
}

/// # Safety
/// `region` is null, or the data of a region that has begun and not ended.
unsafe fn team_of<T: Tool>(region: Data) -> Option<ManuallyDrop<Arc<T::Team>>> {
    // SAFETY: the caller's promise, and `begin_parallel` put the team there.
    unsafe {
        let address = Some(*region.as_ref()?).filter(|&address| address != 0)?;
        Some(ManuallyDrop::new(Arc::from_raw(
            ptr::with_exposed_provenance(address),
        )))
    }
}

unsafe extern "C" fn end_parallel<T: Tool>(region: Data, _: Data, _: c_int, _: usize) {
    // SAFETY: every thread has joined the region by now, so its data is not read again.
    let team = unsafe { team_of::<T>(region) }.map(ManuallyDrop::into_inner);
    guard::run(|| T::end_parallel(team));
}

unsafe extern "C" fn implicit_task<T: Tool>(
    end: c_int,
    region: Data,
    task: Data,
    threads: c_uint,
    index: c_uint,
    flags: c_int,
) {
    // SAFETY: the task's data is the tool's, and a task begins while its region is open.
    guard::run(|| match unsafe { task.as_mut() } {
        Some(task) if end == BEGIN && flags & INITIAL_TASK == 0 => {
            *task = HAS_JOINED;
            // SAFETY: as above.
            T::join(unsafe { team_of::<T>(region) }.as_deref(), index, threads);
        }
        Some(task) if end == END && *task & HAS_JOINED != 0 => {
            *task = 0;
            T::leave();
        }
        _ => {}
    });
}

unsafe extern "C" fn wait<T: Tool>(kind: c_int, end: c_int, _: Data, task: Data, _: usize) {
    let wait = (end == BEGIN).then_some(match kind {
        5 => Wait::Taskwait,
        6 => Wait::Taskgroup,
        _ => Wait::Barrier,
    });
    // SAFETY: the task's data is the tool's.
    if let Some(task) = unsafe { task.as_mut() } {
        *task = *task & HAS_JOINED | wait.map_or(0, |wait| (wait as usize) << 1);
    }
    guard::run(|| T::set_wait(wait));
}

unsafe extern "C" fn switch_task<T: Tool>(_: Data, _: c_int, next: Data) {
    // SAFETY: the task's data is the tool's.
    if let Some(&next) = unsafe { next.as_ref() } {
        let mut waits = [Wait::Barrier, Wait::Taskwait, Wait::Taskgroup].into_iter();
        guard::run(|| T::set_wait(waits.find(|&wait| wait as usize == next >> 1)));
    }
}

fn report<T: Tool>(end: c_int, target: Target) {
    guard::run(|| {
        if end & BEGIN != 0 {
            T::begin_target(target);
        }
        if end & END != 0 {
            T::end_target();
        }
    });
}

extern "C" fn target<T: Tool>(
    kind: c_int,
    end: c_int,
    device: c_int,
    _: Data,
    _: Data,
    _: Data,
    code: usize,
) {
    // The next bit stands for `nowait`.
    let directive = match kind & 7 {
        2 => "omp target enter data",
        3 => "omp target exit data",
        4 => "omp target update",
        _ => "omp target",
    };
    report::<T>(
        end,
        Target::Construct {
            directive,
            device,
            code,
        },
    );
}

extern "C" fn target_data<T: Tool>(
    end: c_int,
    _: Data,
    _: Data,
    _: Data,
    kind: c_int,
    _: usize,
    _: c_int,
    _: usize,
    _: c_int,
    bytes: usize,
    _: usize,
) {
    // The next bit stands for an asynchronous one.
    let operation = match kind & 15 {
        1 => "omp alloc",
        2 => "omp copy to device",
        3 => "omp copy from device",
        4 => "omp delete",
        _ => "omp data",
    };
    report::<T>(
        end,
        Target::Data {
            operation,
            bytes: bytes as u64,
        },
    );
}

extern "C" fn target_submit<T: Tool>(end: c_int, _: Data, _: Data, _: c_uint) {
    report::<T>(end, Target::Submit);
}
