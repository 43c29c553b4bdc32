/* rocprof: mark regions of a program, and learn which GPU work each one caused.
 *
 * For C99 and C++11 onwards. Link with -lrocprof. Defining ROCPROF_DISABLE compiles everything out,
 * and leaves nothing to link.
 *
 *     void step(void) {
 *         ROCPROF_SCOPE("step");
 *         ...launch kernels...
 *     }
 *
 * Run the program with ROCPROF_RS_OUTPUT=run.rocprof, or call rocprof_start().
 *
 * Any thread may call any function, but not a signal handler. Markers never fail: a null pointer or
 * a pop without a push is ignored, and counted in the profile. Texts are UTF-8, and are copied.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef ROCPROF_H
#define ROCPROF_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
#include <initializer_list>
#define ROCPROF_NULL_ nullptr
extern "C" {
#else
#define ROCPROF_NULL_ NULL
#endif

/* Spares a call into the shared library one jump. */
#ifdef __has_attribute
#if __has_attribute(noplt)
#define ROCPROF_HOT_ __attribute__((noplt))
#endif
#endif
#ifndef ROCPROF_HOT_
#define ROCPROF_HOT_
#endif

/* Types ------------------------------------------------------------------------------------- */

/* What the functions that can fail return. Later versions may add errors. */
enum {
    ROCPROF_OK = 0,
    ROCPROF_ERROR_INVALID_OPTION = 1,
    ROCPROF_ERROR_ALREADY_RUNNING = 2,
    ROCPROF_ERROR_NOT_RUNNING = 3,
    ROCPROF_ERROR_OUTPUT = 4,
    ROCPROF_ERROR_PROFILE = 5, /* The capture could not be read or exported. */
    ROCPROF_ERROR_GPU = 6,
    ROCPROF_ERROR_COLLECTOR = 7,
    ROCPROF_ERROR_UNSUPPORTED = 8,
    ROCPROF_ERROR_INTERNAL = -1
};

/* Begin with ROCPROF_OPTIONS_INIT, and set what you need. Later versions may append fields. */
typedef struct rocprof_options {
    size_t size;
    /* Where the capture goes. NULL gives %tag%-%pid%.rocprof. */
    const char *output;
    /* Any other options, as "name=value", such as "export=perfetto". The list ends in NULL. */
    const char *const *settings;
} rocprof_options;

#define ROCPROF_OPTIONS_INIT {sizeof(rocprof_options), ROCPROF_NULL_, ROCPROF_NULL_}

/* A named value. Make one with rocprof_int() and its like, below. */
typedef struct rocprof_argument {
    const char *name;
    const char *text;
    uint64_t bits;
    uint8_t kind;
} rocprof_argument;

/* A place in the source. The ROCPROF_SCOPE macros make one. */
typedef struct rocprof_site {
    const char *name;
    const char *file;
    uint32_t line;
    uint32_t kind;
    void *state;
} rocprof_site;

/* An open scope, which its own thread ends. 0 stands for one that is not recorded. */
typedef uint64_t rocprof_scope;

/* An open range, which any thread can end. */
typedef struct rocprof_range {
    uint64_t state[4];
} rocprof_range;

/* A region and those around it, which can go to another thread. */
typedef struct rocprof_context rocprof_context;

/* Functions --------------------------------------------------------------------------------- */

#ifndef ROCPROF_DISABLE

/* Starts a profile. It runs until rocprof_finish(), or the process's exit. `options` may be NULL. */
int rocprof_start(const rocprof_options *options);

/* These act on the running profile, however it was started. */
int rocprof_finish(void);
int rocprof_flush(void); /* Returns once everything recorded so far is in the file. */
int rocprof_save(void);  /* Has a flight recorder write what it holds. */

/* The running profile's histograms and losses, as Prometheus text, or NULL after a failure. The text
 * lasts until this thread calls it again, or ends. */
const char *rocprof_metrics(void);

/* These do nothing without a profile. */
void rocprof_pause(void);
void rocprof_resume(void);
void rocprof_step(void); /* Ends a step of the "schedule" option. */

