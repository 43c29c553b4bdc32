//! Matches sends to receives, and the calls of each collective, and says whom a call waited for.
//!
//! Each call is *announced* before any call that ends after its start is *resolved*. So at its end,
//! every arrival that it could have waited for is known.

use std::hash::BuildHasher;

use hashbrown::hash_map::Entry;
use hashbrown::{DefaultHashBuilder, HashMap};

use super::blame::Arrival;
use super::spool::{Item, Role};

/// With this many operations under way, the older half is given up as unmatched.
const MAX_PENDING: usize = 1 << 19;

/// An item, with a hash that stands for its message or its collective.
#[derive(Clone, Copy, Debug)]
pub(super) struct Keyed {
    role: Role,
    key: u64,
    peer: u32,
    is_root: bool,
}

impl Keyed {
    /// Whether its call has to wait for it.
    #[inline]
    pub(super) fn blocks(&self) -> bool {
        !matches!(
            self.role,
            Role::StartSend | Role::StartReceive | Role::StartCollective
        )
    }

    /// The other rank of a message.
    #[inline]
    pub(super) fn peer(&self) -> Option<u32> {
        (!is_collective(self.role)).then_some(self.peer)
    }
}

#[inline]
fn is_collective(role: Role) -> bool {
    matches!(
        role,
        Role::Collective | Role::StartCollective | Role::FinishCollective
    )
}

#[derive(Clone, Copy, Debug, Default)]
struct Transfer {
    sent: Option<Arrival>,
    /// The start of the receive, and of the call that finishes it. Data may move only in either.
    posted: Option<Arrival>,
    receiving: Option<Arrival>,
    is_sender_waiting: bool,
    is_received: bool,
}

#[derive(Clone, Copy, Debug)]
struct Meeting {
    latest: Arrival,
    root: Option<Arrival>,
    /// How many ranks have yet to start it, and how many have started and not finished.
    absent: u32,
    inside: u32,
}

/// How many messages and collectives were matched, and how many not.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub(super) messages: u64,
    pub(super) collectives: u64,
    /// Some rank's part in these is not in the input.
    pub(super) unmatched: u64,
    /// These seem to have been received before they were sent.
    pub(super) reversed: u64,
}

/// What an item's call learns at its end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Resolved {
    /// The last arrival that it depended on.
    pub(super) arrival: Arrival,
    /// For a collective, how many ranks it has, if all had arrived.
    pub(super) met: u32,
}

#[derive(Debug, Default)]
pub(super) struct Matcher {
    transfers: HashMap<u64, Transfer>,
    meetings: HashMap<u64, Meeting>,
    hasher: DefaultHashBuilder,
    /// How far two ranks' clocks may disagree.
    slack: u64,
    counts: Counts,
}

