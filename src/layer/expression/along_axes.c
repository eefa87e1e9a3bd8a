// The public ops that work along axes.
#include "layer/expression/expression.h"

#include "op/lookup.h"
#include "op/math.h"

// clang-format off
#define ANY_AXES FRL_INTEGERS(-FERRULE_MAX_RANK, FERRULE_MAX_RANK - 1)
#define POSITION FRL_INTEGER(-FRL_LARGEST_SIZE, FRL_LARGEST_SIZE)
#define AMOUNT FRL_INTEGER(0, FRL_LARGEST_SIZE)
#define WINDOW_FIELDS(stride_fallback) \
    {FRL_NAMED_FIELD("stride", frl_op_options, window.stride), FRL_PER_AXIS, stride_fallback, \
     "Step between windows."}, \
    FRL_DILATION_FIELD(frl_op_options), \
    {FRL_NAMED_FIELD("padding", frl_op_options, window.padding), FRL_PADDING, "valid", \
     "As for the layers."}
// clang-format on

static const frl_field reduce_fields[] = {
    {FRL_FIELD(frl_op_options, axes), ANY_AXES, NULL, "Those that are reduced."},
    {FRL_FIELD(frl_op_options, keep), FRL_BOOLEAN, "false", "Whether they stay, with size 1."},
    {0}};
static const frl_field reshape_fields[] = {
    {FRL_FIELD(frl_op_options, shape), FRL_INTEGERS(-1, FRL_LARGEST_SIZE), NULL, "The new sizes."},
    {0}};
static const frl_field transpose_fields[] = {
    {FRL_NAMED_FIELD("order", frl_op_options, axes), ANY_AXES, NULL, "The operand's axes."}, {0}};
static const frl_field standardize_fields[] = {{FRL_NAMED_FIELD("epsilon", frl_op_options, number),
                                                FRL_REAL(0, 1), "0.00001",
                                                "Added to the variance."},
                                               {0}};
static const frl_field concat_fields[] = {FRL_AXIS_FIELD, {0}};
static const frl_field slice_fields[] = {
    FRL_AXIS_FIELD,
    {FRL_FIELD(frl_op_options, first), POSITION, "0", "The first position kept."},
    {FRL_FIELD(frl_op_options, end), POSITION, FRL_AUTO, "The one after the last."},
    {0}};
static const frl_field pad_fields[] = {
    FRL_AXIS_FIELD,
    {FRL_NAMED_FIELD("before", frl_op_options, first), AMOUNT, "0", "Zeros in front."},
    {FRL_NAMED_FIELD("after", frl_op_options, end), AMOUNT, "0", "Zeros behind."},
    {0}};
static const frl_field convolution_fields[] = {
    WINDOW_FIELDS("1"), FRL_GROUPS_FIELD(frl_op_options), {0}};
static const frl_field pool_fields[] = {
    {FRL_NAMED_FIELD("size", frl_op_options, window.size), FRL_PER_AXIS, "2", "Of the window."},
    WINDOW_FIELDS(FRL_AUTO),
    {0}};

int frl_statement_axis(const frl_statement *statement, int64_t given) {
    int rank = statement->shape.rank;
    if (given >= -rank && given < rank) return (int)(given < 0 ? given + rank : given);
    return frl_graph_fail(statement->graph, FERRULE_E_SHAPE, "its operand %s has no axis %lld",
                          frl_shape_text(&statement->shape).chars, (long long)given);
}

// Returns them as a set of bits as well.
static unsigned axes_of(int axes[FERRULE_MAX_RANK], const frl_statement *statement) {
    unsigned set = 0;
    for (int i = 0; i < statement->options.axes.count; i++) {
        axes[i] = frl_statement_axis(statement, (int64_t)statement->options.axes.values[i]);
        if (set >> axes[i] & 1)
            frl_graph_fail(statement->graph, FERRULE_E_OPTION, "axis %d is listed twice", axes[i]);
        set |= 1U << axes[i];
    }
    return set;
}

enum { MINIMUM = -1 };

