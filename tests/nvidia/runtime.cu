// What only CUDA's runtime and NVTX can do: named streams, empty graphs, failed launches.
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <rocprof.h>

#include <cassert>

__global__ void touch(int *data) {
    ROCPROF_SCOPE("nothing, in device code");
    *data += 1;
}

int main() {
    const char *const settings[] = {"domains=copies,markers,runtime_api", "require_gpu=1", nullptr};
    rocprof_options options = ROCPROF_OPTIONS_INIT;
    options.output = "run.rocprof";
    options.settings = settings;
    assert(rocprof_start(&options) == ROCPROF_OK);

    int *data, result = 0;
    cudaStream_t stream;
    cudaMalloc(&data, sizeof *data);
    cudaStreamCreate(&stream);
    nvtxNameCudaStreamA(stream, "compute");
    {
        ROCPROF_SCOPE("step");
        cudaMemsetAsync(data, 0, sizeof *data, stream);
        nvtxRangePushA("library");
        touch<<<1, 1, 0, stream>>>(data);
        nvtxRangePop();
        ROCPROF_KERNEL("increment");
        touch<<<1, 1, 0, stream>>>(data);
    }
    touch<<<1, 5000, 0, stream>>>(data);
    assert(cudaGetLastError() != cudaSuccess);

    cudaGraph_t empty;
    cudaGraphExec_t executable;
    cudaGraphCreate(&empty, 0);
    cudaGraphInstantiate(&executable, empty, 0);
    cudaGraphLaunch(executable, stream);
    cudaMemcpy(&result, data, sizeof result, cudaMemcpyDeviceToHost);
    return result != 2;
}
