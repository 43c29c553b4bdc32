//! HIP's table: the calls that capture, instantiate and change graphs.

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

/// A tool's callbacks for graphs.
pub trait GraphHooks {
    /// Work on `stream` goes into a graph from now on.
    fn on_capture_begin(stream: Stream);
    /// The capture has ended, with a graph unless it failed.
    fn on_capture_end(stream: Stream, graph: Option<Graph>);
    /// `graph` was instantiated. `nodes` is its number of nodes, if HIP reports it.
    fn on_instantiated(executable: Executable, graph: Graph, nodes: Option<usize>);
    /// A graph is about to be destroyed.
    fn before_graph_destroy(graph: Graph);
    /// A node of some graph is about to be changed, removed or moved.
    fn before_graph_edit();
    /// An executable graph is about to be destroyed or modified.
    fn before_executable_change(executable: Executable);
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
        GET_NODES.save(slots, slot::hipGraphGetNodes);

        macro_rules! wrap_capture {
            ($begin:ident, $end:ident, $resolve:expr) => {
                wrap!(slots, slot::$begin, <H: GraphHooks>, fn(stream: Stream, mode: c_int) -> c_int, |begin| {
                    let status = begin();
                    if status == 0 {
                        guard::run(|| H::on_capture_begin($resolve(stream)));
                    }
                    status
                });
                wrap!(slots, slot::$end, <H: GraphHooks>, fn(stream: Stream, graph: *mut Graph) -> c_int, |end| {
                    let status = end();
                    // SAFETY: HIP has stored a new graph there.
                    let graph = (status == 0 && !graph.is_null()).then(|| unsafe { *graph });
                    guard::run(|| H::on_capture_end($resolve(stream), graph));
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
                        guard::run(|| unsafe { H::on_instantiated(*out, graph, count_nodes(graph)) });
                    }
                    status
                });
            };
        }
        wrap_instantiation!(hipGraphInstantiate, error_node, log, log_len);
        wrap_instantiation!(hipGraphInstantiateWithFlags, flags);
        wrap_instantiation!(hipGraphInstantiateWithParams, parameters);

        macro_rules! wrap_executable_change {
            ($name:ident $(, $argument:ident: $type:ty)*) => {
                wrap!(self.slots_for(slot::$name), slot::$name, <H: GraphHooks>,
                    fn(executable: Executable $(, $argument: $type)*) -> c_int, |change| {
                    guard::run(|| H::before_executable_change(executable));
                    change()
                });
            };
        }
        wrap_executable_change!(hipGraphExecDestroy);
        wrap_executable_change!(hipGraphExecUpdate, graph: Graph, error_node: usize, result: usize);
        wrap_executable_change!(hipGraphNodeSetEnabled, node: usize, is_enabled: u32);
        wrap_executable_change!(hipGraphExecKernelNodeSetParams, node: usize, parameters: usize);
        wrap_executable_change!(hipGraphExecChildGraphNodeSetParams, node: usize, child: Graph);
        wrap_executable_change!(hipGraphExecNodeSetParams, node: usize, parameters: usize);

        macro_rules! wrap_edit {
            ($name:ident($($word:ident),*)) => {
                wrap!(self.slots_for(slot::$name), slot::$name, <H: GraphHooks>,
                    fn($($word: usize),*) -> c_int, |edit| {
                    guard::run(H::before_graph_edit);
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
            guard::run(|| H::before_graph_destroy(graph));
            destroy()
        });
    }
}

/// # Safety
/// `graph` must be live.
unsafe fn count_nodes(graph: Graph) -> Option<usize> {
    type GetNodes = unsafe extern "C" fn(Graph, *mut usize, *mut usize) -> c_int;
    let mut count = 0;
    // SAFETY: the type is the slot's. Without an array, it only counts.
    let query = || unsafe { GET_NODES.get::<GetNodes>()(graph, ptr::null_mut(), &mut count) };
    let is_counted = GET_NODES.is_saved() && own_call(query) == 0;
    is_counted.then_some(count)
}
