// Joining tensors, and taking parts of them.
#include "io/onnx/import/tensor.h"

#include "op/arrange.h"

// Up to this many runs of neighbouring indices are sliced out, rather than looked up.
enum { MOST_RUNS = 8, MOST_COUNTED = 1 << 16 };

static const onnx_tensor *concat_constants(const onnx_tensor *const *parts, int count, int axis,
                                           const onnx_shape *shape) {
    double *values = NULL;
    const onnx_tensor *whole = frl_onnx_constant(&values, parts[0]->reader, parts[0]->type, shape);
    frl_folded all = frl_fold(&whole->data.shape, axis, axis + 1);
    for (int i = 0; i < count; i++) {
        const double *from = frl_onnx_values(parts[i]);
        int64_t run = parts[i]->data.shape.sizes[axis] * all.inner;
        for (int64_t row = 0; row < all.outer && run; row++)
            memcpy(values + row * all.middle * all.inner, from + row * run,
                   sizeof *from * (size_t)run);
        values += all.outer ? run : 0;
        whole = frl_onnx_derive(whole, parts[i]);
    }
    return whole;
}

static onnx_statement *concat_statements(onnx_statement *const *parts, int count, int place) {
    onnx_reader *reader = parts[0]->reader;
    if (count == 1) return parts[0];
    if (count > FRL_MOST_CONCATENATED) {
        onnx_statement *groups[FRL_MOST_CONCATENATED];
        int each = (int)frl_divide_up(count, FRL_MOST_CONCATENATED), made = 0;
        for (int first = 0; first < count; first += each) {
            onnx_statement *group =
                concat_statements(parts + first, (int)frl_min(each, count - first), place);
            if (group->is_batched) group->group = group; // A layer can have only so many inputs.
            groups[made++] = group;
        }
        return concat_statements(groups, made, place);
    }
    onnx_shape shape = parts[0]->shape;
    for (int i = 1; i < count; i++)
        shape.sizes[place] =
            frl_onnx_plus(reader, shape.sizes[place], parts[i]->shape.sizes[place]);
    return frl_onnx_along(frl_onnx_statement(reader, "concat", parts, count, &shape,
                                             frl_onnx_print(&reader->pool, "axis=%d", place)),
                          place);
}

const onnx_tensor *frl_onnx_concat(const onnx_tensor *const *parts, int count, int axis) {
    onnx_reader *reader = parts[0]->reader;
    const onnx_tensor **kept = frl_onnx_allocate(&reader->pool, count, sizeof(const onnx_tensor *));
    onnx_shape shape = parts[0]->shape;
    shape.sizes[axis] = 0;
    int kept_count = 0;
    bool are_constant = true;
    for (int i = 0; i < count; i++) {
        const onnx_shape *own = &parts[i]->shape;
        bool fits = own->rank == shape.rank;
        for (int other = 0; other < shape.rank && fits; other++)
            fits = other == axis || own->sizes[other] == shape.sizes[other] ||
                   !frl_onnx_is_known(own->sizes[other]) || !frl_onnx_is_known(shape.sizes[other]);
        if (!fits)
            frl_onnx_invalid(reader, "its inputs differ in other axes than the one that is joined");
        shape.sizes[axis] = frl_onnx_plus(reader, shape.sizes[axis], own->sizes[axis]);
        are_constant &= !parts[i]->source;
        if (own->sizes[axis] != 0) kept[kept_count++] = parts[i];
    }
    if (kept_count == 1) return kept[0];
    if (are_constant) return concat_constants(parts, count, axis, &shape);
    onnx_frame frame = frl_onnx_align(kept, kept_count, 1U << axis);
    onnx_statement **arranged =
        frl_onnx_allocate(&reader->pool, kept_count, sizeof(onnx_statement *));
    for (int i = 0; i < kept_count; i++) arranged[i] = frl_onnx_arrange(kept[i], &frame, true);
    return frl_onnx_view(&frame,
                         concat_statements(arranged, kept_count, frl_onnx_place_of(&frame, axis)),
                         parts[0]->type);
}

