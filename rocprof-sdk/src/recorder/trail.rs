//! A copy of a thread's open regions, which another thread can step into.

use std::sync::Arc;

use rocprof_profile::model::RegionId;
use smallvec::SmallVec;

use super::frames::{Frames, Role};
use super::intake::{self, Epoch};
use super::{Token, with_existing_frames, with_frames};
use crate::copies::{self, LentContext};
use crate::limits::MAX_DEPTH;
use crate::marker::{Name, Site};

#[derive(Clone, Debug, Default)]
pub(crate) struct Trail {
    epoch: Epoch,
    /// Outermost first.
    steps: SmallVec<[Step; 16]>,
    /// The steps' run-time names, end to end.
    names: SmallVec<[u8; 256]>,
    /// In a guest, this stands for all the above.
    lent: Option<Arc<LentContext>>,
}

#[derive(Clone, Debug)]
struct Step {
    site: Option<&'static Site>,
    serial: u64,
    thread: u32,
    name_len: u32,
}

/// The frames that this thread is in, by value.
pub(crate) fn trail() -> Trail {
    match copies::owner() {
        Some(owner) => Trail {
            lent: owner.is_recording().then(|| Arc::new(owner.context())),
            ..Trail::default()
        },
        None => with_existing_frames(|frames| Trail::of(frames)).unwrap_or_default(),
    }
}

/// Puts this thread in the frames of `trail`.
pub(crate) fn follow(trail: &Trail) -> Option<Token> {
    if copies::owner().is_some() {
        return trail.lent.as_ref()?.enter();
    }
    with_frames(intake::recording_epoch(), |frames| trail.follow(frames))?
}

impl Trail {
    /// Whether any of its regions has a name that passes `test`.
    pub(crate) fn has_name(&self, test: impl Fn(&str) -> bool) -> bool {
        let mut names = &self.names[..];
        self.steps.iter().any(|step| {
            let text = names
                .split_off(..step.name_len as usize)
                .unwrap_or_default();
            match step.site {
                Some(site) => test(&site.name.resolve()),
                None => str::from_utf8(text).is_ok_and(&test),
            }
        })
    }

    fn of(frames: &Frames<'_>) -> Self {
        let mut trail = Self {
            epoch: frames.attachment.epoch(),
            ..Self::default()
        };
        let is_barrier = |&index: &usize| {
            frames
                .describe(index)
                .is_some_and(|(_, detail)| detail.role == Role::Barrier)
        };
        let first = (0..frames.depth())
            .rfind(is_barrier)
            .map_or(0, |barrier| barrier + 1);
        for (name, detail) in (first..).map_while(|index| frames.describe(index)) {
            let (site, text) = name.split();
            let RegionId { thread, serial } = detail.id;
            trail.steps.push(Step {
                site,
                serial,
                thread,
                name_len: text.len() as u32,
            });
            trail.names.extend_from_slice(text.as_bytes());
        }
        trail
    }

    /// Pushes a barrier and a visit to each step. Closing the barrier ends them all.
    fn follow(&self, frames: &mut Frames<'_>) -> Option<Token> {
        let mut outermost = frames.barrier()?;
        let is_at_limit = frames.depth() == MAX_DEPTH;
        if self.epoch == frames.attachment.epoch() {
            let mut names = &self.names[..];
            for &Step {
                site,
                serial,
                thread,
                name_len,
            } in &self.steps
            {
                let text = names
                    .split_off(..name_len as usize)
                    .and_then(|t| str::from_utf8(t).ok());
                let name = Name::join(site, text.unwrap_or_default());
                let (visit, _) = frames.enter(name, RegionId { thread, serial })?;
                // There, each frame takes the place of the last.
                if is_at_limit {
                    outermost = visit;
                }
            }
        }
        Some(outermost)
    }
}
