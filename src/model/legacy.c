#include "model/legacy.h"

#include "data/encoder_json.h"
#include "model/model.h"

#include <string.h>

json_t *frl_preprocessing_to_json(const ferrule_model *model) {
    json_t *object = json_object();
    for (int64_t i = 0; i < model->ports.count; i++)
        frl_json_set(&object, model->ports.items[i].name,
                     frl_encoder_to_json(&model->ports.items[i].encoder));
    return object;
}

ferrule_status frl_legacy_copy(frl_legacy *out, const frl_legacy *legacy,
                               const ferrule_context *context) {
    *out = (frl_legacy){.dtype = legacy->dtype, .encoders.context = context};
    if (legacy->encoders.length) frl_text_append(&out->encoders, legacy->encoders.chars);
    if (!legacy->weights) return out->encoders.status;
    out->weights = frl_weights_retain(legacy->weights);
    out->parameters = legacy->parameters;
    out->parameters.items = frl_allocate(context, legacy->parameters.count, sizeof(frl_parameter));
    if (!out->parameters.items) return FERRULE_E_MEMORY;
    for (int64_t i = 0; i < legacy->parameters.count; i++)
        out->parameters.items[i] = legacy->parameters.items[i];
    return out->encoders.status;
}

ferrule_status frl_legacy_of(frl_legacy *out, const ferrule_model *model) {
    frl_legacy own = model->legacy;
    if (model->weights)
        own = (frl_legacy){model->weights, model->parameters, frl_model_dtype(model), own.encoders};
    ferrule_status status = frl_model_fetch(model);
    if (!status) status = frl_legacy_copy(out, &own, model->context);
    if (status || !model->adapted) return status;
    return frl_json_write(&out->encoders, frl_preprocessing_to_json(model));
}

void frl_legacy_free(frl_legacy *legacy, const ferrule_context *context) {
    frl_weights_release(legacy->weights, context);
    frl_release(context, legacy->parameters.items);
    frl_text_free(&legacy->encoders);
    *legacy = (frl_legacy){0};
}

// Leaves `*out` NULL if there are none.
static ferrule_status parse_encoders(json_t **out, const frl_legacy *legacy) {
    const frl_text *text = &legacy->encoders;
    *out = NULL;
    return text->length ? frl_json_parse(out, text->chars, (size_t)text->length) : FERRULE_OK;
}

ferrule_status frl_legacy_forget(frl_legacy *legacy, const char *name) {
    for (int64_t i = 0; i < legacy->parameters.count; i++) {
        char *own = legacy->parameters.items[i].name, *dot = strrchr(own, '.');
        if (dot && (size_t)(dot - own) == strlen(name) && strncmp(own, name, strlen(name)) == 0)
            *own = '\0';
    }
    json_t *encoders = NULL;
    ferrule_status status = parse_encoders(&encoders, legacy);
    if (!encoders) return status;
    json_object_del(encoders, name);
    frl_text_clear(&legacy->encoders);
    return frl_json_write(&legacy->encoders, encoders);
}

void frl_legacy_give_weights(ferrule_model *model, const frl_legacy *legacy) {
    for (int64_t i = 0; legacy->weights && i < model->parameters.count; i++) {
        const frl_parameter *item = &model->parameters.items[i];
        const frl_parameter *old = frl_parameters_find(&legacy->parameters, item->name);
        if (old && !frl_shape_equal(&old->shape, &item->shape))
            frl_log(model->context, FERRULE_LOG_NOTE,
                    "'%s' starts afresh, since its shape was %s and is now %s", item->name,
                    frl_shape_text(&old->shape).chars, frl_shape_text(&item->shape).chars);
        if (!old || !frl_shape_equal(&old->shape, &item->shape)) continue;
        frl_tensor to = frl_model_tensor_in(model, model->weights->values, i);
        frl_convert(to.dtype, to.data, legacy->dtype,
                    frl_element(legacy->dtype, legacy->weights->values,
                                frl_parameter_start(&legacy->parameters, old)),
                    frl_tensor_count(&to));
        model->untouched = false;
    }
    if (legacy->weights) frl_model_round(model, model->weights->values);
}

ferrule_status frl_legacy_give_encoders(bool *is_whole, ferrule_model *model,
                                        const frl_legacy *legacy) {
    json_t *encoders = NULL;
    ferrule_status status = parse_encoders(&encoders, legacy);
    *is_whole = encoders != NULL;
    for (int64_t i = 0; encoders && i < model->ports.count && !status; i++) {
        frl_port *port = &model->ports.items[i], trial = *port;
        json_t *object = json_object_get(encoders, port->name);
        trial.encoder = (frl_encoder){0};
        status = object ? frl_encoder_from_json(&trial, model->context, object) : FERRULE_E_FORMAT;
        frl_encoder_free(status ? &trial.encoder : &port->encoder, model->context);
        if (!status) port->encoder = trial.encoder;
        if (status != FERRULE_E_FORMAT || (object && i < model->ports.input_count)) continue;
        *is_whole &= port->kind == FRL_PORT_FEATURES;
        status = FERRULE_OK;
    }
    json_decref(encoders);
    return status;
}

ferrule_status frl_legacy_covers_inputs(bool *out, const ferrule_model *model) {
    json_t *encoders = NULL;
    ferrule_status status = parse_encoders(&encoders, &model->legacy);
    *out = encoders != NULL;
    for (int64_t i = 0; i < model->description.count; i++) {
        const frl_entry *entry = &model->description.entries[i];
        *out &= entry->type || json_object_get(encoders, entry->name);
    }
    json_decref(encoders);
    return status;
}
