//! Puts together what threads record of the GPU's runtime, and what the back end reports.

mod pending;

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::HashSet;
use rocprof_core::capture::{ThreadWriter, Writer};
use rocprof_core::model::{
    Allocation, Argument, Call, DeviceCounters, GraphNode, Kernel, Launch, RegionPath, Thread,
    Timestamp, TracingSwitch, Value,
};

pub(super) use self::pending::Pending;
use super::allocators::Allocators;
use super::budget::Traffic;
use super::devices::Devices;
use super::filter::Filter;
use super::join::{Cause, Join};
use super::recent::Recent;
use super::requests::Requests;
use super::statistics::Statistics;
use crate::common::feed::{Called, Dispatched, Node, Report, Transferred};
use crate::common::record::{CallArguments, Enqueued, Launched, Memory, WorkRecord};
use crate::gpu::Queued;
use crate::gpu::counting::LegacyOutput;
use crate::options::Options;
use crate::os::clock::Calibration;

/// How often the vendor's queues are searched for kernels that wait there.
const SWEEP_INTERVAL: Duration = Duration::from_millis(20);
/// Graph nodes whose regions are remembered.
const MAX_NODES: usize = 1 << 18;
const NEVER: Timestamp = Timestamp::from_nanos(u64::MAX);

#[derive(Debug)]
pub(super) struct Work {
    pub(super) devices: Devices,
    pub(super) join: Join,
    pub(super) traffic: Traffic,
    /// Only work that is launched in this time is kept. An overhead budget moves it.
    window: Range<Timestamp>,
    filter: Option<Filter>,
    legacy: Option<LegacyOutput>,
    has_listed_agents: bool,
    requests: Requests,
    allocators: Allocators,
    /// The packets that were waiting at the last sweep, and at the one before, each in order.
    queued: [Vec<u64>; 2],
    /// `None` once the back end has closed.
    next_sweep: Option<Instant>,
    /// Read in this pass or, if marked, in the last. The request may be in a buffer read earlier.
    enqueued: VecDeque<(Enqueued, bool)>,
    early: Vec<Enqueued>,
    captured_in: Recent<Arc<RegionPath>>,
    /// Each is shared, so that a segment stores it once.
    argument_names: HashSet<Arc<str>>,
}

impl Work {
    pub(super) fn new(
        devices: Devices,
        options: &Options,
        legacy: Option<LegacyOutput>,
        writer: &mut Writer,
    ) -> Self {
        let mut work = Self {
            devices,
            join: Join::default(),
            traffic: Traffic::default(),
            window: Timestamp::default()..NEVER,
            filter: Filter::new(&options.filter),
            legacy,
            has_listed_agents: false,
            requests: Requests::default(),
            allocators: Allocators::new(),
            queued: Default::default(),
            next_sweep: Some(Instant::now()),
            enqueued: VecDeque::new(),
            early: Vec::new(),
            captured_in: Recent::new(MAX_NODES),
            argument_names: HashSet::new(),
        };
        work.list_agents(writer);
        if let Some(filter) = &work.filter {
            writer.notice(&filter.notice());
            if filter.leaves_gaps() {
                writer.filtered();
            }
        }
        work
    }

    pub(super) fn switch_tracing(&mut self, switch: TracingSwitch) {
        match switch.is_on {
            true => self.window = switch.time..NEVER,
            false => self.window.end = switch.time,
        }
    }

    /// Whether the GPU or its vendor has yet to hand something over.
    pub(super) fn is_awaited(&self) -> bool {
        self.join.is_waiting() || !self.enqueued.is_empty() || self.devices.holds_records()
    }

