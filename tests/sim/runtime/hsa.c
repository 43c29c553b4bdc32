// The simulated libhsa-runtime64: start-up and agents.
//
// SIM_AGENTS has a letter for each node of the machine, C for a CPU and G for a GPU.

#define _GNU_SOURCE
#include "hsa.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_AGENTS = 64, HSA_VERSION = 11800 };

static hsa_tables_t tables;
static int started;
static agent_t machine[MAX_AGENTS];
static const agent_t* visible[2 * MAX_AGENTS + 1];

const agent_t* const* sim_agents(void) { return visible; }

static void find_agents(void) {
    const char* kinds = getenv("SIM_AGENTS");
    const agent_t* gpus[MAX_AGENTS];
    size_t count = 0, gpu_count = 0;
    for (uint32_t node = 0; kinds && kinds[node] && node < MAX_AGENTS; node++) {
        machine[node] = (agent_t){.is_gpu = kinds[node] == 'G', .node = node};
        if (machine[node].is_gpu) gpus[gpu_count++] = &machine[node];
        else visible[count++] = &machine[node];
    }
    char* mask = getenv("ROCR_VISIBLE_DEVICES");
    for (size_t i = 0; i < gpu_count && (!mask || *mask); i++) {
        size_t ordinal = mask ? strtoul(mask + (*mask == ','), &mask, 10) : i;
        if (ordinal >= gpu_count) break;
        visible[count++] = gpus[ordinal];
    }
}

// Both of its node numbers, and nothing else.
static int agent_info(const agent_t* agent, int attribute, uint32_t* out) {
    *out = agent->node;
    return attribute == 16 || attribute == 0xA004 ? STATUS_OK : STATUS_INVALID_ARGUMENT;
}

static int accept(void) { return STATUS_OK; }

static void not_simulated(void) {
    fputs("simulated HSA: a function that is not simulated was called\n", stderr);
    abort();
}

static hsa_table_t* new_table(uint32_t major, size_t slots, void* filler) {
    uint32_t size = sizeof(hsa_table_t) + slots * sizeof(void*);
    hsa_table_t* table = malloc(size);
    table->version = (table_version_t){.major = major, .size = size};
    for (size_t i = 0; i < slots; i++) table->slots[i] = filler;
    return table;
}

static void start(void) {
    find_agents();
    tables = (hsa_tables_t){
        .version = {.major = 3, .size = sizeof tables, .step = 1},
        .core = new_table(2, HSA_CORE_SLOTS, not_simulated),
        .amd = new_table(2, HSA_AMD_SLOTS, not_simulated),
        .finalizer = new_table(2, HSA_FINALIZER_SLOTS, not_simulated),
        .image = new_table(2, HSA_IMAGE_SLOTS, not_simulated),
        .tools = new_table(1, HSA_TOOLS_SLOTS, NULL),
        .pc_sampling = new_table(1, HSA_PC_SAMPLING_SLOTS, not_simulated),
    };
    void **core = tables.core->slots, **amd = tables.amd->slots;
    core[SLOT_hsa_executable_freeze] = core[SLOT_hsa_executable_destroy] = accept;
    amd[SLOT_hsa_amd_profiling_set_profiler_enabled] = accept;
    core[SLOT_hsa_agent_get_info] = agent_info;
    signals_install(&tables);
    queues_install(&tables);
    copy_engine_install(&tables);
    if (queries_install) queries_install(&tables);
    __atomic_store_n(&started, 1, __ATOMIC_RELEASE);

    uint64_t id;
    rocprofiler_register_library_api_table("hsa", NULL, HSA_VERSION, (void*[]){&tables}, 1, &id);
}

const hsa_tables_t* sim_hsa_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return &tables;
}

// Only the major version, a 16-bit number, is simulated. Tools ask in order to learn if HSA is up.
EXPORT int hsa_system_get_info(int attribute, void* value) {
    if (!__atomic_load_n(&started, __ATOMIC_ACQUIRE)) return STATUS_NOT_INITIALIZED;
    if (attribute != 0) not_simulated();
    *(uint16_t*)value = 1;
    return STATUS_OK;
}
