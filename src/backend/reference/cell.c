#include "backend/reference/cell.h"

// Columns [first, end) of product = input R.
static void multiply(const frl_cell_definition *cell, double *product, const double *input,
                     int64_t first, int64_t end) {
    for (int64_t j = first; j < end; j++) product[j] = 0;
    for (int64_t i = 0; i < cell->units; i++)
        for (int64_t j = first; j < end; j++)
            product[j] += input[i] * cell->loop[i * cell->width + j];
}

static void multiply_back(const frl_cell_definition *cell, const double *dproduct,
                          const double *input, double *dinput, int64_t first, int64_t end) {
    for (int64_t i = 0; i < cell->units; i++) {
        for (int64_t j = first; j < end; j++) {
            dinput[i] += dproduct[j] * cell->loop[i * cell->width + j];
            if (cell->loop_gradient)
                cell->loop_gradient[i * cell->width + j] += input[i] * dproduct[j];
        }
    }
}

static double extra(const frl_cell_definition *cell, int64_t index) {
    return cell->extra ? cell->extra[index] : 0;
}

static void add_to_extra(const frl_cell_definition *cell, int64_t index, double gradient) {
    if (cell->extra_gradient) cell->extra_gradient[index] += gradient;
}

static double gate(const frl_cell_definition *cell, double sum) {
    return frl_reference_activation(cell->is.gate, sum);
}

static double squash(const frl_cell_definition *cell, double sum) {
    return frl_reference_activation(cell->is.activation, sum);
}

static double gate_slope(const frl_cell_definition *cell, double sum) {
    return frl_reference_slope(cell->is.gate, sum);
}

static double squash_slope(const frl_cell_definition *cell, double sum) {
    return frl_reference_slope(cell->is.activation, sum);
}

static void simple_forward(const frl_cell_definition *cell, const frl_cell_values *at) {
    frl_standardizer row = frl_reference_standardizer(at->product, cell->units, cell->is.epsilon);
    for (int64_t i = 0; i < cell->units; i++) {
        at->sums[i] +=
            cell->extra ? cell->extra[i] * (at->product[i] - row.mean) * row.scale : at->product[i];
        at->hidden[i] = squash(cell, at->sums[i]);
    }
}

static void simple_backward(const frl_cell_definition *cell, const frl_cell_values *at,
                            const frl_cell_values *d) {
    frl_standardizer row = frl_reference_standardizer(at->product, cell->units, cell->is.epsilon);
    for (int64_t i = 0; i < cell->units; i++) {
        d->sums[i] = d->hidden[i] * squash_slope(cell, at->sums[i]);
        d->product[i] = cell->extra ? d->sums[i] * cell->extra[i] : d->sums[i];
        add_to_extra(cell, i, d->sums[i] * (at->product[i] - row.mean) * row.scale);
    }
    if (cell->extra)
        frl_reference_standardize_back(d->product, d->product, at->product, cell->units,
                                       cell->is.epsilon);
}

static void lstm_forward(const frl_cell_definition *cell, const frl_cell_values *at) {
    double *sums = at->sums;
    for (int64_t j = 0; j < cell->width; j++) sums[j] += at->product[j];
    for (int64_t i = 0; i < cell->units; i++) {
        int64_t f = i + cell->units, g = f + cell->units, o = g + cell->units;
        sums[i] += extra(cell, i) * at->old_cell[i];
        sums[f] += extra(cell, f) * at->old_cell[i];
        at->cell[i] =
            gate(cell, sums[f]) * at->old_cell[i] + gate(cell, sums[i]) * squash(cell, sums[g]);
        sums[o] += extra(cell, g) * at->cell[i];
        at->hidden[i] = gate(cell, sums[o]) * squash(cell, at->cell[i]);
    }
}

static void lstm_backward(const frl_cell_definition *cell, const frl_cell_values *at,
                          const frl_cell_values *d) {
    const double *sums = at->sums;
    for (int64_t i = 0; i < cell->units; i++) {
        int64_t f = i + cell->units, g = f + cell->units, o = g + cell->units;
        d->sums[o] = d->hidden[i] * squash(cell, at->cell[i]) * gate_slope(cell, sums[o]);
        double dcell = d->cell[i] + d->sums[o] * extra(cell, g) +
                       d->hidden[i] * gate(cell, sums[o]) * squash_slope(cell, at->cell[i]);
        d->sums[i] = dcell * squash(cell, sums[g]) * gate_slope(cell, sums[i]);
        d->sums[f] = dcell * at->old_cell[i] * gate_slope(cell, sums[f]);
        d->sums[g] = dcell * gate(cell, sums[i]) * squash_slope(cell, sums[g]);
        d->old_cell[i] =
            dcell * gate(cell, sums[f]) + d->sums[i] * extra(cell, i) + d->sums[f] * extra(cell, f);
        add_to_extra(cell, i, d->sums[i] * at->old_cell[i]);
        add_to_extra(cell, f, d->sums[f] * at->old_cell[i]);
        add_to_extra(cell, g, d->sums[o] * at->cell[i]);
    }
    for (int64_t j = 0; j < cell->width; j++) d->product[j] = d->sums[j];
}

