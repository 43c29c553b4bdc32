// Preloaded in place of the kernel's driver: /dev/nvidiactl exists, the folder SIM_NVIDIA_PROC is
// /proc/driver/nvidia, and a real AMD GPU is hidden.

#define _GNU_SOURCE
#include "../common/host.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char* redirect(const char* path, char buffer[PATH_MAX]) {
    static const char driver[] = "/proc/driver/nvidia";
    if (strcmp(path, "/dev/nvidiactl") == 0) return "/dev/null";
    if (strcmp(path, "/dev/kfd") == 0) return "";
    if (strncmp(path, driver, strlen(driver)) != 0) return path;
    snprintf(buffer, PATH_MAX, "%s%s", getenv("SIM_NVIDIA_PROC"), path + strlen(driver));
    return buffer;
}

// Rust passes a null path to learn whether the call exists, which the C library's header forbids.
EXPORT int redirected_statx(int, const char*, int, unsigned, void*) __asm__("statx");

int redirected_statx(int folder, const char* path, int flags, unsigned mask, void* out) {
    char buffer[PATH_MAX];
    return syscall(SYS_statx, folder, path ? redirect(path, buffer) : NULL, flags, mask, out);
}

EXPORT int stat64(const char* path, struct stat64* out) {
    char buffer[PATH_MAX];
    return fstatat64(AT_FDCWD, redirect(path, buffer), out, 0);
}

EXPORT int open(const char* path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(rest, int) : 0;
    va_end(rest);
    char buffer[PATH_MAX];
    return openat(AT_FDCWD, redirect(path, buffer), flags, mode);
}

EXPORT int open64(const char* path, int flags, ...) __attribute__((alias("open")));

EXPORT DIR* opendir(const char* path) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? NULL : fdopendir(folder);
}
