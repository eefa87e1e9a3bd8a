#include "layer/mask.h"

#include <float.h>

frl_value frl_mask_widen(frl_site *site, frl_value mask, frl_value like, int rank) {
    if (mask && frl_mask_rank(site, mask) == rank) return mask;
    return frl_select(site->graph, frl_constant(site, like, (ferrule_shape){rank}, 1), mask, 0);
}

frl_value frl_mask_narrow(frl_site *site, frl_value mask, int rank) {
    int own = frl_mask_rank(site, mask);
    return own > rank ? frl_reduce(site->graph, FRL_MAXIMUM, mask, rank, own) : mask;
}

frl_value frl_step_mask(frl_site *site, frl_value mask, frl_value x) {
    return mask ? frl_mask_widen(site, frl_mask_narrow(site, mask, 2), x, 2) : FRL_NONE;
}

frl_value frl_mask_both(frl_site *site, frl_value a, frl_value b, frl_value like) {
    if (!a || !b || a == b) return a ? a : b;
    int rank = (int)frl_max(frl_mask_rank(site, a), frl_mask_rank(site, b));
    return frl_select(site->graph, frl_mask_widen(site, a, like, rank), b, 0);
}

// Whether the input has one position along an axis where another input has more.
static bool is_repeated(const frl_site *site, const frl_value *inputs, int input, int rank) {
    for (int axis = 1; axis < rank; axis++)
        for (int i = 0; i < site->input_count; i++)
            if (frl_shape_of(site->graph, inputs[input]).sizes[axis] == 1 &&
                frl_shape_of(site->graph, inputs[i]).sizes[axis] != 1)
                return true;
    return false;
}

void frl_merge_masks(frl_value *cleared, frl_site *site, const frl_value *inputs) {
    frl_graph *graph = site->graph;
    int rank = 0;
    bool all_same = true;
    site->has_own_steps = false;
    for (int i = 0; i < site->input_count; i++) {
        site->has_own_steps |= site->sources[i].has_own_steps && !is_repeated(site, inputs, i, 2);
        rank = (int)frl_max(rank, frl_mask_rank(site, site->sources[i].mask));
        all_same &= site->sources[i].mask == site->mask;
    }
    for (int i = 0; i < site->input_count; i++)
        cleared[i] = all_same ? inputs[i] : frl_select(graph, inputs[i], site->sources[i].mask, 0);
    if (all_same) return;
    // An input that is repeated to match has no say in which positions there are.
    site->mask = FRL_NONE;
    for (int i = 0; i < site->input_count; i++)
        if (!site->sources[i].mask && !is_repeated(site, inputs, i, rank)) return;
    for (int i = 0; i < site->input_count; i++) {
        if (is_repeated(site, inputs, i, rank)) continue;
        frl_value mask = frl_mask_widen(site, site->sources[i].mask, inputs[i], rank);
        site->mask =
            site->mask ? frl_select(graph, site->mask, frl_affine(graph, mask, -1, 1), 1) : mask;
    }
}

frl_value frl_reduce_real(frl_site *site, frl_reduction reduction, frl_value x, frl_value mask,
                          int first, int end) {
    frl_graph *graph = site->graph;
    if (!mask) return frl_reduce(graph, reduction, x, first, end);
    mask = frl_mask_widen(site, mask, x, (int)frl_max(end, frl_mask_rank(site, mask)));
    if (reduction == FRL_MAXIMUM) {
        frl_value cleared = frl_select(graph, x, mask, frl_lowest(site));
        return frl_select(graph, frl_reduce(graph, reduction, cleared, first, end),
                          frl_reduce(graph, reduction, mask, first, end), 0);
    }
    frl_value sum = frl_reduce(graph, FRL_SUM, frl_select(graph, x, mask, 0), first, end);
    if (reduction == FRL_SUM) return sum;
    frl_value count = frl_reduce(graph, FRL_SUM, mask, first, end);
    for (int axis = frl_mask_rank(site, count); axis < frl_shape_of(graph, sum).rank; axis++)
        count = frl_insert_axis(graph, count, axis);
    return frl_binary(graph, FRL_RATIO, sum, count);
}

frl_value frl_draws_by_rank(frl_site *site, frl_value draws) {
    if (frl_mask_rank(site, site->mask) != 2) return draws;
    return frl_take_steps(
        site->graph, draws,
        frl_map_steps(site->graph, site->mask, &(frl_steps_attributes){FRL_STEPS_RANKS}));
}

bool frl_expect_sequence(frl_site *site, frl_value x, int least_rank, int most_rank) {
    ferrule_shape shape = frl_shape_of(site->graph, x);
    if (shape.rank < least_rank || shape.rank > most_rank)
        frl_graph_fail(site->graph, FERRULE_E_SHAPE,
                       "needs a sequence of shape [batch, time, %s], but got %s%s",
                       most_rank == 3 ? "channels" : "...", frl_shape_text(&shape).chars,
                       shape.rank == 2 ? "; a recurrent layer before it needs return_sequences=true"
                                       : "");
    return !site->graph->status;
}

double frl_lowest(const frl_site *site) {
    return site->dtype == FERRULE_FLOAT32 ? -FLT_MAX : -DBL_MAX;
}
