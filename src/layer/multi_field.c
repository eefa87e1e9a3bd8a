// The layers of factorisation machines: a vector for each field, and the products of their pairs.
#include "layer/multi_field.h"

#include "layer/mask.h"
#include "op/lookup.h"

typedef struct {
    frl_field_sizes sizes;
    int64_t units;
    bool separate;
    frl_linear_config linear;
} multi_field_config;

static const frl_field fields[] = {
    {FRL_FIELD(multi_field_config, sizes), FRL_INTEGERS(1, FRL_LARGEST_SIZE), FRL_AUTO,
     "How many different indices each field has, or one number for all; `auto` takes them from the "
     "data."},
    {FRL_FIELD(multi_field_config, units), FRL_POSITIVE, NULL, "Width of the output."},
    {FRL_FIELD(multi_field_config, separate), FRL_BOOLEAN, "false",
     "Whether to give each field's row, as [fields, units], instead of their sum."},
    FRL_LINEAR_FIELDS(multi_field_config),
    {0},
};

static const frl_field no_fields[] = {{0}};

// The rows of all the fields, or 0 after failing the graph.
static int64_t count_rows(frl_site *site, const frl_field_sizes *sizes, int64_t count) {
    int64_t rows = 0;
    for (int64_t i = 0; i < count && rows <= INT32_MAX; i++) rows += frl_field_size(sizes, i);
    if (sizes->count != 1 && sizes->count != count)
        frl_graph_fail(site->graph, FERRULE_E_SHAPE,
                       "its input has %lld fields, but 'sizes' has %lld; give one for each",
                       (long long)count, (long long)sizes->count);
    if (rows > INT32_MAX)
        frl_graph_fail(site->graph, FERRULE_E_SHAPE, "its 'sizes' must sum to less than 2^31");
    return site->graph->status ? 0 : rows;
}

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    const multi_field_config *layer = config;
    frl_graph *graph = site->graph;
    int rank = frl_shape_of(graph, inputs[0]).rank;
    int64_t rows = count_rows(site, &layer->sizes, frl_channels(site, inputs[0]));
    if (!rows) return FRL_NONE;
    for (int64_t i = 0; i < layer->sizes.count; i++)
        site->reading.index_limit =
            frl_max(site->reading.index_limit, frl_field_size(&layer->sizes, i));
    frl_value table =
        frl_weight(site, "weight", FERRULE_SHAPE(rows, layer->units), layer->linear.initializer);
    frl_value indices = frl_apply(graph, &frl_op_field_rows, FRL_OPERANDS(table, inputs[0]),
                                  &(frl_field_attributes){layer->sizes.values, layer->sizes.count});
    frl_value mask = site->mask ? frl_mask_widen(site, site->mask, inputs[0], rank) : FRL_NONE;
    frl_value y = frl_apply(graph, &frl_op_gather, FRL_OPERANDS(table, indices, mask),
                            &(frl_gather_attributes){false});
    if (!layer->separate) {
        y = frl_reduce(graph, FRL_SUM, y, rank - 1, rank);
        site->mask = frl_mask_narrow(site, site->mask, rank - 1);
    }
    return frl_finish_linear(site, &layer->linear, y);
}

// The sum over pairs is half of the square of the sum, less the sum of the squares.
static frl_value build_pairs(frl_site *site, const void *config, const frl_value *inputs) {
    (void)config;
    frl_graph *graph = site->graph;
    int rank = frl_shape_of(graph, inputs[0]).rank;
    if (!frl_expect_sequence(site, inputs[0], 3, FERRULE_MAX_RANK)) return FRL_NONE;
    if (rank == 3) frl_refuse_stepping(site, inputs[0], "it pairs each step with every other");
    frl_value x = frl_select(graph, inputs[0], site->mask, 0);
    frl_value sum = frl_reduce(graph, FRL_SUM, x, rank - 2, rank - 1);
    frl_value squares = frl_reduce(graph, FRL_SUM, frl_multiply(graph, x, x), rank - 2, rank - 1);
    frl_value twice = frl_binary(graph, FRL_SUBTRACT, frl_multiply(graph, sum, sum), squares);
    site->mask = frl_mask_narrow(site, site->mask, rank - 2);
    return frl_affine(graph, frl_reduce_keeping(graph, FRL_SUM, twice, rank - 2, rank - 1), 0.5, 0);
}

const frl_layer_type frl_layer_multi_field = {
    .name = "multi_field",
    .summary = "Takes an index for each field from the last axis of one of the model's inputs, "
               "sums those rows of `weight` [sum of sizes, units], and adds `bias`. Each field's "
               "rows follow those of the one before.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(multi_field_config),
    .fields = fields,
    .build = build,
    .index_inputs = FRL_OPERAND(0),
};

const frl_layer_type frl_layer_dot_pairs = {
    .name = "dot_pairs",
    .summary = "Sums the dot products of every pair of rows of [fields, channels], as one channel.",
    .least_inputs = 1,
    .most_inputs = 1,
    .fields = no_fields,
    .build = build_pairs,
};
