// The element-wise part of one step of one example, with all its gates in one pass.
#ifndef FRL_BACKEND_CPU_KERNELS_CELLS_H
#define FRL_BACKEND_CPU_KERNELS_CELLS_H

#include "backend/cpu/kernels/vector.h"
#include "op/recurrent.h"

// A step's row of the saved record holds these, and its row of gradients holds theirs:
//   sums      the blocks, before their activations
//   aside     LSTM: the new c.  GRU: the last block of h' R + b', or r h'.  With gains: h' R
//   previous  LSTM: the old c.  GRU: the old h.  With gains: h' R, standardised
//   fed_back  h'
//   input     x, if the op multiplies it
typedef struct {
    frl_recurrent_attributes is;
    int64_t units;
    const float *extra;
    int64_t aside, previous, fed_back, input; // Offsets in a row; the sums come first.
} frl_cell_kernel;

static inline bool frl_resets_before(const frl_cell_kernel *cell) {
    return cell->is.cell == FRL_CELL_GRU && !cell->is.resets_after;
}

#define frl_cell_reset FRL_PER_ISA(cell_reset)
#define frl_cell_reset_back FRL_PER_ISA(cell_reset_back)
#define frl_cell_advance FRL_PER_ISA(cell_advance)
#define frl_cell_go_back FRL_PER_ISA(cell_go_back)

// For a GRU that resets before the product: works out r h', and passes its gradient back.
void frl_cell_reset(const frl_cell_kernel *cell, float *row);
void frl_cell_reset_back(const frl_cell_kernel *cell, const float *row, float *gradients);

// Once the products are in the row, changes the state to the next.
void frl_cell_advance(const frl_cell_kernel *cell, float *row, float *hidden, float *memory);

// Fills in the products' gradients, and changes the state's to those of the state before, all but
// what flows through h'.
void frl_cell_go_back(const frl_cell_kernel *cell, const float *row, float *gradients,
                      float *dhidden, float *dmemory);

#endif
