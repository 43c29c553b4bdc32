//! Turns one process's events into rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use rocprof_core::Error;
use rocprof_core::model::{
    Attribution, Call, DeviceCounters, Dispatch, Launch, Mark, Outcome, Plot, Region, RegionId,
    Transfer,
};
use serde_json::json;

use super::partition::Partition;
use super::schema::*;
use super::texts::{PathTexts, Texts, arguments};
use crate::output::Staged;
use crate::{Run, View};

/// The bits of a region's id that hold its serial. Its thread's number is above them.
const SERIAL_BITS: u32 = 40;

pub(super) struct Rows {
    view: View,
    partition: Partition,
    texts: Texts,
}

fn id(region: RegionId) -> u64 {
    (u64::from(region.thread) << SERIAL_BITS).wrapping_add(region.serial) & u64::MAX >> 1
}

/// The model uses zero for unknown, and the tables use null.
fn known(number: u64) -> Option<u64> {
    (number != 0).then_some(number)
}

fn launch_time(launch: &Option<Arc<Launch>>) -> Option<u64> {
    known(launch.as_ref()?.time.nanos())
}

impl Rows {
    pub(super) fn new(partition: Partition, view: View) -> Self {
        Self {
            view,
            partition,
            texts: Texts::default(),
        }
    }

    fn path(&mut self, region: Option<&Attribution>) -> Option<PathTexts> {
        Some(self.texts.path(&region?.path).clone())
    }

    pub(super) fn region(&mut self, region: &Region) -> Result<(), Error> {
        let path = self.texts.path(&region.path).clone();
        self.partition.push(RegionRow {
            id: Some(id(region.id)),
            parent_id: region.parent.map(id),
            name: Some(self.texts.of(&region.path.site.name)),
            path: Some(path.path),
            parent_path: path.parent,
            role: Some(path.role),
            tid: Some(region.thread.tid.into()),
            start_ns: Some(region.start.nanos()),
            duration_ns: Some(region.end.nanos_since(region.start)),
            busy_ns: region.busy.and_then(|it| it.as_nanos().try_into().ok()),
            outcome: Some(self.texts.word(match region.outcome {
                Outcome::Finished => "finished",
                Outcome::Open => "open",
                _ => "abandoned",
            })),
            arguments: arguments(&region.arguments),
        })
    }

    pub(super) fn dispatch(&mut self, dispatch: &Dispatch) -> Result<(), Error> {
        let path = self.path(dispatch.region());
        let device = self.texts.agent(&dispatch.agent);
        let [name, role] = self.texts.kernel(dispatch, self.view);
        let (start, nanos) = (known(dispatch.start.nanos()), dispatch.measured_nanos());
        for reading in &dispatch.counters {
            self.partition.push(CounterRow {
                name: Some(self.texts.of(&reading.counter.name)),
                kernel_id: known(dispatch.id),
                kernel: Some(name.clone()),
                device: Some(device.clone()),
                start_ns: start,
                duration_ns: nanos,
                value: Some(reading.value),
            })?;
        }
        let product = |sizes: [u64; 3]| known(sizes.into_iter().fold(1, u64::saturating_mul));
        self.partition.push(KernelRow {
            id: known(dispatch.id),
            name: Some(name),
            symbol: Some(self.texts.of(&dispatch.kernel.symbol)),
            role: Some(role),
            region_id: dispatch.region().map(|it| id(it.id)),
            path_id: path.as_ref().map(|it| it.id),
            path: path.map(|it| it.path),
            device: Some(device),
            stream: dispatch.stream.as_ref().map(|it| it.id),
            queue: dispatch.queue,
            correlation: known(dispatch.correlation),
            launch_ns: launch_time(&dispatch.launch),
            start_ns: start,
            duration_ns: nanos,
            grid_size: product(dispatch.grid),
            workgroup_size: product(dispatch.workgroup.map(u64::from)),
            shared_bytes: Some(dispatch.shared_bytes.into()),
            scratch_bytes: Some(dispatch.scratch_bytes.into()),
        })
    }

