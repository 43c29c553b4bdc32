// The part of HSA's ABI that the simulated runtime speaks. real_sdk/hsa_queries.c holds these
// layouts against AMD's headers.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "../common/host.h"
// Table positions: stand_in/slots.h, or one generated from the installed headers.
#include "slots.h"

enum {
    STATUS_OK = 0,
    STATUS_INVALID_ARGUMENT = 0x1001,
    STATUS_INVALID_QUEUE = 0x1007,
    STATUS_NOT_INITIALIZED = 0x100B,
};
enum { PACKET_VENDOR = 0, PACKET_INVALID = 1, PACKET_KERNEL = 2, PACKET_BARRIER = 3 };
// A vendor packet's format. The last is the simulation's own, and stands for a thread trace's.
enum { FORMAT_BARRIER = 2, FORMAT_KERNEL = 3, FORMAT_CALL = 0xfc };
enum { UNTIL_EQUAL = 0, UNTIL_NOT_EQUAL = 1, UNTIL_LESS = 2, UNTIL_AT_LEAST = 3 };

// Each of HSA's handles is one word. Here they are pointers, which are passed the same way.
typedef struct signal signal_t;

typedef struct {
    int is_gpu;
    uint32_t node;
} agent_t;

typedef struct {
    uint16_t header;
    uint16_t dimensions;
    uint16_t workgroup[3];
    uint16_t reserved0;
    uint32_t grid[3];
    uint32_t private_bytes;
    uint32_t group_bytes;
    const struct kernel* kernel;
    void* arguments;
    uint64_t reserved2;
    signal_t* completion;
} kernel_packet_t;

typedef struct {
    uint16_t header;
    uint16_t reserved0[3];
    signal_t* depends_on[5];
    uint64_t reserved2;
    signal_t* completion;
} barrier_packet_t;

// The vendor packet that HIP waits with. Here it only ever waits for a signal to be 0.
typedef struct {
    uint16_t header, format;
    signal_t* depends_on;
    uint64_t value, mask, condition, reserved[2];
    signal_t* completion;
} value_barrier_packet_t;

// The vendor packet that HIP launches with from gfx12.5 on. It ends as a kernel packet does.
typedef struct {
    uint16_t header;
    uint8_t format, dimensions;
    uint16_t workgroup[3];
    uint16_t reserved0;
    uint32_t clusters_x;
    uint16_t clusters_y, clusters_z;
    uint8_t cluster[3];
} extended_packet_t;

// It has the command processor run a buffer of PM4 commands, as counters are started and read.
typedef struct {
    uint16_t header, format;
    uint32_t jump, address_low, address_high, length;
} commands_packet_t;

typedef struct {
    uint16_t header, format;
    void (*call)(const uint64_t* words);
    uint64_t words[3];
} call_packet_t;

typedef union {
    uint16_t header;
    commands_packet_t commands;
    call_packet_t call;
    kernel_packet_t kernel;
    extended_packet_t extended;
    barrier_packet_t barrier;
    value_barrier_packet_t value_barrier;
} packet_t;

static inline int has_format(const packet_t* packet, int format) {
    return (packet->header & 0xff) == PACKET_VENDOR && packet->extended.format == format;
}

static inline int is_kernel(const packet_t* packet) {
    return (packet->header & 0xff) == PACKET_KERNEL || has_format(packet, FORMAT_KERNEL);
}

// A kernel's work-items along an axis.
static inline uint32_t grid_size(const packet_t* packet, int axis) {
    const extended_packet_t* it = &packet->extended;
    if (!has_format(packet, FORMAT_KERNEL)) return packet->kernel.grid[axis];
    uint32_t clusters[] = {it->clusters_x, it->clusters_y, it->clusters_z};
    return clusters[axis] * it->cluster[axis] * it->workgroup[axis];
}

typedef struct {
    void* base;
    size_t pitch, slice;
} pitched_t;

typedef struct {
    uint32_t size, kind;
    uint64_t unused[4];
    const agent_t* owner;
} pointer_info_t;

typedef struct {
    uint16_t version, kind, entries, traffic_class;
    signal_t* completion;
    void** from;
    const agent_t* from_agent;
    const agent_t** to_agents;
    void** to;
    size_t* sizes;
    uint64_t unused[9];
} batch_operation_t;

// The beginning is hsa_queue_t. The rest of the first 256 bytes is AMD's, with the two indices where
// an SDK that reads queues itself expects them.
typedef struct {
    uint32_t type;
    uint32_t features;
    packet_t* ring;
    signal_t* doorbell;
    uint32_t size;
    uint32_t reserved;
    uint64_t id;
    uint64_t unused0[2], write_index, unused1[8], read_index, unused2[15];
} queue_t;