/* Why this thread's last failed call failed, or "". The text lasts until its next one fails. */
const char *rocprof_last_error(void);

/* Registers with AMD's rocprofiler-sdk. See ROCPROF_REGISTER_AT_STARTUP. */
void rocprof_register(void);

/* Whether markers are being recorded. */
int rocprof_is_recording(void);

/* Open a region on this thread, and close the last one that was pushed there. */
void rocprof_push(const char *name);
void rocprof_push_with(const char *name, const rocprof_argument *arguments, size_t count);
void rocprof_pop(void);

/* Record a named moment. */
void rocprof_mark(const char *name);
void rocprof_mark_with(const char *name, const rocprof_argument *arguments, size_t count);

/* Adds a point to a named series. */
void rocprof_plot(const char *name, double value);

/* Time something that ends on another thread. No thread is in a range, so it has no kernels. */
rocprof_range rocprof_range_begin(const char *name, const rocprof_argument *arguments, size_t count);
void rocprof_range_end(rocprof_range range);

/* While a thread is in a context, its launches belong to the region that the context was taken in.
 * rocprof_scope_end() leaves it. */
rocprof_context *rocprof_context_current(void);
rocprof_scope rocprof_context_enter(const rocprof_context *context);
void rocprof_context_free(rocprof_context *context);

/* What the ROCPROF_SCOPE macros call. */
ROCPROF_HOT_ rocprof_scope rocprof_scope_begin(rocprof_site *site, const rocprof_argument *arguments,
                                               size_t count);
rocprof_scope rocprof_scope_begin_named(const char *name);
ROCPROF_HOT_ void rocprof_scope_end(rocprof_scope scope);

#else

#define ROCPROF_NOTHING_ static inline __attribute__((unused))
#define ROCPROF_UNUSED_ __attribute__((unused))
#define ROCPROF_NAME_ const char *name ROCPROF_UNUSED_
#define ROCPROF_ARGUMENTS_ const rocprof_argument *first ROCPROF_UNUSED_, size_t count ROCPROF_UNUSED_

ROCPROF_NOTHING_ int rocprof_start(const rocprof_options *options ROCPROF_UNUSED_) { return 0; }
ROCPROF_NOTHING_ int rocprof_finish(void) { return 0; }
ROCPROF_NOTHING_ int rocprof_flush(void) { return 0; }
ROCPROF_NOTHING_ int rocprof_save(void) { return 0; }
ROCPROF_NOTHING_ const char *rocprof_metrics(void) { return ""; }
ROCPROF_NOTHING_ void rocprof_pause(void) {}
ROCPROF_NOTHING_ void rocprof_resume(void) {}
ROCPROF_NOTHING_ void rocprof_step(void) {}
ROCPROF_NOTHING_ const char *rocprof_last_error(void) { return ""; }
ROCPROF_NOTHING_ void rocprof_register(void) {}
ROCPROF_NOTHING_ int rocprof_is_recording(void) { return 0; }
ROCPROF_NOTHING_ void rocprof_push(ROCPROF_NAME_) {}
ROCPROF_NOTHING_ void rocprof_push_with(ROCPROF_NAME_, ROCPROF_ARGUMENTS_) {}
ROCPROF_NOTHING_ void rocprof_pop(void) {}
ROCPROF_NOTHING_ void rocprof_mark(ROCPROF_NAME_) {}
ROCPROF_NOTHING_ void rocprof_mark_with(ROCPROF_NAME_, ROCPROF_ARGUMENTS_) {}
ROCPROF_NOTHING_ void rocprof_plot(ROCPROF_NAME_, double value ROCPROF_UNUSED_) {}
ROCPROF_NOTHING_ rocprof_range rocprof_range_begin(ROCPROF_NAME_, ROCPROF_ARGUMENTS_) {
    rocprof_range none = {{0, 0, 0, 0}};
    return none;
}
ROCPROF_NOTHING_ void rocprof_range_end(rocprof_range range ROCPROF_UNUSED_) {}
ROCPROF_NOTHING_ rocprof_context *rocprof_context_current(void) { return ROCPROF_NULL_; }
ROCPROF_NOTHING_ rocprof_scope rocprof_context_enter(const rocprof_context *it ROCPROF_UNUSED_) {
    return 0;
}
ROCPROF_NOTHING_ void rocprof_context_free(rocprof_context *context ROCPROF_UNUSED_) {}
ROCPROF_NOTHING_ rocprof_scope rocprof_scope_begin(rocprof_site *site ROCPROF_UNUSED_,
                                                   ROCPROF_ARGUMENTS_) {
    return 0;
}
ROCPROF_NOTHING_ rocprof_scope rocprof_scope_begin_named(ROCPROF_NAME_) { return 0; }
ROCPROF_NOTHING_ void rocprof_scope_end(rocprof_scope scope ROCPROF_UNUSED_) {}

