/* Regions, arguments and a plot, in plain C. It needs no GPU.
 *
 *     cc steps.c $(pkg-config --cflags --libs rocprof) -o steps && ./steps
 *     rocprof-rs summary steps.rocprof
 */
#include <rocprof.h>
#include <stdio.h>

/* One step of Newton's method for the square root of `square`. */
static double improve(double root, double square) {
    ROCPROF_SCOPE("improve");
    return (root + square / root) / 2;
}

static double square_root(double square) {
    ROCPROF_SCOPE_WITH("square root", rocprof_float("of", square));
    double root = square;
    for (int step = 0; step < 8; step++) {
        root = improve(root, square);
        rocprof_plot("error", root * root - square);
    }
    rocprof_mark("converged");
    return root;
}

int main(void) {
    const char *const settings[] = {"export=perfetto", NULL};
    rocprof_options options = ROCPROF_OPTIONS_INIT;
    options.output = "steps.rocprof";
    options.settings = settings;
    if (rocprof_start(&options) != ROCPROF_OK) {
        fprintf(stderr, "running without a profile: %s\n", rocprof_last_error());
    }

    printf("%.6f\n", square_root(2));

    if (rocprof_finish() != ROCPROF_OK) {
        fprintf(stderr, "%s\n", rocprof_last_error());
    }
    return 0;
}
