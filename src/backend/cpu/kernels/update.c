#include "backend/cpu/kernels/update.h"

#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/mask.h"

#include <assert.h>

frl_updater frl_updater_of(const frl_call *call) {
    const frl_update_attributes *update = call->attributes;
    const frl_tensor *rates = call->inputs[FRL_UPDATE_RATES];
    return (frl_updater){.rule = update->rule,
                         .weights = call->inputs[FRL_UPDATE_WEIGHTS]->data,
                         .first = frl_input(call, FRL_UPDATE_FIRST),
                         .second = frl_input(call, FRL_UPDATE_SECOND),
                         .size = (real)frl_get(rates, FRL_RATE_SIZE),
                         .keep = (real)frl_get(rates, FRL_RATE_KEEP),
                         .gain = (real)frl_get(rates, FRL_RATE_GAIN),
                         .epsilon = (real)frl_get(rates, FRL_RATE_EPSILON),
                         .l2 = (real)update->l2,
                         .beta1 = (real)update->beta1,
                         .first_share = (real)(1 - update->beta1),
                         .second_share = (real)(1 - update->beta2)};
}

FRL_INLINE vector move_toward(real *mean, vector value, real share, int64_t count) {
    vector old = vector_load(mean, count);
    vector moved = vector_multiply_add(value - old, vector_all(share), old);
    vector_store(mean, moved, count);
    return moved;
}

FRL_INLINE void update_vector(const frl_updater *with, int64_t i, vector gradient, int64_t count) {
    vector weights = vector_load(with->weights + i, count), direction;
    gradient = vector_multiply_add(vector_all(with->l2), weights, gradient);
    if (with->rule == FRL_RULE_ADAM) {
        vector first = move_toward(with->first + i, gradient, with->first_share, count);
        vector second =
            move_toward(with->second + i, gradient * gradient, with->second_share, count);
        direction = first / (vector_square_root(second) + with->epsilon);
    } else if (with->rule == FRL_RULE_PLAIN) {
        direction = with->gain * gradient;
    } else {
        vector first = with->beta1 * vector_load(with->first + i, count) + with->gain * gradient;
        vector_store(with->first + i, first, count);
        direction =
            with->rule == FRL_RULE_NESTEROV ? with->beta1 * first + with->gain * gradient : first;
    }
    weights = vector_multiply_add(vector_all(-with->size), direction, with->keep * weights);
    vector_store(with->weights + i, weights, count);
}

void frl_update_block(const frl_updater *updater, int64_t offset, int64_t stride,
                      const real *gradient, int64_t gradient_stride, int64_t rows,
                      int64_t columns) {
    const frl_updater with = *updater; // A copy, which the stores cannot be thought to change.
    assert((with.first || with.rule == FRL_RULE_PLAIN) &&
           (with.second || with.rule != FRL_RULE_ADAM));
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < columns; i += LANES)
            update_vector(&with, offset + row * stride + i,
                          vector_load(gradient + row * gradient_stride + i, columns - i),
                          columns - i);
}

static void update_range(const frl_call *call, int64_t first, int64_t end) {
    frl_updater updater = frl_updater_of(call);
    const real *gradient = frl_input(call, FRL_UPDATE_GRADIENT);
    frl_update_block(&updater, first, 0, gradient + first, 0, 1, end - first);
}

static void update(const frl_call *call) {
    frl_for_ranges(call, frl_tensor_count(call->inputs[0]), 2, update_range);
}

static void track(const frl_call *call) {
    const frl_track_attributes *attributes = call->attributes;
    int64_t rows = frl_tensor_rows(call->inputs[2]);
    rows = frl_real_rows(frl_row_mask_of(call, 3, rows), rows);
    if (rows == 0) return;
    real correction = (real)frl_track_correction(attributes, rows);
    for (int64_t i = 0, count = frl_tensor_count(call->inputs[0]); i < count; i += LANES)
        move_toward(frl_input(call, 0) + i,
                    correction * vector_load(frl_input(call, 1) + i, count - i),
                    (real)(1 - attributes->momentum), count - i);
}

const frl_kernel FRL_KERNELS(update)[] = {{&frl_op_update, update}, {&frl_op_track, track}, {0}};
