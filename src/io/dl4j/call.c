// What is the same for every vertex: its preprocessor, its rule, its options and its activation.
#include "io/dl4j/call.h"

#include "base/number.h"
#include "io/translate/builder.h"

const frl_dl4j_rule *frl_dl4j_find_rule(const frl_translation *to, frl_dl4j_object object) {
    static const frl_dl4j_rule *const tables[] = {frl_dl4j_core_rules,   frl_dl4j_autoencoder_rules,
                                                  frl_dl4j_window_rules, frl_dl4j_sequence_rules,
                                                  frl_dl4j_output_rules, frl_dl4j_vertex_rules};
    for (size_t i = 0; i < FRL_COUNT(tables) && !frl_has_builder(to, object.name); i++)
        for (const frl_dl4j_rule *rule = tables[i]; rule->classes; rule++)
            if (frl_dl4j_is(object, rule->classes)) return rule;
    return NULL;
}

json_t *frl_dl4j_wrapped(frl_dl4j_object layer) {
    if (frl_dl4j_is(layer, "Bidirectional")) return frl_member(layer.fields, "fwd");
    if (frl_dl4j_is(layer, "FrozenLayer")) return frl_member(layer.fields, "layer");
    return layer.is_foreign ? NULL : frl_member(layer.fields, "underlying");
}

bool frl_dl4j_is_channels_last(json_t *fields) {
    static const char *const names[] = {"cnn2dDataFormat", "cnn2DFormat",   "format",
                                        "dataFormat",      "rnnDataFormat", "outputFormat"};
    // A layer over time may derive from one over images, and so have both.
    json_t *of_sequences = frl_dl4j_field(fields, "rnnDataFormat");
    if (of_sequences) return frl_is(frl_text_of(of_sequences), "NWC");
    for (size_t i = 0; i < FRL_COUNT(names); i++)
        if (frl_is_among(frl_text_of(frl_dl4j_field(fields, names[i])), "NHWC NWC NDHWC"))
            return true;
    return json_is_false(frl_dl4j_field(fields, "ncdhw"));
}

frl_flow frl_dl4j_input(frl_dl4j_call *call) {
    frl_flow x = call->in[0];
    int64_t wanted = frl_dl4j_size(call, "nin");
    // The oldest files leave out the preprocessor that flattens.
    if (call->rule->rank == 2 && x.shape.rank > 3) x = frl_dl4j_flatten(call->to, x, wanted);
    bool has_format = call->rule->rank > 2 || frl_dl4j_get(call, "cnn2DFormat");
    if (has_format) x = frl_turn(call->to, x, !frl_dl4j_is_channels_last(call->object.fields));
    if (wanted > 0 && wanted != frl_shape_channels(&x.shape))
        frl_refuse(call->to, "its \"nin\" is %lld, but its input has %lld channels",
                   (long long)wanted, (long long)frl_shape_channels(&x.shape));
    return x;
}

void frl_dl4j_give(frl_dl4j_call *call, const char *options) {
    for (frl_option option; options && !frl_option_next(&option, &options) && option.name[0];)
        frl_give_json(call->to, option.name, frl_dl4j_get(call, option.value));
}

frl_flow frl_dl4j_add(frl_dl4j_call *call, frl_flow x) {
    frl_dl4j_give(call, call->rule->options);
    frl_flow y = frl_translate(call->to, call->rule->type, x, NULL);
    frl_dl4j_take(call, "", call->rule->pieces);
    return y;
}

frl_flow frl_dl4j_add_activated(frl_dl4j_call *call, frl_flow x) {
    json_t *activation = frl_dl4j_activation_of(call);
    const char *plain = frl_dl4j_plain_activation(activation);
    if (plain) frl_give(call->to, "activation=%s", plain);
    frl_flow y = frl_dl4j_add(call, x);
    return plain ? y : frl_dl4j_activate(call, activation, y);
}

static const char *name_object(json_t *json) {
    frl_dl4j_object object = frl_dl4j_object_of(json);
    const char *activation = frl_dl4j_plain_activation(json);
    return activation ? activation : *object.name ? object.name : NULL;
}

frl_flow frl_dl4j_apply_builder(frl_dl4j_call *call, const char *kind, frl_dl4j_object object) {
    frl_translation *to = call->to;
    if (!*object.name) frl_refuse(to, "its %s has no class", kind);
    if (!frl_has_builder(to, object.name)) {
        frl_lack_builder(to, kind, object.name, "");
        return (frl_flow){0};
    }
    int64_t first = to->tensors.count;
    frl_flow y = frl_translate_by_builder(to, object.name, call->in, call->count, object.fields,
                                          name_object);
    frl_dl4j_take_all(call, first);
    call->vertex->scale = (frl_dl4j_scale){0};
    return y;
}

// NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the nesting of wrappers.
frl_flow frl_dl4j_apply(frl_dl4j_call *call, json_t *json) {
    call->object = frl_dl4j_object_of(json);
    call->rule = frl_dl4j_find_rule(call->to, call->object);
    call->trained_by = call->object.fields;
    if (call->rule) return call->rule->translate(call);
    return frl_dl4j_apply_builder(call, call->vertex->conf ? "layer" : "vertex", call->object);
}

// Only a dense layer says how wide the images before it are.
static int64_t features_of(const frl_translation *to, json_t *layer) {
    frl_dl4j_object object = frl_dl4j_object_of(layer);
    while (frl_dl4j_wrapped(object)) object = frl_dl4j_object_of(frl_dl4j_wrapped(object));
    const frl_dl4j_rule *rule = frl_dl4j_find_rule(to, object);
    return rule && rule->rank == 2 ? frl_integer_or(frl_dl4j_field(object.fields, "nin"), 0) : 0;
}

static void translate_vertex(frl_dl4j_call *call) {
    frl_translation *to = call->to;
    frl_dl4j *network = call->network;
    frl_dl4j_vertex *vertex = call->vertex;
    const int64_t *sources = network->edges + vertex->first_input;
    frl_layer_begin(to, vertex->name);
    if (vertex->input_count > FRL_MOST_LAYER_INPUTS)
        frl_lack(to, "over %d inputs", FRL_MOST_LAYER_INPUTS);
    for (; call->count < frl_min(vertex->input_count, FRL_MOST_LAYER_INPUTS); call->count++)
        call->in[call->count] = network->vertices[sources[call->count]].flow;
    vertex->scale = network->vertices[sources[0]].scale;
    json_t *layer = frl_member(vertex->conf, "layer");
    if (vertex->conf && call->count > 1) {
        call->in[0] = frl_translate_join(to, "concat", call->in, call->count, NULL);
        call->count = 1;
    }
    call->in[0] =
        frl_dl4j_preprocess(call, vertex->preprocessor, call->in[0], features_of(to, layer));
    to->chief = -1;
    int32_t first_entry = (int32_t)to->description.count;
    vertex->flow = frl_dl4j_apply(
        call,
        vertex->conf ? layer : frl_member(frl_member(network->config, "vertices"), vertex->name));
    frl_dl4j_give_training(call, first_entry);
    frl_layer_end(to);
}

// The model's ports turn every array alike.
static void add_outputs(frl_dl4j *network) {
    frl_translation *to = &network->to;
    const ferrule_context *context = to->import->context;
    int32_t *entries = frl_allocate(context, network->output_count, sizeof *entries);
    const char **names = frl_allocate(context, network->output_count, sizeof *names);
    if ((!entries || !names) && !to->status) to->status = FERRULE_E_MEMORY;
    for (int64_t i = 0; i < network->output_count && entries && names; i++) {
        const frl_dl4j_vertex *vertex = &network->vertices[network->outputs[i]];
        frl_format(to->name, sizeof to->name, "%s", names[i] = vertex->name);
        if (vertex->flow.steps) frl_lack(to, "an output that is a sequence with its steps as rows");
        entries[i] =
            frl_turn(to, vertex->flow, to->description.options.layout == FRL_CHANNELS_FIRST).entry;
        if (entries[i] != vertex->flow.entry && frl_translation_is_sound(to) &&
            to->description.entries[vertex->flow.entry].type->head)
            frl_lack(to, "a loss whose layout is not that of the input");
    }
    if (!to->status) frl_translation_finish(to, entries, names, (int)network->output_count);
    frl_release(context, entries);
    frl_release(context, (void *)names);
}

void frl_dl4j_translate(frl_dl4j *network) {
    frl_translation *to = &network->to;
    frl_dl4j_call *call = frl_allocate(to->import->context, 1, sizeof *call);
    if (!call && !to->status) to->status = FERRULE_E_MEMORY;
    frl_dl4j_give_network_training(network);
    for (int64_t i = 0; call && i < network->vertex_count && !to->status; i++) {
        if (network->vertices[i].is_input) continue;
        *call =
            (frl_dl4j_call){network, to, &network->vertices[i], .first_tensor = to->tensors.count};
        translate_vertex(call);
    }
    frl_release(to->import->context, call);
    if (!to->status) add_outputs(network);
}
