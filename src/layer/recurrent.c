#include "layer/mask.h"

#include "base/random.h"
#include "layer/noise.h"
#include "op/recurrent.h"

typedef enum { CARRY, RESET } masked_step;
typedef enum { OLD, NEW } weighted_state;

typedef struct {
    int64_t units, stateful;
    frl_activation activation, gate_activation;
    bool return_sequences, reversed, projected, bias, second_bias, fill_padding;
    double dropout, recurrent_dropout;
    masked_step masked_state;
    frl_initializer initializer, recurrent_initializer;

    bool peepholes, unit_forget_bias;
    bool reset_after;
    weighted_state update_weights;
    bool layer_norm;
    double epsilon;
} recurrent_config;

static const frl_choice masked_steps[] = {{"carry", CARRY}, {"reset", RESET}, {0}};
static const frl_choice weighted_states[] = {{"old", OLD}, {"new", NEW}, {0}};

// clang-format off
#define OPTION(member) FRL_FIELD(recurrent_config, member)
#define CELL_FIELDS \
    {OPTION(units), FRL_POSITIVE, NULL, "Width of the state, and of the output."}, \
    {OPTION(return_sequences), FRL_BOOLEAN, "false", \
     "Whether to give the state at every step, rather than only the final one."}, \
    {OPTION(activation), FRL_CHOICE(frl_activations), "tanh", "Any but a softmax."}, \
    {OPTION(reversed), FRL_BOOLEAN, "false", \
     "Whether to run from the last step to the first. Each output stays at its own step."}, \
    {OPTION(dropout), FRL_FRACTION, "0", \
     "The chance that a channel of the input is dropped, at every step of a sequence alike."}, \
    {OPTION(recurrent_dropout), FRL_FRACTION, "0", \
     "The same for the state, where it meets `recurrent_weight`."}, \
    {OPTION(masked_state), FRL_CHOICE(masked_steps), "carry", \
     "Whether a masked step leaves the state as it is or, as in DL4J, zeroes it."}, \
    {OPTION(fill_padding), FRL_BOOLEAN, "false", \
     "Whether a masked step repeats the latest output, as in Keras, rather than giving zeros. " \
     "That shows only after a `remask`."}, \
    {OPTION(stateful), FRL_INTEGER(0, 1e6), "0", \
     "Unless 0, the rows in a batch, each of which starts where that row of the last batch ended."}, \
    {OPTION(projected), FRL_BOOLEAN, "false", \
     "Whether the input is already its product with `weight`, which the layer then lacks."}, \
    {OPTION(bias), FRL_BOOLEAN, "true", "Whether to add a learned bias."}, \
    {OPTION(second_bias), FRL_BOOLEAN, "false", \
     "Whether a `recurrent_bias` is added to `bias`, as in PyTorch, where both learn."}, \
    {OPTION(initializer), FRL_INITIALIZER, "glorot_uniform", "How `weight` starts."}, \
    {OPTION(recurrent_initializer), FRL_INITIALIZER, "orthogonal", \
     "How `recurrent_weight` starts."}
#define GATE_FIELD \
    {OPTION(gate_activation), FRL_CHOICE(frl_activations), "sigmoid", \
     "Keras's `recurrent_activation`."}
// clang-format on

static const frl_field lstm_fields[] = {
    CELL_FIELDS,
    GATE_FIELD,
    {OPTION(peepholes), FRL_BOOLEAN, "false",
     "Whether the input, forget and output gates see the cell, through `peephole` [3 * units]."},
    {OPTION(unit_forget_bias), FRL_BOOLEAN, "true", "Whether the forget gate's bias starts at 1."},
    {0},
};

static const frl_field gru_fields[] = {
    CELL_FIELDS,
    GATE_FIELD,
    {OPTION(reset_after), FRL_BOOLEAN, "true",
     "Whether the reset gate acts after the product with `recurrent_weight`, which then has a "
     "`recurrent_bias` too, or before it."},
    {OPTION(update_weights), FRL_CHOICE(weighted_states), "old",
     "Whether the update gate is the share of the old state or, as in PaddlePaddle, of the new."},
    {0},
};

