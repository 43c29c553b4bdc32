// What the simulated libamdhip64 shares among its files.
#pragma once

#include "hsa.h"

enum { HIP_OK = 0, HIP_INVALID_VALUE = 1, HIP_NO_DEVICE = 100, HIP_NOT_FOUND = 500 };
enum { MAX_DEVICES = 2 };

typedef struct stream stream_t;
typedef struct graph graph_t;
typedef struct node node_t;

typedef struct {
    uint32_t x, y, z;
} dim3_t;

// hipLaunchConfig_t.
typedef struct {
    dim3_t grid, block;
    size_t shared_bytes;
    stream_t* stream;
    void* attributes;
    unsigned attribute_count;
} launch_config_t;

// hipLaunchParams.
typedef struct {
    const kernel_t* kernel;
    dim3_t grid, block;
    void** values;
    size_t shared_bytes;
    stream_t* stream;
} device_launch_t;

// hipKernelNodeParams.
typedef struct {
    dim3_t block;
    void** extra;
    const kernel_t* kernel;
    dim3_t grid;
    void** values;
    unsigned shared_bytes;
} node_parameters_t;

#define STREAM_PER_THREAD ((stream_t*)2)

// Every simulated function: its name, parameters and arguments. Each is defined as sim_NAME.
#define HIP_FUNCTIONS(X)                                                                           \
    X(hipInit, (unsigned flags), (flags))                                                          \
    X(hipDrvGetErrorName, (int error, const char** name), (error, name))                           \
    X(hipDeviceGet, (int* device, int ordinal), (device, ordinal))                                 \
    X(hipDeviceGetName, (char* name, int length, int device), (name, length, device))              \
    X(hipDeviceGetAttribute, (int* value, int attribute, int device), (value, attribute, device))  \
    X(hipDevicePrimaryCtxRetain, (void** context, int device), (context, device))                  \
    X(hipCtxSetCurrent, (void* context), (context))                                                \
    X(hipDeviceSynchronize, (void), ())                                                            \
    X(hipMalloc, (void** out, size_t bytes), (out, bytes))                                         \
    X(hipFree, (void* memory), (memory))                                                           \
    X(hipModuleLoadData, (executable_t** out, const void* image), (out, image))                    \
    X(hipModuleUnload, (executable_t* module), (module))                                           \
    X(hipModuleGetFunction, (const kernel_t** out, executable_t* module, const char* name),        \
      (out, module, name))                                                                         \
    X(hipStreamCreateWithFlags, (stream_t** out, unsigned flags), (out, flags))                    \
    X(hipStreamDestroy, (stream_t* stream), (stream))                                              \
    X(hipStreamSynchronize, (stream_t* stream), (stream))                                          \
    X(hipModuleLaunchKernel,                                                                       \
      (const kernel_t* kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,    \
       unsigned bz, unsigned shared, stream_t* stream, void** values, void** extra),               \
      (kernel, gx, gy, gz, bx, by, bz, shared, stream, values, extra))                             \
    X(hipLaunchKernel,                                                                             \
      (const kernel_t* kernel, dim3_t grid, dim3_t block, void** values, size_t shared,            \
       stream_t* stream),                                                                          \
      (kernel, grid, block, values, shared, stream))                                               \
    X(hipLaunchKernel_spt,                                                                         \
      (const kernel_t* kernel, dim3_t grid, dim3_t block, void** values, size_t shared,            \
       stream_t* stream),                                                                          \
      (kernel, grid, block, values, shared, stream))                                               \
    X(hipLaunchKernelExC, (const launch_config_t* config, const kernel_t* kernel, void** values),  \
      (config, kernel, values))                                                                    \
    X(hipMemcpyHtoDAsync, (void* to, const void* from, size_t bytes, stream_t* stream),            \
      (to, from, bytes, stream))                                                                   \
    X(hipMemcpyDtoHAsync, (void* to, const void* from, size_t bytes, stream_t* stream),            \
      (to, from, bytes, stream))                                                                   \
    X(hipMemsetD32Async, (void* to, int value, size_t count, stream_t* stream),                    \
      (to, value, count, stream))                                                                  \
    X(hipSetDevice, (int ordinal), (ordinal))                                                      \
    X(hipGetStreamDeviceId, (stream_t* stream), (stream))                                          \
    X(hipConfigureCall, (dim3_t grid, dim3_t block, size_t shared, stream_t* stream),              \
      (grid, block, shared, stream))                                                               \
    X(hipLaunchByPtr, (const kernel_t* kernel), (kernel))                                          \
    X(hipExtLaunchMultiKernelMultiDevice, (device_launch_t* launches, int count, unsigned flags),  \
      (launches, count, flags))                                                                    \
    X(hipStreamWriteValue32, (stream_t* stream, void* to, uint32_t value, unsigned flags),         \
      (stream, to, value, flags))                                                                  \
    X(hipMemcpyPeerAsync,                                                                          \
      (void* to, int to_device, const void* from, int from_device, size_t bytes, stream_t* stream),\
      (to, to_device, from, from_device, bytes, stream))                                           \
    X(hipMemcpy2DAsync,                                                                            \
      (void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,               \
       size_t height, int kind, stream_t* stream),                                                 \
      (to, to_pitch, from, from_pitch, width, height, kind, stream))                               \
    X(hipMemcpyBatchAsync,                                                                         \
      (void** to, void** from, size_t* sizes, size_t count, void* attributes, size_t* indices,     \
       size_t attribute_count, size_t* failed, stream_t* stream),                                  \
      (to, from, sizes, count, attributes, indices, attribute_count, failed, stream))              \
    X(hipGraphKernelNodeSetParams, (node_t* node, const node_parameters_t* parameters),            \
      (node, parameters))                                                                          \
    X(hipGraphExecKernelNodeSetParams,                                                             \
      (graph_t* graph, node_t* node, const node_parameters_t* parameters),                         \
      (graph, node, parameters))                                                                   \
    X(hipStreamBeginCapture, (stream_t* stream, int mode), (stream, mode))                         \
    X(hipStreamEndCapture, (stream_t* stream, graph_t** out), (stream, out))                       \
    X(hipGraphInstantiateWithFlags, (graph_t** out, graph_t* graph, unsigned long long flags),     \
      (out, graph, flags))                                                                         \
    X(hipGraphGetNodes, (graph_t* graph, node_t** nodes, size_t* count), (graph, nodes, count))    \
    X(hipGraphLaunch, (graph_t* graph, stream_t* stream), (graph, stream))                         \
    X(hipGraphDestroy, (graph_t* graph), (graph))                                                  \
    X(hipGraphExecDestroy, (graph_t* graph), (graph))

