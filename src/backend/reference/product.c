#include "backend/reference/reference.h"

static void multiply(frl_product_form form, double *c, const double *a, const double *b,
                     int64_t rows, int64_t columns, int64_t depth) {
    for (int64_t row = 0; row < rows; row++) {
        double *y = c + row * columns;
        for (int64_t k = 0; k < depth; k++) {
            double left = form == FRL_PRODUCT_TRANSPOSED_A ? a[k * rows + row] : a[row * depth + k];
            for (int64_t column = 0; column < columns; column++)
                y[column] += left * (form == FRL_PRODUCT_TRANSPOSED_B ? b[column * depth + k]
                                                                      : b[k * columns + column]);
        }
    }
}

static void multiply_each(const frl_operands *operands, int64_t count) {
    int64_t rows = frl_shape_rows(frl_output_shape(operands)) / count;
    int64_t columns = frl_shape_channels(frl_output_shape(operands));
    int64_t depth = frl_shape_count(frl_input_shape(operands, 0)) / count / rows;
    for (int64_t i = 0; i < count; i++)
        multiply(*(const frl_product_form *)operands->call->attributes,
                 operands->out[0] + i * rows * columns, operands->in[0] + i * rows * depth,
                 operands->in[1] + i * depth * columns, rows, columns, depth);
}

void frl_reference_matmul(const frl_operands *operands) {
    multiply_each(operands, 1);
}

void frl_reference_batched_matmul(const frl_operands *operands) {
    const ferrule_shape *y = frl_output_shape(operands);
    multiply_each(operands, frl_shape_product(y, 0, y->rank - 2));
}

// One input channel of one cell meets a group's `count` outputs through `count` weights.
typedef void meeting(double *x, double *weights, double *y, int64_t count);

// A convolution and both its gradients are sums over the same meetings.
static void for_each_meeting(const frl_operands *operands, const ferrule_shape *x_shape,
                             const ferrule_shape *y_shape, double *x, double *weights, double *y,
                             meeting *meet) {
    const frl_convolution_attributes *convolution = operands->call->attributes;
    frl_geometry geometry = frl_window_geometry(&convolution->window, x_shape);
    int64_t inputs = frl_shape_channels(x_shape), outputs = frl_shape_channels(y_shape);
    int64_t group_inputs = inputs / convolution->groups;
    int64_t group_outputs = outputs / convolution->groups;
    for (int64_t row = 0; row < geometry.batch * geometry.output_cells; row++) {
        for (int64_t tap = 0; tap < geometry.taps; tap++) {
            int64_t source = frl_geometry_source(&geometry, row % geometry.output_cells, tap);
            if (source < 0) continue;
            source += row / geometry.output_cells * geometry.input_cells;
            for (int64_t group = 0; group < convolution->groups; group++)
                for (int64_t i = 0; i < group_inputs; i++)
                    meet(x + source * inputs + group * group_inputs + i,
                         weights + (tap * group_inputs + i) * outputs + group * group_outputs,
                         y + row * outputs + group * group_outputs, group_outputs);
        }
    }
}

static void add_to_output(double *x, double *weights, double *y, int64_t count) {
    for (int64_t i = 0; i < count; i++) y[i] += *x * weights[i];
}

static void add_to_input(double *dx, double *weights, double *dy, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += dy[i] * weights[i];
    *dx += sum;
}

static void add_to_weights(double *x, double *dweights, double *dy, int64_t count) {
    for (int64_t i = 0; i < count; i++) dweights[i] += *x * dy[i];
}

void frl_reference_convolution(const frl_operands *operands) {
    for_each_meeting(operands, frl_input_shape(operands, 0), frl_output_shape(operands),
                     operands->in[0], operands->in[1], operands->out[0], add_to_output);
}

void frl_reference_convolution_input_gradient(const frl_operands *operands) {
    for_each_meeting(operands, frl_input_shape(operands, 0), frl_input_shape(operands, 2),
                     operands->out[0], operands->in[1], operands->in[2], add_to_input);
}

void frl_reference_convolution_weight_gradient(const frl_operands *operands) {
    for_each_meeting(operands, frl_input_shape(operands, 1), frl_input_shape(operands, 2),
                     operands->in[1], operands->out[0], operands->in[2], add_to_weights);
}
