//! Resolves the ids in a file's records to agents, kernels, threads and so on.

use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::by_address::address;
use rocprof_core::model::{
    Agent, AgentKind, Attribution, CodeObject, Event, Kernel, Operation, Process, RegionId,
    RegionPath, Site, SiteKind, Stream, Thread,
};
use rocprof_core::{Catalog, Error, Id, Interner, Sink, id};
use serde::{Deserialize, Serialize};

use super::RegionNumber;
use crate::import::records::{AgentKey, Name, named_kernel};

/// What a file defines, gathered before its process is known.
#[derive(Debug, Default)]
pub(in crate::import) struct Definitions {
    /// Each with the number of its [`AgentKey::Id`].
    pub(in crate::import) agents: Vec<(u64, Agent)>,
    /// Each with the id of its code object.
    pub(in crate::import) kernels: HashMap<u64, (Kernel, u64)>,
    /// The URI and the agent of each.
    pub(in crate::import) code_objects: HashMap<u64, (String, Option<u64>)>,
    pub(in crate::import) thread_names: HashMap<u32, String>,
    pub(in crate::import) stream_names: HashMap<u64, String>,
    names: Interner<Name, Arc<str>>,
    named_kernels: Interner<KernelKey, (u64, Name)>,
}

id! { struct KernelKey; }

impl Definitions {
    pub(in crate::import) fn name(&mut self, text: &str) -> Name {
        self.names.intern_text(text, || ())
    }

    /// The name of a region, or `None` if `text` is empty.
    pub(in crate::import) fn rename(&mut self, text: &str) -> Option<Name> {
        (!text.is_empty()).then(|| self.name(text))
    }

    /// The key of a kernel in a file that has no list of kernels, and the kernel if it is new.
    ///
    /// The name is part of its identity: a renamed kernel has several, and ROCm 6.2 gives no id.
    pub(in crate::import) fn kernel(&mut self, id: u64, text: &str) -> (u64, Option<&mut Kernel>) {
        let (name, mut is_new) = (self.name(text), false);
        let key = self.named_kernels.intern((id, name), || is_new = true);
        let key = key.index() as u64;
        let make = || (named_kernel(id, text, Some(text)), 0);
        let new = is_new.then(|| &mut self.kernels.entry(key).or_insert_with(make).0);
        (key, new)
    }
}

id! {
    #[derive(Serialize, Deserialize)]
    pub(super) struct PathId;
}

/// Creates each object on first use. An id that the file never defines gets a placeholder.
pub(in crate::import) struct Resolver<'a> {
    pub(in crate::import) sink: &'a mut dyn Sink,
    pub(in crate::import) catalog: &'a mut Catalog,
    process: &'a Arc<Process>,
    definitions: Definitions,
    agents: HashMap<AgentKey, Arc<Agent>>,
    kernels: HashMap<u64, Arc<Kernel>>,
    threads: HashMap<u32, Arc<Thread>>,
    streams: HashMap<u64, Arc<Stream>>,
    sites: HashMap<(Name, SiteKind), Arc<Site>>,
    operations: HashMap<(Option<Name>, Name), Arc<Operation>>,
    /// By address.
    paths: Interner<PathId, usize, Arc<RegionPath>>,
}

impl<'a> Resolver<'a> {
    /// Emits the process and its agents.
    pub(in crate::import) fn new(
        mut definitions: Definitions,
        process: &'a Arc<Process>,
        catalog: &'a mut Catalog,
        sink: &'a mut dyn Sink,
    ) -> Result<Self, Error> {
        sink.event(Event::Process(process))?;
        let mut agents = HashMap::new();
        for (id, mut agent) in definitions.agents.drain(..) {
            agent.process = Arc::clone(process);
            let agent = Arc::new(agent);
            sink.event(Event::Agent(&agent))?;
            let by_kind = match agent.kind {
                AgentKind::Cpu => Some(AgentKey::Cpu(agent.index)),
                AgentKind::Gpu => Some(AgentKey::Gpu(agent.index)),
                _ => None,
            };
            let keys = by_kind.into_iter().chain([AgentKey::Id(id)]);
            agents.extend(keys.map(|key| (key, Arc::clone(&agent))));
        }
        Ok(Self {
            sink,
            catalog,
            process,
            definitions,
            agents,
            kernels: HashMap::new(),
            threads: HashMap::new(),
            streams: HashMap::new(),
            sites: HashMap::new(),
            operations: HashMap::new(),
            paths: Interner::default(),
        })
    }

