/* A correct program in hostile surroundings. Each argument names one of them, or how it ends.
 *
 * Whatever it can observe goes to the file "seen", so that two runs can be compared. Each of its
 * processes ends STEPS regions named "step" on each of two threads. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <rocprof.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEPS = 2000, MEGABYTE = 1 << 20 };

static char **arguments;

static int has(const char *name) {
    for (char **argument = arguments; *argument; argument++)
        if (strcmp(*argument, name) == 0) return 1;
    return 0;
}

static void note(const char *what, long value) {
    char line[64];
    int len = snprintf(line, sizeof line, "%s %ld\n", what, value);
    int seen = open("seen", O_WRONLY | O_APPEND | O_CREAT, 0600);
    if (write(seen, line, (size_t)len) != len) abort();
    close(seen);
}

/* A number for all of the thread's state that a marker might disturb. */
static long thread_state(void) {
    long state = errno;
    sigset_t blocked, pending;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    sigpending(&pending);
    state = state * 64 + fetestexcept(FE_ALL_EXCEPT);
    state = state * 64 + fegetexcept();
    state = state * 2 + (fegetround() == FE_UPWARD);
    for (int signal = 1; signal < 32; signal++)
        state = (state * 5 + 2 * sigismember(&blocked, signal) + sigismember(&pending, signal)) % 1000003;
    return state;
}

static void work(void) {
    errno = EDOM;
    long before = thread_state();
    for (int step = 0; step < STEPS; step++) {
        ROCPROF_SCOPE_WITH("step", rocprof_int("number", step));
    }
    if (thread_state() != before) abort();
}

static void *worker(void *is_done) {
    if (has("cancelled")) pthread_cancel(pthread_self());
    work();
    rocprof_flush();
    *(int *)is_done = 1;
    pthread_testcancel();
    return NULL;
}

static pthread_t start_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, has("small-stack") ? 32 << 10 : MEGABYTE);
    if (pthread_create(&thread, &attributes, body, argument) != 0) abort();
    return thread;
}

static void work_on_two_threads(void) {
    int is_done = 0;
    work();
    pthread_join(start_thread(worker, &is_done), NULL);
    note("worker", is_done);
}

static void *exit_here(void *unused) {
    (void)unused;
    exit(5);
}

/* After pthread_exit, which thread runs it is unspecified. */
static void at_exit(void) { note("exit handler", has("pthread_exit") ? 0 : fegetexcept()); }

static void end(void) {
    if (has("exit")) exit(3);
    if (has("thread-exit")) pthread_join(start_thread(exit_here, NULL), NULL);
    if (has("pthread_exit")) pthread_exit(NULL);
    if (has("_exit")) _exit(4);
    if (has("abort")) abort();
    if (has("kill")) raise(SIGKILL);
    if (has("exec")) execl("/bin/sh", "sh", "-c", "exit 6", (char *)NULL);
}

static void limit(int resource, rlim_t most) {
    struct rlimit both = {most, most};
    if (setrlimit(resource, &both) != 0) abort();
}

/* What the program inherits, and so meets a profile as it starts. */
static void prepare_and_start_again(char **argv) {
    sigset_t all;
    int ends[2];
    limit(RLIMIT_CORE, 0);
    if (has("memory-limit")) limit(RLIMIT_AS, 300 * MEGABYTE);
    if (has("file-size-limit")) limit(RLIMIT_FSIZE, 8 << 10);
    if (has("descriptor-limit")) limit(RLIMIT_NOFILE, 16);
    if (has("stack-limit")) limit(RLIMIT_STACK, 128 << 10);
    if (has("closed-stdout")) close(STDOUT_FILENO);
    if (has("broken-stderr") && pipe(ends) == 0) {
        dup2(ends[1], STDERR_FILENO);
        close(ends[0]);
        close(ends[1]);
    }
    sigfillset(&all);
    if (has("blocked-signals")) sigprocmask(SIG_BLOCK, &all, NULL);
    if (getenv("HELD_OUTPUT")) setenv("ROCPROF_RS_OUTPUT", getenv("HELD_OUTPUT"), 1);
    setenv("IS_PREPARED", "", 1);
    execv("/proc/self/exe", argv);
    abort();
}

/* It marks meanwhile, so that the collector is at work when the last of it goes. */
static void use_up_memory(void) {
    static void *volatile taken;
    for (size_t size = MEGABYTE; size >= 16; size /= 4)
        while ((taken = malloc(size))) {
            ROCPROF_SCOPE_WITH("greed", rocprof_int("size", (int64_t)size));
        }
}

static void wait_for(pid_t child) {
    int status;
    waitpid(child, &status, 0);
    note("child", status);
}

int main(int argc, char **argv) {
    (void)argc;
    arguments = argv;
    if (!getenv("IS_PREPARED")) prepare_and_start_again(argv);
    atexit(at_exit);
    if (has("traps")) feenableexcept(FE_ALL_EXCEPT);
    if (has("rounding")) fesetround(FE_UPWARD);
    if (has("daemon"))
        for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
    if (has("reused-stderr")) {
        close(STDERR_FILENO);
        /* Its first number is not kept: it varies if another thread is opening a file just then. */
        int data = open("data", O_WRONLY | O_CREAT, 0600);
        note("data file", dup2(data, STDERR_FILENO));
        if (data != STDERR_FILENO) close(data);
    }

    pid_t child = -1, bare_child = -1;
    {
        ROCPROF_SCOPE("around");
        work_on_two_threads();
        /* This runs no fork handler. The child has no profile, and must not disturb its parent's. */
        if (has("bare-fork")) bare_child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
        if (bare_child == 0) work();
        if (bare_child > 0) wait_for(bare_child);
        if (bare_child != 0 && has("fork")) child = fork();
    }
    if (bare_child == 0) _exit(0);
    if (child == 0) work_on_two_threads();
    if (child > 0) wait_for(child);

    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    note("most of the memory", mmap(NULL, 200 * MEGABYTE, PROT_READ, flags, -1, 0) != MAP_FAILED);
    /* These two endings need memory of their own. */
    if (has("memory-limit") && has("greedy") && !has("thread-exit") && !has("pthread_exit"))
        use_up_memory();
    note("printed", write(STDOUT_FILENO, "output\n", 7));
    end();
    return 0;
}
