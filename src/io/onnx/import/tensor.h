// Tensors as the graph sees them, and the few operations of which all operators are composed. Each
// works out its result at once if its operands are constants, and otherwise adds statements.
//
// A tensor that is not constant is a view of a statement. Each of its axes is a product of factors,
// each of which is an axis of that statement, or is broadcast. So Transpose and Expand move no
// data, nor does Reshape as a rule; data moves only when an op needs another order than it has.
// Wherever the graph puts the batch, and whatever it merges it with, that stays the statement's
// first axis.
#ifndef FRL_IO_ONNX_IMPORT_TENSOR_H
#define FRL_IO_ONNX_IMPORT_TENSOR_H

#include "io/onnx/import/statement.h"

enum { ONNX_BROADCAST = -1, ONNX_MOST_FACTORS = 16 };

typedef struct {
    onnx_size size; // Never 1.
    int axis;       // Of the tensor.
    int place;      // The axis of the statement, or ONNX_BROADCAST.
} onnx_factor;

// What training does with a constant.
typedef enum {
    ONNX_FIXED,
    ONNX_MAY_LEARN, // It learns where an operator takes it as a weight or a bias.
    ONNX_LEARNS,
} onnx_training;

struct onnx_tensor {
    onnx_reader *reader;
    int type;
    onnx_shape shape;

    onnx_statement *source;                 // NULL for a constant.
    onnx_factor factors[ONNX_MOST_FACTORS]; // In row-major order.
    int factor_count;

    frl_strided data;
    const char *origin; // The initializer that it comes from, or "".
    onnx_training training;
    const onnx_tensor **shared; // If several nodes read it: where its one statement is kept.
};

bool frl_onnx_is_real(int type);

// Refuses a type that is not supported.
void frl_onnx_check_type(onnx_reader *reader, int type);

onnx_tensor *frl_onnx_clone(const onnx_tensor *x);
const onnx_tensor *frl_onnx_retype(const onnx_tensor *x, int type);

// ---- Constants

// A new one, whose values the caller writes.
onnx_tensor *frl_onnx_constant(double **values, onnx_reader *reader, int type,
                               const onnx_shape *shape);
const onnx_tensor *frl_onnx_scalar(onnx_reader *reader, int type, double value);

// A constant's elements, in order, and their number.
const double *frl_onnx_values(const onnx_tensor *x);
int64_t frl_onnx_count(const onnx_tensor *x);

// Whether it is a constant with no formula among its elements.
bool frl_onnx_is_settled(const onnx_tensor *x);

// Whether it is a constant of one element, which training leaves alone. That is then `*value`.
bool frl_onnx_is_number(double *value, const onnx_tensor *x);

// Whether a constant is the same at each position along `axis`, and along all.
bool frl_onnx_is_level(const onnx_tensor *x, int axis);
bool frl_onnx_is_uniform(const onnx_tensor *x);

// A copy that is no longer shared, and trains as the more trainable of x and `other`, if given.
onnx_tensor *frl_onnx_derive(const onnx_tensor *x, const onnx_tensor *other);

// As x, but it learns if it may; and as x, but it does not learn.
const onnx_tensor *frl_onnx_as_weight(const onnx_tensor *x);
const onnx_tensor *frl_onnx_as_fixed(const onnx_tensor *x);

// Whether a built-in layer can have it as a tensor of its own.
bool frl_onnx_is_own_weight(const onnx_tensor *x);

// Makes a constant the tensor `role` of such a layer.
void frl_onnx_bind(onnx_statement *layer, const char *role, const onnx_tensor *x);

// The result of an op of frl_onnx_combine, frl_onnx_select or frl_onnx_apply, or NULL if it cannot
// be known yet.
const onnx_tensor *frl_onnx_fold(const char *op, int type, const onnx_tensor *const *operands,
                                 int count);

// ---- Frames: how operands must lie for an op to work on them

// Its axes are the factors of the operands' axes, but for those that the op needs whole.
typedef struct {
    onnx_shape shape; // 1 for an axis that is needed whole, whose size is each operand's own.
    int owners[FERRULE_MAX_RANK], rank; // The operands' axis that each is part of, and their rank.
    bool is_batched;
    int batch_axis;                     // Or -1.
    int order[FERRULE_MAX_RANK], count; // The statements' axes after the batch; -1 is of size 1.
} onnx_frame;

// Finds the frame for operands that broadcast, and reshapes them to it. `whole` is a set of axes.
onnx_frame frl_onnx_align(const onnx_tensor **operands, int count, unsigned whole);

// Moves an axis that is needed whole to the end of the order. Axes of size 1 are dropped.
void frl_onnx_move_last(onnx_frame *frame, int axis);

