//! Who sends how much to whom.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hashbrown::HashMap;
use rocprof_core::model::{Message, MessageKind, Stage};

/// A larger job's ranks are shown in groups.
const MAX_GROUPS: u32 = 128;
/// How many of a rank's peers are kept by name, and how many pairs of a job.
const MAX_PEERS: usize = 32;
const MAX_PAIRS: usize = 1024;

/// How many neighbouring ranks share a row of a chart.
pub(super) fn group_len(job_size: u32) -> u32 {
    job_size.div_ceil(MAX_GROUPS).max(1)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Pair {
    pub(super) from: u32,
    pub(super) to: u32,
    pub(super) messages: u64,
    pub(super) bytes: u64,
}

/// What one rank sent.
#[derive(Debug, Default)]
pub(super) struct Sent {
    by_group: BTreeMap<u32, u64>,
    /// Those that got the most bytes, each with its messages and its bytes.
    peers: Vec<(u32, [u64; 2])>,
}

impl Sent {
    /// The rank that it adds to the traffic to, if it starts a send or a put.
    #[inline]
    pub(super) fn receiver_of(message: &Message) -> Option<u32> {
        let is_out = matches!(message.kind, MessageKind::Send | MessageKind::Put);
        message
            .peer
            .filter(|_| is_out && message.stage != Stage::Finish)
    }

    pub(super) fn new(peers: HashMap<u32, [u64; 2]>, job_size: u32) -> Self {
        let (mut by_group, mut peers) = (BTreeMap::<_, u64>::new(), Vec::from_iter(peers));
        peers.retain(|&(peer, _)| peer < job_size);
        for &(peer, [_, bytes]) in &peers {
            let total = by_group.entry(peer / group_len(job_size)).or_default();
            *total = total.saturating_add(bytes);
        }
        peers.sort_unstable_by_key(|&(peer, [_, bytes])| (Reverse(bytes), peer));
        peers.truncate(MAX_PEERS);
        peers.shrink_to_fit();
        Self { by_group, peers }
    }
}

/// The sends and puts of a job.
#[derive(Clone, Debug, Default)]
pub(crate) struct Traffic {
    /// Bytes, by the sender's group and the receiver's.
    pub(crate) groups: BTreeMap<[u32; 2], u64>,
    /// The largest first.
    pub(super) pairs: Vec<Pair>,
}

impl Traffic {
    pub(super) fn of<'a>(ranks: impl Iterator<Item = (u32, &'a Sent)>, job_size: u32) -> Self {
        let mut traffic = Self::default();
        for (from, sent) in ranks {
            for (&to, &bytes) in &sent.by_group {
                let total = traffic
                    .groups
                    .entry([from / group_len(job_size), to])
                    .or_default();
                *total = total.saturating_add(bytes);
            }
            let pair = |&(to, [messages, bytes]): &(u32, [u64; 2])| Pair {
                from,
                to,
                messages,
                bytes,
            };
            traffic.pairs.extend(sent.peers.iter().map(pair));
        }
        traffic
            .pairs
            .sort_unstable_by_key(|it| (Reverse(it.bytes), it.from, it.to));
        traffic.pairs.truncate(MAX_PAIRS);
        traffic
    }
}
