// Looking rows of a table up by index. An index that is masked, or is not in the table, gives
// zeros: whoever feeds indices checks them.
#ifndef FRL_OP_LOOKUP_H
#define FRL_OP_LOOKUP_H

#include "op/ops.h"

typedef struct {
    bool by_position; // Indices count steps, so a sequence may be no longer than the table.
} frl_gather_attributes;

extern const frl_op frl_op_indices; // (x) -> int32; -1 where x is not a whole number that fits

typedef struct {
    const double *sizes; // Of the fields; one stands for all. They must outlive the graph.
    int64_t count;
} frl_field_attributes;

// The last axis has an index into each field, and each field's rows follow those of the one before.
extern const frl_op frl_op_field_rows; // (<table>, indices) -> int32; -1 outside the field

// The mask is optional, and has the shape of the int32 indices.
extern const frl_op frl_op_gather;      // (table [rows, width], indices, mask) -> [..., width]
extern const frl_op frl_op_scatter_add; // (<table>, indices, mask, dy)

// As frl_op_update on the result of scatter_add, but only for the rows that the indices name.
extern const frl_op frl_op_rows_update; // (weights, first, second, third, rates, dy, indices, mask)

enum { FRL_UPDATE_INDICES = FRL_UPDATE_GRADIENT + 1 };

#endif
