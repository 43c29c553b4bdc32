//! Resolves a back end's ids to agents, kernels and streams.

use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_profile::model::{Agent, Dispatch, Kernel, Launch, Process, Stream};

use crate::gpu::{Backend, Dispatched};

/// Streams are forgotten at this many, as a program can make a new one for every launch.
const MAX_STREAMS: usize = 4096;

#[derive(Debug)]
pub(super) struct Devices {
    backend: Option<Arc<dyn Backend>>,
    process: Arc<Process>,
    agents: HashMap<u64, Arc<Agent>>,
    kernels: HashMap<u64, Arc<Kernel>>,
    streams: HashMap<u64, Arc<Stream>>,
}

impl Devices {
    pub(super) fn new(backend: Option<Arc<dyn Backend>>, process: Arc<Process>) -> Self {
        let (agents, kernels, streams) = Default::default();
        Self {
            backend,
            process,
            agents,
            kernels,
            streams,
        }
    }

    pub(super) fn poll(&self) {
        self.backend.iter().for_each(|backend| backend.poll());
    }

    pub(super) fn holds_records(&self) -> bool {
        self.backend.iter().any(|backend| backend.holds_records())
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
        dispatch.stream = from
            .stream
            .map(|id| self.stream(id))
            .or_else(|| launch.as_ref()?.stream.clone());
        dispatch.grid = from.grid;
        dispatch.workgroup = from.workgroup;
        dispatch.shared_bytes = from.shared_bytes;
        dispatch.scratch_bytes = from.scratch_bytes;
        dispatch.launch = launch;
        dispatch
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
        let describe = || Arc::new(Stream::new(Arc::clone(&self.process), id, ""));
        Arc::clone(self.streams.entry(id).or_insert_with(describe))
    }

    fn agent(&mut self, id: u64) -> Arc<Agent> {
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
