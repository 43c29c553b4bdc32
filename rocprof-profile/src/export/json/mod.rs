//! rocprofv3's JSON: an object for each process.

mod counters;
mod names;
mod records;
mod spool;

use std::path::Path;
use std::sync::Arc;

use rocprof_core::Error;
use rocprof_core::model::Event;
use serde_json::{Value, json};

use self::records::{Records, Section, key};
use super::{Export, Exporter, Omissions, feed};
use crate::amd::extras::ProcessExtras;
use crate::append::Append;
use crate::output::Output;
use crate::{Profile, Run, Statistics, View, amd};

/// The arrays that rocprofv3 writes even when they are empty.
const SECTIONS: &str = "kernel_dispatch hip_api hsa_api marker_api rccl_api memory_copy \
    memory_allocation scratch_memory rocdecode_api rocjpeg_api pc_sample_host_trap \
    pc_sample_stochastic";

pub(super) fn export(profile: &Profile, path: &Path) -> Result<Export, Error> {
    let json = Json::new(Output::create(path, is_export)?, profile.view);
    feed(profile, json, path)
}

/// Unlike ours, rocprofv3's output starts its first process on the first line.
pub(super) fn is_export(head: &[u8]) -> bool {
    let start = format!("{{\"{}\":[\n{{\"metadata\":", amd::JSON_ROOT);
    head.starts_with(start.as_bytes())
}

#[derive(Debug)]
struct Json {
    out: Output,
    view: View,
    records: Records,
    /// What goes before the next process.
    separator: &'static str,
    omissions: Omissions,
}

impl Json {
    fn new(mut out: Output, view: View) -> Self {
        out.buffer.raw("{").json_text(amd::JSON_ROOT).raw(":[");
        Self {
            out,
            view,
            records: Records::default(),
            separator: "\n",
            omissions: Omissions::default(),
        }
    }

    fn member(&mut self, name: &str, value: &Value) -> Result<(), Error> {
        key(&mut self.out.buffer, name)
            .raw(&value.to_string())
            .raw("\n");
        self.out.drain()
    }

    fn buffer_records(&mut self, sections: Vec<(Arc<str>, Section)>) -> Result<(), Error> {
        let is_empty = |name: &&str| sections.iter().all(|(known, _)| **known != **name);
        let empty: Vec<_> = SECTIONS.split_whitespace().filter(is_empty).collect();
        // The last two are always empty, so every array that has records is followed by a comma.
        key(&mut self.out.buffer, "buffer_records").raw("{");
        for (name, section) in sections {
            self.out.buffer.json_text(&name).raw(":");
            section.records.write_array(&mut self.out)?;
            self.out.buffer.raw(",");
        }
        let empty: Vec<_> = empty.iter().map(|name| format!("\"{name}\":[]")).collect();
        self.out.buffer.raw(&empty.join(",")).raw("}");
        Ok(())
    }
}

impl Exporter for Json {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        let records = &mut self.records;
        match event {
            Event::End(region) => return records.region(region),
            Event::Mark(mark) => return records.mark(mark),
            Event::Call(call) => return records.call(call),
            Event::Dispatch(dispatch) => {
                let unfit = dispatch.counters.iter().filter(|it| !it.value.is_finite());
                (self.omissions).add("counter values that are not finite", unfit.count());
                return records.dispatch(dispatch, self.view);
            }
            Event::Transfer(transfer) => return records.transfer(transfer),
            Event::Allocation(allocation) if amd::memory::has_record_for(allocation) => {
                return records.allocation(allocation);
            }
            Event::Agent(agent) => _ = records.names.handle(Some(agent)),
            Event::Launch(launch) => _ = records.thread(&launch.thread),
            Event::Pause(_) | Event::Tracing(_) => {}
            _ => self.omissions.add_event(event),
        }
        Ok(())
    }

    fn conclude(&mut self, run: &Run) -> Result<(), Error> {
        let records = std::mem::take(&mut self.records);
        let out = self
            .out
            .buffer
            .raw(std::mem::replace(&mut self.separator, ",\n"));
        out.raw(r#"{"metadata":"#)
            .raw(&metadata(run, &records).to_string());

        let (mut names, sections) = (records.names, records.sections.into_vec());
        self.member("code_objects", &names.code_objects())?;
        self.member("agents", &names.agents())?;
        self.member("counters", &records.counters.descriptions())?;
        self.member("host_functions", &json!([]))?;
        key(&mut self.out.buffer, "callback_records").raw(r#"{"counter_collection":"#);
        records.counters.records.write_array(&mut self.out)?;
        self.out.buffer.raw("}\n");
        self.member("summary", &sections.iter().map(summary).collect())?;

        key(&mut self.out.buffer, "kernel_symbols");
        for (position, symbol) in names.kernel_symbols(self.view).enumerate() {
            let out = self
                .out
                .buffer
                .raw(if position == 0 { "[\n" } else { ",\n" });
            out.raw(&symbol.to_string());
            self.out.drain()?;
        }
        self.out.buffer.raw(r#"],"strings":{"callback_records":[]"#);
        self.member("buffer_records", &names.kinds())?;
        self.member("correlation_id", &json!({ "external": names.renames() }))?;
        key(&mut self.out.buffer, "marker_api");
        records.messages.write_array(&mut self.out)?;
        self.out.buffer.raw("}");

        self.buffer_records(sections)?;
        self.out.buffer.raw("}");
        Ok(())
    }

    fn finish(mut self) -> Result<Omissions, Error> {
        self.out.buffer.raw("]}\n");
        self.out.close()?.commit()?;
        Ok(self.omissions)
    }
}

fn metadata(run: &Run, records: &Records) -> Value {
    let (threads, streams) = (records.threads.values(), records.streams.values());
    let extras = ProcessExtras {
        threads: threads
            .map(|thread| (thread.tid, thread.name.get().to_string()))
            .collect(),
        streams: streams
            .map(|stream| (stream.id, stream.name.get().to_string()))
            .collect(),
        ..ProcessExtras::new(run)
    };
    let process = run.process();
    json!({
        "node": { "hostname": process.host },
        "pid": process.pid,
        "init_time": process.start.nanos(),
        "fini_time": run.conclusion.end.nanos(),
        "command": process.command,
        "rocprof": extras,
    })
}

fn summary((name, section): &(Arc<str>, Section)) -> Value {
    let entries = section.tally.ranked().into_iter();
    let operations =
        entries.map(|entry| json!({ "key": entry.name, "value": statistics(&entry.durations) }));
    let mut stats = statistics(&section.tally.total());
    stats["operations"] = operations.collect();
    json!({ "domain": name.to_ascii_uppercase(), "stats": stats })
}

fn statistics(durations: &Statistics) -> Value {
    let nanos = |wide: u128| u64::try_from(wide).unwrap_or(u64::MAX);
    json!({
        "count": durations.records(),
        "sum": nanos(durations.total().as_nanos()),
        "sqr": nanos(durations.squares()),
        "min": nanos(durations.min().as_nanos()),
        "max": nanos(durations.max().as_nanos()),
        "mean": durations.mean_nanos(),
        "stddev": durations.deviation_nanos(),
        "variance": durations.deviation_nanos().powi(2),
    })
}
