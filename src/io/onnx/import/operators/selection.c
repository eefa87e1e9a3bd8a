// The operators that join tensors, pad them, or take parts of them.
#include "io/onnx/import/node.h"

static int axis_of(const onnx_node *node, int64_t fallback) {
    return frl_onnx_axis(node, (double)frl_onnx_integer(node, "axis", fallback),
                         node->in[0]->shape.rank);
}

static const onnx_tensor *concat(const onnx_node *node) {
    for (int i = 0; i < node->count; i++)
        if (!node->in[i]) frl_onnx_invalid(node->reader, "its input number %d is missing", i + 1);
    return frl_onnx_concat(node->in, node->count, axis_of(node, 0));
}

static const onnx_tensor *split(const onnx_node *node) {
    onnx_reader *reader = node->reader;
    int axis = axis_of(node, 0), count = node->output_count;
    onnx_size size = node->in[0]->shape.sizes[axis], first = 0;
    onnx_list given = frl_onnx_sizes(node, 1, "split");
    if (given.count) frl_onnx_expect_length(node, "split", given, count);
    onnx_size each = frl_onnx_quotient(reader, frl_onnx_plus(reader, size, count - 1), count);
    for (int i = 0; i < count; i++) {
        onnx_size left = frl_onnx_minus(reader, size, first);
        onnx_size length = given.count ? given.values[i] : i < count - 1 ? each : left;
        if (length < 0 || (frl_onnx_is_known(length) && frl_onnx_is_known(left) &&
                           (length > left || (i == count - 1 && length < left))))
            frl_onnx_invalid(reader, "its parts do not add up to the size of its axis");
        node->out[i] = frl_onnx_slice(node->in[0], axis, first, length, 1);
        first = frl_onnx_plus(reader, first, length);
    }
    return node->out[0];
}

// Counts a bound from the start, and brings it within [lowest, size + lowest]. Where sizes vary it
// is taken to lie within, and data for which it does not is refused.
static onnx_size resolve(onnx_reader *reader, onnx_size bound, onnx_size size, double lowest) {
    if (!frl_onnx_is_known(bound)) {
        if (frl_onnx_at_least(reader, 0, frl_onnx_plus(reader, bound, 1)))
            return frl_onnx_plus(reader, size, bound);
        if (!frl_onnx_at_least(reader, bound, 0))
            frl_onnx_lack(reader, "a bound that varies, and may be negative");
        return frl_onnx_at_least(reader, bound, size) ? frl_onnx_plus(reader, size, lowest) : bound;
    }
    if (fabs(bound) >= ONNX_ENDLESS) return frl_onnx_plus(reader, bound > 0 ? size : 0, lowest);
    if (bound < 0) bound = frl_onnx_plus(reader, size, bound);
    return frl_onnx_is_known(size) ? fmax(lowest, fmin(bound, size + lowest)) : bound;
}

static const onnx_tensor *slice_axis(const onnx_tensor *x, int axis, onnx_size start, onnx_size end,
                                     double step) {
    onnx_reader *reader = x->reader;
    if (step == 0 || !frl_onnx_is_known(step))
        frl_onnx_invalid(reader, "it cannot step by %g", step);
    step = copysign(fmin(fabs(step), ONNX_ENDLESS), step);
    onnx_size size = x->shape.sizes[axis];
    start = resolve(reader, start, size, step < 0 ? -1 : 0);
    end = resolve(reader, end, size, step < 0 ? -1 : 0);
    if (start == -1 && size != 0) start = 0;
    onnx_size span =
        step < 0 ? frl_onnx_minus(reader, start, end) : frl_onnx_minus(reader, end, start);
    onnx_size count =
        frl_onnx_quotient(reader, frl_onnx_plus(reader, span, fabs(step) - 1), fabs(step));
    return frl_onnx_slice(x, axis, start, frl_onnx_is_known(count) ? fmax(count, 0) : count, step);
}

static const onnx_tensor *slice(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    onnx_list starts = frl_onnx_sizes(node, 1, "starts"), ends = frl_onnx_sizes(node, 2, "ends");
    onnx_list axes = frl_onnx_numbers(node, 3, "axes"), steps = frl_onnx_numbers(node, 4, "steps");
    if (!starts.values || !ends.values)
        frl_onnx_invalid(node->reader, "it needs 'starts' and 'ends'");
    frl_onnx_expect_length(node, "ends", ends, starts.count);
    frl_onnx_expect_length(node, "axes", axes, starts.count);
    frl_onnx_expect_length(node, "steps", steps, starts.count);
    for (int i = 0; i < starts.count; i++)
        x = slice_axis(x, frl_onnx_axis(node, axes.values ? axes.values[i] : i, x->shape.rank),
                       starts.values[i], ends.values[i], steps.values ? steps.values[i] : 1);
    return x;
}

