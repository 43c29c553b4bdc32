//! The threads that a profile adds to the process.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, io, ptr};

use rocprof_sdk_sys::guard;

use super::{shielded, thread_state, with_signals_blocked};

/// The default follows `ulimit -s`, which may be too small for us, or a waste of addresses.
const STACK_SIZE: usize = 1 << 20;
const TASKS: &str = "/proc/self/task";

/// Starts a detached thread that takes no signal and no floating-point trap.
///
/// A thread of `std`'s holds a lock as it starts and ends. A child forked just then never exits.
pub(crate) fn spawn<F: FnOnce() + Send + 'static>(name: &'static CStr, body: F) -> io::Result<()> {
    spawn_with_stack(name, Some(STACK_SIZE), body)
}

fn spawn_with_stack<F: FnOnce() + Send + 'static>(
    name: &'static CStr,
    stack_size: Option<usize>,
    body: F,
) -> io::Result<()> {
    extern "C" fn run<F: FnOnce()>(start: *mut c_void) -> *mut c_void {
        // SAFETY: it is the box made below, which is this thread's alone.
        let (name, body) = *unsafe { Box::from_raw(start.cast::<(&CStr, F)>()) };
        // SAFETY: the name is a C string.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
        leave_real_time();
        guard::run(body);
        ptr::null_mut()
    }

    let start = Box::into_raw(Box::new((name, body)));
    let (mut thread, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let attributes = attributes.as_mut_ptr();
    // SAFETY: the attributes are initialised first. `run::<F>` expects this argument, and what it
    // holds can be sent.
    let create = || unsafe {
        libc::pthread_attr_init(attributes);
        libc::pthread_attr_setdetachstate(attributes, libc::PTHREAD_CREATE_DETACHED);
        if let Some(size) = stack_size {
            libc::pthread_attr_setstacksize(attributes, size + stack_overhead(&*attributes));
        }
        let status = libc::pthread_create(thread.as_mut_ptr(), attributes, run::<F>, start.cast());
        libc::pthread_attr_destroy(attributes);
        status
    };
    // The thread inherits the mask and the floating-point state that these two set.
    let status = shielded(|| with_signals_blocked(create));
    if status != 0 {
        // SAFETY: no thread was made to take the box.
        drop(unsafe { Box::from_raw(start) });
        return Err(io::Error::from_raw_os_error(status));
    }
    Ok(())
}

/// What glibc takes out of each stack: mostly the program's thread-locals, which can be megabytes.
fn stack_overhead(attributes: &libc::pthread_attr_t) -> usize {
    type MinStack = unsafe extern "C" fn(*const libc::pthread_attr_t) -> usize;
    static KNOWN: AtomicUsize = AtomicUsize::new(0);
    if KNOWN.load(Relaxed) == 0 {
        // SAFETY: that is the function's type, and `Option` makes a missing one `None`.
        unsafe {
            let found = libc::dlsym(libc::RTLD_DEFAULT, c"__pthread_get_minstack".as_ptr());
            let min_stack = std::mem::transmute::<*mut c_void, Option<MinStack>>(found);
            KNOWN.store(min_stack.map_or(1, |it| it(attributes)), Relaxed);
        }
    }
    KNOWN.load(Relaxed)
}

/// At an inherited real-time priority, this thread would keep the program's off its core.
fn leave_real_time() {
    // SAFETY: both calls are about this thread, and zeroes are a valid `sched_param`.
    unsafe {
        if [libc::SCHED_FIFO, libc::SCHED_RR].contains(&libc::sched_getscheduler(0)) {
            libc::sched_setscheduler(0, libc::SCHED_OTHER, &std::mem::zeroed());
        }
    }
}

/// Calls `exit(0)`, as glibc does when a process's last thread ends.
///
/// The exit handlers get a thread with the default stack, and the signal mask that `main` had.
pub(crate) fn exit_on_new_thread() -> io::Result<()> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    let is_blocked = move |signal: &i32| mask.unwrap_or(0) >> (signal - 1) & 1 == 1;
    let exit = move || {
        thread_state::block_only((1..=64).filter(is_blocked));
        // SAFETY: the program has no thread left that could be exiting too.
        unsafe { libc::exit(0) }
    };
    spawn_with_stack(c"exit", None, exit).or_else(|_| spawn(c"exit", exit))
}

/// The threads that a vendor's library started only because a profile did.
#[derive(Debug, Default)]
pub(crate) struct OwnThreads(Vec<u32>);

impl OwnThreads {
    /// Finds the threads that `work` starts. It can tell only in a process with no other thread.
    pub(crate) fn started_by<T>(work: impl FnOnce() -> T) -> (T, Self) {
        let was_alone = thread_count() == Some(1);
        let result = work();
        let has_started_any = was_alone && thread_count() > Some(1);
        let mut threads = has_started_any.then(thread_ids).unwrap_or_default();
        threads.retain(|&id| id != super::thread_id());
        (result, Self(threads))
    }

    /// Whether the program's threads have all ended, which leaves only these, the caller, and as
    /// many more of ours as `count_others` gives.
    pub(crate) fn are_all_that_is_left(&self, count_others: impl FnOnce() -> usize) -> bool {
        // The link goes when the main thread does. Neither check needs a descriptor.
        let has_main_ended = || {
            fs::read_link("/proc/self/cwd").is_err_and(|it| it.kind() == io::ErrorKind::NotFound)
        };
        let is_alive = |id: &&u32| fs::exists(format!("{TASKS}/{id}")).unwrap_or(false);
        // The main thread stays in the list. Ours are counted last, in case one ends meanwhile.
        let count_ours = || self.0.iter().filter(is_alive).count() + count_others();
        has_main_ended() && thread_count() == Some(2 + count_ours())
    }
}

fn thread_count() -> Option<usize> {
    // Each thread's folder links to this one, which also has its name and its own `.`.
    (fs::metadata(TASKS).ok()?.nlink() as usize).checked_sub(2)
}

fn thread_ids() -> Vec<u32> {
    let folders = fs::read_dir(TASKS).into_iter().flatten().flatten();
    let ids = folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok());
    ids.collect()
}
