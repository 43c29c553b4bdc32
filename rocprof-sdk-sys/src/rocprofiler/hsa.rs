//! HSA's tables, and queries to HSA.

use std::ffi::{c_int, c_void};
use std::ptr;

use super::table::{Original, Slots, own_call};
use crate::Library;

pub(super) const AGENT_GET_INFO: usize = 6;
/// In the table of AMD's extensions.
pub(super) const POINTER_INFO: usize = 28;

pub(super) const SUCCESS: c_int = 0;
const TABLE_MAJOR_VERSION: u32 = 2;

static GET_AGENT_INFO: Original = Original::new();
static GET_POINTER_INFO: Original = Original::new();

/// HSA's tables. They are empty if their version is unknown.
#[derive(Debug)]
pub struct Table<'a> {
    pub(super) core: Slots<'a>,
    pub(super) extensions: Slots<'a>,
}

#[repr(C)]
struct TableVersion {
    major: u32,
    size: u32,
    step: u32,
    reserved: u32,
}

#[repr(C)]
struct RootTable {
    version: TableVersion,
    core: *mut TableVersion,
    extensions: *mut TableVersion,
}

impl Table<'_> {
    /// # Safety
    /// `root` must be a live `HsaApiTable`.
    pub(super) unsafe fn new(root: *mut c_void) -> Self {
        // SAFETY: the caller's promise. Each table begins with its version and size.
        let table = unsafe {
            let slots = |table: *mut TableVersion| match table.as_ref() {
                Some(&TableVersion {
                    major: TABLE_MAJOR_VERSION,
                    size,
                    ..
                }) => Slots::new(table.cast(), size_of::<TableVersion>(), size as usize),
                _ => Slots::default(),
            };
            let root = root.cast::<RootTable>();
            Self {
                core: slots((*root).core),
                extensions: slots((*root).extensions),
            }
        };
        GET_AGENT_INFO.save(table.core, AGENT_GET_INFO);
        GET_POINTER_INFO.save(table.extensions, POINTER_INFO);
        super::signals::save(&table);
        super::teardown::hook(&table);
        table
    }
}

/// An `hsa_agent_t` that came from HSA, or from a call to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Agent(pub(super) u64);

impl Agent {
    /// The number that the SDK calls its `logical_node_id`.
    pub fn node(self) -> Option<u32> {
        type GetInfo = unsafe extern "C" fn(Agent, c_int, *mut u32) -> c_int;
        const DRIVER_NODE_ID: c_int = 0xA004;
        let mut node = 0;
        // SAFETY: the type is the slot's, HSA checks the handle, and the attribute has 32 bits.
        let query = || unsafe { GET_AGENT_INFO.get::<GetInfo>()(self, DRIVER_NODE_ID, &mut node) };
        (GET_AGENT_INFO.is_saved() && own_call(query) == SUCCESS).then_some(node)
    }

    /// The agent whose memory holds `address`. `None` for memory that HSA did not allocate or pin.
    pub fn owning(address: u64) -> Option<Self> {
        /// The beginning of `hsa_amd_pointer_info_t`. HSA fills in no more than `size` bytes.
        #[derive(Default)]
        #[repr(C)]
        struct Info {
            size: u32,
            kind: u32,
            addresses_size_and_data: [u64; 4],
            owner: u64,
        }
        type GetInfo = unsafe extern "C" fn(u64, *mut Info, usize, usize, usize) -> c_int;
        const UNKNOWN: u32 = 0;
        let mut info = Info {
            size: size_of::<Info>() as u32,
            ..Info::default()
        };
        // SAFETY: the type is the slot's, the address is only looked up, and no list is asked for.
        let query = || unsafe { GET_POINTER_INFO.get::<GetInfo>()(address, &mut info, 0, 0, 0) };
        let succeeded = GET_POINTER_INFO.is_saved() && own_call(query) == SUCCESS;
        (succeeded && info.kind != UNKNOWN && info.owner != 0).then_some(Self(info.owner))
    }
}

/// Whether the process has started HSA. This does not start it.
pub fn is_started() -> bool {
    type GetInfo = unsafe extern "C" fn(c_int, *mut c_void) -> c_int;
    const VERSION_MAJOR: c_int = 0;
    let mut version = 0u16;
    // SAFETY: the type is the function's, and that attribute is 16 bits wide.
    Library::loaded("libhsa-runtime64.so.1").is_some_and(|hsa| unsafe {
        let get_info = hsa.function::<GetInfo>(c"hsa_system_get_info");
        get_info.is_ok_and(|get| get(VERSION_MAJOR, ptr::from_mut(&mut version).cast()) == SUCCESS)
    })
}