    pub(super) fn device_counters(&mut self, sample: &DeviceCounters) -> Result<(), Error> {
        sample.readings.iter().try_for_each(|reading| {
            self.partition.push(CounterRow {
                name: Some(self.texts.of(&reading.counter.name)),
                kernel_id: None,
                kernel: None,
                device: Some(self.texts.agent(&sample.agent)),
                start_ns: Some(sample.start.nanos()),
                duration_ns: Some(sample.end.nanos_since(sample.start)),
                value: Some(reading.value),
            })
        })
    }

    pub(super) fn transfer(&mut self, transfer: &Transfer) -> Result<(), Error> {
        let path = self.path(transfer.region());
        self.partition.push(CopyRow {
            name: Some(self.texts.of(&transfer.operation.name)),
            region_id: transfer.region().map(|it| id(it.id)),
            path_id: path.as_ref().map(|it| it.id),
            path: path.map(|it| it.path),
            source: transfer.source.as_ref().map(|it| self.texts.agent(it)),
            destination: Some(self.texts.agent(&transfer.destination)),
            stream: transfer.stream.as_ref().map(|it| it.id),
            correlation: known(transfer.correlation),
            launch_ns: launch_time(&transfer.launch),
            start_ns: known(transfer.start.nanos()),
            duration_ns: transfer.measured_nanos(),
            bytes: known(transfer.bytes),
        })
    }

    pub(super) fn call(&mut self, call: &Call) -> Result<(), Error> {
        let path = self.path(call.region.as_ref());
        self.partition.push(CallRow {
            name: Some(self.texts.of(&call.operation.name)),
            domain: Some(self.texts.of(&call.operation.domain)),
            role: Some(self.texts.call_role(&call.operation, path.as_ref())),
            region_id: call.region.as_ref().map(|it| id(it.id)),
            path_id: path.as_ref().map(|it| it.id),
            path: path.map(|it| it.path),
            tid: Some(call.thread.tid.into()),
            correlation: known(call.correlation),
            start_ns: known(call.start.nanos()),
            duration_ns: call.measured_nanos(),
            arguments: arguments(&call.arguments),
        })
    }

    pub(super) fn mark(&mut self, mark: &Mark) -> Result<(), Error> {
        self.partition.push(MarkRow {
            name: Some(self.texts.of(&mark.site.name)),
            region_id: mark.region.as_ref().map(|it| id(it.id)),
            tid: Some(mark.thread.tid.into()),
            time_ns: Some(mark.time.nanos()),
            value: None,
            arguments: arguments(&mark.arguments),
        })
    }

    pub(super) fn plot(&mut self, plot: &Plot) -> Result<(), Error> {
        self.partition.push(MarkRow {
            name: Some(self.texts.of(&plot.site.name)),
            region_id: None,
            tid: Some(plot.thread.tid.into()),
            time_ns: Some(plot.time.nanos()),
            value: Some(plot.value),
            arguments: None,
        })
    }

    pub(super) fn conclude(mut self, run: &Run) -> Result<Vec<Staged>, Error> {
        let mut paths: Vec<_> = self.texts.paths.iter().collect();
        paths.sort_by_key(|(_, texts)| texts.id);
        for (path, texts) in paths {
            // A set, because a recursive region is on the path more than once.
            for name in BTreeSet::from_iter(path.sites().map(|site| &*site.name)) {
                self.partition.push(NestingRow {
                    path_id: Some(texts.id),
                    name: Some(name.into()),
                })?;
            }
        }
        let list = |texts: &[String]| {
            (!texts.is_empty()).then(|| json!(texts).to_string().into_bytes().into())
        };
        let process = run.process();
        self.partition.push(ProcessRow {
            pid: known(process.pid.into()),
            command: list(&process.command),
            gpu_backend: Some(&*process.gpu_backend)
                .filter(|it| !it.is_empty())
                .map(Text::from),
            start_ns: Some(process.start.nanos()),
            end_ns: Some(run.conclusion.end.nanos()),
            start_unix_ns: known(process.start_unix_nanos),
            notes: list(&run.notes()),
        })?;
        self.partition.close()
    }
}
