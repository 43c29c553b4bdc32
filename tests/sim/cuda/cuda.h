// What the simulated libcuda shares among its files, and with the stand-in for CUPTI.
//
// CUDA_VERSION is the toolkit's, such as 13000.
#pragma once

#include "../common/cpu_kernels.h"
#include "../common/host.h"

enum {
    CUDA_OK = 0,
    CUDA_INVALID_VALUE = 1,
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_NOT_INITIALIZED = 3,
    CUDA_DEINITIALIZED = 4,
    CUDA_NO_DEVICE = 100,
    CUDA_INVALID_DEVICE = 101,
    CUDA_INVALID_CONTEXT = 201,
    CUDA_ILLEGAL_STATE = 401,
    CUDA_NOT_FOUND = 500,
    CUDA_CAPTURE_UNSUPPORTED = 900,
};
enum { MAX_DEVICES = 8, WARP_SIZE = 32 };

typedef struct stream stream_t;
typedef struct graph graph_t;

#define STREAM_PER_THREAD ((stream_t*)2)

// A device's primary context, which is the only kind.
typedef struct {
    uint32_t id;
    int device;
} context_t;

typedef struct {
    const struct module* module;
    const cpu_kernel_t* code;
    uint32_t registers;
} function_t;

typedef struct module {
    uint32_t id;
    const char* image;
    function_t functions[EXAMPLE_KERNELS];
} module_t;

// The parameters of cuLaunchKernel, as a tool gets them.
typedef struct {
    const function_t* function;
    uint32_t grid[3], block[3], shared_bytes;
    stream_t* stream;
    void **values, **extra;
} launch_t;

typedef enum { KERNEL, UPLOAD, DOWNLOAD, PEER_COPY, FILL, WHOLE_GRAPH } work_kind_t;

// One item of a stream, or one node of a graph.
typedef struct work {
    work_kind_t kind;
    const cpu_kernel_t* code;
    uint64_t parameters[3];
    launch_t launch;
    uint64_t bytes;
    const context_t *source, *destination;
    // Both are 0 outside a graph.
    uint32_t graph;
    uint64_t node;

    // These are set when it is submitted.
    const context_t* context;
    uint32_t stream, correlation;
    // These are the tool's.
    void* record;
    int runs_alone;

    struct work* next;
} work_t;

// What CUPTI keeps in an executable graph.
typedef struct {
    // Whether whole graphs were traced when it was instantiated.
    int can_be_whole;
    // The attachment in which it was last replayed with records on, and with them off afterwards.
    uint32_t traced_in, stale_in;
} graph_state_t;

// A call in progress. Of any function but cuLaunchKernel, four parameters are kept, as words.
typedef struct call {
    uint32_t id, correlation;
    const launch_t* launch;
    uintptr_t words[4];
    uint64_t tool_data;
    struct call* outer;
} call_t;

// How the driver tells CUPTI what it does.
typedef struct {
    // `status` is null on entry.
    void (*call)(call_t* call, context_t* context, int* status);
    void (*module_loaded)(context_t* context, const module_t* module);
    // `original` is null unless the node is a copy.
    void (*node_created)(context_t* context, graph_t* graph, work_t* node, work_t* original);
    void (*instantiated)(graph_state_t* graph);
    // Returns whether the replay is to be submitted as one piece of work.
    int (*replaying)(graph_state_t* graph);
    void (*submitting)(work_t* work);
    // These two are called on the stream's thread.
    void (*starting)(work_t* work);
    void (*finished)(work_t* work);
} hooks_t;

EXPORT void sim_cuda_attach(const hooks_t* hooks);
// Null if no simulated function has that callback id.
EXPORT const char* sim_cuda_function_name(uint32_t id);
// It is 0 until the driver has started.
EXPORT int sim_cuda_device_count(void);
// A special handle is taken to be of `context`, which then becomes the stream's. 0 if there is none.
EXPORT uint32_t sim_cuda_stream_id(stream_t* stream, const context_t** context);
// Waits for the work that the context has been given, or with null all contexts, unseen by any tool.
EXPORT void sim_cuda_drain(const context_t* context);

// The functions that need a started driver, but for cuLaunchKernel: the name, CUPTI's callback id,
// the parameters and the arguments. Each is defined as sim_NAME.
#define CUDA_FUNCTIONS(X)                                                                          \
    X(cuDeviceGet, 3, (int* device, int ordinal), (device, ordinal))                               \
    X(cuDeviceGetCount, 4, (int* count), (count))                                                  \
    X(cuDeviceGetName, 5, (char* name, int length, int device), (name, length, device))            \
    X(cuDeviceGetAttribute, 9, (int* value, int which, int device), (value, which, device))        \
    X(cuDeviceTotalMem_v2, 259, (size_t* bytes, int device), (bytes, device))                      \
    X(cuDeviceGetPCIBusId, 332, (char* id, int length, int device), (id, length, device))          \
    X(cuDevicePrimaryCtxRetain, 386, (context_t** out, int device), (out, device))                 \
    X(cuCtxSetCurrent, 303, (context_t* context), (context))

