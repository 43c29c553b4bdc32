//! PC sampling. Each context is sampled from its first launch on, and read after each.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use hashbrown::{HashMap, HashSet};
use rocprof_core::model::{Sample, Whole};
use rocprof_sdk_sys::cuda::{ApiCall, Context, Cupti, PcSamples, Sampler, Subscription};

use crate::common::feed::{Feed, Report};
use crate::common::lock;
use crate::options::{InstructionOptions, PcSampling};
use crate::{Error, ErrorKind};

static STATE: Mutex<Option<State>> = Mutex::new(None);
/// Whether `STATE` is set, so that launches can skip its lock.
static IS_OPEN: AtomicBool = AtomicBool::new(false);
/// The checksum and code of each loaded module, by id, until it is first sampled. It has its own
/// lock, because CUPTI may report a module during a call that is made under `STATE`.
static MODULES: Mutex<BTreeMap<u32, (u64, Vec<u8>)>> = Mutex::new(BTreeMap::new());

struct State {
    cupti: &'static Cupti,
    period: Option<u32>,
    /// By context. One that could not be sampled is not tried again.
    samplers: HashMap<Context, Option<Sampler>>,
    out: Output,
}

struct Output {
    feed: Arc<Feed>,
    /// Interned, so that a capture's segment stores each text once.
    texts: HashSet<Arc<str>>,
    /// The checksums of the modules that have been sampled.
    sampled: HashSet<u64>,
}

pub(super) fn open(
    cupti: &'static Cupti,
    options: &InstructionOptions,
    feed: &Arc<Feed>,
) -> Result<(), Error> {
    let refuse = |reason: &str| Err(Error::new(ErrorKind::Gpu, reason));
    if options.trace.is_some() {
        return refuse("only AMD's GPUs have thread trace: on NVIDIA's, use pc_sampling");
    }
    let is_allowed = |cycles: u64| cycles.is_power_of_two() && (5..=31).contains(&cycles.ilog2());
    match (options.sampling, options.sampling_interval) {
        (None, _) => return Ok(()),
        (Some(PcSampling::Auto), cycles) if cycles.is_none_or(is_allowed) => {}
        (Some(PcSampling::Auto), _) => {
            return refuse(
                "on NVIDIA's GPUs, pc_interval is a power of two from 32 to 2^31 cycles",
            );
        }
        (Some(_), _) => return refuse("on NVIDIA's GPUs, the only pc_sampling is auto"),
    }
    super::detaching::forbid("it samples instructions");
    feed.push(Report::Notice(
        "kernels ran one at a time, for PC sampling".into(),
    ));
    *lock(&STATE) = Some(State {
        cupti,
        period: options.sampling_interval.map(u64::ilog2),
        samplers: HashMap::new(),
        out: Output {
            feed: Arc::clone(feed),
            texts: HashSet::new(),
            sampled: HashSet::new(),
        },
    });
    IS_OPEN.store(true, Relaxed);
    Ok(())
}

pub(super) fn subscribe(subscription: &Subscription) -> Result<(), rocprof_sdk_sys::Error> {
    if IS_OPEN.load(Relaxed) {
        subscription.enable_modules()?;
    }
    Ok(())
}

#[inline]
fn with_state(action: impl FnOnce(&mut State)) {
    if IS_OPEN.load(Relaxed)
        && let Some(state) = &mut *lock(&STATE)
    {
        action(state);
    }
}

#[inline]
pub(super) fn before_launch(call: &ApiCall<'_>) {
    with_state(|state| {
        let context = call.context();
        state.samplers.entry(context).or_insert_with(|| {
            #[allow(unsafe_code)]
            // SAFETY: the context is the call's. `stop` finishes the sampler before the context is
            // destroyed, and `close` does before that callback is disabled.
            let sampler = unsafe { state.cupti.start_sampling(context, state.period) };
            sampler
                .map_err(|error| state.out.report_loss(Err(error)))
                .ok()
        });
    });
}

#[inline]
pub(super) fn after_launch(context: Context) {
    with_state(|State { samplers, out, .. }| {
        if let Some(Some(sampler)) = samplers.get_mut(&context) {
            let outcome = sampler.drain(|samples| out.send(samples));
            out.report_loss(outcome);
        }
    });
}

pub(super) fn keep_module(id: u32, cubin: &[u8]) {
    if !lock(&MODULES).contains_key(&id)
        && let Some(crc) = Cupti::opened().and_then(|cupti| cupti.cubin_crc(cubin))
    {
        lock(&MODULES).insert(id, (crc, cubin.into()));
    }
}

pub(super) fn forget_module(id: u32) {
    lock(&MODULES).remove(&id);
}

/// Stops sampling one context, or all of them, until its next launch.
pub(super) fn stop(only: Option<Context>) {
    with_state(|State { samplers, out, .. }| {
        let stopped = samplers.extract_if(|&context, _| only.is_none_or(|only| only == context));
        for sampler in stopped.filter_map(|(_, sampler)| sampler) {
            let outcome = sampler.finish(|samples| out.send(samples));
            out.report_loss(outcome);
        }
    });
}

pub(super) fn close() {
    stop(None);
    IS_OPEN.store(false, Relaxed);
    *lock(&STATE) = None;
    lock(&MODULES).clear();
}

impl Output {
    fn send(&mut self, samples: PcSamples<'_>) {
        // The other counts are totals, or count some of the same samples again.
        let reason = samples
            .reason
            .strip_prefix("smsp__pcsamp_warps_issue_stalled_");
        let Some(reason) = reason.filter(|it| samples.count > 0 && !it.ends_with("_not_issued"))
        else {
            return;
        };
        if self.sampled.insert(samples.cubin) {
            self.send_code(samples.cubin);
        }
        let mut intern =
            |text: &str| Arc::clone(self.texts.get_or_insert_with(text, |it| it.into()));
        let mut sample = Sample::default();
        (sample.correlation, sample.count) = (
            super::calls::unique_id(samples.correlation),
            samples.count.into(),
        );
        sample.instruction.code_object = samples.cubin;
        sample.instruction.function = Some(intern(&samples.function.to_string_lossy()));
        sample.instruction.offset = Some(samples.offset);
        sample.stall = (reason != "selected").then(|| intern(reason));
        self.feed.push(Report::Sample(Box::new(sample)));
    }

    fn send_code(&self, crc: u64) {
        let mut modules = lock(&MODULES);
        let Some((_, cubin)) = modules.values_mut().find(|it| it.0 == crc) else {
            let notice = "some samples have no text or source line: CUPTI did not give their code";
            return self.feed.push(Report::Notice(notice.into()));
        };
        self.feed
            .push_in_pieces(&Whole::Code(crc), &std::mem::take(cubin));
    }

    fn report_loss(&self, has_lost: Result<bool, rocprof_sdk_sys::Error>) {
        self.feed.push(Report::Notice(match has_lost {
            Ok(false) => return,
            Ok(true) => "the GPU lost PC samples: use a longer pc_interval".into(),
            Err(error) if error.is("INSUFFICIENT_PRIVILEGES") => format!("PC samples are missing ({error}): sampling needs the right to read the GPU's performance counters"),
            Err(error) => format!("PC samples are missing ({error})"),
        }));
    }
}
