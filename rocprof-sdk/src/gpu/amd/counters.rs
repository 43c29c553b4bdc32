//! Counts dispatches. While the SDK's counting context runs, it serialises every kernel.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rocprof_sdk_sys::rocprofiler::{Config, Context, CounterHooks, Sdk, Setup, abi};

use super::by_request::ByRequest;
use super::current::{self, ProfileNumber};
use super::metrics::{self, Configuration, Gpu, failure};
use super::tool::{self, Tool};
use super::{code, drain, in_flight, refusal, submission};
use crate::Error;
use crate::common::feed::{Dispatched, Feed, Report};
use crate::common::{IdMap, id_map, lock};
use crate::gpu::SERIALISED;
use crate::gpu::counting::{Counting, Job, Origin, Unit};
use crate::options::Options;

/// If no kernel ends for this long, counting is left on instead of being stopped.
const STOP_TIMEOUT: Duration = Duration::from_secs(1);

/// Whether the context runs. It changes only while `USERS` is held.
static IS_ON: AtomicBool = AtomicBool::new(false);
/// How many need counting: the profile while it traces with counters, and each call of `measure`.
static USERS: Mutex<usize> = Mutex::new(0);
static STATE: Mutex<State> = Mutex::new(State {
    counters: None,
    origins: ByRequest::new(),
    running: id_map(),
});

thread_local! {
    /// The dispatch that the SDK is enqueuing on this thread, and its request.
    static ENQUEUING: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
}

struct State {
    counters: Option<Arc<Counters>>,
    /// Saved at launch, because another thread may enqueue the kernel.
    origins: ByRequest<Origin>,
    /// By dispatch id. The completion arrives first, and waits here for the counter values.
    running: IdMap<(Job, Option<(ProfileNumber, Dispatched)>)>,
}

/// Makes the context that a process needs to count dispatches.
pub(super) fn configure(setup: &Setup<'_>) -> Result<Context, rocprof_sdk_sys::Error> {
    let context = setup.context()?;
    setup.count_dispatches::<Hooks>(context)?;
    Ok(context)
}

/// One profile's counting.
#[derive(Debug)]
pub(super) struct Counters {
    tool: &'static Tool,
    context: Context,
    gpus: Vec<Arc<Gpu>>,
    pub(super) counting: Counting,
    has_own: bool,
    is_tracing: AtomicBool,
    timeout: Duration,
    feed: Arc<Feed>,
}

impl Counters {
    /// `None` if the process cannot count, and the profile does not ask it to.
    pub(super) fn open(
        tool: &'static Tool,
        options: &Options,
        feed: &Arc<Feed>,
    ) -> Result<Option<Arc<Self>>, Error> {
        let plan = options.counting.plan()?;
        let Some(context) = tool.counting else {
            let asks = !plan.groups.is_empty() || options.counting.is_measurable;
            return if asks {
                Err(not_configured())
            } else {
                Ok(None)
            };
        };
        let gpus = metrics::gpus(tool)?;
        let units = gpus.iter().map(|gpu| Arc::clone(gpu) as _).collect();
        let (counting, notices) = Counting::new(units, &plan, options)?;
        (notices.into_iter()).for_each(|notice| feed.push(Report::Notice(notice)));
        let counters = Arc::new(Self {
            tool,
            context,
            gpus,
            counting,
            has_own: !plan.groups.is_empty(),
            is_tracing: AtomicBool::new(false),
            timeout: options.finish_timeout.max(STOP_TIMEOUT),
            feed: Arc::clone(feed),
        });
        lock(&STATE).counters = Some(Arc::clone(&counters));
        Ok(Some(counters))
    }

    pub(super) fn set_tracing(&self, is_on: bool) -> Result<(), Error> {
        let is_change = self.has_own && self.is_tracing.load(Relaxed) != is_on;
        if is_change {
            self.set_in_use(is_on)?;
            self.is_tracing.store(is_on, Relaxed);
        }
        Ok(())
    }

    /// Adds a user, or takes one away. Counting is on while it has any.
    pub(super) fn set_in_use(&self, is_on: bool) -> Result<(), Error> {
        let mut users = lock(&USERS);
        if is_on {
            self.switch(true, self.timeout)?;
            self.feed.push(Report::Notice(SERIALISED.into()));
        }
        *users = users.saturating_add_signed(if is_on { 1 } else { -1 });
        // A kernel that outlasts the timeout leaves counting on until the next attempt.
        if *users == 0 && self.switch(false, STOP_TIMEOUT).is_err() {
            let notice = "a long kernel kept counting on, so later kernels were serialised too";
            self.feed.push(Report::Notice(notice.into()));
        }
        Ok(())
    }