static const frl_field simple_fields[] = {
    CELL_FIELDS,
    {OPTION(layer_norm), FRL_BOOLEAN, "false",
     "Whether to normalise the two products apart, and scale them by `gain` and `recurrent_gain`."},
    {OPTION(epsilon), FRL_REAL(0, 1), "0.00001", "Added to their variances."},
    {0},
};

// The factors of a dropout that is the same at every step. None outside training.
static frl_value draw_keep(frl_site *site, const char *role, double rate, frl_value x,
                           ferrule_shape shape) {
    if (!site->training || rate == 0) return FRL_NONE;
    uint64_t stream =
        frl_random_bits(frl_random_key(0, site->name), frl_random_key(0, site->prefix));
    return frl_drop(site, frl_constant(site, x, shape, 1), rate,
                    frl_random_bits(stream, frl_random_key(0, role)));
}

static void add_input(frl_value *operands, frl_site *site, const recurrent_config *config,
                      int64_t width, frl_value x) {
    frl_graph *graph = site->graph;
    int64_t channels = frl_channels(site, x);
    frl_value keep = draw_keep(site, "input", config->dropout, x, FERRULE_SHAPE(0, 1, channels));
    if (keep) x = frl_binary(graph, FRL_MULTIPLY, x, keep);
    frl_value weights =
        config->projected
            ? FRL_NONE
            : frl_weight(site, "weight", FERRULE_SHAPE(channels, width), config->initializer);
    if (config->layer_norm) {
        if (weights) x = frl_matmul(graph, FRL_PRODUCT, x, weights);
        x = frl_layer_normalize(graph, x, frl_weight(site, "gain", FERRULE_SHAPE(width), FRL_ONES),
                                FRL_NONE, config->epsilon);
        weights = FRL_NONE;
    }
    operands[FRL_RECURRENT_X] = x;
    operands[FRL_RECURRENT_WEIGHTS] = weights;
}

static void add_weights(frl_value *operands, frl_site *site, const recurrent_config *config,
                        int64_t width) {
    operands[FRL_RECURRENT_LOOP] =
        frl_weight(site, "recurrent_weight", FERRULE_SHAPE(config->units, width),
                   config->recurrent_initializer);
    if (config->bias)
        operands[FRL_RECURRENT_BIAS] =
            frl_weight(site, "bias", FERRULE_SHAPE(width),
                       config->unit_forget_bias ? FRL_FORGET_BIAS : FRL_ZEROS);
    if (config->bias && config->second_bias && !config->reset_after)
        operands[FRL_RECURRENT_BIAS] =
            frl_add(site->graph, operands[FRL_RECURRENT_BIAS],
                    frl_weight(site, "recurrent_bias", FERRULE_SHAPE(width), FRL_ZEROS));
    frl_value *extra = &operands[FRL_RECURRENT_EXTRA];
    if (config->peepholes)
        *extra = frl_weight(site, "peephole", FERRULE_SHAPE(3 * config->units), FRL_ZEROS);
    if (config->reset_after && config->bias)
        *extra = frl_weight(site, "recurrent_bias", FERRULE_SHAPE(width), FRL_ZEROS);
    if (config->layer_norm)
        *extra = frl_weight(site, "recurrent_gain", FERRULE_SHAPE(width), FRL_ONES);
}

