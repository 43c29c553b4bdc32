// Code objects, dispatches, copies and memory, traced where the real SDK traces them: in HSA's
// tables and queues.

#define _GNU_SOURCE
#include "sdk.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_KERNELS = 4096, MAX_QUEUES = 64 };

// The tables as the runtime handed them over.
static hsa_table_t *core, *amd;
static uint64_t in_flight;
static int is_interposing;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const kernel_t* kernels[MAX_KERNELS];
static uint64_t kernel_count, code_objects[MAX_KERNELS + 1];
static const agent_t* queue_agents[MAX_QUEUES];

// From 1.3 the real library gives up in the end, with a warning.
void await_work_in_flight(void) {
    for (time_t began = time(NULL); __atomic_load_n(&in_flight, __ATOMIC_SEQ_CST) > 0; usleep(100)) {
        if (GENERATION < 10300 || time(NULL) - began < 5) continue;
        fputs("stand-in rocprofiler-sdk: timeout while waiting for queue sync\n", stderr);
        break;
    }
    // The real library takes a while to tear itself down, and a launch meanwhile can abort.
    usleep(2000);
}

static uint64_t kernel_id(const kernel_t* kernel) {
    uint64_t id = __atomic_load_n(&kernel_count, __ATOMIC_ACQUIRE);
    while (id > 0 && kernels[id - 1] != kernel) id--;
    return id;
}

static void announce_host_function(const kernel_t* kernel) {
    trace_t trace;
    host_function_data_t data = {
        .size = sizeof data, .kernel = kernel_id(kernel), .host_function = kernel};
    if (trace_open(&trace, "CODE_OBJECT", "CODE_OBJECT_HOST_KERNEL_SYMBOL_REGISTER"))
        trace_deliver(&trace, PHASE_ENTER, &data, sizeof data);
}

static void announce_code(const executable_t* executable, int phase) {
    trace_t trace;
    code_object_data_t object = {
        .size = sizeof object,
        .id = kernel_id(executable->kernels),
        .agent = agent_id(executable->agent),
        .uri = executable->uri,
        .load_base = (uint64_t)executable,
        .load_size = sizeof *executable,
        .storage_type = 2,
    };
    if (!trace_open(&trace, "CODE_OBJECT", "CODE_OBJECT_LOAD")) return;
    void* elf = read_named_file("SIM_CODE", &object.memory_size);
    object.memory_base = (uint64_t)elf;
    trace_deliver(&trace, phase, &object, sizeof object);
    if (elf) explicit_bzero(elf, object.memory_size);
    free(elf);
    trace_open(&trace, "CODE_OBJECT", "CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER");
    for (size_t i = 0; i < executable->kernel_count; i++) {
        const kernel_t* kernel = &executable->kernels[i];
        kernel_symbol_data_t symbol = {
            .size = sizeof symbol,
            .id = kernel_id(kernel),
            .code_object = object.id,
            .name = kernel->symbol,
            .kernel_object = (uint64_t)kernel,
            .kernarg_size = 24,
            .kernarg_alignment = 8,
            .private_size = kernel->private_bytes,
            .sgprs = 16,
            .vgprs = 4,
            .accumulation_vgprs = 4,
        };
        code_objects[symbol.id] = object.id;
        trace_deliver(&trace, phase, &symbol, sizeof symbol);
        if (GENERATION >= 600 && phase == PHASE_ENTER) announce_host_function(kernel);
    }
}

static int freeze(executable_t* executable, const char* options) {
    pthread_mutex_lock(&lock);
    if (kernel_count + executable->kernel_count > MAX_KERNELS) fatal("too many kernels");
    for (size_t i = 0; i < executable->kernel_count; i++)
        kernels[kernel_count + i] = &executable->kernels[i];
    __atomic_add_fetch(&kernel_count, executable->kernel_count, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&lock);
    announce_code(executable, PHASE_ENTER);
    return ENTRY(core, hsa_executable_freeze)(executable, options);
}

static int destroy_executable(executable_t* executable) {
    announce_code(executable, PHASE_EXIT);
    return ENTRY(core, hsa_executable_destroy)(executable);
}

// A dispatch or a copy that is on its way.
typedef struct {
    trace_t trace;
    signal_t *signal, *callers_signal;
    dispatch_data_t dispatch;
    copy_data_t copy;
    looked_into_t looked_into;
    uint64_t counters;
} work_t;

static work_t* begin_work(const char* kind, const char* operation) {
    trace_t trace;
    if (!trace_open(&trace, kind, operation)) return NULL;
    if (is_finalizing()) fatal("work was traced while the library was being torn down");
    __atomic_add_fetch(&in_flight, 1, __ATOMIC_SEQ_CST);
    work_t* work = calloc(1, sizeof *work);
    work->trace = trace;
    ENTRY(core, hsa_signal_create)(1, 0, NULL, &work->signal);
    return work;
}