// The model's input that the indices come straight from, or NULL. Keras first wraps negative ones
// around, which an embedding refuses instead.
static onnx_statement *find_tokens(const onnx_tensor *indices, double vocabulary) {
    onnx_statement *source = indices->source;
    if (frl_onnx_is_op(source, "select")) {
        onnx_statement *given = source->operands[2];
        if (frl_onnx_without_number(source->operands[0], "less", 0) == given &&
            frl_onnx_without_number(source->operands[1], "add", vocabulary) == given)
            source = given;
    }
    if (!frl_onnx_is_op(source, "integers") ||
        (indices->reader->channels_first && source->shape.rank > 2))
        return NULL;
    return source->operands[0];
}

static const onnx_tensor *embed(const onnx_tensor *table, const onnx_tensor *indices,
                                onnx_statement *tokens) {
    onnx_reader *reader = table->reader;
    double vocabulary = table->shape.sizes[0], units = table->shape.sizes[1];
    onnx_shape shape = tokens->shape;
    frl_onnx_shape_append(reader, &shape, units);
    onnx_tensor *y = frl_onnx_clone(indices);
    y->type = table->type;
    y->source = frl_onnx_layer("embedding", tokens, &shape, "vocabulary=%.0f, units=%.0f",
                               vocabulary, units);
    frl_onnx_bind(y->source, "weight", table);
    tokens->number = tokens->number > 0 ? fmin(tokens->number, vocabulary) : vocabulary;
    if (units > 1)
        y->factors[y->factor_count++] = (onnx_factor){units, y->shape.rank, tokens->shape.rank};
    frl_onnx_shape_append(reader, &y->shape, units);
    return y;
}

static const onnx_tensor *gather(const onnx_node *node) {
    const onnx_tensor *x = node->in[0], *indices = node->in[1];
    int axis = axis_of(node, 0);
    bool is_table = axis == 0 && x->shape.rank == 2 && frl_onnx_is_own_weight(x) &&
                    indices->factor_count < ONNX_MOST_FACTORS;
    onnx_statement *tokens = is_table ? find_tokens(indices, x->shape.sizes[0]) : NULL;
    return tokens ? embed(x, indices, tokens)
                  : frl_onnx_take(indices->source ? frl_onnx_as_weight(x) : x, axis, indices);
}

static const onnx_tensor *gather_elements(const onnx_node *node) {
    const onnx_tensor *x = node->in[0], *indices = node->in[1];
    int axis = axis_of(node, 0);
    if (indices->shape.rank != x->shape.rank || frl_onnx_is_real(indices->type))
        frl_onnx_invalid(node->reader,
                         "its indices must be integers, with as many axes as its data");
    for (int other = 0; other < x->shape.rank; other++)
        if (other != axis && indices->shape.sizes[other] != x->shape.sizes[other])
            x = slice_axis(x, other, 0, indices->shape.sizes[other], 1);
    return frl_onnx_pick(x, axis, indices);
}

static const onnx_tensor *one_hot(const onnx_node *node) {
    double depth = trunc(frl_onnx_number(node, 1, "depth", 0));
    const onnx_tensor *indices = node->in[0],
                      *values = frl_onnx_reshape(frl_onnx_as_fixed(node->in[2]), ONNX_SHAPE(2));
    int rank = indices->shape.rank;
    if (frl_onnx_is_real(indices->type)) indices = frl_onnx_truncate(indices);
    if (node->reader->opset >= 11)
        indices = frl_onnx_select(frl_onnx_with("less", indices, 0),
                                  frl_onnx_with("add", indices, depth), indices);
    const onnx_tensor *is_hot = frl_onnx_combine("equal", frl_onnx_insert_axis(indices, rank),
                                                 frl_onnx_range(node->reader, depth));
    return frl_onnx_move_axis(
        frl_onnx_select(is_hot, frl_onnx_slice(values, 0, 1, 1, 1),
                        frl_onnx_slice(values, 0, 0, 1, 1)),
        rank, frl_onnx_axis(node, (double)frl_onnx_integer(node, "axis", -1), rank + 1));
}

// `count` copies of x, which has size 1 along the axis.
static const onnx_tensor *repeat(const onnx_tensor *x, const onnx_shape *like, int axis,
                                 double count) {
    onnx_shape shape = *like;
    shape.sizes[axis] = count;
    return frl_onnx_expand(x, shape);
}

