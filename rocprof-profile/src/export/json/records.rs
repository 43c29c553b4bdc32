//! The buffer records of one process.

use std::collections::BTreeMap;
use std::sync::Arc;

use rocprof_core::Error;
use rocprof_core::model::{
    Allocation, Argument, Call, Dispatch, Mark, Region, Site, Stream, Thread, Timestamp, Transfer,
};

use super::counters::Counters;
use super::names::{self, Code, Names};
use super::spool::Spool;
use crate::amd::extras::{Extras, Origin, Origins, type_name};
use crate::append::Append;
use crate::export::sections::{self, Sections};
use crate::export::tally::Tally;
use crate::{View, amd};

#[derive(Debug)]
pub(super) struct Section {
    pub(super) records: Spool,
    pub(super) tally: Tally,
}

#[derive(Debug, Default)]
pub(super) struct Records {
    pub(super) sections: Sections<Section>,
    /// Each marker's text, under its correlation id.
    pub(super) messages: Spool,
    pub(super) names: Names,
    pub(super) counters: Counters,
    pub(super) threads: BTreeMap<u32, Arc<Thread>>,
    pub(super) streams: BTreeMap<u64, Arc<Stream>>,
    origins: Origins,
    marks: u64,
}

/// The members that every record has.
struct Head {
    code: Code,
    tid: u32,
    internal: u64,
    external: usize,
    times: [Timestamp; 2],
    extras: Extras,
}

impl Records {
    pub(super) fn region(&mut self, region: &Region) -> Result<(), Error> {
        let code = region
            .busy
            .map_or(names::THREAD_RANGE, |_| names::PROCESS_RANGE);
        let id = amd::range_id(region.id);
        let mut head = self.host_head(code, &region.thread, id, [region.start, region.end]);
        head.extras = Extras::of_region(region);
        self.marker(&head, &region.path.site, &region.arguments)
    }

    pub(super) fn mark(&mut self, mark: &Mark) -> Result<(), Error> {
        self.marks += 1;
        let id = amd::mark_id(self.marks);
        let head = self.host_head(names::MARK, &mark.thread, id, [mark.time; 2]);
        self.marker(&head, &mark.site, &mark.arguments)
    }

    pub(super) fn call(&mut self, call: &Call) -> Result<(), Error> {
        self.origins.calls_are_traced = true;
        let code = self.names.code(&call.operation);
        let head = self.host_head(code, &call.thread, call.correlation, [call.start, call.end]);
        let family = self.sections.family(&call.operation.domain);
        let Section { records, tally } = section(&mut self.sections, &family)?;
        tally.add(&call.operation.name, call.measured_nanos());
        arguments(head.open(records)?, &call.arguments).raw("}");
        Ok(())
    }

    pub(super) fn dispatch(&mut self, dispatch: &Dispatch, view: View) -> Result<(), Error> {
        let origin = self.origins.of_dispatch(dispatch);
        let mut head = self.work(names::DISPATCH, origin, [dispatch.start, dispatch.end]);
        head.extras.lacks_queue = dispatch.queue.is_none();
        let stream = self.stream(&dispatch.stream, &mut head);
        let Section { records, tally } = section(&mut self.sections, sections::DISPATCHES)?;
        tally.add_dispatch(dispatch, view);
        let out = head.open(records)?;
        handle(out, "stream_id", stream);
        dispatch_info(out, dispatch, &mut self.names).raw("}");
        match dispatch.counters.is_empty() {
            true => Ok(()),
            false => self.counted(dispatch, &head, stream),
        }
    }

