// LSTM, GRU and RNN, which become the built-in layers, with the batch first.
#include "io/onnx/import/node.h"

#include "io/onnx/cell_functions.h"

#include <strings.h>

enum { X, W, R, B, LENGTHS, INITIAL_STATES, PEEPHOLES = 7 };

typedef struct {
    const onnx_node *node;
    bool is_lstm, is_gru;
    int directions, blocks;
    double units;
    bool has_two_biases;
} cell;

// One with parameters takes the next of each list, and is known only at the values that ours has.
static const char *activation_name(const onnx_node *node, const char *given, int used[2]) {
    const onnx_list lists[] = {frl_onnx_numbers(node, -1, "activation_alpha"),
                               frl_onnx_numbers(node, -1, "activation_beta")};
    for (const onnx_cell_function *known = onnx_cell_functions; known->name; known++) {
        bool matches = strcasecmp(given, known->name) == 0;
        for (int i = 0; i < 2 && i < known->parameters; i++) {
            double value = used[i] < lists[i].count ? lists[i].values[used[i]] : known->defaults[i];
            matches &= fabs(value - known->values[i]) < 1e-7;
        }
        if (!matches) continue;
        for (int i = 0; i < 2; i++) used[i] += i < known->parameters;
        return frl_choice_name(frl_activations, (int)known->activation);
    }
    frl_onnx_lack(node->reader, "the activation %.40s", given);
}

// For each direction ONNX lists the gates' function, the candidate's, and an LSTM's for its output.
static const char *activation_options(const cell *kind) {
    const onnx_node *node = kind->node;
    const proto_attribute *given = frl_onnx_attribute(node, "activations");
    size_t each = kind->is_lstm ? 3 : kind->is_gru ? 2 : 1;
    int used[2] = {0};
    if (!given) return "activation=tanh";
    if (given->n_strings < each * (size_t)kind->directions)
        frl_onnx_invalid(node->reader, "it lists too few activations");
    const char *names[2] = {NULL, NULL};
    for (size_t i = 0; i < each * (size_t)kind->directions; i++) {
        const char *name = activation_name(node, given->strings[i], used),
                   **known = &names[each == 1 || i % each > 0];
        if (*known && strcmp(*known, name) != 0)
            frl_onnx_lack(node->reader, "activations that differ");
        *known = name;
    }
    return frl_onnx_print(&node->reader->pool, "activation=%s%s%s", names[1],
                          names[0] ? ", gate_activation=" : "", names[0] ? names[0] : "");
}

// One direction's part of an input, which must have `rows` of `columns`.
static const onnx_tensor *part_of(const cell *kind, int input, int direction, double rows,
                                  double columns) {
    const onnx_tensor *all = frl_onnx_reshape(frl_onnx_untie(kind->node->in[input]),
                                              ONNX_SHAPE(kind->directions, rows, columns));
    return frl_onnx_drop_axis(frl_onnx_slice(all, 0, direction, 1, 1), 0);
}

// An LSTM's blocks go from input, output, forget, candidate to input, forget, candidate, output.
static const onnx_tensor *reorder(const cell *kind, const onnx_tensor *x, int blocks) {
    if (!kind->is_lstm) return x;
    const onnx_tensor *parts[] = {
        frl_onnx_slice(x, 0, 0, kind->units, 1),
        frl_onnx_slice(x, 0, 2 * kind->units, (blocks - 2) * kind->units, 1),
        frl_onnx_slice(x, 0, kind->units, kind->units, 1)};
    return frl_onnx_concat(parts, 3, 0);
}

static void bind_direction(onnx_statement *layer, const cell *kind, int direction) {
    const onnx_node *node = kind->node;
    onnx_pool *pool = &node->reader->pool;
    const char *prefix = kind->directions == 1 ? "" : direction ? "backward_" : "forward_";
    double width = kind->blocks * kind->units, channels = layer->operands[0]->shape.sizes[2];
    frl_onnx_bind(
        layer, frl_onnx_print(pool, "%sweight", prefix),
        frl_onnx_move_axis(reorder(kind, part_of(kind, W, direction, width, channels), 4), 0, 1));
    frl_onnx_bind(layer, frl_onnx_print(pool, "%srecurrent_weight", prefix),
                  frl_onnx_move_axis(
                      reorder(kind, part_of(kind, R, direction, width, kind->units), 4), 0, 1));
    for (int i = 0; node->in[B] && i <= kind->has_two_biases; i++)
        frl_onnx_bind(
            layer, frl_onnx_print(pool, i ? "%srecurrent_bias" : "%sbias", prefix),
            reorder(kind,
                    frl_onnx_drop_axis(
                        frl_onnx_slice(part_of(kind, B, direction, 2, width), 0, i, 1, 1), 0),
                    4));
    if (kind->is_lstm && node->in[PEEPHOLES])
        frl_onnx_bind(
            layer, frl_onnx_print(pool, "%speephole", prefix),
            reorder(kind,
                    frl_onnx_drop_axis(part_of(kind, PEEPHOLES, direction, 1, 3 * kind->units), 0),
                    3));
}

