// What a back end is: a table of kernels, each of which runs one op.
#ifndef FRL_BACKEND_BACKEND_H
#define FRL_BACKEND_BACKEND_H

#include "base/device.h"
#include "op/ops.h"

typedef struct frl_kernel frl_kernel;

// One node, ready to run. Absent operands are NULL.
typedef struct {
    const frl_kernel *kernel;
    const void *attributes;
    const frl_tensor *inputs[FRL_MAX_INPUTS], *outputs[FRL_MAX_OUTPUTS];
    double epsilon; // These two are the tail's.
    bool relu;
    bool sums_plainly; // Winograd's method is ruled out.
    unsigned stored;   // The operands that are weights, or otherwise outlast the run.
    int threads;       // The most workers that `pool` may have.
    frl_pool *pool;    // NULL when the caller works alone.
    void *scratch;
    const void *packed; // What the kernel's `pack` made of the weights, or NULL.

    // For a device's kernel, whose tensors and scratch are on that device too.
    frl_device *device;
    const double *table; // Its copy of the kernel's `table`.
} frl_call;

typedef struct {
    const double *values;
    int64_t count;
} frl_kernel_table;

enum { FRL_MOST_PACKED = 2 };

// A kernel cannot fail and does not allocate. Its result depends on its operands alone, never on
// how many threads share the work.
struct frl_kernel {
    const frl_op *op;
    void (*run)(const frl_call *call);

    // Reads only shapes, and does not grow when the batch shrinks. NULL if there is no scratch.
    int64_t (*scratch_bytes)(const frl_call *call);

    // A kernel that rearranges its weights, which are `packed_operands` from operand 1 on, may have
    // that done once for many runs. No result changes by a bit. The size reads only shapes, may be
    // 0, and differs wherever the form does.
    void (*pack)(const frl_call *call, void *to);
    int64_t (*packed_bytes)(const frl_call *call);
    int packed_operands;

    // The numbers that the attributes point to, if a device needs them.
    frl_kernel_table (*table)(const frl_call *call);
};

// In a second: float32 operations, and bytes read.
typedef struct {
    double operations, bytes;
} frl_peak;

typedef struct {
    const char *name, *isa;

    // Chooses by op, attributes and element types. NULL leaves the op to the next back end.
    const frl_kernel *(*find)(const frl_op *op, const frl_call *call);

    // Times `threads` workers, on aligned zeros of which each has a few thousand bytes or more.
    frl_peak (*measure_peak)(frl_pool *pool, int threads, void *zeros, int64_t size_bytes);

    bool is_on_device;
} frl_backend;

// Back ends in order of preference, then NULL. The last one runs every op.
typedef struct {
    const frl_backend *list[4];
} frl_backends;

// The kernel that calls a program's own, or NULL if the op is not foreign.
const frl_kernel *frl_foreign_kernel(const frl_op *op);

ferrule_status frl_backends_select(frl_backends *out, const ferrule_context *context);

#endif
