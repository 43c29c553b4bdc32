//! Every field of every event, as JSON.
//!
//! A field that a release added is listed only where it is set, so that kept listings never change.

use serde_json::{Value as Json, json};

use crate::capture::Reader;
use crate::model::*;
use crate::{Catalog, Error};

/// How the notices begin that the reader adds. Another reader has words of its own.
const REMARKS: [&str; 4] = [
    "MPI made this process rank",
    "this release skipped",
    "data was lost for a reason",
    "part of the capture is missing",
];

pub(super) fn listing(capture: &[u8]) -> Result<Vec<Json>, Error> {
    let (mut events, mut catalog) = (Vec::new(), Catalog::default());
    let mut sink = |event: Event<'_>| {
        let (name, mut fields) = describe(event);
        let object = fields.as_object_mut().unwrap();
        object.shift_insert(0, "event".into(), name.into());
        events.push(fields);
    };
    let mut reader = Reader::new(&mut catalog, &mut sink);
    reader.read(capture)?;
    reader.finish()?;
    Ok(events)
}

fn describe(event: Event<'_>) -> (&str, Json) {
    match event {
        Event::Process(it) => ("Process", process(it)),
        Event::Agent(it) => ("Agent", agent(it)),
        Event::Begin(it) => ("Begin", region(it)),
        Event::End(it) => ("End", region(it)),
        Event::Enter(it) => ("Enter", visit(it)),
        Event::Leave(it) => ("Leave", visit(it)),
        Event::Mark(it) => ("Mark", mark(it)),
        Event::Plot(it) => ("Plot", plot(it)),
        Event::Launch(it) => ("Launch", launch(it)),
        Event::Unfinished(it) => ("Unfinished", launch(it)),
        Event::Dispatch(it) => ("Dispatch", dispatch(it)),
        Event::DeviceCounters(it) => ("DeviceCounters", device_counters(it)),
        Event::Sample(it) => ("Sample", sample(it)),
        Event::Piece(it) => ("Piece", piece(it)),
        Event::Transfer(it) => ("Transfer", transfer(it)),
        Event::Call(it) => ("Call", call(it)),
        Event::Allocation(it) => ("Allocation", allocation(it)),
        Event::CodeObject(it) => ("CodeObject", code_object_change(it)),
        Event::Pause(it) => (
            "Pause",
            json!({"start": it.start.nanos(), "end": it.end.nanos()}),
        ),
        Event::Tracing(it) => (
            "Tracing",
            json!({ "time": it.time.nanos(), "is_on": it.is_on }),
        ),
        Event::Conclusion(it) => ("Conclusion", conclusion(it)),
    }
}

fn process(it: &Process) -> Json {
    if *it == Process::default() {
        return json!({});
    }
    let mut process = json!({
        "start": it.start.nanos(), "start_unix_nanos": it.start_unix_nanos, "pid": it.pid,
        "parent_pid": it.parent_pid, "rank": it.rank, "host": it.host,
        "gpu_backend": it.gpu_backend, "command": it.command, "variables": it.variables,
    });
    if let Some(size) = it.job_size {
        process["job_size"] = size.into();
    }
    process
}

fn conclusion(it: &Conclusion) -> Json {
    let is_remark = |notice: &&String| REMARKS.iter().any(|start| notice.starts_with(start));
    let (remarks, notices): (Vec<_>, Vec<_>) = it.notices.iter().partition(is_remark);
    let losses = it.losses.iter().map(|(loss, count)| [loss as u64, count]);
    let damage = it.damage.iter().map(|it| [it.offset, it.length]);
    let mut conclusion = json!({
        "end": it.end.nanos(), "ending": name(it.ending), "starts_late": it.starts_late,
        "is_filtered": it.is_filtered, "losses": Vec::from_iter(losses), "notices": notices,
        "has_remarks": !remarks.is_empty(), "damage": Vec::from_iter(damage),
    });
    if let Some(it) = it.overhead {
        let (cost, span) = (it.cost.as_nanos(), it.span.as_nanos());
        conclusion["overhead"] = json!([it.budget, cost, span, it.is_measured]);
    }
    conclusion
}

