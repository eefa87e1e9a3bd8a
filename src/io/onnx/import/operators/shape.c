// The operators that make constants, read shapes or change them.
#include "io/onnx/import/node.h"

static const onnx_tensor *vector_of(onnx_reader *reader, int type, const double *values,
                                    int count) {
    double *copy = NULL;
    const onnx_tensor *vector = frl_onnx_constant(&copy, reader, type, &ONNX_SHAPE(count));
    for (int i = 0; i < count; i++) copy[i] = values[i];
    return vector;
}

// Some exporters keep all the weights in these nodes.
static const onnx_tensor *constant(const onnx_node *node) {
    onnx_reader *reader = node->reader;
    const proto_attribute *given = node->proto->n_attribute == 1 ? node->proto->attribute[0] : NULL;
    if (!given || (strcmp(given->name, "value") == 0 && !given->t))
        frl_onnx_invalid(reader, "it needs one value");
    if (given->t)
        return reader->has_weights ? frl_onnx_stored(reader, given->t)
                                   : frl_onnx_initializer(reader, given->t);
    onnx_list list = strstr(given->name, "int") ? frl_onnx_sizes(node, -1, given->name)
                                                : frl_onnx_numbers(node, -1, given->name);
    const onnx_tensor *vector = vector_of(
        reader, strstr(given->name, "int") ? ONNX_INT64 : ONNX_FLOAT, list.values, list.count);
    return given->name[strlen(given->name) - 1] == 's' ? vector
                                                       : frl_onnx_reshape(vector, (onnx_shape){0});
}

static const onnx_tensor *constant_of_shape(const onnx_node *node) {
    const proto_attribute *given = frl_onnx_attribute(node, "value");
    const onnx_tensor *value = given && given->t ? frl_onnx_stored(node->reader, given->t)
                                                 : frl_onnx_scalar(node->reader, ONNX_FLOAT, 0);
    return frl_onnx_expand(frl_onnx_reshape(value, (onnx_shape){0}),
                           frl_onnx_shape_from(node, frl_onnx_sizes(node, 0, "input")));
}

static int clamp_axis(int64_t axis, int rank) {
    return (int)frl_clamp(axis < 0 ? axis + rank : axis, 0, rank);
}

static const onnx_tensor *shape_of(const onnx_node *node) {
    const onnx_shape *shape = &node->in[0]->shape;
    int first = clamp_axis(frl_onnx_integer(node, "start", 0), shape->rank);
    int end = clamp_axis(frl_onnx_integer(node, "end", shape->rank), shape->rank);
    return vector_of(node->reader, ONNX_INT64, shape->sizes + first, (int)frl_max(end - first, 0));
}

static const onnx_tensor *size_of(const onnx_node *node) {
    const onnx_shape *shape = &node->in[0]->shape;
    return frl_onnx_scalar(node->reader, ONNX_INT64,
                           frl_onnx_product(node->reader, shape, 0, shape->rank));
}

static onnx_size one_size(const onnx_node *node, int input, const char *name) {
    onnx_list list = frl_onnx_sizes(node, input, name);
    frl_onnx_expect_length(node, name, list, 1);
    return list.values[0];
}

static const onnx_tensor *range(const onnx_node *node) {
    onnx_reader *reader = node->reader;
    int type = node->in[0]->type;
    double step = frl_onnx_number(node, 2, "delta", 1);
    if (step == 0 || (!frl_onnx_is_real(type) && !frl_onnx_is_known(step)))
        frl_onnx_invalid(reader, "it cannot step by %g", step);
    onnx_size count = 0;
    if (frl_onnx_is_real(type)) {
        count = ceil((frl_onnx_number(node, 1, "limit", 0) - frl_onnx_number(node, 0, "start", 0)) /
                     step);
    } else {
        onnx_size span =
            frl_onnx_minus(reader, one_size(node, 1, "limit"), one_size(node, 0, "start"));
        count = frl_onnx_quotient(
            reader,
            frl_onnx_plus(reader, frl_onnx_times(reader, copysign(1, step), span), fabs(step) - 1),
            fabs(step));
    }
    const onnx_tensor *y = frl_onnx_retype(
        frl_onnx_range(reader, frl_onnx_is_known(count) ? fmax(count, 0) : count), type);
    if (step != 1) y = frl_onnx_with("multiply", y, step);
    double start = 1;
    return frl_onnx_is_number(&start, node->in[0]) && start == 0
               ? y
               : frl_onnx_combine("add", y, node->in[0]);
}

