// Calls the layers of a sequential or a functional model, each once its inputs are there.
#include "io/keras/call.h"

#include <string.h>

// One call of a layer. Its outputs are among the graph's values.
typedef struct {
    int64_t first;
    int count; // 0 until it has been made.
} node;

typedef struct {
    int64_t layer;
    int64_t first_node, node_count;
    int64_t lowest; // The least number by which any reference knows one of its calls.
} member;

typedef struct {
    frl_keras_call *call; // Of the model.
    frl_keras_output *outputs;
    json_t *numbers; // Of the members, by name.
    member *members;
    node *nodes;
    frl_keras_value *values;
    int64_t member_count, value_count, value_capacity;
} graph;

bool frl_keras_is_reference(const json_t *value) {
    return json_is_string(json_array_get(value, 0)) && json_is_integer(json_array_get(value, 1)) &&
           json_is_integer(json_array_get(value, 2));
}

static const char *next_key(json_t *object, const char *after) {
    const char *key = NULL, *next = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value) {
        if ((!after || strcmp(key, after) > 0) && (!next || strcmp(key, next) < 0)) next = key;
    }
    return next;
}

// NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the nesting.
static void collect(json_t **list, json_t *value) {
    if (frl_keras_is_reference(value)) {
        frl_json_append(list, json_incref(value));
        return;
    }
    for (size_t i = 0; i < json_array_size(value); i++) collect(list, json_array_get(value, i));
    if (json_object_size(value) > FRL_MOST_LAYER_INPUTS) return;
    for (const char *key = next_key(value, NULL); key; key = next_key(value, key))
        collect(list, json_object_get(value, key));
}

json_t *frl_keras_references(frl_translation *to, json_t *value) {
    json_t *list = json_array();
    collect(&list, value);
    return frl_checked(to, list);
}

const char *frl_keras_name_of(json_t *value, const json_t *reference) {
    const char *key = NULL;
    json_t *held = NULL;
    json_object_foreach(value, key, held) {
        if (held == reference) return key;
    }
    return frl_text_of(json_array_get(reference, 0));
}

static json_t *nodes_of(const graph *model, const member *each) {
    return frl_member(model->call->keras->layers[each->layer].json, "inbound_nodes");
}

static member *find_member(const graph *model, const json_t *reference) {
    json_t *number = json_object_get(model->numbers, frl_text_of(json_array_get(reference, 0)));
    return number ? &model->members[json_integer_value(number)] : NULL;
}

// A nested model may count its own definition as its first call.
static node *find_node(const graph *model, const json_t *reference, bool is_output) {
    const member *source = find_member(model, reference);
    if (!source) return NULL;
    const frl_keras *keras = model->call->keras;
    const frl_keras_layer *layer = &keras->layers[source->layer];
    int64_t number = frl_integer_or(json_array_get(reference, 1), 0);
    if (layer->is_model && number > 0)
        number -=
            source->node_count == 1 ||
            (keras->source.major == 2 ? source->lowest > 0
                                      : is_output && !frl_is(layer->class_name, "Sequential"));
    return number >= 0 && number < source->node_count ? &model->nodes[source->first_node + number]
                                                      : NULL;
}

static frl_keras_value value_of(const graph *model, const json_t *reference, bool is_output) {
    const node *source = find_node(model, reference, is_output);
    int64_t index = frl_integer_or(json_array_get(reference, 2), 0);
    if (source && index >= 0 && index < source->count) return model->values[source->first + index];
    frl_refuse(model->call->to, "it refers to an output of '%.100s' that there is not",
               frl_text_of(json_array_get(reference, 0)));
    return (frl_keras_value){0};
}

static void keep(graph *model, node *made, const frl_keras_value *values, int count) {
    frl_translation *to = model->call->to;
    if (frl_reserve(to->import->context, &model->values, &model->value_capacity,
                    model->value_count + count, sizeof *values)) {
        frl_checked(to, NULL);
        return;
    }
    memcpy(model->values + model->value_count, values, (size_t)count * sizeof *values);
    *made = (node){model->value_count, count};
    model->value_count += count;
}

// Keras 2 lists a call's inputs, with its keywords after each. Keras 3 has "args" and "kwargs".
static json_t *keywords_of(json_t *inbound) {
    if (json_is_object(inbound)) return frl_member(inbound, "kwargs");
    return json_array_get(frl_keras_is_reference(inbound) ? inbound : json_array_get(inbound, 0),
                          3);
}

static json_t *arguments_of(json_t *inbound) {
    return json_is_object(inbound) ? frl_member(inbound, "args") : inbound;
}

static bool is_mask_keyword(const char *key) {
    return frl_is_among(key, "mask query_mask value_mask key_mask");
}

