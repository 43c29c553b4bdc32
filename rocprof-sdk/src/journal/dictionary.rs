//! What the numbers in a journal stand for. Each is defined before anything refers to it.

use std::borrow::Cow;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, Weak};

use hashbrown::HashSet;
use rocprof_core::capture::Definitions;

use super::area::{self, Area};
use crate::common::codec::{self, Word, codec};
use crate::common::{IdResolver, lock};
use crate::marker::{Site, SiteName};

pub(super) const SIZE: usize = 16 << 20;
const RECENT_LEN: usize = 512;

/// One of a back end's ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Kernel(u64),
    Agent(u64),
    Operation(u32),
}

#[derive(Debug)]
pub(crate) enum Definition<'a> {
    Site(Word, SiteText<'a>),
    /// The bytes are [`Definitions`], of which the last of the key's kind is the one meant.
    Gpu(Key, Cow<'a, [u8]>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SiteText<'a> {
    pub(crate) name: Cow<'a, str>,
    /// Whether `name` is the path of an item inside a function, from which the name is made.
    pub(crate) is_path: bool,
    pub(crate) kind: u32,
    pub(crate) file: Cow<'a, str>,
    pub(crate) line: u32,
}

codec!(enum Key { 0 => Kernel(id), 1 => Agent(id), 2 => Operation(id) });
codec!(enum Definition<'_> { 0 => Site(address, text), 1 => Gpu(key, bytes) });
codec!(struct SiteText<'_> { name, is_path, kind, file, line });

#[derive(Debug)]
pub(crate) struct Dictionary {
    /// Its first word counts the words after it that have been given out.
    area: Area,
    /// Weak, as the back end's feed leads here.
    backend: Option<Weak<dyn IdResolver>>,
    defined: Mutex<HashSet<Key>>,
    /// In front of `defined`, for each kind of key.
    recent: Box<[AtomicU64]>,
}

impl Dictionary {
    pub(super) fn new(area: Area, backend: Option<Weak<dyn IdResolver>>) -> Self {
        Self {
            area,
            backend,
            defined: Mutex::default(),
            // Each starts with an id that belongs in another slot.
            recent: (1..=3 * RECENT_LEN as u64).map(AtomicU64::new).collect(),
        }
    }

    /// It takes no lock and allocates nothing, as a marker calls it.
    pub(crate) fn define_site(&self, site: &'static Site) {
        let (name, is_path) = match site.name {
            SiteName::Given(name) => (name, false),
            SiteName::OfFunction(inner_item) => (inner_item(), true),
        };
        let text = SiteText {
            name: name.into(),
            is_path,
            kind: site.kind as u32,
            file: site.file.into(),
            line: site.line,
        };
        self.append(&Definition::Site(codec::address_of(site), text));
    }

    /// It takes a lock only for an id that is new, or has not come up for a while.
    #[inline]
    pub(crate) fn define(&self, key: Key) {
        let (kind, id) = match key {
            Key::Kernel(id) => (0, id),
            Key::Agent(id) => (1, id),
            Key::Operation(id) => (2, id.into()),
        };
        let recent = &self.recent[kind * RECENT_LEN + id as usize % RECENT_LEN];
        if recent.load(Acquire) != id {
            self.describe(key);
            recent.store(id, Release);
        }
    }

    #[cold]
    fn describe(&self, key: Key) {
        // Unlocked while the back end is asked, which takes locks of its own.
        if lock(&self.defined).contains(&key) {
            return;
        }
        if let Some(backend) = self.backend() {
            let mut described = Definitions::default();
            match key {
                Key::Kernel(id) => described.kernels.extend(backend.kernel(id).map(Arc::new)),
                Key::Agent(id) => described.agents.extend(backend.agent(id).map(Arc::new)),
                Key::Operation(id) => {
                    (described.operations).extend(backend.operation(id).map(Arc::new))
                }
            }
            self.append(&Definition::Gpu(key, described.encode().into()));
        }
        lock(&self.defined).insert(key);
    }

    /// Describing an agent can call the driver, which a vendor's callback had better not.
    pub(crate) fn define_agents(&self) {
        let ids = self.backend().map(|backend| backend.agent_ids());
        (ids.into_iter().flatten()).for_each(|id| self.define(Key::Agent(id)));
    }

    fn backend(&self) -> Option<Arc<dyn IdResolver>> {
        self.backend.as_ref()?.upgrade()
    }

    /// If there is no room, recovery states the loss of what refers to it.
    fn append(&self, definition: &Definition<'_>) {
        let (words, len) = (self.area.words(), area::entry_len(definition));
        let used = words[0].fetch_add(len as u64, Relaxed) as usize;
        if let Some(slot) = words[1..].get(used..) {
            area::write_entry(slot, definition);
        }
    }
}

/// The definitions in the words that follow a dead process's count. It steps over unfinished ones.
pub(crate) fn read(mut words: &[Word]) -> Vec<Definition<'static>> {
    let mut definitions = Vec::new();
    while let Some(&first) = words.first() {
        let definition = area::read_entry(words);
        let len = area::stated_len(first).filter(|_| definition.is_some());
        words = &words[len.unwrap_or(1)..];
        definitions.extend(definition);
    }
    definitions
}
