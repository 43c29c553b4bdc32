//! The process's one registration with the SDK.

#![allow(unsafe_code, reason = "registering changes the environment")]

use std::process;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::sync::OnceCell;
use rocprof_sdk_sys::rocprofiler::{self, Buffer, Context, Kind, Record, Sdk, Setup, Table, hsa};

use super::anchor::Anchors;
use super::domains::{self, Kinds, NumberedKind};
use super::{
    agents, calls, code, copies, counters, dispatches, doctor, drain, driver, exit, graphs,
    in_flight, locate, metrics, queues, refusal, roctx, sampling, submission,
};
use crate::gpu::hooks;
use crate::options::{Domain, Options};
use crate::{Error, os};

const REGISTER_EARLY: &str = "put `rocprof::register_at_startup!()` in the program \
    (ROCPROF_REGISTER_AT_STARTUP in C), or run it with ROCPROF_RS_OUTPUT set";

/// From SDK 1.3.2, this chooses between HSA's intercepted queues and the SDK's own reading of them.
/// The latter hides which packet is enqueued, and reports a backlog of kernels newest first.
const INTERPOSITION: &str = "ROCPROFILER_QUEUE_INTERPOSITION";

static TOOL: OnceCell<Tool> = OnceCell::new();
/// The process in which HSA handed over its table.
static HSA_PROCESS: OnceCell<u32> = OnceCell::new();
static HAS_HIP_TABLE: AtomicBool = AtomicBool::new(false);

#[derive(Debug)]
pub(super) struct Tool {
    pub(super) sdk: Sdk,
    pub(super) names: Kinds,
    pub(super) anchors: Option<Anchors>,
    pub(super) counting: Option<Context>,
    /// Counts the kernels in flight, for the services that can start only when there are none.
    in_flight_context: Option<Context>,
    /// Each GPU's id and its context, if devices can be sampled.
    pub(super) sampling: Vec<(u64, Context)>,
    /// The name and the service of each kind that profiles can trace.
    services: Vec<(String, Service)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Service {
    context: Context,
    stop: Stop,
    /// Only driver events and PC samples have one.
    pub(super) buffer: Option<Buffer>,
}

/// When a service can be stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stop {
    AtOnce,
    /// Once the SDK has seen the packets that were launched while it ran.
    AfterBacklog,
    /// Once no kernel is in flight either, as stopping waits for those.
    WhenIdle,
}

impl Service {
    /// One that is stopped only once no kernel is in flight.
    pub(super) fn stopped_when_idle(context: Context, buffer: Option<Buffer>) -> Self {
        Self {
            context,
            stop: Stop::WhenIdle,
            buffer,
        }
    }
}

pub(super) enum Found {
    Tool(&'static Tool),
    /// There is no AMD GPU to trace, for this reason.
    Nothing(String),
}

impl Tool {
    /// Registers on the first call that finds a GPU, with the services that `options` asks for.
    pub(super) fn get(options: &Options) -> Result<Found, Error> {
        if is_forked_from_gpu_process() {
            let reason = "HIP does not work in a process forked from one that has started it";
            return Ok(Found::Nothing(reason.into()));
        }
        if let Some(tool) = TOOL.get() {
            return Ok(Found::Tool(tool));
        }
        let sdk = match locate::sdk() {
            Ok(Some(sdk)) => sdk,
            Ok(None) => {
                return untraceable(format!("rocprofiler-sdk is not in {}", locate::PLACES));
            }
            Err((path, error)) => {
                return untraceable(format!("{} cannot be used: {error}", path.display()));
            }
        };
        let machine = agents::query(&sdk).map_err(failure)?;
        if !machine.has_gpu() {
            return untraceable("rocprofiler-sdk lists no GPU".into());
        }
        machine.keep();
        let tool = TOOL.get_or_try_init(|| Self::register(sdk, options))?;
        os::call_at_exit(exit::before_sdk_exit_handler);
        if !rocprofiler::is_in_tool_setup() {
            rocprofiler::propagate_earlier_tables();
        }
        Ok(Found::Tool(tool))
    }

    pub(super) fn registered() -> Option<&'static Self> {
        TOOL.get()
    }

