// The hardware behind PC sampling, as the real SDK drives a gfx942. There is one GPU, and every
// kernel is a loop at 0x100 of the code object SIM_CODE.

#include "../runtime/hsa.h"

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_pc_sampling.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SAMPLES = 1024, ENTRY_OFFSET = 0x100 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    hsa_ven_amd_pcs_data_ready_callback_t on_data;
    void* data;
    int is_on, is_stochastic;
    size_t count;
    perf_sample_snapshot_v1_t samples[MAX_SAMPLES];
} sampler;

// In aqlprofile.c, which is preloaded.
EXPORT __attribute__((weak)) void sim_trace_wave(uint64_t entry);

// An invalid sample, one at the first instruction, and two stalled at the third.
static void take_samples(uint64_t entry, uint64_t origin) {
    enum { VALID = 1, ISSUED = 2, WAITING = 2 << 7 };
    const uint32_t snapshots[] = {0, VALID | ISSUED, VALID | WAITING, VALID | WAITING};
    for (int i = !sampler.is_stochastic; i < 4 && sampler.count < MAX_SAMPLES; i++)
        sampler.samples[sampler.count++] = (perf_sample_snapshot_v1_t){
            .pc = entry + (i < 2 ? 0 : 8),
            .perf_snapshot_data = snapshots[i],
            .timestamp = sim_now(),
            .correlation_id = origin,
        };
}

void inside_kernel(const queue_t* queue, uint64_t index, const kernel_t* kernel) {
    if (!getenv("SIM_CODE")) return;
    uint64_t entry = load_base_of(kernel) + ENTRY_OFFSET;
    sim_trace_wave(entry);
    pthread_mutex_lock(&lock);
    if (sampler.is_on) take_samples(entry, queue->id << 32 | index % queue->size);
    pthread_mutex_unlock(&lock);
}

int inside_marker(queue_t* queue, uint64_t index, const packet_t* packet) {
    const struct {
        uint16_t header;
        uint8_t format;
        void (*call)(const void* marker, queue_t*, uint64_t index);
    }* marker = (const void*)packet;
    int is_marker = (marker->header & 0xff) == PACKET_VENDOR && marker->format == 0xfe;
    if (is_marker) marker->call(marker, queue, index);
    return is_marker;
}

static hsa_status_t create(uint32_t id, hsa_agent_t agent, hsa_ven_amd_pcs_method_kind_t method,
                           hsa_ven_amd_pcs_units_t units, size_t interval, size_t latency,
                           size_t bytes, hsa_ven_amd_pcs_data_ready_callback_t on_data, void* data,
                           hsa_ven_amd_pcs_t* out) {
    (void)agent, (void)units, (void)interval, (void)latency, (void)bytes;
    sampler.on_data = on_data, sampler.data = data, out->handle = id;
    sampler.is_stochastic = method == HSA_VEN_AMD_PCS_METHOD_STOCHASTIC_V1;
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t set_sampling(int is_on) {
    pthread_mutex_lock(&lock);
    sampler.is_on = is_on;
    pthread_mutex_unlock(&lock);
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t start(void) { return set_sampling(1); }
static hsa_status_t stop(void) { return set_sampling(0); }

static hsa_status_t copy_samples(void* from, size_t bytes, void* to) {
    memcpy(to, from, bytes);
    return HSA_STATUS_SUCCESS;
}

// Samples are handed over only on request, as they are until a buffer of megabytes has filled.
static hsa_status_t flush(void) {
    pthread_mutex_lock(&lock);
    size_t bytes = sampler.count * sizeof *sampler.samples;
    void* taken = memcpy(malloc(bytes + 1), sampler.samples, bytes);
    sampler.count = 0;
    pthread_mutex_unlock(&lock);
    if (bytes) sampler.on_data(sampler.data, bytes, 0, copy_samples, taken);
    free(taken);
    return HSA_STATUS_SUCCESS;
}

void inside_install(hsa_tables_t* tables) {
    void** sampling = tables->pc_sampling->slots;
    sampling[SLOT_hsa_ven_amd_pcs_create_from_id] = create;
    sampling[SLOT_hsa_ven_amd_pcs_start] = start;
    sampling[SLOT_hsa_ven_amd_pcs_stop] = stop;
    sampling[SLOT_hsa_ven_amd_pcs_flush] = flush;
}
