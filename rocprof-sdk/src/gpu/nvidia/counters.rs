//! Counts kernels: the range profiler runs from the entry of a launch to its exit.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use rocprof_core::model::LaunchKind;
use rocprof_profile::counters::Plan;
use rocprof_sdk_sys::cuda::{
    self, Activity, ActivityKind, ApiCall, Context, Cupti, KernelLaunch, MetricSet, RangeProfiler,
    RangeScope,
};

use super::calls::untraced;
use super::counter_join::ExpectedRecords;
use super::metrics::{self, failure};
use super::{detaching, kernels, records};
use crate::common::feed::{Feed, Report};
use crate::common::lock;
use crate::gpu::SERIALISED;
use crate::gpu::counting::{self, Counting, Job, Pass};
use crate::options::Options;
use crate::os::warn;
use crate::{Error, ErrorKind};

/// Whether any launch may need counting.
static IS_ON: AtomicBool = AtomicBool::new(false);
/// Held for the whole of a launch, or the range profiler would count another thread's kernel.
static STATE: Mutex<State> = Mutex::new(State {
    counters: None,
    profilers: Vec::new(),
});
/// How many launches are under way that began while nothing was counted, and so do not hold `STATE`.
static UNLOCKED_LAUNCHES: AtomicUsize = AtomicUsize::new(0);
/// How long `measure` waits for those. One may be blocked by a full queue.
const LONGEST_LAUNCH: Duration = Duration::from_millis(200);

thread_local! {
    static LAUNCH: RefCell<Option<Launch>> = const { RefCell::new(None) };
    static IS_UNLOCKED: Cell<bool> = const { Cell::new(false) };
}

/// The kernel name under which `measure` reports a graph, which is counted as a whole.
const GRAPH: &CStr = c"(graph)";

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

struct State {
    counters: Option<Arc<Counters>>,
    /// Each context's range profiler, with the pass that it is set up for.
    profilers: Vec<(Context, Arc<Pass>, RangeProfiler)>,
}

struct Launch {
    state: MutexGuard<'static, State>,
    job: Option<Job>,
}

impl Counters {
    pub(super) fn new(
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
        Ok(Arc::new(Self {
            cupti,
            feed: Arc::clone(feed),
            options: options.clone(),
            plan,
            counting: OnceCell::new(),
            users: AtomicUsize::new(has_own.into()),
            is_tracing: AtomicBool::new(false),
            launches: AtomicU64::new(0),
        }))
    }

    pub(super) fn has_own(&self) -> bool {
        !self.plan.groups.is_empty()
    }

    /// Has launches counted from now on.
    pub(super) fn start(self: &Arc<Self>) -> Result<(), Error> {
        if self.has_own() {
            detaching::forbid(COUNTS);
            if !self.options.counting.is_at_load {
                self.counting()?;
            }
        }
        lock(&STATE).counters = Some(Arc::clone(self));
        IS_ON.store(self.has_own(), SeqCst);
        Ok(())
    }

    /// The first call starts the driver.
    pub(super) fn counting(&self) -> Result<&Counting, Error> {
        let counting = self.counting.get_or_init(|| {
            detaching::forbid(COUNTS);
            let units = metrics::units(self.cupti)?;
            let (counting, notices) = Counting::new(units, &self.plan, &self.options)?;
            notices.iter().for_each(|notice| self.notice(notice));
            Ok(counting)
        });
        counting.as_ref().map_err(Error::clone)
    }

    pub(super) fn set_measuring(&self, is_on: bool) {
        let _state = lock(&STATE);
        let users = self
            .users
            .load(SeqCst)
            .saturating_add_signed(if is_on { 1 } else { -1 });
        self.users.store(users, SeqCst);
        IS_ON.store(users > 0, SeqCst);
        let deadline = Instant::now() + LONGEST_LAUNCH;
        while is_on && UNLOCKED_LAUNCHES.load(SeqCst) > 0 && Instant::now() < deadline {
            thread::yield_now();
        }
    }

    /// Changes what CUPTI records, at a moment when no launch is being counted.
    pub(super) fn set_tracing<T>(&self, is_on: bool, change: impl FnOnce() -> T) -> T {
        let _state = IS_ON.load(SeqCst).then(|| lock(&STATE));
        self.is_tracing.store(is_on, SeqCst);
        change()
    }

