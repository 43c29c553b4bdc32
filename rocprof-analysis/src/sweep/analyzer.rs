//! The sink behind every analysis.
//!
//! Events arrive unordered, so each run's are sorted through a temporary file and then swept twice:
//! first each device's work, and then each thread's events with the gaps that its launches ended.

use std::mem;
use std::sync::Arc;

use hashbrown::HashSet;
use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{
    Agent, AgentKind, Call, Conclusion, Dispatch, Event, Launch, LaunchKind, Outcome, Pause,
    Region, Stream, Thread, Timestamp, Transfer,
};
use rocprof_core::{Error, Sink};
use rocprof_profile::coverage::Stretches;
use rocprof_profile::sorter::Sorter;
use rocprof_profile::{RunRecorder, View};

use super::Tallies;
use super::device::{self, Device, GpuOp, GpuOpKind};
use super::estimates::LaunchSampling;
use super::functions::Function;
use super::gap::Gap;
use super::host::{self, Frame, HostEvent};
use super::kernels::{Origin, workgroups};
use super::paths::PathId;
use super::reliability::{DispatchIds, unreliable_reason};
use super::windows::Edges;
use crate::histogram::InstanceId;
use crate::steps::{Anchor, Sample, SteadyState, Steps, launch_time};

#[derive(Debug)]
pub(crate) struct Analyzer<'a> {
    view: View,
    /// Whether dispatch ids may be missing because only some devices were selected.
    lacks_devices: bool,
    steady: &'a SteadyState,
    /// The steps of the run that is being read.
    steps: Option<&'a Steps>,
    /// One for each run, or none at all while they are unknown.
    samples: &'a [Option<Sample>],
    sample: Option<&'a Sample>,
    tallies: Tallies,
    runs: u32,
    current: Current,
}

/// The state of the run that is being read.
#[derive(Debug, Default)]
struct Current {
    run: RunRecorder,
    /// Indices into [`Tallies::devices`]. This run's devices are the last there.
    devices: AddressMap<Agent, usize>,
    streams: HashSet<(usize, u64)>,
    /// Sorted by device, start and end.
    ops: Sorter<GpuOp>,
    /// Sorted by thread and start, the longer first.
    events: Sorter<HostEvent>,
    pauses: Vec<Pause>,
    dispatch_ids: DispatchIds,
    has_calls: bool,
    judged_dispatches: u64,
    launches: LaunchSampling,
    /// The graphs that have been traced whole.
    whole_graphs: HashSet<u64>,
}

impl<'a> Analyzer<'a> {
    pub(crate) fn new(
        view: View,
        lacks_devices: bool,
        steady: &'a SteadyState,
        samples: &'a [Option<Sample>],
    ) -> Self {
        Self {
            view,
            lacks_devices,
            steady,
            steps: None,
            samples,
            sample: None,
            tallies: Tallies::default(),
            runs: 0,
            current: Current::default(),
        }
    }

    pub(crate) fn finish(self) -> Tallies {
        self.tallies
    }

    fn region(&mut self, region: &Region) -> Result<(), Error> {
        if self.tallies.paths.merged_into(&region.path).is_some() {
            return Ok(());
        }
        let path = self.tallies.paths.id_of(&region.path);
        let node = &mut self.tallies.paths[path];
        let mut frame = Frame::Unfinished(path);
        if region.outcome == Outcome::Finished {
            let instance = InstanceId {
                run: self.runs,
                region: region.id,
            };
            let is_warm_up = (self.steps).map(|it| region.start.nanos() < it.window().start);
            let time = region.start.nanos()..region.end.nanos();
            node.add_instance(time, instance, is_warm_up, self.sample);
            frame = Frame::Region(path);
        }
        if region.busy.is_some() {
            node.is_task = true;
            return Ok(());
        }
        let event = HostEvent::Frame(frame);
        self.host_event(&region.thread, [region.start, region.end], event)
    }

    fn call(&mut self, call: &Call) -> Result<(), Error> {
        let functions = &mut self.tallies.functions;
        let name = &call.operation.name;
        let function = functions.intern_text(name, || Function::new(name));
        self.current.has_calls |= functions[function].is_runtime;
        let event = HostEvent::Call(function);
        self.host_event(&call.thread, [call.start, call.end], event)
    }

    fn host_event(
        &mut self,
        thread: &Thread,
        [start, end]: [Timestamp; 2],
        event: HostEvent,
    ) -> Result<(), Error> {
        let key = [thread.number.into(), start.nanos(), !end.nanos(), 0];
        self.current.events.push(key, &event)
    }

