#include "layer/mask.h"

#include "op/lookup.h"

typedef struct {
    int64_t users; // First, where the data can settle it.
    int64_t units;
    frl_linear_config linear;
} cdae_config;

static const frl_field fields[] = {
    {FRL_FIELD(cdae_config, users), FRL_POSITIVE, FRL_AUTO,
     "How many users there are, counting from 0; `auto` takes it from the data."},
    {FRL_FIELD(cdae_config, units), FRL_POSITIVE, NULL, "Width of the output."},
    FRL_LINEAR_FIELDS(cdae_config),
    {0},
};

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    const cdae_config *cdae = config;
    frl_graph *graph = site->graph;
    ferrule_shape items = frl_shape_of(graph, inputs[0]), user = frl_shape_of(graph, inputs[1]);
    if (items.rank != 2 || user.rank != 2 || user.sizes[1] != 1)
        return frl_graph_fail(graph, FERRULE_E_SHAPE,
                              "it takes a vector of items and then one user, of shape [1], but its "
                              "inputs have the shapes %s and %s",
                              frl_shape_text(&items).chars, frl_shape_text(&user).chars);
    site->reading.index_limit = cdae->users;
    frl_linear_config bare = {FRL_IDENTITY, false, cdae->linear.initializer};
    frl_value product = frl_dense(site, &bare, cdae->units, inputs[0]);
    frl_value table = frl_weight(site, "user_weight", FERRULE_SHAPE(cdae->users, cdae->units),
                                 cdae->linear.initializer);
    frl_value mask = site->sources[1].mask;
    if (mask) mask = frl_mask_widen(site, mask, inputs[1], 2);
    frl_value own = frl_apply(graph, &frl_op_gather, FRL_OPERANDS(table, inputs[1], mask),
                              &(frl_gather_attributes){false});
    return frl_finish_linear(site, &cdae->linear,
                             frl_add(graph, product, frl_merge_axes(graph, own, 1)));
}

const frl_layer_type frl_layer_cdae = {
    .name = "cdae",
    .summary = "The hidden layer of a collaborative denoising autoencoder. Multiplies a user's "
               "items by `weight` [items, units], and adds `bias` and that user's row of "
               "`user_weight` [users, units]. The user's index is its second input, which must be "
               "one of the model's.",
    .least_inputs = 2,
    .most_inputs = 2,
    .config_size = sizeof(cdae_config),
    .fields = fields,
    .build = build,
    .index_inputs = FRL_OPERAND(1),
};
