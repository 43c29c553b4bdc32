// The tool's activity buffers, which hold each record from the moment that its work is submitted.
//
// A record gets its times only when the buffers are next looked at. A buffer goes back once all its
// records are complete: from a thread of CUPTI's if it is full, and otherwise at a flush. From CUDA 13
// on, each thread fills its own.

#include "cupti.h"
#include "records.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { FLUSH_FORCED = 1 };

typedef void request_t(uint8_t** start, size_t* size, size_t* max_records);
typedef void complete_t(void* context, uint32_t stream, uint8_t* start, size_t size, size_t valid);
typedef uint64_t timestamp_t(void);

typedef struct buffer {
    uint8_t* start;
    size_t size, used, running;
    int is_full;
    pthread_t thread;
    pending_t* pending;
    struct buffer* next;
} buffer_t;

struct pending {
    // Null once it has been forced back.
    buffer_t* buffer;
    record_t* record;
    int is_timed, has_finished;
    times_t times;
    pending_t* next;
};

static uint64_t real_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static _Atomic(timestamp_t*) timestamp = real_time;
static _Atomic(request_t*) request;
static _Atomic(complete_t*) complete;
static _Atomic size_t dropped;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// Held while buffers go back, so that a flush returns only when those before it have arrived.
static pthread_mutex_t delivery = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_ready_buffer = PTHREAD_COND_INITIALIZER;
// Oldest first.
static buffer_t* buffers;

static int is_ready(const buffer_t* buffer) { return buffer->is_full && buffer->running == 0; }

// Null if the tool gives none. It needs the lock, and releases it while it asks.
static buffer_t* buffer_with_room(size_t length) {
    for (buffer_t* it = buffers; it; it = it->next) {
        if (it->is_full || (CUDA_VERSION >= 13000 && !pthread_equal(it->thread, pthread_self())))
            continue;
        if (it->used + length <= it->size) return it;
        it->is_full = 1;
        if (is_ready(it)) pthread_cond_signal(&has_ready_buffer);
    }
    buffer_t new = {.thread = pthread_self()};
    size_t max_records;
    pthread_mutex_unlock(&lock);
    if (request) request(&new.start, &new.size, &max_records);
    pthread_mutex_lock(&lock);
    if (!new.start || new.size < length) {
        dropped++;
        return NULL;
    }
    buffer_t** end = &buffers;
    while (*end) end = &(*end)->next;
    return *end = memcpy(malloc(sizeof new), &new, sizeof new);
}

static record_t* write_record(buffer_t* buffer, const record_t* record, size_t length) {
    buffer->used += length;
    return memcpy(buffer->start + buffer->used - length, record, length);
}

void buffer_append(const record_t* record) {
    size_t length = record_length(record->kind);
    pthread_mutex_lock(&lock);
    buffer_t* buffer = buffer_with_room(length);
    if (buffer) write_record(buffer, record, length);
    pthread_mutex_unlock(&lock);
}

pending_t* buffer_append_pending(const record_t* record, int is_timed) {
    size_t length = record_length(record->kind);
    record_t incomplete = *record;
    incomplete.kind |= INCOMPLETE;
    pending_t* pending = NULL;
    pthread_mutex_lock(&lock);
    buffer_t* buffer = buffer_with_room(length);
    if (buffer) {
        pending = malloc(sizeof *pending);
        *pending = (pending_t){buffer, write_record(buffer, &incomplete, length), is_timed,
                               .next = buffer->pending};
        buffer->pending = pending, buffer->running++;
    }
    pthread_mutex_unlock(&lock);
    return pending;
}

void pending_start(pending_t* pending) { pending->times.start = timestamp(); }

void pending_finish(pending_t* pending) {
    pending->times.end = timestamp();
    pthread_mutex_lock(&lock);
    pending->has_finished = 1;
    if (!pending->buffer) free(pending);
    else if (--pending->buffer->running == 0 && pending->buffer->is_full)
        pthread_cond_signal(&has_ready_buffer);
    pthread_mutex_unlock(&lock);
}

// Completes the records of finished work, and if `is_forced` the others too, with times of 0.
static void complete_records(buffer_t* buffer, int is_forced) {
    for (pending_t **link = &buffer->pending, *it; (it = *link);) {
        if (!it->has_finished && !is_forced) {
            link = &it->next;
            continue;
        }
        // Every other record of work has its times in the same place.
        int is_graph = (it->record->kind & ~INCOMPLETE) == KIND_GRAPH;
        times_t* times = is_graph ? &it->record->graph.times : &it->record->copy.times;
        if (it->has_finished && it->is_timed) *times = it->times;
        it->record->kind &= ~INCOMPLETE;
        *link = it->next, it->buffer = NULL;
        if (it->has_finished) free(it);
    }
}

static void deliver(int only_full, int is_forced) {
    buffer_t *taken = NULL, **end = &taken;
    pthread_mutex_lock(&delivery);
    pthread_mutex_lock(&lock);
    for (buffer_t **link = &buffers, *it; (it = *link);) {
        complete_records(it, is_forced);
        if (it->pending || (only_full && !it->is_full)) link = &it->next;
        else *link = it->next, it->next = NULL, *end = it, end = &it->next;
    }
    pthread_mutex_unlock(&lock);
    for (buffer_t* next; taken; taken = next) {
        complete(NULL, 0, taken->start, taken->size, taken->used);
        next = taken->next;
        free(taken);
    }
    pthread_mutex_unlock(&delivery);
}

static void* deliver_full_buffers(void* unused) {
    while (is_usable()) {
        deliver(1, 0);
        pthread_mutex_lock(&lock);
        buffer_t* it = buffers;
        while (it && !is_ready(it)) it = it->next;
        if (!it) pthread_cond_wait(&has_ready_buffer, &lock);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void start_worker(void) { sim_start_thread("cupti-worker", deliver_full_buffers, NULL); }

EXPORT int cuptiActivityRegisterCallbacks(request_t* on_request, complete_t* on_complete) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    use_cupti(__func__);
    if (!on_request || !on_complete) return CUPTI_INVALID_PARAMETER;
    complete = on_complete;
    request = on_request;
    return pthread_once(&once, start_worker), CUPTI_OK;
}

EXPORT int cuptiActivityRegisterTimestampCallback(timestamp_t* callback) {
    use_cupti(__func__);
    if (!callback) return CUPTI_INVALID_PARAMETER;
    timestamp = callback;
    return CUPTI_OK;
}

EXPORT int cuptiActivityFlushAll(uint32_t flags) {
    use_cupti(__func__);
    if (!complete) return CUPTI_INVALID_OPERATION;
    return deliver(0, flags & FLUSH_FORCED), CUPTI_OK;
}

void buffers_finalize(void) {
    pthread_mutex_lock(&lock);
    buffers = NULL;
    request = NULL;
    timestamp = real_time;
    pthread_mutex_unlock(&lock);
}

EXPORT int cuptiActivityGetNumDroppedRecords(void* context, uint32_t stream, size_t* count) {
    (void)context, (void)stream;
    return *count = atomic_exchange(&dropped, 0), CUPTI_OK;
}
