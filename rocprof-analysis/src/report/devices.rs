//! Each device's busy time along the run, and why it was idle.

use std::fmt::Write;

use maud::{Markup, html};

use super::table::{Text, table};
use crate::analysis::Analysis;
use crate::sheet::Cell;
use crate::sweep::device::{Coverage, Device, STEPS};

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
                @if charted.iter().any(|it| it.traced.is_some()) { span { i.untraced {} "Not traced" } }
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
        let mean = |coverage: &Coverage| {
            let shares = coverage.steps.chunks(STEPS / READINGS).nth(index);
            shares.map_or(0.0, |it| it.iter().sum::<f32>() / it.len() as f32)
        };
        let busy = mean(&device.coverage[LAYERS.len() - 1]);
        let [from, to] = [index, index + 1].map(|it| time_at(it as u64, READINGS as u64));
        let percent = |share: f32| Cell::Share(share.min(1.0).into());
        match device.traced.as_ref().map(mean) {
            None => format!("{from} to {to}: {} busy", percent(busy)),
            Some(traced) if traced > 0.0 => {
                let [busy, traced] = [busy / traced, traced].map(percent);
                format!("{from} to {to}: {traced} traced, and {busy} busy then")
            }
            Some(_) => format!("{from} to {to}: not traced"),
        }
    };
    html! {
        figure.busy {
            figcaption { b { (Text(title)) } " " span.aside { (verdict) } }
            div.scale { span { "100%" } span { "50%" } span { "0%" } }
            svg viewBox={ "0 0 " (STEPS) " 100" } preserveAspectRatio="none" role="img"
                aria-label={ "The busy share of the time along the run: " (verdict) } {
                @if device.traced.is_some() {
                    @let untraced = (0..STEPS).map(|bin| f32::from(traced_share(device, bin) == 0.0));
                    path.untraced d=(outline(untraced)) {}
                }
                @for layer in (0..LAYERS.len()).rev().filter(|&it| adds_time(device, it)) {
                    path class=(LAYERS[layer].0) d=(outline(busy_shares(device, layer))) {}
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

fn traced_share(device: &Device, bin: usize) -> f32 {
    let share = |traced: &Coverage| traced.steps.get(bin).copied().unwrap_or(0.0);
    device.traced.as_ref().map_or(1.0, share)
}

/// The busy share of each bin's traced time.
fn busy_shares(device: &Device, layer: usize) -> impl Iterator<Item = f32> {
    let shares = device.coverage[layer].steps.iter().enumerate();
    shares.map(|(bin, busy)| busy / traced_share(device, bin).max(f32::MIN_POSITIVE))
}

/// The SVG path of a step chart. Non-zero shares get a minimum height, to stay visible.
pub(super) fn outline(shares: impl Iterator<Item = f32>) -> String {
    let height = |share: f32| match share > 0.0 {
        true => (100.0 * share).round().clamp(2.0, 100.0) as u32,
        false => 0,
    };
    let heights: Vec<_> = shares.map(height).collect();
    let mut outline = String::from("M0 100");
    for level in heights.chunk_by(|a, b| a == b) {
        let _ = write!(outline, "V{}h{}", 100 - level[0], level.len());
    }
    outline + "V100z"
}
