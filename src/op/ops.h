// Every op: its operands, its attributes, and the function that emits it. An operand in <brackets>
// gives only its shape. src/backend/reference/ defines what each one computes.
#ifndef FRL_OP_OPS_H
#define FRL_OP_OPS_H

#include "op/graph.h"
#include "op/window.h"

// ---- Element by element

typedef enum {
    FRL_ADD,
    FRL_SUBTRACT,
    FRL_MULTIPLY,
    FRL_DIVIDE,
    FRL_LARGER, // Of equal values, the first gets the gradient.
    FRL_SMALLER,
    FRL_GREATER,               // 1 where a > b, or 0.
    FRL_KEEP,                  // a where b is not 0, or 0.
    FRL_RATIO,                 // a / b, or 0 where b is 0.
    FRL_SIGMOID_CROSS_ENTROPY, // Of logits a against probabilities b.
} frl_binary_function;

typedef struct {
    frl_binary_function function;
    unsigned rigid_axes; // Free when the node was added, so they may not broadcast later.
} frl_binary_attributes;

typedef struct {
    double factor, shift;
} frl_affine_attributes;

// In `shape`, 0 copies that axis of the operand. With no axes, it stands for the operand's shape.
typedef struct {
    double value;
    ferrule_dtype dtype;
    ferrule_shape shape;
} frl_fill_attributes;

extern const frl_op frl_op_binary; // (a, b), broadcast as in NumPy
extern const frl_op frl_op_affine; // (x) -> factor * x + shift
extern const frl_op frl_op_fill;   // (<like>) -> one value everywhere

frl_value frl_binary(frl_graph *graph, frl_binary_function function, frl_value a, frl_value b);
frl_value frl_add(frl_graph *graph, frl_value a, frl_value b);
frl_value frl_subtract(frl_graph *graph, frl_value a, frl_value b);
frl_value frl_multiply(frl_graph *graph, frl_value a, frl_value b);
frl_value frl_affine(frl_graph *graph, frl_value x, double factor, double shift);
frl_value frl_fill(frl_graph *graph, frl_value like, double value);

typedef enum {
    FRL_IDENTITY,
    FRL_RELU,
    FRL_LEAKY_RELU,
    FRL_ELU,
    FRL_SIGMOID,
    FRL_TANH,
    FRL_HARD_SIGMOID,      // x / 6 + 1 / 2, kept between 0 and 1.
    FRL_DL4J_HARD_SIGMOID, // The same with x / 5.
    FRL_HARD_TANH,
    FRL_RELU6,
    FRL_THRESHOLDED_RELU, // x above 1, or 0.
    FRL_SELU,
    FRL_RECTIFIED_TANH,
    FRL_SOFTSIGN,
    FRL_GELU, // From here on, the slope is worked out from the input rather than the output.
    FRL_SILU,
    FRL_SOFTPLUS,
    FRL_GELU_SIGMOID,
    FRL_GELU_TANH,
    FRL_HARD_SWISH,
    FRL_MISH,
    FRL_CUBE,
    FRL_RATIONAL_TANH,
    FRL_SOFTMAX, // From here on they are over the last axis, and are other ops.
    FRL_LOG_SOFTMAX,
} frl_activation;

#define FRL_LEAKY_SLOPE 0.2
#define FRL_SELU_SCALE 1.0507009873554805
#define FRL_SELU_ALPHA 1.6732632423543772
#define FRL_GELU_SIGMOID_GAIN 1.702
#define FRL_GELU_TANH_GAIN 0.7978845608028654 // The root of 2 / pi.
#define FRL_GELU_TANH_CUBIC 0.044715
#define FRL_RATIONAL_TANH_SCALE 1.7159
#define FRL_RATIONAL_TANH_QUARTIC 1.41645

extern const frl_op frl_op_activate;          // (x); the attribute is an frl_activation
extern const frl_op frl_op_activate_gradient; // (dy, y or x)

frl_value frl_activate(frl_graph *graph, frl_activation activation, frl_value x);

// ---- Softmax, over the last axis

extern const frl_op frl_op_softmax;          // (x)
extern const frl_op frl_op_softmax_gradient; // (dy, y)

// Targets are int32 classes, where a negative one costs nothing, or a distribution for each row.
extern const frl_op frl_op_cross_entropy;          // (logits, targets) -> a loss for each row
extern const frl_op frl_op_cross_entropy_gradient; // (logits, targets, dloss)

frl_value frl_cross_entropy(frl_graph *graph, frl_value logits, frl_value targets);

// ---- Products

