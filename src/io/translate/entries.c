// Adds a translation's entries, and finds the shape and the tensors of each.
#include "io/translate/translation.h"

#include "base/number.h"
#include "layer/expression/layer.h"

#include <string.h>

static void keep(frl_translation *to, ferrule_status status) {
    if (to->status) return;
    to->has_misfit = status == FERRULE_E_SHAPE;
    to->status = status && status != FERRULE_E_MEMORY ? FERRULE_E_FORMAT : status;
}

// The option is a list of sizes or, with several inputs, a list of those.
static void override_shape(ferrule_shape *shape, frl_translation *to) {
    const char *text = to->import->options.input_shapes;
    if (!*text || to->status) return;
    json_t *all = NULL;
    to->status = frl_json_parse_value(&all, text);
    if (to->status) return;
    json_t *sizes = all;
    if (json_is_array(json_array_get(all, 0)) || to->input_count)
        sizes = json_array_get(all, (size_t)to->input_count);
    shape->rank = (int)frl_min((int64_t)json_array_size(sizes), FERRULE_MAX_RANK);
    for (int axis = 0; axis < shape->rank; axis++) {
        json_t *size = json_array_get(sizes, (size_t)axis);
        shape->sizes[axis] = json_is_null(size) ? FERRULE_FREE : json_integer_value(size);
    }
    json_decref(all);
    if (!shape->rank)
        to->status =
            frl_fail(FERRULE_E_OPTION, "'input_shapes' must be a shape such as [3, 32, 32], "
                                       "or a list with one for each input");
}

frl_flow frl_translate_input(frl_translation *to, const char *name, ferrule_shape example) {
    override_shape(&example, to);
    to->input_count++;
    for (int axis = 0; axis < example.rank - 1 && to->frees_positions; axis++)
        example.sizes[axis] = FERRULE_FREE;
    if (!example.rank)
        frl_refuse(to,
                   "it does not say what shape its input '%.100s' has; give that, without the "
                   "batch, in the option 'input_shapes'",
                   name);
    if (frl_translation_is_sound(to))
        keep(to, frl_description_add_input(&to->description, name, &example));
    if (!frl_translation_is_sound(to)) return (frl_flow){0};
    int32_t entry = (int32_t)to->description.count - 1;
    example = frl_description_input_shape(&to->description, entry);
    return (frl_flow){entry, .shape = frl_shape_batched(FERRULE_FREE, &example),
                      .is_turned =
                          to->description.options.layout == FRL_CHANNELS_FIRST && example.rank > 1};
}

static void give(frl_translation *to, const char *options, va_list arguments) {
    if (frl_translation_is_sound(to))
        keep(to, frl_options_vformat(&to->options, options, arguments));
}

void frl_give(frl_translation *to, const char *options, ...) {
    va_list arguments;
    va_start(arguments, options);
    give(to, options, arguments);
    va_end(arguments);
}

void frl_give_json(frl_translation *to, const char *name, json_t *value) {
    if (!value || !frl_translation_is_sound(to)) return;
    ferrule_status status =
        json_is_object(value) ? FERRULE_E_OPTION : frl_json_to_option(&to->options, name, value);
    if (status == FERRULE_E_OPTION)
        frl_refuse(to, "its value for '%s' is not of a known form", name);
    keep(to, status);
}

void frl_give_list(frl_translation *to, const char *name, json_t *list) {
    frl_give_json(to, name, frl_checked(to, list));
    json_decref(list);
}

// Those that treat the steps of a sequence as they would examples.
static bool needs_no_wrapper(const char *type, int count) {
    static const char *const types[] = {"dense", "activation", "remask", "embedding", "dropout"};
    for (size_t i = 0; i < FRL_COUNT(types); i++)
        if (strcmp(type, types[i]) == 0) return true;
    return count > 1;
}

frl_entry *frl_translation_add(frl_translation *to, const char *type, const frl_flow *inputs,
                               int count) {
    frl_description *description = &to->description;
    if (count > FRL_MOST_LAYER_INPUTS) frl_lack(to, "over %d inputs", FRL_MOST_LAYER_INPUTS);
    if (count < 1) frl_refuse(to, "it has no input");
    char name[FRL_NAME_SIZE];
    frl_translation_name_part(name, to, type);
    frl_option_append(&to->options, "name", name);
    bool wraps = count && inputs[0].steps && !needs_no_wrapper(type, count);
    if (wraps) frl_option_append(&to->options, "layer", type);
    keep(to, to->options.status);
    int32_t sources[FRL_MOST_LAYER_INPUTS];
    if (frl_translation_is_sound(to)) {
        for (int i = 0; i < count; i++) sources[i] = inputs[i].entry;
        keep(to, frl_description_add_layer(description, wraps ? "time_distributed" : type, sources,
                                           count, to->options.chars));
    }
    frl_text_clear(&to->options);
    return frl_translation_is_sound(to) ? &description->entries[description->count - 1] : NULL;
}

