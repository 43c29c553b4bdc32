//! The functions that are wrapped: all that communicate, or make something to communicate over.

use std::ffi::c_int;
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Access::{Get, Put, Read, Write};
use super::ObjectKind::{Communicator, File, Window};
use super::abi::{Word, invoke, item};
use super::call::Form;
use super::library::{address_of, library_with};
use super::parameters::{Kind, Parameter, Positions, Size};
use super::{Call, Mpi};
use crate::{Library, loader};

/// What each call is handed to.
type Observer = fn(Call<'_>) -> c_int;

static OBSERVER: OnceLock<(&Mpi, Observer)> = OnceLock::new();

/// One of MPI's functions, together with its form for large counts.
#[derive(Debug)]
pub struct Function {
    /// Its C name.
    pub name: &'static str,
    /// Its place among [`functions`].
    pub index: usize,
    pub(super) kind: Kind,
    pub(super) positions: Positions,
    /// The addresses of both forms' wrappers.
    wrappers: fn() -> [usize; 2],
    /// Those of the library's own functions.
    originals: [AtomicUsize; 2],
}

impl Function {
    /// Whether it is `MPI_Init` or `MPI_Init_thread`.
    #[inline]
    pub fn initialises(&self) -> bool {
        self.kind == Kind::Init
    }

    /// Whether it returns at once, and may have found nothing.
    #[inline]
    pub fn is_poll(&self) -> bool {
        self.positions.get(Parameter::flag) != usize::from(u8::MAX)
            || self.index == Index::MPI_Testsome as usize
    }
}

/// Every function that is wrapped.
pub fn functions() -> &'static [Function] {
    &FUNCTIONS
}

impl Mpi {
    /// Hands every later call to `observer`, which must make it. Only the first use does anything.
    ///
    /// The caller's code must stay loaded.
    ///
    /// # Errors
    /// If the system forbids the change. Some calls may then be handed over, and some not.
    pub fn intercept(&'static self, observer: Observer) -> io::Result<()> {
        if OBSERVER.set((self, observer)).is_err() {
            return Ok(());
        }
        let mut pairs = Vec::new();
        for function in functions() {
            let forms = ["", "_c"].into_iter().zip(&function.originals);
            for ((suffix, original), wrapper) in forms.zip((function.wrappers)()) {
                let find =
                    |prefix| address_of(self.library, &[prefix, function.name, suffix].concat());
                let Some(address) = find("P") else { continue };
                original.store(address, Relaxed);
                // Most libraries have one function with both names.
                let other = find("").filter(|&other| other != address);
                pairs.extend([address].into_iter().chain(other).map(|it| (it, wrapper)));
            }
        }
        pairs.extend(
            library_with(c"ompi_waitall_f")
                .into_iter()
                .flat_map(empty_calls),
        );
        // SAFETY: each wrapper takes as many words as its function.
        unsafe { loader::replace_functions(&mut pairs) }
    }
}

/// # Safety
/// `words` are the arguments of a call of `function`.
#[inline(never)]
unsafe fn hand_over(function: &'static Function, is_large: bool, words: &mut [Word]) -> c_int {
    let &(mpi, observer) = OBSERVER.get().unwrap_or_else(|| OBSERVER.wait());
    let original = function.originals[usize::from(is_large)].load(Relaxed);
    let form = if is_large { Form::Large } else { Form::Plain };
    // SAFETY: the caller's promise.
    observer(unsafe { Call::new(mpi, function, (original, form), words) })
}

