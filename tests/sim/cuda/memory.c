// Device memory, which is the host's, and its copies and fills. All host memory counts as pageable.

#include "cuda.h"

#include <stdlib.h>
#include <string.h>

int sim_cuMemAlloc_v2(void** out, size_t bytes) {
    if (bytes == 0) return CUDA_INVALID_VALUE;
    if (bytes >> 40) return CUDA_OUT_OF_MEMORY;
    return *out = malloc(bytes), CUDA_OK;
}

int sim_cuMemAllocPitch_v2(void** out, size_t* pitch, size_t width, size_t height, unsigned item) {
    if (item < 4) return CUDA_INVALID_VALUE;
    *pitch = (width + 511) / 512 * 512;
    return sim_cuMemAlloc_v2(out, *pitch * height);
}

int sim_cuMemAllocManaged(void** out, size_t bytes, unsigned flags) {
    return flags ? sim_cuMemAlloc_v2(out, bytes) : CUDA_INVALID_VALUE;
}

int sim_cuMemAllocAsync(void** out, size_t bytes, stream_t* stream) {
    return (void)stream, sim_cuMemAlloc_v2(out, bytes);
}

int sim_cuMemFreeAsync(void* memory, stream_t* stream) {
    return (void)stream, sim_cuMemFree_v2(memory);
}

// Physical memory is only a number, and cannot be used.
int sim_cuMemAddressReserve(void** out, size_t bytes, size_t align, void* at, uint64_t flags) {
    return align || at || flags ? CUDA_INVALID_VALUE : sim_cuMemAlloc_v2(out, bytes);
}

int sim_cuMemCreate(uint64_t* out, size_t bytes, const void* properties, uint64_t flags) {
    static _Atomic uint64_t handles;
    if (!bytes || !properties || flags) return CUDA_INVALID_VALUE;
    return *out = ++handles, CUDA_OK;
}

int sim_cuMemRelease(uint64_t handle) { return handle ? CUDA_OK : CUDA_INVALID_VALUE; }

int sim_cuMemMap(void* at, size_t bytes, size_t offset, uint64_t handle, uint64_t flags) {
    return at && bytes && handle && !offset && !flags ? CUDA_OK : CUDA_INVALID_VALUE;
}

int sim_cuMemUnmap(void* at, size_t bytes) { return at && bytes ? CUDA_OK : CUDA_INVALID_VALUE; }

int sim_cuMemFree_v2(void* memory) {
    sim_cuda_drain(current_context);
    free(memory);
    return CUDA_OK;
}

int sim_cuMemsetD32Async(void* to, unsigned value, size_t count, stream_t* stream) {
    work_t work = {FILL, &fill_kernel, {(uintptr_t)to, count, value}, .bytes = 4 * count};
    return submit(stream, &work);
}

static work_t copy(work_kind_t kind, void* to, const void* from, size_t bytes) {
    return (work_t){kind, &copy_kernel, {(uintptr_t)to, (uintptr_t)from, bytes}, .bytes = bytes};
}

// The source is staged before the call returns. The stream frees that copy.
int sim_cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, stream_t* stream) {
    if (*capture_of(stream)) return CUDA_CAPTURE_UNSUPPORTED;
    work_t work = copy(UPLOAD, to, memcpy(malloc(bytes), from, bytes), bytes);
    return submit(stream, &work);
}

// Despite its name, it returns only when pageable memory has been written.
int sim_cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, stream_t* stream) {
    if (*capture_of(stream)) return CUDA_CAPTURE_UNSUPPORTED;
    work_t work = copy(DOWNLOAD, to, from, bytes);
    submit(stream, &work);
    return sim_cuStreamSynchronize(stream);
}

int sim_cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) {
    return sim_cuMemcpyDtoHAsync_v2(to, from, bytes, NULL);
}

int sim_cuMemcpyPeerAsync(void* to, context_t* destination, const void* from, context_t* source,
                          size_t bytes, stream_t* stream) {
    work_t work = copy(PEER_COPY, to, from, bytes);
    work.source = source, work.destination = destination;
    return submit(stream, &work);
}
