// The kernels of examples/gpu, and a fill and a copy, run on the CPU.
#pragma once

#include <stdint.h>

typedef struct {
    const char* name;
    void (*run)(const uint64_t parameters[3]);
    uint8_t parameter_bytes[3];
    // The size of each thread's stack frame.
    uint32_t private_bytes;
} cpu_kernel_t;

enum { EXAMPLE_KERNELS = 5 };
extern const cpu_kernel_t example_kernels[EXAMPLE_KERNELS];

// Its parameters are an address, a count of 32-bit words, and their value.
extern const cpu_kernel_t fill_kernel;
// Its parameters are the destination, the source, and a count of bytes.
extern const cpu_kernel_t copy_kernel;

// Copies the values that a launch points to, each into a word of `parameters`.
void read_parameters(uint64_t parameters[3], const uint8_t sizes[3], void** values);
