// The recurrent cells, as op/recurrent.h defines them. The item is one unit of one example.
#ifndef FRL_CUDA_BODIES_CELLS_H
#define FRL_CUDA_BODIES_CELLS_H

#include "cuda/bodies/activations.h"

// Where an item's values are at the present step.
typedef struct {
    int64_t unit;
    int64_t own;     // In [batch, time, units].
    int64_t sum;     // Of its first block, in [batch, time, width].
    int64_t product; // And in [batch, width].
    bool is_real;
} site;

BODY site site_of(const frl_cell_arguments *at, int64_t i) {
    int64_t example = i / at->units, unit = i % at->units, row = example * at->time + at->step;
    site here = {unit, row * at->units + unit, row * at->width + unit, example * at->width + unit,
                 !at->mask || at->mask[row] != 0};
    return here;
}

BODY real keep_of(const frl_cell_arguments *at, int64_t i) {
    return at->keep ? at->keep[i] : 1;
}

BODY real extra_of(const frl_cell_arguments *at, const site *here, int block) {
    return at->extra ? at->extra[block * at->units + here->unit] : 0;
}

// x W + bias. Once the step has run, the record has the whole sum in its place.
BODY real projection_of(const frl_cell_arguments *at, const site *here, int block) {
    int64_t offset = block * at->units;
    return at->sums[here->sum + offset] + (at->bias ? at->bias[offset + here->unit] : 0);
}

BODY real product_of(const frl_cell_arguments *at, const site *here, int block) {
    return at->product[here->product + block * at->units];
}

BODY real record(const frl_cell_arguments *at, const site *here, int block, real sum) {
    return at->sums[here->sum + block * at->units] = sum;
}

BODY real gate(const frl_cell_arguments *at, real sum) {
    return activation_of(at->is.gate, sum);
}

BODY real squash(const frl_cell_arguments *at, real sum) {
    return activation_of(at->is.activation, sum);
}

BODY void cell_begin(const frl_cell_arguments *at, int64_t i) {
    at->hidden[i] = at->first_hidden ? at->first_hidden[i] : 0;
    at->cell[i] = at->first_cell ? at->first_cell[i] : 0;
    at->fed[i] = at->hidden[i] * keep_of(at, i);
    if (!at->is.gives_sequence) at->sequence[i] = 0;
}

BODY real gru_gate_sum(const frl_cell_arguments *at, const site *here, int block) {
    return projection_of(at, here, block) + product_of(at, here, block) + extra_of(at, here, block);
}

// For a GRU that resets before the product.
BODY void cell_reset(const frl_cell_arguments *at, int64_t i) {
    site here = site_of(at, i);
    at->third[here.own] = here.is_real ? gate(at, gru_gate_sum(at, &here, 1)) * at->fed[i] : 0;
}

// These three return the new h.
BODY real simple_step(const frl_cell_arguments *at, const site *here, int64_t i) {
    real product = at->third[here->own] = product_of(at, here, 0);
    if (at->extra) product = extra_of(at, here, 0) * at->normalized[i];
    return squash(at, record(at, here, 0, projection_of(at, here, 0) + product));
}

BODY real lstm_step(const frl_cell_arguments *at, const site *here, int64_t i) {
    real old = at->third[here->own] = at->cell[i], sums[4];
    for (int block = 0; block < 4; block++)
        sums[block] = projection_of(at, here, block) + product_of(at, here, block);
    real input = gate(at, record(at, here, 0, sums[0] + extra_of(at, here, 0) * old));
    real forget = gate(at, record(at, here, 1, sums[1] + extra_of(at, here, 1) * old));
    real cell = at->cell[i] = forget * old + input * squash(at, record(at, here, 2, sums[2]));
    return gate(at, record(at, here, 3, sums[3] + extra_of(at, here, 2) * cell)) * squash(at, cell);
}

BODY real gru_step(const frl_cell_arguments *at, const site *here, int64_t i) {
    real z = gate(at, record(at, here, 0, gru_gate_sum(at, here, 0)));
    real reset_sum = record(at, here, 1, gru_gate_sum(at, here, 1));
    real product = product_of(at, here, 2);
    if (at->is.resets_after)
        product = gate(at, reset_sum) * (at->third[here->own] = product + extra_of(at, here, 2));
    real fresh = squash(at, record(at, here, 2, projection_of(at, here, 2) + product));
    real kept = at->is.weights_new ? 1 - z : z;
    return kept * at->hidden[i] + (1 - kept) * fresh;
}

// A masked step leaves zeros in the record, which the products of the gradient read whole.
BODY void cell_step(const frl_cell_arguments *at, int64_t i) {
    site here = site_of(at, i);
    at->old_hidden[here.own] = at->hidden[i];
    at->fed_back[here.own] = here.is_real ? at->fed[i] : 0;
    if (here.is_real) {
        at->hidden[i] = at->is.cell == FRL_CELL_LSTM  ? lstm_step(at, &here, i)
                        : at->is.cell == FRL_CELL_GRU ? gru_step(at, &here, i)
                                                      : simple_step(at, &here, i);
        if (at->is.cell != FRL_CELL_LSTM) at->cell[i] = 0;
    } else {
        at->third[here.own] = 0;
        for (int64_t j = 0; j < at->width; j += at->units) at->sums[here.sum + j] = 0;
        if (at->is.resets) at->hidden[i] = at->cell[i] = 0;
    }
    at->fed[i] = at->hidden[i] * keep_of(at, i);
    if (at->is.gives_sequence) at->sequence[here.own] = here.is_real ? at->hidden[i] : 0;
}

