// What a device's module gives the library: memory, one queue of work, and recordings of that work.
// A module is loaded at run time and calls nothing of the library, so this is all that they share,
// with the kernels' arguments in backend/device/arguments.h.
#ifndef FRL_BASE_DRIVER_H
#define FRL_BASE_DRIVER_H

#include "base/error.h"

// The module's own state.
typedef struct frl_queue frl_queue;

typedef struct {
    int number; // Which of the machine's devices.
    bool tf32;
} frl_driver_options;

typedef enum {
    FRL_DEVICE_MEMORY, // The host can neither read nor write it.
    FRL_PINNED_MEMORY, // The host's, in a form that the device copies fast.
} frl_memory_kind;

typedef struct {
    void *values;
    int64_t leading; // Elements from one column to the next.
    int64_t spacing; // And from one matrix of the batch to the next.
    bool transposed;
} frl_blas_matrix;

// c = a b for each matrix of a batch, in the terms of BLAS: column-major, with c of m x n.
typedef struct {
    frl_blas_matrix a, b, c;
    int64_t m, n, k, batch;
    bool is_wide; // float64, rather than float32.
} frl_blas_product;

typedef enum { FRL_FIND_Y, FRL_FIND_X, FRL_FIND_FILTERS } frl_convolution_pass;

// A float32 convolution over depth, height and width, padded alike on both sides. It has no gaps
// between its members, so that two can be compared as bytes.
typedef struct {
    int32_t pass, sums_plainly;
    int32_t batch, groups, inputs, outputs;
    int32_t input[3], output[3], size[3], stride[3], dilation[3], padding[3];
} frl_convolution_form;

// x and y have channels last, and the filters are [outputs, window..., inputs / groups]. Each
// starts on a multiple of 16 bytes. The pass writes one; of those that it reads, y is a gradient.
typedef struct {
    frl_convolution_form form;
    void *x, *filters, *y;
} frl_convolution_work;

// The library makes one call at a time, between `enter` and `leave`. Once anything has failed,
// `failure` says what, and no more work is done.
typedef struct {
    const char *version; // Of the build, which must be the library's.

    // `text` gets the device's name or, with NULL, why there is none.
    frl_queue *(*open)(char text[FRL_MESSAGE_SIZE], const frl_driver_options *options);
    void (*close)(frl_queue *queue);
    void (*enter)(frl_queue *queue);
    void (*leave)(frl_queue *queue);
    const char *(*failure)(frl_queue *queue);

    // Aligned to FRL_ALIGNMENT. NULL for want of memory is no failure. No work may be using a block
    // that is released.
    void *(*allocate)(frl_queue *queue, frl_memory_kind kind, int64_t size_bytes);
    void (*release)(frl_queue *queue, frl_memory_kind kind, void *block);

    // Copies from the host at once, beside whatever the queue is doing, and returns when done.
    void (*send)(frl_queue *queue, void *to, const void *from, int64_t size_bytes);

    // These join the queue, which runs them in order. `fetch` copies to the host.
    void (*fetch)(frl_queue *queue, void *to, const void *from, int64_t size_bytes);
    void (*copy)(frl_queue *queue, void *to, const void *from, int64_t size_bytes);
    void (*launch)(frl_queue *queue, int body, bool is_wide, const void *arguments);
    void (*multiply)(frl_queue *queue, const frl_blas_product *product);
    void (*convolve)(frl_queue *queue, const frl_convolution_work *work);
    void (*wait)(frl_queue *queue);

    // Whether `convolve` takes this form. The answer never changes.
    bool (*convolves)(frl_queue *queue, const frl_convolution_form *form);

    // Between the first two, copies on the device and computations are noted rather than queued.
    // Nothing else may be called but `convolves`. A recording is NULL after a failure.
    void (*begin_recording)(frl_queue *queue);
    void *(*end_recording)(frl_queue *queue);
    void (*replay)(frl_queue *queue, void *recording);
    void (*release_recording)(frl_queue *queue, void *recording);
} frl_driver;

// The one name that a module exports.
FERRULE_API extern const frl_driver ferrule_driver;

#endif
