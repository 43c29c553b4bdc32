//! Puts thread traces and code objects together again.

use std::collections::BTreeMap;
use std::sync::Arc;

use rocprof_trace::{Bytes, CodeObject, Problem, Trace};

use crate::model::{Event, Whole};
use crate::{Error, Profile};

/// The pieces of one process.
#[derive(Debug, Default)]
pub(super) struct Pieces {
    /// The bytes up to the first gap, and how many there should be.
    wholes: BTreeMap<Whole, (Vec<u8>, u64)>,
    /// The architecture of each GPU, by its node.
    architectures: BTreeMap<u32, String>,
}

impl Pieces {
    pub(super) fn add(&mut self, event: Event<'_>, is_wanted: impl Fn(&Whole) -> bool) {
        match event {
            Event::Agent(agent) if agent.architecture.starts_with("gfx") => {
                self.architectures
                    .insert(agent.node, agent.architecture.clone());
            }
            Event::Piece(piece) if is_wanted(&piece.whole) => {
                let (bytes, length) = self.wholes.entry(piece.whole.clone()).or_default();
                *length = piece.length;
                if piece.offset == bytes.len() as u64 {
                    bytes.extend_from_slice(&piece.bytes);
                }
            }
            _ => {}
        }
    }

    /// Takes the code objects, as a trace of no shader engine.
    pub(super) fn take_code(&mut self) -> Trace {
        let mut trace = Trace::default();
        trace.architecture = self.architectures.values().next().cloned();
        for (whole, (bytes, _)) in &mut self.wholes {
            let &Whole::Code(id) = whole else { continue };
            match CodeObject::new(id, std::mem::take(bytes)) {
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
        for (whole, (bytes, length)) in self.wholes {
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
            if (bytes.len() as u64) < length {
                let reason = format!("the capture lacks part of shader engine {engine}'s trace");
                trace.problems.push(Problem::Unreadable(reason));
            }
            trace.engines.insert(engine, Bytes::Memory(bytes.into()));
        }
        traces.into_values()
    }
}

impl Profile {
    /// The thread traces of a capture, or only those of one `dispatch`, with their code objects.
    ///
    /// They are held in memory.
    pub fn thread_traces(&self, dispatch: Option<u64>) -> Result<Vec<Trace>, Error> {
        let is_wanted = |whole: &Whole| match whole {
            Whole::ThreadTrace { dispatch: id, .. } => dispatch.is_none_or(|wanted| wanted == *id),
            Whole::Code(_) => true,
        };
        let (mut traces, mut pieces) = (Vec::new(), Pieces::default());
        self.read(&mut |event: Event<'_>| match event {
            Event::Conclusion(_) => traces.extend(std::mem::take(&mut pieces).into_traces()),
            _ => pieces.add(event, is_wanted),
        })?;
        Ok(traces)
    }
}

/// The thread traces among the agents and pieces of one process.
#[doc(hidden)]
pub fn __thread_traces<'a>(events: impl Iterator<Item = Event<'a>>) -> Vec<Trace> {
    let mut pieces = Pieces::default();
    events.for_each(|event| pieces.add(event, |_| true));
    pieces.into_traces().collect()
}