// An activation, at a recorded sum.
typedef struct {
    real value, slope;
} point;

BODY point point_at(frl_activation activation, real x) {
    real y = activation_of(activation, x);
    point own = {y, gradient_of(activation, 1, activation < FRL_GELU ? y : x)};
    return own;
}

BODY point gate_at(const frl_cell_arguments *at, const site *here, int block) {
    return point_at(at->is.gate, at->sums[here->sum + block * at->units]);
}

// The two arrays are one wherever the two gradients are equal.
BODY void give_back(const frl_cell_arguments *at, const site *here, int block, real dsum,
                    real dproduct) {
    at->dsums[here->sum + block * at->units] = dsum;
    at->dproduct[here->sum + block * at->units] = dproduct;
}

// What a step adds to the gradient of gains, which have one block, or of peepholes.
BODY void give_extra(const frl_cell_arguments *at, const site *here, int block, real term) {
    int64_t blocks = at->is.cell == FRL_CELL_LSTM ? 3 : 1;
    if (at->extra_terms && block < blocks)
        at->extra_terms[(here->own - here->unit) * blocks + block * at->units + here->unit] = term;
}

// These three return the gradient of the old h, but for what goes through h'.
BODY real simple_back(const frl_cell_arguments *at, const site *here, real dh) {
    real dsum = dh * point_at(at->is.activation, at->sums[here->sum]).slope;
    give_back(at, here, 0, dsum, at->extra ? dsum * extra_of(at, here, 0) : dsum);
    if (at->extra) give_extra(at, here, 0, dsum * at->normalized[here->own]);
    return 0;
}

BODY real lstm_back(const frl_cell_arguments *at, const site *here, int64_t i, real dh) {
    point input = gate_at(at, here, 0), forget = gate_at(at, here, 1),
          output = gate_at(at, here, 3);
    point fresh = point_at(at->is.activation, at->sums[here->sum + 2 * at->units]);
    real old = at->third[here->own], cell = forget.value * old + input.value * fresh.value;
    point shown = point_at(at->is.activation, cell);
    real doutput = dh * shown.value * output.slope;
    real dcell = at->cell[i] + doutput * extra_of(at, here, 2) + dh * output.value * shown.slope;
    real dsums[4] = {dcell * fresh.value * input.slope, dcell * old * forget.slope,
                     dcell * input.value * fresh.slope, doutput};
    for (int block = 0; block < 4; block++) give_back(at, here, block, dsums[block], dsums[block]);
    give_extra(at, here, 0, dsums[0] * old);
    give_extra(at, here, 1, dsums[1] * old);
    give_extra(at, here, 2, doutput * cell);
    at->cell[i] =
        dcell * forget.value + dsums[0] * extra_of(at, here, 0) + dsums[1] * extra_of(at, here, 1);
    return 0;
}

BODY real gru_back(const frl_cell_arguments *at, const site *here, real dh) {
    point z = gate_at(at, here, 0), reset = gate_at(at, here, 1);
    point fresh = point_at(at->is.activation, at->sums[here->sum + 2 * at->units]);
    real kept = at->is.weights_new ? 1 - z.value : z.value;
    real dkept = dh * (at->old_hidden[here->own] - fresh.value);
    real dz = (at->is.weights_new ? -dkept : dkept) * z.slope,
         dfresh = dh * (1 - kept) * fresh.slope;
    real dreset = dfresh * at->third[here->own] * reset.slope;
    give_back(at, here, 0, dz, dz);
    if (at->is.resets_after) give_back(at, here, 1, dreset, dreset);
    give_back(at, here, 2, dfresh, at->is.resets_after ? dfresh * reset.value : dfresh);
    return dh * kept;
}

BODY void cell_begin_back(const frl_cell_arguments *at, int64_t i) {
    at->hidden[i] = at->first_hidden ? at->first_hidden[i] : 0;
    at->cell[i] = at->first_cell ? at->first_cell[i] : 0;
    at->fed[i] = at->taken[i] = 0;
}

// Takes in the gradient of h' from the step that came after.
BODY void cell_end_back(const frl_cell_arguments *at, int64_t i) {
    at->hidden[i] += at->fed[i] * keep_of(at, i);
}

BODY void cell_step_back(const frl_cell_arguments *at, int64_t i) {
    site here = site_of(at, i);
    cell_end_back(at, i);
    if (here.is_real) at->taken[i] += 1;
    bool is_beyond = at->is.backward_steps && at->taken[i] > (real)at->is.backward_steps;
    if (here.is_real && !is_beyond) {
        real dh = at->hidden[i] + (at->sequence ? at->sequence[here.own] : 0);
        at->hidden[i] = at->is.cell == FRL_CELL_LSTM  ? lstm_back(at, &here, i, dh)
                        : at->is.cell == FRL_CELL_GRU ? gru_back(at, &here, dh)
                                                      : simple_back(at, &here, dh);
        return;
    }
    if (is_beyond || at->is.resets) at->hidden[i] = at->cell[i] = 0;
    for (int block = 0; block * at->units < at->width; block++) {
        give_back(at, &here, block, 0, 0);
        give_extra(at, &here, block, 0);
    }
}

// For a GRU that resets before the product. `product` has the gradient of r h', as [batch, units].
BODY void cell_reset_back(const frl_cell_arguments *at, int64_t i) {
    site here = site_of(at, i);
    point reset = gate_at(at, &here, 1);
    real dreset = at->product[i] * at->fed_back[here.own] * reset.slope;
    give_back(at, &here, 1, dreset, dreset);
    at->hidden[i] += at->product[i] * reset.value * keep_of(at, i);
}

#endif
