// Which kinds of activity are recorded, and what each record says.

#include "cupti.h"
#include "records.h"

#include <string.h>

enum { CHANNELS = 8, LEAST_REGISTERS = 16 };

static _Atomic char is_enabled[KINDS];

EXPORT int cuptiActivityEnable(uint32_t kind) {
    use_cupti(__func__);
    if (!record_length(kind)) return CUPTI_INVALID_KIND;
    if ((kind == KIND_KERNEL && is_enabled[KIND_SERIAL_KERNEL]) ||
        (kind == KIND_SERIAL_KERNEL && is_enabled[KIND_KERNEL]))
        return CUPTI_NOT_COMPATIBLE;
    is_enabled[kind] = 1;
    return CUPTI_OK;
}

EXPORT int cuptiActivityDisable(uint32_t kind) {
    use_cupti(__func__);
    if (!record_length(kind)) return CUPTI_INVALID_KIND;
    is_enabled[kind] = 0;
    return CUPTI_OK;
}

void activity_finalize(void) {
    for (int kind = 0; kind < KINDS; kind++) is_enabled[kind] = 0;
}

void activity_instantiated(graph_state_t* graph) { graph->can_be_whole = is_enabled[KIND_GRAPH]; }

// Each of these failures was seen with CUPTI 13.0 on an H100.
int activity_replaying(graph_state_t* graph) {
    if (!is_usable()) return 0;
    uint32_t now = attachment();
    if (graph->stale_in && graph->stale_in != now)
        fail("a graph faults, as CUPTI was finalized after it traced it whole or left it untraced");
    if (is_enabled[KIND_GRAPH] && !graph->can_be_whole)
        fail("CUPTI crashes on tracing a graph as a whole that it did not see instantiated so");
    int is_by_kernel = is_enabled[KIND_KERNEL] && !is_enabled[KIND_GRAPH];
    if (is_by_kernel) graph->traced_in = now, graph->stale_in = 0;
    else if (graph->traced_in == now || is_enabled[KIND_GRAPH]) graph->stale_in = now;
    return is_enabled[KIND_GRAPH];
}

int activity_instruments_kernels(void) { return is_enabled[KIND_KERNEL]; }

EXPORT int cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid_bytes, record_t** record) {
    if (!buffer) return CUPTI_INVALID_PARAMETER;
    uint8_t* next = *record ? (uint8_t*)*record + record_length((*record)->kind) : buffer;
    if (next >= buffer + valid_bytes) return CUPTI_MAX_LIMIT_REACHED;
    size_t length = record_length(((record_t*)next)->kind);
    if (!length) return CUPTI_INVALID_KIND;
    if (next + length > buffer + valid_bytes) return CUPTI_MAX_LIMIT_REACHED;
    return *record = (record_t*)next, CUPTI_OK;
}

static place_t place_of(const work_t* work) {
    return (place_t){work->context->device, work->context->id, work->stream};
}

// As in CUPTI 13.0, it has no local memory even if the kernel has a frame.
static kernel_record_t describe_kernel(const work_t* work) {
    const launch_t* it = &work->launch;
    uint32_t registers = it->function->registers;
    return (kernel_record_t){
        .kind = is_enabled[KIND_SERIAL_KERNEL] ? KIND_SERIAL_KERNEL : KIND_KERNEL,
        .registers = registers < LEAST_REGISTERS ? LEAST_REGISTERS : registers,
        .place = place_of(work),
        .grid = {it->grid[0], it->grid[1], it->grid[2]},
        .block = {it->block[0], it->block[1], it->block[2]},
        .dynamic_shared_bytes = it->shared_bytes,
        .correlation = work->correlation,
        .name = work->code->name,
        .node = work->node,
        .graph = work->graph,
        .channel = work->stream % CHANNELS,
    };
}

static record_t describe(const work_t* work) {
#define TRANSFER(record_kind)                                                                      \
    .kind = record_kind, .bytes = work->bytes, .place = place_of(work),                            \
    .correlation = work->correlation, .node = work->node, .graph = work->graph
    switch (work->kind) {
    case KERNEL: return (record_t){.kernel = describe_kernel(work)};
    case UPLOAD:
        return (record_t){.copy = {TRANSFER(KIND_COPY), .direction = COPY_TO_DEVICE,
                                   MEMORY_PAGEABLE, MEMORY_DEVICE, .count = 1}};
    case DOWNLOAD:
        return (record_t){.copy = {TRANSFER(KIND_COPY), .direction = COPY_TO_HOST, MEMORY_DEVICE,
                                   MEMORY_PAGEABLE, .count = 1}};
    case PEER_COPY:
        return (record_t){.peer_copy = {TRANSFER(KIND_PEER_COPY), .direction = COPY_TO_PEER,
                                        MEMORY_DEVICE, MEMORY_DEVICE,
                                        .source_device = work->source->device, work->source->id,
                                        work->destination->device, work->destination->id}};
    case WHOLE_GRAPH:
        return (record_t){.graph = {KIND_GRAPH, work->correlation, .device = work->context->device,
                                    work->graph, work->context->id, work->stream}};
    default:
        return (record_t){
            .fill = {TRANSFER(KIND_FILL), .value = work->parameters[2], .memory = MEMORY_DEVICE}};
    }
}

void activity_add_work(work_t* work, int is_timed) {
    record_t record = describe(work);
    if (!is_enabled[record.kind] && record.kind != KIND_GRAPH) return;
    work->runs_alone |= record.kind == KIND_SERIAL_KERNEL;
    work->record = buffer_append_pending(&record, is_timed);
}

void activity_add_own_kernel(const work_t* work, const char* name) {
    work_t own = *work;
    own.code = &(cpu_kernel_t){.name = name};
    own.graph = own.node = 0, own.record = NULL;
    activity_add_work(&own, 1);
    if (own.record) pending_start(own.record), pending_finish(own.record);
}

void activity_add_stream_name(stream_t* stream, const char* name) {
    if (!is_usable() || !is_enabled[KIND_NAME]) return;
    const context_t* context = NULL;
    uint32_t id = sim_cuda_stream_id(stream, &context);
    if (!id) return;
    place_t place = {context->device, context->id, id};
    buffer_append(&(record_t){.name = {KIND_NAME, OBJECT_STREAM, place, strdup(name)}});
}

void activity_starting(work_t* work) { pending_start(work->record); }

void activity_finished(work_t* work) { pending_finish(work->record); }
