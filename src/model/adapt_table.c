#include "model/adapt.h"

static void set_shape(ferrule_model *draft, int32_t input, ferrule_shape shape) {
    bool turned = draft->description.options.layout == FRL_CHANNELS_FIRST;
    draft->description.entries[input].shape = turned ? frl_shape_channels_first(&shape) : shape;
}

// Later sequences may be longer, so their steps are left free if the layers allow it.
static ferrule_status try_open_input(ferrule_model *draft, int32_t input, int64_t width,
                                     const frl_stretches *stretches) {
    set_shape(draft, input,
              FERRULE_SHAPE(stretches->horizon ? stretches->longest : FERRULE_FREE, width));
    ferrule_status status = frl_draft_try(draft);
    if (status != FERRULE_E_SHAPE) return status;
    set_shape(draft, input, FERRULE_SHAPE(stretches->longest, width));
    return frl_draft_try(draft);
}

// The steps of a sequence are left to try_open_input.
static ferrule_status shape_input(ferrule_model *draft, int32_t input, const frl_encoder *encoder,
                                  const ferrule_data *data) {
    const frl_stretches *stretches = &data->source->stretches;
    const frl_entry *entry = &draft->description.entries[input];
    int64_t width = frl_encoder_width(encoder);
    if (frl_entry_is_open(entry)) {
        if (!stretches->count) set_shape(draft, input, FERRULE_SHAPE(width));
        return FERRULE_OK;
    }
    bool identifies = frl_description_index_reader(&draft->description, input);
    ferrule_shape shape = frl_description_input_shape(&draft->description, input);
    if (stretches->count ? shape.rank == 2 && shape.sizes[1] == width
                         : frl_shape_count(&shape) == width && (shape.rank == 1 || !identifies))
        return FERRULE_OK;
    shape = stretches->count ? FERRULE_SHAPE(FERRULE_FREE, width) : FERRULE_SHAPE(width);
    if (draft->description.options.layout == FRL_CHANNELS_FIRST)
        shape = frl_shape_channels_first(&shape);
    frl_error_set("input '%s' has shape %s, but the table's %lld input columns give shape %s%s; "
                  "leave \"inputs\" out of the description, or correct it",
                  entry->name, frl_shape_text(&entry->shape).chars, (long long)encoder->count,
                  frl_shape_text(&shape).chars,
                  identifies ? "" : ", with a value for each category");
    return frl_fail_in_data(FERRULE_E_SHAPE, data);
}

static ferrule_status check_wiring(const ferrule_model *draft, const ferrule_data *data) {
    const frl_description *description = &draft->description;
    int64_t heads = 0;
    int32_t input = 0;
    for (int64_t i = 0; i < description->count; i++)
        heads += description->entries[i].type && description->entries[i].type->head;
    if (!data->source->stretches.count) {
        if (heads <= 1) return FERRULE_OK;
        frl_error_set("a table feeds one loss, but the model has more; give it named arrays, as in "
                      "an .npz file");
        return frl_fail_in_data(FERRULE_E_DATA, data);
    }
    ferrule_status status = frl_draft_find_input(&input, draft, data, "a table of sequences");
    if (status || !frl_description_index_reader(description, input)) return status;
    frl_error_set("an embedding takes indices, which a table of sequences does not give; give it "
                  "an array, or text with the option 'tokens'");
    return frl_fail_in_data(FERRULE_E_DATA, data);
}

static ferrule_status try_inputs(ferrule_model *draft, const frl_encoder *encoder,
                                 const ferrule_data *data) {
    for (int32_t i = 0; i < draft->description.count; i++) {
        const frl_entry *entry = &draft->description.entries[i];
        if (entry->type) continue;
        ferrule_status status = shape_input(draft, i, encoder, data);
        if (status) return status;
        if (frl_entry_is_open(entry))
            return try_open_input(draft, i, frl_encoder_width(encoder), &data->source->stretches);
        encoder++;
    }
    return frl_draft_try(draft);
}

