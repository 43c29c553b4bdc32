// Streams, which share their device's four hardware queues as HIP's do, and their kernels and graphs.
//
// SIM_DOORBELL_DELAY_US holds each thread between writing a packet and ringing the doorbell, so
// that threads often process one another's packets. With AMD_DIRECT_DISPATCH=0, a kernel's packet is
// written by another thread than the one that launched it. SIM_VENDOR_KERNELS launches as HIP does
// from gfx12.5 on.

#include "../common/cpu_kernels.h"
#include "hip.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { QUEUES = 4, QUEUE_SLOTS = 1024, GRAPH_BATCH = 256, QUEUE_TYPE_MULTI = 0 };

struct node {
    packet_t packet;
    uint64_t parameters[3];
    size_t place;
};

struct graph {
    size_t count;
    node_t* nodes;
};

struct stream {
    queue_t* queue;
    int device;
    graph_t* capture;
    stream_t* next_free;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static queue_t* queues[MAX_DEVICES][QUEUES];
static stream_t* free_streams;
static unsigned doorbell_delay_us;
static int is_indirect, has_vendor_kernels;

// The stream destroyed last lends its address to the next, as an allocator often would.
int sim_hipStreamCreateWithFlags(stream_t** out, unsigned flags) {
    (void)flags;
    static size_t created;
    const agent_t* gpu = hip_device()->gpus[current_device];
    pthread_mutex_lock(&lock);
    const char* delay = getenv("SIM_DOORBELL_DELAY_US");
    if (delay && created == 0) doorbell_delay_us = atoi(delay);
    const char* direct = getenv("AMD_DIRECT_DISPATCH");
    if (direct && created == 0) is_indirect = strcmp(direct, "0") == 0;
    if (created == 0) has_vendor_kernels = getenv("SIM_VENDOR_KERNELS") != NULL;
    queue_t** queue = &queues[current_device][created++ % QUEUES];
    if (!*queue) CORE(hsa_queue_create)(gpu, QUEUE_SLOTS, QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, queue);
    *out = free_streams ? free_streams : calloc(1, sizeof **out);
    free_streams = (*out)->next_free;
    **out = (stream_t){.queue = *queue, .device = current_device};
    pthread_mutex_unlock(&lock);
    return HIP_OK;
}

int sim_hipStreamDestroy(stream_t* stream) {
    pthread_mutex_lock(&lock);
    stream->next_free = free_streams;
    free_streams = stream;
    pthread_mutex_unlock(&lock);
    return HIP_OK;
}

static stream_t* null_stream;

static void create_null_stream(void) { sim_hipStreamCreateWithFlags(&null_stream, 0); }

static stream_t* resolve(stream_t* handle) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static __thread stream_t* own;
    if ((uintptr_t)handle > (uintptr_t)STREAM_PER_THREAD) return handle;
    if (handle == STREAM_PER_THREAD) {
        if (!own) sim_hipStreamCreateWithFlags(&own, 0);
        return own;
    }
    pthread_once(&once, create_null_stream);
    return null_stream;
}

queue_t* queue_of(stream_t* stream) { return resolve(stream)->queue; }

int sim_hipGetStreamDeviceId(stream_t* stream) { return resolve(stream)->device; }

const agent_t* gpu_of(stream_t* stream) { return hip_device()->gpus[resolve(stream)->device]; }

// As in later HIPs, all are reserved at once, and the doorbell is rung for a batch at a time.
static void write_packets(queue_t* queue, const packet_t* packets, uint64_t count) {
    uint64_t first = CORE(hsa_queue_add_write_index_screlease)(queue, count);
    for (uint64_t i = 0; i < count; i++) {
        while (first + i - CORE(hsa_queue_load_read_index_scacquire)(queue) >= queue->size)
            sched_yield();
        packet_t* slot = &queue->ring[(first + i) % queue->size];
        size_t header = sizeof slot->header;
        memcpy((char*)slot + header, (const char*)&packets[i] + header, sizeof *slot - header);
        __atomic_store_n(&slot->header, packets[i].header, __ATOMIC_RELEASE);
        if (i + 1 < count && (i + 1) % GRAPH_BATCH) continue;
        if (doorbell_delay_us) usleep(doorbell_delay_us);
        CORE(hsa_signal_store_screlease)(queue->doorbell, first + i);
    }
}

