// What the simulated libhsa-runtime64 shares among its files, and with the simulated HIP.
#pragma once

#include "hsa_abi.h"

// Starts the runtime once, and returns its tables as any tool has left them.
EXPORT const hsa_tables_t* sim_hsa_start(void);

// The agents that ROCR_VISIBLE_DEVICES leaves, CPUs first. The last is followed by null.
EXPORT const agent_t* const* sim_agents(void);

void signals_install(hsa_tables_t* tables);
signal_t* signal_new_doorbell(queue_t* queue);
// Its value is 1, and the completion thread calls `handler` whenever that is less.
signal_t* signal_new_handled(signal_handler_t* handler, void* data);
void signal_store(signal_t* signal, int64_t value);
void signal_await_zero(signal_t* signal);
void signal_complete(signal_t* signal, interval_t ran);

void copy_engine_install(hsa_tables_t* tables);

void queues_install(hsa_tables_t* tables);
void queue_ring_doorbell(queue_t* queue);

// Adds what only AMD's real SDK asks for.
__attribute__((weak)) void queries_install(hsa_tables_t* tables);
uint64_t load_base_of(const kernel_t* kernel);

// Thread trace and PC sampling under the real SDK. The first says if the packet was one.
__attribute__((weak)) int inside_marker(queue_t* queue, uint64_t index, const packet_t* packet);
__attribute__((weak)) void inside_kernel(const queue_t* queue, uint64_t index, const kernel_t*);
void inside_install(hsa_tables_t* tables);
