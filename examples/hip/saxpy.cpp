// A HIP program that profiles itself. Afterwards: rocprof-rs summary saxpy.rocprof

#include <hip/hip_runtime.h>
#include <rocprof.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

ROCPROF_REGISTER_AT_STARTUP;

namespace {

constexpr unsigned count = 1 << 22, block = 256, steps = 10;
constexpr size_t bytes = count * sizeof(float);

void check(hipError_t status) {
    if (status != hipSuccess) {
        std::fprintf(stderr, "HIP failed: %s\n", hipGetErrorString(status));
        std::exit(1);
    }
}

__global__ void saxpy_kernel(float a, const float *x, float *y) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    y[index] += a * x[index];
}

float *upload(const std::vector<float> &values) {
    ROCPROF_SCOPE("upload");
    float *device = nullptr;
    check(hipMalloc(&device, bytes));
    check(hipMemcpy(device, values.data(), bytes, hipMemcpyHostToDevice));
    return device;
}

// It returns before its kernel has run. The kernel belongs to it all the same.
void saxpy(float a, const float *x, float *y) {
    ROCPROF_KERNEL_WITH("saxpy", rocprof_uint("flops", 2 * count), rocprof_uint("bytes", 3 * bytes));
    saxpy_kernel<<<count / block, block>>>(a, x, y);
    check(hipGetLastError());
}

} // namespace

int main() {
    rocprof_options options = ROCPROF_OPTIONS_INIT;
    options.output = "saxpy.rocprof";
    if (rocprof_start(&options) != ROCPROF_OK) {
        std::fprintf(stderr, "running without a profile: %s\n", rocprof_last_error());
    }

    std::vector<float> values(count, 1);
    float *x = upload(values), *y = upload(values);
    for (unsigned step = 0; step < steps; step++) {
        ROCPROF_SCOPE_WITH("step", rocprof_uint("number", step));
        saxpy(2, x, y);
    }
    {
        ROCPROF_SCOPE("download");
        check(hipMemcpy(values.data(), y, bytes, hipMemcpyDeviceToHost));
    }
    check(hipFree(x));
    check(hipFree(y));

    bool is_right = std::count(values.begin(), values.end(), 1.0f + 2 * steps) == count;
    std::puts(is_right ? "the result is right" : "the result is wrong");
    return !is_right; // Exiting finishes the profile.
}
