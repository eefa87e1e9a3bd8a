// What the readers of other frameworks' models share. To add one, define its frl_model_format and
// list it in open_model.c. Its `read` goes:
//
//     ...fill a description, calling frl_import_lack for whatever cannot be reproduced...
//     frl_import_create(import, &description);
//     ...frl_import_bind for each of the model's tensors...
#ifndef FRL_IO_IMPORT_H
#define FRL_IO_IMPORT_H

#include "base/list.h"
#include "base/names.h"
#include "io/input.h"
#include "io/strided.h"
#include "model/model.h"

typedef enum { FRL_FROM_EITHER, FRL_FROM_FERRULE, FRL_FROM_PYTORCH } frl_weight_convention;

// The options of ferrule_model_open that ferrule_model_load lacks.
typedef struct {
    char weights[FRL_PATH_SIZE];
    frl_weight_convention weights_from;
    bool partial_weights;
    frl_loss loss;
    int64_t inflated_megabytes;
    char input_shapes[FRL_PATH_SIZE];
    enum { FRL_RELEASE_UNKNOWN, FRL_RELEASE_BETA, FRL_RELEASE_MILESTONE } dl4j_release;
    FRL_LIST_OF(16) input_mean, input_deviation;
} frl_import_options;

typedef struct {
    const ferrule_context *context;
    frl_input *input; // Loaded whole.
    frl_import_options options;
    const char *model_options; // The rest of the caller's.

    frl_names lacks, places; // Each thing that is unsupported, and where it first is.
    int64_t *uses, uses_capacity;
    ferrule_status status; // Of keeping those.

    ferrule_model *model; // From frl_import_create on.
    bool *bound;          // For each of its tensors.
} frl_import;

typedef struct {
    const char *noun; // For messages: "an ONNX model".
    bool (*recognize)(const frl_input *input);

    // Leaves the model in `import`, even on failure. The caller puts the path before a message,
    // and checks that every tensor was bound.
    ferrule_status (*read)(frl_import *import);

    bool takes_weights; // Whether it reads the file that the option `weights` names.
    bool scales_input;  // Whether it takes `input_mean` and `input_deviation`.
} frl_model_format;

extern const frl_model_format frl_format_dl4j, frl_format_keras, frl_format_onnx;

// Notes something unsupported, such as "the operator 'Loop'", at a `place` such as "node 'top'",
// which may be NULL. The reader goes on, so that one refusal lists them all.
void frl_import_lack(frl_import *import, const char *place, const char *format, ...)
    FERRULE_FORMAT(3);

// That refusal, if there is cause for one. What a message has no room for goes to the log.
ferrule_status frl_import_check(const frl_import *import);

// Checks as above, applies the caller's options, and makes the model, whose tensors are all zeros.
// Takes over `*description`, even on failure.
ferrule_status frl_import_create(frl_import *import, frl_description *description);

// Sets the model's tensor `name`, whose shape `from` must have.
ferrule_status frl_import_bind(frl_import *import, const char *name, const frl_strided *from);

// Refuses a model with a tensor that was not bound, and rounds one that is to have 16 bits.
ferrule_status frl_import_finish(frl_import *import);

void frl_import_free(frl_import *import);

#endif
