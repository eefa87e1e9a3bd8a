// Going back, activations are worked out again from their sums: that costs little beside the
// products, and serves the functions whose slope does not follow from their value.
#include "backend/cpu/kernels/cells.h"

#include "backend/cpu/kernels/rows.h"

typedef struct {
    vector value, slope;
} activated;

__attribute__((noinline)) static vector rare_value(frl_activation activation, vector x) {
    return vector_activate(activation, x);
}

__attribute__((noinline)) static vector rare_slope(frl_activation activation, vector x, vector y) {
    return vector_activate_gradient(activation, vector_all(1), activation < FRL_GELU ? y : x);
}

// Only the usual function is inlined.
FRL_INLINE vector value(frl_activation activation, frl_activation usual, vector x) {
    return activation == usual ? vector_activate(usual, x) : rare_value(activation, x);
}

FRL_INLINE activated with_slope(frl_activation activation, frl_activation usual, vector x) {
    vector y = value(activation, usual, x);
    return (activated){y, activation == usual ? vector_activate_gradient(usual, vector_all(1), y)
                                              : rare_slope(activation, x, y)};
}

// One vector of units, at the same place in each part of a row.
typedef struct {
    int64_t first, count, units;
    frl_activation gate, activation;
    const float *extra;
} lanes;

FRL_INLINE lanes lanes_at(const frl_cell_kernel *cell, int64_t first) {
    return (lanes){first,         cell->units - first, cell->units,
                   cell->is.gate, cell->is.activation, cell->extra};
}

FRL_INLINE vector get(lanes at, const float *from, int block) {
    return vector_load(from + block * at.units + at.first, at.count);
}

FRL_INLINE vector put(lanes at, float *to, int block, vector x) {
    vector_store(to + block * at.units + at.first, x, at.count);
    return x;
}

FRL_INLINE vector gate(lanes at, vector sum) {
    return value(at.gate, FRL_SIGMOID, sum);
}

FRL_INLINE vector squash(lanes at, vector sum) {
    return value(at.activation, FRL_TANH, sum);
}

FRL_INLINE activated gate_again(lanes at, vector sum) {
    return with_slope(at.gate, FRL_SIGMOID, sum);
}

FRL_INLINE activated squash_again(lanes at, vector sum) {
    return with_slope(at.activation, FRL_TANH, sum);
}

// The sum of a block, after adding to it `factor` times a block of the extra parameters, if any.
FRL_INLINE vector complete(lanes at, float *sums, int block, int extra_block, vector factor) {
    if (!at.extra) return get(at, sums, block);
    return put(at, sums, block, get(at, sums, block) + factor * get(at, at.extra, extra_block));
}

enum { INPUT, FORGET, CANDIDATE, OUTPUT, OUTPUT_PEEPHOLE = 2 };

static void advance_lstm(const frl_cell_kernel *cell, float *row, float *hidden, float *memory) {
    for (int64_t first = 0; first < cell->units; first += LANES) {
        const lanes at = lanes_at(cell, first);
        vector old = put(at, row + cell->previous, 0, get(at, memory, 0));
        vector added =
            gate(at, complete(at, row, INPUT, INPUT, old)) * squash(at, get(at, row, CANDIDATE));
        vector now = gate(at, complete(at, row, FORGET, FORGET, old)) * old + added;
        put(at, memory, 0, put(at, row + cell->aside, 0, now));
        put(at, hidden, 0,
            gate(at, complete(at, row, OUTPUT, OUTPUT_PEEPHOLE, now)) * squash(at, now));
    }
}

static void go_back_lstm(const frl_cell_kernel *cell, const float *row, float *gradients,
                         float *dhidden, float *dmemory) {
    for (int64_t first = 0; first < cell->units; first += LANES) {
        const lanes at = lanes_at(cell, first);
        activated output = gate_again(at, get(at, row, OUTPUT));
        activated shown = squash_again(at, get(at, row + cell->aside, 0));
        vector dh = get(at, dhidden, 0);
        vector doutput = put(at, gradients, OUTPUT, dh * shown.value * output.slope);
        vector dnow = get(at, dmemory, 0) + dh * output.value * shown.slope;
        if (at.extra) dnow += doutput * get(at, at.extra, OUTPUT_PEEPHOLE);
        activated input = gate_again(at, get(at, row, INPUT));
        activated candidate = squash_again(at, get(at, row, CANDIDATE));
        activated forget = gate_again(at, get(at, row, FORGET));
        vector dinput = put(at, gradients, INPUT, dnow * candidate.value * input.slope);
        vector dforget =
            put(at, gradients, FORGET, dnow * get(at, row + cell->previous, 0) * forget.slope);
        put(at, gradients, CANDIDATE, dnow * input.value * candidate.slope);
        vector dold = dnow * forget.value;
        if (at.extra)
            dold += dinput * get(at, at.extra, INPUT) + dforget * get(at, at.extra, FORGET);
        put(at, dmemory, 0, dold);
        put(at, dhidden, 0, vector_all(0));
    }
}

