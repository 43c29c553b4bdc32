// One copy of NVTX, as a library such as PyTorch has. It looks for a tool once, at its first call.

#include "nvtx.h"
#include "../common/host.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 16 };

static void* functions[NVTX_MODULES][SLOTS];
static void** addresses[NVTX_MODULES][SLOTS];

static int slots_of(int module, void**** slots, unsigned* count) {
    if (module < NVTX_CORE || module >= NVTX_MODULES) return 0;
    for (int slot = 1; slot < SLOTS; slot++) addresses[module][slot] = &functions[module][slot];
    *slots = addresses[module], *count = SLOTS;
    return 1;
}

static const nvtx_callbacks_t* client(uint32_t table) {
    static const nvtx_callbacks_t callbacks = {sizeof callbacks, slots_of};
    return table == NVTX_CALLBACKS_TABLE ? &callbacks : NULL;
}

static void find_tool(void) {
    const char* path = getenv("NVTX_INJECTION64_PATH");
    void* library = path ? dlopen(path, RTLD_LAZY) : NULL;
    int (*initialize)(nvtx_client_t*) = library ? dlsym(library, "InitializeInjectionNvtx2") : NULL;
    if (initialize && !initialize(client)) memset(functions, 0, sizeof functions);
}

static void* function(int module, int slot) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_tool);
    return functions[module][slot];
}

EXPORT void nvtxMarkA(const char* text) {
    void (*mark)(const char*) = function(NVTX_CORE, SLOT_MARK);
    if (mark) mark(text);
}

EXPORT uint64_t nvtxRangeStartA(const char* text) {
    uint64_t (*start)(const char*) = function(NVTX_CORE, SLOT_START);
    return start ? start(text) : 0;
}

EXPORT void nvtxRangeEnd(uint64_t range) {
    void (*end)(uint64_t) = function(NVTX_CORE, SLOT_END);
    if (end) end(range);
}

EXPORT int nvtxRangePushA(const char* text) {
    int (*push)(const char*) = function(NVTX_CORE, SLOT_PUSH);
    return push ? push(text) : 0;
}

EXPORT int nvtxRangePop(void) {
    int (*pop)(void) = function(NVTX_CORE, SLOT_POP);
    return pop ? pop() : 0;
}

EXPORT void nvtxNameCuStreamA(void* stream, const char* name) {
    void (*name_stream)(void*, const char*) = function(NVTX_CUDA, SLOT_NAME_STREAM);
    if (name_stream) name_stream(stream, name);
}
