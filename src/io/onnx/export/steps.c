// The ops that move the steps of sequences about, and attention. The file has no input for masks,
// so they come only from layers such as an embedding with `mask_zero`.
#include "io/onnx/export/writer.h"

#include "op/attention.h"
#include "op/mask.h"

#include <float.h>
#include <math.h>

static const char *with(onnx_writer *writer, const char *op, const char *x, int64_t number) {
    return frl_onnx_of_two(writer, op, x, frl_onnx_integer_scalar(writer, number));
}

const char *frl_onnx_real_steps_so_far(onnx_writer *writer, frl_value mask) {
    return with(writer, "CumSum", frl_onnx_cast(writer, frl_onnx_name(writer, mask), ONNX_INT64),
                1);
}

// Of equal values, TopK takes the earlier first.
const char *frl_onnx_real_steps_first(onnx_writer *writer, frl_value mask) {
    const char *marks = frl_onnx_name(writer, mask);
    frl_onnx_of_two(writer, "TopK", marks, frl_onnx_size_of(writer, mask, 1));
    return frl_onnx_another_output(writer);
}

const char *frl_onnx_take_steps(onnx_writer *writer, const char *x, const char *map) {
    x = frl_onnx_of_two(writer, "GatherND", x, frl_onnx_unsqueeze(writer, map, 2, 3));
    frl_onnx_set_integer(writer, "batch_dims", 1);
    return x;
}

// NULL unless the map is that of a mask of ones.
static const frl_steps_attributes *unmasked_steps(const frl_graph *graph, const frl_node *map) {
    const frl_node *mask =
        map && map->op == &frl_op_step_map ? frl_producer(graph, map->inputs[0]) : NULL;
    bool is_whole = mask && mask->op == &frl_op_fill &&
                    ((const frl_fill_attributes *)mask->attributes)->value == 1;
    return is_whole ? (const void *)map->attributes : NULL;
}

bool frl_onnx_skips_map(const frl_graph *graph, const frl_node *node) {
    const frl_steps_attributes *steps =
        node->op == &frl_op_take_steps ? unmasked_steps(graph, frl_producer(graph, node->inputs[1]))
                                       : NULL;
    return steps && (steps->kind == FRL_STEPS_REVERSED ||
                     (steps->kind == FRL_STEPS_LAST && steps->count == 1));
}

static void take_steps(onnx_writer *writer, const frl_node *node) {
    const char *x = frl_onnx_operand(writer, 0);
    if (frl_onnx_skips_map(writer->graph, node)) {
        bool is_last =
            unmasked_steps(writer->graph, frl_producer(writer->graph, node->inputs[1]))->kind ==
            FRL_STEPS_LAST;
        const int64_t bounds[] = {-1, is_last ? INT32_MAX : INT32_MIN, 1, is_last ? 1 : -1};
        const char *inputs[5] = {x};
        for (int i = 0; i < 4; i++) inputs[i + 1] = frl_onnx_integers(writer, &bounds[i], 1);
        frl_onnx_give(writer, frl_onnx_add_node(writer, "Slice", inputs, FRL_COUNT(inputs)));
        return;
    }
    const char *map = frl_onnx_operand(writer, 1);
    const char *is_real = frl_onnx_unsqueeze(writer, with(writer, "Greater", map, -1), 2,
                                             frl_onnx_operand_shape(writer, 0).rank);
    x = frl_onnx_take_steps(writer, x, with(writer, "Max", map, 0));
    frl_onnx_give(writer, frl_onnx_where(writer, is_real, x, frl_onnx_real_scalar(writer, 0)));
}

// Of the sequences of one mask.
typedef struct {
    onnx_writer *writer;
    frl_value mask;
    const char *marks, *length; // As integers: [batch, time] and [batch, 1].
} sequences;

static const char *or_none(onnx_writer *writer, const char *holds, const char *step) {
    return frl_onnx_where(writer, holds, step, frl_onnx_integer_scalar(writer, -1));
}

// The position of real step number `rank`, or -1 if there is no such step.
static const char *find_real(const sequences *all, const char *rank) {
    onnx_writer *writer = all->writer;
    const char *is_early = frl_onnx_of_two(writer, "Less", rank, all->length);
    const char *exists =
        frl_onnx_of_two(writer, "And", is_early, with(writer, "Greater", rank, -1));
    rank = frl_onnx_where(writer, exists, rank, frl_onnx_integer_scalar(writer, 0));
    const char *step = frl_onnx_of_two(writer, "GatherElements",
                                       frl_onnx_real_steps_first(writer, all->mask), rank);
    frl_onnx_set_integer(writer, "axis", 1);
    return or_none(writer, exists, step);
}

