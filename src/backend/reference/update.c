#include "backend/reference/reference.h"

#include <math.h>

void frl_reference_update_one(const frl_operands *operands, int64_t i, double gradient) {
    const frl_update_attributes *update = operands->call->attributes;
    const double *rates = operands->in[FRL_UPDATE_RATES];
    double *weights = operands->in[FRL_UPDATE_WEIGHTS];
    double *first = operands->in[FRL_UPDATE_FIRST], *second = operands->in[FRL_UPDATE_SECOND];
    gradient += update->l2 * weights[i];
    double direction = rates[FRL_RATE_GAIN] * gradient;
    if (update->rule == FRL_RULE_ADAM) {
        first[i] += (gradient - first[i]) * (1 - update->beta1);
        second[i] += (gradient * gradient - second[i]) * (1 - update->beta2);
        direction = first[i] / (sqrt(second[i]) + rates[FRL_RATE_EPSILON]);
    } else if (update->rule != FRL_RULE_PLAIN) {
        first[i] = update->beta1 * first[i] + direction;
        direction =
            update->rule == FRL_RULE_NESTEROV ? update->beta1 * first[i] + direction : first[i];
    }
    weights[i] = rates[FRL_RATE_KEEP] * weights[i] - rates[FRL_RATE_SIZE] * direction;
}

void frl_reference_update(const frl_operands *operands) {
    for (int64_t i = 0, count = frl_shape_count(frl_input_shape(operands, 0)); i < count; i++)
        frl_reference_update_one(operands, i, operands->in[FRL_UPDATE_GRADIENT][i]);
}

void frl_reference_product_update(const frl_operands *operands) {
    const double *a = operands->in[FRL_UPDATE_GRADIENT], *b = operands->in[FRL_UPDATE_GRADIENT + 1];
    int64_t rows = frl_shape_rows(frl_input_shape(operands, FRL_UPDATE_WEIGHTS));
    int64_t columns = frl_shape_channels(frl_input_shape(operands, FRL_UPDATE_WEIGHTS));
    int64_t depth = frl_shape_rows(frl_input_shape(operands, FRL_UPDATE_GRADIENT));
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++) {
            double gradient = 0;
            for (int64_t k = 0; k < depth; k++)
                gradient += a[k * rows + row] * b[k * columns + column];
            frl_reference_update_one(operands, row * columns + column, gradient);
        }
    }
}

void frl_reference_track(const frl_operands *operands) {
    const frl_track_attributes *track = operands->call->attributes;
    int64_t rows = frl_count_real(operands, 3, frl_shape_rows(frl_input_shape(operands, 2)));
    if (rows == 0) return;
    double correction = frl_track_correction(track, rows);
    double *mean = operands->in[0];
    for (int64_t i = 0, count = frl_shape_count(frl_input_shape(operands, 0)); i < count; i++)
        mean[i] += (1 - track->momentum) * (correction * operands->in[1][i] - mean[i]);
}
