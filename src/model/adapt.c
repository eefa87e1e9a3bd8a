// Settles what a description leaves to the data, and fits the encoders. The work is done on a
// draft, so a failure leaves the model as it was.
#include "model/model.h"

#include "data/fit.h"

static frl_entry *entry_of(ferrule_model *draft, const frl_port *port) {
    return &draft->description.entries[frl_description_find(&draft->description, port->name)];
}

static int64_t count_inputs(const frl_description *description) {
    int64_t count = 0;
    for (int64_t i = 0; i < description->count; i++) count += !description->entries[i].type;
    return count;
}

static int64_t count_heads(const frl_description *description) {
    int64_t count = 0;
    for (int64_t i = 0; i < description->count; i++)
        count += description->entries[i].type && description->entries[i].type->head;
    return count;
}

static ferrule_status settle_table_input(frl_entry *input, frl_encoder *encoder,
                                         const ferrule_data *data) {
    ferrule_status status = frl_fit_table_inputs(encoder, data);
    if (status) return status;
    ferrule_shape width = FERRULE_SHAPE(frl_encoder_width(encoder));
    if (input->shape.rank == 0) input->shape = width;
    if (frl_shape_count(&input->shape) == width.sizes[0]) return FERRULE_OK;
    frl_error_set(
        "input '%s' has shape %s, but the table's %lld input columns give shape %s, with a "
        "value for each category; leave \"inputs\" out of the description, or correct it",
        input->name, frl_shape_text(&input->shape).chars, (long long)encoder->count,
        frl_shape_text(&width).chars);
    return frl_fail_in_data(FERRULE_E_SHAPE, data);
}

static ferrule_status settle_array_input(frl_description *description, int32_t index,
                                         const ferrule_data *data, bool only) {
    frl_entry *input = &description->entries[index];
    const frl_array *array = NULL;
    ferrule_status status = frl_find_array(&array, data, input->name, true, only);
    if (status || input->shape.rank) return status;
    input->shape = frl_input_shape_for(data, array, input->name,
                                       frl_description_index_reader(description, index),
                                       description->options.layout == FRL_CHANNELS_FIRST);
    return FERRULE_OK;
}

// Each vocabulary that `model` leaves open reaches to the highest index in the data.
static ferrule_status settle_vocabularies(ferrule_model *draft, const ferrule_model *model,
                                          const ferrule_data *data) {
    for (int64_t i = 0; i < model->description.count; i++) {
        const frl_entry *given = &model->description.entries[i];
        if (!given->type || !given->type->index_inputs || !frl_entry_is_open(given)) continue;
        int64_t port = 0;
        frl_survey indices;
        ferrule_status status = frl_model_find_port(
            &port, draft, model->description.entries[given->inputs[0]].name, true);
        if (!status) status = frl_survey_array(&indices, data, &draft->ports, port);
        if (status) return status;
        *frl_entry_open_size(&draft->description.entries[i]) = indices.classes;
    }
    return FERRULE_OK;
}

// `port` is as a trial build gave it, with stand-in units where they are `open`.
static void settle_head(frl_head *head, bool open, const frl_port *port, const frl_survey *target) {
    int64_t units = frl_shape_channels(&port->shape);
    // Do the targets have a last axis that lines up with the units, or one class for each row?
    bool per_unit =
        target->is_distribution || target->shape.rank > port->shape.rank ||
        (target->shape.rank == port->shape.rank && frl_shape_channels(&target->shape) > 1);
    frl_port_kind kind = port->kind;
    if (port->is_provisional) {
        bool may_be_logits =
            head->activation == FRL_ACTIVATION_AUTO || head->activation == FRL_IDENTITY;
        bool classes = may_be_logits && (per_unit ? target->is_distribution
                                                  : target->names_classes ||
                                                        (target->is_whole && !open && units > 1));
        bool one_unit = !open && units == 1;
        kind = classes && !one_unit              ? FRL_PORT_CLASSES
               : classes && target->classes == 2 ? FRL_PORT_BINARY
                                                 : FRL_PORT_VALUES;
        head->loss = kind == FRL_PORT_CLASSES  ? FRL_CROSS_ENTROPY
                     : kind == FRL_PORT_BINARY ? FRL_BINARY_CROSS_ENTROPY
                                               : FRL_SQUARED_ERROR;
    }
    if (open)
        head->units = per_unit                   ? frl_shape_channels(&target->shape)
                      : kind == FRL_PORT_CLASSES ? target->classes
                                                 : 1;
}

static ferrule_status settle_output(ferrule_model *draft, const frl_port *port, bool open,
                                    const ferrule_data *data) {
    if (!open && !port->is_provisional) return FERRULE_OK;
    frl_survey target;
    ferrule_status status = data->source->is_table ? frl_survey_table(&target, data)
                                                   : frl_survey_array(&target, data, &draft->ports,
                                                                      port - draft->ports.items);
    if (!status) settle_head(entry_of(draft, port)->config, open, port, &target);
    return status;
}