// How far to the right of the diagonal each place of the last two axes is.
static const onnx_tensor *diagonals(const onnx_node *node, const onnx_tensor *x) {
    frl_onnx_expect_rank(node, x, 2, FERRULE_MAX_RANK);
    const onnx_size *sizes = &x->shape.sizes[x->shape.rank - 2];
    return frl_onnx_combine("subtract", frl_onnx_range(node->reader, sizes[1]),
                            frl_onnx_insert_axis(frl_onnx_range(node->reader, sizes[0]), 1));
}

static const onnx_tensor *eye(const onnx_node *node) {
    int type = (int)frl_clamp(frl_onnx_integer(node, "dtype", node->in[0]->type), 0, INT32_MAX);
    frl_onnx_check_type(node->reader, type);
    return frl_onnx_retype(frl_onnx_with("equal", diagonals(node, node->in[0]),
                                         (double)frl_onnx_integer(node, "k", 0)),
                           type);
}

static const onnx_tensor *triangle(const onnx_node *node) {
    const onnx_tensor *x = node->in[0], *shift = node->in[1]
                                                     ? node->in[1]
                                                     : frl_onnx_scalar(node->reader, ONNX_INT64, 0);
    const onnx_tensor *is_outside = frl_onnx_combine(
        frl_onnx_integer(node, "upper", 1) ? "less" : "greater", diagonals(node, x), shift);
    return frl_onnx_retype(
        frl_onnx_select(is_outside, frl_onnx_scalar(node->reader, x->type, 0), x), x->type);
}

static onnx_size what_is_left(const onnx_tensor *x, const onnx_shape *others) {
    onnx_reader *reader = x->reader;
    onnx_size have = frl_onnx_product(reader, &x->shape, 0, x->shape.rank),
              taken = frl_onnx_product(reader, others, 0, others->rank);
    onnx_size left = frl_onnx_exact_quotient(reader, have, taken), parts[FERRULE_MAX_RANK];
    if (!isnan(left)) return left;
    int count = 0;
    double scale = frl_onnx_factorize(parts, &count, reader, taken);
    // Only the data can show whether a size that varies divides.
    left = frl_onnx_exact_quotient(reader, have,
                                   frl_onnx_exact_quotient(reader, taken, scale != 0 ? scale : 1));
    if (isnan(left) || scale <= 0) frl_onnx_lack(reader, "a size of -1 that cannot be worked out");
    return frl_onnx_quotient(reader, left, scale);
}

static const onnx_tensor *reshape(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    onnx_shape shape = frl_onnx_shape_from(node, frl_onnx_sizes(node, 1, "shape"));
    int open = -1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.sizes[axis] == 0 && !frl_onnx_integer(node, "allowzero", 0))
            shape.sizes[axis] = x->shape.sizes[frl_onnx_axis(node, axis, x->shape.rank)];
        if (shape.sizes[axis] == -1 && open < 0) shape.sizes[open = axis] = 1;
    }
    frl_onnx_plain_shape(node->reader, &shape);
    if (open >= 0) shape.sizes[open] = what_is_left(x, &shape);
    return frl_onnx_reshape(x, shape);
}

static const onnx_tensor *flatten(const onnx_node *node) {
    const onnx_shape *shape = &node->in[0]->shape;
    double given = (double)frl_onnx_integer(node, "axis", 1);
    int axis = given == shape->rank ? shape->rank : frl_onnx_axis(node, given, shape->rank);
    return frl_onnx_reshape(node->in[0],
                            ONNX_SHAPE(frl_onnx_product(node->reader, shape, 0, axis),
                                       frl_onnx_product(node->reader, shape, axis, shape->rank)));
}

// With no axes given, one that varies stays, even if the data then makes it 1.
static const onnx_tensor *squeeze(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    onnx_list given = frl_onnx_numbers(node, 1, "axes");
    unsigned axes = frl_onnx_axes(node, given, x->shape.rank);
    for (int axis = 0; axis < x->shape.rank && !given.count; axis++)
        axes |= (unsigned)(x->shape.sizes[axis] == 1) << axis;
    return frl_onnx_drop_axes(x, axes);
}

static const onnx_tensor *unsqueeze(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    onnx_list given = frl_onnx_numbers(node, 1, "axes");
    if (given.count > FERRULE_MAX_RANK - x->shape.rank) frl_onnx_lack(node->reader, "so many axes");
    onnx_shape shape = {x->shape.rank + given.count};
    unsigned axes = frl_onnx_axes(node, given, shape.rank);
    if (__builtin_popcount(axes) != given.count)
        frl_onnx_invalid(node->reader, "it names an axis twice");
    for (int axis = 0, next = 0; axis < shape.rank; axis++)
        shape.sizes[axis] = axes >> axis & 1 ? 1 : x->shape.sizes[next++];
    return frl_onnx_reshape(x, shape);
}

