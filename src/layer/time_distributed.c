#include "layer/mask.h"

typedef struct {
    frl_wrapped layer;
} distributed_config;

static const frl_field fields[] = {
    {FRL_FIELD(distributed_config, layer), FRL_LAYER_TYPE, NULL,
     "A layer of one input and no loss. Its options stand beside this one, or with it in an "
     "object."},
    {0},
};

static frl_value split(frl_graph *graph, frl_value rows, frl_value like) {
    return rows ? frl_apply(graph, &frl_op_split_rows, FRL_OPERANDS(rows, like), NULL) : FRL_NONE;
}

static frl_value join(frl_graph *graph, frl_value x) {
    return x ? frl_merge_axes(graph, x, 0) : FRL_NONE;
}

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    const distributed_config *distributed = config;
    const frl_layer_type *type = distributed->layer.type;
    frl_graph *graph = site->graph;
    if (type->head || type->least_inputs > 1 || type->index_inputs)
        return frl_graph_fail(graph, FERRULE_E_OPTION, "'layer' cannot be %s, which %s", type->name,
                              type->least_inputs > 1 ? "takes several inputs"
                                                     : "works on each step as it is; use it alone");
    if (!frl_expect_sequence(site, inputs[0], 3, FERRULE_MAX_RANK)) return FRL_NONE;
    frl_value mask = site->mask;
    if (frl_mask_rank(site, mask) == 1) mask = frl_step_mask(site, mask, inputs[0]);
    frl_result steps = {join(graph, inputs[0]), join(graph, mask)};
    frl_site each = *site;
    each.sources = &steps;
    each.mask = steps.mask;
    each.variant = type->variant;
    each.carries = NULL; // The steps are examples now, and any time within them is whole.
    frl_value y = type->build(&each, frl_wrapped_config(config, sizeof *distributed), &steps.value);
    if (each.mask != steps.mask)
        site->mask =
            each.mask ? split(graph, each.mask, inputs[0]) : frl_mask_narrow(site, mask, 2);
    return split(graph, y, inputs[0]);
}

const frl_layer_type frl_layer_time_distributed = {
    .name = "time_distributed",
    .summary = "Applies one layer to each step of [time, ...], as if the steps were examples.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(distributed_config),
    .fields = fields,
    .build = build,
    .wraps = true,
};
