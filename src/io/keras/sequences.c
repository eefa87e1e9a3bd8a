// Embeddings, masking, recurrent layers and attention.
#include "io/keras/call.h"

#include "io/translate/resumption.h"

#include <math.h>

static frl_flow embedding(frl_keras_call *call) {
    bool masks = frl_flag_or(frl_keras_take(call, "mask_zero"), false);
    if (masks) frl_give(call->to, "mask_zero=true, fill_padding=true");
    frl_flow y = frl_keras_plain(call);
    return masks ? frl_keras_make_mask(call, y, 0) : y;
}

static frl_flow masking(frl_keras_call *call) {
    double padding = frl_number_or(frl_member(call->unread, "mask_value"), 0);
    return frl_keras_make_mask(call, frl_keras_plain(call), padding);
}

// ---- Recurrent layers

typedef struct {
    const char *type;
    int64_t units;
    int states;
    bool gives_sequence, gives_states, is_backward;
} cell;

// Adds the config of a layer or a cell within this one to what is unread, and gives its class.
static const char *open_inner(frl_keras_call *call, const char *key) {
    json_t *inner = frl_keras_take(call, key);
    if (json_is_object(frl_member(inner, "config"))) {
        frl_keras_add_unread(call, frl_member(inner, "config"));
    } else {
        frl_refuse(call->to, "its \"%s\" has no config", key);
    }
    return frl_text_of(frl_member(inner, "class_name"));
}

static void give_activation(frl_keras_call *call, const char *option, const char *key) {
    const char *ours = frl_keras_activation(call, frl_keras_take(call, key));
    if (ours) frl_give(call->to, "%s=%s", option, ours);
    if (!ours) frl_lack(call->to, "that '%s' in a recurrent layer", key);
    call->out->squashing = FRL_IDENTITY;
}

// Gives the options of the recurrent layer, of class `name`, whose config is unread.
static void give_stateful(frl_keras_call *call) {
    long long rows = frl_max(call->keras->batch, 1);
    if (call->in->flow.steps) frl_lack(call->to, "a stateful layer within TimeDistributed");
    frl_give(call->to, "stateful=%lld", rows);
    frl_append_options(&call->to->description.train, "batch=%lld, shuffle=false", rows);
}

static cell read_cell(frl_keras_call *call, const char *name, bool zeroes_padding) {
    frl_translation *to = call->to;
    if (frl_is(name, "RNN")) name = open_inner(call, "cell");
    cell read = {frl_is_among(name, "LSTM LSTMCell")             ? "lstm"
                 : frl_is_among(name, "GRU GRUCell")             ? "gru"
                 : frl_is_among(name, "SimpleRNN SimpleRNNCell") ? "simple_rnn"
                                                                 : NULL,
                 frl_integer_or(frl_member(call->unread, "units"), 1),
                 name[0] == 'L' ? 2 : 1,
                 frl_flag_or(frl_member(call->unread, "return_sequences"), false),
                 frl_flag_or(frl_keras_take(call, "return_state"), false),
                 frl_flag_or(frl_keras_take(call, "go_backwards"), false)};
    if (!read.type) {
        frl_lack(to, "the layer %.60s", name);
        json_object_clear(call->unread);
        return (cell){"lstm"};
    }
    frl_keras_give(call, "units=units, bias=use_bias, return_sequences=return_sequences, "
                         "unit_forget_bias=unit_forget_bias, dropout=dropout, "
                         "recurrent_dropout=recurrent_dropout");
    if (call->never_trains) frl_give(to, "dropout=0, recurrent_dropout=0");
    give_activation(call, "activation", "activation");
    if (name[0] != 'S') give_activation(call, "gate_activation", "recurrent_activation");
    if (name[0] == 'G')
        frl_give(to, "reset_after=%s",
                 frl_flag_or(frl_keras_take(call, "reset_after"), false) ? "true" : "false");
    bool zeroes = frl_flag_or(frl_keras_take(call, "zero_output_for_mask"), false);
    if (call->in->mask.exists && read.gives_sequence && !zeroes && !zeroes_padding)
        frl_give(to, "fill_padding=true");
    if (call->in->mask.exists && !read.gives_sequence && zeroes && !zeroes_padding)
        frl_lack(to, "zero_output_for_mask without return_sequences");
    if (frl_flag_or(frl_keras_take(call, "stateful"), false)) give_stateful(call);
    frl_keras_take(call, "unroll");
    frl_keras_take(call, "implementation");
    frl_keras_take(call, "use_cudnn");
    return read;
}

static frl_flow add_recurrent(frl_keras_call *call, const char *type, const cell *read) {
    frl_flow inputs[FRL_MOST_LAYER_INPUTS] = {0};
    call->in->flow = frl_turn(call->to, call->in->flow, false);
    for (int i = 0; i < call->count; i++)
        inputs[i] = i ? call->in[i].flow : frl_keras_masked(call->to, call->in);
    if (inputs->steps && call->count > 1)
        frl_lack(call->to, "an initial state within TimeDistributed");
    frl_flow y = frl_translate_join(call->to, type, inputs, call->count, NULL);
    if (read->gives_sequence) call->out->mask = call->in->mask;
    if (read->gives_states && y.steps) frl_lack(call->to, "return_state within TimeDistributed");
    y.is_masked &= read->gives_sequence || y.steps;
    return y;
}

