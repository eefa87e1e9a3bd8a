// Training without a data set: from an endless stream, or in a loop of your own.
//
// These take a trainer that was made with NULL for its data. Each batch is a data set, which is
// read during the call alone, so one that lends your arrays can be refilled and passed again. The
// first adapts the model, unless that has been done. The options that are about epochs do not
// apply.
#ifndef FERRULE_LEARN_H
#define FERRULE_LEARN_H

#include <ferrule/train.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Takes one step on all of `batch`. If that would leave NaN or infinity anywhere, it gives
/// FERRULE_E_NUMERIC. After any failure but a listener's, the weights, the statistics, the scaling
/// and the optimizer are as they were, and the stream can go on.
FERRULE_API ferrule_status ferrule_trainer_learn(ferrule_trainer *trainer,
                                                 const ferrule_data *batch);

/// Runs the network as in training, as far as its outputs and its loss, and changes nothing.
FERRULE_API ferrule_status ferrule_trainer_forward(ferrule_trainer *trainer,
                                                   const ferrule_data *batch);

/// Adds the gradients of that pass to those so far, and moves the running statistics. They are of
/// the loss, less any regulariser. With the option `own_errors`, or in a model that has no loss,
/// they come from the FERRULE_ERRORS that you have written, and are summed over the batch.
FERRULE_API ferrule_status ferrule_trainer_backward(ferrule_trainer *trainer);

/// Applies the gradients so far, and sets them to zero. It fails as ferrule_trainer_learn does.
FERRULE_API ferrule_status ferrule_trainer_update(ferrule_trainer *trainer);

/// Sets the gradients so far to zero.
FERRULE_API ferrule_status ferrule_trainer_discard(ferrule_trainer *trainer);

typedef enum ferrule_view {
    /// By a tensor's name. NULL gives all as one vector, laid out as ferrule_model_view's is.
    FERRULE_GRADIENTS = 0,
    /// By the name of an input or a layer, from a forward pass until the next.
    FERRULE_ACTIVATIONS = 1,
    /// By an output's name, to be written between the two passes. They start as zeros.
    FERRULE_ERRORS = 2,
    /// By an input's name, after a backward pass. It needs the option `input_gradients`.
    FERRULE_INPUT_GRADIENTS = 3,
} ferrule_view;

/// A view of the trainer's own memory, which lasts until the next forward pass. For the last three,
/// NULL names the only output or input, and values are as the network has them: scaled, and with
/// channels last. Listeners may call this too, on any trainer, for what their events show.
FERRULE_API ferrule_status ferrule_trainer_view(ferrule_tensor *out, ferrule_trainer *trainer,
                                                ferrule_view kind, const char *name);

/// As ferrule_model_compare, for the gradients that two trainers hold.
FERRULE_API ferrule_status ferrule_trainer_compare(ferrule_report **out,
                                                   const ferrule_trainer *first,
                                                   const ferrule_trainer *second);

#ifdef __cplusplus
}
#endif

#endif
