// Settles what a description leaves to the data, and fits the encoders. The work is done on a
// draft, so a failure leaves the model as it was.
#include "model/adapt.h"

#include "base/group.h"

static const frl_entry *entry_of(const ferrule_model *model, const frl_port *port) {
    return &model->description.entries[frl_description_find(&model->description, port->name)];
}

int64_t frl_description_count_inputs(const frl_description *description) {
    int64_t count = 0;
    for (int64_t i = 0; i < description->count; i++) count += !description->entries[i].type;
    return count;
}

ferrule_status frl_draft_find_input(int32_t *out, const ferrule_model *draft,
                                    const ferrule_data *data, const char *what) {
    const frl_description *description = &draft->description;
    int64_t heads = 0;
    for (int32_t i = 0; i < description->count; i++) {
        const frl_layer_type *type = description->entries[i].type;
        if (!type) *out = i;
        heads += type && type->head;
    }
    if (frl_description_count_inputs(description) == 1 && heads <= 1) return FERRULE_OK;
    frl_error_set("%s feeds one input and one loss, but the model has more; give it named arrays, "
                  "as in an .npz file",
                  what);
    return frl_fail_in_data(FERRULE_E_DATA, data);
}

void frl_entry_settle(const frl_entry *entry, int64_t size) {
    frl_field_sizes *sizes = frl_entry_field_sizes(entry);
    if (sizes) sizes->values[0] = (double)size;
    *frl_entry_open_size(entry) = sizes ? 1 : size;
}

ferrule_status frl_draft_try(ferrule_model *draft) {
    for (int64_t i = 0; i < draft->description.count; i++) {
        const frl_entry *entry = &draft->description.entries[i];
        if (entry->type && frl_entry_is_open(entry)) frl_entry_settle(entry, 2);
    }
    return frl_model_lay_out(draft);
}

bool frl_draft_needs_survey(const ferrule_model *model, const frl_port *port) {
    const frl_entry *given = entry_of(model, port);
    return given->type && given->type->head && (frl_entry_is_open(given) || port->is_provisional);
}

void frl_draft_settle_head(ferrule_model *draft, const ferrule_model *model, const frl_port *port,
                           const frl_survey *target) {
    frl_head *head = entry_of(draft, port)->config;
    bool open = frl_entry_is_open(entry_of(model, port));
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

static bool ports_differ(const frl_ports *before, const frl_ports *after) {
    for (int64_t i = 0; i < before->count; i++)
        if (after->items[i].encoder.count || after->items[i].encoder.vocabulary.kind ||
            after->items[i].kind != before->items[i].kind)
            return true;
    return false;
}

static ferrule_status adapt_draft(ferrule_model *draft, const ferrule_model *model,
                                  const ferrule_data *data) {
    const frl_source *source = data->source;
    frl_text *remembered = &draft->description.data;
    if (source->options.length)
        frl_text_format(remembered, "%s%s", remembered->length ? ", " : "", source->options.chars);
    if (remembered->status) return remembered->status;
    return source->corpus.kind ? frl_adapt_to_text(draft, model, data)
           : source->is_table  ? frl_adapt_to_table(draft, model, data)
                               : frl_adapt_to_arrays(draft, model, data);
}

static ferrule_status adapt(ferrule_model *model, const ferrule_data *data) {
    if (ferrule_data_count(data) == 0)
        return frl_fail_in_data(frl_fail(FERRULE_E_DATA, "there are no examples"), data);
    // Encoders are allocated by the data's context, and will be freed by the model's.
    ferrule_data view = *data;
    view.context = model->context;
    view.fitters = frl_group_of(model->context);
    ferrule_model *draft = frl_allocate(model->context, 1, sizeof *draft);
    if (!draft) return FERRULE_E_MEMORY;
    draft->context = model->context;
    ferrule_status status = frl_description_copy(&draft->description, &model->description);
    if (!status) status = adapt_draft(draft, model, &view);
    if (!status) status = frl_legacy_give_encoders(&draft->adapted, draft, &model->legacy);
    if (!status && !model->weights) status = frl_model_initialize(draft);
    if (!status && !model->weights) frl_legacy_give_weights(draft, &model->legacy);
    if (!status) {
        if (model->weights) { // Nothing was open, so the parameters are the same.
            draft->weights = frl_weights_retain(model->weights);
            draft->untouched = model->untouched;
            draft->training = model->training;
            model->training = (frl_training_state){0};
        }
        draft->has_trainer = model->has_trainer;
        draft->mirrors = model->mirrors;
        draft->adapted = true;
        draft->ports_refitted = ports_differ(&model->ports, &draft->ports);
        ferrule_model old = *model;
        *model = *draft;
        *draft = old;
    }
    ferrule_model_free(draft);
    return status;
}

ferrule_status ferrule_model_adapt(ferrule_model *model, const ferrule_data *data) {
    if (!model || !data) return frl_fail_null();
    if (model->adapted) return FERRULE_OK;
    ferrule_status status = adapt(model, data);
    return frl_group_conclude(frl_group_of(model->context), status, FRL_INNER_CALL);
}