static void add_states(frl_keras_call *call, frl_flow layer, const cell *read,
                       const char *direction) {
    layer.shape = FERRULE_SHAPE(FERRULE_FREE, read->units);
    layer.is_masked = false;
    for (int i = 0; i < read->states && read->gives_states; i++)
        call->out[call->out_count++].flow =
            frl_translate(call->to, "final_state", layer, "state=%s, direction=%s",
                          i ? "cell" : "hidden", direction);
}

// Going backwards, Keras gives the steps in the order in which it took them, under the same mask.
static frl_flow recurrent(frl_keras_call *call) {
    frl_translation *to = call->to;
    cell read = read_cell(call, call->class_name, false);
    if (read.is_backward) frl_give(to, "reversed=true");
    frl_flow y = add_recurrent(call, read.type, &read);
    add_states(call, y, &read, "both");
    if (!read.gives_sequence) return frl_unmask(to, y);
    return read.is_backward ? frl_adapt(to, "reverse_sequence", frl_unmask(to, y)) : y;
}

static bool are_alike(json_t *forward, json_t *backward) {
    bool alike = json_equal(frl_member(forward, "class_name"), frl_member(backward, "class_name"));
    json_t *config = frl_member(forward, "config"), *other = frl_member(backward, "config");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(config, key, value) {
        if (frl_is(key, "cell")) { // NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the nesting.
            alike &= are_alike(value, frl_member(other, key));
        } else if (!frl_is_among(key, "name go_backwards dtype seed") &&
                   !strstr(key, "_initializer")) {
            alike &= json_equal(value, json_object_get(other, key));
        }
    }
    return alike;
}

static frl_flow bidirectional(frl_keras_call *call) {
    frl_translation *to = call->to;
    json_t *backward = frl_keras_take(call, "backward_layer"),
           *merge = frl_keras_take(call, "merge_mode");
    if (backward && !are_alike(frl_member(call->unread, "layer"), backward))
        frl_lack(to, "Bidirectional with a backward layer that differs");
    cell read = read_cell(call, open_inner(call, "layer"), !call->keras->source.is_standalone);
    if (read.is_backward) frl_lack(to, "Bidirectional of a layer with go_backwards");
    frl_give(to, "layer=%s", read.type);
    frl_give_json(to, "merge", merge);
    frl_flow y = add_recurrent(call, "bidirectional", &read), first = y;
    if (!merge) {
        first = frl_translate(to, "subset", y, "from=0, to=%lld", (long long)read.units - 1);
        call->out[call->out_count++] =
            (frl_keras_value){frl_translate(to, "subset", y, "from=%lld, to=%lld",
                                            (long long)read.units, (long long)(2 * read.units - 1)),
                              call->out->mask};
    }
    add_states(call, y, &read, "forward");
    add_states(call, y, &read, "backward");
    return first;
}

// ---- Attention

// Keras's inputs are queries, values and keys, and ours queries, keys and values.
static void line_up(frl_flow x[3], frl_keras_call *call, bool heeds_masks) {
    if (call->count < 2 || call->count > 3)
        frl_lack(call->to, "%s with a mask of its own", call->class_name);
    for (int i = 0; i < 3 && i < call->count; i++) {
        frl_keras_value *given = &call->in[i];
        given->flow = frl_turn(call->to, given->flow, false);
        given->flow =
            heeds_masks ? frl_keras_masked(call->to, given) : frl_unmask(call->to, given->flow);
    }
    x[0] = call->in[0].flow;
    x[1] = call->in[call->count > 2 ? 2 : 1].flow;
    x[2] = call->in[1].flow;
    if (x->steps) frl_lack(call->to, "%s within TimeDistributed", call->class_name);
    if (heeds_masks) call->out->mask = call->in->mask;
}

static bool is_causal(frl_keras_call *call) {
    return frl_flag_or(frl_keras_take(call, "causal"), false) ||
           json_is_true(frl_member(call->keywords, "use_causal_mask"));
}

static double take_dropout(frl_keras_call *call) {
    double rate = frl_number_or(frl_keras_take(call, "dropout"), 0);
    return call->never_trains ? 0 : rate;
}

static frl_flow multi_head(frl_keras_call *call) {
    frl_translation *to = call->to;
    frl_flow x[3];
    line_up(x, call, frl_keras_is_from(&call->keras->source, 2, 10));
    json_t *axes = frl_keras_take(call, "attention_axes"),
           *shape = frl_keras_take(call, "output_shape");
    if (x->shape.rank > 3 || json_array_size(axes) > 1 || json_array_size(shape) > 1)
        frl_lack(to, "MultiHeadAttention over, or into, several axes");
    frl_keras_take(call, "query_shape");
    frl_keras_take(call, "key_shape");
    frl_keras_take(call, "value_shape");
    frl_give_json(to, "units", json_is_array(shape) ? json_array_get(shape, 0) : shape);
    frl_keras_give(call, "heads=num_heads, head_size=key_dim, value_size=value_dim, bias=use_bias");
    frl_give(to, "dropout=%g", take_dropout(call));
    return frl_translate_join(to, "attention", x, 3, "causal=%s",
                              is_causal(call) ? "true" : "false");
}

