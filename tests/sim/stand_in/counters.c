// Dispatch counters. Each instance of each counts the kernel's work-items. Nothing is serialised,
// but a switch that would hang the real SDK's queues is fatal here.

#include "sdk.h"

#include <stdlib.h>
#include <string.h>

#if GENERATION >= 500

enum { BLOCK_LIMIT = 8, CHIPLETS = 2, ENGINES = 3, XCC = 1, SHADER_ENGINE = 3 };

// From ROCm 7.2 an id has its agent in it. A value that does not say is given the first.
#define AGENT_BITS(agent) (GENERATION >= 10100 ? ((uint64_t)(agent) % 32 + 1) << 32 : 0)

static const char* const names[] = {
    "SQ_WAVES",       "SQ_INSTS_VALU",  "SQ_INSTS_SALU", "SQ_INSTS_SMEM",
    "SQ_INSTS_LDS",   "SQ_INSTS_FLAT",  "SQ_WAIT_ANY",   "SQ_WAIT_INST_ANY",
    "SQ_WAVE_CYCLES", "SQ_BUSY_CYCLES", "SQ_INSTS_MFMA", "MostWaves",
};
enum { COUNTERS = sizeof names / sizeof *names, DERIVED = COUNTERS - 1 };

typedef struct {
    uint64_t id;
    const char *name, *description, *block, *expression;
    uint8_t is_constant : 1, is_derived : 1;
} counter_t;

typedef struct {
    const char* name;
    size_t size;
    uint64_t id;
} dimension_t;

typedef struct {
    uint64_t id;
    double value;
    uint64_t dispatch, user_data, agent;
} value_t;

typedef struct {
    uint64_t size, correlation[2], start, end, info[16];
} counted_t;

static uint64_t counting_context, in_flight, has_serialised;
static void (*choose)(counted_t, uint64_t*, uint64_t*, void*);
static void (*deliver)(counted_t, value_t*, size_t, uint64_t, void*);

EXPORT int rocprofiler_iterate_agent_supported_counters(
    uint64_t agent, int (*visit)(uint64_t, uint64_t*, size_t, void*), void* data) {
    uint64_t ids[COUNTERS];
    for (size_t i = 0; i < COUNTERS; i++) ids[i] = i | AGENT_BITS(agent);
    return visit(agent, ids, COUNTERS, data);
}

EXPORT int rocprofiler_query_counter_info(uint64_t id, int version, counter_t* out) {
    if (version != 1) fatal("only the first version of a counter's description is simulated");
    id = (uint32_t)id;
    int is_derived = id == DERIVED;
    *out = (counter_t){id, names[id], "Simulated.", is_derived ? "" : "SQ",
                       is_derived ? "reduce(SQ_WAVES,max)" : "", 0, is_derived};
    return SUCCESS;
}

EXPORT int rocprofiler_iterate_counter_dimensions(
    uint64_t id, int (*visit)(uint64_t, const dimension_t*, size_t, void*), void* data) {
    const dimension_t dimensions[] = {{"DIMENSION_SHADER_ENGINE", ENGINES, SHADER_ENGINE},
                                      {"DIMENSION_XCC", CHIPLETS, XCC}};
    return visit(id, dimensions, 2, data);
}

#if GENERATION < 10000
#define rocprofiler_create_counter_config rocprofiler_create_profile_config
#define rocprofiler_destroy_counter_config rocprofiler_destroy_profile_config
#endif

// A configuration is a bit for each counter.
EXPORT int rocprofiler_create_counter_config(uint64_t agent, const uint64_t* ids, size_t count,
                                             uint64_t* config) {
    (void)agent;
    for (size_t i = 0; i < count; i++) *config |= 1u << (uint32_t)ids[i];
    return __builtin_popcountll(*config) > BLOCK_LIMIT ? EXCEEDS_HW_LIMIT : SUCCESS;
}

EXPORT int rocprofiler_destroy_counter_config(uint64_t config) { return (void)config, SUCCESS; }

EXPORT int rocprofiler_query_record_counter_id(uint64_t id, uint64_t* counter) {
    *counter = id >> 48 | AGENT_BITS(0);
    return SUCCESS;
}

EXPORT int rocprofiler_query_record_dimension_position(uint64_t id, uint64_t dimension,
                                                       size_t* position) {
    *position = id >> 6 * dimension & 63;
    return SUCCESS;
}

EXPORT int rocprofiler_configure_callback_dispatch_counting_service(
    uint64_t context, void* on_dispatch, void* dispatch_data, void* on_values, void* values_data) {
    (void)dispatch_data, (void)values_data;
    if (!is_configuring()) fatal("queues that exist already would not be set up for counting");
    counting_context = context, choose = on_dispatch, deliver = on_values;
    return SUCCESS;
}

int can_serialise(void) { return counting_context != 0; }

void counters_switching(uint64_t context) {
    int serialises = context == counting_context || traces_dispatches(context);
    has_serialised |= serialises;
    if (serialises && __atomic_load_n(&in_flight, __ATOMIC_SEQ_CST) && !is_finalizing())
        fatal("switching counters or a thread trace with a kernel in flight hangs the queues");
}

// From 1.3, each other packet in a batch with kernels is then taken for a kernel that never ends.
void counters_mixed_batch(void) {
    if (GENERATION >= 10300 && has_serialised) counters_entering();
}

void counters_entering(void) { __atomic_add_fetch(&in_flight, 1, __ATOMIC_SEQ_CST); }

static counted_t describe(const dispatch_data_t* dispatch) {
    counted_t counted = {.size = sizeof counted};
    memcpy(counted.info, &dispatch->info_size, dispatch->info_size);
    return counted;
}

uint64_t counters_choose(const dispatch_data_t* dispatch) {
    uint64_t config = 0, user_data = 0;
    if (counting_context && is_active(counting_context))
        choose(describe(dispatch), &config, &user_data, NULL);
    return config;
}

void counters_deliver(const dispatch_data_t* dispatch, uint64_t config) {
    value_t values[COUNTERS * CHIPLETS * ENGINES];
    size_t count = 0;
    double items = (double)dispatch->grid[0] * dispatch->grid[1] * dispatch->grid[2];
    for (uint64_t id = 0; id < COUNTERS; id++)
        for (uint64_t i = 0; config >> id & 1 && i < CHIPLETS * ENGINES; i++) {
            uint64_t place = i / ENGINES << 6 * XCC | i % ENGINES << 6 * SHADER_ENGINE;
            values[count++] = (value_t){.id = id << 48 | place, .value = items};
        }
    if (count) deliver(describe(dispatch), values, count, 0, NULL);
    __atomic_sub_fetch(&in_flight, 1, __ATOMIC_SEQ_CST);
}

#else

int can_serialise(void) { return 0; }
void counters_switching(uint64_t context) { (void)context; }
void counters_entering(void) {}
void counters_mixed_batch(void) {}
uint64_t counters_choose(const dispatch_data_t* dispatch) { return (void)dispatch, 0; }
void counters_deliver(const dispatch_data_t* dispatch, uint64_t config) {
    (void)dispatch, (void)config;
}

#endif
