//! Links each node of a backward pass to its forward operator.
//!
//! Autograd numbers the nodes that each thread makes. Operators carry the number of the next node,
//! so the last operator with a number is the one that made that node, unless the trace lacks that
//! one. So their names must agree too.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use rocprof_core::model::Site;

use super::inputs::Inputs;
use crate::import::records::Name;
use crate::recent::Recent;

/// How many operators may come between an operator and its backward pass.
const REMEMBERED_OPERATORS: usize = 100_000;
/// Of more threads than this with a forward pass, only the first are linked.
const MAX_FORWARD_THREADS: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct Forward {
    pub(super) name: Name,
    pub(super) inputs: Inputs,
    pub(super) module: Option<Arc<Site>>,
}

/// Whether a node such as `MseLossBackward0` is named after an operator such as `aten::mse_loss`.
pub(super) fn is_named_after(node: &str, operator: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        let own = &name[name.rfind(':').map_or(0, |colon| colon + 1)..];
        let letters = own.bytes().filter(u8::is_ascii_alphanumeric);
        letters.map(|letter| letter.to_ascii_lowercase())
    }
    let mut node = letters(node);
    letters(operator).all(|letter| node.next() == Some(letter))
}

#[derive(Debug, Default)]
pub(super) struct Autograd {
    /// The threads that run a backward pass for another thread.
    pub(super) threads: HashSet<u32>,
    /// The thread that ran the latest forward pass, and so is taken to call `backward()`.
    pub(super) caller: Option<u32>,
    /// By thread and sequence number.
    operators: Recent<(u32, u64), Forward, REMEMBERED_OPERATORS>,
    forward_threads: Vec<u32>,
    /// The thread that each of PyTorch's own ids has turned out to mean.
    tids: HashMap<u64, u32>,
}

impl Autograd {
    pub(super) fn add_forward(&mut self, tid: u32, sequence: u64, forward: Forward) {
        let threads = &mut self.forward_threads;
        if threads.len() < MAX_FORWARD_THREADS && !threads.contains(&tid) {
            threads.push(tid);
        }
        self.operators.insert((tid, sequence), forward);
    }

    /// The thread and the operator that made a node. `None` if that is not certain.
    pub(super) fn forward(&mut self, forward_thread: u64, sequence: u64) -> Option<(u32, Forward)> {
        let tid = match self.tids.get(&forward_thread) {
            Some(&known) => known,
            None => {
                let is_free = |tid: &u32| !self.tids.values().any(|taken| taken == tid);
                let threads = self.forward_threads.iter().copied().filter(is_free);
                let has_it = |&tid: &u32| self.operators.get_mut((tid, sequence)).is_some();
                let [tid] = *Vec::from_iter(threads.filter(has_it)) else {
                    return None;
                };
                *self.tids.entry(forward_thread).or_insert(tid)
            }
        };
        Some((tid, self.operators.get_mut((tid, sequence))?.clone()))
    }
}