// As frl_window_count, for lengths that are at least 0.
static const char *count_windows(onnx_writer *writer, const frl_window *window,
                                 const char *length) {
    int64_t room =
        window->same ? -1 : window->before[0] + window->after[0] - frl_window_reach(window, 0);
    return with(writer, "Div",
                with(writer, "Max", with(writer, "Add", length, room + window->stride[0]), 0),
                window->stride[0]);
}

static const char *padded_steps(const sequences *all, const frl_window *window) {
    onnx_writer *writer = all->writer;
    int64_t reach = frl_window_reach(window, 0);
    const char *before = frl_onnx_integer_scalar(writer, window->before[0]);
    if (window->same) {
        const char *covered =
            with(writer, "Mul", count_windows(writer, window, all->length), window->stride[0]);
        before = frl_onnx_of_two(
            writer, "Sub", with(writer, "Add", covered, reach - window->stride[0]), all->length);
        before = with(writer, "Div", with(writer, "Max", before, 0), 2);
    }
    const char *time = with(writer, "Add", frl_onnx_size_of(writer, all->mask, 1),
                            window->same ? reach - 1 : window->before[0] + window->after[0]);
    return find_real(all, frl_onnx_of_two(writer, "Sub", frl_onnx_count_up(writer, time), before));
}

static const char *window_steps(const sequences *all, const frl_window *window) {
    onnx_writer *writer = all->writer;
    const char *steps = frl_onnx_count_up(
        writer, with(writer, "Max",
                     count_windows(writer, window, frl_onnx_size_of(writer, all->mask, 1)), 1));
    const char *count = count_windows(writer, window, all->length);
    count = frl_onnx_of_two(writer, "Mul", count, with(writer, "Min", all->length, 1));
    return or_none(writer, frl_onnx_of_two(writer, "Less", steps, count), steps);
}

static const char *extended_steps(const sequences *all, frl_value like) {
    onnx_writer *writer = all->writer;
    const char *own = frl_onnx_size_of(writer, all->mask, 1),
               *time = like ? frl_onnx_of_two(writer, "Max", own, frl_onnx_size_of(writer, like, 1))
                            : own;
    const char *sizes[] = {frl_onnx_integers(writer, (int64_t[]){0, 0, 0}, 3), NULL};
    sizes[1] = frl_onnx_of_two(writer, "Sub", time, own);
    const char *is_real = frl_onnx_cast(
        writer, frl_onnx_of_two(writer, "Pad", all->marks, frl_onnx_join_sizes(writer, sizes, 2)),
        ONNX_BOOL);
    return or_none(writer, is_real, frl_onnx_count_up(writer, time));
}

static const char *find_map(const sequences *all, const frl_node *node) {
    onnx_writer *writer = all->writer;
    const frl_steps_attributes *steps = (const void *)node->attributes;
    if (steps->kind == FRL_STEPS_PADDED) return padded_steps(all, &steps->window);
    if (steps->kind == FRL_STEPS_WINDOWS) return window_steps(all, &steps->window);
    if (steps->kind == FRL_STEPS_EXTENDED) return extended_steps(all, node->inputs[1]);
    if (steps->kind == FRL_STEPS_LAST) {
        const char *first = with(writer, "Sub", all->length, steps->count);
        return find_real(
            all, frl_onnx_of_two(
                     writer, "Add", first,
                     frl_onnx_count_up(writer, frl_onnx_integers(writer, &steps->count, 1))));
    }
    const char *so_far = frl_onnx_real_steps_so_far(writer, all->mask);
    if (steps->kind == FRL_STEPS_HELD) return find_real(all, with(writer, "Sub", so_far, 1));
    if (steps->kind == FRL_STEPS_HELD_BACK)
        return find_real(all, frl_onnx_of_two(writer, "Sub", so_far, all->marks));
    const char *step = steps->kind == FRL_STEPS_RANKS
                           ? with(writer, "Sub", so_far, 1)
                           : find_real(all, frl_onnx_of_two(writer, "Sub", all->length, so_far));
    return or_none(writer, frl_onnx_mask_of(writer, all->mask, 2), step);
}

