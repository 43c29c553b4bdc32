//! Resolves a back end's ids to agents, kernels, streams and operations.

use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::model::{
    Agent, AgentKind, Call, Dispatch, Kernel, Launch, Operation, Process, Stream, Thread, Transfer,
};

use super::recent::Recent;
use crate::common::feed::{Called, Dispatched, Transferred};
use crate::gpu::{Backend, Queued, Switching};

/// Streams are forgotten at this many, as a program can make a new one for every launch.
const MAX_STREAMS: usize = 4096;

#[derive(Debug)]
pub(super) struct Devices {
    backend: Option<Arc<dyn Backend>>,
    process: Arc<Process>,
    agents: HashMap<u64, Arc<Agent>>,
    kernels: HashMap<u64, Arc<Kernel>>,
    streams: HashMap<u64, Arc<Stream>>,
    stream_names: Recent<String>,
    operations: HashMap<u32, Arc<Operation>>,
    /// By tid: threads that appear only in the vendor's records.
    unknown_threads: HashMap<u32, Arc<Thread>>,
}

impl Devices {
    pub(super) fn new(backend: Option<Arc<dyn Backend>>, process: Arc<Process>) -> Self {
        let (agents, kernels, streams, operations, unknown_threads) = Default::default();
        Self {
            backend,
            process,
            agents,
            kernels,
            streams,
            stream_names: Recent::new(MAX_STREAMS),
            operations,
            unknown_threads,
        }
    }

    pub(super) fn poll(&self) {
        self.backend.iter().for_each(|backend| backend.poll());
    }

    pub(super) fn holds_records(&self) -> bool {
        self.backend.iter().any(|backend| backend.holds_records())
    }

    pub(super) fn switching(&self) -> Switching {
        (self.backend.as_ref()).map_or_else(Switching::default, |it| it.switching())
    }

    pub(super) fn queued(&self) -> Vec<Queued> {
        self.backend.iter().flat_map(|it| it.queued()).collect()
    }

    pub(super) fn close(&self) {
        self.backend.iter().for_each(|backend| backend.close());
    }

    pub(super) fn agents(&mut self) -> Vec<Arc<Agent>> {
        let ids = self
            .backend
            .as_ref()
            .map(|backend| backend.agent_ids())
            .unwrap_or_default();
        ids.into_iter().map(|id| self.agent(id)).collect()
    }

    /// The GPU that the program's own calls know by this number, even with no back end.
    pub(super) fn with_runtime_index(&mut self, index: u32) -> Arc<Agent> {
        let mut agents = self.agents().into_iter();
        let listed = agents.find(|agent| agent.runtime_index == Some(index));
        listed.unwrap_or_else(|| {
            let mut agent = Agent::default();
            (agent.process, agent.kind) = (Arc::clone(&self.process), AgentKind::Gpu);
            (agent.index, agent.runtime_index) = (index, Some(index));
            (agent.node, agent.logical_node) = (index.saturating_add(1), index.saturating_add(1));
            Arc::new(agent)
        })
    }

    pub(super) fn dispatch(&mut self, from: &Dispatched, launch: Option<Arc<Launch>>) -> Dispatch {
        let mut dispatch = Dispatch::new(
            self.kernel(from.kernel),
            self.agent(from.agent),
            from.start,
            from.end,
        );
        dispatch.id = from.id;
        dispatch.correlation = from.correlation;
        dispatch.queue = from.queue;
        dispatch.stream = self.stream_of(from.stream, &launch);
        dispatch.grid = from.grid;
        dispatch.workgroup = from.workgroup;
        dispatch.shared_bytes = from.shared_bytes;
        dispatch.scratch_bytes = from.scratch_bytes;
        dispatch.launch = launch;
        dispatch
    }

    pub(super) fn transfer(&mut self, from: &Transferred, launch: Option<Arc<Launch>>) -> Transfer {
        let (operation, destination) =
            (self.operation(from.operation), self.agent(from.destination));
        let mut transfer = Transfer::new(operation, destination, from.start, from.end);
        transfer.correlation = from.correlation;
        transfer.source = from.source.map(|id| self.agent(id));
        transfer.source_address = from.source_address;
        transfer.destination_address = from.destination_address;
        transfer.bytes = from.bytes;
        transfer.stream = self.stream_of(from.stream, &launch);
        transfer.launch = launch;
        transfer
    }

    pub(super) fn call(&mut self, from: Called, thread: Arc<Thread>) -> Call {
        let mut call = Call::new(self.operation(from.operation), thread, from.start, from.end);
        call.correlation = from.correlation;
        call
    }

    /// A thread that has recorded nothing itself. Such threads are numbered down from the top.
    pub(super) fn unknown_thread(&mut self, tid: u32) -> Arc<Thread> {
        let describe = || Arc::new(Thread::new(Arc::clone(&self.process), !tid, tid, ""));
        Arc::clone(self.unknown_threads.entry(tid).or_insert_with(describe))
    }

    pub(super) fn kernel(&mut self, id: u64) -> Arc<Kernel> {
        let describe = || {
            let known = self.backend.as_ref().and_then(|backend| backend.kernel(id));
            Arc::new(known.unwrap_or_else(|| {
                let mut unknown = Kernel::default();
                (unknown.id, unknown.symbol) = (id, format!("(unknown kernel {id})").into());
                unknown
            }))
        };
        Arc::clone(self.kernels.entry(id).or_insert_with(describe))
    }

    pub(super) fn stream(&mut self, id: u64) -> Arc<Stream> {
        if self.streams.len() == MAX_STREAMS {
            self.streams.clear();
        }
        let describe = || {
            let name = self.stream_names.get(id).map_or("", String::as_str);
            Arc::new(Stream::new(Arc::clone(&self.process), id, name))
        };
        Arc::clone(self.streams.entry(id).or_insert_with(describe))
    }

    pub(super) fn name_stream(&mut self, id: u64, name: String) -> Arc<Stream> {
        self.stream_names.insert(id, name);
        self.stream_names.trim();
        self.streams.remove(&id);
        self.stream(id)
    }

    fn stream_of(&mut self, id: Option<u64>, launch: &Option<Arc<Launch>>) -> Option<Arc<Stream>> {
        let own = id.map(|id| self.stream(id));
        own.or_else(|| launch.as_ref()?.stream.clone())
    }

    fn operation(&mut self, id: u32) -> Arc<Operation> {
        let describe = || {
            let known = self
                .backend
                .as_ref()
                .and_then(|backend| backend.operation(id));
            Arc::new(
                known.unwrap_or_else(|| Operation::new("", format!("(unknown operation {id})"))),
            )
        };
        Arc::clone(self.operations.entry(id).or_insert_with(describe))
    }

    pub(super) fn agent(&mut self, id: u64) -> Arc<Agent> {
        let describe = || {
            let mut agent = self
                .backend
                .as_ref()
                .and_then(|backend| backend.agent(id))
                .unwrap_or_default();
            agent.process = Arc::clone(&self.process);
            Arc::new(agent)
        };
        Arc::clone(self.agents.entry(id).or_insert_with(describe))
    }
}
