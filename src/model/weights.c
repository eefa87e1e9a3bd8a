#include "model/model.h"

#include "base/suggest.h"

#include <ferrule/weights.h>

#include <string.h>

frl_weights *frl_weights_retain(frl_weights *weights) {
    atomic_fetch_add(&weights->references, 1);
    return weights;
}

void frl_weights_release(frl_weights *weights, const ferrule_context *context) {
    if (!weights || atomic_fetch_sub(&weights->references, 1) != 1) return;
    frl_packs_clear(&weights->packs, context);
    frl_mirrors_clear(&weights->mirrors, context);
    frl_file_image_close(&weights->file, context);
    frl_release(context, weights);
}

// Their values are left unset if the model has no weights yet.
static ferrule_status copy_weights(frl_weights **out, const ferrule_model *model) {
    int64_t size = frl_model_weight_bytes(model);
    int64_t start = frl_round_up(sizeof(frl_weights), FRL_ALIGNMENT);
    frl_weights *weights = frl_allocate_raw(model->context, start + size, 1);
    if (!weights) return frl_fail_in(FERRULE_E_MEMORY, "the model's weights");
    *weights = (frl_weights){1, (unsigned char *)weights + start};
    if (model->weights) memcpy(weights->values, model->weights->values, (size_t)size);
    *out = weights;
    return FERRULE_OK;
}

void frl_model_free_slots(ferrule_model *model) {
    frl_training_state *state = &model->training;
    if (state->lender) state->slots.values = NULL;
    frl_weights_release(state->lender, model->context);
    state->lender = NULL;
    frl_slots_free(&state->slots, model->context);
}

ferrule_status frl_model_detach_weights(ferrule_model *model) {
    frl_weights *weights = model->weights;
    if (weights && atomic_load(&weights->references) == 1 && !weights->file.bytes) {
        frl_packs_clear(&weights->packs, model->context);
        frl_mirrors_clear(&weights->mirrors, model->context);
        return FERRULE_OK;
    }
    ferrule_status status = copy_weights(&weights, model);
    if (status) return status;
    frl_weights_release(model->weights, model->context);
    model->weights = weights;
    return FERRULE_OK;
}

ferrule_status frl_model_own_weights(ferrule_model *model) {
    ferrule_status status = frl_mirrors_reclaim(model->mirrors, model->context);
    return status ? status : frl_model_detach_weights(model);
}

ferrule_status frl_model_served_weights(frl_weights **out, const ferrule_model *model) {
    ferrule_status status = frl_model_fetch(model);
    if (status) return status;
    if (!frl_model_has_masters(model)) {
        *out = frl_weights_retain(model->weights);
        return FERRULE_OK;
    }
    status = frl_model_check_storable(model);
    if (!status) status = copy_weights(out, model);
    if (!status) frl_model_round(model, (*out)->values);
    return status;
}

ferrule_status frl_model_initialize(ferrule_model *model) {
    ferrule_status status = frl_model_own_weights(model);
    if (!status)
        status =
            frl_parameters_initialize(&model->parameters, model->context, frl_model_dtype(model),
                                      model->weights->values, model->description.options.seed);
    if (status) return status;
    frl_model_round(model, model->weights->values);
    model->untouched = true;
    return FERRULE_OK;
}

void frl_model_regions(void *regions[FRL_MAX_REGIONS], const ferrule_model *model, void *values) {
    regions[FRL_REGION_PARAMETERS] = values;
    regions[FRL_REGION_STATISTICS] =
        frl_element(frl_model_dtype(model), values, model->parameters.trainable_elements);
}

const char *frl_model_find_non_finite(const ferrule_model *model, const void *values) {
    const frl_parameters *table = &model->parameters;
    int64_t at =
        frl_find_non_finite(frl_model_dtype(model), values, frl_parameters_elements(table));
    for (int64_t i = 0; i < table->count && at >= 0; i++) {
        int64_t start = frl_parameter_start(table, &table->items[i]);
        if (at >= start && at < start + frl_shape_count(&table->items[i].shape))
            return table->items[i].name;
    }
    return NULL;
}

const char *ferrule_model_tensor(const ferrule_model *model, size_t index, ferrule_shape *shape) {
    if (!model || index >= (size_t)model->parameters.count) return NULL;
    if (shape) *shape = model->parameters.items[index].shape;
    return model->parameters.items[index].name;
}

frl_tensor frl_model_tensor_in(const ferrule_model *model, void *values, int64_t index) {
    const frl_parameter *item = &model->parameters.items[index];
    ferrule_dtype dtype = frl_model_dtype(model);
    return (frl_tensor){dtype, item->shape,
                        frl_element(dtype, values, frl_parameter_start(&model->parameters, item))};
}

ferrule_status frl_model_find_tensor(int64_t *out, const ferrule_model *model, const char *name) {
    ferrule_status status = frl_model_check_complete(model);
    if (status) return status;
    const frl_parameters *table = &model->parameters;
    for (*out = 0; *out < table->count; ++*out)
        if (strcmp(table->items[*out].name, name) == 0) return FERRULE_OK;
    frl_suggestion suggestion = {.given = name};
    for (int64_t i = 0; i < table->count; i++)
        frl_suggestion_offer(&suggestion, table->items[i].name);
    return frl_fail(FERRULE_E_USAGE, "the model has no tensor named '%s'; %s", name,
                    frl_suggestion_hint(&suggestion));
}

