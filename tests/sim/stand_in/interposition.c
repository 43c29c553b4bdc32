// From 1.3.2 the SDK reads queues itself, unless it counts or is told not to. No tool can then add
// an interceptor, and four threads wait for the kernels, each taking the newest that is left.

#include "sdk.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { WAITERS = 4 };

typedef struct task {
    void (*run)(void*);
    void* data;
    struct task* older;
} task_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_task = PTHREAD_COND_INITIALIZER;
static task_t* newest;

static void* run_tasks(void* unused) {
    for (;;) {
        pthread_mutex_lock(&lock);
        while (!newest) pthread_cond_wait(&has_task, &lock);
        task_t* task = newest;
        newest = task->older;
        pthread_mutex_unlock(&lock);
        task->run(task->data);
        free(task);
    }
    return unused;
}

int start_interposing(void) {
    const char* choice = getenv("ROCPROFILER_QUEUE_INTERPOSITION");
    if (GENERATION < 10302 || can_serialise() || (choice && strcmp(choice, "0") == 0)) return 0;
    for (int i = 0; i < WAITERS; i++)
        if (pthread_create(&(pthread_t){0}, NULL, run_tasks, NULL) != 0) abort();
    return 1;
}

void add_waiter(void (*run)(void*), void* data) {
    task_t* task = malloc(sizeof *task);
    pthread_mutex_lock(&lock);
    *task = (task_t){run, data, newest};
    newest = task;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&has_task);
}
