//! Regions that are closed by a pop, where a guard's is closed by its token.
//!
//! Pushes that are not recorded count too, so that a pop never closes the wrong region.

use std::collections::TryReserveError;

use super::{RECORDER, Recorder, Token, close, count_misuse, open_named, reserved};
use crate::buffer::Local;
use crate::copies;
use crate::limits::MAX_DEPTH;
use crate::marker::Argument;

/// A thread's recorded pushes, each after the depth that it was pushed at.
pub(super) struct Recorded(Vec<(usize, Token)>);

impl Recorded {
    pub(super) fn new() -> Result<Self, TryReserveError> {
        reserved(MAX_DEPTH).map(Self)
    }
}

/// Without a name, the push is only counted.
#[inline(always)]
pub(crate) fn push(name: Option<&str>, arguments: &[Argument<'_>]) {
    if let Some(owner) = copies::owner() {
        return owner.push(name, arguments);
    }
    let recorder = Local::of(&RECORDER);
    let depth = recorder.push_depth.replace(recorder.push_depth.get() + 1);
    if let Some(name) = name
        && let Some(token) = open_named(name, arguments)
        && let Ok(mut attachment) = recorder.attachment.try_borrow_mut()
        && let Some(attachment) = &mut *attachment
    {
        let recorded = &mut attachment.pushes.0;
        // At the limit, the innermost frame has just given way.
        recorded.truncate(MAX_DEPTH - 1);
        recorded.push((depth, token));
    }
}

#[inline(always)]
pub(crate) fn pop() {
    if let Some(owner) = copies::owner() {
        return owner.pop();
    }
    let recorder = Local::of(&RECORDER);
    let Some(depth) = recorder.push_depth.get().checked_sub(1) else {
        return count_misuse();
    };
    recorder.push_depth.set(depth);
    if let Some(token) = take_token(&recorder, depth) {
        close(token);
    }
}

#[inline(always)]
fn take_token(recorder: &Recorder, depth: usize) -> Option<Token> {
    let mut attachment = recorder.attachment.try_borrow_mut().ok()?;
    let recorded = &mut attachment.as_mut()?.pushes.0;
    let (_, token) = recorded.pop_if(|&mut (at, _)| at == depth)?;
    Some(token)
}
