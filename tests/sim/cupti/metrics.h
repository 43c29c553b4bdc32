// The two images that pass between the host's metrics API and the range profiler.
#pragma once

#include "cupti.h"

// A bit for each of the chip's metrics.
typedef uint32_t metric_set_t;

typedef struct {
    metric_set_t metrics;
    uint32_t passes;
} config_image_t;

// A counter data image, with room for one range.
typedef struct {
    uint32_t is_initialized, ranges;
    // Those that have a value. Any other evaluates to NaN.
    metric_set_t metrics;
    uint64_t warps, instructions;
} counter_data_t;

// How each parameter block of the two APIs begins.
#define PARAMETERS size_t size; void* reserved
