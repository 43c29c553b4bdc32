use std::ops::{AddAssign, Index, IndexMut};

macro_rules! losses {
    ($($(#[$doc:meta])* $loss:ident = $code:literal, $key:literal: $description:literal,)*) => {
        /// A kind of data loss.
        ///
        /// The discriminants are stored in captures.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Loss {
            $($(#[$doc])* $loss = $code,)*
        }

        impl Loss {
            /// Every kind, in the order of their discriminants.
            pub const ALL: &[Self] = &[$(Self::$loss),*];

            /// Its name in JSON, which must stay the same if the variant is renamed.
            #[doc(hidden)]
            pub const fn key(self) -> &'static str {
                match self {
                    $(Self::$loss => $key,)*
                }
            }

            /// What was lost and why, worded to follow a count.
            pub const fn description(self) -> &'static str {
                match self {
                    $(Self::$loss => $description,)*
                }
            }
        }
    };
}

losses! {
    /// Regions dropped because a buffer was full.
    Regions = 0, "regions": "regions dropped: a thread's buffer was full",
    /// Marks and plot points dropped because a buffer was full.
    Marks = 1, "marks": "marks and plot points dropped: a thread's buffer was full",
    /// Launches dropped because a buffer was full. Their kernels are unattributed.
    Launches = 2, "launches": "launches dropped: a thread's buffer was full",
    /// Arguments past the limit, or of a region that began in a full buffer.
    Arguments = 3, "arguments": "arguments dropped: past the limit, or a thread's buffer was full",
    /// Regions nested past the limit.
    TooDeep = 4, "too_deep": "regions dropped: nested past the limit",
    /// Names and text arguments that were cut to the limit.
    CutTexts = 5, "cut_texts": "names and texts cut: longer than the limit",
    /// GPU records that the vendor or the collector had no room for.
    GpuRecords = 6, "gpu_records": "GPU records dropped: they came faster than they were collected",
    /// Launches evicted from the table of pending ones. Their kernels are unattributed.
    ForgottenLaunches = 7, "forgotten_launches":
        "launches forgotten: too many were waiting for the GPU",
    /// Events that could not be written to the file.
    Unwritten = 8, "unwritten": "events lost: the file could not be written",
    /// Polls and contexts dropped because a buffer was full. Their launches are still attributed.
    Visits = 9, "visits": "polls and contexts dropped: a thread's buffer was full",
    /// Tasks begun while too many were open. Their launches are still attributed.
    TooManyTasks = 10, "too_many_tasks": "async regions dropped: too many were open at once",
    /// Calls from C with a null pointer, and pops without a push.
    Misuses = 11, "misuses": "calls ignored: a null pointer, or a pop without a push",
    /// Events of a thread whose buffer could not be allocated.
    NoMemory = 12, "no_memory": "events dropped: there was no memory for a thread's buffer",
    /// Buffers of a dead process that were damaged, or that `rocprof-rs run` could not access.
    Unrecovered = 13, "unrecovered":
        "buffers not recovered after the process died: their last events are missing",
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