    /// Takes a record of the thread that `out` writes.
    pub(super) fn record(
        &mut self,
        record: WorkRecord,
        text: &str,
        arguments: &[Argument],
        out: &mut ThreadWriter<'_>,
        calibration: &mut Calibration,
    ) {
        match record {
            WorkRecord::Launch(launched, ticks) => {
                self.traffic.launches += 1;
                let launch = self.launch(launched, calibration.time(ticks), out);
                if self.is_left_out(&launch) {
                    self.join.ignore(launch.id, launch.kind);
                } else {
                    let launch = Arc::new(launch);
                    self.note_run(launch.id, launch.kernel.as_ref());
                    out.launch(&launch);
                    self.join.add(launch);
                }
            }
            WorkRecord::Ignore { launch, kind } => self.join.ignore(launch, kind),
            WorkRecord::Withdraw { launch } => {
                self.filter.iter_mut().for_each(|it| it.withdraw(launch));
                if let Some(launch) = self.join.withdraw(launch) {
                    out.withdraw(launch);
                }
            }
            WorkRecord::Request(request, ticks) => {
                let launch = self.launch(request, calibration.time(ticks), out);
                self.requests.insert(launch);
            }
            WorkRecord::Enqueue(enqueued) => self.enqueued.push_back((enqueued, false)),
            WorkRecord::Call(called) if !self.window.contains(&called.start) => {}
            WorkRecord::Call(called) => {
                let mut call = self.call(called, out);
                call.arguments = CallArguments::split(text)
                    .map(|(name, value)| {
                        let name = self
                            .argument_names
                            .get_or_insert_with(name, |name| name.into());
                        Argument::new(Arc::clone(name), Value::Text(value.into()))
                    })
                    .collect();
                out.call(&call);
            }
            WorkRecord::Allocation(called) => {
                let field = |name| Argument::find(arguments, name).and_then(Value::as_u64);
                let [agent, queue, address, bytes] = Memory::FIELDS.map(field);
                let mut allocation = Allocation::new(self.call(called, out));
                allocation.agent = agent.map(|id| self.devices.agent(id));
                allocation.queue = queue;
                allocation.address = address.unwrap_or_default();
                allocation.bytes = bytes.unwrap_or_default();
                out.allocation(&allocation);
            }
            WorkRecord::Tensor(memory, ticks) => {
                let time = calibration.time(ticks);
                self.allocators.tensor(memory, time, &mut self.devices, out);
            }
            WorkRecord::View(memory, ticks) => {
                let time = calibration.time(ticks);
                (self.allocators).view(memory, arguments, time, &mut self.devices, out);
            }
            WorkRecord::CaptureNode(node) => {
                if let Some(region) = out.region() {
                    self.captured_in.insert(node, region.path);
                }
            }
        }
    }

    /// Makes a launch of one piece of enqueued work. False once there is none left in this pass.
    pub(super) fn next_enqueued(&mut self, writer: &mut Writer) -> bool {
        let Some((enqueued, has_waited)) = self.enqueued.pop_front() else {
            let early = mem::take(&mut self.early).into_iter();
            self.enqueued.extend(early.map(|enqueued| (enqueued, true)));
            return false;
        };
        self.traffic.launches += u64::from(!has_waited);
        let was_queued = self.join.remove(enqueued.packet);
        let cause = was_queued
            .or_else(|| self.serve(enqueued.request, enqueued.launch, enqueued.kernel, writer));
        let cause = match cause {
            Some(Cause::Launch(launch, _)) => Cause::Launch(launch, enqueued.node),
            Some(cause) => cause,
            None if has_waited => return true,
            None => {
                self.early
                    .extend((enqueued.request != 0).then_some(enqueued));
                Cause::Unknown
            }
        };
        if self.filter.is_some() && !has_waited && !matches!(cause, Cause::Ignored) {
            let kernel = self.devices.kernel(enqueued.kernel);
            self.note_run(enqueued.launch, Some(&kernel));
        }
        self.join.expect(enqueued.launch, cause);
        true
    }

    /// Writes a launch of `kernel` for a request. `None` if the request is unknown.
    fn serve(&mut self, request: u64, id: u64, kernel: u64, writer: &mut Writer) -> Option<Cause> {
        let mut launch = self.requests.serve(request)?.clone();
        self.list_agents_once(writer);
        (launch.id, launch.kernel) = (id, Some(self.devices.kernel(kernel)));
        if self.is_left_out(&launch) {
            return Some(Cause::Ignored);
        }
        let launch = Arc::new(launch);
        writer.launch(&launch);
        Some(Cause::Launch(launch, None))
    }

