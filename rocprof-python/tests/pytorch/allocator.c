// Stands in for the library of PyTorch's caching allocator, which a CPU build lacks. It reports
// to the real libc10 as that does.

#include <stdint.h>

typedef struct {
    int8_t kind, index;
} device_t;

void report_usage(uint64_t address, int64_t change, uint64_t allocated, uint64_t reserved,
                  device_t device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void report_failure(int64_t bytes, uint64_t allocated, uint64_t reserved,
                    device_t device) __asm__("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");

enum { RESERVED = 1 << 20 };

static const device_t gpu = {1, 0};
static uint64_t allocated;

// A negative change is a free.
void change(uint64_t address, int64_t bytes) {
    if (bytes > RESERVED) {
        report_failure(bytes, allocated, RESERVED, gpu);
    } else {
        allocated += bytes;
        report_usage(address, bytes, allocated, RESERVED, gpu);
    }
}
