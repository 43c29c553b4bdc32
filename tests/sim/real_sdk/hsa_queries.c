// The questions that AMD's real SDK puts to HSA, answered in the terms of AMD's own headers.

#include "../runtime/hsa.h"

#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_amd_tool.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SAME_PLACE(ours, our_field, theirs, their_field)                                           \
    _Static_assert(offsetof(ours, our_field) == offsetof(theirs, their_field), #their_field)

_Static_assert(sizeof(packet_t) == sizeof(hsa_kernel_dispatch_packet_t), "packet size");
_Static_assert(offsetof(amd_signal_t, start_ts) == 32, "signal times");
_Static_assert((int)STATUS_NOT_INITIALIZED == HSA_STATUS_ERROR_NOT_INITIALIZED, "status");
SAME_PLACE(kernel_packet_t, grid, hsa_kernel_dispatch_packet_t, grid_size_x);
SAME_PLACE(kernel_packet_t, kernel, hsa_kernel_dispatch_packet_t, kernel_object);
SAME_PLACE(kernel_packet_t, completion, hsa_kernel_dispatch_packet_t, completion_signal);
SAME_PLACE(barrier_packet_t, depends_on, hsa_barrier_and_packet_t, dep_signal);
SAME_PLACE(queue_t, size, hsa_queue_t, size);
SAME_PLACE(queue_t, id, hsa_queue_t, id);
SAME_PLACE(queue_t, write_index, amd_queue_t, write_dispatch_id);
SAME_PLACE(queue_t, read_index, amd_queue_t, read_dispatch_id);
SAME_PLACE(pointer_info_t, owner, hsa_amd_pointer_info_t, agentOwner);
SAME_PLACE(value_barrier_packet_t, completion, hsa_amd_barrier_value_packet_t, completion_signal);
SAME_PLACE(scratch_event_t, size, hsa_amd_event_scratch_alloc_end_t, size);

#define ANSWER(type, value) return *(type*)out = (type)(value), HSA_STATUS_SUCCESS
#define ANSWER_TEXT(text) return memcpy(out, text, strlen(text)), HSA_STATUS_SUCCESS

static hsa_status_t status_string(hsa_status_t status, const char** out) {
    ANSWER(const char*, status == HSA_STATUS_SUCCESS ? "success" : "simulated error");
}

static hsa_status_t system_info(hsa_system_info_t attribute, void* out) {
    switch (attribute) {
    case HSA_SYSTEM_INFO_TIMESTAMP: ANSWER(uint64_t, sim_now());
    case HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY: ANSWER(uint64_t, 1000000000);
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
}

static hsa_status_t iterate_agents(hsa_status_t (*visit)(const agent_t*, void*), void* data) {
    hsa_status_t status = HSA_STATUS_SUCCESS;
    for (const agent_t* const* agent = sim_agents(); *agent && !status; agent++)
        status = visit(*agent, data);
    return status;
}

static hsa_status_t agent_info(const agent_t* agent, int attribute, void* out) {
    switch (attribute) {
    case HSA_AGENT_INFO_DEVICE:
        ANSWER(hsa_device_type_t, agent->is_gpu ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU);
    case HSA_AGENT_INFO_NODE:
    case HSA_AMD_AGENT_INFO_DRIVER_NODE_ID: ANSWER(uint32_t, agent->node);
    case HSA_AMD_AGENT_INFO_NEAREST_CPU: ANSWER(const agent_t*, sim_agents()[0]);
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
}

static hsa_status_t iterate_isas(const agent_t* agent, hsa_status_t (*visit)(const agent_t*, void*),
                                 void* data) {
    return visit(agent, data);
}

static hsa_status_t isa_info(const agent_t* isa, hsa_isa_info_t attribute, void* out) {
    static const char name[] = "amdgcn-amd-amdhsa--gfx942";
    (void)isa;
    if (attribute == HSA_ISA_INFO_NAME_LENGTH) ANSWER(uint32_t, sizeof name);
    ANSWER_TEXT(name);
}

static hsa_status_t iterate_pools(const agent_t* agent, hsa_status_t (*visit)(uint64_t, void*),
                                  void* data) {
    hsa_status_t status = visit(pool_of(agent), data);
    return status ? status : visit(pool_of(agent) + 1, data);
}

static hsa_status_t pool_info(uint64_t pool, hsa_amd_memory_pool_info_t attribute, void* out) {
    switch (attribute) {
    case HSA_AMD_MEMORY_POOL_INFO_SEGMENT: ANSWER(hsa_amd_segment_t, HSA_AMD_SEGMENT_GLOBAL);
    case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS:
        ANSWER(uint32_t, pool % 2 ? HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT
                                  : HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
}

static hsa_status_t iterate_symbols(executable_t* executable, const agent_t* agent,
                                    hsa_status_t (*visit)(executable_t*, const agent_t*,
                                                          const kernel_t*, void*),
                                    void* data) {
    hsa_status_t status = HSA_STATUS_SUCCESS;
    for (size_t i = 0; i < executable->kernel_count && !status; i++)
        status = visit(executable, agent, &executable->kernels[i], data);
    return status;
}

static hsa_status_t symbol_info(const kernel_t* kernel, int attribute, void* out) {
    switch (attribute) {
    case HSA_EXECUTABLE_SYMBOL_INFO_TYPE: ANSWER(hsa_symbol_kind_t, HSA_SYMBOL_KIND_KERNEL);
    case HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH: ANSWER(uint32_t, strlen(kernel->symbol));
    case HSA_EXECUTABLE_SYMBOL_INFO_NAME: ANSWER_TEXT(kernel->symbol);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT: ANSWER(const kernel_t*, kernel);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE: ANSWER(uint32_t, 24);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT: ANSWER(uint32_t, 8);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE: ANSWER(uint32_t, 0);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE:
        ANSWER(uint32_t, kernel->private_bytes);
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
}

static hsa_status_t host_address(const void* device_address, const void** out) {
    ANSWER(const void*, device_address);
}

// An executable has one code object, with the same handle.
static hsa_status_t iterate_code_objects(hsa_executable_t executable,
                                         hsa_status_t (*visit)(hsa_executable_t,
                                                               hsa_loaded_code_object_t, void*),
                                         void* data) {
    return visit(executable, (hsa_loaded_code_object_t){executable.handle}, data);
}

static const executable_t* loaded[16];
static size_t loaded_count;

// Kernels start at multiples of 256.
static uint64_t load_base(const executable_t* executable) {
    return (uint64_t)executable & ~(uint64_t)0xff;
}

uint64_t load_base_of(const kernel_t* kernel) {
    for (size_t i = 0; i < loaded_count; i++)
        if ((uintptr_t)kernel - (uintptr_t)loaded[i] < sizeof **loaded) return load_base(loaded[i]);
    return 0;
}

// What a code object was loaded from: the file SIM_CODE, or else the executable itself.
static const void* storage(const executable_t* executable, size_t* size) {
    static uint8_t elf[4096];
    FILE* file = getenv("SIM_CODE") ? fopen(getenv("SIM_CODE"), "rb") : NULL;
    if (!file) return *size = sizeof *executable, executable;
    *size = fread(elf, 1, sizeof elf, file);
    fclose(file);
    return elf;
}

static hsa_status_t code_object_info(hsa_loaded_code_object_t object,
                                     hsa_ven_amd_loader_loaded_code_object_info_t attribute,
                                     void* out) {
#define INFO(name) HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_##name
    const executable_t* executable = (const executable_t*)object.handle;
    size_t size;
    switch (attribute) {
    case INFO(AGENT): ANSWER(const agent_t*, executable->agent);
    case INFO(CODE_OBJECT_STORAGE_TYPE):
        ANSWER(uint32_t, HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_MEMORY);
    case INFO(CODE_OBJECT_STORAGE_MEMORY_BASE): ANSWER(uint64_t, storage(executable, &size));
    case INFO(CODE_OBJECT_STORAGE_MEMORY_SIZE): ANSWER(uint64_t, (storage(executable, &size), size));
    case INFO(LOAD_BASE):
        if (loaded_count < sizeof loaded / sizeof *loaded) loaded[loaded_count++] = executable;
        ANSWER(uint64_t, load_base(executable));
    case INFO(LOAD_DELTA): ANSWER(uint64_t, load_base(executable));
    case INFO(LOAD_SIZE): ANSWER(uint64_t, sizeof *executable);
    case INFO(URI_LENGTH): ANSWER(uint32_t, strlen(executable->uri));
    case INFO(URI): ANSWER_TEXT(executable->uri);
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
}

static hsa_status_t extension_table(uint16_t extension, uint16_t major, size_t size, void* out) {
    hsa_ven_amd_loader_1_01_pfn_t loader = {
        .hsa_ven_amd_loader_query_host_address = host_address,
        .hsa_ven_amd_loader_executable_iterate_loaded_code_objects = iterate_code_objects,
        .hsa_ven_amd_loader_loaded_code_object_get_info = code_object_info,
    };
    if (extension != HSA_EXTENSION_AMD_LOADER || major != 1) return HSA_STATUS_ERROR;
    memcpy(out, &loader, size < sizeof loader ? size : sizeof loader);
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t fill_memory(uint32_t* words, uint32_t value, size_t count) {
    for (size_t i = 0; i < count; i++) words[i] = value;
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t copy_memory(void* to, const void* from, size_t bytes) {
    memcpy(to, from, bytes);
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t pool_access(const agent_t* agent, uint64_t pool, int attribute, void* out) {
    (void)agent, (void)pool, (void)attribute;
    ANSWER(hsa_amd_memory_pool_access_t, HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT);
}

static hsa_status_t allow(void) { return HSA_STATUS_SUCCESS; }

void queries_install(hsa_tables_t* tables) {
    void **core = tables->core->slots, **amd = tables->amd->slots;
    core[SLOT_hsa_status_string] = status_string;
    core[SLOT_hsa_system_get_info] = system_info;
    core[SLOT_hsa_system_get_major_extension_table] = extension_table;
    core[SLOT_hsa_iterate_agents] = iterate_agents;
    core[SLOT_hsa_agent_get_info] = agent_info;
    core[SLOT_hsa_agent_iterate_isas] = iterate_isas;
    core[SLOT_hsa_isa_get_info_alt] = isa_info;
    core[SLOT_hsa_executable_iterate_agent_symbols] = iterate_symbols;
    core[SLOT_hsa_executable_symbol_get_info] = symbol_info;
    core[SLOT_hsa_memory_copy] = copy_memory;
    core[SLOT_hsa_queue_destroy] = allow;
    core[SLOT_hsa_queue_add_write_index_relaxed] = core[SLOT_hsa_queue_add_write_index_scacq_screl] =
        core[SLOT_hsa_queue_add_write_index_screlease];
    core[SLOT_hsa_queue_load_read_index_relaxed] = core[SLOT_hsa_queue_load_read_index_scacquire];
    amd[SLOT_hsa_amd_agent_memory_pool_get_info] = pool_access;
    amd[SLOT_hsa_amd_memory_fill] = fill_memory;
    amd[SLOT_hsa_amd_agents_allow_access] = amd[SLOT_hsa_amd_queue_set_priority] = allow;
    amd[SLOT_hsa_amd_agent_iterate_memory_pools] = iterate_pools;
    amd[SLOT_hsa_amd_memory_pool_get_info] = pool_info;
    inside_install(tables);
}
