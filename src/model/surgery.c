// Changing a model's layers, and keeping the rest. Each operation copies the builder's description,
// entry by entry, into a new one.
#include "layer/expression/layer.h"
#include "model/builder.h"

#include <ferrule/surgery.h>

#include <string.h>

ferrule_builder *ferrule_builder_from_model(const ferrule_model *model) {
    ferrule_builder *builder =
        ferrule_builder_new(model ? (ferrule_context *)model->context : NULL);
    if (!builder) return NULL;
    ferrule_status status =
        model ? frl_description_copy(&builder->description, &model->description) : frl_fail_null();
    frl_builder_conclude(builder, status ? status : frl_legacy_of(&builder->legacy, model), 0);
    return builder;
}

// Fails the builder, and returns -1, if there is no such entry.
static int32_t find(ferrule_builder *builder, const char *name, bool needs_layer) {
    if (!builder || builder->status) return -1;
    int32_t index = name ? frl_description_find(&builder->description, name) : -1;
    if (index >= 0 && !needs_layer) return index;
    ferrule_status status =
        name ? frl_description_find_layer(&index, &builder->description, name) : frl_fail_null();
    return frl_builder_conclude(builder, status, index).id - 1;
}

ferrule_node ferrule_builder_find(ferrule_builder *builder, const char *name) {
    return (ferrule_node){find(builder, name, false) + 1};
}

typedef struct {
    ferrule_builder *builder;
    frl_description made;
    int32_t *places;  // Where each old entry has gone, or -1.
    int32_t *sources; // What now reads in its place: the same, but after an insertion.
    bool *is_kept;
} operation;

static ferrule_status begin(operation *at, ferrule_builder *builder) {
    const frl_description *old = &builder->description;
    frl_description rest = *old;
    rest.count = 0;
    *at =
        (operation){builder, .places = frl_allocate(old->context, 2 * old->count, sizeof(int32_t)),
                    .is_kept = frl_allocate(old->context, old->count, sizeof(bool))};
    ferrule_status status = frl_description_copy(&at->made, &rest);
    if (!at->places || !at->is_kept) return FERRULE_E_MEMORY;
    at->sources = at->places + old->count;
    for (int64_t i = 0; i < 2 * old->count; i++) at->places[i] = -1;
    return status;
}

static ferrule_node finish(operation *at, ferrule_status status, int64_t node) {
    const ferrule_context *context = at->made.context;
    frl_description_free(status ? &at->made : &at->builder->description);
    if (!status) at->builder->description = at->made;
    frl_release(context, at->places);
    frl_release(context, at->is_kept);
    return frl_builder_conclude(at->builder, status, node);
}

static void map_inputs(int32_t *out, const operation *at, const frl_entry *entry) {
    for (int i = 0; i < entry->input_count; i++) out[i] = at->sources[entry->inputs[i]];
}

static ferrule_status carry_over(operation *at, int32_t index, frl_entry entry) {
    int32_t inputs[FRL_MOST_LAYER_INPUTS];
    map_inputs(inputs, at, &entry);
    at->places[index] = at->sources[index] = (int32_t)at->made.count;
    if (entry.type && at->places[entry.owner] < 0)
        return frl_fail_in_entry(frl_fail(FERRULE_E_USAGE,
                                          "it has the weights of '%s', which would be dropped; cut "
                                          "the model at that layer's side instead",
                                          at->builder->description.entries[entry.owner].name),
                                 &entry);
    entry.owner = entry.type ? at->places[entry.owner] : 0;
    entry.inputs = inputs;
    entry.is_read = false;
    return frl_description_append(&at->made, &entry);
}

static ferrule_status carry_range(operation *at, int64_t first, int64_t end, bool only_kept) {
    ferrule_status status = FERRULE_OK;
    for (int32_t i = (int32_t)first; i < end && !status; i++)
        if (!only_kept || at->is_kept[i])
            status = carry_over(at, i, at->builder->description.entries[i]);
    return status;
}

ferrule_node ferrule_builder_cut(ferrule_builder *builder, const char *name) {
    int32_t last = find(builder, name, false);
    if (last < 0) return (ferrule_node){0};
    const frl_description *old = &builder->description;
    operation at;
    ferrule_status status = begin(&at, builder);
    if (!status) {
        at.is_kept[last] = true;
        frl_description_mark_sources(at.is_kept, old);
        status = carry_range(&at, 0, old->count, true);
    }
    // A layer that is added later may get the name of one that has gone.
    for (int64_t i = 0; i < old->count && !status; i++)
        if (!at.is_kept[i]) status = frl_legacy_forget(&builder->legacy, old->entries[i].name);
    return finish(&at, status, at.made.count - 1);
}

