//! What an MPI call sent, received or took part in.

/// One rank's part in a message, a collective, a one-sided transfer or a file access.
///
/// A send and its receive have the same `communicator`, `tag` and `sequence`. All the calls of one
/// collective have the same `communicator` and `sequence`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// What the rank did.
    pub kind: MessageKind,
    /// Which part of that the call did.
    pub stage: Stage,
    /// Names the communicator, window or file alike on all of its ranks. `MPI_COMM_WORLD` is 0.
    pub communicator: u32,
    /// The other rank, or a collective's root, as a rank of `MPI_COMM_WORLD`.
    pub peer: Option<u32>,
    /// Its tag.
    pub tag: Option<u32>,
    /// How many ranks take part in a collective. 0 for other kinds.
    pub ranks: u32,
    /// Numbers it from 1, in the order in which MPI matches its like. 0 if it has no number.
    pub sequence: u64,
    /// Its size. At the start of a receive, that of the buffer.
    pub bytes: u64,
}

/// What a rank does in a [`Message`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MessageKind {
    /// It sends to the peer.
    Send,
    /// It receives from the peer.
    Receive,
    /// It finds a message from the peer, which a later call receives.
    Probe,
    /// It takes part in a collective.
    Collective,
    /// It writes to the peer's window.
    Put,
    /// It reads from the peer's window.
    Get,
    /// It reads from a file.
    Read,
    /// It writes to a file.
    Write,
}

/// The part of an operation that one call does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// All of it.
    Whole,
    /// The start, as in `MPI_Irecv`.
    Start,
    /// The end, as in `MPI_Wait`.
    Finish,
}

impl Message {
    /// The name of the mark that counts the polls which have no region of their own.
    #[doc(hidden)]
    pub const POLLS: &str = "MPI polls";
    /// That mark's arguments: the function's name, and the count.
    #[doc(hidden)]
    pub const POLL_ARGUMENTS: [&str; 2] = ["call", "count"];

    /// A whole one, with no peer, tag or number.
    #[doc(hidden)]
    #[inline]
    pub fn new(kind: MessageKind, communicator: u32, bytes: u64) -> Self {
        Self {
            kind,
            stage: Stage::Whole,
            communicator,
            peer: None,
            tag: None,
            ranks: 0,
            sequence: 0,
            bytes,
        }
    }

    /// Its `bytes` in the one call that they count for, and 0 in any other. That is the call that
    /// finishes a receive, and the call that starts anything else.
    #[inline]
    pub fn counted_bytes(&self) -> u64 {
        match (self.kind, self.stage) {
            (MessageKind::Probe, _) | (MessageKind::Receive, Stage::Start) => 0,
            (MessageKind::Receive, _) | (_, Stage::Whole | Stage::Start) => self.bytes,
            (_, Stage::Finish) => 0,
        }
    }
}

impl MessageKind {
    /// Each, at the index of its number.
    #[doc(hidden)]
    pub const ALL: [Self; 8] = [
        Self::Send,
        Self::Receive,
        Self::Probe,
        Self::Collective,
        Self::Put,
        Self::Get,
        Self::Read,
        Self::Write,
    ];
}

impl Stage {
    /// Each, at the index of its number.
    #[doc(hidden)]
    pub const ALL: [Self; 3] = [Self::Whole, Self::Start, Self::Finish];
}
