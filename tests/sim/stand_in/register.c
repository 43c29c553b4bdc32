// The stand-in librocprofiler-register, through which runtimes reach the SDK.

#define _GNU_SOURCE
#include "../runtime/hsa_abi.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK, NO_TOOLS, MAX_RUNTIMES = 8 };

typedef int set_table_t(const char*, uint64_t version, uint64_t instance, void**, uint64_t count);

typedef struct {
    const char* name;
    uint32_t version;
    void* tables[3];
    uint64_t count;
    int passed_on;
} runtime_t;

static runtime_t runtimes[MAX_RUNTIMES];
static int runtime_count;

// Once found, the SDK is remembered, whatever becomes of the environment.
static set_table_t* find_sdk(void) {
    static set_table_t* set_table;
    if (set_table) return set_table;
    const char* path = getenv("ROCPROFILER_REGISTER_LIBRARY");
    if (!path && !getenv("ROCPROFILER_REGISTER_FORCE_LOAD") && !getenv("ROCP_TOOL_LIBRARIES") &&
        !dlsym(RTLD_DEFAULT, "rocprofiler_configure"))
        return NULL;
    set_table = dlsym(RTLD_DEFAULT, "rocprofiler_set_api_table");
    if (set_table) return set_table;
    void* sdk = dlopen(path ? path : "librocprofiler-sdk.so", RTLD_GLOBAL | RTLD_LAZY);
    if (!sdk) {
        fputs("stand-in rocprofiler-register: librocprofiler-sdk.so failed to load\n", stderr);
        abort();
    }
    return set_table = dlsym(sdk, "rocprofiler_set_api_table");
}

static int pass_on(runtime_t* runtime) {
    set_table_t* set_table = find_sdk();
    if (!set_table) return NO_TOOLS;
    runtime->passed_on = 1;
    return set_table(runtime->name, runtime->version, 0, runtime->tables, runtime->count);
}

EXPORT int rocprofiler_register_library_api_table(const char* name, uint32_t (*import)(void),
                                                  uint32_t version, void** tables, uint64_t count,
                                                  uint64_t* id) {
    (void)import;
    *id = __atomic_fetch_add(&runtime_count, 1, __ATOMIC_SEQ_CST);
    runtimes[*id] = (runtime_t){.name = name, .version = version, .count = count};
    memcpy(runtimes[*id].tables, tables, count * sizeof *tables);
    return pass_on(&runtimes[*id]);
}

#if GENERATION >= 10000
EXPORT int rocprofiler_register_invoke_nonpropagated_registrations(void) {
    for (int i = 0; i < runtime_count; i++)
        if (!runtimes[i].passed_on) pass_on(&runtimes[i]);
    return OK;
}
#endif