signal_t* new_signal(void) {
    signal_t* signal;
    CORE(hsa_signal_create)(1, 0, NULL, &signal);
    return signal;
}

void write_barrier(queue_t* queue, signal_t* depends_on, signal_t* completion) {
    value_barrier_packet_t barrier = {
        .format = FORMAT_BARRIER, .depends_on = depends_on, .completion = completion};
    write_packets(queue, &(packet_t){.value_barrier = barrier}, 1);
}

int drain(queue_t* queue, signal_t* depends_on) {
    signal_t* drained = new_signal();
    write_barrier(queue, depends_on, drained);
    CORE(hsa_signal_wait_scacquire)(drained, UNTIL_EQUAL, 0, UINT64_MAX, 0);
    return CORE(hsa_signal_destroy)(drained);
}

int sim_hipStreamSynchronize(stream_t* stream) { return drain(resolve(stream)->queue, NULL); }

int sim_hipDeviceSynchronize(void) {
    queue_t* existing[MAX_DEVICES * QUEUES];
    pthread_mutex_lock(&lock);
    memcpy(existing, queues, sizeof queues);
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < MAX_DEVICES * QUEUES; i++)
        if (existing[i]) drain(existing[i], NULL);
    return HIP_OK;
}

// The queue frees the copy of the parameters once the kernel has run.
static packet_t instantiate(const node_t* node) {
    packet_t packet = node->packet;
    packet.kernel.arguments = malloc(sizeof node->parameters);
    memcpy(packet.kernel.arguments, node->parameters, sizeof node->parameters);
    return packet;
}

typedef struct {
    queue_t* queue;
    packet_t packet;
} submission_t;

static void* submit(void* data) {
    submission_t* submission = data;
    write_packets(submission->queue, &submission->packet, 1);
    return NULL;
}

static void submit_indirectly(submission_t* submission) {
    pthread_t worker;
    if (pthread_create(&worker, NULL, submit, submission) != 0) abort();
    pthread_join(worker, NULL);
}

static node_t describe(const kernel_t* kernel, dim3_t grid, dim3_t block, void** values,
                       size_t shared) {
    node_t node = {.packet.kernel = {
                       .header = PACKET_KERNEL,
                       .dimensions = 3,
                       .workgroup = {block.x, block.y, block.z},
                       .grid = {grid.x * block.x, grid.y * block.y, grid.z * block.z},
                       .private_bytes = kernel->private_bytes,
                       .group_bytes = shared,
                       .kernel = kernel,
                   }};
    if (has_vendor_kernels)
        node.packet.extended = (extended_packet_t){
            PACKET_VENDOR, FORMAT_KERNEL, 3, {block.x, block.y, block.z}, 0,
            grid.x, grid.y, grid.z, {1, 1, 1}};
    read_parameters(node.parameters, kernel->parameter_bytes, values);
    return node;
}

int sim_hipLaunchKernel(const kernel_t* kernel, dim3_t grid, dim3_t block, void** values,
                        size_t shared, stream_t* handle) {
    stream_t* stream = resolve(handle);
    node_t node = describe(kernel, grid, block, values, shared);
    graph_t* graph = stream->capture;
    if (graph) {
        graph->nodes = realloc(graph->nodes, (graph->count + 1) * sizeof node);
        node.place = graph->count++;
        graph->nodes[node.place] = node;
    } else {
        submission_t submission = {stream->queue, instantiate(&node)};
        if (is_indirect) submit_indirectly(&submission);
        else submit(&submission);
    }
    return HIP_OK;
}

int sim_hipLaunchKernel_spt(const kernel_t* kernel, dim3_t grid, dim3_t block, void** values,
                            size_t shared, stream_t* stream) {
    return sim_hipLaunchKernel(kernel, grid, block, values, shared,
                               stream ? stream : STREAM_PER_THREAD);
}

