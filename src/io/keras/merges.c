// The layers that combine several inputs.
#include "io/keras/call.h"

#include "base/number.h"

typedef struct {
    frl_flow flows[FRL_MOST_LAYER_INPUTS];
    int masked;       // How many of the inputs have a mask.
    bool is_one_mask; // All of those have the same.
    frl_keras_mask mask;
} operands;

// In one layout, which is Keras's unless all are turned.
static void line_up(operands *out, frl_keras_call *call) {
    bool is_turned = true;
    uint64_t origins = 0;
    *out = (operands){.is_one_mask = true};
    for (const frl_keras_value *x = call->in; x < call->in + call->count; x++) {
        is_turned &= x->flow.is_turned && x->flow.shape.rank == call->in->flow.shape.rank;
        origins |= x->mask.origins;
        if (!x->mask.exists) continue;
        if (out->masked++) out->is_one_mask &= x->mask.source.entry == out->mask.source.entry;
        out->mask = x->mask;
    }
    out->mask.origins = origins;
    for (int i = 0; i < call->count; i++)
        out->flows[i] = call->in[i].flow = frl_turn(call->to, call->in[i].flow, is_turned);
}

// Our layers zero the padding unless all their inputs carry one mask.
static void settle_masks(operands *all, frl_keras_call *call) {
    bool is_shared = all->masked == call->count && all->is_one_mask;
    for (int i = 0; i < call->count; i++) is_shared &= all->flows[i].is_masked;
    for (int i = 0; i < call->count && !is_shared; i++)
        all->flows[i] = frl_unmask(call->to, all->flows[i]);
}

// A position is real if it is in any input, so everywhere if one has no mask.
static frl_flow unite_masks(operands *all, frl_keras_call *call, frl_flow y) {
    call->out->mask = all->mask;
    call->out->mask.exists = all->masked == call->count;
    if (!call->out->mask.exists || all->is_one_mask) return y;
    for (int i = 0; i < call->count; i++) all->flows[i] = call->in[i].mask.source;
    return call->out->mask.source = frl_remask(call->to, y, all->flows, call->count);
}

// Keras gives an input with fewer axes more, right after the batch.
static void match_ranks(operands *all, frl_keras_call *call) {
    int rank = 0;
    for (int i = 0; i < call->count; i++) rank = (int)frl_max(rank, all->flows[i].shape.rank);
    for (frl_flow *x = all->flows; x < all->flows + call->count; x++) {
        if (x->shape.rank == rank) continue;
        json_t *shape = json_array();
        for (int axis = x->shape.rank - rank + 1; axis < x->shape.rank; axis++)
            frl_json_append(&shape, json_integer(axis < 1 ? 1 : x->shape.sizes[axis]));
        *x = frl_adapt_by(call->to, "reshape", frl_unmask(call->to, *x), "shape", shape);
    }
}

static frl_flow join(operands *all, frl_keras_call *call) {
    match_ranks(all, call);
    return unite_masks(
        all, call, frl_translate_join(call->to, call->rule->type, all->flows, call->count, NULL));
}

static frl_flow merge(frl_keras_call *call) {
    operands all;
    line_up(&all, call);
    settle_masks(&all, call);
    return join(&all, call);
}

static frl_flow extreme(frl_keras_call *call) {
    for (int i = 0; i < call->count; i++)
        if (call->in[i].mask.exists && call->keras->source.major > 2)
            frl_lack(call->to, "%s with a mask", call->class_name);
    return merge(call);
}

// In Keras 3, padding is a factor of 1, and gives 0 where all the inputs have it.
static frl_flow multiply(frl_keras_call *call) {
    frl_translation *to = call->to;
    operands all;
    line_up(&all, call);
    if (!all.masked || call->keras->source.major == 2) return merge(call);
    if (!frl_keras_is_from(&call->keras->source, 3, 6))
        frl_lack(to, "Multiply with a mask, in Keras 3 before 3.6");
    for (int i = 0; i < call->count; i++) {
        if (!call->in[i].mask.exists) continue;
        frl_flow x = frl_keras_masked(to, &call->in[i]);
        x.is_masked = false; // So that the program sees it.
        all.flows[i] = frl_translate_program(to, "ones_for_padding", &x, 1,
                                             "x = input()\nm = mask(x)\nn = number(value=1)\n"
                                             "y = select(m, x, n)\nset_mask()\noutput(y)\n");
    }
    call->out->flow = join(&all, call);
    if (!call->out->mask.exists) return call->out->flow;
    return frl_adapt(to, "mask", frl_keras_masked(to, call->out));
}

