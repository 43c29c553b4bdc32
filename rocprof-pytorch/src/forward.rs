//! Remembers the operator that made each recent autograd node, for that node's backward pass.

use std::sync::{LazyLock, Mutex, MutexGuard};

use rocprof::__private::Site;

use crate::inputs::Inputs;

/// A node that has this many newer ones goes by its own name in the backward pass.
const CAPACITY: usize = 1 << 16;
/// Spreads the threads over the table. Each counts its nodes from 0.
const THREAD_STRIDE: u64 = 40_503;

type Slot = Option<(NodeId, Forward)>;

static SLOTS: LazyLock<Box<[Mutex<Slot>]>> =
    LazyLock::new(|| (0..CAPACITY).map(|_| Mutex::default()).collect());

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NodeId {
    pub(crate) thread: u64,
    pub(crate) number: u64,
}

/// What a node's backward pass is to be recorded as.
#[derive(Debug)]
pub(crate) struct Forward {
    pub(crate) backward: &'static Site,
    pub(crate) module: Option<&'static Site>,
    pub(crate) inputs: Inputs,
}

/// Operators that call one another all see the node being made. The innermost made it, and as
/// that one ends first, the first to claim a node keeps it.
pub(crate) fn claim(node: NodeId, forward: &Forward) {
    if let Some(mut slot) = slot(node)
        && slot.as_ref().is_none_or(|(known, _)| *known != node)
    {
        let mut inputs = slot.take().map(|(_, old)| old.inputs).unwrap_or_default();
        inputs.copy_from(&forward.inputs);
        *slot = Some((node, Forward { inputs, ..*forward }));
    }
}

pub(crate) fn with<T>(node: NodeId, act: impl FnOnce(&Forward) -> T) -> Option<T> {
    let slot = slot(node)?;
    let (_, forward) = slot.as_ref().filter(|(known, _)| *known == node)?;
    Some(act(forward))
}

/// It never waits: two threads meet at a slot only as its node is being replaced.
fn slot(node: NodeId) -> Option<MutexGuard<'static, Slot>> {
    let index = (node.thread.wrapping_mul(THREAD_STRIDE)).wrapping_add(node.number);
    SLOTS[index as usize % CAPACITY].try_lock().ok()
}

#[cfg(test)]
mod tests {
    use rocprof::__private::SiteKind;

    use super::*;
    use rocprof::__private::binding;

    #[test]
    fn the_first_claim_holds_until_a_newer_node_needs_its_slot() {
        let node = |number| NodeId { thread: 1, number };
        let forward = |name| Forward {
            backward: binding::named_site(SiteKind::Backward, name).unwrap(),
            module: None,
            inputs: Inputs::default(),
        };
        let name = |number| with(node(number), |it| it.backward.name.resolve());
        claim(node(5), &forward("aten::addmm"));
        claim(node(5), &forward("aten::linear"));
        assert_eq!(name(5).unwrap(), "aten::addmm");

        let newer = 5 + CAPACITY as u64;
        assert_eq!(name(newer), None);
        claim(node(newer), &forward("aten::mul"));
        assert_eq!([name(5), name(newer)], [None, Some("aten::mul".into())]);
    }
}
