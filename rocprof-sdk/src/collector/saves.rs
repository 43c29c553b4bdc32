//! Decides when a flight recorder saves, and when a save is complete.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rocprof_core::model::{RegionId, Timestamp};

use super::pass::Pipeline;
use super::reply::Reply;
use crate::os::{clock, warn};
use crate::store::{Store, Trigger};

/// How long a save stays open for the kernels that were launched before it.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Saves {
    interval: Duration,
    last_begun: Option<Instant>,
    open_save: Option<OpenSave>,
    trigger: Trigger,
    /// The slow regions that a save has been made for, while they stay open.
    saved_for: Vec<RegionId>,
    /// When the last two rounds ended, the earlier first. Every region that ended before the earlier
    /// has been collected, so a delayed collector does not mistake a quick region for a slow one.
    rounds: [Timestamp; 2],
}

#[derive(Debug)]
struct OpenSave {
    begun: Timestamp,
    /// Why, for a save that the program did not ask for.
    reason: Option<String>,
    replies: Vec<Reply<Option<PathBuf>>>,
}

impl Saves {
    pub(super) fn new(interval: Duration, trigger: Trigger) -> Self {
        Self {
            interval,
            last_begun: None,
            open_save: None,
            trigger,
            saved_for: Vec::new(),
            rounds: Default::default(),
        }
    }

    pub(super) fn is_saving(&self) -> bool {
        self.open_save.is_some()
    }

    /// Joins the save under way, or begins one if it is not too soon.
    pub(super) fn request(&mut self, pipeline: &mut Pipeline, reply: Reply<Option<PathBuf>>) {
        if self.may_begin() {
            self.begin(pipeline, None);
        }
        match &mut self.open_save {
            Some(save) => save.replies.push(reply),
            None => reply.send(Ok(None)),
        }
    }

    /// Begins a save that is called for, and ends one that is complete. A touch, or a slow region
    /// that is still open, causes a save as soon as the interval allows.
    pub(super) fn poll(&mut self, pipeline: &mut Pipeline) {
        self.save_slow_regions(pipeline);
        if self.may_begin() && self.trigger.was_touched() {
            self.begin(
                pipeline,
                Some(format!("{} was touched", self.trigger.path().display())),
            );
        }
        if let Some(OpenSave { begun, .. }) = self.open_save {
            pipeline.catch_up();
            if !pipeline.awaits_launches_before(begun) || clock::boot_time().since(begun) >= GRACE {
                self.end(pipeline);
            }
        }
        self.rounds = [self.rounds[1], clock::boot_time()];
    }

    /// Makes any last save, as the profile is ending.
    pub(super) fn conclude(&mut self, pipeline: &mut Pipeline) {
        self.save_slow_regions(pipeline);
        self.end(pipeline);
    }

    fn save_slow_regions(&mut self, pipeline: &mut Pipeline) {
        let slow = pipeline.slow_regions(self.rounds[0]);
        self.saved_for
            .retain(|saved_for| slow.iter().any(|(id, _)| id == saved_for));
        let unsaved = slow.iter().find(|(id, _)| !self.saved_for.contains(id));
        if let Some((_, name)) = unsaved.filter(|_| self.may_begin()) {
            self.begin(
                pipeline,
                Some(format!("the region {name:?} passed its limit")),
            );
            self.saved_for = slow.iter().map(|&(id, _)| id).collect();
        }
    }

    fn may_begin(&self) -> bool {
        !self.is_saving()
            && self
                .last_begun
                .is_none_or(|begun| begun.elapsed() >= self.interval)
    }

    fn begin(&mut self, pipeline: &mut Pipeline, reason: Option<String>) {
        self.last_begun = Some(Instant::now());
        self.open_save = Some(OpenSave {
            begun: clock::boot_time(),
            reason,
            replies: Vec::new(),
        });
        pipeline.write();
        if let Store::Flight(recorder) = pipeline.store() {
            recorder.begin_save();
        }
    }

    fn end(&mut self, pipeline: &mut Pipeline) {
        let Some(save) = self.open_save.take() else {
            return;
        };
        pipeline.write();
        let Store::Flight(recorder) = pipeline.store() else {
            return;
        };
        let Some(saved) = recorder.end_save(clock::boot_time()) else {
            return;
        };
        match (&save.reason, &saved) {
            (Some(reason), Ok(path)) => warn(format_args!("saved {}, as {reason}", path.display())),
            (Some(_), Err(error)) => warn(error),
            (None, _) => {}
        }
        for reply in save.replies {
            reply.send(saved.clone().map(Some));
        }
    }
}
