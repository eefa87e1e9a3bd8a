// A model: a description and all that has been learnt for it.
#ifndef FRL_MODEL_MODEL_H
#define FRL_MODEL_MODEL_H

#include "base/file.h"
#include "model/legacy.h"
#include "model/network.h"
#include "model/slots.h"

#include <ferrule/model.h>

// One set of parameters and statistics. It never changes while it is shared, which is what lets
// predictors read it with no lock.
typedef struct frl_weights {
    atomic_int references;
    unsigned char *values;
    frl_packs packs;     // Made by predictors, and dropped before the values change.
    frl_mirrors mirrors; // Likewise.
    frl_file_image file; // Unless it is empty, the values lie in it and can never change.
} frl_weights;

enum { FRL_MOST_FIGURES = 64 };

typedef struct {
    char name[FRL_STATE_NAME_SIZE];
    double value;
} frl_figure;

// What training needs in order to go on. The model stores it and gives it no meaning.
typedef struct {
    frl_slots slots;
    frl_weights *lender; // If set, the slots' values lie in its file, and must not be written.
    frl_figure figures[FRL_MOST_FIGURES];
    int figure_count;
} frl_training_state;

struct ferrule_model {
    const ferrule_context *context;
    frl_description description;

    // These three are empty while the description leaves a size to the data.
    frl_parameters parameters;
    frl_ports ports;
    frl_weights *weights;

    // Every set of weights that has been published, and the one that live predictors are to use.
    struct frl_edition *editions;
    _Atomic(struct frl_edition *) latest_edition;

    frl_legacy legacy;
    frl_training_state training;
    bool adapted;
    bool ports_refitted; // Adapting changed what an input or an output means.
    bool untouched;      // The weights are still as the seed drew them.
    bool has_trainer;

    // The trainer's, or NULL. A device may have newer weights and slots than those above.
    frl_mirrors *mirrors;
};

// Takes over `*description`, even on failure. Unless that is open, the model gets its parameters
// and ports, but no weights yet.
ferrule_status frl_model_new(ferrule_model **out, frl_description *description);

// The same, after applying the options of ferrule_model_build, and with fresh weights.
ferrule_status frl_model_create(ferrule_model **out, frl_description *description,
                                const char *options);

// Gives a fresh model its legacy: at once, as far as it is complete.
ferrule_status frl_model_inherit(ferrule_model *model, const frl_legacy *legacy);

// Builds the description to find its parameters and ports. Encoders that the ports have are kept.
ferrule_status frl_model_lay_out(ferrule_model *model);

// Refuses a model whose description still leaves a size to the data.
ferrule_status frl_model_check_complete(const ferrule_model *model);

static inline ferrule_dtype frl_model_dtype(const ferrule_model *model) {
    return model->description.options.dtype;
}

static inline bool frl_model_is_half(const ferrule_model *model) {
    return frl_dtype_is_half(model->description.options.stored_dtype);
}

// Whether the parameters in memory are finer than those that the model predicts with.
static inline bool frl_model_has_masters(const ferrule_model *model) {
    return frl_model_is_half(model) && model->training.figure_count > 0;
}

// Rounds the parameters in a set of weights to the type that they are stored in.
void frl_model_round(const ferrule_model *model, void *values);

// These refuse, by name, a parameter that rounding to a 16-bit type would make infinite.
ferrule_status frl_check_storable(ferrule_dtype stored_dtype, const char *name,
                                  const frl_tensor *tensor);
ferrule_status frl_model_check_storable(const ferrule_model *model);

static inline int64_t frl_model_element_bytes(const ferrule_model *model) {
    return (int64_t)frl_dtype_size(frl_model_dtype(model));
}

// Of the parameters and the statistics.
static inline int64_t frl_model_weight_bytes(const ferrule_model *model) {
    return frl_parameters_elements(&model->parameters) * frl_model_element_bytes(model);
}

// Tensor number `index`, in a set of weights.
frl_tensor frl_model_tensor_in(const ferrule_model *model, void *values, int64_t index);

// Finds a tensor's number, or fails with a hint.
ferrule_status frl_model_find_tensor(int64_t *out, const ferrule_model *model, const char *name);

// Call before reading the weights or the slots of a model that may have a trainer.
static inline ferrule_status frl_model_fetch(const ferrule_model *model) {
    return frl_mirrors_fetch(model->mirrors, model->context);
}

// Call before changing the weights: gives the model a set of its own if it has none, or shares it.
ferrule_status frl_model_own_weights(ferrule_model *model);

// The same, where only plans will change them.
ferrule_status frl_model_detach_weights(ferrule_model *model);

void frl_model_free_slots(ferrule_model *model);

// Draws the weights from the description's seed.
ferrule_status frl_model_initialize(ferrule_model *model);

// The weights to predict with: the model's own, or a rounded copy of its masters. Release them.
ferrule_status frl_model_served_weights(frl_weights **out, const ferrule_model *model);

frl_weights *frl_weights_retain(frl_weights *weights);
void frl_weights_release(frl_weights *weights, const ferrule_context *context);

// Points the parameter and statistic regions into `values`.
void frl_model_regions(void *regions[FRL_MAX_REGIONS], const ferrule_model *model, void *values);

// The name of the first tensor in `values` that holds NaN or infinity, or NULL.
const char *frl_model_find_non_finite(const ferrule_model *model, const void *values);

// Refuses, by name, a tensor that could not be saved.
ferrule_status frl_model_check_finite(const ferrule_model *model);

// The index of the port that `name` means on one side; NULL means the only one.
ferrule_status frl_model_find_port(int64_t *out, const ferrule_model *model, const char *name,
                                   bool is_input);

#endif
