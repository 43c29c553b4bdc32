//! The collector's last pass, made by `rocprof-rs run` on behalf of a process that has died.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use rocprof_profile::capture::{Resumed, Writer};
use rocprof_profile::model::{Loss, Losses, Thread, Timestamp};

use super::checkpoint::Progress;
use super::devices::Devices;
use super::resolver::Resolver;
use super::translator::Translator;
use super::work::{Pending, Work};
use crate::buffer::{Entry, Listener, Remains};
use crate::clock::{Calibration, Ticks};
use crate::codec::Origin;
use crate::gpu::{Backend, Report};
use crate::limits::MAX_DEPTH;
use crate::marker::Site;
use crate::options::Options;

/// What a dead process had recorded since its last checkpoint.
pub(crate) struct Leftovers<'a, O> {
    pub(crate) progress: Progress,
    pub(crate) threads: Vec<(Thread, Remains)>,
    pub(crate) reports: Vec<Report>,
    pub(crate) origin: &'a O,
    pub(crate) calibration: Calibration,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) options: Options,
    /// How many parts of the journal could not be read at all.
    pub(crate) unreadable: u64,
}

/// Appends the leftovers to the capture that `resumed` describes.
pub(crate) fn replay(
    resumed: Resumed,
    leftovers: Leftovers<'_, impl Origin>,
    capture: &File,
) -> io::Result<()> {
    let Leftovers {
        mut progress,
        mut threads,
        reports,
        origin,
        ..
    } = leftovers;
    let mut writer = resumed.writer;
    let devices = Devices::new(Some(leftovers.backend), resumed.process);
    let mut work = Work::new(devices, &leftovers.options, None, &mut writer);
    work.resume(&progress.work, resumed.waiting, resumed.recent);
    let mut resolver = Resolver::new(leftovers.calibration, work, &leftovers.options);
    resolver.resume(std::mem::take(&mut progress.task_ends), writer.open_tasks());
    let mut replay = Replay {
        writer,
        resolver,
        capture,
        segment_time: resumed.end,
    };

    let mut losses = progress.losses.clone();
    losses[Loss::Unrecovered] = leftovers.unreadable;
    for (thread, mut remains) in threads.drain(..) {
        let serial = progress.of_thread(thread.number).map_or(0, |it| it.serial);
        replay.thread(thread, serial, &mut remains, origin)?;
        losses += &remains.losses;
        losses[Loss::Unrecovered] += u64::from(remains.is_damaged);
    }
    replay.work(reports, &progress.work)?;
    losses += &replay.resolver.losses;
    replay.writer.losses(&highest(losses, &resumed.losses));
    replay.flush()
}

/// States in the capture that nothing could be recovered.
pub(crate) fn state_loss(mut resumed: Resumed, mut capture: &File) -> io::Result<()> {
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
        remains: &mut Remains,
        origin: &impl Origin,
    ) -> io::Result<()> {
        let number = thread.number;
        self.writer.resume_thread(Arc::new(thread), serial);
        let mut arguments = Vec::new();
        while !remains.is_empty()
            && let Some(out) = self.writer.thread(number)
        {
            let mut listener = WithinDepth(Translator {
                out,
                resolver: &mut self.resolver,
                arguments: &mut arguments,
            });
            remains.replay(origin, &mut listener);
            if listener.is_too_deep() {
                remains.give_up();
            }
            self.start_segment_if_full()?;
        }
        // After damage, what looks open may have ended in the part that is lost.
        if remains.has_ended || remains.is_damaged {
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
