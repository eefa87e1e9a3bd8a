// Models whose parameters are stored in 16 bits. In memory they are float32. While the model has a
// training state they are the masters, which small updates can still move, and everything but
// training sees them rounded. Otherwise they are rounded already. Statistics are never rounded.
#include "model/model.h"

#include <math.h>

static void round_values(ferrule_dtype dtype, float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        values[i] = frl_half_widen(dtype, frl_half_narrow(dtype, values[i]));
}

void frl_model_round(const ferrule_model *model, void *values) {
    if (frl_model_is_half(model))
        round_values(model->description.options.stored_dtype, values,
                     model->parameters.trainable_elements);
}

ferrule_status frl_check_storable(ferrule_dtype stored_dtype, const char *name,
                                  const frl_tensor *tensor) {
    double largest = 0;
    for (int64_t i = 0, count = frl_tensor_count(tensor); i < count; i++) {
        double value = frl_get(tensor, i);
        if (isfinite(value) && fabs(value) > fabs(largest)) largest = value;
    }
    if (isfinite(frl_half_widen(stored_dtype, frl_half_narrow(stored_dtype, largest))))
        return FERRULE_OK;
    return frl_fail(FERRULE_E_NUMERIC, "'%s' holds %g, which is too large for %s; use %s", name,
                    largest, frl_dtype_name(stored_dtype),
                    stored_dtype == FERRULE_FLOAT16 ? "bfloat16 or float32" : "a wider type");
}

ferrule_status frl_model_check_storable(const ferrule_model *model) {
    const frl_parameters *table = &model->parameters;
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; i < table->count && frl_model_is_half(model) && !status; i++) {
        const frl_parameter *item = &table->items[i];
        frl_tensor tensor = {FERRULE_FLOAT32, item->shape,
                             (float *)model->weights->values + frl_parameter_start(table, item)};
        if (item->trainable)
            status =
                frl_check_storable(model->description.options.stored_dtype, item->name, &tensor);
    }
    return status;
}
