//! One pass over the buffers and the GPU feed, and the way from there to the store.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use rocprof_core::capture::Writer;
use rocprof_core::model::{Ending, Loss, Losses, Process, RegionId, Timestamp};
use rocprof_profile::Profile;
use rocprof_sdk_sys::guard;

use super::budgeted::Budgeted;
use super::checkpoint::{Checkpointer, Progress};
use super::devices::Devices;
use super::resolver::Resolver;
use super::threads::ThreadReader;
use super::work::Work;
use super::{Gate, Setup};
use crate::common::feed::Feed;
use crate::os::clock::{self, Ticks};
use crate::recorder::{ActiveProfile, Message, Messages};
use crate::store::Store;
use crate::{Error, LiveStatistics};

#[derive(Debug)]
pub(super) struct Pipeline {
    process: Arc<Process>,
    messages: Arc<Messages>,
    active: Arc<ActiveProfile>,
    /// How many panics had been caught when the profile began.
    earlier_panics: u64,
    feed: Arc<Feed>,
    /// In the order of their numbers.
    threads: Vec<ThreadReader>,
    resolver: Resolver,
    writer: Writer,
    store: Store,
    checkpointer: Option<Checkpointer>,
    budgeted: Option<Budgeted>,
    /// What each [`Message::Idle`] said.
    idle_threads: Vec<(u32, Ticks)>,
}

impl Pipeline {
    pub(super) fn new(setup: Setup) -> Self {
        let mut writer = Writer::new(Arc::clone(&setup.process));
        let overhead = setup.options.overhead.filter(|_| setup.backend.is_some());
        let devices = Devices::new(setup.backend, Arc::clone(&setup.process));
        let work = Work::new(devices, &setup.options, setup.legacy, &mut writer);
        let resolver = Resolver::new(setup.calibration, work, &setup.options);
        Self {
            checkpointer: setup.active.journal.clone().map(Checkpointer::new),
            process: setup.process,
            messages: setup.inbox.messages,
            active: setup.active,
            earlier_panics: guard::panics(),
            feed: setup.feed,
            threads: Vec::new(),
            resolver,
            writer,
            store: setup.store,
            budgeted: overhead.map(Budgeted::new),
            idle_threads: Vec::new(),
        }
    }

    /// Collects what is there now. Returns how full the fullest buffer was, from 0 to 1.
    pub(super) fn pass(&mut self) -> f64 {
        // Counted before the buffers are read: the launch of each of these is then in one.
        let reports = self.feed.len();
        let mut fullness = self.feed.fullness();
        // Counted before the buffers are read: the begin of each of these is then in one.
        let task_ends = self.resolver.task_ends.len();

        self.read_messages();
        for thread in &mut self.threads {
            fullness = fullness.max(thread.refresh());
        }
        // Its steps decide which of the other threads' launches are kept, so it must be ahead.
        let leader = self
            .budgeted
            .as_ref()
            .and_then(|it| it.budget.leading_thread());
        if let Some(thread) = leader.and_then(|it| numbered(&mut self.threads, it)) {
            thread.refresh();
        }
        // A pause is posted before the regions that end in it, but perhaps only just now.
        self.read_messages();
        self.resolver.calibration.update();
        let leader = leader.and_then(|it| index_of(&self.threads, it));
        for index in leader.into_iter().chain(0..self.threads.len()) {
            while self.drain(index).is_break() {
                self.start_segment();
            }
        }

        for _ in 0..task_ends {
            self.resolver.end_next_task(&mut self.writer);
            self.start_segment_if_full();
        }
        while self.resolver.work.next_enqueued(&mut self.writer) {
            self.start_segment_if_full();
        }
        for _ in 0..reports {
            let Some(report) = self.feed.pop() else { break };
            (self.checkpointer.iter_mut()).for_each(|it| it.count_report(&report));
            let thread_of = |tid| {
                let mut threads = self.threads.iter().map(ThreadReader::thread);
                threads.find(|thread| thread.tid == tid).cloned()
            };
            let Resolver {
                work, statistics, ..
            } = &mut self.resolver;
            work.report(report, &mut self.writer, statistics, thread_of);
            self.start_segment_if_full();
        }
        self.resolver.losses[Loss::ForgottenLaunches] += self.resolver.work.trim(&mut self.writer);
        if self.resolver.statistics.has_gathered_calls() {
            self.resolver.settle_calls(&self.writer, None);
        }
        // A new name is posted before its thread ends, but perhaps after the messages were read.
        self.read_messages();
        let retires =
            |it: &mut ThreadReader| it.retire(&mut self.writer, &mut self.resolver.losses);
        let retired: Vec<_> = self.threads.extract_if(.., retires).collect();
        if fullness > 0.0 || !retired.is_empty() {
            self.checkpoint(&retired);
        }
        fullness
    }

