// CUPTI as NVTX's tool: ranges and marks become callbacks, and a stream's name becomes a record.

#include "../cuda/nvtx.h"
#include "cupti.h"

enum { ID_MARK = 1, ID_START = 4, ID_END = 7, ID_PUSH = 8, ID_POP = 11, ID_NAME_STREAM = 20 };

typedef struct {
    const char* function;
    const void *parameters, *result;
} nvtx_data_t;

static __thread int depth;

static void mark(const char* text) {
    notify(DOMAIN_NVTX, ID_MARK, &(nvtx_data_t){"nvtxMarkA", &text, NULL});
}

static uint64_t start(const char* text) {
    static _Atomic uint64_t started;
    uint64_t range = ++started;
    notify(DOMAIN_NVTX, ID_START, &(nvtx_data_t){"nvtxRangeStartA", &text, &range});
    return range;
}

static void end(uint64_t range) {
    notify(DOMAIN_NVTX, ID_END, &(nvtx_data_t){"nvtxRangeEnd", &range, NULL});
}

static int push(const char* text) {
    notify(DOMAIN_NVTX, ID_PUSH, &(nvtx_data_t){"nvtxRangePushA", &text, &depth});
    return depth++;
}

static int pop(void) {
    depth--;
    notify(DOMAIN_NVTX, ID_POP, &(nvtx_data_t){"nvtxRangePop", NULL, &depth});
    return depth;
}

static void name_stream(stream_t* stream, const char* name) {
    const void* parameters[] = {stream, name};
    notify(DOMAIN_NVTX, ID_NAME_STREAM, &(nvtx_data_t){"nvtxNameCuStreamA", parameters, NULL});
    activity_add_stream_name(stream, name);
}

EXPORT int cuptiNvtxInitialize2(nvtx_client_t* client) {
    const nvtx_callbacks_t* callbacks = client(NVTX_CALLBACKS_TABLE);
    void ***core, ***cuda;
    unsigned core_count, cuda_count;
    if (!callbacks || !callbacks->slots_of(NVTX_CORE, &core, &core_count) ||
        !callbacks->slots_of(NVTX_CUDA, &cuda, &cuda_count) || core_count <= SLOT_POP ||
        cuda_count <= SLOT_NAME_STREAM)
        return CUPTI_INVALID_PARAMETER;
    *core[SLOT_MARK] = mark, *core[SLOT_START] = start, *core[SLOT_END] = end;
    *core[SLOT_PUSH] = push, *core[SLOT_POP] = pop;
    *cuda[SLOT_NAME_STREAM] = name_stream;
    return CUPTI_OK;
}

EXPORT int InitializeInjectionNvtx2(nvtx_client_t* client) {
    return cuptiNvtxInitialize2(client) == CUPTI_OK;
}

#if CUDA_VERSION >= 13000
// The real one takes the extension for payloads, and makes no callback for its pops.
EXPORT int InitializeInjectionNvtxExtension(void* extension) {
    return extension != NULL;
}
#endif
