//! The memory section: each device's curve, and the tables of `rocprof-rs memory`.

use maud::{Markup, html};
use rocprof_core::{Error, text};

use super::devices::outline;
use super::table::{Text, table};
use crate::StepOptions;
use crate::analysis::Analysis;
use crate::memory::{Curve, Level, Memory, POINTS};
use crate::sheet::Cell;

const CHARTS: usize = 8;
const ROWS: usize = 100;
const TICKS: u64 = 4;
/// How many points each tooltip covers.
const READING: usize = 10;

pub(super) fn section(
    analysis: &Analysis<'_>,
    steps: &StepOptions,
) -> Result<Option<Markup>, Error> {
    if analysis.summary.totals().allocations == 0 {
        return Ok(None);
    }
    let memory = Memory::of(analysis.profile(), &analysis.steady, steps)?;
    let curves = memory.curves();
    let points = || curves.iter().flat_map(|curve| curve.points);
    Ok((!memory.is_empty()).then(|| {
        html! {
            @for headline in memory.headlines() { p { (Text(&headline)) } }
            div.legend {
                span { i.kernels {} "In use" }
                @if points().flatten().any(|it| it.reserved.is_some()) { span { i.reserved {} "Reserved by PyTorch" } }
                @if points().any(Option::is_none) { span { i.untraced {} "Not recorded" } }
            }
            @for curve in curves.iter().take(CHARTS) { (chart(curve)) }
            @if curves.len() > CHARTS {
                p.aside { "Not drawn: " (text::plural((curves.len() - CHARTS) as u64, "lower curve")) "." }
            }
            (super::list(&memory.own_notes(), ROWS))
            @for (_, title, sheet) in memory.sheets().iter().filter(|it| it.2.len() > 0) {
                h3 { (title) }
                (table(title, sheet, ROWS))
            }
        }
    }))
}

fn chart(curve: &Curve<'_>) -> Markup {
    let highest = |level: &Level| level.reserved.unwrap_or(level.in_use).max(level.in_use);
    let top = curve
        .points
        .iter()
        .flatten()
        .map(highest)
        .max()
        .unwrap_or(0);
    let layer = |bytes: fn(&Level) -> u64| {
        let share = |level: &Level| bytes(level) as f32 / top.max(1) as f32;
        outline(curve.points.iter().map(|it| it.as_ref().map_or(0.0, share)))
    };
    let time_at = |part: u64, parts: u64| {
        Cell::Nanos(curve.span.start + (curve.span.end - curve.span.start) / parts * part)
    };
    let reading = |index: usize, points: &[Option<Level>]| {
        let from = time_at((index * READING) as u64, POINTS as u64);
        match points.iter().flatten().map(|it| it.in_use).max() {
            Some(bytes) => format!("From {from}: up to {} in use", Cell::Bytes(bytes)),
            None => format!("From {from}: not recorded"),
        }
    };
    let peak = format!("peak {}", Cell::Bytes(curve.peak));
    html! {
        figure.busy.memory {
            figcaption { b { (Text(&curve.title)) } " " span.aside { (peak) } }
            div.scale { @for bytes in [top, top / 2, 0] { span { (Cell::Bytes(bytes).to_string()) } } }
            svg viewBox={ "0 0 " (POINTS) " 100" } preserveAspectRatio="none" role="img"
                aria-label={ "The memory in use along the run: " (peak) } {
                path.untraced d=(outline(curve.points.iter().map(|it| f32::from(it.is_none())))) {}
                path.reserved d=(layer(|it| it.reserved.unwrap_or(0))) {}
                path.kernels d=(layer(|it| it.in_use)) {}
                @for (index, points) in curve.points.chunks(READING).enumerate() {
                    rect.reading x=(index * READING) width=(READING) height="100" { title { (reading(index, points)) } }
                }
            }
            div.ticks { @for it in 0..=TICKS { span { (time_at(it, TICKS).to_string()) } } }
            p.axis { "Time since the profile began" }
        }
    }
}
