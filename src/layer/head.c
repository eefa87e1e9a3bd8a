#include "layer/output.h"

#include "layer/mask.h"
#include "op/math.h"

const frl_choice frl_loss_reductions[] = {
    {"mean", FRL_MEAN_OF_POSITIONS},
    {"sum_positions", FRL_SUM_OF_POSITIONS},
    {"sum_over_batch_size", FRL_MEAN_OF_POSITIONS},
    {0},
};

static frl_value feed_first_axes(frl_site *site, ferrule_shape shape, int rank) {
    shape.rank = rank;
    return rank ? frl_fed(site->graph, site->dtype, shape) : FRL_NONE;
}

frl_value frl_head_target(frl_site *site, frl_target_kind kind, ferrule_shape shape) {
    frl_objective *objective = &site->objective;
    objective->kind = kind;
    objective->target_shape = shape;
    if (!site->wants_loss || kind == FRL_TARGET_NONE) return FRL_NONE;
    bool as_indices = kind == FRL_TARGET_CLASSES && !site->target_is_distribution;
    shape.rank -= as_indices;
    objective->target = frl_fed(site->graph, as_indices ? FERRULE_INT32 : site->dtype, shape);
    objective->target_mask = feed_first_axes(site, objective->target_shape, site->target_mask_rank);
    objective->sample_weights = feed_first_axes(site, shape, site->sample_weight_rank);
    return objective->target;
}

frl_value frl_head_mask(frl_site *site, frl_value prediction) {
    return frl_mask_both(site, site->mask, site->objective.target_mask, prediction);
}

static frl_value weigh_samples(frl_graph *graph, frl_value losses, frl_value weights) {
    int rank = frl_shape_of(graph, losses).rank;
    for (int axis = frl_shape_of(graph, weights).rank; axis < rank; axis++)
        weights = frl_insert_axis(graph, weights, axis);
    return frl_multiply(graph, losses, weights);
}

static frl_value reduce_losses(frl_site *site, const frl_objective *objective) {
    int rank = frl_shape_of(site->graph, objective->losses).rank;
    if (!objective->sums_positions)
        return frl_reduce_real(site, FRL_MEAN, objective->losses, objective->counted, 0, rank);
    frl_value sums = frl_select(site->graph, objective->losses, objective->counted, 0);
    if (rank > 1) sums = frl_reduce(site->graph, FRL_SUM, sums, 1, rank);
    return frl_reduce(site->graph, FRL_MEAN, sums, 0, 1);
}

void frl_head_finish(frl_site *site, const frl_weighing *weighing, frl_value prediction,
                     frl_value losses) {
    frl_graph *graph = site->graph;
    frl_objective *objective = &site->objective;
    int rank = frl_shape_of(graph, losses).rank;
    bool mask_is_finer = frl_mask_rank(site, objective->target_mask) > rank;
    if (mask_is_finer || frl_mask_rank(site, objective->sample_weights) > rank)
        frl_graph_fail(graph, FERRULE_E_SHAPE,
                       "its loss takes each %s as a whole, so cannot %s parts of one singly",
                       rank == 1 ? "example" : "position", mask_is_finer ? "mask" : "weigh");
    if (graph->status) return;
    if (objective->sample_weights) losses = weigh_samples(graph, losses, objective->sample_weights);
    frl_value mask = frl_mask_narrow(site, frl_head_mask(site, prediction), rank);
    objective->losses = losses;
    objective->counted = mask ? frl_mask_widen(site, mask, prediction, rank) : FRL_NONE;
    objective->sums_positions = weighing && weighing->reduction == FRL_SUM_OF_POSITIONS;
    objective->weight = weighing ? weighing->loss_weight : 1;
    objective->mean = reduce_losses(site, objective);
    if (objective->weight != 1)
        objective->mean = frl_affine(graph, objective->mean, objective->weight, 0);
}

// At equal logits, the slope of a cross-entropy is negative for the true class alone.
frl_value frl_head_distribution(frl_site *site, frl_value prediction) {
    frl_graph *graph = site->graph;
    frl_value target = site->objective.target;
    if (graph->status || frl_dtype_is_real(frl_dtype_of(graph, target))) return target;
    frl_value zeros = frl_fill(graph, prediction, 0);
    frl_value ones = frl_constant(site, target, (ferrule_shape){0}, 1);
    return frl_greater(
        graph, zeros,
        frl_apply(graph, &frl_op_cross_entropy_gradient, FRL_OPERANDS(zeros, target, ones), NULL));
}
