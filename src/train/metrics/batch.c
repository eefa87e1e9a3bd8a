#include "train/metrics/batch.h"

#include <math.h>

static void read_row(double *to, const ferrule_metrics *metrics, const frl_scored_batch *batch,
                     const frl_tensor *from, int64_t row) {
    int64_t width = metrics->width;
    if (batch->port && batch->port->encoder.count && metrics->kind == FRL_PORT_VALUES) {
        for (int64_t i = 0; i < width; i++)
            to[i] = frl_port_decode(batch->port, from, row * width + i);
    } else {
        frl_convert(FERRULE_FLOAT64, to, from->dtype,
                    frl_element(from->dtype, from->data, row * width), width);
    }
}

static void take_row(ferrule_metrics *metrics, const frl_scored_batch *batch, int64_t row,
                     bool has_indices) {
    read_row(metrics->scores, metrics, batch, batch->predictions, row);
    if (has_indices) {
        metrics->truth = (int64_t)frl_get(batch->targets, row);
        return;
    }
    read_row(metrics->targets, metrics, batch, batch->targets, row);
    metrics->truth = 0;
    for (int64_t i = 1; i < metrics->width && metrics->kind == FRL_PORT_CLASSES; i++)
        if (metrics->targets[i] > metrics->targets[metrics->truth]) metrics->truth = i;
}

// Marks the masked values of the row in hand, and returns whether any are left.
static bool mask_values(ferrule_metrics *metrics, const frl_tensor *mask, int64_t row) {
    bool has_real = false;
    for (int64_t i = 0; i < metrics->width; i++) {
        if (frl_get(mask, row * metrics->width + i) == 0)
            metrics->scores[i] = metrics->targets[i] = NAN;
        has_real |= !isnan(metrics->targets[i]);
    }
    return has_real;
}

ferrule_status frl_metrics_add_batch(ferrule_metrics *metrics, const frl_scored_batch *batch) {
    int64_t rows = frl_tensor_count(batch->predictions) / metrics->width, spans[2] = {0};
    bool has_indices =
        metrics->kind == FRL_PORT_CLASSES && frl_tensor_count(batch->targets) == rows;
    for (int i = 0; i < 2; i++) // The rows that each of its values covers; 0 if it is finer.
        if (batch->masks[i]) spans[i] = rows / frl_tensor_count(batch->masks[i]);
    ferrule_status status = frl_metrics_reserve(metrics, rows);
    for (int64_t row = 0; row < rows && !status; row++) {
        bool is_real = true;
        for (int i = 0; i < 2; i++)
            is_real &= !spans[i] || frl_get(batch->masks[i], row / spans[i]) != 0;
        if (is_real) take_row(metrics, batch, row, has_indices);
        for (int i = 0; i < 2 && is_real && metrics->kind != FRL_PORT_CLASSES; i++)
            if (batch->masks[i] && !spans[i]) is_real = mask_values(metrics, batch->masks[i], row);
        if (is_real) frl_metrics_count_row(metrics, batch->are_logits);
    }
    return status;
}
