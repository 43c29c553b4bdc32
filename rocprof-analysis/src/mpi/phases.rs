//! Finds the steps of a program that marks none, from the order of its MPI calls.
//!
//! The collectives of all ranks cut a run into *phases*. A step may have several, which differ in the
//! calls that they make. The kind of phase that takes the most time is taken to end a step.

use hashbrown::HashMap;
use rocprof_core::model::{Message, MessageKind, Stage};

const MIN_STEPS: usize = 5;
/// With more, a run is shown by time and not by step.
const MAX_PHASES: usize = 1 << 20;

#[derive(Debug, Default)]
pub(super) struct Phases {
    /// Of the places of the calls in the phase so far.
    hash: u64,
    /// Each phase's hash, and its end.
    ended: Vec<(u64, u64)>,
}

impl Phases {
    #[inline]
    pub(super) fn add(&mut self, place: usize, messages: &[Message], job_size: u32, end: u64) {
        // How often a program polls or waits for any request varies from step to step.
        let Some(message) = messages.first().filter(|it| it.stage != Stage::Finish) else {
            return;
        };
        self.hash = (self.hash.rotate_left(5) ^ place as u64)
            .wrapping_add(1)
            .wrapping_mul(0x517c_c1b7_2722_0a95);
        let is_meeting = message.kind == MessageKind::Collective && message.peer.is_none();
        if is_meeting && message.ranks == job_size && self.ended.len() < MAX_PHASES {
            self.ended.push((std::mem::take(&mut self.hash), end));
        }
    }

    /// The times between which the steps lie. Empty if nothing repeats.
    pub(super) fn step_ends(&self) -> Vec<u64> {
        let mut kinds = HashMap::<u64, (usize, u64)>::new();
        for pair in self.ended.windows(2) {
            let (count, nanos) = kinds.entry(pair[1].0).or_default();
            (*count, *nanos) = (
                *count + 1,
                nanos.saturating_add(pair[1].1.saturating_sub(pair[0].1)),
            );
        }
        let repeated = kinds
            .iter()
            .filter(|(_, it)| it.0 > MIN_STEPS && self.ended.len() < MAX_PHASES);
        let longest = repeated.max_by_key(|&(&hash, &(_, nanos))| (nanos, hash));
        let ends = self
            .ended
            .iter()
            .filter(|it| Some(&it.0) == longest.map(|it| it.0));
        let mut ends: Vec<_> = ends.map(|&(_, end)| end).collect();
        ends.sort_unstable();
        ends
    }
}
