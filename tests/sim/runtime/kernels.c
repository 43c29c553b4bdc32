// Code objects: the program's kernels, and those with which HIP fills and copies memory.

#define _GNU_SOURCE
#include "../common/cpu_kernels.h"
#include "hip.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static executable_t* load(const device_t* device, const char* uri, const char* prefix,
                          const cpu_kernel_t* kernels, size_t count) {
    executable_t* executable = malloc(sizeof *executable);
    *executable = (executable_t){.agent = device->gpu, .uri = uri, .kernel_count = count};
    for (size_t i = 0; i < count; i++) {
        char* symbol;
        if (asprintf(&symbol, "%s%s.kd", prefix, kernels[i].name) < 0) abort();
        kernel_t* kernel = &executable->kernels[i];
        *kernel = (kernel_t){
            .symbol = symbol, .private_bytes = kernels[i].private_bytes, .run = kernels[i].run};
        memcpy(kernel->parameter_bytes, kernels[i].parameter_bytes, sizeof kernel->parameter_bytes);
    }
    ENTRY(device->hsa->core, hsa_executable_freeze)(executable, "");
    return executable;
}

executable_t* load_user_kernels(const device_t* device) {
    return load(device, "memory://simulated#module", "", example_kernels, EXAMPLE_KERNELS);
}

const kernel_t* load_fill_kernel(const device_t* device) {
    return load(device, "memory://simulated#runtime", "__amd_rocclr_", &fill_kernel, 1)->kernels;
}

const kernel_t* load_copy_kernel(const device_t* device) {
    return load(device, "memory://simulated#copies", "__amd_rocclr_", &copy_kernel, 1)->kernels;
}
