// Hardware queues. As in ROCr, whichever thread rings a doorbell passes every packet that is ready
// through the interceptors, in one batch, other threads' packets included.
//
// A full queue does not block the launch. The batch that does not fit is set aside, and later packets
// are parked in the ring. When the hardware has caught up, the completion thread passes them on.
//
// SIM_ONE_INTERCEPTOR refuses all but the SDK's, so that a tool cannot follow packets.
// SIM_LAZY runs kernels only once a barrier follows, so that launching wakes no thread.

#include "hsa.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { HARDWARE_SLOTS = 2048, MAX_INTERCEPTORS = 4 };

typedef struct {
    queue_t public;
    const agent_t* agent;
    int can_intercept;

    pthread_mutex_t doorbell_lock;
    struct {
        interceptor_t* call;
        void* data;
    } interceptors[MAX_INTERCEPTORS];
    int interceptor_count;
    packet_t *batch, *overflow;
    uint64_t overflow_count;
    signal_t* has_caught_up;

    pthread_mutex_t hardware_lock;
    pthread_cond_t has_work;
    packet_t hardware[HARDWARE_SLOTS];
    uint64_t submitted, started, retry_at;
    int has_scratch, is_lazy;
    uint64_t last_items;
} sim_queue_t;

static const hsa_tables_t* hsa;

// Where the calling thread is in a queue's chain of interceptors.
static __thread struct {
    sim_queue_t* queue;
    int remaining;
} chain;

static void provide_scratch(sim_queue_t* queue, uint32_t bytes_per_item) {
    queue->has_scratch = 1;
    if (!ENTRY(hsa->tools, hsa_amd_tool_scratch_event_alloc_start)) return;
    scratch_event_t event = {.kind = 1, .queue = &queue->public};
    ENTRY(hsa->tools, hsa_amd_tool_scratch_event_alloc_start)(&event);
    event.kind = 2;
    event.slots = 1024;
    event.size = bytes_per_item * 64 * event.slots;
    ENTRY(hsa->tools, hsa_amd_tool_scratch_event_alloc_end)(&event);
}

static uint64_t all_items;

// Of the commands, only the reading of a counter is simulated. Every counter has counted the
// work-items of the queue's last kernel or, on a queue that runs none, those of all kernels.
static void run_commands(const sim_queue_t* queue, const commands_packet_t* packet) {
    enum { TYPE_3 = 3, COPY_DATA = 0x40, TO_MEMORY = 5 };
    uint64_t items = queue->last_items ?: __atomic_load_n(&all_items, __ATOMIC_RELAXED);
    const uint32_t* word = (uint32_t*)((uint64_t)packet->address_high << 32 | packet->address_low);
    const uint32_t* end = word + (packet->length & 0xfffff);
    for (; word < end && *word >> 30 == TYPE_3; word += 2 + (*word >> 16 & 0x3fff)) {
        if ((*word >> 8 & 0xff) != COPY_DATA || (word[1] >> 8 & 0xf) != TO_MEMORY) continue;
        uint64_t address = (uint64_t)word[5] << 32 | word[4];
        *(uint32_t*)address = address % 8 ? items >> 32 : items;
    }
}

static void execute(sim_queue_t* queue, const packet_t* packet) {
    interval_t ran;
    if (is_kernel(packet)) {
        const kernel_packet_t* dispatch = &packet->kernel;
        if (dispatch->private_bytes && !queue->has_scratch)
            provide_scratch(queue, dispatch->private_bytes);
        ran.start = sim_now();
        dispatch->kernel->run(dispatch->arguments);
        if (inside_kernel) inside_kernel(&queue->public, queue->started - 1, dispatch->kernel);
        free(dispatch->arguments);
        queue->last_items = (uint64_t)grid_size(packet, 0) * grid_size(packet, 1) * grid_size(packet, 2);
        __atomic_add_fetch(&all_items, queue->last_items, __ATOMIC_RELAXED);
    } else if (has_format(packet, FORMAT_BARRIER)) {
        signal_await_zero(packet->value_barrier.depends_on);
        ran.start = sim_now();
    } else if ((packet->header & 0xff) == PACKET_VENDOR) {
        ran.start = sim_now();
        if (packet->commands.format == FORMAT_CALL) packet->call.call(packet->call.words);
        else run_commands(queue, &packet->commands);
    } else {
        for (int i = 0; i < 5; i++) signal_await_zero(packet->barrier.depends_on[i]);
        ran.start = sim_now();
    }
    ran.end = sim_now();
    signal_complete(packet->kernel.completion, ran);
}

