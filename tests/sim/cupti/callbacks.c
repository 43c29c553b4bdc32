// The one subscriber, and the driver's events as its callbacks. They go on in a forked child.

#include "cupti.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_IDS = 1024 };
enum { SITE_ENTER = 0, SITE_EXIT = 1 };
enum { MODULE_LOADED = 6, MODULE_PROFILED = 8, NODE_CREATED = 13, NODE_CLONED = 20 };

typedef void callback_t(void* user_data, uint32_t domain, uint32_t id, const void* data);

// It is never freed, as a callback may be running when it unsubscribes.
typedef struct {
    callback_t* callback;
    void* user_data;
    _Atomic char is_enabled[DOMAINS][MAX_IDS];
} subscriber_t;

typedef struct {
    uint32_t site;
    const char* function;
    const void* parameters;
    void* result;
    const char* symbol;
    const context_t* context;
    uint32_t context_id;
    uint64_t* correlation_data;
    uint32_t correlation;
} call_data_t;

typedef struct {
    const context_t* context;
    stream_t* stream;
    void* descriptor;
} resource_data_t;

typedef struct {
    uint32_t id;
    size_t size;
    const char* cubin;
} module_data_t;

typedef struct {
    graph_t *graph, *original_graph;
    work_t *node, *original_node;
    uint32_t node_type;
    void *dependency, *executable;
} graph_data_t;

static _Atomic(subscriber_t*) subscriber;
// The last correlation id.
static _Atomic uint32_t calls;

void callbacks_finalize(void) {
    subscriber = NULL;
    calls = 0;
}

EXPORT int cuptiSubscribe(subscriber_t** out, callback_t* callback, void* user_data) {
    use_cupti(__func__);
    subscriber_t *new = calloc(1, sizeof *new), *none = NULL;
    new->callback = callback, new->user_data = user_data;
    if (atomic_compare_exchange_strong(&subscriber, &none, new)) return *out = new, CUPTI_OK;
    free(new);
    return CUPTI_MULTIPLE_SUBSCRIBERS;
}

EXPORT int cuptiUnsubscribe(subscriber_t* handle) {
    use_cupti(__func__);
    int is_known = handle && atomic_compare_exchange_strong(&subscriber, &handle, NULL);
    return is_known ? CUPTI_OK : CUPTI_INVALID_PARAMETER;
}

EXPORT int cuptiEnableCallback(uint32_t is_on, subscriber_t* handle, uint32_t domain, uint32_t id) {
    use_cupti(__func__);
    if (!handle || handle != subscriber || !domain || domain >= DOMAINS || id >= MAX_IDS)
        return CUPTI_INVALID_PARAMETER;
    handle->is_enabled[domain][id] = is_on != 0;
    return CUPTI_OK;
}

EXPORT int cuptiEnableDomain(uint32_t is_on, subscriber_t* handle, uint32_t domain) {
    int status = CUPTI_OK;
    for (uint32_t id = 1; id < MAX_IDS && !status; id++)
        status = cuptiEnableCallback(is_on, handle, domain, id);
    return status;
}

void notify(uint32_t domain, uint32_t id, const void* data) {
    subscriber_t* it = subscriber;
    if (it && it->is_enabled[domain][id]) it->callback(it->user_data, domain, id, data);
}

// Each end of a call is reported if it is enabled at that moment, so an exit may have no entry.
static void on_call(call_t* call, context_t* context, int* status) {
    if (!is_attached()) return;
    if (!call->correlation) call->correlation = ++calls;
    call_data_t data = {
        .site = status ? SITE_EXIT : SITE_ENTER,
        .function = sim_cuda_function_name(call->id),
        .parameters = call->launch ? (const void*)call->launch : call->words,
        .result = status,
        // It is valid only for a launch, so reading any other faults.
        .symbol = call->launch ? call->launch->function->code->name : (const char*)1,
        .context = context,
        .context_id = context ? context->id : 0,
        .correlation_data = &call->tool_data,
        .correlation = call->correlation,
    };
    notify(DOMAIN_DRIVER, call->id, &data);
}

static void notify_module(uint32_t id, const context_t* context, const module_t* module) {
    module_data_t data = {module->id, strlen(module->image), module->image};
    notify(DOMAIN_RESOURCE, id, &(resource_data_t){context, .descriptor = &data});
}

static void on_module_loaded(context_t* context, const module_t* module) {
    notify_module(MODULE_LOADED, context, module);
}

void notify_module_profiled(const context_t* context, const module_t* module) {
    notify_module(MODULE_PROFILED, context, module);
}

static void on_node_created(context_t* context, graph_t* graph, work_t* node, work_t* original) {
    graph_data_t data = {.graph = graph, .node = node};
    resource_data_t resource = {context, .descriptor = &data};
    notify(DOMAIN_RESOURCE, NODE_CREATED, &resource);
    data.original_node = original;
    if (original) notify(DOMAIN_RESOURCE, NODE_CLONED, &resource);
}

// SIM_UNTIMED names a kernel that gets no times, as when CUPTI runs out of device memory.
static void on_submitting(work_t* work) {
    if (!is_usable()) return;
    int is_timed = 1;
    if (work->kind == KERNEL) {
        const char* untimed = getenv("SIM_UNTIMED");
        is_timed = !count_kernel(work) && !(untimed && strcmp(untimed, work->code->name) == 0);
        sample_kernel(work);
    }
    activity_add_work(work, is_timed);
}

const hooks_t cupti_hooks = {
    on_call,      on_module_loaded,  on_node_created,   activity_instantiated, activity_replaying,
    on_submitting, activity_starting, activity_finished,
};
