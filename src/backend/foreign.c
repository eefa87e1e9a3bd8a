// Runs the kernels that a program has added to its context.
#include "op/foreign.h"
#include "backend/backend.h"

static void run(const frl_call *call) {
    const frl_foreign_attributes *attributes = call->attributes;
    const frl_foreign *foreign = attributes->foreign;
    const frl_tensor *result = call->outputs[0];
    ferrule_shape shapes[FRL_MOST_FOREIGN_OPERANDS];
    const void *operands[FRL_MOST_FOREIGN_OPERANDS];
    for (int i = 0; i < foreign->operands; i++) {
        shapes[i] = call->inputs[i]->shape;
        operands[i] = call->inputs[i]->data;
    }
    bool is_backward = call->kernel->op == &frl_op_foreign_gradient;
    const frl_tensor *const *rest = call->inputs + foreign->operands;
    ferrule_kernel_call arguments = {.dtype = result->dtype,
                                     .count = (size_t)foreign->operands,
                                     .shapes = shapes,
                                     .operands = operands,
                                     .result = result->data,
                                     .result_shape = result->shape,
                                     .result_count = (size_t)frl_tensor_count(result),
                                     .operand = (size_t)attributes->operand,
                                     .output = is_backward ? rest[0]->data : NULL,
                                     .output_gradient = is_backward ? rest[1]->data : NULL};
    frl_clear(result, 0, frl_tensor_count(result));
    (is_backward ? foreign->backward : foreign->forward)(foreign->user, &arguments);
}

const frl_kernel *frl_foreign_kernel(const frl_op *op) {
    static const frl_kernel forward = {&frl_op_foreign, run},
                            backward = {&frl_op_foreign_gradient, run};
    return op == forward.op ? &forward : op == backward.op ? &backward : NULL;
}
