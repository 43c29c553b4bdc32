//! What the owner does for its guests.

use std::ffi::{OsStr, c_void};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use rocprof_profile::model::Loss;
use rocprof_sdk_sys::cuda::nvtx;
use rocprof_sdk_sys::guard;
use rocprof_sdk_sys::rocprofiler::ConfigureArgs;
use smallvec::SmallVec;

use super::sites::lasting_site;
use super::table::{self, Handle, List, Listener, Table, TaskWords, Text, said, verb};
use crate::__private::tool;
use crate::control::{self, Control};
use crate::limits::MAX_ARGUMENTS;
use crate::marker::{Argument, Name, Site, SiteKind, Value};
use crate::options::{Options, Setting};
use crate::recorder::{self, TaskId, Token, Trail};
use crate::{Error, ErrorKind, LiveStatistics, os, startup};

pub(super) const TABLE: Table = Table {
    size: size_of::<Table>(),
    stay_loaded,
    load,
    serve_nvtx,
    accept,
    is_recording,
    site,
    open,
    close,
    push,
    pop,
    mark,
    plot,
    count_misuse,
    begin_task,
    enter_task,
    end_task,
    context,
    enter_context,
    free_context,
    start,
    running,
    control,
};

type Arguments<'a> = List<'a, table::Argument<'a>>;

extern "C" fn stay_loaded() {
    guard::run(os::stay_loaded);
}

extern "C" fn load(wants_registration: bool) {
    guard::run(|| startup::load(wants_registration));
}

extern "C" fn serve_nvtx(client: nvtx::Client) -> bool {
    guard::or(false, || tool::serve_nvtx(client))
}

extern "C" fn accept(invitation: &ConfigureArgs) -> *const c_void {
    guard::or(ptr::null(), || tool::accept(invitation))
}

extern "C" fn is_recording() -> bool {
    guard::or(false, recorder::is_recording)
}

extern "C" fn site(name: Text<'_>, file: Text<'_>, line: u32, kind: u32) -> Handle {
    let find = || lasting_site(name.get(), SiteKind::of_number(kind), file.get(), line);
    guard::or(None, find).map_or(ptr::null_mut(), |site| {
        ptr::from_ref(site).cast_mut().cast()
    })
}

/// # Safety
/// The name's site is null, or came from [`site`]. Each function that takes a name asks the same.
unsafe fn raise_name(name: table::Name<'_>) -> Name<'_> {
    // SAFETY: the caller's promise.
    Name::join(
        unsafe { name.site.cast::<Site>().as_ref() },
        name.text.get(),
    )
}

fn raise<'a>(arguments: List<'a, table::Argument<'a>>) -> SmallVec<[Argument<'a>; MAX_ARGUMENTS]> {
    let raise = |argument: &table::Argument<'a>| Argument {
        name: argument.name.get(),
        value: Value::from_bits(argument.kind, argument.bits, argument.text.get()),
    };
    arguments.get().iter().map(raise).collect()
}

unsafe extern "C" fn open(name: table::Name<'_>, arguments: Arguments<'_>) -> u64 {
    // SAFETY: the caller's promise.
    let open = || recorder::open(unsafe { raise_name(name) }, &raise(arguments));
    guard::or(None, open).map_or(0, Token::get)
}

extern "C" fn close(token: u64) {
    guard::run(|| Token::new(token).into_iter().for_each(recorder::close));
}

extern "C" fn push(name: Option<&Text<'_>>, arguments: Arguments<'_>) {
    guard::run(|| recorder::push(name.map(|name| name.get()), &raise(arguments)));
}

extern "C" fn pop() {
    guard::run(recorder::pop);
}

unsafe extern "C" fn mark(name: table::Name<'_>, arguments: Arguments<'_>) {
    // SAFETY: the caller's promise.
    guard::run(|| recorder::mark(unsafe { raise_name(name) }, &raise(arguments)));
}

unsafe extern "C" fn plot(name: table::Name<'_>, value: f64) {
    // SAFETY: the caller's promise.
    guard::run(|| recorder::plot(unsafe { raise_name(name) }, value));
}

extern "C" fn count_misuse() {
    guard::run(recorder::count_misuse);
}

unsafe extern "C" fn begin_task(
    name: table::Name<'_>,
    arguments: Arguments<'_>,
    task: &mut TaskWords,
) {
    // SAFETY: the caller's promise.
    let begin = || recorder::begin_task(unsafe { raise_name(name) }, &raise(arguments));
    *task = guard::or(None, begin)
        .map(|task| task.to_words())
        .unwrap_or_default();
}

unsafe extern "C" fn enter_task(task: &TaskWords, name: table::Name<'_>, ticks: &mut u64) -> u64 {
    // SAFETY: the caller's promise.
    let enter = || recorder::enter_task(&TaskId::from_words(*task)?, unsafe { raise_name(name) });
    guard::or(None, enter).map_or(0, |(token, start)| {
        *ticks = start.0;
        token.get()
    })
}