    fn dispatch(&mut self, dispatch: &Dispatch) -> Result<(), Error> {
        self.current.dispatch_ids.add(dispatch.id);
        let path = self.tallies.paths.id_in(dispatch.region());
        let launched = launch_time(dispatch.launch.as_deref(), dispatch.start);
        let is_judged = match self.sample {
            Some(sample) => sample.windows.find(launched).is_some(),
            None => self.steps.is_none_or(|it| it.window().contains(&launched)),
        };
        self.current.judged_dispatches += u64::from(is_judged);
        let kernels = &mut self.tallies.kernels;
        let (name, origin) = kernels.add(dispatch, path, self.view, is_judged);
        let kind = match origin {
            Origin::Collective => GpuOpKind::Collective,
            Origin::Runtime => GpuOpKind::Kernel {
                name,
                workgroups: 0,
            },
            Origin::Program => GpuOpKind::Kernel {
                name,
                workgroups: workgroups(dispatch),
            },
        };
        let mut op = new_op(kind, path, dispatch.launch.as_deref());
        // HIP copies with a kernel, whose direction is not recorded.
        op.may_read_back = origin == Origin::Runtime && dispatch.kernel.symbol.contains("copy");
        if let Some(node) = &dispatch.graph {
            let wholes = &mut self.current.whole_graphs;
            wholes.extend(node.is_whole_graph.then_some(node.graph));
            op.is_of_graph = true;
            op.is_graph_sample = !node.is_whole_graph && wholes.contains(&node.graph);
        }
        let start = dispatch.start.nanos();
        let work = &mut self.tallies.paths[path].work;
        work.kernels.add(dispatch.end.nanos_since(dispatch.start));
        // Start-up would weigh too much in a sample's mean.
        let is_typical = is_judged || self.sample.is_none();
        if let Some((_, launched)) = dispatch
            .measured_nanos()
            .and(op.launch)
            .filter(|_| is_typical)
        {
            work.waits.add(start.saturating_sub(launched));
        }
        let stream = dispatch.stream.as_deref();
        self.add_op(&dispatch.agent, stream, dispatch.start, dispatch.end, op)
    }

    fn transfer(&mut self, transfer: &Transfer) -> Result<(), Error> {
        let device = transfer.device();
        if device.kind == AgentKind::Cpu {
            return Ok(());
        }
        // Use the operation's name, since some files do not describe their agents.
        let kind = match transfer.operation.name.contains("HOST") {
            true => GpuOpKind::HostCopy {
                bytes: transfer.bytes,
            },
            false => GpuOpKind::DeviceCopy,
        };
        let path = self.tallies.paths.id_in(transfer.region());
        let mut op = new_op(kind, path, transfer.launch.as_deref());
        op.may_read_back = transfer.operation.name.ends_with("TO_HOST")
            || transfer.destination.kind == AgentKind::Cpu;
        let stream = transfer.stream.as_deref();
        self.add_op(device, stream, transfer.start, transfer.end, op)
    }

    fn add_op(
        &mut self,
        agent: &Arc<Agent>,
        stream: Option<&Stream>,
        start: Timestamp,
        end: Timestamp,
        op: GpuOp,
    ) -> Result<(), Error> {
        let (start, end) = (start.nanos(), end.max(start).nanos());
        // Work without a timestamp cannot be placed on the timeline.
        if start == 0 {
            return Ok(());
        }
        let devices = &mut self.tallies.devices;
        let index = *self.current.devices.get_or_insert_with(agent, || {
            devices.push(Device::new(Arc::clone(agent), self.steps));
            devices.len() - 1
        });
        let device = &mut devices[index];
        let launched = op.launch.map_or(start, |(_, time)| time);
        match self.sample {
            Some(sample) => device.window_work.add(sample, launched, (start, end)),
            None => device.extend_span(op.launch.map(|it| it.1), (start, end), self.steps),
        }
        let is_new = stream.is_some_and(|it| self.current.streams.insert((index, it.id)));
        device.streams += u64::from(is_new);
        self.current.ops.push([index as u64, start, end, 0], &op)
    }

    fn conclude(&mut self, conclusion: &Conclusion) -> Result<(), Error> {
        self.runs += 1;
        let (mut current, tallies) = (mem::take(&mut self.current), &mut self.tallies);
        let run = current.run.take();
        if let Some(sample) = self.sample {
            (current.launches).add_estimates(&sample.coverage, &mut tallies.paths);
        }
        tallies.judged_dispatches.push(current.judged_dispatches);
        let expects_all_ids = current.pauses.is_empty()
            && run.coverage.is_complete()
            && run.totals.whole_graphs == 0
            && !self.lacks_devices;
        let ids = Some(current.dispatch_ids).filter(|_| expects_all_ids);
        let reason = unreliable_reason(&run, ids);

        let first = tallies.devices.len() - current.devices.len();
        let devices = &mut tallies.devices[first..];
        let mut observed = Vec::new();
        for device in devices.iter_mut() {
            match self.sample {
                Some(sample) => observed.push(device.close_sampled_span(sample)),
                None => device.close_span(),
            }
        }
        let spans = devices.iter().map(|device| device.span);
        if let Some((first, last)) = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) {
            let axis = (first.min(last), last);
            (devices.iter_mut())
                .for_each(|it| (it.axis, it.is_reliable) = (axis, reason.is_none()));
            let process = Arc::clone(&conclusion.process);
            tallies.unreliable.extend(reason.map(|it| (process, it)));
        }
        if !run.coverage.is_complete() {
            let windows = run.coverage.windows().collect();
            for (index, device) in tallies.devices[first..].iter_mut().enumerate() {
                device.set_traced(observed.get(index).unwrap_or(&windows));
            }
        }
        current.pauses.sort_by_key(|pause| pause.start);
        // A sampled run's windows leave its pauses out already.
        current.pauses.retain(|_| self.sample.is_none());
        let observed = |device: usize| observed.get(device - first);
        sweep_devices(
            current.ops,
            &current.pauses,
            observed,
            &mut current.events,
            tallies,
        )?;
        sweep_threads(current.events, current.has_calls, tallies)
    }
}

