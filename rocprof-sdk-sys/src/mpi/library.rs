//! Finds the process's MPI, and asks it about itself.

use std::ffi::{CStr, CString, c_int};
use std::path::PathBuf;
use std::sync::OnceLock;

use super::abi::{self, Family, Handle, Object, ObjectKind, SUCCESS, Word, out};
use crate::library::{file_of, global_symbol};
use crate::{Library, loader};

/// Only an MPI library defines it. A tool or a Fortran binding calls it.
const WITNESS: &CStr = c"PMPI_Comm_rank";
/// What the version of each MPI with MPICH's ABI contains.
const MPICH_FAMILY: [&str; 3] = ["MPICH", "MVAPICH", "Intel(R) MPI"];
/// More than any `MPI_MAX_LIBRARY_VERSION_STRING`.
const VERSION_LEN: usize = 1 << 16;

static FOUND: OnceLock<Mpi> = OnceLock::new();

/// What [`Mpi::find`] finds.
#[derive(Debug)]
pub enum Search {
    /// No MPI is loaded.
    Absent,
    /// The library in this file has an ABI that is not known here.
    Unknown(PathBuf),
    /// Open MPI, or one of the MPICH family.
    Found(&'static Mpi),
}

/// The process's MPI library.
#[derive(Debug)]
pub struct Mpi {
    pub(super) library: Library,
    pub(super) family: Family,
    pub(super) world: Handle,
    pub(super) null_communicator: Handle,
    /// The one request that Open MPI hands out for whatever is complete already.
    empty_request: Option<Handle>,
    pub(super) queries: Queries,
}

macro_rules! queries {
    ($($field:ident = $name:literal,)*) => {
        /// The addresses of functions that involve no other rank.
        #[derive(Debug)]
        pub(super) struct Queries { $(pub(super) $field: usize,)* }

        impl Queries {
            fn of(library: Library) -> Option<Self> {
                Some(Self { $($field: address(library, $name)?,)* })
            }
        }
    };
}

queries! {
    initialized = c"PMPI_Initialized",
    finalized = c"PMPI_Finalized",
    thread_level = c"PMPI_Query_thread",
    error_class = c"PMPI_Error_class",
    type_size = c"PMPI_Type_size_x",
    rank = c"PMPI_Comm_rank",
    size = c"PMPI_Comm_size",
    remote_size = c"PMPI_Comm_remote_size",
    is_inter = c"PMPI_Comm_test_inter",
    group = c"PMPI_Comm_group",
    remote_group = c"PMPI_Comm_remote_group",
    window_group = c"PMPI_Win_get_group",
    group_size = c"PMPI_Group_size",
    translate_ranks = c"PMPI_Group_translate_ranks",
    free_group = c"PMPI_Group_free",
    topology = c"PMPI_Topo_test",
    dimensions = c"PMPI_Cartdim_get",
    graph_neighbours = c"PMPI_Graph_neighbors_count",
    distributed_neighbours = c"PMPI_Dist_graph_neighbors_count",
}

impl Mpi {
    /// Looks among the libraries that are loaded, and loads none.
    pub fn find() -> Search {
        if let Some(found) = FOUND.get() {
            return Search::Found(found);
        }
        let Some(library) = library_with(WITNESS) else {
            return Search::Absent;
        };
        match Self::identify(library) {
            Some(mpi) => Search::Found(FOUND.get_or_init(|| mpi)),
            None => Search::Unknown(library.path().unwrap_or_default()),
        }
    }

    fn identify(library: Library) -> Option<Self> {
        let queries = Queries::of(library).filter(|_| !has_standard_abi(library))?;
        // An executable has its own copies of the objects that it names, and the library uses those.
        let object = |name| {
            let found = library
                .symbol(name)
                .map(|own| global_symbol(name).unwrap_or(own));
            found.map(|address| Handle(address.as_ptr().expose_provenance()))
        };
        let (family, world, null_communicator) = match object(c"ompi_mpi_comm_world") {
            Some(world) => (Family::OpenMpi, world, object(c"ompi_mpi_comm_null")?),
            None if is_like_mpich(library) => (
                Family::Mpich,
                abi::MPICH_WORLD,
                abi::MPICH_NULL_COMMUNICATOR,
            ),
            None => return None,
        };
        Some(Self {
            library,
            family,
            world,
            null_communicator,
            empty_request: object(c"ompi_request_empty"),
            queries,
        })
    }

    /// `MPI_COMM_WORLD`.
    #[inline]
    pub fn world(&self) -> Object {
        Object {
            kind: ObjectKind::Communicator,
            handle: self.world,
        }
    }

