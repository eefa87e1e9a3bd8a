// Public tensors as a predictor's inputs and outputs.
#include "model/predictor.h"

#include "tensor/view.h"

// The copy frees the run from the tensor's strides, and from its scope, which may close first.
ferrule_status ferrule_predictor_set_input_tensor(ferrule_predictor *predictor, const char *name,
                                                  ferrule_tensor tensor) {
    if (!predictor) return frl_fail_null();
    int64_t index = 0;
    ferrule_status status = frl_model_find_port(&index, predictor->model, name, true);
    if (status) return status;
    predictor->pending[index] = (frl_given){0};
    status = frl_view_check(&tensor, __func__);
    if (status) return status;
    frl_input_copy *copy = &predictor->copies[index];
    status = frl_reserve(predictor->model->context, &copy->values, &copy->capacity_bytes,
                         frl_view_bytes(&tensor), 1);
    if (status) return status;
    frl_view_gather(copy->values, &tensor);
    return ferrule_predictor_set_input(predictor, name, tensor.dtype, tensor.shape, copy->values);
}

ferrule_status ferrule_predictor_get_output_tensor(ferrule_tensor *out,
                                                   const ferrule_predictor *predictor,
                                                   const char *name, ferrule_dtype dtype,
                                                   ferrule_memory *memory) {
    if (out) *out = (ferrule_tensor){0};
    if (!out || !predictor || !memory) return frl_fail_null();
    ferrule_shape shape;
    ferrule_status status = ferrule_predictor_output_shape(&shape, predictor, name);
    if (!status) status = frl_predictor_check_output_type(dtype);
    if (!status) status = ferrule_tensor_new(out, memory, dtype, shape);
    return status ? status
                  : ferrule_predictor_get_output(out->internal.address, predictor, name, dtype,
                                                 (size_t)frl_shape_count(&shape));
}
