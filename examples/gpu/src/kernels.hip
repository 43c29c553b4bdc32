// The kernels, for hiprtc. kernels.ptx has the same ones for CUDA.

extern "C" __global__ void empty() {}

extern "C" __global__ void spin(unsigned long long ticks) {
    unsigned long long start = wall_clock64();
    while (wall_clock64() - start < ticks) {}
}

extern "C" __global__ void iota(unsigned* data, unsigned len, unsigned first) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) data[i] = first + i;
}

extern "C" __global__ void scramble(unsigned* data, unsigned len, unsigned rounds) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= len) return;
    unsigned value = data[i];
    for (; rounds > 0; rounds--) value = (value ^ (value >> 15)) * 747796405u + 1u;
    data[i] = value;
}

extern "C" __global__ void accumulate(const unsigned* data, unsigned len, unsigned* total) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) atomicAdd(total, data[i]);
}
