#include "backend/reference/reference.h"

#include "op/mask.h"

void frl_reference_select(const frl_operands *operands) {
    const double *x = operands->in[0], *padding = operands->call->attributes;
    for (int64_t i = 0, count = frl_shape_count(frl_output_shape(operands)); i < count; i++)
        operands->out[0][i] = frl_is_real(operands, 1, i, count) ? x[i] : *padding;
}

void frl_reference_differs(const frl_operands *operands) {
    const frl_differs_attributes *differs = operands->call->attributes;
    // The value as x would hold it.
    double value = operands->call->inputs[0]->dtype == FERRULE_FLOAT32 ? (float)differs->value
                                                                       : differs->value;
    int64_t channels = frl_shape_channels(frl_input_shape(operands, 0));
    for (int64_t i = 0, count = frl_shape_count(frl_input_shape(operands, 0)); i < count; i++)
        if (operands->in[0][i] != value) operands->out[0][i / channels] = 1;
}

// The position of real step number `rank`, or -1 if there is no such step.
static int64_t find_real(const double *mask, int64_t time, int64_t rank) {
    for (int64_t t = 0; t < time; t++)
        if (mask[t] != 0 && rank-- == 0) return t;
    return -1;
}

static int64_t count_real(const double *mask, int64_t end) {
    int64_t count = 0;
    for (int64_t t = 0; t < end; t++) count += mask[t] != 0;
    return count;
}

static int64_t source_of(const frl_steps_attributes *steps, const double *mask, int64_t time,
                         int64_t t) {
    int64_t length = count_real(mask, time);
    switch (steps->kind) {
    case FRL_STEPS_PADDED:
        return find_real(mask, time, t - frl_window_before(&steps->window, 0, length));
    case FRL_STEPS_WINDOWS:
        return length && t < frl_window_count(&steps->window, 0, length) ? t : -1;
    case FRL_STEPS_RANKS: return mask[t] != 0 ? count_real(mask, t) : -1;
    case FRL_STEPS_REVERSED:
        return mask[t] != 0 ? find_real(mask, time, length - 1 - count_real(mask, t)) : -1;
    case FRL_STEPS_EXTENDED: return t < time && mask[t] != 0 ? t : -1;
    case FRL_STEPS_LAST: return find_real(mask, time, length - steps->count + t);
    case FRL_STEPS_HELD: return find_real(mask, time, count_real(mask, t + 1) - 1);
    case FRL_STEPS_HELD_BACK: return find_real(mask, time, count_real(mask, t));
    }
    return -1;
}

void frl_reference_step_map(const frl_operands *operands) {
    int64_t time = frl_input_shape(operands, 0)->sizes[1];
    int64_t new_time = frl_output_shape(operands)->sizes[1];
    for (int64_t i = 0, count = frl_shape_count(frl_output_shape(operands)); i < count; i++) {
        int64_t source = source_of(operands->call->attributes,
                                   operands->in[0] + i / new_time * time, time, i % new_time);
        operands->out[0][i] = source >= 0;
        operands->out[1][i] = (double)source;
    }
}

// The element of x that element i of the new sequence takes, or -1.
static int64_t taken(const frl_operands *operands, int64_t i) {
    frl_folded x = frl_fold(frl_input_shape(operands, 0), 1, 2);
    int64_t step = i / x.inner, source = (int64_t)operands->in[1][step];
    if (source < 0) return -1;
    return (step / frl_input_shape(operands, 1)->sizes[1] * x.middle + source) * x.inner +
           i % x.inner;
}

void frl_reference_take_steps(const frl_operands *operands) {
    for (int64_t i = 0, count = frl_shape_count(frl_output_shape(operands)); i < count; i++)
        if (taken(operands, i) >= 0) operands->out[0][i] = operands->in[0][taken(operands, i)];
}

void frl_reference_put_steps(const frl_operands *operands) {
    for (int64_t i = 0, count = frl_shape_count(frl_input_shape(operands, 2)); i < count; i++)
        if (taken(operands, i) >= 0) operands->out[0][taken(operands, i)] += operands->in[2][i];
}
