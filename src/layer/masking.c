// The layers that make a mask, move one, and apply one.
#include "layer/mask.h"

#include <float.h>

typedef struct {
    double value;
} mask_value_config;

static const frl_field no_fields[] = {{0}};
static const frl_field value_fields[] = {
    {FRL_FIELD(mask_value_config, value), FRL_REAL(-FLT_MAX, FLT_MAX), "0", "What padding holds."},
    {0}};

static frl_value build_mask(frl_site *site, const void *config, const frl_value *inputs) {
    (void)config;
    return frl_select(site->graph, inputs[0], site->mask, 0);
}

static frl_value build_mask_value(frl_site *site, const void *config, const frl_value *inputs) {
    double value = ((const mask_value_config *)config)->value;
    frl_value differs = frl_apply(site->graph, &frl_op_differs, FRL_OPERANDS(inputs[0]),
                                  &(frl_differs_attributes){value, site->dtype});
    site->reading.has_padding = true;
    site->reading.padding = value;
    site->mask = frl_mask_both(site, differs, site->mask, inputs[0]);
    return frl_select(site->graph, inputs[0], site->mask, 0);
}

static frl_value build_remask(frl_site *site, const void *config, const frl_value *inputs) {
    (void)config;
    frl_value x = inputs[0];
    int rank = 0;
    bool is_all_real = site->input_count == 1;
    for (int i = 1; i < site->input_count; i++) {
        rank = (int)frl_max(rank, frl_mask_rank(site, site->sources[i].mask));
        is_all_real |= !site->sources[i].mask;
    }
    site->mask = FRL_NONE;
    if (rank >= frl_shape_of(site->graph, x).rank)
        return frl_graph_fail(site->graph, FERRULE_E_SHAPE,
                              "a mask has positions that its first input lacks");
    for (int i = 1; i < site->input_count && !is_all_real; i++) {
        frl_value mask = frl_mask_widen(site, site->sources[i].mask, x, rank);
        site->mask = i > 1 ? frl_binary(site->graph, FRL_LARGER, site->mask, mask) : mask;
    }
    frl_select(site->graph, x, site->mask, 0); // It never runs, but checks that the shapes fit.
    return x;
}

const frl_layer_type frl_layer_mask = {
    .name = "mask",
    .summary = "Zeroes the examples, steps or cells that its input's mask marks as padding.",
    .least_inputs = 1,
    .most_inputs = 1,
    .fields = no_fields,
    .build = build_mask,
};

const frl_layer_type frl_layer_mask_value = {
    .name = "mask_value",
    .summary = "Marks as padding, and zeroes, each step whose channels all equal `value`.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(mask_value_config),
    .fields = value_fields,
    .build = build_mask_value,
};

const frl_layer_type frl_layer_remask = {
    .name = "remask",
    .summary = "Its first input, values unchanged, with the mask of the others: a position is real "
               "if it is in any of them. With no others, all of it is real.",
    .least_inputs = 1,
    .most_inputs = FRL_MOST_LAYER_INPUTS,
    .fields = no_fields,
    .build = build_remask,
};
