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
    double real = (double)frl_max(frl_count_real(operands, 1, rows), 1);
    for (int64_t i = 0; i < rows * channels; i++)
        if (frl_is_real(operands, 1, i / channels, rows)) mean[i % channels] += x[i];
    for (int64_t channel = 0; channel < channels; channel++) mean[channel] /= real;
    for (int64_t i = 0; i < rows * channels; i++) {
        double distance = x[i] - mean[i % channels];
        if (frl_is_real(operands, 1, i / channels, rows))
            variance[i % channels] += distance * distance;
    }
    for (int64_t channel = 0; channel < channels; channel++) variance[channel] /= real;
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
    double real = (double)frl_count_real(operands, 7, rows);
    for (int64_t i = 0; i < rows * channels; i++) {
        int64_t channel = i % channels;
        if (!frl_is_real(operands, 7, i / channels, rows)) continue;
        double through_moments =
            dgamma ? dbeta[channel] + standardized(operands, i, channel) * dgamma[channel] : 0;
        operands->out[0][i] =
            gamma[channel] / deviation(operands, channel) * (dy[i] - through_moments / real);
    }
}

frl_standardizer frl_reference_standardizer(const double *x, int64_t count, double epsilon) {
    double shift = 0, variance = epsilon; // From x[0], so that equal values have no variance.
    for (int64_t i = 0; i < count; i++) shift += (x[i] - x[0]) / (double)count;
    double mean = x[0] + shift;
    for (int64_t i = 0; i < count; i++) variance += (x[i] - mean) * (x[i] - mean) / (double)count;
    return (frl_standardizer){mean, variance == 0 ? 0 : 1 / sqrt(variance)};
}

void frl_reference_standardize_back(double *dx, const double *dy, const double *x, int64_t count,
                                    double epsilon) {
    frl_standardizer row = frl_reference_standardizer(x, count, epsilon);
    double mean = 0, along = 0;
    for (int64_t i = 0; i < count; i++) {
        mean += dy[i] / (double)count;
        along += dy[i] * (x[i] - row.mean) * row.scale / (double)count;
    }
    for (int64_t i = 0; i < count; i++)
        dx[i] = row.scale * (dy[i] - mean - along * (x[i] - row.mean) * row.scale);
}

void frl_reference_standardize(const frl_operands *operands) {
    const double *x = operands->in[0], *epsilon = operands->call->attributes;
    int64_t channels = frl_shape_channels(frl_output_shape(operands));
    for (int64_t first = 0; first < frl_shape_count(frl_output_shape(operands));
         first += channels) {
        frl_standardizer row = frl_reference_standardizer(x + first, channels, *epsilon);
        for (int64_t i = first; i < first + channels; i++)
            operands->out[0][i] = (x[i] - row.mean) * row.scale;
    }
}

void frl_reference_standardize_gradient(const frl_operands *operands) {
    const double *epsilon = operands->call->attributes;
    int64_t channels = frl_shape_channels(frl_output_shape(operands));
    for (int64_t first = 0; first < frl_shape_count(frl_output_shape(operands)); first += channels)
        frl_reference_standardize_back(operands->out[0] + first, operands->in[0] + first,
                                       operands->in[1] + first, channels, *epsilon);
}
