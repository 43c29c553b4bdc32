/* Has no rocprof of its own. It loads a marked library, and only then one that can record. */
#include <dlfcn.h>
#include <stddef.h>

int main(int count, char** paths) {
    void (*one_region)(void);
    void (*record)(void (*)(void));
    if (count != 3) return 2;

    /* One that has gone again must not be attached. */
    dlclose(dlopen(paths[1], RTLD_NOW));
    *(void**)&one_region = dlsym(dlopen(paths[1], RTLD_NOW), "one_region");
    one_region();

    *(void**)&record = dlsym(dlopen(paths[2], RTLD_NOW), "record");
    record(one_region);
    one_region();
    return 0;
}
