// The kernels that call out of the library: those that a program has added to its context, and the
// sum over ranks.
#include "op/foreign.h"
#include "backend/backend.h"
#include "base/group.h"
#include "op/ranks.h"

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

static void sum_ranks(const frl_call *call) {
    const frl_ranks_attributes *attributes = call->attributes;
    frl_group *group = attributes->group;
    const frl_tensor *result = call->outputs[0];
    int64_t count = frl_tensor_count(result);
    memmove(result->data, call->inputs[0]->data, (size_t)frl_tensor_bytes(result));
    if (!group->is_in_step) return;
    if (group->stands_in && !attributes->is_gradient) frl_clear(result, 0, count);
    frl_group_sum(group, result->data, count, result->dtype);
    if (group->stands_in && attributes->is_gradient) frl_clear(result, 0, count);
}

const frl_kernel *frl_foreign_kernel(const frl_op *op) {
    static const frl_kernel kernels[] = {
        {&frl_op_foreign, run}, {&frl_op_foreign_gradient, run}, {&frl_op_sum_ranks, sum_ranks}};
    for (size_t i = 0; i < FRL_COUNT(kernels); i++)
        if (kernels[i].op == op) return &kernels[i];
    return NULL;
}