    /// Makes launches of the kernels that are parked behind a full queue, so that the capture has
    /// them though they never run. Returns the requests of the packets that are left.
    fn serve_queued(&mut self, queued: &[Queued], writer: &mut Writer) -> Vec<u64> {
        let mut left = Vec::new();
        for it in queued {
            if !self.join.expects(it.packet) {
                let serve = |kernel| self.serve(it.request, it.packet, kernel, writer);
                match it.kernel.and_then(serve) {
                    Some(cause) => self.join.expect(it.packet, cause),
                    None => left.push(it.request),
                }
            }
        }
        left
    }

    /// Drops what no packet waits for any more. There must be a pass between two calls.
    fn sweep(&mut self, writer: &mut Writer) {
        let queued = self.devices.queued();
        let needed = self.serve_queued(&queued, writer);
        self.requests.sweep(needed);

        // A packet that had left its queue by the last sweep has been enqueued, or never will be.
        let mut packets: Vec<u64> = queued.into_iter().map(|it| it.packet).collect();
        packets.sort_unstable();
        let [last, before] = mem::take(&mut self.queued);
        let gone = (before.into_iter()).filter(|packet| last.binary_search(packet).is_err());
        gone.filter_map(|packet| self.join.withdraw(packet))
            .for_each(|launch| writer.withdraw(launch));
        self.queued = [packets, last];
    }

    /// Takes a report of the back end's. `thread_of` finds a thread that records, by its tid.
    pub(super) fn report(
        &mut self,
        report: Report,
        writer: &mut Writer,
        statistics: &mut Statistics,
        thread_of: impl FnOnce(u32) -> Option<Arc<Thread>>,
    ) {
        match report {
            Report::Dispatch(dispatched) => self.dispatch(dispatched, writer, statistics),
            Report::Transfer(transferred) => self.transfer(&transferred, writer),
            Report::Call { call, .. } if !self.window.contains(&call.start) => {}
            Report::Call {
                tid,
                call,
                arguments,
            } => {
                let thread = thread_of(tid).unwrap_or_else(|| self.devices.unknown_thread(tid));
                let mut call = self.devices.call(call, thread);
                call.arguments = arguments;
                writer.call(&call);
            }
            Report::DeviceCounters {
                agent,
                start,
                end,
                readings,
            } => {
                self.list_agents_once(writer);
                let agent = self.devices.agent(agent);
                writer.device_counters(&DeviceCounters::new(agent, start, end, readings));
            }
            Report::CodeObject(change) => {
                self.list_agents_once(writer);
                writer.code_object(&change);
            }
            Report::Sample(sample) => writer.sample(&sample),
            Report::Piece(piece) => {
                self.list_agents_once(writer);
                writer.piece(&piece);
            }
            Report::StreamName { stream, name } => {
                writer.stream(&self.devices.name_stream(stream, name));
            }
            Report::NodeCopied { original, copy } => {
                if let Some(path) = self.captured_in.get(original).cloned() {
                    self.captured_in.insert(copy, path);
                }
            }
            Report::Drained(time) => {
                let empty = self.join.withdraw_waiting_since(time);
                empty.into_iter().for_each(|launch| writer.withdraw(launch));
            }
            Report::Pause(pause) => writer.pause(&pause),
            Report::Notice(notice) => writer.notice(&notice),
        }
    }

    /// Brings the tables within their bounds. Returns how many launches that cost.
    pub(super) fn trim(&mut self, writer: &mut Writer) -> u64 {
        if self.next_sweep.is_some_and(|due| Instant::now() >= due) {
            self.next_sweep = Some(Instant::now() + SWEEP_INTERVAL);
            self.sweep(writer);
        }
        self.captured_in.trim();
        let forgotten = self.join.trim();
        forgotten.iter().for_each(|&launch| writer.withdraw(launch));
        forgotten.len() as u64
    }

    /// Closes the back end. What is still in its queues stays unfinished.
    pub(super) fn close(&mut self, writer: &mut Writer) {
        self.serve_queued(&self.devices.queued(), writer);
        self.next_sweep = None;
        self.devices.close();
    }

    /// Writes the last agents and notices, once the back end has closed.
    pub(super) fn conclude(&mut self, writer: &mut Writer) {
        self.list_agents(writer);
        if let count @ 1.. = self.join.unattributed() {
            writer.notice(&format!(
                "unattributed kernels or copies still running: {count}"
            ));
        }
    }

