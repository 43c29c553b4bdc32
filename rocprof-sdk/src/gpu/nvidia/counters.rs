//! Counts kernels: the range profiler runs from the entry of a launch to its exit.

use std::cell::RefCell;
use std::ffi::CStr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};

use once_cell::sync::OnceCell;
use rocprof_profile::counters::Plan;
use rocprof_profile::model::LaunchKind;
use rocprof_sdk_sys::cuda::{
    self, Activity, ActivityKind, ApiCall, Cupti, Extent, KernelLaunch, MetricSet, RangeProfiler,
};

use super::calls::unheard;
use super::counted::Wanted;
use super::metrics::{self, failure};
use super::{kernels, records};
use crate::counting::{self, Counting, Job, Pass};
use crate::error::tell;
use crate::gpu::{Feed, Report, SERIALISED};
use crate::options::Options;
use crate::sync::lock;
use crate::{Error, ErrorKind};

/// Whether launches have anything to do here.
static IS_ON: AtomicBool = AtomicBool::new(false);
/// Held for the whole of a launch, or the range profiler would count another thread's kernel.
static HARDWARE: Mutex<Hardware> = Mutex::new(Hardware {
    counters: None,
    profilers: Vec::new(),
});

thread_local! {
    static LAUNCH: RefCell<Option<Launch>> = const { RefCell::new(None) };
}

/// What `measure` calls a graph, which is counted as a whole.
const GRAPH: &CStr = c"(graph)";

/// The handle of a CUDA context.
type Context = usize;

/// One profile's counting.
#[derive(Debug)]
pub(super) struct Counters {
    cupti: &'static Cupti,
    feed: Arc<Feed>,
    options: Options,
    plan: Plan,
    counting: OnceCell<Result<Counting, Error>>,
    /// The calls of `measure` under way, and one more if the profile has counters of its own.
    users: AtomicUsize,
    is_tracing: AtomicBool,
    launches: AtomicU64,
}

struct Hardware {
    counters: Option<Arc<Counters>>,
    /// Each with the pass that it is set up for.
    profilers: Vec<(Context, Arc<Pass>, RangeProfiler)>,
}

struct Launch {
    hardware: MutexGuard<'static, Hardware>,
    job: Option<Job>,
}

impl Counters {
    pub(super) fn open(
        cupti: &'static Cupti,
        options: &Options,
        feed: &Arc<Feed>,
    ) -> Result<Arc<Self>, Error> {
        if !options.counting.device_counters.is_empty() {
            let message = "device_counters can be sampled only on AMD's GPUs";
            return Err(Error::new(ErrorKind::Gpu, message));
        }
        let plan = options.counting.plan()?;
        let has_own = !plan.groups.is_empty();
        let counters = Arc::new(Self {
            cupti,
            feed: Arc::clone(feed),
            options: options.clone(),
            plan,
            counting: OnceCell::new(),
            users: AtomicUsize::new(has_own.into()),
            is_tracing: AtomicBool::new(false),
            launches: AtomicU64::new(0),
        });
        if has_own && !options.counting.is_at_load {
            counters.counting()?;
        }
        lock(&HARDWARE).counters = Some(Arc::clone(&counters));
        IS_ON.store(has_own, SeqCst);
        Ok(counters)
    }

    /// The first call starts the driver.
    pub(super) fn counting(&self) -> Result<&Counting, Error> {
        let counting = self.counting.get_or_init(|| {
            let units = metrics::units(self.cupti)?;
            let (counting, notices) = Counting::new(units, &self.plan, &self.options)?;
            notices.iter().for_each(|notice| self.notice(notice));
            Ok(counting)
        });
        counting.as_ref().map_err(Error::clone)
    }

    pub(super) fn set_measuring(&self, is_on: bool) {
        let _hardware = lock(&HARDWARE);
        let users = self
            .users
            .load(SeqCst)
            .saturating_add_signed(if is_on { 1 } else { -1 });
        self.users.store(users, SeqCst);
        IS_ON.store(users > 0, SeqCst);
    }

