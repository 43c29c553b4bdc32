//! A job's ranks as JSON. `docs/ranks.md` describes the fields.

use rocprof_analysis::{Alignment, Clock, Rank, Ranks, Spread, Straggler};
use rocprof_core::model::saturating_nanos as nanos;
use serde_json::{Value, json};

pub(crate) fn render(ranks: &Ranks) -> Value {
    let missing = ranks.missing.iter();
    let missing = missing.map(|it| json!({ "first": it.start(), "last": it.end() }));
    json!({
        "ranks": ranks.all.iter().map(rank).collect::<Value>(),
        "stragglers": ranks.stragglers.iter().map(straggler).collect::<Value>(),
        "doubt": ranks.doubt.as_ref().map(ToString::to_string),
        "steps": ranks.steps,
        "spreads": ranks.spreads.iter().map(spread).collect::<Value>(),
        "clocks": ranks.clocks.iter().map(clock).collect::<Value>(),
        "missing": missing.collect::<Value>(),
        "notes": ranks.notes(),
    })
}

fn rank(rank: &Rank) -> Value {
    json!({
        "label": rank.label,
        "rank": rank.process.rank,
        "host": rank.process.host,
        "pid": rank.process.pid,
        "whole": rank.is_complete,
        "duration_ns": nanos(rank.duration),
        "host_work_ns": nanos(rank.host_work),
        "host_wait_ns": nanos(rank.host_wait),
        "inferred_wait_ns": nanos(rank.inferred_wait),
        "gpu_work_ns": nanos(rank.gpu_work),
        "gpu_wait_ns": nanos(rank.gpu_wait),
    })
}

fn straggler(straggler: &Straggler) -> Value {
    json!({
        "label": straggler.rank,
        "lag_ns": nanos(straggler.lag),
        "waited_for": straggler.is_waited_for,
        "cause": straggler.cause.as_ref().map(spread),
        "waits_in": straggler.waits_in,
        "other_labels": straggler.other_ranks,
        "steps": straggler.steps,
        "delayed_steps": straggler.delayed_steps,
    })
}

fn spread(spread: &Spread) -> Value {
    json!({
        "scope": spread.by.key(),
        "name": spread.name,
        "on_gpu": spread.on_gpu,
        "min_ns": nanos(spread.min),
        "median_ns": nanos(spread.median),
        "max_ns": nanos(spread.max),
        "max_label": spread.max_rank,
    })
}

fn clock(clock: &Clock) -> Value {
    let alignment = match clock.alignment {
        Alignment::Reference => "reference",
        Alignment::Collectives => "collectives",
        Alignment::WallClock => "wall_clock",
        Alignment::Start => "start",
    };
    json!({
        "host": clock.host,
        "offset_ns": clock.offset_nanos,
        "alignment": alignment,
        "uncertainty_ns": clock.uncertainty.map(nanos),
    })
}
