// Cloning a model, and blending one into another.
#include "data/encoder_json.h"
#include "data/scaling.h"
#include "model/model.h"

#include <ferrule/weights.h>

// By way of the file, so that a clone can never hold less than a saved model does.
static ferrule_status clone_complete(ferrule_model **out, const ferrule_model *model) {
    size_t size_bytes = 0;
    ferrule_status status = ferrule_model_save_memory(&size_bytes, model, NULL, 0);
    if (status) return status;
    void *bytes = frl_allocate_raw(model->context, (int64_t)size_bytes, 1);
    status =
        bytes ? ferrule_model_save_memory(&size_bytes, model, bytes, size_bytes) : FERRULE_E_MEMORY;
    if (!status)
        status = ferrule_model_load_memory(out, (ferrule_context *)model->context, bytes,
                                           size_bytes, NULL);
    if (!status) (*out)->untouched = model->untouched;
    frl_release(model->context, bytes);
    return status;
}

ferrule_status ferrule_model_clone(ferrule_model **out, const ferrule_model *model) {
    if (out) *out = NULL;
    if (!out || !model) return frl_fail_null();
    if (model->weights) return clone_complete(out, model);
    frl_description description;
    ferrule_status status = frl_description_copy(&description, &model->description);
    if (!status) status = frl_model_new(out, &description);
    if (!status) status = frl_model_inherit(*out, &model->legacy);
    if (status) {
        ferrule_model_free(*out);
        *out = NULL;
    }
    frl_description_free(&description);
    return status;
}

static ferrule_status check_tensors(const frl_parameters *own, const frl_parameters *other,
                                    const char *whose) {
    for (const frl_parameter *item = own->items; item && item < own->items + own->count; item++) {
        const frl_parameter *match = frl_parameters_find(other, item->name);
        if (!match)
            return frl_fail(FERRULE_E_SHAPE,
                            "only the %s has the tensor '%s'; blend a model with its clone", whose,
                            item->name);
        if (!frl_shape_equal(&item->shape, &match->shape))
            return frl_fail(FERRULE_E_SHAPE, "'%s' has shape %s in the %s, but %s in the other",
                            item->name, frl_shape_text(&item->shape).chars, whose,
                            frl_shape_text(&match->shape).chars);
    }
    return FERRULE_OK;
}

// An encoder as JSON, less the figures that data may move.
static json_t *meaning_of(const frl_encoder *encoder) {
    json_t *object = frl_encoder_to_json(encoder), *columns = json_object_get(object, "columns");
    for (size_t i = 0; i < json_array_size(columns); i++) {
        json_object_del(json_array_get(columns, i), "mean");
        json_object_del(json_array_get(columns, i), "deviation");
    }
    return object;
}

static ferrule_status check_encoders(const frl_ports *to, const frl_ports *from) {
    bool same = to->count == from->count;
    for (int64_t i = 0; i < to->count && same; i++) {
        json_t *own = meaning_of(&to->items[i].encoder),
               *other = meaning_of(&from->items[i].encoder);
        same = json_equal(own, other);
        json_decref(own);
        json_decref(other);
    }
    if (same) return FERRULE_OK;
    return frl_fail(FERRULE_E_DATA, "the two models differ in their columns, classes or scaling; "
                                    "make the clone after the model has been adapted to its data");
}

static void blend_tensor(frl_tensor to, frl_tensor from, double share) {
    int64_t count = frl_tensor_count(&to);
    if (share == 1) {
        frl_convert(to.dtype, to.data, from.dtype, from.data, count);
    } else if (to.dtype == FERRULE_FLOAT32 && from.dtype == FERRULE_FLOAT32) {
        float *own = to.data;
        const float *other = from.data;
        for (int64_t i = 0; i < count; i++) own[i] += (float)share * (other[i] - own[i]);
    } else {
        for (int64_t i = 0; i < count; i++)
            frl_set(&to, i, frl_get(&to, i) + share * (frl_get(&from, i) - frl_get(&to, i)));
    }
}

ferrule_status ferrule_model_blend(ferrule_model *to, const ferrule_model *from, double share) {
    if (!to || !from) return frl_fail_null();
    if (!(share >= 0 && share <= 1))
        return frl_fail(FERRULE_E_USAGE, "the share of a blend is from 0 to 1, not %g", share);
    ferrule_status status = frl_model_check_complete(to);
    if (!status) status = frl_model_check_complete(from);
    if (!status) status = check_tensors(&to->parameters, &from->parameters, "destination");
    if (!status) status = check_tensors(&from->parameters, &to->parameters, "source");
    if (!status) status = check_encoders(&to->ports, &from->ports);
    if (!status) status = frl_model_fetch(from);
    if (!status && to != from) status = frl_model_own_weights(to);
    if (status || to == from) return status;
    for (int64_t i = 0; i < to->parameters.count; i++) {
        const frl_parameter *match =
            frl_parameters_find(&from->parameters, to->parameters.items[i].name);
        blend_tensor(
            frl_model_tensor_in(to, to->weights->values, i),
            frl_model_tensor_in(from, from->weights->values, match - from->parameters.items),
            share);
    }
    frl_scaling_blend(&to->ports, &from->ports, share);
    if (!frl_model_has_masters(to)) frl_model_round(to, to->weights->values);
    to->untouched = false;
    return FERRULE_OK;
}
