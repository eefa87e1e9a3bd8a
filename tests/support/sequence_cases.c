#include "support/sequence_cases.h"

#include "op/arrange.h"
#include "op/attention.h"
#include "op/lookup.h"
#include "op/mask.h"
#include "op/math.h"
#include "op/recurrent.h"

#include <math.h>
#include <string.h>

// Over the first `rank` axes. About a third of it is padding, or now and then all of it.
static frl_value draw_mask(op_trial *trial, ferrule_shape shape, int rank) {
    test_rig *rig = &trial->rig;
    shape.sizes[rank] = 1;
    shape.rank = rank + 1;
    frl_value flags = rig_fed(rig, FERRULE_INT32, shape, 0, trial->number == 9 ? 0 : 2);
    return frl_apply(&rig->graph, &frl_op_differs, FRL_OPERANDS(flags),
                     &(frl_differs_attributes){0, rig->dtype});
}

frl_value select_case(op_trial *trial) {
    ferrule_shape shape = draw_shape(trial, 1);
    frl_value x = rig_input(&trial->rig, shape);
    frl_value mask = draw_mask(trial, shape, (int)roll(&trial->rig.dice, 1, shape.rank));
    return frl_select(&trial->rig.graph, x, mask, trial->number % 2 ? -3 : 0);
}

// The divisor is zero, or well away from it.
frl_value ratio_case(op_trial *trial) {
    test_rig *rig = &trial->rig;
    ferrule_shape shape = draw_shape(trial, 1);
    frl_value divisor = frl_affine(&rig->graph, rig_input(rig, shape), 1, 3);
    divisor = frl_select(&rig->graph, divisor, draw_mask(trial, shape, shape.rank), 0);
    return frl_binary(&rig->graph, FRL_RATIO, rig_input(rig, shape), divisor);
}

frl_value steps_case(op_trial *trial) {
    test_rig *rig = &trial->rig;
    test_dice *dice = &rig->dice;
    ferrule_shape shape = draw_shape(trial, 2);
    if (trial->scale != LARGE) shape.sizes[1] = roll(dice, 1, 9);
    shape.sizes[1] = frl_min(shape.sizes[1], 200); // The reference searches for each step.
    frl_steps_attributes steps = {
        (frl_steps_kind)trial->variant, roll(dice, 1, 4), {1, one_in(dice, 2)}};
    frl_window *window = &steps.window;
    window->size[0] = roll(dice, 1, 3);
    window->stride[0] = roll(dice, 1, 3);
    window->dilation[0] = roll(dice, 1, 2);
    window->before[0] = window->same ? 0 : roll(dice, 0, window->size[0] - 1);
    frl_value x = rig_input(rig, shape);
    return frl_take_steps(&rig->graph, x,
                          frl_map_steps(&rig->graph, draw_mask(trial, shape, 2), &steps));
}

frl_value masked_normalize_case(op_trial *trial) {
    test_rig *rig = &trial->rig;
    ferrule_shape shape = draw_shape(trial, 2),
                  channels = FERRULE_SHAPE(frl_shape_channels(&shape));
    frl_value x = rig_input(rig, shape);
    frl_value mask = draw_mask(trial, shape, (int)roll(&rig->dice, 1, shape.rank - 1));
    frl_value gamma = rig_weights(rig, channels), beta = rig_weights(rig, channels);
    frl_value mean = frl_apply(&rig->graph, &frl_op_moments, FRL_OPERANDS(x, mask), NULL);
    frl_value y = frl_apply(&rig->graph, &frl_op_normalize,
                            FRL_OPERANDS(x, mean, mean + 1, gamma, beta, mask),
                            &(frl_normalize_attributes){0.05, true});
    return frl_select(&rig->graph, y, mask, 0);
}

frl_value masked_track_case(op_trial *trial) {
    test_rig *rig = &trial->rig;
    ferrule_shape shape = draw_shape(trial, 2);
    frl_value x = rig_fed(rig, rig->dtype, shape, 298, 302),
              mask = draw_mask(trial, shape, shape.rank - 1);
    frl_value mean = frl_apply(&rig->graph, &frl_op_moments,
                               FRL_OPERANDS(frl_select(&rig->graph, x, mask, 0), mask), NULL);
    frl_value moving = rig_stored(rig, frl_shape_of(&rig->graph, mean), 0, 2);
    frl_apply(&rig->graph, &frl_op_track, FRL_OPERANDS(moving, mean + 1, x, mask),
              &(frl_track_attributes){0.9, true});
    return FRL_NONE;
}

