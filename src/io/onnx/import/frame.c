// Brings the operands of an op into one layout, moving as little as it can.
#include "io/onnx/import/tensor.h"

// How good a guide a tensor is to the layout of one axis, or with -1 of all.
static int weight_of(const onnx_tensor *x, int axis) {
    int weight = axis < 0 && frl_onnx_is_batched(x) ? 1000 : 0;
    for (const onnx_factor *at = x->factors; at < x->factors + x->factor_count; at++)
        if (axis < 0 || at->axis == axis)
            weight += frl_onnx_is_batch(x, at) ? 1000 : at->place == ONNX_BROADCAST ? 1 : 20;
    return weight;
}

static const onnx_tensor *find_guide(const onnx_tensor *const *operands, int count, int axis) {
    const onnx_tensor *best = operands[0];
    for (int i = 1; i < count; i++)
        if (weight_of(operands[i], axis) > weight_of(best, axis)) best = operands[i];
    return best;
}

static void add_axis(onnx_frame *frame, onnx_reader *reader, onnx_size size, int owner) {
    frl_onnx_shape_append(reader, &frame->shape, size);
    frame->owners[frame->shape.rank - 1] = owner;
}

static void add_factors(onnx_frame *frame, const onnx_tensor *const *operands, int count,
                        int axis) {
    onnx_reader *reader = operands[0]->reader;
    const onnx_tensor *guide = find_guide(operands, count, axis);
    onnx_size size = guide->shape.sizes[axis];
    for (int i = 0; i < count; i++)
        size = frl_onnx_broadcast_size(reader, size, operands[i]->shape.sizes[axis]);
    if (weight_of(guide, axis) == 0 && size != 1) add_axis(frame, reader, size, axis);
    for (const onnx_factor *at = guide->factors; at < guide->factors + guide->factor_count; at++) {
        if (at->axis != axis) continue;
        if (frame->batch_axis < 0 && (frl_onnx_is_batch(guide, at) || at->size == reader->now.rows))
            frame->batch_axis = frame->shape.rank;
        add_axis(frame, reader, at->size, axis);
    }
}

static const onnx_tensor *reshape_to_frame(const onnx_tensor *x, const onnx_frame *frame) {
    onnx_shape shape = frame->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        int owner = frame->owners[axis];
        bool is_alone = (axis == 0 || frame->owners[axis - 1] != owner) &&
                        (axis == shape.rank - 1 || frame->owners[axis + 1] != owner);
        if (is_alone || x->shape.sizes[owner] == 1) shape.sizes[axis] = x->shape.sizes[owner];
    }
    return frl_onnx_reshape(x, shape);
}

static int position_in(const onnx_frame *frame, int axis) {
    for (int i = 0; i < frame->count; i++)
        if (frame->order[i] == axis) return i;
    return -1;
}

static void remove_from_order(onnx_frame *frame, int axis) {
    int kept = 0;
    for (int i = 0; i < frame->count; i++)
        if (frame->order[i] != axis) frame->order[kept++] = frame->order[i];
    frame->count = kept;
}

// The guide's own order, with each axis that it lacks before the first that follows it.
static void choose_order(onnx_frame *frame, const onnx_tensor *guide) {
    for (int place = frl_onnx_is_batched(guide); guide->source && place < guide->source->shape.rank;
         place++) {
        int axis = -1;
        for (int i = 0; i < guide->factor_count; i++)
            if (guide->factors[i].place == place) axis = guide->factors[i].axis;
        if (axis < 0 || (axis != frame->batch_axis && position_in(frame, axis) < 0))
            frame->order[frame->count++] = axis;
    }
    if (!frl_onnx_is_batched(guide)) remove_from_order(frame, -1);
    for (int axis = 0; axis < frame->shape.rank; axis++) {
        if (axis == frame->batch_axis || position_in(frame, axis) >= 0) continue;
        remove_from_order(frame, -1);
        int at = 0;
        while (at < frame->count && frame->order[at] < axis) at++;
        memmove(frame->order + at + 1, frame->order + at,
                sizeof(int) * (size_t)(frame->count++ - at));
        frame->order[at] = axis;
    }
    if (frame->count == 0) frame->order[frame->count++] = -1;
}

onnx_frame frl_onnx_align(const onnx_tensor **operands, int count, unsigned whole) {
    onnx_frame frame = {.batch_axis = -1};
    for (int i = 0; i < count; i++) frame.rank = (int)frl_max(frame.rank, operands[i]->shape.rank);
    for (int i = 0; i < count; i++) {
        operands[i] = frl_onnx_pad_rank(frl_onnx_tie(operands[i]), frame.rank);
        frame.is_batched |= frl_onnx_is_batched(operands[i]);
    }
    for (int axis = 0; axis < frame.rank; axis++) {
        if (whole >> axis & 1) {
            add_axis(&frame, operands[0]->reader, 1, axis);
        } else {
            add_factors(&frame, operands, count, axis);
        }
    }
    frame.is_batched |= frame.batch_axis >= 0;
    for (int i = 0; i < count; i++) operands[i] = reshape_to_frame(operands[i], &frame);
    choose_order(&frame, find_guide(operands, count, -1));
    return frame;
}

static int axis_in_frame(const onnx_frame *frame, int owner) {
    int axis = 0;
    while (axis < frame->shape.rank - 1 && frame->owners[axis] != owner) axis++;
    return axis;
}

void frl_onnx_move_last(onnx_frame *frame, int axis) {
    axis = axis_in_frame(frame, axis);
    remove_from_order(frame, -1);
    remove_from_order(frame, axis);
    frame->order[frame->count++] = axis;
}

