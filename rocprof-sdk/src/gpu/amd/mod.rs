//! The back end for AMD's GPUs, on rocprofiler-sdk.
//!
//! The process registers one [`Tool`], once. Profiles only start and stop its contexts.
//!
//! A kernel passes four points:
//!
//! | Point | Thread | Module |
//! |---|---|---|
//! | The HIP call, which names the stream | The program's | [`submission`] |
//! | Reserving a packet, which records the region and gives the packet a ticket | The same | [`submission`], [`queues`] |
//! | The SDK's enqueue callback, which finds the packet's ticket | Any that rings the doorbell, or HSA's | [`dispatches`] |
//! | Its completion callback | HSA's | [`dispatches`] |

mod agents;
mod anchor;
mod by_request;
mod calls;
mod code;
mod copies;
mod counters;
mod current;
mod dispatches;
mod doctor;
mod domains;
mod drain;
mod driver;
mod exit;
mod graphs;
mod handles;
mod in_flight;
mod injection;
mod instruction_profiling;
mod locate;
mod masks;
mod metrics;
mod queues;
mod roctx;
mod sampling;
mod streams;
mod submission;
mod ticket;
mod tool;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rocprof_core::model::{Agent, Kernel, Operation};

use self::counters::Counters;
use self::current::Profile;
pub use self::injection::ROCTX_SUFFIX;
pub(crate) use self::injection::{forward_tables, roctx_function};
pub(super) use self::locate::roctx_paths;
use self::queues::Backlog;
use self::sampling::Sampler;
use self::tool::{Found, Service, Tool};
use super::{Backend, Opened, Queued, Vendor};
use crate::common::feed::{Feed, Report};
use crate::common::{IdResolver, lock};
use crate::gpu::counting::Counting;
use crate::options::{Domain, Gpu, Graphs, Options};
use crate::{Error, ErrorKind};

pub(super) const VENDOR: Vendor = Vendor {
    choice: Gpu::Amd,
    register: |options| Tool::get(options).map(drop),
    open,
    diagnose: doctor::diagnose,
    counters: metrics::list,
    inject: injection::variables,
};

#[derive(Debug)]
struct Tracing {
    tool: &'static Tool,
    services: Vec<Service>,
    profile: Arc<Profile>,
    counters: Option<Arc<Counters>>,
    sampler: Option<Sampler>,
    /// Until every service has stopped: the packets that were pending at the request to stop.
    stopping: Mutex<Option<Backlog>>,
    /// Whether the last poll found any of those still waiting.
    has_backlog: AtomicBool,
}

fn open(options: &Options, feed: &Arc<Feed>) -> Result<Opened, Error> {
    let tool = match Tool::get(options)? {
        Found::Tool(tool) => tool,
        Found::Nothing(reason) => return Ok(Opened::Absent(reason)),
    };
    if options.graphs != Graphs::Kernels {
        let message = "on AMD's GPUs the option graphs must be kernels: rocprofiler-sdk has no \
            record of a whole replay. To trace less, set overhead";
        return Err(Error::new(ErrorKind::InvalidOption, message));
    }
    if options.domains.contains(&Domain::DriverEvents) {
        driver::require_events(tool.sdk.version())?;
    }
    let mut services = tool.services(&options.domains)?;
    let sampler = Sampler::open(tool, options, feed)?;
    let counters = Counters::open(tool, options, feed)?;
    services.extend(instruction_profiling::open(options, feed)?);
    exit::set_finish_timeout(options.finish_timeout);
    let profile = Profile::begin(options, feed);
    code::report_existing(feed);
    streams::report_existing(feed);
    Ok(Opened::Backend(Arc::new(Tracing {
        tool,
        services,
        profile,
        counters,
        sampler,
        stopping: Mutex::new(None),
        has_backlog: AtomicBool::new(false),
    })))
}

impl Tracing {
    fn finish_stopping(&self) {
        let mut stopping = lock(&self.stopping);
        let has_backlog = stopping.as_ref().is_some_and(|it| !it.is_cleared());
        self.has_backlog.store(has_backlog, Relaxed);
        stopping.take_if(|_| self.tool.try_stop(&self.services, has_backlog));
    }
}

impl Backend for Tracing {
    fn description(&self) -> String {
        format!("rocprofiler-sdk {}", self.tool.sdk.version())
    }

    fn set_tracing(&self, is_on: bool) -> Result<(), Error> {
        instruction_profiling::set_tracing(self.tool, is_on)?;
        *lock(&self.stopping) = (!is_on).then(Backlog::now);
        self.finish_stopping();
        if is_on {
            self.tool.start(&self.services)?;
        }
        self.sampler.as_ref().inspect(|it| it.set_sampling(is_on));
        (self.counters.as_ref()).map_or(Ok(()), |it| it.set_tracing(is_on))
    }

    fn poll(&self) {
        self.finish_stopping();
        instruction_profiling::poll(self.tool);
        for buffer in self.services.iter().filter_map(|service| service.buffer) {
            if let Err(error) = self.tool.sdk.flush(buffer) {
                let notice = format!("driver events or PC samples may be missing: {error}");
                self.profile.feed.push(Report::Notice(notice));
            }
        }
    }

    fn counting(&self) -> Result<&Counting, Error> {
        let counters = self
            .counters
            .as_ref()
            .ok_or_else(counters::not_configured)?;
        Ok(&counters.counting)
    }

    fn set_measuring(&self, is_on: bool) -> Result<(), Error> {
        (self.counters.as_ref()).map_or(Ok(()), |it| it.set_in_use(is_on))
    }

    fn wait_until_enqueued(&self, timeout: Duration) -> bool {
        in_flight::wait_for_backlog(timeout)
    }

    #[cfg(feature = "instructions")]
    fn measure_traces(
        &self,
        trace: &crate::ThreadTrace,
        timeout: Duration,
        launch: &mut dyn FnMut(),
    ) -> Result<Vec<rocprof_profile::trace::Trace>, Error> {
        instruction_profiling::measure(self.tool, trace, timeout, launch)
    }

    fn holds_records(&self) -> bool {
        self.has_backlog.load(Relaxed) || instruction_profiling::is_awaited()
    }

    fn queued(&self) -> Vec<Queued> {
        dispatches::queued()
    }

    fn close(&self) {
        // Packets that are still pending belong to no profile from here on.
        *lock(&self.stopping) = Some(Backlog::default());
        self.poll();
        copies::close();
        instruction_profiling::close(self.tool);
        self.sampler.as_ref().inspect(|it| it.close());
        self.counters.as_ref().inspect(|it| it.close());
        if let Some(missing_table_notice) = self.tool.missing_table_notice() {
            self.profile
                .feed
                .push(Report::Notice(missing_table_notice.into()));
        }
        self.profile.end();
    }
}

impl IdResolver for Tracing {
    fn agent_ids(&self) -> Vec<u64> {
        agents::ids()
    }

    fn agent(&self, id: u64) -> Option<Agent> {
        agents::get(id).map(|agent| Agent::clone(agent))
    }

    fn kernel(&self, id: u64) -> Option<Kernel> {
        code::kernel(id)
    }

    fn operation(&self, id: u32) -> Option<Operation> {
        self.tool.names.operation(id)
    }
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Gpu, message)
}
