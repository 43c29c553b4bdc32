//! ROCTx, AMD's marker API: hearing what other libraries say to it, and speaking to it.

use std::ffi::{CStr, c_char, c_int};

use super::abi::Text;
use super::hip::Stream;
use super::table::{Original, Slots, wrap};
use super::{Error, Library, Sdk};
use crate::guard;

pub(super) const MARK: usize = 0;
pub(super) const PUSH: usize = 1;
pub(super) const POP: usize = 2;
pub(super) const START: usize = 3;
pub(super) const STOP: usize = 4;
pub(super) const PAUSE: usize = 0;
pub(super) const RESUME: usize = 1;
pub(super) const NAME_THREAD: usize = 0;
pub(super) const NAME_STREAM: usize = 3;

/// What a tool hears.
pub trait RoctxHooks {
    /// `roctxMarkA`.
    fn mark(text: &str);
    /// `roctxRangePushA`.
    fn push(text: &str);
    /// `roctxRangePop`.
    fn pop();
    /// `roctxRangeStartA`, with the id that it returns.
    fn start(text: &str, range: u64);
    /// `roctxRangeStop`, on any thread.
    fn stop(range: u64);
    /// `roctxProfilerPause` or `roctxProfilerResume`, for a thread, or with 0 for all.
    fn set_paused(paused: bool, thread: u64);
    /// `roctxNameOsThread`.
    fn name_thread(name: &str);
    /// `roctxNameHipStream`.
    fn name_stream(name: &str, stream: Stream);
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

static UNHEARD_START: Original = Original::new();
static UNHEARD_STOP: Original = Original::new();

impl<'a> Table<'a> {
    pub(super) fn new(part: Part, slots: Slots<'a>) -> Self {
        Self { part, slots }
    }

    /// Reports this table's calls to `H` from now on.
    pub fn hook<H: RoctxHooks>(&self) {
        let slots = self.slots;
        match self.part {
            Part::Core => {
                UNHEARD_START.remember(slots, START);
                UNHEARD_STOP.remember(slots, STOP);
                wrap!(slots, MARK, <H: RoctxHooks>, fn(text: Text<'static>) -> (), |mark| {
                    guard::run(|| H::mark(&text.get()));
                    mark();
                });
                wrap!(slots, PUSH, <H: RoctxHooks>, fn(text: Text<'static>) -> c_int, |push| {
                    guard::run(|| H::push(&text.get()));
                    push()
                });
                wrap!(slots, POP, <H: RoctxHooks>, fn() -> c_int, |pop| {
                    guard::run(|| H::pop());
                    pop()
                });
                wrap!(slots, START, <H: RoctxHooks>, fn(text: Text<'static>) -> u64, |start| {
                    let range = start();
                    guard::run(|| H::start(&text.get(), range));
                    range
                });
                wrap!(slots, STOP, <H: RoctxHooks>, fn(range: u64) -> (), |stop| {
                    guard::run(|| H::stop(range));
                    stop();
                });
            }
            Part::Control => {
                wrap!(slots, PAUSE, <H: RoctxHooks>, fn(thread: u64) -> c_int, |pause| {
                    guard::run(|| H::set_paused(true, thread));
                    pause()
                });
                wrap!(slots, RESUME, <H: RoctxHooks>, fn(thread: u64) -> c_int, |resume| {
                    guard::run(|| H::set_paused(false, thread));
                    resume()
                });
            }
            Part::Names => {
                wrap!(slots, NAME_THREAD, <H: RoctxHooks>, fn(text: Text<'static>) -> c_int, |name| {
                    guard::run(|| H::name_thread(&text.get()));
                    name()
                });
                wrap!(slots, NAME_STREAM, <H: RoctxHooks>,
                    fn(text: Text<'static>, stream: Stream) -> c_int, |name| {
                    guard::run(|| H::name_stream(&text.get(), stream));
                    name()
                });
            }
        }
    }
}

/// Loads the ROCTx library that was installed with `sdk`, and has it hand over its tables.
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

/// Starts a range that the SDK hears of, but the hooks do not. `None` before [`Table::hook`].
pub fn start_unheard(text: &CStr) -> Option<u64> {
    type Start = unsafe extern "C-unwind" fn(*const c_char) -> u64;
    // SAFETY: the type is the slot's.
    (UNHEARD_START.is_known()).then(|| unsafe { UNHEARD_START.get::<Start>()(text.as_ptr()) })
}

/// Stops a range of [`start_unheard`]'s.
pub fn stop_unheard(range: u64) {
    if UNHEARD_STOP.is_known() {
        // SAFETY: the type is the slot's.
        unsafe { UNHEARD_STOP.get::<unsafe extern "C-unwind" fn(u64)>()(range) };
    }
}
