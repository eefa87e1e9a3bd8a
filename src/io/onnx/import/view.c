// Reshaping, transposing and broadcasting, which change how a tensor is seen.
#include "io/onnx/import/tensor.h"

#include "op/arrange.h"

onnx_statement *frl_onnx_gather_factors(const onnx_tensor *x, const int *groups, int count) {
    onnx_statement *source = x->source;
    onnx_reader *reader = x->reader;
    onnx_shape shape = {source->is_batched, {source->shape.sizes[0]}};
    int order[FERRULE_MAX_RANK] = {0}, placed = source->is_batched;
    unsigned seen = source->is_batched;
    bool is_in_order = true;
    for (int group = 0; group < count; group++) {
        onnx_size size = 1;
        for (int i = 0; i < x->factor_count; i++) {
            int place = x->factors[i].place;
            if (groups[i] != group || place == ONNX_BROADCAST) continue;
            size = frl_onnx_times(reader, size, x->factors[i].size);
            is_in_order &= seen >> place == 0;
            seen |= 1U << place;
            order[placed++] = place;
        }
        frl_onnx_shape_append(reader, &shape, size);
    }
    for (int place = 0; place < source->shape.rank; place++)
        if (!(seen >> place & 1)) order[placed++] = place;
    if (shape.rank == source->is_batched) shape.sizes[shape.rank++] = 1;
    return frl_onnx_regroup(is_in_order ? source : frl_onnx_permute(source, order), &shape);
}

// Lays the factors out in their own order. `joined`, unless it is 0, shares the axis before it.
static void lay_out(onnx_tensor *x, int joined, bool in_full) {
    onnx_reader *reader = x->reader;
    int groups[ONNX_MOST_FACTORS], count = 0, batch = -1;
    for (int i = 0; i < x->factor_count; i++) {
        const onnx_factor *factor = &x->factors[i];
        bool becomes_batch =
            in_full && !x->source->is_batched && batch < 0 && factor->size == reader->now.rows;
        if (frl_onnx_is_batch(x, factor) || becomes_batch) batch = i;
        bool is_left = factor->place == ONNX_BROADCAST && !in_full;
        groups[i] = i == batch || is_left ? -1 : i && i == joined ? count - 1 : count++;
    }
    onnx_statement *source = frl_onnx_gather_factors(x, groups, count);
    bool is_batched = source->is_batched || batch >= 0;
    onnx_shape shape = source->shape;
    if (is_batched && !source->is_batched) {
        shape = ONNX_SHAPE(reader->now.rows);
        for (int axis = 0; axis < source->shape.rank; axis++)
            frl_onnx_shape_append(reader, &shape, source->shape.sizes[axis]);
    }
    for (int i = 0; i < x->factor_count; i++) {
        onnx_factor *factor = &x->factors[i];
        if (groups[i] >= 0 && factor->place == ONNX_BROADCAST) {
            if (frl_onnx_counts_examples(reader, factor->size)) frl_onnx_mixes_examples(reader);
            shape.sizes[groups[i] + is_batched] = factor->size;
        }
        if (i == batch || groups[i] >= 0) factor->place = i == batch ? 0 : groups[i] + is_batched;
    }
    x->source = frl_onnx_spread(source, &shape);
}

onnx_tensor *frl_onnx_realize(const onnx_tensor *x) {
    onnx_tensor *y = frl_onnx_clone(x);
    for (int i = 0; i < y->factor_count; i++)
        if (y->factors[i].place == ONNX_BROADCAST) lay_out(y, 0, true);
    return y;
}

static void insert_factor(onnx_tensor *x, int index, onnx_factor factor) {
    if (x->factor_count == ONNX_MOST_FACTORS) frl_onnx_lack(x->reader, "so many axes");
    memmove(&x->factors[index + 1], &x->factors[index],
            sizeof factor * (size_t)(x->factor_count++ - index));
    x->factors[index] = factor;
}

static void split_factor(onnx_tensor *x, int index, onnx_size outer, onnx_size inner) {
    int place = x->factors[index].place;
    if (frl_onnx_is_batch(x, &x->factors[index])) frl_onnx_mixes_examples(x->reader);
    x->factors[index].size = outer;
    if (place != ONNX_BROADCAST) {
        onnx_shape shape = {0};
        for (int axis = 0; axis < x->source->shape.rank; axis++) {
            if (axis == place) frl_onnx_shape_append(x->reader, &shape, outer);
            frl_onnx_shape_append(x->reader, &shape,
                                  axis == place ? inner : x->source->shape.sizes[axis]);
        }
        x->source = frl_onnx_regroup(x->source, &shape);
        for (int i = 0; i < x->factor_count; i++)
            x->factors[i].place += x->factors[i].place > place;
        place++;
    }
    insert_factor(x, index + 1, (onnx_factor){inner, 0, place});
}

