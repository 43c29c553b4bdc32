//! The steps' section: a timeline of a typical step above one of the slowest, and a step's account.

use maud::{Markup, html};
use rocprof_core::model::{Event, Process};
use rocprof_core::text::{self, OneLine};
use rocprof_core::{Error, Id, Interner, id};
use rocprof_profile::WithoutOperators;

use super::lanes::{Bar, Lane, Lanes};
use super::shown_steps::{self, Step};
use super::table::{Text, table};
use crate::analysis::Analysis;
use crate::sheet::Cell;

/// The steps share a scale unless the slowest is this many times as long.
const MAX_RATIO: u64 = 5;
const TICKS: u64 = 4;
const PATH_LIMIT: usize = 120;
const NAME_LIMIT: usize = 40;
/// Successive colours are this many degrees of hue apart, which keeps any few of them distinct.
const HUE_STEP: usize = 137;

id! { struct Colour; }

pub(super) fn section(analysis: &Analysis<'_>) -> Result<Option<Markup>, Error> {
    let Some((process, steps)) = shown_steps::choose(analysis)? else {
        return Ok(None);
    };
    let lanes = read(analysis, process, steps.each_ref().map(Lanes::new))?;
    let [typical, slowest] = steps.each_ref().map(Step::nanos);
    let shares_scale = slowest / MAX_RATIO <= typical;
    let scales = [if shares_scale { slowest } else { typical }, slowest];
    let account = analysis.account().map(|it| it.sheet()).unwrap_or_default();
    let mut colours = Interner::default();
    Ok(Some(html! {
        p.aside {
            @if analysis.summary.runs().len() > 1 { "These are steps of " (Text(&process.to_string())) ". " }
            @if analysis.is_sampled() { "Both are among the traced steps. " }
            "GPU work has the colour of the region that launched it, and is paler where it has \
             gaps. Point at a bar for its time, or click it for its region."
            @if !shares_scale { " " b { "The two scales differ." } }
        }
        @for (index, title) in ["A typical step", "The slowest steady step"].into_iter().enumerate() {
            figure.timeline {
                figcaption {
                    b { (title) } " "
                    span.aside { "number " (text::count(steps[index].number as u64)) ", " (Cell::Nanos(steps[index].nanos()).to_string()) }
                    @if let lag @ 1.. = steps[index].gpu_lag() {
                        span.aside { ". The host is " (Cell::Nanos(lag).to_string()) " ahead, so the step's GPU work is drawn that much earlier than it ran." }
                    }
                }
                (chart(&lanes[index], scales[index], &mut colours))
            }
        }
        @if account.len() > 0 {
            h3 { "The mean step" }
            (table("The mean step", &account, account.len()))
        }
    }))
}

fn read<'a>(
    analysis: &Analysis<'_>,
    process: &Process,
    mut lanes: [Lanes<'a>; 2],
) -> Result<[Lanes<'a>; 2], Error> {
    let mut is_wanted = false;
    let record = |event: Event<'_>| match event {
        Event::Process(next) => is_wanted = **next == *process,
        _ if is_wanted => lanes.iter_mut().for_each(|it| it.record(event)),
        _ => {}
    };
    analysis
        .run_set
        .read(&mut [&mut WithoutOperators(record)])?;
    Ok(lanes)
}

/// `scale` is the nanoseconds of the full width.
fn chart(lanes: &Lanes<'_>, scale: u64, colours: &mut Interner<Colour, String>) -> Markup {
    let (lanes, omitted) = lanes.busiest();
    let mut previous = None;
    html! {
        @for (lane, bars) in &lanes {
            @let label = label(lane);
            span.aside { @if previous.replace(label.clone()).as_ref() != Some(&label) { (Text(&label)) } }
            div.lane { @for it in bars { (bar(it, lane, scale, colours)) } }
        }
        div.ticks { @for it in 0..=TICKS { span { (Cell::Nanos(scale / TICKS * it).to_string()) } } }
        p.axis {
            "Time since the step began"
            @if omitted > 0 { ". Not shown: " (text::plural(omitted as u64, "less busy lane")) "." }
        }
    }
}

fn label(lane: &Lane) -> String {
    match lane {
        Lane::Thread { tid, .. } => format!("Thread {tid}"),
        Lane::Stream {
            device,
            stream: None,
        } => device.clone(),
        Lane::Stream {
            device,
            stream: Some(stream),
        } => format!("{device} stream {stream}"),
    }
}

fn bar(bar: &Bar, lane: &Lane, scale: u64, colours: &mut Interner<Colour, String>) -> Markup {
    let path = bar
        .path
        .as_ref()
        .map_or("(no region)".into(), |it| it.to_string());
    let path = OneLine::cut(&path, PATH_LIMIT).to_string();
    let name = bar.path.as_ref().map_or(&*path, |it| it.name());
    let time = Cell::Nanos(bar.nanos);
    let title = match lane {
        Lane::Thread { .. } => format!("{path}: {time} in {}", text::plural(bar.count, "call")),
        Lane::Stream { .. } => {
            let work = text::counted(bar.count, "kernel or copy", "kernels and copies");
            format!("{path}: {time} in {work}")
        }
    };
    let length = bar.span.end - bar.span.start;
    let [left, width] = [bar.span.start, length].map(|it| 100.0 * it as f64 / scale.max(1) as f64);
    let hue = colours.intern_text(&path, || ()).index() * HUE_STEP;
    let fill = (bar.nanos as f64 / length as f64).min(1.0);
    let style = format!("left:{left:.2}%;width:{width:.2}%;--hue:{hue};--fill:{fill:.2}");
    html! {
        a href="#regions" tabindex="-1" data-path=(path) title=(title) style=(style) {
            (OneLine::cut(name, NAME_LIMIT).to_string())
        }
    }
}
