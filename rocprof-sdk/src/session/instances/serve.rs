//! What the owner does for its guests.

use std::ffi::{OsStr, c_void};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{mem, ptr};

use rocprof_core::model::{Loss, MemoryAction};
use rocprof_sdk_sys::cuda::nvtx;
use rocprof_sdk_sys::guard;
use rocprof_sdk_sys::kokkos::Callbacks;
use rocprof_sdk_sys::rocprofiler::ConfigureArgs;
use smallvec::SmallVec;

use super::table::{
    self, Handle, List, Listener, MarkerTable, Table, TaskWords, Text, command, part,
};
use crate::buffer::persistent_site;
use crate::common::limits::MAX_ARGUMENTS;
use crate::common::record::TensorMemory;
use crate::marker::{self, Argument, ContextSnapshot, Name, Site, SiteKind, TaskId, Token, Value};
use crate::options::{Options, Setting};
use crate::session::{self, Control, startup, tool};
use crate::{Error, ErrorKind, LiveStatistics, hpc, os, recorder};

pub(super) const TABLE: Table = Table {
    markers: MarkerTable {
        size: size_of::<Table>(),
        stay_loaded,
        load,
        serve_nvtx,
        configure,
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
    },
    start,
    running,
    control,
    tensor_memory,
    kokkos_callbacks,
    openmp_tool,
};

type Arguments<'a> = List<'a, table::Argument<'a>>;

extern "C" fn stay_loaded() {
    guard::run(os::stay_loaded);
}

extern "C" fn load(wants_registration: bool) {
    guard::run(|| startup::load(wants_registration));
}

unsafe extern "C" fn serve_nvtx(client: *const c_void) -> bool {
    // SAFETY: a guest passes its client, which is one pointer.
    tool::serve_nvtx(unsafe { mem::transmute::<*const c_void, nvtx::Client>(client) })
}

unsafe extern "C" fn configure(arguments: *const c_void) -> *const c_void {
    // SAFETY: a guest passes a reference to its arguments.
    tool::configure(unsafe { &*arguments.cast::<ConfigureArgs>() })
}

extern "C" fn kokkos_callbacks() -> &'static Callbacks {
    guard::or(&Callbacks::NONE, hpc::kokkos::callbacks)
}

extern "C" fn openmp_tool() -> Handle {
    guard::or(std::ptr::null_mut(), hpc::openmp::start_result)
}

extern "C" fn is_recording() -> bool {
    guard::or(false, marker::is_recording)
}

extern "C" fn site(name: Text<'_>, file: Text<'_>, line: u32, kind: u32) -> Handle {
    let find = || persistent_site(name.get(), SiteKind::of_number(kind), file.get(), line);
    guard::or(None, find).map_or(ptr::null_mut(), |site| {
        ptr::from_ref(site).cast_mut().cast()
    })
}

/// # Safety
/// The name's site is null, or came from [`site`]. Each function that takes a name asks the same.
unsafe fn read_name(name: table::Name<'_>) -> Name<'_> {
    // SAFETY: the caller's promise.
    Name::join(
        unsafe { name.site.cast::<Site>().as_ref() },
        name.text.get(),
    )
}

fn read_arguments<'a>(
    arguments: List<'a, table::Argument<'a>>,
) -> SmallVec<[Argument<'a>; MAX_ARGUMENTS]> {
    let read = |argument: &table::Argument<'a>| Argument {
        name: argument.name.get(),
        value: Value::from_bits(argument.kind, argument.bits, argument.text.get()),
    };
    arguments.get().iter().map(read).collect()
}

unsafe extern "C" fn open(name: table::Name<'_>, arguments: Arguments<'_>) -> u64 {
    // SAFETY: the caller's promise.
    let open = || marker::open(unsafe { read_name(name) }, &read_arguments(arguments));
    guard::or(None, open).map_or(0, Token::get)
}

extern "C" fn close(token: u64) {
    guard::run(|| Token::new(token).into_iter().for_each(marker::close));
}

extern "C" fn push(name: Option<&Text<'_>>, arguments: Arguments<'_>) {
    guard::run(|| marker::push(name.map(|name| name.get()), &read_arguments(arguments)));
}

extern "C" fn pop() {
    guard::run(marker::pop);
}

unsafe extern "C" fn mark(name: table::Name<'_>, arguments: Arguments<'_>) {
    // SAFETY: the caller's promise.
    guard::run(|| marker::mark(unsafe { read_name(name) }, &read_arguments(arguments)));
}

unsafe extern "C" fn plot(name: table::Name<'_>, value: f64) {
    // SAFETY: the caller's promise.
    guard::run(|| marker::plot(unsafe { read_name(name) }, value));
}

extern "C" fn count_misuse() {
    guard::run(marker::count_misuse);
}

unsafe extern "C" fn begin_task(
    name: table::Name<'_>,
    arguments: Arguments<'_>,
    task: &mut TaskWords,
) {
    // SAFETY: the caller's promise.
    let begin = || marker::begin_task(unsafe { read_name(name) }, &read_arguments(arguments));
    *task = guard::or(None, begin)
        .map(|task| task.to_words())
        .unwrap_or_default();
}

unsafe extern "C" fn enter_task(task: &TaskWords, name: table::Name<'_>, ticks: &mut u64) -> u64 {
    // SAFETY: the caller's promise.
    let enter = || marker::enter_task(&TaskId::from_words(*task)?, unsafe { read_name(name) });
    guard::or(None, enter).map_or(0, |(token, start)| {
        *ticks = start.0;
        token.get()
    })
}

