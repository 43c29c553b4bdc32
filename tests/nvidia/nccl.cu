// NCCL's own ranges in a program that links the library, before and after CUPTI has been detached.
#include <dlfcn.h>
#include <nccl.h>
#include <rocprof.h>

#include <cassert>

__global__ void touch(float *data) { *data += 1; }

static void step(ncclComm_t communicator, float *data) {
    ROCPROF_SCOPE("step");
    touch<<<1, 1>>>(data);
    assert(ncclAllReduce(data, data + 1, 1, ncclFloat, ncclSum, communicator, 0) == ncclSuccess);
    assert(cudaDeviceSynchronize() == cudaSuccess);
}

static void pause_for_some_steps(ncclComm_t communicator, float *data) {
    rocprof_pause();
    for (int count = 0; count < 3; count++) {
        rocprof_flush();
        step(communicator, data);
    }
}

static void ignore(void *, int, unsigned, const void *) {}

// CUPTI takes one subscriber.
static bool is_cupti_free() {
    void *cupti = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD), *subscriber;
    assert(cupti);
    auto subscribe = (int (*)(void **, decltype(&ignore), void *))dlsym(cupti, "cuptiSubscribe");
    auto unsubscribe = (int (*)(void *))dlsym(cupti, "cuptiUnsubscribe");
    return subscribe(&subscriber, ignore, nullptr) == 0 && unsubscribe(subscriber) == 0;
}

int main() {
    rocprof_options options = ROCPROF_OPTIONS_INIT;
    options.output = "run.rocprof";
    assert(rocprof_start(&options) == ROCPROF_OK);

    float *data;
    ncclComm_t communicator;
    assert(cudaMalloc(&data, 2 * sizeof *data) == cudaSuccess);
    assert(ncclCommInitAll(&communicator, 1, nullptr) == ncclSuccess);
    step(communicator, data);
    assert(!is_cupti_free());

    pause_for_some_steps(communicator, data);
    rocprof_resume();
    step(communicator, data);

    pause_for_some_steps(communicator, data);
    assert(is_cupti_free());
    return ncclCommDestroy(communicator);
}