#endif

/* Arguments --------------------------------------------------------------------------------- */

#define ROCPROF_INLINE_ static inline __attribute__((unused))

ROCPROF_INLINE_ rocprof_argument rocprof_text(const char *name, const char *value) {
    rocprof_argument argument = {name, value, 0, 0};
    return argument;
}

ROCPROF_INLINE_ rocprof_argument rocprof_bool(const char *name, int value) {
    rocprof_argument argument = {name, ROCPROF_NULL_, value ? 1u : 0u, 1};
    return argument;
}

ROCPROF_INLINE_ rocprof_argument rocprof_int(const char *name, int64_t value) {
    rocprof_argument argument = {name, ROCPROF_NULL_, 0, 2};
    memcpy(&argument.bits, &value, sizeof value);
    return argument;
}

ROCPROF_INLINE_ rocprof_argument rocprof_uint(const char *name, uint64_t value) {
    rocprof_argument argument = {name, ROCPROF_NULL_, value, 3};
    return argument;
}

ROCPROF_INLINE_ rocprof_argument rocprof_float(const char *name, double value) {
    rocprof_argument argument = {name, ROCPROF_NULL_, 0, 4};
    memcpy(&argument.bits, &value, sizeof value);
    return argument;
}

#ifdef __cplusplus
} /* extern "C" */
#endif

/* Scopes ------------------------------------------------------------------------------------
 *
 * Each opens a region that lasts to the end of the enclosing block.
 *
 *     ROCPROF_SCOPE("load");                        The name is a constant, or __func__.
 *     ROCPROF_SCOPE_NAMED(layer->name);             The name is made at run time.
 *     ROCPROF_SCOPE_WITH("load", rocprof_int("batch", batch), rocprof_text("file", path));
 *     ROCPROF_KERNEL("gemm");                       Its kernels are shown under this name.
 *     ROCPROF_KERNEL_WITH("gemm", rocprof_uint("flops", 2 * m * n * k));         Also "bytes".
 *
 * The arguments are evaluated only while recording. In device code a scope is nothing.
 */
#define ROCPROF_SCOPE(name) ROCPROF_AT_(ROCPROF_UNIQUE_, name, 0)
#define ROCPROF_SCOPE_NAMED(name) ROCPROF_NAMED_(ROCPROF_UNIQUE_, name)
#define ROCPROF_SCOPE_WITH(name, ...) ROCPROF_WITH_(ROCPROF_UNIQUE_, name, 0, __VA_ARGS__)
#define ROCPROF_KERNEL(name) ROCPROF_AT_(ROCPROF_UNIQUE_, name, 2)
#define ROCPROF_KERNEL_WITH(name, ...) ROCPROF_WITH_(ROCPROF_UNIQUE_, name, 2, __VA_ARGS__)

/* Registers with AMD's rocprofiler-sdk as the program loads, so that a profile can start at any
 * later time. Without it, the first profile must start before the first HIP call.
 * Write `ROCPROF_REGISTER_AT_STARTUP;` once, outside any function. */
#define ROCPROF_REGISTER_AT_STARTUP ROCPROF_REGISTER_ struct rocprof_site

/* The rest is how those macros work. ---------------------------------------------------------- */

