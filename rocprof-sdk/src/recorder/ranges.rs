//! The ranges that other libraries push through ROCTx, NVTX and their own tools interfaces.
//!
//! They share the thread's frames with our own regions. But each API, and each NVTX domain, has a
//! stack of its own, and a pop closes only the top of that one.

use std::collections::TryReserveError;

use super::{reserved, with_existing_frames};
use crate::common::limits::MAX_DEPTH;
use crate::marker::{Argument, Name, Token, close, open};

/// Whose pushes and pops belong together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RangeDomain {
    Roctx,
    /// By its handle, which is 0 for the default domain.
    Nvtx(usize),
    KokkosRegions,
    /// Kernels, fences and copies.
    KokkosCalls,
    OpenMp,
}

/// A thread's recorded ranges, outermost first.
pub(super) struct Ranges(Vec<Range>);

struct Range {
    domain: RangeDomain,
    token: Token,
    /// Pushes of its domain that came after it and were not recorded. Their pops come first.
    unrecorded_inside: usize,
}

impl Ranges {
    pub(super) fn new() -> Result<Self, TryReserveError> {
        reserved(MAX_DEPTH).map(Self)
    }

    pub(super) fn contains(&self, token: u64) -> bool {
        self.0.iter().any(|range| range.token.get() == token)
    }

    fn push(&mut self, domain: RangeDomain, token: Token) {
        // At the limit, the innermost frame has just been closed early.
        if self.0.len() == MAX_DEPTH
            && let Some(innermost) = self.0.pop()
        {
            self.count_unrecorded(innermost.domain, innermost.unrecorded_inside + 1);
        }
        self.0.push(Range {
            domain,
            token,
            unrecorded_inside: 0,
        });
    }

    fn count_unrecorded(&mut self, domain: RangeDomain, pushes: usize) {
        if let Some(top) = self.0.iter_mut().rfind(|range| range.domain == domain) {
            top.unrecorded_inside += pushes;
        }
    }

    /// `None` if the matching push was not recorded, or came before the profile.
    fn pop(&mut self, domain: RangeDomain) -> Option<Token> {
        let top = self.0.iter().rposition(|range| range.domain == domain)?;
        if self.0[top].unrecorded_inside == 0 {
            return Some(self.0.remove(top).token);
        }
        self.0[top].unrecorded_inside -= 1;
        None
    }
}

/// Without a name, the push is only counted.
pub(crate) fn push_range(domain: RangeDomain, name: Option<Name<'_>>, arguments: &[Argument<'_>]) {
    let token = name.and_then(|name| open(name, arguments));
    with_existing_frames(|frames| match token {
        Some(token) => frames.attachment.ranges.push(domain, token),
        None => frames.attachment.ranges.count_unrecorded(domain, 1),
    });
}

pub(crate) fn pop_range(domain: RangeDomain) {
    let token = with_existing_frames(|frames| frames.attachment.ranges.pop(domain));
    token.flatten().into_iter().for_each(close);
}