    /// Writes a record of `counter_collection`, which repeats the dispatch.
    fn counted(&mut self, dispatch: &Dispatch, head: &Head, stream: u64) -> Result<(), Error> {
        let agent = self.names.handle(Some(&dispatch.agent));
        let values = self.counters.values(&dispatch.counters, agent);
        let out = self.counters.records.element()?;
        out.raw(r#"{"thread_id":"#).integer(head.tid);
        handle(out, "stream_id", stream);
        key(out, "records").extend(values);
        key(out, "dispatch_data").raw(r#"{"size":120"#);
        head.append_ids_and_times(out);
        dispatch_info(out, dispatch, &mut self.names).raw("}}");
        Ok(())
    }

    pub(super) fn transfer(&mut self, transfer: &Transfer) -> Result<(), Error> {
        let code = self.names.code(&transfer.operation);
        let origin = self.origins.of_transfer(transfer);
        let mut head = self.work(code, origin, [transfer.start, transfer.end]);
        let stream = self.stream(&transfer.stream, &mut head);
        let Section { records, tally } = section(&mut self.sections, sections::COPIES)?;
        tally.add(&transfer.operation.name, transfer.measured_nanos());
        let out = head.open(records)?;
        handle(out, "stream_id", stream);
        let mut agent = |agent| self.names.handle(agent);
        handle(out, "dst_agent_id", agent(Some(&transfer.destination)));
        handle(out, "src_agent_id", agent(transfer.source.as_ref()));
        handle(out, "dst_address", transfer.destination_address);
        handle(out, "src_address", transfer.source_address);
        number(out, "bytes", transfer.bytes).raw("}");
        Ok(())
    }

    pub(super) fn allocation(&mut self, allocation: &Allocation) -> Result<(), Error> {
        let call = &allocation.call;
        let code = self.names.code(&call.operation);
        let origin = self.origins.of_allocation(call);
        let head = self.work(code, origin, [call.start, call.end]);
        let Section { records, tally } =
            section(&mut self.sections, sections::of_allocation(allocation))?;
        tally.add(&call.operation.name, call.measured_nanos());
        let out = head.open(records)?;
        let agent = self.names.handle(allocation.agent.as_ref());
        handle(out, "agent_id", agent);
        if let Some(queue) = allocation.queue {
            handle(out, "queue_id", queue);
        }
        key(out, "address").json_text(&format!("{:#018x}", allocation.address));
        number(out, "allocation_size", allocation.bytes).raw("}");
        Ok(())
    }

    pub(super) fn thread(&mut self, thread: &Arc<Thread>) -> u32 {
        self.threads
            .entry(thread.number)
            .or_insert_with(|| Arc::clone(thread))
            .tid
    }

    fn marker(&mut self, head: &Head, site: &Site, list: &[Argument]) -> Result<(), Error> {
        let Section { records, tally } = section(&mut self.sections, sections::MARKERS)?;
        let message = self
            .messages
            .element()?
            .raw(r#"{"key":"#)
            .integer(head.internal);
        key(message, "value")
            .raw(tally.add(&site.name, Some(head.nanos())))
            .raw("}");
        let out = head.open(records)?;
        if !list.is_empty() {
            arguments(out, list);
        }
        out.raw("}");
        Ok(())
    }

    fn host_head(
        &mut self,
        code: Code,
        thread: &Arc<Thread>,
        internal: u64,
        times: [Timestamp; 2],
    ) -> Head {
        Head {
            code,
            tid: self.thread(thread),
            internal,
            external: 0,
            times,
            extras: Extras::default(),
        }
    }

    fn work(&mut self, code: Code, origin: Origin<'_>, times: [Timestamp; 2]) -> Head {
        let rename = origin
            .region
            .map(|region| self.names.rename(&region.path.site.name));
        Head {
            code,
            tid: origin.tid,
            internal: origin.correlation,
            external: rename.unwrap_or(0),
            times,
            extras: origin.extras,
        }
    }

    fn stream(&mut self, stream: &Option<Arc<Stream>>, head: &mut Head) -> u64 {
        head.extras.lacks_stream = stream.is_none();
        stream.as_ref().map_or(0, |stream| {
            self.streams
                .entry(stream.id)
                .or_insert_with(|| Arc::clone(stream))
                .id
        })
    }
}

impl Head {
    fn nanos(&self) -> u64 {
        self.times[1].nanos_since(self.times[0])
    }

    /// Starts a record, and leaves its object open.
    fn open<'s>(&self, records: &'s mut Spool) -> Result<&'s mut Vec<u8>, Error> {
        let out = records.element()?.raw(r#"{"kind":"#).integer(self.code.0);
        number(out, "operation", self.code.1);
        number(out, "thread_id", self.tid);
        self.append_ids_and_times(out);
        if self.extras != Extras::default() {
            self.extras.append_json(key(out, "rocprof"));
        }
        Ok(out)
    }

    fn append_ids_and_times(&self, out: &mut Vec<u8>) {
        out.raw(r#","correlation_id":{"internal":"#)
            .integer(self.internal);
        number(out, "external", self.external).raw("}");
        number(out, "start_timestamp", self.times[0].nanos());
        number(out, "end_timestamp", self.times[1].nanos());
    }
}

fn section<'s>(sections: &'s mut Sections<Section>, name: &str) -> Result<&'s mut Section, Error> {
    sections.get(name, || {
        Ok(Section {
            records: Spool::default(),
            tally: Tally::new(|name| serde_json::Value::from(name).to_string()),
        })
    })
}

fn dispatch_info<'o>(
    out: &'o mut Vec<u8>,
    dispatch: &Dispatch,
    names: &mut Names,
) -> &'o mut Vec<u8> {
    out.raw(r#","dispatch_info":{"size":72"#);
    number(out, "dispatch_id", dispatch.id);
    handle(out, "agent_id", names.handle(Some(&dispatch.agent)));
    handle(out, "queue_id", dispatch.queue.unwrap_or(0));
    number(out, "kernel_id", names.kernel(&dispatch.kernel));
    number(out, "private_segment_size", dispatch.scratch_bytes);
    number(out, "group_segment_size", dispatch.shared_bytes);
    let workgroup = dispatch.workgroup.map(u64::from);
    for (name, [x, y, z]) in [("workgroup_size", workgroup), ("grid_size", dispatch.grid)] {
        key(out, name).raw(r#"{"x":"#).integer(x);
        number(number(out, "y", y), "z", z).raw("}");
    }
    out.raw("}")
}

/// Starts a member that follows another.
pub(super) fn key<'o>(out: &'o mut Vec<u8>, name: &str) -> &'o mut Vec<u8> {
    out.raw(",\"").raw(name).raw("\":")
}

fn number<'o>(out: &'o mut Vec<u8>, name: &str, number: impl itoa::Integer) -> &'o mut Vec<u8> {
    key(out, name).integer(number)
}

fn handle(out: &mut Vec<u8>, name: &str, handle: u64) {
    key(out, name).raw(r#"{"handle":"#).integer(handle).raw("}");
}

fn arguments<'o>(out: &'o mut Vec<u8>, arguments: &[Argument]) -> &'o mut Vec<u8> {
    key(out, "args").raw("[");
    for Argument { name, value } in arguments {
        out.raw(r#"{"type":"#).json_text(type_name(value));
        key(out, "name").json_text(name);
        key(out, "value").json_text(&value.to_string()).raw("},");
    }
    out.pop_if(|last| *last == b',');
    out.raw("]")
}
