// The library's start-up, fork and exit, and its simple queries.

#include "cupti.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

extern const hooks_t cupti_hooks;

static _Atomic(const char*) unusable_because;

static void disable_in_child(void) { unusable_because = "in a process forked from one that had used CUPTI"; }

static void disable_at_exit(void) { unusable_because = "after CUPTI's exit handler"; }

static void start(void) {
    pthread_atfork(NULL, NULL, disable_in_child);
    atexit(disable_at_exit);
    sim_cuda_attach(&cupti_hooks);
}

static _Atomic int is_in_use;
static _Atomic uint32_t finalizations;

int is_attached(void) { return is_in_use; }

uint32_t attachment(void) { return finalizations + 1; }

void fail(const char* why) {
    fprintf(stderr, "stand-in: %s\n", why);
    abort();
}

// Whether launches are slower than without CUPTI, which only timing shows on a real GPU.
EXPORT int sim_cupti_is_attached(void) { return is_attached(); }

// It waits for all running work, and discards the records that have not been flushed.
EXPORT int cuptiFinalize(void) {
    use_cupti(__func__);
    sim_cuda_drain(NULL);
    callbacks_finalize(), activity_finalize(), buffers_finalize();
    finalizations++;
    is_in_use = 0;
    return CUPTI_OK;
}

int is_usable(void) { return !unusable_because; }

void use_cupti(const char* function) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (unusable_because) {
        fprintf(stderr, "stand-in: %s was called %s\n", function, unusable_because);
        abort();
    }
    pthread_once(&once, start);
    is_in_use = 1;
}

EXPORT int cuptiGetVersion(uint32_t* version) {
    return *version = CUDA_VERSION < 13000 ? 28 : 130001, CUPTI_OK;
}

EXPORT int cuptiGetResultString(int status, const char** name) {
    switch (status) {
    case CUPTI_INVALID_PARAMETER: *name = "CUPTI_ERROR_INVALID_PARAMETER"; break;
    case CUPTI_INVALID_OPERATION: *name = "CUPTI_ERROR_INVALID_OPERATION"; break;
    case CUPTI_NOT_COMPATIBLE: *name = "CUPTI_ERROR_NOT_COMPATIBLE"; break;
    case CUPTI_NO_PRIVILEGES: *name = "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"; break;
    case CUPTI_MULTIPLE_SUBSCRIBERS: *name = "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED"; break;
    default: *name = NULL;
    }
    return *name ? CUPTI_OK : CUPTI_INVALID_PARAMETER;
}

EXPORT int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char** name) {
    *name = domain == DOMAIN_DRIVER ? sim_cuda_function_name(id) : NULL;
    return *name ? CUPTI_OK : CUPTI_INVALID_PARAMETER;
}

EXPORT int cuptiGetGraphNodeId(const work_t* node, uint64_t* id) {
    return node ? (*id = node->node, CUPTI_OK) : CUPTI_INVALID_PARAMETER;
}

EXPORT int cuptiGetContextId(const context_t* context, uint32_t* id) {
    return context ? (*id = context->id, CUPTI_OK) : CUPTI_INVALID_PARAMETER;
}

EXPORT int cuptiGetStreamIdEx(const context_t* context, stream_t* stream, uint8_t is_per_thread,
                              uint32_t* id) {
    use_cupti(__func__);
    const context_t* owner = context;
    *id = sim_cuda_stream_id(!stream && is_per_thread ? STREAM_PER_THREAD : stream, &owner);
    return *id && (!context || owner == context) ? CUPTI_OK : CUPTI_INVALID_STREAM;
}
