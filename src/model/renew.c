// A new head for other classes.
#include "base/number.h"
#include "data/fit.h"
#include "model/builder.h"

#include <ferrule/surgery.h>

#include <string.h>

typedef struct {
    enum { IF_UNKNOWN, IF_DIFFERENT, ALWAYS } when;
} renewal_options;

static const frl_choice occasions[] = {
    {"unknown", IF_UNKNOWN}, {"different", IF_DIFFERENT}, {"always", ALWAYS}, {0}};

static const frl_field fields[] = {
    {FRL_FIELD(renewal_options, when), FRL_CHOICE(occasions), "different"}, {0}};

static int64_t count_classes(const frl_port *port) {
    return port->kind == FRL_PORT_BINARY ? 2 : frl_shape_channels(&port->shape);
}

// The number that a class of `port` has in `old`, or -1. Classes without names go by their numbers.
static int64_t find_class(const frl_port *old, const frl_port *port, int64_t index) {
    const char *name = frl_port_class_name(port, index);
    if (!name) return index < count_classes(old) ? index : -1;
    for (int64_t i = 0; i < count_classes(old); i++) {
        const char *own = frl_port_class_name(old, i);
        if (strcmp(own ? own : frl_real_text((double)i).chars, name) == 0) return i;
    }
    return -1;
}

static bool classes_differ(const frl_port *old, const frl_port *port, bool in_number) {
    if (!frl_port_has_classes(port)) return false;
    bool differ = in_number && count_classes(old) != count_classes(port);
    for (int64_t i = 0; i < count_classes(port); i++) differ |= find_class(old, port, i) < 0;
    return differ;
}

// A class that both know by name starts with what was learnt for it.
static void keep_known_classes(ferrule_model *renewed, const ferrule_model *model, int64_t index) {
    const frl_port *port = &renewed->ports.items[index], *old = &model->ports.items[index];
    int32_t head = frl_description_find(&model->description, port->name);
    if (old->kind != FRL_PORT_CLASSES || port->kind != FRL_PORT_CLASSES ||
        !frl_port_class_name(old, 0) || !frl_port_class_name(port, 0))
        return;
    for (int64_t i = 0; i < model->parameters.count; i++) {
        const frl_parameter *item = &model->parameters.items[i];
        if (item->layer != head || !item->trainable) continue;
        frl_tensor from = frl_model_tensor_in(model, model->weights->values, i);
        frl_tensor to = frl_model_tensor_in(renewed, renewed->weights->values, i);
        for (int64_t unit = 0; unit < count_classes(port); unit++) {
            int64_t known = find_class(old, port, unit);
            for (int64_t row = 0; known >= 0 && row < frl_tensor_rows(&to); row++)
                frl_set(&to, row * count_classes(port) + unit,
                        frl_get(&from, row * count_classes(old) + known));
        }
    }
}

// Whether a table's target can only be amounts.
static ferrule_status find_amounts(bool *out, const ferrule_data *data) {
    ferrule_data rows;
    frl_survey target = {.is_whole = true};
    if (!data->source->is_table) return FERRULE_OK;
    ferrule_status status = frl_data_table_rows(&rows, data);
    if (!status) status = frl_survey_table(&target, &rows);
    frl_rows_free(&rows.part, data->context);
    *out = !target.is_whole && !target.names_classes;
    return status;
}

// A classifier stays one where it can, since whole numbers might be taken for amounts.
static ferrule_status rebuild(ferrule_model **out, const ferrule_model *model, const frl_port *port,
                              bool to_amounts) {
    ferrule_builder *builder = ferrule_builder_from_model(model);
    const frl_entry *head =
        &model->description.entries[frl_description_find(&model->description, port->name)];
    const char *loss = to_amounts || port->kind == FRL_PORT_VALUES ? "activation=auto, loss=auto"
                       : port->kind == FRL_PORT_BINARY ? "activation=auto, loss=cross_entropy"
                                                       : "";
    if (strcmp(head->type->name, "output") == 0) {
        ferrule_builder_change(builder, port->name, "units=auto, weights=auto, %s", loss);
    } else {
        ferrule_builder_change(builder, port->name, "units=auto");
    }
    if (builder && !builder->status)
        frl_builder_conclude(builder, frl_legacy_forget(&builder->legacy, port->name), 0);
    ferrule_status status = ferrule_model_build(out, builder, NULL);
    ferrule_builder_free(builder);
    return status;
}

// The port of the model's only loss, if its layer has units; or -1.
static int64_t find_head(const ferrule_model *model) {
    for (int64_t i = model->ports.input_count; i < model->ports.count; i++) {
        int32_t entry = frl_description_find(&model->description, model->ports.items[i].name);
        if (model->description.entries[entry].type->head == FRL_HEAD_WITH_UNITS)
            return frl_ports_count_losses(&model->ports) == 1 ? i : -1;
    }
    return -1;
}

// `*draft` may be made, and yet not be wanted.
static ferrule_status renew(bool *is_wanted, ferrule_model **draft, const ferrule_model *model,
                            const ferrule_data *data, renewal_options chosen) {
    int64_t index = find_head(model);
    if (index < 0 && chosen.when == ALWAYS)
        return frl_fail(FERRULE_E_USAGE,
                        "only a model with one loss, in an 'output' layer of known "
                        "units, can be given a new head");
    if (index < 0) return FERRULE_OK;
    const frl_port *old = &model->ports.items[index];
    bool may_differ = frl_port_gives_one_class(old) && !model->untouched;
    if (chosen.when != ALWAYS && !may_differ) return FERRULE_OK;
    bool to_amounts = false;
    ferrule_status status = chosen.when == ALWAYS ? find_amounts(&to_amounts, data) : FERRULE_OK;
    if (!status) status = rebuild(draft, model, old, to_amounts);
    if (!status) status = ferrule_model_adapt(*draft, data);
    // Data that suits no head is for the trainer to explain.
    if (status) return chosen.when == ALWAYS || status == FERRULE_E_MEMORY ? status : FERRULE_OK;
    const frl_port *port = &(*draft)->ports.items[index];
    if (chosen.when != ALWAYS &&
        !classes_differ(old, port, chosen.when == IF_DIFFERENT || !model->adapted))
        return FERRULE_OK;
    keep_known_classes(*draft, model, index);
    frl_log(model->context, chosen.when == ALWAYS ? FERRULE_LOG_NOTE : FERRULE_LOG_WARNING,
            "%s '%s' is a new head, with %lld units where it had %lld",
            chosen.when == ALWAYS ? "layer" : "the classes are not the model's, so layer",
            port->name, (long long)frl_shape_channels(&port->shape),
            (long long)frl_shape_channels(&old->shape));
    *is_wanted = true;
    return FERRULE_OK;
}

ferrule_status ferrule_model_renew_head(ferrule_model **out, const ferrule_model *model,
                                        const ferrule_data *data, const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !model || !data) return frl_fail_null();
    renewal_options chosen;
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status =
        frl_settings_vread(model->context, &(frl_settings){fields, &chosen}, 1, options, arguments);
    va_end(arguments);
    ferrule_model *draft = NULL;
    bool is_wanted = false;
    if (!status) status = renew(&is_wanted, &draft, model, data, chosen);
    if (is_wanted) *out = draft;
    if (!is_wanted) ferrule_model_free(draft);
    return status;
}
