// Modules and launches. Whatever its image says, a module has the kernels of examples/gpu.
//
// SIM_DOORBELL_DELAY_US holds each launch between its entry callback and its stream, so that a tool
// is often switched in between.

#include "cuda.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_BLOCK_THREADS = 1024 };

int sim_cuModuleLoadData(module_t** out, const char* image) {
    static _Atomic uint32_t loaded;
    module_t* module = *out = malloc(sizeof *module);
    module->id = ++loaded, module->image = strdup(image);
    for (int i = 0; i < EXAMPLE_KERNELS; i++)
        module->functions[i] = (function_t){module, &example_kernels[i], .registers = 8 + 4 * i};
    if (tool()) tool()->module_loaded(current_context, module);
    return CUDA_OK;
}

int sim_cuModuleGetFunction(function_t** out, module_t* module, const char* name) {
    for (function_t* it = module->functions; it < module->functions + EXAMPLE_KERNELS; it++)
        if (strcmp(it->code->name, name) == 0) return *out = it, CUDA_OK;
    return CUDA_NOT_FOUND;
}

int sim_cuFuncGetAttribute(int* value, int which, const function_t* function) {
    enum { SHARED_BYTES = 1, LOCAL_BYTES = 3, REGISTERS = 4 };
    switch (which) {
    case SHARED_BYTES: return *value = 0, CUDA_OK;
    case LOCAL_BYTES: return *value = function->code->private_bytes, CUDA_OK;
    case REGISTERS: return *value = function->registers, CUDA_OK;
    default: return CUDA_INVALID_VALUE;
    }
}

int sim_cuLaunchKernel(const launch_t* launch) {
    uint64_t threads = (uint64_t)launch->block[0] * launch->block[1] * launch->block[2];
    if (launch->extra || threads == 0 || threads > MAX_BLOCK_THREADS) return CUDA_INVALID_VALUE;
    work_t work = {.kind = KERNEL, .code = launch->function->code, .launch = *launch};
    read_parameters(work.parameters, work.code->parameter_bytes, launch->values);
    const char* delay = getenv("SIM_DOORBELL_DELAY_US");
    if (delay) usleep(atoi(delay));
    return submit(launch->stream, &work);
}
