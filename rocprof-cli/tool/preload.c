// Preloaded by `run` into every process. It loads the tool library only into one that starts MPI,
// and names that library to Kokkos.

#include "tool.h"

#include <link.h>

// Kokkos takes one tool, so ours calls the user's. Each process does this, as a script between
// `run` and the program may set the variables.
__attribute__((constructor)) static void become_kokkos_tool(void) {
    static const char CURRENT[] = "KOKKOS_TOOLS_LIBS", OLD[] = "KOKKOS_PROFILE_LIBRARY";
    // A shell has its own functions of these names, which are not ready yet.
    __typeof__(getenv)* get = dlsym(RTLD_NEXT, "getenv");
    __typeof__(setenv)* set = dlsym(RTLD_NEXT, "setenv");
    int programs_errno = errno;
    char* ours = get && set ? tool_path() : NULL;
    for (int index = 0; ours && index < 2; index++) {
        const char* name = index == 0 ? OLD : CURRENT;
        const char* theirs = get(name);
        // Kokkos warns about the old one, so that is set only if the user has set it.
        if (theirs ? strcmp(theirs, ours) == 0 : name == OLD) continue;
        // Under a `run` inside another, theirs is the outer one's.
        if (theirs && !strstr(theirs, "/librocprof-tool-")) set("ROCPROF_RS__KOKKOS_TOOL", theirs, 1);
        set(name, ours, 1);
    }
    free(ours);
    errno = programs_errno;
}

static void* defined_for(const char* file, const char* name) {
    void* library = file && *file ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void* function = library ? dlsym(library, name) : NULL;
    Dl_info self, found;
    int is_ours = function && dladdr((void*)defined_for, &self) && dladdr(function, &found) &&
                  self.dli_fbase == found.dli_fbase;
    return is_ours ? NULL : function;
}

// What the call would have reached. An MPI that Python loaded is not among the global symbols.
static void* start_and_find(const char* name, void* caller) {
    int programs_errno = errno;
    void (*start)(void) = tool_function("rocprof_tool_start_mpi");
    if (start) start();
    Dl_info place;
    void* function = dlsym(RTLD_NEXT, name);
    if (!function && dladdr(caller, &place)) function = defined_for(place.dli_fname, name);
    // After a tail call, the caller is another.
    for (struct link_map* it = _r_debug.r_map; it && !function; it = it->l_next)
        function = defined_for(it->l_name, name);
    dlerror();
    errno = programs_errno;
    return function;
}

// A program that finds these with `dlsym` may have no MPI at all.
enum { FAILURE = 1 };

#define WRAP(name, parameters, ...)                                                                \
    int name parameters {                                                                          \
        int(*forward) parameters = start_and_find(#name, __builtin_return_address(0));             \
        return forward ? forward(__VA_ARGS__) : FAILURE;                                           \
    }

// Fortran's bindings, and other tools, call the second name.
WRAP(MPI_Init, (int* count, char*** words), count, words)
WRAP(PMPI_Init, (int* count, char*** words), count, words)
WRAP(MPI_Init_thread, (int* count, char*** words, int level, int* got), count, words, level, got)
WRAP(PMPI_Init_thread, (int* count, char*** words, int level, int* got), count, words, level, got)
