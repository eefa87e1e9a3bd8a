// Arithmetic on tensors: element by element, along axes, and products.
#include "io/onnx/import/tensor.h"

static const onnx_tensor *broadcast(const char *op, int type, const onnx_tensor **operands,
                                    int count) {
    const onnx_tensor *folded = frl_onnx_fold(op, type, operands, count);
    if (folded) return folded;
    onnx_frame frame = frl_onnx_align(operands, count, 0);
    onnx_statement *arranged[3] = {0};
    for (int i = 0; i < count; i++) arranged[i] = frl_onnx_arrange(operands[i], &frame, false);
    return frl_onnx_view(&frame, frl_onnx_broadcast_op(op, arranged, count), type);
}

const onnx_tensor *frl_onnx_apply(const char *op, const onnx_tensor *x, const char *options) {
    const onnx_tensor *folded = frl_onnx_fold(op, x->type, &x, 1);
    if (folded) return folded;
    onnx_tensor *y = frl_onnx_clone(frl_onnx_lift(x, NULL));
    y->source = frl_onnx_op(op, y->source, &y->source->shape, "%s", options ? options : "");
    return y;
}

const onnx_tensor *frl_onnx_combine(const char *op, const onnx_tensor *a, const onnx_tensor *b) {
    return broadcast(op,
                     frl_onnx_is_real(b->type) && !frl_onnx_is_real(a->type) ? b->type : a->type,
                     (const onnx_tensor *[]){a, b}, 2);
}

const onnx_tensor *frl_onnx_with(const char *op, const onnx_tensor *a, double number) {
    return frl_onnx_combine(
        op, a,
        frl_onnx_scalar(a->reader, frl_onnx_is_known(number) ? a->type : ONNX_DOUBLE, number));
}

const onnx_tensor *frl_onnx_select(const onnx_tensor *condition, const onnx_tensor *yes,
                                   const onnx_tensor *no) {
    return broadcast("select", yes->type, (const onnx_tensor *[]){condition, yes, no}, 3);
}

const onnx_tensor *frl_onnx_not(const onnx_tensor *x) {
    return frl_onnx_combine("subtract", frl_onnx_scalar(x->reader, x->type, 1), x);
}

const onnx_tensor *frl_onnx_truncate(const onnx_tensor *x) {
    return frl_onnx_combine("multiply", frl_onnx_apply("sign", x, NULL),
                            frl_onnx_apply("floor", frl_onnx_apply("abs", x, NULL), NULL));
}

// A few integers are folded one by one, since they may be on their way to a shape.
static const onnx_tensor *reduce_integers(const char *op, const onnx_tensor *x, int axis) {
    const char *step = strcmp(op, "sum") == 0   ? "add"
                       : strcmp(op, "max") == 0 ? "maximum"
                                                : "minimum";
    const onnx_tensor *total = frl_onnx_slice(x, axis, 0, 1, 1);
    for (int i = 1; i < x->shape.sizes[axis]; i++)
        total = frl_onnx_combine(step, total, frl_onnx_slice(x, axis, i, 1, 1));
    return total;
}

const onnx_tensor *frl_onnx_reduce(const char *op, const onnx_tensor *x, unsigned axes) {
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (x->shape.sizes[axis] == 1) axes &= ~(1U << axis);
    if (!axes) return x;
    int type = x->type;
    if (!x->source && !frl_onnx_is_real(type) && x->shape.rank == 1 && frl_onnx_count(x) > 0 &&
        frl_onnx_count(x) <= FERRULE_MAX_RANK && strcmp(op, "mean") != 0)
        return reduce_integers(op, x, 0);
    onnx_frame frame = frl_onnx_align(&x, 1, axes);
    onnx_statement *operand = frl_onnx_arrange(x, &frame, true);
    onnx_shape shape = operand->shape;
    int64_t places[FERRULE_MAX_RANK];
    int count = 0, first = shape.rank;
    for (int axis = 0; axis < frame.rank; axis++) {
        if (!(axes >> axis & 1)) continue;
        int place = frl_onnx_place_of(&frame, axis);
        shape.sizes[place] = 1;
        first = (int)frl_min(first, place);
        places[count++] = place;
    }
    onnx_statement *reduced = frl_onnx_op(op, operand, &shape, "axes=%s, keep=true",
                                          frl_onnx_list_text(x->reader, places, count));
    return frl_onnx_view(&frame, frl_onnx_along(reduced, first), type);
}

