// Preloaded in place of the kernel's driver: its devices open, and each GPU has a stream of events.
//
// With SIM_DRIVER_DENIED, the user has no right to the devices.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

// The low 16 bits of a request: the driver's letter, and its number.
enum { GET_VERSION = 'K' << 8 | 0x01, OPEN_EVENTS = 'K' << 8 | 0x1f };

static int events = -1;

EXPORT int open(const char* path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(rest, int) : 0;
    va_end(rest);
    int is_device = strcmp(path, "/dev/kfd") == 0 || strncmp(path, "/dev/dri/", 9) == 0;
    if (is_device && getenv("SIM_DRIVER_DENIED")) return errno = EACCES, -1;
    return openat(AT_FDCWD, is_device ? "/dev/null" : path, flags, mode);
}

EXPORT int open64(const char* path, int flags, ...) __attribute__((alias("open")));

EXPORT int ioctl(int descriptor, unsigned long request, uint32_t words[2]) {
    int ends[2];
    switch (request & 0xffff) {
    case GET_VERSION: words[0] = 1, words[1] = 17; return 0;
    case OPEN_EVENTS:
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return -1;
        words[1] = ends[0], events = ends[1];
        return 0;
    default: return syscall(SYS_ioctl, descriptor, request, words);
    }
}

// Sends a line in the driver's format to whoever asked for a GPU's events last.
EXPORT ssize_t sim_driver_report(const char* line, size_t length) {
    return write(events, line, length);
}