enum { UPDATE, RESET, PROPOSAL };

void frl_cell_reset(const frl_cell_kernel *cell, float *row) {
    for (int64_t first = 0; first < cell->units; first += LANES) {
        const lanes at = lanes_at(cell, first);
        put(at, row + cell->aside, 0,
            gate(at, get(at, row, RESET)) * get(at, row + cell->fed_back, 0));
    }
}

void frl_cell_reset_back(const frl_cell_kernel *cell, const float *row, float *gradients) {
    for (int64_t first = 0; first < cell->units; first += LANES) {
        const lanes at = lanes_at(cell, first);
        activated reset = gate_again(at, get(at, row, RESET));
        vector daside = get(at, gradients + cell->aside, 0);
        put(at, gradients, RESET, daside * get(at, row + cell->fed_back, 0) * reset.slope);
        put(at, gradients + cell->fed_back, 0, daside * reset.value);
    }
}

static void advance_gru(const frl_cell_kernel *cell, float *row, float *hidden) {
    const vector one = vector_all(1);
    for (int64_t first = 0; first < cell->units; first += LANES) {
        const lanes at = lanes_at(cell, first);
        vector sum = get(at, row, PROPOSAL);
        if (cell->is.resets_after)
            sum = put(at, row, PROPOSAL,
                      sum + gate(at, complete(at, row, RESET, RESET, one)) *
                                complete(at, row + cell->aside, 0, PROPOSAL, one));
        vector update = gate(at, complete(at, row, UPDATE, UPDATE, one));
        vector kept = cell->is.weights_new ? 1 - update : update;
        vector old = put(at, row + cell->previous, 0, get(at, hidden, 0));
        put(at, hidden, 0, kept * old + (1 - kept) * squash(at, sum));
    }
}

static void go_back_gru(const frl_cell_kernel *cell, const float *row, float *gradients,
                        float *dhidden) {
    for (int64_t first = 0; first < cell->units; first += LANES) {
        const lanes at = lanes_at(cell, first);
        activated kept = gate_again(at, get(at, row, UPDATE));
        activated proposal = squash_again(at, get(at, row, PROPOSAL));
        if (cell->is.weights_new) kept = (activated){1 - kept.value, -kept.slope};
        vector dh = get(at, dhidden, 0), old = get(at, row + cell->previous, 0);
        put(at, gradients, UPDATE, dh * (old - proposal.value) * kept.slope);
        put(at, dhidden, 0, dh * kept.value);
        vector dsum = put(at, gradients, PROPOSAL, dh * (1 - kept.value) * proposal.slope);
        if (!cell->is.resets_after) continue;
        activated reset = gate_again(at, get(at, row, RESET));
        put(at, gradients, RESET, dsum * get(at, row + cell->aside, 0) * reset.slope);
        put(at, gradients + cell->aside, 0, dsum * reset.value);
    }
}

static void advance_simple(const frl_cell_kernel *cell, float *row, float *hidden) {
    float *standardized = row + cell->previous;
    if (cell->extra)
        frl_row_standardize(standardized, row + cell->aside, cell->units, (float)cell->is.epsilon);
    for (int64_t first = 0; first < cell->units; first += LANES) {
        const lanes at = lanes_at(cell, first);
        vector factor = at.extra ? get(at, standardized, 0) : vector_all(0);
        put(at, hidden, 0, squash(at, complete(at, row, 0, 0, factor)));
    }
}

static void go_back_simple(const frl_cell_kernel *cell, const float *row, float *gradients,
                           float *dhidden) {
    float *daside = gradients + cell->aside;
    for (int64_t first = 0; first < cell->units; first += LANES) {
        const lanes at = lanes_at(cell, first);
        vector dsum =
            put(at, gradients, 0, get(at, dhidden, 0) * squash_again(at, get(at, row, 0)).slope);
        if (at.extra) put(at, daside, 0, dsum * get(at, at.extra, 0));
        put(at, dhidden, 0, vector_all(0));
    }
    if (cell->extra)
        frl_row_standardize_back(daside, daside, row + cell->aside, cell->units,
                                 (float)cell->is.epsilon);
}

void frl_cell_advance(const frl_cell_kernel *cell, float *row, float *hidden, float *memory) {
    switch (cell->is.cell) {
    case FRL_CELL_SIMPLE: advance_simple(cell, row, hidden); break;
    case FRL_CELL_LSTM: advance_lstm(cell, row, hidden, memory); break;
    case FRL_CELL_GRU: advance_gru(cell, row, hidden); break;
    }
}

void frl_cell_go_back(const frl_cell_kernel *cell, const float *row, float *gradients,
                      float *dhidden, float *dmemory) {
    switch (cell->is.cell) {
    case FRL_CELL_SIMPLE: go_back_simple(cell, row, gradients, dhidden); break;
    case FRL_CELL_LSTM: go_back_lstm(cell, row, gradients, dhidden, dmemory); break;
    case FRL_CELL_GRU: go_back_gru(cell, row, gradients, dhidden); break;
    }
}
