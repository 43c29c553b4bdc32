//! How many bytes a call's counts and datatypes stand for.
//!
//! Asking about a datatype that MPI has not checked could abort the job. So a parameter is read only
//! on the ranks on which the standard gives it a meaning, and a datatype only if its count is not 0.

use std::ffi::c_int;

use super::Call;
use super::abi::{self, SUCCESS, Word, item, out};
use super::call::Form;
use super::library::ask;
use super::parameters::{Parameter as P, Size};

/// The parameters for one direction: a count or a list of them, and a datatype or a list of them.
type Side = [P; 4];

const SENT: Side = [P::count, P::counts, P::datatype, P::datatypes];
const RECEIVED: Side = [
    P::receive_count,
    P::receive_counts,
    P::receive_type,
    P::receive_types,
];

/// Each of these may be called only once the call has succeeded.
impl Call<'_> {
    /// A function with a datatype and no count, such as `MPI_Fetch_and_op`, moves one item.
    #[inline(always)]
    pub(super) unsafe fn bytes(&self, count: P, datatype: P) -> u64 {
        let partitions = self.int(P::partitions);
        let count = match self.word(count) {
            Some(count) if self.form == Form::Large || partitions.is_some() => count as i64,
            Some(count) => (count as c_int).into(),
            None => 1,
        };
        let count = count.saturating_mul(partitions.unwrap_or(1).into());
        // SAFETY: the call has succeeded.
        (self.word(datatype)).map_or(0, |datatype| unsafe { self.size_of(count, datatype) })
    }

    /// The size of this rank's own data in a collective.
    #[inline]
    pub(super) unsafe fn own_bytes(&self, size: Size) -> u64 {
        // SAFETY: the call has succeeded.
        unsafe {
            match size {
                // The root's group of an intercommunicator passes no data of its own.
                _ if self.int(P::root).is_some_and(|root| root < 0) => 0,
                Size::Count => self.bytes(P::count, P::datatype),
                _ => self.own_pieces(size).unwrap_or(0),
            }
        }
    }

    unsafe fn own_pieces(&self, size: Size) -> Option<u64> {
        let (mpi, communicator) = (self.mpi, self.object()?.handle);
        let is_in_place = |buffer| self.word(buffer) == Some(mpi.family.in_place());
        // SAFETY: the call has succeeded, and these are the sides and the pieces that MPI has used.
        unsafe {
            let own = || ask(mpi.queries.rank, &[communicator.0]).map(|rank| rank..rank + 1);
            let (side, pieces) = match size {
                Size::Gather if is_in_place(P::send) => (RECEIVED, own()?),
                Size::Gather | Size::Count => (SENT, 0..1),
                Size::Scatter if is_in_place(P::receive) => (SENT, own()?),
                Size::Scatter => (RECEIVED, 0..1),
                Size::ToAll if is_in_place(P::send) => (RECEIVED, 0..mpi.peer_count(communicator)?),
                Size::ToAll => (SENT, 0..mpi.peer_count(communicator)?),
                Size::ReduceScatter => (SENT, 0..ask(mpi.queries.size, &[communicator.0])?),
                Size::ToNeighbours => (SENT, 0..mpi.neighbour_count(communicator)?),
            };
            let [count, counts, datatype, datatypes] = side;
            let Some(counts) = self.word(counts) else {
                return Some(
                    self.bytes(count, datatype)
                        .saturating_mul(pieces.len() as u64),
                );
            };
            let count = |piece: u32| match self.form == Form::Large {
                true => item::<i64>(counts, piece as usize),
                false => item::<c_int>(counts, piece as usize).into(),
            };
            Some(match self.word(datatypes) {
                Some(datatypes) => {
                    let datatype = |piece| mpi.family.handle_at(datatypes, piece as usize).0;
                    let sizes = pieces.map(|piece| self.size_of(count(piece), datatype(piece)));
                    sizes.fold(0, u64::saturating_add)
                }
                None => self.size_of(
                    pieces.map(count).fold(0, i64::saturating_add),
                    self.word(datatype)?,
                ),
            })
        }
    }

    #[inline(always)]
    unsafe fn size_of(&self, count: i64, datatype: Word) -> u64 {
        let mut size = 0_i64;
        // SAFETY: MPI has used the datatype, as the count is not 0.
        let is_known = count > 0
            && unsafe { abi::invoke(self.mpi.queries.type_size, &[datatype, out(&mut size)]) }
                == SUCCESS;
        let bytes = count.saturating_mul(size).try_into().ok();
        bytes.filter(|_| is_known).unwrap_or(0)
    }
}
