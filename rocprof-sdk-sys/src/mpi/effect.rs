//! What an MPI call has done, in the same terms for every function and family.

use super::{Handle, Object, Status};

/// One thing that a call has done. Nothing is reported of `MPI_PROC_NULL`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Effect {
    /// A message of this size is sent.
    Send(Envelope, u64, Mode),
    /// A message of this size was received. Unless the mode is blocking, that is the buffer's size.
    Receive(Envelope, u64, Mode),
    /// A message of this size is waiting. With a handle, only that handle can receive it.
    Probe(Envelope, u64, Option<Handle>),
    /// The message with this handle is received.
    ReceiveProbed(Handle, Mode),
    /// The rank takes part in a collective, with this many bytes of its own.
    Collective {
        over: Object,
        root: Option<u32>,
        bytes: u64,
        mode: Mode,
    },
    /// The window of the rank `target`, or a file, is read or written.
    Access {
        access: Access,
        object: Object,
        target: Option<u32>,
        bytes: u64,
        is_whole: bool,
    },
    /// A persistent request is started.
    Start(Handle),
    /// A request has ended. If it `was_freed`, it was not a persistent one.
    Finish {
        request: Handle,
        status: Option<Status>,
        was_freed: bool,
    },
    /// A request is freed, whether or not it has ended.
    Free(Handle),
    /// An object is made, by all the ranks of `parent` if it has one. A copy has the same ranks.
    Create {
        new: Object,
        parent: Option<Object>,
        is_copy: bool,
    },
    /// An object is about to be freed. Its ranks meet to do that if it `is_collective`.
    Destroy { object: Object, is_collective: bool },
    /// A poll found what it asked for, and that was neither a request nor a message.
    Ready,
}

/// What a message is matched by.
#[derive(Clone, Copy, Debug)]
pub struct Envelope {
    /// The communicator.
    pub communicator: Object,
    /// The peer's rank in it. `None` for `MPI_ANY_SOURCE`.
    pub rank: Option<u32>,
    /// `None` for `MPI_ANY_TAG`.
    pub tag: Option<u32>,
}

/// When an operation starts and ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Both happen in this call.
    Blocking,
    /// It starts now. Its end is reported if it has a request of its own.
    Started(Option<Handle>),
    /// It starts each time that this request is started.
    Persistent(Handle),
}

/// A transfer in which one rank alone takes part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are MPI's own names")]
pub enum Access {
    Put,
    Get,
    Read,
    Write,
}
