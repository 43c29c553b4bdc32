// Streams. Each runs its work in order, on a thread of its own, and none waits for another.

#include "cuda.h"

#include <pthread.h>
#include <stdlib.h>

// The id of a context's null stream. The others follow it.
enum { FIRST_ID = 7 };

struct stream {
    const context_t* context;
    uint32_t id;
    int is_destroyed;
    graph_t* capture;
    work_t *first, **end;
    uint64_t submitted, finished;
    pthread_cond_t has_work, has_finished;
    stream_t* next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// It only grows, at its front.
static stream_t* streams;
static stream_t* null_streams[MAX_DEVICES];
// Ids are unique only within a context, which is all that CUPTI promises.
static uint32_t created[MAX_DEVICES];

static void* run(void* data) {
    stream_t* stream = data;
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!stream->first) pthread_cond_wait(&stream->has_work, &lock);
        work_t* work = stream->first;
        stream->first = work->next;
        if (!stream->first) stream->end = &stream->first;
        pthread_mutex_unlock(&lock);

        if (work->record) tool()->starting(work);
        work->code->run(work->parameters);
        if (work->record) tool()->finished(work);
        if (work->kind == UPLOAD) free((void*)work->parameters[1]);
        free(work);

        pthread_mutex_lock(&lock);
        stream->finished++;
        pthread_cond_broadcast(&stream->has_finished);
    }
    return NULL;
}

// A new stream reuses a destroyed one's address, as an allocator often would. It needs the lock.
static stream_t* create(const context_t* context, uint32_t id) {
    stream_t* stream = streams;
    while (stream && !(stream->is_destroyed && stream->finished == stream->submitted))
        stream = stream->next;
    if (!stream) {
        stream = calloc(1, sizeof *stream);
        stream->end = &stream->first;
        pthread_cond_init(&stream->has_work, NULL);
        pthread_cond_init(&stream->has_finished, NULL);
        stream->next = streams, streams = stream;
        sim_start_thread("cuda-stream", run, stream);
    }
    stream->context = context, stream->id = id, stream->is_destroyed = 0;
    return stream;
}

static uint32_t next_id(const context_t* context) { return FIRST_ID + ++created[context->device]; }

static stream_t* resolve(stream_t* handle, const context_t* context) {
    static __thread stream_t* own_streams[MAX_DEVICES];
    if ((uintptr_t)handle > (uintptr_t)STREAM_PER_THREAD) return handle;
    int is_own = handle == STREAM_PER_THREAD;
    stream_t** stream = &(is_own ? own_streams : null_streams)[context->device];
    pthread_mutex_lock(&lock);
    if (!*stream) *stream = create(context, is_own ? next_id(context) : FIRST_ID);
    pthread_mutex_unlock(&lock);
    return *stream;
}

uint32_t sim_cuda_stream_id(stream_t* handle, const context_t** context) {
    if (!*context) *context = current_context;
    if (!*context && (uintptr_t)handle <= (uintptr_t)STREAM_PER_THREAD) return 0;
    stream_t* stream = resolve(handle, *context);
    *context = stream->context;
    return stream->id;
}

graph_t** capture_of(stream_t* stream) { return &resolve(stream, current_context)->capture; }

int sim_cuStreamCreate(stream_t** out, unsigned flags) {
    (void)flags;
    pthread_mutex_lock(&lock);
    *out = create(current_context, next_id(current_context));
    pthread_mutex_unlock(&lock);
    return CUDA_OK;
}

int sim_cuStreamDestroy_v2(stream_t* stream) {
    pthread_mutex_lock(&lock);
    stream->is_destroyed = 1;
    pthread_mutex_unlock(&lock);
    return CUDA_OK;
}

// It needs the lock.
static void await(stream_t* stream) {
    for (uint64_t last = stream->submitted; stream->finished < last;)
        pthread_cond_wait(&stream->has_finished, &lock);
}

int sim_cuStreamSynchronize(stream_t* handle) {
    stream_t* stream = resolve(handle, current_context);
    if (stream->capture) return CUDA_CAPTURE_UNSUPPORTED;
    pthread_mutex_lock(&lock);
    await(stream);
    pthread_mutex_unlock(&lock);
    return CUDA_OK;
}

void sim_cuda_drain(const context_t* context) {
    pthread_mutex_lock(&lock);
    for (stream_t* stream = streams; stream; stream = stream->next)
        if (!context || stream->context == context) await(stream);
    pthread_mutex_unlock(&lock);
}

int sim_cuCtxSynchronize(void) { return sim_cuda_drain(current_context), CUDA_OK; }

int submit(stream_t* handle, const work_t* described) {
    stream_t* stream = resolve(handle, current_context);
    if (stream->capture) return add_node(stream->capture, described, NULL), CUDA_OK;

    work_t* work = malloc(sizeof *work);
    *work = *described;
    work->context = stream->context, work->stream = stream->id;
    work->correlation = current_correlation();
    if (tool()) tool()->submitting(work);

    int runs_alone = work->runs_alone;
    if (runs_alone) sim_cuda_drain(stream->context);
    pthread_mutex_lock(&lock);
    *stream->end = work, stream->end = &work->next;
    stream->submitted++;
    pthread_cond_signal(&stream->has_work);
    if (runs_alone) await(stream);
    pthread_mutex_unlock(&lock);
    return CUDA_OK;
}