    pub(super) fn close(&self) {
        IS_ON.store(false, SeqCst);
        let mut state = lock(&STATE);
        state.counters = None;
        untraced(|| state.profilers.clear());
    }

    /// Starts counting a launch, if it is one that is to be counted.
    fn begin(&self, state: &mut State, call: &ApiCall<'_>, kind: LaunchKind) -> Option<Job> {
        let counting = self.counting().map_err(|error| self.disable(&error)).ok()?;
        let (scope, symbol) = match kind {
            LaunchKind::Graph if counting::is_within_measure() => (RangeScope::Everything, GRAPH),
            LaunchKind::Graph => {
                self.notice(UNCOUNTED_GRAPHS);
                return None;
            }
            _ if KernelLaunch::of(call)?.may_be_captured() => return None,
            _ => (RangeScope::Kernel, call.symbol()),
        };
        let (kernel, id) = (
            kernels::launched(symbol),
            self.launches.fetch_add(1, SeqCst) + 1,
        );
        let device = cuda::current_device()?;
        let job = counting.choose(&counting.origin(), device, kernel, || kernels::get(kernel))?;
        if let Err(error) = state.start(self, call, &job.pass, scope) {
            let _ = self.set_kernel_activity(Some(ActivityKind::Kernels));
            self.fail(job, error);
            return None;
        }
        let expected = match scope {
            RangeScope::Kernel => ExpectedRecords::Kernel { kernel, id },
            RangeScope::Everything => {
                self.notice("the kernels of a measured graph may have no duration");
                let cupti_kernel = kernels::launched(c"WaitNs");
                ExpectedRecords::Graph { cupti_kernel }
            }
        };
        records::expect_counters(call.correlation(), expected);
        Some(job)
    }

    /// Changes how kernels are traced, if the profile traces them at all.
    fn set_kernel_activity(
        &self,
        expected: Option<ActivityKind>,
    ) -> Result<(), rocprof_sdk_sys::Error> {
        if !self.is_tracing.load(SeqCst) {
            return Ok(());
        }
        let kinds = [ActivityKind::Kernels, ActivityKind::SerialKernels];
        let mut others = kinds.into_iter().filter(|&kind| Some(kind) != expected);
        others.try_for_each(|kind| self.cupti.set_activity(kind, false))?;
        expected.map_or(Ok(()), |kind| self.cupti.set_activity(kind, true))
    }

    /// Reports a replayed kernel, which has no activity record, from its launch's parameters.
    fn report_replayed(&self, call: &ApiCall<'_>) {
        if self.is_tracing.load(SeqCst)
            && call.succeeded() == Some(true)
            && let Some(launch) = KernelLaunch::of(call)
        {
            let kernel = untraced(|| launch.describe());
            records::translate(&mut [Activity::Kernel(kernel)].into_iter());
        }
    }

    fn fail(&self, job: Job, error: Error) {
        self.notice(&format!("some kernels were not counted: {error}"));
        job.fail(error);
    }

    /// A profile that starts at load cannot check its counters until the first launch.
    fn disable(&self, error: &Error) {
        if IS_ON.swap(false, SeqCst) {
            warn(format_args!(
                "{error}. The program runs on without counters"
            ));
            self.notice(&format!("nothing was counted: {error}"));
        }
    }

    fn notice(&self, notice: &str) {
        self.feed.push(Report::Notice(notice.to_owned()));
    }
}

impl State {
    fn profiler(&mut self, context: Context, pass: &Arc<Pass>) -> Option<&mut RangeProfiler> {
        let mut profilers = self.profilers.iter_mut();
        let found = profilers.find(|it| it.0 == context && Arc::ptr_eq(&it.1, pass));
        found.map(|(.., profiler)| profiler)
    }