ferrule_node ferrule_builder_start_at(ferrule_builder *builder, const char *name, const char *input,
                                      ferrule_shape shape) {
    int32_t first = find(builder, name, true);
    if (first < 0) return (ferrule_node){0};
    const frl_description *old = &builder->description;
    const frl_entry *entry = &old->entries[first];
    operation at;
    ferrule_status status = begin(&at, builder);
    if (!status && (!input || entry->input_count != 1))
        status = frl_fail_in_entry(
            frl_fail(FERRULE_E_USAGE, "it must have one input, and that a name"), entry);
    for (int64_t i = old->count - 1; i >= 0 && !status; i--) {
        at.is_kept[i] |= frl_entry_is_output(&old->entries[i]);
        for (int j = 0; at.is_kept[i] && i != first && j < old->entries[i].input_count; j++)
            at.is_kept[old->entries[i].inputs[j]] = true;
    }
    if (!status) status = carry_range(&at, 0, first, true);
    if (!status) status = frl_legacy_forget(&builder->legacy, input);
    if (!status) status = frl_description_add_input(&at.made, input, &shape);
    int32_t added = (int32_t)at.made.count - 1;
    if (!status) {
        int32_t before = at.sources[entry->inputs[0]];
        at.sources[entry->inputs[0]] = added;
        status = carry_over(&at, first, *entry);
        at.sources[entry->inputs[0]] = before;
    }
    if (!status) status = carry_range(&at, first + 1, old->count, true);
    return finish(&at, status, added);
}

// The layer `index` becomes one of this type and these options, with the same inputs.
static ferrule_node substitute(ferrule_builder *builder, int32_t index, const char *type,
                               const frl_text *options, ferrule_status status) {
    const frl_description *old = &builder->description;
    if (status) return frl_builder_conclude(builder, status, 0);
    operation at;
    int32_t inputs[FRL_MOST_LAYER_INPUTS];
    status = begin(&at, builder);
    if (!status) status = carry_range(&at, 0, index, false);
    if (!status) {
        map_inputs(inputs, &at, &old->entries[index]);
        at.places[index] = at.sources[index] = index;
        status = frl_description_add_layer(&at.made, type, inputs, old->entries[index].input_count,
                                           frl_text_string(options));
    }
    if (!status && strcmp(at.made.entries[index].name, old->entries[index].name) != 0)
        status = frl_fail_in_entry(frl_fail(FERRULE_E_OPTION, "it keeps its name"),
                                   &old->entries[index]);
    if (!status) status = carry_range(&at, index + 1, old->count, false);
    return finish(&at, status, index);
}

ferrule_node ferrule_builder_replace(ferrule_builder *builder, const char *name, const char *type,
                                     const char *options, ...) {
    int32_t index = find(builder, name, true);
    if (index < 0) return (ferrule_node){0};
    frl_text text = {.context = builder->description.context};
    frl_option_append(&text, "name", name);
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = type ? frl_options_vformat(&text, options, arguments) : frl_fail_null();
    va_end(arguments);
    if (!status) status = frl_legacy_forget(&builder->legacy, name);
    ferrule_node node = substitute(builder, index, type, &text, status);
    frl_text_free(&text);
    return node;
}

// A layer of the user's is kept as its ops, so only how it is trained can change.
static ferrule_status change_training(frl_entry *entry, const ferrule_context *context,
                                      const char *options) {
    frl_text train = {.context = context};
    frl_option option;
    if (entry->train) frl_text_append(&train, entry->train);
    ferrule_status status = frl_option_next(&option, &options);
    for (; !status && option.name[0]; status = frl_option_next(&option, &options)) {
        if (strncmp(option.name, FRL_TRAIN_PREFIX, strlen(FRL_TRAIN_PREFIX)) != 0) {
            status = frl_fail(FERRULE_E_OPTION, "'%s' is settled; replace the layer instead",
                              option.name);
            break;
        }
        frl_option_append(&train, option.name + strlen(FRL_TRAIN_PREFIX), option.value);
    }
    if (!status) status = train.status;
    frl_release(context, status ? train.chars : entry->train);
    if (!status) entry->train = train.chars;
    return status ? frl_fail_in_entry(status, entry) : status;
}

ferrule_node ferrule_builder_change(ferrule_builder *builder, const char *name, const char *options,
                                    ...) {
    int32_t index = find(builder, name, true);
    if (index < 0) return (ferrule_node){0};
    frl_description *description = &builder->description;
    frl_entry *entry = &description->entries[index];
    frl_text text = {.context = description->context};
    if (!frl_is_expression(entry->type)) frl_entry_write_options(&text, description, entry);
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = frl_options_vformat(&text, options, arguments);
    va_end(arguments);
    if (!status && frl_is_expression(entry->type))
        status = change_training(entry, description->context, frl_text_string(&text));
    ferrule_node node = frl_is_expression(entry->type)
                            ? frl_builder_conclude(builder, status, index)
                            : substitute(builder, index, entry->type->name, &text, status);
    frl_text_free(&text);
    return node;
}

// The new layer is tried at the end first, where its default name is sure to be its own.
ferrule_node ferrule_builder_insert(ferrule_builder *builder, const char *after, const char *type,
                                    const char *options, ...) {
    int32_t index = find(builder, after, false);
    if (index < 0) return (ferrule_node){0};
    frl_description *old = &builder->description;
    frl_text text = {.context = old->context};
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = type ? frl_options_vformat(&text, options, arguments) : frl_fail_null();
    va_end(arguments);
    if (!status) status = frl_description_add_layer(old, type, &index, 1, frl_text_string(&text));
    frl_text_free(&text);
    if (status) return frl_builder_conclude(builder, status, 0);
    int32_t added = (int32_t)old->count - 1;
    operation at;
    status = begin(&at, builder);
    if (!status) status = carry_range(&at, 0, index + 1, false);
    if (!status) status = carry_range(&at, added, added + 1, false);
    if (!status) at.sources[index] = at.places[added];
    if (!status) status = carry_range(&at, index + 1, added, false);
    return finish(&at, status, index + 1);
}
