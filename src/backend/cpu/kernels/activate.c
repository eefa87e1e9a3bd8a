#include "backend/cpu/kernels/functions.h"
#include "backend/cpu/kernels/kernels.h"

static void activate_range(const frl_call *call, int64_t first, int64_t end) {
    const frl_activation activation = *(const frl_activation *)call->attributes;
    const float *x = frl_input(call, 0);
    float *y = frl_output(call, 0);
    for (int64_t i = first; i < end; i += LANES)
        vector_store(y + i, vector_activate(activation, vector_load(x + i, end - i)), end - i);
}

static void gradient_range(const frl_call *call, int64_t first, int64_t end) {
    const frl_activation activation = *(const frl_activation *)call->attributes;
    const float *dy = frl_input(call, 0), *saved = frl_input(call, 1);
    float *dx = frl_output(call, 0);
    for (int64_t i = first; i < end; i += LANES)
        vector_store(dx + i,
                     vector_activate_gradient(activation, vector_load(dy + i, end - i),
                                              vector_load(saved + i, end - i)),
                     end - i);
}

static void activate(const frl_call *call) {
    frl_for_ranges(call, frl_tensor_count(call->outputs[0]), 1, activate_range);
}

static void activate_gradient(const frl_call *call) {
    frl_for_ranges(call, frl_tensor_count(call->outputs[0]), 1, gradient_range);
}

const frl_kernel FRL_KERNELS(activate)[] = {
    {&frl_op_activate, activate}, {&frl_op_activate_gradient, activate_gradient}, {0}};
