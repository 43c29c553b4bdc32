// Lets a test play back the kernels and dispatches that a real GPU once reported.

#include "sdk.h"

EXPORT void stand_in_replay_kernel(uint64_t id, const char* name) {
    trace_t trace;
    kernel_symbol_data_t symbol = {.size = sizeof symbol, .id = id, .name = name};
    if (trace_open(&trace, "CODE_OBJECT", "CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER"))
        trace_deliver(&trace, PHASE_ENTER, &symbol, sizeof symbol);
}

EXPORT void stand_in_replay_dispatch(uint64_t id, uint64_t kernel, uint32_t node, uint64_t queue,
                                     uint64_t start, uint64_t end) {
    trace_t trace;
    dispatch_data_t data = {.size = sizeof data,
                            .info_size = 72,
                            .agent = agent_id(&(agent_t){.node = node}),
                            .queue = queue,
                            .kernel = kernel,
                            .dispatch = id};
    if (!trace_open(&trace, "KERNEL_DISPATCH", "KERNEL_DISPATCH_ENQUEUE")) return;
    trace_deliver(&trace, PHASE_ENTER, &data, sizeof data);
    trace_deliver(&trace, PHASE_EXIT, &data, sizeof data);
    data.ran = (interval_t){start, end};
    trace.record.operation = operation_id(trace.record.kind, "KERNEL_DISPATCH_COMPLETE");
    trace_deliver(&trace, PHASE_NONE, &data, sizeof data);
}
