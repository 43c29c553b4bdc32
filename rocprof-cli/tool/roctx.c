// Preloaded by `run`, so that a program which links the old libroctx64 reaches AMD's SDK. At the
// first call, the tool library says which ROCTx belongs to the program's ROCm.

#include "tool.h"

#include <stdint.h>

// What a function does where there is no ROCTx.
static uint64_t nothing(void) { return 0; }

static void* ask_tool(const char* name) {
    void* (*find)(const char*) = tool_function("rocprof_tool_find_roctx");
    return find ? find(name) : NULL;
}

static void* resolve(void** known, const char* name) {
    void* function = __atomic_load_n(known, __ATOMIC_ACQUIRE);
    if (function) return function;
    int programs_errno = errno;
    function = ask_tool(name);
    if (!function) function = dlsym(RTLD_NEXT, name);
    if (!function) function = (void*)nothing;
    __atomic_store_n(known, function, __ATOMIC_RELEASE);
    errno = programs_errno;
    return function;
}

#define FORWARD(name)                                                                              \
    static void* known;                                                                            \
    __typeof__(name)* forward = resolve(&known, #name)

void roctxMarkA(const char* text) {
    FORWARD(roctxMarkA);
    forward(text);
}

int roctxRangePushA(const char* text) {
    FORWARD(roctxRangePushA);
    return forward(text);
}

int roctxRangePop(void) {
    FORWARD(roctxRangePop);
    return forward();
}

uint64_t roctxRangeStartA(const char* text) {
    FORWARD(roctxRangeStartA);
    return forward(text);
}

void roctxRangeStop(uint64_t range) {
    FORWARD(roctxRangeStop);
    forward(range);
}