int sim_hipLaunchKernelExC(const launch_config_t* config, const kernel_t* kernel, void** values) {
    return sim_hipLaunchKernel(kernel, config->grid, config->block, values, config->shared_bytes,
                               config->stream);
}

int sim_hipModuleLaunchKernel(const kernel_t* kernel, unsigned gx, unsigned gy, unsigned gz,
                              unsigned bx, unsigned by, unsigned bz, unsigned shared,
                              stream_t* stream, void** values, void** extra) {
    if (extra) return HIP_INVALID_VALUE;
    dim3_t grid = {gx, gy, gz}, block = {bx, by, bz};
    return sim_hipLaunchKernel(kernel, grid, block, values, shared, stream);
}

static __thread launch_config_t configured;

int sim_hipConfigureCall(dim3_t grid, dim3_t block, size_t shared, stream_t* stream) {
    configured = (launch_config_t){grid, block, shared, stream, NULL, 0};
    return HIP_OK;
}

int sim_hipLaunchByPtr(const kernel_t* kernel) {
    return sim_hipLaunchKernelExC(&configured, kernel, NULL);
}

int sim_hipExtLaunchMultiKernelMultiDevice(device_launch_t* launches, int count, unsigned flags) {
    (void)flags;
    for (device_launch_t* it = launches; it < launches + count; it++)
        sim_hipStreamSynchronize(it->stream);
    for (device_launch_t* it = launches; it < launches + count; it++)
        sim_hipLaunchKernel(it->kernel, it->grid, it->block, it->values, it->shared_bytes, it->stream);
    return HIP_OK;
}

int sim_hipStreamBeginCapture(stream_t* stream, int mode) {
    (void)mode;
    resolve(stream)->capture = calloc(1, sizeof(graph_t));
    return HIP_OK;
}

int sim_hipStreamEndCapture(stream_t* stream, graph_t** out) {
    *out = resolve(stream)->capture;
    resolve(stream)->capture = NULL;
    return *out ? HIP_OK : HIP_INVALID_VALUE;
}

int sim_hipGraphGetNodes(graph_t* graph, node_t** nodes, size_t* count) {
    if (!nodes || *count > graph->count) *count = graph->count;
    for (size_t i = 0; nodes && i < *count; i++) nodes[i] = &graph->nodes[i];
    return HIP_OK;
}

int sim_hipGraphKernelNodeSetParams(node_t* node, const node_parameters_t* it) {
    size_t place = node->place;
    *node = describe(it->kernel, it->grid, it->block, it->values, it->shared_bytes);
    node->place = place;
    return HIP_OK;
}

int sim_hipGraphExecKernelNodeSetParams(graph_t* graph, node_t* node, const node_parameters_t* it) {
    return sim_hipGraphKernelNodeSetParams(&graph->nodes[node->place], it);
}

int sim_hipGraphInstantiateWithFlags(graph_t** out, graph_t* graph, unsigned long long flags) {
    (void)flags;
    *out = malloc(sizeof **out);
    **out = (graph_t){graph->count, calloc(graph->count, sizeof(node_t))};
    for (size_t i = 0; i < graph->count; i++) (*out)->nodes[i] = graph->nodes[i];
    return HIP_OK;
}

// A barrier follows the kernels.
int sim_hipGraphLaunch(graph_t* graph, stream_t* stream) {
    packet_t* packets = calloc(graph->count + 1, sizeof *packets);
    for (size_t i = 0; i < graph->count; i++) packets[i] = instantiate(&graph->nodes[i]);
    packets[graph->count].value_barrier.format = FORMAT_BARRIER;
    write_packets(resolve(stream)->queue, packets, graph->count + 1);
    free(packets);
    return HIP_OK;
}

int sim_hipGraphDestroy(graph_t* graph) {
    free(graph->nodes);
    free(graph);
    return HIP_OK;
}

int sim_hipGraphExecDestroy(graph_t* graph) { return sim_hipGraphDestroy(graph); }
