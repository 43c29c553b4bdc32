/* The program that the manual's commands profile: STEPS steps, each with a copy, a kernel and
 * a rest of REST microseconds. */

#include <rocprof.h>
#include <stdlib.h>
#include <unistd.h>

int hipInit(unsigned flags);
int hipModuleLoadData(void **module, const void *image);
int hipModuleGetFunction(void **kernel, void *module, const char *name);
int hipModuleLaunchKernel(void *kernel, unsigned x, unsigned y, unsigned z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned shared, void *stream,
                          void **values, void **extra);
int hipMalloc(void **memory, size_t bytes);
int hipMemcpyHtoDAsync(void *to, const void *from, size_t bytes, void *stream);
int hipDeviceSynchronize(void);

static void check(int status) {
    if (status != 0) exit(status);
}

int main(void) {
    void *module, *kernel, *memory;
    uint64_t nanoseconds = 100000;
    void *values[] = {&nanoseconds};

    check(hipInit(0));
    check(hipModuleLoadData(&module, "any image"));
    check(hipModuleGetFunction(&kernel, module, "spin"));
    check(hipMalloc(&memory, sizeof nanoseconds));
    for (int step = 0; step < STEPS; step++) {
        ROCPROF_SCOPE("step");
        check(hipMemcpyHtoDAsync(memory, &nanoseconds, sizeof nanoseconds, NULL));
        check(hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, NULL, values, NULL));
        check(hipDeviceSynchronize());
        rocprof_step();
        if (REST > 0) usleep(REST);
    }
    return 0;
}
