#include "model/model.h"

#include "base/number.h"
#include "base/suggest.h"
#include "model/edition.h"

#include <string.h>

static void describe_objective(frl_port *port, const frl_objective *objective) {
    static const frl_port_kind kinds[] = {
        [FRL_NO_LOSS] = FRL_PORT_FEATURES,       [FRL_TARGET_NONE] = FRL_PORT_FEATURES,
        [FRL_TARGET_AMOUNTS] = FRL_PORT_VALUES,  [FRL_TARGET_UNSCALED] = FRL_PORT_VALUES,
        [FRL_TARGET_CLASSES] = FRL_PORT_CLASSES, [FRL_TARGET_BINARY] = FRL_PORT_BINARY,
        [FRL_TARGET_SIGNS] = FRL_PORT_BINARY,    [FRL_TARGET_OTHER] = FRL_PORT_VALUES,
    };
    frl_target_kind kind = objective->kind;
    port->kind = kinds[kind];
    port->gives_logits = objective->gives_logits;
    port->is_provisional = objective->is_provisional;
    port->is_unsupervised = kind == FRL_TARGET_NONE;
    port->keeps_scale = kind == FRL_TARGET_UNSCALED || kind == FRL_TARGET_OTHER;
    port->takes_signs = kind == FRL_TARGET_SIGNS;
    port->has_own_target = kind == FRL_TARGET_OTHER;
    if (port->has_own_target) port->target_shape = frl_shape_example(&objective->target_shape);
}

static void describe_fields(frl_port *port, const frl_description *description, int32_t input) {
    port->field_count = 0;
    for (int64_t i = 0; i < description->count; i++) {
        const frl_field_sizes *sizes = frl_entry_field_sizes(&description->entries[i]);
        if (!sizes || description->entries[i].inputs[0] != input) continue;
        for (int64_t field = 0; field < sizes->count && sizes->count > 1; field++) {
            int64_t limit = port->field_count ? port->field_limits[field] : port->index_limit;
            port->field_limits[field] = (int32_t)frl_min(limit, frl_field_size(sizes, field));
        }
        if (sizes->count > 1) port->field_count = sizes->count;
    }
}

static void describe_reading(frl_port *port, const frl_description *description,
                             const frl_terminal *terminal) {
    const frl_entry *reader = frl_description_index_reader(description, terminal->entry);
    frl_format(port->reader, sizeof port->reader, "%s", reader ? reader->name : "");
    port->index_limit = terminal->reading.index_limit;
    describe_fields(port, description, terminal->entry);
    port->takes_integers = terminal->reading.is_whole;
    port->has_padding = terminal->reading.has_padding;
    port->takes_bytes = description->options.raw_bytes;
    port->padding = terminal->reading.padding;
    port->channels_first =
        description->options.layout == FRL_CHANNELS_FIRST && port->shape.rank > 1 && !reader;
}

static ferrule_status describe_ports(ferrule_model *model, const frl_network *network) {
    frl_ports *ports = &model->ports;
    if (!ports->items)
        ports->items = frl_allocate(model->context, network->terminal_count, sizeof(frl_port));
    if (!ports->items) return FERRULE_E_MEMORY;
    ports->refuses_padding = network->refuses_padding;
    ports->input_count = network->input_count;
    ports->count = network->terminal_count;
    for (int64_t i = 0; i < ports->count; i++) {
        const frl_terminal *terminal = &network->terminals[i];
        frl_port *port = &ports->items[i];
        ferrule_shape shape = frl_shape_of(&network->graph, terminal->value);
        frl_format(port->name, sizeof port->name, "%s",
                   model->description.entries[terminal->entry].name);
        port->kind = FRL_PORT_INPUT;
        if (i >= ports->input_count) describe_objective(port, &terminal->objective);
        port->shape = frl_shape_example(&shape);
        port->has_own_steps = network->results[terminal->entry].has_own_steps;
        port->gathers_steps = network->results[terminal->entry].gathers_steps;
        describe_reading(port, &model->description, terminal);
    }
    return FERRULE_OK;
}

ferrule_status frl_model_lay_out(ferrule_model *model) {
    frl_release(model->context, model->parameters.items);
    model->parameters = (frl_parameters){0};
    frl_network network;
    ferrule_status status = frl_network_build(&network, &model->description, &model->parameters,
                                              &(frl_build_options){.declared = &model->parameters});
    if (!status) status = describe_ports(model, &network);
    frl_network_free(&network);
    return status;
}

