use std::ops::{AddAssign, Index, IndexMut};

/// A way for something to be missing from a profile.
///
/// The discriminants are stored in captures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Loss {
    /// Regions that met a full buffer.
    Regions = 0,
    /// Marks and plot points that met a full buffer.
    Marks = 1,
    /// Launches that met a full buffer. Their kernels are unattributed.
    Launches = 2,
    /// Arguments past the limit, or of a region that began in a full buffer.
    Arguments = 3,
    /// Regions nested past the limit.
    TooDeep = 4,
    /// Names and text arguments that were cut to the limit.
    CutTexts = 5,
    /// GPU records that the vendor or the collector had no room for.
    GpuRecords = 6,
    /// Launches that fell out of the table of pending ones. Their kernels are unattributed.
    ForgottenLaunches = 7,
    /// Events that could not be written to the file.
    Unwritten = 8,
    /// Polls and entered contexts that met a full buffer. Their launches are still attributed.
    Visits = 9,
    /// Tasks begun while too many were open. Their launches are still attributed.
    TooManyTasks = 10,
    /// Calls from C with a null pointer, and pops without a push.
    Misuses = 11,
}

impl Loss {
    /// Every kind, in the order of their discriminants.
    pub const ALL: &[Self] = &[
        Self::Regions,
        Self::Marks,
        Self::Launches,
        Self::Arguments,
        Self::TooDeep,
        Self::CutTexts,
        Self::GpuRecords,
        Self::ForgottenLaunches,
        Self::Unwritten,
        Self::Visits,
        Self::TooManyTasks,
        Self::Misuses,
    ];

    /// What was lost and why, to follow a count.
    pub const fn description(self) -> &'static str {
        match self {
            Self::Regions => "regions dropped: a thread's buffer was full",
            Self::Marks => "marks and plot points dropped: a thread's buffer was full",
            Self::Launches => "launches dropped: a thread's buffer was full",
            Self::Arguments => "arguments dropped: past the limit, or a thread's buffer was full",
            Self::TooDeep => "regions dropped: nested past the limit",
            Self::CutTexts => "names and texts cut: longer than the limit",
            Self::GpuRecords => "GPU records dropped: they came faster than they were collected",
            Self::ForgottenLaunches => "launches forgotten: too many were waiting for the GPU",
            Self::Unwritten => "events lost: the file could not be written",
            Self::TooManyTasks => "async regions dropped: too many were open at once",
            Self::Misuses => "calls ignored: a null pointer, or a pop without a push",
            Self::Visits => "polls and contexts dropped: a thread's buffer was full",
        }
    }
}

/// A count for each kind of [`Loss`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Losses([u64; Loss::ALL.len()]);

impl Losses {
    /// The kinds that happened, with their counts.
    pub fn iter(&self) -> impl Iterator<Item = (Loss, u64)> {
        Loss::ALL
            .iter()
            .copied()
            .zip(self.0)
            .filter(|&(_, count)| count > 0)
    }

    /// Whether nothing was lost.
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }
}

impl Index<Loss> for Losses {
    type Output = u64;

    fn index(&self, loss: Loss) -> &u64 {
        &self.0[loss as usize]
    }
}

impl IndexMut<Loss> for Losses {
    fn index_mut(&mut self, loss: Loss) -> &mut u64 {
        &mut self.0[loss as usize]
    }
}

impl AddAssign<&Self> for Losses {
    fn add_assign(&mut self, other: &Self) {
        for (loss, count) in other.iter() {
            self[loss] = self[loss].saturating_add(count);
        }
    }
}
