/* Starting and steering profiles, rightly and wrongly. */
#include <assert.h>
#include <rocprof.h>
#include <stdio.h>

#define REFUSED(call, status, words) \
    assert((call) == (status) && strstr(rocprof_last_error(), words) != NULL)

static int start_with(const char *output, const char *setting) {
    const char *const settings[] = {"gpu=none", setting, NULL};
    rocprof_options options = ROCPROF_OPTIONS_INIT;
    options.output = output;
    options.settings = settings;
    return rocprof_start(&options);
}

static int never(void) {
    assert(!"an argument was evaluated while nothing records");
    return 0;
}

static void refusals(void) {
    struct {
        rocprof_options known;
        void *added;
    } later = {ROCPROF_OPTIONS_INIT, &later};
    rocprof_options unset = {0, NULL, NULL};

    assert(*rocprof_last_error() == '\0');
    REFUSED(rocprof_finish(), ROCPROF_ERROR_NOT_RUNNING, "no profile");
    REFUSED(rocprof_metrics(), NULL, "no profile");
    REFUSED(start_with("no/folder.rocprof", NULL), ROCPROF_ERROR_OUTPUT, "no/folder");
    REFUSED(start_with(NULL, "bufer=1"), ROCPROF_ERROR_INVALID_OPTION, "buffer_size");
    REFUSED(start_with(NULL, "delay=5"), ROCPROF_ERROR_INVALID_OPTION, "delay=\"5\" is malformed");
    REFUSED(start_with(NULL, "paused"), ROCPROF_ERROR_INVALID_OPTION, "name=value");
    REFUSED(start_with(NULL, "require_gpu=1"), ROCPROF_ERROR_INVALID_OPTION, "gpu is none");
    REFUSED(rocprof_start(&unset), ROCPROF_ERROR_INVALID_OPTION, "ROCPROF_OPTIONS_INIT");
    later.known.size = sizeof later;
    REFUSED(rocprof_start(&later.known), ROCPROF_ERROR_INVALID_OPTION, "too old");

    later.added = NULL;
    later.known.output = "later.rocprof";
    assert(rocprof_start(&later.known) == ROCPROF_OK);
    REFUSED(rocprof_start(NULL), ROCPROF_ERROR_ALREADY_RUNNING, "later.rocprof");
    assert(rocprof_finish() == ROCPROF_OK);
}

/* A pop belongs to its own push, whether or not that was recorded. */
static void pushes_across_pauses(void) {
    ROCPROF_SCOPE_WITH("off", rocprof_int("value", never()));
    rocprof_push("before the profile");
    assert(start_with("pauses.rocprof", " Export = perfetto ") == ROCPROF_OK);
    rocprof_push("outer");
    rocprof_pause();
    assert(!rocprof_is_recording());
    rocprof_push("paused");
    rocprof_resume();
    rocprof_push("first");
    rocprof_pop();
    rocprof_pop();
    rocprof_push("second");
    rocprof_pop();
    rocprof_pop();
    rocprof_push("third");
    rocprof_pop();
    rocprof_pop();
    assert(strstr(rocprof_metrics(), "_host_seconds_count{path=\"outer/second\"} 1\n") != NULL);
    assert(rocprof_flush() == ROCPROF_OK && rocprof_finish() == ROCPROF_OK);
}

static void flight_recorder(void) {
    assert(start_with("flight.rocprof", "keep_time=1h") == ROCPROF_OK);
    rocprof_mark("kept");
    assert(rocprof_save() == ROCPROF_OK && rocprof_finish() == ROCPROF_OK);

    assert(start_with("steps.rocprof", "schedule=skip=1,record=1") == ROCPROF_OK);
    for (int step = 0; step < 3; step++) {
        rocprof_plot("step", step);
        rocprof_step();
    }
    assert(rocprof_finish() == ROCPROF_OK);
}

/* Ten of them, and the profile is left for the exit to finish. */
static void misuses(void) {
    rocprof_argument nameless[] = {rocprof_int(NULL, 1), rocprof_text("text", NULL), rocprof_int("n", 2)};
    rocprof_range none = {{0, 0, 0, 0}};
    assert(start_with("misuses.rocprof", NULL) == ROCPROF_OK);
    rocprof_pop();
    rocprof_push("outer");
    rocprof_push(NULL);
    rocprof_pop();
    rocprof_push_with("inner", NULL, 3);
    rocprof_mark(NULL);
    rocprof_mark_with("mark", nameless, 3);
    rocprof_plot(NULL, 1);
    rocprof_range_end(rocprof_range_begin(NULL, NULL, 0));
    rocprof_range_end(none);
    rocprof_scope_end(rocprof_scope_begin(NULL, NULL, 0));
    rocprof_scope_end(rocprof_context_enter(NULL));
    rocprof_context_free(NULL);
    rocprof_pop();
    rocprof_pop();
}

int main(void) {
    rocprof_pause();
    refusals();
    pushes_across_pauses();
    flight_recorder();
    misuses();
    return 0;
}
