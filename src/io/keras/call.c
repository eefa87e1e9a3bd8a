// What is the same for every class: finding its rule, its mask, its options and its tensors.
#include "io/keras/call.h"

#include "base/number.h"
#include "io/translate/builder.h"

#include <math.h>

// Nesting can multiply a small file's calls without end.
enum { MOST_CALLS = 4 * FRL_MOST_ENTRIES };

frl_keras_call *frl_keras_call_new(frl_keras *keras) {
    frl_translation *to = &keras->to;
    if (++keras->calls > MOST_CALLS && !to->status)
        to->status = frl_fail(FERRULE_E_FORMAT, "it calls its layers over %d times", MOST_CALLS);
    frl_keras_call *call = to->status ? NULL : frl_allocate(to->import->context, 1, sizeof *call);
    if (!call) {
        if (!to->status) to->status = FERRULE_E_MEMORY;
        return NULL;
    }
    call->keras = keras;
    call->to = to;
    return call;
}

// Not by json_copy, which leaves out in silence the members that it has no memory for.
void frl_keras_add_unread(frl_keras_call *call, json_t *config) {
    if (json_object_update(call->unread, config) != 0) frl_checked(call->to, NULL);
}

json_t *frl_keras_take(frl_keras_call *call, const char *key) {
    json_t *value = frl_member(call->unread, key); // The config itself keeps it alive.
    json_object_del(call->unread, key);
    return value;
}

void frl_keras_give(frl_keras_call *call, const char *options) {
    for (frl_option option; options && !frl_option_next(&option, &options) && option.name[0];)
        frl_give_json(call->to, option.name, frl_keras_take(call, option.value));
}

frl_flow frl_keras_add(frl_keras_call *call, frl_flow input) {
    char type[FRL_NAME_SIZE];
    frl_format(type, sizeof type, "%s", call->rule->type);
    char *axes = strchr(type, '#');
    if (axes) *axes = *strpbrk(call->class_name, "123");
    frl_keras_give(call, call->rule->options);
    return frl_translate(call->to, type, input, NULL);
}

frl_flow frl_keras_plain(frl_keras_call *call) {
    return frl_keras_add(call, frl_turn(call->to, call->in->flow, false));
}

frl_flow frl_keras_masked(frl_translation *to, const frl_keras_value *value) {
    if (!value->mask.exists || value->flow.is_masked) return value->flow;
    return frl_remask(to, frl_turn(to, value->flow, false), &value->mask.source, 1);
}

uint64_t frl_keras_origin(const frl_flow *compared, double padding) {
    return UINT64_C(1) << (compared->entry + (int)fmod(fabs(7 * padding), 64)) % 64;
}

frl_flow frl_keras_make_mask(frl_keras_call *call, frl_flow flow, double padding) {
    flow.is_masked = true;
    call->out->mask = (frl_keras_mask){true, flow, frl_keras_origin(&call->in->flow, padding)};
    return flow;
}

static const frl_keras_rule *find_rule(const char *class_name, bool is_operation) {
    static const frl_keras_rule *const tables[] = {frl_keras_operation_rules, frl_keras_core_rules,
                                                   frl_keras_merge_rules, frl_keras_window_rules,
                                                   frl_keras_sequence_rules};
    for (size_t i = !is_operation; i < (is_operation ? 1 : FRL_COUNT(tables)); i++)
        for (const frl_keras_rule *rule = tables[i]; rule->classes; rule++)
            if (frl_is_among(class_name, rule->classes)) return rule;
    return NULL;
}

static bool ends_with(const char *text, const char *end) {
    size_t length = strlen(text), size = strlen(end);
    return length >= size && frl_is(text + length - size, end);
}

// An option that no rule reads may be new, and may change the answer.
static void check_unread(frl_keras_call *call) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(call->unread, key, value) {
        bool is_harmless =
            json_is_null(value) || json_is_false(value) || ends_with(key, "_initializer") ||
            ends_with(key, "_regularizer") || ends_with(key, "_constraint") ||
            frl_is_among(key, "name trainable dtype batch_input_shape batch_shape input_shape "
                              "input_dim input_length seed autocast");
        if (!is_harmless) frl_lack(call->to, "the option '%.60s' of %s", key, call->class_name);
    }
    json_object_foreach(call->keywords, key, value) {
        if (!json_is_null(value) && !json_is_false(value) &&
            !frl_is_among(key, "training mask query_mask value_mask key_mask initial_state inputs "
                               "sequences query value key use_causal_mask x x1 x2"))
            frl_lack(call->to, "the argument '%.60s' of %s", key, call->class_name);
    }
}

static const char *name_object(json_t *object) {
    json_t *name = frl_member(object, "class_name");
    return name ? frl_text_of(name) : NULL;
}

// Its function sees the mask, and may pass it on or not, as a user's layer does.
static void apply_builder(frl_keras_call *call, json_t *config) {
    frl_flow inputs[FRL_MOST_LAYER_INPUTS];
    for (int i = 0; i < call->count; i++) {
        call->in[i].flow = frl_turn(call->to, call->in[i].flow, false);
        inputs[i] = frl_keras_masked(call->to, &call->in[i]);
    }
    call->layer->is_custom = true;
    frl_flow flow = frl_translate_by_builder(call->to, call->class_name, inputs, call->count,
                                             config, name_object);
    flow.is_masked &= flow.shape.rank > 2;
    call->out[0] = (frl_keras_value){flow, {flow.is_masked, flow, call->in->mask.origins}};
}