impl Matcher {
    pub(super) fn new(slack: u64) -> Self {
        Self {
            slack,
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn key(&self, item: Item, own_rank: u32) -> Keyed {
        let ends = match item.role {
            Role::Send | Role::StartSend | Role::FinishSend => [own_rank, item.peer, item.tag],
            Role::StartReceive | Role::Receive | Role::Probe => [item.peer, own_rank, item.tag],
            _ => [0; 3],
        };
        let [from, to, tag] = ends.map(u64::from);
        let words = (
            from << 32 | to,
            u64::from(item.communicator) << 32 | tag,
            item.sequence,
        );
        Keyed {
            role: item.role,
            key: self.hasher.hash_one(words),
            peer: item.peer,
            is_root: item.tag == 1,
        }
    }

    #[inline]
    pub(super) fn announce(&mut self, item: Keyed, arrival: Arrival) {
        match item.role {
            Role::Send | Role::StartSend => {
                let transfer = self.transfers.entry(item.key).or_default();
                (transfer.sent, transfer.is_sender_waiting) =
                    (Some(arrival), item.role == Role::Send);
                if transfer.is_received {
                    self.counts.reversed += 1;
                    self.transfers.remove(&item.key);
                }
            }
            Role::FinishSend => {
                let transfer = self.transfers.get_mut(&item.key);
                transfer
                    .into_iter()
                    .for_each(|it| it.is_sender_waiting = true);
            }
            Role::StartReceive => {
                self.transfers.entry(item.key).or_default().posted = Some(arrival)
            }
            Role::Receive => self.transfers.entry(item.key).or_default().receiving = Some(arrival),
            Role::Collective | Role::StartCollective => {
                let meeting = self.meetings.entry(item.key).or_insert(Meeting {
                    latest: arrival,
                    root: None,
                    absent: item.peer,
                    inside: 0,
                });
                (meeting.absent, meeting.inside) =
                    (meeting.absent.saturating_sub(1), meeting.inside + 1);
                meeting.root = item.is_root.then_some(arrival).or(meeting.root);
                if arrival.time > meeting.latest.time {
                    meeting.latest = arrival;
                }
            }
            Role::Probe | Role::FinishCollective => {}
        }
        if self.transfers.len() + self.meetings.len() > MAX_PENDING {
            self.give_up_older_half();
        }
    }

    /// `end` is when the item's call ended.
    #[inline(always)]
    pub(super) fn resolve(&mut self, item: Keyed, end: u64) -> Option<Resolved> {
        let limit = end.saturating_add(self.slack);
        let in_time = |arrival: Option<Arrival>| arrival.filter(|it| it.time <= limit);
        if is_collective(item.role) {
            let Entry::Occupied(mut entry) = self.meetings.entry(item.key) else {
                return None;
            };
            let meeting = entry.get_mut();
            meeting.inside = meeting.inside.saturating_sub(1);
            let Meeting {
                latest,
                root,
                absent,
                inside,
            } = *meeting;
            if absent == 0 && inside == 0 {
                self.counts.collectives += 1;
                entry.remove();
            }
            // A rank that left before the last arrived has waited for the root, if for anyone.
            let latest = in_time(Some(latest));
            let met = if absent == 0 && latest.is_some() {
                item.peer
            } else {
                0
            };
            return latest
                .or(in_time(root))
                .map(|arrival| Resolved { arrival, met });
        }
        let Entry::Occupied(mut entry) = self.transfers.entry(item.key) else {
            return None;
        };
        let transfer = entry.get_mut();
        let arrival = match item.role {
            Role::Probe => in_time(transfer.sent),
            Role::Receive => {
                transfer.is_received = true;
                let sent = in_time(transfer.sent);
                self.counts.messages += u64::from(sent.is_some());
                self.counts.reversed += u64::from(sent.is_none() && transfer.sent.is_some());
                sent
            }
            _ => {
                transfer.is_sender_waiting = false;
                in_time(transfer.receiving).or(in_time(transfer.posted))
            }
        };
        if transfer.is_received && transfer.sent.is_some() && !transfer.is_sender_waiting {
            entry.remove();
        }
        arrival.map(|arrival| Resolved { arrival, met: 0 })
    }

    #[cold]
    fn give_up_older_half(&mut self) {
        let time = |it: &Transfer| {
            it.sent
                .or(it.receiving)
                .or(it.posted)
                .map_or(0, |it| it.time)
        };
        let times = self.transfers.values().map(time);
        let mut times =
            Vec::from_iter(times.chain(self.meetings.values().map(|it| it.latest.time)));
        let (_, &mut middle, _) = times.select_nth_unstable(MAX_PENDING / 2);
        self.transfers.retain(|_, it| time(it) > middle);
        self.meetings.retain(|_, it| it.latest.time > middle);
        self.counts.unmatched += (times.len() - self.transfers.len() - self.meetings.len()) as u64;
    }

    pub(super) fn finish(mut self) -> Counts {
        // A receive that was only posted may have been cancelled.
        let transfers = self
            .transfers
            .values()
            .filter(|it| it.sent.is_some() != it.is_received);
        let (unmatched, whole): (Vec<&Meeting>, _) =
            self.meetings.values().partition(|it| it.absent > 0);
        self.counts.unmatched += (transfers.count() + unmatched.len()) as u64;
        self.counts.collectives += whole.len() as u64;
        self.counts
    }
}
