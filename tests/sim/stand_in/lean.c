// With SIM_LEAN, the stand-in makes a dispatch's callbacks and does nothing else, so that a benchmark
// can time the tool. Kernels do not run, and complete at the next barrier. It serves one thread.

#include "sdk.h"

#include <stdlib.h>

enum { MAX_PENDING = 1024, ENQUEUE = 1, COMPLETE = 2 };

static uint64_t notes[MAX_PENDING], pending, completed;
static callback_t* callback;
static void* callback_data;
static record_t record;
static dispatch_data_t dispatch = {.size = sizeof dispatch, .info_size = 72, .kernel = 1};

static void deliver(int operation, int phase, uint64_t place) {
    record.operation = operation;
    record.phase = phase;
    dispatch.dispatch = completed + place + 1;
    callback(record, &notes[place], callback_data);
}

void lean_intercept(const void* packets, uint64_t count, uint64_t index, void* data,
                    packet_writer_t* next) {
    (void)index, (void)data;
    const packet_t* packet = packets;
    if (!callback) {
        record = (record_t){.kind = kind_id("KERNEL_DISPATCH"), .payload = &dispatch};
        callback = first_callback(record.kind, &callback_data);
    }
    if (is_kernel(packet)) {
        if (pending == MAX_PENDING) fatal("too many kernels without a barrier");
        free(packet->kernel.arguments);
        deliver(ENQUEUE, PHASE_ENTER, pending);
        deliver(ENQUEUE, PHASE_EXIT, pending++);
        return;
    }
    for (uint64_t place = 0; place < pending; place++) deliver(COMPLETE, PHASE_NONE, place);
    completed += pending;
    pending = 0;
    next(packets, count);
}
