//! Operators, modules, and the backward pass of each.

use std::cell::Cell;

use rocprof::__private::{Argument, Name, Site, SiteKind, binding};

use crate::forward::{self, Forward, NodeId};
use crate::inputs::Inputs;
use crate::libtorch::{Libtorch, Observer, Record, Scope, layout};
use crate::{callers, state};

/// The engine records this around a node, its hooks, and the sums that pass its gradients on.
const EVALUATION_PREFIX: &str = "autograd::engine::evaluate_function";
/// The one node of a whole compiled graph.
const COMPILED_NODE: &str = "CompiledFunctionBackward";

thread_local! {
    static PLACE: Cell<Place> = const { Cell::new(Place::OUTSIDE) };
    static EVALUATION: Cell<Evaluation> = const { Cell::new(Evaluation::None) };
}

/// What the Python half says that a thread is in.
#[derive(Clone, Copy, Debug)]
struct Place {
    module: Option<&'static Site>,
    /// The compiler runs operators and modules by the thousand, on tensors that hold nothing.
    is_compiling: bool,
}

impl Place {
    const OUTSIDE: Self = Self {
        module: None,
        is_compiling: false,
    };
}

/// How far the engine is with one node.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Evaluation {
    None,
    Begun,
    /// The node's regions stay open until the evaluation ends.
    InNode {
        regions: Regions,
        is_compiled: bool,
    },
}

/// The tokens of up to three regions, outermost first.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Regions([u64; 3]);

impl Regions {
    fn close(self) {
        self.0.into_iter().rev().for_each(binding::close);
    }
}

fn is_wanted() -> bool {
    !PLACE.get().is_compiling && state::is_recording_operators()
}

