// Recurrent layers, their wrappers, and attention.
#include "io/dl4j/call.h"

static void give_activation(frl_dl4j_call *call, const char *option, json_t *activation) {
    const char *ours = frl_dl4j_plain_activation(activation);
    if (ours) frl_give(call->to, "%s=%s", option, ours);
    if (!ours) frl_lack(call->to, "that %s in %s", option, call->object.name);
}

static void give_cell(frl_dl4j_call *call) {
    frl_translation *to = call->to;
    frl_dl4j_give(call, "units=nout, bias=useBias");
    frl_give(to, "return_sequences=true, masked_state=reset");
    give_activation(call, "activation", frl_dl4j_activation_of(call));
    json_t *gate = frl_dl4j_get(call, "gateActivationFn");
    if (gate) give_activation(call, "gate_activation", gate);
    if (strstr(call->object.name, "raves")) frl_give(to, "peepholes=true");
    if (json_is_true(frl_dl4j_get(call, "hasLayerNorm")))
        frl_give(to, "layer_norm=true, epsilon=0");
}

static frl_flow recurrent(frl_dl4j_call *call) {
    frl_flow x = frl_dl4j_input(call);
    give_cell(call);
    return frl_dl4j_add(call, x);
}

static frl_flow both_ways(frl_dl4j_call *call, const char *merge, bool gives_sequence) {
    frl_flow x = frl_dl4j_input(call);
    give_cell(call);
    // The padding after the last step must not undo it.
    if (!gives_sequence) frl_give(call->to, "return_sequences=false, masked_state=carry");
    frl_flow y =
        frl_translate(call->to, "bidirectional", x, "layer=%s, merge=%s", call->rule->type, merge);
    frl_dl4j_take(call, "forward_", call->rule->pieces);
    frl_dl4j_take(call, "backward_", call->rule->pieces);
    return y;
}

static frl_flow graves_both_ways(frl_dl4j_call *call) {
    return both_ways(call, "add", true);
}

static frl_flow bidirectional(frl_dl4j_call *call) {
    const char *mode = frl_text_of(frl_dl4j_get(call, "mode"));
    call->object = frl_dl4j_object_of(frl_dl4j_wrapped(call->object));
    bool gives_sequence = !frl_dl4j_is(call->object, "LastTimeStep");
    if (!gives_sequence) call->object = frl_dl4j_object_of(frl_dl4j_wrapped(call->object));
    const frl_dl4j_rule *rule = frl_dl4j_find_rule(call->to, call->object);
    if (!rule || rule->translate != recurrent || !frl_is_among(mode, "CONCAT ADD MUL AVERAGE")) {
        frl_lack(call->to, "Bidirectional of %.60s, by '%.20s'", call->object.name, mode);
        return (frl_flow){0};
    }
    call->rule = rule;
    call->trained_by = call->object.fields;
    return both_ways(call,
                     mode[0] == 'C'   ? "concat"
                     : mode[0] == 'M' ? "multiply"
                     : mode[1] == 'D' ? "add"
                                      : "average",
                     gives_sequence);
}

static frl_flow last_step(frl_dl4j_call *call) {
    return frl_translate(call->to, "last_step",
                         frl_dl4j_apply(call, frl_dl4j_wrapped(call->object)), NULL);
}

// The mask that it makes is for the layer within alone.
static frl_flow mask_zero(frl_dl4j_call *call) {
    frl_translation *to = call->to;
    frl_flow x = call->in[0];
    frl_dl4j_give(call, "value=maskingValue");
    call->in[0] = frl_translate(to, "mask_value", x, NULL);
    frl_flow y = frl_dl4j_apply(call, frl_dl4j_wrapped(call->object));
    if (y.shape.rank < 3) return y;
    y = frl_remask(to, frl_adapt(to, "mask", y), &x, 1);
    y.is_masked = false;
    return y;
}

static frl_flow time_distributed(frl_dl4j_call *call) {
    bool is_turned = !frl_dl4j_is_channels_last(call->object.fields);
    call->in[0] = frl_enter_steps(call->to, frl_turn(call->to, call->in[0], is_turned));
    frl_flow y = frl_leave_steps(frl_dl4j_apply(call, frl_dl4j_wrapped(call->object)));
    y.is_turned = is_turned;
    return y;
}

static frl_flow repeat(frl_dl4j_call *call) {
    frl_flow y = frl_dl4j_add(call, call->in[0]);
    y.is_turned = !frl_dl4j_is_channels_last(call->object.fields);
    return y;
}

static frl_flow attention(frl_dl4j_call *call) {
    frl_translation *to = call->to;
    call->in[0] = frl_dl4j_input(call);
    for (int i = 1; i < call->count; i++) call->in[i] = frl_turn(to, call->in[i], true);
    bool projects = frl_flag_or(frl_dl4j_get(call, "projectInput"), true);
    frl_give(to, "bias=false, project=%s", projects ? "true" : "false");
    if (projects) frl_dl4j_give(call, "units=nout, head_size=headSize");
    frl_dl4j_give(call, "heads=nheads");
    frl_dl4j_give(call, call->rule->options);
    if (strstr(call->object.name, "Recurrent"))
        give_activation(call, "activation", frl_dl4j_activation_of(call));
    frl_flow y = frl_translate_join(to, call->rule->type, call->in, call->count, NULL);
    frl_dl4j_take(call, "", call->rule->pieces);
    return y;
}

// clang-format off
// DL4J's blocks are candidate, forget, output, input; its peepholes forget, output, input.
#define LSTM_PIECES "weight:10/3102 recurrent_weight:10/3102 peephole/201 bias/3102"
#define PROJECTIONS "query_weight:10 key_weight:10 value_weight:10 output_weight"

const frl_dl4j_rule frl_dl4j_sequence_rules[] = {
    {"LSTM GravesLSTM gravesLSTM", recurrent, "lstm", NULL, LSTM_PIECES, 3, .drops_input = true},
    {"GravesBidirectionalLSTM gravesBidirectionalLSTM", graves_both_ways, "lstm", NULL, LSTM_PIECES,
     3},
    {"SimpleRnn", recurrent, "simple_rnn", NULL,
     "weight:10 recurrent_weight:10 bias gain recurrent_gain", 3, .drops_input = true},
    {"Bidirectional", bidirectional},
    {"LastTimeStep", last_step},
    {"MaskZeroLayer", mask_zero},
    {"TimeDistributed", time_distributed},
    {"RepeatVector", repeat, "repeat_vector", "count=n", NULL, 2, true},
    {"SelfAttentionLayer AttentionVertex", attention, "attention", NULL, PROJECTIONS, 3},
    {"LearnedSelfAttentionLayer", attention, "learned_self_attention", "queries=nqueries",
     "queries:10 " PROJECTIONS, 3},
    {"RecurrentAttentionLayer", attention, "recurrent_attention", "bias=hasBias",
     "weight recurrent_weight " PROJECTIONS " bias", 3},
    {0},
};
// clang-format on
