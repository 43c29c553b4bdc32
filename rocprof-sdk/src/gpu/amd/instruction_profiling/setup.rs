//! Creates the contexts, which is possible only at registration. If one cannot be created, only the
//! profiles that need it fail.

use once_cell::sync::OnceCell;
use rocprof_core::model::{Agent, AgentKind, Argument, Value};
use rocprof_sdk_sys::rocprofiler::{Buffer, Context, Sdk, Setup, TraceParameters};

use super::super::{agents, refusal};
use super::{Hooks, sampling};
use crate::Error;
use crate::options::{InstructionOptions, PcSampling, ThreadTrace};

const BETA_VARIABLE: &str = "ROCPROFILER_PC_SAMPLING_BETA_ENABLED";

const SAMPLE_BUFFER_BYTES: usize = 256 << 10;

static CONFIGURED: OnceCell<Configured> = OnceCell::new();

type OrReason<T> = Result<T, String>;
/// A method of sampling, and its interval.
type SamplingRequest = (PcSampling, Option<u64>);

struct Configured {
    traces: Vec<(ThreadTrace, OrReason<Context>)>,
    sampling: Option<(SamplingRequest, OrReason<Sampled>)>,
}

pub(super) struct Sampled {
    pub(super) context: Context,
    pub(super) buffers: Vec<Buffer>,
    /// How each GPU is sampled, and how else it could be.
    pub(super) notices: Vec<String>,
}

pub(in super::super) fn configure(setup: &Setup<'_>, sdk: &Sdk, options: &InstructionOptions) {
    let mut traces: Vec<(ThreadTrace, _)> = Vec::new();
    for trace in options.traces() {
        if traces.iter().all(|(known, _)| known != trace) {
            traces.push((trace.clone(), make_trace(setup, trace)));
        }
    }
    let request = options
        .sampling
        .map(|method| (method, options.sampling_interval));
    let sampling = request.map(|request| (request, make_sampling(setup, sdk, request)));
    CONFIGURED.get_or_init(|| Configured { traces, sampling });
}

/// Whether any profile of this process may come to need code objects.
pub(super) fn needs_code() -> bool {
    CONFIGURED
        .get()
        .is_some_and(|it| !it.traces.is_empty() || it.sampling.is_some())
}

pub(super) fn trace_context(trace: &ThreadTrace) -> Result<Context, Error> {
    let mut declared = CONFIGURED.get().into_iter().flat_map(|it| &it.traces);
    match declared.find(|(known, _)| known == trace) {
        Some((_, result)) => result
            .clone()
            .map_err(|cause| refusal(format!("thread trace is not possible: {cause}"))),
        None => Err(refusal(format!(
            "this thread trace was not declared, and rocprofiler-sdk is set up only once in a \
             process: use declare_traces in the first profile, or set ROCPROF_RS_DECLARE_TRACES={trace}"
        ))),
    }
}

pub(super) fn sampling(options: &InstructionOptions) -> Result<&'static Sampled, Error> {
    let request = options
        .sampling
        .map(|method| (method, options.sampling_interval));
    match CONFIGURED
        .get()
        .and_then(|it| it.sampling.as_ref())
        .filter(|it| Some(it.0) == request)
    {
        Some((_, result)) => result
            .as_ref()
            .map_err(|cause| refusal(format!("PC sampling is not possible: {cause}"))),
        None => Err(refusal(
            "PC sampling cannot be set up now, as rocprofiler-sdk is set up only once in a process: \
             ask for the same in the first profile, or set ROCPROF_RS_PC_SAMPLING",
        )),
    }
}

fn gpus() -> impl Iterator<Item = (u64, Agent)> {
    let all = agents::unmasked().into_iter();
    all.filter(|(_, agent)| agent.kind == AgentKind::Gpu)
}

