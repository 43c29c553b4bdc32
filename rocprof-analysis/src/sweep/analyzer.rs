//! The sink that an analysis comes from.
//!
//! Events come in no useful order, so each profile's are sorted through a temporary file and then
//! swept: first each device's work, and then each thread's acts with the gaps that it ended.

use std::mem;
use std::sync::Arc;

use hashbrown::HashSet;
use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{
    Agent, AgentKind, Call, Conclusion, Dispatch, Event, Launch, LaunchKind, Outcome, Pause,
    Region, Stream, Thread, Timestamp, Transfer,
};
use rocprof_core::{Error, Sink};
use rocprof_profile::sorter::Sorter;
use rocprof_profile::{RunRecorder, View};

use super::Tallies;
use super::device::{self, Device, Job, JobKind};
use super::functions::Function;
use super::host::{self, Act, Frame};
use super::kernels::{Origin, workgroups};
use super::paths::PathId;
use super::trust::{DispatchIds, doubt};
use crate::spread::InstanceId;

#[derive(Debug, Default)]
pub(crate) struct Analyzer {
    view: View,
    /// Whether dispatch ids may be missing because only some devices were selected.
    lacks_devices: bool,
    tallies: Tallies,
    runs: u32,
    current: Current,
}

/// What is kept of the profile that is being read.
#[derive(Debug, Default)]
struct Current {
    run: RunRecorder,
    /// Places in [`Tallies::devices`], which end with this profile's.
    devices: AddressMap<Agent, usize>,
    streams: HashSet<(usize, u64)>,
    /// By device, start and end.
    jobs: Sorter<Job>,
    /// By thread and start, the longer first.
    acts: Sorter<Act>,
    pauses: Vec<Pause>,
    dispatch_ids: DispatchIds,
    has_calls: bool,
}

impl Analyzer {
    pub(crate) fn new(view: View, lacks_devices: bool) -> Self {
        Self {
            view,
            lacks_devices,
            ..Self::default()
        }
    }

    pub(crate) fn finish(self) -> Tallies {
        self.tallies
    }

    fn region(&mut self, region: &Region) -> Result<(), Error> {
        let path = self.tallies.paths.id_of(&region.path);
        let node = &mut self.tallies.paths[path];
        let mut frame = Frame::Unfinished(path);
        if region.outcome == Outcome::Finished {
            let instance = InstanceId {
                run: self.runs,
                region: region.id,
            };
            node.add_instance(region.end.nanos_since(region.start), instance);
            frame = Frame::Region(path);
        }
        if region.busy.is_some() {
            node.is_task = true;
            return Ok(());
        }
        self.act(&region.thread, region.start, region.end, Act::Frame(frame))
    }

    fn call(&mut self, call: &Call) -> Result<(), Error> {
        let functions = &mut self.tallies.functions;
        let name = &call.operation.name;
        let function = functions.intern_text(name, || Function::new(name));
        self.current.has_calls |= functions[function].is_runtime;
        self.act(&call.thread, call.start, call.end, Act::Call(function))
    }

    fn act(
        &mut self,
        by: &Thread,
        start: Timestamp,
        end: Timestamp,
        act: Act,
    ) -> Result<(), Error> {
        let key = [by.number.into(), start.nanos(), !end.nanos(), 0];
        self.current.acts.push(key, &act)
    }

    fn dispatch(&mut self, dispatch: &Dispatch) -> Result<(), Error> {
        self.current.dispatch_ids.add(dispatch.id);
        let path = self.tallies.paths.id_in(dispatch.region());
        let (name, origin) = self.tallies.kernels.add(dispatch, path, self.view);
        let kind = match origin {
            Origin::Collective => JobKind::Collective,
            Origin::Runtime => JobKind::Kernel {
                name,
                workgroups: 0,
            },
            Origin::Program => JobKind::Kernel {
                name,
                workgroups: workgroups(dispatch),
            },
        };
        let mut job = job(kind, path, dispatch.launch.as_deref());
        job.is_of_graph |= dispatch.graph.is_some();
        let start = dispatch.start.nanos();
        let work = &mut self.tallies.paths[path].work;
        work.kernels.add(dispatch.end.nanos_since(dispatch.start));
        if let Some((_, launched)) = job.launch {
            work.waits.add(start.saturating_sub(launched));
        }
        let stream = dispatch.stream.as_deref();
        self.job(&dispatch.agent, stream, dispatch.start, dispatch.end, job)
    }

