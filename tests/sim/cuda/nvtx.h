// How a copy of NVTX offers its tables of functions to a tool.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { NVTX_CALLBACKS_TABLE = 1 };
enum { NVTX_CORE = 1, NVTX_CUDA = 2, NVTX_MODULES = 7 };
enum { SLOT_MARK = 2, SLOT_START = 5, SLOT_END = 7, SLOT_PUSH = 9, SLOT_POP = 11 };
// In NVTX_CUDA.
enum { SLOT_NAME_STREAM = 5 };

typedef struct {
    size_t size;
    // Gives the address of each of a module's slots. It returns 0 for an unknown module.
    int (*slots_of)(int module, void**** slots, unsigned* count);
} nvtx_callbacks_t;

typedef const nvtx_callbacks_t* nvtx_client_t(uint32_t table);
