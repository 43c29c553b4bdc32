/* Loads the library, calls it and unloads it, while its profile runs on. */

#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **words) {
    void *library = count == 2 ? dlopen(words[1], RTLD_NOW) : NULL;
    void (*work)(void) = library ? (void (*)(void))dlsym(library, "work") : NULL;
    if (!work) {
        fprintf(stderr, "cannot load the library: %s\n", dlerror());
        return 1;
    }
    work();
    return dlclose(library);
}
