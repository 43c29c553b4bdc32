//! AMD's rocpd database. All processes share one set of tables.

mod counters;
mod database;
mod info;
mod schema;

use std::path::Path;
use std::sync::Arc;

use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{
    Allocation, Argument, Attribution, Call, Dispatch, Event, Mark, Region, Site, Thread,
    Timestamp, Transfer,
};
use rocprof_core::{About, Error};
use serde_json::json;

use self::counters::Counters;
pub(super) use self::database::is_export;
use self::database::{Cell, Database, insert};
use self::info::Info;
use super::{Export, Exporter, Omissions, feed};
use crate::amd::extras::{Extras, Origin, Origins, type_name};
use crate::{Profile, Run, View, amd};

pub(super) fn export(profile: &Profile, path: &Path) -> Result<Export, Error> {
    let rocpd = Rocpd::create(path, profile.view).about(path)?;
    feed(profile, rocpd, path)
}

#[derive(Debug)]
struct Rocpd {
    info: Info,
    origins: Origins,
    counters: Counters,
    events: u64,
    /// The `extdata` of each site's events.
    messages: AddressMap<Site, Cell>,
    empty_object: Cell,
    scratch: Vec<u8>,
    omissions: Omissions,
}

/// A row of `rocpd_event`. Its `stack_id` is what the rest of ROCm calls the correlation id.
struct EventRow<'a> {
    category: &'a str,
    stack_id: u64,
    parent_stack_id: u64,
    /// The range that names the work.
    correlation_id: u64,
    message: Option<&'a Arc<Site>>,
    arguments: &'a [Argument],
}

impl Rocpd {
    fn create(path: &Path, view: View) -> Result<Self, Error> {
        Ok(Self {
            info: Info::new(Database::create(path)?, view),
            origins: Origins::default(),
            counters: Counters::default(),
            events: 0,
            messages: AddressMap::default(),
            empty_object: "{}".into(),
            scratch: Vec::new(),
            omissions: Omissions::default(),
        })
    }

    fn region(&mut self, region: &Region) {
        let event = self.add_event(&EventRow {
            category: amd::MARKER,
            stack_id: amd::range_id(region.id),
            parent_stack_id: region.parent.map_or(0, amd::range_id),
            correlation_id: 0,
            message: Some(&region.path.site),
            arguments: &region.arguments,
        });
        let name = region
            .busy
            .map_or(amd::THREAD_RANGE, |_| amd::PROCESS_RANGE);
        let times = [region.start, region.end];
        let extras = Extras::of_region(region);
        self.add_region(name, &region.thread, times, event, extras);
    }

    fn mark(&mut self, mark: &Mark) {
        let event = self.add_event(&EventRow {
            category: amd::MARKER,
            stack_id: amd::mark_id(self.events),
            parent_stack_id: range_id(&mark.region),
            correlation_id: 0,
            message: Some(&mark.site),
            arguments: &mark.arguments,
        });
        insert!(self.info.database, "sample",
            track_id: self.info.track(&mark.thread), timestamp: mark.time.nanos(), event_id: event);
    }

    fn call(&mut self, call: &Call) {
        self.origins.calls_are_traced = true;
        let event = self.add_event(&EventRow {
            category: &call.operation.domain,
            stack_id: call.correlation,
            parent_stack_id: range_id(&call.region),
            correlation_id: 0,
            message: None,
            arguments: &call.arguments,
        });
        let (name, times) = (&call.operation.name, [call.start, call.end]);
        self.add_region(name, &call.thread, times, event, Extras::default());
    }

    fn dispatch(&mut self, dispatch: &Dispatch) {
        let origin = self.origins.of_dispatch(dispatch);
        let (event, extdata) = self.add_work_event(amd::DISPATCH, origin);
        let (info, grid, workgroup) = (&mut self.info, dispatch.grid, dispatch.workgroup);
        insert!(info.database, "kernel_dispatch",
            nid: info.nid, pid: info.pid,
            tid: info.thread(dispatch.launch.as_ref().map(|launch| &launch.thread)),
            agent_id: info.agent(&dispatch.agent),
            kernel_id: info.kernel(&dispatch.kernel, &dispatch.agent), dispatch_id: dispatch.id,
            queue_id: info.queue(dispatch.queue), stream_id: info.stream(dispatch.stream.as_ref()),
            start: dispatch.start.nanos(), end: dispatch.end.nanos(),
            private_segment_size: dispatch.scratch_bytes, group_segment_size: dispatch.shared_bytes,
            workgroup_size_x: workgroup[0], workgroup_size_y: workgroup[1],
            workgroup_size_z: workgroup[2],
            grid_size_x: grid[0], grid_size_y: grid[1], grid_size_z: grid[2],
            region_name_id: info.string(region_name(origin)), event_id: event, extdata: extdata);
        (self.counters).add(&dispatch.counters, &dispatch.agent, event, info);
    }

