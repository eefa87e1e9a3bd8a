// Layers that take a part of their input, and `stack`, whose parts `unstack` takes.
#include "layer/axes.h"

typedef struct {
    int64_t from, to;
} subset_config;

typedef struct {
    int64_t part, count;
} unstack_config;

static const frl_field no_fields[] = {{0}};
static const frl_field subset_fields[] = {
    {FRL_FIELD(subset_config, from), FRL_INTEGER(0, FRL_LARGEST_SIZE), NULL,
     "The first channel, counting from 0."},
    {FRL_FIELD(subset_config, to), FRL_INTEGER(0, FRL_LARGEST_SIZE), NULL,
     "The last, which is included."},
    {0},
};
static const frl_field unstack_fields[] = {
    {FRL_FIELD(unstack_config, part), FRL_INTEGER(0, FRL_LARGEST_SIZE), NULL,
     "Which to take, counting from 0."},
    {FRL_FIELD(unstack_config, count), FRL_POSITIVE, "2", "How many equal parts the batch has."},
    {0},
};

static frl_value build_subset(frl_site *site, const void *config, const frl_value *inputs) {
    const subset_config *subset = config;
    int64_t channels = frl_channels(site, inputs[0]);
    if (subset->from > subset->to || subset->to >= channels)
        return frl_graph_fail(site->graph, FERRULE_E_SHAPE,
                              "it takes channels %lld to %lld, but its input has 0 to %lld",
                              (long long)subset->from, (long long)subset->to,
                              (long long)(channels - 1));
    return frl_slice(site->graph, inputs[0], frl_shape_of(site->graph, inputs[0]).rank - 1,
                     subset->from, subset->to + 1);
}

// Whether the inputs are sequences whose lengths may differ.
static bool are_ragged(const frl_site *site, const frl_value *inputs) {
    ferrule_shape first = frl_shape_of(site->graph, inputs[0]);
    for (int i = 0; i < site->input_count && first.rank > 2; i++) {
        ferrule_shape shape = frl_shape_of(site->graph, inputs[i]);
        if (shape.rank > 2 && (shape.sizes[1] == FERRULE_FREE ||
                               (shape.rank == 3 && shape.sizes[1] != first.sizes[1])))
            return true;
    }
    return false;
}

static void pad_to_longest(frl_site *site, frl_value *parts, frl_value *masks) {
    frl_graph *graph = site->graph;
    frl_steps_attributes extended = {FRL_STEPS_EXTENDED};
    frl_value longest = FRL_NONE;
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < site->input_count; i++) {
            frl_value steps = frl_mask_widen(site, frl_mask_narrow(site, masks[i], 2), parts[i], 2);
            longest = frl_apply(graph, &frl_op_step_map, FRL_OPERANDS(steps, longest), &extended);
            if (pass == 0 || !longest) continue; // The first pass only finds the length.
            frl_step_map map = {longest, longest + 1};
            parts[i] = frl_take_steps(graph, parts[i], map);
            masks[i] =
                frl_mask_rank(site, masks[i]) > 2 ? frl_take_steps(graph, masks[i], map) : map.mask;
        }
    }
}

static frl_value build_stack(frl_site *site, const void *config, const frl_value *inputs) {
    (void)config;
    frl_value parts[FRL_MOST_LAYER_INPUTS] = {0}, masks[FRL_MOST_LAYER_INPUTS] = {0};
    for (int i = 0; i < site->input_count; i++) {
        parts[i] = inputs[i];
        masks[i] = site->sources[i].mask;
        frl_refuse_stepping(site, inputs[i], "a state belongs to one row of the batch");
    }
    site->has_own_steps = true;
    if (are_ragged(site, inputs)) pad_to_longest(site, parts, masks);
    frl_value whole = frl_concat(site->graph, parts, site->input_count, 0);
    int rank = 0;
    for (int i = 0; i < site->input_count; i++)
        rank = (int)frl_max(rank, frl_mask_rank(site, masks[i]));
    if (!whole || rank == 0) return whole;
    for (int i = 0; i < site->input_count; i++)
        masks[i] = frl_mask_widen(site, masks[i], parts[i], rank);
    site->mask = frl_concat(site->graph, masks, site->input_count, 0);
    return whole;
}

static frl_value take_part(frl_graph *graph, const unstack_config *unstack, frl_value x) {
    frl_value parts = frl_split_axis(graph, x, 0, unstack->count, FERRULE_FREE);
    return frl_merge_axes(graph, frl_slice(graph, parts, 0, unstack->part, unstack->part + 1), 0);
}

static frl_value build_unstack(frl_site *site, const void *config, const frl_value *inputs) {
    const unstack_config *unstack = config;
    if (unstack->part >= unstack->count)
        return frl_graph_fail(site->graph, FERRULE_E_OPTION, "'part' must be below 'count', %lld",
                              (long long)unstack->count);
    frl_refuse_stepping(site, inputs[0], "a state belongs to one row of the batch");
    if (site->mask) site->mask = take_part(site->graph, unstack, site->mask);
    return take_part(site->graph, unstack, inputs[0]);
}

// clang-format off
FRL_DEFINE_LAYER(subset, subset_config, subset_fields, build_subset, 0, "A range of the channels.");
FRL_DEFINE_LAYER(unstack, unstack_config, unstack_fields, build_unstack, 0,
    "One of the equal parts of the batch, as `stack` put them together.");
// clang-format on

const frl_layer_type frl_layer_stack = {
    .name = "stack",
    .summary = "Puts its inputs' batches end to end, so that the layers after it serve them all. "
               "Shorter sequences are padded, and masked.",
    .least_inputs = 2,
    .most_inputs = FRL_MOST_LAYER_INPUTS,
    .fields = no_fields,
    .build = build_stack,
};
