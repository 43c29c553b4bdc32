//! The arithmetic and memory rates that place a kernel on the roofline.

use hashbrown::HashMap;
use rocprof_profile::{By, CounterRow, Summary};

use super::peaks::Peaks;

const MATRIX_FLOPS: &str = "matrix_flops";
const FLOPS: [&str; 3] = ["fp32_flops", "fp64_flops", MATRIX_FLOPS];
const BYTES: [&str; 2] = ["bytes_read", "bytes_written"];

pub(super) struct Point<'a> {
    pub(super) name: &'a str,
    pub(super) origin: &'static str,
    pub(super) flops_per_second: f64,
    pub(super) bytes_per_second: f64,
    /// Most of its arithmetic uses matrix instructions, whose peak rate is unknown.
    is_matrix: bool,
}

impl Point<'_> {
    pub(super) fn intensity(&self) -> f64 {
        self.flops_per_second / self.bytes_per_second
    }

    /// Its speed, as a share of what the GPU allows at its intensity.
    pub(super) fn share_of_peak(&self, peaks: Peaks) -> Option<f64> {
        let roof = (peaks.bytes_per_second? * self.intensity()).min(peaks.flops_per_second?);
        (!self.is_matrix).then_some(self.flops_per_second / roof)
    }
}

pub(super) fn declared(summary: &Summary) -> impl Iterator<Item = Point<'_>> {
    summary.rows(By::Region).iter().filter_map(|row| {
        Some(Point {
            name: &row.name,
            origin: "declared",
            flops_per_second: row.flops_per_second()?,
            bytes_per_second: row.bytes_per_second()?,
            is_matrix: false,
        })
    })
}

/// The kernels that have every counter needed, sorted by time.
///
/// Durations come from `timed` if that ran without counters and has the kernel.
pub(super) fn counted<'a>(
    summary: &'a Summary,
    timed: &Summary,
) -> impl Iterator<Item = Point<'a>> + use<'a> {
    let plain = timed.rows(By::Kernel).iter();
    let plain = plain.filter(|_| timed.totals().counted_dispatches == 0);
    let plain = plain.map(|row| (&*row.name, row.durations.mean_nanos() / 1e9));
    let plain: HashMap<_, _> = plain.collect();
    let is_counted = |name: &&str| summary.counters().iter().any(|it| it.counter() == *name);
    let [flops, bytes] =
        [&FLOPS[..], &BYTES].map(|all| Vec::from_iter(all.iter().copied().filter(is_counted)));

    let point = |rows: &'a [CounterRow]| {
        let first = rows.first().filter(|row| row.by == By::Kernel)?;
        let seconds = plain.get(&*first.name).copied();
        let seconds = seconds.or_else(|| least_disturbed_seconds(rows))?;
        let mean = |name: &&str| Some(rows.iter().find(|it| it.counter() == *name)?.values.mean());
        let rate = |names: &[&str]| Some(names.iter().map(mean).sum::<Option<f64>>()? / seconds);
        let flops_per_second = rate(&flops)?;
        let point = Point {
            name: &first.name,
            origin: "counters",
            flops_per_second,
            bytes_per_second: rate(&bytes)?,
            is_matrix: rate(&[MATRIX_FLOPS]) > Some(flops_per_second / 2.0),
        };
        Some((seconds * first.dispatches as f64, point))
    };
    let is_same =
        |a: &CounterRow, b: &CounterRow| (a.by, &a.name, &a.group) == (b.by, &b.name, &b.group);
    let mut points = Vec::from_iter(summary.counters().chunk_by(is_same).filter_map(point));
    points.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    points.into_iter().map(|(_, point)| point)
}

/// The lowest mean duration: some counters slow a kernel greatly, and a replayed kernel has none.
fn least_disturbed_seconds(rows: &[CounterRow]) -> Option<f64> {
    let timed = rows.iter().filter(|row| !row.gpu_time.is_zero());
    let means = timed.map(|row| row.gpu_time.as_secs_f64() / row.values.readings() as f64);
    means.reduce(f64::min)
}