static _Bool end_work(work_t* work) {
    if (work->callers_signal) ENTRY(core, hsa_signal_subtract_screlease)(work->callers_signal, 1);
    ENTRY(core, hsa_signal_destroy)(work->signal);
    free(work);
    __atomic_sub_fetch(&in_flight, 1, __ATOMIC_SEQ_CST);
    return 0;
}

static _Bool on_dispatch_end(int64_t value, void* data) {
    (void)value;
    work_t* work = data;
    ENTRY(amd, hsa_amd_profiling_get_dispatch_time)(NULL, work->signal, &work->dispatch.ran);
    record_t* record = &work->trace.record;
    record->operation = operation_id(record->kind, "KERNEL_DISPATCH_COMPLETE");
    take_samples(&work->dispatch, code_objects[work->dispatch.kernel]);
    trace_deliver(&work->trace, PHASE_NONE, &work->dispatch, sizeof work->dispatch);
    end_looking(work->looked_into);
    counters_deliver(&work->dispatch, work->counters);
    return end_work(work);
}

static void await_dispatch(void* data) {
    ENTRY(core, hsa_signal_wait_scacquire)(((work_t*)data)->signal, UNTIL_EQUAL, 0, UINT64_MAX, 0);
    on_dispatch_end(0, data);
}

static void trace_kernel(const queue_t* queue, packet_t* packet) {
    static uint64_t dispatches;
    kernel_packet_t* kernel = &packet->kernel;
    work_t* work = begin_work("KERNEL_DISPATCH", "KERNEL_DISPATCH_ENQUEUE");
    if (!work) return;
    work->dispatch = (dispatch_data_t){
        .size = sizeof work->dispatch,
        .info_size = 72,
        .agent = agent_id(queue_agents[queue->id]),
        .queue = queue->id,
        .kernel = kernel_id(kernel->kernel),
        .dispatch = __atomic_add_fetch(&dispatches, 1, __ATOMIC_RELAXED),
        .private_size = kernel->private_bytes,
        .group_size = kernel->group_bytes,
        .workgroup = {kernel->workgroup[0], kernel->workgroup[1], kernel->workgroup[2]},
        .grid = {grid_size(packet, 0), grid_size(packet, 1), grid_size(packet, 2)},
    };
    counters_entering();
    trace_deliver(&work->trace, PHASE_ENTER, &work->dispatch, sizeof work->dispatch);
    work->looked_into = look_into(&work->dispatch);
    trace_deliver(&work->trace, PHASE_EXIT, &work->dispatch, sizeof work->dispatch);
    work->counters = counters_choose(&work->dispatch);
    work->callers_signal = kernel->completion;
    kernel->completion = work->signal;
    if (is_interposing) add_waiter(await_dispatch, work);
    else ENTRY(amd, hsa_amd_signal_async_handler)(work->signal, UNTIL_EQUAL, 0, on_dispatch_end, work);
}

static void intercept(const void* packets, uint64_t count, uint64_t index, void* queue,
                      packet_writer_t* next) {
    (void)index;
    packet_t* rewritten = memcpy(malloc(count * sizeof(packet_t)), packets, count * sizeof(packet_t));
    uint64_t kernels = 0;
    for (packet_t* packet = rewritten; packet < rewritten + count; packet++)
        if (is_kernel(packet)) trace_kernel(queue, packet), kernels++;
    if (kernels && kernels < count) counters_mixed_batch();
    next(rewritten, count);
    free(rewritten);
}

static int create_queue(const agent_t* agent, uint32_t size, uint32_t type, void* on_error,
                        void* data, uint32_t private_bytes, uint32_t group_bytes, queue_t** out) {
    ENTRY(amd, hsa_amd_queue_intercept_create)(agent, size, type, on_error, data, private_bytes,
                                               group_bytes, out);
    queue_agents[(*out)->id] = agent;
    interceptor_t* interceptor = getenv("SIM_LEAN") ? lean_intercept : intercept;
    return ENTRY(amd, hsa_amd_queue_intercept_register)(*out, interceptor, *out);
}

// A copy with no times gets no end record.
static _Bool on_copy_end(int64_t value, void* data) {
    (void)value;
    work_t* work = data;
    if (ENTRY(amd, hsa_amd_profiling_get_async_copy_time)(work->signal, &work->copy.ran) == STATUS_OK)
        trace_deliver(&work->trace, PHASE_EXIT, &work->copy, sizeof work->copy);
    return end_work(work);
}

// Returns the signal that the copy is to complete. Between two GPUs the direction is wrong, as it is
// in 1.3.2.
static signal_t* trace_copy(void* to, const agent_t* to_agent, const void* from,
                            const agent_t* from_agent, size_t bytes, signal_t* completion) {
    const char* way = to_agent->is_gpu ? "MEMORY_COPY_HOST_TO_DEVICE" : "MEMORY_COPY_DEVICE_TO_HOST";
    work_t* work = begin_work("MEMORY_COPY", way);
    if (!work) return completion;
    work->copy = (copy_data_t){.size = sizeof work->copy,
                               .to_agent = agent_id(to_agent),
                               .from_agent = agent_id(from_agent),
                               .bytes = bytes};
#if GENERATION >= 10000
    work->copy.to = to;
    work->copy.from = from;
#else
    (void)to, (void)from;
#endif
    trace_deliver(&work->trace, PHASE_ENTER, &work->copy, sizeof work->copy);
    work->callers_signal = completion;
    ENTRY(amd, hsa_amd_signal_async_handler)(work->signal, UNTIL_EQUAL, 0, on_copy_end, work);
    return work->signal;
}