frl_value standardize_case(op_trial *trial) {
    frl_value x = rig_input(&trial->rig, draw_shape(trial, 1));
    return frl_layer_normalize(&trial->rig.graph, x, FRL_NONE, FRL_NONE, 0.05);
}

frl_value rows_case(op_trial *trial) {
    frl_graph *graph = &trial->rig.graph;
    frl_value x = rig_input(&trial->rig, draw_shape(trial, 3));
    frl_value rows = frl_affine(graph, frl_merge_axes(graph, x, 0), 2, 1);
    return frl_apply(graph, &frl_op_split_rows, FRL_OPERANDS(rows, x), NULL);
}

// Small enough that a state neither saturates nor magnifies rounding from step to step.
static frl_value draw_matrix(test_rig *rig, int64_t rows, int64_t columns) {
    frl_value matrix = rig_weights(rig, FERRULE_SHAPE(rows, columns));
    rig_leaf *leaf = &rig->leaves[rig->leaf_count - 1];
    leaf->highest = 1 / sqrt((double)rows + 1);
    leaf->lowest = -leaf->highest;
    return matrix;
}

static frl_recurrent_attributes draw_cell(op_trial *trial) {
    test_dice *dice = &trial->rig.dice;
    frl_recurrent_attributes cell = {(frl_cell_type)trial->variant, FRL_TANH, FRL_SIGMOID,
                                     .epsilon = 0.05};
    // Smooth ones, with either kind of slope: a kink would part the back ends by a rounding.
    static const frl_activation others[] = {FRL_IDENTITY, FRL_SIGMOID, FRL_TANH, FRL_SILU, FRL_ELU};
    if (trial->scale != LARGE && one_in(dice, 3)) cell.activation = others[roll(dice, 0, 4)];
    if (trial->scale != LARGE && one_in(dice, 4))
        cell.gate = trial->scale == TINY ? FRL_HARD_SIGMOID : FRL_TANH;
    if (cell.gate == FRL_TANH) cell.activation = FRL_TANH;
    cell.reversed = one_in(dice, 2);
    cell.resets = one_in(dice, 3);
    cell.gives_sequence = !one_in(dice, 3);
    cell.resets_after = one_in(dice, 2);
    cell.weights_new = one_in(dice, 2);
    // A truncated gradient is not the derivative, so the trials that check one have none.
    if (trial->scale != TINY && one_in(dice, 4)) cell.backward_steps = roll(dice, 1, 4);
    note(trial, "; activations %d and %d, reversed %d, resets %d, after %d, new %d, back %lld",
         cell.activation, cell.gate, cell.reversed, cell.resets, cell.resets_after,
         cell.weights_new, (long long)cell.backward_steps);
    return cell;
}