static frl_value reduce(const frl_statement *statement) {
    frl_graph *graph = statement->graph;
    int axes[FERRULE_MAX_RANK];
    unsigned set = axes_of(axes, statement);
    bool negates = statement->variant == MINIMUM;
    frl_reduction reduction = negates ? FRL_MAXIMUM : (frl_reduction)statement->variant;
    frl_value x = negates ? frl_affine(graph, statement->in[0], -1, 0) : statement->in[0];
    // From the last axis back, one reduction for each run of axes.
    for (int end = statement->shape.rank, first = end; end > 0 && !graph->status; end = --first) {
        while (first > 0 && set >> (first - 1) & 1) first--;
        x = (statement->options.keep ? frl_reduce_keeping : frl_reduce)(graph, reduction, x, first,
                                                                        end);
    }
    return negates ? frl_affine(graph, x, -1, 0) : x;
}

static frl_value log_sum_exp(const frl_statement *statement) {
    return frl_log_sum_exp(statement->graph, statement->in[0]);
}

static frl_value standardize(const frl_statement *statement) {
    return frl_layer_normalize(statement->graph, statement->in[0], FRL_NONE, FRL_NONE,
                               statement->options.number);
}

static frl_value cross_entropy(const frl_statement *statement) {
    return frl_cross_entropy(statement->graph, statement->in[0], statement->in[1]);
}

ferrule_shape frl_shape_from_list(const frl_axis_list *list) {
    ferrule_shape shape = {.rank = (int)list->count};
    for (int axis = 0; axis < shape.rank; axis++) shape.sizes[axis] = (int64_t)list->values[axis];
    return shape;
}

static frl_value reshape(const frl_statement *statement) {
    ferrule_shape shape = frl_shape_from_list(&statement->options.shape);
    int open = 0;
    for (int axis = 0; axis < shape.rank; axis++) open += shape.sizes[axis] == FERRULE_FREE;
    if (open > 1)
        return frl_graph_fail(statement->graph, FERRULE_E_OPTION,
                              "'shape' can have only one -1; use 0 to keep an axis that varies");
    return frl_reshape(statement->graph, statement->in[0], shape);
}

static frl_value transpose(const frl_statement *statement) {
    frl_transpose_attributes attributes = {0};
    if (axes_of(attributes.order, statement) + 1 != 1U << statement->shape.rank)
        return frl_graph_fail(statement->graph, FERRULE_E_SHAPE,
                              "'order' must list each axis of %s",
                              frl_shape_text(&statement->shape).chars);
    return frl_apply(statement->graph, &frl_op_transpose, statement->in, &attributes);
}

static frl_value concat(const frl_statement *statement) {
    int axis = frl_statement_axis(statement, statement->options.axis);
    return frl_concat(statement->graph, statement->in, statement->count, axis);
}

static frl_value slice(const frl_statement *statement) {
    int axis = frl_statement_axis(statement, statement->options.axis);
    int64_t size = statement->shape.sizes[axis];
    int64_t first = statement->options.first, end = statement->options.end;
    if (size == FERRULE_FREE && (first < 0 || end > 0))
        return frl_graph_fail(statement->graph, FERRULE_E_SHAPE,
                              "axis %d of %s varies, so count 'first' from its start and 'end' "
                              "from its end",
                              axis, frl_shape_text(&statement->shape).chars);
    frl_pad_attributes cut = {0};
    cut.before[axis] = first < 0 ? -(size + first) : -first;
    cut.after[axis] = end > 0 ? end - size : end;
    if (cut.before[axis] > 0 || cut.after[axis] > 0)
        return frl_graph_fail(statement->graph, FERRULE_E_SHAPE, "it reaches outside axis %d of %s",
                              axis, frl_shape_text(&statement->shape).chars);
    return frl_apply(statement->graph, &frl_op_pad, statement->in, &cut);
}

static frl_value pad(const frl_statement *statement) {
    int axis = frl_statement_axis(statement, statement->options.axis);
    frl_pad_attributes amounts = {0};
    amounts.before[axis] = statement->options.first;
    amounts.after[axis] = statement->options.end;
    return frl_apply(statement->graph, &frl_op_pad, statement->in, &amounts);
}