static const onnx_tensor *vector_of(onnx_statement *statement) {
    onnx_size size = statement->shape.sizes[0];
    onnx_tensor made = {statement->reader, ONNX_INT64, statement->shape, statement,
                        {{size}},          size != 1,  .origin = ""};
    return frl_onnx_clone(&made);
}

const onnx_tensor *frl_onnx_range(onnx_reader *reader, onnx_size count) {
    if (frl_onnx_counts_examples(reader, count)) frl_onnx_mixes_examples(reader);
    if (!frl_onnx_is_known(count) || count > MOST_COUNTED)
        return vector_of(frl_onnx_positions(reader, count, ""));
    double *values = NULL;
    const onnx_tensor *range = frl_onnx_constant(&values, reader, ONNX_INT64, &ONNX_SHAPE(count));
    for (int i = 0; i < count; i++) values[i] = i;
    return range;
}

// The result has the indices' axes in the place of `axis`.
static onnx_shape shape_of_taken(const onnx_tensor *x, int axis, const onnx_tensor *indices) {
    onnx_shape shape = {0};
    for (int own = 0; own < x->shape.rank; own++) {
        for (int i = 0; own == axis && i < indices->shape.rank; i++)
            frl_onnx_shape_append(x->reader, &shape, indices->shape.sizes[i]);
        if (own != axis) frl_onnx_shape_append(x->reader, &shape, x->shape.sizes[own]);
    }
    return shape;
}

// The frame of a lookup in `table` along its first axis.
static onnx_frame join_frames(onnx_reader *reader, const onnx_frame *indices,
                              const onnx_frame *table) {
    onnx_frame frame = *indices;
    int shift = indices->shape.rank - 1;
    for (int axis = 1; axis < table->shape.rank; axis++) {
        frl_onnx_shape_append(reader, &frame.shape, table->shape.sizes[axis]);
        frame.owners[shift + axis] = table->owners[axis] + indices->rank - 1;
    }
    if (indices->count + table->count > FERRULE_MAX_RANK) frl_onnx_lack(reader, "so many axes");
    for (int i = 1; i < table->count; i++) frame.order[frame.count++] = table->order[i] + shift;
    if (table->batch_axis >= 0) frame.batch_axis = table->batch_axis + shift;
    frame.is_batched |= table->is_batched;
    frame.rank += table->rank - 1;
    return frame;
}

// Moves one axis of a statement.
static onnx_statement *rotate(onnx_statement *x, int from, int to) {
    int order[FERRULE_MAX_RANK] = {0};
    frl_order_moving(order, x->shape.rank, from, to);
    return frl_onnx_permute(x, order);
}

// The indices are in range, and either they or x are the same for every example.
static const onnx_tensor *look_up(const onnx_tensor *x, int axis, const onnx_tensor *indices) {
    onnx_reader *reader = x->reader;
    int type = x->type, rank = indices->shape.rank;
    shape_of_taken(x, axis, indices);
    x = frl_onnx_move_axis(x, axis, 0);
    onnx_frame frames[] = {frl_onnx_align(&x, 1, 1), frl_onnx_align(&indices, 1, 0)};
    if (frames[0].is_batched && frames[1].is_batched) frl_onnx_mixes_examples(reader);
    frl_onnx_move_last(&frames[0], 0);
    memmove(frames[0].order + 1, frames[0].order, sizeof(int) * (size_t)(frames[0].count - 1));
    frames[0].order[0] = 0;
    onnx_statement *table = rotate(frl_onnx_arrange(x, &frames[0], true), frames[0].is_batched, 0);
    onnx_size width = frl_onnx_product(reader, &table->shape, 1, table->shape.rank);
    onnx_statement *operands[] = {
        frl_onnx_regroup(table, &ONNX_SHAPE(table->shape.sizes[0], width)),
        frl_onnx_arrange(indices, &frames[1], true)};
    onnx_shape flat = operands[1]->shape, shape = flat;
    frl_onnx_shape_append(reader, &flat, width);
    for (int i = 1; i < table->shape.rank; i++)
        frl_onnx_shape_append(reader, &shape, table->shape.sizes[i]);
    onnx_statement *found =
        frl_onnx_regroup(frl_onnx_statement(reader, "gather", operands, 2, &flat, ""), &shape);
    if (frames[0].is_batched) found = frl_onnx_along(rotate(found, operands[1]->shape.rank, 0), 1);
    onnx_frame frame = join_frames(reader, &frames[1], &frames[0]);
    const onnx_tensor *y = frl_onnx_view(&frame, found, type);
    for (int i = 0; i < axis; i++) y = frl_onnx_move_axis(y, rank + i, i);
    return y;
}