static void step_map(onnx_writer *writer, const frl_node *node) {
    const frl_steps_attributes *unmasked = unmasked_steps(writer->graph, node);
    const char *map = NULL;
    if (unmasked && unmasked->kind == FRL_STEPS_RANKS) {
        map = frl_onnx_count_up(writer, frl_onnx_size_of(writer, node->inputs[0], 1));
        map = frl_onnx_of_two(writer, "Expand", map,
                              frl_onnx_of(writer, "Shape", frl_onnx_operand(writer, 0)));
    } else {
        sequences all = {writer, node->inputs[0],
                         frl_onnx_cast(writer, frl_onnx_operand(writer, 0), ONNX_INT64)};
        all.length = frl_onnx_reduce_axes(writer, "ReduceSum", all.marks, 1, 2, true);
        map = find_map(&all, node);
    }
    writer->values[node->outputs[1]].name = map;
    if (writer->values[node->outputs[0]].readers)
        frl_onnx_give(writer, frl_onnx_cast(writer, with(writer, "Greater", map, -1), ONNX_FLOAT));
}

// [batch, heads, time, size], or for the keys [batch, heads, size, time].
static const char *split_heads(onnx_writer *writer, int operand, int64_t heads) {
    const char *x = frl_onnx_operand(writer, operand);
    x = frl_onnx_of_two(writer, "Reshape", x,
                        frl_onnx_integers(writer, (int64_t[]){0, 0, heads, -1}, 4));
    return frl_onnx_reorder(
        writer, x, operand == FRL_ATTENTION_KEYS ? (int[]){0, 2, 3, 1} : (int[]){0, 2, 1, 3}, 4);
}

// Gives something of shape [batch, time] the axes of the scores.
static const char *as_scores(onnx_writer *writer, const char *x, bool of_keys) {
    return frl_onnx_of_two(writer, "Unsqueeze", x,
                           frl_onnx_integers(writer, (int64_t[]){1, of_keys ? 2 : 3}, 2));
}

// Which number each step has among the real ones, from 1.
static const char *step_numbers(onnx_writer *writer, frl_value x, frl_value mask) {
    if (mask) return frl_onnx_real_steps_so_far(writer, mask);
    return frl_onnx_unsqueeze(
        writer, with(writer, "Add", frl_onnx_count_up(writer, frl_onnx_size_of(writer, x, 1)), 1),
        0, 1);
}

// NULL if every query sees every key.
static const char *find_visible(onnx_writer *writer, const frl_node *node) {
    const frl_value *in = node->inputs;
    const char *visible = NULL;
    if (((const frl_attention_attributes *)node->attributes)->causal) {
        const char *keys = as_scores(
            writer, step_numbers(writer, in[FRL_ATTENTION_KEYS], in[FRL_ATTENTION_KEY_MASK]), true);
        const char *queries =
            step_numbers(writer, in[FRL_ATTENTION_QUERIES], in[FRL_ATTENTION_QUERY_MASK]);
        visible = frl_onnx_of_two(writer, "LessOrEqual", keys, as_scores(writer, queries, false));
    }
    for (int i = FRL_ATTENTION_KEY_MASK; i <= FRL_ATTENTION_QUERY_MASK; i++) {
        if (!in[i]) continue;
        const char *is_real =
            as_scores(writer, frl_onnx_mask_of(writer, in[i], 2), i == FRL_ATTENTION_KEY_MASK);
        visible = visible ? frl_onnx_of_two(writer, "And", visible, is_real) : is_real;
    }
    return visible;
}

static void attention(onnx_writer *writer, const frl_node *node) {
    int64_t heads = ((const frl_attention_attributes *)node->attributes)->heads;
    const char *parts[3], *visible = find_visible(writer, node);
    for (int i = 0; i < 3; i++) parts[i] = split_heads(writer, i, heads);
    double scale = sqrt((double)heads /
                        (double)frl_onnx_operand_shape(writer, FRL_ATTENTION_QUERIES).sizes[2]);
    const char *scores = frl_onnx_of_two(
        writer, "MatMul",
        frl_onnx_of_two(writer, "Mul", parts[0], frl_onnx_real_scalar(writer, scale)), parts[1]);
    if (visible)
        scores = frl_onnx_where(writer, visible, scores, frl_onnx_real_scalar(writer, -FLT_MAX));
    const char *weights = frl_onnx_of(writer, "Softmax", scores);
    if (node->inputs[FRL_ATTENTION_KEY_MASK] || node->inputs[FRL_ATTENTION_QUERY_MASK])
        weights = frl_onnx_where(writer, visible, weights, frl_onnx_real_scalar(writer, 0));
    const char *y =
        frl_onnx_shift_axis(writer, frl_onnx_of_two(writer, "MatMul", weights, parts[2]), 4, 1, 2);
    frl_onnx_give(writer, frl_onnx_of_two(writer, "Reshape", y,
                                          frl_onnx_integers(writer, (int64_t[]){0, 0, -1}, 3)));
}

const onnx_rule frl_onnx_step_rules[] = {
    {&frl_op_step_map, step_map},
    {&frl_op_take_steps, take_steps},
    {&frl_op_attention, attention},
    {0},
};
