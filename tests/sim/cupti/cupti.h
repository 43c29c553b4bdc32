// What the stand-in for CUPTI shares among its files.
#pragma once

#include "../cuda/cuda.h"

enum {
    CUPTI_OK = 0,
    CUPTI_INVALID_PARAMETER = 1,
    CUPTI_INVALID_DEVICE = 2,
    CUPTI_INVALID_OPERATION = 7,
    CUPTI_MAX_LIMIT_REACHED = 12,
    CUPTI_NOT_COMPATIBLE = 14,
    CUPTI_NOT_INITIALIZED = 15,
    CUPTI_INVALID_METRIC_NAME = 17,
    CUPTI_INVALID_STREAM = 20,
    CUPTI_INVALID_KIND = 21,
    CUPTI_NO_PRIVILEGES = 35,
    CUPTI_MULTIPLE_SUBSCRIBERS = 39,
};
enum { DOMAIN_DRIVER = 1, DOMAIN_RUNTIME = 2, DOMAIN_RESOURCE = 3, DOMAIN_NVTX = 5, DOMAINS = 7 };

// Every function that has state calls this first. It attaches to the driver, and aborts where the
// real CUPTI would hang or crash: in a forked child, and after its exit handler.
void use_cupti(const char* function);
// False in those same two cases, in which the driver's work is no longer traced.
int is_usable(void);

// Whether it has been used since it was last finalized.
int is_attached(void);
// Counts from 1, and grows each time that it is finalized.
uint32_t attachment(void);
void fail(const char* why);
void activity_finalize(void);
void buffers_finalize(void);
void callbacks_finalize(void);

// Calls the subscriber, if it has enabled that callback.
void notify(uint32_t domain, uint32_t id, const void* data);
void notify_module_profiled(const context_t* context, const module_t* module);

// Gives `work` a record, if its kind is enabled. Unless it `is_timed`, its times will be 0.
void activity_add_work(work_t* work, int is_timed);
// Records a kernel that CUPTI runs itself, just before `work`.
void activity_add_own_kernel(const work_t* work, const char* name);
void activity_add_stream_name(stream_t* stream, const char* name);
void activity_instantiated(graph_state_t* graph);
int activity_replaying(graph_state_t* graph);
void activity_starting(work_t* work);
void activity_finished(work_t* work);
// Whether kernels are traced without serialising them, which adds instructions to each.
int activity_instruments_kernels(void);

// Counts a kernel if a range profiler covers it. Returns whether it is replayed.
int count_kernel(work_t* work);
void sample_kernel(work_t* work);

static inline uint64_t warps_of(const launch_t* it) {
    uint64_t threads = it->block[0] * it->block[1] * it->block[2];
    return (uint64_t)it->grid[0] * it->grid[1] * it->grid[2] * ((threads + WARP_SIZE - 1) / WARP_SIZE);
}

// Whether a parameter block is there, and says that it reaches to the end of its field `last`.
#define REACHES(block, last)                                                                       \
    ((block) && (block)->size >= (size_t)((char*)(&(block)->last + 1) - (char*)(block)))