int frl_onnx_place_of(const onnx_frame *frame, int axis) {
    return position_in(frame, axis_in_frame(frame, axis)) + frame->is_batched;
}

static bool is_partly_broadcast(const onnx_tensor *x) {
    for (const onnx_factor *at = x->factors + 1; at < x->factors + x->factor_count; at++)
        if (at[-1].axis == at->axis &&
            (at[-1].place == ONNX_BROADCAST) != (at->place == ONNX_BROADCAST))
            return true;
    return false;
}

static onnx_statement *in_order(const onnx_tensor *x, const onnx_frame *frame, bool is_shortened) {
    int groups[ONNX_MOST_FACTORS], first = frame->count;
    for (int i = 0; i < x->factor_count; i++) {
        const onnx_factor *factor = &x->factors[i];
        groups[i] = position_in(frame, factor->axis);
        if (factor->place == ONNX_BROADCAST) continue;
        if (frl_onnx_is_batch(x, factor) != (factor->axis == frame->batch_axis))
            frl_onnx_mixes_examples(x->reader);
        if (groups[i] >= 0) first = (int)frl_min(first, groups[i]);
    }
    if (!is_shortened) return frl_onnx_gather_factors(x, groups, frame->count);
    if (x->source->shape.rank == 0) return x->source;
    for (int i = 0; i < x->factor_count; i++) groups[i] -= first;
    return frl_onnx_gather_factors(x, groups, frame->count - first);
}

onnx_statement *frl_onnx_arrange(const onnx_tensor *x, const onnx_frame *frame, bool in_full) {
    onnx_reader *reader = x->reader;
    x = frl_onnx_lift(x, frame);
    if (is_partly_broadcast(x)) x = frl_onnx_realize(x);
    onnx_statement *arranged = in_order(x, frame, !in_full && !frl_onnx_is_batched(x));
    if (!in_full) return arranged;
    onnx_shape shape = {frame->is_batched, {reader->now.rows}};
    for (int i = 0; i < frame->count; i++) {
        int axis = frame->order[i];
        onnx_size size = axis < 0 ? 1 : x->shape.sizes[axis];
        if (size == 1 && axis >= 0) size = frame->shape.sizes[axis];
        if (frl_onnx_counts_examples(reader, size)) frl_onnx_mixes_examples(reader);
        frl_onnx_shape_append(reader, &shape, size);
    }
    return frl_onnx_spread(arranged, &shape);
}

const onnx_tensor *frl_onnx_view(const onnx_frame *frame, onnx_statement *statement, int type) {
    onnx_reader *reader = statement->reader;
    onnx_tensor y = {reader, type, {frame->rank}, statement, .origin = ""};
    for (int axis = 0; axis < frame->rank; axis++) y.shape.sizes[axis] = 1;
    for (int axis = 0; axis < frame->shape.rank; axis++) {
        onnx_factor factor = {frame->shape.sizes[axis], frame->owners[axis], ONNX_BROADCAST};
        int position = position_in(frame, axis);
        int place = position < 0 ? -1 : position + statement->shape.rank - frame->count;
        if (axis == frame->batch_axis) {
            if (statement->is_batched) factor.place = 0;
        } else if (place >= 0 && statement->shape.sizes[place] != 1) {
            factor = (onnx_factor){statement->shape.sizes[place], factor.axis, place};
        }
        if (factor.size == 1) continue;
        y.shape.sizes[factor.axis] =
            frl_onnx_times(reader, y.shape.sizes[factor.axis], factor.size);
        y.factors[y.factor_count++] = factor;
    }
    return frl_onnx_clone(&y);
}

// What else the graph has put in its first axis, such as time, is merged with the batch.
onnx_statement *frl_onnx_channels_last(onnx_frame *frame, const onnx_tensor *x) {
    onnx_reader *reader = x->reader;
    int rank = x->shape.rank;
    bool has_batch_size = x->shape.sizes[0] == reader->now.batch;
    *frame = frl_onnx_align(&x, 1, ~1U);
    int leading = frame->shape.rank - rank + 1;
    if (reader->now.batch != 0 && frame->batch_axis < 0) {
        if (!has_batch_size || leading != 1) frl_onnx_mixes_examples(reader);
        frame->batch_axis = 0;
    }
    frame->is_batched = true;
    frame->count = 0;
    for (int axis = 0; axis < frame->shape.rank; axis++)
        if (axis != frame->batch_axis) frame->order[frame->count++] = axis;
    frl_onnx_move_last(frame, 1);
    onnx_statement *arranged = frl_onnx_arrange(x, frame, true);
    int merged = arranged->shape.rank - rank + 1;
    onnx_shape shape = ONNX_SHAPE(frl_onnx_product(reader, &arranged->shape, 0, merged));
    for (int axis = merged; axis < arranged->shape.rank; axis++)
        shape.sizes[shape.rank++] = arranged->shape.sizes[axis];
    return frl_onnx_regroup(arranged, &shape);
}

const onnx_tensor *frl_onnx_channels_first(const onnx_frame *frame, onnx_statement *statement,
                                           int type) {
    onnx_shape shape = ONNX_SHAPE(statement->reader->now.rows);
    for (int i = 0; i < frame->count - frame->rank + 1; i++)
        shape.sizes[shape.rank++] = frame->shape.sizes[frame->order[i]];
    for (int axis = 1; axis < statement->shape.rank; axis++)
        shape.sizes[shape.rank++] = statement->shape.sizes[axis];
    return frl_onnx_view(frame, frl_onnx_regroup(statement, &shape), type);
}
