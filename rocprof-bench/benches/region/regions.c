/* Prints the median nanoseconds of a scope, and then of a push and a pop. */
#include <rocprof.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BATCH = 40000, BATCHES = 100 };

static const char *volatile name = "attention";

static void scopes(void) {
    for (int index = 0; index < BATCH; index++) {
        ROCPROF_SCOPE("region");
    }
}

static void pushes(void) {
    for (int index = 0; index < BATCH; index++) {
        rocprof_push(name);
        rocprof_pop();
    }
}

static double thread_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static int ascending(const void *one, const void *other) {
    double difference = *(const double *)one - *(const double *)other;
    return (difference > 0) - (difference < 0);
}

static void report(void (*regions)(void)) {
    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = thread_nanoseconds();
        regions();
        times[batch] = (thread_nanoseconds() - start) / BATCH;
        rocprof_flush();
    }
    qsort(times, BATCHES, sizeof *times, ascending);
    printf("%f\n", times[BATCHES / 2]);
}

int main(void) {
    const char *const settings[] = {"gpu=none", "when_full=wait", NULL};
    rocprof_options options = ROCPROF_OPTIONS_INIT;
    options.settings = settings;
    if (rocprof_start(&options) != ROCPROF_OK) return 1;
    report(scopes);
    report(pushes);
    return rocprof_finish();
}
