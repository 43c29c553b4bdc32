// PC sampling, in the mode that serialises kernels.
//
// The samples are invented: each warp is seen once as it issues the instruction at 0x10, and three
// times waiting for memory at 0x40. The latest launch's samples are held back until the next launch, or
// until sampling is disabled, as reading is not promised to empty the hardware's buffer.

#include "cupti.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PERIOD = 1, REASONS = 2, COLLECTION_MODE = 5, DATA_BUFFER = 8 };
enum { SERIALIZED = 2, NAME_LENGTH = 128, PCS_A_LAUNCH = 2 };
enum { TOTAL, SELECTED, WAITING, WAITING_NOT_ISSUED, REASON_COUNT };

// A reason's index is not its place in the list.
enum { FIRST_INDEX = 3 };
static const char* const reason_names[REASON_COUNT] = {
    "smsp__pcsamp_sample_count",
    "smsp__pcsamp_warps_issue_stalled_selected",
    "smsp__pcsamp_warps_issue_stalled_long_scoreboard",
    "smsp__pcsamp_warps_issue_stalled_long_scoreboard_not_issued",
};

typedef struct {
    uint32_t index, samples;
} stall_t;

typedef struct {
    size_t size;
    uint64_t crc, offset;
    uint32_t function_index, padding;
    const char* function;
    size_t stall_count;
    stall_t* stalls;
    uint32_t correlation;
} pc_t;

typedef struct {
    size_t size, capacity;
    uint64_t samples, dropped_samples;
    size_t count, remaining;
    uint64_t range;
    pc_t* pcs;
    uint64_t other_samples;
    uint8_t is_hardware_buffer_full;
} data_t;

typedef struct sampled {
    const function_t* function;
    uint32_t correlation, warps;
    struct sampled* next;
} sampled_t;

typedef struct {
    int is_enabled, is_serialized;
    // A bit for each reason that was asked for.
    unsigned reasons;
    data_t* buffer;
    // Oldest first.
    sampled_t* launches;
} sampler_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sampler_t samplers[MAX_DEVICES];

static uint64_t checksum(const char* bytes, size_t length) {
    uint64_t sum = 0;
    while (length--) sum = sum * 31 + *bytes++;
    return sum;
}

void sample_kernel(work_t* work) {
    pthread_mutex_lock(&lock);
    sampler_t* sampler = &samplers[work->context->device];
    int is_sampled = sampler->is_enabled && sampler->buffer;
    if (is_sampled) {
        sampled_t** end = &sampler->launches;
        while (*end) end = &(*end)->next;
        *end = malloc(sizeof **end);
        **end = (sampled_t){work->launch.function, sampler->is_serialized ? work->correlation : 0,
                            warps_of(&work->launch), NULL};
        work->runs_alone |= sampler->is_serialized;
    }
    pthread_mutex_unlock(&lock);
    if (is_sampled) notify_module_profiled(work->context, work->launch.function->module);
}

static void add_pc(const sampler_t* sampler, data_t* data, const sampled_t* launch, uint64_t offset,
                   const uint32_t per_warp[REASON_COUNT]) {
    const char* image = launch->function->module->image;
    pc_t* pc = &data->pcs[data->count++];
    pc->crc = checksum(image, strlen(image)), pc->offset = offset;
    pc->function = launch->function->code->name, pc->correlation = launch->correlation;
    pc->stall_count = 0;
    for (int reason = 0; reason < REASON_COUNT; reason++)
        if (per_warp[reason] && sampler->reasons >> reason & 1)
            pc->stalls[pc->stall_count++] =
                (stall_t){FIRST_INDEX + reason, per_warp[reason] * launch->warps};
    data->samples += per_warp[TOTAL] * launch->warps;
}

static void move_samples(sampler_t* sampler, data_t* data, int takes_latest) {
    static const uint32_t issuing[REASON_COUNT] = {[TOTAL] = 1, [SELECTED] = 1};
    static const uint32_t waiting[REASON_COUNT] = {[TOTAL] = 3, [WAITING] = 3, [WAITING_NOT_ISSUED] = 2};
    data->count = data->remaining = data->samples = 0;
    for (sampled_t **link = &sampler->launches, *it; (it = *link) && (takes_latest || it->next);) {
        if (data->count + PCS_A_LAUNCH > data->capacity) {
            data->remaining += PCS_A_LAUNCH, link = &it->next;
            continue;
        }
        add_pc(sampler, data, it, 0x10, issuing);
        add_pc(sampler, data, it, 0x40, waiting);
        *link = it->next;
        free(it);
    }
}