    /// Collects all that was recorded, or had finished on the GPU, before this call.
    pub(super) fn catch_up(&mut self) {
        self.poll_gpu();
        self.pass();
        self.pass();
    }

    pub(super) fn poll_gpu(&self) {
        if let Some(checkpointer) = self.checkpointer.as_ref().filter(|_| self.awaits_gpu()) {
            checkpointer.journal.dictionary.define_agents();
        }
        self.resolver.work.devices.poll();
    }

    /// Lets an overhead budget switch tracing. Returns how soon to call again, if there is any hurry.
    pub(super) fn follow_budget(&mut self, gate: &Gate) -> Option<Duration> {
        (self.budgeted.as_mut()?).take_turn(gate, &mut self.resolver, &mut self.writer)
    }

    pub(super) fn awaits_gpu(&self) -> bool {
        self.resolver.work.is_awaited()
    }

    /// Whether work that was launched by `time` has yet to be reported.
    pub(super) fn awaits_launches_before(&self, time: Timestamp) -> bool {
        self.resolver.work.join.is_waiting_since(time)
    }

    pub(super) fn close_gpu(&mut self) {
        self.resolver.work.close(&mut self.writer);
        self.pass();
        self.pass();
        self.resolver.work.conclude(&mut self.writer);
        if let Some(Budgeted { budget, .. }) = &self.budgeted {
            self.writer
                .overhead(budget.overhead(self.resolver.work.traffic));
        }
    }

    pub(super) fn refresh_thread_names(&mut self) {
        self.threads
            .iter_mut()
            .for_each(|thread| thread.refresh_name(&mut self.writer));
    }

    /// Call it after the last pass.
    pub(super) fn end_idle_threads(&mut self) {
        for (tid, since) in self.idle_threads.drain(..) {
            if let Some(thread) = self.threads.iter_mut().find(|it| it.thread().tid == tid) {
                thread.end_frames(since, &mut self.writer, &mut self.resolver);
            }
        }
    }

    /// A rank always has: how long each lived tells which was the first to die.
    pub(super) fn has_unwritten(&self) -> bool {
        self.writer.has_unflushed() || self.writer.has_membership()
    }

    /// Hands the store all that has been collected.
    pub(super) fn write(&mut self) {
        if self.store.wants_segment(clock::boot_time()) {
            self.start_segment();
        }
        self.flush();
    }

    pub(super) fn store(&mut self) -> &mut Store {
        &mut self.store
    }

    pub(super) fn close(self, ending: Ending) -> Result<Profile, Error> {
        let profile = self.store.close(ending, clock::boot_time());
        self.checkpointer.as_ref().inspect(|it| it.journal.finish());
        profile
    }

    /// Catches up first.
    pub(super) fn statistics(&mut self) -> LiveStatistics {
        let polled = clock::boot_time();
        self.catch_up();
        self.resolver.settle_calls(&self.writer, Some(polled));
        self.resolver.statistics.snapshot(self.losses())
    }

    /// The regions that are past their limits: those that ended since the last call, and the open
    /// ones that were so by `time`.
    pub(super) fn slow_regions(&mut self, time: Timestamp) -> Vec<(RegionId, Arc<str>)> {
        let statistics = &mut self.resolver.statistics;
        let mut slow = statistics.take_slow();
        if statistics.has_limits() {
            let open = self.writer.open_regions();
            let late = open.filter(|&(_, site, start)| statistics.is_slow(site, time.since(start)));
            slow.extend(late.map(|(id, site, _)| (id, Arc::clone(&site.site().name))));
        }
        slow
    }