// Joins a factor with the next.
static void join_factors(onnx_tensor *x, int index) {
    onnx_factor *pair = &x->factors[index];
    if ((pair[0].place == ONNX_BROADCAST) != (pair[1].place == ONNX_BROADCAST)) lay_out(x, 0, true);
    if (frl_onnx_is_batch(x, &pair[0]) || frl_onnx_is_batch(x, &pair[1]))
        frl_onnx_mixes_examples(x->reader);
    if (pair[0].place != ONNX_BROADCAST) lay_out(x, index + 1, false);
    pair[0].size = frl_onnx_times(x->reader, pair[0].size, pair[1].size);
    memmove(pair + 1, pair + 2, sizeof *pair * (size_t)(--x->factor_count - index - 1));
}

static _Noreturn void refuse_reshaping(const onnx_tensor *x, const onnx_shape *shape) {
    ferrule_shape from = frl_onnx_plain_shape(x->reader, &x->shape),
                  to = frl_onnx_plain_shape(x->reader, shape);
    if (!frl_onnx_shape_is_known(&x->shape) || !frl_onnx_shape_is_known(shape))
        frl_onnx_lack(x->reader, "sizes that vary, and may not fit %s to %s",
                      frl_shape_text(&from).chars, frl_shape_text(&to).chars);
    frl_onnx_invalid(x->reader, "a tensor of shape %s cannot have the shape %s",
                     frl_shape_text(&from).chars, frl_shape_text(&to).chars);
}

static const onnx_tensor *reshape_view(const onnx_tensor *x, const onnx_shape *shape) {
    onnx_reader *reader = x->reader;
    onnx_tensor *y = frl_onnx_clone(x);
    int next = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        for (onnx_size needed = shape->sizes[axis]; needed != 1;) {
            if (next == y->factor_count || needed == 0) refuse_reshaping(x, shape);
            onnx_size size = y->factors[next].size,
                      rest = frl_onnx_exact_quotient(reader, needed, size);
            if (!isnan(rest)) {
                y->factors[next++].axis = axis;
                needed = rest;
            } else if (!isnan(rest = frl_onnx_exact_quotient(reader, size, needed))) {
                split_factor(y, next, needed, rest);
            } else if (next + 1 < y->factor_count) {
                join_factors(y, next);
            } else {
                refuse_reshaping(x, shape);
            }
        }
    }
    if (next < y->factor_count) refuse_reshaping(x, shape);
    y->shape = *shape;
    return y;
}

// Finds strides under which the same memory has the new shape, if there are any.
static bool restride(frl_strided *to, const frl_strided *from) {
    int source = from->shape.rank;
    int64_t left = 1, stride = 1;
    for (int axis = to->shape.rank - 1; axis >= 0; axis--) {
        int64_t size = to->shape.sizes[axis];
        while (left % size != 0) {
            int64_t more = from->shape.sizes[--source];
            if (left == 1) stride = from->strides[source];
            if (more != 1 && from->strides[source] != stride * left) return false;
            left *= more;
        }
        to->strides[axis] = stride;
        stride *= size;
        left /= size;
    }
    return true;
}

static const onnx_tensor *reshape_constant(const onnx_tensor *x, const onnx_shape *shape) {
    onnx_tensor *y = frl_onnx_derive(x, NULL);
    y->shape = *shape;
    y->data.shape = frl_onnx_plain_shape(x->reader, shape);
    if (frl_onnx_count(x) == 0 || restride(&y->data, &x->data)) return y;
    y->data = frl_strided_dense(FERRULE_FLOAT64, y->data.shape, frl_onnx_values(x));
    return y;
}