    pub(super) fn close(&self) {
        if *lock(&USERS) == 0 && !in_flight::any() {
            let _ = self.switch(false, STOP_TIMEOUT);
        }
        let mut state = lock(&STATE);
        state.origins = ByRequest::new();
        state.counters = None;
    }

    fn switch(&self, is_on: bool, timeout: Duration) -> Result<(), Error> {
        if IS_ON.load(Relaxed) == is_on || tool::is_forked_from_gpu_process() {
            return Ok(());
        }
        let (sdk, context) = (&self.tool.sdk, self.context);
        // On ROCm 6, each switch leaves a barrier that is added to every later kernel. An SDK that
        // miscounts keeps doing so while counting is off, and then could not start again.
        if !is_on && (sdk.version().major == 0 || drain::miscounts(sdk)) {
            let notice = "with this ROCm, kernels stay serialised once any have been counted";
            self.feed.push(Report::Notice(notice.into()));
            return Ok(());
        }
        drain::while_drained(sdk, "counting", timeout, || {
            let switch = if is_on { Sdk::start } else { Sdk::stop };
            switch(sdk, context).map_err(failure)?;
            IS_ON.store(is_on, Relaxed);
            Ok(())
        })
    }
}

pub(super) fn not_configured() -> Error {
    refusal(
        "nothing can be counted now, as rocprofiler-sdk is set up only once in a process: give the \
         first profile counters or `.measurable()`, or set ROCPROF_RS_MEASURABLE=1",
    )
}

/// Call it on the launching thread.
#[inline]
pub(super) fn on_request(request: u64) {
    if IS_ON.load(Relaxed) {
        let mut state = lock(&STATE);
        if let Some(origin) = state.counters.as_ref().map(|it| it.counting.origin()) {
            state.origins.insert(request, origin);
        }
    }
}

#[inline]
pub(super) fn on_enqueue(dispatch: u64, request: u64) {
    if IS_ON.load(Relaxed) {
        ENQUEUING.set((dispatch, request));
    }
}

/// Reports a dispatch that has ended, now or once its values have come.
#[inline]
pub(super) fn report(profile: ProfileNumber, dispatch: Dispatched) {
    if IS_ON.load(Relaxed)
        && let Some((_, waiting)) = lock(&STATE).running.get_mut(&dispatch.id)
    {
        *waiting = Some((profile, dispatch));
    } else {
        current::report_to(profile, Report::Dispatch(dispatch));
    }
}

struct Hooks;

impl CounterHooks for Hooks {
    fn choose(dispatch: &abi::DispatchInfo) -> Option<Config> {
        let request = match ENQUEUING.get() {
            (enqueued, request) if enqueued == dispatch.dispatch_id => request,
            // A paused profile gets no enqueue callback, but `measure` still counts its kernels.
            _ => submission::kernel_packet().ticket.request,
        };
        let mut state = lock(&STATE);
        let Counters { gpus, counting, .. } = &**state.counters.as_ref()?;
        let device = gpus
            .iter()
            .find(|gpu| gpu.id == dispatch.agent_id)?
            .device();
        let saved = state.origins.get(request);
        let origin = saved.map_or_else(|| counting.origin(), Origin::clone);
        let kernel = dispatch.kernel_id;
        let job = counting.choose(&origin, device, kernel, || code::kernel(kernel))?;
        let config = job
            .pass
            .configuration
            .downcast_ref::<Configuration>()?
            .config;
        state.running.insert(dispatch.dispatch_id, (job, None));
        Some(config)
    }

    fn on_values(dispatch: &abi::DispatchInfo, values: &[abi::CounterValue]) {
        let Some((job, waiting)) = lock(&STATE).running.remove(&dispatch.dispatch_id) else {
            return;
        };
        let configuration = job.pass.configuration.downcast_ref::<Configuration>();
        let values = configuration.map(|it| it.arrange(values));
        let counters = job.complete(&values.unwrap_or_default());
        if let Some((profile, dispatch)) = waiting {
            current::report_to(
                profile,
                Report::Dispatch(Dispatched {
                    counters,
                    ..dispatch
                }),
            );
        }
    }
}
