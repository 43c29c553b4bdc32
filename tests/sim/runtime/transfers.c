// HIP's copies and fills. The host's memory is pageable, so each copy waits for its end.

#include "hip.h"

enum { MAX_BATCH = 8 };

int sim_hipMemsetD32Async(void* to, int value, size_t count, stream_t* stream) {
    dim3_t grid = {(count + 255) / 256, 1, 1}, block = {256, 1, 1};
    void* values[] = {&to, &count, &value};
    return sim_hipLaunchKernel(hip_device()->fill, grid, block, values, 0, stream);
}

int sim_hipStreamWriteValue32(stream_t* stream, void* to, uint32_t value, unsigned flags) {
    (void)flags;
    return sim_hipMemsetD32Async(to, value, 1, stream);
}

// The signals that order a copy among a stream's other work.
typedef struct {
    queue_t* queue;
    signal_t *ready, *copied;
} ordering_t;

static ordering_t begin(stream_t* stream) {
    ordering_t it = {queue_of(stream), new_signal(), new_signal()};
    write_barrier(it.queue, NULL, it.ready);
    return it;
}

static int end(ordering_t it, int status) {
    drain(it.queue, status == STATUS_OK ? it.copied : NULL);
    CORE(hsa_signal_destroy)(it.ready);
    CORE(hsa_signal_destroy)(it.copied);
    return status == STATUS_OK ? HIP_OK : HIP_INVALID_VALUE;
}

static int copy(void* to, const agent_t* to_agent, const void* from, const agent_t* from_agent,
                size_t bytes, stream_t* stream) {
    if (hip_device()->copy) {
        dim3_t one = {1, 1, 1};
        sim_hipLaunchKernel(hip_device()->copy, one, one, (void*[]){&to, &from, &bytes}, 0, stream);
        return drain(queue_of(stream), NULL);
    }
    ordering_t it = begin(stream);
    return end(it, AMD(hsa_amd_memory_async_copy)(to, to_agent, from, from_agent, bytes, 1,
                                                  &it.ready, it.copied));
}

int sim_hipMemcpyHtoDAsync(void* to, const void* from, size_t bytes, stream_t* stream) {
    return copy(to, gpu_of(stream), from, hip_device()->cpu, bytes, stream);
}

int sim_hipMemcpyDtoHAsync(void* to, const void* from, size_t bytes, stream_t* stream) {
    return copy(to, hip_device()->cpu, from, gpu_of(stream), bytes, stream);
}

// The source agent picks the engine, so HIP names the stream's own GPU there whichever way it goes.
int sim_hipMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t bytes,
                           stream_t* stream) {
    int peer = sim_hipGetStreamDeviceId(stream) == from_device ? to_device : from_device;
    return copy(to, hip_device()->gpus[peer], from, gpu_of(stream), bytes, stream);
}

// As the real one does after any copy that it has timed for itself, it turns the timing off.
int sim_hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, int kind, stream_t* stream) {
    pitched_t destination = {to, to_pitch, 0}, source = {(void*)from, from_pitch, 0};
    uint32_t origin[3] = {0}, range[3] = {width, height, 1};
    ordering_t it = begin(stream);
    int status = end(it, AMD(hsa_amd_memory_async_copy_rect)(&destination, origin, &source, origin,
                                                             range, gpu_of(stream), kind, 1,
                                                             &it.ready, it.copied));
    AMD(hsa_amd_profiling_async_copy_enable)(0);
    return status;
}

// Only copies from the host are simulated.
int sim_hipMemcpyBatchAsync(void** to, void** from, size_t* sizes, size_t count, void* attributes,
                            size_t* indices, size_t attribute_count, size_t* failed,
                            stream_t* stream) {
    (void)attributes, (void)indices, (void)attribute_count, (void)failed;
    if (count > MAX_BATCH) return HIP_INVALID_VALUE;
    const agent_t* agents[MAX_BATCH];
    for (size_t i = 0; i < count; i++) agents[i] = gpu_of(stream);
    ordering_t it = begin(stream);
    batch_operation_t operation = {.version = 1,
                                   .entries = count,
                                   .completion = it.copied,
                                   .from = from,
                                   .from_agent = hip_device()->cpu,
                                   .to_agents = agents,
                                   .to = to,
                                   .sizes = sizes};
    return end(it, AMD(hsa_amd_memory_async_batch_copy)(&operation, 1, 1, &it.ready));
}