const onnx_tensor *frl_onnx_reshape(const onnx_tensor *x, onnx_shape shape) {
    onnx_reader *reader = x->reader;
    if (frl_onnx_shapes_equal(&x->shape, &shape)) return x;
    frl_onnx_plain_shape(reader, &shape);
    onnx_size have = frl_onnx_product(reader, &x->shape, 0, x->shape.rank);
    onnx_size want = frl_onnx_product(reader, &shape, 0, shape.rank);
    x = frl_onnx_tie(x);
    if (have != want) {
        frl_onnx_pin_equal(reader, have, want);
        if (frl_onnx_counts_examples(reader, have) != frl_onnx_counts_examples(reader, want))
            frl_onnx_mixes_examples(reader);
        if (frl_onnx_is_known(have) || frl_onnx_is_known(want)) refuse_reshaping(x, &shape);
    }
    if (!x->source && !frl_onnx_shape_is_known(&shape)) frl_onnx_lack(reader, "an empty tensor");
    return x->source ? reshape_view(x, &shape) : reshape_constant(x, &shape);
}

const onnx_tensor *frl_onnx_transpose(const onnx_tensor *x, const int *order) {
    x = frl_onnx_tie(x);
    onnx_tensor *y = frl_onnx_derive(x, NULL);
    if (!x->source) y->data = frl_strided_permute(&x->data, order);
    y->factor_count = 0;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        y->shape.sizes[axis] = x->shape.sizes[order[axis]];
        for (const onnx_factor *at = x->factors; at < x->factors + x->factor_count; at++)
            if (at->axis == order[axis])
                y->factors[y->factor_count++] = (onnx_factor){at->size, axis, at->place};
    }
    return y;
}

const onnx_tensor *frl_onnx_move_axis(const onnx_tensor *x, int from, int to) {
    int order[FERRULE_MAX_RANK] = {0};
    frl_order_moving(order, x->shape.rank, from, to);
    return from == to ? x : frl_onnx_transpose(x, order);
}

const onnx_tensor *frl_onnx_insert_axis(const onnx_tensor *x, int axis) {
    return frl_onnx_move_axis(frl_onnx_extend_rank(x, x->shape.rank + 1), x->shape.rank, axis);
}

const onnx_tensor *frl_onnx_drop_axis(const onnx_tensor *x, int axis) {
    x = frl_onnx_move_axis(x, axis, x->shape.rank - 1);
    onnx_shape shape = x->shape;
    shape.rank--;
    return frl_onnx_reshape(x, shape);
}

const onnx_tensor *frl_onnx_pad_rank(const onnx_tensor *x, int rank) {
    while (x->shape.rank < rank) x = frl_onnx_insert_axis(x, 0);
    return x;
}

const onnx_tensor *frl_onnx_extend_rank(const onnx_tensor *x, int rank) {
    onnx_shape shape = x->shape;
    while (shape.rank < rank) frl_onnx_shape_append(x->reader, &shape, 1);
    return frl_onnx_reshape(x, shape);
}

onnx_size frl_onnx_broadcast_size(onnx_reader *reader, onnx_size a, onnx_size b) {
    if (a != b && a != 1 && b != 1 && frl_onnx_is_known(a) && frl_onnx_is_known(b))
        frl_onnx_invalid(reader, "axes of sizes %.0f and %.0f do not broadcast", a, b);
    return a == 1 ? b : a;
}

const onnx_tensor *frl_onnx_expand(const onnx_tensor *x, onnx_shape shape) {
    x = frl_onnx_pad_rank(frl_onnx_tie(x), shape.rank);
    onnx_shape all = x->shape;
    for (int i = 0, axis = all.rank - shape.rank; i < shape.rank; i++, axis++) {
        onnx_size own = all.sizes[axis];
        // A size that varies might be 1, and stretch.
        if (!frl_onnx_is_known(own) && shape.sizes[i] != 1)
            frl_onnx_pin_equal(x->reader, own, shape.sizes[i]);
        all.sizes[axis] = frl_onnx_broadcast_size(x->reader, own, shape.sizes[i]);
    }
    ferrule_shape plain = frl_onnx_plain_shape(x->reader, &all);
    onnx_tensor *y =
        frl_onnx_derive(frl_onnx_shape_is_known(&all) ? x : frl_onnx_lift(x, NULL), NULL);
    for (int axis = 0, index = 0; axis < all.rank; axis++) {
        while (index < y->factor_count && y->factors[index].axis < axis) index++;
        if (x->shape.sizes[axis] == all.sizes[axis]) continue;
        if (y->source && all.sizes[axis] == 0) frl_onnx_lack(x->reader, "an empty tensor");
        if (y->source)
            insert_factor(y, index, (onnx_factor){all.sizes[axis], axis, ONNX_BROADCAST});
        y->data.strides[axis] = 0;
    }
    y->shape = all;
    y->data.shape = plain;
    return y;
}
