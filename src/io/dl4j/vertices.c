// The vertices of a graph that are not layers.
#include "io/dl4j/call.h"

static frl_flow plain(frl_dl4j_call *call) {
    return frl_dl4j_add(call, call->in[0]);
}

// For one that takes axis 1 as the channels.
static frl_flow channels_first(frl_dl4j_call *call) {
    return frl_dl4j_add(call, frl_turn(call->to, call->in[0], true));
}

static frl_flow join_as(frl_dl4j_call *call, const char *type) {
    frl_translation *to = call->to;
    if (call->count == 1) {
        frl_text_clear(&to->options);
        return frl_translate(to, "activation", call->in[0], "activation=identity");
    }
    for (int i = 1; i < call->count; i++)
        call->in[i] = frl_turn(to, call->in[i], call->in->is_turned);
    return frl_translate_join(to, type, call->in, call->count, NULL);
}

static frl_flow join(frl_dl4j_call *call) {
    frl_dl4j_give(call, call->rule->options);
    return join_as(call, call->rule->type);
}

static frl_flow merge(frl_dl4j_call *call) {
    int64_t given =
        call->in->shape.rank == 2 ? 1 : frl_integer_or(frl_dl4j_get(call, "mergeAxis"), 1);
    int axis = frl_flow_axis(call->in, given);
    if (!axis) frl_refuse(call->to, "its axis %lld is not one of its input's", (long long)given);
    frl_give(call->to, "axis=%d", axis - call->in->shape.rank);
    return join_as(call, "concat");
}

static frl_flow element_wise(frl_dl4j_call *call) {
    static const char *const names[][2] = {{"Add", "add"},
                                           {"Subtract", "subtract"},
                                           {"Product", "multiply"},
                                           {"Average", "average"},
                                           {"Max", "maximum"}};
    const char *op = frl_text_of(frl_dl4j_get(call, "op"));
    for (size_t i = 0; i < FRL_COUNT(names); i++)
        if (frl_is(op, names[i][0])) return join_as(call, names[i][1]);
    frl_lack(call->to, "the op '%.30s' of ElementWiseVertex", op);
    return call->in[0];
}

static frl_flow normalize(frl_dl4j_call *call) {
    json_t *given = frl_dl4j_get(call, "dimension"), *axes = json_array();
    for (size_t i = 0; i < json_array_size(given); i++)
        frl_json_append(&axes, json_integer(frl_flow_axis(
                                   call->in, frl_integer_or(json_array_get(given, i), 0))));
    if (json_array_size(given)) frl_give_json(call->to, "axes", frl_checked(call->to, axes));
    json_decref(axes);
    return plain(call);
}

static frl_flow reshape(frl_dl4j_call *call) {
    frl_flow x = frl_turn(call->to, call->in[0], false);
    if (frl_is(frl_text_of(frl_dl4j_get(call, "reshapeOrder")), "f"))
        frl_give(call->to, "order=column_major");
    // The first size is that of the batch that it was made for.
    json_t *given = frl_dl4j_get(call, "newShape"), *sizes = json_array();
    bool has_open = false;
    for (size_t i = 0; i < json_array_size(given); i++)
        has_open |= frl_integer_or(json_array_get(given, i), 0) < 0;
    for (size_t i = 0; i < json_array_size(given); i++)
        frl_json_append(&sizes,
                        i || has_open ? json_incref(json_array_get(given, i)) : json_integer(-1));
    frl_give_list(call->to, "shape", sizes);
    call->vertex->scale = (frl_dl4j_scale){0};
    return frl_translate(call->to, "reshape", x, "with_batch=true");
}

static frl_flow preprocess(frl_dl4j_call *call) {
    frl_flow y = frl_dl4j_preprocess(call, frl_dl4j_get(call, "preProcessor"), call->in[0], 0);
    return frl_translate(call->to, "activation", y, "activation=identity");
}

static frl_flow last_step(frl_dl4j_call *call) {
    bool is_first = call->to->description.options.layout == FRL_CHANNELS_FIRST;
    return frl_dl4j_add(call, frl_turn(call->to, call->in[0], is_first));
}

// Unless it names an input whose mask to heed, it reverses the padding too.
static frl_flow reverse(frl_dl4j_call *call) {
    frl_flow x = frl_turn(call->to, call->in[0], true);
    if (frl_dl4j_get(call, "maskArrayInputName")) return frl_dl4j_add(call, x);
    return frl_dl4j_add(call, frl_remask(call->to, frl_adapt(call->to, "mask", x), NULL, 0));
}

static frl_flow duplicate(frl_dl4j_call *call) {
    const frl_dl4j *network = call->network;
    const char *name = frl_text_of(frl_dl4j_get(call, "inputName"));
    for (int64_t i = 0; i < network->vertex_count && network->vertices[i].is_input; i++) {
        if (!frl_is(network->vertices[i].name, name)) continue;
        call->in[1] = network->vertices[i].flow;
        if (call->in[1].shape.rank == 2)
            call->in[1].shape.sizes[call->in[1].shape.rank++] = 1; // Indices.
        frl_flow y = frl_translate_join(call->to, "duplicate_to_sequence", call->in, 2, NULL);
        y.is_turned = true;
        return y;
    }
    frl_refuse(call->to, "it takes its steps from '%.100s', which is not an input", name);
    return call->in[0];
}

static frl_flow pool_helper(frl_dl4j_call *call) {
    frl_give(call->to, "cropping=[[1, 0], [1, 0]]");
    call->vertex->scale = (frl_dl4j_scale){0};
    return channels_first(call);
}

// clang-format off
const frl_dl4j_rule frl_dl4j_vertex_rules[] = {
    {"MergeVertex", merge},
    {"ElementWiseVertex", element_wise, .keeps_channels = true},
    {"SubsetVertex", channels_first, "subset", "from=from, to=to"},
    {"StackVertex", join, "stack", .keeps_channels = true},
    {"UnstackVertex", plain, "unstack", "part=from, count=stackSize", .keeps_channels = true},
    {"ScaleVertex", plain, "scale", "factor=scaleFactor", .keeps_channels = true},
    {"ShiftVertex", plain, "shift", "amount=shiftFactor", .keeps_channels = true},
    {"L2Vertex", join, "l2_distance", "epsilon=eps"},
    {"L2NormalizeVertex", normalize, "l2_normalize", "epsilon=eps", .keeps_channels = true},
    {"ReshapeVertex", reshape},
    {"PreprocessorVertex", preprocess, .keeps_channels = true},
    {"LastTimeStepVertex", last_step, "last_step", NULL, NULL, 3, true},
    {"ReverseTimeSeriesVertex", reverse, "reverse_sequence", NULL, NULL, 3, true},
    {"DuplicateToTimeSeriesVertex", duplicate, NULL, NULL, NULL, 2, true},
    {"PoolHelperVertex", pool_helper, "crop2d", NULL, NULL, 4, true},
    {0},
};
// clang-format on