static ferrule_status fit_table_target(frl_port *port, const ferrule_data *data) {
    bool as_classes = port->kind != FRL_PORT_VALUES;
    int64_t size = frl_shape_count(&port->shape),
            classes = port->kind == FRL_PORT_BINARY ? 2 : size;
    ferrule_status status = frl_fit_table_target(&port->encoder, data, as_classes, classes);
    if (status) return status;
    const frl_column *column = port->encoder.columns;
    if (column->categorical && !as_classes) {
        frl_error_set(
            "the target '%s' holds classes, but the loss of layer '%s' is squared_error; use "
            "cross_entropy, or choose a column of numbers",
            column->name, port->name);
        return frl_fail_in_data(FERRULE_E_DATA, data);
    }
    if (port->shape.rank == 1 && (port->kind == FRL_PORT_CLASSES || size == 1) &&
        (!as_classes || column->category_count == classes))
        return FERRULE_OK;
    bool needs_softmax =
        as_classes && (port->kind == FRL_PORT_CLASSES || column->category_count != 2);
    frl_error_set(
        "layer '%s' gives shape %s, but the target '%s' needs shape [%lld]%s; leave \"units\" "
        "out of the description, or correct it",
        port->name, frl_shape_text(&port->shape).chars, column->name,
        (long long)(needs_softmax ? column->category_count : 1),
        needs_softmax ? " and cross_entropy, with a unit for each class" : "");
    return frl_fail_in_data(FERRULE_E_SHAPE, data);
}

static ferrule_status fit_array_port(frl_ports *ports, int64_t index, const ferrule_data *data) {
    frl_port *port = &ports->items[index];
    bool has_amounts =
        port->kind == FRL_PORT_INPUT ? !port->index_limit : port->kind == FRL_PORT_VALUES;
    if (!has_amounts || frl_shape_channels(&port->shape) == FERRULE_FREE) return FERRULE_OK;
    return frl_fit_array(&port->encoder, data, ports, index);
}

static ferrule_status settle_inputs(ferrule_model *draft, frl_encoder *table_encoder,
                                    const ferrule_data *data) {
    frl_description *description = &draft->description;
    bool only = count_inputs(description) == 1;
    if (data->source->is_table && (!only || count_heads(description) > 1))
        return frl_fail_in_data(frl_fail(FERRULE_E_DATA,
                                         "a table feeds one input and one loss, but the model has "
                                         "more; give it named arrays, as in an .npz file"),
                                data);
    if (data->source->is_table && frl_description_index_reader(description, 0))
        return frl_fail_in_data(frl_fail(FERRULE_E_DATA,
                                         "an embedding takes indices, which a table does not give; "
                                         "give it an array, or text with the option 'tokens'"),
                                data);
    ferrule_status status = FERRULE_OK;
    for (int32_t i = 0; i < description->count && !status; i++) {
        frl_entry *entry = &description->entries[i];
        if (entry->type) {
            if (frl_entry_is_open(entry)) *frl_entry_open_size(entry) = 2; // For the trial build.
        } else {
            status = data->source->is_table ? settle_table_input(entry, table_encoder, data)
                                            : settle_array_input(description, i, data, only);
        }
    }
    return status;
}

static ferrule_status adapt_draft(ferrule_model *draft, const ferrule_model *model,
                                  const ferrule_data *data) {
    frl_encoder table_encoder = {0};
    frl_ports *ports = &draft->ports;
    ferrule_status status = settle_inputs(draft, &table_encoder, data);
    if (!status) status = frl_model_lay_out(draft);
    if (status) {
        frl_encoder_free(&table_encoder, draft->context);
        return status;
    }
    ports->items[0].encoder = table_encoder;
    if (!data->source->is_table) status = settle_vocabularies(draft, model, data);
    for (int64_t i = ports->input_count; i < ports->count && !status; i++) {
        const frl_entry *given =
            &model->description
                 .entries[frl_description_find(&model->description, ports->items[i].name)];
        if (given->type->head)
            status = settle_output(draft, &ports->items[i], frl_entry_is_open(given), data);
    }
    if (!status) status = frl_model_lay_out(draft);
    for (int64_t i = 0; i < ports->count && !status; i++) {
        frl_port *port = &ports->items[i];
        bool is_input = i < ports->input_count;
        if (data->source->is_table) {
            if (!is_input && port->kind != FRL_PORT_FEATURES) status = fit_table_target(port, data);
        } else if (draft->description.options.standardize) {
            status = fit_array_port(ports, i, data);
        }
    }
    return status;
}

static bool ports_differ(const frl_ports *before, const frl_ports *after) {
    for (int64_t i = 0; i < before->count; i++)
        if (after->items[i].encoder.count || after->items[i].kind != before->items[i].kind)
            return true;
    return false;
}

ferrule_status ferrule_model_adapt(ferrule_model *model, const ferrule_data *data) {
    if (!model || !data) return frl_fail_null();
    if (model->adapted) return FERRULE_OK;
    if (ferrule_data_count(data) == 0)
        return frl_fail_in_data(frl_fail(FERRULE_E_DATA, "there are no examples"), data);
    // Encoders are allocated by the data's context, and will be freed by the model's.
    ferrule_data view = *data;
    view.context = model->context;
    ferrule_model *draft = frl_allocate(model->context, 1, sizeof *draft);
    if (!draft) return FERRULE_E_MEMORY;
    draft->context = model->context;
    ferrule_status status = frl_description_copy(&draft->description, &model->description);
    if (!status) status = adapt_draft(draft, model, &view);
    if (!status && !model->weights) status = frl_model_initialize(draft);
    if (!status) {
        if (model->weights) { // Nothing was open, so the parameters are the same.
            draft->weights = frl_weights_retain(model->weights);
            draft->untouched = model->untouched;
        }
        draft->adapted = true;
        draft->ports_refitted = ports_differ(&model->ports, &draft->ports);
        ferrule_model old = *model;
        *model = *draft;
        *draft = old;
    }
    ferrule_model_free(draft);
    return status;
}