// Counts negative indices from the end. `*valid` is 1 where they are then in range, and else 0.
static const onnx_tensor *wrap(const onnx_tensor **valid, const onnx_tensor *indices,
                               onnx_size size) {
    const onnx_tensor *length = frl_onnx_scalar(indices->reader, ONNX_INT64, size);
    indices = frl_onnx_select(frl_onnx_with("less", indices, 0),
                              frl_onnx_combine("add", indices, length), indices);
    *valid = frl_onnx_combine("multiply", frl_onnx_with("greater", indices, -1),
                              frl_onnx_combine("less", indices, length));
    return indices;
}

// Zero over zero is NaN.
static const onnx_tensor *spoil_unless(const onnx_tensor *x, const onnx_tensor *valid) {
    double number = 0;
    if (frl_onnx_is_settled(valid) && frl_onnx_is_uniform(valid) && frl_onnx_count(valid))
        number = frl_onnx_values(valid)[0];
    return number == 1 ? x : frl_onnx_combine("divide", x, valid);
}

const onnx_tensor *frl_onnx_pick(const onnx_tensor *x, int axis, const onnx_tensor *indices) {
    int rank = x->shape.rank;
    const onnx_tensor *valid = NULL, *positions = frl_onnx_range(x->reader, x->shape.sizes[axis]);
    indices = wrap(&valid, indices, x->shape.sizes[axis]);
    x = frl_onnx_insert_axis(frl_onnx_move_axis(x, axis, rank - 1), axis);
    const onnx_tensor *is_chosen =
        frl_onnx_combine("equal", frl_onnx_insert_axis(indices, rank), positions);
    const onnx_tensor *picked = frl_onnx_reduce(
        "sum", frl_onnx_select(is_chosen, x, frl_onnx_scalar(x->reader, x->type, 0)), 1U << rank);
    return spoil_unless(frl_onnx_drop_axis(picked, rank), valid);
}

static const onnx_tensor *slice_constant(const onnx_tensor *x, int axis, onnx_size first,
                                         onnx_size count, double step) {
    onnx_tensor *y = frl_onnx_derive(x, NULL);
    y->shape.sizes[axis] = count;
    y->data.shape.sizes[axis] = (int64_t)count;
    if (frl_onnx_count(y) == 0) return y;
    y->data.data = frl_element(y->data.dtype, y->data.data, (int64_t)first * y->data.strides[axis]);
    if (count > 1) y->data.strides[axis] *= (int64_t)step;
    return y;
}

// NULL unless all of the axis is broadcast.
static const onnx_tensor *slice_broadcast(const onnx_tensor *x, int axis, onnx_size count) {
    onnx_tensor *y = frl_onnx_clone(x);
    y->factor_count = 0;
    for (const onnx_factor *at = x->factors; at < x->factors + x->factor_count; at++) {
        if (at->axis == axis && at->place != ONNX_BROADCAST) return NULL;
        if (at->axis != axis) y->factors[y->factor_count++] = *at;
    }
    onnx_shape shape = x->shape;
    y->shape.sizes[axis] = 1;
    shape.sizes[axis] = count;
    return frl_onnx_expand(y, shape);
}

