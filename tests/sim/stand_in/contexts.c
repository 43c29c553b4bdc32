// Contexts, and the delivery of callbacks to them.

#define _GNU_SOURCE
#include "sdk.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_HANDLE = 0x5100 };

typedef struct {
    callback_t* callback;
    void* data;
    uint32_t operations;
} service_t;

static service_t services[MAX_CONTEXTS][MAX_KINDS];
static uint32_t context_count, active;
__thread uint64_t enclosing_call;

static int exists(uint64_t context) { return context - FIRST_HANDLE < context_count; }
static uint32_t bit(uint64_t context) { return 1u << (context - FIRST_HANDLE); }

EXPORT int rocprofiler_create_context(uint64_t* context) {
    if (!is_configuring()) return CONFIGURATION_LOCKED;
#if GENERATION >= 500
    if (*context != 0) return CONTEXT_ID_NOT_ZERO;
#endif
    if (context_count == MAX_CONTEXTS) fatal("too many contexts");
    *context = FIRST_HANDLE + context_count++;
    return SUCCESS;
}

EXPORT int rocprofiler_start_context(uint64_t context) {
    static __thread unsigned attempts;
    if (!exists(context)) return CONTEXT_NOT_FOUND;
    // The real library does this when another thread is starting a context too.
    if (getenv("SIM_RACING_STARTS") && attempts++ % 2 == 0) return CONTEXT_NOT_STARTED;
    counters_switching(context);
    __atomic_or_fetch(&active, bit(context), __ATOMIC_SEQ_CST);
    return SUCCESS;
}

EXPORT int rocprofiler_stop_context(uint64_t context) {
    if (!exists(context)) return CONTEXT_NOT_FOUND;
    counters_switching(context);
    uint32_t before = __atomic_fetch_and(&active, ~bit(context), __ATOMIC_SEQ_CST);
    if (before & bit(context)) end_stretch(context);
    return before & bit(context) ? SUCCESS : CONTEXT_NOT_FOUND;
}

EXPORT int rocprofiler_configure_callback_tracing_service(uint64_t context, int kind,
                                                          const int* operations, size_t count,
                                                          callback_t* callback, void* data) {
    if (!is_configuring()) return CONFIGURATION_LOCKED;
    if (!exists(context)) return CONTEXT_NOT_FOUND;
    if (kind == 0 || !kind_exists(kind)) fatal("an unknown kind throws a C++ exception");
    if (kind == kind_id("HIP_STREAM")) fatal("HIP_STREAM aborts on streams that it has not seen");
    service_t* service = &services[context - FIRST_HANDLE][kind];
    if (service->callback) return SERVICE_ALREADY_CONFIGURED;
    *service = (service_t){callback, data, count ? 0 : ~0u};
    for (size_t i = 0; i < count; i++) service->operations |= 1u << operations[i];
    return SUCCESS;
}

int is_active(uint64_t context) {
    return __atomic_load_n(&active, __ATOMIC_SEQ_CST) & bit(context);
}

int is_configured(const char* kind) {
    for (uint32_t i = 0; i < context_count; i++)
        if (services[i][kind_id(kind)].callback) return 1;
    return 0;
}

callback_t* first_callback(int kind, void** data) {
    for (uint32_t i = 0; i < context_count; i++)
        if (services[i][kind].callback) return *data = services[i][kind].data, services[i][kind].callback;
    fatal("no context has that kind");
}

int trace_open(trace_t* trace, const char* kind_name, const char* operation) {
    static uint64_t correlations;
    int kind = kind_id(kind_name);
    uint32_t listening = 0, now_active = __atomic_load_n(&active, __ATOMIC_SEQ_CST);
    for (uint32_t i = 0; i < context_count; i++)
        if (services[i][kind].callback) listening |= now_active & (1u << i);
    if (!listening) return 0;
    *trace = (trace_t){.contexts = listening};
    trace->record.thread = gettid();
    trace->record.internal_id =
        enclosing_call ? enclosing_call : __atomic_add_fetch(&correlations, 1, __ATOMIC_RELAXED);
    trace->record.kind = kind;
    trace->record.operation = operation_id(kind, operation);
    return 1;
}

// Each callback gets a copy of the payload, with rubbish after its end, that dies when it returns.
void trace_deliver(trace_t* trace, int phase, const void* payload, size_t size) {
    for (uint32_t i = 0; i < context_count; i++) {
        const service_t* service = &services[i][trace->record.kind];
        if (!(trace->contexts >> i & service->operations >> trace->record.operation & 1)) continue;
        _Alignas(8) char copy[MAX_PAYLOAD];
        memset(copy, 0xdd, sizeof copy);
        record_t record = trace->record;
        record.context = FIRST_HANDLE + i;
        record.phase = phase;
        record.payload = memcpy(copy, payload, size);
        service->callback(record, &trace->user_data[i], service->data);
        explicit_bzero(copy, sizeof copy);
    }
}
