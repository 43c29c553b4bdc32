// Graphs, each a chain of what one stream captured. An executable graph is a copy with ids of its own.

#include "cuda.h"

#include <stdlib.h>

struct graph {
    uint32_t id, count;
    work_t *first, **end;
    graph_state_t state;
};

static graph_t* create(void) {
    static _Atomic uint32_t created;
    graph_t* graph = malloc(sizeof *graph);
    *graph = (graph_t){.id = ++created, .end = &graph->first};
    return graph;
}

void add_node(graph_t* graph, const work_t* work, work_t* original) {
    work_t* node = malloc(sizeof *node);
    *node = *work;
    node->graph = graph->id, node->node = (uint64_t)graph->id << 32 | graph->count++;
    node->next = NULL;
    *graph->end = node, graph->end = &node->next;
    if (tool()) tool()->node_created(current_context, graph, node, original);
}

int sim_cuStreamBeginCapture_v2(stream_t* stream, int mode) {
    (void)mode;
    if (*capture_of(stream)) return CUDA_ILLEGAL_STATE;
    return *capture_of(stream) = create(), CUDA_OK;
}

int sim_cuStreamIsCapturing(stream_t* stream, int* status) {
    return *status = *capture_of(stream) != NULL, CUDA_OK;
}

int sim_cuStreamEndCapture(stream_t* stream, graph_t** out) {
    *out = *capture_of(stream);
    *capture_of(stream) = NULL;
    return *out ? CUDA_OK : CUDA_ILLEGAL_STATE;
}

int sim_cuGraphInstantiateWithFlags(graph_t** out, graph_t* graph, unsigned long long flags) {
    (void)flags;
    *out = create();
    for (work_t* node = graph->first; node; node = node->next) add_node(*out, node, node);
    if (tool()) tool()->instantiated(&(*out)->state);
    return CUDA_OK;
}

static void run_nodes(const uint64_t parameters[3]) {
    for (const work_t* node = (const work_t*)parameters[0]; node; node = node->next)
        node->code->run(node->parameters);
}

int sim_cuGraphLaunch(graph_t* graph, stream_t* stream) {
    static const cpu_kernel_t whole = {.name = "graph", .run = run_nodes};
    if (tool() && tool()->replaying(&graph->state))
        return submit(stream, &(work_t){WHOLE_GRAPH, &whole, {(uint64_t)graph->first}, .graph = graph->id});
    for (const work_t* node = graph->first; node; node = node->next) {
        work_t work = *node;
        work.next = NULL;
        submit(stream, &work);
    }
    return CUDA_OK;
}

int sim_cuGraphDestroy(graph_t* graph) {
    for (work_t *node = graph->first, *next; node; node = next) next = node->next, free(node);
    free(graph);
    return CUDA_OK;
}

int sim_cuGraphExecDestroy(graph_t* graph) {
    if (graph->state.can_be_whole) sim_cuda_drain(current_context);
    return sim_cuGraphDestroy(graph);
}
