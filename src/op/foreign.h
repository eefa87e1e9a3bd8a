// Ops whose shape rule and kernels belong to the program that uses the library.
#ifndef FRL_OP_FOREIGN_H
#define FRL_OP_FOREIGN_H

#include "op/graph.h"

#include <ferrule/ops.h>

enum { FRL_MOST_FOREIGN_OPERANDS = 8 };

typedef struct {
    frl_extension extension;
    ferrule_shape_function *shape;
    ferrule_kernel_function *forward, *backward;
    void *user;
    int64_t operands;
    bool float64;
} frl_foreign;

typedef struct {
    const frl_foreign *foreign;
    ferrule_shape promised; // What the rule gave when the node was added; later ops rely on it.
    int operand;            // Whose gradient it is.
} frl_foreign_attributes;

extern const frl_op frl_op_foreign;          // (operands...)
extern const frl_op frl_op_foreign_gradient; // (operands..., y, dy)

frl_value frl_apply_foreign(frl_graph *graph, const frl_foreign *foreign,
                            const frl_value *operands);

#endif
