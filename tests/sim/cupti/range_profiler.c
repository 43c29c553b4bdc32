// The range profiler, with room for one range. A warp executes ten instructions.
//
// As on an H100: an automatic range misses a graph's kernels, concurrent tracing adds 40% to the
// instructions, a second set of metrics gives NaN, and CUPTI runs a kernel of its own in each session.
// With SIM_DRIVER_DENIED, the user may not read counters.

#include "metrics.h"

#include <pthread.h>
#include <stdlib.h>

enum { AUTO_RANGE = 1, USER_RANGE = 2 };
enum { KERNEL_REPLAY = 2, USER_REPLAY = 3 };
enum { INSTRUCTIONS = 10, INSTRUMENTED_INSTRUCTIONS = 14 };

typedef struct {
    const context_t* context;
    metric_set_t first_metrics;
    config_image_t config;
    int range, replay, is_started, is_in_range, has_run_own_kernel;
    // What the hardware holds, and where decoding puts it.
    counter_data_t counted, *data;
} profiler_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static profiler_t* profilers[MAX_DEVICES];
static _Atomic int is_initialized;

int count_kernel(work_t* work) {
    pthread_mutex_lock(&lock);
    profiler_t* it = profilers[work->context->device];
    int is_counted = it && it->is_started && (it->range == AUTO_RANGE ? !work->graph : it->is_in_range);
    int is_replayed = is_counted && it->replay == KERNEL_REPLAY;
    if (is_counted) {
        uint64_t warps = warps_of(&work->launch);
        it->counted.ranges += it->range == AUTO_RANGE;
        it->counted.warps += warps;
        it->counted.instructions +=
            warps * (activity_instruments_kernels() ? INSTRUMENTED_INSTRUCTIONS : INSTRUCTIONS);
        work->runs_alone |= it->range == AUTO_RANGE;
        if (!it->has_run_own_kernel++) activity_add_own_kernel(work, "WaitNs");
    }
    pthread_mutex_unlock(&lock);
    return is_replayed;
}

typedef struct {
    PARAMETERS;
} initialize_t;

EXPORT int cuptiProfilerInitialize(initialize_t* it) {
    use_cupti(__func__);
    if (!REACHES(it, reserved)) return CUPTI_INVALID_PARAMETER;
    is_initialized = sim_cuda_device_count() > 0;
    return is_initialized ? CUPTI_OK : CUPTI_NOT_INITIALIZED;
}

typedef struct {
    PARAMETERS;
    const context_t* context;
    profiler_t* profiler;
} enable_t;

static int enable(enable_t* it) {
    if (!is_initialized) return CUPTI_NOT_INITIALIZED;
    if (getenv("SIM_DRIVER_DENIED")) return CUPTI_NO_PRIVILEGES;
    if (!it->context) return CUPTI_INVALID_PARAMETER;
    if (profilers[it->context->device]) return CUPTI_INVALID_OPERATION;
    profilers[it->context->device] = it->profiler = calloc(1, sizeof(profiler_t));
    return it->profiler->context = it->context, CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    profiler_t* profiler;
} plain_t;

static int disable(plain_t* it) {
    profilers[it->profiler->context->device] = NULL;
    return free(it->profiler), CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    profiler_t* profiler;
    const char** names;
    size_t count, max_ranges;
    uint32_t max_nodes;
    size_t bytes;
} data_size_t;

static int get_data_size(data_size_t* it) {
    if (!it->count || it->max_ranges != 1 || !it->max_nodes) return CUPTI_INVALID_PARAMETER;
    return it->bytes = sizeof(counter_data_t), CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    profiler_t* profiler;
    size_t bytes;
    counter_data_t* data;
} initialize_data_t;

static int initialize_data(initialize_data_t* it) {
    if (it->bytes != sizeof *it->data) return CUPTI_INVALID_PARAMETER;
    return *it->data = (counter_data_t){.is_initialized = 1}, CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    profiler_t* profiler;
    size_t config_bytes;
    const config_image_t* config;
    size_t data_bytes;
    counter_data_t* data;
    int range, replay;
    size_t max_ranges;
    uint16_t levels, first_level;
    size_t pass;
    uint16_t target_level;
} set_config_t;

