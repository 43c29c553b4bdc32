//! The back end for NVIDIA's GPUs, on CUPTI.
//!
//! A driver callback on the launching thread records the launch's region under the call's
//! correlation id ([`calls`]). The activity record of its work has the same id ([`records`]). A
//! profile holds CUPTI's only subscription just while it runs.

mod agents;
mod calls;
mod counter_join;
mod counters;
mod deferred;
mod doctor;
mod kernels;
mod locate;
mod metrics;
mod records;
mod sampling;
mod waits;

use std::sync::{Arc, Mutex, Once};

use rocprof_core::model::{Agent, Kernel, Operation, Timestamp};
use rocprof_sdk_sys::cuda::{
    self, Activity, ActivityKind, Api, ApiCall, BufferLimits, Cupti, Driver, Resource,
    Subscription, nvtx,
};

use self::counters::Counters;
pub(crate) use self::deferred::{is_deferring, stop_deferring};
use self::locate::Found;
use super::started::RangeId;
use super::{Backend, Opened, Vendor, markers};
use crate::common::feed::{Feed, Report};
use crate::common::{IdResolver, lock};
use crate::gpu::counting::Counting;
use crate::gpu::hooks;
use crate::options::{Domain, Gpu, Options};
use crate::os::{self, clock};
use crate::recorder::RangeDomain;
use crate::{Error, ErrorKind};

pub(super) const VENDOR: Vendor = Vendor {
    choice: Gpu::Nvidia,
    register,
    open,
    diagnose: doctor::diagnose,
    counters: metrics::list,
    inject: |tool| TOOL_VARIABLES.map(|name| (name, tool.into())).into(),
};

/// The driver loads the library that the first names, and each copy of NVTX the second's.
const TOOL_VARIABLES: [&str; 2] = ["CUDA_INJECTION64_PATH", nvtx::TOOL_VARIABLE];

/// An upper bound on the difference between the markers' clock and CUPTI's.
const CLOCK_MARGIN_NANOS: u64 = 100_000;

const BUFFER_LIMITS: BufferLimits = BufferLimits {
    // 1,200 kernels. Below 64 KiB, requesting buffers shows in the cost of a launch.
    bytes: 256 << 10,
    in_use: 1024,
    // A new buffer costs the launching thread a page fault for every page.
    spare: 16,
};

#[derive(Debug)]
struct Listener;

impl cuda::Listener for Listener {
    fn on_call(&self, call: &ApiCall<'_>) {
        calls::on_call(call);
    }

    fn on_resource(&self, resource: Resource<'_>) {
        calls::on_resource(resource);
    }

    fn on_nvtx(&self, event: nvtx::Event<'_>) {
        on_nvtx(event);
    }

    fn on_activities(&self, activities: &mut dyn Iterator<Item = Activity<'_>>) {
        records::translate(activities);
    }

    fn on_dropped(&self, count: usize) {
        records::with_feed(|feed| feed.count_dropped(count as u64));
    }
}

pub(crate) fn on_nvtx(event: nvtx::Event<'_>) {
    match event {
        nvtx::Event::Push(text, domain) => markers::push(RangeDomain::Nvtx(domain), text),
        nvtx::Event::Pop(domain) => markers::pop(RangeDomain::Nvtx(domain)),
        nvtx::Event::Mark(text) => markers::mark(text),
        nvtx::Event::Start(text, range) => markers::start(RangeId::Nvtx(range), text),
        nvtx::Event::End(range) => markers::stop(RangeId::Nvtx(range)),
        nvtx::Event::ThreadName(name, tid) if tid == os::thread_id() => markers::name_thread(name),
        _ => {}
    }
}

#[derive(Debug)]
struct Tracing {
    cupti: &'static Cupti,
    driver: Driver,
    /// `None` once the profile has ended.
    subscription: Mutex<Option<Subscription>>,
    activities: Vec<ActivityKind>,
    counters: Arc<Counters>,
    feed: Arc<Feed>,
    start: Timestamp,
}

/// CUPTI can start at any time. But a library looks for NVTX's tool only at its first marker.
fn register(options: &Options) -> Result<(), Error> {
    if options.domains.contains(&Domain::Markers)
        && let Found::Tracer(_, cupti) = locate::find()?
    {
        make_nvtx_tool(cupti);
    }
    Ok(())
}

fn make_nvtx_tool(cupti: &Cupti) {
    os::add_variable(nvtx::TOOL_VARIABLE, cupti.path().as_os_str());
}

fn open(options: &Options, feed: &Arc<Feed>) -> Result<Opened, Error> {
    deferred::open(options, feed).map_or_else(|| open_now(options, feed), Ok)
}