    fn start(
        &mut self,
        counters: &Counters,
        call: &ApiCall<'_>,
        pass: &Arc<Pass>,
        scope: RangeScope,
    ) -> Result<(), Error> {
        let (context, Some(set)) = (call.context(), metric_set(pass)) else {
            return Ok(());
        };
        if scope == RangeScope::Everything && is_replayed(pass) {
            let message = "a metric needs several passes, and CUPTI replays no graph: measure its \
                kernels outside the graph";
            return Err(Error::new(ErrorKind::Gpu, message));
        }
        // Concurrent tracing adds instructions to a kernel, which would be counted.
        let tracing = (!is_replayed(pass)).then_some(ActivityKind::SerialKernels);
        counters.set_kernel_activity(tracing).map_err(failure)?;
        if (self.profiler(context, pass)).is_none_or(|it| it.scope() != scope) {
            self.profilers.retain(|(known, ..)| *known != context);
            #[allow(unsafe_code)]
            // SAFETY: the context is the call's. `forget_context` drops the profiler before the
            // context is destroyed, and `close` does before that callback is disabled.
            let profiler = unsafe { RangeProfiler::new(counters.cupti, context, set, scope) };
            (self.profilers).push((context, Arc::clone(pass), profiler.map_err(failure)?));
            counters.notice(SERIALISED);
            if is_replayed(pass) {
                counters.notice(REPLAYED);
            }
        }
        self.profiler(context, pass)
            .map_or(Ok(()), |it| it.start().map_err(failure))
    }

    fn stop(&mut self, context: Context, pass: &Arc<Pass>) -> Result<Vec<f64>, Error> {
        let values = (self.profiler(context, pass)).map_or(Ok(None), RangeProfiler::stop);
        let not_one_kernel = || Error::new(ErrorKind::Gpu, "a launch ran no kernel, or several");
        values.map_err(failure)?.ok_or_else(not_one_kernel)
    }
}

/// A replayed kernel must not be traced. Its record has no times, and CUPTI 13.0 crashes on it if
/// it follows a device-to-device copy.
fn is_replayed(pass: &Pass) -> bool {
    metric_set(pass).is_some_and(|set| set.passes() > 1)
}

fn metric_set(pass: &Pass) -> Option<&Arc<MetricSet>> {
    pass.configuration.downcast_ref()
}

const COUNTS: &str = "it reads counters";
const UNCOUNTED_GRAPHS: &str = "kernels in graphs are not counted on NVIDIA's GPUs: `measure` \
    counts a graph as a whole";
const REPLAYED: &str = "some counters need several passes, for which CUPTI ran their kernels \
    repeatedly and restored the GPU's memory in between: those dispatches have no duration";

/// Call it on the entry of every launch, and [`end_launch`] on its exit.
#[inline]
pub(super) fn begin_launch(call: &ApiCall<'_>, kind: LaunchKind) {
    // A copy may wait long for the GPU, and launches no kernel that would be counted.
    if kind == LaunchKind::Transfer {
        return;
    }
    if !IS_UNLOCKED.replace(true) {
        UNLOCKED_LAUNCHES.fetch_add(1, SeqCst);
    }
    if IS_ON.load(SeqCst) {
        end_unlocked_launch();
        let mut state = lock(&STATE);
        let counters = state.counters.clone();
        let job = counters.and_then(|it| untraced(|| it.begin(&mut state, call, kind)));
        let _ = LAUNCH.try_with(|launch| launch.replace(Some(Launch { state, job })));
    }
}

#[inline]
fn end_unlocked_launch() {
    if IS_UNLOCKED.take() {
        UNLOCKED_LAUNCHES.fetch_sub(1, SeqCst);
    }
}

#[inline]
pub(super) fn end_launch(call: &ApiCall<'_>) {
    end_unlocked_launch();
    if LAUNCH.try_with(|launch| launch.borrow().is_some()) == Ok(true) {
        end_counted_launch(call);
    }
}

#[cold]
fn end_counted_launch(call: &ApiCall<'_>) {
    let Some(Launch {
        mut state,
        job: Some(job),
    }) = LAUNCH.take()
    else {
        return;
    };
    let Some(counters) = state.counters.clone() else {
        return;
    };
    let values = untraced(|| state.stop(call.context(), &job.pass));
    if is_replayed(&job.pass) {
        counters.report_replayed(call);
    }
    let readings = match values {
        Ok(values) => job.complete(&values),
        Err(error) => {
            counters.fail(job, error);
            Vec::new()
        }
    };
    records::add_readings(call.correlation(), readings);
    if let Err(error) = counters.set_kernel_activity(Some(ActivityKind::Kernels)) {
        counters.notice(&format!("kernels may be missing: {error}"));
    }
}

pub(super) fn forget_context(context: Context) {
    untraced(|| lock(&STATE).profilers.retain(|it| it.0 != context));
}
