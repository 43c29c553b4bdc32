//! What a function's parameters mean, and what kind of function it is.

use super::{Access, ObjectKind};

macro_rules! parameters {
    ($($(#[$attribute:meta])* $name:ident,)*) => {
        /// The role of a parameter. The table of functions names each parameter by its role.
        #[derive(Clone, Copy, Debug)]
        #[allow(non_camel_case_types, reason = "they are also the wrappers' parameters")]
        pub(super) enum Parameter { $($(#[$attribute])* $name,)* }

        const COUNT: usize = [$(Parameter::$name),*].len();
    };
}

parameters! {
    send, count, counts, datatype, datatypes,
    receive, receive_count, receive_counts, receive_type, receive_types,
    partitions, peer, tag, source, receive_tag, root, comm, win, file,
    /// Points to where a new object's handle goes.
    new,
    /// Points to the handle of what is freed.
    freed,
    /// Points to where a new request's handle goes.
    request,
    /// The same, for a persistent request.
    persistent,
    message,
    /// Points to `len` requests, or to one if there is no such parameter.
    requests,
    len,
    /// Points to one status.
    status,
    /// Points to a status for each request.
    statuses,
    flag, index, done_len, indices, code,
    // The rest are only passed on.
    buffer, displacements, receive_displacements, op, info, offset, group, a, b, c, d, e, f, g,
}

/// Where a function has each parameter.
#[derive(Debug)]
pub(super) struct Positions([u8; COUNT]);

impl Positions {
    pub(super) const fn of(parameters: &[Parameter]) -> Self {
        let (mut positions, mut position) = ([u8::MAX; COUNT], 0);
        while position < parameters.len() {
            positions[parameters[position] as usize] = position as u8;
            position += 1;
        }
        Self(positions)
    }

    /// It is past the last position if the function has no such parameter.
    #[inline]
    pub(super) fn get(&self, parameter: Parameter) -> usize {
        self.0[parameter as usize].into()
    }
}

/// What a function does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Nothing that another call could be matched with.
    Plain,
    Init,
    Abort,
    Send,
    Receive,
    SendReceive,
    Probe,
    ReceiveProbed,
    Start,
    /// It waits for requests, or tests them.
    Complete,
    FreeRequest,
    /// It polls, and a later call acts on what it finds.
    Peek,
    /// It polls for the end of an epoch.
    TestWindow,
    Collective(Size),
    Access(Access),
    CollectiveAccess(Access),
    /// It makes a communicator of some of its parent's ranks.
    Split,
    /// It makes one with no call on all the ranks of a parent.
    Join,
    /// It makes an object that has the ranks of its communicator.
    Copy(ObjectKind),
    Destroy(ObjectKind),
}

/// How a collective's parameters give the size of a rank's own data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Size {
    /// Its `count`, or none.
    Count,
    /// The piece that it sends.
    Gather,
    /// The piece that it receives.
    Scatter,
    /// A piece for each rank.
    ToAll,
    /// The whole of what it reduces.
    ReduceScatter,
    /// A piece for each neighbour.
    ToNeighbours,
}