    pub(in crate::import) fn text(&self, name: Name) -> &Arc<str> {
        self.definitions.names.key(name)
    }

    pub(in crate::import) fn agent(&mut self, key: AgentKey) -> Result<Arc<Agent>, Error> {
        if let Some(agent) = self.agents.get(&key) {
            return Ok(Arc::clone(agent));
        }
        let (kind, number) = match key {
            AgentKey::Id(id) => (AgentKind::Other, id as u32),
            AgentKey::Cpu(index) => (AgentKind::Cpu, index),
            AgentKey::Gpu(index) => (AgentKind::Gpu, index),
        };
        let mut agent = Agent::default();
        (agent.process, agent.kind) = (Arc::clone(self.process), kind);
        (agent.node, agent.logical_node, agent.index) = (number, number, number);
        let agent = Arc::new(agent);
        self.sink.event(Event::Agent(&agent))?;
        self.agents.insert(key, Arc::clone(&agent));
        Ok(agent)
    }

    pub(in crate::import) fn kernel(&mut self, key: u64) -> Arc<Kernel> {
        let make = || {
            let Some((mut kernel, id)) = self.definitions.kernels.remove(&key) else {
                return Arc::new(named_kernel(key, &format!("unknown kernel {key}"), None));
            };
            kernel.code_object = self.definitions.code_objects.get(&id).map(|(uri, agent)| {
                let mut object = CodeObject::default();
                (object.id, object.uri) = (id, uri.clone());
                object.agent = agent.and_then(|id| self.agents.get(&AgentKey::Id(id)).cloned());
                self.catalog.code_objects.intern(object)
            });
            self.catalog.kernels.intern(kernel)
        };
        Arc::clone(self.kernels.entry(key).or_insert_with(make))
    }

    pub(in crate::import) fn thread(&mut self, tid: u32) -> Arc<Thread> {
        let number = self.threads.len() as u32;
        let make = || {
            let name = self.definitions.thread_names.remove(&tid);
            let process = Arc::clone(self.process);
            Arc::new(Thread::new(process, number, tid, &name.unwrap_or_default()))
        };
        Arc::clone(self.threads.entry(tid).or_insert_with(make))
    }

    pub(in crate::import) fn stream(&mut self, id: u64) -> Arc<Stream> {
        let make = || {
            let name = self.definitions.stream_names.remove(&id);
            let process = Arc::clone(self.process);
            Arc::new(Stream::new(process, id, &name.unwrap_or_default()))
        };
        Arc::clone(self.streams.entry(id).or_insert_with(make))
    }

    /// Without a domain, it is a copy.
    pub(in crate::import) fn operation(
        &mut self,
        domain: Option<Name>,
        name: Name,
    ) -> Arc<Operation> {
        let text = |name: Name| Arc::clone(self.definitions.names.key(name));
        let make = || {
            let domain = domain.map_or_else(|| crate::amd::COPY.into(), text);
            let operation = Operation::new(domain, text(name));
            self.catalog.operations.intern(operation)
        };
        Arc::clone(self.operations.entry((domain, name)).or_insert_with(make))
    }

    pub(in crate::import) fn site(&mut self, name: Name, kind: SiteKind) -> Arc<Site> {
        let make = || {
            let name = self.definitions.names.key(name);
            self.catalog.site(name, kind, &Arc::default(), 0)
        };
        Arc::clone(self.sites.entry((name, kind)).or_insert_with(make))
    }

    pub(super) fn path(
        &mut self,
        parent: Option<&Arc<RegionPath>>,
        name: Name,
        kind: SiteKind,
    ) -> Arc<RegionPath> {
        let site = self.site(name, kind);
        self.catalog.path(parent, &site)
    }

    /// Whether any region has been numbered.
    pub(super) fn has_paths(&self) -> bool {
        !self.paths.is_empty()
    }

    pub(super) fn number(&mut self, id: RegionId, path: &Arc<RegionPath>) -> RegionNumber {
        let path = self.paths.intern(address(path), || Arc::clone(path));
        let RegionId { thread, serial } = id;
        RegionNumber {
            thread,
            serial,
            path,
        }
    }

    pub(super) fn attribution(&self, region: RegionNumber) -> Attribution {
        let (thread, serial) = (region.thread, region.serial);
        let path = Arc::clone(&self.paths[region.path]);
        Attribution::new(RegionId { thread, serial }, path)
    }
}
