// The arithmetic that losses, rarer layers and users' expressions are composed of.
#ifndef FRL_OP_MATH_H
#define FRL_OP_MATH_H

#include "base/distribution.h"
#include "op/ops.h"

typedef enum {
    FRL_EXP,
    FRL_LOG,
    FRL_ABSOLUTE,
    FRL_SIGN,
    FRL_POWER,
    FRL_CLIP,
    FRL_FLOOR,
    FRL_SIN,
    FRL_COS,
    FRL_ATAN,
    FRL_ERF,
} frl_unary_function;

typedef struct {
    frl_unary_function function;
    double first, second; // The exponent, or the lowest and highest values.
} frl_unary_attributes;

extern const frl_op frl_op_unary;         // (x)
extern const frl_op frl_op_stop_gradient; // (x), a view

frl_value frl_unary(frl_graph *graph, frl_unary_function function, frl_value x);
frl_value frl_power(frl_graph *graph, frl_value x, double exponent);
frl_value frl_stop_gradient(frl_graph *graph, frl_value x);

// The gradient flows strictly between the bounds, which may be infinite.
frl_value frl_clip(frl_graph *graph, frl_value x, double lowest, double highest);

// 1 where a > b, and else 0.
frl_value frl_greater(frl_graph *graph, frl_value a, frl_value b);

// `yes` where the condition, 0 or 1, is set, and else `no`, whatever the other holds. All
// broadcast.
frl_value frl_where(frl_graph *graph, frl_value condition, frl_value yes, frl_value no);

// Over the last axis, which the second drops.
frl_value frl_log_softmax(frl_graph *graph, frl_value x);
frl_value frl_log_sum_exp(frl_graph *graph, frl_value x);

typedef struct {
    const double *values; // They must outlive the graph.
    ferrule_dtype dtype;
    ferrule_shape shape;
} frl_constant_attributes;

extern const frl_op frl_op_constant; // (<any value>)

typedef struct {
    frl_distribution distribution;
    uint64_t stream;
    bool is_of_weights; // Axis 0 does not count examples.
} frl_random_attributes;

// Draws depend on the clock as dropout's do. With no clock, they are those of a clock of zeros.
extern const frl_op frl_op_random; // (<like>, clock)

// Standard normal, or else uniform between 0 and 1.
frl_value frl_draw(frl_graph *graph, bool is_normal, uint64_t stream, frl_value like,
                   frl_value clock);

double frl_random_draw(const frl_random_attributes *attributes, const int64_t *clock,
                       int64_t example, int64_t position);

// A product of the last two axes for each index of the others, which must be equal. The attribute
// is an frl_product_form.
extern const frl_op frl_op_batched_matmul; // (a, b)

#endif
