//! The collector's last pass, made by `rocprof-rs run` on behalf of a process that has died.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use rocprof_core::capture::{Resumed, Writer};
use rocprof_core::model::{Loss, Losses, Thread, Timestamp};

use super::checkpoint::Progress;
use super::devices::Devices;
use super::resolver::Resolver;
use super::translator::{ThreadState, Translator};
use super::work::{Pending, Work};
use crate::buffer::{Entry, Listener, RecoveredBuffer};
use crate::common::codec::Origin;
use crate::common::feed::Report;
use crate::common::limits::MAX_DEPTH;
use crate::gpu::Backend;
use crate::marker::Site;
use crate::options::Options;
use crate::os::clock::{Calibration, Ticks};

/// What a dead process had recorded since its last checkpoint.
pub(super) struct Unwritten<'a, O> {
    pub(super) progress: Progress,
    pub(super) threads: Vec<(Thread, RecoveredBuffer)>,
    pub(super) reports: Vec<Report>,
    pub(super) origin: &'a O,
    pub(super) calibration: Calibration,
    pub(super) backend: Arc<dyn Backend>,
    pub(super) options: Options,
    /// How many parts of the journal could not be read at all.
    pub(super) unreadable: u64,
}

/// Appends the unwritten events to the capture that `resumed` describes.
pub(super) fn replay(
    resumed: Resumed,
    unwritten: Unwritten<'_, impl Origin>,
    capture: &File,
) -> io::Result<()> {
    let Unwritten {
        mut progress,
        mut threads,
        reports,
        origin,
        ..
    } = unwritten;
    let mut writer = resumed.writer;
    let devices = Devices::new(Some(unwritten.backend), resumed.process);
    let mut work = Work::new(devices, &unwritten.options, None, &mut writer);
    work.resume(&progress.work, resumed.waiting, resumed.recent);
    let mut resolver = Resolver::new(unwritten.calibration, work, &unwritten.options);
    resolver.resume(std::mem::take(&mut progress.task_ends), writer.open_tasks());
    let mut replay = Replay {
        writer,
        resolver,
        capture,
        segment_time: resumed.end,
    };

    let mut losses = progress.losses.clone();
    losses[Loss::Unrecovered] = unwritten.unreadable;
    for (thread, mut buffer) in threads.drain(..) {
        let serial = progress.of_thread(thread.number).map_or(0, |it| it.serial);
        replay.thread(thread, serial, &mut buffer, origin)?;
        losses += &buffer.losses;
        losses[Loss::Unrecovered] += u64::from(buffer.is_damaged);
    }
    replay.work(reports, &progress.work)?;
    losses += &replay.resolver.losses;
    replay.writer.losses(&highest(losses, &resumed.losses));
    replay.flush()
}

/// States in the capture that nothing could be recovered.
pub(super) fn state_loss(mut resumed: Resumed, mut capture: &File) -> io::Result<()> {
    resumed.losses[Loss::Unrecovered] += 1;
    resumed.writer.losses(&resumed.losses);
    let written = resumed.writer.flush(|block| capture.write_all(block.bytes));
    written.unwrap_or(Ok(()))
}

/// Counts only grow, so a lower one is from a buffer that could not be read.
fn highest(mut losses: Losses, stated: &Losses) -> Losses {
    for (loss, count) in stated.iter() {
        losses[loss] = losses[loss].max(count);
    }
    losses
}

struct Replay<'a> {
    writer: Writer,
    resolver: Resolver,
    capture: &'a File,
    /// Not the present, which would prolong the profile past the process's death.
    segment_time: Timestamp,
}

impl Replay<'_> {
    fn thread(
        &mut self,
        thread: Thread,
        serial: u64,
        buffer: &mut RecoveredBuffer,
        origin: &impl Origin,
    ) -> io::Result<()> {
        let number = thread.number;
        self.writer.resume_thread(Arc::new(thread), serial);
        let mut state = ThreadState::default();
        while !buffer.is_empty()
            && let Some(out) = self.writer.thread(number)
        {
            let mut listener = WithinDepth(Translator {
                out,
                resolver: &mut self.resolver,
                state: &mut state,
            });
            buffer.replay(origin, &mut listener);
            if listener.is_too_deep() {
                buffer.discard_rest();
            }
            self.start_segment_if_full()?;
        }
        // After damage, what looks open may have ended in the part that is lost.
        if buffer.has_ended || buffer.is_damaged {
            self.writer.remove_thread(number);
        }
        Ok(())
    }

    fn work(&mut self, reports: Vec<Report>, pending: &Pending) -> io::Result<()> {
        while self.resolver.end_next_task(&mut self.writer) {
            self.start_segment_if_full()?;
        }
        while self.resolver.work.next_enqueued(&mut self.writer) {
            self.start_segment_if_full()?;
        }
        for report in reports {
            let Resolver {
                work, statistics, ..
            } = &mut self.resolver;
            work.recover(report, pending, &mut self.writer, statistics);
            self.start_segment_if_full()?;
        }
        self.resolver.work.conclude_recovery(&mut self.writer);
        Ok(())
    }

    fn start_segment_if_full(&mut self) -> io::Result<()> {
        if self.writer.is_full() {
            self.flush()?;
            let waiting = self.resolver.work.join.waiting();
            self.writer.start_segment(self.segment_time, waiting);
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let written = self.writer.flush(|it| self.capture.write_all(it.bytes));
        written.unwrap_or(Ok(()))
    }
}

/// Stops at a depth that no thread can reach, before a path grows too long to be dropped.
struct WithinDepth<'a>(Translator<'a>);

impl WithinDepth<'_> {
    fn is_too_deep(&self) -> bool {
        self.0.out.depth() > MAX_DEPTH
    }
}

impl Listener for WithinDepth<'_> {
    fn begin(&mut self, site: &'static Site, ticks: Ticks) {
        self.0.begin(site, ticks);
    }

    fn end(&mut self, ticks: Ticks) {
        self.0.end(ticks);
    }

    fn whole(&mut self, site: &'static Site, start: Ticks, end: Ticks) {
        self.0.whole(site, start, end);
    }

    fn other(&mut self, entry: Entry<'_>) {
        self.0.other(entry);
    }

    fn is_full(&self) -> bool {
        self.0.is_full() || self.is_too_deep()
    }
}