static ferrule_status settle_inputs(ferrule_model *draft, const ferrule_data *data) {
    int64_t count = frl_description_count_inputs(&draft->description);
    frl_encoder *encoders = frl_allocate(draft->context, count, sizeof *encoders);
    if (!encoders) return FERRULE_E_MEMORY;
    ferrule_status status = check_wiring(draft, data);
    if (!status) status = frl_draft_fit_routes(encoders, draft, data);
    if (!status) status = try_inputs(draft, encoders, data);
    for (int64_t i = 0; i < count; i++) {
        if (status) {
            frl_encoder_free(&encoders[i], draft->context);
        } else {
            draft->ports.items[i].encoder = encoders[i];
        }
    }
    frl_release(draft->context, encoders);
    return status;
}

static ferrule_status fit_table_target(frl_port *port, const ferrule_data *data) {
    bool as_classes = port->kind != FRL_PORT_VALUES;
    bool by_steps = data->source->stretches.count; // Its feed then checks the number of answers.
    ferrule_shape shape = frl_port_as_fed(port).shape;
    int64_t size = by_steps ? frl_shape_channels(&shape) : frl_shape_count(&shape);
    int64_t classes = port->kind == FRL_PORT_BINARY ? 2 : size;
    ferrule_status status = frl_fit_table_target(&port->encoder, data, as_classes, classes);
    if (status) return status;
    frl_column *column = port->encoder.columns;
    if (port->keeps_scale) {
        column->mean = 0;
        column->deviation = 1;
    }
    if (column->categorical && !as_classes) {
        frl_error_set(
            "the target '%s' holds classes, but the loss of layer '%s' needs numbers; use "
            "cross_entropy, or choose a column of numbers",
            column->name, port->name);
        return frl_fail_in_data(FERRULE_E_DATA, data);
    }
    if ((by_steps || (shape.rank == 1 && (port->kind == FRL_PORT_CLASSES || size == 1))) &&
        (!as_classes || column->category_count == classes))
        return FERRULE_OK;
    bool needs_softmax =
        as_classes && (port->kind == FRL_PORT_CLASSES || column->category_count != 2);
    frl_error_set("layer '%s' gives shape %s, but the target '%s' needs shape [%lld]%s; %s",
                  port->name, frl_shape_text(&shape).chars, column->name,
                  (long long)(needs_softmax ? column->category_count : 1),
                  needs_softmax ? " and cross_entropy, with a unit for each class" : "",
                  shape.rank > 1 && size == 1
                      ? "put a flatten before it"
                      : "leave \"units\" out of the description, or correct it");
    return frl_fail_in_data(FERRULE_E_SHAPE, data);
}

// Otherwise the last column would be left out of the inputs for nothing.
static ferrule_status check_target_is_meant(const frl_ports *ports, const ferrule_data *data) {
    if (frl_ports_count_targets(ports) || !frl_ports_count_losses(ports) ||
        data->source->table.target >= 0)
        return FERRULE_OK;
    frl_error_set("the model needs no target, but a table has one; name a column to leave out with "
                  "the option 'target', or give an array");
    return frl_fail_in_data(FERRULE_E_DATA, data);
}

static void leave_unscaled(const frl_ports *ports) {
    for (const frl_port *port = ports->items; port < ports->items + ports->count; port++) {
        for (int64_t i = 0; i < port->encoder.count; i++) {
            port->encoder.columns[i].mean = 0;
            port->encoder.columns[i].deviation = 1;
        }
    }
}

ferrule_status frl_adapt_to_table(ferrule_model *draft, const ferrule_model *model,
                                  const ferrule_data *data) {
    ferrule_data rows;
    ferrule_status status = frl_data_table_rows(&rows, data);
    bool has_inputs = false;
    if (!status) status = frl_legacy_covers_inputs(&has_inputs, model);
    if (!status) status = has_inputs ? frl_draft_try(draft) : settle_inputs(draft, &rows);
    if (!status) status = check_target_is_meant(&draft->ports, data);
    for (int64_t i = draft->ports.input_count; i < draft->ports.count && !status; i++) {
        frl_port *port = &draft->ports.items[i];
        if (frl_draft_needs_survey(model, port)) {
            frl_survey target;
            status = frl_survey_table(&target, &rows);
            if (!status) frl_draft_settle_head(draft, model, port, &target);
            if (!status) status = frl_model_lay_out(draft);
        }
        if (!status && port->kind != FRL_PORT_FEATURES) status = fit_table_target(port, &rows);
    }
    if (draft->description.options.raw_tables) leave_unscaled(&draft->ports);
    frl_rows_free(&rows.part, data->context);
    return status;
}
