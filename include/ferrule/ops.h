// Layers, losses and ops of your own, and expressions without a model.
#ifndef FERRULE_OPS_H
#define FERRULE_OPS_H

#include <ferrule/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/// A computation, described call by call. It keeps its first error and ignores later calls, so only
/// the call that builds the model, or ferrule_evaluate, needs checking.
typedef struct ferrule_expression ferrule_expression;

/// An array of reals within one expression. A zeroed one is none, and is what a failed call gives.
typedef struct ferrule_value {
    int32_t id;
} ferrule_value;

// ---- Building an expression

/// Applies an op to one operand. Axes count from 0, which in a layer is the batch; -1 is the last.
///   Any layer's activation, such as relu, tanh, softmax or log_softmax; exp, log, sqrt, abs, sign,
///   floor, sin, cos, atan, erf, negate, square and stop_gradient; log_sum_exp, which drops the
///   last axis.
///   pow                  `exponent`.
///   clip                 `lowest` and `highest`; either may be left out.
///   sum, mean, max, min  Over `axes`, which are dropped unless `keep` is true.
///   reshape              To `shape`, where 0 keeps that axis and one -1 takes what is left.
///   transpose            Axis i of the result is axis `order`[i].
///   slice                From `first` up to `end` along `axis`. Negative ones count from the end.
///   pad                  `before` and `after` zeros along `axis`.
///   upsample             Makes `factor` cells of each along `axis`: copies, unless `linear`.
///   standardize          Gives the last axis a mean of 0 and a variance of 1, with `epsilon`.
///   positions            0, 1, 2, ... as long as `axis`, whose size `least` and `most` may bound.
///   max_pool, avg_pool   Of [batch, positions..., channels]: `size`, `stride`, `dilation` and
///                        `padding`.
///   dropout              `rate`. It acts only in training.
///   fill                 The operand's shape, with `value` everywhere.
///   uniform, normal      The operand's shape, drawn from [0, 1) or the standard normal. The seed,
///                        the training step and the example's place in the batch settle the draws.
FERRULE_API ferrule_value ferrule_op(ferrule_expression *expression, const char *op,
                                     ferrule_value operand, const char *options, ...)
    FERRULE_FORMAT(4);

/// Applies an op to several operands. Those of the first three rows broadcast as in NumPy.
///   add, subtract, multiply, divide, maximum, minimum, binary_cross_entropy (logits, labels)
///   greater, less, greater_equal, less_equal, equal, not_equal  1 or 0. NaN counts as equal.
///   select         (condition, yes, no): `yes` where the condition is not 0.
///   matmul         [..., k] by [k, n], or [..., m, k] by [..., k, n].
///   concat         Up to 12 operands, along `axis`.
///   regroup        (x, like): as reshape, but each 0 in `shape` is the next of `axes` of `like`.
///   gather         (table [rows, width], indices): zeros for an index that is not a row.
///   cross_entropy  (logits, labels) over the last axis, which it drops. Labels get no gradient.
///   convolution    (x, weights [window..., channels / groups, filters]): `stride`, `dilation`,
///                  `padding` and `groups`, as for the layers.
FERRULE_API ferrule_value ferrule_combine(ferrule_expression *expression, const char *op,
                                          const ferrule_value *operands, size_t count,
                                          const char *options, ...) FERRULE_FORMAT(5);

/// Short for ferrule_combine.
FERRULE_API ferrule_value ferrule_add(ferrule_expression *expression, ferrule_value a,
                                      ferrule_value b);
FERRULE_API ferrule_value ferrule_subtract(ferrule_expression *expression, ferrule_value a,
                                           ferrule_value b);
FERRULE_API ferrule_value ferrule_multiply(ferrule_expression *expression, ferrule_value a,
                                           ferrule_value b);
FERRULE_API ferrule_value ferrule_divide(ferrule_expression *expression, ferrule_value a,
                                         ferrule_value b);
FERRULE_API ferrule_value ferrule_matmul(ferrule_expression *expression, ferrule_value a,
                                         ferrule_value b);

/// A finite number, which has no axes.
FERRULE_API ferrule_value ferrule_number(ferrule_expression *expression, double number);

/// A copy of an array. In a layer it must be finite, and is saved as text, so keep it small.
FERRULE_API ferrule_value ferrule_constant(ferrule_expression *expression, ferrule_dtype dtype,
                                           ferrule_shape shape, const void *values);

/// The batch, and any other axis that varies, is FERRULE_FREE. After an error there are no axes.
FERRULE_API ferrule_shape ferrule_value_shape(ferrule_expression *expression, ferrule_value value);

/// The size of one axis. After an error it is 1, so that it is safe to divide by.
FERRULE_API int64_t ferrule_value_size(ferrule_expression *expression, ferrule_value value,
                                       int axis);

/// Whether this is the form for training, rather than for prediction and evaluation.
FERRULE_API bool ferrule_is_training(const ferrule_expression *expression);

/// Fails the expression with FERRULE_E_SHAPE and a message formatted as by printf. Returns none.
FERRULE_API ferrule_value ferrule_refuse(ferrule_expression *expression, const char *format, ...)
    FERRULE_FORMAT(2);

// ---- Layers and losses

/// Builds a layer's output, or a loss's prediction, of shape [batch, ..., channels]. It is called
/// for prediction and for training as soon as the shapes are known. The model keeps the ops and
/// saves them, so its file runs and trains without this function.
typedef ferrule_value ferrule_layer_function(void *user, ferrule_expression *expression,
                                             const ferrule_value *inputs, size_t count);