static void* run_hardware(void* data) {
    for (sim_queue_t* queue = data;;) {
        pthread_mutex_lock(&queue->hardware_lock);
        while (queue->started == queue->submitted)
            pthread_cond_wait(&queue->has_work, &queue->hardware_lock);
        packet_t packet = queue->hardware[queue->started++ % HARDWARE_SLOTS];
        int is_retry = queue->started == queue->retry_at;
        pthread_mutex_unlock(&queue->hardware_lock);
        if (is_retry) signal_complete(queue->has_caught_up, (interval_t){0});
        execute(queue, &packet);
    }
    return NULL;
}

// Returns how many of the packets fitted. If not all did, the completion thread will try again.
static uint64_t submit(sim_queue_t* queue, const packet_t* packets, uint64_t count) {
    uint64_t i = 0;
    int wakes = 0;
    pthread_mutex_lock(&queue->hardware_lock);
    for (; i < count && queue->submitted - queue->started < HARDWARE_SLOTS; i++) {
        if (inside_marker && inside_marker(&queue->public, queue->submitted, &packets[i])) continue;
        queue->hardware[queue->submitted++ % HARDWARE_SLOTS] = packets[i];
        wakes |= !queue->is_lazy || !is_kernel(&packets[i]);
    }
    if (i < count && queue->retry_at <= queue->started) queue->retry_at = queue->submitted;
    pthread_mutex_unlock(&queue->hardware_lock);
    if (wakes || i < count) pthread_cond_signal(&queue->has_work);
    return i;
}

static void submit_or_set_aside(sim_queue_t* queue, const packet_t* packets, uint64_t count) {
    uint64_t submitted = queue->overflow_count ? 0 : submit(queue, packets, count);
    if (submitted == count) return;
    uint64_t total = queue->overflow_count + count - submitted;
    queue->overflow = realloc(queue->overflow, total * sizeof *packets);
    while (submitted < count) queue->overflow[queue->overflow_count++] = packets[submitted++];
}

// The interceptor registered last runs first.
static void pass_on(const void* packets, uint64_t count) {
    sim_queue_t* queue = chain.queue;
    if (chain.remaining == 0) {
        submit_or_set_aside(queue, packets, count);
        return;
    }
    int i = --chain.remaining;
    queue->interceptors[i].call(packets, count, queue->public.read_index,
                                queue->interceptors[i].data, pass_on);
    chain.remaining++;
}

static void pass_on_ready_packets(sim_queue_t* queue) {
    queue_t* public = &queue->public;
    uint64_t count = 0;
    for (; count < public->size; count++) {
        packet_t* packet = &public->ring[(public->read_index + count) % public->size];
        if (__atomic_load_n(&packet->header, __ATOMIC_ACQUIRE) == PACKET_INVALID) break;
        queue->batch[count] = *packet;
    }
    chain.queue = queue;
    chain.remaining = queue->interceptor_count;
    if (count) pass_on(queue->batch, count);
    for (uint64_t i = 0; i < count; i++)
        public->ring[(public->read_index + i) % public->size].header = PACKET_INVALID;
    __atomic_add_fetch(&public->read_index, count, __ATOMIC_RELEASE);
}

