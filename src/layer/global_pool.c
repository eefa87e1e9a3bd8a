#include "layer/axes.h"

enum { P_NORM = FRL_MAXIMUM + 1 };

typedef struct {
    int mode; // An frl_reduction, or P_NORM.
    double p;
    frl_axis_list axes;
    bool keep_axes;
} global_pool_config;

static const frl_choice modes[] = {
    {"avg", FRL_MEAN},
    {"max", FRL_MAXIMUM},
    {"sum", FRL_SUM},
    {"pnorm", P_NORM},
    {"average", FRL_MEAN},
    {"mean", FRL_MEAN},
    {0},
};

static const frl_field fields[] = {
    {FRL_FIELD(global_pool_config, mode), FRL_CHOICE(modes), "avg", "How positions are combined."},
    {FRL_FIELD(global_pool_config, p), FRL_REAL(1, 100), "2", "The power, for `pnorm`."},
    {FRL_FIELD(global_pool_config, axes), FRL_AXES, FRL_AUTO,
     "The axes to reduce: 1 is the first after the batch, and -1 the channels. `auto` is all the "
     "positions."},
    {FRL_FIELD(global_pool_config, keep_axes), FRL_BOOLEAN, "false",
     "Whether they stay, with size 1."},
    {0},
};

// Brings the chosen axes together after the last of them, in x and its mask, and says where.
static void gather_axes(frl_graph *graph, frl_value *x, frl_value *mask, unsigned axes, int *first,
                        int *end) {
    *first = *end = 0;
    for (int axis = FERRULE_MAX_RANK - 1; axis > 0; axis--) {
        if (!(axes >> axis & 1)) continue;
        if (!*end) *first = *end = axis + 1;
        --*first;
        *x = frl_move_axis(graph, *x, axis, *first);
        if (*mask) *mask = frl_move_axis(graph, *mask, axis, *first);
    }
}

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    const global_pool_config *pool = config;
    frl_graph *graph = site->graph;
    frl_value x = inputs[0];
    ferrule_shape shape = frl_shape_of(graph, x);
    unsigned axes = frl_axes_of(site, x, "axes", &pool->axes, 1, shape.rank - 1);
    if (!axes)
        return frl_graph_fail(graph, FERRULE_E_SHAPE,
                              "needs an input of shape [batch, positions..., channels], but got %s",
                              frl_shape_text(&shape).chars);
    if (graph->status) return FRL_NONE;
    if (axes & 2) frl_refuse_stepping(site, x, "it pools over all the steps");
    int mask_rank = frl_mask_rank(site, site->mask), first = 0, end = 0;
    bool meets_mask = (axes & ((1U << mask_rank) - 1)) != 0;
    frl_value mask = FRL_NONE;
    if (meets_mask) {
        mask = frl_mask_widen(site, site->mask, x,
                              axes >> (shape.rank - 1) ? shape.rank : shape.rank - 1);
        site->mask =
            frl_reduce_axes(graph, FRL_MAXIMUM, site->mask, axes & ((1U << mask_rank) - 1));
    }
    gather_axes(graph, &x, &mask, axes, &first, &end);
    if (pool->mode == P_NORM) x = frl_pth_powers(graph, x, pool->p);
    x = frl_reduce_real(site, pool->mode == P_NORM ? FRL_SUM : (frl_reduction)pool->mode, x, mask,
                        first, end);
    if (pool->mode == P_NORM) x = frl_pth_root(site, x, pool->p, 0);
    for (int axis = 1; axis < shape.rank && pool->keep_axes; axis++)
        if (axes >> axis & 1) x = frl_insert_axis(graph, x, axis);
    for (int axis = mask_rank - 1; axis > 0 && !pool->keep_axes; axis--)
        if (axes >> axis & 1) site->mask = frl_merge_axes(graph, site->mask, axis - 1);
    // A mask's axes that are all gone leave nothing to mask: even an empty example has an output.
    if (meets_mask && (~axes & ((1U << mask_rank) - 2)) == 0) site->mask = FRL_NONE;
    if (frl_shape_of(graph, x).rank == 1) x = frl_insert_axis(graph, x, 1);
    if (frl_mask_rank(site, site->mask) == frl_shape_of(graph, x).rank)
        site->mask = frl_mask_narrow(site, site->mask, frl_mask_rank(site, site->mask) - 1);
    return x;
}

// clang-format off
FRL_DEFINE_LAYER(global_pool, global_pool_config, fields, build, 0,
    "Reduces all real positions in time or space to one value for each channel.");
// clang-format on