    fn register(sdk: Sdk, options: &Options) -> Result<Self, Error> {
        // `rocprofiler_force_configure` would succeed now, but trace nothing.
        if !rocprofiler::is_in_tool_setup() && hsa::is_started() {
            return Err(if sdk.is_initialized() {
                locked()
            } else {
                refusal(format!(
                    "HIP has started already, and can no longer be traced: start the first profile \
                     before the first HIP call, or {REGISTER_EARLY}"
                ))
            });
        }
        let names = Kinds::of(&sdk);
        let mut kinds = names.resolve(&options.domains)?;
        // These cost almost nothing while stopped, so they are configured for any later profile.
        for name in [domains::COPIES, domains::ALLOCATIONS, domains::SCRATCH] {
            if kinds.iter().all(|numbered| numbered.kind.name() != name) {
                kinds.extend(names.kind(name));
            }
        }
        if options.domains.contains(&Domain::DriverEvents) {
            driver::require_events(sdk.version())?;
        }
        let code = names.required("CODE_OBJECT", "kernels")?;

        let kernels = names.required(domains::DISPATCHES, "kernels")?;
        let counts = options.counting.is_measurable || !options.counting.plan()?.groups.is_empty();
        let samples = !options.counting.device_counters.is_empty();
        if samples && sdk.version().major == 0 {
            driver::require("device_counters")?;
        }
        if counts || samples {
            metrics::definitions_file(&sdk)?;
        }
        let configure = |setup: &Setup<'_>| {
            setup.watch_tables(on_table)?;
            // SAFETY: as for `register` below.
            unsafe { rocprofiler::set_until_hsa_starts(INTERPOSITION, "0") };
            // Kernels are named only as they load, whether or not a profile is running.
            let always = setup.context()?;
            setup.trace(always, code.kind, &[], code::on_record)?;
            sdk.start(always)?;
            super::instruction_profiling::configure(setup, &sdk, &options.instructions);
            let counting = counts.then(|| counters::configure(setup)).transpose()?;
            let serialises = counts || options.instructions.traces().any(|it| !it.is_stretch);
            let in_flight_context = serialises.then(|| drain::configure(setup, kernels.kind));
            let in_flight_context = in_flight_context.transpose()?;
            in_flight_context.map_or(Ok(()), |context| sdk.start(context))?;
            let sampling = samples.then(|| sampling::configure(setup)).transpose()?;
            let services = kinds.iter().map(|&kind| service(setup, kind));
            Ok((
                services.collect::<Result<_, _>>()?,
                Anchors::configure(setup, &names)?,
                (counting, in_flight_context),
                sampling.unwrap_or_default(),
            ))
        };
        // SAFETY: the SDK itself calls `setenv` as it starts, so this adds no race to the program.
        let configured = unsafe { sdk.register(c"rocprof", configure) };
        let (services, anchors, (counting, in_flight_context), sampling) =
            configured.map_err(failure)?;
        Ok(Self {
            sdk,
            names,
            anchors,
            counting,
            in_flight_context,
            sampling,
            services,
        })
    }

    /// The services that trace kernels and `domains`.
    pub(super) fn services(&self, domains: &[Domain]) -> Result<Vec<Service>, Error> {
        let service = |NumberedKind { kind, .. }| {
            let mut services = self.services.iter();
            let service = services.find(|(name, _)| name == kind.name());
            service.map(|&(_, service)| service).ok_or_else(|| {
                let all: Vec<_> = domains.iter().map(Domain::to_string).collect();
                refusal(format!(
                    "{} cannot be traced now, as rocprofiler-sdk is set up only once in a process: \
                     ask for it in the first profile, or set ROCPROF_RS_DOMAINS={}",
                    kind.name(),
                    all.join(",")
                ))
            })
        };
        self.names
            .resolve(domains)?
            .into_iter()
            .map(service)
            .collect()
    }

    pub(super) fn start(&self, services: &[Service]) -> Result<(), Error> {
        let mut startable = services.iter().filter(|_| !exit::has_begun());
        startable.try_for_each(|it| self.sdk.start(it.context).map_err(failure))
    }

    /// Stops those that can be stopped without waiting for the GPU. False if some are left.
    pub(super) fn try_stop(&self, services: &[Service], has_backlog: bool) -> bool {
        let can_stop = |service: &&Service| match service.stop {
            Stop::AtOnce => true,
            // An SDK that reads a queue itself hangs it, if it is stopped during a launch.
            Stop::AfterBacklog => !has_backlog && queues::are_all_intercepted(),
            Stop::WhenIdle => !has_backlog && !in_flight::any(),
        };
        let stoppable = services.iter().filter(can_stop);
        stoppable.inspect(|it| self.stop(it)).count() == services.len()
    }

    pub(super) fn stop_everything(&self) {
        self.services.iter().for_each(|(_, it)| self.stop(it));
        self.in_flight_context
            .inspect(|&it| drop(self.sdk.stop(it)));
    }

    fn stop(&self, service: &Service) {
        // The only possible error is that the context was stopped already.
        let _ = self.sdk.stop(service.context);
    }

    /// A notice if a runtime started without passing its table, so that something was not traced.
    pub(super) fn missing_table_notice(&self) -> Option<&'static str> {
        if HSA_PROCESS.get().is_none() {
            hsa::is_started().then_some(
                "no kernel was traced, as HSA started without telling rocprofiler-sdk: \
                 use the SDK of the ROCm that the program runs on",
            )
        } else {
            (!HAS_HIP_TABLE.load(Relaxed) && locate::is_hip_loaded()).then_some(
                "streams and HIP calls are unknown, as HIP was called before the first profile \
                 began: start that earlier, or use `rocprof::register_at_startup!()`",
            )
        }
    }
}

