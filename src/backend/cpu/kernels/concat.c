// Ranges are over the axes before the joined one; each such index spans one run of every part.
#include "backend/cpu/kernels/kernels.h"

static int64_t run_length(const frl_call *call, const frl_tensor *tensor) {
    const frl_concat_attributes *concat = call->attributes;
    return frl_shape_product(&tensor->shape, concat->axis, tensor->shape.rank);
}

static void concat_range(const frl_call *call, int64_t first, int64_t end) {
    int64_t whole = run_length(call, call->outputs[0]), start = 0;
    for (int part = 0; call->inputs[part]; part++) {
        int64_t length = run_length(call, call->inputs[part]);
        for (int64_t i = first; i < end; i++)
            memcpy(frl_output(call, 0) + i * whole + start, frl_input(call, part) + i * length,
                   (size_t)length * sizeof(float));
        start += length;
    }
}

static void part_range(const frl_call *call, int64_t first, int64_t end) {
    const frl_concat_attributes *concat = call->attributes;
    int64_t whole = run_length(call, call->inputs[0]), length = run_length(call, call->outputs[0]);
    const float *from = frl_input(call, 0);
    for (int part = 0; part < concat->part; part++)
        from += run_length(call, call->inputs[1 + part]);
    for (int64_t i = first; i < end; i++)
        memcpy(frl_output(call, 0) + i * length, from + i * whole, (size_t)length * sizeof(float));
}

static void run(const frl_call *call) {
    int64_t length = run_length(call, call->outputs[0]);
    frl_for_ranges(call, frl_tensor_count(call->outputs[0]) / length, length,
                   call->kernel->op == &frl_op_concat ? concat_range : part_range);
}

const frl_kernel FRL_KERNELS(concat)[] = {{&frl_op_concat, run}, {&frl_op_concat_part, run}, {0}};
