//! Regions that belong to no thread: any can enter one, and any can end it.

use rocprof_profile::model::{Loss, RegionId};

use super::intake::{self, Epoch};
use super::{Record, Token, with_frames};
use crate::buffer::Priority;
use crate::clock::{Source, Ticks};
use crate::copies;
use crate::marker::{Argument, Name};

/// Which task, in which profile.
#[derive(Debug)]
pub(crate) struct TaskId {
    epoch: Epoch,
    region: RegionId,
    /// False if its begin was dropped. It can still be entered, so its launches stay its own.
    is_written: bool,
    pub(crate) clock: Source,
}

impl TaskId {
    /// C programs and other copies of the library hold a task in this form.
    pub(crate) fn to_words(&self) -> [u64; 4] {
        let flags = u64::from(self.is_written) | u64::from(self.clock == Source::Boot) << 1;
        [
            self.epoch,
            self.region.serial,
            self.region.thread.into(),
            flags,
        ]
    }

    pub(crate) fn from_words([epoch, serial, thread, flags]: [u64; 4]) -> Option<Self> {
        let thread = thread.try_into().ok()?;
        (epoch != 0).then_some(Self {
            epoch,
            region: RegionId { thread, serial },
            is_written: flags & 1 != 0,
            clock: if flags & 2 != 0 {
                Source::Boot
            } else {
                Source::Counter
            },
        })
    }
}

pub(crate) fn begin_task(name: Name<'_>, arguments: &[Argument<'_>]) -> Option<TaskId> {
    if let Some(owner) = copies::owner() {
        return owner.begin_task(name, arguments);
    }
    with_frames(intake::recording_epoch(), |frames| {
        let (region, is_written) = frames.begin_task(name, arguments);
        TaskId {
            epoch: frames.attachment.epoch(),
            region,
            is_written,
            clock: frames.clock(),
        }
    })
}

pub(crate) fn enter_task(task: &TaskId, name: Name<'_>) -> Option<(Token, Ticks)> {
    if let Some(owner) = copies::owner() {
        return owner.enter_task(task, name);
    }
    if intake::recording_epoch() != task.epoch {
        return None;
    }
    with_frames(task.epoch, |frames| frames.enter(name, task.region))?
}

pub(crate) fn end_task(task: &TaskId, busy_ticks: i64) {
    if let Some(owner) = copies::owner() {
        return owner.end_task(task, busy_ticks);
    }
    if !task.is_written || intake::running_epoch() != task.epoch {
        return;
    }
    with_frames(task.epoch, |frames| {
        let record = |ticks| Record::TaskEnd {
            id: task.region,
            ticks,
            busy_ticks,
        };
        if !frames.write(Priority::Launch, &[], "", record) {
            frames.lose(Loss::Regions, 1);
        }
    });
}