static ferrule_shape example_of(const frl_flow *flow) {
    ferrule_shape example = flow->shape.rank ? frl_shape_example(&flow->shape) : flow->shape;
    return flow->steps ? frl_shape_batched(flow->steps, &example) : example;
}

static ferrule_status note_tensors(frl_translation *to, const frl_entry *entry,
                                   const frl_parameters *declared) {
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; i < declared->count && !status; i++) {
        frl_parameter tensor = declared->items[i];
        frl_format(tensor.name, sizeof tensor.name, "%s",
                   declared->items[i].name + strlen(entry->name) + 1);
        tensor.layer = (int32_t)(entry - to->description.entries);
        status = frl_parameters_add(&to->tensors, to->import->context, &tensor);
    }
    return status;
}

// Builds the layer alone, in a description that shares its config.
static ferrule_status rehearse(ferrule_shape *out, frl_translation *to, const frl_entry *entry,
                               const frl_flow *inputs) {
    const ferrule_context *context = to->import->context;
    int32_t count = entry->input_count, sources[FRL_MOST_LAYER_INPUTS];
    frl_description alone = frl_description_empty(context);
    alone.entries = frl_allocate(context, count + 1, sizeof *entry);
    if (!alone.entries) return FERRULE_E_MEMORY;
    alone.count = count + 1;
    for (int32_t i = 0; i < count; i++) {
        alone.entries[i] = (frl_entry){.shape = example_of(&inputs[i]), .is_read = true};
        sources[i] = i;
    }
    alone.entries[count] = *entry;
    alone.entries[count].inputs = sources;
    alone.entries[count].owner = count;
    frl_network network;
    frl_parameters declared = {0};
    ferrule_status status =
        frl_network_build(&network, &alone, &declared, &(frl_build_options){.declared = &declared});
    if (!status) *out = frl_shape_of(&network.graph, network.results[count].value);
    if (!status) status = note_tensors(to, entry, &declared);
    frl_network_free(&network);
    frl_release(context, declared.items);
    frl_release(context, alone.entries);
    return status;
}

static bool chief_has_tensors(const frl_translation *to) {
    for (int64_t i = to->tensors.count - 1; i >= 0 && to->tensors.items[i].layer >= to->chief; i--)
        if (to->tensors.items[i].layer == to->chief) return true;
    return false;
}

frl_flow frl_translation_probe(frl_translation *to, frl_entry *entry, const frl_flow *inputs) {
    if (!entry) return (frl_flow){0};
    frl_flow flow = inputs[0];
    flow.entry = (int32_t)(entry - to->description.entries);
    // It reads more of its input than a shape, and has the width that the caller gave that.
    bool is_state = strcmp(entry->type->name, "final_state") == 0;
    if (!is_state) keep(to, rehearse(&flow.shape, to, entry, inputs));
    if (!frl_translation_is_sound(to)) return (frl_flow){0};
    if (flow.steps) {
        flow.shape = frl_shape_example(&flow.shape);
        flow.shape.sizes[0] = FERRULE_FREE;
    }
    flow.is_turned &= flow.shape.rank > 2;
    if (!is_state && (to->chief < 0 || !chief_has_tensors(to))) to->chief = flow.entry;
    return flow;
}

frl_flow frl_translate(frl_translation *to, const char *type, frl_flow input, const char *options,
                       ...) {
    va_list arguments;
    va_start(arguments, options);
    give(to, options, arguments);
    va_end(arguments);
    return frl_translation_probe(to, frl_translation_add(to, type, &input, 1), &input);
}

frl_flow frl_translate_join(frl_translation *to, const char *type, const frl_flow *inputs,
                            int count, const char *options, ...) {
    va_list arguments;
    va_start(arguments, options);
    give(to, options, arguments);
    va_end(arguments);
    return frl_translation_probe(to, frl_translation_add(to, type, inputs, count), inputs);
}

