// Errors, the context, element types, shapes and reports.
#ifndef FERRULE_CORE_H
#define FERRULE_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define FERRULE_API __attribute__((visibility("default")))
#define FERRULE_FORMAT(position) __attribute__((format(printf, position, (position) + 1)))
#else
#define FERRULE_API
#define FERRULE_FORMAT(position)
#endif

#ifdef __cplusplus
extern "C" {
#endif

/// The library's version, such as "0.1.0".
FERRULE_API const char *ferrule_version(void);

/// Zero is success. Later releases may add kinds of failure.
typedef enum ferrule_status {
    FERRULE_OK = 0,
    FERRULE_E_MEMORY = 1,  ///< The allocator refused, or a size is too large to ask for.
    FERRULE_E_USAGE = 2,   ///< A wrong argument, or a call at the wrong time.
    FERRULE_E_OPTION = 3,  ///< An unknown option or layer type, or a bad value for one.
    FERRULE_E_SHAPE = 4,   ///< Shapes that do not fit together.
    FERRULE_E_DATA = 5,    ///< A bad cell, label or array.
    FERRULE_E_FORMAT = 6,  ///< A file that is damaged, or is not what it should be.
    FERRULE_E_SYSTEM = 7,  ///< The operating system refused a file or a thread, or a GPU failed.
    FERRULE_E_NUMERIC = 8, ///< Training reached NaN or infinity.
} ferrule_status;

/// The cause of this thread's latest failure and, where there is one, the fix. Never NULL; valid
/// until the thread's next call into the library.
FERRULE_API const char *ferrule_last_error(void);

/// Holds the allocator, the threads and the log. Wherever one is taken, NULL means malloc, one
/// thread and no log. A context must outlive all that is made with it. Threads may share one.
typedef struct ferrule_context ferrule_context;

/// Returns a block aligned as by malloc, or NULL to refuse. Any thread that calls into the library
/// may call it; the library's own threads never do.
typedef void *ferrule_allocate_function(void *user, size_t size_bytes);
typedef void ferrule_release_function(void *user, void *block);

/// Makes a context. Options:
///   threads  How many threads compute; 0 is every processor that the process may use. Default 1.
///   backend  `cpu` (default), or `reference` for the plain loops that define each op.
///   isa      `auto` (default), `baseline`, `avx2`, `avx512` or `neon`. `auto` is the set that the
///            environment variable FERRULE_ISA names, or else the best that the processor has.
///   winograd If true (default), 3 x 3 and 5 x 5 convolutions may use Winograd's method. It is
///            faster, but a result then shares in the rounding, and any NaN, of nearby cells.
///   device   `cpu` (default), `cuda`, `cuda:N` for GPU number N, or the path of the CUDA module.
///            See docs/gpu.md. It fails with FERRULE_E_SYSTEM if there is no such device.
///   tf32     If true, a GPU may round the factors of float32 products to 11 bits. Default false.
///   replay   If true (default), work that a GPU repeats is recorded once, as a CUDA graph.
FERRULE_API ferrule_status ferrule_context_new(ferrule_context **out, const char *options, ...)
    FERRULE_FORMAT(2);

/// As ferrule_context_new, with all memory taken from `allocate`. The exceptions are the brief
/// allocations of the libraries that read and write JSON, images and compressed files, and the
/// memory that a GPU has or copies through.
FERRULE_API ferrule_status ferrule_context_new_with_allocator(ferrule_context **out,
                                                              ferrule_allocate_function *allocate,
                                                              ferrule_release_function *release,
                                                              void *user, const char *options, ...)
    FERRULE_FORMAT(5);

FERRULE_API void ferrule_context_free(ferrule_context *context);

typedef enum ferrule_log_level {
    FERRULE_LOG_NOTE = 0,    ///< What the library chose or assumed.
    FERRULE_LOG_WARNING = 1, ///< Something that the user may want to correct.
} ferrule_log_level;

typedef void ferrule_log_function(void *user, ferrule_log_level level, const char *message);

/// Sends notes and warnings to `log`. Call it before other threads use the context.
FERRULE_API void ferrule_context_set_log(ferrule_context *context, ferrule_log_function *log,
                                         void *user);

/// The type of an array's elements.
typedef enum ferrule_dtype {
    FERRULE_FLOAT32 = 0,
    FERRULE_FLOAT64 = 1,
    FERRULE_INT32 = 2,
    FERRULE_INT64 = 3,
    FERRULE_UINT8 = 4,    ///< As a network's input, bytes are pixels: 0 to 255 is read as 0 to 1.
    FERRULE_FLOAT16 = 5,  ///< IEEE 754 binary16, held in a uint16_t.
    FERRULE_BFLOAT16 = 6, ///< The upper 16 bits of a float32, held in a uint16_t.
} ferrule_dtype;

#define FERRULE_MAX_RANK 8

/// The size of an axis that is not known until there is data.
#define FERRULE_FREE (-1)

/// The sizes of a row-major array. Channels come last.
typedef struct ferrule_shape {
    int rank;
    int64_t sizes[FERRULE_MAX_RANK];
} ferrule_shape;

/// A shape from its sizes: FERRULE_SHAPE(28, 28, 1).
#ifdef __cplusplus
extern "C++" template <typename... Sizes> inline ferrule_shape FERRULE_SHAPE(Sizes... sizes) {
    return ferrule_shape{sizeof...(sizes), {static_cast<int64_t>(sizes)...}};
}
#else
#define FERRULE_SHAPE(...)                                                                         \
    ((ferrule_shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})
#endif

/// A set of named results. Later releases may add names. Threads may read one together.
typedef struct ferrule_report ferrule_report;

/// A number at the top level of the report, or NaN if there is none by that name.
FERRULE_API double ferrule_report_number(const ferrule_report *report, const char *name);

/// The whole report as a JSON object on one line. The report owns the text.
FERRULE_API const char *ferrule_report_json(const ferrule_report *report);

FERRULE_API void ferrule_report_free(ferrule_report *report);

#ifdef __cplusplus
}
#endif

#endif
