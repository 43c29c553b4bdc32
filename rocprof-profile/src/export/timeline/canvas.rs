//! The format-independent types that a timeline is drawn with.

use rocprof_core::model::{Timestamp, Value};
use rocprof_core::{Error, Interner, id};

/// A trace format. Events come in any order of time, but simultaneous ones in nesting order.
pub(crate) trait Canvas {
    /// Whether viewers nest slices that start together by their lengths, whatever their order.
    const NESTS_BY_LENGTH: bool = false;

    /// Introduces a track, or gives it a new name.
    fn describe(&mut self, track: Track, track_kind: TrackKind, name: &str);

    fn draw(&mut self, event: &TrackEvent<'_>, names: &Names);

    /// Writes the buffer out if it is full.
    fn drain(&mut self) -> Result<(), Error>;

    fn finish(self) -> Result<(), Error>;
}

/// A row of the timeline. Its numbers are unique within the trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Track {
    pub(crate) id: u32,
    pub(crate) pid: u32,
    /// The thread's, or 0 if the track is not a thread's own.
    pub(crate) tid: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum TrackKind {
    Process,
    Thread,
    /// Slices that are not a thread's regions.
    Lane {
        parent: Track,
    },
    /// A plot.
    Series {
        parent: Track,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct TrackEvent<'a> {
    pub(crate) track: Track,
    pub(crate) shape: Shape,
    pub(crate) name: Name,
    /// Regions have none, to stay small.
    pub(crate) category: Option<Name>,
    pub(crate) details: &'a [(Name, Detail)],
    pub(crate) flow: Flow,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    Slice(Timestamp, Timestamp),
    Begin(Timestamp),
    End(Timestamp),
    Instant(Timestamp),
    Point(Timestamp, f64),
}

impl Shape {
    /// The same shape, `nanos` later.
    #[inline]
    pub(super) fn shifted(self, nanos: i64) -> Self {
        let at = |time: Timestamp| Timestamp::from_nanos(time.nanos().saturating_add_signed(nanos));
        match self {
            Self::Slice(start, end) => Self::Slice(at(start), at(end)),
            Self::Begin(time) => Self::Begin(at(time)),
            Self::End(time) => Self::End(at(time)),
            Self::Instant(time) => Self::Instant(at(time)),
            Self::Point(time, value) => Self::Point(at(time), value),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Detail {
    Value(Value),
    /// Interned text.
    Name(Name),
    Size([u64; 3]),
}

/// One end of the arrows from a launch to the pieces of work that it caused, or of a message's.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Flow {
    None,
    From { launch: u64, pieces: u32 },
    To { launch: u64, piece: u32 },
    Sent { message: u64 },
    Received { message: u64 },
}

impl Flow {
    /// A piece's number fits in this many bits.
    pub(crate) const PIECE_BITS: u32 = 20;

    /// An id for each arrow, since viewers chain the events that share an id.
    #[inline]
    pub(crate) fn ids(self) -> impl Iterator<Item = u64> {
        let (first, offsets) = match self {
            Self::None => (0, 0..0),
            Self::From { launch, pieces } => (launch << Self::PIECE_BITS, 0..pieces),
            Self::To { launch, piece } => (launch << Self::PIECE_BITS, piece..piece + 1),
            Self::Sent { message } | Self::Received { message } => (message, 0..1),
        };
        offsets.map(move |offset| first | u64::from(offset))
    }
}

id! {
    /// An interned text in [`Names`].
    pub(crate) struct Name;
}

macro_rules! words {
    ($($name:ident = $text:literal,)*) => {
        /// Fixed texts, interned in advance so that they need no look-up.
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum Word { $($name),* }

        const WORDS: &[&str] = &[$($text),*];
    };
}

words! {
    Address = "address",
    Agent = "agent",
    Api = "api",
    Busy = "busy_ns",
    Bytes = "bytes",
    CapturedIn = "captured_in",
    Copy = "copy",
    CopyLaunch = "copy launch",
    Correlation = "correlation",
    Counter = "counter",
    Destination = "destination",
    Dispatch = "dispatch",
    Graph = "graph",
    GraphLaunch = "graph launch",
    GraphNode = "graph_node",
    Grid = "grid",
    Kernel = "kernel",
    KernelLaunch = "kernel launch",
    Launch = "launch",
    Mark = "mark",
    Memory = "memory",
    Message = "message",
    Note = "note",
    Outcome = "outcome",
    Peer = "peer",
    Plot = "plot",
    Queue = "queue",
    Receive = "receive",
    Region = "region",
    ScratchBytes = "scratch_bytes",
    Send = "send",
    SharedBytes = "shared_bytes",
    Source = "source",
    Stream = "stream",
    Tag = "tag",
    Task = "task",
    Unattributed = "unattributed",
    UnfinishedLaunch = "unfinished launch",
    VectorRegisters = "vector_registers",
    Visit = "visit",
    Work = "work",
    Workgroup = "workgroup",
}

impl From<Word> for Name {
    fn from(word: Word) -> Self {
        Self(word as u32)
    }
}

#[derive(Debug)]
pub(crate) struct Names(Interner<Name, Box<str>>);

impl Default for Names {
    fn default() -> Self {
        let mut names = Self(Interner::default());
        WORDS.iter().for_each(|word| _ = names.get(word));
        names
    }
}

impl Names {
    #[inline]
    pub(crate) fn get(&mut self, text: &str) -> Name {
        self.0.intern_text(text, || ())
    }

    pub(crate) fn text(&self, name: Name) -> &str {
        self.0.key(name)
    }
}
