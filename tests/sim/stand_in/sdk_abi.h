// rocprofiler-sdk's ABI in each generation. GENERATION is the SDK's version, as 10000 * major +
// 100 * minor + patch. SHORT_UUID picks ROCm 7.0's headers, which call themselves 1.0.0 too.
//
// Generation 1.9 is invented: it renumbers the kinds, drops one, and lengthens every record.
#pragma once

#include "../runtime/hsa_abi.h"

#define FUTURE (GENERATION >= 10900)
#if FUTURE
#define LATER_FIELDS uint64_t later[3];
#else
#define LATER_FIELDS
#endif

enum {
    SUCCESS = 0,
    FAILURE = 1,
    CONTEXT_NOT_FOUND = 2,
    KIND_NOT_FOUND = 4,
    OPERATION_NOT_FOUND = 5,
    CONTEXT_NOT_STARTED = 11,
#if GENERATION >= 500
    CONTEXT_ID_NOT_ZERO = 13,
#endif
    SERVICE_ALREADY_CONFIGURED = 14 + (GENERATION >= 500),
    CONFIGURATION_LOCKED,
    NOT_IMPLEMENTED,
    INCOMPATIBLE_ABI,
    INVALID_ARGUMENT,
    INCOMPATIBLE_KERNEL = INVALID_ARGUMENT + 9,
    EXCEEDS_HW_LIMIT = INVALID_ARGUMENT + 19,
};

enum { PHASE_NONE, PHASE_ENTER, PHASE_EXIT };
enum { TABLE_HSA = 1, TABLE_HIP = 2, TABLE_ROCTX_CORE = 8 };

typedef struct {
#if GENERATION >= 10000
    size_t size;
#endif
    const char* name;
    uint32_t handle;
} client_id_t;

typedef struct {
    size_t size;
    int (*initialize)(void (*finalize)(client_id_t), void* data);
    void (*finalize)(void* data);
    void* data;
} configure_result_t;

typedef configure_result_t* configure_t(uint32_t version, const char* text, uint32_t priority,
                                        client_id_t* client);

typedef struct {
    uint64_t context, thread;
    uint64_t internal_id, external_id;
#if GENERATION >= 10000
    uint64_t ancestor_id;
#endif
    int kind, operation, phase;
    void* payload;
} record_t;

typedef void callback_t(record_t record, uint64_t* user_data, void* data);
typedef void table_callback_t(int table, uint64_t version, uint64_t instance, void** tables,
                              uint64_t count, void* data);

typedef struct {
    uint64_t size, id;
    uint32_t type, cpu_cores_count, simd_count;
    uint32_t from_mem_banks_count[9];
    uint32_t wave_front_size, num_xcc, cu_count;
    uint32_t from_array_count[6];
    uint32_t gfx_target_version;
    uint32_t from_vendor_id[3];
    uint32_t drm_render_minor;
    uint32_t from_num_sdma_engines[14];
    uint64_t local_mem_size, hive_id, gpu_id;
    uint32_t max_dimensions[6];
    const void *mem_banks, *caches, *io_links;
    const char *name, *vendor_name, *product_name, *model_name;
    uint32_t node_id;
    int32_t logical_node_id, logical_node_type_id;
    uint32_t visibility_or_padding;
#if GENERATION >= 10000 && !defined(SHORT_UUID)
    uint64_t uuid[2];
#elif GENERATION >= 600
    uint64_t uuid[1];
#endif
    LATER_FIELDS
} agent_record_t;

typedef struct {
    uint64_t size, id, agent, hsa_agent;
    const char* uri;
    uint64_t load_base, load_size;
    int64_t load_delta;
    int storage_type;
    uint64_t memory_base, memory_size;
    LATER_FIELDS
} code_object_data_t;

typedef struct {
    uint64_t size, id, code_object;
    const char* name;
    uint64_t kernel_object;
    uint32_t kernarg_size, kernarg_alignment, group_size, private_size;
    uint32_t sgprs, vgprs, accumulation_vgprs;
#if GENERATION >= 600
    int64_t entry_offset;
    uint64_t address;
#endif
    LATER_FIELDS
} kernel_symbol_data_t;

typedef struct {
    uint64_t size, id, kernel, code_object;
    const void *host_function, *modules;
    const char* device_function;
    LATER_FIELDS
} host_function_data_t;

typedef struct {
    uint64_t size;
    interval_t ran;
    uint64_t info_size, agent, queue, kernel, dispatch;
    uint32_t private_size, group_size, workgroup[3], grid[3];
    uint8_t reserved[56];
    LATER_FIELDS
} dispatch_data_t;

typedef struct {
    uint64_t size;
    interval_t ran;
    uint64_t to_agent, from_agent, bytes;
#if GENERATION >= 10000
    const void *to, *from;
#endif
    LATER_FIELDS
} copy_data_t;

typedef struct {
    uint64_t size;
    interval_t ran;
    uint64_t agent;
    const void* address;
    uint64_t bytes;
    LATER_FIELDS
} allocation_data_t;

typedef struct {
    uint64_t size, agent, queue;
    uint32_t flags, arguments_kind;
    uint64_t dispatch, bytes, slots;
    LATER_FIELDS
} scratch_data_t;

typedef struct {
    uint64_t size, version, instance;
    LATER_FIELDS
} runtime_data_t;

_Static_assert(FUTURE || sizeof(dispatch_data_t) == 152, "dispatch record");
_Static_assert(offsetof(agent_record_t, gfx_target_version) == 100, "agent record");
_Static_assert(offsetof(agent_record_t, node_id) == 280, "agent record");
