#include "support/op_cases.h"

#include "support/sequence_cases.h"
#include "support/shape_cases.h"

#include "backend/reference/reference.h"
#include "base/number.h"
#include "op/arrange.h"
#include "op/mask.h"
#include "op/math.h"
#include "op/recurrent.h"

#include <string.h>

void note(op_trial *trial, const char *format, ...) {
    size_t used = strlen(trial->label);
    va_list arguments;
    va_start(arguments, format);
    frl_vformat(trial->label + used, sizeof trial->label - used, format, arguments);
    va_end(arguments);
}

int64_t draw_size(op_trial *trial, int64_t most) {
    return roll_size(&trial->rig.dice, trial->scale == TINY ? frl_min(most, 4) : most);
}

ferrule_shape draw_shape(op_trial *trial, int least_rank) {
    static const ferrule_shape large[LARGE_TRIALS] = {
        {2, {530, 130}},     {4, {3, 33, 29, 17}}, {2, {3, 20011}},     {2, {30011, 3}},
        {4, {70, 8, 8, 16}}, {3, {1, 1100, 65}},   {4, {5, 33, 29, 1}}, {3, {67, 2, 1030}},
    };
    ferrule_shape shape = {.rank = (int)roll(&trial->rig.dice, least_rank, 4)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.sizes[axis] = draw_size(trial, axis == shape.rank - 1 ? 130 : axis ? 4 : 9);
    if (trial->scale == LARGE) shape = large[trial->number];
    trial->rig.batch = shape.sizes[0];
    shape.sizes[0] = FERRULE_FREE;
    return shape;
}

static frl_value draw_input(op_trial *trial, int least_rank) {
    return rig_input(&trial->rig, draw_shape(trial, least_rank));
}

// Now and then, values at which a careless exponential overflows.
static frl_value draw_logits(op_trial *trial, int least_rank) {
    frl_value x = draw_input(trial, least_rank);
    if (trial->scale == TINY || trial->number % 3 != 2) return x;
    return frl_affine(&trial->rig.graph, x, 60, 0);
}

static frl_value binary(op_trial *trial) {
    test_rig *rig = &trial->rig;
    ferrule_shape whole = draw_shape(trial, 1), a = whole, b = whole;
    // In turn: equal shapes, one operand twice, a shorter shape, and ones on either side.
    int form = trial->number % 5;
    for (int64_t i = form == 2 ? roll(&rig->dice, 1, b.rank) : 0; i > 0; i--)
        b = frl_shape_example(&b);
    for (int axis = 0; axis < whole.rank && form > 2; axis++)
        if (!one_in(&rig->dice, 3)) (one_in(&rig->dice, 2) ? &a : &b)->sizes[axis] = 1;
    frl_value x = rig_input(rig, a), y = form == 1 ? x : rig_input(rig, b);
    bool swaps = one_in(&rig->dice, 2);
    return frl_binary(&rig->graph, (frl_binary_function)trial->variant, swaps ? y : x,
                      swaps ? x : y);
}

static frl_value affine(op_trial *trial) {
    return frl_affine(&trial->rig.graph, draw_input(trial, 1), -1.5, 0.25);
}

static frl_value fill(op_trial *trial) {
    return frl_fill(&trial->rig.graph, draw_input(trial, 1), 0.3);
}

static frl_value activate(op_trial *trial) {
    return frl_activate(&trial->rig.graph, (frl_activation)trial->variant, draw_logits(trial, 1));
}

static frl_value cross_entropy(op_trial *trial) {
    test_rig *rig = &trial->rig;
    frl_value logits = draw_logits(trial, 2);
    ferrule_shape shape = frl_shape_of(&rig->graph, logits);
    double classes = (double)frl_shape_channels(&shape);
    shape.rank -= trial->variant == FERRULE_INT32;
    frl_value targets = trial->variant == FERRULE_INT32
                            ? rig_fed(rig, FERRULE_INT32, shape, -1, classes - 1)
                            : rig_fed(rig, rig->dtype, shape, 0, 2 / classes);
    return frl_cross_entropy(&rig->graph, logits, targets);
}

// Returns the rows of a product as [?] or [?, few], and draws its other two sizes.
static ferrule_shape draw_product(op_trial *trial, int64_t *inputs, int64_t *outputs) {
    static const int64_t large[LARGE_TRIALS][3] = {
        {530, 37, 70},  {7, 1021, 130}, {67, 1030, 19},  {130, 70, 520},
        {1, 1300, 300}, {2100, 17, 10}, {100, 530, 270}, {33, 9, 2100},
    };
    bool is_large = trial->scale == LARGE;
    trial->rig.batch = is_large ? large[trial->number][0] : draw_size(trial, 33);
    *inputs = is_large ? large[trial->number][1] : draw_size(trial, 70);
    *outputs = is_large ? large[trial->number][2] : draw_size(trial, 70);
    return !is_large && one_in(&trial->rig.dice, 4) ? FERRULE_SHAPE(FERRULE_FREE, 3)
                                                    : FERRULE_SHAPE(FERRULE_FREE);
}

static frl_value rows_of(op_trial *trial, ferrule_shape rows, int64_t channels) {
    rows.sizes[rows.rank++] = channels;
    return rig_input(&trial->rig, rows);
}

static frl_value matmul(op_trial *trial) {
    int64_t k = 0, n = 0;
    ferrule_shape rows = draw_product(trial, &k, &n);
    frl_product_form form = (frl_product_form)trial->variant;
    frl_value a = rows_of(trial, rows, k);
    frl_value b = form == FRL_PRODUCT_TRANSPOSED_A ? rows_of(trial, rows, n)
                  : form == FRL_PRODUCT            ? rig_weights(&trial->rig, FERRULE_SHAPE(k, n))
                                                   : rig_weights(&trial->rig, FERRULE_SHAPE(n, k));
    return frl_matmul(&trial->rig.graph, form, a, b);
}

typedef struct {
    int64_t batch, side[2], size, stride, groups, inputs, outputs;
} large_window;

static const large_window large_windows[LARGE_TRIALS] = {
    {3, {33, 29}, 3, 1, 1, 1, 32}, {2, {33, 29}, 3, 1, 1, 16, 17},  {2, {33, 29}, 5, 2, 1, 3, 20},
    {3, {9, 7}, 3, 1, 1, 130, 66}, {9, {16, 16}, 1, 2, 1, 32, 64},  {70, {4, 4}, 3, 1, 1, 8, 48},
    {2, {33, 29}, 3, 2, 18, 1, 1}, {5, {18, 14}, 2, 2, 1, 64, 130},
};

// Draws a window, and the input under it but for its channels.
static frl_window draw_window(op_trial *trial, ferrule_shape *x, int axes, bool pools) {
    test_dice *dice = &trial->rig.dice;
    const large_window *large = trial->scale == LARGE ? &large_windows[trial->number] : NULL;
    frl_window window = {.axes = axes, .same = one_in(dice, 3)};
    bool pads = !window.same && one_in(dice, 2), strides = one_in(dice, 2);
    trial->rig.batch = large ? large->batch : draw_size(trial, 3);
    *x = (ferrule_shape){axes + 2, {FERRULE_FREE}};
    for (int axis = 0; axis < axes; axis++) {
        int64_t size = window.size[axis] = large ? large->size : roll(dice, 1, 6 - axes);
        window.stride[axis] = large ? large->stride : strides ? roll(dice, 1, 3) : 1;
        window.dilation[axis] = !large && one_in(dice, 4) ? roll(dice, 2, 3) : 1;
        window.before[axis] = pads ? roll(dice, 0, size - pools) : 0;
        window.after[axis] = pads ? roll(dice, 0, size - pools) : 0;
        int64_t reach = (size - 1) * window.dilation[axis] + 1;
        int64_t least = window.same ? 1 : reach - window.before[axis] - window.after[axis];
        if (pools) least = frl_max(least, window.dilation[axis]); // Or a window may miss it.
        int64_t spare = draw_size(trial, axes == 1 ? 35 : axes == 2 ? 9 : 3) - 1;
        x->sizes[axis + 1] = !large      ? frl_max(least, 1) + spare
                             : axes == 1 ? large->side[0] * large->side[1]
                             : axis < 2  ? large->side[axis]
                                         : size;
        note(trial, "; axis %d: size %lld, stride %lld, dilation %lld, padding %lld+%lld%s", axis,
             (long long)size, (long long)window.stride[axis], (long long)window.dilation[axis],
             (long long)window.before[axis], (long long)window.after[axis],
             window.same ? " (same)" : "");
    }
    return window;
}

static frl_value window_weights(op_trial *trial, const frl_window *window, int64_t inputs,
                                int64_t outputs) {
    ferrule_shape shape = {.rank = window->axes + 2};
    memcpy(shape.sizes, window->size, sizeof window->size);
    shape.sizes[window->axes] = inputs;
    shape.sizes[window->axes + 1] = outputs;
    return rig_weights(&trial->rig, shape);
}

static frl_value convolution(op_trial *trial) {
    test_rig *rig = &trial->rig;
    int axes = trial->variant;
    ferrule_shape x;
    frl_convolution_attributes attributes = {draw_window(trial, &x, axes, false)};
    int64_t groups = one_in(&rig->dice, 3) ? draw_size(trial, 9) : 1;
    int64_t inputs = draw_size(trial, 33 / groups), outputs = draw_size(trial, 49 / groups);
    if (trial->scale == LARGE) {
        const large_window *large = &large_windows[trial->number];
        groups = large->groups, inputs = large->inputs, outputs = large->outputs;
    }
    note(trial, "; %lld groups", (long long)groups);
    attributes.groups = groups;
    x.sizes[axes + 1] = inputs * groups;
    frl_value input = rig_input(rig, x);
    return frl_convolution(&rig->graph, &attributes, input,
                           window_weights(trial, &attributes.window, inputs, outputs * groups));
}

// Shapes that go by Winograd's method, with a window of side `variant`, and their neighbours.
static frl_value square_convolution(op_trial *trial) {
    static const int64_t large[LARGE_TRIALS][5] = {
        {7, 13, 18, 16, 16}, {1, 8, 8, 70, 33}, {3, 9, 4, 20, 131}, {27, 8, 8, 17, 16},
        {1, 30, 5, 32, 48},  {2, 7, 7, 133, 9}, {1, 1, 41, 24, 64}, {5, 20, 22, 8, 19}};
    test_dice *dice = &trial->rig.dice;
    int64_t size = trial->variant,
            drawn[] = {roll(dice, 1, 2), draw_size(trial, 9), draw_size(trial, 9),
                       8 + draw_size(trial, 12), 8 + draw_size(trial, 12)};
    const int64_t *shape = trial->scale == LARGE ? large[trial->number] : drawn;
    if (trial->scale == TINY) drawn[3] = drawn[4] = 2;
    frl_convolution_attributes attributes = {{2, one_in(dice, 2), {size, size}, {1, 1}, {1, 1}}, 1};
    frl_window *window = &attributes.window;
    for (int axis = 0; axis < 2 && !window->same; axis++) {
        window->before[axis] = roll(dice, 0, size);
        window->after[axis] = frl_max(roll(dice, 0, size), size - shape[1 + axis]);
        note(trial, "; padding %d+%d", (int)window->before[axis], (int)window->after[axis]);
    }
    trial->rig.batch = shape[0];
    frl_value x = rig_input(&trial->rig, FERRULE_SHAPE(FERRULE_FREE, shape[1], shape[2], shape[3]));
    return frl_convolution(&trial->rig.graph, &attributes, x,
                           window_weights(trial, window, shape[3], shape[4]));
}

static int draw_axes(op_trial *trial) {
    return trial->scale == LARGE ? 2 : 1 + trial->number % 3;
}

static frl_value depthwise_convolution(op_trial *trial) {
    ferrule_shape x;
    frl_convolution_attributes attributes = {draw_window(trial, &x, draw_axes(trial), false)};
    attributes.groups = x.sizes[x.rank - 1] = 1 + draw_size(trial, 50);
    frl_value input = rig_input(&trial->rig, x);
    return frl_convolution(&trial->rig.graph, &attributes, input,
                           window_weights(trial, &attributes.window, 1, attributes.groups));
}

static frl_value transposed_convolution(op_trial *trial) {
    ferrule_shape whole, x;
    frl_convolution_attributes attributes = {draw_window(trial, &whole, draw_axes(trial), false),
                                             draw_size(trial, 2)};
    const frl_window *window = &attributes.window;
    whole.sizes[whole.rank - 1] = attributes.groups * draw_size(trial, 9);
    EXPECT_OK(frl_window_output(&x, window, &whole));
    int64_t extra[FRL_MAX_AXES] = {0};
    for (int axis = 0; axis < window->axes; axis++) extra[axis] = window->stride[axis] - 1;
    frl_value input = rig_input(&trial->rig, x);
    return frl_transposed_convolution(
        &trial->rig.graph, &attributes, extra, input,
        window_weights(trial, window, draw_size(trial, 17), frl_shape_channels(&x)));
}

static frl_value patches(op_trial *trial) {
    ferrule_shape x;
    frl_window window = draw_window(trial, &x, draw_axes(trial), false);
    x.sizes[x.rank - 1] = draw_size(trial, 9);
    return frl_apply(&trial->rig.graph, &frl_op_patches, FRL_OPERANDS(rig_input(&trial->rig, x)),
                     &window);
}

static frl_value pool(op_trial *trial) {
    test_rig *rig = &trial->rig;
    int axes = draw_axes(trial);
    ferrule_shape x;
    frl_pool_attributes attributes = {draw_window(trial, &x, axes, true),
                                      (frl_reduction)trial->variant};
    attributes.counts_padding = one_in(&rig->dice, 2);
    note(trial, "; counts_padding %d", attributes.counts_padding);
    x.sizes[axes + 1] =
        trial->scale == LARGE ? large_windows[trial->number].outputs : draw_size(trial, 70);
    return frl_pool_window(&rig->graph, &attributes, rig_input(rig, x));
}

static frl_value reduce(op_trial *trial) {
    test_rig *rig = &trial->rig;
    ferrule_shape shape = draw_shape(trial, 1);
    int first = (int)roll(&rig->dice, 0, shape.rank - 1);
    int end = (int)roll(&rig->dice, first + 1, shape.rank);
    note(trial, "; axes [%d, %d)", first, end);
    return frl_reduce(&rig->graph, (frl_reduction)trial->variant, rig_input(rig, shape), first,
                      end);
}

static frl_value normalize(op_trial *trial) {
    test_rig *rig = &trial->rig;
    ferrule_shape shape = draw_shape(trial, 2),
                  channels = FERRULE_SHAPE(frl_shape_channels(&shape));
    frl_normalize_attributes attributes = {0.05, trial->variant};
    frl_value x = rig_input(rig, shape);
    frl_value gamma = rig_weights(rig, channels), beta = rig_weights(rig, channels);
    frl_value mean = attributes.own_moments
                         ? frl_apply(&rig->graph, &frl_op_moments, FRL_OPERANDS(x), NULL)
                         : rig_stored(rig, channels, -1, 1);
    frl_value variance = attributes.own_moments ? mean + 1 : rig_stored(rig, channels, 0, 2);
    return frl_apply(&rig->graph, &frl_op_normalize, FRL_OPERANDS(x, mean, variance, gamma, beta),
                     &attributes);
}

// Far from zero, where the mean of the squares less the square of the mean loses every digit.
static frl_value track_moments(op_trial *trial) {
    test_rig *rig = &trial->rig;
    frl_value x = rig_fed(rig, rig->dtype, draw_shape(trial, 2), 298, 302);
    frl_value moments = frl_apply(&rig->graph, &frl_op_moments, FRL_OPERANDS(x), NULL);
    for (int i = 0; i < 2; i++) {
        frl_value moving = rig_stored(rig, frl_shape_of(&rig->graph, moments), 0, 2);
        frl_apply(&rig->graph, &frl_op_track, FRL_OPERANDS(moving, moments + i, x),
                  &(frl_track_attributes){0.9, i});
    }
    return FRL_NONE;
}

static frl_value reshape(op_trial *trial) {
    return frl_reshape(&trial->rig.graph, draw_input(trial, 1), FERRULE_SHAPE(0, FERRULE_FREE));
}

static frl_value concat(op_trial *trial) {
    test_rig *rig = &trial->rig;
    ferrule_shape shape = draw_shape(trial, 2);
    int axis = (int)roll(&rig->dice, 1, shape.rank - 1);
    frl_value parts[FRL_MOST_CONCATENATED + 2];
    int count = trial->number == 1 ? (int)COUNT(parts) : (int)roll(&rig->dice, 2, 3);
    for (int i = 0; i < count; i++) {
        parts[i] = rig_input(rig, shape);
        shape.sizes[axis] = draw_size(trial, frl_min(shape.sizes[axis] + 2, 20));
    }
    note(trial, "; axis %d", axis);
    return frl_concat(&rig->graph, parts, count, axis);
}

static frl_value dropout(op_trial *trial) {
    test_rig *rig = &trial->rig;
    frl_dropout_attributes attributes = {(double)roll(&rig->dice, 0, 9) / 10, rig->seed};
    note(trial, "; rate %g", attributes.rate);
    frl_value x = draw_input(trial, 1);
    frl_value clock = rig_fed(rig, FERRULE_INT64, FERRULE_SHAPE(FRL_CLOCK_SIZE), 0, 1e12);
    return frl_apply(&rig->graph, &frl_op_dropout, FRL_OPERANDS(x, clock), &attributes);
}

// Both the update from a gradient, and that from the product which gives one.
static frl_value update(op_trial *trial) {
    test_rig *rig = &trial->rig;
    frl_update_rule rule = (frl_update_rule)trial->variant;
    int64_t m = 0, n = 0;
    ferrule_shape rows = draw_product(trial, &m, &n), shape = FERRULE_SHAPE(m, n);
    for (int fused = 0; fused < 2; fused++) {
        frl_value in[FRL_MAX_INPUTS] = {rig_stored(rig, shape, -1, 1)};
        bool has_all = rule != FRL_RULE_RMSPROP || trial->number % 2; // It alone may lack some.
        if (has_all)
            in[FRL_UPDATE_FIRST] = rig_stored(rig, shape, rule == FRL_RULE_ADADELTA ? 0 : -1, 1);
        // Large, since a small divisor would magnify the rounding of a long product.
        in[FRL_UPDATE_SECOND] = rig_stored(rig, shape, 20, 30);
        if (has_all) in[FRL_UPDATE_THIRD] = rig_stored(rig, shape, 0, 1);
        in[FRL_UPDATE_RATES] = rig_fed(rig, rig->dtype, FERRULE_SHAPE(FRL_RATE_COUNT), 0.2, 0.7);
        in[FRL_UPDATE_GRADIENT] = fused ? rows_of(trial, rows, m) : rig_input(rig, shape);
        if (fused) in[FRL_UPDATE_GRADIENT + 1] = rows_of(trial, rows, n);
        frl_apply(&rig->graph, fused ? &frl_op_product_update : &frl_op_update, in, &rule);
    }
    return FRL_NONE;
}

const op_case op_cases[] = {
    {"add", binary, FRL_ADD},
    {"subtract", binary, FRL_SUBTRACT},
    {"multiply", binary, FRL_MULTIPLY},
    {"sigmoid_cross_entropy", binary, FRL_SIGMOID_CROSS_ENTROPY},
    {"larger", binary, FRL_LARGER},
    {"smaller", binary, FRL_SMALLER},
    {"affine", affine},
    {"fill", fill},
    {"relu", activate, FRL_RELU},
    {"leaky_relu", activate, FRL_LEAKY_RELU},
    {"elu", activate, FRL_ELU},
    {"sigmoid", activate, FRL_SIGMOID},
    {"tanh", activate, FRL_TANH},
    {"hard_sigmoid", activate, FRL_HARD_SIGMOID},
    {"gelu", activate, FRL_GELU},
    {"silu", activate, FRL_SILU},
    {"softplus", activate, FRL_SOFTPLUS},
    {"dl4j_hard_sigmoid", activate, FRL_DL4J_HARD_SIGMOID},
    {"hard_tanh", activate, FRL_HARD_TANH},
    {"hard_swish", activate, FRL_HARD_SWISH},
    {"relu6", activate, FRL_RELU6},
    {"thresholded_relu", activate, FRL_THRESHOLDED_RELU},
    {"selu", activate, FRL_SELU},
    {"gelu_tanh", activate, FRL_GELU_TANH},
    {"gelu_sigmoid", activate, FRL_GELU_SIGMOID},
    {"mish", activate, FRL_MISH},
    {"softsign", activate, FRL_SOFTSIGN},
    {"rectified_tanh", activate, FRL_RECTIFIED_TANH},
    {"rational_tanh", activate, FRL_RATIONAL_TANH},
    {"cube", activate, FRL_CUBE},
    {"log_softmax", activate, FRL_LOG_SOFTMAX},
    {"softmax", activate, FRL_SOFTMAX},
    {"cross_entropy_of_classes", cross_entropy, FERRULE_INT32},
    {"cross_entropy_of_distributions", cross_entropy},
    {"product", matmul, FRL_PRODUCT},
    {"product_transposed_b", matmul, FRL_PRODUCT_TRANSPOSED_B},
    {"product_transposed_a", matmul, FRL_PRODUCT_TRANSPOSED_A},
    {"convolution_1d", convolution, 1},
    {"convolution_2d", convolution, 2},
    {"convolution_3d", convolution, 3},
    {"reduce_sum", reduce, FRL_SUM},
    {"reduce_mean", reduce, FRL_MEAN},
    {"reduce_maximum", reduce, FRL_MAXIMUM},
    {"pool_sum", pool, FRL_SUM},
    {"pool_mean", pool, FRL_MEAN},
    {"pool_maximum", pool, FRL_MAXIMUM},
    {"normalize_by_own_moments", normalize, true},
    {"normalize_by_stored_moments", normalize, false},
    {"track_moments", track_moments},
    {"reshape", reshape},
    {"concat", concat},
    {"dropout", dropout},
    {"convolution_3x3", square_convolution, 3},
    {"convolution_5x5", square_convolution, 5},
    {"depthwise_convolution", depthwise_convolution},
    {"transposed_convolution", transposed_convolution},
    {"patches", patches},
    {"transpose", transpose_case},
    {"pad", pad_case},
    {"upsample_nearest", upsample_case, false},
    {"upsample_linear", upsample_case, true},
    {"exp", unary_case, FRL_EXP},
    {"log", unary_case, FRL_LOG},
    {"absolute", unary_case, FRL_ABSOLUTE},
    {"sign", unary_case, FRL_SIGN},
    {"floor", unary_case, FRL_FLOOR},
    {"sine", unary_case, FRL_SIN},
    {"cosine", unary_case, FRL_COS},
    {"arctangent", unary_case, FRL_ATAN},
    {"error_function", unary_case, FRL_ERF},
    {"positions", positions_case},
    {"power", unary_case, FRL_POWER},
    {"clip", unary_case, FRL_CLIP},
    {"where", where_case},
    {"log_sum_exp", log_sum_exp_case},
    {"generated", generated_case},
    {"batched_product", batched_case, FRL_PRODUCT},
    {"batched_transposed_b", batched_case, FRL_PRODUCT_TRANSPOSED_B},
    {"batched_transposed_a", batched_case, FRL_PRODUCT_TRANSPOSED_A},
    {"select", select_case},
    {"ratio", ratio_case},
    {"padded_steps", steps_case, FRL_STEPS_PADDED},
    {"window_steps", steps_case, FRL_STEPS_WINDOWS},
    {"ranked_steps", steps_case, FRL_STEPS_RANKS},
    {"reversed_steps", steps_case, FRL_STEPS_REVERSED},
    {"last_steps", steps_case, FRL_STEPS_LAST},
    {"held_steps", steps_case, FRL_STEPS_HELD},
    {"held_back_steps", steps_case, FRL_STEPS_HELD_BACK},
    {"normalize_masked", masked_normalize_case},
    {"track_masked", masked_track_case},
    {"standardize", standardize_case},
    {"join_and_split_rows", rows_case},
    {"recurrent_simple", recurrent_case, FRL_CELL_SIMPLE},
    {"recurrent_lstm", recurrent_case, FRL_CELL_LSTM},
    {"recurrent_gru", recurrent_case, FRL_CELL_GRU},
    {"gather", gather_case},
    {"indices", indices_case},
    {"field_rows", field_rows_case},
    {"attention", attention_case, false},
    {"causal_attention", attention_case, true},
    {"attending", attending_case},
    {"rows_update", rows_update_case},
    {"update_plain", update, FRL_RULE_PLAIN},
    {"update_momentum", update, FRL_RULE_MOMENTUM},
    {"update_nesterov", update, FRL_RULE_NESTEROV},
    {"update_adam", update, FRL_RULE_ADAM},
    {"update_amsgrad", update, FRL_RULE_AMSGRAD},
    {"update_nadam", update, FRL_RULE_NADAM},
    {"update_belief", update, FRL_RULE_BELIEF},
    {"update_adamax", update, FRL_RULE_ADAMAX},
    {"update_adagrad", update, FRL_RULE_ADAGRAD},
    {"update_rmsprop", update, FRL_RULE_RMSPROP},
    {"update_adadelta", update, FRL_RULE_ADADELTA},
};

const size_t op_case_count = COUNT(op_cases);

void op_trial_build(op_trial *trial, const op_case *row, const ferrule_context *context,
                    ferrule_dtype dtype, op_scale scale, int number) {
    static const char *const scales[] = {[TINY] = "tiny", [SMALL] = "small", [LARGE] = "large"};
    *trial = (op_trial){.scale = scale, .number = number, .variant = row->variant};
    note(trial, "%s, %s trial %d", row->name, scales[scale], number);
    rig_init(&trial->rig, context, dtype, frl_random_key(0, trial->label));
    frl_graph *graph = &trial->rig.graph;
    graph->layer = 0;
    frl_value y = row->build(trial);
    graph->layer = -1;
    EXPECT(!graph->status, "%s: %s", trial->label, ferrule_last_error());
    if (y) trial->total = rig_differentiate(&trial->rig, y);
}

static bool has_a_case(const frl_op *op) {
    bool found = false;
    for (size_t i = 0; i < op_case_count && !found; i++) {
        op_trial trial;
        op_trial_build(&trial, &op_cases[i], NULL, FERRULE_FLOAT64, TINY, 0);
        const frl_graph *graph = &trial.rig.graph;
        // An op with a derivative counts only where that is checked, ahead of the total.
        int64_t end = op->derive ? graph->values[trial.total].producer : graph->node_count;
        for (int64_t node = 0; node < end; node++)
            found |= graph->nodes[node].op == op && is_under_trial(&graph->nodes[node]);
        rig_free(&trial.rig);
    }
    return found;
}

void expect_every_op_has_a_case(void) {
    for (size_t i = 0; frl_reference_op(i); i++)
        EXPECT(has_a_case(frl_reference_op(i)), "the op '%s' needs a row in op_cases",
               frl_reference_op(i)->name);
}