    fn transfer(&mut self, transfer: &Transfer) {
        let mut origin = self.origins.of_transfer(transfer);
        origin.extras.lacks_source = transfer.source.is_none();
        let (event, extdata) = self.add_work_event(amd::COPY, origin);
        let (info, destination) = (&mut self.info, &transfer.destination);
        insert!(info.database, "memory_copy",
            nid: info.nid, pid: info.pid,
            tid: info.thread(transfer.launch.as_ref().map(|launch| &launch.thread)),
            start: transfer.start.nanos(), end: transfer.end.nanos(),
            name_id: info.string(&transfer.operation.name),
            dst_agent_id: info.agent(destination), dst_address: transfer.destination_address,
            src_agent_id: info.agent(transfer.source.as_ref().unwrap_or(destination)),
            src_address: transfer.source_address, size: transfer.bytes,
            stream_id: info.stream(transfer.stream.as_ref()),
            region_name_id: info.string(region_name(origin)), event_id: event, extdata: extdata);
    }

    fn allocation(&mut self, allocation: &Allocation) {
        let call = &allocation.call;
        let (kind, level) = amd::memory::kind_and_level(&call.operation);
        let (category, _) = amd::memory::operation(kind, level);
        let (event, extdata) = self.add_work_event(category, self.origins.of_allocation(call));
        let info = &mut self.info;
        insert!(info.database, "memory_allocate",
            nid: info.nid, pid: info.pid, tid: info.thread(Some(&call.thread)),
            agent_id: allocation.agent.as_ref().map(|agent| info.agent(agent)),
            type: kind, level: level, start: call.start.nanos(), end: call.end.nanos(),
            address: allocation.address, size: allocation.bytes,
            queue_id: allocation.queue.map(|queue| info.queue(Some(queue))),
            event_id: event, extdata: extdata);
    }

    fn add_region(
        &mut self,
        name: &str,
        thread: &Arc<Thread>,
        [start, end]: [Timestamp; 2],
        event: u64,
        extras: Extras,
    ) {
        let (extdata, info) = (self.extdata(extras), &mut self.info);
        insert!(info.database, "region",
            nid: info.nid, pid: info.pid, tid: info.thread(Some(thread)), start: start.nanos(),
            end: end.nanos(), name_id: info.string(name), event_id: event, extdata: extdata);
    }

    /// Returns the event's id, and the `extdata` of the work's own row.
    fn add_work_event(&mut self, category: &str, origin: Origin<'_>) -> (u64, Cell) {
        let event = self.add_event(&EventRow {
            category,
            stack_id: origin.correlation,
            parent_stack_id: origin.correlation,
            correlation_id: origin.extras.region_id,
            message: None,
            arguments: &[],
        });
        (event, self.extdata(origin.extras))
    }

    fn add_event(&mut self, row: &EventRow<'_>) -> u64 {
        self.events += 1;
        let extdata = row.message.map_or(&self.empty_object, |site| {
            self.messages
                .get_or_insert_with(site, || json!({ "message": &*site.name }).into())
        });
        // Rows are inserted in order, so this one gets the id `events`.
        insert!(self.info.database, "event",
            category_id: self.info.string(row.category), stack_id: row.stack_id,
            parent_stack_id: row.parent_stack_id, correlation_id: row.correlation_id,
            extdata: extdata.clone());
        for (position, Argument { name, value }) in (0_u64..).zip(row.arguments) {
            insert!(self.info.database, "arg",
                event_id: self.events, position: position, type: type_name(value), name: &**name,
                value: &*value.to_string());
        }
        self.events
    }

    fn extdata(&mut self, extras: Extras) -> Cell {
        if extras == Extras::default() {
            return self.empty_object.clone();
        }
        self.scratch.clear();
        extras.append_json(&mut self.scratch);
        str::from_utf8(&self.scratch).ok().into()
    }
}

impl Exporter for Rocpd {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        match event {
            Event::Process(process) => self.info.begin_process(process),
            Event::Agent(agent) => _ = self.info.agent(agent),
            Event::End(region) => self.region(region),
            Event::Mark(mark) => self.mark(mark),
            Event::Call(call) => self.call(call),
            Event::Dispatch(dispatch) => self.dispatch(dispatch),
            Event::Transfer(transfer) => self.transfer(transfer),
            Event::Allocation(allocation) if amd::memory::has_record_for(allocation) => {
                self.allocation(allocation)
            }
            Event::Pause(_) | Event::Tracing(_) => {}
            _ => {
                self.omissions.add_event(event);
                return Ok(());
            }
        }
        self.info.database.drain()
    }

    fn conclude(&mut self, run: &Run) -> Result<(), Error> {
        self.origins = Origins::default();
        self.info.conclude(run);
        self.info.database.drain()
    }

    fn finish(self) -> Result<Omissions, Error> {
        self.info.database.commit()?;
        Ok(self.omissions)
    }
}

fn range_id(region: &Option<Attribution>) -> u64 {
    region.as_ref().map_or(0, |region| amd::range_id(region.id))
}

fn region_name(origin: Origin<'_>) -> &str {
    origin.region.map_or("", |region| region.path.name())
}
