// The stand-in librocprofiler-sdk: tools' registration, agents, runtimes' tables, and exit.

#define _GNU_SOURCE
#include "sdk.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TOOLS = 3, MAX_WATCHERS = 8, MAX_AGENTS = 64, FIRST_AGENT = 40000 };

static int initialized, configuring, finalizing;
static configure_t* forced;
static configure_result_t tools[MAX_TOOLS];
static int tool_count;

static struct {
    table_callback_t* callback;
    int tables;
    void* data;
} watchers[MAX_WATCHERS];
static int watcher_count;

void fatal(const char* reason) {
    fprintf(stderr, "stand-in rocprofiler-sdk: %s\n", reason);
    abort();
}

int is_configuring(void) { return configuring; }
int is_finalizing(void) { return __atomic_load_n(&finalizing, __ATOMIC_SEQ_CST); }

// As the real one does, this waits for work in a forked child too, before any finaliser.
static void finalize(void) {
    if (__atomic_exchange_n(&finalizing, 1, __ATOMIC_SEQ_CST)) return;
    await_work_in_flight();
    for (int i = 0; i < tool_count; i++)
        if (tools[i].finalize) tools[i].finalize(tools[i].data);
}

static void finalize_client(client_id_t client) {
    (void)client;
    finalize();
}

// Before 1.4.2, the last of several entries is dropped unless a colon follows it.
static int find_listed_tools(configure_t** found) {
    char* list = strdup(getenv("ROCP_TOOL_LIBRARIES") ?: "");
    if (GENERATION < 10402 && strchr(list, ':')) *strrchr(list, ':') = 0;
    int count = 0;
    for (char *rest, *path = strtok_r(list, ":", &rest); path; path = strtok_r(NULL, ":", &rest)) {
        void* library = dlopen(path, RTLD_LOCAL | RTLD_LAZY);
        if (!library || count == MAX_TOOLS) fatal("a tool in ROCP_TOOL_LIBRARIES cannot be loaded");
        found[count++] = dlsym(library, "rocprofiler_configure");
    }
    free(list);
    return count;
}

static void configure_tool(configure_t* configure) {
    static uint32_t priority;
    client_id_t client = {.handle = 77 + priority};
#if GENERATION >= 10000
    client.size = sizeof client;
#endif
    client_id_t expected = client;
    const configure_result_t* result = configure(GENERATION, "stand-in", priority++, &client);
    expected.name = client.name;
    if (memcmp(&client, &expected, offsetof(client_id_t, handle) + sizeof client.handle) != 0)
        fatal("the tool wrote to a field of its client id other than the name");
    if (result && result->size != sizeof *result) fatal("the configure result's size is wrong");
    if (result && tool_count == MAX_TOOLS) fatal("too many tools");
    if (result) tools[tool_count++] = *result;
}

static void initialize_tools(int first) {
    initialized = -1, configuring = 1;
    for (int i = first; i < tool_count; i++)
        if (tools[i].initialize) tools[i].initialize(finalize_client, tools[i].data);
    initialized = 1, configuring = 0;
}

static void initialize(void) {
    if (initialized) return;
    initialized = -1;
    atexit(finalize);
    configure_t* found[MAX_TOOLS + 2] = {forced};
    int count = 1 + find_listed_tools(found + 1);
    found[count++] = dlsym(RTLD_DEFAULT, "rocprofiler_configure");
    for (int i = 0; i < count; i++) {
        int first = 0;
        while (found[first] != found[i]) first++;
        if (found[i] && first == i) configure_tool(found[i]);
    }
    initialize_tools(0);
}

// This succeeds even if runtimes have started, which are then never traced.
EXPORT int rocprofiler_force_configure(configure_t* configure) {
    if (initialized > 0 && GENERATION >= 10401) {
        int first = tool_count;
        configure_tool(configure);
        initialize_tools(first);
        // The tool is in, but the status is that of passing on the tables of runtimes not yet there.
        return FAILURE;
    }
    if (initialized) return CONFIGURATION_LOCKED;
    setenv("ROCPROFILER_REGISTER_FORCE_LOAD", "1", 1);
    forced = configure;
    initialize();
    if (GENERATION >= 10300 && !dlsym(RTLD_DEFAULT, "rocprofiler_register_library_api_table"))
        fputs("stand-in rocprofiler-sdk: Failed to invoke rocprofiler-register propagation\n", stderr);
    return SUCCESS;
}