/// Open MPI's Fortran binding answers a call with no requests itself. Its functions are wrapped for
/// that one case. Each takes a pointer to the count, and at most five more.
fn empty_calls(binding: Library) -> impl Iterator<Item = (usize, usize)> {
    const CALLS: [usize; 6] = [
        Index::MPI_Waitall as usize,
        Index::MPI_Waitany as usize,
        Index::MPI_Waitsome as usize,
        Index::MPI_Testall as usize,
        Index::MPI_Testany as usize,
        Index::MPI_Testsome as usize,
    ];
    static ORIGINALS: [AtomicUsize; 6] = [const { AtomicUsize::new(0) }; 6];

    unsafe extern "C-unwind" fn wrapper<const NTH: usize>(
        len: Word,
        a: Word,
        b: Word,
        c: Word,
        d: Word,
        e: Word,
    ) {
        let (&(mpi, observer), original) = (OBSERVER.wait(), ORIGINALS[NTH].load(Relaxed));
        let words = &mut [len, a, b, c, d, e];
        // SAFETY: these are the program's arguments, and any further words are registers that go unread.
        unsafe {
            match item::<c_int>(len, 0) {
                0 => observer(Call::new(
                    mpi,
                    &FUNCTIONS[CALLS[NTH]],
                    (original, Form::Fortran),
                    words,
                )),
                _ => invoke(original, words),
            }
        };
    }

    let wrappers = [
        wrapper::<0> as *const (),
        wrapper::<1> as _,
        wrapper::<2> as _,
        wrapper::<3> as _,
        wrapper::<4> as _,
        wrapper::<5> as _,
    ];
    (0..CALLS.len()).filter_map(move |nth| {
        let name = format!("o{}_f", FUNCTIONS[CALLS[nth]].name.to_ascii_lowercase());
        let address = address_of(binding, &name)?;
        ORIGINALS[nth].store(address, Relaxed);
        Some((address, wrappers[nth].addr()))
    })
}

macro_rules! functions {
    ($($kind:ident $(($detail:expr))? => $group:tt)*) => {
        functions!(@each $(Kind::$kind $(($detail))? => $group)*);
    };
    (@each $($kind:expr => { $($name:ident($($parameter:ident),*);)* })*) => {
        #[allow(non_camel_case_types, reason = "these are MPI's own names")]
        enum Index { $($($name,)*)* }

        static FUNCTIONS: [Function; [$($(Index::$name,)*)*].len()] = [$($({
            unsafe extern "C-unwind" fn wrapper<const IS_LARGE: bool>($($parameter: Word),*) -> c_int {
                // SAFETY: the program calls it in place of that function.
                unsafe { hand_over(&FUNCTIONS[Index::$name as usize], IS_LARGE, &mut [$($parameter),*]) }
            }
            Function {
                name: stringify!($name),
                index: Index::$name as usize,
                kind: $kind,
                positions: Positions::of(&[$(Parameter::$parameter),*]),
                wrappers: || [wrapper::<false> as *const (), wrapper::<true> as _].map(|it| it.addr()),
                originals: [const { AtomicUsize::new(0) }; 2],
            }
        },)*)*];
    };
}