    /// This process's rank and the job's size, between `MPI_Init` and `MPI_Finalize`.
    pub fn rank_and_size(&self) -> Option<(u32, u32)> {
        let (queries, world) = (&self.queries, self.world.0);
        // SAFETY: the first two may be called at any time, and the others once they allow it.
        unsafe {
            if ask(queries.initialized, &[])? == 0 || ask(queries.finalized, &[])? != 0 {
                return None;
            }
            ask(queries.rank, &[world]).zip(ask(queries.size, &[world]))
        }
    }

    /// Whether MPI has been initialised at a level below `MPI_THREAD_MULTIPLE`.
    pub(super) fn has_one_call_at_a_time(&self) -> bool {
        const MULTIPLE: u32 = 3;
        // SAFETY: any thread may ask, once MPI is initialised.
        let level =
            (self.rank_and_size()).and_then(|_| unsafe { ask(self.queries.thread_level, &[]) });
        level.is_some_and(|level| level < MULTIPLE)
    }

    /// Whether it is one that many operations share, as they were complete when they were started.
    #[inline]
    pub(super) fn is_complete_already(&self, request: Handle) -> bool {
        const BUILT_IN: Word = 1;
        match self.family {
            Family::OpenMpi => Some(request) == self.empty_request,
            Family::Mpich => request.0 >> 30 == BUILT_IN,
        }
    }

    /// Whether an error code says that a message was received, but did not fit.
    pub(super) fn is_truncation(&self, code: c_int) -> bool {
        // SAFETY: the code is one that MPI returned.
        let class = unsafe { ask(self.queries.error_class, &[code as Word]) };
        class == Some(self.family.truncation_class() as u32)
    }
}

/// The loaded library of MPI's that defines `symbol`.
pub(super) fn library_with(symbol: &CStr) -> Option<Library> {
    let is_named_mpi = |file: &PathBuf| {
        (file.file_name()).is_some_and(|name| name.as_encoded_bytes().starts_with(b"libmpi"))
    };
    let load = |file: &PathBuf| Library::loaded(file.to_str()?);
    // Python loads its extensions' libraries out of the global scope.
    let address = global_symbol(symbol).or_else(|| {
        let mut files = loader::loaded_files().into_iter().filter(is_named_mpi);
        files.find_map(|file| load(&file)?.symbol(symbol))
    });
    load(&file_of(address?.as_ptr())?)
}

/// Calls a function whose last parameter receives an `int`. `None` if it fails or that is negative.
///
/// # Safety
/// `words` are valid as its other arguments.
pub(super) unsafe fn ask(function: usize, words: &[Word]) -> Option<u32> {
    let mut answer: c_int = -1;
    // SAFETY: the caller's promise.
    let code = unsafe { abi::invoke(function, &with_last(words, out(&mut answer))) };
    answer.try_into().ok().filter(|_| code == SUCCESS)
}

pub(super) fn with_last(words: &[Word], last: Word) -> smallvec::SmallVec<[Word; 4]> {
    words.iter().copied().chain([last]).collect()
}

pub(super) fn address(library: Library, name: &CStr) -> Option<usize> {
    Some(library.symbol(name)?.as_ptr().expose_provenance())
}

pub(super) fn address_of(library: Library, name: &str) -> Option<usize> {
    address(library, &CString::new(name).ok()?)
}

/// Both families can be built with MPI 5's own ABI, which is neither's.
fn has_standard_abi(library: Library) -> bool {
    let mut minor: c_int = 0;
    address(library, c"PMPI_Abi_get_version").is_some_and(|function| {
        // SAFETY: it takes two pointers to an `int`, at any time. Both are -1 with another ABI.
        unsafe { ask(function, &[out(&mut minor)]) }.is_some()
    })
}

fn is_like_mpich(library: Library) -> bool {
    let (mut version, mut len) = (vec![0_u8; VERSION_LEN], 0 as c_int);
    // A wrapper that translates to another ABI reports the version too, but lacks this function.
    let function = library
        .symbol(c"MPIR_Dup_fn")
        .and(address(library, c"PMPI_Get_library_version"));
    // SAFETY: it takes a buffer and a pointer to an `int`, at any time.
    function.map(|it| unsafe { abi::invoke(it, &[out(&mut version[..]), out(&mut len)]) });
    let version = CStr::from_bytes_until_nul(&version).unwrap_or_default();
    (MPICH_FAMILY.iter()).any(|name| version.to_string_lossy().contains(name))
}
