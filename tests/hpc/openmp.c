/* Parallel regions with known waits, and with TARGET a target region. Tests name their lines. */

#define _DEFAULT_SOURCE
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

/* The second thread waits 100 ms at the end, and then idles for 300 ms. */
static void uneven(void) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) usleep(100000);
    usleep(300000);
}

/* Both threads run tasks inside a barrier, which is no waiting. */
static void tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int task = 0; task < 10; task++) {
#pragma omp task
        usleep(40000);
    }
}

static int offload(void) {
    int values[1000] = {0};
#ifdef TARGET
#pragma omp target map(tofrom : values)
#endif
    values[7] = 42;
    return values[7];
}

int main(void) {
    uneven();
    tasks();
    printf("%d\n", offload());
    /* The last region's threads are never told that it has ended. */
    uneven();
    return 0;
}