/// Adds a layer type for this context's builders and descriptions. Call it before other threads
/// use the context. Options:
///   inputs    How many it takes, or `auto` for any number. Default 1.
///   stepwise  True promises that each step of its output depends on that step of its inputs
///             alone. Without that promise a stateful predictor refuses the layer. Default false.
///   labels    Makes it a loss, and so an output of the model, and says what it learns: `values`,
///             which may be standardised; `unscaled` values; `classes`, which it gets one-hot;
///             `binary`, for which it predicts probabilities; `other` numbers, of a shape of their
///             own; or `none`. A loss takes `loss_weight` and `reduction` as `output` does.
FERRULE_API ferrule_status ferrule_context_add_layer(ferrule_context *context, const char *type,
                                                     ferrule_layer_function *build, void *user,
                                                     const char *options, ...) FERRULE_FORMAT(5);

/// A number among the layer's options. A `fallback` of NaN makes it required. An option that the
/// layer is given, but never asks for, is an error.
FERRULE_API double ferrule_option(ferrule_expression *expression, const char *name,
                                  double fallback);

/// The same for text, which lasts until the layer's function returns. A `fallback` of NULL makes it
/// required. After an error it is "".
FERRULE_API const char *ferrule_option_text(ferrule_expression *expression, const char *name,
                                            const char *fallback);

/// The trainable tensor "LAYER.name". The same name gives the same tensor. Options:
///   initializer  As for `dense`. Default `glorot_uniform`.
FERRULE_API ferrule_value ferrule_weight(ferrule_expression *expression, const char *name,
                                         ferrule_shape shape, const char *options, ...)
    FERRULE_FORMAT(4);

/// 1 where an input or the labels are real, and 0 for padding, where they hold zeros. An input's
/// mask has its shape with a last axis of size 1; that of the labels has their whole shape.
FERRULE_API ferrule_value ferrule_mask(ferrule_expression *expression, ferrule_value value);

/// Sets the mask of the layer's output, which is otherwise that of its first input. `mask` has the
/// output's first axes, then one of size 1; none says that all of the output is real.
FERRULE_API void ferrule_set_mask(ferrule_expression *expression, ferrule_value mask);

/// A loss's labels. They have the shape of `like`, which is the prediction's unless they are
/// `other`. The prediction cannot depend on them.
FERRULE_API ferrule_value ferrule_labels(ferrule_expression *expression, ferrule_value like);

/// Sets what training lowers: the mean of those `losses` that are not padding. They have the first
/// axes of the prediction: one for each example, each position or each value.
FERRULE_API void ferrule_set_loss(ferrule_expression *expression, ferrule_value losses);

// ---- Ops with kernels of your own

/// Dense row-major arrays of `dtype`. Later releases may add members at the end.
typedef struct ferrule_kernel_call {
    ferrule_dtype dtype;
    size_t count; ///< Of operands.
    const ferrule_shape *shapes;
    const void *const *operands;
    void *result;                ///< Zeros, for the kernel to fill.
    ferrule_shape result_shape;  ///< That of the output, or of the operand whose gradient it is.
    size_t result_count;         ///< Its elements.
    size_t operand;              ///< In a backward kernel, the one whose gradient is the result.
    const void *output;          ///< In a backward kernel, what the forward one gave.
    const void *output_gradient; ///< In a backward kernel.
} ferrule_kernel_call;

/// Runs on the thread that trains or predicts, so perhaps on several at once. It cannot fail.
typedef void ferrule_kernel_function(void *user, const ferrule_kernel_call *call);

/// Sets the output's shape, or returns false to refuse the operands. It is called first with the
/// axes that vary as FERRULE_FREE, and again whenever their sizes change.
typedef bool ferrule_shape_function(void *user, ferrule_shape *out, const ferrule_shape *operands,
                                    size_t count);

/// Adds an op for this context's expressions. A saved model that uses it loads only in a context
/// that has it. With no `shape`, the operands and the output all have one shape; with no
/// `backward`, it is an error to need its gradient. Call it before other threads use the context.
/// Options:
///   operands  How many it takes, up to 8. Default 1.
///   float64   Whether the kernels handle that as well as float32. Default false.
FERRULE_API ferrule_status ferrule_context_add_op(ferrule_context *context, const char *op,
                                                  ferrule_shape_function *shape,
                                                  ferrule_kernel_function *forward,
                                                  ferrule_kernel_function *backward, void *user,
                                                  const char *options, ...) FERRULE_FORMAT(7);

// ---- Expressions without a model

/// Makes an empty expression, to be built from constants. Options:
///   dtype     `float32` (default) or `float64`.
///   training  Whether dropout acts. Default false.
///   seed      Default 0.
FERRULE_API ferrule_status ferrule_expression_new(ferrule_expression **out,
                                                  ferrule_context *context, const char *options,
                                                  ...) FERRULE_FORMAT(3);

FERRULE_API void ferrule_expression_free(ferrule_expression *expression);

/// The gradient of the sum of `value` with respect to `source`, whose shape it has.
FERRULE_API ferrule_value ferrule_gradient(ferrule_expression *expression, ferrule_value value,
                                           ferrule_value source);

/// Computes a value, and copies it out as `count` values of a floating-point `dtype`; `count` must
/// be its size. The expression may be added to afterwards.
FERRULE_API ferrule_status ferrule_evaluate(void *values, ferrule_expression *expression,
                                            ferrule_value value, ferrule_dtype dtype, size_t count);

#ifdef __cplusplus
}
#endif

#endif