#define PARAMETERS size_t size; void* reserved; const context_t* context

typedef struct {
    PARAMETERS;
} plain_t;

static int enable(sampler_t* sampler, plain_t* it) {
    (void)it;
    if (getenv("SIM_DRIVER_DENIED")) return CUPTI_NO_PRIVILEGES;
    return sampler->is_enabled++ ? CUPTI_INVALID_OPERATION : CUPTI_OK;
}

static int disable(sampler_t* sampler, plain_t* it) {
    (void)it;
    if (sampler->buffer) move_samples(sampler, sampler->buffer, 1);
    return *sampler = (sampler_t){0}, CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    size_t* count;
} count_reasons_t;

static int count_reasons(sampler_t* sampler, count_reasons_t* it) {
    (void)sampler;
    return *it->count = REASON_COUNT, CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    size_t count;
    uint32_t* indices;
    char** names;
} get_reasons_t;

static int get_reasons(sampler_t* sampler, get_reasons_t* it) {
    (void)sampler;
    for (size_t i = 0; i < it->count && i < REASON_COUNT; i++) {
        it->indices[i] = FIRST_INDEX + i;
        snprintf(it->names[i], NAME_LENGTH, "%s", reason_names[i]);
    }
    return CUPTI_OK;
}

typedef struct {
    uint32_t kind, status;
    union {
        uint64_t words[3];
        uint32_t number;
        data_t* buffer;
        struct {
            size_t count;
            const uint32_t* indices;
        } reasons;
    };
} attribute_t;

typedef struct {
    PARAMETERS;
    size_t count;
    attribute_t* attributes;
} configure_t;

static int configure(sampler_t* sampler, configure_t* all) {
    if (!sampler->is_enabled) return CUPTI_INVALID_OPERATION;
    for (attribute_t* it = all->attributes; it < all->attributes + all->count; it++) {
        if (it->kind == COLLECTION_MODE) sampler->is_serialized = it->number == SERIALIZED;
        else if (it->kind == DATA_BUFFER) sampler->buffer = it->buffer;
        else if (it->kind == REASONS)
            for (size_t i = 0; i < it->reasons.count; i++)
                sampler->reasons |= 1u << (it->reasons.indices[i] - FIRST_INDEX);
        // The period is an exponent of two.
        else if (it->kind != PERIOD || it->number < 5 || it->number > 31)
            return it->status = CUPTI_INVALID_PARAMETER;
    }
    return CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    data_t* data;
} get_data_t;

static int get_data(sampler_t* sampler, get_data_t* it) {
    if (!sampler->is_enabled) return CUPTI_INVALID_OPERATION;
    return move_samples(sampler, it->data, 0), CUPTI_OK;
}

#define DEFINE(name, function, type, last)                                                         \
    EXPORT int cuptiPCSampling##name(type* it) {                                                   \
        use_cupti(__func__);                                                                       \
        if (!REACHES(it, last) || !it->context) return CUPTI_INVALID_PARAMETER;                    \
        pthread_mutex_lock(&lock);                                                                 \
        int status = function(&samplers[it->context->device], it);                                 \
        pthread_mutex_unlock(&lock);                                                               \
        return status;                                                                             \
    }
DEFINE(Enable, enable, plain_t, context)
DEFINE(Disable, disable, plain_t, context)
DEFINE(GetNumStallReasons, count_reasons, count_reasons_t, count)
DEFINE(GetStallReasons, get_reasons, get_reasons_t, names)
DEFINE(SetConfigurationAttribute, configure, configure_t, attributes)
DEFINE(GetData, get_data, get_data_t, data)

typedef struct {
    size_t size, length;
    const char* cubin;
    uint64_t crc;
} crc_t;

EXPORT int cuptiGetCubinCrc(crc_t* it) {
    if (!REACHES(it, crc)) return CUPTI_INVALID_PARAMETER;
    return it->crc = checksum(it->cubin, it->length), CUPTI_OK;
}
