#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/matrices.h"

// `updater` is the place for one, if the op needs it.
static frl_matrices describe(const frl_call *call, const frl_updater *updater) {
    bool updates = call->kernel->op == &frl_op_product_update;
    const frl_tensor *const *operands = call->inputs + (updates ? FRL_UPDATE_GRADIENT : 0);
    const frl_tensor *result = updates ? call->inputs[FRL_UPDATE_WEIGHTS] : call->outputs[0];
    return (frl_matrices){.form = updates ? FRL_PRODUCT_TRANSPOSED_A
                                          : *(const frl_product_form *)call->attributes,
                          .rows = frl_tensor_rows(result),
                          .columns = frl_tensor_channels(result),
                          .depth = frl_tensor_count(operands[0]) / frl_tensor_rows(result),
                          .a = operands[0]->data,
                          .b = operands[1]->data,
                          .c = result->data,
                          .a_stride = frl_tensor_channels(operands[0]),
                          .b_stride = frl_tensor_channels(operands[1]),
                          .c_stride = frl_tensor_channels(result),
                          .tail = frl_tail_of(call),
                          .updater = updates ? updater : NULL};
}

static int64_t scratch_bytes(const frl_call *call) {
    frl_updater unread = {0};
    frl_matrices matrices = describe(call, &unread);
    return frl_matrices_bytes(&matrices) * call->threads;
}

static void run(const frl_call *call) {
    frl_updater updater = {0};
    frl_matrices matrices = describe(call, &updater);
    if (matrices.updater) updater = frl_updater_of(call);
    frl_multiply_matrices(&matrices, call->pool, call->threads, call->scratch);
}

const frl_kernel FRL_KERNELS(matmul)[] = {
    {&frl_op_matmul, run, scratch_bytes}, {&frl_op_product_update, run, scratch_bytes}, {0}};
