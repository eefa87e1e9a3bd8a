// Ops that take their sizes from another value, and so work where those vary.
#ifndef FRL_OP_SIZES_H
#define FRL_OP_SIZES_H

#include "op/ops.h"

// In `shape`, 0 at axis i copies axis `axes[i]` of `like`, and FERRULE_FREE takes what is left.
typedef struct {
    ferrule_shape shape;
    int axes[FERRULE_MAX_RANK];
} frl_regroup_attributes;

extern const frl_op frl_op_regroup; // (x, <like>), a view

typedef struct {
    int axis;
    int64_t least, most; // The sizes that the axis may have; 0 for no bound.
    ferrule_dtype dtype;
} frl_positions_attributes;

extern const frl_op frl_op_positions; // (<like>) -> 0, 1, 2, ... for each position along the axis

#endif