static frl_flow concatenate(frl_keras_call *call) {
    frl_translation *to = call->to;
    operands all;
    line_up(&all, call);
    int64_t given = frl_integer_or(frl_keras_take(call, "axis"), -1);
    int axis = frl_flow_axis(all.flows, given) - all.flows->shape.rank;
    if (!frl_flow_axis(all.flows, given))
        frl_refuse(to, "its axis %lld is not one of its input's", (long long)given);
    bool joins_masks = all.masked && axis != -1;
    for (int i = 0; i < call->count && joins_masks; i++)
        all.flows[i] = frl_keras_masked(to, &call->in[i]);
    if (!joins_masks) settle_masks(&all, call);
    frl_flow y = call->count == 1
                     ? frl_translate(to, "activation", all.flows[0], "activation=identity")
                     : frl_translate_join(to, "concat", all.flows, call->count, "axis=%d", axis);
    if (joins_masks) {
        y.is_masked = true;
        call->out->mask = (frl_keras_mask){true, y, all.mask.origins};
        return y;
    }
    if (call->keras->source.major > 2) return unite_masks(&all, call, y);
    // In Keras 2, a position is real only if it is in all of them.
    if (!all.is_one_mask) frl_lack(to, "Concatenate of different masks, in Keras 2");
    call->out->mask = all.mask;
    return y;
}

// The line that makes an operand [batch, rows, columns], with the summed axis where it is wanted.
static const char *as_matrices(const frl_flow *x, int axis, bool is_left) {
    if (x->shape.rank == 2)
        return is_left ? "reshape(x, shape=[0, 1, -1])" : "reshape(x, shape=[0, -1, 1])";
    return (axis == 2) == is_left ? "identity(x)" : "transpose(x, order=[0, 2, 1])";
}

static frl_flow dot(frl_keras_call *call) {
    frl_translation *to = call->to;
    json_t *given = frl_keras_take(call, "axes");
    bool normalizes = frl_flag_or(frl_keras_take(call, "normalize"), false);
    frl_flow x[2];
    int axes[2];
    for (size_t i = 0; i < 2; i++) {
        x[i] = frl_turn(to, call->in[i].flow, false);
        axes[i] = frl_flow_axis(
            &x[i], frl_integer_or(json_is_array(given) ? json_array_get(given, i) : given, 0));
        if (x[i].shape.rank > 3) frl_lack(to, "Dot of more than two axes");
        if (!axes[i] || call->count != 2)
            frl_refuse(to, "it needs two inputs, and an axis of each");
        if (normalizes)
            x[i] = frl_translate(to, "l2_normalize", x[i], "axes=%d, epsilon=%g", axes[i],
                                 call->keras->source.major == 2 ? 1e-6 : 1e-7);
    }
    if (x[0].shape.rank == 2 && x[1].shape.rank == 2)
        return frl_translate_join(to, "dot", x, 2, NULL);
    return frl_translate_program(
        to, "dot", x, 2,
        "x = input(index=0)\na = %s\nx = input(index=1)\nb = %s\np = matmul(a, b)\n"
        "y = %s\noutput(y)\n",
        as_matrices(&x[0], axes[0], true), as_matrices(&x[1], axes[1], false),
        x[0].shape.rank == 2   ? "sum(p, axes=1)"
        : x[1].shape.rank == 2 ? "sum(p, axes=2)"
                               : "identity(p)");
}

const frl_keras_rule frl_keras_merge_rules[] = {
    {"Add", merge, "add", NULL, FRL_HANDLES_MASK},
    {"Subtract", merge, "subtract", NULL, FRL_HANDLES_MASK},
    {"Average", merge, "average", NULL, FRL_HANDLES_MASK},
    {"Multiply", multiply, "multiply", NULL, FRL_HANDLES_MASK},
    {"Maximum", extreme, "maximum", NULL, FRL_HANDLES_MASK},
    {"Minimum", extreme, "minimum", NULL, FRL_HANDLES_MASK},
    {"Concatenate", concatenate, NULL, NULL, FRL_HANDLES_MASK},
    {"Dot", dot},
    {0},
};
