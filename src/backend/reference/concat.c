#include "backend/reference/reference.h"

// The elements that one index of the axes before the joined one spans.
static int64_t run_length(const frl_operands *operands, const ferrule_shape *shape) {
    const frl_concat_attributes *concat = operands->call->attributes;
    return frl_shape_product(shape, concat->axis, shape->rank);
}

void frl_reference_concat(const frl_operands *operands) {
    int64_t whole = run_length(operands, frl_output_shape(operands)), start = 0;
    for (int part = 0; operands->in[part]; part++) {
        int64_t length = run_length(operands, frl_input_shape(operands, part));
        for (int64_t i = 0, count = frl_shape_count(frl_input_shape(operands, part)); i < count;
             i++)
            operands->out[0][i / length * whole + start + i % length] = operands->in[part][i];
        start += length;
    }
}

void frl_reference_concat_part(const frl_operands *operands) {
    const frl_concat_attributes *concat = operands->call->attributes;
    int64_t whole = run_length(operands, frl_input_shape(operands, 0)), start = 0;
    int64_t length = run_length(operands, frl_output_shape(operands));
    for (int part = 0; part < concat->part; part++)
        start += run_length(operands, frl_input_shape(operands, 1 + part));
    for (int64_t i = 0, count = frl_shape_count(frl_output_shape(operands)); i < count; i++)
        operands->out[0][i] = operands->in[0][i / length * whole + start + i % length];
}
