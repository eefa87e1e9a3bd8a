#include "backend/cpu/kernels/functions.h"
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/random.h"
#include "op/mask.h"

FRL_INLINE vector combine(frl_binary_function function, vector a, vector b) {
    switch (function) {
    case FRL_ADD: return a + b;
    case FRL_SUBTRACT: return a - b;
    case FRL_MULTIPLY: return a * b;
    case FRL_DIVIDE: return a / b;
    case FRL_LARGER: return vector_maximum(a, b);
    case FRL_SMALLER: return -vector_maximum(-a, -b);
    case FRL_GREATER: return vector_keep(a > b, vector_all(1));
    case FRL_KEEP: return vector_keep(b != 0, a);
    case FRL_RATIO: return vector_keep(b != 0, a / b);
    // Not softplus(a) - a * b, which loses a small loss between two large terms.
    case FRL_SIGMOID_CROSS_ENTROPY:
        return vector_softplus(vector_negative_magnitude(a)) + (vector_relu(a) - a * b);
    }
    return a;
}

// An operand along the last axes of the result, where it either advances or stays.
typedef struct {
    int64_t strides[FERRULE_MAX_RANK];
    bool advances;
} broadcast;

static bool continues_run(const broadcast *operand, int axis, int64_t run) {
    return operand->strides[axis] == (operand->advances ? run : 0);
}

FRL_INLINE vector load_operand(const float *from, bool advances, int64_t i, int64_t count) {
    return advances ? vector_load(from + i, count - i) : vector_all(*from);
}

static void binary_range(const frl_call *call, int64_t first, int64_t end) {
    const frl_binary_function function =
        ((const frl_binary_attributes *)call->attributes)->function;
    const ferrule_shape *shape = &call->outputs[0]->shape;
    broadcast left = {0}, right = {0};
    frl_shape_broadcast_strides(left.strides, &call->inputs[0]->shape, shape->rank);
    frl_shape_broadcast_strides(right.strides, &call->inputs[1]->shape, shape->rank);
    int outer_axes = shape->rank;
    int64_t run = 1;
    for (; outer_axes > 0; run *= shape->sizes[--outer_axes]) {
        int axis = outer_axes - 1;
        if (run == 1) {
            left.advances = left.strides[axis] != 0;
            right.advances = right.strides[axis] != 0;
        } else if (shape->sizes[axis] != 1 &&
                   !(continues_run(&left, axis, run) && continues_run(&right, axis, run))) {
            break;
        }
    }
    for (int64_t count; first < end; first += count) {
        int64_t skipped = first % run, rest = first / run;
        const float *a = frl_input(call, 0) + (left.advances ? skipped : 0);
        const float *b = frl_input(call, 1) + (right.advances ? skipped : 0);
        for (int axis = outer_axes - 1; axis >= 0; rest /= shape->sizes[axis--]) {
            a += rest % shape->sizes[axis] * left.strides[axis];
            b += rest % shape->sizes[axis] * right.strides[axis];
        }
        float *y = frl_output(call, 0) + first;
        count = frl_min(run - skipped, end - first);
        for (int64_t i = 0; i < count; i += LANES)
            vector_store(y + i,
                         combine(function, load_operand(a, left.advances, i, count),
                                 load_operand(b, right.advances, i, count)),
                         count - i);
    }
}

static void affine_range(const frl_call *call, int64_t first, int64_t end) {
    const frl_affine_attributes *affine = call->attributes;
    const float factor = (float)affine->factor, shift = (float)affine->shift;
    const float *x = frl_input(call, 0);
    float *y = frl_output(call, 0);
    for (int64_t i = first; i < end; i += LANES)
        vector_store(y + i, factor * vector_load(x + i, end - i) + shift, end - i);
}

static void fill_range(const frl_call *call, int64_t first, int64_t end) {
    const vector value = vector_all((float)((const frl_fill_attributes *)call->attributes)->value);
    float *y = frl_output(call, 0);
    for (int64_t i = first; i < end; i += LANES) vector_store(y + i, value, end - i);
}

static void select_range(const frl_call *call, int64_t first, int64_t end) {
    const vector padding = vector_all((float)*(const double *)call->attributes);
    const int64_t span = frl_tensor_count(call->inputs[0]) / frl_tensor_count(call->inputs[1]);
    const float *x = frl_input(call, 0), *mask = frl_input(call, 1);
    float *y = frl_output(call, 0);
    if (span == 1) {
        for (int64_t i = first; i < end; i += LANES)
            vector_store(y + i,
                         vector_select(vector_load(mask + i, end - i) != 0,
                                       vector_load(x + i, end - i), padding),
                         end - i);
        return;
    }
    for (int64_t flag = first / span; flag * span < end; flag++) {
        int64_t stop = frl_min((flag + 1) * span, end);
        if (mask[flag] != 0 && x == y) continue;
        for (int64_t i = frl_max(flag * span, first); i < stop; i += LANES)
            vector_store(y + i, mask[flag] != 0 ? vector_load(x + i, stop - i) : padding, stop - i);
    }
}

static void dropout_range(const frl_call *call, int64_t first, int64_t end) {
    const int64_t size = frl_fold(&call->outputs[0]->shape, 0, 1).inner;
    for (int64_t count; first < end; first += count) {
        uint64_t key = frl_dropout_key(call->attributes, call->inputs[1]->data, first / size);
        count = frl_min(size - first % size, end - first);
        frl_row_drop(frl_output(call, 0) + first, frl_input(call, 0) + first, count,
                     call->attributes, key, first % size);
    }
}

static void binary(const frl_call *call) {
    frl_for_ranges(call, frl_tensor_count(call->outputs[0]), 1, binary_range);
}

static void affine(const frl_call *call) {
    frl_for_ranges(call, frl_tensor_count(call->outputs[0]), 1, affine_range);
}

static void fill(const frl_call *call) {
    frl_for_ranges(call, frl_tensor_count(call->outputs[0]), 1, fill_range);
}

static void select_real(const frl_call *call) {
    frl_for_ranges(call, frl_tensor_count(call->outputs[0]), 1, select_range);
}

static void dropout(const frl_call *call) {
    frl_for_ranges(call, frl_tensor_count(call->outputs[0]), 2, dropout_range);
}

const frl_kernel FRL_KERNELS(elementwise)[] = {
    {&frl_op_binary, binary},      {&frl_op_affine, affine},   {&frl_op_fill, fill},
    {&frl_op_select, select_real}, {&frl_op_dropout, dropout}, {0}};
