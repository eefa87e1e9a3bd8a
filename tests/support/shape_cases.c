#include "support/shape_cases.h"

#include "op/arrange.h"
#include "op/math.h"
#include "op/sizes.h"

#include <math.h>

frl_value transpose_case(op_trial *trial) {
    frl_graph *graph = &trial->rig.graph;
    ferrule_shape shape = draw_shape(trial, 1);
    frl_transpose_attributes transpose = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        int other = (int)roll(&trial->rig.dice, 0, axis);
        transpose.order[axis] = transpose.order[other];
        transpose.order[other] = axis;
    }
    frl_value y = frl_apply(graph, &frl_op_transpose, FRL_OPERANDS(rig_input(&trial->rig, shape)),
                            &transpose);
    return frl_insert_axis(graph, y, (int)roll(&trial->rig.dice, 0, shape.rank));
}

frl_value pad_case(op_trial *trial) {
    test_dice *dice = &trial->rig.dice;
    ferrule_shape shape = draw_shape(trial, 1);
    frl_pad_attributes pad = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        if (one_in(dice, 3)) continue;
        int64_t size = axis ? shape.sizes[axis] : 1; // The batch may shrink to that.
        pad.before[axis] = roll(dice, -3, 3);
        pad.after[axis] = frl_max(roll(dice, -3, 3), 1 - size - pad.before[axis]);
    }
    return frl_apply(&trial->rig.graph, &frl_op_pad, FRL_OPERANDS(rig_input(&trial->rig, shape)),
                     &pad);
}

frl_value upsample_case(op_trial *trial) {
    ferrule_shape shape = draw_shape(trial, 2);
    frl_upsample_attributes upsample = {(int)roll(&trial->rig.dice, 1, shape.rank - 1),
                                        roll(&trial->rig.dice, 1, 4), trial->variant};
    return frl_apply(&trial->rig.graph, &frl_op_upsample,
                     FRL_OPERANDS(rig_input(&trial->rig, shape)), &upsample);
}

frl_value unary_case(op_trial *trial) {
    static const double exponents[] = {2, 0.5, -1, -0.5, -0.75, 3, 0};
    frl_graph *graph = &trial->rig.graph;
    frl_unary_function function = (frl_unary_function)trial->variant;
    frl_value x = rig_input(&trial->rig, draw_shape(trial, 1));
    if (function == FRL_CLIP)
        return frl_clip(graph, x, trial->number % 3 ? -1 : -INFINITY,
                        trial->number % 2 ? 0.5 : INFINITY);
    if (function == FRL_LOG || function == FRL_POWER) x = frl_affine(graph, x, 1, 2.5);
    if (function == FRL_POWER)
        return frl_power(graph, x, exponents[(size_t)trial->number % COUNT(exponents)]);
    return frl_unary(graph, function, x);
}

// Regroups x as [1, batch, the rest], and multiplies each example by its number.
frl_value positions_case(op_trial *trial) {
    frl_graph *graph = &trial->rig.graph;
    frl_value x = rig_input(&trial->rig, draw_shape(trial, 1));
    frl_value numbers = frl_apply(graph, &frl_op_positions, FRL_OPERANDS(x),
                                  &(frl_positions_attributes){.dtype = trial->rig.dtype});
    x = frl_apply(graph, &frl_op_regroup, FRL_OPERANDS(x, numbers),
                  &(frl_regroup_attributes){FERRULE_SHAPE(1, 0, FERRULE_FREE)});
    return frl_multiply(graph, x, frl_insert_axis(graph, numbers, 1));
}

frl_value where_case(op_trial *trial) {
    test_rig *rig = &trial->rig;
    ferrule_shape shape = draw_shape(trial, 1);
    frl_value a = rig_input(rig, shape), b = rig_input(rig, shape);
    frl_value divisor = frl_affine(&rig->graph, rig_input(rig, FERRULE_SHAPE(1)), 1, 3);
    return frl_where(&rig->graph, frl_greater(&rig->graph, a, b),
                     frl_binary(&rig->graph, FRL_DIVIDE, a, divisor), b);
}

frl_value log_sum_exp_case(op_trial *trial) {
    return frl_log_sum_exp(&trial->rig.graph, rig_input(&trial->rig, draw_shape(trial, 2)));
}

frl_value generated_case(op_trial *trial) {
    static const double values[] = {0.5, -2, 3};
    test_rig *rig = &trial->rig;
    ferrule_shape shape = draw_shape(trial, 2);
    shape.sizes[shape.rank - 1] = COUNT(values);
    frl_value x = rig_input(rig, shape);
    frl_value clock = trial->number % 3
                          ? rig_fed(rig, FERRULE_INT64, FERRULE_SHAPE(FRL_CLOCK_SIZE), 0, 1e12)
                          : FRL_NONE;
    frl_value noise = frl_apply(
        &rig->graph, &frl_op_random, FRL_OPERANDS(x, clock),
        &(frl_random_attributes){{(frl_distribution_kind)(FRL_NORMAL + trial->number % 5), 1, 0.5},
                                 rig->seed});
    frl_value constant =
        frl_apply(&rig->graph, &frl_op_constant, FRL_OPERANDS(x),
                  &(frl_constant_attributes){values, rig->dtype, FERRULE_SHAPE(COUNT(values))});
    return frl_multiply(&rig->graph, x, frl_add(&rig->graph, noise, constant));
}

frl_value batched_case(op_trial *trial) {
    test_rig *rig = &trial->rig;
    frl_product_form form = (frl_product_form)trial->variant;
    int64_t most = trial->scale == LARGE ? 300 : 30, heads = draw_size(trial, 3);
    int64_t m = draw_size(trial, 30), k = draw_size(trial, most), n = draw_size(trial, 70);
    rig->batch = draw_size(trial, 7);
    frl_value a =
        rig_input(rig, form == FRL_PRODUCT_TRANSPOSED_A ? FERRULE_SHAPE(FERRULE_FREE, heads, k, m)
                                                        : FERRULE_SHAPE(FERRULE_FREE, heads, m, k));
    frl_value b =
        rig_input(rig, form == FRL_PRODUCT_TRANSPOSED_B ? FERRULE_SHAPE(FERRULE_FREE, heads, n, k)
                                                        : FERRULE_SHAPE(FERRULE_FREE, heads, k, n));
    return frl_apply(&rig->graph, &frl_op_batched_matmul, FRL_OPERANDS(a, b), &form);
}
