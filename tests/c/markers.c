/* Every marker of the header. It is both C99 and C++11. */
#include <pthread.h>
#include <rocprof.h>

ROCPROF_REGISTER_AT_STARTUP;

static rocprof_range request;

static void *worker(void *context) {
    rocprof_scope entered = rocprof_context_enter((rocprof_context *)context);
    {
        ROCPROF_SCOPE("worker");
    }
    rocprof_scope_end(entered);
    rocprof_range_end(request);
    return NULL;
}

static int early(int leave) {
    ROCPROF_SCOPE(__func__);
    if (leave) return 1;
    ROCPROF_SCOPE("never");
    return 0;
}

int main(void) {
    const char *layers[] = {"embed", "attend"};
    int batch = -7, index;
    pthread_t thread;
    rocprof_context *context;
    rocprof_argument size = rocprof_uint("size", UINT64_MAX);

    request = rocprof_range_begin("request", &size, 1);
    {
        ROCPROF_SCOPE_WITH("step", rocprof_int("batch", batch), rocprof_text("file", "caf\xc3\xa9"));
        for (index = 0; index < 2; index++) {
            ROCPROF_SCOPE_NAMED(layers[index]);
            ROCPROF_KERNEL("gemm");
        }
        early(1);
        ROCPROF_KERNEL_WITH("axpy", rocprof_float("alpha", 0.5), rocprof_bool("fused", 2));
        context = rocprof_context_current();
    }
    pthread_create(&thread, NULL, worker, context);
    pthread_join(thread, NULL);
    rocprof_context_free(context);

    rocprof_push("outer");
    rocprof_push_with("not \xff text", &size, 1);
    rocprof_mark("here");
    rocprof_pop();
    rocprof_mark_with("there", &size, 1);
    rocprof_pop();
    rocprof_plot("loss", 0.25);
    return 0;
}