// NULL unless one op or layer does it.
static const onnx_tensor *slice_simply(const onnx_tensor *x, int axis, onnx_size first,
                                       onnx_size count) {
    onnx_reader *reader = x->reader;
    onnx_size behind =
        frl_onnx_minus(reader, x->shape.sizes[axis], frl_onnx_plus(reader, first, count));
    onnx_frame frame = frl_onnx_align(&x, 1, 1U << axis);
    int place = frl_onnx_place_of(&frame, axis);
    bool is_last = count == 1 && behind == 0 && frame.is_batched && place == 1 && frame.count > 1;
    if (!is_last && !(frl_onnx_is_known(first) && frl_onnx_is_known(behind))) return NULL;
    onnx_statement *operand = frl_onnx_arrange(x, &frame, true);
    onnx_shape shape = operand->shape, step = shape;
    shape.sizes[place] = count;
    if (!is_last)
        return frl_onnx_view(
            &frame,
            frl_onnx_along(frl_onnx_op("slice", operand, &shape, "axis=%d, first=%.0f, end=%.0f",
                                       place, first, 0 - behind),
                           place),
            x->type);
    memmove(step.sizes + 1, step.sizes + 2, sizeof *step.sizes * (size_t)(--step.rank - 1));
    return frl_onnx_view(
        &frame, frl_onnx_regroup(frl_onnx_layer("last_step", operand, &step, NULL), &shape),
        x->type);
}

// Axes that only repeat stay so, since one of them may yet turn out to stand for the batch.
static const onnx_tensor *slice_once(const onnx_tensor *x, int axis, onnx_size first,
                                     onnx_size count) {
    const onnx_tensor *least = x;
    for (int other = 0; other < x->shape.rank && !frl_onnx_is_batched(x); other++) {
        const onnx_tensor *shrunk =
            other != axis && x->shape.sizes[other] != 1 ? slice_broadcast(least, other, 1) : NULL;
        if (shrunk) least = shrunk;
    }
    const onnx_tensor *y = slice_simply(least, axis, first, count);
    onnx_shape shape = x->shape;
    shape.sizes[axis] = count;
    return y && least != x ? frl_onnx_expand(y, shape) : y;
}

// The steps of a slice. Sizes that would take it out of the axis are refused when they are known.
static const onnx_tensor *slice_steps(onnx_reader *reader, onnx_size size, onnx_size first,
                                      onnx_size count, double step) {
    if (frl_onnx_is_known(size) && frl_onnx_is_known(first) && !frl_onnx_is_known(count) &&
        step == 1 && size > first)
        return vector_of(frl_onnx_positions(
            reader, count, frl_onnx_print(&reader->pool, "most=%.0f", size - first)));
    if (frl_onnx_is_known(size) || !frl_onnx_is_known(count)) return frl_onnx_range(reader, count);
    double reach = (count - 1) * step, behind = frl_onnx_minus(reader, size, first);
    double least = frl_onnx_is_known(first)    ? first + fmax(reach, 0) + 1
                   : frl_onnx_is_known(behind) ? behind - fmin(reach, 0)
                                               : 1;
    onnx_statement *operands[] = {
        frl_onnx_positions(reader, count, ""),
        frl_onnx_positions(reader, size,
                           frl_onnx_print(&reader->pool, "least=%.0f", fmax(least, 1)))};
    return vector_of(
        frl_onnx_statement(reader, "regroup", operands, 2, &ONNX_SHAPE(count), "shape=[-1]"));
}

const onnx_tensor *frl_onnx_slice(const onnx_tensor *x, int axis, onnx_size first, onnx_size count,
                                  double step) {
    onnx_reader *reader = x->reader;
    onnx_size size = x->shape.sizes[axis];
    if (count == 1) step = 1;
    if (first == 0 && count == size && step == 1) return x;
    if (!x->source && frl_onnx_is_known(first) && frl_onnx_is_known(count))
        return slice_constant(x, axis, first, count, step);
    if (count == 0) {
        onnx_shape shape = x->shape;
        shape.sizes[axis] = 0;
        if (!frl_onnx_shape_is_known(&shape)) frl_onnx_lack(reader, "an empty tensor");
        return frl_onnx_constant(&(double *){NULL}, reader, x->type, &shape);
    }
    const onnx_tensor *y = x->source ? slice_broadcast(x, axis, count) : NULL;
    if (!y && frl_onnx_counts_examples(reader, size)) frl_onnx_mixes_examples(reader);
    if (!y && x->source && step == 1) y = slice_once(x, axis, first, count);
    if (y) return y;
    const onnx_tensor *indices = slice_steps(reader, size, first, count, step);
    if (step != 1) indices = frl_onnx_with("multiply", indices, step);
    if (first != 0)
        indices = frl_onnx_combine("add", indices, frl_onnx_scalar(reader, ONNX_INT64, first));
    bool is_bounded = frl_onnx_is_known(size)
                          ? !frl_onnx_is_known(count) && step == 1 && size > first
                          : frl_onnx_is_known(count);
    bool is_checked = frl_onnx_is_known(first) && is_bounded;
    return is_checked ? look_up(x, axis, indices) : frl_onnx_take(x, axis, indices);
}

