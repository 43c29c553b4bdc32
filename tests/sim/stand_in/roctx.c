// The stand-in librocprofiler-sdk-roctx. By itself it only counts ranges: tools replace its tables'
// entries.

#include "../runtime/hsa_abi.h"

#include <pthread.h>

static __thread int depth;

static int ignore(void) { return 0; }
static int push(void) { return depth++; }
static int pop(void) { return depth == 0 ? -1 : --depth; }

static uint64_t start(void) {
    static uint64_t ranges;
    return __atomic_add_fetch(&ranges, 1, __ATOMIC_RELAXED);
}

static struct {
    uint64_t size;
    void *mark, *push, *pop, *start, *stop, *thread_id;
} core = {sizeof core, ignore, push, pop, start, ignore, ignore};

static struct {
    uint64_t size;
    void *pause, *resume;
} control = {sizeof control, ignore, ignore};

static struct {
    uint64_t size;
    void *thread, *agent, *device, *stream;
} names = {sizeof names, ignore, ignore, ignore, ignore};

static void register_tables(void) {
    uint64_t id;
    void* tables[] = {&core, &control, &names};
    rocprofiler_register_library_api_table("roctx", NULL, GENERATION, tables, 3, &id);
}

static pthread_once_t once = PTHREAD_ONCE_INIT;

#define CALL(entry, function) (pthread_once(&once, register_tables), (__typeof__(function)*)entry)

EXPORT void roctxMarkA(const char* text) { CALL(core.mark, roctxMarkA)(text); }
EXPORT int roctxRangePushA(const char* text) { return CALL(core.push, roctxRangePushA)(text); }
EXPORT int roctxRangePop(void) { return CALL(core.pop, roctxRangePop)(); }
EXPORT uint64_t roctxRangeStartA(const char* text) { return CALL(core.start, roctxRangeStartA)(text); }
EXPORT void roctxRangeStop(uint64_t range) { CALL(core.stop, roctxRangeStop)(range); }
EXPORT int roctxGetThreadId(uint64_t* id) { return CALL(core.thread_id, roctxGetThreadId)(id); }
EXPORT int roctxProfilerPause(uint64_t id) { return CALL(control.pause, roctxProfilerPause)(id); }
EXPORT int roctxProfilerResume(uint64_t id) { return CALL(control.resume, roctxProfilerResume)(id); }
EXPORT int roctxNameOsThread(const char* name) { return CALL(names.thread, roctxNameOsThread)(name); }

EXPORT int roctxNameHipStream(const char* name, const void* stream) {
    return CALL(names.stream, roctxNameHipStream)(name, stream);
}
