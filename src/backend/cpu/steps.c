// Ranges are over examples, but for `differs`, where they are over rows.
#include "backend/cpu/mask.h"
#include "backend/cpu/shared.h"
#include "op/mask.h"

#include <string.h>

static void hold_steps(int32_t *map, const float *mask, int64_t time, bool backward) {
    int32_t latest = -1;
    for (int64_t i = 0; i < time; i++) {
        int64_t t = backward ? time - 1 - i : i;
        if (mask[t] != 0) latest = (int32_t)t;
        map[t] = latest;
    }
}

static void map_example(int32_t *map, int64_t new_time, const frl_steps_attributes *steps,
                        const float *mask, int64_t time) {
    int64_t length = frl_real_rows((frl_row_mask){mask, 1}, time);
    for (int64_t t = 0; t < new_time; t++) map[t] = -1;
    if (length == 0) return;
    if (steps->kind == FRL_STEPS_HELD || steps->kind == FRL_STEPS_HELD_BACK) {
        hold_steps(map, mask, time, steps->kind == FRL_STEPS_HELD_BACK);
        return;
    }
    if (steps->kind == FRL_STEPS_WINDOWS) {
        for (int64_t t = frl_window_count(&steps->window, 0, length) - 1; t >= 0; t--)
            map[t] = (int32_t)t;
        return;
    }
    int64_t first = steps->kind == FRL_STEPS_PADDED ? frl_window_before(&steps->window, 0, length)
                                                    : new_time - length;
    for (int64_t t = 0, rank = 0, opposite = time; t < time; t++) {
        if (mask[t] == 0) continue;
        if (steps->kind == FRL_STEPS_RANKS) {
            map[t] = (int32_t)rank;
        } else if (steps->kind == FRL_STEPS_EXTENDED) {
            map[t] = (int32_t)t;
        } else if (steps->kind == FRL_STEPS_REVERSED) {
            do opposite--;
            while (mask[opposite] == 0);
            map[t] = (int32_t)opposite;
        } else if (first + rank >= 0) {
            map[first + rank] = (int32_t)t;
        }
        rank++;
    }
}

static void map_range(const frl_call *call, int64_t first, int64_t end) {
    int64_t time = frl_tensor_channels(call->inputs[0]),
            new_time = frl_tensor_channels(call->outputs[0]);
    int32_t *map = call->outputs[1]->data;
    for (int64_t example = first; example < end; example++)
        map_example(map + example * new_time, new_time, call->attributes,
                    frl_input(call, 0) + example * time, time);
    for (int64_t i = first * new_time; i < end * new_time; i++)
        frl_output(call, 0)[i] = map[i] >= 0 ? 1 : 0;
}

static void take_range(const frl_call *call, int64_t first, int64_t end) {
    frl_folded x = frl_fold(&call->inputs[0]->shape, 1, 2);
    const int32_t *map = call->inputs[1]->data;
    int64_t new_time = frl_tensor_channels(call->inputs[1]);
    size_t step_bytes = (size_t)x.inner * sizeof(float);
    for (int64_t i = first * new_time; i < end * new_time; i++) {
        float *to = frl_output(call, 0) + i * x.inner;
        if (map[i] < 0) {
            memset(to, 0, step_bytes);
        } else {
            memcpy(to, frl_input(call, 0) + (i / new_time * x.middle + map[i]) * x.inner,
                   step_bytes);
        }
    }
}

static void put_range(const frl_call *call, int64_t first, int64_t end) {
    frl_folded x = frl_fold(&call->inputs[0]->shape, 1, 2);
    const int32_t *map = call->inputs[1]->data;
    int64_t new_time = frl_tensor_channels(call->inputs[1]);
    size_t step_bytes = (size_t)x.inner * sizeof(float);
    float *dx = frl_output(call, 0);
    memset(dx + first * x.middle * x.inner, 0, (size_t)((end - first) * x.middle) * step_bytes);
    for (int64_t i = first * new_time; i < end * new_time; i++) {
        if (map[i] < 0) continue;
        float *restrict to = dx + (i / new_time * x.middle + map[i]) * x.inner;
        const float *restrict from = frl_input(call, 2) + i * x.inner;
        for (int64_t j = 0; j < x.inner; j++) to[j] += from[j];
    }
}

static void differs_range(const frl_call *call, int64_t first, int64_t end) {
    const frl_tensor *x = call->inputs[0];
    double value = ((const frl_differs_attributes *)call->attributes)->value;
    if (x->dtype == FERRULE_FLOAT32) value = (float)value;
    for (int64_t row = first, channels = frl_tensor_channels(x); row < end; row++) {
        int64_t i = 0;
        while (i < channels && frl_get(x, row * channels + i) == value) i++;
        frl_output(call, 0)[row] = i < channels ? 1 : 0;
    }
}

static void for_examples(const frl_call *call, frl_range_function *run) {
    frl_folded y = frl_fold(&call->outputs[0]->shape, 0, 1);
    frl_for_ranges(call, y.middle, y.inner, run);
}

static void step_map(const frl_call *call) {
    for_examples(call, map_range);
}

static void take_steps(const frl_call *call) {
    for_examples(call, take_range);
}

static void put_steps(const frl_call *call) {
    for_examples(call, put_range);
}

static void differs(const frl_call *call) {
    frl_for_ranges(call, frl_tensor_count(call->outputs[0]), 4, differs_range);
}

const frl_kernel frl_step_kernels[] = {{&frl_op_step_map, step_map},
                                       {&frl_op_take_steps, take_steps},
                                       {&frl_op_put_steps, put_steps},
                                       {&frl_op_differs, differs},
                                       {0}};
