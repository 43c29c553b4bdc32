//! Cuts a run into columns: its steps, groups of them, or else equal times.

use std::ops::Range;

const MAX_COLUMNS: usize = 128;
/// How many a run without steps has.
const SLICES: u64 = 64;

#[derive(Clone, Debug, Default)]
pub(crate) struct Columns {
    /// The times between which they lie, on the job's clock.
    edges: Vec<u64>,
    /// How many steps there are, and how many each column but the last has.
    steps: Option<[usize; 2]>,
    /// The columns that some rank did not record all of.
    paused: Vec<usize>,
}

impl Columns {
    /// `boundaries` are those of at least one step.
    pub(super) fn of_steps(boundaries: &[u64]) -> Self {
        let steps = boundaries.len() - 1;
        let each = steps.div_ceil(MAX_COLUMNS);
        let starts = boundaries[..steps].iter().step_by(each);
        Self {
            edges: starts.chain(boundaries.last()).copied().collect(),
            steps: Some([steps, each]),
            paused: Vec::new(),
        }
    }

    pub(super) fn of_time(time: Range<u64>) -> Self {
        let len = time.end.saturating_sub(time.start) / SLICES;
        Self {
            edges: (0..=SLICES).map(|nth| time.start + nth * len).collect(),
            steps: None,
            paused: Vec::new(),
        }
    }

    pub(super) fn add_pause(&mut self, pause: [u64; 2]) {
        let mut paused = std::mem::take(&mut self.paused);
        let mut cursor = self
            .edges
            .partition_point(|&edge| edge <= pause[0])
            .saturating_sub(1);
        self.spread(pause, &mut cursor, |column, nanos| {
            if nanos > 0 && !paused.contains(&column) {
                paused.push(column);
            }
        });
        self.paused = paused;
    }

    pub(crate) fn is_recorded(&self, column: usize) -> bool {
        !self.paused.contains(&column)
    }

    pub(crate) fn len(&self) -> usize {
        self.edges.len().saturating_sub(1)
    }

    pub(crate) fn nanos(&self, column: usize) -> u64 {
        self.edges[column + 1] - self.edges[column]
    }

    /// The time from the first column's start to this one's.
    pub(crate) fn offset(&self, column: usize) -> u64 {
        self.edges[column] - self.edges[0]
    }

    /// The numbers of a column's steps, if there are steps.
    pub(crate) fn steps(&self, column: usize) -> Option<Range<usize>> {
        let [all, each] = self.steps?;
        Some((column * each).min(all)..((column + 1) * each).min(all))
    }

    /// Tells `add` how much of a time lies in each column. `cursor` keeps the place between calls,
    /// whose times must not go back.
    #[inline]
    pub(super) fn spread(
        &self,
        [start, end]: [u64; 2],
        cursor: &mut usize,
        mut add: impl FnMut(usize, u64),
    ) {
        while let Some(&[from, to]) = self.edges.get(*cursor..*cursor + 2) {
            add(*cursor, end.min(to).saturating_sub(start.max(from)));
            if end < to {
                break;
            }
            *cursor += 1;
        }
    }

    /// The column of `time`, which is not after the one at `cursor`.
    #[inline]
    pub(super) fn containing(&self, time: u64, cursor: usize) -> Option<usize> {
        let mut earlier = (0..self.len().min(cursor + 1)).rev();
        earlier
            .find(|&it| self.edges[it] <= time)
            .filter(|&it| time < self.edges[it + 1])
    }
}
