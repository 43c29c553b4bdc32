//! The traces of PyTorch's profiler, Kineto: Chrome's JSON, with one process in a file.
//!
//! `event` splits each event into its fields, and `trace` sorts them as `records`. Then `replay`
//! nests them in time order across all threads, which a backward pass needs to find its caller.

mod autograd;
mod event;
mod header;
mod inputs;
mod records;
mod replay;
mod stack;
mod trace;
mod work;

use std::sync::Arc;

use rocprof_core::Error;
use rocprof_core::model::{Conclusion, Ending, Event, Timestamp};

use self::event::TraceEvent;
use self::header::Header;
use self::replay::Replay;
use self::trace::Trace;
use super::assembler::Resolver;
use super::walker::{Stop, Walker};
use super::{Target, assembly_work, text_of};
use crate::file::Input;
use crate::progress::Meter;

/// Whether the text that starts with `head` is such a trace, and not another in Chrome's format.
pub(crate) fn is_trace(head: &str) -> bool {
    let has = |name: &&str| head.contains(&format!("\"{name}\""));
    ["deviceProperties", "distributedInfo"].iter().any(has)
        || (has(&"traceEvents")
            && ["schemaVersion", "External id", "Python id"]
                .iter()
                .any(has))
}

pub(crate) fn read(input: &Input, target: &mut Target<'_>) -> Result<(), Error> {
    let mut walker = Walker::new(text_of(input, target.progress)?, "a trace of PyTorch");
    let (mut header, mut trace) = (Header::default(), Trace::default());
    let walked = walker.object(|walker, key| match key {
        "traceEvents" => walker.array(|walker| {
            walker.scan(|text| {
                let mut event = TraceEvent::default();
                let len = event.parse(text)?;
                Ok((len, trace.add(&event)))
            })??;
            Ok(())
        }),
        key => header.member(key, walker),
    });
    let mut conclusion = Conclusion::default();
    conclusion.ending = match walked.and_then(|()| walker.finish()) {
        Ok(()) => Ending::Finished,
        Err(Stop::Cut) if trace.times.count() == 0 => return Err(Error::Empty),
        Err(Stop::Cut) => Ending::CutShort,
        Err(Stop::Failed(error)) => return Err(error),
    };
    let mut process = header.process(&trace);
    process.command = target.catalog.command(process.command);
    conclusion.process = Arc::new(process);
    conclusion.end = Timestamp::from_nanos(trace.times.max());
    conclusion.notices = trace.notices();
    trace.definitions.agents = header.agents(&trace);

    let mut records = trace.records;
    work::join(trace.links, &mut records)?;
    let mut meter = Meter::new(target.progress, assembly_work(input), records.len());
    let (process, definitions) = (&conclusion.process, trace.definitions);
    let resolver = Resolver::new(definitions, process, target.catalog, target.sink)?;
    let mut replay = Replay::new(resolver, trace.inputs, trace.autograd, trace.devices);
    let mut records = records.into_sorted()?;
    while let Some(record) = records.pop()? {
        replay.record(record)?;
        meter.tick();
    }
    replay.finish()?;
    target.sink.event(Event::Conclusion(&conclusion))
}