EXPORT int rocprofiler_is_initialized(int* status) {
    *status = initialized;
    return SUCCESS;
}

EXPORT int rocprofiler_is_finalized(int* status) {
    *status = -is_finalizing();
    return SUCCESS;
}

EXPORT int rocprofiler_get_version(uint32_t* major, uint32_t* minor, uint32_t* patch) {
    *major = GENERATION / 10000;
    *minor = GENERATION / 100 % 100;
    *patch = GENERATION % 100;
    return SUCCESS;
}

EXPORT int rocprofiler_at_intercept_table_registration(table_callback_t* callback, int tables,
                                                       void* data) {
    if (initialized > 0) return CONFIGURATION_LOCKED;
    if (watcher_count == MAX_WATCHERS) fatal("too many table callbacks");
    watchers[watcher_count].callback = callback;
    watchers[watcher_count].tables = tables;
    watchers[watcher_count++].data = data;
    return SUCCESS;
}

static void announce_table(int kind, uint64_t version, void* table) {
    for (int i = 0; i < watcher_count; i++)
        if (watchers[i].tables & kind)
            watchers[i].callback(kind, version, 0, &table, 1, watchers[i].data);
}

static void announce_runtime(const char* operation, uint64_t version) {
    trace_t trace;
    runtime_data_t data = {.size = sizeof data, .version = version};
    if (trace_open(&trace, "RUNTIME_INITIALIZATION", operation))
        trace_deliver(&trace, PHASE_NONE, &data, sizeof data);
}

EXPORT int rocprofiler_set_api_table(const char* name, uint64_t version, uint64_t instance,
                                     void** tables, uint64_t count) {
    (void)instance;
    initialize();
    if (strcmp(name, "hsa") == 0) {
        trace_hsa(tables[0]);
        announce_runtime("RUNTIME_INITIALIZATION_HSA", version);
        announce_table(TABLE_HSA, version, tables[0]);
    } else if (strcmp(name, "hip") == 0) {
        trace_hip(tables[0]);
        announce_runtime("RUNTIME_INITIALIZATION_HIP", version);
        announce_table(TABLE_HIP, version, tables[0]);
    } else if (strcmp(name, "roctx") == 0) {
        announce_runtime("RUNTIME_INITIALIZATION_MARKER", version);
        for (uint64_t i = 0; i < count; i++)
            announce_table(TABLE_ROCTX_CORE << i, version, tables[i]);
    }
    return SUCCESS;
}

uint64_t agent_id(const agent_t* agent) { return FIRST_AGENT + agent->node; }

// Every agent of the machine is listed, whatever the device masks say.
EXPORT int rocprofiler_query_available_agents(int version,
                                              int (*visit)(int, const void**, size_t, void*),
                                              size_t size, void* data) {
    if (version != 1) return INVALID_ARGUMENT;
    if (size > sizeof(agent_record_t)) return INCOMPATIBLE_ABI;
    const char* kinds = getenv("SIM_AGENTS");
    agent_record_t agents[MAX_AGENTS];
    const void* pointers[MAX_AGENTS];
    int count = 0, of_type[2] = {0};
    for (; kinds && kinds[count] && count < MAX_AGENTS; count++) {
        int is_gpu = kinds[count] == 'G';
        agents[count] = (agent_record_t){
            .size = sizeof *agents,
            .id = FIRST_AGENT + count,
            .type = is_gpu ? 2 : 1,
            .cpu_cores_count = is_gpu ? 0 : 16,
            .simd_count = is_gpu ? 1216 : 0,
            .wave_front_size = is_gpu ? 64 : 0,
            .cu_count = is_gpu ? 304 : 16,
            .gfx_target_version = is_gpu ? 90402 : 0,
            .drm_render_minor = is_gpu ? 127 + count : 0,
            .gpu_id = is_gpu ? 1000 + count : 0,
            .name = is_gpu ? "gfx942" : "Simulated CPU",
            .vendor_name = is_gpu ? "AMD" : "CPU",
            .product_name = is_gpu ? "Simulated GPU" : "Simulated CPU",
            .model_name = "",
            .node_id = count,
            .logical_node_id = count,
            .logical_node_type_id = of_type[is_gpu]++,
        };
        pointers[count] = &agents[count];
    }
    return visit(version, pointers, count, data);
}