pub(super) fn is_forked_from_gpu_process() -> bool {
    HSA_PROCESS.get().is_some_and(|&pid| pid != process::id())
}

fn service(
    setup: &Setup<'_>,
    numbered: NumberedKind<'_>,
) -> Result<(String, Service), rocprof_sdk_sys::Error> {
    let NumberedKind {
        kind,
        first_operation,
    } = numbered;
    let operation = move |record: &Record<'_>| first_operation + record.operation.cast_unsigned();
    let (context, name) = (setup.context()?, kind.name());
    let (mut stop, mut buffer) = (Stop::AtOnce, None);
    match name {
        domains::DISPATCHES => setup.trace(context, kind, &[], dispatches::on_record)?,
        domains::COPIES => {
            setup.trace(context, kind, &[], move |it| {
                copies::on_record(operation(it), it)
            })?;
        }
        _ if Kind::is_driver_kind(name) => {
            let handler = move |event| driver::on_event(first_operation, event);
            let trace = || setup.trace_driver(context, kind, driver::BUFFER_BYTES, handler);
            buffer = Some(os::with_signals_blocked(trace)?);
        }
        _ => setup.trace(context, kind, &[], move |it| {
            calls::on_record(operation(it), it)
        })?,
    }
    if [domains::DISPATCHES, domains::SCRATCH].contains(&name) {
        stop = Stop::AfterBacklog;
    }
    let service = Service {
        context,
        stop,
        buffer,
    };
    Ok((name.to_owned(), service))
}

fn on_table(table: Table<'_>) {
    match table {
        Table::Hsa(table) => {
            HSA_PROCESS.get_or_init(process::id);
            hooks::start_if_forked();
            // The runtime has just read the device masks, which the program may have set late.
            agents::apply_masks();
            submission::hook_queues(&table);
            table.hook_copies::<copies::Hooks>();
            drain::find_completion_thread();
            // SAFETY: the SDK calls `setenv` at this same point, and glibc frees no old value.
            unsafe { rocprofiler::restore_environment() };
            // Registered again: a handler from a library's constructor would run after the SDK's.
            os::call_at_exit(exit::before_sdk_exit_handler);
        }
        Table::Hip(table) => {
            HAS_HIP_TABLE.store(true, Relaxed);
            submission::hook_streams(&table);
            table.hook_graphs::<graphs::Hooks>();
        }
        Table::Roctx(table) => table.hook::<roctx::Listener>(),
        _ => {}
    }
}

/// An error if the program could use a GPU that the SDK cannot trace, and otherwise no GPU.
fn untraceable(reason: String) -> Result<Found, Error> {
    if locate::is_hip_installed() && doctor::driver_has_gpu() {
        let fix = "set ROCM_PATH to a ROCm from 6.2 on that has it, and see `rocprof-rs doctor`";
        return Err(refusal(format!("there is an AMD GPU, but {reason}: {fix}")));
    }
    Ok(Found::Nothing(reason))
}

pub(super) fn failure(error: rocprof_sdk_sys::Error) -> Error {
    if error.is("CONFIGURATION_LOCKED") {
        return locked();
    }
    refusal(format!("rocprofiler-sdk failed: {error}"))
}

fn locked() -> Error {
    refusal(format!(
        "another tool, such as rocprofv3 or PyTorch's profiler, has locked rocprofiler-sdk: run \
         without it, or {REGISTER_EARLY}. To send regions to that tool, set ROCPROF_RS_FORWARD=roctx"
    ))
}
