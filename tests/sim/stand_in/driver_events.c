// Buffers, as far as the driver's events need them. Records wait in one until it is flushed.

#include "sdk.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { MAX_BUFFERS = 8, MAX_RECORDS = 16, FIRST_BUFFER = 0x6200, LOSSLESS = 2, TRACING = 1 };
enum { MIGRATE_START = 5, MIGRATE_END, EVICTION = 9, RESTORE, DROPPED = 14 };

// ROCm 6 has one kind for all of this, with other records.
static const struct {
    const char *name, *operations[3];
} kinds[] = {
    {"NONE", {0}},
#if GENERATION < 10000
    {"PAGE_MIGRATION", {"PAGE_MIGRATION_NONE"}},
#else
    {"KFD_EVENT_PAGE_MIGRATE", {"ROCPROFILER_KFD_EVENT_PAGE_MIGRATE_PREFETCH"}},
    {"KFD_EVENT_QUEUE", {"ROCPROFILER_KFD_EVENT_QUEUE_EVICT_SVM"}},
    {"KFD_EVENT_DROPPED_EVENTS", {"ROCPROFILER_KFD_EVENT_DROPPED_EVENTS"}},
    {"KFD_PAGE_MIGRATE", {"ROCPROFILER_KFD_PAGE_MIGRATE_PREFETCH"}},
    {"KFD_QUEUE", {"ROCPROFILER_KFD_QUEUE_EVICT_SVM", "ROCPROFILER_KFD_QUEUE_EVICT_USERPTR"}},
#endif
};
enum { KINDS = sizeof kinds / sizeof *kinds, DROPPED_KIND = 3, MIGRATE_KIND, QUEUE_KIND };

typedef struct {
    uint64_t size;
    int kind, operation;
    union {
        struct {
            interval_t ran;
            uint32_t pid;
            uint64_t first, last, from, to, prefetch, preferred;
            int32_t error;
        } migration;
        struct {
            interval_t ran;
            uint32_t pid;
            uint64_t agent;
        } eviction;
        struct {
            uint64_t time;
            uint32_t pid, count;
        } dropped;
    };
} event_t;

typedef struct {
    uint32_t category, kind;
    const event_t* payload;
} header_t;

typedef void on_records_t(uint64_t context, uint64_t buffer, header_t**, size_t, void*, uint64_t);

static struct {
    uint64_t context;
    on_records_t* callback;
    void* data;
    event_t records[MAX_RECORDS];
    size_t count;
} buffers[MAX_BUFFERS];
static uint64_t buffer_count, buffer_of_kind[8];
static int events = -1;

EXPORT int rocprofiler_iterate_buffer_tracing_kinds(int (*visit)(int, void*), void* data) {
    for (int kind = 0; kind < KINDS && visit(kind, data) == 0; kind++) {}
    return SUCCESS;
}

EXPORT int rocprofiler_iterate_buffer_tracing_kind_operations(int kind, int (*visit)(int, int, void*),
                                                              void* data) {
    for (int i = 0; kinds[kind].operations[i] && visit(kind, i, data) == 0; i++) {}
    return SUCCESS;
}

EXPORT int rocprofiler_query_buffer_tracing_kind_name(int kind, const char** name) {
    *name = kinds[kind].name;
    return SUCCESS;
}

EXPORT int rocprofiler_query_buffer_tracing_kind_operation_name(int kind, int operation,
                                                                const char** name) {
    *name = kinds[kind].operations[operation];
    return SUCCESS;
}

EXPORT int rocprofiler_create_buffer(uint64_t context, size_t size, size_t watermark, int policy,
                                     on_records_t* callback, void* data, uint64_t* buffer) {
    if (!is_configuring()) return CONFIGURATION_LOCKED;
    if (policy != LOSSLESS) fatal("a discarding buffer loses every second flush, uncounted");
    if (watermark > size || buffer_count == MAX_BUFFERS) return INVALID_ARGUMENT;
    buffers[buffer_count].context = context;
    buffers[buffer_count].callback = callback;
    buffers[buffer_count].data = data;
    *buffer = FIRST_BUFFER + buffer_count++;
    return SUCCESS;
}