static frl_value matmul(const frl_statement *statement) {
    bool is_batched = frl_shape_of(statement->graph, statement->in[1]).rank > 2;
    return frl_apply(statement->graph, is_batched ? &frl_op_batched_matmul : &frl_op_matmul,
                     statement->in, &(frl_product_form){FRL_PRODUCT});
}

static frl_value gather(const frl_statement *statement) {
    frl_graph *graph = statement->graph;
    if (statement->shape.rank != 2)
        return frl_graph_fail(graph, FERRULE_E_SHAPE, "its table is %s, but must be [rows, width]",
                              frl_shape_text(&statement->shape).chars);
    frl_value indices = frl_apply(graph, &frl_op_indices, FRL_OPERANDS(statement->in[1]), NULL);
    return frl_apply(graph, &frl_op_gather, FRL_OPERANDS(statement->in[0], indices),
                     &(frl_gather_attributes){0});
}

static frl_window window_of(const frl_statement *statement, const frl_window_config *config) {
    int axes = statement->shape.rank - 2;
    if (axes <= FRL_MAX_AXES && frl_shape_channels(&statement->shape) != FERRULE_FREE)
        return frl_window_of(statement->expression->site, config, axes);
    frl_graph_fail(statement->graph, FERRULE_E_SHAPE,
                   "its operand %s must have 1 to %d axes of positions, and fixed channels",
                   frl_shape_text(&statement->shape).chars, FRL_MAX_AXES);
    return (frl_window){0};
}

static frl_value convolution(const frl_statement *statement) {
    ferrule_shape weights = frl_shape_of(statement->graph, statement->in[1]);
    if (weights.rank != statement->shape.rank || frl_shape_count(&weights) == FERRULE_FREE ||
        frl_shape_count(&weights) > FRL_LARGEST_SIZE)
        return frl_graph_fail(statement->graph, FERRULE_E_SHAPE,
                              "its weights %s must be fixed, with as many axes as its operand %s",
                              frl_shape_text(&weights).chars,
                              frl_shape_text(&statement->shape).chars);
    frl_window_config config = statement->options.window;
    config.size.count = weights.rank - 2;
    for (int axis = 0; axis < config.size.count; axis++)
        config.size.numbers[axis] = weights.sizes[axis];
    frl_convolution_attributes attributes = {window_of(statement, &config),
                                             statement->options.groups};
    return frl_convolution(statement->graph, &attributes, statement->in[0], statement->in[1]);
}

static frl_value pool(const frl_statement *statement) {
    frl_pool_attributes attributes = {window_of(statement, &statement->options.window),
                                      (frl_reduction)statement->variant};
    return frl_pool_window(statement->graph, &attributes, statement->in[0]);
}

const frl_public_op frl_axis_ops[] = {
    {"sum", 1, 1, reduce, FRL_SUM, 1, reduce_fields},
    {"mean", 1, 1, reduce, FRL_MEAN, 1, reduce_fields},
    {"max", 1, 1, reduce, FRL_MAXIMUM, 1, reduce_fields},
    {"min", 1, 1, reduce, MINIMUM, 1, reduce_fields},
    {"log_sum_exp", 1, 1, log_sum_exp, 0, 1},
    {"standardize", 1, 1, standardize, 0, 1, standardize_fields},
    {"cross_entropy", 2, 2, cross_entropy, 0, 1},
    {"reshape", 1, 1, reshape, 0, 0, reshape_fields},
    {"transpose", 1, 1, transpose, 0, 1, transpose_fields},
    {"concat", 1, FRL_MOST_CONCATENATED, concat, 0, 1, concat_fields},
    {"slice", 1, 1, slice, 0, 1, slice_fields},
    {"pad", 1, 1, pad, 0, 1, pad_fields},
    {"matmul", 2, 2, matmul, 0, 1},
    {"gather", 2, 2, gather},
    {"convolution", 2, 2, convolution, 0, 3, convolution_fields},
    {"max_pool", 1, 1, pool, FRL_MAXIMUM, 3, pool_fields},
    {"avg_pool", 1, 1, pool, FRL_MEAN, 3, pool_fields},
    {0},
};
