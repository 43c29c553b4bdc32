use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashMap, HashSet, HashTable};

use crate::by_address::address;
use crate::model::{
    Agent, CodeObject, Counter, Kernel, Operation, Process, RegionPath, Site, SiteKind, Stream,
    Thread,
};
use crate::secrets::without_secrets;
use crate::{Id, Interner, id};

/// Keeps one shared copy of everything that events refer to.
///
/// Within a stream, equal values are the same `Arc`, so a sink can key its tables by address.
/// Inputs that feed one sink share one catalog.
#[derive(Debug, Default)]
pub struct Catalog {
    pub(crate) texts: ArcSet<str>,
    pub(crate) processes: ArcSet<Process>,
    pub(crate) agents: ArcSet<Agent>,
    /// Code objects.
    pub code_objects: ArcSet<CodeObject>,
    /// Counters.
    pub counters: ArcSet<Counter>,
    /// Kernels.
    pub kernels: ArcSet<Kernel>,
    /// Operations.
    pub operations: ArcSet<Operation>,
    /// Each command line as it was read, and without its secrets.
    commands: HashMap<Vec<String>, Vec<String>>,
    sites: HashTable<Arc<Site>>,
    threads: HashMap<(usize, u32), Arc<Thread>>,
    streams: HashMap<(usize, u64), Arc<Stream>>,
    paths: Vec<Arc<RegionPath>>,
    /// A spare reference to each of `paths`, keyed by the addresses of its parent and its site. It
    /// is separate from `paths` so that it stays in the CPU's cache.
    spares: Interner<PathId, (usize, usize), Option<Arc<RegionPath>>>,
    hasher: DefaultHashBuilder,
}

id! { struct PathId; }

impl Catalog {
    /// `command` without any secrets that an earlier release stored. The result is cached, because
    /// every segment repeats the command.
    pub fn command(&mut self, command: Vec<String>) -> Vec<String> {
        let entry = self.commands.entry(command);
        entry.or_insert_with_key(|it| without_secrets(it)).clone()
    }

    /// The shared copy of `thread`, with its name updated. Its process must be from this catalog.
    pub(crate) fn thread(&mut self, thread: Thread) -> Arc<Thread> {
        let name = thread.name.get();
        let key = (address(&thread.process), thread.number);
        let known = self.threads.entry(key).or_insert_with(|| Arc::new(thread));
        known.name.set(name);
        Arc::clone(known)
    }

    /// The shared copy of `stream`, with its name updated. Its process must be from this catalog.
    pub(crate) fn stream(&mut self, stream: Stream) -> Arc<Stream> {
        let name = stream.name.get();
        let key = (address(&stream.process), stream.id);
        let known = self.streams.entry(key).or_insert_with(|| Arc::new(stream));
        known.name.set(name);
        Arc::clone(known)
    }

    /// The shared copy of a site. It allocates only for a new one.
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
        let id = self.path_id(parent, site);
        Arc::clone(&self.paths[id.index()])
    }

    #[inline(always)]
    fn path_id(&mut self, parent: Option<&Arc<RegionPath>>, site: &Arc<Site>) -> PathId {
        let key = (parent.map_or(0, address), address(site));
        (self.spares.get(&key)).unwrap_or_else(|| self.add_path(key, parent, site))
    }

    #[cold]
    #[inline(never)]
    fn add_path(
        &mut self,
        key: (usize, usize),
        parent: Option<&Arc<RegionPath>>,
        site: &Arc<Site>,
    ) -> PathId {
        let mut path = RegionPath::new(parent.cloned(), Arc::clone(site));
        if let Some(Some(stripped)) = &mut path.stripped {
            *stripped = self.path(stripped.parent.as_ref(), &stripped.site);
        }
        self.spares.intern(key, || {
            path.index = self.paths.len();
            self.paths.push(Arc::new(path));
            None
        })
    }

    /// As [`path`](Self::path), but takes the spare reference if there is one. That avoids an
    /// atomic operation, which would double the cost of decoding a region.
    #[inline(always)]
    pub(crate) fn take_spare_path(
        &mut self,
        parent: Option<&Arc<RegionPath>>,
        site: &Arc<Site>,
    ) -> Arc<RegionPath> {
        let id = self.path_id(parent, site);
        let spare = self.spares[id].take();
        spare.unwrap_or_else(|| Arc::clone(&self.paths[id.index()]))
    }

    /// Keeps a path of this catalog as the spare reference.
    #[inline(always)]
    pub(crate) fn return_spare_path(&mut self, path: Arc<RegionPath>) {
        let id = PathId::from_index(path.index);
        self.spares[id] = Some(path);
    }
}

/// One copy of each distinct value.
#[derive(Debug)]
pub struct ArcSet<T: ?Sized>(HashSet<Arc<T>>);

impl<T: Eq + Hash> ArcSet<T> {
    /// The shared copy of `value`.
    pub fn intern(&mut self, value: T) -> Arc<T> {
        match self.0.get(&value) {
            Some(known) => Arc::clone(known),
            None => Arc::clone(self.0.get_or_insert(Arc::new(value))),
        }
    }
}

impl ArcSet<str> {
    /// Allocates only for a new text.
    pub(crate) fn intern_text(&mut self, text: &str) -> Arc<str> {
        Arc::clone(self.0.get_or_insert_with(text, |text| text.into()))
    }
}

impl<T: ?Sized> Default for ArcSet<T> {
    fn default() -> Self {
        Self(HashSet::new())
    }
}