extern "C" fn end_task(task: &TaskWords, busy_ticks: i64) {
    if let Some(task) = TaskId::from_words(*task) {
        guard::run(|| marker::end_task(&task, busy_ticks));
    }
}

/// Null after a panic.
extern "C" fn context() -> Handle {
    guard::or(ptr::null_mut(), || {
        Box::into_raw(Box::new(marker::context())).cast()
    })
}

unsafe extern "C" fn enter_context(context: Handle) -> u64 {
    // SAFETY: a guest hands back what `context` gave it.
    let context = unsafe { context.cast::<ContextSnapshot>().as_ref() };
    guard::or(None, || marker::enter_context(context?)).map_or(0, Token::get)
}

unsafe extern "C" fn free_context(context: Handle) {
    if !context.is_null() {
        // SAFETY: a guest hands back what `context` gave it, for the last time.
        guard::run(|| drop(unsafe { Box::from_raw(context.cast::<ContextSnapshot>()) }));
    }
}

extern "C" fn tensor_memory(action: u32, device: u32, words: &[u64; 4]) {
    if let Some(&action) = MemoryAction::ALL.get(action as usize) {
        guard::run(|| recorder::tensor_memory(TensorMemory::from_words(action, device, *words)));
    }
}

extern "C" fn start(settings: List<'_, [List<'_, u8>; 2]>, listener: &Listener<'_>) -> Handle {
    into_handle(listener, || {
        let mut options = Options::default();
        for [name, value] in settings.get() {
            let name = String::from_utf8_lossy(name.get());
            Setting::named(&name)?.set(&mut options, OsStr::from_bytes(value.get()), &name)?;
        }
        session::start(options)
    })
}

extern "C" fn running(listener: &Listener<'_>) -> Handle {
    into_handle(listener, session::running)
}

fn into_handle(
    listener: &Listener<'_>,
    get: impl FnOnce() -> Result<Box<dyn Control>, Error>,
) -> Handle {
    let handle = answer(listener, || {
        let profiler = get()?;
        reply_path(listener, profiler.path(), &[]);
        Ok(Box::into_raw(Box::new(profiler)).cast())
    });
    handle.unwrap_or(ptr::null_mut())
}

unsafe extern "C" fn control(profiler: Handle, command: u32, listener: &Listener<'_>) {
    let profiler = profiler.cast::<Box<dyn Control>>();
    // SAFETY: a guest hands back what `into_handle` gave it, and not after it has been freed.
    answer(listener, || unsafe {
        if command != command::FREE {
            return execute(&**profiler, command, listener);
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
            "rocprof had an internal error",
        ))
    };
    let outcome = guard::catch(act).unwrap_or_else(panicked);
    outcome
        .inspect_err(|error| reply_error(listener, error))
        .ok()
}

fn execute(profiler: &dyn Control, command: u32, listener: &Listener<'_>) -> Result<(), Error> {
    match command {
        command::PAUSE | command::RESUME => profiler.set_paused(command == command::PAUSE),
        command::STEP => profiler.step(),
        command::FLUSH => profiler.flush()?,
        command::STATISTICS => reply_statistics(listener, &profiler.statistics()?),
        command::SAVE => profiler
            .save()?
            .iter()
            .for_each(|path| reply_path(listener, path, &[])),
        command::FINISH => {
            for (path, file) in profiler.finish()?.capture_files() {
                reply_path(
                    listener,
                    path,
                    file.map(|file| file.as_raw_fd() as u64).as_slice(),
                );
            }
        }
        command::DETACH => profiler.detach(),
        command::ABANDON => profiler.abandon(),
        _ => {
            let message = "the instance of rocprof that was loaded first is too old for this";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    }
    Ok(())
}

fn reply_error(listener: &Listener<'_>, error: &Error) {
    listener.reply(
        part::ERROR,
        error.to_string().as_bytes(),
        &[error.kind() as u64],
    );
}

fn reply_path(listener: &Listener<'_>, path: &Path, descriptor: &[u64]) {
    listener.reply(part::PATH, path.as_os_str().as_bytes(), descriptor);
}

fn reply_statistics(listener: &Listener<'_>, statistics: &LiveStatistics) {
    for (kind, totals) in [
        (part::REGION, &statistics.regions),
        (part::KERNEL, &statistics.kernels),
    ] {
        for total in totals {
            let [time, longest, gpu_time] =
                [total.time, total.longest, total.gpu_time].map(|time| time.as_nanos() as u64);
            listener.reply(
                kind,
                total.name.as_bytes(),
                &[total.calls, time, longest, total.kernels, gpu_time],
            );
        }
    }
    for path in &statistics.paths {
        let totals = [path.kernels, path.gpu_time.as_nanos() as u64];
        listener.reply(part::REGION_PATH, path.path.as_bytes(), &totals);
        for (kind, times) in [(part::HOST_TIMES, &path.host), (part::GPU_TIMES, &path.gpu)] {
            listener.reply(kind, &[], &Vec::from_iter(times.to_words()));
        }
    }
    if statistics.is_recording {
        listener.reply(part::RECORDING, &[], &[]);
    }
    let losses: Vec<_> = Loss::ALL
        .iter()
        .map(|&loss| statistics.losses[loss])
        .collect();
    listener.reply(part::LOSSES, &[], &losses);
}
