//! Regions that are closed by a pop, where a guard's is closed by its token.
//!
//! Pushes that are not recorded count too, so that a pop never closes the wrong region.

use std::cell::Cell;

use super::{RECORDER, Token, close, count_misuse, open_named, with_existing_frames};
use crate::copies;
use crate::limits::MAX_DEPTH;
use crate::marker::Argument;

/// Whose pushes they are. One's pop never closes the other's region.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pusher {
    /// `rocprof_push`.
    Header,
    /// ROCTx or NVTX.
    Vendor,
}

/// How many pushes each pusher has open on a thread.
pub(super) type Depths = [Cell<usize>; 2];

/// For each pusher, its recorded regions, each after the depth that it was pushed at.
pub(super) struct Recorded([Vec<(usize, Token)>; 2]);

impl Recorded {
    pub(super) fn new() -> Self {
        Self([(); 2].map(|()| Vec::with_capacity(MAX_DEPTH)))
    }
}

/// Without a name, the push is only counted.
#[inline(always)]
pub(crate) fn push(pusher: Pusher, name: Option<&str>, arguments: &[Argument<'_>]) {
    // Vendors' markers are heard by the owner alone.
    if let Some(owner) = copies::owner() {
        return owner.push(name, arguments);
    }
    let depth = RECORDER.with(|recorder| {
        let depth = &recorder.depths[pusher as usize];
        depth.replace(depth.get() + 1)
    });
    if let Some(token) = name.and_then(|name| open_named(name, arguments)) {
        with_existing_frames(|frames| {
            let recorded = &mut frames.attachment.pushes.0[pusher as usize];
            // At the limit, the innermost frame has just given way.
            recorded.truncate(MAX_DEPTH - 1);
            recorded.push((depth, token));
        });
    }
}

#[inline(always)]
pub(crate) fn pop(pusher: Pusher) {
    if let Some(owner) = copies::owner() {
        return owner.pop();
    }
    let depth = RECORDER.with(|recorder| {
        let depth = &recorder.depths[pusher as usize];
        depth.get().checked_sub(1).inspect(|&less| depth.set(less))
    });
    let Some(depth) = depth else {
        // A vendor's push may have come before this library was there to hear it.
        if matches!(pusher, Pusher::Header) {
            count_misuse();
        }
        return;
    };
    let popped = with_existing_frames(|frames| {
        frames.attachment.pushes.0[pusher as usize].pop_if(|&mut (at, _)| at == depth)
    });
    if let Some((_, token)) = popped.flatten() {
        close(token);
    }
}
