#include "layer/axes.h"

typedef struct {
    int64_t axis;
} concat_config;

static const frl_field fields[] = {
    {FRL_FIELD(concat_config, axis), FRL_AXIS, "-1",
     "The axis to join along: 1 is the first after the batch, and -1 the last."},
    {0},
};

// Along an axis of positions, the masks are joined too.
static frl_value join_masks(frl_site *site, const frl_value *inputs, int axis) {
    frl_value masks[FRL_MOST_LAYER_INPUTS];
    int rank = 0;
    for (int i = 0; i < site->input_count; i++)
        rank = (int)frl_max(rank, frl_mask_rank(site, site->sources[i].mask));
    if (rank == 0) return FRL_NONE;
    for (int i = 0; i < site->input_count; i++)
        masks[i] =
            frl_mask_widen(site, site->sources[i].mask, inputs[i], (int)frl_max(rank, axis + 1));
    return frl_concat(site->graph, masks, site->input_count, axis);
}

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    int axis = frl_axis_of(site, inputs[0], "axis", ((const concat_config *)config)->axis);
    if (!axis) return FRL_NONE;
    ferrule_shape shape = frl_shape_of(site->graph, inputs[0]);
    if (axis < shape.rank - 1) {
        for (int i = 0; i < site->input_count && axis == 1; i++)
            frl_refuse_stepping(site, inputs[i], "it puts one sequence after another");
        frl_value whole = frl_concat(site->graph, inputs, site->input_count, axis);
        if (whole) site->mask = join_masks(site, inputs, axis);
        return whole;
    }
    frl_value parts[FRL_MOST_LAYER_INPUTS];
    frl_merge_masks(parts, site, inputs);
    return frl_concat(site->graph, parts, site->input_count, axis);
}

const frl_layer_type frl_layer_concat = {
    .name = "concat",
    .summary = "Joins its inputs along one axis.",
    .least_inputs = 2,
    .most_inputs = FRL_MOST_LAYER_INPUTS,
    .config_size = sizeof(concat_config),
    .fields = fields,
    .build = build,
};