EXPORT int rocprofiler_configure_buffer_tracing_service(uint64_t context, int kind,
                                                        const int* operations, size_t count,
                                                        uint64_t buffer) {
    (void)operations, (void)count;
    if (!is_configuring()) return CONFIGURATION_LOCKED;
    if (buffers[buffer - FIRST_BUFFER].context != context) return CONTEXT_NOT_FOUND;
    buffer_of_kind[kind] = buffer;
    if (events >= 0) return SUCCESS;
    int driver = open("/dev/kfd", O_RDWR | O_CLOEXEC);
    uint32_t words[2] = {0};
    if (driver < 0 || ioctl(driver, _IOWR('K', 0x1f, words), words) != 0) fatal("no /dev/kfd");
    events = words[1];
    return SUCCESS;
}

static void store(event_t event) {
    // A paired record goes wherever the events that it is made of go.
    int source = event.kind == DROPPED_KIND ? DROPPED_KIND : event.kind - DROPPED_KIND;
    uint64_t handle = buffer_of_kind[source], index = handle - FIRST_BUFFER;
    if (!handle || !is_active(buffers[index].context)) return;
    if (buffers[index].count == MAX_RECORDS) fatal("too many driver events");
    event.size = sizeof event;
    buffers[index].records[buffers[index].count++] = event;
}

// The driver names a GPU by an id of its own, and the host by 0.
static uint64_t agent_of(uint32_t id) { return agent_id(&(agent_t){.node = id ? id - 1000 : 0}); }

static void parse(const char* line) {
    static uint64_t began;
    unsigned code, from, to, number;
    unsigned long time, page, pages;
    int pid, used;
    if (sscanf(line, "%x %lu -%d %n", &code, &time, &pid, &used) != 3) fatal("a malformed event");
    const char* rest = line + used;
    static event_t eviction = {.kind = QUEUE_KIND};
    if (code == MIGRATE_START) began = time;
    if (code == MIGRATE_END && sscanf(rest, "@%lx(%lx) %x->%x", &page, &pages, &from, &to) == 4)
        store((event_t){.kind = MIGRATE_KIND,
                        .migration = {{began, time}, pid, page << 12, (page + pages) << 12,
                                      agent_of(from), agent_of(to), 0, 0, 0}});
    if (code == EVICTION && sscanf(rest, "%x %d", &to, &eviction.operation) == 2) {
        eviction.eviction.ran.start = time;
        eviction.eviction.agent = agent_of(to);
    }
    if (code == RESTORE) {
        eviction.eviction.ran.end = time;
        store(eviction);
    }
    if (code == DROPPED && sscanf(rest, "%u", &number) == 1)
        store((event_t){.kind = DROPPED_KIND, .dropped = {time, pid, number}});
}

EXPORT int rocprofiler_flush_buffer(uint64_t buffer) {
    if (is_finalizing()) fatal("a buffer was flushed while the library was being torn down");
    char text[1024] = "", *rest = text;
    if (poll(&(struct pollfd){events, POLLIN, 0}, 1, 0) > 0 && read(events, text, sizeof text - 1) > 0)
        for (char* line; (line = strsep(&rest, "\n")) && *line;) parse(line);

    uint64_t index = buffer - FIRST_BUFFER;
    header_t headers[MAX_RECORDS], *pointers[MAX_RECORDS];
    for (size_t i = 0; i < buffers[index].count; i++) {
        headers[i] = (header_t){TRACING, buffers[index].records[i].kind, &buffers[index].records[i]};
        pointers[i] = &headers[i];
    }
    buffers[index].callback(buffers[index].context, buffer, pointers, buffers[index].count,
                            buffers[index].data, 0);
    buffers[index].count = 0;
    return SUCCESS;
}

void deliver_record(uint64_t buffer, uint32_t category, uint32_t kind, const void* payload) {
    uint64_t index = buffer - FIRST_BUFFER;
    header_t* header = &(header_t){category, kind, payload};
    buffers[index].callback(buffers[index].context, buffer, &header, 1, buffers[index].data, 0);
}