frl_value recurrent_case(op_trial *trial) {
    enum { BATCH, TIME, INPUTS, UNITS };
    static const int64_t large[LARGE_TRIALS][4] = {
        {33, 17, 20, 48}, {1, 3, 300, 128}, {7, 9, 3, 140}, {70, 12, 5, 17},
        {2, 2, 16, 272},  {13, 50, 1, 32},  {5, 1, 64, 64}, {600, 2, 9, 9},
    };
    test_rig *rig = &trial->rig;
    test_dice *dice = &rig->dice;
    int64_t sizes[] = {draw_size(trial, 15), draw_size(trial, 6), draw_size(trial, 20),
                       draw_size(trial, 35)};
    if (trial->scale == LARGE) memcpy(sizes, large[trial->number], sizeof sizes);
    rig->batch = sizes[BATCH];
    rig->length = sizes[TIME];
    frl_recurrent_attributes cell = draw_cell(trial);
    int64_t units = sizes[UNITS], width = frl_cell_blocks(cell.cell) * units;
    bool is_projected = one_in(dice, 4), is_lstm = cell.cell == FRL_CELL_LSTM;
    ferrule_shape x =
        FERRULE_SHAPE(FERRULE_FREE, FERRULE_FREE, is_projected ? width : sizes[INPUTS]);
    ferrule_shape state = FERRULE_SHAPE(FERRULE_FREE, units);
    frl_value in[FRL_MAX_INPUTS] = {rig_input(rig, x)};
    if (!is_projected) in[FRL_RECURRENT_WEIGHTS] = draw_matrix(rig, sizes[INPUTS], width);
    in[FRL_RECURRENT_LOOP] = draw_matrix(rig, units, width);
    if (!one_in(dice, 4)) in[FRL_RECURRENT_BIAS] = rig_weights(rig, FERRULE_SHAPE(width));
    if (one_in(dice, 2) && (cell.cell != FRL_CELL_GRU || cell.resets_after))
        in[FRL_RECURRENT_EXTRA] = rig_weights(rig, FERRULE_SHAPE(is_lstm ? 3 * units : width));
    if (one_in(dice, 2)) in[FRL_RECURRENT_HIDDEN] = rig_input(rig, state);
    if (is_lstm && one_in(dice, 2)) in[FRL_RECURRENT_CELL] = rig_input(rig, state);
    if (!one_in(dice, 3)) in[FRL_RECURRENT_MASK] = draw_mask(trial, x, 2);
    if (one_in(dice, 3)) in[FRL_RECURRENT_KEEP] = rig_fed(rig, rig->dtype, state, 0, 1.5);

    frl_graph *graph = &rig->graph;
    frl_value results = frl_apply(graph, &frl_op_recurrent, in, &cell);
    frl_value y = results + FRL_RESULT_HIDDEN;
    if (is_lstm && one_in(dice, 2))
        y = frl_add(graph, y, frl_affine(graph, results + FRL_RESULT_CELL, 0.5, 0));
    if (!cell.gives_sequence) return y;
    if (one_in(dice, 2)) return results;
    return frl_add(graph, results, frl_reshape(graph, y, FERRULE_SHAPE(0, 1, units)));
}

// Indices that repeat, and some that are not in the table, with a mask or not. Returns the table's
// shape.
static ferrule_shape draw_indices(op_trial *trial, frl_value *indices) {
    test_rig *rig = &trial->rig;
    bool is_large = trial->scale == LARGE;
    ferrule_shape table =
        FERRULE_SHAPE(draw_size(trial, is_large ? 900 : 20), draw_size(trial, 70));
    ferrule_shape shape = FERRULE_SHAPE(FERRULE_FREE, draw_size(trial, is_large ? 60 : 5));
    rig->batch = draw_size(trial, 33);
    indices[0] = rig_fed(rig, FERRULE_INT32, shape, -1, (double)table.sizes[0]);
    if (one_in(&rig->dice, 2)) indices[1] = draw_mask(trial, shape, 2);
    return table;
}

frl_value gather_case(op_trial *trial) {
    frl_value in[FRL_MAX_INPUTS] = {0};
    in[0] = rig_weights(&trial->rig, draw_indices(trial, in + 1));
    return frl_apply(&trial->rig.graph, &frl_op_gather, in, &(frl_gather_attributes){false});
}

// Some of the numbers are negative, and some are past the table's end.
frl_value indices_case(op_trial *trial) {
    frl_graph *graph = &trial->rig.graph;
    frl_value signs = frl_unary(graph, FRL_SIGN, rig_input(&trial->rig, draw_shape(trial, 1)));
    frl_value numbers = frl_affine(graph, signs, 1 + trial->number % 3, 1);
    frl_value indices = frl_apply(graph, &frl_op_indices, FRL_OPERANDS(numbers), NULL);
    return frl_apply(graph, &frl_op_gather,
                     FRL_OPERANDS(rig_weights(&trial->rig, FERRULE_SHAPE(4, 2)), indices),
                     &(frl_gather_attributes){false});
}

// The indices are 0 and 2, of which the second is outside every other field.
frl_value field_rows_case(op_trial *trial) {
    static const double sizes[] = {3, 1};
    frl_graph *graph = &trial->rig.graph;
    ferrule_shape shape = draw_shape(trial, 2);
    frl_value signs = frl_unary(graph, FRL_SIGN, rig_input(&trial->rig, shape));
    frl_value indices =
        frl_apply(graph, &frl_op_indices, FRL_OPERANDS(frl_affine(graph, signs, 1, 1)), NULL);
    frl_value table = rig_weights(&trial->rig, FERRULE_SHAPE(3 * frl_shape_channels(&shape), 2));
    frl_value rows = frl_apply(graph, &frl_op_field_rows, FRL_OPERANDS(table, indices),
                               &(frl_field_attributes){sizes, 1 + trial->number % 2});
    return frl_apply(graph, &frl_op_gather, FRL_OPERANDS(table, rows),
                     &(frl_gather_attributes){false});
}

