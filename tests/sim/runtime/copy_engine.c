// Device memory, and the engine that copies it.
//
// With SIM_FAILING_COPIES, the engine refuses every copy of one byte.

#include "hsa.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct allocation {
    char* start;
    size_t bytes;
    const agent_t* owner;
    struct allocation* next;
} allocation_t;

// Only the first row of a rectangle is moved, so that a huge one takes no memory.
typedef struct copy {
    void* to;
    const void* from;
    size_t bytes;
    signal_t *depends_on, *completion;
    struct copy* next;
} copy_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t copy_queued = PTHREAD_COND_INITIALIZER;
static copy_t *first_copy, **last_copy = &first_copy;
static allocation_t* allocations;
static int times_copies;

static void* run_copy_engine(void* unused) {
    for (;;) {
        pthread_mutex_lock(&lock);
        while (!first_copy) pthread_cond_wait(&copy_queued, &lock);
        copy_t* copy = first_copy;
        if (!(first_copy = copy->next)) last_copy = &first_copy;
        int is_timed = times_copies;
        pthread_mutex_unlock(&lock);

        signal_await_zero(copy->depends_on);
        uint64_t start = sim_now();
        memcpy(copy->to, copy->from, copy->bytes);
        signal_complete(copy->completion, is_timed ? (interval_t){start, sim_now()} : (interval_t){0});
        free(copy);
    }
    return unused;
}

static int submit(void* to, const void* from, size_t bytes, uint32_t count,
                  signal_t* const* depends_on, signal_t* completion) {
    if (bytes == 1 && getenv("SIM_FAILING_COPIES")) return STATUS_INVALID_ARGUMENT;
    copy_t* copy = malloc(sizeof *copy);
    *copy = (copy_t){to, from, bytes, count ? depends_on[0] : NULL, completion, NULL};
    pthread_mutex_lock(&lock);
    *last_copy = copy;
    last_copy = &copy->next;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&copy_queued);
    return STATUS_OK;
}

static int copy_linear(void* to, const agent_t* to_agent, const void* from,
                       const agent_t* from_agent, size_t bytes, uint32_t count,
                       signal_t* const* depends_on, signal_t* completion) {
    (void)to_agent, (void)from_agent;
    return submit(to, from, bytes, count, depends_on, completion);
}

static int copy_rectangle(const pitched_t* to, const uint32_t* to_offset, const pitched_t* from,
                          const uint32_t* from_offset, const uint32_t range[3],
                          const agent_t* agent, uint32_t direction, uint32_t count,
                          signal_t* const* depends_on, signal_t* completion) {
    (void)to_offset, (void)from_offset, (void)agent, (void)direction;
    return submit(to->base, from->base, range[0], count, depends_on, completion);
}

// Every operation has lists.
static int copy_batch(const batch_operation_t* operations, uint32_t operation_count, uint32_t count,
                      signal_t* const* depends_on) {
    for (const batch_operation_t* it = operations; it < operations + operation_count; it++)
        for (int i = 0; i < it->entries; i++)
            submit(it->to[i], it->from[i], it->sizes[i], count, depends_on,
                   i + 1 == it->entries ? it->completion : NULL);
    return STATUS_OK;
}

static int enable_times(_Bool is_on) {
    pthread_mutex_lock(&lock);
    times_copies = is_on;
    pthread_mutex_unlock(&lock);
    return STATUS_OK;
}

static int allocate(uint64_t pool, size_t bytes, uint32_t flags, void** out) {
    (void)flags;
    allocation_t* allocation = malloc(sizeof *allocation);
    pthread_mutex_lock(&lock);
    *allocation = (allocation_t){*out = malloc(bytes), bytes, (const agent_t*)(pool & ~1), allocations};
    allocations = allocation;
    pthread_mutex_unlock(&lock);
    return STATUS_OK;
}

// Call it with the lock held.
static allocation_t** find(const char* address) {
    allocation_t** it = &allocations;
    while (*it && (uintptr_t)address - (uintptr_t)(*it)->start >= ((*it)->bytes ?: 1))
        it = &(*it)->next;
    return it;
}

static int release(void* memory) {
    pthread_mutex_lock(&lock);
    allocation_t **link = find(memory), *allocation = *link;
    if (allocation) *link = allocation->next;
    pthread_mutex_unlock(&lock);
    free(allocation);
    free(memory);
    return STATUS_OK;
}

static int pointer_info(const void* address, pointer_info_t* out, void* allocator, uint32_t* count,
                        void* agents) {
    (void)allocator, (void)count, (void)agents;
    pthread_mutex_lock(&lock);
    const allocation_t* allocation = *find(address);
    out->kind = allocation != NULL;
    out->owner = allocation ? allocation->owner : NULL;
    pthread_mutex_unlock(&lock);
    return STATUS_OK;
}

void copy_engine_install(hsa_tables_t* tables) {
    void** amd = tables->amd->slots;
    amd[SLOT_hsa_amd_memory_pool_allocate] = allocate;
    amd[SLOT_hsa_amd_memory_pool_free] = release;
    amd[SLOT_hsa_amd_pointer_info] = pointer_info;
    amd[SLOT_hsa_amd_profiling_async_copy_enable] = enable_times;
    amd[SLOT_hsa_amd_memory_async_copy] = copy_linear;
    amd[SLOT_hsa_amd_memory_async_copy_rect] = copy_rectangle;
    amd[SLOT_hsa_amd_memory_async_batch_copy] = copy_batch;
    sim_start_thread("sim-copies", run_copy_engine, NULL);
}
