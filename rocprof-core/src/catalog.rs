use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashMap, HashSet, HashTable};

use crate::by_address::address;
use crate::model::{
    Agent, CodeObject, Counter, Kernel, Operation, Process, RegionPath, Site, SiteKind, Stream,
    Thread,
};
use crate::secrets::without_secrets;

/// Keeps one copy of each thing that events refer to.
///
/// Within a stream, equal things are the same `Arc`, so a sink can key its tables by address.
/// Inputs that feed one sink share one catalog.
#[derive(Debug, Default)]
pub struct Catalog {
    pub(crate) texts: Interner<str>,
    pub(crate) processes: Interner<Process>,
    pub(crate) agents: Interner<Agent>,
    /// Code objects.
    pub code_objects: Interner<CodeObject>,
    /// Counters.
    pub counters: Interner<Counter>,
    /// Kernels.
    pub kernels: Interner<Kernel>,
    /// Operations.
    pub operations: Interner<Operation>,
    /// Each command line as it was read, and without its secrets.
    commands: HashMap<Vec<String>, Vec<String>>,
    sites: HashTable<Arc<Site>>,
    threads: HashMap<(usize, u32), Arc<Thread>>,
    streams: HashMap<(usize, u64), Arc<Stream>>,
    paths: Vec<Arc<RegionPath>>,
    /// What every region needs of its path, kept small so that it stays in the cache.
    path_entries: Vec<PathEntry>,
    /// Indexes of `path_entries`, by their keys.
    path_indexes: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

#[derive(Debug)]
struct PathEntry {
    /// The addresses of the parent and the site.
    key: (usize, usize),
    /// A second reference to the path, which is lent out.
    spare: Option<Arc<RegionPath>>,
}

impl Catalog {
    /// `command` without the secrets that an earlier release may have stored. Each segment of a
    /// capture restates it, so the answer is kept.
    pub fn command(&mut self, command: Vec<String>) -> Vec<String> {
        let entry = self.commands.entry(command);
        entry.or_insert_with_key(|it| without_secrets(it)).clone()
    }

    /// The one copy of a thread, which takes the name of `thread`. Its process is from this catalog.
    pub(crate) fn thread(&mut self, thread: Thread) -> Arc<Thread> {
        let name = thread.name.get();
        let key = (address(&thread.process), thread.number);
        let known = self.threads.entry(key).or_insert_with(|| Arc::new(thread));
        known.name.set(name);
        Arc::clone(known)
    }

    /// The one copy of a stream, which takes the name of `stream`. Its process is from this catalog.
    pub(crate) fn stream(&mut self, stream: Stream) -> Arc<Stream> {
        let name = stream.name.get();
        let key = (address(&stream.process), stream.id);
        let known = self.streams.entry(key).or_insert_with(|| Arc::new(stream));
        known.name.set(name);
        Arc::clone(known)
    }

    /// The one copy of a site. Each segment defines its sites again, so a known one is not copied.
    pub fn site(&mut self, name: &str, kind: SiteKind, file: &Arc<str>, line: u32) -> Arc<Site> {
        let is_wanted =
            |it: &Arc<Site>| (it.line, it.kind, &it.file, &*it.name) == (line, kind, file, name);
        let hash = |name: &str, line| self.hasher.hash_one((name, line));
        let entry = self
            .sites
            .entry(hash(name, line), is_wanted, |it| hash(&it.name, it.line));
        let make = || {
            let (name, file) = (name.into(), Arc::clone(file));
            Arc::new(Site {
                name,
                kind,
                file,
                line,
            })
        };
        Arc::clone(entry.or_insert_with(make).get())
    }

    /// The path of `site` under `parent`. Both are from this catalog.
    pub fn path(&mut self, parent: Option<&Arc<RegionPath>>, site: &Arc<Site>) -> Arc<RegionPath> {
        let index = self.path_index(parent, site);
        Arc::clone(&self.paths[index])
    }

    #[inline(always)]
    fn path_index(&mut self, parent: Option<&Arc<RegionPath>>, site: &Arc<Site>) -> usize {
        let key = (parent.map_or(0, address), address(site));
        let is_wanted = |&index: &u32| self.path_entries[index as usize].key == key;
        match self.path_indexes.find(self.hasher.hash_one(key), is_wanted) {
            Some(&index) => index as usize,
            None => self.add_path(key, parent, site),
        }
    }

    /// As [`path`](Self::path). If they are given back, there is no atomic count to change, which
    /// would cost a region as much as all the rest of its decoding.
    #[inline(always)]
    pub(crate) fn lend_path(
        &mut self,
        parent: Option<&Arc<RegionPath>>,
        site: &Arc<Site>,
    ) -> Arc<RegionPath> {
        let index = self.path_index(parent, site);
        let spare = self.path_entries[index].spare.take();
        spare.unwrap_or_else(|| Arc::clone(&self.paths[index]))
    }

    /// Takes back a path of this catalog.
    #[inline(always)]
    pub(crate) fn give_back(&mut self, path: Arc<RegionPath>) {
        let index = path.index;
        self.path_entries[index].spare = Some(path);
    }

    #[cold]
    fn add_path(
        &mut self,
        key: (usize, usize),
        parent: Option<&Arc<RegionPath>>,
        site: &Arc<Site>,
    ) -> usize {
        let index = self.paths.len();
        let path = RegionPath::new(parent.cloned(), Arc::clone(site));
        self.paths.push(Arc::new(RegionPath { index, ..path }));
        self.path_entries.push(PathEntry { key, spare: None });
        let hash = |&index: &u32| self.hasher.hash_one(self.path_entries[index as usize].key);
        self.path_indexes
            .insert_unique(self.hasher.hash_one(key), index as u32, hash);
        index
    }
}

/// One copy of each distinct value.
#[derive(Debug)]
pub struct Interner<T: ?Sized>(HashSet<Arc<T>>);

impl<T: Eq + Hash> Interner<T> {
    /// The shared copy of `value`.
    pub fn intern(&mut self, value: T) -> Arc<T> {
        match self.0.get(&value) {
            Some(known) => Arc::clone(known),
            None => Arc::clone(self.0.get_or_insert(Arc::new(value))),
        }
    }
}

impl Interner<str> {
    /// Copies only a text that is new.
    pub(crate) fn intern_text(&mut self, text: &str) -> Arc<str> {
        Arc::clone(self.0.get_or_insert_with(text, |text| text.into()))
    }
}

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self(HashSet::new())
    }
}