// All axes of an operand but its last count as rows.
typedef enum {
    FRL_PRODUCT,              // [..., k] x [k, n] -> [..., n]
    FRL_PRODUCT_TRANSPOSED_B, // [..., k] x [n, k] -> [..., n]
    FRL_PRODUCT_TRANSPOSED_A, // [..., m] x [..., n] -> [m, n]
} frl_product_form;

extern const frl_op frl_op_matmul; // (a, b); the attribute is an frl_product_form

frl_value frl_matmul(frl_graph *graph, frl_product_form form, frl_value a, frl_value b);

typedef struct {
    frl_window window;
    int64_t groups;
} frl_convolution_attributes;

// Weights are [window..., input channels / groups, output channels].
extern const frl_op frl_op_convolution;                 // (x, weights)
extern const frl_op frl_op_convolution_input_gradient;  // (<x>, weights, dy)
extern const frl_op frl_op_convolution_weight_gradient; // (<weights>, x, dy)

frl_value frl_convolution(frl_graph *graph, const frl_convolution_attributes *attributes,
                          frl_value x, frl_value weights);

// The input gradient as a layer's forward pass. Its result has `extra` more cells along each axis
// than the fewest for which the window would give the size of x.
frl_value frl_transposed_convolution(frl_graph *graph, const frl_convolution_attributes *attributes,
                                     const int64_t extra[FRL_MAX_AXES], frl_value x,
                                     frl_value weights);

// For the node that this makes: the cells that its last input cell adds along an axis. Each of the
// others adds a stride.
int64_t frl_transposed_last_cells(const frl_graph *graph, const frl_node *node, int axis);

// ---- Reductions. A maximum passes its gradient to the first of equal values, and NaN wins.

typedef enum { FRL_SUM, FRL_MEAN, FRL_MAXIMUM } frl_reduction;

typedef struct {
    frl_reduction reduction;
    int first, end; // These axes are reduced and dropped.
} frl_reduce_attributes;

extern const frl_op frl_op_reduce;           // (x)
extern const frl_op frl_op_spread;           // (<x>, dy): the gradient of a sum or a mean
extern const frl_op frl_op_maximum_gradient; // (x, dy, y)

frl_value frl_reduce(frl_graph *graph, frl_reduction reduction, frl_value x, int first, int end);

// Sums away the axes along which `like` was broadcast.
frl_value frl_sum_like(frl_graph *graph, frl_value x, frl_value like);

// A tensor seen as [outer, middle, inner], where `middle` is axes [first, end).
typedef struct {
    int64_t outer, middle, inner;
} frl_folded;

frl_folded frl_fold(const ferrule_shape *shape, int first, int end);

typedef struct {
    frl_window window;
    frl_reduction reduction;
    bool counts_padding; // In a mean's divisor.
    bool follows_relu;   // Set by fusion: max_pool_gradient gives 0 where x is not above that.
} frl_pool_attributes;

extern const frl_op frl_op_pool;              // (x)
extern const frl_op frl_op_pool_spread;       // (<x>, dy): the gradient of a sum or a mean
extern const frl_op frl_op_max_pool_gradient; // (x, dy, y)

frl_value frl_pool_window(frl_graph *graph, const frl_pool_attributes *attributes, frl_value x);

// ---- Normalisation of each channel. The statistics are an op of their own so that they can be
// tracked, or merged between processes, before they are used.

typedef struct {
    double epsilon;
    bool own_moments; // The mean and variance are those of x, so the gradient flows through them.

    // Unless NULL, they are those of every rank's x, and after the mask comes this rank's portion.
    struct frl_group *group;
} frl_normalize_attributes;

// Each but normalize_sums may take a mask last. Padding is left out of the moments; it must
// bring no gradient, and gets none.
extern const frl_op frl_op_moments;            // (x) -> mean, biased variance
extern const frl_op frl_op_normalize;          // (x, mean, variance, gamma, beta)
extern const frl_op frl_op_normalize_sums;     // (x, mean, variance, dy) -> dgamma, dbeta
extern const frl_op frl_op_normalize_gradient; // (x, mean, variance, dy, gamma, dgamma, dbeta)

// ---- Normalisation of each row by its own mean and variance. The attribute is epsilon, a double;
// if that and the variance are zero, so is the result.

extern const frl_op frl_op_standardize;          // (x)
extern const frl_op frl_op_standardize_gradient; // (dy, x)

// Either of gamma and beta may be absent.
frl_value frl_layer_normalize(frl_graph *graph, frl_value x, frl_value gamma, frl_value beta,
                              double epsilon);

// ---- Moving data

enum { FRL_MOST_CONCATENATED = 12 };

typedef struct {
    int axis;
    int part; // Which operand concat_part cuts out again.
} frl_concat_attributes;