void queue_ring_doorbell(queue_t* public) {
    sim_queue_t* queue = (sim_queue_t*)public;
    pthread_mutex_lock(&queue->doorbell_lock);
    if (queue->overflow_count) {
        uint64_t submitted = submit(queue, queue->overflow, queue->overflow_count);
        queue->overflow_count -= submitted;
        memmove(queue->overflow, queue->overflow + submitted, queue->overflow_count * sizeof(packet_t));
    }
    if (!queue->overflow_count) pass_on_ready_packets(queue);
    pthread_mutex_unlock(&queue->doorbell_lock);
}

static _Bool retry(int64_t value, void* data) {
    sim_queue_t* queue = data;
    (void)value;
    signal_store(queue->has_caught_up, 1);
    queue_ring_doorbell(&queue->public);
    return 1;
}

static int create(const agent_t* agent, uint32_t size, uint32_t type, void* on_error, void* data,
                  uint32_t private_bytes, uint32_t group_bytes, queue_t** out) {
    (void)on_error, (void)data, (void)private_bytes, (void)group_bytes;
    static uint64_t created;
    sim_queue_t* queue = calloc(1, sizeof *queue);
    queue->public = (queue_t){
        .type = type,
        .ring = calloc(size, sizeof(packet_t)),
        .doorbell = signal_new_doorbell(&queue->public),
        .size = size,
        .id = __atomic_add_fetch(&created, 1, __ATOMIC_RELAXED),
    };
    for (uint32_t i = 0; i < size; i++) queue->public.ring[i].header = PACKET_INVALID;
    queue->agent = agent;
    queue->batch = calloc(size, sizeof(packet_t));
    queue->has_caught_up = signal_new_handled(retry, queue);
    queue->is_lazy = getenv("SIM_LAZY") != NULL;
    pthread_mutex_init(&queue->doorbell_lock, NULL);
    pthread_mutex_init(&queue->hardware_lock, NULL);
    pthread_cond_init(&queue->has_work, NULL);
    sim_start_thread("sim-queue", run_hardware, queue);
    *out = &queue->public;
    return STATUS_OK;
}

static int create_interceptable(const agent_t* agent, uint32_t size, uint32_t type, void* on_error,
                                void* data, uint32_t private_bytes, uint32_t group_bytes,
                                queue_t** out) {
    create(agent, size, type, on_error, data, private_bytes, group_bytes, out);
    ((sim_queue_t*)*out)->can_intercept = 1;
    return STATUS_OK;
}

static int add_interceptor(queue_t* public, interceptor_t* call, void* data) {
    sim_queue_t* queue = (sim_queue_t*)public;
    if (!queue->can_intercept) return STATUS_INVALID_QUEUE;
    if (queue->interceptor_count == 1 && getenv("SIM_ONE_INTERCEPTOR")) return STATUS_INVALID_QUEUE;
    if (queue->interceptor_count == MAX_INTERCEPTORS) abort();
    queue->interceptors[queue->interceptor_count].call = call;
    queue->interceptors[queue->interceptor_count++].data = data;
    return STATUS_OK;
}

static uint64_t reserve(const queue_t* queue, uint64_t count) {
    return __atomic_fetch_add(&((queue_t*)queue)->write_index, count, __ATOMIC_ACQ_REL);
}

static uint64_t read_index(const queue_t* queue) {
    return __atomic_load_n(&queue->read_index, __ATOMIC_ACQUIRE);
}

// Its agent, or else its doorbell's offset.
static int queue_info(const sim_queue_t* queue, int attribute, uint64_t* out) {
    *out = attribute == 0 ? (uint64_t)queue->agent : queue->public.id * 8;
    return STATUS_OK;
}

void queues_install(hsa_tables_t* tables) {
    hsa = tables;
    tables->core->slots[SLOT_hsa_queue_create] = create;
    tables->core->slots[SLOT_hsa_queue_add_write_index_screlease] = reserve;
    tables->core->slots[SLOT_hsa_queue_load_read_index_scacquire] = read_index;
    tables->amd->slots[SLOT_hsa_amd_queue_get_info] = queue_info;
    tables->amd->slots[SLOT_hsa_amd_queue_intercept_create] = create_interceptable;
    tables->amd->slots[SLOT_hsa_amd_queue_intercept_register] = add_interceptor;
}
