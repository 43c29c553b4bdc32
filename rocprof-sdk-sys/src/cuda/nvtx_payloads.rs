//! NVTX's extension for payloads, through which NCCL ends ranges that it began in the usual way.
//!
//! The payloads are not read. Each function only does what its counterpart without them does.

use std::slice;

use super::abi;
use super::nvtx::Client;
use super::nvtx_table::{self, OWNER};

const MODULE: u16 = 2;
const PUSH_SLOT: usize = 3;
const POP_SLOT: usize = 4;
const END_SLOT: usize = 6;

/// The start of `nvtxExtModuleInfo_t`.
#[derive(Debug)]
#[repr(C)]
pub struct Extension {
    _version_and_size: [u16; 2],
    module: u16,
    _compatibility: u16,
    segment_count: usize,
    segments: *const Segment,
}

#[derive(Debug)]
#[repr(C)]
struct Segment {
    _id: usize,
    slot_count: usize,
    slots: *mut usize,
}

impl Extension {
    /// Fills in the extension's slots from what `serve` gives a copy of NVTX. False for any other
    /// extension, which is then turned off.
    pub fn serve(&self, serve: impl FnOnce(Client) -> bool) -> bool {
        if self.module != MODULE
            || self.segment_count == 0
            || !serve(Client(nvtx_table::export_table::<OWNER>))
        {
            return false;
        }
        // SAFETY: an `Extension` comes only from NVTX, which lets its tool write the slots.
        let slots = unsafe {
            let segment = &*self.segments;
            slice::from_raw_parts_mut(segment.slots, segment.slot_count)
        };
        let plain = |slot| nvtx_table::function(OWNER, abi::CORE2, slot);
        for (slot, function) in [
            (PUSH_SLOT, Some(push as _)),
            (POP_SLOT, plain(abi::DOMAIN_POP_SLOT)),
            (END_SLOT, plain(abi::DOMAIN_END_SLOT)),
        ] {
            if let Some((slot, function)) = slots.get_mut(slot).zip(function) {
                *slot = function as usize;
            }
        }
        true
    }
}

/// The range has no name, as that is in a payload. It must still be there for its pop.
unsafe extern "C" fn push(domain: usize, _payloads: usize) -> u64 {
    let plain = nvtx_table::function(OWNER, abi::CORE2, abi::DOMAIN_PUSH_SLOT);
    // SAFETY: the tool's function takes null for the range's attributes.
    plain.map_or(0, |plain| unsafe { plain(domain, 0) })
}
