// The simulated libamdhip64: its dispatch table, device, memory and modules. It serves as
// libhiprtc too.

#include "hip.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HIP_VERSION = 70100, ATTRIBUTE_WALL_CLOCK_KHZ = 10017 };

static hip_table_t table = {.size = sizeof table};
static device_t device;
static pid_t starter;
__thread int current_device;

static void not_simulated(void) {
    fputs("simulated HIP: a function that is not simulated was called\n", stderr);
    abort();
}

static void register_table(void) {
    for (size_t i = 0; i < HIP_SLOTS; i++) table.slots[i] = not_simulated;
#define INSTALL(name, parameters, arguments) table.slots[SLOT_##name] = sim_##name;
    HIP_FUNCTIONS(INSTALL)
    uint64_t id;
    rocprofiler_register_library_api_table("hip", NULL, HIP_VERSION, (void*[]){&table}, 1, &id);
}

static const hip_table_t* dispatch_table(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_table);
    return &table;
}

#define DEFINE(name, parameters, arguments)                                                        \
    EXPORT int name parameters { return ENTRY(dispatch_table(), name) arguments; }
HIP_FUNCTIONS(DEFINE)

static void open_device(void) {
    device.hsa = sim_hsa_start();
    device.cpu = sim_agents()[0];
    const char* mask = getenv("HIP_VISIBLE_DEVICES");
    int ordinal = mask ? atoi(mask) : 0;
    for (const agent_t* const* agent = sim_agents(); *agent; agent++) {
        int place = (*agent)->is_gpu ? -ordinal-- : -1;
        if (place >= 0 && place < (mask ? 1 : MAX_DEVICES)) device.gpus[place] = *agent;
    }
    device.gpu = device.gpus[0];
    starter = getpid();
    if (device.gpu) device.fill = load_fill_kernel(&device);
    if (device.gpu && getenv("SIM_BLIT_COPIES")) device.copy = load_copy_kernel(&device);
}

// As the real one does, it waits at exit for the kernels that are running, unless it was forked.
__attribute__((destructor)) static void tear_down(void) {
    if (starter == getpid()) sim_hipDeviceSynchronize();
}

const device_t* hip_device(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_device);
    return &device;
}

int sim_hipInit(unsigned flags) {
    (void)flags;
    return hip_device()->gpu ? HIP_OK : HIP_NO_DEVICE;
}

// Like the real one, this does not start HSA.
int sim_hipDrvGetErrorName(int error, const char** name) {
    *name = error == HIP_NO_DEVICE ? "hipErrorNoDevice" : "hipErrorUnknown";
    return HIP_OK;
}

int sim_hipDeviceGet(int* out, int ordinal) {
    *out = ordinal;
    return ordinal == 0 ? sim_hipInit(0) : HIP_INVALID_VALUE;
}

int sim_hipDeviceGetName(char* name, int length, int ordinal) {
    snprintf(name, length, "Simulated GPU");
    return ordinal == 0 ? HIP_OK : HIP_INVALID_VALUE;
}

int sim_hipDeviceGetAttribute(int* value, int attribute, int ordinal) {
    *value = 1000000;
    return attribute == ATTRIBUTE_WALL_CLOCK_KHZ && ordinal == 0 ? HIP_OK : HIP_INVALID_VALUE;
}

int sim_hipDevicePrimaryCtxRetain(void** context, int ordinal) {
    *context = &device;
    return ordinal == 0 ? HIP_OK : HIP_INVALID_VALUE;
}

int sim_hipCtxSetCurrent(void* context) { return context == &device ? HIP_OK : HIP_INVALID_VALUE; }

int sim_hipSetDevice(int ordinal) {
    if (ordinal >= MAX_DEVICES || !hip_device()->gpus[ordinal]) return HIP_INVALID_VALUE;
    current_device = ordinal;
    return HIP_OK;
}

int sim_hipMalloc(void** out, size_t bytes) {
    const device_t* on = hip_device();
    return AMD(hsa_amd_memory_pool_allocate)(pool_of(on->gpus[current_device]), bytes, 0, out);
}

int sim_hipFree(void* memory) {
    sim_hipDeviceSynchronize();
    return AMD(hsa_amd_memory_pool_free)(memory);
}

int sim_hipModuleLoadData(executable_t** out, const void* image) {
    *out = load_user_kernels(hip_device());
    return image ? HIP_OK : HIP_INVALID_VALUE;
}

int sim_hipModuleUnload(executable_t* module) {
    sim_hipDeviceSynchronize();
    CORE(hsa_executable_destroy)(module);
    free(module);
    return HIP_OK;
}

int sim_hipModuleGetFunction(const kernel_t** out, executable_t* module, const char* name) {
    char symbol[256];
    snprintf(symbol, sizeof symbol, "%s.kd", name);
    for (size_t i = 0; i < module->kernel_count; i++) {
        *out = &module->kernels[i];
        if (strcmp((*out)->symbol, symbol) == 0) return HIP_OK;
    }
    return HIP_NOT_FOUND;
}

// hiprtc compiles nothing: a program is its source, and every module has the kernels of kernels.c.

EXPORT int hiprtcCreateProgram(char** program, const char* source) {
    *program = strdup(source);
    return HIP_OK;
}

EXPORT int hiprtcCompileProgram(char* program) { return program ? HIP_OK : HIP_INVALID_VALUE; }

EXPORT int hiprtcGetCodeSize(char* program, size_t* size) {
    *size = strlen(program) + 1;
    return HIP_OK;
}

EXPORT int hiprtcGetCode(char* program, char* code) {
    strcpy(code, program);
    return HIP_OK;
}

EXPORT int hiprtcDestroyProgram(char** program) {
    free(*program);
    return HIP_OK;
}
