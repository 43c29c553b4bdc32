//! Numbers each message as MPI matches it, and follows requests from their start to their end.

use std::collections::VecDeque;

use hashbrown::HashMap;
use rocprof_core::model::{Message, MessageKind, Stage};
use rocprof_sdk_sys::mpi::{Access, Effect, Envelope, Handle, Mode, Mpi, Status};

use super::communicators::{Communicators, id_from};

/// More than the requests that threads can free and be given again at one moment.
const MAX_OVERTAKEN: usize = 256;

#[derive(Debug)]
pub(super) struct Matching {
    communicators: Communicators,
    requests: HashMap<Handle, Request>,
    /// Requests whose handles MPI has given to one thread before another could report their end.
    overtaken: VecDeque<(Handle, Request)>,
    /// The messages that matching probes have taken.
    probed: HashMap<Handle, Message>,
}

#[derive(Clone, Copy, Debug)]
struct Request {
    /// As it was started, or will be.
    message: Message,
    is_persistent: bool,
    is_active: bool,
}

impl Matching {
    pub(super) fn new(mpi: &'static Mpi, size: u32) -> Self {
        Self {
            communicators: Communicators::new(mpi, size),
            requests: HashMap::new(),
            overtaken: VecDeque::new(),
            probed: HashMap::new(),
        }
    }

    /// Returns the message that the effect starts or finishes, if there is one.
    #[inline(always)]
    pub(super) fn apply(&mut self, effect: Effect) -> Option<Message> {
        match effect {
            Effect::Send(to, bytes, mode) => self.exchange(MessageKind::Send, to, bytes, mode),
            Effect::Receive(from, bytes, mode) => {
                self.exchange(MessageKind::Receive, from, bytes, mode)
            }
            Effect::Finish {
                request,
                status,
                was_freed,
            } => self.finish(request, status, was_freed),
            Effect::Collective {
                over,
                root,
                bytes,
                mode,
            } => {
                let mut message = self.communicators.get(over)?.collective(root, bytes);
                if matches!(mode, Mode::Persistent(_)) {
                    // Ranks may start it in any order among their other collectives.
                    message.communicator =
                        id_from([message.communicator.into(), message.sequence, 0]);
                    message.sequence = 0;
                }
                self.begin(message, mode)
            }
            Effect::Start(request) => self.start(request),
            Effect::Probe(from, bytes, handle) => self.probe(from, bytes, handle),
            Effect::ReceiveProbed(handle, mode) => {
                let message = self.probed.remove(&handle)?;
                self.begin(message, mode)
            }
            Effect::Access {
                access,
                object,
                target,
                bytes,
                is_whole,
            } => {
                let kind = match access {
                    Access::Put => MessageKind::Put,
                    Access::Get => MessageKind::Get,
                    Access::Read => MessageKind::Read,
                    Access::Write => MessageKind::Write,
                };
                let message = self.communicators.get(object)?.message(kind, target, bytes);
                self.begin(
                    message,
                    if is_whole {
                        Mode::Blocking
                    } else {
                        Mode::Started(None)
                    },
                )
            }
            Effect::Free(request) => self.requests.remove(&request).and(None),
            Effect::Create {
                new,
                parent,
                is_copy,
            } => self.communicators.create(new, parent, is_copy).and(None),
            Effect::Destroy {
                object,
                is_collective,
            } => self.communicators.destroy(object).filter(|_| is_collective),
            Effect::Ready => None,
        }
    }

    #[inline(always)]
    fn exchange(
        &mut self,
        kind: MessageKind,
        with: Envelope,
        bytes: u64,
        mode: Mode,
    ) -> Option<Message> {
        let communicator = self.communicators.get(with.communicator)?;
        let mut message = communicator.message(kind, with.rank, bytes);
        message.tag = with.tag;
        if !matches!(mode, Mode::Persistent(_)) {
            communicator.number(&mut message);
        }
        self.begin(message, mode)
    }

