// Preloaded, so that the real SDK finds GPUs: it reads the folder SIM_TOPOLOGY in place of the
// driver's, and libdrm knows a product name for every device.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define EXPORT __attribute__((visibility("default")))

static const char* redirect(const char* path, char buffer[PATH_MAX]) {
    static const char driver[] = "/sys/class/kfd/kfd/topology";
    const char* folder = getenv("SIM_TOPOLOGY");
    if (!folder || strncmp(path, driver, strlen(driver)) != 0) return path;
    snprintf(buffer, PATH_MAX, "%s%s", folder, path + strlen(driver));
    return buffer;
}

EXPORT int stat(const char* path, struct stat* out) {
    char buffer[PATH_MAX];
    return fstatat(AT_FDCWD, redirect(path, buffer), out, 0);
}

EXPORT FILE* fopen64(const char* path, const char* mode) {
    char buffer[PATH_MAX];
    FILE* (*next)(const char*, const char*) = dlsym(RTLD_NEXT, "fopen64");
    return next(redirect(path, buffer), mode);
}

EXPORT FILE* fopen(const char* path, const char* mode) { return fopen64(path, mode); }

// No descriptor is opened: the number only comes back to the functions below.
EXPORT int drmOpenRender(void) { return INT_MAX; }
EXPORT int drmClose(void) { return 0; }
EXPORT int amdgpu_device_initialize(void) { return 0; }
EXPORT int amdgpu_device_deinitialize(void) { return 0; }
EXPORT int amdgpu_query_gpu_info(void) { return -1; }
EXPORT const char* amdgpu_get_marketing_name(void) { return "Simulated GPU"; }
