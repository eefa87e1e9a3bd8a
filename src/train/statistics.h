// The statistics of one step: of its activations, gradients and updates, and the weights it left.
#ifndef FRL_TRAIN_STATISTICS_H
#define FRL_TRAIN_STATISTICS_H

#include "train/digest.h"
#include "train/program.h"

typedef struct {
    frl_digest parameters, gradients, updates;
} frl_tensor_digests;

typedef struct {
    frl_digest activations;
    double dead;
} frl_layer_digest;

typedef struct {
    frl_tensor_digests *tensors;
    frl_layer_digest *layers;
    void *before; // The parameters, and then how far the update moved them.
    int64_t step;
    double loss, seconds; // Those spent in taking them.
    bool is_whole;
} frl_statistics;

// Starts those of a step. Only the first call allocates.
ferrule_status frl_statistics_begin(frl_statistics *statistics, const ferrule_model *model,
                                    int64_t step);
void frl_statistics_free(frl_statistics *statistics, const ferrule_context *context);

// In this order. The program keeps its activations, and gathers its gradients.
void frl_statistics_take_activations(frl_statistics *statistics, const frl_program *program);
void frl_statistics_before_update(frl_statistics *statistics, const frl_program *program,
                                  void *gradients, void *weights);
void frl_statistics_after_update(frl_statistics *statistics, const frl_program *program,
                                 void *weights);

json_t *frl_statistics_to_json(const frl_statistics *statistics, const frl_program *program,
                               const frl_moment *now);

#endif
