//! The roofline chart: each kernel's FLOP/s against its arithmetic intensity.

use std::ops::RangeInclusive;

use maud::{Markup, html};
use rocprof_core::model::AgentKind;
use rocprof_core::text;
use rocprof_profile::{ShortNames, Summary};

use super::peaks::Peaks;
use super::rates::{Point, counted, declared};
use super::table::{Text, table};
use crate::sheet::{Cell, Sheet};

const POINTS: usize = 20;
/// The plot's edges within the picture, which is 760 by 360.
const LEFT: f64 = 112.0;
const RIGHT: f64 = 736.0;
const TOP: f64 = 16.0;
const BOTTOM: f64 = 316.0;

/// The model and the limits of the GPUs, if they are all alike.
fn shared_peaks(summary: &Summary) -> Option<(&str, Peaks)> {
    let agents = summary.runs().iter().flat_map(|run| &run.agents);
    let gpus = agents.filter(|agent| agent.kind == AgentKind::Gpu);
    let mut gpus = gpus.map(|gpu| (&*gpu.name, Peaks::of(gpu)));
    let first = gpus.next()?;
    gpus.all(|other| other == first).then_some(first)
}

pub(super) fn roofline(
    timed: &Summary,
    with_counters: &[Summary],
    short_names: &ShortNames<'_>,
) -> Option<Markup> {
    let points = with_counters.iter().flat_map(|it| counted(it, timed));
    let points = points.chain(declared(timed));
    let is_rate = |rate: f64| rate.is_finite() && rate >= 1.0;
    let points = points.filter(|it| is_rate(it.flops_per_second) && is_rate(it.bytes_per_second));
    let points: Vec<_> = (1..).zip(points.take(POINTS)).collect();
    let (model, peaks) = shared_peaks(timed).unwrap_or_default();
    let sheet = Sheet::of(&points)
        .column("Kernel", "name", |(number, it)| {
            Cell::Text(format!("{number}. {}", short_names.get(it.name)))
        })
        .column("From", "origin", |(_, it)| Cell::text(it.origin))
        .column("FLOP per byte", "intensity", |(_, it)| {
            Cell::Number(it.intensity())
        })
        .column("Speed", "flops_per_second", |(_, it)| {
            Cell::Amount(it.flops_per_second, "FLOP/s")
        })
        .column("Traffic", "bytes_per_second", |(_, it)| {
            Cell::Amount(it.bytes_per_second, "B/s")
        })
        .column("Of the roof", "percent", |(_, it)| {
            it.share_of_peak(peaks).map_or(Cell::Empty, Cell::Share)
        })
        .sheet;
    (!points.is_empty()).then(|| {
        html! {
            figure.roofline {
                h3 { "Roofline: each kernel's mean speed, against what the GPU allows" }
                (plot(&points, peaks, short_names))
                figcaption.aside {
                    @if peaks == Peaks::default() {
                        "No roof is drawn: the GPU's limits are unknown."
                    } @else {
                        "The roof is the nominal limit of the " (Text(model)) ", for single precision. \
                         Matrix instructions can pass it, and so can declared bytes that a cache serves."
                    }
                }
            }
            (table("The roofline's kernels", &sheet, POINTS))
        }
    })
}

/// A logarithmic axis over whole powers of ten.
struct Axis {
    powers: RangeInclusive<i32>,
    pixels: (f64, f64),
}

impl Axis {
    fn around(values: impl Iterator<Item = f64> + Clone, pixels: (f64, f64)) -> Self {
        let powers = values.map(f64::log10);
        let low = powers.clone().fold(f64::MAX, f64::min) - 0.2;
        let high = powers.fold(f64::MIN, f64::max) + 0.2;
        let powers = low.floor() as i32..=high.ceil() as i32;
        Self { powers, pixels }
    }

    fn range(&self) -> [f64; 2] {
        [self.powers.start(), self.powers.end()].map(|&power| 10_f64.powi(power))
    }

