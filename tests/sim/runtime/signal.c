// Signals, and the one thread that runs their handlers.

#include "hsa.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

struct signal {
    // These eight words are amd_signal_t's: the SDK reads and writes the times directly.
    int64_t kind, value;
    uint64_t unused0[2];
    interval_t ran;
    uint64_t unused1[2];

    queue_t* doorbell_of;
    signal_handler_t* handler;
    void* handler_data;
    int until, last_until;
    int64_t operand;
    signal_t* next_due;
};

// One lock for all, so that a signal can be destroyed as soon as its change has been seen.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER, due = PTHREAD_COND_INITIALIZER;
static signal_t *first_due, **last_due = &first_due;

static int holds(int until, int64_t value, int64_t operand) {
    switch (until) {
    case UNTIL_EQUAL: return value == operand;
    case UNTIL_NOT_EQUAL: return value != operand;
    case UNTIL_LESS: return value < operand;
    default: return value >= operand;
    }
}

static void announce_and_unlock(signal_t* signal) {
    int is_due = signal->until >= 0 && holds(signal->until, signal->value, signal->operand);
    if (is_due) {
        signal->until = -1;
        signal->next_due = NULL;
        *last_due = signal;
        last_due = &signal->next_due;
    }
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&changed);
    if (is_due) pthread_cond_signal(&due);
}

static void* run_handlers(void* unused) {
    for (;;) {
        pthread_mutex_lock(&lock);
        while (!first_due) pthread_cond_wait(&due, &lock);
        signal_t *original = first_due, signal = *original;
        if (!(first_due = signal.next_due)) last_due = &first_due;
        pthread_mutex_unlock(&lock);
        if (!signal.handler(signal.value, signal.handler_data)) continue;
        // It has asked to be called again.
        pthread_mutex_lock(&lock);
        original->until = signal.last_until;
        announce_and_unlock(original);
    }
    return unused;
}

static int create(int64_t value, uint32_t consumer_count, const void* consumers, signal_t** out) {
    (void)consumer_count, (void)consumers;
    *out = malloc(sizeof **out);
    **out = (signal_t){.kind = 1, .value = value, .until = -1};
    return STATUS_OK;
}

static int create_with_attributes(int64_t value, uint32_t consumer_count, const void* consumers,
                                  uint64_t attributes, signal_t** out) {
    (void)attributes;
    return create(value, consumer_count, consumers, out);
}

static int destroy(signal_t* signal) {
    free(signal);
    return STATUS_OK;
}

static int64_t load(signal_t* signal) {
    pthread_mutex_lock(&lock);
    int64_t value = signal->value;
    pthread_mutex_unlock(&lock);
    return value;
}

void signal_store(signal_t* signal, int64_t value) {
    if (signal->doorbell_of) {
        queue_ring_doorbell(signal->doorbell_of);
        return;
    }
    pthread_mutex_lock(&lock);
    signal->value = value;
    announce_and_unlock(signal);
}

static void add(signal_t* signal, int64_t amount) {
    pthread_mutex_lock(&lock);
    signal->value += amount;
    announce_and_unlock(signal);
}

static void subtract(signal_t* signal, int64_t amount) { add(signal, -amount); }

static int64_t await(signal_t* signal, int until, int64_t operand, uint64_t timeout, int state) {
    enum { SECOND = 1000000000 };
    (void)state;
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    uint64_t nanos = limit.tv_nsec + timeout % SECOND;
    limit = (struct timespec){limit.tv_sec + timeout / SECOND + nanos / SECOND, nanos % SECOND};
    pthread_mutex_lock(&lock);
    while (!holds(until, signal->value, operand) && !pthread_cond_timedwait(&changed, &lock, &limit)) {}
    int64_t value = signal->value;
    pthread_mutex_unlock(&lock);
    return value;
}

static int set_handler(signal_t* signal, int until, int64_t operand, signal_handler_t* handler,
                       void* data) {
    pthread_mutex_lock(&lock);
    signal->until = signal->last_until = until;
    signal->operand = operand;
    signal->handler = handler;
    signal->handler_data = data;
    announce_and_unlock(signal);
    return STATUS_OK;
}

static int copy_time(signal_t* signal, interval_t* out) {
    *out = signal->ran;
    return out->end ? STATUS_OK : STATUS_INVALID_ARGUMENT;
}

static int dispatch_time(const agent_t* agent, signal_t* signal, interval_t* out) {
    (void)agent;
    return copy_time(signal, out);
}

signal_t* signal_new_doorbell(queue_t* queue) {
    signal_t* doorbell;
    create(0, 0, NULL, &doorbell);
    doorbell->doorbell_of = queue;
    return doorbell;
}

signal_t* signal_new_handled(signal_handler_t* handler, void* data) {
    signal_t* signal;
    create(1, 0, NULL, &signal);
    set_handler(signal, UNTIL_LESS, 1, handler, data);
    return signal;
}

void signal_await_zero(signal_t* signal) {
    if (signal) await(signal, UNTIL_EQUAL, 0, UINT64_MAX, 0);
}

void signal_complete(signal_t* signal, interval_t ran) {
    if (!signal) return;
    signal->ran = ran;
    subtract(signal, 1);
}

void signals_install(hsa_tables_t* tables) {
    void **core = tables->core->slots, **amd = tables->amd->slots;
    core[SLOT_hsa_signal_create] = create;
    core[SLOT_hsa_signal_destroy] = destroy;
    core[SLOT_hsa_signal_load_relaxed] = core[SLOT_hsa_signal_load_scacquire] = load;
    core[SLOT_hsa_signal_store_relaxed] = core[SLOT_hsa_signal_store_screlease] = signal_store;
    core[SLOT_hsa_signal_add_relaxed] = core[SLOT_hsa_signal_add_screlease] = add;
    core[SLOT_hsa_signal_subtract_relaxed] = core[SLOT_hsa_signal_subtract_screlease] = subtract;
    core[SLOT_hsa_signal_wait_relaxed] = core[SLOT_hsa_signal_wait_scacquire] = await;
    amd[SLOT_hsa_amd_signal_create] = create_with_attributes;
    amd[SLOT_hsa_amd_signal_async_handler] = set_handler;
    amd[SLOT_hsa_amd_profiling_get_dispatch_time] = dispatch_time;
    amd[SLOT_hsa_amd_profiling_get_async_copy_time] = copy_time;
    sim_start_thread("sim-handlers", run_handlers, NULL);
}
