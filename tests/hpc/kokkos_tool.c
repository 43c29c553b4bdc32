/* Another Kokkos tool. It prints each kernel, with the id that it gave it. */

#include <stdint.h>
#include <stdio.h>

void kokkosp_begin_parallel_for(const char* label, uint32_t device, uint64_t* id) {
    (void)device;
    printf("begin %s\n", label);
    *id = 77;
}

void kokkosp_end_parallel_for(uint64_t id) { printf("end %d\n", (int)id); }

void kokkosp_finalize_library(void) { puts("finalize"); }
