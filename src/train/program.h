// A program: all that one step of training runs.
//
// Usually the network's plan goes from the inputs to the updated weights, and no gradient outlives
// its use. Where gradients must be averaged, searched along or shown, that plan gathers them in a
// buffer instead, and a second one applies them. Both ways give the same bits.
#ifndef FRL_TRAIN_PROGRAM_H
#define FRL_TRAIN_PROGRAM_H

#include "train/recipe.h"

typedef struct {
    const frl_feed *feed; // May be NULL, as in frl_build_options.
    frl_occasion occasion;
    bool gathers;           // Even if the settings do not need it.
    bool shows_gradients;   // Their buffer is laid out as the parameters are, frozen ones included.
    bool keeps_activations; // Each layer's output can be read until the next forward pass.
    bool takes_errors;      // The caller gives each output's gradient, and no loss is found.
    bool wants_input_gradients;
    struct frl_group *group; // The ranks whose gradients will be summed, or NULL.
} frl_program_options;

// With `patience`, the weights being trained. The model's own are then the best so far, so that it
// is fit for use whenever it is saved.
#define FRL_LATEST_SLOT "latest"

// A graph of stored values alone.
typedef struct {
    frl_graph graph;
    frl_plan plan;
} frl_routine;

typedef struct {
    const ferrule_model *model;
    const frl_train_settings *settings;
    frl_program_options options;
    frl_recipe recipe;
    frl_network network;
    frl_value forward_end; // The guard of its plan.
    bool sums_within;      // Some layer sums over the ranks.
    frl_routine updating, constraining;
    frl_slots slots; // What the optimizer needs, laid out but with no values.

    // For each tensor, its first element in the buffer of gradients; -1 if it gets no gradient.
    // Those of a sparse table are followed, after all the rest, by a mark for each row.
    int64_t *gradient_starts, *mark_starts;
    int64_t gradient_elements, buffer_elements;

    frl_value *terminal_gradients; // An input's if they are wanted, and an output's error.
    double **balances;             // For each port, the class weights to be found from the data.
    void *dials;
    int64_t dial_count, most_sparse_rows;
} frl_program;

// The program must then stay where it is. Free it even if this fails.
ferrule_status frl_program_build(frl_program *program, const ferrule_model *model,
                                 const frl_train_settings *settings,
                                 const frl_program_options *options);
void frl_program_free(frl_program *program);

static inline bool frl_program_trains(const frl_program *program, int64_t tensor) {
    return program->gradient_starts[tensor] >= 0;
}

// What follows is shared by the files that build a program.

// A tensor's gradient. That of a sparse table is some of its rows, named by `indices`.
typedef struct {
    frl_value whole, indices, mask;
} frl_gradient;

// The value of tensor number `tensor` in a graph, which gets one if it has none.
frl_value frl_program_weights(frl_graph *graph, const frl_program *program, int64_t tensor);

// Adds the ops that bound the gradients, and those that update the weights from them.
void frl_add_updates(frl_graph *graph, const frl_program *program, frl_gradient *gradients);

// Adds the ops that keep the weights within their constraints.
void frl_add_constraints(frl_graph *graph, const frl_program *program);

// The regularisers' part of the loss, or none.
frl_value frl_add_penalty(frl_graph *graph, const frl_program *program);

#endif
