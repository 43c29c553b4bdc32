//! Samples whole GPUs' counters, on a thread of its own, as a sample waits for the GPU.

use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::Duration;

use crossbeam_queue::SegQueue;
use rocprof_core::model::Timestamp;
use rocprof_sdk_sys::rocprofiler::{Config, Context, Setup, hsa};

use super::metrics::{self, Configuration, failure};
use super::tool::Tool;
use super::{agents, exit, in_flight, refusal};
use crate::Error;
use crate::common::feed::{Feed, Report};
use crate::common::{IdMap, id_map, invalid, lock};
use crate::gpu::counting::{Pass, Passes, Unit};
use crate::options::Options;
use crate::os::clock;

/// The counters that each agent collects when its context next starts.
static CONFIGS: Mutex<IdMap<Config>> = Mutex::new(id_map());
/// Held by the thread that has the contexts. The last profile's may not have ended yet.
static CONTEXTS: Mutex<()> = Mutex::new(());

/// Each GPU's id, with a new context for it.
pub(super) fn configure(setup: &Setup<'_>) -> Result<Vec<(u64, Context)>, rocprof_sdk_sys::Error> {
    let configure = |agent| {
        let context = setup.context()?;
        setup.count_device(context, agent, |agent| lock(&CONFIGS).get(&agent).copied())?;
        Ok((agent, context))
    };
    let gpus = agents::current()
        .into_iter()
        .filter(|(_, it)| it.runtime_index.is_some());
    gpus.map(|(id, _)| configure(id)).collect()
}

/// Tells the thread whether to sample. The thread ends when this is dropped.
#[derive(Debug)]
pub(super) struct Sampler {
    commands: Arc<Commands>,
    thread: Thread,
}

/// `Some` turns sampling on or off, and `None` ends the thread.
type Commands = SegQueue<Option<bool>>;

struct Device {
    agent: u64,
    context: Context,
    pass: Arc<Pass>,
    /// While it counts: when it was last read, and what it had counted by then.
    last: Option<(Timestamp, Vec<f64>)>,
}

impl Sampler {
    pub(super) fn open(
        tool: &'static Tool,
        options: &Options,
        feed: &Arc<Feed>,
    ) -> Result<Option<Self>, Error> {
        let items = options.counting.device_items()?;
        if items.is_empty() {
            return Ok(None);
        }
        if tool.sampling.is_empty() {
            return Err(refusal(
                "devices cannot be sampled now, as rocprofiler-sdk is set up only once in a \
                 process: ask for it in the first profile, or set ROCPROF_RS_DEVICE_COUNTERS",
            ));
        }
        let mut gpus = metrics::gpus(tool)?;
        let chosen = options.filter.devices.as_ref();
        gpus.retain(|gpu| chosen.is_none_or(|it| it.contains(&gpu.device())));
        let units: Vec<_> = gpus.iter().map(|gpu| Arc::clone(gpu) as _).collect();
        let passes = Passes::split(&units, &items, &items)?;
        if let groups @ 2.. = passes.most() {
            return Err(invalid(format!(
                "the device_counters need {groups} times the hardware that there is: ask for fewer"
            )));
        }
        (passes.refusals.iter()).for_each(|it| feed.push(Report::Notice(it.clone())));
        let devices = gpus.iter().filter_map(|gpu| {
            let &(agent, context) = tool.sampling.iter().find(|(it, _)| *it == gpu.id)?;
            let pass = Arc::clone(passes.of(gpu.device()).first()?);
            Some(Device {
                agent,
                context,
                pass,
                last: None,
            })
        });
        let (devices, feed) = (devices.collect(), Arc::clone(feed));
        let (interval, commands) = (options.counting.sample_interval, Arc::default());
        let receiver = Arc::clone(&commands);
        let thread = thread::Builder::new().name("rocprof-sampler".into());
        let spawned = (thread.spawn(move || run(tool, devices, interval, &receiver, &feed)))
            .map_err(|error| refusal(format!("the sampler's thread cannot start: {error}")))?;
        let thread = spawned.thread().clone();
        Ok(Some(Self { commands, thread }))
    }

    pub(super) fn set_sampling(&self, is_on: bool) {
        self.send(Some(is_on));
    }

    pub(super) fn close(&self) {
        self.send(None);
    }

    fn send(&self, command: Option<bool>) {
        self.commands.push(command);
        self.thread.unpark();
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.close();
    }
}

fn run(
    tool: &Tool,
    mut devices: Vec<Device>,
    interval: Duration,
    commands: &Commands,
    feed: &Feed,
) {
    let (_contexts, mut is_on, mut is_open) = (lock(&CONTEXTS), false, true);
    while is_open {
        if commands.is_empty() {
            thread::park_timeout(interval);
        }
        match commands.pop() {
            Some(Some(command)) => is_on = command,
            Some(None) => (is_on, is_open) = (false, false),
            None => {}
        }
        // The exit handler waits for this, and so keeps the SDK from being torn down under it.
        in_flight::begin();
        if !exit::has_begun() && hsa::is_started() {
            devices.retain_mut(|device| {
                let failure = device.step(tool, is_on, feed).err();
                let notice = failure.map(|it| format!("sampling a device stopped: {it}"));
                notice.map(|it| feed.push(Report::Notice(it))).is_none()
            });
        }
        in_flight::end();
    }
}

impl Device {
    fn step(&mut self, tool: &Tool, is_on: bool, feed: &Feed) -> Result<(), Error> {
        let Some(configuration) = self.pass.configuration.downcast_ref::<Configuration>() else {
            return Ok(());
        };
        if let Some((start, before)) = self.last.take() {
            let values = configuration.sample(self.context);
            if values.is_err() || !is_on {
                let _ = tool.sdk.stop(self.context);
            }
            let (values, end) = (values?, clock::boot_time());
            let counted: Vec<_> = values
                .iter()
                .zip(before)
                .map(|(now, before)| now - before)
                .collect();
            let (agent, readings) = (self.agent, self.pass.read(&counted));
            feed.push(Report::DeviceCounters {
                agent,
                start,
                end,
                readings,
            });
            self.last = is_on.then_some((end, values));
        } else if is_on {
            lock(&CONFIGS).insert(self.agent, configuration.config);
            let started = tool.sdk.start(self.context);
            if started.as_ref().is_err_and(|it| it.is("HSA_NOT_LOADED")) {
                // The SDK lists the context as active all the same, and would ignore the next start.
                let _ = tool.sdk.stop(self.context);
                return Ok(());
            }
            started.map_err(failure)?;
            self.last = Some((clock::boot_time(), vec![0.0; configuration.len]));
        }
        Ok(())
    }
}
