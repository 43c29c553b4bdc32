// Devices and their primary contexts.
//
// The machine has a GPU for each G in SIM_AGENTS. CUDA_VISIBLE_DEVICES picks among them by number.

#include "cuda.h"

#include <stdio.h>
#include <stdlib.h>

__thread context_t* current_context;

static _Atomic int count;
// By ordinal, each GPU's place on the bus.
static int places[MAX_DEVICES];
static context_t contexts[MAX_DEVICES];

int find_devices(void) {
    const char *agents = getenv("SIM_AGENTS"), *mask = getenv("CUDA_VISIBLE_DEVICES");
    int installed = 0, visible = 0;
    for (; agents && *agents; agents++) installed += *agents == 'G' && installed < MAX_DEVICES;
    for (; !mask && visible < installed; visible++) places[visible] = visible;
    // The list ends at its first entry that names no GPU.
    for (char* end; mask && visible < installed; mask = end + (*end == ',')) {
        long place = strtol(mask, &end, 10);
        if (end == mask || place < 0 || place >= installed) break;
        places[visible++] = place;
    }
    for (int i = 0; i < visible; i++) contexts[i] = (context_t){.id = i + 1, .device = i};
    return count = visible;
}

int sim_cuda_device_count(void) { return count; }

static int check(int device) { return device >= 0 && device < count ? CUDA_OK : CUDA_INVALID_DEVICE; }

int sim_cuDeviceGetCount(int* out) { return *out = count, CUDA_OK; }

int sim_cuDeviceGet(int* device, int ordinal) { return *device = ordinal, check(ordinal); }

int sim_cuDeviceGetName(char* name, int length, int device) {
    snprintf(name, length, "Simulated GPU");
    return check(device);
}

// The driver's folders have the same address in lower case.
int sim_cuDeviceGetPCIBusId(char* id, int length, int device) {
    if (!check(device)) snprintf(id, length, "0000:%02X:00.0", 0xa0 + places[device]);
    return check(device);
}

int sim_cuDeviceTotalMem_v2(size_t* bytes, int device) { return *bytes = 1ul << 30, check(device); }

int sim_cuDeviceGetAttribute(int* value, int which, int device) {
    enum { BLOCK_THREADS = 1, WARP_THREADS = 10, MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76 };
    switch (which) {
    case BLOCK_THREADS: *value = 1024; break;
    case WARP_THREADS: *value = WARP_SIZE; break;
    case MULTIPROCESSORS: *value = 132; break;
    case MAJOR: *value = 9; break;
    case MINOR: *value = 0; break;
    default: return CUDA_INVALID_VALUE;
    }
    return check(device);
}

int sim_cuDevicePrimaryCtxRetain(context_t** out, int device) {
    if (!check(device)) *out = &contexts[device];
    return check(device);
}

int sim_cuCtxSetCurrent(context_t* context) { return current_context = context, CUDA_OK; }

int sim_cuCtxGetDevice(int* device) { return *device = current_context->device, CUDA_OK; }