typedef struct {
    uint64_t start, end;
} interval_t;

typedef struct {
    uint32_t kind; // 1 at the start, 2 at the end
    const queue_t* queue;
    uint32_t flags;
    uint64_t dispatch_id;
    size_t size;
    size_t slots;
} scratch_event_t;

typedef struct {
    uint32_t major, size, step, reserved;
} table_version_t;

typedef struct {
    table_version_t version;
    void* slots[];
} hsa_table_t;

typedef struct {
    table_version_t version;
    hsa_table_t *core, *amd, *finalizer, *image, *tools, *pc_sampling;
} hsa_tables_t;

typedef struct {
    size_t size;
    void* slots[HIP_SLOTS];
} hip_table_t;

// A kernel object: the descriptor that AMD's tools read, and then what the simulation runs.
typedef struct kernel {
    uint8_t descriptor[64];
    const char* symbol;
    uint32_t private_bytes;
    uint8_t parameter_bytes[3];
    void (*run)(const uint64_t parameters[3]);
} kernel_t;

typedef struct {
    const agent_t* agent;
    const char* uri;
    size_t kernel_count;
    kernel_t kernels[8];
} executable_t;

typedef _Bool signal_handler_t(int64_t value, void* data);
typedef void packet_writer_t(const void* packets, uint64_t count);
typedef void interceptor_t(const void* packets, uint64_t count, uint64_t index, void* data,
                           packet_writer_t* next);

// Signatures, each named after its table entry.
typedef int hsa_queue_create_f(const agent_t*, uint32_t size, uint32_t type, void* on_error,
                               void* data, uint32_t private_bytes, uint32_t group_bytes, queue_t**);
typedef hsa_queue_create_f hsa_amd_queue_intercept_create_f;
typedef int hsa_amd_queue_intercept_register_f(queue_t*, interceptor_t*, void* data);
typedef uint64_t hsa_queue_add_write_index_screlease_f(const queue_t*, uint64_t count);
typedef uint64_t hsa_queue_load_read_index_scacquire_f(const queue_t*);
typedef int hsa_signal_create_f(int64_t value, uint32_t consumers, const void*, signal_t**);
typedef int hsa_signal_destroy_f(signal_t*);
typedef void hsa_signal_store_screlease_f(signal_t*, int64_t value);
typedef int64_t hsa_signal_wait_scacquire_f(signal_t*, int until, int64_t, uint64_t timeout, int);
typedef int hsa_amd_signal_async_handler_f(signal_t*, int until, int64_t, signal_handler_t*, void*);
typedef int hsa_amd_profiling_get_dispatch_time_f(const agent_t*, signal_t*, interval_t*);
typedef int hsa_amd_profiling_get_async_copy_time_f(signal_t*, interval_t*);
typedef int hsa_executable_freeze_f(executable_t*, const char* options);
typedef int hsa_executable_destroy_f(executable_t*);
typedef int hsa_amd_memory_pool_allocate_f(uint64_t pool, size_t bytes, uint32_t flags, void**);
typedef int hsa_amd_memory_pool_free_f(void*);
typedef int hsa_amd_memory_async_copy_f(void* to, const agent_t*, const void* from, const agent_t*,
                                        size_t bytes, uint32_t count, signal_t* const* depends_on,
                                        signal_t* completion);
typedef int hsa_amd_memory_async_copy_rect_f(const pitched_t* to, const uint32_t* to_offset,
                                             const pitched_t* from, const uint32_t* from_offset,
                                             const uint32_t* range, const agent_t*,
                                             uint32_t direction, uint32_t count,
                                             signal_t* const* depends_on, signal_t* completion);
typedef int hsa_amd_memory_async_batch_copy_f(const batch_operation_t*, uint32_t operations,
                                              uint32_t count, signal_t* const* depends_on);
typedef int hsa_amd_profiling_async_copy_enable_f(_Bool);
typedef void hsa_signal_subtract_screlease_f(signal_t*, int64_t);
typedef int hsa_amd_tool_scratch_event_alloc_start_f(const scratch_event_t*);
typedef int hsa_amd_tool_scratch_event_alloc_end_f(const scratch_event_t*);

// A table's entry, ready to call.
#define ENTRY(table, name) ((name##_f*)(table)->slots[SLOT_##name])

// A pool's handle is its agent's address, plus one for the kernel-argument pool.
static inline uint64_t pool_of(const agent_t* agent) { return (uint64_t)agent; }

// rocprofiler-register's one call for runtimes.
int rocprofiler_register_library_api_table(const char* name, uint32_t (*import)(void),
                                           uint32_t version, void** tables, uint64_t count,
                                           uint64_t* id);
