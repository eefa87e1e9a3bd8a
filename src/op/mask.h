// Ops on masks, and on the steps of sequences.
//
// A mask holds 1 where its value is real and 0 where it is padding, in the value's own type. Its
// shape is the first axes of the value's: [batch], [batch, time], and so on up to all of them.
#ifndef FRL_OP_MASK_H
#define FRL_OP_MASK_H

#include "op/ops.h"

// Accepts an absent mask.
ferrule_status frl_mask_check(const frl_tensor *mask, const ferrule_shape *shape);

extern const frl_op frl_op_select; // (x, mask) -> x where it is real, else the attribute, a double

// Returns x itself if there is no mask.
frl_value frl_select(frl_graph *graph, frl_value x, frl_value mask, double padding);

typedef struct {
    double value;
    ferrule_dtype dtype; // Of the mask: x may be int32.
} frl_differs_attributes;

extern const frl_op frl_op_differs; // (x) -> a mask of the rows that are not all `value`

// Where each step of a new sequence comes from. "Real" steps are counted in order, past any gaps.
typedef enum {
    FRL_STEPS_PADDED,    // The real steps together, padded as the window pads a sequence that long.
    FRL_STEPS_WINDOWS,   // The first steps, as many as the window gives on a sequence that long.
    FRL_STEPS_RANKS,     // Real step number k takes step k, which undoes the bringing together.
    FRL_STEPS_REVERSED,  // The real steps change places, first with last.
    FRL_STEPS_LAST,      // The last `count` real steps, ending at the end.
    FRL_STEPS_EXTENDED,  // Each real step in its place, and as many steps as a second operand has.
    FRL_STEPS_HELD,      // Each real step in its place, and in that of the padding after it.
    FRL_STEPS_HELD_BACK, // The same for the padding before it.
} frl_steps_kind;

typedef struct {
    frl_steps_kind kind;
    int64_t count;
    frl_window window; // Only its first axis matters.
} frl_steps_attributes;

// The map is int32 [batch, new time]: the step to take, or -1.
extern const frl_op frl_op_step_map;   // (mask [batch, time], <like>) -> the new mask, the map
extern const frl_op frl_op_take_steps; // (x, map) -> zero where the map has -1
extern const frl_op frl_op_put_steps;  // (<x>, map, dy)

typedef struct {
    frl_value mask, map;
} frl_step_map;

frl_step_map frl_map_steps(frl_graph *graph, frl_value mask,
                           const frl_steps_attributes *attributes);
frl_value frl_take_steps(frl_graph *graph, frl_value x, frl_step_map steps);

#endif