    fn pixel(&self, value: f64) -> f64 {
        let [low, high] = self.range();
        let (from, to) = self.pixels;
        (from + (to - from) * (value / low).ln() / (high / low).ln()).round()
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, f64)> {
        let powers = self
            .powers
            .clone()
            .step_by(self.powers.clone().count().div_ceil(9));
        powers.map(|power| (10_f64.powi(power), self.pixel(10_f64.powi(power))))
    }
}

fn plot(points: &[(usize, Point<'_>)], peaks: Peaks, short_names: &ShortNames<'_>) -> Markup {
    let (flops, bytes) = (peaks.flops_per_second, peaks.bytes_per_second);
    let ridge = flops.zip(bytes).map(|(flops, bytes)| flops / bytes);
    let around_ridge = ridge.into_iter().flat_map(|it| [it / 10.0, it * 10.0]);
    let intensities = points.iter().map(|(_, it)| it.intensity());
    let x = Axis::around(intensities.chain(around_ridge), (LEFT, RIGHT));
    let [left, right] = x.range();
    let speeds = points.iter().map(|(_, it)| it.flops_per_second);
    let roof_at = |intensity: f64| {
        let limits = flops.into_iter().chain(bytes.map(|it| it * intensity));
        limits.reduce(f64::min)
    };
    let y = Axis::around(
        speeds.chain(roof_at(left)).chain(roof_at(right)),
        (BOTTOM, TOP),
    );

    let corner = |intensity| Some((x.pixel(intensity), y.pixel(roof_at(intensity)?)));
    let corners = [Some(left), ridge, Some(right)].into_iter().flatten();
    let corners = corners.filter_map(corner).map(|(x, y)| format!("{x},{y}"));
    html! {
        svg viewBox="0 0 760 360" role="img" aria-label="A roofline. The table below has its figures." {
            @for (value, at) in x.ticks() {
                line.grid x1=(at) x2=(at) y1=(TOP) y2=(BOTTOM) {}
                text x=(at) y=(BOTTOM + 18.0) text-anchor="middle" {
                    @if (1e-3..=1e4).contains(&value) { (value) } @else { (format!("{value:.0e}")) }
                }
            }
            @for (value, at) in y.ticks() {
                line.grid x1=(LEFT) x2=(RIGHT) y1=(at) y2=(at) {}
                text x=(LEFT - 8.0) y=(at + 4.0) text-anchor="end" {
                    (text::amount(value, "FLOP/s").replace(".00 ", " ").replace(".0 ", " "))
                }
            }
            text x=((LEFT + RIGHT) / 2.0) y="354" text-anchor="middle" { "FLOP per byte of memory traffic" }
            text transform={ "translate(12 " ((TOP + BOTTOM) / 2.0) ") rotate(-90)" } text-anchor="middle" { "Speed" }
            polyline.roof points=(corners.collect::<Vec<_>>().join(" ")) {}
            @if let Some(flops) = flops {
                text x=(RIGHT - 6.0) y=(y.pixel(flops) - 7.0) text-anchor="end" { (text::amount(flops, "FLOP/s")) }
            }
            @if let Some((bytes, (at_x, at_y))) = bytes.zip(corner((left * ridge.unwrap_or(right)).sqrt())) {
                text x=(at_x - 6.0) y=(at_y - 8.0) text-anchor="end" { (text::amount(bytes, "B/s")) }
            }
            @for (number, point) in points {
                g.point transform={ "translate(" (x.pixel(point.intensity())) " " (y.pixel(point.flops_per_second)) ")" } {
                    title {
                        (Text(&short_names.get(point.name))) ": " (text::amount(point.flops_per_second, "FLOP/s"))
                        " at " (text::quantity(point.intensity())) " FLOP per byte"
                    }
                    circle r="9" {}
                    text y="4" text-anchor="middle" { (number) }
                }
            }
        }
    }
}
