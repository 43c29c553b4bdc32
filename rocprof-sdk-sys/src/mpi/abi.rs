//! The handles, constants and statuses in which the two families of MPI differ.

use std::ffi::c_int;
use std::ptr;

/// An argument. MPI takes only integers and pointers, each in one register or one word of the
/// stack. The upper half of an `int`'s word is undefined.
pub(super) type Word = usize;

pub(super) const SUCCESS: c_int = 0;
pub(super) const MPICH_WORLD: Handle = Handle(0x4400_0000);
pub(super) const MPICH_NULL_COMMUNICATOR: Handle = Handle(0x0400_0000);

/// One of MPI's handles: a pointer in Open MPI, and an `int` in MPICH.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(pub(super) Word);

/// Something that a group of ranks has in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    /// Which type its handle has.
    pub kind: ObjectKind,
    /// Its handle.
    pub handle: Handle,
}

/// The type of an [`Object`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "these are MPI's own names")]
pub enum ObjectKind {
    Communicator,
    Window,
    File,
}

/// What MPI says of a receive that has ended. For other operations it means nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Status {
    /// The sender's rank in the communicator. `None` for `MPI_PROC_NULL`.
    pub source: Option<u32>,
    /// The message's tag.
    pub tag: Option<u32>,
    /// The message's size.
    pub bytes: u64,
    /// Whether the receive was cancelled instead.
    pub is_cancelled: bool,
}

/// Room for either family's `MPI_Status`.
pub(super) type StatusSpace = [u64; 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    OpenMpi,
    Mpich,
}

impl Family {
    #[inline]
    fn choose<T>(self, open_mpi: T, mpich: T) -> T {
        match self {
            Self::OpenMpi => open_mpi,
            Self::Mpich => mpich,
        }
    }

    pub(super) fn proc_null(self) -> c_int {
        self.choose(-2, -1)
    }

    pub(super) fn in_place(self) -> Word {
        self.choose(1, Word::MAX)
    }

    /// Both `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE`.
    pub(super) fn status_ignore(self) -> Word {
        self.choose(0, 1)
    }

    pub(super) fn truncation_class(self) -> c_int {
        self.choose(15, 14)
    }

    /// What `MPI_Topo_test` gives for a Cartesian grid, and for a graph.
    pub(super) fn topologies(self) -> [c_int; 2] {
        self.choose([1, 2], [2, 1])
    }

    /// A handle that was passed by value.
    #[inline]
    pub(super) fn handle(self, word: Word) -> Handle {
        Handle(self.choose(word, word as u32 as Word))
    }

    /// # Safety
    /// `array` has a handle at `index`.
    #[inline]
    pub(super) unsafe fn handle_at(self, array: Word, index: usize) -> Handle {
        // SAFETY: the caller's promise.
        Handle(unsafe {
            match self {
                Self::OpenMpi => item::<Word>(array, index),
                Self::Mpich => item::<u32>(array, index) as Word,
            }
        })
    }

    /// # Safety
    /// `array` has a status at `index`.
    #[inline]
    pub(super) unsafe fn status_at(self, array: Word, index: usize) -> Status {
        // SAFETY: the caller's promise.
        let [source, tag, low, high, cancelled] = unsafe {
            match self {
                Self::OpenMpi => {
                    let [source, tag, _, cancelled, low, high] = item::<[u32; 6]>(array, index);
                    [source, tag, low, high, cancelled]
                }
                Self::Mpich => {
                    let [low, high, source, tag, _] = item::<[u32; 5]>(array, index);
                    [source, tag, low, high >> 1, high & 1]
                }
            }
        };
        let natural = |number: u32| number.cast_signed().try_into().ok();
        Status {
            source: natural(source),
            tag: natural(tag),
            bytes: u64::from(high) << 32 | u64::from(low),
            is_cancelled: cancelled != 0,
        }
    }
}

/// # Safety
/// `array` has a `T` at `index`.
#[inline]
pub(super) unsafe fn item<T>(array: Word, index: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe {
        ptr::with_exposed_provenance::<T>(array)
            .add(index)
            .read_unaligned()
    }
}

/// A pointer, as an argument that MPI may write through.
#[inline]
pub(super) fn out<T: ?Sized>(place: &mut T) -> Word {
    ptr::from_mut(place).expose_provenance()
}

/// Calls the function at `address`.
///
/// # Safety
/// It is one of MPI's, and `words` are valid arguments for it.
#[inline(always)]
pub(super) unsafe fn invoke(address: usize, words: &[Word]) -> c_int {
    macro_rules! word {
        ($name:ident) => {
            Word
        };
    }
    macro_rules! by_len {
        ($([$($name:ident)*])*) => {
            match *words {
                $([$($name),*] => {
                    type Function = unsafe extern "C-unwind" fn($(word!($name)),*) -> c_int;
                    // SAFETY: the caller's promise.
                    unsafe { std::mem::transmute::<usize, Function>(address)($($name),*) }
                })*
                _ => unreachable!("no MPI function has more than 13 parameters"),
            }
        };
    }
    by_len! {
        [] [a] [a b] [a b c] [a b c d] [a b c d e] [a b c d e f] [a b c d e f g] [a b c d e f g h]
        [a b c d e f g h i] [a b c d e f g h i j] [a b c d e f g h i j k] [a b c d e f g h i j k l]
        [a b c d e f g h i j k l m]
    }
}
