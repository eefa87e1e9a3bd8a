// What a back end is: a table of kernels, each of which runs one op.
#ifndef FRL_BACKEND_BACKEND_H
#define FRL_BACKEND_BACKEND_H

#include "op/ops.h"

typedef struct frl_kernel frl_kernel;

// One node, ready to run. Absent operands are NULL.
typedef struct {
    const frl_kernel *kernel;
    const void *attributes;
    const frl_tensor *inputs[FRL_MAX_INPUTS], *outputs[FRL_MAX_OUTPUTS];
    bool relu;
    int threads;    // The most workers that `pool` may have.
    frl_pool *pool; // NULL when the caller works alone.
    void *scratch;
} frl_call;

// A kernel cannot fail and does not allocate. Its result depends on its operands alone, never on
// how many threads share the work.
struct frl_kernel {
    const frl_op *op;
    void (*run)(const frl_call *call);

    // Reads only shapes, and does not grow when the batch shrinks. NULL if there is no scratch.
    int64_t (*scratch_bytes)(const frl_call *call);
};

typedef struct {
    const char *name, *isa;

    // Chooses by op, attributes and element types. NULL leaves the op to the next back end.
    const frl_kernel *(*find)(const frl_op *op, const frl_call *call);
} frl_backend;

// Back ends in order of preference, then NULL. The last one runs every op.
typedef struct {
    const frl_backend *list[3];
} frl_backends;

// The kernel that calls a program's own, or NULL if the op is not foreign.
const frl_kernel *frl_foreign_kernel(const frl_op *op);

ferrule_status frl_backends_select(frl_backends *out, const ferrule_context *context);

#endif
