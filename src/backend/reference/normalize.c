#include "backend/reference/reference.h"

#include <math.h>

// Every op here but moments starts with (x, mean, variance).
static double deviation(const frl_operands *operands, int64_t channel) {
    const frl_normalize_attributes *normalize = operands->call->attributes;
    return sqrt(operands->in[2][channel] + normalize->epsilon);
}

static double standardized(const frl_operands *operands, int64_t i, int64_t channel) {
    return (operands->in[0][i] - operands->in[1][channel]) / deviation(operands, channel);
}

void frl_reference_moments(const frl_operands *operands) {
    int64_t rows = frl_shape_rows(frl_input_shape(operands, 0));
    int64_t channels = frl_shape_channels(frl_input_shape(operands, 0));
    const double *x = operands->in[0];
    double *mean = operands->out[0], *variance = operands->out[1];
    for (int64_t i = 0; i < rows * channels; i++) mean[i % channels] += x[i];
    for (int64_t channel = 0; channel < channels; channel++) mean[channel] /= (double)rows;
    for (int64_t i = 0; i < rows * channels; i++) {
        double distance = x[i] - mean[i % channels];
        variance[i % channels] += distance * distance;
    }
    for (int64_t channel = 0; channel < channels; channel++) variance[channel] /= (double)rows;
}

void frl_reference_normalize(const frl_operands *operands) {
    int64_t channels = frl_shape_channels(frl_input_shape(operands, 0));
    const double *gamma = operands->in[3], *beta = operands->in[4];
    for (int64_t i = 0, count = frl_shape_count(frl_input_shape(operands, 0)); i < count; i++) {
        int64_t channel = i % channels;
        operands->out[0][i] = standardized(operands, i, channel) * gamma[channel] + beta[channel];
    }
}

void frl_reference_normalize_sums(const frl_operands *operands) {
    int64_t channels = frl_shape_channels(frl_input_shape(operands, 0));
    const double *dy = operands->in[3];
    for (int64_t i = 0, count = frl_shape_count(frl_input_shape(operands, 0)); i < count; i++) {
        int64_t channel = i % channels;
        operands->out[0][channel] += dy[i] * standardized(operands, i, channel);
        operands->out[1][channel] += dy[i];
    }
}

void frl_reference_normalize_gradient(const frl_operands *operands) {
    int64_t rows = frl_shape_rows(frl_input_shape(operands, 0));
    int64_t channels = frl_shape_channels(frl_input_shape(operands, 0));
    const double *dy = operands->in[3], *gamma = operands->in[4];
    const double *dgamma = operands->in[5], *dbeta = operands->in[6];
    for (int64_t i = 0; i < rows * channels; i++) {
        int64_t channel = i % channels;
        double through_moments =
            dgamma ? dbeta[channel] + standardized(operands, i, channel) * dgamma[channel] : 0;
        operands->out[0][i] = gamma[channel] / deviation(operands, channel) *
                              (dy[i] - through_moments / (double)rows);
    }
}