const onnx_tensor *frl_onnx_apply_along(const char *op, const onnx_tensor *x, int axis,
                                        const char *options) {
    onnx_frame frame = frl_onnx_align(&x, 1, 1U << axis);
    frl_onnx_move_last(&frame, axis);
    onnx_statement *operand = frl_onnx_arrange(x, &frame, true);
    return frl_onnx_view(
        &frame, frl_onnx_op(op, operand, &operand->shape, "%s", options ? options : ""), x->type);
}

// The rows of the weights are put in the order in which the data already lies, as after a Flatten.
static const onnx_tensor *reorder_rows(const onnx_tensor **a, const onnx_tensor *weights) {
    onnx_tensor *x = frl_onnx_clone(*a);
    int first = x->factor_count, order[ONNX_MOST_FACTORS] = {0};
    while (first > 0 && x->factors[first - 1].axis == x->shape.rank - 1) first--;
    int count = x->factor_count - first;
    if (count < 2 || count >= FERRULE_MAX_RANK ||
        !frl_onnx_is_known(x->shape.sizes[x->shape.rank - 1]))
        return weights;
    const onnx_factor *given = &(*a)->factors[first];
    onnx_shape parts = {count + 1};
    for (int i = 0; i < count; i++) {
        if (given[i].place == ONNX_BROADCAST) return weights;
        int rank = 0;
        for (int j = 0; j < count; j++) rank += given[j].place < given[i].place;
        x->factors[first + rank] = given[i];
        order[rank] = i;
        parts.sizes[i] = given[i].size;
    }
    order[count] = count;
    parts.sizes[count] = weights->shape.sizes[1];
    *a = x;
    return frl_onnx_reshape(frl_onnx_transpose(frl_onnx_reshape(weights, parts), order),
                            weights->shape);
}

// b is a matrix that is the same for every example.
static const onnx_tensor *multiply_rows(const onnx_tensor *a, const onnx_tensor *b) {
    int last = a->shape.rank - 1;
    bool is_dense = frl_onnx_is_batched(a) && frl_onnx_is_own_weight(b);
    if (is_dense) b = reorder_rows(&a, b);
    onnx_frame frame = frl_onnx_align(&a, 1, 1U << last);
    frl_onnx_move_last(&frame, last);
    onnx_statement *operands[2] = {frl_onnx_arrange(a, &frame, true)};
    onnx_shape shape = operands[0]->shape;
    bool is_free = !frl_onnx_is_known(shape.sizes[shape.rank - 1]);
    shape.sizes[shape.rank - 1] = b->shape.sizes[1];
    if (is_dense && !is_free) {
        onnx_statement *dense =
            frl_onnx_layer("dense", operands[0], &shape, "units=%.0f", b->shape.sizes[1]);
        dense->is_linear = true;
        frl_onnx_bind(dense, "weight", b);
        return frl_onnx_view(&frame, dense, a->type);
    }
    onnx_frame own = frl_onnx_align(&b, 1, 3);
    frl_onnx_move_last(&own, 1);
    operands[1] = frl_onnx_arrange(b, &own, true);
    return frl_onnx_view(&frame, frl_onnx_statement(a->reader, "matmul", operands, 2, &shape, ""),
                         a->type);
}