static const onnx_tensor *take_constant(const onnx_tensor *x, int axis, const double *places,
                                        int64_t count) {
    onnx_shape shape = x->shape;
    shape.sizes[axis] = (double)count;
    double *to = NULL;
    const onnx_tensor *y = frl_onnx_constant(&to, x->reader, x->type, &shape);
    const double *from = frl_onnx_values(x);
    frl_folded all = frl_fold(&x->data.shape, axis, axis + 1);
    for (int64_t row = 0; row < all.outer * count; row++)
        memcpy(to + row * all.inner,
               from + (row / count * all.middle + (int64_t)places[row % count]) * all.inner,
               sizeof *to * (size_t)all.inner);
    return frl_onnx_derive(y, x);
}

// NULL if there are too many runs.
static const onnx_tensor *take_runs(const onnx_tensor *x, int axis, const double *places,
                                    int64_t count) {
    const onnx_tensor *runs[MOST_RUNS];
    int64_t starts[MOST_RUNS + 1];
    int run_count = 0;
    for (int64_t i = 0; i < count; i++) {
        if (i > 0 && frl_onnx_is_known(places[i]) && places[i] == places[i - 1] + 1) continue;
        if (run_count == MOST_RUNS) return NULL;
        starts[run_count++] = i;
    }
    starts[run_count] = count;
    for (int i = 0; i < run_count; i++)
        runs[i] =
            frl_onnx_slice(x, axis, places[starts[i]], (double)(starts[i + 1] - starts[i]), 1);
    return run_count ? frl_onnx_concat(runs, run_count, axis) : frl_onnx_slice(x, axis, 0, 0, 1);
}

// The indices are constants. NULL if they are better looked up.
static const onnx_tensor *take_known(const onnx_tensor *x, int axis, const onnx_tensor *indices) {
    onnx_size size = x->shape.sizes[axis];
    int64_t count = frl_onnx_count(indices);
    double *places =
        frl_onnx_copy(&x->reader->pool, frl_onnx_values(indices), sizeof *places * (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        if (fabs(places[i]) >= ONNX_ENDLESS ||
            (frl_onnx_is_known(size) && (places[i] < -size || places[i] >= size)))
            frl_onnx_invalid(x->reader, "the index %.15g is outside its axis", places[i]);
        if (places[i] < 0) places[i] = frl_onnx_plus(x->reader, size, places[i]);
    }
    if (!x->source && count != 1) return take_constant(x, axis, places, count);
    return take_runs(x, axis, places, count);
}

const onnx_tensor *frl_onnx_take(const onnx_tensor *x, int axis, const onnx_tensor *indices) {
    onnx_reader *reader = x->reader;
    if (frl_onnx_is_real(indices->type)) frl_onnx_invalid(reader, "its indices are not integers");
    onnx_shape shape = shape_of_taken(x, axis, indices);
    const onnx_tensor *y = frl_onnx_is_settled(indices) ? take_known(x, axis, indices) : NULL;
    if (y) return frl_onnx_reshape(y, shape);
    if (frl_onnx_is_batched(x) && frl_onnx_is_batched(indices)) {
        indices = frl_onnx_reshape(
            indices, ONNX_SHAPE(frl_onnx_product(reader, &indices->shape, 0, indices->shape.rank)));
        indices = frl_onnx_extend_rank(frl_onnx_pad_rank(indices, axis + 1), x->shape.rank);
        return frl_onnx_reshape(frl_onnx_pick(x, axis, indices), shape);
    }
    const onnx_tensor *valid = NULL;
    indices = wrap(&valid, indices, x->shape.sizes[axis]);
    valid = frl_onnx_extend_rank(valid, shape.rank - axis);
    return spoil_unless(look_up(x, axis, indices), valid);
}
