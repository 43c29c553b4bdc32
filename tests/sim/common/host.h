// What both vendors' simulations take from the host: its clock and its threads.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

// Nanoseconds on the boot clock, which the simulated GPU shares.
EXPORT uint64_t sim_now(void);

void sim_start_thread(const char* name, void* (*body)(void*), void* data);