static ferrule_status check_wiring(const frl_description *description) {
    if (description->count == 0)
        return frl_fail(FERRULE_E_USAGE, "the model has no inputs or layers");
    for (int64_t i = 0; i < description->count; i++) {
        const frl_entry *entry = &description->entries[i];
        if (!entry->type && !entry->is_read)
            return frl_fail_in_entry(
                frl_fail(FERRULE_E_OPTION, "no layer takes it; use it or remove it"), entry);
    }
    return FERRULE_OK;
}

ferrule_status frl_model_new(ferrule_model **out, frl_description *description) {
    ferrule_model *model = frl_allocate(description->context, 1, sizeof *model);
    if (!model) {
        frl_description_free(description);
        return FERRULE_E_MEMORY;
    }
    model->context = description->context;
    model->description = *description;
    *description = frl_description_empty(model->context);
    ferrule_status status = check_wiring(&model->description);
    if (!status && !frl_description_open_entry(&model->description))
        status = frl_model_lay_out(model);
    if (status) {
        ferrule_model_free(model);
        return status;
    }
    *out = model;
    return FERRULE_OK;
}

ferrule_status frl_model_create(ferrule_model **out, frl_description *description,
                                const char *options) {
    ferrule_model *model = NULL;
    ferrule_status status = frl_description_set_options(description, options, NULL);
    if (!status) frl_description_spread_initializers(description);
    if (!status) status = frl_model_new(&model, description);
    if (!status && model->ports.count) status = frl_model_initialize(model);
    frl_description_free(description);
    if (status) {
        ferrule_model_free(model);
        return status;
    }
    *out = model;
    return FERRULE_OK;
}

ferrule_status frl_model_inherit(ferrule_model *model, const frl_legacy *legacy) {
    frl_legacy left = *legacy;
    ferrule_status status = FERRULE_OK;
    if (model->weights) {
        frl_legacy_give_weights(model, legacy);
        left.weights = NULL;
        status = frl_legacy_give_encoders(&model->adapted, model, legacy);
    }
    return status || model->adapted ? status
                                    : frl_legacy_copy(&model->legacy, &left, model->context);
}

void ferrule_model_free(ferrule_model *model) {
    if (!model) return;
    const ferrule_context *context = model->context;
    for (int64_t i = 0; i < model->ports.count; i++)
        frl_encoder_free(&model->ports.items[i].encoder, context);
    frl_model_free_slots(model);
    frl_editions_free(model);
    frl_legacy_free(&model->legacy, context);
    frl_weights_release(model->weights, context);
    frl_release(context, model->ports.items);
    frl_release(context, model->parameters.items);
    frl_description_free(&model->description);
    frl_release(context, model);
}

ferrule_status frl_model_check_complete(const ferrule_model *model) {
    const frl_entry *open = frl_description_open_entry(&model->description);
    if (!open) return FERRULE_OK;
    const char *option = open->type ? open->type->fields->name : "shape";
    const char *quote = open->type ? "'" : "";
    bool is_plural = option[strlen(option) - 1] == 's';
    frl_error_set(
        "its %s%s%s %s left to the data; give %s in the description, or give the model data first",
        quote, option, quote, is_plural ? "are" : "is", is_plural ? "them" : "it");
    return frl_fail_in_entry(FERRULE_E_USAGE, open);
}

ferrule_status frl_model_find_port(int64_t *out, const ferrule_model *model, const char *name,
                                   bool is_input) {
    const frl_ports *ports = &model->ports;
    int64_t first = is_input ? 0 : ports->input_count,
            end = is_input ? ports->input_count : ports->count;
    for (*out = first; *out < end; ++*out)
        if (name ? strcmp(ports->items[*out].name, name) == 0 : end - first == 1) return FERRULE_OK;
    frl_suggestion suggestion = {.given = name ? name : ""};
    for (int64_t i = first; i < end; i++) frl_suggestion_offer(&suggestion, ports->items[i].name);
    const char *side = is_input ? "input" : "output", *hint = frl_suggestion_hint(&suggestion);
    if (!name)
        return frl_fail(FERRULE_E_USAGE, "the model has several %ss, so name one; %s", side, hint);
    return frl_fail(FERRULE_E_USAGE, "the model has no %s named '%s'; %s", side, name, hint);
}

ferrule_status ferrule_model_describe(ferrule_report **out, const ferrule_model *model) {
    if (out) *out = NULL;
    if (!out || !model) return frl_fail_null();
    return frl_report_new(out, model->context, frl_description_to_json(&model->description));
}
