//! The parameters of the driver's functions that take and give back device memory.

use super::{ApiCall, Purpose};

const OUT_OF_MEMORY: u32 = 2;
const LOCATION_DEVICE: u32 = 1;

/// How the parameters of a function for memory begin. Each of those that are read is one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryForm {
    /// Where the address goes, and the size.
    Allocate,
    /// Where the address goes, where the pitch goes, the width and the height.
    AllocatePitched,
    /// The address.
    Free,
    /// Where the handle goes, the size, and the properties.
    Create,
    /// Where the handle goes.
    Retain,
    /// The handle.
    Release,
    /// The address, the size, an offset and the handle.
    Map,
    /// The address and the size.
    Unmap,
}

impl MemoryForm {
    /// The functions without `_v2` whose sizes have 32 bits, and those for the host, have none.
    pub(super) fn of(function: &str) -> Option<Self> {
        Some(match function {
            "cuMemAlloc_v2" | "cuMemAllocManaged" => Self::Allocate,
            "cuMemAllocAsync" | "cuMemAllocFromPoolAsync" => Self::Allocate,
            "cuMemAllocPitch_v2" => Self::AllocatePitched,
            "cuMemFree_v2" | "cuMemFreeAsync" => Self::Free,
            "cuMemCreate" => Self::Create,
            "cuMemRetainAllocationHandle" => Self::Retain,
            "cuMemRelease" => Self::Release,
            "cuMemMap" => Self::Map,
            "cuMemUnmap" => Self::Unmap,
            _ => return None,
        })
    }
}

/// What a call that has returned did to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields' names say it")]
pub enum MemoryCall {
    /// It took memory on the current device.
    Allocated { address: u64, bytes: u64 },
    /// It gave memory back.
    Freed { address: u64 },
    /// It took physical memory, which lasts while it has a handle or a mapping. The host's has no device.
    Created {
        handle: u64,
        bytes: u64,
        device: Option<u32>,
    },
    /// It found no room. Without a device, that was on the current one.
    Failed { bytes: u64, device: Option<u32> },
    /// It took another reference to physical memory.
    Retained { handle: u64 },
    /// It gave up one.
    Released { handle: u64 },
    /// It mapped physical memory.
    Mapped { address: u64, handle: u64 },
    /// It removed every mapping in a range.
    Unmapped { address: u64, bytes: u64 },
}

/// The beginning of `CUmemAllocationProp`.
#[repr(C)]
struct Properties {
    _kinds: [u32; 2],
    location: u32,
    device: u32,
}

impl MemoryCall {
    /// `None` on entry, for any other function, and after any error but a lack of memory.
    pub fn of(call: &ApiCall<'_>) -> Option<Self> {
        let (Purpose::Memory(form), Some(succeeded)) = (call.purpose(), call.succeeded()) else {
            return None;
        };
        let parameters = call.data.parameters.cast::<u64>();
        // SAFETY: it is null or points to the result, on exit.
        let lacks_memory = unsafe { call.data.result.as_ref() } == Some(&OUT_OF_MEMORY);
        if parameters.is_null() || !(succeeded || lacks_memory) {
            return None;
        }
        // SAFETY: the parameters are as the form says. The driver has read the properties, and a
        // call that succeeds has written its results.
        unsafe {
            let word = |index| parameters.add(index).read();
            let result = |index| parameters.cast::<*const u64>().add(index).read().as_ref();
            let device = || {
                let properties = parameters.cast::<*const Properties>().add(2).read();
                let properties = properties.as_ref()?;
                (properties.location == LOCATION_DEVICE).then_some(properties.device)
            };
            let failed = |bytes, device| Self::Failed { bytes, device };
            Some(match (form, succeeded) {
                (MemoryForm::Allocate, false) => failed(word(1), None),
                (MemoryForm::AllocatePitched, false) => {
                    failed(word(2).saturating_mul(word(3)), None)
                }
                (MemoryForm::Create, false) => failed(word(1), Some(device()?)),
                (_, false) => return None,
                (MemoryForm::Allocate, _) => Self::Allocated {
                    address: *result(0)?,
                    bytes: word(1),
                },
                (MemoryForm::AllocatePitched, _) => Self::Allocated {
                    address: *result(0)?,
                    bytes: result(1)?.saturating_mul(word(3)),
                },
                (MemoryForm::Free, _) => Self::Freed { address: word(0) },
                (MemoryForm::Create, _) => Self::Created {
                    handle: *result(0)?,
                    bytes: word(1),
                    device: device(),
                },
                (MemoryForm::Retain, _) => Self::Retained {
                    handle: *result(0)?,
                },
                (MemoryForm::Release, _) => Self::Released { handle: word(0) },
                (MemoryForm::Map, _) => Self::Mapped {
                    address: word(0),
                    handle: word(3),
                },
                (MemoryForm::Unmap, _) => Self::Unmapped {
                    address: word(0),
                    bytes: word(1),
                },
            })
        }
    }
}