static int set_config(set_config_t* it) {
    profiler_t* profiler = it->profiler;
    if (it->config_bytes != sizeof *it->config || it->data_bytes != sizeof *it->data ||
        !it->data->is_initialized || !it->max_ranges || !it->levels || !it->first_level ||
        (it->range != AUTO_RANGE && it->range != USER_RANGE) ||
        (it->replay != USER_REPLAY && (it->replay != KERNEL_REPLAY || it->range != AUTO_RANGE)))
        return CUPTI_INVALID_PARAMETER;
    if (profiler->is_started) return CUPTI_INVALID_OPERATION;
    if (!profiler->first_metrics) profiler->first_metrics = it->config->metrics;
    profiler->config = *it->config, profiler->data = it->data;
    profiler->range = it->range, profiler->replay = it->replay;
    return CUPTI_OK;
}

static int start(plain_t* it) {
    if (!it->profiler->data || it->profiler->is_started) return CUPTI_INVALID_OPERATION;
    it->profiler->is_started = 1, it->profiler->has_run_own_kernel = 0;
    return CUPTI_OK;
}

static int has_all_passes(const profiler_t* it) {
    return it->config.passes == 1 || it->replay == KERNEL_REPLAY;
}

typedef struct {
    PARAMETERS;
    profiler_t* profiler;
    size_t pass, target_level;
    uint8_t has_all_passes;
} stop_t;

static int stop(stop_t* it) {
    if (!it->profiler->is_started || it->profiler->is_in_range) return CUPTI_INVALID_OPERATION;
    it->profiler->is_started = 0;
    return it->has_all_passes = has_all_passes(it->profiler), CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    profiler_t* profiler;
    const char* name;
} push_t;

static int push_range(push_t* it) {
    profiler_t* profiler = it->profiler;
    if (!profiler->is_started || profiler->range != USER_RANGE) return CUPTI_INVALID_OPERATION;
    return profiler->is_in_range = 1, profiler->counted.ranges++, CUPTI_OK;
}

static int pop_range(plain_t* it) {
    if (!it->profiler->is_in_range) return CUPTI_INVALID_OPERATION;
    return it->profiler->is_in_range = 0, CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    profiler_t* profiler;
    size_t dropped_ranges;
} decode_t;

static int decode(decode_t* it) {
    profiler_t* profiler = it->profiler;
    if (!profiler->data || profiler->is_started) return CUPTI_INVALID_OPERATION;
    counter_data_t* data = profiler->data;
    *data = profiler->counted, profiler->counted = (counter_data_t){0};
    it->dropped_ranges = data->ranges > 1 ? data->ranges - 1 : 0;
    data->ranges -= it->dropped_ranges;
    if (has_all_passes(profiler) && profiler->config.metrics == profiler->first_metrics)
        data->metrics = profiler->config.metrics;
    return CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    const counter_data_t* data;
    size_t bytes, ranges;
} data_info_t;

static int get_data_info(data_info_t* it) {
    if (it->bytes != sizeof *it->data) return CUPTI_INVALID_PARAMETER;
    return it->ranges = it->data->ranges, CUPTI_OK;
}

#define DEFINE(name, function, type, last)                                                         \
    EXPORT int cuptiRangeProfiler##name(type* it) {                                                \
        use_cupti(__func__);                                                                       \
        pthread_mutex_lock(&lock);                                                                 \
        int status = REACHES(it, last) ? function(it) : CUPTI_INVALID_PARAMETER;                   \
        pthread_mutex_unlock(&lock);                                                               \
        return status;                                                                             \
    }
DEFINE(Enable, enable, enable_t, profiler)
DEFINE(Disable, disable, plain_t, profiler)
DEFINE(GetCounterDataSize, get_data_size, data_size_t, bytes)
DEFINE(CounterDataImageInitialize, initialize_data, initialize_data_t, data)
DEFINE(SetConfig, set_config, set_config_t, target_level)
DEFINE(Start, start, plain_t, profiler)
DEFINE(Stop, stop, stop_t, has_all_passes)
DEFINE(PushRange, push_range, push_t, name)
DEFINE(PopRange, pop_range, plain_t, profiler)
DEFINE(DecodeData, decode, decode_t, dropped_ranges)
DEFINE(GetCounterDataInfo, get_data_info, data_info_t, ranges)
