#include "cpu_kernels.h"

#include <string.h>
#include <time.h>

static void empty(const uint64_t parameters[3]) { (void)parameters; }

static void spin(const uint64_t parameters[3]) {
    struct timespec left = {parameters[0] / 1000000000, parameters[0] % 1000000000};
    while (nanosleep(&left, &left) != 0) {}
}

static void iota(const uint64_t parameters[3]) {
    uint32_t* data = (uint32_t*)parameters[0];
    for (uint32_t i = 0; i < parameters[1]; i++) data[i] = parameters[2] + i;
}

static void scramble(const uint64_t parameters[3]) {
    uint32_t* data = (uint32_t*)parameters[0];
    for (uint32_t i = 0; i < parameters[1]; i++)
        for (uint32_t round = 0; round < parameters[2]; round++)
            data[i] = (data[i] ^ (data[i] >> 15)) * 747796405u + 1;
}

static void accumulate(const uint64_t parameters[3]) {
    uint32_t *data = (uint32_t*)parameters[0], sum = 0;
    for (uint32_t i = 0; i < parameters[1]; i++) sum += data[i];
    __atomic_add_fetch((uint32_t*)parameters[2], sum, __ATOMIC_RELAXED);
}

static void fill(const uint64_t parameters[3]) {
    uint32_t* data = (uint32_t*)parameters[0];
    for (uint64_t i = 0; i < parameters[1]; i++) data[i] = parameters[2];
}

static void copy(const uint64_t parameters[3]) {
    memcpy((void*)parameters[0], (const void*)parameters[1], parameters[2]);
}

const cpu_kernel_t example_kernels[EXAMPLE_KERNELS] = {
    {.name = "empty", .run = empty},
    {.name = "spin", .run = spin, .parameter_bytes = {8}},
    {.name = "iota", .run = iota, .parameter_bytes = {8, 4, 4}},
    {.name = "scramble", .run = scramble, .parameter_bytes = {8, 4, 4}, .private_bytes = 16},
    {.name = "accumulate", .run = accumulate, .parameter_bytes = {8, 4, 8}},
};

const cpu_kernel_t fill_kernel = {
    .name = "fillBufferAligned", .run = fill, .parameter_bytes = {8, 8, 4}};

const cpu_kernel_t copy_kernel = {.name = "copyBuffer", .run = copy, .parameter_bytes = {8, 8, 8}};

void read_parameters(uint64_t parameters[3], const uint8_t sizes[3], void** values) {
    for (int i = 0; i < 3 && sizes[i]; i++) memcpy(&parameters[i], values[i], sizes[i]);
}