fn agent(it: &Agent) -> Json {
    json!({
        "kind": name(it.kind), "node": it.node, "logical_node": it.logical_node, "index": it.index,
        "runtime_index": it.runtime_index, "name": it.name, "architecture": it.architecture,
        "properties": arguments(&it.properties),
    })
}

fn region(it: &Region) -> Json {
    let mut region = json!({
        "id": id(it.id), "parent": it.parent.map(id), "path": path(&it.path),
        "thread": thread(&it.thread), "start": it.start.nanos(), "end": it.end.nanos(),
        "outcome": name(it.outcome), "busy": it.busy.map(|busy| busy.as_nanos()),
        "arguments": arguments(&it.arguments),
    });
    if !it.messages.is_empty() {
        region["messages"] = it.messages.iter().map(message).collect();
    }
    region
}

fn message(it: &Message) -> Json {
    json!({
        "kind": name(it.kind), "stage": name(it.stage), "communicator": it.communicator,
        "peer": it.peer, "tag": it.tag, "ranks": it.ranks, "sequence": it.sequence,
        "bytes": it.bytes,
    })
}

fn visit(it: &Visit) -> Json {
    json!({
        "region": attribution(&it.region), "thread": thread(&it.thread),
        "start": it.start.nanos(), "end": it.end.nanos(), "outcome": name(it.outcome),
    })
}

fn mark(it: &Mark) -> Json {
    json!({
        "site": site(&it.site), "thread": thread(&it.thread), "time": it.time.nanos(),
        "region": it.region.as_ref().map(attribution), "arguments": arguments(&it.arguments),
    })
}

fn plot(it: &Plot) -> Json {
    json!({
        "site": site(&it.site), "thread": thread(&it.thread), "time": it.time.nanos(),
        "value": it.value,
    })
}

fn launch(it: &Launch) -> Json {
    json!({
        "id": it.id, "kind": name(it.kind), "thread": thread(&it.thread), "time": it.time.nanos(),
        "region": it.region.as_ref().map(attribution), "stream": it.stream.as_deref().map(stream),
        "kernel": it.kernel.as_deref().map(kernel),
    })
}

fn dispatch(it: &Dispatch) -> Json {
    let node = |it: &GraphNode| json!([it.graph, it.node, it.captured_in.as_deref().map(path)]);
    let mut dispatch = json!({
        "id": it.id, "correlation": it.correlation, "kernel": kernel(&it.kernel),
        "agent": it.agent.node, "queue": it.queue, "stream": it.stream.as_deref().map(stream),
        "start": it.start.nanos(), "end": it.end.nanos(), "grid": it.grid,
        "workgroup": it.workgroup, "shared_bytes": it.shared_bytes,
        "scratch_bytes": it.scratch_bytes, "launch": it.launch.as_deref().map(launch),
        "graph": it.graph.as_ref().map(node), "counters": readings(&it.counters),
    });
    if it.is_whole_graph() {
        dispatch["is_whole_graph"] = true.into();
    }
    dispatch
}

fn transfer(it: &Transfer) -> Json {
    json!({
        "operation": operation(&it.operation), "correlation": it.correlation,
        "source": it.source.as_ref().map(|agent| agent.node), "destination": it.destination.node,
        "addresses": [it.source_address, it.destination_address], "bytes": it.bytes,
        "stream": it.stream.as_deref().map(stream), "start": it.start.nanos(),
        "end": it.end.nanos(), "launch": it.launch.as_deref().map(launch),
    })
}

fn call(it: &Call) -> Json {
    json!({
        "operation": operation(&it.operation), "correlation": it.correlation,
        "thread": thread(&it.thread), "start": it.start.nanos(), "end": it.end.nanos(),
        "region": it.region.as_ref().map(attribution), "arguments": arguments(&it.arguments),
    })
}

fn allocation(it: &Allocation) -> Json {
    json!({
        "call": call(&it.call), "agent": it.agent.as_ref().map(|agent| agent.node),
        "queue": it.queue, "address": it.address, "bytes": it.bytes,
    })
}