/// In a compiled backward pass no forward operator is known, so each operator is a backward pass of
/// its own name. Its inputs are not a forward operator's, and are left out.
fn open_operator(name: &str, arguments: &[Argument<'_>]) -> u64 {
    match EVALUATION.get() {
        Evaluation::InNode {
            is_compiled: true, ..
        } => binding::open(binding::name_of_kind(SiteKind::Backward, name), &[]),
        _ => binding::open(binding::name_of_kind(SiteKind::Operator, name), arguments),
    }
}

/// Whether an operator only makes a view or allocates. These are half of all calls, and launch nothing.
fn is_bookkeeping(name: &str) -> bool {
    matches!(
        name.strip_prefix("aten::"),
        Some(
            "_reshape_alias"
                | "_unsafe_view"
                | "alias"
                | "as_strided"
                | "as_strided_"
                | "detach"
                | "empty"
                | "empty_like"
                | "empty_strided"
                | "expand"
                | "narrow"
                | "permute"
                | "resolve_conj"
                | "resolve_neg"
                | "result_type"
                | "select"
                | "slice"
                | "squeeze"
                | "t"
                | "transpose"
                | "unsqueeze"
                | "view"
        )
    )
}

pub(crate) enum Operator {
    Call {
        token: u64,
        /// Set if it may make an autograd node.
        node: Option<(NodeId, Forward)>,
    },
    Evaluation {
        outer: Evaluation,
    },
}

impl Observer for Operator {
    const SCOPE: Scope = Scope::Operator;
    const NEEDS_INPUTS: bool = true;

    fn start(record: Record<'_>) -> Option<Self> {
        let layout = layout().filter(|_| is_wanted())?;
        let name = record.name();
        if name.starts_with(EVALUATION_PREFIX) {
            callers::follow(record.torch);
            let outer = EVALUATION.replace(Evaluation::Begun);
            return Some(Self::Evaluation { outer });
        }
        let (is_shown, number) = (!is_bookkeeping(name), layout.node(record));
        if !is_shown && number.is_none() {
            return None;
        }
        let (mut token, mut inputs) = (0, Inputs::default());
        if is_shown {
            inputs = Inputs::of(layout.inputs(record));
            token = inputs.with_arguments(|arguments| open_operator(name, arguments));
        }
        let backward = number.and_then(|_| binding::named_site(SiteKind::Backward, name));
        let Some((number, backward)) = number.zip(backward) else {
            inputs.recycle();
            return Some(Self::Call { token, node: None });
        };
        let (thread, module) = (record.torch.thread(), PLACE.get().module);
        let node = Some((
            NodeId { thread, number },
            Forward {
                backward,
                module,
                inputs,
            },
        ));
        Some(Self::Call { token, node })
    }

    fn end(self) {
        match self {
            Self::Call { token, node } => {
                binding::close(token);
                if let Some((node, forward)) = node {
                    if Libtorch::get().is_some_and(|torch| torch.next_node() > node.number) {
                        forward::claim(node, &forward);
                    }
                    forward.inputs.recycle();
                }
            }
            Self::Evaluation { outer } => {
                if let Evaluation::InNode { regions, .. } = EVALUATION.replace(outer) {
                    regions.close();
                }
            }
        }
    }
}

/// An autograd node that another node or the program calls, outside the engine's evaluation.
pub(crate) struct Node(Regions);

impl Observer for Node {
    const SCOPE: Scope = Scope::Node;
    const NEEDS_INPUTS: bool = false;

    fn start(record: Record<'_>) -> Option<Self> {
        let layout = layout().filter(|_| is_wanted())?;
        callers::follow(record.torch);
        let as_forward = |forward: &Forward| {
            let module = (forward.module).map_or(0, |site| binding::open(Name::Site(site), &[]));
            let open =
                |arguments: &[Argument<'_>]| binding::open(Name::Site(forward.backward), arguments);
            Regions([module, forward.inputs.with_arguments(open), 0])
        };
        let as_itself = || {
            let name = record.name().trim_start_matches("torch::autograd::");
            Regions([
                binding::open(binding::name_of_kind(SiteKind::Backward, name), &[]),
                0,
                0,
            ])
        };
        let thread = layout.forward_thread(record);
        let regions = (layout.node(record))
            .and_then(|number| forward::with(NodeId { thread, number }, as_forward))
            .unwrap_or_else(as_itself);
        if matches!(EVALUATION.get(), Evaluation::Begun) {
            let is_compiled = record.name() == COMPILED_NODE;
            EVALUATION.set(Evaluation::InNode {
                regions,
                is_compiled,
            });
            return None;
        }
        Some(Self(regions))
    }

    fn end(self) {
        self.0.close();
    }
}

/// Something that only the Python half can see, until this is dropped.
#[derive(Debug)]
pub(crate) struct Span {
    regions: Regions,
    outer: (Place, Evaluation),
}

impl Span {
    fn new(open: impl FnOnce() -> [u64; 3]) -> Self {
        let outer = (PLACE.get(), EVALUATION.get());
        let regions = Regions(open());
        Self { regions, outer }
    }

    pub(crate) fn module(path: &str) -> Self {
        Self::new(|| {
            if !(state::follow_profile() && is_wanted()) {
                return [0; 3];
            }
            let [caller, recomputation] = open_recomputation();
            let module = binding::named_site(SiteKind::Module, path);
            PLACE.set(Place {
                module,
                ..PLACE.get()
            });
            [
                caller,
                recomputation,
                binding::open(Name::join(module, path), &[]),
            ]
        })
    }

    /// A checkpointed function, which is running again for the backward pass.
    pub(crate) fn recomputation() -> Self {
        Self::new(|| {
            let [caller, recomputation] = if is_wanted() {
                open_recomputation()
            } else {
                [0; 2]
            };
            [caller, recomputation, 0]
        })
    }

    /// A call of `backward()`. One that a node makes, for a checkpoint, has operators of its own.
    pub(crate) fn backward() -> Self {
        Self::new(|| [step_out_of_node().unwrap_or(0), 0, 0])
    }

    /// A compiled kernel, which does not go through PyTorch's dispatcher.
    pub(crate) fn operator(name: &str) -> Self {
        Self::new(|| {
            [
                if is_wanted() {
                    open_operator(name, &[])
                } else {
                    0
                },
                0,
                0,
            ]
        })
    }

    pub(crate) fn compilation(name: &str, arguments: &[Argument<'_>]) -> Self {
        Self::new(|| {
            PLACE.set(Place {
                is_compiling: true,
                ..PLACE.get()
            });
            let open = || binding::open(Name::Text(name), arguments);
            [if state::is_recording() { open() } else { 0 }, 0, 0]
        })
    }

    pub(crate) fn plain(name: &str, arguments: &[Argument<'_>]) -> Self {
        Self::new(|| [binding::open(Name::Text(name), arguments), 0, 0])
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        self.regions.close();
        PLACE.set(self.outer.0);
        EVALUATION.set(self.outer.1);
    }
}

/// If this thread is in a node's regions, hides them behind those of the caller of `backward()`.
fn step_out_of_node() -> Option<u64> {
    let torch =
        Libtorch::get().filter(|_| matches!(EVALUATION.get(), Evaluation::InNode { .. }))?;
    EVALUATION.set(Evaluation::None);
    Some(callers::enter_again(torch))
}

/// Forward code that runs inside a node is no part of that node's backward pass.
fn open_recomputation() -> [u64; 2] {
    let open = |caller| [caller, binding::open(Name::Text("recompute"), &[])];
    step_out_of_node().map_or([0; 2], open)
}
