// The activity records. Their lengths are those by which the real libraries step over them.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    KIND_COPY = 1,
    KIND_FILL = 2,
    KIND_SERIAL_KERNEL = 3,
    KIND_KERNEL = 10,
    KIND_NAME = 11,
    KIND_PEER_COPY = 22,
    KIND_GRAPH = 51,
    KINDS,
};
// It is set in a record's kind until the record is complete.
#define INCOMPLETE 0x80000000u

enum { COPY_TO_DEVICE = 1, COPY_TO_HOST = 2, COPY_TO_PEER = 10 };
enum { MEMORY_PAGEABLE = 1, MEMORY_DEVICE = 3 };
enum { OBJECT_STREAM = 5 };

typedef struct {
    uint32_t device, context, stream;
} place_t;

typedef struct {
    uint64_t start, end;
} times_t;

typedef struct {
    uint32_t kind;
    uint8_t cache_config, shared_config;
    uint16_t registers;
    uint32_t partitioned_cache[2];
    times_t times;
    uint64_t completed;
    place_t place;
    int32_t grid[3], block[3], static_shared_bytes, dynamic_shared_bytes;
    uint32_t local_bytes, total_local_bytes, correlation;
    int64_t grid_id;
    const char* name;
    void* reserved;
    uint64_t queued, submitted;
    uint8_t launch_type, carveout[3];
    uint32_t shared_bytes_executed;
    uint64_t node;
    uint32_t shared_limit, graph;
    void* access_policy;
    uint32_t channel, channel_type, cluster[3], cluster_policy;
    uint64_t total_local_bytes_v2;
    uint32_t max_cluster_size, max_clusters;
#if CUDA_VERSION >= 13000
    uint8_t is_device_launched;
#endif
} kernel_record_t;

typedef struct {
    uint32_t kind;
    uint8_t direction, source_memory, destination_memory, flags;
    uint64_t bytes;
    times_t times;
    place_t place;
    uint32_t correlation, runtime_correlation;
    void* reserved;
    uint64_t node;
    uint32_t graph, channel, channel_type;
    uint8_t is_device_launched;
    uint64_t count;
} copy_record_t;

typedef struct {
    uint32_t kind, value;
    uint64_t bytes;
    times_t times;
    place_t place;
    uint32_t correlation;
    uint16_t flags, memory;
    void* reserved;
    uint64_t node;
    uint32_t graph, channel, channel_type;
    uint8_t is_device_launched;
} fill_record_t;

typedef struct {
    uint32_t kind;
    uint8_t direction, source_memory, destination_memory, flags;
    uint64_t bytes;
    times_t times;
    place_t place;
    uint32_t source_device, source_context, destination_device, destination_context, correlation;
    void* reserved;
    uint64_t node;
    uint32_t graph, channel, channel_type;
} peer_copy_record_t;

typedef struct {
    uint32_t kind, object_kind;
    place_t place;
    const char* name;
} name_record_t;

typedef struct {
    uint32_t kind, correlation;
    times_t times;
    uint32_t device, graph, context, stream;
    void* reserved;
    uint32_t end_device, end_context;
} graph_record_t;

typedef union {
    uint32_t kind;
    kernel_record_t kernel;
    copy_record_t copy;
    fill_record_t fill;
    peer_copy_record_t peer_copy;
    graph_record_t graph;
    name_record_t name;
} record_t;

_Static_assert(sizeof(kernel_record_t) == (CUDA_VERSION >= 13000 ? 216 : 208), "a kernel's length");
_Static_assert(sizeof(copy_record_t) == 96 && sizeof(peer_copy_record_t) == 96, "a copy's length");
_Static_assert(sizeof(fill_record_t) == 88 && sizeof(name_record_t) == 32, "the other lengths");

// It is 0 for an unknown kind, and for an incomplete record.
static inline size_t record_length(uint32_t kind) {
    switch (kind) {
    case KIND_COPY: return sizeof(copy_record_t);
    case KIND_FILL: return sizeof(fill_record_t);
    case KIND_SERIAL_KERNEL:
    case KIND_KERNEL: return sizeof(kernel_record_t);
    case KIND_GRAPH: return sizeof(graph_record_t);
    case KIND_NAME: return sizeof(name_record_t);
    case KIND_PEER_COPY: return sizeof(peer_copy_record_t);
    default: return 0;
    }
}

// A record in one of the tool's buffers, whose work has yet to finish.
typedef struct pending pending_t;

// Appends a record that is complete as it is.
void buffer_append(const record_t* record);
// Appends a record of work. It is null if the record was dropped.
pending_t* buffer_append_pending(const record_t* record, int is_timed);
void pending_start(pending_t* pending);
void pending_finish(pending_t* pending);
