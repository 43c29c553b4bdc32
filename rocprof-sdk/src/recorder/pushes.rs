//! Regions that are closed by a pop, where a guard's is closed by its token.
//!
//! Pushes that are not recorded count too, so that a pop never closes the wrong region.

use std::cell::Cell;
use std::collections::TryReserveError;

use super::{RECORDER, Recorder, Token, close, count_misuse, open_named, reserved};
use crate::buffer::Local;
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
    pub(super) fn new() -> Result<Self, TryReserveError> {
        Ok(Self([reserved(MAX_DEPTH)?, reserved(MAX_DEPTH)?]))
    }
}

/// Without a name, the push is only counted.
#[inline(always)]
pub(crate) fn push(pusher: Pusher, name: Option<&str>, arguments: &[Argument<'_>]) {
    // Vendors' markers are heard by the owner alone.
    if let Some(owner) = copies::owner() {
        return owner.push(name, arguments);
    }
    let recorder = Local::of(&RECORDER);
    let depths = &recorder.depths[pusher as usize];
    let depth = depths.replace(depths.get() + 1);
    if let Some(name) = name
        && let Some(token) = open_named(name, arguments)
        && let Ok(mut attachment) = recorder.attachment.try_borrow_mut()
        && let Some(attachment) = &mut *attachment
    {
        let recorded = &mut attachment.pushes.0[pusher as usize];
        // At the limit, the innermost frame has just given way.
        recorded.truncate(MAX_DEPTH - 1);
        recorded.push((depth, token));
    }
}

#[inline(always)]
pub(crate) fn pop(pusher: Pusher) {
    if let Some(owner) = copies::owner() {
        return owner.pop();
    }
    let recorder = Local::of(&RECORDER);
    let depths = &recorder.depths[pusher as usize];
    let Some(depth) = depths.get().checked_sub(1) else {
        // A vendor's push may have come before this library was there to hear it.
        if matches!(pusher, Pusher::Header) {
            count_misuse();
        }
        return;
    };
    depths.set(depth);
    if let Some(token) = take_token(&recorder, pusher, depth) {
        close(token);
    }
}

#[inline(always)]
fn take_token(recorder: &Recorder, pusher: Pusher, depth: usize) -> Option<Token> {
    let mut attachment = recorder.attachment.try_borrow_mut().ok()?;
    let recorded = &mut attachment.as_mut()?.pushes.0[pusher as usize];
    let (_, token) = recorded.pop_if(|&mut (at, _)| at == depth)?;
    Some(token)
}
