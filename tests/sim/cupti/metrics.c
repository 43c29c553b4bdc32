// The host's metrics API, for a chip with a few of GH100's metrics.
//
// The values and the passes are invented. A metric is a multiple of the warps that were launched, but
// for the one that counts instructions. A unit collects four counters in a pass.

#include "metrics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { COUNTER, RATIO, THROUGHPUT, METRIC_TYPES };
enum { COUNTERS_A_PASS = 4 };

static const char CHIP[] = "GH100";

typedef struct {
    const char *name, *unit, *description;
    int type, counters, per_warp;
} metric_t;

static const metric_t metrics[] = {
    {"dram__bytes_read", "dram", "bytes read", COUNTER, 1, 128},
    {"dram__bytes_write", "dram", "bytes written", COUNTER, 1, 64},
    {"lts__t_sectors_lookup_hit", "lts", "sectors that hit", COUNTER, 1, 3},
    {"lts__t_sectors_lookup_miss", "lts", "sectors that missed", COUNTER, 1, 1},
    {"lts__t_sectors_op_atom", "lts", "sectors of atomics", COUNTER, 1, 1},
    {"lts__t_sectors_op_read", "lts", "sectors read", COUNTER, 1, 4},
    {"lts__t_sectors_op_red", "lts", "sectors of reductions", COUNTER, 1, 1},
    {"lts__t_sectors_op_write", "lts", "sectors written", COUNTER, 1, 2},
    {"lts__t_sectors_srcunit_tex", "lts", "sectors for the texture unit", COUNTER, 1, 4},
    {"sm__inst_executed", "sm", "instructions executed", COUNTER, 1, 0},
    {"sm__warps_launched", "sm", "warps launched", COUNTER, 1, 1},
    {"sm__throughput", "sm", "the busiest part of a multiprocessor", THROUGHPUT, 10, 1},
};
enum { METRICS = sizeof metrics / sizeof *metrics };

// Each type has only one suffix here.
static const char* suffixes[METRIC_TYPES] = {".sum", ".pct", ".avg.pct_of_peak_sustained_elapsed"};

typedef struct {
    metric_set_t added;
    const char* listed[METRICS];
} host_t;

// Null unless `name` is a metric's, with its suffix if it `needs_suffix`.
static const metric_t* find(const char* name, int needs_suffix) {
    for (const metric_t* it = metrics; it < metrics + METRICS; it++) {
        size_t length = strlen(it->name);
        if (strncmp(name, it->name, length) != 0) continue;
        if (name[length] ? !strcmp(name + length, suffixes[it->type]) : !needs_suffix) return it;
    }
    return NULL;
}

static uint32_t passes_of(metric_set_t set) {
    int most = 0;
    for (int i = 0; i < METRICS; i++) {
        int in_unit = 0;
        for (int j = 0; j < METRICS; j++)
            if (set >> j & 1 && !strcmp(metrics[i].unit, metrics[j].unit))
                in_unit += metrics[j].counters;
        if (in_unit > most) most = in_unit;
    }
    return (most + COUNTERS_A_PASS - 1) / COUNTERS_A_PASS;
}

typedef struct {
    PARAMETERS;
    size_t device;
    const char* chip;
} chip_name_t;

EXPORT int cuptiDeviceGetChipName(chip_name_t* it) {
    if (!REACHES(it, chip)) return CUPTI_INVALID_PARAMETER;
    if (it->device >= (size_t)sim_cuda_device_count()) return CUPTI_INVALID_DEVICE;
    return it->chip = CHIP, CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    uint32_t profiler_type;
    const char* chip;
    const uint8_t* availability;
    host_t* host;
} initialize_t;

EXPORT int cuptiProfilerHostInitialize(initialize_t* it) {
    if (!REACHES(it, host) || it->profiler_type || strcmp(it->chip, CHIP))
        return CUPTI_INVALID_PARAMETER;
    return it->host = calloc(1, sizeof(host_t)), CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    host_t* host;
} deinitialize_t;