    /// Remembers the request, if there is one. Returns the message, unless nothing starts yet.
    #[inline(always)]
    fn begin(&mut self, mut message: Message, mode: Mode) -> Option<Message> {
        let (handle, is_persistent) = match mode {
            Mode::Blocking => return Some(message),
            Mode::Started(handle) => (handle, false),
            Mode::Persistent(handle) => (Some(handle), true),
        };
        message.stage = Stage::Start;
        let request = Request {
            message,
            is_persistent,
            is_active: !is_persistent,
        };
        if let Some(handle) = handle
            && let Some(earlier) = self.requests.insert(handle, request)
        {
            self.overtaken.truncate(MAX_OVERTAKEN);
            self.overtaken.push_front((handle, earlier));
        }
        request.is_active.then_some(message)
    }

    fn start(&mut self, handle: Handle) -> Option<Message> {
        let Request {
            message, is_active, ..
        } = self.requests.get_mut(&handle)?;
        *is_active = true;
        if message.kind == MessageKind::Collective {
            message.sequence += 1;
        } else {
            message.sequence = 0;
            let communicator = self.communicators.with_id(message.communicator);
            communicator.into_iter().for_each(|it| it.number(message));
        }
        Some(*message)
    }

    #[inline(always)]
    fn finish(
        &mut self,
        handle: Handle,
        status: Option<Status>,
        was_freed: bool,
    ) -> Option<Message> {
        let mut message = match was_freed {
            true => self.take(handle)?.message,
            false => {
                let request = self
                    .requests
                    .get_mut(&handle)
                    .filter(|it| it.is_persistent)?;
                std::mem::take(&mut request.is_active).then_some(request.message)?
            }
        };
        message.stage = Stage::Finish;
        let Some(status) = status.filter(|_| message.kind == MessageKind::Receive) else {
            return Some(message);
        };
        if status.is_cancelled {
            return self.cancel(&message).and(None);
        }
        message.bytes = status.bytes;
        // Only now is it known which message a wildcard has matched.
        if message.sequence == 0
            && let Some(communicator) = self.communicators.with_id(message.communicator)
        {
            message.peer = status.source.and_then(|rank| communicator.world_rank(rank));
            message.tag = status.tag;
            communicator.number(&mut message);
        }
        Some(message)
    }

    #[inline(always)]
    fn take(&mut self, handle: Handle) -> Option<Request> {
        if self.overtaken.is_empty() {
            return self.requests.remove(&handle);
        }
        match self.overtaken.iter().rposition(|it| it.0 == handle) {
            Some(oldest) => self.overtaken.remove(oldest).map(|(_, request)| request),
            None => self.requests.remove(&handle),
        }
    }

    /// The receives that were started after a cancelled one each get the message before.
    #[cold]
    fn cancel(&mut self, cancelled: &Message) -> Option<()> {
        let channel = |it: &Message| (it.kind, it.communicator, it.peer, it.tag);
        let communicator = self.communicators.with_id(cancelled.communicator)?;
        let count = communicator
            .count_like(cancelled)
            .filter(|_| cancelled.sequence != 0)?;
        *count = count.saturating_sub(1);
        for Request { message, .. } in self.requests.values_mut() {
            let is_later =
                channel(message) == channel(cancelled) && message.sequence > cancelled.sequence;
            message.sequence -= u64::from(is_later);
        }
        Some(())
    }

    fn probe(&mut self, from: Envelope, bytes: u64, handle: Option<Handle>) -> Option<Message> {
        let communicator = self.communicators.get(from.communicator)?;
        let mut message = communicator.message(MessageKind::Receive, from.rank, bytes);
        message.tag = from.tag;
        match handle {
            Some(handle) => {
                communicator.number(&mut message);
                self.probed.insert(handle, message);
            }
            None => message.sequence = communicator.count_like(&message).map_or(0, |it| *it + 1),
        }
        message.kind = MessageKind::Probe;
        Some(message)
    }
}