static void apply_rule(frl_keras_call *call, json_t *config) {
    frl_keras_masking masking = call->rule->masking;
    call->unread = json_object();
    frl_keras_add_unread(call, config);
    for (int i = 0; i < call->count; i++) {
        if (call->in[i].is_condition) frl_lack(call->to, "a comparison that is not a layer's mask");
        if (masking == FRL_DROPS_MASK || masking == FRL_BYPASSES_MASK)
            call->in[i].flow = frl_unmask(call->to, call->in[i].flow);
    }
    if (masking == FRL_PASSES_MASK || masking == FRL_BYPASSES_MASK)
        call->out->mask = call->in->mask;
    call->out->flow = call->rule->translate(call);
    check_unread(call);
    json_decref(call->unread);
}

void frl_keras_apply(frl_keras_call *call, json_t *config) {
    bool is_operation = call->layer->is_operation;
    call->out_count = 1;
    if (is_operation && frl_keras_is_condition(call)) return;
    call->rule = find_rule(call->class_name, is_operation);
    if (frl_has_builder(call->to, call->class_name)) {
        apply_builder(call, config);
    } else if (call->rule && json_is_object(config)) {
        apply_rule(call, config);
    } else {
        const char *operation = frl_text_of(frl_member(frl_member(config, "node_def"), "op"));
        frl_lack_builder(call->to, is_operation ? "operation" : "layer", call->class_name,
                         operation);
    }
}

frl_flow frl_keras_apply_within(frl_keras_call *call, json_t *json, frl_flow input) {
    frl_keras_call *inner = frl_keras_call_new(call->keras);
    if (!inner) return (frl_flow){0};
    inner->layer = call->layer;
    inner->class_name = frl_text_of(frl_member(json, "class_name"));
    inner->in[inner->count++].flow = input;
    if (frl_is_among(inner->class_name, "LeakyReLU ReLU ELU PReLU Softmax ThresholdedReLU") ||
        frl_has_builder(call->to, inner->class_name)) {
        frl_keras_apply(inner, frl_member(json, "config"));
    } else {
        frl_lack_builder(call->to, "activation", inner->class_name, "");
    }
    frl_flow flow = inner->out->flow;
    call->out->squashing = inner->out->squashing;
    frl_release(call->to->import->context, inner);
    return flow;
}

// A layer's first call declares its tensors, and any later one shares them.
static void note_tensors(frl_keras_call *call, int64_t first) {
    frl_translation *to = call->to;
    frl_keras_layer *layer = call->layer;
    if (!layer->is_translated) {
        layer->is_translated = true;
        layer->first_tensor = first;
        layer->end_tensor = to->tensors.count;
        return;
    }
    if (to->tensors.count - first != layer->end_tensor - layer->first_tensor)
        frl_refuse(to, "its calls do not all need the same weights");
    for (int64_t i = first; i < to->tensors.count && frl_translation_is_sound(to); i++)
        to->description.entries[to->tensors.items[i].layer].owner =
            to->tensors.items[layer->first_tensor + i - first].layer;
    to->tensors.count = first;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the models are nested.
static void call_at_each_step(frl_keras_call *call, int64_t index) {
    frl_translation *to = call->to;
    // A dense layer works on each step as it is, and so can be an output.
    if (frl_is(call->keras->layers[index + 1].class_name, "Dense")) {
        frl_keras_call_layer(call, index + 1);
        return;
    }
    frl_keras_mask mask = call->in->mask;
    if (call->count > 1) frl_lack(to, "TimeDistributed of several inputs");
    frl_flow x = frl_turn(to, frl_unmask(to, call->in->flow), false);
    call->in[0] = (frl_keras_value){frl_enter_steps(to, x)};
    call->output = NULL;
    frl_keras_call_layer(call, index + 1);
    frl_flow y = frl_turn(to, frl_unmask(to, call->out->flow), false);
    call->out[0] = (frl_keras_value){frl_leave_steps(y), mask};
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the models are nested.
void frl_keras_call_layer(frl_keras_call *call, int64_t index) {
    frl_keras *keras = call->keras;
    const frl_keras_layer *layer = &keras->layers[index];
    // Keras 3 overrides what was recorded.
    json_t *training = keras->source.major == 2 ? frl_member(call->keywords, "training") : NULL;
    if (json_is_true(training)) frl_lack(call->to, "a call with training=True");
    call->never_trains |= json_is_false(training);
    if (layer->is_model) {
        char name[FRL_NAME_SIZE];
        memcpy(name, call->to->name, sizeof name);
        frl_keras_call_model(call, index, NULL);
        memcpy(call->to->name, name, sizeof name);
    } else if (layer->end > index + 1) {
        call_at_each_step(call, index);
    } else {
        int64_t first = call->to->tensors.count;
        call->layer = &keras->layers[layer->original];
        call->class_name = layer->class_name;
        frl_keras_apply(call, layer->config);
        note_tensors(call, first);
    }
}
