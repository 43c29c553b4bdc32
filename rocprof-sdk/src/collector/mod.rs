//! The one thread that empties the buffers, joins launches to GPU work, and writes the capture.

mod allocators;
mod budget;
mod budgeted;
mod checkpoint;
mod devices;
mod filter;
mod gate;
mod handle;
mod join;
mod pass;
mod poll_interval;
mod recent;
pub(crate) mod recovery;
mod replay;
mod reply;
mod requests;
mod resolver;
mod runs;
mod saves;
mod sites;
mod statistics;
mod threads;
mod translator;
mod work;

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, thread};

use rocprof_core::model::{Ending, Process};
use rocprof_profile::Profile;

pub(crate) use self::gate::{Activity, Gate};
pub(crate) use self::handle::{Command, Handle, Inbox};
use self::pass::Pipeline;
use self::poll_interval::PollInterval;
pub(crate) use self::reply::Reply;
use self::saves::Saves;
use crate::Error;
use crate::common::feed::Feed;
use crate::ctl::Server;
use crate::gpu::Backend;
use crate::options::{Options, WhenFull};
use crate::os::budget::Reserve;
use crate::os::clock::Calibration;
use crate::os::{self, OwnThreads, warn};
use crate::recorder::{self, ActiveProfile};
use crate::store::{Store, Trigger};

/// How often the vendor is asked for records while something waits on them.
const GPU_POLL_INTERVAL: Duration = Duration::from_millis(1);
/// How often an idle process notes in its capture that it is alive.
const IDLE_INTERVAL: Duration = Duration::from_secs(1);
/// How often it is checked that the program still has a thread, and whether `ctl` has connected.
const THREAD_CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// All that a collector is started with.
#[derive(Debug)]
pub(crate) struct Setup {
    pub(crate) options: Options,
    pub(crate) process: Arc<Process>,
    pub(crate) calibration: Calibration,
    pub(crate) store: Store,
    pub(crate) legacy: Option<crate::gpu::counting::LegacyOutput>,
    pub(crate) backend: Option<Arc<dyn Backend>>,
    pub(crate) feed: Arc<Feed>,
    pub(crate) gate: Arc<Gate>,
    pub(crate) inbox: Inbox,
    pub(crate) active: Arc<ActiveProfile>,
    pub(crate) reserve: Arc<Reserve>,
    pub(crate) own_threads: OwnThreads,
    pub(crate) ctl: Option<Arc<Server>>,
}

struct Collector {
    pipeline: Pipeline,
    gate: Arc<Gate>,
    saves: Option<Saves>,
    write_interval: Duration,
    finish_timeout: Duration,
    last_write: Instant,
}

/// The body of the collector's thread. A flight recorder has a `trigger`.
pub(crate) fn run(mut setup: Setup, trigger: Option<Trigger>) {
    let commands = Arc::clone(&setup.inbox.commands);
    let reserve = Arc::clone(&setup.reserve);
    let own_threads = mem::take(&mut setup.own_threads);
    let ctl = setup.ctl.take();
    let markers_wait = setup.options.when_full == WhenFull::Wait;
    let mut collector = Collector {
        gate: Arc::clone(&setup.gate),
        saves: trigger.map(|trigger| Saves::new(setup.options.save_interval, trigger)),
        write_interval: setup.options.write_interval,
        finish_timeout: setup.options.finish_timeout,
        last_write: Instant::now(),
        pipeline: Pipeline::new(setup),
    };
    let mut last_thread_check = Instant::now();
    let mut interval = PollInterval::new(collector.write_interval);
    collector.pipeline.pass();
    collector.write();
    loop {
        // Without memory for a pass, the buffers fill, and what is dropped is counted.
        let has_room = reserve.leaves_room();
        let may_pass = has_room || markers_wait;
        let fullness = if may_pass { collector.collect() } else { 0.0 };
        while let Some(command) = commands.pop() {
            if let Some((ending, reply)) = collector.execute(command) {
                reply.send(collector.finish(ending));
                return;
            }
        }
        let is_check_due = last_thread_check.elapsed() >= THREAD_CHECK_INTERVAL;
        if is_check_due {
            last_thread_check = Instant::now();
        }
        if is_check_due && has_room {
            ctl.as_ref().inspect(|server| server.poll());
        }
        let ctl_threads = || ctl.iter().filter(|server| server.has_thread()).count();
        if is_check_due && own_threads.are_all_that_is_left(ctl_threads) {
            reserve.release();
            // This thread has to stay, to finish the profile when the exit handler asks.
            if os::exit_on_new_thread().is_err() {
                let _ = collector.finish(Ending::Finished).map_err(warn);
                return;
            }
        }
        let is_saving = collector.saves.as_ref().is_some_and(Saves::is_saving);
        let limits = [
            collector.gate.follow_time(),
            collector.pipeline.follow_budget(&collector.gate),
            is_saving.then_some(GPU_POLL_INTERVAL),
        ];
        thread::park_timeout(
            limits
                .into_iter()
                .flatten()
                .fold(interval.next(fullness), Duration::min),
        );
    }
}

impl Collector {
    /// One round of the routine work. Returns how full the fullest buffer was.
    fn collect(&mut self) -> f64 {
        let since_write = self.last_write.elapsed();
        let is_due = since_write >= self.write_interval;
        let is_overdue = is_due && since_write >= IDLE_INTERVAL;
        if is_overdue || (is_due && self.pipeline.awaits_gpu()) {
            self.pipeline.poll_gpu();
        }
        let fullness = self.pipeline.pass();
        if is_overdue || (is_due && (self.pipeline.has_unwritten() || self.pipeline.awaits_gpu())) {
            self.write();
        }
        if let Some(saves) = &mut self.saves {
            saves.poll(&mut self.pipeline);
        }
        fullness
    }

    /// Returns a command to finish, which consumes the collector.
    fn execute(&mut self, command: Command) -> Option<(Ending, Reply<Profile>)> {
        match command {
            Command::Flush(reply) => {
                self.pipeline.catch_up();
                self.write();
                reply.send(self.pipeline.store().check());
            }
            Command::Statistics(reply) => {
                let mut statistics = self.pipeline.statistics();
                statistics.is_recording = recorder::is_recording();
                reply.send(Ok(statistics));
            }
            Command::Losses(reply) => reply.send(Ok(self.pipeline.losses())),
            Command::Save(reply) => {
                if let Some(saves) = &mut self.saves {
                    saves.request(&mut self.pipeline, reply);
                }
            }
            Command::Finish(ending, reply) => return Some((ending, reply)),
        }
        None
    }

    fn write(&mut self) {
        self.pipeline.write();
        self.last_write = Instant::now();
    }

    fn finish(mut self, ending: Ending) -> Result<Profile, Error> {
        self.gate.close();
        let start = Instant::now();
        self.pipeline.catch_up();
        while self.pipeline.awaits_gpu() && start.elapsed() < self.finish_timeout {
            // The wait may be long, and the program may be killed during it.
            if self.last_write.elapsed() >= self.write_interval {
                self.write();
            }
            thread::sleep(GPU_POLL_INTERVAL);
            self.pipeline.poll_gpu();
            self.pipeline.pass();
        }
        self.pipeline.close_gpu();
        self.pipeline.end_idle_threads();
        self.pipeline.refresh_thread_names();
        if let Some(saves) = &mut self.saves {
            saves.conclude(&mut self.pipeline);
        }
        self.pipeline.write();
        self.pipeline.close(ending)
    }
}
