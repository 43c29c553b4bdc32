//! A copy of a thread's open regions, which another thread can step into.

use rocprof_profile::model::RegionId;
use smallvec::SmallVec;

use super::Token;
use super::frames::{Frames, Role};
use super::intake::Epoch;
use crate::limits::MAX_DEPTH;
use crate::marker::{Name, Site};

#[derive(Clone, Debug, Default)]
pub(crate) struct Trail {
    epoch: Epoch,
    /// Outermost first.
    steps: SmallVec<[Step; 16]>,
    /// The steps' run-time names, end to end.
    names: SmallVec<[u8; 256]>,
}

#[derive(Clone, Debug)]
struct Step {
    site: Option<&'static Site>,
    serial: u64,
    thread: u32,
    name_len: u32,
}

impl Trail {
    pub(super) fn of(frames: &Frames<'_>) -> Self {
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
    pub(super) fn follow(&self, frames: &mut Frames<'_>) -> Option<Token> {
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
