//! The back end for NVIDIA's GPUs, on CUPTI.
//!
//! A driver callback on the launching thread records the launch's region under the call's
//! correlation id ([`calls`]). The activity record of its work has the same id ([`records`]). A
//! profile holds CUPTI's only subscription just while it wants GPU work ([`attachment`]).

mod agents;
mod allocations;
mod attachment;
mod calls;
mod counter_join;
mod counters;
mod deferred;
mod detaching;
mod doctor;
mod graphs;
mod kernels;
mod local_memory;
mod locate;
mod metrics;
mod records;
mod sampling;
mod waits;

use std::sync::{Arc, Once};
use std::time::Duration;

use rocprof_core::model::{Agent, Kernel, Operation};
use rocprof_sdk_sys::cuda::{
    self, Activity, Api, ApiCall, BufferLimits, Cupti, Driver, Resource, nvtx,
};

use self::attachment::Attachment;
use self::calls::Callbacks;
use self::counters::Counters;
pub(crate) use self::deferred::{is_deferring, stop_deferring};
use self::locate::Found;
use super::started::RangeId;
use super::{Backend, Opened, Switching, Vendor, markers};
use crate::common::IdResolver;
use crate::common::feed::{Feed, Report};
use crate::gpu::counting::Counting;
use crate::options::{Domain, Gpu, Graphs, Options};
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
        detaching::forbid("NVTX's ranges arrive through it");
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
    attachment: Arc<Attachment>,
    counters: Arc<Counters>,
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

/// NVTX takes only a shared library as its tool. Where rocprof is none, it borrows CUPTI's name.
fn make_nvtx_tool(cupti: &Cupti) {
    static DIVERTED: Once = Once::new();
    let tool = nvtx::own_tool().unwrap_or_else(|| {
        DIVERTED.call_once(|| _ = cupti.divert_nvtx(on_nvtx));
        cupti.path().into()
    });
    os::add_variable(nvtx::TOOL_VARIABLE, tool.as_os_str());
}

fn open(options: &Options, feed: &Arc<Feed>) -> Result<Opened, Error> {
    deferred::open(options, feed).map_or_else(|| open_now(options, feed), Ok)
}

fn open_now(options: &Options, feed: &Arc<Feed>) -> Result<Opened, Error> {
    let (driver, cupti) = match locate::find()? {
        Found::Tracer(driver, cupti) => (driver, cupti),
        Found::Nothing(reason) => return Ok(Opened::Absent(reason)),
    };
    let counters = Counters::new(cupti, options, feed)?;
    let callbacks = callbacks(cupti, options, feed);
    let tracing = Tracing {
        cupti,
        driver,
        attachment: Attachment::open(cupti, callbacks, Arc::clone(&counters), feed),
        counters,
    };
    tracing
        .prepare(options, feed)
        .inspect_err(|_| tracing.close())?;
    Ok(Opened::Backend(Arc::new(tracing)))
}

fn callbacks(cupti: &Cupti, options: &Options, feed: &Feed) -> Callbacks {
    let mut callbacks = Callbacks {
        devices: options.filter.devices.clone(),
        ..Callbacks::default()
    };
    for domain in &options.domains {
        match domain {
            Domain::Copies => callbacks.has_transfers = true,
            Domain::Allocations => callbacks.has_allocations = true,
            Domain::Tensors | Domain::Mpi | Domain::Kokkos | Domain::OpenMp => {}
            Domain::RuntimeApi => callbacks.apis.push(Api::Runtime),
            Domain::DriverApi => callbacks.apis.push(Api::Driver),
            Domain::Markers => {
                make_nvtx_tool(cupti);
                callbacks.has_markers = true;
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
    callbacks
}

impl Tracing {
    /// Attaches CUPTI, unless the profile starts paused and needs nothing of it until it resumes.
    fn prepare(&self, options: &Options, feed: &Arc<Feed>) -> Result<(), Error> {
        let has_whole_graphs = options.graphs != Graphs::Kernels;
        let obstacles = [
            (options.stay_attached, "the option stay_attached is set"),
            (has_whole_graphs, "it traces graphs as wholes"),
            (
                self.cupti.version() < detaching::FIRST_SAFE_VERSION,
                "it is older than 12.6",
            ),
        ];
        let obstacles = obstacles.into_iter().filter(|&(holds, _)| holds);
        obstacles.for_each(|(_, reason)| detaching::forbid(reason));
        graphs::open(self.cupti, options.graphs);
        sampling::open(self.cupti, &options.instructions, feed)?;
        // CUPTI must see a graph instantiated to trace it whole, and a module loaded to name samples.
        let needs_set_up = has_whole_graphs || options.instructions.sampling.is_some();
        if options.starts_tracing()
            || options.stay_attached
            || needs_set_up
            || self.counters.has_own()
        {
            self.attachment.attach().map_err(failure)?;
        }
        self.counters.start()
    }
}

impl Backend for Tracing {
    fn description(&self) -> String {
        format!("CUPTI {}", self.cupti.version())
    }

    fn set_tracing(&self, is_on: bool) -> Result<(), Error> {
        let outcome = match is_on {
            true => self.attachment.start_tracing(),
            false => self.attachment.stop_tracing(),
        };
        outcome.map_err(failure)
    }

    fn switching(&self) -> Switching {
        let obstacle = detaching::obstacle();
        Switching {
            is_stopping: Attachment::is_detaching(),
            least_rest: obstacle.map_or_else(detaching::allowed_in, |_| Duration::ZERO),
            residual_cost: obstacle.map(|reason| format!("CUPTI stays attached, because {reason}")),
        }
    }

    fn before_finish(&self) {
        let _ = self.attachment.idle();
        graphs::close();
    }

    fn poll(&self) {
        self.attachment.poll();
    }

    fn holds_records(&self) -> bool {
        self.cupti.holds_records()
    }

    fn counting(&self) -> Result<&Counting, Error> {
        self.attachment.attach().map_err(failure)?;
        self.counters.counting()
    }

    fn set_measuring(&self, is_on: bool) -> Result<(), Error> {
        self.counters.set_measuring(is_on);
        Ok(())
    }

    fn close(&self) {
        self.attachment.close();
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
        (records::operation(id).or_else(|| allocations::operation(id)))
            .or_else(|| calls::operation(self.cupti, id))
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
