// Ranges are over rows.
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/rows.h"

static void forward_range(const frl_call *call, int64_t first, int64_t end) {
    const int64_t channels = frl_tensor_channels(call->inputs[0]);
    const float epsilon = (float)*(const double *)call->attributes;
    for (int64_t at = first * channels; at < end * channels; at += channels)
        frl_row_standardize(frl_output(call, 0) + at, frl_input(call, 0) + at, channels, epsilon);
}

static void gradient_range(const frl_call *call, int64_t first, int64_t end) {
    const int64_t channels = frl_tensor_channels(call->inputs[0]);
    const float epsilon = (float)*(const double *)call->attributes;
    for (int64_t at = first * channels; at < end * channels; at += channels)
        frl_row_standardize_back(frl_output(call, 0) + at, frl_input(call, 0) + at,
                                 frl_input(call, 1) + at, channels, epsilon);
}

static void run(const frl_call *call) {
    frl_for_ranges(call, frl_tensor_rows(call->inputs[0]), 2 * frl_tensor_channels(call->inputs[0]),
                   call->kernel->op == &frl_op_standardize ? forward_range : gradient_range);
}

const frl_kernel FRL_KERNELS(standardize)[] = {
    {&frl_op_standardize, run}, {&frl_op_standardize_gradient, run}, {0}};
