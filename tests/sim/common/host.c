#define _GNU_SOURCE
#include "host.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

uint64_t sim_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

void sim_start_thread(const char* name, void* (*body)(void*), void* data) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, data) != 0) abort();
    pthread_setname_np(thread, name);
    pthread_detach(thread);
}