static bool is_zero(const onnx_tensor *x) {
    if (!x || x->source)
        return !x || (frl_onnx_is_op(x->source, "number") && x->source->number == 0);
    return frl_onnx_is_settled(x) && frl_onnx_count(x) > 0 && frl_onnx_is_uniform(x) &&
           frl_onnx_values(x)[0] == 0;
}

// PyTorch has two biases, and so moves their sum twice as fast. Keras leaves the second zero.
static bool needs_two_biases(const cell *kind) {
    const onnx_node *node = kind->node;
    bool needs = kind->is_gru && frl_onnx_integer(node, "linear_before_reset", 0);
    for (int direction = 0; direction < kind->directions && node->in[B]; direction++)
        needs |= !is_zero(
            frl_onnx_slice(part_of(kind, B, direction, 2, kind->blocks * kind->units), 0, 1, 1, 1));
    return needs;
}

static const char *layer_options(const cell *kind) {
    const onnx_node *node = kind->node;
    onnx_pool *pool = &node->reader->pool;
    bool resets_after = kind->is_gru && frl_onnx_integer(node, "linear_before_reset", 0);
    const char *own = kind->is_gru ? (resets_after ? ", reset_after=true" : ", reset_after=false")
                      : kind->is_lstm && node->in[PEEPHOLES] ? ", peepholes=true"
                                                             : "";
    return frl_onnx_print(pool, "%s%s%sunits=%.0f, return_sequences=true, %s, bias=%s%s%s%s",
                          kind->directions == 2 ? "layer=" : "",
                          kind->directions == 2 ? node->variant : "",
                          kind->directions == 2 ? ", " : "", kind->units, activation_options(kind),
                          node->in[B] ? "true" : "false", own,
                          kind->has_two_biases && !resets_after ? ", second_bias=true" : "",
                          frl_onnx_text_is(node, "direction", "reverse") ? ", reversed=true" : "");
}

static bool is_batch_major(const cell *kind) {
    return frl_onnx_integer(kind->node, "layout", 0) != 0;
}

// Gives the layer its initial states, unless they are all zeros.
static int add_states(onnx_statement **operands, const cell *kind, onnx_size batch) {
    const onnx_node *node = kind->node;
    int count = 1, states = kind->is_lstm ? 2 : 1;
    if (is_zero(node->in[INITIAL_STATES]) && (states == 1 || is_zero(node->in[INITIAL_STATES + 1])))
        return count;
    for (int i = 0; i < kind->directions * states; i++) {
        const onnx_tensor *given = node->in[INITIAL_STATES + i % states],
                          *state = frl_onnx_scalar(node->reader, node->in[X]->type, 0);
        if (given) {
            frl_onnx_expect_rank(node, given, 3, 3);
            if (given->shape.sizes[is_batch_major(kind)] != kind->directions)
                frl_onnx_invalid(node->reader, "its initial state has the wrong shape");
            state = frl_onnx_drop_axis(
                frl_onnx_slice(given, is_batch_major(kind), floor((double)i / states), 1, 1),
                is_batch_major(kind));
        }
        onnx_frame frame;
        operands[count] =
            frl_onnx_channels_last(&frame, frl_onnx_expand(state, ONNX_SHAPE(batch, kind->units)));
        if (operands[count++]->shape.sizes[0] != operands[0]->shape.sizes[0] ||
            (frame.batch_axis >= 0 && frame.count > 1))
            frl_onnx_lack(node->reader,
                          "initial states for a batch that is merged with another axis");
    }
    return count;
}

