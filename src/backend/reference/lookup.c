#include "backend/reference/reference.h"

#include "op/lookup.h"

// The row that index `i` names, or -1. The mask follows the indices, and the table is operand 0.
static int64_t row_of(const frl_operands *operands, int indices, int64_t i) {
    int64_t row = (int64_t)operands->in[indices][i];
    bool is_real =
        frl_is_real(operands, indices + 1, i, frl_shape_count(frl_input_shape(operands, indices)));
    return is_real && row >= 0 && row < frl_input_shape(operands, 0)->sizes[0] ? row : -1;
}

void frl_reference_indices(const frl_operands *operands) {
    for (int64_t i = 0, count = frl_shape_count(frl_output_shape(operands)); i < count; i++) {
        double x = operands->in[0][i];
        operands->out[0][i] = x >= 0 && x <= INT32_MAX && x == (int32_t)x ? x : -1;
    }
}

void frl_reference_field_rows(const frl_operands *operands) {
    const frl_field_attributes *fields = operands->call->attributes;
    int64_t width = frl_shape_channels(frl_output_shape(operands));
    double start = 0;
    for (int64_t i = 0, count = frl_shape_count(frl_output_shape(operands)); i < count; i++) {
        double index = operands->in[1][i], size = fields->sizes[i % width % fields->count];
        if (i % width == 0) start = 0;
        operands->out[0][i] = index >= 0 && index < size ? start + index : -1;
        start += size;
    }
}

void frl_reference_gather(const frl_operands *operands) {
    int64_t width = frl_shape_channels(frl_input_shape(operands, 0));
    for (int64_t i = 0, count = frl_shape_count(frl_output_shape(operands)); i < count; i++) {
        int64_t row = row_of(operands, 1, i / width);
        if (row >= 0) operands->out[0][i] = operands->in[0][row * width + i % width];
    }
}

static void scatter(const frl_operands *operands, double *sums, int indices, int gradient) {
    int64_t width = frl_shape_channels(frl_input_shape(operands, 0));
    for (int64_t i = 0, count = frl_shape_count(frl_input_shape(operands, gradient)); i < count;
         i++) {
        int64_t row = row_of(operands, indices, i / width);
        if (row >= 0) sums[row * width + i % width] += operands->in[gradient][i];
    }
}

void frl_reference_scatter_add(const frl_operands *operands) {
    scatter(operands, operands->out[0], 1, 3);
}

// The whole gradient, and a flag for each row.
int64_t frl_reference_rows_update_work(const frl_call *call) {
    return frl_tensor_count(call->inputs[0]) + frl_tensor_rows(call->inputs[0]);
}

void frl_reference_rows_update(const frl_operands *operands) {
    int64_t count = frl_shape_count(frl_input_shape(operands, 0));
    int64_t width = frl_shape_channels(frl_input_shape(operands, 0));
    double *sums = operands->work, *is_seen = sums + count;
    scatter(operands, sums, FRL_UPDATE_INDICES, FRL_UPDATE_GRADIENT);
    for (int64_t i = 0; i < frl_shape_count(frl_input_shape(operands, FRL_UPDATE_INDICES)); i++)
        if (row_of(operands, FRL_UPDATE_INDICES, i) >= 0)
            is_seen[row_of(operands, FRL_UPDATE_INDICES, i)] = 1;
    for (int64_t i = 0; i < count; i++)
        if (is_seen[i / width] != 0) frl_reference_update_one(operands, i, sums[i]);
}
