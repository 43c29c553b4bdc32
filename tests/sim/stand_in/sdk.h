// What the stand-in librocprofiler-sdk shares among its files.
#pragma once

#include "sdk_abi.h"

enum { MAX_CONTEXTS = 32, MAX_KINDS = 40, MAX_PAYLOAD = 256 };

// Prints the reason and aborts, where the real library would abort, throw or corrupt memory.
_Noreturn void fatal(const char* reason);

// The generation's number for a kind, or 0 if it has no such kind.
int kind_id(const char* name);
int kind_exists(int kind);
int operation_id(int kind, const char* name);

// Whether the tools' initialisers are running: the only time at which services can be configured.
int is_configuring(void);
int is_finalizing(void);
int is_configured(const char* kind);
int is_active(uint64_t context);

// One traced event. The contexts that are active when it opens receive all of its phases.
typedef struct {
    record_t record;
    uint32_t contexts;
    uint64_t user_data[MAX_CONTEXTS];
} trace_t;

// The id of the traced API call that this thread is in, which the work that it causes shares.
extern __thread uint64_t enclosing_call;

// Returns whether any context is listening.
int trace_open(trace_t* trace, const char* kind, const char* operation);
void trace_deliver(trace_t* trace, int phase, const void* payload, size_t size);

// The first context's callback for a kind, whether or not that context is active.
callback_t* first_callback(int kind, void** data);
interceptor_t lean_intercept;

uint64_t agent_id(const agent_t* agent);

void trace_hsa(hsa_tables_t* tables);
void trace_hip(hip_table_t* table);
void await_work_in_flight(void);

// Whether a tool has configured counters.
int can_serialise(void);
// Returns whether the SDK reads queues itself. It then waits for each kernel in a task.
int start_interposing(void);
void add_waiter(void (*run)(void*), void* data);

// Thread trace and PC sampling.
typedef struct {
    const struct tracer* tracer;
    uint64_t word;
} looked_into_t;
looked_into_t look_into(const dispatch_data_t* dispatch);
void end_looking(looked_into_t it);
int traces_dispatches(uint64_t context);
void end_stretch(uint64_t context);
void take_samples(const dispatch_data_t* dispatch, uint64_t code_object);
// The contents of the file that an environment variable names, to be freed, or null.
void* read_named_file(const char* variable, uint64_t* size);
void deliver_record(uint64_t buffer, uint32_t category, uint32_t kind, const void* payload);

// A context is about to start or stop.
void counters_switching(uint64_t context);
// Each traced kernel passes these three in turn. The second returns its configuration, or 0.
void counters_entering(void);
void counters_mixed_batch(void);
uint64_t counters_choose(const dispatch_data_t* dispatch);
void counters_deliver(const dispatch_data_t* dispatch, uint64_t config);