    fn transfer(&mut self, transfer: &Transfer) -> Result<(), Error> {
        let device = transfer.device();
        if device.kind == AgentKind::Cpu {
            return Ok(());
        }
        // A file that does not describe its agents still names the direction.
        let kind = match transfer.operation.name.contains("HOST") {
            true => JobKind::HostCopy {
                bytes: transfer.bytes,
            },
            false => JobKind::DeviceCopy,
        };
        let path = self.tallies.paths.id_in(transfer.region());
        let job = job(kind, path, transfer.launch.as_deref());
        let stream = transfer.stream.as_deref();
        self.job(device, stream, transfer.start, transfer.end, job)
    }

    fn job(
        &mut self,
        agent: &Arc<Agent>,
        stream: Option<&Stream>,
        start: Timestamp,
        end: Timestamp,
        job: Job,
    ) -> Result<(), Error> {
        let (start, end) = (start.nanos(), end.max(start).nanos());
        // Work that a vendor or a file gave no time is nowhere along the run.
        if start == 0 {
            return Ok(());
        }
        let devices = &mut self.tallies.devices;
        let index = *self.current.devices.get_or_insert_with(agent, || {
            devices.push(Device::new(Arc::clone(agent)));
            devices.len() - 1
        });
        let device = &mut devices[index];
        device.span = (device.span.0.min(start), device.span.1.max(end));
        let is_new = stream.is_some_and(|it| self.current.streams.insert((index, it.id)));
        device.streams += u64::from(is_new);
        self.current.jobs.push([index as u64, start, end, 0], &job)
    }

    fn conclude(&mut self, conclusion: &Conclusion) -> Result<(), Error> {
        self.runs += 1;
        let (mut current, tallies) = (mem::take(&mut self.current), &mut self.tallies);
        let expects_all_ids = current.pauses.is_empty() && !self.lacks_devices;
        let ids = Some(current.dispatch_ids).filter(|_| expects_all_ids);
        let doubt = doubt(&current.run.take(), ids);

        let first = tallies.devices.len() - current.devices.len();
        let devices = &mut tallies.devices[first..];
        let spans = devices.iter().map(|device| device.span);
        if let Some(axis) = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) {
            (devices.iter_mut()).for_each(|it| (it.axis, it.is_whole) = (axis, doubt.is_none()));
            let process = &conclusion.process;
            (tallies.doubts).extend(doubt.map(|doubt| (Arc::clone(process), doubt)));
        }
        current.pauses.sort_by_key(|pause| pause.start);
        sweep_devices(current.jobs, &current.pauses, &mut current.acts, tallies)?;
        sweep_threads(current.acts, current.has_calls, tallies)
    }
}

fn job(kind: JobKind, path: PathId, launch: Option<&Launch>) -> Job {
    let timed = launch.filter(|launch| launch.time.nanos() > 0);
    Job {
        kind,
        path,
        launch: timed.map(|launch| (launch.thread.number, launch.time.nanos())),
        is_of_graph: launch.is_some_and(|launch| launch.kind == LaunchKind::Graph),
    }
}

fn sweep_devices(
    jobs: Sorter<Job>,
    pauses: &[Pause],
    acts: &mut Sorter<Act>,
    tallies: &mut Tallies,
) -> Result<(), Error> {
    let mut jobs = jobs.into_sorted()?;
    while let Some([device, ..]) = jobs.next_key() {
        let mut sweep = device::Sweep::new(device as usize, tallies, pauses);
        while let Some(([_, start, end, _], job)) = jobs.pop_in_group(device)? {
            match sweep.next(job, (start, end), tallies) {
                Some(gap) if gap.waits_for_host() => {
                    acts.push([gap.thread.into(), gap.start, u64::MAX, 0], &Act::Gap(gap))?;
                }
                Some(gap) => gap.close(None, tallies),
                None => {}
            }
        }
        sweep.finish(tallies);
    }
    Ok(())
}

fn sweep_threads(acts: Sorter<Act>, has_calls: bool, tallies: &mut Tallies) -> Result<(), Error> {
    let mut acts = acts.into_sorted()?;
    while let Some([thread, ..]) = acts.next_key() {
        let mut sweep = host::Sweep::new(has_calls);
        while let Some(([_, start, inverted_end, _], act)) = acts.pop_in_group(thread)? {
            sweep.next(act, (start, !inverted_end), tallies);
        }
        sweep.finish(tallies);
    }
    Ok(())
}

impl Sink for Analyzer {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        self.current.run.record(event);
        let paths = &mut self.tallies.paths;
        match event {
            Event::End(region) => return self.region(region),
            Event::Leave(visit) => {
                let frame = Frame::Visit(paths.id_of(&visit.region.path));
                return self.act(&visit.thread, visit.start, visit.end, Act::Frame(frame));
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