// The layer passes over the steps that its input's mask leaves out, and gives zeros there.
static onnx_statement *mask_steps(onnx_statement *x, const cell *kind, onnx_size batch,
                                  onnx_size time) {
    onnx_reader *reader = x->reader;
    const onnx_tensor *lengths = frl_onnx_reshape(kind->node->in[LENGTHS], ONNX_SHAPE(batch, 1, 1));
    onnx_frame frame;
    onnx_statement *real = frl_onnx_channels_last(
        &frame, frl_onnx_combine("less", frl_onnx_range(reader, time), lengths));
    if (real->shape.sizes[0] != x->shape.sizes[0] || (frame.batch_axis >= 0 && frame.count > 2))
        frl_onnx_lack(reader, "lengths for a batch that is merged with another axis");
    onnx_statement *marks = frl_onnx_op("set_mask", real, &real->shape, NULL);
    onnx_statement *masked = frl_onnx_along(
        frl_onnx_statement(reader, "regroup", (onnx_statement *[]){x, marks}, 2, &x->shape, ""), 1);
    masked->options =
        frl_onnx_print(&reader->pool, "shape=[0, 0, %.0f], axes=[0, 1]", x->shape.sizes[2]);
    return masked->group = masked;
}

static const onnx_tensor *final_state(const cell *kind, const onnx_frame *frame,
                                      onnx_statement *layer, const char *state) {
    onnx_size rows = layer->shape.sizes[0], width = layer->shape.sizes[2];
    onnx_statement *found =
        frl_onnx_layer("final_state", layer, &ONNX_SHAPE(rows, width), "state=%s", state);
    found->name = frl_onnx_print(&layer->reader->pool, "%s.%s",
                                 *layer->name ? layer->name : layer->op, state);
    const onnx_tensor *y = frl_onnx_channels_first(
        frame, frl_onnx_regroup(found, &ONNX_SHAPE(rows, 1, width)), kind->node->in[X]->type);
    return frl_onnx_move_axis(
        frl_onnx_reshape(y, ONNX_SHAPE(y->shape.sizes[0], kind->directions, kind->units)), 1,
        is_batch_major(kind));
}

static const onnx_tensor *recurrent(const onnx_node *node) {
    onnx_reader *reader = node->reader;
    frl_onnx_expect_rank(node, node->in[X], 3, 3);
    frl_onnx_expect_rank(node, node->in[R], 3, 3);
    cell kind = {node, frl_onnx_is_variant(node, "lstm"), frl_onnx_is_variant(node, "gru"),
                 1 + frl_onnx_text_is(node, "direction", "bidirectional"),
                 .units = frl_onnx_untie(node->in[R])->shape.sizes[2]};
    kind.blocks = kind.is_lstm ? 4 : kind.is_gru ? 3 : 1;
    kind.has_two_biases = needs_two_biases(&kind);
    const onnx_tensor *x = frl_onnx_move_axis(node->in[X], is_batch_major(&kind), 2);
    onnx_size batch = x->shape.sizes[0], time = x->shape.sizes[2];
    if (!frl_onnx_is_known(x->shape.sizes[1])) frl_onnx_lack(reader, "channels that vary");
    onnx_frame frame;
    onnx_statement *operands[5] = {frl_onnx_channels_last(&frame, x)};
    if (node->in[LENGTHS]) operands[0] = mask_steps(operands[0], &kind, batch, time);
    int count = add_states(operands, &kind, batch);
    onnx_shape shape = operands[0]->shape;
    shape.sizes[2] = kind.directions * kind.units;
    onnx_statement *layer =
        frl_onnx_statement(reader, kind.directions == 2 ? "bidirectional" : node->variant, operands,
                           count, &shape, layer_options(&kind));
    layer->kind = ONNX_LAYER;
    for (int direction = 0; direction < kind.directions; direction++)
        bind_direction(layer, &kind, direction);
    node->out[1] = final_state(&kind, &frame, layer, "hidden");
    if (kind.is_lstm) node->out[2] = final_state(&kind, &frame, layer, "cell");
    if (node->in[LENGTHS]) {
        layer = frl_onnx_op("unmask", layer, &shape, NULL);
        layer->group = layer;
    }
    const onnx_tensor *y = frl_onnx_reshape(frl_onnx_channels_first(&frame, layer, x->type),
                                            ONNX_SHAPE(batch, kind.directions, kind.units, time));
    return frl_onnx_transpose(y, is_batch_major(&kind) ? (int[]){0, 3, 1, 2} : (int[]){3, 1, 0, 2});
}

#define CELL                                                                                       \
    "activations activation_alpha activation_beta direction=forward|reverse|bidirectional "        \
    "hidden_size layout=0|1"

const onnx_operator frl_onnx_recurrent_operators[] = {
    {"LSTM", recurrent, 3, CELL " input_forget=0", "lstm"},
    {"GRU", recurrent, 3, CELL " linear_before_reset", "gru"},
    {"RNN", recurrent, 3, CELL, "simple_rnn"},
    {0},
};