fn code_object_change(it: &CodeObjectChange) -> Json {
    let code_object = code_object(&it.code_object);
    json!({"code_object": code_object, "time": it.time.nanos(), "unloaded": it.unloaded})
}

fn device_counters(it: &DeviceCounters) -> Json {
    json!({
        "agent": it.agent.node, "start": it.start.nanos(), "end": it.end.nanos(),
        "readings": readings(&it.readings),
    })
}

fn sample(it: &Sample) -> Json {
    let at = &it.instruction;
    json!({
        "time": it.time.nanos(), "dispatch": it.dispatch, "correlation": it.correlation,
        "count": it.count, "code_object": at.code_object, "offset": at.offset,
        "function": at.function.as_deref(), "text": at.text.as_deref(),
        "source": at.source.as_deref(), "stall": it.stall.as_deref(),
    })
}

fn piece(it: &Piece) -> Json {
    let mut piece = json!({"length": it.length, "offset": it.offset, "bytes": it.bytes});
    match &it.whole {
        Whole::Code(id) => piece["code"] = json!(id),
        Whole::ThreadTrace {
            dispatch,
            stretch,
            node,
            engine,
            counters,
        } => {
            piece["trace"] = json!([dispatch, stretch, node, engine, counters]);
        }
    }
    piece
}

fn kernel(it: &Kernel) -> Json {
    json!({
        "id": it.id, "symbol": *it.symbol, "given_name": it.given_name.as_deref(),
        "code_object": it.code_object.as_deref().map(code_object),
        "registers": [it.vector_registers, it.accumulation_registers, it.scalar_registers],
        "shared_bytes": it.shared_bytes, "scratch_bytes": it.scratch_bytes,
        "properties": arguments(&it.properties),
    })
}

fn code_object(it: &CodeObject) -> Json {
    json!({
        "id": it.id, "uri": it.uri, "agent": it.agent.as_ref().map(|agent| agent.node),
        "properties": arguments(&it.properties),
    })
}

fn readings(all: &[Reading]) -> Json {
    let reading = |it: &Reading| {
        json!({
            "counter": counter(&it.counter), "value": it.value, "instances": it.instances,
            "inputs": it.inputs,
        })
    };
    all.iter().map(reading).collect()
}

fn counter(it: &Counter) -> Json {
    let dimensions = it.dimensions.iter().map(|it| (&*it.name, it.size));
    let aggregation = match &it.aggregation {
        Aggregation::Formula(formula) => formula.steps().iter().map(name).collect(),
        other => name(other),
    };
    json!({"name": *it.name, "dimensions": Vec::from_iter(dimensions), "aggregation": aggregation})
}

fn arguments(all: &[Argument]) -> Json {
    let argument = |Argument { name, value }: &Argument| match value {
        Value::Bool(value) => json!([**name, "Bool", value]),
        Value::Signed(value) => json!([**name, "Signed", value]),
        Value::Unsigned(value) => json!([**name, "Unsigned", value]),
        Value::Float(value) => json!([**name, "Float", value]),
        Value::Text(value) => json!([**name, "Text", **value]),
    };
    all.iter().map(argument).collect()
}

fn attribution(it: &Attribution) -> Json {
    json!({"id": id(it.id), "path": path(&it.path)})
}

fn path(it: &RegionPath) -> Json {
    let innermost_first: Vec<_> = it.sites().map(|it| site(it)).collect();
    innermost_first.into_iter().rev().collect()
}

fn site(it: &Site) -> Json {
    json!({"name": *it.name, "kind": name(it.kind), "file": *it.file, "line": it.line})
}

fn thread(it: &Thread) -> Json {
    json!({"number": it.number, "tid": it.tid, "name": *it.name.get()})
}

fn stream(it: &Stream) -> Json {
    json!({"id": it.id, "name": *it.name.get()})
}

fn operation(it: &Operation) -> Json {
    json!([*it.domain, *it.name])
}

fn id(it: RegionId) -> Json {
    json!([it.thread, it.serial])
}

fn name(variant: impl std::fmt::Debug) -> Json {
    format!("{variant:?}").into()
}
