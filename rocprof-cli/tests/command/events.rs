//! A profile's events as lines of text, to compare whatever their order.

use std::path::Path;

use rocprof_core::model::{Attribution, Call, Event, Launch, Thread};
use rocprof_profile::{NameStyle, Profile};

/// Each line starts with the event's kind. Ids that only link events are left out.
pub(crate) fn events(path: &Path) -> Vec<String> {
    let mut lines = Vec::new();
    let mut sink = |event: Event<'_>| lines.extend(line(event));
    Profile::open([path]).unwrap().read(&mut sink).unwrap();
    lines.sort();
    lines
}

/// The lines of some kinds, whose names are separated by spaces.
pub(crate) fn of_kinds(path: &Path, kinds: &str) -> Vec<String> {
    let mut lines = events(path);
    lines.retain(|line| {
        kinds
            .split(' ')
            .any(|kind| line.split(' ').next() == Some(kind))
    });
    lines
}

fn line(event: Event<'_>) -> Option<String> {
    Some(match event {
        Event::Process(p) => {
            let rest = (&p.command, &p.gpu_backend, p.start);
            format!("process {p} {rest:?}")
        }
        Event::Agent(a) => format!("agent {a} {:?}", (a.node, &a.name, &a.architecture)),
        Event::End(r) => {
            let rest = (
                r.start,
                r.end,
                r.outcome,
                r.busy,
                r.path.site.kind,
                &r.arguments,
            );
            format!("region {} {} {rest:?}", r.path, thread(&r.thread))
        }
        Event::Leave(v) => format!("visit {} {:?}", v.region.path, (v.start, v.end)),
        Event::Mark(m) => format!(
            "mark {:?}",
            (&m.site.name, m.time, path(&m.region), &m.arguments)
        ),
        Event::Plot(p) => format!("plot {:?}", (&p.site.name, p.time, p.value)),
        Event::Launch(l) => format!("launch {}", launch(l)),
        Event::Unfinished(l) => format!("unfinished {}", launch(l)),
        Event::Dispatch(d) => {
            let code = (
                d.kernel.name(NameStyle::Demangled),
                &d.kernel.symbol,
                d.kernel.vector_registers,
            );
            let place = (d.queue, d.stream.as_ref().map(|s| (s.id, s.name.get())));
            let rest = (
                d.id,
                d.start,
                d.end,
                d.grid,
                d.workgroup,
                d.launch.as_deref().map(launch),
            );
            format!("dispatch {code:?} {} {place:?} {rest:?}", d.agent)
        }
        Event::Transfer(t) => {
            let ends = (t.source.as_ref().map(|a| a.node), t.destination.node);
            let stream = t.stream.as_ref().map(|s| s.id);
            let rest = (
                t.start,
                t.end,
                t.bytes,
                stream,
                t.launch.as_deref().map(launch),
            );
            format!("transfer {:?} {ends:?} {rest:?}", t.operation)
        }
        Event::Call(c) => format!("call {} {}", call(c), c.correlation),
        Event::Allocation(a) => {
            let rest = (
                a.agent.as_ref().map(|a| a.node),
                a.address,
                a.bytes,
                path(&a.call.region),
            );
            format!("allocation {} {rest:?}", call(&a.call))
        }
        Event::Conclusion(c) => format!("conclusion {:?}", (c.end, c.ending, &c.notices)),
        _ => return None,
    })
}

fn thread(thread: &Thread) -> String {
    format!("{} {}", thread.tid, thread.name.get())
}

fn path(region: &Option<Attribution>) -> Option<String> {
    region.as_ref().map(|region| region.path.to_string())
}

/// The region's name alone: in a visit, a capture's path starts at the region visited.
fn launch(launch: &Launch) -> String {
    let region = launch.region.as_ref().map(|region| region.path.name());
    format!("{:?}", (launch.thread.tid, launch.time, region))
}

fn call(call: &Call) -> String {
    format!(
        "{:?}",
        (
            &call.operation,
            call.thread.tid,
            call.start,
            call.end,
            &call.arguments
        )
    )
}