frl_value rows_update_case(op_trial *trial) {
    test_rig *rig = &trial->rig;
    frl_value in[FRL_MAX_INPUTS] = {0};
    ferrule_shape table = draw_indices(trial, in + FRL_UPDATE_INDICES);
    int64_t steps = frl_shape_of(&rig->graph, in[FRL_UPDATE_INDICES]).sizes[1];
    for (int i = 0; i < FRL_UPDATE_RATES; i++) in[i] = rig_stored(rig, table, 0, 1);
    in[FRL_UPDATE_RATES] = rig_fed(rig, rig->dtype, FERRULE_SHAPE(FRL_RATE_COUNT), 0.2, 1);
    in[FRL_UPDATE_GRADIENT] = rig_input(rig, FERRULE_SHAPE(FERRULE_FREE, steps, table.sizes[1]));
    frl_apply(&rig->graph, &frl_op_rows_update, in, &(frl_update_rule){FRL_RULE_ADAM});
    return FRL_NONE;
}

// Draws the keys, the values and perhaps their mask. Returns the number of heads.
static int64_t draw_memory(op_trial *trial, frl_value *in, int64_t most_steps) {
    test_rig *rig = &trial->rig;
    int64_t heads = roll(&rig->dice, 1, 3);
    rig->batch = draw_size(trial, 4);
    rig->length =
        trial->scale == LARGE ? roll(&rig->dice, most_steps / 4, most_steps) : draw_size(trial, 20);
    ferrule_shape shape = FERRULE_SHAPE(FERRULE_FREE, FERRULE_FREE, 0);
    for (int i = FRL_ATTENTION_KEYS; i <= FRL_ATTENTION_VALUES; i++) {
        shape.sizes[2] = heads * draw_size(trial, 20);
        in[i] = rig_input(rig, shape);
    }
    if (!one_in(&rig->dice, 3)) in[FRL_ATTENTION_KEY_MASK] = draw_mask(trial, shape, 2);
    note(trial, "; %lld heads", (long long)heads);
    return heads;
}

frl_value attention_case(op_trial *trial) {
    test_rig *rig = &trial->rig;
    frl_value in[FRL_MAX_INPUTS] = {0};
    frl_attention_attributes attention = {
        draw_memory(trial, in, 300), trial->variant, {0.3, rig->seed}};
    ferrule_shape queries = frl_shape_of(&rig->graph, in[FRL_ATTENTION_KEYS]);
    if (one_in(&rig->dice, 2))
        queries.sizes[1] = draw_size(trial, trial->scale == LARGE ? 120 : 20);
    in[FRL_ATTENTION_QUERIES] = rig_input(rig, queries);
    if (one_in(&rig->dice, 2)) in[FRL_ATTENTION_QUERY_MASK] = draw_mask(trial, queries, 2);
    if (one_in(&rig->dice, 2))
        in[FRL_ATTENTION_CLOCK] =
            rig_fed(rig, FERRULE_INT64, FERRULE_SHAPE(FRL_CLOCK_SIZE), 0, 1e12);
    return frl_apply(&rig->graph, &frl_op_attention, in, &attention);
}

frl_value attending_case(op_trial *trial) {
    test_rig *rig = &trial->rig;
    frl_value in[FRL_MAX_INPUTS] = {0};
    frl_attending_attributes attending = {draw_memory(trial, in, 40),
                                          trial->number % 3 ? FRL_TANH : FRL_SILU};
    ferrule_shape x = frl_shape_of(&rig->graph, in[FRL_ATTENTION_KEYS]);
    int64_t key_width = x.sizes[2];
    if (!one_in(&rig->dice, 3)) {
        x.sizes[2] = draw_size(trial, 40);
        in[FRL_ATTENDING_QUERY_WEIGHTS] = draw_matrix(rig, x.sizes[2], key_width);
    }
    in[0] = rig_input(rig, x);
    in[FRL_ATTENDING_MIX] =
        draw_matrix(rig, frl_shape_of(&rig->graph, in[FRL_ATTENTION_VALUES]).sizes[2], x.sizes[2]);
    return frl_apply(&rig->graph, &frl_op_attending, in, &attending);
}
