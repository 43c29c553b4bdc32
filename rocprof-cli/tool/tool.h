// How a library that `run` preloads finds the tool library. Its own file's name is that one's, with
// a suffix.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

// The caller frees it.
static char* tool_path(void) {
    Dl_info self;
    if (!dladdr((void*)tool_path, &self)) return NULL;
    const char* suffix = strrchr(self.dli_fname, '.');
    return suffix ? strndup(self.dli_fname, suffix - self.dli_fname) : NULL;
}

// Loads the tool library, if need be.
static void* tool_function(const char* name) {
    char* path = tool_path();
    void* tool = path ? dlopen(path, RTLD_LAZY) : NULL;
    free(path);
    return tool ? dlsym(tool, name) : NULL;
}