fn new_op(kind: GpuOpKind, path: PathId, launch: Option<&Launch>) -> GpuOp {
    let timed = launch.filter(|launch| launch.time.nanos() > 0);
    GpuOp {
        kind,
        path,
        launch: timed.map(|launch| (launch.thread.number, launch.time.nanos())),
        may_read_back: false,
        is_graph_sample: false,
        is_of_graph: launch.is_some_and(|launch| launch.kind == LaunchKind::Graph),
    }
}

/// `observed` gives the times at which a device was observed, if the run is sampled.
fn sweep_devices<'a>(
    ops: Sorter<GpuOp>,
    pauses: &[Pause],
    observed: impl Fn(usize) -> Option<&'a Stretches>,
    events: &mut Sorter<HostEvent>,
    tallies: &mut Tallies,
) -> Result<(), Error> {
    let mut ops = ops.into_sorted()?;
    while let Some([device, ..]) = ops.next_key() {
        let index = device as usize;
        let mut sweep = device::Sweep::new(index, tallies, pauses);
        let mut edges = observed(index).map(|it| Edges::new(index, it));
        while let Some(([_, start, end, _], op)) = ops.pop_in_group(device)? {
            if matches!(op.kind, GpuOpKind::Kernel { .. } | GpuOpKind::Collective) {
                tallies.paths.add_busy_time(op.path, index, start, end);
            }
            let mut time = start..end;
            if let Some(edges) = &mut edges {
                let Some(part) = edges.observed_part(time) else {
                    continue;
                };
                if let Some(gaps) = edges.next(op, &part, tallies) {
                    sweep.interrupt();
                    (gaps.into_iter()).try_for_each(|gap| explain(gap, events, tallies))?;
                }
                time = part;
            }
            if let Some(gap) = sweep.next(op, (time.start, time.end), tallies) {
                explain(gap, events, tallies)?;
            }
        }
        sweep.finish(tallies);
        for gap in edges.map_or(Vec::new(), |it| it.finish(tallies)) {
            explain(gap, events, tallies)?;
        }
    }
    Ok(())
}

/// Leaves a gap to the sweep of its thread, if the device waited for that.
fn explain(gap: Gap, events: &mut Sorter<HostEvent>, tallies: &mut Tallies) -> Result<(), Error> {
    if gap.waits_for_host() {
        let key = [gap.thread.into(), gap.start, u64::MAX, 0];
        return events.push(key, &HostEvent::Gap(gap));
    }
    gap.close(None, tallies);
    Ok(())
}

fn sweep_threads(
    events: Sorter<HostEvent>,
    has_calls: bool,
    tallies: &mut Tallies,
) -> Result<(), Error> {
    let mut events = events.into_sorted()?;
    while let Some([thread, ..]) = events.next_key() {
        let mut sweep = host::Sweep::new(has_calls);
        while let Some(([_, start, inverted_end, _], event)) = events.pop_in_group(thread)? {
            sweep.next(event, (start, !inverted_end), tallies);
        }
        sweep.finish(tallies);
    }
    Ok(())
}

impl Sink for Analyzer<'_> {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        self.current.run.record(event);
        if let Some(sample) = self.sample {
            self.current.launches.record(event, &sample.coverage);
        }
        let paths = &mut self.tallies.paths;
        match event {
            Event::Process(process) => {
                self.steps = self.steady.get(process);
                self.sample = (self.samples.get(self.runs as usize)).and_then(Option::as_ref);
                let anchor = self.steps.map(|steps| &steps.anchor);
                paths.numbered_step = anchor
                    .filter(|it| matches!(it, Anchor::Numbered(_)))
                    .cloned();
            }
            Event::End(region) => return self.region(region),
            Event::Leave(visit) => {
                let event = HostEvent::Frame(Frame::Visit(paths.id_of(&visit.region.path)));
                return self.host_event(&visit.thread, [visit.start, visit.end], event);
            }
            Event::Call(call) => return self.call(call),
            Event::Dispatch(dispatch) => return self.dispatch(dispatch),
            Event::Transfer(transfer) => return self.transfer(transfer),
            Event::Conclusion(conclusion) => return self.conclude(conclusion),
            Event::Launch(launch) => {
                let path = paths.id_in(launch.region.as_ref());
                paths[path].work.launches += 1;
            }
            Event::Pause(pause) => self.current.pauses.push(pause.clone()),
            _ => {}
        }
        Ok(())
    }
}
