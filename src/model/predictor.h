// The inside of a predictor. predictor.c makes and runs one; the files beside it take its inputs,
// give its outputs, and open its state to the caller.
#ifndef FRL_MODEL_PREDICTOR_H
#define FRL_MODEL_PREDICTOR_H

#include "model/edition.h"
#include "model/state.h"

#include <ferrule/predict.h>

// One of the caller's inputs for the next run.
typedef struct {
    frl_example example; // The first of them, whole. It has no values until the input is set.
    int64_t count;
    bool is_one_step; // It came without its time axis.
    frl_tensor mask;
    const int64_t *lengths, *starts;
} frl_given;

// The room for an input that came as a tensor.
typedef struct {
    void *values;
    int64_t capacity_bytes;
} frl_input_copy;

struct ferrule_predictor {
    const ferrule_model *model;
    frl_weights *weights; // One of these two: the second if it is live.
    frl_edition *edition;
    frl_ports ports; // The model's, with the scaling that goes with those weights.
    void *regions[FRL_MAX_REGIONS];
    frl_packs *packs;            // Or NULL.
    frl_mirrors edition_mirrors; // On a device. Other weights bring their own.
    bool is_timed;
    bool ports_refitted; // As the model was when the predictor was made.

    // Masks cost time, so there is a network without them too. Each is built when it is needed.
    frl_network plain, masked, *network;
    int *mask_ranks; // That the next run needs, for each port.
    bool always_masks;

    bool is_stateful, has_begun;
    frl_states states;

    frl_given *pending;
    frl_input_copy *copies;
    int64_t *positions; // Of a record's columns.
    frl_feed feed;      // Of the caller's data set, if there is one.
    bool trims;

    bool has_outputs, is_one_step, is_packed; // Of the latest run.
};

// Forgets the latest outputs, takes up any newer edition, and refuses a predictor that no longer
// suits its model.
ferrule_status frl_predictor_begin(ferrule_predictor *predictor);

static inline bool frl_predictor_keeps_state(const ferrule_predictor *predictor) {
    return predictor->is_stateful || predictor->plain.carries.rows;
}

// Whether an input takes its steps in pieces of any length.
static inline bool frl_predictor_steps(const ferrule_predictor *predictor, int64_t port) {
    return predictor->is_stateful && predictor->network->terminals[port].is_sequence;
}

// Writes a pending input and its mask into the bound network.
ferrule_status frl_predictor_write_input(const ferrule_predictor *predictor, int64_t port);

// Runs the pending inputs, and copies out the only output.
ferrule_status frl_predictor_run_into(float *output, ferrule_predictor *predictor, size_t count);

// Refuses a `count` that is not the size of the bound network's only output.
ferrule_status frl_predictor_check_room(const ferrule_predictor *predictor, size_t count);

ferrule_status frl_predictor_check_output_type(ferrule_dtype dtype);

// Predicts some of a feed's rows.
ferrule_status frl_predictor_run_rows(ferrule_predictor *predictor, const frl_feed *feed,
                                      const int64_t *rows, int64_t count);

// An output of the latest prediction, padded and in the network's units, by its port's index.
const frl_tensor *frl_predictor_output(const ferrule_predictor *predictor, int64_t port);

// Its mask, or NULL.
const frl_tensor *frl_predictor_output_mask(const ferrule_predictor *predictor, int64_t port);

#endif
