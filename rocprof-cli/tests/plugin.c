/* A plug-in that brings its own instance of the library. It is both C and C++. */
#include <rocprof.h>

#ifdef __cplusplus
extern "C"
#endif
void plug_in(void (*inside)(void)) {
    ROCPROF_SCOPE_WITH("c plugin", rocprof_text("from", "c"));
    rocprof_range range = rocprof_range_begin("c range", NULL, 0);
    rocprof_push("c push");
    inside();
    rocprof_pop();
    rocprof_range_end(range);
    rocprof_pop();
}