static frl_value build(frl_site *site, const recurrent_config *config, frl_cell_type cell,
                       const frl_value *inputs) {
    static const char *const roles[] = {"hidden", "cell"};
    frl_graph *graph = site->graph;
    frl_value x = inputs[0], operands[FRL_MAX_INPUTS] = {0};
    if (config->activation >= FRL_SOFTMAX || config->gate_activation >= FRL_SOFTMAX)
        return frl_graph_fail(graph, FERRULE_E_OPTION,
                              "a cell cannot use softmax; choose a function of each value alone");
    if (!frl_expect_sequence(site, x, 3, 3)) return FRL_NONE;
    int64_t width = frl_cell_blocks(cell) * config->units;
    add_input(operands, site, config, width, x);
    add_weights(operands, site, config, width);
    operands[FRL_RECURRENT_MASK] = frl_step_mask(site, site->mask, x);
    operands[FRL_RECURRENT_KEEP] =
        draw_keep(site, "state", config->recurrent_dropout, x, FERRULE_SHAPE(0, config->units));

    bool reversed = config->reversed != site->runs_backward;
    bool is_stateful = config->stateful && site->carries;
    bool carries = is_stateful || (!reversed && frl_is_in_pieces(site, x));
    if (is_stateful) site->carries->rows = config->stateful;
    int states = cell == FRL_CELL_LSTM ? 2 : 1;
    if (reversed) frl_refuse_stepping(site, x, "it starts from the last step");
    for (int i = 0; i < states; i++) {
        frl_value initial = i + 1 < site->input_count ? inputs[i + 1] : FRL_NONE;
        operands[FRL_RECURRENT_HIDDEN + i] =
            carries ? frl_state_resume(site, roles[i], FERRULE_SHAPE(config->units), initial)
                    : initial;
    }
    frl_recurrent_attributes attributes = {
        .cell = cell,
        .activation = config->activation,
        .gate = config->gate_activation,
        .reversed = reversed,
        .resets = config->masked_state == RESET,
        .gives_sequence = config->return_sequences,
        .resets_after = config->reset_after,
        .weights_new = config->update_weights == NEW,
        .epsilon = config->epsilon,
        .backward_steps = carries ? site->carries->backward_steps : 0,
    };
    frl_value results = frl_apply(graph, &frl_op_recurrent, operands, &attributes);
    for (int i = 0; i < states && results; i++) {
        site->states[0][i] = results + FRL_RESULT_HIDDEN + i;
        if (carries) frl_state_keep(site, roles[i], site->states[0][i]);
    }
    if (config->return_sequences && config->fill_padding && site->mask) {
        frl_steps_attributes held = {reversed ? FRL_STEPS_HELD_BACK : FRL_STEPS_HELD};
        return frl_take_steps(graph, results,
                              frl_map_steps(graph, operands[FRL_RECURRENT_MASK], &held));
    }
    if (config->return_sequences) return results;
    site->mask = frl_example_mask(site, site->mask);
    return site->states[0][0];
}

static frl_value build_lstm(frl_site *site, const void *config, const frl_value *inputs) {
    return build(site, config, FRL_CELL_LSTM, inputs);
}

static frl_value build_gru(frl_site *site, const void *config, const frl_value *inputs) {
    return build(site, config, FRL_CELL_GRU, inputs);
}

static frl_value build_simple(frl_site *site, const void *config, const frl_value *inputs) {
    return build(site, config, FRL_CELL_SIMPLE, inputs);
}

const frl_layer_type frl_layer_lstm = {
    .name = "lstm",
    .summary = "Long short-term memory over [time, channels]. `weight` [channels, 4 * units], "
               "`recurrent_weight` and `bias` hold the blocks input, forget, candidate, output. A "
               "second and a third input are the initial hidden and cell states.",
    .least_inputs = 1,
    .most_inputs = 3,
    .config_size = sizeof(recurrent_config),
    .fields = lstm_fields,
    .build = build_lstm,
    .is_recurrent = true,
};

const frl_layer_type frl_layer_gru = {
    .name = "gru",
    .summary =
        "A gated recurrent unit over [time, channels]. `weight` [channels, 3 * units], "
        "`recurrent_weight` and the biases hold the blocks update, reset, candidate. A second "
        "input is the initial state.",
    .least_inputs = 1,
    .most_inputs = 2,
    .config_size = sizeof(recurrent_config),
    .fields = gru_fields,
    .build = build_gru,
    .is_recurrent = true,
};

const frl_layer_type frl_layer_simple_rnn = {
    .name = "simple_rnn",
    .summary = "Over [time, channels], each state is the activation of the input times `weight`, "
               "plus the state before times `recurrent_weight`, plus `bias`. A second input is the "
               "initial state.",
    .least_inputs = 1,
    .most_inputs = 2,
    .config_size = sizeof(recurrent_config),
    .fields = simple_fields,
    .build = build_simple,
    .is_recurrent = true,
};
