//! Starting and steering the profile, and what went wrong.

use std::cell::RefCell;
use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::{ptr, slice};

use sdk::__private::binding;
use sdk::__private::settings::{self, Setting};
use sdk::{Builder, ErrorKind, Profiler};

use crate::guarded;
use crate::types::Options;

pub(crate) const INTERNAL: c_int = -1;
/// A larger size is taken for one that was never set.
const MAX_OPTIONS_SIZE: usize = 4096;

thread_local!(static LAST_ERROR: RefCell<CString> = RefCell::default());
thread_local!(static METRICS: RefCell<CString> = RefCell::default());

struct Failure(c_int, String);

impl From<sdk::Error> for Failure {
    fn from(error: sdk::Error) -> Self {
        Self(error.kind() as c_int, error.to_string())
    }
}

fn invalid(message: impl Into<String>) -> Failure {
    Failure(ErrorKind::InvalidOption as c_int, message.into())
}

#[unsafe(no_mangle)]
pub extern "C" fn rocprof_register() {
    guarded(|| binding::load(true));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_start(options: *const Options) -> c_int {
    let start = || {
        // SAFETY: the caller's promise.
        let profiler = unsafe { builder(options) }?.start()?;
        // It runs until `rocprof_finish`, or the process's exit.
        binding::detach(profiler);
        Ok(())
    };
    // A builder takes much of a small stack.
    status(|| sdk::__private::shielded_with_stack(start))
}

/// # Safety
/// `options` is null, or as long as it says, with C strings or nulls in it.
unsafe fn builder(options: *const Options) -> Result<Builder, Failure> {
    let mut builder = Profiler::builder();
    if options.is_null() {
        return Ok(builder);
    }
    // SAFETY: the caller's promise. Only the size is read until that has been checked.
    unsafe {
        let size = (*options).size;
        if !(size_of::<Options>()..=MAX_OPTIONS_SIZE).contains(&size) {
            return Err(invalid(format!(
                "the options' size is {size}: begin with ROCPROF_OPTIONS_INIT"
            )));
        }
        let later = slice::from_raw_parts(options.add(1).cast::<u8>(), size - size_of::<Options>());
        if later.iter().any(|&byte| byte != 0) {
            return Err(invalid(
                "the options set a field that this librocprof is too old for",
            ));
        }
        let Options {
            output, settings, ..
        } = *options;
        if !output.is_null() {
            builder = builder.output(OsStr::from_bytes(CStr::from_ptr(output).to_bytes()));
        }
        let settings =
            (0..).map_while(|index| settings.as_ref().map(|_| settings.add(index).read()));
        settings
            .take_while(|setting| !setting.is_null())
            .try_fold(builder, |builder, setting| {
                set(builder, CStr::from_ptr(setting))
            })
    }
}

fn set(mut builder: Builder, setting: &CStr) -> Result<Builder, Failure> {
    let mut parts = setting.to_bytes().splitn(2, |&byte| byte == b'=');
    let (Some(name), Some(value)) = (parts.next(), parts.next()) else {
        return Err(invalid(format!(
            "the setting {setting:?} is malformed: expected name=value"
        )));
    };
    let (name, value) = (String::from_utf8_lossy(name), OsStr::from_bytes(value));
    settings::set(&mut builder, Setting::named(&name)?, value, &name)?;
    Ok(builder)
}

#[unsafe(no_mangle)]
pub extern "C" fn rocprof_finish() -> c_int {
    steer(|profiler| profiler.finish().map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn rocprof_flush() -> c_int {
    steer(|profiler| profiler.flush())
}

#[unsafe(no_mangle)]
pub extern "C" fn rocprof_save() -> c_int {
    steer(|profiler| profiler.save().map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn rocprof_metrics() -> *const c_char {
    let mut start = ptr::null();
    status(|| {
        let profiler = binding::running()?;
        // Histograms use floats, and the thread may have traps set.
        let text = sdk::__private::shielded(|| profiler.statistics().map(|it| it.to_prometheus()))?;
        let text = CString::new(text).unwrap_or_default();
        let keep = |kept: &RefCell<CString>| {
            kept.replace(text);
            kept.borrow().as_ptr()
        };
        let is_ending = |_| Failure(INTERNAL, "this thread is ending".into());
        start = METRICS.try_with(keep).map_err(is_ending)?;
        Ok(())
    });
    start
}

#[unsafe(no_mangle)]
pub extern "C" fn rocprof_pause() {
    nudge(Profiler::pause);
}

#[unsafe(no_mangle)]
pub extern "C" fn rocprof_resume() {
    nudge(Profiler::resume);
}

#[unsafe(no_mangle)]
pub extern "C" fn rocprof_step() {
    nudge(Profiler::step);
}

#[unsafe(no_mangle)]
pub extern "C" fn rocprof_last_error() -> *const c_char {
    LAST_ERROR
        .try_with(|last| last.borrow().as_ptr())
        .unwrap_or(c"".as_ptr())
}

/// Without a profile it does nothing, so that the calls can stay in a program for good.
fn nudge(act: fn(&Profiler)) {
    guarded(|| binding::running().iter().for_each(act));
}

fn steer(act: impl FnOnce(Profiler) -> Result<(), sdk::Error>) -> c_int {
    status(|| Ok(binding::running().and_then(act)?))
}

fn status(body: impl FnOnce() -> Result<(), Failure>) -> c_int {
    let panicked = || Err(Failure(INTERNAL, "rocprof had an internal error".into()));
    let Err(Failure(status, message)) = binding::guard::catch(body).unwrap_or_else(panicked) else {
        return 0;
    };
    let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
    let _ = LAST_ERROR.try_with(|last| last.replace(message));
    status
}