static json_t *inputs_of(json_t *inbound) {
    static const char *const ordered[] = {"inputs", "sequences", "query",        "x", "x1", "x2",
                                          "value",  "key",       "initial_state"};
    json_t *list = json_array(), *keywords = keywords_of(inbound);
    collect(&list, arguments_of(inbound));
    for (size_t i = 0; i < FRL_COUNT(ordered); i++)
        collect(&list, frl_member(keywords, ordered[i]));
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(keywords, key, value) {
        bool is_other = !is_mask_keyword(key);
        for (size_t i = 0; i < FRL_COUNT(ordered); i++) is_other &= !frl_is(key, ordered[i]);
        if (is_other) collect(&list, value);
    }
    return list;
}

static json_t *references_in(const graph *model, json_t *inbound) {
    json_t *list = json_array();
    collect(&list, arguments_of(inbound));
    collect(&list, keywords_of(inbound));
    return frl_checked(model->call->to, list);
}

// A reference to nothing is ready, so that it is reported.
static bool is_ready(const graph *model, json_t *inbound) {
    json_t *list = references_in(model, inbound);
    bool ready = true;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const node *source = find_node(model, json_array_get(list, i), false);
        ready &= !source || source->count;
    }
    json_decref(list);
    return ready;
}

// Keras would have passed the inputs' own masks anyway. Any other must be an array of steps.
static void take_masks(const graph *model, frl_keras_call *call) {
    frl_translation *to = call->to;
    uint64_t origins = 0;
    for (int i = 0; i < call->count; i++) origins |= call->in[i].mask.origins;
    const char *key = NULL;
    json_t *given = NULL;
    json_object_foreach(call->keywords, key, given) {
        json_t *list = is_mask_keyword(key) ? frl_keras_references(to, given) : NULL;
        for (size_t i = 0; i < json_array_size(list); i++) {
            frl_keras_value mask = value_of(model, json_array_get(list, i), false);
            if (!frl_translation_is_sound(to) ||
                (mask.is_condition && !(mask.mask.origins & ~origins)))
                continue;
            if (mask.is_condition || mask.flow.shape.rank != 2 || !frl_keras_is_reference(given) ||
                !frl_is(key, "mask")) {
                frl_lack(to, "a '%s' that is worked out by operations", key);
                continue;
            }
            frl_flow steps =
                frl_translate(to, "reshape", frl_unmask(to, mask.flow), "shape=[0, 1]");
            call->in->flow = frl_unmask(to, call->in->flow);
            call->in->mask = (frl_keras_mask){true, frl_translate(to, "mask_value", steps, NULL)};
        }
        json_decref(list);
    }
}

static void make_call(graph *model, const member *each, int64_t number) {
    frl_keras *keras = model->call->keras;
    frl_translation *to = &keras->to;
    frl_keras_call *call = frl_keras_call_new(keras);
    json_t *inbound = json_array_get(nodes_of(model, each), (size_t)number);
    json_t *inputs = inputs_of(inbound);
    node *made = &model->nodes[each->first_node + number];
    frl_layer_begin(to, keras->layers[each->layer].name);
    if (call && inputs) {
        call->arguments = arguments_of(inbound);
        call->keywords = keywords_of(inbound);
        call->never_trains = model->call->never_trains;
        if (json_array_size(inputs) == 0)
            frl_refuse(to, "its \"inbound_nodes\" are not in a form of Keras %s that is known",
                       keras->source.version);
        if (json_array_size(inputs) > FRL_COUNT(call->in))
            frl_lack(to, "over %zu inputs", FRL_COUNT(call->in));
        for (size_t i = 0; i < json_array_size(inputs) && i < FRL_COUNT(call->in); i++)
            call->in[call->count++] = value_of(model, json_array_get(inputs, i), false);
        for (frl_keras_output *output = model->outputs; output && output->name; output++)
            if (find_node(model, output->reference, true) == made) call->output = output;
        take_masks(model, call);
        frl_keras_call_layer(call, each->layer);
        keep(model, made, call->out, (int)frl_max(call->out_count, 1));
    } else {
        frl_checked(to, NULL);
    }
    frl_layer_end(to);
    json_decref(inputs);
    frl_release(to->import->context, call);
}

static void note_references(const graph *model, json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        member *source = find_member(model, json_array_get(list, i));
        int64_t number = frl_integer_or(json_array_get(json_array_get(list, i), 1), 0);
        if (source) source->lowest = frl_min(source->lowest, number);
    }
    json_decref(list);
}

