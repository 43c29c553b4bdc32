//! Spreads slices over tracks of one name, so that no two on a track overlap.

use std::collections::{BTreeMap, VecDeque};

use rocprof_core::model::Timestamp;

use super::Track;

/// How many slices the first lane remembers, so that a late slice can fill a gap.
const REMEMBERED: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Lanes {
    first: Option<Track>,
    /// The first lane's latest slices, in time order.
    recent: VecDeque<(Timestamp, Timestamp)>,
    /// The end of the last slice that the first lane has forgotten.
    forgotten_until: Timestamp,
    /// The other lanes, by where each ends.
    others: BTreeMap<(Timestamp, u32), Track>,
}

impl Lanes {
    /// A track with room from `start` to `end`.
    pub(super) fn allocate(
        &mut self,
        start: Timestamp,
        end: Timestamp,
        new_track: impl FnOnce() -> Track,
    ) -> Track {
        if self.fit_in_first(start, end) {
            return *self.first.get_or_insert_with(new_track);
        }
        let closest = self.others.range(..=(start, u32::MAX)).next_back();
        let closest = closest.map(|(&key, _)| key);
        let track = closest.and_then(|key| self.others.remove(&key));
        let track = track.unwrap_or_else(new_track);
        self.others.insert((end, track.id), track);
        track
    }

    pub(super) fn tracks(&self) -> impl Iterator<Item = Track> {
        self.first.iter().chain(self.others.values()).copied()
    }

    fn fit_in_first(&mut self, start: Timestamp, end: Timestamp) -> bool {
        if self
            .recent
            .back()
            .is_none_or(|&(_, last_end)| last_end <= start)
        {
            self.recent.push_back((start, end));
        } else {
            let next = self
                .recent
                .partition_point(|&(_, known_end)| known_end <= start);
            // It must not touch the next slice, whose begin was written before this end.
            if start < self.forgotten_until || self.recent[next].0 <= end {
                return false;
            }
            self.recent.insert(next, (start, end));
        }
        if self.recent.len() > REMEMBERED {
            self.forgotten_until = self.recent[0].1;
            self.recent.pop_front();
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lanes_of(slices: &[(u64, u64)]) -> Vec<u32> {
        let (mut lanes, mut count) = (Lanes::default(), 0);
        let place = |&(start, end)| {
            let new_track = || {
                count += 1;
                Track {
                    id: count,
                    ..Track::default()
                }
            };
            lanes
                .allocate(
                    Timestamp::from_nanos(start),
                    Timestamp::from_nanos(end),
                    new_track,
                )
                .id
        };
        slices.iter().map(place).collect()
    }

    #[test]
    fn only_overlap_opens_a_lane() {
        assert_eq!(
            lanes_of(&[(0, 10), (10, 20), (15, 30), (25, 40), (30, 50)]),
            [1, 1, 2, 1, 2]
        );
        assert_eq!(
            lanes_of(&[(40, 50), (20, 30), (0, 10), (35, 40)]),
            [1, 1, 1, 2]
        );
    }

    #[test]
    fn no_lane_holds_an_overlap_in_any_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let starts = (0..3 * REMEMBERED as u64).map(|_| random.u64(..200_000));
        let slices: Vec<_> = starts.map(|start| (start, start + start % 7)).collect();
        let mut placed: Vec<_> = lanes_of(&slices).into_iter().zip(slices).collect();
        placed.sort();
        for pair in placed.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            assert!(pair[0].1.1 <= pair[1].1.0, "{pair:?}");
        }
    }
}
