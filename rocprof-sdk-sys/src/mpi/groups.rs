//! Which ranks a communicator, a window or a file has.

use std::ffi::c_int;
use std::sync::Arc;

use super::Mpi;
use super::abi::{self, Handle, Object, ObjectKind, SUCCESS, Word, out};
use super::library::{address, ask};

/// The processes of an [`Object`], as ranks of `MPI_COMM_WORLD`. A spawned one has a negative rank.
#[derive(Clone, Debug)]
pub struct Members {
    /// Those that its own ranks stand for in a call. In an intercommunicator, the remote group.
    pub peers: Arc<[i32]>,
    /// An intercommunicator's local group. Otherwise it is empty.
    pub others: Arc<[i32]>,
}

impl Mpi {
    /// Call it only with what an [`Effect`](super::Effect) names, while that is being reported.
    pub fn members(&self, Object { kind, handle }: Object) -> Option<Members> {
        let queries = &self.queries;
        // SAFETY: MPI has just accepted the handle, and each of these gives the group of its type.
        unsafe {
            let own = match kind {
                ObjectKind::Communicator => queries.group,
                ObjectKind::Window => queries.window_group,
                ObjectKind::File => address(self.library, c"PMPI_File_get_group")?,
            };
            let own = self.world_ranks(own, handle)?;
            Some(
                match kind == ObjectKind::Communicator && self.is_inter(handle) {
                    true => Members {
                        peers: self.world_ranks(queries.remote_group, handle)?,
                        others: own,
                    },
                    false => Members {
                        peers: own,
                        others: Arc::default(),
                    },
                },
            )
        }
    }

    /// # Safety
    /// `group_of` gives the group of `handle`.
    unsafe fn world_ranks(&self, group_of: usize, handle: Handle) -> Option<Arc<[i32]>> {
        // SAFETY: the caller's promise, and both lists are as long as the group.
        unsafe {
            let world = Group::new(self, self.queries.group, self.world)?;
            let group = Group::new(self, group_of, handle)?;
            let len = ask(self.queries.group_size, &[group.handle])?;
            let mut own: Vec<_> = (0..len as c_int).collect();
            let mut ranks = own.clone();
            // Translating can take time in the square of the size.
            let is_done = group.handle == world.handle || {
                let (own, ranks) = (out(&mut own[..]), out(&mut ranks[..]));
                let words = [group.handle, len as Word, own, world.handle, ranks];
                abi::invoke(self.queries.translate_ranks, &words) == SUCCESS
            };
            is_done.then(|| ranks.into())
        }
    }

    /// # Safety
    /// The communicator is valid.
    pub(super) unsafe fn is_inter(&self, communicator: Handle) -> bool {
        // SAFETY: the caller's promise.
        unsafe { ask(self.queries.is_inter, &[communicator.0]) }.is_some_and(|flag| flag != 0)
    }

    /// How many ranks an all-to-all sends to.
    ///
    /// # Safety
    /// The communicator is valid.
    pub(super) unsafe fn peer_count(&self, communicator: Handle) -> Option<u32> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.is_inter(communicator) {
                true => ask(self.queries.remote_size, &[communicator.0]),
                false => ask(self.queries.size, &[communicator.0]),
            }
        }
    }

    /// How many ranks a neighbourhood collective sends to.
    ///
    /// # Safety
    /// The communicator is valid, and has a topology.
    pub(super) unsafe fn neighbour_count(&self, Handle(communicator): Handle) -> Option<u32> {
        let (queries, [grid, graph]) = (&self.queries, self.family.topologies());
        // SAFETY: the caller's promise, and each function is the one for that topology.
        unsafe {
            match ask(queries.topology, &[communicator])? as c_int {
                topology if topology == grid => Some(2 * ask(queries.dimensions, &[communicator])?),
                topology if topology == graph => {
                    let rank = ask(queries.rank, &[communicator])?;
                    ask(queries.graph_neighbours, &[communicator, rank as Word])
                }
                _ => {
                    let (mut sources, mut destinations) = (0_u32, 0_u32);
                    let words = [communicator, out(&mut sources), out(&mut destinations)];
                    ask(queries.distributed_neighbours, &words).map(|_| destinations)
                }
            }
        }
    }
}

/// A group, which is freed when this is dropped.
struct Group<'a> {
    mpi: &'a Mpi,
    handle: Word,
}

impl<'a> Group<'a> {
    /// # Safety
    /// `group_of` gives the group of `object`.
    unsafe fn new(mpi: &'a Mpi, group_of: usize, object: Handle) -> Option<Self> {
        // MPICH's shorter handle goes in the low half.
        let mut handle: Word = 0;
        // SAFETY: the caller's promise.
        let code = unsafe { abi::invoke(group_of, &[object.0, out(&mut handle)]) };
        (code == SUCCESS).then(|| Self { mpi, handle })
    }
}

impl Drop for Group<'_> {
    fn drop(&mut self) {
        // SAFETY: the group is valid, and is this value's alone.
        unsafe { abi::invoke(self.mpi.queries.free_group, &[out(&mut self.handle)]) };
    }
}
