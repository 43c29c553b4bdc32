// The simulated libcuda's entry points, and its behaviour at start-up, fork and exit.

#include "cuda.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

enum { ID_INIT = 1, ID_LAUNCH_KERNEL = 307 };

static _Atomic(const hooks_t*) hooks;
// What a call that needs a started driver fails with.
static _Atomic int state = CUDA_NOT_INITIALIZED;
static int is_forked;
static __thread call_t* current_call;

void sim_cuda_attach(const hooks_t* attached) { hooks = attached; }

const hooks_t* tool(void) { return hooks; }

uint32_t current_correlation(void) { return current_call->correlation; }

static void enter(call_t* call) {
    call->outer = current_call;
    current_call = call;
    if (tool()) tool()->call(call, current_context, NULL);
}

static int leave(call_t* call, int status) {
    if (tool()) tool()->call(call, current_context, &status);
    current_call = call->outer;
    return status;
}

static int check_context(void) {
    return state ? state : current_context ? CUDA_OK : CUDA_INVALID_CONTEXT;
}

#define WORDS(...) FOUR_OF(__VA_ARGS__ __VA_OPT__(, ) 0, 0, 0, 0, )
#define FOUR_OF(a, b, c, d, ...) {(uintptr_t)a, (uintptr_t)b, (uintptr_t)c, (uintptr_t)d}
#define DEFINE(name, number, parameters, arguments, check)                                         \
    EXPORT int name parameters {                                                                   \
        call_t call = {.id = number, .words = WORDS arguments};                                    \
        enter(&call);                                                                              \
        int error = check;                                                                         \
        return leave(&call, error ? error : sim_##name arguments);                                 \
    }
#define DEFINE_FOR_DRIVER(...) DEFINE(__VA_ARGS__, state)
#define DEFINE_FOR_CONTEXT(...) DEFINE(__VA_ARGS__, check_context())
CUDA_FUNCTIONS(DEFINE_FOR_DRIVER)
CONTEXT_FUNCTIONS(DEFINE_FOR_CONTEXT)

EXPORT int cuLaunchKernel(const function_t* function, unsigned gx, unsigned gy, unsigned gz,
                          unsigned bx, unsigned by, unsigned bz, unsigned shared_bytes,
                          stream_t* stream, void** values, void** extra) {
    launch_t launch = {function, {gx, gy, gz}, {bx, by, bz}, shared_bytes, stream, values, extra};
    call_t call = {.id = ID_LAUNCH_KERNEL, .launch = &launch};
    enter(&call);
    int error = check_context();
    return leave(&call, error ? error : sim_cuLaunchKernel(&launch));
}

const char* sim_cuda_function_name(uint32_t id) {
#define NAME(name, number, parameters, arguments) case number: return #name;
    switch (id) {
        CUDA_FUNCTIONS(NAME)
        CONTEXT_FUNCTIONS(NAME)
    case ID_INIT: return "cuInit";
    case ID_LAUNCH_KERNEL: return "cuLaunchKernel";
    default: return NULL;
    }
}

static void disable_in_child(void) { is_forked = 1, state = CUDA_NOT_INITIALIZED; }

static void shut_down(void) { state = CUDA_DEINITIALIZED; }

static void inject_tool(void) {
    const char* path = getenv("CUDA_INJECTION64_PATH");
    void* library = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = library ? dlsym(library, "InitializeInjection") : NULL;
    if (initialize) initialize();
}

// The tool comes first, and sees a driver that has no devices yet.
static void start(void) {
    pthread_atfork(NULL, NULL, disable_in_child);
    inject_tool();
    atexit(shut_down);
    state = find_devices() ? CUDA_OK : CUDA_NO_DEVICE;
}

// A tool that calls this from InitializeInjection waits for ever.
EXPORT int cuInit(unsigned flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    call_t call = {.id = ID_INIT};
    enter(&call);
    if (!flags && !is_forked) pthread_once(&once, start);
    return leave(&call, flags ? CUDA_INVALID_VALUE : state);
}

EXPORT int cuDriverGetVersion(int* version) { return *version = CUDA_VERSION, CUDA_OK; }

EXPORT int cuGetErrorName(int error, const char** name) {
    switch (error) {
    case CUDA_INVALID_VALUE: *name = "CUDA_ERROR_INVALID_VALUE"; break;
    case CUDA_NOT_INITIALIZED: *name = "CUDA_ERROR_NOT_INITIALIZED"; break;
    case CUDA_DEINITIALIZED: *name = "CUDA_ERROR_DEINITIALIZED"; break;
    case CUDA_NO_DEVICE: *name = "CUDA_ERROR_NO_DEVICE"; break;
    default: *name = NULL;
    }
    return *name ? CUDA_OK : CUDA_INVALID_VALUE;
}