    /// Changes what CUPTI records, at a moment when no launch is being counted.
    pub(super) fn set_tracing<T>(&self, is_on: bool, change: impl FnOnce() -> T) -> T {
        let _hardware = IS_ON.load(SeqCst).then(|| lock(&HARDWARE));
        self.is_tracing.store(is_on, SeqCst);
        change()
    }

    pub(super) fn close(&self) {
        IS_ON.store(false, SeqCst);
        let mut hardware = lock(&HARDWARE);
        hardware.counters = None;
        unheard(|| hardware.profilers.clear());
    }

    /// Starts counting a launch, if it is one that is to be counted.
    fn begin(&self, hardware: &mut Hardware, call: &ApiCall<'_>, kind: LaunchKind) -> Option<Job> {
        let counting = self.counting().map_err(|error| self.give_up(&error)).ok()?;
        let (extent, symbol) = match kind {
            LaunchKind::Graph if counting::is_within_measure() => (Extent::Everything, GRAPH),
            LaunchKind::Graph => {
                self.notice(UNCOUNTED_GRAPHS);
                return None;
            }
            _ if KernelLaunch::of(self.cupti, call)?.may_be_captured() => return None,
            _ => (Extent::Kernel, call.symbol()),
        };
        let (kernel, id) = (
            kernels::launched(symbol),
            self.launches.fetch_add(1, SeqCst) + 1,
        );
        let device = cuda::current_device()?;
        let job = counting.choose(&counting.origin(), device, kernel, || kernels::get(kernel))?;
        if let Err(error) = hardware.start(self, call.context(), &job.pass, extent) {
            let _ = self.trace_as(Some(ActivityKind::Kernels));
            self.fail(job, error);
            return None;
        }
        let wanted = match extent {
            Extent::Kernel => Wanted::Kernel { kernel, id },
            Extent::Everything => {
                self.notice("the kernels of a measured graph may have no duration");
                let cuptis_kernel = kernels::launched(c"WaitNs");
                Wanted::Graph { cuptis_kernel }
            }
        };
        records::expect_counters(call.correlation(), wanted);
        Some(job)
    }

    /// Changes how kernels are traced, if the profile traces them at all.
    fn trace_as(&self, wanted: Option<ActivityKind>) -> Result<(), cuda::Error> {
        if !self.is_tracing.load(SeqCst) {
            return Ok(());
        }
        let kinds = [ActivityKind::Kernels, ActivityKind::SerialKernels];
        let mut others = kinds.into_iter().filter(|&kind| Some(kind) != wanted);
        others.try_for_each(|kind| self.cupti.record(kind, false))?;
        wanted.map_or(Ok(()), |kind| self.cupti.record(kind, true))
    }

    /// Stands in for the record of a kernel that was not traced.
    fn describe(&self, call: &ApiCall<'_>) {
        if self.is_tracing.load(SeqCst)
            && call.succeeded() == Some(true)
            && let Some(launch) = KernelLaunch::of(self.cupti, call)
        {
            let kernel = unheard(|| launch.describe());
            records::translate(&mut [Activity::Kernel(kernel)].into_iter());
        }
    }

    fn fail(&self, job: Job, error: Error) {
        self.notice(&format!("some kernels were not counted: {error}"));
        job.fail(error);
    }

    /// A profile that starts at load learns only now that its counters cannot be had.
    fn give_up(&self, error: &Error) {
        if IS_ON.swap(false, SeqCst) {
            tell(format_args!(
                "{error}. The program runs on without counters"
            ));
            self.notice(&format!("nothing was counted: {error}"));
        }
    }

    fn notice(&self, notice: &str) {
        self.feed.push(Report::Notice(notice.to_owned()));
    }
}

impl Hardware {
    fn profiler(&mut self, context: Context, pass: &Arc<Pass>) -> Option<&mut RangeProfiler> {
        let mut profilers = self.profilers.iter_mut();
        let found = profilers.find(|it| it.0 == context && Arc::ptr_eq(&it.1, pass));
        found.map(|(.., profiler)| profiler)
    }

