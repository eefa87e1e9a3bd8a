// Ops that rearrange a tensor's elements.
#ifndef FRL_OP_ARRANGE_H
#define FRL_OP_ARRANGE_H

#include "op/ops.h"

// Views. One of the two sizes that an axis is split into is FERRULE_FREE: it takes what is left.
typedef struct {
    int axis;
    int64_t sizes[2];
} frl_split_attributes;

extern const frl_op frl_op_split_axis; // (x)
extern const frl_op frl_op_merge_axes; // (x); the attribute, an int, is the first of the two

frl_value frl_split_axis(frl_graph *graph, frl_value x, int axis, int64_t outer, int64_t inner);
frl_value frl_merge_axes(frl_graph *graph, frl_value x, int axis);

// Adds an axis of size 1, which becomes `axis`.
frl_value frl_insert_axis(frl_graph *graph, frl_value x, int axis);

// A reduction that leaves its axes there, with size 1.
frl_value frl_reduce_keeping(frl_graph *graph, frl_reduction reduction, frl_value x, int first,
                             int end);

typedef struct {
    int order[FERRULE_MAX_RANK]; // Axis i of the result is axis order[i] of x.
} frl_transpose_attributes;

extern const frl_op frl_op_transpose; // (x)

// The order of a transpose that is as frl_move_axis.
void frl_order_moving(int order[FERRULE_MAX_RANK], int rank, int from, int to);

// Takes one axis out, and puts it back so that it is axis `to`.
frl_value frl_move_axis(frl_graph *graph, frl_value x, int from, int to);

// Negative amounts cut cells off instead.
typedef struct {
    int64_t before[FERRULE_MAX_RANK], after[FERRULE_MAX_RANK];
} frl_pad_attributes;

extern const frl_op frl_op_pad; // (x), with zeros

// Indices [first, end) along an axis of known size.
frl_value frl_slice(frl_graph *graph, frl_value x, int axis, int64_t first, int64_t end);

typedef struct {
    int axis;
    int64_t factor;
    bool linear; // Between the cells' centres, and level beyond the outer ones. Otherwise repeats.
} frl_upsample_attributes;

extern const frl_op frl_op_upsample;          // (x)
extern const frl_op frl_op_upsample_gradient; // (<x>, dy)

// The attribute is an frl_window.
extern const frl_op frl_op_patches;          // (x) -> [batch, windows..., taps * channels]
extern const frl_op frl_op_patches_gradient; // (<x>, dy)

// A cell of an upsampled axis is (1 - share) of cell `near` and `share` of cell `far`.
typedef struct {
    int64_t near, far;
    double share;
} frl_blend;

frl_blend frl_upsample_blend(const frl_upsample_attributes *attributes, int64_t size, int64_t cell);

#endif
