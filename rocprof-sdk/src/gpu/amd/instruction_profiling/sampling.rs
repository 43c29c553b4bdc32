//! PC sampling: choosing each GPU's configuration, and translating its samples.

use std::sync::Arc;

use once_cell::sync::Lazy;
use rocprof_core::model::{Sample, Timestamp};
use rocprof_sdk_sys::rocprofiler::{PcSample, SamplingConfiguration};

use crate::common::feed::Report;
use crate::options::PcSampling;

static STALLS: Lazy<[Arc<str>; 10]> = Lazy::new(|| PcSample::STALLS.map(Arc::from));

#[derive(Debug, Default)]
pub(super) struct SampleCounts {
    invalid: u64,
}

impl SampleCounts {
    pub(super) fn notice(&self) -> Option<String> {
        (self.invalid > 0).then(|| {
            format!(
                "PC samples that were invalid, and are left out: {}",
                self.invalid
            )
        })
    }
}

pub(super) fn on_sample(pc_sample: Option<PcSample>) {
    super::with_state(|state| match (pc_sample, &mut state.samples) {
        (_, None) => {}
        (None, Some(counts)) => counts.invalid += 1,
        (Some(pc_sample), Some(_)) => {
            let mut sample = Sample::default();
            (sample.time, sample.dispatch, sample.count) =
                (Timestamp::from_nanos(pc_sample.time), pc_sample.dispatch, 1);
            sample.instruction.code_object = pc_sample.code_object;
            sample.instruction.offset = Some(pc_sample.offset);
            sample.stall = pc_sample
                .stall
                .map(|reason| Arc::clone(STALLS.get(reason).unwrap_or(&STALLS[0])));
            state.feed.push(Report::Sample(Box::new(sample)));
        }
    });
}

/// The best configuration for `method`, and the interval to use with it.
pub(super) fn choose(
    offered: &[SamplingConfiguration],
    method: PcSampling,
    interval: Option<u64>,
) -> Option<(&SamplingConfiguration, u64)> {
    let suits = |it: &&SamplingConfiguration| {
        method == PcSampling::Auto || it.is_stochastic() == (method == PcSampling::Stochastic)
    };
    let best = offered
        .iter()
        .filter(suits)
        .max_by_key(|it| it.is_stochastic())?;
    // About once a millisecond.
    let usual: u64 = if best.is_stochastic() { 1 << 20 } else { 1000 };
    let interval = interval.unwrap_or(usual.max(best.min_interval).min(best.max_interval));
    let is_allowed = (best.min_interval..=best.max_interval).contains(&interval)
        && (interval.is_power_of_two() || !best.needs_power_of_two());
    is_allowed.then_some((best, interval))
}

pub(super) fn method_name(configuration: &SamplingConfiguration) -> &'static str {
    if configuration.is_stochastic() {
        "stochastic"
    } else {
        "host_trap"
    }
}

/// `host_trap every 1 to 1000 µs`.
pub(super) fn describe(offered: &[SamplingConfiguration]) -> String {
    let each = offered.iter().map(|it| {
        let rule = if it.needs_power_of_two() {
            ", a power of two"
        } else {
            ""
        };
        format!(
            "{} every {} to {} {}{rule}",
            method_name(it),
            it.min_interval,
            it.max_interval,
            it.unit()
        )
    });
    each.reduce(|all, one| format!("{all}; {one}"))
        .unwrap_or("no PC sampling".into())
}