// Our attention divides its scores by the root of the width, which this makes up for.
static frl_flow attend_by_product(frl_keras_call *call, frl_flow x[3], bool has_scale) {
    frl_translation *to = call->to;
    double root = sqrt((double)frl_max(frl_shape_channels(&x->shape), 1));
    if (has_scale) {
        call->in->flow =
            frl_translate_program(to, "scale", x, 1,
                                  "x = input()\ns = weight(name=scale, shape=1, "
                                  "initializer=ones)\ny = multiply(x, s)\noutput(y)\n");
        x[0] = frl_keras_masked(to, call->in);
    }
    x[0] = frl_translate(to, "scale", x[0], "factor=%g", root);
    frl_give(to, "project=false, dropout=%g", take_dropout(call));
    return frl_translate_join(to, "attention", x, 3, "causal=%s",
                              is_causal(call) ? "true" : "false");
}

// Without an axis of time, Keras lets the examples of a batch attend to each other.
static frl_flow attend_by_program(frl_keras_call *call, frl_flow x[3], bool has_scale,
                                  bool is_sum) {
    frl_translation *to = call->to;
    bool is_additive = frl_is(call->class_name, "AdditiveAttention");
    if (is_causal(call) || x->shape.rank > 3 || (is_sum && x->shape.rank == 2))
        frl_lack(to, "%s that is causal, or not of sequences", call->class_name);
    frl_text lines = {.context = to->import->context};
    frl_text_append(&lines, "q = input(index=0)\nk = input(index=1)\nv = input(index=2)\n");
    long long width = frl_shape_channels(&x->shape);
    if (has_scale)
        frl_text_format(&lines, "g = weight(name=scale, shape=%lld, initializer=ones)\n",
                        is_additive ? width : 1);
    if (!has_scale) frl_text_append(&lines, "g = number(value=1)\n");
    if (is_sum) {
        frl_text_format(
            &lines,
            "a = reshape(q, shape=[0, 0, 1, %lld])\nb = reshape(k, shape=[0, 1, -1, %lld])\n"
            "s = add(a, b)\n%ss = sum(s, axes=-1)\n%s"
            "m = mask(v)\nm = transpose(m, order=[0, 2, 1])\nn = number(value=-1e9)\n"
            "n = add(s, n)\ns = select(m, s, n)\n",
            width, width,
            is_additive ? "s = tanh(s)\ns = multiply(s, g)\n" : "s = multiply(s, g)\ns = tanh(s)\n",
            is_additive ? ""
                        : "w = weight(name=score_weight, shape=1, initializer=ones)\n"
                          "s = multiply(s, w)\n");
    } else {
        frl_text_append(&lines,
                        "t = transpose(k, order=[1, 0])\ns = matmul(q, t)\ns = multiply(s, g)\n");
    }
    if (!to->status) to->status = lines.status;
    bool is_masked = x->is_masked;
    for (int i = 0; i < 3; i++) x[i].is_masked = false; // So that the program sees the masks.
    frl_flow y = frl_translate_program(
        to, "attention", x, 3,
        "%sp = softmax(s)\np = dropout(p, rate=%g)\ny = matmul(p, v)\noutput(y)\n",
        frl_text_string(&lines), take_dropout(call));
    frl_text_free(&lines);
    y.is_masked = is_masked;
    return y;
}

static frl_flow attention(frl_keras_call *call) {
    frl_flow x[3];
    line_up(x, call, true);
    if (call->count == 3) x[1] = frl_unmask(call->to, x[1]);
    bool has_scale = frl_flag_or(frl_keras_take(call, "use_scale"), false);
    bool is_sum = frl_is(frl_text_of(frl_keras_take(call, "score_mode")), "concat") ||
                  frl_is(call->class_name, "AdditiveAttention");
    return is_sum || x->shape.rank != 3 ? attend_by_program(call, x, has_scale, is_sum)
                                        : attend_by_product(call, x, has_scale);
}

const frl_keras_rule frl_keras_sequence_rules[] = {
    {"Embedding", embedding, "embedding", "vocabulary=input_dim, units=output_dim"},
    {"Masking", masking, "mask_value", "value=mask_value"},
    {"LSTM GRU SimpleRNN RNN", recurrent, NULL, NULL, FRL_HANDLES_MASK},
    {"Bidirectional", bidirectional, NULL, NULL, FRL_HANDLES_MASK},
    {"MultiHeadAttention", multi_head, NULL, NULL, FRL_HANDLES_MASK},
    {"Attention AdditiveAttention", attention, NULL, NULL, FRL_HANDLES_MASK},
    {0},
};
