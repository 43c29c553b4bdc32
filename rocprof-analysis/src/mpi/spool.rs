//! Keeps each thread's calls in a temporary file, so that all ranks can be replayed side by side.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, io, mem, vec};

use rocprof_core::model::{Message, MessageKind, Stage};
use rocprof_core::{About, Error};
use serde::{Deserialize, Serialize};

/// What is in memory of each thread. A chunk holds whole calls.
const CHUNK_LEN: usize = 16 << 10;
/// More than a call or an item takes.
const MAX_VALUE_LEN: usize = 40;
/// How many items [`Recent`] holds.
const SLOTS: u8 = 64;

/// A call, which its items follow.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Call {
    /// Its index among its rank's places.
    pub(super) place: u32,
    /// The time since the call before it ended.
    pub(super) gap: u64,
    pub(super) nanos: u64,
    items: u32,
}

/// What matching needs of a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Item {
    pub(super) role: Role,
    pub(super) communicator: u32,
    /// For a collective, how many ranks it has.
    pub(super) peer: u32,
    /// For a collective, 1 on its root.
    pub(super) tag: u32,
    pub(super) sequence: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Role {
    #[default]
    Send,
    StartSend,
    FinishSend,
    StartReceive,
    Receive,
    Probe,
    Collective,
    StartCollective,
    FinishCollective,
}

impl Item {
    /// `None` if no other rank has a part in it that could be found.
    #[inline(always)]
    pub(super) fn of(message: &Message, own_rank: Option<u32>) -> Option<Self> {
        let role = match (message.kind, message.stage) {
            _ if message.sequence == 0 => return None,
            (MessageKind::Send, Stage::Whole) => Role::Send,
            (MessageKind::Send, Stage::Start) => Role::StartSend,
            (MessageKind::Send, _) => Role::FinishSend,
            (MessageKind::Receive, Stage::Start) => Role::StartReceive,
            (MessageKind::Receive, _) => Role::Receive,
            (MessageKind::Probe, _) => Role::Probe,
            (MessageKind::Collective, Stage::Whole) => Role::Collective,
            (MessageKind::Collective, Stage::Start) => Role::StartCollective,
            (MessageKind::Collective, _) => Role::FinishCollective,
            _ => return None,
        };
        let (peer, tag) = match message.kind {
            MessageKind::Collective => (message.ranks, (message.peer == own_rank).into()),
            _ => message.peer.zip(message.tag)?,
        };
        Some(Self {
            role,
            communicator: message.communicator,
            peer,
            tag,
            sequence: message.sequence,
        })
    }
}

/// The last item of each of a thread's channels. Most items are the next of their channel, and are
/// written as the one byte of their slot.
#[derive(Debug)]
struct Recent([Item; SLOTS as usize]);

impl Default for Recent {
    fn default() -> Self {
        Self([Item::default(); SLOTS as usize])
    }
}

impl Recent {
    #[inline]
    fn next(&mut self, slot: u8) -> &mut Item {
        let item = &mut self.0[usize::from(slot % SLOTS)];
        item.sequence = item.sequence.wrapping_add(1);
        item
    }
}

/// Gives out the slots of [`Recent`] in order, so that a reader's few channels share cache lines.
#[derive(Debug)]
struct Slots {
    by_hash: [Option<u8>; SLOTS as usize],
    used: u8,
}

impl Default for Slots {
    fn default() -> Self {
        Self {
            by_hash: [None; _],
            used: 0,
        }
    }
}

impl Slots {
    #[inline]
    fn of(&mut self, item: &Item) -> u8 {
        let channel = item.communicator
            ^ item.peer.wrapping_mul(0x9e37_79b9)
            ^ item.tag.wrapping_mul(0x85eb_ca6b);
        let hash = ((channel >> 26) as u8 + item.role as u8) % SLOTS;
        *self.by_hash[usize::from(hash)].get_or_insert_with(|| {
            self.used += 1;
            self.used - 1
        })
    }
}

/// The file, which is made when it is first needed. Several threads can write to it.
#[derive(Debug, Default)]
pub(crate) struct Spool {
    file: OnceLock<File>,
    len: AtomicU64,
    failure: Mutex<Option<io::Error>>,
}

