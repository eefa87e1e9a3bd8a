// Reductions of the middle of [outer, middle, inner].
#include "backend/cpu/kernels/columns.h"
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/rows.h"

static frl_folded fold(const frl_call *call) {
    const frl_reduce_attributes *reduce = call->attributes;
    return frl_fold(&call->inputs[0]->shape, reduce->first, reduce->end);
}

static frl_reduction reduction(const frl_call *call) {
    return ((const frl_reduce_attributes *)call->attributes)->reduction;
}

static float share(const frl_call *call, frl_folded x) {
    return reduction(call) == FRL_MEAN ? 1 / (float)x.middle : 1;
}

static void sum_block(vector sums[2], const frl_column_sums *job, int64_t first, int64_t end,
                      int64_t column) {
    const float *x = frl_input(job->call, 0) + column;
    vector sum = {0};
    for (int64_t row = first; row < end; row++)
        sum += vector_load(x + row * job->columns, job->columns - column);
    sums[0] = sum;
}

static void sum_range(const frl_call *call, int64_t first, int64_t end) {
    frl_folded x = fold(call);
    float *y = frl_output(call, 0);
    for (int64_t i = first; i < end; i++) {
        if (x.inner == 1) {
            y[i] = frl_row_sum(frl_input(call, 0) + i * x.middle, x.middle);
        } else {
            frl_column_sums sums = {call, x.middle, x.inner, sum_block, {y + i * x.inner}};
            frl_sum_columns_alone(&sums, i * x.middle, (i + 1) * x.middle);
        }
    }
    frl_row_scale(y + first * x.inner, share(call, x), (end - first) * x.inner);
}

static void maximum_range(const frl_call *call, int64_t first, int64_t end) {
    frl_folded x = fold(call);
    for (int64_t outer = first; outer < end; outer++) {
        const float *row = frl_input(call, 0) + outer * x.middle * x.inner;
        float *y = frl_output(call, 0) + outer * x.inner;
        for (int64_t i = 0; i < x.inner; i += LANES) {
            vector largest = vector_load(row + i, x.inner - i);
            for (int64_t k = 1; k < x.middle; k++)
                largest = vector_maximum(largest, vector_load(row + k * x.inner + i, x.inner - i));
            vector_store(y + i, largest, x.inner - i);
        }
    }
}

// With no outer axes to share out, as in a bias's gradient, threads share the middle.
static bool is_sliced(const frl_call *call) {
    const frl_reduce_attributes *reduce = call->attributes;
    return reduce->reduction != FRL_MAXIMUM && reduce->first == 0 && fold(call).inner > 1;
}

static int64_t scratch_bytes(const frl_call *call) {
    frl_folded x = fold(call);
    return is_sliced(call) ? frl_column_sums_bytes(x.middle, x.inner) : 0;
}

static void reduce(const frl_call *call) {
    frl_folded x = fold(call);
    if (is_sliced(call)) {
        frl_column_sums sums = {call, x.middle, x.inner, sum_block, {frl_output(call, 0)}};
        frl_sum_columns(&sums, call->scratch);
        frl_row_scale(frl_output(call, 0), share(call, x), x.inner);
    } else {
        frl_for_ranges(call, x.outer, x.middle * x.inner,
                       reduction(call) == FRL_MAXIMUM ? maximum_range : sum_range);
    }
}

static void spread_range(const frl_call *call, int64_t first, int64_t end) {
    frl_folded x = fold(call);
    const float factor = share(call, x);
    for (int64_t outer = first; outer < end; outer++) {
        const float *dy = frl_input(call, 1) + outer * x.inner;
        float *dx = frl_output(call, 0) + outer * x.middle * x.inner;
        if (x.inner == 1) {
            for (int64_t k = 0; k < x.middle; k += LANES)
                vector_store(dx + k, vector_all(factor * *dy), x.middle - k);
            continue;
        }
        for (int64_t k = 0; k < x.middle; k++)
            for (int64_t i = 0; i < x.inner; i += LANES)
                vector_store(dx + k * x.inner + i, factor * vector_load(dy + i, x.inner - i),
                             x.inner - i);
    }
}

static void maximum_gradient_range(const frl_call *call, int64_t first, int64_t end) {
    frl_folded x = fold(call);
    for (int64_t outer = first; outer < end; outer++) {
        for (int64_t i = 0; i < x.inner; i += LANES) {
            vector dy = vector_load(frl_input(call, 1) + outer * x.inner + i, x.inner - i);
            vector y = vector_load(frl_input(call, 2) + outer * x.inner + i, x.inner - i);
            for (int64_t k = 0; k < x.middle; k++) {
                int64_t at = (outer * x.middle + k) * x.inner + i;
                vector value = vector_load(frl_input(call, 0) + at, x.inner - i);
                vector_store(frl_output(call, 0) + at, vector_claim(&dy, value, y), x.inner - i);
            }
        }
    }
}

static void gradient(const frl_call *call) {
    frl_folded x = fold(call);
    frl_for_ranges(call, x.outer, x.middle * x.inner,
                   reduction(call) == FRL_MAXIMUM ? maximum_gradient_range : spread_range);
}

const frl_kernel FRL_KERNELS(reduce)[] = {{&frl_op_reduce, reduce, scratch_bytes},
                                          {&frl_op_spread, gradient},
                                          {&frl_op_maximum_gradient, gradient},
                                          {0}};
