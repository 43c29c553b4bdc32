//! A summary as JSON. `docs/command.md` describes the fields.

use rocprof_analysis::{Ranks, StepAccount};
use rocprof_core::model::{Launch, Region, Thread, saturating_nanos as nanos};
use rocprof_profile::{Accuracy, By, CounterRow, GraphRole, NameStyle, Pass, Row, Run, Summary};
use serde_json::{Value, json};

use crate::output;

const TABLES: [(&str, By); 7] = [
    ("regions", By::Region),
    ("kernels", By::Kernel),
    ("copies", By::Copy),
    ("api", By::Api),
    ("operators", By::Operator),
    ("shapes", By::Shape),
    ("modules", By::Module),
];

pub(crate) fn render(ranks: &Ranks, account: Option<&StepAccount>, only: Option<By>) -> String {
    let summary = &ranks.summary;
    let mut document = common_fields(summary);
    for (key, by) in TABLES {
        if only.is_none_or(|only| only == by) {
            document[key] = summary.rows(by).iter().map(|of| row(of, by)).collect();
        }
    }
    if only.is_none() {
        document["counters"] = summary.counters().iter().map(counter).collect();
        if let Some(account) = account {
            document["steady_state"] = account.json();
        }
        if !ranks.all.is_empty() {
            document["job"] = crate::ranks_json::render(ranks);
        }
        if let Some(job) = &ranks.mpi {
            document["mpi"] = job.json();
        }
    }
    output::json(&document)
}

pub(crate) fn render_counters(summary: &Summary) -> String {
    let mut document = common_fields(summary);
    document["counters"] = summary.counters().iter().map(counter).collect();
    output::json(&document)
}

fn common_fields(summary: &Summary) -> Value {
    json!({
        "totals": Value::from_iter(summary.totals().iter()),
        "notes": summary.notes(),
        "runs": summary.runs().iter().map(run).collect::<Value>(),
    })
}

fn counter(row: &CounterRow) -> Value {
    without_nulls(json!({
        "scope": row.by.key(),
        "name": row.name,
        "group": row.group,
        "counter": row.counter(),
        "dispatches": row.dispatches,
        "counted": row.values.readings(),
        "total": row.values.total(),
        "mean": row.values.mean(),
        "min": row.values.min(),
        "max": row.values.max(),
        "counted_ns": nanos(row.gpu_time),
    }))
}

fn operator_or_module(row: &Row, by: By) -> Value {
    without_nulls(json!({
        "name": row.name,
        "shapes": row.group,
        "calls": row.calls(),
        "kernels": row.kernels,
        "gpu_ns": nanos(row.gpu_time),
        "own_gpu_ns": (by == By::Module).then_some(nanos(row.own_gpu_time)),
        "percentage": row.percentage,
        "accuracy": (row.accuracy() != Accuracy::Exact).then(|| row.accuracy().key()),
        "forward": pass(&row.forward),
        "backward": pass(&row.backward),
    }))
}

fn pass(pass: &Pass) -> Value {
    let rate = pass.flops_per_second();
    without_nulls(json!({
        "host_ns": nanos(pass.host_time),
        "kernels": pass.kernels,
        "gpu_ns": nanos(pass.gpu_time),
        "flops": rate.map(|_| pass.flops),
        "flops_per_second": rate,
    }))
}

fn row(row: &Row, by: By) -> Value {
    if by.has_passes() {
        return operator_or_module(row, by);
    }
    let (durations, is_sampled) = (&row.durations, row.accuracy() != Accuracy::Exact);
    let symbols: Vec<&str> = row.symbols.iter().map(|symbol| &**symbol).collect();
    without_nulls(json!({
        "name": row.name,
        "group": row.group,
        "calls": row.calls(),
        "untimed": Some(row.untimed_calls()).filter(|&calls| calls > 0),
        "total_ns": nanos(row.total()),
        "average_ns": durations.mean_nanos(),
        "percentage": row.percentage,
        "min_ns": nanos(durations.min()),
        "max_ns": nanos(durations.max()),
        "stddev_ns": durations.deviation_nanos(),
        "symbols": (by == By::Kernel).then_some(symbols),
        "kernels": (by == By::Region).then_some(row.kernels),
        "gpu_ns": (by == By::Region).then_some(nanos(row.gpu_time)),
        "accuracy": is_sampled.then(|| row.accuracy().key()),
        "traced_calls": is_sampled.then(|| row.traced_calls()),
        "graph": row.graph.map(GraphRole::key),
        "busy_ns": row.busy.map(nanos),
        "flops": row.flops,
        "flops_per_second": row.flops_per_second(),
        "bytes": row.bytes,
        "bytes_per_second": row.bytes_per_second(),
    }))
}

fn run(run: &Run) -> Value {
    let (process, conclusion) = (run.process(), &run.conclusion);
    let losses = conclusion.losses.iter().map(
        |(loss, count)| json!({ "kind": loss.key(), "count": count, "reason": loss.description() }),
    );
    let damage = conclusion.damage.iter();
    let damage = damage.map(|damage| json!({ "offset": damage.offset, "length": damage.length }));
    let agents = run.agents.iter().map(|agent| {
        json!({
            "label": agent.to_string(),
            "node": agent.node,
            "runtime_index": agent.runtime_index,
            "name": agent.name,
            "architecture": agent.architecture,
        })
    });
    let outside = run.outside_regions.values().map(|(launcher, kernels)| {
        json!({ "thread": thread(launcher), "kernels": kernels.count(), "gpu_ns": kernels.total() })
    });
    let overhead = run.overhead().map(|it| {
        json!({
            "cost_ns": nanos(it.cost),
            "percent": 100.0 * it.share(),
            "measured": it.is_measured,
            "budget_percent": it.budget.map(|share| 100.0 * share),
        })
    });
    json!({
        "pid": process.pid,
        "host": process.host,
        "rank": process.rank,
        "command": process.command,
        "gpu_backend": Some(&process.gpu_backend).filter(|name| !name.is_empty()),
        "agents": agents.collect::<Value>(),
        "start_ns": process.start.nanos(),
        "end_ns": conclusion.end.nanos(),
        "ending": conclusion.ending.key(),
        "starts_late": conclusion.starts_late,
        "traced_percent": 100.0 * run.traced_share(),
        "overhead": overhead,
        "totals": Value::from_iter(run.totals.iter()),
        "notices": conclusion.notices,
        "losses": losses.collect::<Value>(),
        "damage": damage.collect::<Value>(),
        "outside_regions": outside.collect::<Value>(),
        "open_regions": run.open_regions.iter().map(open_region).collect::<Value>(),
        "unfinished_launches": run.unfinished.iter().map(|of| launch(of)).collect::<Value>(),
    })
}

fn open_region(region: &Region) -> Value {
    json!({
        "name": region.name(),
        "path": region.path.to_string(),
        "task": region.busy.is_some(),
        "thread": thread(&region.thread),
        "start_ns": region.start.nanos(),
    })
}

fn launch(launch: &Launch) -> Value {
    json!({
        "kind": launch.kind.key(),
        "kernel": launch.kernel.as_ref().map(|kernel| kernel.name(NameStyle::Demangled)),
        "stream": launch.stream.as_ref().map(|stream| stream.id),
        "region": launch.region.as_ref().map(|region| region.path.to_string()),
        "thread": thread(&launch.thread),
        "time_ns": launch.time.nanos(),
    })
}

fn thread(thread: &Thread) -> Value {
    json!({ "tid": thread.tid, "name": &*thread.name.get() })
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