static frl_flow adapt(frl_translation *to, const char *type, const frl_flow *inputs, int count,
                      const char *option, json_t *list) {
    frl_text pending = to->options;
    int32_t chief = to->chief;
    to->options = (frl_text){.context = pending.context};
    if (option) frl_give_list(to, option, list);
    frl_flow flow = frl_translate_join(to, type, inputs, count, NULL);
    frl_text_free(&to->options);
    to->options = pending;
    to->chief = chief;
    return flow;
}

frl_flow frl_adapt(frl_translation *to, const char *type, frl_flow flow) {
    return adapt(to, type, &flow, 1, NULL, NULL);
}

frl_flow frl_adapt_by(frl_translation *to, const char *type, frl_flow flow, const char *option,
                      json_t *list) {
    return adapt(to, type, &flow, 1, option, list);
}

frl_flow frl_remask(frl_translation *to, frl_flow flow, const frl_flow *sources, int count) {
    frl_flow inputs[FRL_MOST_LAYER_INPUTS + 1] = {flow};
    for (int i = 0; i < count; i++) inputs[i + 1] = sources[i];
    flow = adapt(to, "remask", inputs, count + 1, NULL, NULL);
    flow.is_masked = count > 0;
    return flow;
}

frl_flow frl_unmask(frl_translation *to, frl_flow flow) {
    return flow.is_masked ? frl_remask(to, flow, NULL, 0) : flow;
}

frl_flow frl_turn(frl_translation *to, frl_flow flow, bool turned) {
    int last = flow.shape.rank - 1;
    if (flow.is_turned == turned || last < 2) return flow;
    json_t *axes = json_array();
    for (int axis = 1; axis <= last; axis++)
        frl_json_append(&axes, json_integer((turned ? axis : axis + last - 2) % last + 1));
    flow = frl_adapt_by(to, "permute", frl_unmask(to, flow), "axes", axes);
    flow.is_turned = turned;
    return flow;
}

frl_flow frl_enter_steps(frl_translation *to, frl_flow flow) {
    if (flow.steps) frl_lack(to, "layers at each step, within others that are");
    if (flow.shape.rank < 3)
        frl_refuse(to, "it needs a sequence, but gets %s", frl_shape_text(&flow.shape).chars);
    if (!frl_translation_is_sound(to)) return (frl_flow){0};
    flow.steps = flow.shape.sizes[1];
    flow.shape = frl_shape_example(&flow.shape);
    flow.shape.sizes[0] = FERRULE_FREE;
    flow.is_turned = false;
    return flow;
}

frl_flow frl_leave_steps(frl_flow flow) {
    ferrule_shape example = example_of(&flow);
    if (flow.steps) flow.shape = frl_shape_batched(FERRULE_FREE, &example);
    flow.steps = 0;
    return flow;
}

int frl_flow_axis(const frl_flow *flow, int64_t axis) {
    int rank = flow->shape.rank;
    if (axis < 0) axis += rank;
    if (axis < 1 || axis >= rank) return 0;
    return !flow->is_turned ? (int)axis : axis == 1 ? rank - 1 : (int)axis - 1;
}

frl_flow frl_translate_program(frl_translation *to, const char *origin, const frl_flow *inputs,
                               int count, const char *program, ...) {
    enum { MOST_INPUTS = 3 };
    frl_flow plain[MOST_INPUTS] = {0};
    if (count > MOST_INPUTS) frl_lack(to, "%s of over %d inputs", origin, MOST_INPUTS);
    if (count && inputs[0].steps) frl_lack(to, "%s at each step of a sequence", origin);
    for (int i = 0; i < count && i < MOST_INPUTS; i++) plain[i] = frl_unmask(to, inputs[i]);
    frl_give(to, "origin=%s", origin);
    frl_option labels;
    bool is_loss =
        !frl_option_find(&labels, frl_text_string(&to->options), "labels") && labels.name[0];
    frl_entry *entry =
        frl_translation_add(to, is_loss ? "expression_loss" : "expression", plain, count);
    if (!entry) return (frl_flow){0};
    char name[FRL_NAME_SIZE];
    frl_translation_name_part(name, to, origin);
    memcpy(entry->name, name, sizeof name);
    va_list arguments;
    va_start(arguments, program);
    keep(to, frl_options_vformat(&((frl_expression_config *)entry->config)->programs[0], program,
                                 arguments));
    va_end(arguments);
    return frl_translation_probe(to, to->status ? NULL : entry, plain);
}
