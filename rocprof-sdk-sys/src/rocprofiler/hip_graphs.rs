//! HIP's table: the calls that capture graphs, and make them ready to launch.

use std::ffi::c_int;
use std::ptr;

use super::hip::{Stream, Table};
use super::table::{Original, own_call, wrap};
use crate::guard;

/// A `hipGraph_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Graph(pub usize);

/// A `hipGraphExec_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Executable(pub usize);

/// What a tool learns about graphs.
pub trait GraphHooks {
    /// Work on `stream` goes into a graph from now on.
    fn capture_began(stream: Stream);
    /// The capture has ended, with a graph unless it failed.
    fn capture_ended(stream: Stream, graph: Option<Graph>);
    /// `graph`, which has this many nodes if HIP says, was made ready to launch.
    fn instantiated(executable: Executable, graph: Graph, nodes: Option<usize>);
    /// A graph is about to be destroyed.
    fn destroying(graph: Graph);
    /// A node of some graph is about to be changed, removed or moved.
    fn editing();
    /// An executable is about to be destroyed, or to stop being what was instantiated.
    fn retiring(executable: Executable);
}

static GET_NODES: Original = Original::new();

/// Gives each slot a constant, named after its function.
macro_rules! slots {
    ($($slot:literal $name:ident($parameters:literal);)*) => {
        #[allow(non_upper_case_globals, reason = "HIP's names")]
        mod slot {
            $(pub(super) const $name: usize = $slot;)*
        }

        /// Each function's slot and name, and how many parameters it has.
        #[cfg(test)]
        pub(super) const FUNCTIONS: &[(usize, &str, usize)] =
            &[$(($slot, stringify!($name), $parameters),)*];
    };
}

slots! {
    119 hipGraphAddDependencies(4);
    136 hipGraphDestroy(1);
    137 hipGraphDestroyNode(1);
    142 hipGraphExecChildGraphNodeSetParams(3);
    143 hipGraphExecDestroy(1);
    147 hipGraphExecKernelNodeSetParams(3);
    153 hipGraphExecUpdate(4);
    155 hipGraphGetNodes(3);
    159 hipGraphInstantiate(5);
    160 hipGraphInstantiateWithFlags(3);
    165 hipGraphKernelNodeSetParams(2);
    181 hipGraphNodeSetEnabled(3);
    183 hipGraphRemoveDependencies(4);
    333 hipStreamBeginCapture(2);
    338 hipStreamEndCapture(2);
    421 hipStreamBeginCapture_spt(2);
    422 hipStreamEndCapture_spt(2);
    438 hipGraphInstantiateWithParams(3);
    456 hipGraphNodeSetParams(2);
    457 hipGraphExecNodeSetParams(3);
}

impl Table<'_> {
    /// Reports graphs to `H` from now on.
    pub fn hook_graphs<H: GraphHooks>(&self) {
        let slots = self.slots;
        GET_NODES.remember(slots, slot::hipGraphGetNodes);

        macro_rules! wrap_capture {
            ($begin:ident, $end:ident, $meaning:expr) => {
                wrap!(slots, slot::$begin, <H: GraphHooks>, fn(stream: Stream, mode: c_int) -> c_int, |begin| {
                    let status = begin();
                    if status == 0 {
                        guard::run(|| H::capture_began($meaning(stream)));
                    }
                    status
                });
                wrap!(slots, slot::$end, <H: GraphHooks>, fn(stream: Stream, graph: *mut Graph) -> c_int, |end| {
                    let status = end();
                    // SAFETY: HIP has stored a new graph there.
                    let graph = (status == 0 && !graph.is_null()).then(|| unsafe { *graph });
                    guard::run(|| H::capture_ended($meaning(stream), graph));
                    status
                });
            };
        }
        wrap_capture!(
            hipStreamBeginCapture,
            hipStreamEndCapture,
            std::convert::identity
        );
        wrap_capture!(
            hipStreamBeginCapture_spt,
            hipStreamEndCapture_spt,
            Stream::per_thread
        );

        macro_rules! wrap_instantiation {
            ($name:ident $(, $word:ident)*) => {
                wrap!(slots, slot::$name, <H: GraphHooks>,
                    fn(out: *mut Executable, graph: Graph $(, $word: usize)*) -> c_int, |instantiate| {
                    let status = instantiate();
                    if status == 0 {
                        // SAFETY: HIP has stored a new executable there, and the graph is live.
                        guard::run(|| unsafe { H::instantiated(*out, graph, count_nodes(graph)) });
                    }
                    status
                });
            };
        }
        wrap_instantiation!(hipGraphInstantiate, error_node, log, log_len);
        wrap_instantiation!(hipGraphInstantiateWithFlags, flags);
        wrap_instantiation!(hipGraphInstantiateWithParams, parameters);

        macro_rules! wrap_retirement {
            ($name:ident $(, $argument:ident: $type:ty)*) => {
                wrap!(self.holding(slot::$name), slot::$name, <H: GraphHooks>,
                    fn(executable: Executable $(, $argument: $type)*) -> c_int, |change| {
                    guard::run(|| H::retiring(executable));
                    change()
                });
            };
        }
        wrap_retirement!(hipGraphExecDestroy);
        wrap_retirement!(hipGraphExecUpdate, graph: Graph, error_node: usize, result: usize);
        wrap_retirement!(hipGraphNodeSetEnabled, node: usize, is_enabled: u32);
        wrap_retirement!(hipGraphExecKernelNodeSetParams, node: usize, parameters: usize);
        wrap_retirement!(hipGraphExecChildGraphNodeSetParams, node: usize, child: Graph);
        wrap_retirement!(hipGraphExecNodeSetParams, node: usize, parameters: usize);

        macro_rules! wrap_edit {
            ($name:ident($($word:ident),*)) => {
                wrap!(self.holding(slot::$name), slot::$name, <H: GraphHooks>,
                    fn($($word: usize),*) -> c_int, |edit| {
                    guard::run(H::editing);
                    edit()
                });
            };
        }
        wrap_edit!(hipGraphKernelNodeSetParams(node, parameters));
        wrap_edit!(hipGraphNodeSetParams(node, parameters));
        wrap_edit!(hipGraphDestroyNode(node));
        wrap_edit!(hipGraphAddDependencies(graph, from, to, count));
        wrap_edit!(hipGraphRemoveDependencies(graph, from, to, count));

        wrap!(slots, slot::hipGraphDestroy, <H: GraphHooks>, fn(graph: Graph) -> c_int, |destroy| {
            guard::run(|| H::destroying(graph));
            destroy()
        });
    }
}

/// `graph` must be live.
unsafe fn count_nodes(graph: Graph) -> Option<usize> {
    type GetNodes = unsafe extern "C" fn(Graph, *mut usize, *mut usize) -> c_int;
    let mut count = 0;
    // SAFETY: the type is the slot's. Without an array, it only counts.
    let ask = || unsafe { GET_NODES.get::<GetNodes>()(graph, ptr::null_mut(), &mut count) };
    let is_counted = GET_NODES.is_known() && own_call(ask) == 0;
    is_counted.then_some(count)
}