impl Spool {
    /// Returns the offset and the length. A failure is kept for [`check`](Self::check).
    fn append(&self, bytes: &[u8]) -> (u64, usize) {
        let offset = self.len.fetch_add(bytes.len() as u64, Relaxed);
        let write = || {
            let file = match self.file.get() {
                Some(file) => file,
                None => tempfile::tempfile().map(|file| self.file.get_or_init(|| file))?,
            };
            file.write_all_at(bytes, offset)
        };
        if let Err(error) = write() {
            *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
        }
        (offset, bytes.len())
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let failure = self
            .failure
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
        failure.map_or(Ok(()), Err).about(&env::temp_dir())
    }
}

/// Writes one thread's calls.
#[derive(Debug, Default)]
pub(super) struct Writer {
    buffer: Vec<u8>,
    len: usize,
    chunks: Vec<(u64, usize)>,
    recent: Recent,
    slots: Slots,
    last_end: u64,
}

impl Writer {
    #[inline]
    pub(super) fn push(
        &mut self,
        place: u32,
        [start, end]: [u64; 2],
        items: &[Item],
        spool: &Spool,
    ) {
        let start = start.max(self.last_end);
        let call = Call {
            place,
            gap: start - self.last_end,
            nanos: end.saturating_sub(start),
            items: items.len() as u32,
        };
        self.last_end = start + call.nanos;
        let most = self.len + (1 + items.len()) * MAX_VALUE_LEN;
        if self.buffer.len() < most {
            self.buffer.resize(2 * most, 0);
        }
        self.put(&call);
        for item in items {
            let slot = self.slots.of(item);
            let is_new = mem::replace(self.recent.next(slot), *item) != *item;
            self.buffer[self.len] = slot + SLOTS * u8::from(is_new);
            self.len += 1;
            if is_new {
                self.put(item);
            }
        }
        if self.len >= CHUNK_LEN {
            self.flush(spool);
        }
    }

    #[inline]
    fn put(&mut self, value: &impl Serialize) {
        // There is room, and numbers always serialise.
        let written = postcard::to_slice(value, &mut self.buffer[self.len..]);
        self.len += written.map_or(0, |it| it.len());
    }

    fn flush(&mut self, spool: &Spool) {
        self.chunks
            .push(spool.append(&self.buffer[..mem::take(&mut self.len)]));
    }

    pub(super) fn finish(mut self, spool: &Spool) -> Reader {
        if self.len > 0 {
            self.flush(spool);
        }
        Reader {
            chunks: self.chunks.into_iter(),
            buffer: Vec::new(),
            read: 0,
            recent: Recent::default(),
        }
    }
}

/// Reads them back.
#[derive(Debug)]
pub(super) struct Reader {
    chunks: vec::IntoIter<(u64, usize)>,
    buffer: Vec<u8>,
    read: usize,
    recent: Recent,
}

impl Reader {
    /// The next call, whose items go to `take`.
    #[inline]
    pub(super) fn next(
        &mut self,
        spool: &Spool,
        mut take: impl FnMut(Item),
    ) -> io::Result<Option<Call>> {
        if self.read == self.buffer.len() {
            let Some(((offset, len), file)) = self.chunks.next().zip(spool.file.get()) else {
                (self.buffer, self.read) = (Vec::new(), 0);
                return Ok(None);
            };
            self.buffer.resize(len, 0);
            file.read_exact_at(&mut self.buffer, offset)?;
            self.read = 0;
        }
        let broken = |error| io::Error::other(format!("a temporary file is unusable: {error}"));
        let (call, mut rest) =
            postcard::take_from_bytes::<Call>(&self.buffer[self.read..]).map_err(broken)?;
        for _ in 0..call.items {
            let &slot = rest.split_off_first().ok_or(io::ErrorKind::UnexpectedEof)?;
            let item = self.recent.next(slot);
            if slot >= SLOTS {
                (*item, rest) = postcard::take_from_bytes(rest).map_err(broken)?;
            }
            take(*item);
        }
        self.read = self.buffer.len() - rest.len();
        Ok(Some(call))
    }
}
