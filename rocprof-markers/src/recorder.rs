//! What takes the markers that the inlined fast path cannot, and the values that it hands back.

use std::num::NonZeroU64;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::argument::Argument;
use crate::clock::{Source, Ticks};
use crate::site::{Name, Site};
use crate::table::{RemoteContext, TaskWords};

/// What a guard closes its frame with: the frame's serial, which its thread never uses again.
pub type Token = NonZeroU64;

/// The slow path of every marker. Each method works on the calling thread's frames.
pub trait Recorder: Sync {
    /// Opens a region. `None` if it is not recorded.
    fn open(&self, name: Name<'_>, arguments: &[Argument<'_>]) -> Option<Token>;
    /// Closes any frame.
    fn close(&self, token: Token);
    /// Records a mark.
    fn mark(&self, name: Name<'_>, arguments: &[Argument<'_>]);
    /// Records a point of a series.
    fn plot(&self, name: Name<'_>, value: f64);
    /// Counts a call that had to be ignored.
    fn count_misuse(&self);
    /// Begins a region that belongs to no thread.
    fn begin_task(&self, name: Name<'_>, arguments: &[Argument<'_>]) -> Option<TaskId>;
    /// Opens a frame in a task. Also returns when it opened.
    fn enter_task(&self, task: &TaskId, name: Name<'_>) -> Option<(Token, Ticks)>;
    /// Ends a task, which threads were in for `busy_ticks`.
    fn end_task(&self, task: &TaskId, busy_ticks: i64);
    /// Copies the open frames.
    fn context(&'static self) -> ContextSnapshot;
    /// Opens the frames of `context`, which hide the thread's own. One token closes them all.
    fn enter_context(&self, context: &ContextSnapshot) -> Option<Token>;
}

/// Which task, in which profile.
#[derive(Debug)]
pub struct TaskId {
    /// The profile's number, from 1.
    pub epoch: u64,
    /// The number of the thread that began it.
    pub thread: u32,
    /// Its serial on that thread.
    pub serial: u64,
    /// False if its begin was dropped. It can still be entered, so its launches stay its own.
    pub is_written: bool,
    /// The profile's clock.
    pub clock: Source,
}

impl TaskId {
    /// C programs and other instances of the library hold a task in this form.
    pub fn to_words(&self) -> TaskWords {
        let flags = u64::from(self.is_written) | u64::from(self.clock == Source::Boot) << 1;
        [self.epoch, self.serial, self.thread.into(), flags]
    }

    /// The inverse of [`to_words`](Self::to_words).
    pub fn from_words([epoch, serial, thread, flags]: TaskWords) -> Option<Self> {
        (epoch != 0).then_some(Self {
            epoch,
            thread: thread.try_into().ok()?,
            serial,
            is_written: flags & 1 != 0,
            clock: match flags & 2 {
                0 => Source::Counter,
                _ => Source::Boot,
            },
        })
    }
}

/// A copy of a thread's open regions, which another thread can enter.
#[derive(Clone, Debug, Default)]
pub struct ContextSnapshot {
    epoch: u64,
    /// Outermost first.
    frames: SmallVec<[StoredFrame; 16]>,
    /// The frames' run-time names, end to end.
    names: SmallVec<[u8; 256]>,
    /// Where another instance records, this stands for all the above.
    pub(crate) remote: Option<Arc<RemoteContext>>,
}

/// One region of a [`ContextSnapshot`].
#[derive(Clone, Copy, Debug)]
pub struct ContextFrame<'a> {
    /// What it is called.
    pub name: Name<'a>,
    /// The number of the thread that opened it.
    pub thread: u32,
    /// Its serial on that thread.
    pub serial: u64,
}

#[derive(Clone, Debug)]
struct StoredFrame {
    site: Option<&'static Site>,
    serial: u64,
    thread: u32,
    name_len: u32,
}

impl ContextSnapshot {
    /// Copies `frames`, outermost first, of the profile `epoch`.
    pub fn new<'a>(epoch: u64, frames: impl IntoIterator<Item = ContextFrame<'a>>) -> Self {
        let mut snapshot = Self {
            epoch,
            ..Self::default()
        };
        for frame in frames {
            let (site, text) = frame.name.split();
            snapshot.frames.push(StoredFrame {
                site,
                serial: frame.serial,
                thread: frame.thread,
                name_len: text.len() as u32,
            });
            snapshot.names.extend_from_slice(text.as_bytes());
        }
        snapshot
    }

    pub(crate) fn remote(context: RemoteContext) -> Self {
        Self {
            remote: Some(Arc::new(context)),
            ..Self::default()
        }
    }

    /// The profile that it was taken in.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Whether any of its regions has a name that passes `test`.
    pub fn has_name(&self, test: impl Fn(&str) -> bool) -> bool {
        self.frames().any(|frame| test(&frame.name.resolve()))
    }

    /// Its regions, outermost first.
    pub fn frames(&self) -> impl Iterator<Item = ContextFrame<'_>> {
        let mut names = &self.names[..];
        self.frames.iter().map(move |frame| {
            let text = names.split_off(..frame.name_len as usize);
            let text = text.and_then(|text| str::from_utf8(text).ok());
            ContextFrame {
                name: Name::join(frame.site, text.unwrap_or_default()),
                thread: frame.thread,
                serial: frame.serial,
            }
        })
    }
}
