//! Reassembles thread traces and code objects from their pieces.

use std::collections::BTreeMap;
use std::sync::Arc;

use rocprof_core::model::{Event, Whole};
use rocprof_core::{Error, Sink};
use rocprof_trace::{CodeObject, Problem, Trace};

use super::spill::{Spill, StoredBytes};
use crate::Profile;

/// The pieces of one process. Each trace or code object is kept up to its first gap.
#[derive(Debug, Default)]
pub(super) struct Pieces {
    code: BTreeMap<u64, Vec<u8>>,
    /// Each trace's bytes, and its expected length.
    traces: BTreeMap<Whole, (StoredBytes, u64)>,
    /// The architecture of each GPU, by its node.
    architectures: BTreeMap<u32, String>,
}

impl Pieces {
    /// Records a GPU, or a piece of a code object.
    pub(super) fn add_code(&mut self, event: Event<'_>) {
        match event {
            Event::Agent(agent) if agent.architecture.starts_with("gfx") => {
                self.architectures
                    .insert(agent.node, agent.architecture.clone());
            }
            Event::Piece(piece) => {
                let Whole::Code(id) = piece.whole else { return };
                let bytes = self.code.entry(id).or_default();
                if piece.offset == bytes.len() as u64 {
                    bytes.extend_from_slice(&piece.bytes);
                }
            }
            _ => {}
        }
    }

    /// Takes the bytes of one code object.
    pub(super) fn take_file(&mut self, id: u64) -> Option<Vec<u8>> {
        self.code.remove(&id)
    }

    /// Takes the code objects, as a trace without shader engines.
    pub(super) fn take_code(&mut self) -> Trace {
        let mut trace = Trace::default();
        trace.architecture = self.architectures.values().next().cloned();
        for (id, bytes) in std::mem::take(&mut self.code) {
            match CodeObject::new(id, bytes) {
                Ok(object) => trace.code.push(Arc::new(object)),
                Err(cause) => trace.problems.push(Problem::Unreadable(format!(
                    "code object {id} is damaged ({cause})"
                ))),
            }
        }
        trace
    }

    fn into_traces(mut self) -> impl Iterator<Item = Trace> {
        let code = self.take_code();
        let mut traces = BTreeMap::new();
        for (whole, (kept, length)) in self.traces {
            let Whole::ThreadTrace {
                dispatch,
                stretch,
                node,
                engine,
                counters,
            } = whole
            else {
                continue;
            };
            let trace = traces
                .entry((stretch, dispatch, node))
                .or_insert_with(|| code.clone());
            (trace.agent, trace.dispatch, trace.stretch, trace.counters) =
                (node.into(), dispatch, stretch, counters);
            trace.architecture = self.architectures.get(&node).cloned();
            if kept.len() < length {
                let reason = format!("the capture lacks part of shader engine {engine}'s trace");
                trace.problems.push(Problem::Unreadable(reason));
            }
            trace.engines.insert(engine, kept.into());
        }
        traces.into_values()
    }
}

/// Gathers the traces of each process.
struct Gatherer {
    dispatch: Option<u64>,
    spill: Spill,
    pieces: Pieces,
    traces: Vec<Trace>,
}

impl Gatherer {
    fn new(dispatch: Option<u64>, memory: usize) -> Self {
        Self {
            dispatch,
            spill: Spill::beyond(memory),
            pieces: Pieces::default(),
            traces: Vec::new(),
        }
    }

    fn finish(mut self) -> Vec<Trace> {
        self.traces.extend(self.pieces.into_traces());
        self.traces
    }
}

impl Sink for Gatherer {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        self.pieces.add_code(event);
        if let Event::Piece(piece) = event
            && let Whole::ThreadTrace { dispatch, .. } = piece.whole
            && self.dispatch.is_none_or(|wanted| wanted == dispatch)
        {
            let (kept, length) = self.pieces.traces.entry(piece.whole.clone()).or_default();
            *length = piece.length;
            if piece.offset == kept.len() {
                self.spill.keep(kept, &piece.bytes)?;
            }
        } else if let Event::Conclusion(_) = event {
            let pieces = std::mem::take(&mut self.pieces);
            self.traces.extend(pieces.into_traces());
        }
        Ok(())
    }
}

impl Profile {
    /// The thread traces of a capture, or only those of one `dispatch`, with their code objects.
    ///
    /// All but their first megabyte is kept in a temporary file, until the last of them is dropped.
    pub fn thread_traces(&self, dispatch: Option<u64>) -> Result<Vec<Trace>, Error> {
        let mut gatherer = Gatherer::new(dispatch, 1 << 20);
        self.read(&mut gatherer)?;
        Ok(gatherer.finish())
    }
}

/// The thread traces among the agents and pieces of one process, in memory.
#[doc(hidden)]
pub fn __thread_traces<'a>(events: impl Iterator<Item = Event<'a>>) -> Vec<Trace> {
    let mut gatherer = Gatherer::new(None, usize::MAX);
    // Only writing a file can fail, and this uses none.
    events.for_each(|event| _ = gatherer.event(event));
    gatherer.finish()
}
