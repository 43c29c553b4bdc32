//! Each device's busy time along the run, and why it was idle.

use std::fmt::Write;

use maud::{Markup, html};

use super::table::{Text, table};
use crate::analysis::Analysis;
use crate::sheet::Cell;
use crate::sweep::device::{Device, STEPS};

const CHARTS: usize = 16;
const DEVICES: usize = 256;
const CAUSES: usize = 200;
const TICKS: u64 = 4;
/// How many stretches of a chart show their value when pointed at.
const READINGS: usize = 40;
/// The class and the name of each of [`Device::coverage`].
const LAYERS: [(&str, &str); 3] = [
    ("kernels", "Kernels"),
    ("collectives", "Collectives alone"),
    ("copies", "Copies alone"),
];

pub(super) fn section(analysis: &Analysis<'_>) -> Option<Markup> {
    let mut charted: Vec<_> = analysis.devices().iter().collect();
    let has_more = charted.len() > CHARTS;
    if has_more {
        let computing = |it: &Device| it.coverage[0].nanos as f64 / it.observed().max(1) as f64;
        charted.sort_by(|a, b| computing(a).total_cmp(&computing(b)));
        charted.truncate(CHARTS);
    }
    let is_used = |&layer: &usize| charted.iter().any(|device| adds_time(device, layer));
    let causes = analysis.idle_causes();
    (!charted.is_empty()).then(|| {
        html! {
            h3 { "The share of the time for which each GPU was busy" }
            p.legend {
                @for (class, name) in (0..LAYERS.len()).filter(is_used).map(|it| LAYERS[it]) {
                    span { i class=(class) {} (name) }
                }
                @if has_more { span { "These are the " (CHARTS) " devices that computed least." } }
            }
            @for device in &charted { (chart(device, &analysis.device_title(device))) }
            (table("Devices", &analysis.device_times(), DEVICES))
            @if causes.len() > 0 {
                h3 { "Idle time, by what came before the launch that ended it" }
                (table("Causes of idle time", &causes, CAUSES))
            }
        }
    })
}

fn adds_time(device: &Device, layer: usize) -> bool {
    let below = layer
        .checked_sub(1)
        .map_or(0, |it| device.coverage[it].nanos);
    device.coverage[layer].nanos > below
}

fn chart(device: &Device, title: &str) -> Markup {
    let verdict = match device.is_reliable {
        true => format!("busy {}", Cell::share(device.busy(), device.observed())),
        false => "recorded work only: a gap may not be idle time".into(),
    };
    let (first, last) = device.axis;
    let time_at = |part: u64, parts: u64| {
        let time = first + (last - first) / parts * part;
        Cell::Nanos(time.saturating_sub(device.agent.process.start.nanos()))
    };
    let reading = |index: usize| {
        let shares = device.coverage[LAYERS.len() - 1]
            .steps
            .chunks(STEPS / READINGS)
            .nth(index);
        let busy = shares.map_or(0.0, |it| it.iter().sum::<f32>() / it.len() as f32);
        let [from, to] = [index, index + 1].map(|it| time_at(it as u64, READINGS as u64));
        format!("{from} to {to}: {} busy", Cell::Share(busy.into()))
    };
    html! {
        figure.busy {
            figcaption { b { (Text(title)) } " " span.aside { (verdict) } }
            div.scale { span { "100%" } span { "50%" } span { "0%" } }
            svg viewBox={ "0 0 " (STEPS) " 100" } preserveAspectRatio="none" role="img"
                aria-label={ "The busy share of the time along the run: " (verdict) } {
                @for layer in (0..LAYERS.len()).rev().filter(|&it| adds_time(device, it)) {
                    path class=(LAYERS[layer].0) d=(outline(&device.coverage[layer].steps)) {}
                }
                @for index in 0..READINGS {
                    @let width = STEPS / READINGS;
                    rect.reading x=(index * width) width=(width) height="100" { title { (reading(index)) } }
                }
            }
            div.ticks { @for it in 0..=TICKS { span { (time_at(it, TICKS).to_string()) } } }
            p.axis { "Time since the profile began" }
        }
    }
}

/// The SVG path of a step chart. Non-zero shares get a minimum height, to stay visible.
fn outline(shares: &[f32]) -> String {
    let height = |&share: &f32| match share > 0.0 {
        true => (100.0 * share).round().clamp(2.0, 100.0) as u32,
        false => 0,
    };
    let heights: Vec<_> = shares.iter().map(height).collect();
    let mut outline = String::from("M0 100");
    for level in heights.chunk_by(|a, b| a == b) {
        let _ = write!(outline, "V{}h{}", 100 - level[0], level.len());
    }
    outline + "V100z"
}