// The attribute is a shape, in which 0 copies that axis of x and FERRULE_FREE takes what is left.
extern const frl_op frl_op_reshape;     // (x), or (x, <like>)
extern const frl_op frl_op_split_rows;  // (x [batch * time, ...], <[batch, time, ...]>)
extern const frl_op frl_op_concat;      // (parts...)
extern const frl_op frl_op_concat_part; // (whole, <parts...>)

// The derivative of any view.
void frl_derive_view(frl_graph *graph, frl_derivation *derivation);

frl_value frl_reshape(frl_graph *graph, frl_value x, ferrule_shape shape);
frl_value frl_reshape_like(frl_graph *graph, frl_value x, frl_value like);
frl_value frl_concat(frl_graph *graph, const frl_value *parts, int count, int axis);

// ---- Random draws

// The clock is an int64 tensor, so that a plan need not change from step to step.
enum { FRL_CLOCK_SEED, FRL_CLOCK_STEP, FRL_CLOCK_FIRST_EXAMPLE, FRL_CLOCK_SIZE };

typedef struct {
    double rate; // The chance of being dropped.
    uint64_t stream;
} frl_dropout_attributes;

extern const frl_op frl_op_dropout; // (x, clock)

// An element is dropped if frl_random_narrow(key, its position in its example) < threshold.
uint64_t frl_dropout_key(const frl_dropout_attributes *attributes, const int64_t *clock,
                         int64_t example);
uint32_t frl_dropout_threshold(const frl_dropout_attributes *attributes);

// ---- Changing stored values

// The rates are a tensor, like the clock. With g = gradient + L2 * w + L1 * sign(w), and u the
// rule's direction:
//   w = KEEP * w - SIZE * u
enum {
    FRL_RATE_SIZE,
    FRL_RATE_KEEP,
    FRL_RATE_GAIN,
    FRL_RATE_EPSILON,
    FRL_RATE_MOMENTUM,
    FRL_RATE_FIRST_SHARE,  // A moving mean goes this share of the way to its new value.
    FRL_RATE_SECOND_SHARE, // The same for `second`, and for `third` and Adadelta's `first`.
    FRL_RATE_L2,
    FRL_RATE_L1,
    FRL_RATE_INNER, // An epsilon that is added before the root or the maximum.
    FRL_RATE_COUNT
};

// "a ~ b" moves a mean towards b, and root(s) is sqrt(s) + EPSILON. State in (brackets) is
// optional.
typedef enum {
    FRL_RULE_PLAIN,    // u = GAIN * g
    FRL_RULE_MOMENTUM, // first = MOMENTUM * first + GAIN * g;  u = first
    FRL_RULE_NESTEROV, // the same;  u = MOMENTUM * first + GAIN * g
    FRL_RULE_ADAM,     // first ~ g;  second ~ g * g;  u = first / root(second)
    FRL_RULE_AMSGRAD,  // the same;  third = max(third, second);  u = first / root(third)
    FRL_RULE_NADAM,    // the same means;  u = (MOMENTUM * first + GAIN * g) / root(second)
    FRL_RULE_BELIEF,   // first ~ g;  second ~ (g - first)^2, then + INNER;  u as Adam's
    FRL_RULE_ADAMAX,   // first ~ g;  second = max(second ~ 0, |g| + INNER);
                       // u = first / (second + EPSILON)
    FRL_RULE_ADAGRAD,  // second += g * g;  u = g / root(second + INNER)
    FRL_RULE_RMSPROP,  // second ~ g * g;  (third ~ g);  u = GAIN * g / root(second - third^2 +
                       // INNER);  (u = first = MOMENTUM * first + u)
    FRL_RULE_ADADELTA, // second ~ g * g;  u = g * sqrt(first + INNER) / sqrt(second + INNER);
                       // first ~ u * u
} frl_update_rule;

enum {
    FRL_UPDATE_WEIGHTS,
    FRL_UPDATE_FIRST,
    FRL_UPDATE_SECOND,
    FRL_UPDATE_THIRD,
    FRL_UPDATE_RATES,
    FRL_UPDATE_GRADIENT
};

// The attribute is an frl_update_rule.
extern const frl_op frl_op_update; // (weights, first, second, third, rates, gradient)

// Made by fusion: the gradient is the product of a, transposed, and b, and is never stored.
extern const frl_op frl_op_product_update; // (weights, first, second, third, rates, a, b)

typedef struct {
    double momentum; // The share of the old value.
    bool unbiased;   // Scales the value by n / (n - 1), for the n real rows of x.
} frl_track_attributes;

extern const frl_op frl_op_track; // (moving mean, value, <x>, mask)

double frl_track_correction(const frl_track_attributes *attributes, int64_t rows);

#endif
