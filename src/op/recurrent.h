// The recurrent op: one cell run over every step of a batch of sequences, in one direction.
//
// With p = x W + bias, cut into blocks, h the state, and h' that state after recurrent dropout:
//   simple  h = f(p + h' R), or f(p + gain * normalized(h' R))
//   lstm    i, f, g, o = blocks of p + h' R;  c = gate(f) c + gate(i) f(g);  h = gate(o) f(c)
//           Peepholes add their first two blocks times the old c to i and f, and the third times
//           the new c to o.
//   gru     z, r = gate(the first two blocks of p + h' R + b')
//           n = f(p + r (h' R + b')) if it resets after the product, else f(p + (r h') R)
//           h = z h + (1 - z) n, or the other way about if z weights the new value
// A masked step gives zeros, and costs nothing.
#ifndef FRL_OP_RECURRENT_H
#define FRL_OP_RECURRENT_H

#include "op/ops.h"

typedef enum { FRL_CELL_SIMPLE, FRL_CELL_LSTM, FRL_CELL_GRU } frl_cell_type;

typedef struct {
    frl_cell_type cell;
    frl_activation activation, gate;
    bool reversed;
    bool resets;                    // A masked step zeroes the state, rather than carrying it over.
    bool gives_sequence;            // Otherwise that output has one step, and it is zero.
    bool resets_after, weights_new; // For a GRU.
    double epsilon;                 // For a simple cell with gains.
    int64_t backward_steps; // If above 0, gradients reach only so many of a sequence's last steps.
    unsigned wanted;        // For the gradient op: the operands whose gradients are needed.
} frl_recurrent_attributes;

// Only x and the recurrent weights are required. `blocks` is 1, 4 or 3.
enum {
    FRL_RECURRENT_X,       // [batch, time, inputs]
    FRL_RECURRENT_WEIGHTS, // [inputs, blocks * units]. Without them, x is that product already.
    FRL_RECURRENT_LOOP,    // R: [units, blocks * units]
    FRL_RECURRENT_BIAS,    // [blocks * units]
    FRL_RECURRENT_EXTRA,   // Gains [units], peepholes [3 * units], or b' [3 * units].
    FRL_RECURRENT_HIDDEN,  // The initial h and c: [batch, units]
    FRL_RECURRENT_CELL,
    FRL_RECURRENT_MASK, // [batch, time]
    FRL_RECURRENT_KEEP, // h' = h * keep: [batch, units]
    // The gradient op also takes these. It gives the gradients of the operands before the mask.
    FRL_RECURRENT_SAVED,
    FRL_RECURRENT_GRADIENTS, // Three, of the first three results; any may be absent.
};

// The last is the back end's own record of the pass, frl_recurrent_saved_width floats to a step.
enum { FRL_RESULT_SEQUENCE, FRL_RESULT_HIDDEN, FRL_RESULT_CELL, FRL_RESULT_SAVED };

extern const frl_op frl_op_recurrent, frl_op_recurrent_gradient;

static inline int64_t frl_cell_blocks(frl_cell_type cell) {
    return cell == FRL_CELL_LSTM ? 4 : cell == FRL_CELL_GRU ? 3 : 1;
}

// Room for the blocks, three vectors of units and the input, each starting a cache line.
static inline int64_t frl_recurrent_saved_width(frl_cell_type cell, int64_t units, int64_t inputs) {
    enum { LINE = FRL_ALIGNMENT / sizeof(float) };
    int64_t lines = frl_divide_up(frl_cell_blocks(cell) * units, LINE) +
                    3 * frl_divide_up(units, LINE) + frl_divide_up(inputs, LINE);
    return (lines | 1) * LINE; // An odd number, so that steps spread over the cache's sets.
}

#endif
