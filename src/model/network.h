// A description built as an op graph for one use, and the plan that runs it.
#ifndef FRL_MODEL_NETWORK_H
#define FRL_MODEL_NETWORK_H

#include "data/feed.h"
#include "model/description.h"
#include "plan/plan.h"

typedef struct {
    int32_t entry;
    frl_value value;  // The input, or the prediction, which is zero in its padding.
    frl_value mask;   // Fed with an input; worked out for a prediction.
    bool is_sequence; // Axis 1 is time of any length.
    frl_reading reading;
    frl_objective objective;
} frl_terminal;

typedef struct {
    const frl_description *description;
    frl_graph graph;
    frl_plan plan;
    frl_result *results;     // Of each entry.
    frl_terminal *terminals; // The inputs, then the outputs, as in frl_ports.
    int64_t input_count, terminal_count;
    frl_value clock;
    frl_value loss;       // The sum of the mean losses.
    frl_value inner_loss; // The part of it that is not an output's, but a layer's own.
    frl_objective inner;  // The last such. In training there is one at most.
    frl_value penalty;    // Training's regularisers, which are not a part of it.
    frl_carries carries;
    bool refuses_padding; // As in frl_site, for any of its layers.
} frl_network;

// How sequences arrive: whole, or in pieces with state carried between them. FRL_KEPT is whole, but
// a `stateful` layer keeps its state from batch to batch.
typedef enum { FRL_WHOLE, FRL_TRUNCATED, FRL_STEPPED, FRL_KEPT } frl_pieces;

typedef struct {
    bool training, wants_loss, is_check; // As in frl_site.
    frl_pieces pieces;
    int64_t backward_steps; // As in frl_recurrent_attributes.

    // A feed tells which terminals have masks, and the form of class targets. Without one, targets
    // are indices, and `mask_ranks`, unless NULL, has the axes of each terminal's mask, or 0.
    const frl_feed *feed;
    const int *mask_ranks;

    // What training asks of each entry and of each tensor; either may be NULL.
    const frl_conduct *conducts;
    const frl_weight_noise *weight_noises;
    bool only_pretrains; // No loss is wanted but those that the conducts ask for.

    frl_parameters *declared; // To fill the table, rather than only read it.
} frl_build_options;

// The network must then stay where it is. Free it even if this fails.
ferrule_status frl_network_build(frl_network *network, const frl_description *description,
                                 const frl_parameters *parameters,
                                 const frl_build_options *options);
void frl_network_free(frl_network *network);

// Fuses and plans the graph as it now stands, guarded by the loss.
ferrule_status frl_network_plan(frl_network *network);

// Keeps each prediction and each row's loss, with their masks, and plans.
ferrule_status frl_network_plan_outputs(frl_network *network);

// What a terminal is fed through: an input, a target, or nothing.
static inline frl_value frl_network_fed(const frl_network *network, int64_t terminal) {
    const frl_terminal *at = &network->terminals[terminal];
    return terminal < network->input_count ? at->value : at->objective.target;
}

// The mask that is fed with it, or nothing.
static inline frl_value frl_network_fed_mask(const frl_network *network, int64_t terminal) {
    const frl_terminal *at = &network->terminals[terminal];
    return terminal < network->input_count ? at->mask : at->objective.target_mask;
}

// Gives what a terminal is fed through this shape, and its mask and weights the first axes of it.
void frl_network_set_shape(frl_network *network, int64_t terminal, ferrule_shape shape);

// Sizes what the network is fed its state through. Call it before binding.
void frl_network_resize_states(frl_network *network, int64_t rows);

// Sizes everything for `batch` examples like those of `feed`.
void frl_network_resize(frl_network *network, const frl_feed *feed, int64_t batch);

// As frl_plan_measure and frl_plan_bind; errors say which layer.
ferrule_status frl_network_measure(frl_network *network);
ferrule_status frl_network_bind(frl_network *network, void *const regions[FRL_MAX_REGIONS]);

// Resizes, binds, and writes the source's `rows` into the inputs and targets, and their masks.
// Where the number of steps is free, the padding that every row ends in is left off.
ferrule_status frl_network_load(frl_network *network, void *const regions[FRL_MAX_REGIONS],
                                const frl_feed *feed, const int64_t *rows, int64_t count);

// For a batch whose loss is not finite: runs it again, and fails, naming the first layer at fault.
ferrule_status frl_network_explain_fault(frl_network *network);

// Runs what is loaded as far as its loss, changing nothing, and explains one that is not finite.
ferrule_status frl_network_find_loss(frl_network *network);

void frl_network_set_clock(const frl_network *network, int64_t seed, int64_t step,
                           int64_t first_example);

#endif