static bool list_members(graph *model, int64_t index, json_t *outputs) {
    const frl_keras *keras = model->call->keras;
    const ferrule_context *context = keras->to.import->context;
    int64_t end = keras->layers[index].end, nodes = 0;
    model->members = frl_allocate(context, end - index, sizeof(member));
    for (int64_t i = index + 1; model->members && i < end; i = keras->layers[i].end) {
        frl_json_set(&model->numbers, keras->layers[i].name, json_integer(model->member_count));
        member *each = &model->members[model->member_count++];
        *each = (member){i, nodes, .lowest = 1};
        each->node_count = frl_max((int64_t)json_array_size(nodes_of(model, each)), 1);
        nodes += each->node_count;
    }
    model->nodes = frl_allocate(context, nodes + 1, sizeof(node));
    if (!model->members || !model->nodes || !model->numbers || !outputs) return false;
    for (member *each = model->members; each < model->members + model->member_count; each++)
        for (size_t i = 0; i < json_array_size(nodes_of(model, each)); i++)
            note_references(model, references_in(model, json_array_get(nodes_of(model, each), i)));
    note_references(model, json_incref(outputs));
    return true;
}

static void take_inputs(graph *model, json_t *config) {
    frl_keras_call *call = model->call;
    json_t *inputs = frl_keras_references(call->to, frl_member(config, "input_layers"));
    if (json_array_size(inputs) != (size_t)call->count)
        frl_refuse(call->to, "it has %zu inputs, but is given %d", json_array_size(inputs),
                   call->count);
    for (size_t i = 0; i < json_array_size(inputs) && i < FRL_COUNT(call->in); i++) {
        node *input = find_node(model, json_array_get(inputs, i), false);
        if (input) keep(model, input, &call->in[i], 1);
    }
    json_decref(inputs);
}

// The layers are listed in an order in which they can run, but for those that are called again.
static void make_calls(graph *model) {
    frl_keras *keras = model->call->keras;
    const member *waiting = NULL;
    for (bool has_moved = true; has_moved && !keras->to.status;) {
        has_moved = false;
        waiting = NULL;
        for (member *each = model->members; each < model->members + model->member_count; each++) {
            json_t *inbound = nodes_of(model, each);
            for (size_t i = 0; i < json_array_size(inbound) && !keras->to.status; i++) {
                if (model->nodes[each->first_node + (int64_t)i].count) continue;
                bool ready = is_ready(model, json_array_get(inbound, i));
                if (ready) make_call(model, each, (int64_t)i);
                if (!ready && !waiting) waiting = each;
                has_moved |= ready;
            }
        }
    }
    if (waiting)
        frl_refuse(&keras->to,
                   "layer '%s' waits for an input that never comes: the layers form a "
                   "cycle, or one is not connected",
                   keras->layers[waiting->layer].name);
}

static void call_functional(frl_keras_call *call, int64_t index, frl_keras_output *outputs) {
    const ferrule_context *context = call->to->import->context;
    json_t *config = call->keras->layers[index].config;
    graph model = {call, outputs, json_object()};
    json_t *results = frl_keras_references(call->to, frl_member(config, "output_layers"));
    if (list_members(&model, index, results)) {
        take_inputs(&model, config);
        make_calls(&model);
        if (json_array_size(results) > FRL_COUNT(call->out))
            frl_lack(call->to, "over %zu outputs", FRL_COUNT(call->out));
        for (size_t i = 0; i < json_array_size(results) && i < FRL_COUNT(call->out); i++)
            call->out[call->out_count++] = value_of(&model, json_array_get(results, i), true);
    } else {
        frl_checked(call->to, NULL);
    }
    json_decref(results);
    json_decref(model.numbers);
    frl_release(context, model.members);
    frl_release(context, model.nodes);
    frl_release(context, model.values);
}

static void call_sequential(frl_keras_call *call, int64_t index, frl_keras_output *outputs) {
    frl_keras *keras = call->keras;
    call->out[0] = call->in[0];
    call->out_count = 1;
    for (int64_t i = index + 1; i < keras->layers[index].end && !keras->to.status;
         i = keras->layers[i].end) {
        if (frl_is(keras->layers[i].class_name, "InputLayer")) continue;
        frl_keras_call *next = frl_keras_call_new(keras);
        if (!next) return;
        next->in[next->count++] = call->out[0];
        next->never_trains = call->never_trains;
        if (keras->layers[i].end == keras->layers[index].end) next->output = outputs;
        frl_layer_begin(call->to, keras->layers[i].name);
        frl_keras_call_layer(next, i);
        frl_layer_end(call->to);
        call->out[0] = next->out[0];
        frl_release(keras->to.import->context, next);
    }
}

void frl_keras_call_model(frl_keras_call *call, int64_t index, frl_keras_output *outputs) {
    bool is_sequential = frl_is(call->keras->layers[index].class_name, "Sequential");
    (is_sequential ? call_sequential : call_functional)(call, index, outputs);
}
