//! Gives each communicator, window and file the same id on all of its ranks, with no communication.

use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::model::{Message, MessageKind};
use rocprof_sdk_sys::mpi::{Members, Mpi, Object};

const WORLD: u32 = 0;
/// Tags that differ by a multiple of this prime share a count, so that ever new tags take no memory.
/// If two such are received out of order, neither is matched.
const TAGS: u32 = 4093;
/// The messages of any further peers and tags get no number.
const MAX_CHANNELS: usize = 1 << 18;

#[derive(Debug)]
pub(super) struct Communicator {
    pub(super) id: u32,
    members: Members,
    /// How many collectives have been started on it.
    collectives: u64,
    /// How many messages, by the peer, the tag and whether they were sent, packed in one word.
    channels: HashMap<u64, u64>,
}

impl Communicator {
    fn new(id: u32, members: Members) -> Self {
        Self {
            id,
            members,
            collectives: 0,
            channels: HashMap::new(),
        }
    }

    /// A whole message with no number. `rank` is the peer's rank in this communicator.
    #[inline(always)]
    pub(super) fn message(&self, kind: MessageKind, rank: Option<u32>, bytes: u64) -> Message {
        let mut message = Message::new(kind, self.id, bytes);
        message.peer = rank.and_then(|rank| self.world_rank(rank));
        message
    }

    #[inline]
    pub(super) fn world_rank(&self, rank: u32) -> Option<u32> {
        (*self.members.peers.get(rank as usize)?).try_into().ok()
    }

    /// The next collective.
    #[inline(always)]
    pub(super) fn collective(&mut self, root: Option<u32>, bytes: u64) -> Message {
        let mut message = self.message(MessageKind::Collective, root, bytes);
        self.collectives += 1;
        message.sequence = self.collectives;
        message.ranks = (self.members.peers.len() + self.members.others.len()) as u32;
        message
    }

    /// The count of the messages like this one. MPI matches those in order.
    #[inline(always)]
    pub(super) fn count_like(&mut self, message: &Message) -> Option<&mut u64> {
        let is_sent = u32::from(message.kind == MessageKind::Send);
        let key = u64::from(message.peer?) << 32 | u64::from((message.tag? % TAGS) << 1 | is_sent);
        match self.channels.len() < MAX_CHANNELS {
            true => Some(self.channels.entry(key).or_default()),
            false => self.channels.get_mut(&key),
        }
    }

    /// Gives a send or a receive the next number, if its peer and its tag are known.
    #[inline(always)]
    pub(super) fn number(&mut self, message: &mut Message) {
        if let Some(count) = self.count_like(message) {
            *count += 1;
            message.sequence = *count;
        }
    }
}

#[derive(Debug)]
pub(super) struct Communicators {
    mpi: &'static Mpi,
    world: Communicator,
    ids: HashMap<Object, u32>,
    others: HashMap<u32, Communicator>,
    /// How many have been made without a parent, by their members' hash.
    joins: HashMap<u32, u64>,
}

impl Communicators {
    pub(super) fn new(mpi: &'static Mpi, size: u32) -> Self {
        let members = Members {
            peers: (0..size.cast_signed()).collect(),
            others: Arc::default(),
        };
        Self {
            mpi,
            world: Communicator::new(WORLD, members),
            ids: HashMap::new(),
            others: HashMap::new(),
            joins: HashMap::new(),
        }
    }

    #[inline(always)]
    pub(super) fn get(&mut self, object: Object) -> Option<&mut Communicator> {
        if object == self.mpi.world() {
            return Some(&mut self.world);
        }
        let id = self.ids.get(&object).copied();
        let id = id.or_else(|| self.adopt(object))?;
        self.others.get_mut(&id)
    }

    /// `None` once it has been freed.
    #[inline]
    pub(super) fn with_id(&mut self, id: u32) -> Option<&mut Communicator> {
        match id {
            WORLD => Some(&mut self.world),
            _ => self.others.get_mut(&id),
        }
    }

    /// Takes on one whose making was not seen. Ranks need not first use those in the same order,
    /// so all that have the same members count as one.
    #[cold]
    fn adopt(&mut self, object: Object) -> Option<u32> {
        let members = self.mpi.members(object)?;
        let id = adopted_id(object, &members);
        self.others
            .entry(id)
            .or_insert_with(|| Communicator::new(id, members));
        self.ids.insert(object, id);
        Some(id)
    }

    /// Call it after the collective that made it has been counted in `parent`.
    pub(super) fn create(
        &mut self,
        new: Object,
        parent: Option<Object>,
        is_copy: bool,
    ) -> Option<()> {
        let mpi = self.mpi;
        let parent = parent.and_then(|parent| self.get(parent));
        // The copy that `MPI_Comm_idup` makes cannot be asked about yet.
        let copied = parent
            .as_ref()
            .filter(|_| is_copy)
            .map(|it| it.members.clone());
        let members = copied.or_else(|| mpi.members(new))?;
        let origin = parent.map(|parent| [parent.id.into(), parent.collectives]);
        let hash = hash_of(&members);
        let [parent, nth] = origin.unwrap_or_else(|| {
            let joins = self.joins.entry(hash).or_default();
            *joins += 1;
            [u64::MAX, *joins]
        });
        let id = id_from([parent, nth, hash.into()]);
        self.ids.insert(new, id);
        self.others.insert(id, Communicator::new(id, members));
        Some(())
    }

    /// Returns the collective in which that happens, as it may be one.
    pub(super) fn destroy(&mut self, object: Object) -> Option<Message> {
        let id = self.ids.remove(&object)?;
        let communicator = self.others.get_mut(&id)?;
        if id == adopted_id(object, &communicator.members) {
            // Others may share its counts, and a rank that never used it would not count this.
            return None;
        }
        Some(self.others.remove(&id)?.collective(None, 0))
    }
}

/// Never that of `MPI_COMM_WORLD`.
pub(super) fn id_from(words: [u64; 3]) -> u32 {
    crc32fast::hash(words.map(u64::to_le_bytes).as_flattened()).max(WORLD + 1)
}

fn adopted_id(object: Object, members: &Members) -> u32 {
    id_from([u64::MAX - 1, object.kind as u64, hash_of(members).into()])
}

/// The same on both sides of an intercommunicator.
fn hash_of(members: &Members) -> u32 {
    let hash = |ranks: &[i32]| {
        let bytes = Vec::from_iter(ranks.iter().flat_map(|rank| rank.to_le_bytes()));
        crc32fast::hash(&bytes)
    };
    hash(&members.peers).wrapping_add(hash(&members.others))
}
