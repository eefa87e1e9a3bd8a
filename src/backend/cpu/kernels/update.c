#include "backend/cpu/kernels/update.h"

#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/mask.h"

frl_updater frl_updater_of(const frl_call *call) {
    const real *rates = frl_input(call, FRL_UPDATE_RATES);
    return (frl_updater){.rule = *(const frl_update_rule *)call->attributes,
                         .weights = frl_input(call, FRL_UPDATE_WEIGHTS),
                         .first = frl_input(call, FRL_UPDATE_FIRST),
                         .second = frl_input(call, FRL_UPDATE_SECOND),
                         .third = frl_input(call, FRL_UPDATE_THIRD),
                         .size = rates[FRL_RATE_SIZE],
                         .keep = rates[FRL_RATE_KEEP],
                         .gain = rates[FRL_RATE_GAIN],
                         .epsilon = rates[FRL_RATE_EPSILON],
                         .momentum = rates[FRL_RATE_MOMENTUM],
                         .first_share = rates[FRL_RATE_FIRST_SHARE],
                         .second_share = rates[FRL_RATE_SECOND_SHARE],
                         .l2 = rates[FRL_RATE_L2],
                         .l1 = rates[FRL_RATE_L1],
                         .inner = rates[FRL_RATE_INNER]};
}

FRL_INLINE vector move_toward(real *mean, vector value, real share, int64_t count) {
    vector old = vector_load(mean, count);
    vector moved = vector_multiply_add(value - old, vector_all(share), old);
    vector_store(mean, moved, count);
    return moved;
}

FRL_INLINE vector stored(real *to, vector value, int64_t count) {
    vector_store(to, value, count);
    return value;
}

FRL_INLINE vector over_root(const frl_updater *with, vector x, vector square) {
    return x / (vector_square_root(square) + with->epsilon);
}

FRL_INLINE vector gather_speed(const frl_updater *with, int64_t i, vector step, int64_t count) {
    return stored(with->first + i, with->momentum * vector_load(with->first + i, count) + step,
                  count);
}

FRL_INLINE vector adam_direction(frl_update_rule rule, const frl_updater *with, int64_t i, vector g,
                                 int64_t count) {
    vector first = move_toward(with->first + i, g, with->first_share, count);
    if (rule == FRL_RULE_ADAMAX) {
        vector faded = vector_load(with->second + i, count) * (1 - with->second_share);
        vector largest = vector_at_least(faded, vector_at_least(g, -g) + with->inner);
        return first / (stored(with->second + i, largest, count) + with->epsilon);
    }
    vector spread = rule == FRL_RULE_BELIEF ? g - first : g;
    vector second = move_toward(with->second + i, spread * spread, with->second_share, count);
    if (rule == FRL_RULE_BELIEF) second = stored(with->second + i, second + with->inner, count);
    if (rule == FRL_RULE_AMSGRAD)
        second = stored(with->third + i,
                        vector_at_least(second, vector_load(with->third + i, count)), count);
    if (rule == FRL_RULE_NADAM) first = with->momentum * first + with->gain * g;
    return over_root(with, first, second);
}

FRL_INLINE vector rmsprop_direction(const frl_updater *with, int64_t i, vector g, int64_t count) {
    vector variance = move_toward(with->second + i, g * g, with->second_share, count);
    if (with->third) {
        vector mean = move_toward(with->third + i, g, with->second_share, count);
        variance = vector_at_least(variance - mean * mean, vector_all(0));
    }
    vector step = over_root(with, with->gain * g, variance + with->inner);
    return with->first ? gather_speed(with, i, step, count) : step;
}

FRL_INLINE vector adadelta_direction(const frl_updater *with, int64_t i, vector g, int64_t count) {
    vector second = move_toward(with->second + i, g * g, with->second_share, count);
    vector step = g * vector_square_root(vector_load(with->first + i, count) + with->inner) /
                  vector_square_root(second + with->inner);
    move_toward(with->first + i, step * step, with->second_share, count);
    return step;
}

FRL_INLINE vector direction(frl_update_rule rule, const frl_updater *with, int64_t i, vector g,
                            int64_t count) {
    switch (rule) {
    case FRL_RULE_PLAIN: return with->gain * g;
    case FRL_RULE_MOMENTUM: return gather_speed(with, i, with->gain * g, count);
    case FRL_RULE_NESTEROV:
        return with->momentum * gather_speed(with, i, with->gain * g, count) + with->gain * g;
    case FRL_RULE_ADAGRAD: {
        vector sum = stored(with->second + i, vector_load(with->second + i, count) + g * g, count);
        return over_root(with, g, sum + with->inner);
    }
    case FRL_RULE_RMSPROP: return rmsprop_direction(with, i, g, count);
    case FRL_RULE_ADADELTA: return adadelta_direction(with, i, g, count);
    default: return adam_direction(rule, with, i, g, count);
    }
}

FRL_INLINE void update_run(frl_update_rule rule, const frl_updater *with, int64_t first,
                           const real *gradient, int64_t length) {
    for (int64_t i = first, count = length; count > 0; i += LANES, count -= LANES) {
        vector weights = vector_load(with->weights + i, count);
        vector g = vector_multiply_add(vector_all(with->l2), weights,
                                       vector_load(gradient + i - first, count));
        if (with->l1 != 0)
            g += vector_keep(weights > 0, vector_all(with->l1)) -
                 vector_keep(weights < 0, vector_all(with->l1));
        weights = vector_multiply_add(vector_all(-with->size), direction(rule, with, i, g, count),
                                      with->keep * weights);
        vector_store(with->weights + i, weights, count);
    }
}

void frl_update_block(const frl_updater *updater, int64_t offset, int64_t stride,
                      const real *gradient, int64_t gradient_stride, int64_t rows,
                      int64_t columns) {
    const frl_updater with = *updater; // A copy, which the stores cannot be thought to change.
    for (int64_t row = 0; row < rows; row++, offset += stride, gradient += gradient_stride) {
        if (with.rule == FRL_RULE_ADAM) { // The commonest gets a loop of its own.
            update_run(FRL_RULE_ADAM, &with, offset, gradient, columns);
        } else {
            update_run(with.rule, &with, offset, gradient, columns);
        }
    }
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
