#include "backend/reference/reference.h"

#include <math.h>

// log(softmax(x)[i]) is x[i] - largest - log_sum. Keeping the two apart loses no digits.
typedef struct {
    double largest, log_sum;
} normalizer;

static normalizer find_normalizer(const double *x, int64_t count) {
    double largest = x[0], sum = 0;
    for (int64_t i = 1; i < count; i++) largest = fmax(largest, x[i]);
    for (int64_t i = 0; i < count; i++) sum += exp(x[i] - largest);
    return (normalizer){largest, log(sum)};
}

static double log_probability(normalizer row, double x) {
    return x - row.largest - row.log_sum;
}

static double target(const frl_operands *operands, int64_t row, int64_t class, int64_t classes) {
    if (operands->call->inputs[1]->dtype != FERRULE_INT32)
        return operands->in[1][row * classes + class];
    return operands->in[1][row] == (double)class;
}

void frl_reference_softmax(const frl_operands *operands) {
    int64_t classes = frl_shape_channels(frl_input_shape(operands, 0));
    for (int64_t row = 0; row < frl_shape_rows(frl_input_shape(operands, 0)); row++) {
        const double *x = operands->in[0] + row * classes;
        normalizer total = find_normalizer(x, classes);
        for (int64_t i = 0; i < classes; i++)
            operands->out[0][row * classes + i] = exp(log_probability(total, x[i]));
    }
}

void frl_reference_softmax_gradient(const frl_operands *operands) {
    int64_t classes = frl_shape_channels(frl_input_shape(operands, 0));
    for (int64_t row = 0; row < frl_shape_rows(frl_input_shape(operands, 0)); row++) {
        const double *dy = operands->in[0] + row * classes, *y = operands->in[1] + row * classes;
        double mean = 0;
        for (int64_t i = 0; i < classes; i++) mean += dy[i] * y[i];
        for (int64_t i = 0; i < classes; i++)
            operands->out[0][row * classes + i] = y[i] * (dy[i] - mean);
    }
}

void frl_reference_cross_entropy(const frl_operands *operands) {
    int64_t classes = frl_shape_channels(frl_input_shape(operands, 0));
    for (int64_t row = 0; row < frl_shape_rows(frl_input_shape(operands, 0)); row++) {
        const double *x = operands->in[0] + row * classes;
        normalizer total = find_normalizer(x, classes);
        for (int64_t i = 0; i < classes; i++) {
            double weight = target(operands, row, i, classes);
            if (weight != 0) operands->out[0][row] -= weight * log_probability(total, x[i]);
        }
    }
}

void frl_reference_cross_entropy_gradient(const frl_operands *operands) {
    int64_t classes = frl_shape_channels(frl_input_shape(operands, 0));
    for (int64_t row = 0; row < frl_shape_rows(frl_input_shape(operands, 0)); row++) {
        const double *x = operands->in[0] + row * classes;
        normalizer total = find_normalizer(x, classes);
        double mass = 0;
        for (int64_t i = 0; i < classes; i++) mass += target(operands, row, i, classes);
        for (int64_t i = 0; i < classes && mass != 0; i++)
            operands->out[0][row * classes + i] =
                operands->in[2][row] *
                (mass * exp(log_probability(total, x[i])) - target(operands, row, i, classes));
    }
}