// Where the statements have that axis, if they are not broadcast.
int frl_onnx_place_of(const onnx_frame *frame, int axis);

// An aligned operand as a statement, in full or with size 1 where it is broadcast.
onnx_statement *frl_onnx_arrange(const onnx_tensor *x, const onnx_frame *frame, bool in_full);

// A statement that lies in the frame, as a tensor with the operands' axes.
const onnx_tensor *frl_onnx_view(const onnx_frame *frame, onnx_statement *statement, int type);

// From [batch, channels, positions...] to a statement for a built-in layer, and back.
onnx_statement *frl_onnx_channels_last(onnx_frame *frame, const onnx_tensor *x);
const onnx_tensor *frl_onnx_channels_first(const onnx_frame *frame, onnx_statement *statement,
                                           int type);

// Any tensor as a view of a statement. A constant is stored in the order of `frame`, if given.
const onnx_tensor *frl_onnx_lift(const onnx_tensor *x, const onnx_frame *frame);

// x itself, unless it is a shared weight, which must be lifted for its uses to stay one.
const onnx_tensor *frl_onnx_tie(const onnx_tensor *x);

// Puts each factor in its group, or none for -1, and makes an axis of each group after the batch.
onnx_statement *frl_onnx_gather_factors(const onnx_tensor *x, const int *groups, int count);

// The same tensor with no factor broadcast.
onnx_tensor *frl_onnx_realize(const onnx_tensor *x);

static inline bool frl_onnx_is_batch(const onnx_tensor *x, const onnx_factor *factor) {
    return x->source->is_batched && factor->place == 0;
}

static inline bool frl_onnx_is_batched(const onnx_tensor *x) {
    return x->source && x->source->is_batched;
}

// ---- Views

const onnx_tensor *frl_onnx_reshape(const onnx_tensor *x, onnx_shape shape);
const onnx_tensor *frl_onnx_transpose(const onnx_tensor *x, const int *order);
const onnx_tensor *frl_onnx_move_axis(const onnx_tensor *x, int from, int to);
const onnx_tensor *frl_onnx_insert_axis(const onnx_tensor *x, int axis);
const onnx_tensor *frl_onnx_drop_axis(const onnx_tensor *x, int axis);

// Adds axes of size 1 in front, or behind, up to `rank`.
const onnx_tensor *frl_onnx_pad_rank(const onnx_tensor *x, int rank);
const onnx_tensor *frl_onnx_extend_rank(const onnx_tensor *x, int rank);

// The size to which two broadcast, and x broadcast with a shape.
onnx_size frl_onnx_broadcast_size(onnx_reader *reader, onnx_size a, onnx_size b);
const onnx_tensor *frl_onnx_expand(const onnx_tensor *x, onnx_shape shape);

// ---- Element by element. `op` is a public op.

const onnx_tensor *frl_onnx_apply(const char *op, const onnx_tensor *x, const char *options);
const onnx_tensor *frl_onnx_combine(const char *op, const onnx_tensor *a, const onnx_tensor *b);
const onnx_tensor *frl_onnx_with(const char *op, const onnx_tensor *a, double number);
const onnx_tensor *frl_onnx_select(const onnx_tensor *condition, const onnx_tensor *yes,
                                   const onnx_tensor *no);
const onnx_tensor *frl_onnx_not(const onnx_tensor *x);
const onnx_tensor *frl_onnx_truncate(const onnx_tensor *x);

// ---- Along axes

// Over a set of axes, which stay with size 1. `op` is sum, mean, max or min.
const onnx_tensor *frl_onnx_reduce(const char *op, const onnx_tensor *x, unsigned axes);

// An op that works along the last axis, such as softmax.
const onnx_tensor *frl_onnx_apply_along(const char *op, const onnx_tensor *x, int axis,
                                        const char *options);

const onnx_tensor *frl_onnx_concat(const onnx_tensor *const *parts, int count, int axis);

// 0, 1, 2, ... as integers.
const onnx_tensor *frl_onnx_range(onnx_reader *reader, onnx_size count);

// `count` positions from `first`, which must all exist.
const onnx_tensor *frl_onnx_slice(const onnx_tensor *x, int axis, onnx_size first, onnx_size count,
                                  double step);

// As Gather, and as GatherElements with broadcasting. An index that is out of range gives NaN.
const onnx_tensor *frl_onnx_take(const onnx_tensor *x, int axis, const onnx_tensor *indices);
const onnx_tensor *frl_onnx_pick(const onnx_tensor *x, int axis, const onnx_tensor *indices);

// As NumPy's.
const onnx_tensor *frl_onnx_matmul(const onnx_tensor *a, const onnx_tensor *b);

#endif
