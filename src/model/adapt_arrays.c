#include "model/adapt.h"

#include "data/classes.h"

enum { MOST_CLASSES = 1 << 20, MOST_INDICES = 1 << 24 };

static ferrule_status settle_array_input(frl_description *description, int32_t index,
                                         const ferrule_data *data, bool may_vary) {
    bool only = frl_description_count_inputs(description) == 1;
    frl_entry *input = &description->entries[index];
    const frl_array *array = NULL;
    ferrule_status status = frl_find_array(&array, data, input->name, true, only);
    if (status || input->shape.rank) return status;
    input->shape = frl_input_shape_for(data, array, input->name,
                                       frl_description_index_reader(description, index),
                                       description->options.layout == FRL_CHANNELS_FIRST);
    if (may_vary) return FERRULE_OK;
    ferrule_shape stored = frl_array_shape(array, false);
    for (int axis = 0; axis < input->shape.rank; axis++)
        if (input->shape.sizes[axis] == FERRULE_FREE)
            input->shape.sizes[axis] = stored.sizes[axis && !array->starts ? stored.rank - 1 : 0];
    return FERRULE_OK;
}

static ferrule_status try_inputs(ferrule_model *draft, const ferrule_model *model,
                                 const ferrule_data *data, bool may_vary) {
    frl_description *description = &draft->description;
    ferrule_status status = FERRULE_OK;
    for (int32_t i = 0; i < description->count && !status; i++) {
        if (description->entries[i].type) continue;
        description->entries[i].shape = model->description.entries[i].shape;
        status = settle_array_input(description, i, data, may_vary);
    }
    return status ? status : frl_draft_try(draft);
}

// One stray number, such as a code for "unknown", must not make a layer that fills the memory.
static ferrule_status check_highest(const frl_survey *survey, int64_t most, const frl_entry *layer,
                                    const ferrule_data *data) {
    if (survey->classes <= most) return FERRULE_OK;
    frl_error_set("the data's numbers reach %lld, but the limit is %lld for a size that is left to "
                  "the data; number them from 0, or give '%s' in the description",
                  (long long)survey->classes - 1, (long long)most, layer->type->fields->name);
    return frl_fail_in_data(frl_fail_in_entry(FERRULE_E_DATA, layer), data);
}

// Each vocabulary or field that `model` leaves open reaches to the highest index in the data.
static ferrule_status settle_vocabularies(ferrule_model *draft, const ferrule_model *model,
                                          const ferrule_data *data) {
    for (int64_t i = 0; i < model->description.count; i++) {
        const frl_entry *given = &model->description.entries[i];
        if (!given->type || !given->type->index_inputs || !frl_entry_is_open(given)) continue;
        const frl_entry *layer = &draft->description.entries[i];
        frl_field_sizes *sizes = frl_entry_field_sizes(layer);
        int64_t port = 0;
        frl_survey indices;
        ferrule_status status = frl_model_find_port(
            &port, draft, model->description.entries[frl_entry_index_source(given)].name, true);
        if (!status) status = frl_survey_array(&indices, data, &draft->ports, port);
        if (!status) status = check_highest(&indices, MOST_INDICES, layer, data);
        if (status) return status;
        frl_entry_settle(layer, indices.classes);
        int64_t fields = frl_shape_channels(&indices.shape);
        if (!sizes || fields > (int64_t)FRL_COUNT(sizes->values)) continue;
        sizes->count = fields;
        status = frl_survey_fields(sizes->values, data, &draft->ports, port);
        if (status) return status;
    }
    return FERRULE_OK;
}

static ferrule_status fit_array_port(frl_ports *ports, int64_t index, const ferrule_data *data) {
    frl_port *port = &ports->items[index];
    bool has_amounts = port->kind == FRL_PORT_INPUT ? !port->index_limit && !port->takes_integers
                                                    : port->kind == FRL_PORT_VALUES;
    if (!has_amounts || port->keeps_scale || frl_shape_channels(&port->shape) == FERRULE_FREE)
        return FERRULE_OK;
    return frl_fit_array(&port->encoder, data, ports, index);
}

static ferrule_status settle_head(ferrule_model *draft, const ferrule_model *model,
                                  const frl_port *port, const frl_survey *target,
                                  const ferrule_data *data) {
    frl_draft_settle_head(draft, model, port, target);
    const frl_entry *given =
        &model->description.entries[frl_description_find(&model->description, port->name)];
    const frl_head *head = draft->description.entries[given - model->description.entries].config;
    bool has_counted = frl_entry_is_open(given) && head->units == target->classes;
    return has_counted ? check_highest(target, MOST_CLASSES, given, data) : FERRULE_OK;
}

ferrule_status frl_adapt_to_arrays(ferrule_model *draft, const ferrule_model *model,
                                   const ferrule_data *data) {
    frl_description *description = &draft->description;
    frl_ports *ports = &draft->ports;
    // Ragged steps are left free, unless a layer such as flatten needs to know how many there are.
    ferrule_status status = try_inputs(draft, model, data, true);
    if (status == FERRULE_E_SHAPE) status = try_inputs(draft, model, data, false);
    if (!status) status = settle_vocabularies(draft, model, data);
    for (int64_t i = ports->input_count; i < ports->count && !status; i++) {
        if (!frl_draft_needs_survey(model, &ports->items[i])) continue;
        frl_survey target;
        status = frl_survey_array(&target, data, ports, i);
        if (!status) status = settle_head(draft, model, &ports->items[i], &target, data);
    }
    if (!status) status = frl_model_lay_out(draft);
    for (int64_t i = 0; i < ports->count && description->options.standardize && !status; i++)
        status = fit_array_port(ports, i, data);
    bool has_names = data->source->class_names.count && frl_ports_count_targets(ports) == 1;
    for (int64_t i = ports->input_count; i < ports->count && has_names && !status; i++)
        if (ports->items[i].kind != FRL_PORT_FEATURES)
            status = frl_classes_fit(&ports->items[i], data);
    return status;
}