static const onnx_tensor *multiply_batches(const onnx_tensor *a, const onnx_tensor *b) {
    int rank = (int)frl_max(a->shape.rank, b->shape.rank);
    const onnx_tensor *pair[] = {a, b};
    onnx_frame frame = frl_onnx_align(pair, 2, 3U << (rank - 2));
    frl_onnx_move_last(&frame, rank - 2);
    frl_onnx_move_last(&frame, rank - 1);
    onnx_statement *operands[] = {frl_onnx_arrange(pair[0], &frame, true),
                                  frl_onnx_arrange(pair[1], &frame, true)};
    onnx_shape shape = operands[0]->shape;
    shape.sizes[shape.rank - 1] = operands[1]->shape.sizes[shape.rank - 1];
    onnx_statement *product = frl_onnx_statement(a->reader, "matmul", operands, 2, &shape, "");
    return frl_onnx_view(&frame, frl_onnx_along(product, shape.rank - 2), a->type);
}

static bool is_one_matrix(const onnx_tensor *x) {
    return !frl_onnx_is_batched(x) &&
           frl_onnx_product(x->reader, &x->shape, 0, x->shape.rank - 2) == 1;
}

static const onnx_tensor *swap_last(const onnx_tensor *x) {
    return frl_onnx_move_axis(x, x->shape.rank - 1, x->shape.rank - 2);
}

// As an unrolled cell's first state has, with a row for each example of the batch that was
// exported.
static bool has_equal_rows(const onnx_tensor *x) {
    const int axis = x->shape.rank - 2;
    return !x->source && x->training != ONNX_LEARNS && x->shape.sizes[axis] > 1 &&
           frl_onnx_is_level(x, axis);
}

const onnx_tensor *frl_onnx_matmul(const onnx_tensor *a, const onnx_tensor *b) {
    onnx_reader *reader = a->reader;
    if (!a->shape.rank || !b->shape.rank)
        frl_onnx_invalid(reader, "a product cannot take a scalar");
    bool a_is_vector = a->shape.rank == 1, b_is_vector = b->shape.rank == 1;
    a = frl_onnx_pad_rank(a, 2);
    b = frl_onnx_extend_rank(b, 2);
    int rank = (int)frl_max(a->shape.rank, b->shape.rank);
    onnx_size left = a->shape.sizes[a->shape.rank - 1], right = b->shape.sizes[b->shape.rank - 2];
    if (left != right && frl_onnx_is_known(left) != frl_onnx_is_known(right))
        frl_onnx_pin_equal(reader, left, right);
    if (left != right && frl_onnx_is_known(left) && frl_onnx_is_known(right))
        frl_onnx_invalid(reader, "it multiplies rows of %.0f by columns of %.0f", left, right);
    const onnx_size rows = a->shape.sizes[a->shape.rank - 2];
    const bool repeats = has_equal_rows(a) && is_one_matrix(b);
    if (repeats) a = frl_onnx_slice(a, a->shape.rank - 2, 0, 1, 1);
    bool is_turned = !is_one_matrix(b) && is_one_matrix(a);
    const onnx_tensor *x = is_turned ? swap_last(b) : a, *y = is_turned ? swap_last(a) : b;
    if (is_one_matrix(y)) {
        const onnx_size *sizes = &y->shape.sizes[y->shape.rank - 2];
        y = multiply_rows(frl_onnx_pad_rank(x, rank),
                          frl_onnx_reshape(y, ONNX_SHAPE(sizes[0], sizes[1])));
    } else {
        y = multiply_batches(x, y);
    }
    if (is_turned) y = swap_last(y);
    if (repeats) {
        onnx_shape whole = y->shape;
        whole.sizes[rank - 2] = rows;
        y = frl_onnx_expand(y, whole);
    }
    if (a_is_vector) y = frl_onnx_drop_axis(y, rank - 2);
    return b_is_vector ? frl_onnx_drop_axis(y, y->shape.rank - 1) : y;
}