// Finds a tensor, and checks what the caller says of it.
static ferrule_status locate(const frl_parameter **out, const ferrule_model *model,
                             const char *name, ferrule_dtype dtype, size_t count) {
    int64_t index = 0;
    ferrule_status status = frl_model_find_tensor(&index, model, name);
    if (status) return status;
    const frl_parameter *found = &model->parameters.items[index];
    if (!frl_dtype_is_real(dtype))
        return frl_fail(FERRULE_E_USAGE, "a tensor is copied as a floating-point type");
    if (count != (size_t)frl_shape_count(&found->shape))
        return frl_fail(FERRULE_E_SHAPE, "'%s' has shape %s, which is %lld values, not %zu", name,
                        frl_shape_text(&found->shape).chars,
                        (long long)frl_shape_count(&found->shape), count);
    *out = found;
    return FERRULE_OK;
}

// Copies a tensor's values by way of the type that it is stored in.
static void convert_as_stored(const ferrule_model *model, const frl_parameter *item,
                              ferrule_dtype to_dtype, void *to, ferrule_dtype from_dtype,
                              const void *from) {
    ferrule_dtype stored = model->description.options.stored_dtype;
    int64_t count = frl_shape_count(&item->shape);
    if (!frl_dtype_is_half(stored) || !item->trainable) {
        frl_convert(to_dtype, to, from_dtype, from, count);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        uint16_t bits = frl_half_narrow(stored, frl_element_get(from_dtype, from, i));
        frl_element_set(to_dtype, to, i, frl_half_widen(stored, bits));
    }
}

static void *values_of(const ferrule_model *model, const frl_parameter *item) {
    return frl_element(frl_model_dtype(model), model->weights->values,
                       frl_parameter_start(&model->parameters, item));
}

ferrule_status ferrule_model_get_tensor(void *values, const ferrule_model *model, const char *name,
                                        ferrule_dtype dtype, size_t count) {
    if (!values || !model || !name) return frl_fail_null();
    const frl_parameter *item = NULL;
    ferrule_status status = locate(&item, model, name, dtype, count);
    if (!status) status = frl_model_fetch(model);
    if (!status)
        convert_as_stored(model, item, dtype, values, frl_model_dtype(model),
                          values_of(model, item));
    return status;
}

ferrule_status ferrule_model_set_tensor(ferrule_model *model, const char *name, ferrule_dtype dtype,
                                        size_t count, const void *values) {
    if (!values || !model || !name) return frl_fail_null();
    const frl_parameter *item = NULL;
    ferrule_status status = locate(&item, model, name, dtype, count);
    if (!status && frl_model_is_half(model) && item->trainable)
        status = frl_check_storable(model->description.options.stored_dtype, name,
                                    &(frl_tensor){dtype, item->shape, (void *)values});
    if (!status) status = frl_model_own_weights(model);
    if (status) return status;
    convert_as_stored(model, item, frl_model_dtype(model), values_of(model, item), dtype, values);
    model->untouched = false;
    return FERRULE_OK;
}

ferrule_status ferrule_model_view(ferrule_tensor *out, const ferrule_model *model,
                                  const char *name) {
    if (out) *out = (ferrule_tensor){0};
    if (!out || !model) return frl_fail_null();
    int64_t index = 0;
    ferrule_status status =
        name ? frl_model_find_tensor(&index, model, name) : frl_model_check_complete(model);
    if (!status) status = frl_model_fetch(model);
    if (status) return status;
    if (!name && model->parameters.trainable_elements == 0)
        return frl_fail(FERRULE_E_USAGE, "the model has no parameters");
    frl_tensor found = frl_model_tensor_in(model, model->weights->values, index);
    if (name) return ferrule_tensor_wrap(out, found.dtype, found.shape, NULL, found.data);
    return ferrule_tensor_wrap(out, found.dtype,
                               FERRULE_SHAPE(model->parameters.trainable_elements), NULL,
                               model->weights->values);
}

ferrule_status ferrule_model_begin_edit(ferrule_tensor *out, ferrule_model *model,
                                        const char *name) {
    ferrule_status status = ferrule_model_view(out, model, name);
    if (status) return status;
    *out = (ferrule_tensor){0};
    status = frl_model_own_weights(model);
    return status ? status : ferrule_model_view(out, model, name);
}

ferrule_status frl_model_check_finite(const ferrule_model *model) {
    ferrule_status status = frl_model_fetch(model);
    if (status) return status;
    const char *name = frl_model_find_non_finite(model, model->weights->values);
    return name ? frl_fail(FERRULE_E_NUMERIC, "'%s' holds NaN or infinity", name)
                : frl_model_check_storable(model);
}

ferrule_status ferrule_model_end_edit(ferrule_model *model) {
    if (!model) return frl_fail_null();
    ferrule_status status = frl_model_check_complete(model);
    if (!status) status = frl_model_check_finite(model);
    if (!status) status = frl_model_own_weights(model);
    if (status) return status;
    if (!frl_model_has_masters(model)) frl_model_round(model, model->weights->values);
    model->untouched = false;
    return FERRULE_OK;
}

ferrule_status ferrule_model_drop_training_state(ferrule_model *model) {
    if (!model) return frl_fail_null();
    if (model->has_trainer)
        return frl_fail(FERRULE_E_USAGE, "the model has a trainer; free that first");
    if (frl_model_has_masters(model)) {
        ferrule_status status = frl_model_check_storable(model);
        if (!status) status = frl_model_own_weights(model);
        if (status) return status;
        frl_model_round(model, model->weights->values);
    }
    // The state's memory comes back only once the weights have left the file that holds both.
    if (model->training.lender && !model->training.lender->file.is_mapped) {
        ferrule_status status = frl_model_own_weights(model);
        if (status) return status;
    }
    frl_model_free_slots(model);
    model->training = (frl_training_state){0};
    return FERRULE_OK;
}