fn open_now(options: &Options, feed: &Arc<Feed>) -> Result<Opened, Error> {
    let (driver, cupti) = match locate::find()? {
        Found::Tracer(driver, cupti) => (driver, cupti),
        Found::Nothing(reason) => return Ok(Opened::Absent(reason)),
    };
    let subscription = cupti.subscribe(boot_nanos).map_err(failure)?;
    let (mut activities, mut apis) = (vec![ActivityKind::Kernels], Vec::new());
    for domain in &options.domains {
        match domain {
            Domain::Copies => activities.push(ActivityKind::Transfers),
            Domain::RuntimeApi => apis.push(Api::Runtime),
            Domain::DriverApi => apis.push(Api::Driver),
            Domain::Markers => {
                make_nvtx_tool(cupti);
                subscription.enable_nvtx().map_err(failure)?;
                (cupti.set_activity(ActivityKind::Names, true)).map_err(failure)?;
            }
            _ => feed.push(Report::Notice(format!(
                "{domain} can be traced only on AMD's GPUs"
            ))),
        }
    }
    if options.call_arguments {
        feed.push(Report::Notice(
            "calls' arguments are kept only on AMD's GPUs".into(),
        ));
    }
    let has_transfers = activities.contains(&ActivityKind::Transfers);
    let devices = options.filter.devices.as_deref();
    calls::subscribe(cupti, &subscription, has_transfers, &apis, devices).map_err(failure)?;
    // Using CUPTI registers its exit handlers, after which it crashes. Ours must run before them.
    static EXIT_HANDLER: Once = Once::new();
    EXIT_HANDLER.call_once(|| {
        cupti.flush(0, boot_nanos);
        os::call_at_exit(hooks::finish_at_exit);
    });
    sampling::open(cupti, &subscription, &options.instructions, feed)?;
    let counters = Counters::open(cupti, options, feed)?;
    records::send_to(Some(Arc::clone(feed)));
    Ok(Opened::Backend(Arc::new(Tracing {
        cupti,
        driver,
        subscription: Mutex::new(Some(subscription)),
        activities,
        counters,
        feed: Arc::clone(feed),
        start: clock::boot_time(),
    })))
}

impl Backend for Tracing {
    fn description(&self) -> String {
        format!("CUPTI {}", self.cupti.version())
    }

    fn set_tracing(&self, is_on: bool) -> Result<(), Error> {
        let subscription = lock(&self.subscription);
        let Some(subscription) = &*subscription else {
            return Ok(());
        };
        if is_on && self.feed.mirror.get().is_some() {
            waits::subscribe(self.cupti, subscription).map_err(failure)?;
        }
        // Launches are traced whenever activities are on, so that no work is unattributed.
        calls::set_tracing(true);
        let mut activities = self.activities.iter();
        let change = || activities.try_for_each(|&kind| self.cupti.set_activity(kind, is_on));
        let outcome = self.counters.set_tracing(is_on, change);
        calls::set_tracing(is_on);
        if !is_on {
            sampling::stop(None);
        }
        outcome.map_err(failure)
    }

    fn poll(&self) {
        let before = boot_nanos().saturating_sub(CLOCK_MARGIN_NANOS);
        let have_launches_returned = !calls::is_launching();
        self.cupti.flush(self.start.nanos(), boot_nanos);
        // A launch that has returned has its records. If CUPTI holds none, no more will come.
        if have_launches_returned && !self.cupti.holds_records() {
            self.feed
                .push(Report::Drained(Timestamp::from_nanos(before)));
        }
    }

    fn holds_records(&self) -> bool {
        self.cupti.holds_records()
    }

    fn counting(&self) -> Result<&Counting, Error> {
        self.counters.counting()
    }

    fn set_measuring(&self, is_on: bool) -> Result<(), Error> {
        self.counters.set_measuring(is_on);
        Ok(())
    }

    fn close(&self) {
        let _ = self.set_tracing(false);
        if let Some(_subscription) = lock(&self.subscription).take() {
            let _ = self.cupti.set_activity(ActivityKind::Names, false);
            sampling::close();
            self.cupti.force_flush();
            records::send_to(None);
            self.counters.close();
        }
    }
}

impl IdResolver for Tracing {
    fn agent_ids(&self) -> Vec<u64> {
        agents::ids(&self.driver)
    }

    fn agent(&self, id: u64) -> Option<Agent> {
        Some(agents::describe(&self.driver, id))
    }

    fn kernel(&self, id: u64) -> Option<Kernel> {
        kernels::get(id)
    }

    fn operation(&self, id: u32) -> Option<Operation> {
        records::operation(id).or_else(|| calls::operation(self.cupti, id))
    }
}

extern "C" fn boot_nanos() -> u64 {
    clock::boot_time().nanos()
}

fn failure(error: rocprof_sdk_sys::Error) -> Error {
    let message = if error.is("MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED") {
        "another tool, such as Nsight or PyTorch's profiler, is using CUPTI, which serves one at a \
         time: run without it. To send regions to that tool, set ROCPROF_RS_FORWARD=nvtx"
            .to_owned()
    } else {
        format!("CUPTI failed ({error}): `rocprof-rs doctor` checks the installation")
    };
    Error::new(ErrorKind::Gpu, message)
}
