#include "layer/mask.h"

#include "op/lookup.h"

typedef struct {
    int64_t vocabulary; // First, where the data can settle it.
    int64_t units;
    bool mask_zero, fill_padding;
    frl_initializer initializer;
} embedding_config;

typedef struct {
    int64_t length;
    frl_initializer initializer;
} position_config;

static const frl_field embedding_fields[] = {
    {FRL_FIELD(embedding_config, vocabulary), FRL_POSITIVE, FRL_AUTO,
     "How many different indices there are, counting from 0; `auto` takes it from the data."},
    {FRL_FIELD(embedding_config, units), FRL_POSITIVE, NULL, "Width of each vector."},
    {FRL_FIELD(embedding_config, mask_zero), FRL_BOOLEAN, "false",
     "Whether the index 0 marks padding."},
    {FRL_FIELD(embedding_config, fill_padding), FRL_BOOLEAN, "false",
     "Whether padding is looked up too, as in Keras, rather than giving zeros. That shows only "
     "after a `remask`."},
    {FRL_FIELD(embedding_config, initializer), FRL_INITIALIZER, "random_uniform",
     "How the vectors start. `random_uniform` is within 0.05 of zero; PyTorch's are "
     "`standard_normal`."},
    {0},
};

static const frl_field position_fields[] = {
    {FRL_FIELD(position_config, length), FRL_POSITIVE, NULL,
     "The most steps that a sequence may have, padding included."},
    {FRL_FIELD(position_config, initializer), FRL_INITIALIZER, "random_uniform",
     "How the vectors start."},
    {0},
};

static frl_value build_embedding(frl_site *site, const void *config, const frl_value *inputs) {
    const embedding_config *embedding = config;
    frl_graph *graph = site->graph;
    frl_value indices = inputs[0];
    int rank = frl_shape_of(graph, indices).rank;
    site->reading.index_limit = embedding->vocabulary;
    if (embedding->mask_zero && rank < FERRULE_MAX_RANK) {
        ferrule_shape column = {rank + 1};
        column.sizes[rank] = 1;
        frl_value nonzero =
            frl_apply(graph, &frl_op_differs, FRL_OPERANDS(frl_reshape(graph, indices, column)),
                      &(frl_differs_attributes){0, site->dtype});
        site->mask = frl_mask_both(site, nonzero, site->mask, indices);
    }
    frl_value table =
        frl_weight(site, "weight", FERRULE_SHAPE(embedding->vocabulary, embedding->units),
                   embedding->initializer);
    frl_value mask = site->mask && !embedding->fill_padding
                         ? frl_mask_widen(site, site->mask, indices, rank)
                         : FRL_NONE;
    return frl_apply(graph, &frl_op_gather, FRL_OPERANDS(table, indices, mask),
                     &(frl_gather_attributes){false});
}

static frl_value build_positions(frl_site *site, const void *config, const frl_value *inputs) {
    const position_config *positions = config;
    frl_graph *graph = site->graph;
    frl_value x = inputs[0];
    if (!frl_expect_sequence(site, x, 3, 3)) return FRL_NONE;
    frl_refuse_stepping(site, x, "it counts positions from the start of each call");
    frl_value table =
        frl_weight(site, "weight", FERRULE_SHAPE(positions->length, frl_channels(site, x)),
                   positions->initializer);
    frl_step_map ranks = frl_map_steps(graph, frl_mask_widen(site, site->mask, x, 2),
                                       &(frl_steps_attributes){FRL_STEPS_RANKS});
    return frl_add(graph, x,
                   frl_apply(graph, &frl_op_gather, FRL_OPERANDS(table, ranks.map),
                             &(frl_gather_attributes){true}));
}

const frl_layer_type frl_layer_embedding = {
    .name = "embedding",
    .summary = "Replaces each whole number of one of the model's inputs by that row of `weight` "
               "[vocabulary, units], which adds an axis. Padding gives zeros.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(embedding_config),
    .fields = embedding_fields,
    .build = build_embedding,
    .index_inputs = FRL_OPERAND(0),
};

const frl_layer_type frl_layer_position_embedding = {
    .name = "position_embedding",
    .summary =
        "Adds row k of `weight` [length, channels] to real step number k of [time, channels].",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(position_config),
    .fields = position_fields,
    .build = build_positions,
};