functions! {
    Init => {
        MPI_Init(a, b);
        MPI_Init_thread(a, b, c, d);
    }
    Abort => {
        MPI_Abort(comm, code);
    }
    Send => {
        MPI_Send(buffer, count, datatype, peer, tag, comm);
        MPI_Isend(buffer, count, datatype, peer, tag, comm, request);
        MPI_Send_init(buffer, count, datatype, peer, tag, comm, persistent);
        MPI_Bsend(buffer, count, datatype, peer, tag, comm);
        MPI_Ibsend(buffer, count, datatype, peer, tag, comm, request);
        MPI_Bsend_init(buffer, count, datatype, peer, tag, comm, persistent);
        MPI_Rsend(buffer, count, datatype, peer, tag, comm);
        MPI_Irsend(buffer, count, datatype, peer, tag, comm, request);
        MPI_Rsend_init(buffer, count, datatype, peer, tag, comm, persistent);
        MPI_Ssend(buffer, count, datatype, peer, tag, comm);
        MPI_Issend(buffer, count, datatype, peer, tag, comm, request);
        MPI_Ssend_init(buffer, count, datatype, peer, tag, comm, persistent);
        MPI_Psend_init(buffer, partitions, count, datatype, peer, tag, comm, info, persistent);
    }
    Receive => {
        MPI_Recv(buffer, count, datatype, source, receive_tag, comm, status);
        MPI_Irecv(buffer, count, datatype, source, receive_tag, comm, request);
        MPI_Recv_init(buffer, count, datatype, source, receive_tag, comm, persistent);
        MPI_Precv_init(buffer, partitions, count, datatype, source, receive_tag, comm, info, persistent);
    }
    SendReceive => {
        MPI_Sendrecv(send, count, datatype, peer, tag, receive, receive_count, receive_type, source, receive_tag, comm, status);
        MPI_Isendrecv(send, count, datatype, peer, tag, receive, receive_count, receive_type, source, receive_tag, comm, request);
        MPI_Sendrecv_replace(buffer, count, datatype, peer, tag, source, receive_tag, comm, status);
        MPI_Isendrecv_replace(buffer, count, datatype, peer, tag, source, receive_tag, comm, request);
    }
    Probe => {
        MPI_Probe(source, receive_tag, comm, status);
        MPI_Iprobe(source, receive_tag, comm, flag, status);
        MPI_Mprobe(source, receive_tag, comm, message, status);
        MPI_Improbe(source, receive_tag, comm, flag, message, status);
    }
    ReceiveProbed => {
        MPI_Mrecv(buffer, count, datatype, freed, a);
        MPI_Imrecv(buffer, count, datatype, freed, request);
    }
    Start => {
        MPI_Start(requests);
        MPI_Startall(len, requests);
    }
    Complete => {
        MPI_Wait(requests, status);
        MPI_Waitall(len, requests, statuses);
        MPI_Waitany(len, requests, index, status);
        MPI_Waitsome(len, requests, done_len, indices, statuses);
        MPI_Test(requests, flag, status);
        MPI_Testall(len, requests, flag, statuses);
        MPI_Testany(len, requests, index, flag, status);
        MPI_Testsome(len, requests, done_len, indices, statuses);
    }
    FreeRequest => {
        MPI_Request_free(freed);
    }
    Peek => {
        MPI_Request_get_status(a, flag, b);
        MPI_Parrived(a, b, flag);
    }
    TestWindow => {
        MPI_Win_test(win, flag);
    }
    Collective(Size::Count) => {
        MPI_Barrier(comm);
        MPI_Ibarrier(comm, request);
        MPI_Barrier_init(comm, info, persistent);
        MPI_Bcast(buffer, count, datatype, root, comm);
        MPI_Ibcast(buffer, count, datatype, root, comm, request);
        MPI_Bcast_init(buffer, count, datatype, root, comm, info, persistent);
        MPI_Reduce(send, receive, count, datatype, op, root, comm);
        MPI_Ireduce(send, receive, count, datatype, op, root, comm, request);
        MPI_Reduce_init(send, receive, count, datatype, op, root, comm, info, persistent);
        MPI_Allreduce(send, receive, count, datatype, op, comm);
        MPI_Iallreduce(send, receive, count, datatype, op, comm, request);
        MPI_Allreduce_init(send, receive, count, datatype, op, comm, info, persistent);
        MPI_Scan(send, receive, count, datatype, op, comm);
        MPI_Iscan(send, receive, count, datatype, op, comm, request);
        MPI_Scan_init(send, receive, count, datatype, op, comm, info, persistent);
        MPI_Exscan(send, receive, count, datatype, op, comm);
        MPI_Iexscan(send, receive, count, datatype, op, comm, request);
        MPI_Exscan_init(send, receive, count, datatype, op, comm, info, persistent);
        MPI_Win_fence(a, win);
        MPI_File_set_view(file, offset, a, b, c, info);
        MPI_File_set_size(file, offset);
        MPI_File_preallocate(file, offset);
        MPI_File_set_info(file, info);
        MPI_File_set_atomicity(file, a);
        MPI_File_seek_shared(file, offset, a);
        MPI_File_sync(file);
    }
    Collective(Size::Gather) => {
        MPI_Gather(send, count, datatype, receive, receive_count, receive_type, root, comm);
        MPI_Igather(send, count, datatype, receive, receive_count, receive_type, root, comm, request);
        MPI_Gather_init(send, count, datatype, receive, receive_count, receive_type, root, comm, info, persistent);
        MPI_Gatherv(send, count, datatype, receive, receive_counts, receive_displacements, receive_type, root, comm);
        MPI_Igatherv(send, count, datatype, receive, receive_counts, receive_displacements, receive_type, root, comm, request);
        MPI_Gatherv_init(send, count, datatype, receive, receive_counts, receive_displacements, receive_type, root, comm, info, persistent);
        MPI_Allgather(send, count, datatype, receive, receive_count, receive_type, comm);
        MPI_Iallgather(send, count, datatype, receive, receive_count, receive_type, comm, request);
        MPI_Allgather_init(send, count, datatype, receive, receive_count, receive_type, comm, info, persistent);
        MPI_Allgatherv(send, count, datatype, receive, receive_counts, receive_displacements, receive_type, comm);
        MPI_Iallgatherv(send, count, datatype, receive, receive_counts, receive_displacements, receive_type, comm, request);
        MPI_Allgatherv_init(send, count, datatype, receive, receive_counts, receive_displacements, receive_type, comm, info, persistent);
        MPI_Neighbor_allgather(send, count, datatype, receive, receive_count, receive_type, comm);
        MPI_Ineighbor_allgather(send, count, datatype, receive, receive_count, receive_type, comm, request);
        MPI_Neighbor_allgather_init(send, count, datatype, receive, receive_count, receive_type, comm, info, persistent);
        MPI_Neighbor_allgatherv(send, count, datatype, receive, receive_counts, receive_displacements, receive_type, comm);
        MPI_Ineighbor_allgatherv(send, count, datatype, receive, receive_counts, receive_displacements, receive_type, comm, request);
        MPI_Neighbor_allgatherv_init(send, count, datatype, receive, receive_counts, receive_displacements, receive_type, comm, info, persistent);
    }
    Collective(Size::Scatter) => {
        MPI_Scatter(send, count, datatype, receive, receive_count, receive_type, root, comm);
        MPI_Iscatter(send, count, datatype, receive, receive_count, receive_type, root, comm, request);
        MPI_Scatter_init(send, count, datatype, receive, receive_count, receive_type, root, comm, info, persistent);
        MPI_Scatterv(send, counts, displacements, datatype, receive, receive_count, receive_type, root, comm);
        MPI_Iscatterv(send, counts, displacements, datatype, receive, receive_count, receive_type, root, comm, request);
        MPI_Scatterv_init(send, counts, displacements, datatype, receive, receive_count, receive_type, root, comm, info, persistent);
    }
    Collective(Size::ToAll) => {
        MPI_Alltoall(send, count, datatype, receive, receive_count, receive_type, comm);
        MPI_Ialltoall(send, count, datatype, receive, receive_count, receive_type, comm, request);
        MPI_Alltoall_init(send, count, datatype, receive, receive_count, receive_type, comm, info, persistent);
        MPI_Alltoallv(send, counts, displacements, datatype, receive, receive_counts, receive_displacements, receive_type, comm);
        MPI_Ialltoallv(send, counts, displacements, datatype, receive, receive_counts, receive_displacements, receive_type, comm, request);
        MPI_Alltoallv_init(send, counts, displacements, datatype, receive, receive_counts, receive_displacements, receive_type, comm, info, persistent);
        MPI_Alltoallw(send, counts, displacements, datatypes, receive, receive_counts, receive_displacements, receive_types, comm);
        MPI_Ialltoallw(send, counts, displacements, datatypes, receive, receive_counts, receive_displacements, receive_types, comm, request);
        MPI_Alltoallw_init(send, counts, displacements, datatypes, receive, receive_counts, receive_displacements, receive_types, comm, info, persistent);
    }
    Collective(Size::ReduceScatter) => {
        MPI_Reduce_scatter(send, receive, counts, datatype, op, comm);
        MPI_Ireduce_scatter(send, receive, counts, datatype, op, comm, request);
        MPI_Reduce_scatter_init(send, receive, counts, datatype, op, comm, info, persistent);
        MPI_Reduce_scatter_block(send, receive, count, datatype, op, comm);
        MPI_Ireduce_scatter_block(send, receive, count, datatype, op, comm, request);
        MPI_Reduce_scatter_block_init(send, receive, count, datatype, op, comm, info, persistent);
    }
    Collective(Size::ToNeighbours) => {
        MPI_Neighbor_alltoall(send, count, datatype, receive, receive_count, receive_type, comm);
        MPI_Ineighbor_alltoall(send, count, datatype, receive, receive_count, receive_type, comm, request);
        MPI_Neighbor_alltoall_init(send, count, datatype, receive, receive_count, receive_type, comm, info, persistent);
        MPI_Neighbor_alltoallv(send, counts, displacements, datatype, receive, receive_counts, receive_displacements, receive_type, comm);
        MPI_Ineighbor_alltoallv(send, counts, displacements, datatype, receive, receive_counts, receive_displacements, receive_type, comm, request);
        MPI_Neighbor_alltoallv_init(send, counts, displacements, datatype, receive, receive_counts, receive_displacements, receive_type, comm, info, persistent);
        MPI_Neighbor_alltoallw(send, counts, displacements, datatypes, receive, receive_counts, receive_displacements, receive_types, comm);
        MPI_Ineighbor_alltoallw(send, counts, displacements, datatypes, receive, receive_counts, receive_displacements, receive_types, comm, request);
        MPI_Neighbor_alltoallw_init(send, counts, displacements, datatypes, receive, receive_counts, receive_displacements, receive_types, comm, info, persistent);
    }
    Access(Put) => {
        MPI_Put(buffer, count, datatype, peer, offset, a, b, win);
        MPI_Rput(buffer, count, datatype, peer, offset, a, b, win, request);
        MPI_Accumulate(buffer, count, datatype, peer, offset, a, b, op, win);
        MPI_Raccumulate(buffer, count, datatype, peer, offset, a, b, op, win, request);
    }
    Access(Get) => {
        MPI_Get(buffer, count, datatype, peer, offset, a, b, win);
        MPI_Rget(buffer, count, datatype, peer, offset, a, b, win, request);
        MPI_Get_accumulate(buffer, a, b, receive, c, d, peer, offset, count, datatype, op, win);
        MPI_Rget_accumulate(buffer, a, b, receive, c, d, peer, offset, count, datatype, op, win, request);
        MPI_Fetch_and_op(buffer, receive, datatype, peer, offset, op, win);
        MPI_Compare_and_swap(buffer, a, receive, datatype, peer, offset, win);
    }
    Access(Read) => {
        MPI_File_read(file, buffer, count, datatype, status);
        MPI_File_read_at(file, offset, buffer, count, datatype, status);
        MPI_File_read_shared(file, buffer, count, datatype, status);
        MPI_File_iread(file, buffer, count, datatype, request);
        MPI_File_iread_at(file, offset, buffer, count, datatype, request);
        MPI_File_iread_shared(file, buffer, count, datatype, request);
    }
    Access(Write) => {
        MPI_File_write(file, buffer, count, datatype, status);
        MPI_File_write_at(file, offset, buffer, count, datatype, status);
        MPI_File_write_shared(file, buffer, count, datatype, status);
        MPI_File_iwrite(file, buffer, count, datatype, request);
        MPI_File_iwrite_at(file, offset, buffer, count, datatype, request);
        MPI_File_iwrite_shared(file, buffer, count, datatype, request);
    }
    CollectiveAccess(Read) => {
        MPI_File_read_all(file, buffer, count, datatype, status);
        MPI_File_read_at_all(file, offset, buffer, count, datatype, status);
        MPI_File_read_ordered(file, buffer, count, datatype, status);
        MPI_File_iread_all(file, buffer, count, datatype, request);
        MPI_File_iread_at_all(file, offset, buffer, count, datatype, request);
        MPI_File_read_all_begin(file, buffer, count, datatype);
        MPI_File_read_at_all_begin(file, offset, buffer, count, datatype);
        MPI_File_read_ordered_begin(file, buffer, count, datatype);
    }
    CollectiveAccess(Write) => {
        MPI_File_write_all(file, buffer, count, datatype, status);
        MPI_File_write_at_all(file, offset, buffer, count, datatype, status);
        MPI_File_write_ordered(file, buffer, count, datatype, status);
        MPI_File_iwrite_all(file, buffer, count, datatype, request);
        MPI_File_iwrite_at_all(file, offset, buffer, count, datatype, request);
        MPI_File_write_all_begin(file, buffer, count, datatype);
        MPI_File_write_at_all_begin(file, offset, buffer, count, datatype);
        MPI_File_write_ordered_begin(file, buffer, count, datatype);
    }
    Split => {
        MPI_Comm_split(comm, a, b, new);
        MPI_Comm_split_type(comm, a, b, info, new);
        MPI_Comm_create(comm, group, new);
        MPI_Cart_create(comm, a, b, c, d, new);
        MPI_Cart_sub(comm, a, new);
        MPI_Graph_create(comm, a, b, c, d, new);
        MPI_Dist_graph_create(comm, a, b, c, d, e, info, f, new);
        MPI_Dist_graph_create_adjacent(comm, a, b, c, d, e, f, info, g, new);
        MPI_Intercomm_merge(comm, a, new);
    }
    Join => {
        MPI_Comm_create_group(a, group, b, new);
        MPI_Intercomm_create(a, b, c, d, e, new);
    }
    Copy(Communicator) => {
        MPI_Comm_dup(comm, new);
        MPI_Comm_dup_with_info(comm, info, new);
        MPI_Comm_idup(comm, new, request);
        MPI_Comm_idup_with_info(comm, info, new, request);
    }
    Copy(Window) => {
        MPI_Win_create(buffer, a, b, info, comm, new);
        MPI_Win_create_dynamic(info, comm, new);
        MPI_Win_allocate(a, b, info, comm, buffer, new);
        MPI_Win_allocate_shared(a, b, info, comm, buffer, new);
    }
    Copy(File) => {
        MPI_File_open(comm, a, b, info, new);
    }
    Destroy(Communicator) => {
        MPI_Comm_free(freed);
        MPI_Comm_disconnect(freed);
    }
    Destroy(Window) => {
        MPI_Win_free(freed);
    }
    Destroy(File) => {
        MPI_File_close(freed);
    }
    Plain => {
        MPI_Finalize();
        MPI_Cancel(a);
        MPI_Buffer_detach(a, b);
        MPI_Pready(a, b);
        MPI_Pready_list(a, b, c);
        MPI_Pready_range(a, b, c);
        MPI_Comm_spawn(a, b, c, info, root, comm, d, e);
        MPI_Comm_spawn_multiple(a, b, c, d, info, root, comm, e, f);
        MPI_Comm_accept(a, info, root, comm, b);
        MPI_Comm_connect(a, info, root, comm, b);
        MPI_Win_lock(a, peer, b, win);
        MPI_Win_lock_all(a, win);
        MPI_Win_unlock(peer, win);
        MPI_Win_unlock_all(win);
        MPI_Win_flush(peer, win);
        MPI_Win_flush_all(win);
        MPI_Win_flush_local(peer, win);
        MPI_Win_flush_local_all(win);
        MPI_Win_sync(win);
        MPI_Win_post(group, a, win);
        MPI_Win_start(group, a, win);
        MPI_Win_complete(win);
        MPI_Win_wait(win);
        MPI_File_delete(a, info);
        MPI_File_seek(file, offset, a);
        MPI_File_get_size(file, a);
        MPI_File_get_position_shared(file, a);
        MPI_File_read_all_end(file, buffer, a);
        MPI_File_read_at_all_end(file, buffer, a);
        MPI_File_read_ordered_end(file, buffer, a);
        MPI_File_write_all_end(file, buffer, a);
        MPI_File_write_at_all_end(file, buffer, a);
        MPI_File_write_ordered_end(file, buffer, a);
    }
}