    fn dispatch(&mut self, from: Dispatched, writer: &mut Writer, statistics: &mut Statistics) {
        let (launch, node) = match self.cause(from.launch, from.start) {
            Cause::Ignored => return,
            Cause::Launch(launch, node) => (Some(launch), node),
            Cause::Unknown => (None, None),
        };
        let mut dispatch = self.devices.dispatch(&from, launch);
        dispatch.counters = from.counters;
        if self
            .filter
            .as_mut()
            .is_some_and(|filter| !filter.keeps_dispatch(from.launch, &dispatch))
        {
            return withdraw(&dispatch.launch, writer);
        }
        let node = node.map(|(graph, index)| Node::numbered(graph, index));
        dispatch.graph = from.node.or(node).map(|Node { graph, node }| {
            let mut described = GraphNode::default();
            described.is_whole_graph = node == Node::WHOLE_GRAPH;
            (described.graph, described.node) =
                (graph, if described.is_whole_graph { 0 } else { node });
            described.captured_in = self.captured_in.get(node).cloned();
            described
        });
        if let Some(legacy) = self
            .legacy
            .as_mut()
            .filter(|_| !dispatch.counters.is_empty())
            && let Err(error) = legacy.print(&dispatch)
        {
            crate::os::warn(format_args!("stopped printing counters: {error}"));
            self.legacy = None;
        }
        statistics.add_dispatch(&dispatch);
        writer.dispatch(&dispatch);
    }

    fn transfer(&mut self, from: &Transferred, writer: &mut Writer) {
        let launch = match self.cause(from.launch, from.start) {
            Cause::Ignored => return,
            Cause::Launch(launch, _) => Some(launch),
            Cause::Unknown => None,
        };
        let transfer = self.devices.transfer(from, launch);
        match &self.filter {
            Some(filter) if !filter.keeps_transfer(&transfer) => withdraw(&transfer.launch, writer),
            _ => writer.transfer(&transfer),
        }
    }

    /// Of work that began at `start`, which has just been reported.
    fn cause(&mut self, launch: Option<u64>, start: Timestamp) -> Cause {
        self.traffic.records += 1;
        match self.join.cause(launch) {
            Cause::Unknown if !self.window.contains(&start) => Cause::Ignored,
            cause => cause,
        }
    }

    fn launch(&mut self, from: Launched, time: Timestamp, out: &mut ThreadWriter<'_>) -> Launch {
        let mut launch = Launch::new(from.id, from.kind, Arc::clone(out.thread()), time);
        launch.region = out.region();
        launch.stream = from.stream.map(|id| self.devices.stream(id));
        launch.kernel = from.kernel.map(|id| self.devices.kernel(id));
        launch
    }

    fn call(&mut self, from: Called, out: &mut ThreadWriter<'_>) -> Call {
        let mut call = self.devices.call(from, Arc::clone(out.thread()));
        call.region = out.region();
        call
    }

    fn note_run(&mut self, id: u64, kernel: Option<&Arc<Kernel>>) {
        if let Some((filter, kernel)) = self.filter.as_mut().zip(kernel) {
            filter.launched(id, kernel);
        }
    }

    fn is_left_out(&mut self, launch: &Launch) -> bool {
        if !self.window.contains(&launch.time) {
            return true;
        }
        let both = self.filter.as_mut().zip(launch.kernel.as_ref());
        both.is_some_and(|(filter, kernel)| !filter.keeps_kernel(kernel))
    }

    /// A back end may know none until its runtime starts. This keeps them in the vendor's order.
    fn list_agents_once(&mut self, writer: &mut Writer) {
        if !self.has_listed_agents {
            self.list_agents(writer);
        }
    }

    fn list_agents(&mut self, writer: &mut Writer) {
        let agents = self.devices.agents();
        self.has_listed_agents = !agents.is_empty();
        agents.iter().for_each(|agent| writer.agent(agent));
    }
}

/// Keeps a launch whose work was filtered out from counting as unfinished.
fn withdraw(launch: &Option<Arc<Launch>>, writer: &mut Writer) {
    launch.iter().for_each(|launch| writer.withdraw(launch.id));
}
