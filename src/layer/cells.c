#include "layer/cells.h"

bool frl_expect_positions(frl_site *site, frl_value x, int axes) {
    ferrule_shape shape = frl_shape_of(site->graph, x);
    if (!site->graph->status) site->graph->status = frl_check_positions(&shape, axes);
    return !site->graph->status;
}

static frl_value is_reached(frl_site *site, frl_value counts) {
    return frl_apply(site->graph, &frl_op_differs, FRL_OPERANDS(counts),
                     &(frl_differs_attributes){0, site->dtype});
}

frl_value frl_move_cells_mask(frl_site *site, frl_value x, frl_cell_mover *move, const void *user) {
    frl_graph *graph = site->graph;
    if (frl_mask_rank(site, site->mask) < 2) return x;
    int rank = frl_shape_of(graph, x).rank - 1;
    frl_value cells = frl_insert_axis(graph, frl_mask_widen(site, site->mask, x, rank), rank);
    x = frl_select(graph, x, site->mask, 0);
    site->mask = frl_select(graph, is_reached(site, move(site, user, cells)),
                            is_reached(site, move(site, user, frl_fill(graph, cells, 1))), 1);
    return x;
}

frl_value frl_keep_mask_within(frl_site *site, frl_value x, int axes) {
    site->has_own_steps |= axes < 2;
    if (frl_mask_rank(site, site->mask) <= axes) return x;
    x = frl_select(site->graph, x, site->mask, 0);
    site->mask = axes > 1 ? frl_mask_narrow(site, site->mask, axes) : FRL_NONE;
    return x;
}

static frl_steps_attributes resizing(frl_steps_kind kind, int64_t before, int64_t after) {
    return (frl_steps_attributes){kind, .window = {1, false, {1}, {1}, {1}, {before}, {after}}};
}

frl_value frl_gather_real_steps(frl_site *site, frl_value x) {
    frl_steps_attributes together = resizing(FRL_STEPS_PADDED, 0, 0);
    frl_step_map steps = frl_map_steps(site->graph, site->mask, &together);
    site->mask = steps.mask;
    return frl_take_steps(site->graph, x, steps);
}

frl_value frl_resized_steps(frl_site *site, frl_value mask, int64_t before, int64_t after) {
    frl_steps_attributes resized = resizing(FRL_STEPS_WINDOWS, before, after);
    return frl_map_steps(site->graph, mask, &resized).mask;
}