static const onnx_tensor *surround(const onnx_tensor *x, int axis, const onnx_tensor *before,
                                   const onnx_tensor *after) {
    const onnx_tensor *parts[3] = {before ? before : x};
    int count = 1;
    if (before) parts[count++] = x;
    if (after) parts[count++] = after;
    return frl_onnx_concat(parts, count, axis);
}

const onnx_tensor *frl_onnx_pad(const onnx_tensor *x, int axis, double before, double after,
                                const onnx_tensor *filler) {
    onnx_reader *reader = x->reader;
    if (before < 0 || after < 0)
        x = slice_axis(x, axis, fmax(-before, 0), after < 0 ? after : ONNX_ENDLESS, 1);
    before = fmax(before, 0);
    after = fmax(after, 0);
    if (before + after == 0) return x;
    double number = 0;
    if (!x->source || (filler && !(frl_onnx_is_number(&number, filler) && number == 0))) {
        filler = filler ? frl_onnx_reshape(filler, (onnx_shape){0})
                        : frl_onnx_scalar(reader, x->type, 0);
        return surround(x, axis, before > 0 ? repeat(filler, &x->shape, axis, before) : NULL,
                        after > 0 ? repeat(filler, &x->shape, axis, after) : NULL);
    }
    onnx_frame frame = frl_onnx_align(&x, 1, 1U << axis);
    onnx_statement *operand = frl_onnx_arrange(x, &frame, true);
    int place = frl_onnx_place_of(&frame, axis);
    onnx_shape shape = operand->shape;
    shape.sizes[place] = frl_onnx_plus(reader, shape.sizes[place], before + after);
    return frl_onnx_view(
        &frame,
        frl_onnx_along(frl_onnx_op("pad", operand, &shape, "axis=%d, before=%.0f, after=%.0f",
                                   place, before, after),
                       place),
        x->type);
}

// The cells that go at one end, or NULL for none.
static const onnx_tensor *margin(const onnx_node *node, const onnx_tensor *x, int axis,
                                 double count, bool is_before) {
    onnx_reader *reader = node->reader;
    onnx_size size = x->shape.sizes[axis], last = frl_onnx_minus(reader, size, 1);
    bool wraps = frl_onnx_text_is(node, "mode", "wrap");
    if (count <= 0) return NULL;
    if (frl_onnx_text_is(node, "mode", "edge") && size != 0)
        return repeat(frl_onnx_slice(x, axis, is_before ? 0 : last, 1, 1), &x->shape, axis, count);
    if (frl_onnx_is_known(size) && count >= size + wraps)
        frl_onnx_lack(reader, "more padding than there is to copy");
    if (wraps)
        return frl_onnx_slice(x, axis, is_before ? frl_onnx_minus(reader, size, count) : 0, count,
                              1);
    return frl_onnx_slice(x, axis, is_before ? count : frl_onnx_minus(reader, last, 1), count, -1);
}

static const onnx_tensor *pad(const onnx_node *node) {
    const onnx_tensor *x = node->in[0], *filler = node->in[2];
    onnx_list pads = frl_onnx_numbers(node, 1, "pads"), axes = frl_onnx_numbers(node, 3, "axes");
    int count = axes.values ? axes.count : x->shape.rank;
    if (!pads.values) frl_onnx_invalid(node->reader, "it needs 'pads'");
    frl_onnx_expect_length(node, "pads", pads, 2 * count);
    if (frl_onnx_attribute(node, "value"))
        filler = frl_onnx_scalar(node->reader, ONNX_FLOAT, frl_onnx_real(node, "value", 0));
    bool copies = frl_onnx_attribute(node, "mode") && !frl_onnx_text_is(node, "mode", "constant");
    for (int i = 0; i < count; i++) {
        int axis = frl_onnx_axis(node, axes.values ? axes.values[i] : i, x->shape.rank);
        double before = trunc(pads.values[i]), after = trunc(pads.values[count + i]);
        if (copies && (before < 0 || after < 0))
            frl_onnx_lack(node->reader, "negative pads in a mode that copies");
        x = copies ? surround(x, axis, margin(node, x, axis, before, true),
                              margin(node, x, axis, after, false))
                   : frl_onnx_pad(x, axis, before, after, filler);
    }
    return x;
}

const onnx_operator frl_onnx_index_operators[] = {
    {"Concat", concat, 1, "axis"},
    {"Split", split, 1, "axis split num_outputs"},
    {"Slice", slice, 1, "starts ends axes"},
    {"Gather", gather, 2, "axis"},
    {"GatherElements", gather_elements, 2, "axis"},
    {"OneHot", one_hot, 3, "axis"},
    {"Pad", pad, 1, "pads value mode=constant|reflect|edge|wrap"},
    {0},
};
