// What a model that is built from another takes over from it: tensors and encoders, by name. It
// waits in the new model for as long as that has no weights, or has not been adapted.
#ifndef FRL_MODEL_LEGACY_H
#define FRL_MODEL_LEGACY_H

#include "base/json.h"
#include "layer/parameters.h"

#include <ferrule/model.h>

// All zeros is none.
typedef struct {
    struct frl_weights *weights;
    frl_parameters parameters; // Of those weights. One that is not to be taken has no name.
    ferrule_dtype dtype;
    frl_text encoders; // A JSON object with a member for each port.
} frl_legacy;

// Free these two even if they fail.
ferrule_status frl_legacy_of(frl_legacy *out, const ferrule_model *model);
ferrule_status frl_legacy_copy(frl_legacy *out, const frl_legacy *legacy,
                               const ferrule_context *context);
void frl_legacy_free(frl_legacy *legacy, const ferrule_context *context);

// Leaves out the tensors and the encoder of the input or layer that has this name.
ferrule_status frl_legacy_forget(frl_legacy *legacy, const char *name);

// Copies each tensor that the model has too, in the same shape, into its fresh weights.
void frl_legacy_give_weights(ferrule_model *model, const frl_legacy *legacy);

// Replaces the encoder of each port for which there is one that fits. `*is_whole` tells whether
// that left none to be fitted.
ferrule_status frl_legacy_give_encoders(bool *is_whole, ferrule_model *model,
                                        const frl_legacy *legacy);

// Whether it has an encoder for each of the model's inputs.
ferrule_status frl_legacy_covers_inputs(bool *out, const ferrule_model *model);

// A JSON object of the model's encoders, as its file has them.
json_t *frl_preprocessing_to_json(const ferrule_model *model);

#endif
