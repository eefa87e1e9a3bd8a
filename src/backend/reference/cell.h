// One step of a recurrent cell on one example, forward and backward.
#ifndef FRL_BACKEND_REFERENCE_CELL_H
#define FRL_BACKEND_REFERENCE_CELL_H

#include "backend/reference/reference.h"
#include "op/recurrent.h"

// The vectors of a step. Each has room for all the blocks.
typedef struct {
    double *old_hidden, *old_cell;
    double *fed_back; // h'
    double *reset;    // r h'
    double *product;  // h' R, or for a GRU that resets before it, with r h' in the last block.
    double *sums;     // What the activations are applied to.
    double *hidden, *cell;
} frl_cell_values;

enum { FRL_CELL_VECTORS = sizeof(frl_cell_values) / sizeof(double *) };

typedef struct {
    frl_recurrent_attributes is;
    int64_t units, width;
    const double *loop, *extra, *keep;
    double *loop_gradient, *extra_gradient; // Added to, unless NULL.
} frl_cell_definition;

// From the old state, and `sums` holding x W + bias, fills in the rest.
void frl_cell_forward(const frl_cell_definition *cell, const frl_cell_values *at);

// From the gradients of the new state, fills in the others, which start at zero.
void frl_cell_backward(const frl_cell_definition *cell, const frl_cell_values *at,
                       const frl_cell_values *gradient);

#endif
