//! ROCTx, AMD's marker API: receiving other libraries' calls to it, and calling it.

use std::ffi::{CStr, c_char, c_int};

use super::Sdk;
use super::abi::Text;
use super::hip::Stream;
use super::table::{Original, Slots, wrap};
use crate::{Error, Library, guard};

pub(super) const MARK: usize = 0;
pub(super) const PUSH: usize = 1;
pub(super) const POP: usize = 2;
pub(super) const START: usize = 3;
pub(super) const STOP: usize = 4;
pub(super) const PAUSE: usize = 0;
pub(super) const RESUME: usize = 1;
pub(super) const NAME_THREAD: usize = 0;
pub(super) const NAME_STREAM: usize = 3;

/// A tool's callbacks for ROCTx.
pub trait RoctxHooks {
    /// `roctxMarkA`.
    fn on_mark(text: &str);
    /// `roctxRangePushA`.
    fn on_push(text: &str);
    /// `roctxRangePop`.
    fn on_pop();
    /// `roctxRangeStartA`, with the id that it returns.
    fn on_start(text: &str, range: u64);
    /// `roctxRangeStop`, on any thread.
    fn on_stop(range: u64);
    /// `roctxProfilerPause` or `roctxProfilerResume`, for a thread, or with 0 for all.
    fn on_pause(paused: bool, thread: u64);
    /// `roctxNameOsThread`.
    fn on_thread_name(name: &str);
    /// `roctxNameHipStream`.
    fn on_stream_name(name: &str, stream: Stream);
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Part {
    Core,
    Control,
    Names,
}

/// One of ROCTx's tables.
#[derive(Debug)]
pub struct Table<'a> {
    part: Part,
    slots: Slots<'a>,
}

static ORIGINAL_START: Original = Original::new();
static ORIGINAL_STOP: Original = Original::new();

impl<'a> Table<'a> {
    pub(super) fn new(part: Part, slots: Slots<'a>) -> Self {
        Self { part, slots }
    }

    /// Reports this table's calls to `H` from now on.
    pub fn hook<H: RoctxHooks>(&self) {
        let slots = self.slots;
        match self.part {
            Part::Core => {
                ORIGINAL_START.save(slots, START);
                ORIGINAL_STOP.save(slots, STOP);
                wrap!(slots, MARK, <H: RoctxHooks>, fn(text: Text<'static>) -> (), |mark| {
                    guard::run(|| H::on_mark(&text.get()));
                    mark();
                });
                wrap!(slots, PUSH, <H: RoctxHooks>, fn(text: Text<'static>) -> c_int, |push| {
                    guard::run(|| H::on_push(&text.get()));
                    push()
                });
                wrap!(slots, POP, <H: RoctxHooks>, fn() -> c_int, |pop| {
                    guard::run(|| H::on_pop());
                    pop()
                });
                wrap!(slots, START, <H: RoctxHooks>, fn(text: Text<'static>) -> u64, |start| {
                    let range = start();
                    guard::run(|| H::on_start(&text.get(), range));
                    range
                });
                wrap!(slots, STOP, <H: RoctxHooks>, fn(range: u64) -> (), |stop| {
                    guard::run(|| H::on_stop(range));
                    stop();
                });
            }
            Part::Control => {
                wrap!(slots, PAUSE, <H: RoctxHooks>, fn(thread: u64) -> c_int, |pause| {
                    guard::run(|| H::on_pause(true, thread));
                    pause()
                });
                wrap!(slots, RESUME, <H: RoctxHooks>, fn(thread: u64) -> c_int, |resume| {
                    guard::run(|| H::on_pause(false, thread));
                    resume()
                });
            }
            Part::Names => {
                wrap!(slots, NAME_THREAD, <H: RoctxHooks>, fn(text: Text<'static>) -> c_int, |name| {
                    guard::run(|| H::on_thread_name(&text.get()));
                    name()
                });
                wrap!(slots, NAME_STREAM, <H: RoctxHooks>,
                    fn(text: Text<'static>, stream: Stream) -> c_int, |name| {
                    guard::run(|| H::on_stream_name(&text.get(), stream));
                    name()
                });
            }
        }
    }
}

/// Loads the ROCTx library that was installed with `sdk`, and makes it register its tables.
pub fn start(sdk: &Sdk) -> Result<(), Error> {
    let name = format!("librocprofiler-sdk-roctx.so.{}", sdk.version().major);
    let library = match Library::loaded(&name) {
        Some(library) => library,
        None => Library::open(&sdk.path().with_file_name(name), false)?,
    };
    // SAFETY: the type is the function's, and the output is a local.
    unsafe {
        library.function::<unsafe extern "C" fn(*mut u64) -> c_int>(c"roctxGetThreadId")?(&mut 0);
    }
    Ok(())
}

/// Starts a range that bypasses the hooks, but not the SDK. `None` before [`Table::hook`].
pub fn start_unhooked(text: &CStr) -> Option<u64> {
    type Start = unsafe extern "C-unwind" fn(*const c_char) -> u64;
    // SAFETY: the type is the slot's.
    (ORIGINAL_START.is_saved()).then(|| unsafe { ORIGINAL_START.get::<Start>()(text.as_ptr()) })
}

/// Stops a range from [`start_unhooked`].
pub fn stop_unhooked(range: u64) {
    if ORIGINAL_STOP.is_saved() {
        // SAFETY: the type is the slot's.
        unsafe { ORIGINAL_STOP.get::<unsafe extern "C-unwind" fn(u64)>()(range) };
    }
}
