use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use rocprof_core::NameStyle;
use rocprof_core::by_address::address;
use rocprof_core::model::{Agent, Dispatch, Kernel, Stream, Transfer};

/// How summaries and exports name and group GPU work. It never changes what was recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct View {
    pub(crate) names: NameStyle,
    rename: bool,
    pub(crate) grouping: Option<Grouping>,
}

/// How GPU work is grouped into a summary's rows or a timeline's tracks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Grouping {
    /// By device and stream. Work with no known stream is grouped by its queue.
    Stream,
    /// Each hardware queue of each device.
    Queue,
    /// Each device.
    Device,
}

impl Grouping {
    /// The stream or the queue that identifies a group.
    #[inline]
    fn group_key(
        self,
        stream: &Option<Arc<Stream>>,
        queue: Option<u64>,
    ) -> (Option<&Arc<Stream>>, Option<u64>) {
        match (self, stream) {
            (Self::Stream, Some(stream)) => (Some(stream), None),
            (Self::Stream | Self::Queue, _) => (None, queue),
            (Self::Device, _) => (None, None),
        }
    }
}

impl View {
    /// Displays kernel names in this style.
    #[must_use]
    pub fn names(self, names: NameStyle) -> Self {
        Self { names, ..self }
    }

    /// Shows each kernel under the name of the innermost region that launched it.
    #[must_use]
    pub fn rename(self, rename: bool) -> Self {
        Self { rename, ..self }
    }

    /// Groups GPU work. By default a summary is not grouped, and a timeline is grouped by stream.
    #[must_use]
    pub fn group_by(self, grouping: Grouping) -> Self {
        let grouping = Some(grouping);
        Self { grouping, ..self }
    }

    /// The name that a dispatch is shown under.
    pub fn name_of(self, dispatch: &Dispatch) -> Cow<'_, str> {
        match self.alias_of(dispatch) {
            Some(alias) => Cow::Borrowed(alias),
            None => self.own_name(&dispatch.kernel),
        }
    }

    /// The name of `kernel` itself, in this view's style.
    #[doc(hidden)]
    pub fn own_name(self, kernel: &Kernel) -> Cow<'_, str> {
        kernel.name(self.names)
    }

    /// The name that is shown in place of the kernel's own.
    #[doc(hidden)]
    #[inline]
    pub fn alias_of(self, dispatch: &Dispatch) -> Option<&str> {
        let region = dispatch.region().filter(|_| self.rename);
        let region = region.and_then(|region| Some(region.path.without_operators()?.name()));
        region.or_else(|| dispatch.given_name())
    }
}

/// Where work ran, at the granularity of a [`Grouping`].
#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub(crate) agent: Arc<Agent>,
    stream: Option<Arc<Stream>>,
    queue: Option<u64>,
}

/// Identifies a location for as long as that location is alive.
pub(crate) type LocationKey = (usize, usize, Option<u64>);

impl Location {
    pub(crate) fn of_dispatch(dispatch: &Dispatch, grouping: Grouping) -> Self {
        Self::new(&dispatch.agent, &dispatch.stream, dispatch.queue, grouping)
    }

    pub(crate) fn of_transfer(transfer: &Transfer, grouping: Grouping) -> Self {
        Self::new(transfer.device(), &transfer.stream, None, grouping)
    }

    /// The key of [`of_dispatch`](Self::of_dispatch), without touching reference counts.
    #[inline]
    pub(crate) fn key_of_dispatch(dispatch: &Dispatch, grouping: Grouping) -> LocationKey {
        let (stream, queue) = grouping.group_key(&dispatch.stream, dispatch.queue);
        (address(&dispatch.agent), stream.map_or(0, address), queue)
    }

    fn new(
        agent: &Arc<Agent>,
        stream: &Option<Arc<Stream>>,
        queue: Option<u64>,
        grouping: Grouping,
    ) -> Self {
        let (stream, queue) = grouping.group_key(stream, queue);
        Self {
            agent: Arc::clone(agent),
            stream: stream.cloned(),
            queue,
        }
    }

    pub(crate) fn key(&self) -> LocationKey {
        let stream = self.stream.as_ref().map_or(0, address);
        (address(&self.agent), stream, self.queue)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.agent.fmt(f)?;
        if let Some(stream) = &self.stream {
            write!(f, " stream {}", stream.id)?;
            match &*stream.name.get() {
                "" => {}
                name => write!(f, " ({name})")?,
            }
        }
        self.queue
            .map_or(Ok(()), |queue| write!(f, " queue {queue}"))
    }
}