static const onnx_tensor *transpose(const onnx_node *node) {
    int rank = node->in[0]->shape.rank, order[FERRULE_MAX_RANK] = {0};
    onnx_list given = frl_onnx_numbers(node, -1, "perm");
    frl_onnx_expect_length(node, "perm", given, rank);
    if (given.values && frl_onnx_axes(node, given, rank) != frl_onnx_axes_between(0, rank))
        frl_onnx_invalid(node->reader, "it names an axis twice");
    for (int axis = 0; axis < rank; axis++)
        order[axis] =
            given.values ? frl_onnx_axis(node, given.values[axis], rank) : rank - 1 - axis;
    return frl_onnx_transpose(node->in[0], order);
}

static const onnx_tensor *expand(const onnx_node *node) {
    return frl_onnx_expand(node->in[0],
                           frl_onnx_shape_from(node, frl_onnx_sizes(node, 1, "shape")));
}

static const onnx_tensor *tile(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    onnx_list repeats = frl_onnx_sizes(node, 1, "repeats");
    frl_onnx_expect_length(node, "repeats", repeats, x->shape.rank);
    for (int axis = 0; axis < repeats.count; axis++) {
        if (repeats.values[axis] == 1) continue;
        onnx_shape tiled = x->shape;
        tiled.sizes[axis] = frl_onnx_times(node->reader, tiled.sizes[axis], repeats.values[axis]);
        x = frl_onnx_insert_axis(x, axis);
        onnx_shape copies = x->shape;
        copies.sizes[axis] = repeats.values[axis];
        x = frl_onnx_reshape(frl_onnx_expand(x, copies), tiled);
    }
    return x;
}

static const onnx_tensor *move_blocks(const onnx_node *node) {
    onnx_reader *reader = node->reader;
    const onnx_tensor *x = node->in[0];
    frl_onnx_expect_rank(node, x, 4, 4);
    double block = (double)frl_onnx_integer(node, "blocksize", 0);
    if (block < 1) frl_onnx_invalid(reader, "its 'blocksize' must be at least 1");
    onnx_size batch = x->shape.sizes[0], channels = x->shape.sizes[1], height = x->shape.sizes[2],
              width = x->shape.sizes[3];
    if (frl_onnx_is_variant(node, "depth")) {
        height = frl_onnx_quotient(reader, height, block);
        width = frl_onnx_quotient(reader, width, block);
        x = frl_onnx_transpose(
            frl_onnx_reshape(x, ONNX_SHAPE(batch, channels, height, block, width, block)),
            (int[]){0, 3, 5, 1, 2, 4});
        return frl_onnx_reshape(
            x, ONNX_SHAPE(batch, frl_onnx_times(reader, channels, block * block), height, width));
    }
    channels = frl_onnx_quotient(reader, channels, block * block);
    x = frl_onnx_text_is(node, "mode", "CRD")
            ? frl_onnx_transpose(
                  frl_onnx_reshape(x, ONNX_SHAPE(batch, channels, block, block, height, width)),
                  (int[]){0, 1, 4, 2, 5, 3})
            : frl_onnx_transpose(
                  frl_onnx_reshape(x, ONNX_SHAPE(batch, block, block, channels, height, width)),
                  (int[]){0, 3, 4, 1, 5, 2});
    return frl_onnx_reshape(x, ONNX_SHAPE(batch, channels, frl_onnx_times(reader, height, block),
                                          frl_onnx_times(reader, width, block)));
}

const onnx_operator frl_onnx_shape_operators[] = {
    {"Constant", constant, 0, "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", constant_of_shape, 1, "value"},
    {"Shape", shape_of, 1, "start end"},
    {"Size", size_of, 1},
    {"Range", range, 3},
    {"EyeLike", eye, 1, "dtype k"},
    {"Trilu", triangle, 1, "upper"},
    {"Reshape", reshape, 2, "allowzero"},
    {"Flatten", flatten, 1, "axis"},
    {"Squeeze", squeeze, 1, "axes"},
    {"Unsqueeze", unsqueeze, 1, "axes"},
    {"Transpose", transpose, 1, "perm"},
    {"Expand", expand, 2},
    {"Tile", tile, 2},
    {"SpaceToDepth", move_blocks, 1, "blocksize", "depth"},
    {"DepthToSpace", move_blocks, 1, "blocksize mode=DCR|CRD", "space"},
    {0},
};