extern "C" fn end_task(task: &TaskWords, busy_ticks: i64) {
    if let Some(task) = TaskId::from_words(*task) {
        guard::run(|| recorder::end_task(&task, busy_ticks));
    }
}

/// Null after a panic.
extern "C" fn context() -> Handle {
    guard::or(ptr::null_mut(), || {
        Box::into_raw(Box::new(recorder::trail())).cast()
    })
}

unsafe extern "C" fn enter_context(context: Handle) -> u64 {
    // SAFETY: a guest hands back what `context` gave it.
    let trail = unsafe { context.cast::<Trail>().as_ref() };
    guard::or(None, || recorder::follow(trail?)).map_or(0, Token::get)
}

unsafe extern "C" fn free_context(context: Handle) {
    if !context.is_null() {
        // SAFETY: a guest hands back what `context` gave it, for the last time.
        guard::run(|| drop(unsafe { Box::from_raw(context.cast::<Trail>()) }));
    }
}

extern "C" fn start(settings: List<'_, [List<'_, u8>; 2]>, listener: &Listener<'_>) -> Handle {
    lend(listener, || {
        let mut options = Options::default();
        for [name, value] in settings.get() {
            let name = String::from_utf8_lossy(name.get());
            Setting::named(&name)?.set(&mut options, OsStr::from_bytes(value.get()), &name)?;
        }
        control::start(options)
    })
}

extern "C" fn running(listener: &Listener<'_>) -> Handle {
    lend(listener, control::running)
}

fn lend(listener: &Listener<'_>, get: impl FnOnce() -> Result<Box<dyn Control>, Error>) -> Handle {
    let lent = answer(listener, || {
        let profiler = get()?;
        say_path(listener, profiler.path(), &[]);
        Ok(Box::into_raw(Box::new(profiler)).cast())
    });
    lent.unwrap_or(ptr::null_mut())
}

unsafe extern "C" fn control(profiler: Handle, verb: u32, listener: &Listener<'_>) {
    let profiler = profiler.cast::<Box<dyn Control>>();
    // SAFETY: a guest hands back what `lend` gave it, and not after it has been freed.
    answer(listener, || unsafe {
        if verb != verb::FREE {
            return obey(&**profiler, verb, listener);
        }
        drop(Box::from_raw(profiler));
        Ok(())
    });
}

/// Runs `act`, and tells the guest if it fails or panics.
fn answer<T>(listener: &Listener<'_>, act: impl FnOnce() -> Result<T, Error>) -> Option<T> {
    let panicked = || {
        Err(Error::new(
            ErrorKind::Profile,
            "rocprof has met a fault of its own",
        ))
    };
    let outcome = guard::catch(act).unwrap_or_else(panicked);
    outcome.inspect_err(|error| say_error(listener, error)).ok()
}

fn obey(profiler: &dyn Control, verb: u32, listener: &Listener<'_>) -> Result<(), Error> {
    match verb {
        verb::PAUSE | verb::RESUME => profiler.set_paused(verb == verb::PAUSE),
        verb::STEP => profiler.step(),
        verb::FLUSH => profiler.flush()?,
        verb::STATISTICS => say_statistics(listener, &profiler.statistics()?),
        verb::SAVE => profiler
            .save()?
            .iter()
            .for_each(|path| say_path(listener, path, &[])),
        verb::FINISH => {
            for (path, file) in profiler.finish()?.capture_files() {
                say_path(
                    listener,
                    path,
                    file.map(|file| file.as_raw_fd() as u64).as_slice(),
                );
            }
        }
        verb::DETACH => profiler.detach(),
        verb::ABANDON => profiler.abandon(),
        _ => {
            let message = "the copy of rocprof that was loaded first is too old for this";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    }
    Ok(())
}

fn say_error(listener: &Listener<'_>, error: &Error) {
    listener.say(
        said::ERROR,
        error.to_string().as_bytes(),
        &[error.kind() as u64],
    );
}

fn say_path(listener: &Listener<'_>, path: &Path, descriptor: &[u64]) {
    listener.say(said::PATH, path.as_os_str().as_bytes(), descriptor);
}

fn say_statistics(listener: &Listener<'_>, statistics: &LiveStatistics) {
    for (what, totals) in [
        (said::REGION, &statistics.regions),
        (said::KERNEL, &statistics.kernels),
    ] {
        for total in totals {
            let [time, longest, gpu_time] =
                [total.time, total.longest, total.gpu_time].map(|time| time.as_nanos() as u64);
            listener.say(
                what,
                total.name.as_bytes(),
                &[total.calls, time, longest, total.kernels, gpu_time],
            );
        }
    }
    let losses: Vec<_> = Loss::ALL
        .iter()
        .map(|&loss| statistics.losses[loss])
        .collect();
    listener.say(said::LOSSES, &[], &losses);
}