EXPORT int cuptiProfilerHostDeinitialize(deinitialize_t* it) {
    return REACHES(it, host) ? (free(it->host), CUPTI_OK) : CUPTI_INVALID_PARAMETER;
}

typedef struct {
    PARAMETERS;
    host_t* host;
    int type;
    const char** names;
    size_t count;
} base_metrics_t;

EXPORT int cuptiProfilerHostGetBaseMetrics(base_metrics_t* it) {
    if (!REACHES(it, count)) return CUPTI_INVALID_PARAMETER;
    it->names = it->host->listed, it->count = 0;
    for (int i = 0; i < METRICS; i++)
        if (metrics[i].type == it->type) it->names[it->count++] = metrics[i].name;
    return CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    host_t* host;
    int type;
    const char* name;
    size_t count;
    const char** suffixes;
} sub_metrics_t;

EXPORT int cuptiProfilerHostGetSubMetrics(sub_metrics_t* it) {
    if (!REACHES(it, suffixes)) return CUPTI_INVALID_PARAMETER;
    const metric_t* metric = find(it->name, 0);
    if (!metric || metric->type != it->type) return CUPTI_INVALID_METRIC_NAME;
    return it->suffixes = &suffixes[metric->type], it->count = 1, CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    host_t* host;
    const char *name, *description, *unit, *dimension;
    int type;
} properties_t;

EXPORT int cuptiProfilerHostGetMetricProperties(properties_t* it) {
    if (!REACHES(it, type)) return CUPTI_INVALID_PARAMETER;
    const metric_t* metric = find(it->name, 0);
    if (!metric) return CUPTI_INVALID_METRIC_NAME;
    it->description = metric->description, it->unit = metric->unit, it->dimension = "";
    return it->type = metric->type, CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    host_t* host;
    const char** names;
    size_t count;
} add_metrics_t;

EXPORT int cuptiProfilerHostConfigAddMetrics(add_metrics_t* it) {
    if (!REACHES(it, count)) return CUPTI_INVALID_PARAMETER;
    for (size_t i = 0; i < it->count; i++) {
        const metric_t* metric = find(it->names[i], 1);
        if (!metric) return CUPTI_INVALID_METRIC_NAME;
        it->host->added |= 1u << (metric - metrics);
    }
    return CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    host_t* host;
    size_t bytes;
    // Asking for the size has no such field.
    config_image_t* image;
} image_t;

EXPORT int cuptiProfilerHostGetConfigImageSize(image_t* it) {
    return REACHES(it, bytes) ? (it->bytes = sizeof *it->image, CUPTI_OK) : CUPTI_INVALID_PARAMETER;
}

EXPORT int cuptiProfilerHostGetConfigImage(image_t* it) {
    if (!REACHES(it, image) || it->bytes != sizeof *it->image) return CUPTI_INVALID_PARAMETER;
    return *it->image = (config_image_t){it->host->added, passes_of(it->host->added)}, CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    size_t bytes;
    const config_image_t* image;
    size_t passes;
} passes_t;

EXPORT int cuptiProfilerHostGetNumOfPasses(passes_t* it) {
    if (!REACHES(it, passes) || it->bytes != sizeof *it->image) return CUPTI_INVALID_PARAMETER;
    return it->passes = it->image->passes, CUPTI_OK;
}

typedef struct {
    PARAMETERS;
    host_t* host;
    const counter_data_t* data;
    size_t bytes, range;
    const char** names;
    size_t count;
    double* values;
} evaluate_t;

EXPORT int cuptiProfilerHostEvaluateToGpuValues(evaluate_t* it) {
    if (!REACHES(it, values) || it->bytes != sizeof *it->data || it->range >= it->data->ranges)
        return CUPTI_INVALID_PARAMETER;
    for (size_t i = 0; i < it->count; i++) {
        const metric_t* metric = find(it->names[i], 1);
        if (!metric) return CUPTI_INVALID_METRIC_NAME;
        double value = metric->per_warp ? metric->per_warp * it->data->warps : it->data->instructions;
        it->values[i] = it->data->metrics >> (metric - metrics) & 1 ? value : NAN;
    }
    return CUPTI_OK;
}
