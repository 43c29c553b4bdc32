// API callbacks for three of HIP's functions.

#include "sdk.h"

#include "../runtime/hip.h"

#include <stdio.h>

static hip_table_t next;

// The real payload is a union of every function's arguments, which tools leave to the SDK to read.
typedef struct {
    uint64_t size;
    const char* names[2];
    uint64_t values[2];
} call_data_t;

#define TRACED_CALL(name, arguments, first, second)                                                \
    trace_t trace;                                                                                 \
    call_data_t data = {sizeof data, {#first, #second}, {(uint64_t)first, (uint64_t)second}};      \
    if (!trace_open(&trace, "HIP_RUNTIME_API", #name)) return ENTRY(&next, name) arguments;        \
    trace_deliver(&trace, PHASE_ENTER, &data, sizeof data);                                        \
    enclosing_call = trace.record.internal_id;                                                     \
    int status = ENTRY(&next, name) arguments;                                                     \
    enclosing_call = 0;                                                                            \
    trace_deliver(&trace, PHASE_EXIT, &data, sizeof data);                                         \
    return status

static int allocate(void** ptr, size_t size) { TRACED_CALL(hipMalloc, (ptr, size), ptr, size); }

static int synchronize(stream_t* stream) {
    TRACED_CALL(hipStreamSynchronize, (stream), stream, stream);
}

static int launch(const kernel_t* func, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                  unsigned by, unsigned bz, unsigned shared, stream_t* stream, void** values,
                  void** extra) {
    TRACED_CALL(hipModuleLaunchKernel, (func, gx, gy, gz, bx, by, bz, shared, stream, values, extra),
                func, stream);
}

typedef int argument_callback_t(int kind, int operation, uint32_t number, const void* address,
                                int32_t indirections, const char* type, const char* name,
                                const char* text, int32_t dereferences, void* data);

EXPORT int rocprofiler_iterate_callback_tracing_kind_operation_args(record_t record,
                                                                    argument_callback_t* visit,
                                                                    int32_t max_dereferences,
                                                                    void* data) {
    if (record.kind != kind_id("HIP_RUNTIME_API")) return NOT_IMPLEMENTED;
    if (max_dereferences > 1 && record.phase == PHASE_ENTER) fatal("an output was dereferenced");
    const call_data_t* call = record.payload;
    for (uint32_t i = 0; i < 2 && (i == 0 || call->values[1] != call->values[0]); i++) {
        char text[24];
        snprintf(text, sizeof text, "%llu", (unsigned long long)call->values[i]);
        if (visit(record.kind, record.operation, i, &call->values[i], 0, "m", call->names[i], text,
                  0, data) != 0)
            break;
    }
    return SUCCESS;
}

void trace_hip(hip_table_t* table) {
    if (!is_configured("HIP_RUNTIME_API")) return;
    next = *table;
    table->slots[SLOT_hipMalloc] = allocate;
    table->slots[SLOT_hipStreamSynchronize] = synchronize;
    table->slots[SLOT_hipModuleLaunchKernel] = launch;
}
