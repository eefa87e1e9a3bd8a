// Layers that pick, repeat or reorder steps.
#include "layer/mask.h"

typedef struct {
    int64_t count;
} repeat_config;

static const frl_field no_fields[] = {{0}};
static const frl_field repeat_fields[] = {
    {FRL_FIELD(repeat_config, count), FRL_POSITIVE, NULL, "The number of steps."}, {0}};

static frl_value take(frl_site *site, frl_value x, frl_steps_attributes steps) {
    frl_value mask = frl_mask_widen(site, frl_mask_narrow(site, site->mask, 2), x, 2);
    frl_step_map map = frl_map_steps(site->graph, mask, &steps);
    if (frl_mask_rank(site, site->mask) > 2)
        site->mask = frl_take_steps(site->graph, site->mask, map);
    return frl_take_steps(site->graph, x, map);
}

// A row that has no real step in this piece keeps the one that it had.
static frl_value carry_last(frl_site *site, frl_value last, frl_value mask) {
    frl_graph *graph = site->graph;
    ferrule_shape batched = frl_shape_of(graph, last);
    frl_value before = frl_state_resume(site, "last", frl_shape_example(&batched), FRL_NONE);
    if (mask) {
        frl_value waits = frl_affine(graph, frl_mask_narrow(site, mask, 1), -1, 1);
        last = frl_add(graph, last, frl_select(graph, before, waits, 0));
    }
    frl_state_keep(site, "last", last);
    return last;
}

static frl_value build_last(frl_site *site, const void *config, const frl_value *inputs) {
    (void)config;
    if (!frl_expect_sequence(site, inputs[0], 3, FERRULE_MAX_RANK)) return FRL_NONE;
    frl_value mask = site->mask;
    if (frl_mask_rank(site, mask) > 2)
        frl_refuse_stepping(site, inputs[0], "it keeps no mask of cells");
    frl_value last = take(site, inputs[0], (frl_steps_attributes){FRL_STEPS_LAST, 1});
    site->mask = frl_mask_rank(site, site->mask) > 2 ? frl_merge_axes(site->graph, site->mask, 0)
                                                     : frl_example_mask(site, site->mask);
    last = frl_merge_axes(site->graph, last, 0);
    bool steps = last && frl_is_in_pieces(site, inputs[0]) && site->carries->must_be_exact;
    return steps ? carry_last(site, last, mask) : last;
}

static frl_value build_reverse(frl_site *site, const void *config, const frl_value *inputs) {
    (void)config;
    if (!frl_expect_sequence(site, inputs[0], 3, FERRULE_MAX_RANK)) return FRL_NONE;
    frl_refuse_stepping(site, inputs[0], "it starts from the last step");
    return take(site, inputs[0], (frl_steps_attributes){FRL_STEPS_REVERSED});
}

// `steps` is a size, or 0 for the length of `like`.
static frl_value repeat(frl_site *site, frl_value x, frl_value like, int64_t steps) {
    frl_graph *graph = site->graph;
    ferrule_shape shape = frl_shape_of(graph, x);
    if (shape.rank != 2)
        return frl_graph_fail(graph, FERRULE_E_SHAPE,
                              "needs an input of shape [batch, channels] to repeat, but got %s",
                              frl_shape_text(&shape).chars);
    return frl_add(graph, frl_reshape(graph, x, FERRULE_SHAPE(0, 1, FERRULE_FREE)),
                   frl_constant(site, like, FERRULE_SHAPE(0, steps, 1), 0));
}

static frl_value build_repeat(frl_site *site, const void *config, const frl_value *inputs) {
    site->has_own_steps = true;
    return repeat(site, inputs[0], inputs[0], ((const repeat_config *)config)->count);
}

static frl_value build_duplicate(frl_site *site, const void *config, const frl_value *inputs) {
    (void)config;
    bool is_indices = !frl_dtype_is_real(frl_dtype_of(site->graph, inputs[1]));
    if (!frl_expect_sequence(site, inputs[1], is_indices ? 2 : 3, FERRULE_MAX_RANK))
        return FRL_NONE;
    frl_value steps = frl_mask_narrow(site, site->sources[1].mask, 2);
    site->mask = frl_mask_both(site, site->mask, steps, inputs[1]);
    site->has_own_steps = site->sources[1].has_own_steps;
    site->gathers_steps = site->sources[1].gathers_steps;
    return repeat(site, inputs[0], inputs[1], 0);
}

const frl_layer_type frl_layer_last_step = {
    .name = "last_step",
    .summary = "The last real step of a sequence, or zeros if it has none.",
    .least_inputs = 1,
    .most_inputs = 1,
    .fields = no_fields,
    .build = build_last,
};

const frl_layer_type frl_layer_reverse_sequence = {
    .name = "reverse_sequence",
    .summary = "Reverses the order of the real steps. Padding stays where it is.",
    .least_inputs = 1,
    .most_inputs = 1,
    .fields = no_fields,
    .build = build_reverse,
};

const frl_layer_type frl_layer_repeat_vector = {
    .name = "repeat_vector",
    .summary = "Makes a sequence of which every step is the input.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(repeat_config),
    .fields = repeat_fields,
    .build = build_repeat,
};

const frl_layer_type frl_layer_duplicate_to_sequence = {
    .name = "duplicate_to_sequence",
    .summary = "Repeats its first input for each step of its second, whose mask it takes.",
    .least_inputs = 2,
    .most_inputs = 2,
    .fields = no_fields,
    .build = build_duplicate,
    .shape_inputs = FRL_OPERAND(1),
};