    fn start(
        &mut self,
        counters: &Counters,
        context: Context,
        pass: &Arc<Pass>,
        extent: Extent,
    ) -> Result<(), Error> {
        let Some(set) = pass.configuration.downcast_ref::<MetricSet>() else {
            return Ok(());
        };
        if extent == Extent::Everything && is_replayed(pass) {
            let message = "a metric needs several passes, and CUPTI replays no graph: measure its \
                kernels outside the graph";
            return Err(Error::new(ErrorKind::Gpu, message));
        }
        // Tracing without serialising adds instructions to a kernel, which would be counted.
        let tracing = (!is_replayed(pass)).then_some(ActivityKind::SerialKernels);
        counters.trace_as(tracing).map_err(failure)?;
        if (self.profiler(context, pass)).is_none_or(|it| it.extent() != extent) {
            self.profilers.retain(|(known, ..)| *known != context);
            let profiler =
                RangeProfiler::new(counters.cupti, context, set, extent).map_err(failure)?;
            self.profilers.push((context, Arc::clone(pass), profiler));
            counters.notice(SERIALISED);
            if is_replayed(pass) {
                counters.notice(REPLAYED);
            }
        }
        self.profiler(context, pass)
            .map_or(Ok(()), |it| it.start(set).map_err(failure))
    }

    fn stop(&mut self, context: Context, pass: &Arc<Pass>) -> Result<Vec<f64>, Error> {
        let both = self
            .profiler(context, pass)
            .zip(pass.configuration.downcast_ref());
        let values = both.map_or(Ok(None), |(profiler, set)| profiler.stop(set));
        let astray = || Error::new(ErrorKind::Gpu, "a launch ran no kernel, or several");
        values.map_err(failure)?.ok_or_else(astray)
    }
}

/// Such a kernel must not be traced. Its record has no times, and just after a copy within the GPU
/// it points to that copy's, on which CUPTI 13.0 crashes.
fn is_replayed(pass: &Pass) -> bool {
    (pass.configuration.downcast_ref()).is_some_and(|set: &MetricSet| set.passes() > 1)
}

const UNCOUNTED_GRAPHS: &str = "kernels in graphs are not counted on NVIDIA's GPUs: `measure` \
    counts a graph as a whole";
const REPLAYED: &str = "some counters need several passes, for which CUPTI ran their kernels \
    repeatedly and restored the GPU's memory in between: those dispatches have no duration";

/// Call it on the entry of every launch, and [`end_launch`] on its exit.
#[inline]
pub(super) fn begin_launch(call: &ApiCall<'_>, kind: LaunchKind) {
    // A copy may wait long for the GPU, and launches no kernel that would be counted.
    if IS_ON.load(SeqCst) && kind != LaunchKind::Transfer {
        let mut hardware = lock(&HARDWARE);
        let counters = hardware.counters.clone();
        let job = counters.and_then(|it| unheard(|| it.begin(&mut hardware, call, kind)));
        let _ = LAUNCH.try_with(|launch| launch.replace(Some(Launch { hardware, job })));
    }
}

#[inline]
pub(super) fn end_launch(call: &ApiCall<'_>) {
    if LAUNCH.try_with(|launch| launch.borrow().is_some()) == Ok(true) {
        end_counted_launch(call);
    }
}

#[cold]
fn end_counted_launch(call: &ApiCall<'_>) {
    let Some(Launch {
        mut hardware,
        job: Some(job),
    }) = LAUNCH.take()
    else {
        return;
    };
    let Some(counters) = hardware.counters.clone() else {
        return;
    };
    let values = unheard(|| hardware.stop(call.context(), &job.pass));
    if is_replayed(&job.pass) {
        counters.describe(call);
    }
    let readings = match values {
        Ok(values) => job.complete(&values),
        Err(error) => {
            counters.fail(job, error);
            Vec::new()
        }
    };
    records::counted(call.correlation(), readings);
    if let Err(error) = counters.trace_as(Some(ActivityKind::Kernels)) {
        counters.notice(&format!("kernels may be missing: {error}"));
    }
}

pub(super) fn forget_context(context: Context) {
    unheard(|| lock(&HARDWARE).profilers.retain(|it| it.0 != context));
}