#define ROCPROF_PASTE_(a, b) a##b
#define ROCPROF_JOIN_(a, b) ROCPROF_PASTE_(a, b)
#define ROCPROF_UNIQUE_ ROCPROF_JOIN_(rocprof_scope_at_, __COUNTER__)

#if defined(ROCPROF_DISABLE) || defined(__HIP_DEVICE_COMPILE__) || defined(__CUDA_ARCH__)

/* Whatever is named in a scope still counts as used. */
#define ROCPROF_AT_(id, name, kind) (void)sizeof(name)
#define ROCPROF_NAMED_(id, name) (void)sizeof(name)
#if !defined(ROCPROF_DISABLE)
#define ROCPROF_WITH_(id, name, kind, ...) (void)sizeof(name)
#elif defined(__cplusplus)
#define ROCPROF_WITH_(id, name, kind, ...) \
    (void)(false && std::initializer_list<rocprof_argument>{__VA_ARGS__}.size())
#else
#define ROCPROF_WITH_(id, name, kind, ...) (void)sizeof((rocprof_argument[]){__VA_ARGS__})
#endif
#define ROCPROF_REGISTER_

#else

#ifdef __cplusplus

class rocprof_guard_ {
  public:
    explicit rocprof_guard_(rocprof_scope scope) noexcept : scope_(scope) {}
    rocprof_guard_(const rocprof_guard_ &) = delete;
    rocprof_guard_ &operator=(const rocprof_guard_ &) = delete;
    ~rocprof_guard_() {
        if (scope_) rocprof_scope_end(scope_);
    }

    static rocprof_scope begin(rocprof_site *site, std::initializer_list<rocprof_argument> list) {
        return rocprof_scope_begin(site, list.begin(), list.size());
    }

  private:
    rocprof_scope scope_;
};

/* Without `constexpr`, a variable's first value would silently name every later region. */
#define ROCPROF_SITE_(id, name, kind)                      \
    constexpr const char *ROCPROF_JOIN_(id, _name) = name; \
    static rocprof_site ROCPROF_JOIN_(id, _site) = {       \
        ROCPROF_JOIN_(id, _name), __FILE__, __LINE__, kind, nullptr}
#define ROCPROF_GUARD_(id, scope) const rocprof_guard_ id(scope)
#define ROCPROF_BEGIN_(site, ...) rocprof_guard_::begin(site, {__VA_ARGS__})

#else

ROCPROF_INLINE_ void rocprof_guard_(const rocprof_scope *scope) {
    if (*scope) rocprof_scope_end(*scope);
}

#define ROCPROF_SITE_(id, name, kind) \
    static rocprof_site ROCPROF_JOIN_(id, _site) = {name, __FILE__, __LINE__, kind, NULL}
#define ROCPROF_GUARD_(id, scope) \
    const rocprof_scope id __attribute__((cleanup(rocprof_guard_), unused)) = scope
#define ROCPROF_BEGIN_(site, ...)                                 \
    rocprof_scope_begin(site, (rocprof_argument[]){__VA_ARGS__}, \
                        sizeof((rocprof_argument[]){__VA_ARGS__}) / sizeof(rocprof_argument))

#endif

#define ROCPROF_AT_(id, name, kind) \
    ROCPROF_SITE_(id, name, kind);  \
    ROCPROF_GUARD_(id, rocprof_scope_begin(&ROCPROF_JOIN_(id, _site), ROCPROF_NULL_, 0))
#define ROCPROF_NAMED_(id, name) \
    ROCPROF_GUARD_(id, rocprof_is_recording() ? rocprof_scope_begin_named(name) : 0)
#define ROCPROF_WITH_(id, name, kind, ...) \
    ROCPROF_SITE_(id, name, kind);         \
    ROCPROF_GUARD_(                        \
        id, rocprof_is_recording() ? ROCPROF_BEGIN_(&ROCPROF_JOIN_(id, _site), __VA_ARGS__) : 0)
#define ROCPROF_REGISTER_ \
    __attribute__((constructor(250))) static void rocprof_register_(void) { rocprof_register(); }

#endif

#endif
