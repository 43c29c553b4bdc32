//! The recorder that `rocprof-markers` calls where its fast path does not apply.

use rocprof_core::model::{Loss, RegionId};

use super::active::{recording_epoch, running_epoch};
use super::frames::{Frames, Role};
use super::{with_existing_frames, with_frames};
use crate::buffer::Priority;
use crate::common::limits::MAX_DEPTH;
use crate::common::record::Record;
use crate::marker::{
    Argument, ContextFrame, ContextSnapshot, Name, Recorder, TaskId, Token, instances,
};
use crate::os::clock::Ticks;

/// Has the markers of this executable or shared library call this recorder.
pub(crate) fn install() {
    instances::install(&SlowPath);
}

struct SlowPath;

impl Recorder for SlowPath {
    fn open(&self, name: Name<'_>, arguments: &[Argument<'_>]) -> Option<Token> {
        with_frames(recording_epoch(), |frames| {
            frames.open_region(name, arguments)
        })?
    }

    fn close(&self, token: Token) {
        with_existing_frames(|frames| frames.close(token, frames.clock().now()));
    }

    fn mark(&self, name: Name<'_>, arguments: &[Argument<'_>]) {
        with_frames(recording_epoch(), |frames| frames.mark(name, arguments));
    }

    fn plot(&self, name: Name<'_>, value: f64) {
        with_frames(recording_epoch(), |frames| frames.plot(name, value));
    }

    fn count_misuse(&self) {
        with_frames(recording_epoch(), |frames| frames.lose(Loss::Misuses, 1));
    }

    fn begin_task(&self, name: Name<'_>, arguments: &[Argument<'_>]) -> Option<TaskId> {
        with_frames(recording_epoch(), |frames| {
            let (RegionId { thread, serial }, is_written) = frames.begin_task(name, arguments);
            TaskId {
                epoch: frames.attachment.epoch(),
                thread,
                serial,
                is_written,
                clock: frames.clock(),
            }
        })
    }

    fn enter_task(&self, task: &TaskId, name: Name<'_>) -> Option<(Token, Ticks)> {
        if recording_epoch() != task.epoch {
            return None;
        }
        with_frames(task.epoch, |frames| frames.enter(name, region_of(task)))?
    }

    fn end_task(&self, task: &TaskId, busy_ticks: i64) {
        if !task.is_written || running_epoch() != task.epoch {
            return;
        }
        with_frames(task.epoch, |frames| {
            let record = |ticks| Record::TaskEnd {
                id: region_of(task),
                ticks,
                busy_ticks,
            };
            if !frames.write(Priority::Launch, &[], "", record) {
                frames.lose(Loss::Regions, 1);
            }
        });
    }

    fn context(&'static self) -> ContextSnapshot {
        with_existing_frames(|frames| snapshot(frames)).unwrap_or_default()
    }

    fn enter_context(&self, context: &ContextSnapshot) -> Option<Token> {
        with_frames(recording_epoch(), |frames| enter(context, frames))?
    }
}

fn region_of(&TaskId { thread, serial, .. }: &TaskId) -> RegionId {
    RegionId { thread, serial }
}

/// The frames inside the innermost barrier.
fn snapshot(frames: &Frames<'_>) -> ContextSnapshot {
    let is_barrier =
        |&index: &usize| (frames.describe(index)).is_some_and(|it| it.1.role == Role::Barrier);
    let first = (0..frames.depth()).rfind(is_barrier).map_or(0, |it| it + 1);
    let visible = (first..).map_while(|index| frames.describe(index));
    let visible = visible.map(|(name, detail)| ContextFrame {
        name,
        thread: detail.id.thread,
        serial: detail.id.serial,
    });
    ContextSnapshot::new(frames.attachment.epoch(), visible)
}

/// Pushes a barrier, and a visit to each of the context's regions. Closing the barrier ends them all.
fn enter(context: &ContextSnapshot, frames: &mut Frames<'_>) -> Option<Token> {
    let mut outermost = frames.barrier()?;
    let is_at_limit = frames.depth() == MAX_DEPTH;
    if context.epoch() == frames.attachment.epoch() {
        for frame in context.frames() {
            let (thread, serial) = (frame.thread, frame.serial);
            let (visit, _) = frames.enter(frame.name, RegionId { thread, serial })?;
            // At the limit, each frame takes the place of the last.
            if is_at_limit {
                outermost = visit;
            }
        }
    }
    Some(outermost)
}
