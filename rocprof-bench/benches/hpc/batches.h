/* Times a piece of code in batches that fit a thread's buffer. */

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { BATCHES = 41, TURNS = 5000 };

static double thread_nanos(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static int compare(const void* a, const void* b) {
    return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

/* Prints the nanoseconds for each of the `calls` that `turn` makes, in the median batch. */
static void print_time(void (*turn)(void), int calls) {
    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = thread_nanos();
        for (int nth = 0; nth < TURNS; nth++) turn();
        times[batch] = (thread_nanos() - start) / TURNS / calls;
        usleep(5000);
    }
    qsort(times, BATCHES, sizeof *times, compare);
    printf("%f\n", times[BATCHES / 2]);
}