fn make_trace(setup: &Setup<'_>, trace: &ThreadTrace) -> OrReason<Context> {
    gpus().try_for_each(|(_, agent)| check_fit(trace, &agent))?;
    let parameters = TraceParameters {
        target_cu: trace.unit,
        shader_engine_mask: trace.engines,
        buffer_size: trace.buffer_size,
        simd_select: trace.simd,
        counter_period: trace.counter_period,
        counters: &trace.counters,
        is_device_wide: trace.is_stretch,
    };
    let context = setup.context().map_err(explain)?;
    let configure = |(id, _)| setup.trace_threads::<Hooks>(context, id, &parameters);
    gpus().try_for_each(configure).map_err(explain)?;
    Ok(context)
}

/// The SDK accepts settings that do not suit a GPU, and then ends the process as HSA starts.
fn check_fit(trace: &ThreadTrace, agent: &Agent) -> OrReason<()> {
    const MIN_BYTES: u64 = 128 << 10;
    /// What the SDK reserves for each untraced engine, out of a possible 64.
    const UNTRACED: u64 = 4 << 10;
    let engines = Argument::find(&agent.properties, "num_shader_banks").and_then(Value::as_u64);
    let engines = engines.filter(|&count| count > 0).unwrap_or(32).min(32);
    let gpu = &agent.architecture;
    let traced = u64::from((trace.engines & ((1 << engines) - 1)).count_ones());
    let shared = trace.buffer_size.saturating_sub((64 - traced) * UNTRACED);
    let max_bytes: u64 = if gpu.starts_with("gfx11") {
        1 << 29
    } else {
        1 << 34
    };
    match shared.checked_div(traced) {
        None => Err(format!(
            "the mask has none of the {engines} shader engines of {gpu}"
        )),
        Some(share) if (MIN_BYTES..max_bytes).contains(&share) => Ok(()),
        Some(share) => Err(format!(
            "each traced shader engine of {gpu} would have {} KiB of the buffer, and needs from \
             {} KiB to under {} MiB: change the buffer's size, or the mask",
            share >> 10,
            MIN_BYTES >> 10,
            max_bytes >> 20,
        )),
    }
}

fn make_sampling(
    setup: &Setup<'_>,
    sdk: &Sdk,
    (method, interval): SamplingRequest,
) -> OrReason<Sampled> {
    let context = setup.context().map_err(explain)?;
    let (mut buffers, mut notices) = (Vec::new(), Vec::new());
    for (id, agent) in gpus() {
        let offered = match sdk.sampling_configurations(id) {
            Err(error) if error.is("NOT_AVAILABLE") => Vec::new(),
            offered => offered.map_err(explain)?,
        };
        let (gpu, offer) = (
            format!("agent {} ({})", agent.node, agent.architecture),
            sampling::describe(&offered),
        );
        notices.push(match sampling::choose(&offered, method, interval) {
            Some((configuration, interval)) => {
                buffers.push(
                    setup
                        .sample(
                            context,
                            id,
                            configuration,
                            interval,
                            SAMPLE_BUFFER_BYTES,
                            sampling::on_sample,
                        )
                        .map_err(explain)?,
                );
                format!(
                    "{gpu} is sampled by {} every {interval} {}: it offers {offer}",
                    sampling::method_name(configuration),
                    configuration.unit()
                )
            }
            None => format!("{gpu} cannot be sampled as asked: it offers {offer}"),
        });
    }
    if buffers.is_empty() {
        return Err(notices.join(". "));
    }
    Ok(Sampled {
        context,
        buffers,
        notices,
    })
}

fn explain(error: rocprof_sdk_sys::Error) -> String {
    match error {
        rocprof_sdk_sys::Error::UnknownVersion(version) if version.major == 0 => {
            "it needs ROCm 7 or later".into()
        }
        rocprof_sdk_sys::Error::Call { function, status }
            if function.contains("pc_sampling") && status.ends_with("NOT_IMPLEMENTED") =>
        {
            format!(
                "AMD offers it as a beta, which may hang the machine. To accept that, set {BETA_VARIABLE}=1"
            )
        }
        error if error.is("INCOMPATIBLE_KERNEL") => {
            "the amdgpu driver is too old for it: install the one that comes with ROCm".into()
        }
        error => error.to_string(),
    }
}