// The share of the old state in the new.
static double retention(const frl_cell_definition *cell, double sum) {
    return cell->is.weights_new ? 1 - gate(cell, sum) : gate(cell, sum);
}

static void gru_forward(const frl_cell_definition *cell, const frl_cell_values *at) {
    int64_t units = cell->units;
    for (int64_t j = 0; j < 2 * units; j++) at->sums[j] += at->product[j] + extra(cell, j);
    for (int64_t i = 0; i < units; i++)
        at->reset[i] = gate(cell, at->sums[units + i]) * at->fed_back[i];
    if (!cell->is.resets_after) multiply(cell, at->product, at->reset, 2 * units, 3 * units);
    for (int64_t z = 0; z < units; z++) {
        int64_t r = z + units, n = r + units;
        at->sums[n] += cell->is.resets_after
                           ? gate(cell, at->sums[r]) * (at->product[n] + extra(cell, n))
                           : at->product[n];
        double kept = retention(cell, at->sums[z]);
        at->hidden[z] = kept * at->old_hidden[z] + (1 - kept) * squash(cell, at->sums[n]);
    }
}

static void gru_backward(const frl_cell_definition *cell, const frl_cell_values *at,
                         const frl_cell_values *d) {
    int64_t units = cell->units;
    bool after = cell->is.resets_after;
    for (int64_t z = 0; z < units; z++) {
        int64_t r = z + units, n = r + units;
        double kept = retention(cell, at->sums[z]);
        double dkept = d->hidden[z] * (at->old_hidden[z] - squash(cell, at->sums[n]));
        d->old_hidden[z] = d->hidden[z] * kept;
        d->product[z] = d->sums[z] =
            (cell->is.weights_new ? -dkept : dkept) * gate_slope(cell, at->sums[z]);
        d->sums[n] = d->hidden[z] * (1 - kept) * squash_slope(cell, at->sums[n]);
        d->product[n] = after ? d->sums[n] * gate(cell, at->sums[r]) : d->sums[n];
    }
    if (!after) multiply_back(cell, d->product, at->reset, d->reset, 2 * units, 3 * units);
    for (int64_t z = 0; z < units; z++) {
        int64_t r = z + units, n = r + units;
        double dgate =
            after ? d->sums[n] * (at->product[n] + extra(cell, n)) : d->reset[z] * at->fed_back[z];
        d->product[r] = d->sums[r] = dgate * gate_slope(cell, at->sums[r]);
        d->fed_back[z] = d->reset[z] * gate(cell, at->sums[r]);
    }
    for (int64_t j = 0; j < cell->width; j++) add_to_extra(cell, j, d->product[j]);
}

// The columns of R that multiply h' itself.
static int64_t direct_columns(const frl_cell_definition *cell) {
    return cell->is.cell == FRL_CELL_GRU && !cell->is.resets_after ? 2 * cell->units : cell->width;
}

void frl_cell_forward(const frl_cell_definition *cell, const frl_cell_values *at) {
    for (int64_t i = 0; i < cell->units; i++)
        at->fed_back[i] = at->old_hidden[i] * (cell->keep ? cell->keep[i] : 1);
    multiply(cell, at->product, at->fed_back, 0, direct_columns(cell));
    switch (cell->is.cell) {
    case FRL_CELL_SIMPLE: simple_forward(cell, at); break;
    case FRL_CELL_LSTM: lstm_forward(cell, at); break;
    case FRL_CELL_GRU: gru_forward(cell, at); break;
    }
}

void frl_cell_backward(const frl_cell_definition *cell, const frl_cell_values *at,
                       const frl_cell_values *gradient) {
    switch (cell->is.cell) {
    case FRL_CELL_SIMPLE: simple_backward(cell, at, gradient); break;
    case FRL_CELL_LSTM: lstm_backward(cell, at, gradient); break;
    case FRL_CELL_GRU: gru_backward(cell, at, gradient); break;
    }
    multiply_back(cell, gradient->product, at->fed_back, gradient->fed_back, 0,
                  direct_columns(cell));
    for (int64_t i = 0; i < cell->units; i++)
        gradient->old_hidden[i] += gradient->fed_back[i] * (cell->keep ? cell->keep[i] : 1);
}