    fn read_messages(&mut self) {
        let messages = Arc::clone(&self.messages);
        for message in (0..messages.len()).map_while(|_| messages.pop()) {
            match message {
                Message::Thread(new) => {
                    let log = ThreadReader::new(new, &self.process, &mut self.writer);
                    let index = self
                        .threads
                        .partition_point(|it| it.number() < log.number());
                    self.threads.insert(index, log);
                }
                Message::Rename { thread, name } => {
                    if let Some(thread) = numbered(&mut self.threads, thread) {
                        thread.rename(&name, &mut self.writer);
                    }
                }
                Message::Name { thread, name } => {
                    if let Some(thread) = numbered(&mut self.threads, thread) {
                        thread.give_name(&name, &mut self.writer);
                    }
                }
                Message::Recording(switch) => self.resolver.statistics.switch_recording(switch),
                Message::Notice(notice) => self.writer.notice(&notice),
                Message::Membership(membership) => {
                    self.writer.set_membership(membership);
                    self.start_segment();
                }
                Message::Idle { tid, since } => self.idle_threads.push((tid, since)),
            }
        }
    }

    /// It breaks off when the segment is full.
    fn drain(&mut self, index: usize) -> ControlFlow<()> {
        let budget = self.budgeted.as_mut().map(|it| &mut it.budget);
        self.threads[index].drain(&mut self.writer, &mut self.resolver, budget)
    }

    pub(super) fn losses(&self) -> Losses {
        let mut losses = self.losses_outside_buffers();
        (self.threads.iter()).for_each(|thread| thread.add_losses_to(&mut losses));
        losses
    }

    fn losses_outside_buffers(&self) -> Losses {
        let mut losses = self.resolver.losses.clone();
        losses[Loss::GpuRecords] += self.feed.dropped();
        losses[Loss::NoMemory] += self.active.refusals();
        losses[Loss::Unwritten] += self.store.unwritten();
        losses
    }

    fn start_segment_if_full(&mut self) {
        if self.writer.is_full() {
            self.start_segment();
        }
    }

    fn start_segment(&mut self) {
        self.flush();
        self.writer
            .start_segment(clock::boot_time(), self.resolver.work.join.waiting());
    }

    fn flush(&mut self) {
        let now = clock::boot_time();
        if guard::panics() > self.earlier_panics {
            let notice = "rocprof had an internal error, so events may be missing";
            self.writer.notice(notice);
        }
        self.writer.losses(&self.losses());
        self.writer.alive(now);
        self.checkpoint(&[]);
        self.writer.flush(|block| self.store.append(block, now));
        (self.checkpointer.iter_mut()).for_each(Checkpointer::on_flush);
    }

    /// The buffers of the `retired` threads must be kept until this has returned.
    fn checkpoint(&mut self, retired: &[ThreadReader]) {
        let Some(checkpointer) = &self.checkpointer else {
            return;
        };
        let threads = self.threads.iter();
        let progress = Progress {
            anchor: Some(self.resolver.calibration.latest()),
            threads: threads.filter_map(|it| it.progress(&self.writer)).collect(),
            retired: retired.iter().map(ThreadReader::number).collect(),
            reports_taken: checkpointer.reports_taken,
            losses: self.losses_outside_buffers(),
            task_ends: self.resolver.task_ends.iter().copied().collect(),
            work: self.resolver.work.pending(),
        };
        if let Some(checkpointer) = &mut self.checkpointer {
            checkpointer.take(&self.writer, self.store.segments_in_memory(), progress);
        }
        self.threads
            .iter_mut()
            .for_each(ThreadReader::on_checkpoint);
    }
}

fn index_of(threads: &[ThreadReader], number: u32) -> Option<usize> {
    threads
        .binary_search_by_key(&number, ThreadReader::number)
        .ok()
}

fn numbered(threads: &mut [ThreadReader], number: u32) -> Option<&mut ThreadReader> {
    threads.get_mut(index_of(threads, number)?)
}
