//! The back end for NVIDIA's GPUs, on CUPTI.
//!
//! A launch passes through a driver callback on the program's thread, which notes its region under
//! the call's correlation id ([`calls`]). The record of its work has the same id ([`records`]).
//! A profile holds CUPTI's one subscription only while it runs.

mod agents;
mod calls;
mod counted;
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

use rocprof_profile::model::{Agent, Kernel, Operation, Timestamp};
use rocprof_sdk_sys::cuda::{
    self, Activity, ActivityKind, Api, ApiCall, Cupti, Driver, Resource, Subscription, nvtx,
};

use self::counters::Counters;
pub(crate) use self::deferred::{is_deferring, stop_deferring};
use self::locate::Found;
use super::started::RangeId;
use super::{Backend, Feed, Opened, Report, Vendor, markers};
use crate::counting::Counting;
use crate::options::{Domain, Gpu, Options};
use crate::recorder::RangeDomain;
use crate::sync::lock;
use crate::{Error, ErrorKind, clock, lifecycle, os};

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

/// More than the clocks can disagree by.
const CLOCK_MARGIN_NANOS: u64 = 100_000;

#[derive(Debug)]
struct Listener;

impl cuda::Listener for Listener {
    fn call(&self, call: &ApiCall<'_>) {
        calls::hear(call);
    }

    fn resource(&self, resource: Resource<'_>) {
        calls::hear_resource(resource);
    }

    fn nvtx(&self, event: nvtx::Event<'_>) {
        hear_nvtx(event);
    }

    fn activities(&self, activities: &mut dyn Iterator<Item = Activity<'_>>) {
        records::translate(activities);
    }

    fn dropped(&self, count: usize) {
        records::with_feed(|feed| feed.count_dropped(count as u64));
    }
}

pub(crate) fn hear_nvtx(event: nvtx::Event<'_>) {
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

/// CUPTI can start at any time. Only NVTX has to be told early: a library asks at its first marker.
fn register(options: &Options) -> Result<(), Error> {
    if options.domains.contains(&Domain::Markers)
        && let Found::Tracer(_, cupti) = locate::find()?
    {
        invite_nvtx(cupti);
    }
    Ok(())
}

fn invite_nvtx(cupti: &Cupti) {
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
                invite_nvtx(cupti);
                subscription.hear_nvtx().map_err(failure)?;
                subscription
                    .record(ActivityKind::Names, true)
                    .map_err(failure)?;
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
    // CUPTI's own exit handlers, after which it crashes, are in place once it has been used.
    static EXIT_HANDLER: Once = Once::new();
    EXIT_HANDLER.call_once(|| {
        cupti.flush(0, boot_nanos);
        os::call_at_exit(lifecycle::finish_at_exit);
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
        // Launches are heard for all the time that work is recorded, so that none is unattributed.
        calls::set_hearing(true);
        let mut activities = self.activities.iter();
        let change = || activities.try_for_each(|&kind| subscription.record(kind, is_on));
        let outcome = self.counters.set_tracing(is_on, change);
        calls::set_hearing(is_on);
        if !is_on {
            sampling::stop(None);
        }
        outcome.map_err(failure)
    }

    fn poll(&self) {
        let before = boot_nanos().saturating_sub(CLOCK_MARGIN_NANOS);
        let have_launches_returned = !calls::is_launching();
        self.cupti.flush(self.start.nanos(), boot_nanos);
        // A launch has its records by the time it returns, so one still waiting will never have any.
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
        if let Some(subscription) = lock(&self.subscription).take() {
            let _ = subscription.record(ActivityKind::Names, false);
            sampling::close();
            self.cupti.abandon_unfinished();
            records::send_to(None);
            self.counters.close();
        }
    }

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

fn failure(error: cuda::Error) -> Error {
    let message = if error.is_taken() {
        "another tool, such as Nsight or PyTorch's profiler, is using CUPTI, which serves one at a \
         time: run without it. To send regions to that tool, set ROCPROF_RS_FORWARD=nvtx"
            .to_owned()
    } else {
        format!("CUPTI failed ({error}): `rocprof-rs doctor` checks the installation")
    };
    Error::new(ErrorKind::Gpu, message)
}