#define DECLARE(name, parameters, arguments)                                                       \
    typedef int name##_f parameters;                                                               \
    name##_f sim_##name;
HIP_FUNCTIONS(DECLARE)
#undef DECLARE

// HIP's first devices. Code is loaded only on `gpu`, which is device 0, and runs on any.
typedef struct {
    const hsa_tables_t* hsa;
    const agent_t *cpu, *gpu, *gpus[MAX_DEVICES];
    // The second is null unless SIM_BLIT_COPIES has a kernel do the copy engine's work.
    const kernel_t *fill, *copy;
} device_t;

// Starts HSA on the first call. `gpu` is null if none is visible.
const device_t* hip_device(void);

// The device that the calling thread has chosen.
extern __thread int current_device;

#define CORE(name) ENTRY(hip_device()->hsa->core, name)
#define AMD(name) ENTRY(hip_device()->hsa->amd, name)

queue_t* queue_of(stream_t* stream);
const agent_t* gpu_of(stream_t* stream);
// Its value is 1.
signal_t* new_signal(void);
void write_barrier(queue_t* queue, signal_t* depends_on, signal_t* completion);
// Waits for the queue's work, and for the signal if there is one.
int drain(queue_t* queue, signal_t* depends_on);

executable_t* load_user_kernels(const device_t* device);
const kernel_t* load_fill_kernel(const device_t* device);
const kernel_t* load_copy_kernel(const device_t* device);