// As above, for those that also need a current context.
#define CONTEXT_FUNCTIONS(X)                                                                       \
    X(cuCtxGetDevice, 16, (int* device), (device))                                                 \
    X(cuCtxSynchronize, 17, (void), ())                                                            \
    X(cuModuleLoadData, 19, (module_t** out, const char* image), (out, image))                     \
    X(cuModuleGetFunction, 23, (function_t** out, module_t* module, const char* name),             \
      (out, module, name))                                                                         \
    X(cuFuncGetAttribute, 85, (int* value, int which, const function_t* function),                 \
      (value, which, function))                                                                    \
    X(cuStreamCreate, 124, (stream_t** out, unsigned flags), (out, flags))                         \
    X(cuStreamSynchronize, 126, (stream_t* stream), (stream))                                      \
    X(cuStreamDestroy_v2, 326, (stream_t* stream), (stream))                                       \
    X(cuMemAlloc_v2, 243, (void** out, size_t bytes), (out, bytes))                                \
    X(cuMemFree_v2, 245, (void* memory), (memory))                                                 \
    X(cuMemAllocPitch_v2, 244,                                                                     \
      (void** out, size_t* pitch, size_t width, size_t height, unsigned item),                     \
      (out, pitch, width, height, item))                                                           \
    X(cuMemAllocManaged, 371, (void** out, size_t bytes, unsigned flags), (out, bytes, flags))     \
    X(cuMemAllocAsync, 598, (void** out, size_t bytes, stream_t* stream), (out, bytes, stream))    \
    X(cuMemFreeAsync, 600, (void* memory, stream_t* stream), (memory, stream))                     \
    X(cuMemAddressReserve, 547, (void** out, size_t bytes, size_t align, void* at, uint64_t flags),\
      (out, bytes, align, at, flags))                                                              \
    X(cuMemCreate, 549, (uint64_t* out, size_t bytes, const void* properties, uint64_t flags),     \
      (out, bytes, properties, flags))                                                             \
    X(cuMemRelease, 550, (uint64_t handle), (handle))                                              \
    X(cuMemMap, 551, (void* at, size_t bytes, size_t offset, uint64_t handle, uint64_t flags),     \
      (at, bytes, offset, handle, flags))                                                          \
    X(cuMemUnmap, 552, (void* at, size_t bytes), (at, bytes))                                      \
    X(cuMemsetD32Async, 220, (void* to, unsigned value, size_t count, stream_t* stream),           \
      (to, value, count, stream))                                                                  \
    X(cuMemcpyHtoDAsync_v2, 277, (void* to, const void* from, size_t bytes, stream_t* stream),     \
      (to, from, bytes, stream))                                                                   \
    X(cuMemcpyDtoH_v2, 278, (void* to, const void* from, size_t bytes), (to, from, bytes))         \
    X(cuMemcpyDtoHAsync_v2, 279, (void* to, const void* from, size_t bytes, stream_t* stream),     \
      (to, from, bytes, stream))                                                                   \
    X(cuMemcpyPeerAsync, 319,                                                                      \
      (void* to, context_t* destination, const void* from, context_t* source, size_t bytes,        \
       stream_t* stream),                                                                          \
      (to, destination, from, source, bytes, stream))                                              \
    X(cuStreamBeginCapture_v2, 539, (stream_t* stream, int mode), (stream, mode))                  \
    X(cuStreamEndCapture, 497, (stream_t* stream, graph_t** out), (stream, out))                   \
    X(cuStreamIsCapturing, 499, (stream_t* stream, int* status), (stream, status))                 \
    X(cuGraphInstantiateWithFlags, 643, (graph_t** out, graph_t* graph, unsigned long long flags), \
      (out, graph, flags))                                                                         \
    X(cuGraphLaunch, 514, (graph_t* graph, stream_t* stream), (graph, stream))                     \
    X(cuGraphExecDestroy, 516, (graph_t* graph), (graph))                                          \
    X(cuGraphDestroy, 517, (graph_t* graph), (graph))

#define DECLARE(name, id, parameters, arguments) int sim_##name parameters;
CUDA_FUNCTIONS(DECLARE)
CONTEXT_FUNCTIONS(DECLARE)
#undef DECLARE
int sim_cuLaunchKernel(const launch_t* launch);

// Null until CUPTI has attached.
const hooks_t* tool(void);

extern __thread context_t* current_context;
// The correlation id of the call that this thread is in.
uint32_t current_correlation(void);

// Returns how many are visible.
int find_devices(void);

// Queues a copy of `work`, or adds it to the graph that the stream is capturing.
int submit(stream_t* stream, const work_t* work);
// The graph that the stream is capturing, or null.
graph_t** capture_of(stream_t* stream);
void add_node(graph_t* graph, const work_t* work, work_t* original);