// A copy that fails gets no end record, and stays in flight for good.
static int copy_linear(void* to, const agent_t* to_agent, const void* from,
                       const agent_t* from_agent, size_t bytes, uint32_t count,
                       signal_t* const* depends_on, signal_t* completion) {
    completion = trace_copy(to, to_agent, from, from_agent, bytes, completion);
    return ENTRY(amd, hsa_amd_memory_async_copy)(to, to_agent, from, from_agent, bytes, count,
                                                 depends_on, completion);
}

// One agent is named for both ends, and the size has 32 bits.
static int copy_rectangle(const pitched_t* to, const uint32_t* to_offset, const pitched_t* from,
                          const uint32_t* from_offset, const uint32_t* range, const agent_t* agent,
                          uint32_t direction, uint32_t count, signal_t* const* depends_on,
                          signal_t* completion) {
    uint32_t bytes = range[0] * range[1] * range[2];
    completion = trace_copy(to->base, agent, from->base, agent, bytes, completion);
    return ENTRY(amd, hsa_amd_memory_async_copy_rect)(to, to_offset, from, from_offset, range, agent,
                                                      direction, count, depends_on, completion);
}

static void announce_memory(const char* operation, allocation_data_t data) {
    trace_t trace;
    if (!trace_open(&trace, "MEMORY_ALLOCATION", operation)) return;
    data.size = sizeof data;
    trace_deliver(&trace, PHASE_ENTER, &data, sizeof data);
    trace_deliver(&trace, PHASE_EXIT, &data, sizeof data);
}

static int allocate(uint64_t pool, size_t bytes, uint32_t flags, void** out) {
    int status = ENTRY(amd, hsa_amd_memory_pool_allocate)(pool, bytes, flags, out);
    uint64_t agent = agent_id((const agent_t*)pool);
    announce_memory("MEMORY_ALLOCATION_ALLOCATE",
                    (allocation_data_t){.agent = agent, .address = *out, .bytes = bytes});
    return status;
}

static int release(void* memory) {
    announce_memory("MEMORY_ALLOCATION_FREE", (allocation_data_t){.address = memory});
    return ENTRY(amd, hsa_amd_memory_pool_free)(memory);
}

static int on_scratch(const scratch_event_t* event) {
    static __thread trace_t trace;
    if (event->kind == 1 && !trace_open(&trace, "SCRATCH_MEMORY", "SCRATCH_MEMORY_ALLOC"))
        trace.contexts = 0;
    scratch_data_t data = {.size = sizeof data,
                           .agent = agent_id(queue_agents[event->queue->id]),
                           .queue = event->queue->id,
                           .arguments_kind = event->kind,
                           .bytes = event->kind == 2 ? event->size : 0xdddddddd,
                           .slots = event->slots};
    trace_deliver(&trace, event->kind == 1 ? PHASE_ENTER : PHASE_EXIT, &data, sizeof data);
    return STATUS_OK;
}

static int refuse_interceptor(void) { return STATUS_INVALID_QUEUE; }

static hsa_table_t* duplicate(const hsa_table_t* table) {
    return memcpy(malloc(table->version.size), table, table->version.size);
}

void trace_hsa(hsa_tables_t* tables) {
    core = duplicate(tables->core);
    amd = duplicate(tables->amd);
    tables->core->slots[SLOT_hsa_executable_freeze] = freeze;
    tables->core->slots[SLOT_hsa_executable_destroy] = destroy_executable;
    if (is_configured("KERNEL_DISPATCH")) tables->core->slots[SLOT_hsa_queue_create] = create_queue;
    if ((is_interposing = start_interposing()))
        tables->amd->slots[SLOT_hsa_amd_queue_intercept_register] = refuse_interceptor;
    ENTRY(amd, hsa_amd_profiling_async_copy_enable)(1);
    tables->amd->slots[SLOT_hsa_amd_memory_async_copy] = copy_linear;
    tables->amd->slots[SLOT_hsa_amd_memory_async_copy_rect] = copy_rectangle;
    tables->amd->slots[SLOT_hsa_amd_memory_pool_allocate] = allocate;
    tables->amd->slots[SLOT_hsa_amd_memory_pool_free] = release;
    tables->tools->slots[SLOT_hsa_amd_tool_scratch_event_alloc_start] = on_scratch;
    tables->tools->slots[SLOT_hsa_amd_tool_scratch_event_alloc_end] = on_scratch;
}
