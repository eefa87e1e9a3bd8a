// Training, evaluation, and checks of a model.
#ifndef FERRULE_TRAIN_H
#define FERRULE_TRAIN_H

#include <ferrule/model.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Trains for `epochs` more epochs. The options are those of a description's "train" section, which
/// they override and where they are then kept (see ferrule_training_options), and these three:
///   seed        Replaces the model's seed. Weights never trained, set or loaded are drawn anew.
///   checkpoint  A path at which to save the model after every epoch.
///   resume      If true, goes on with the model's last run, up to `epochs` in all.
/// A loss that is not finite gives FERRULE_E_NUMERIC and leaves the checkpoint as it was.
FERRULE_API ferrule_status ferrule_model_fit(ferrule_model *model, const ferrule_data *data,
                                             const char *options, ...) FERRULE_FORMAT(3);

/// One run of ferrule_model_fit, a step at a time. Between steps the model may be saved, evaluated
/// or given to a new predictor; a saved model resumes exactly where it was.
typedef struct ferrule_trainer ferrule_trainer;

/// Takes the options of ferrule_model_fit. A model has one trainer at a time, which must be freed
/// before the model and the data. With NULL for `data`, it takes batches from you (see learn.h),
/// and two more options:
///   input_gradients  Whether the backward pass goes on to the inputs.
///   own_errors       Whether you give the outputs' errors, though the model has a loss.
FERRULE_API ferrule_status ferrule_trainer_new(ferrule_trainer **out, ferrule_model *model,
                                               const ferrule_data *data, const char *options, ...)
    FERRULE_FORMAT(4);

/// The same, validating on `validation`, unless that is NULL, rather than on rows held back.
FERRULE_API ferrule_status ferrule_trainer_new_with_validation(
    ferrule_trainer **out, ferrule_model *model, const ferrule_data *data,
    const ferrule_data *validation, const char *options, ...) FERRULE_FORMAT(5);

/// Trains on the next batch, and with `truncate` on all its pieces. A batch or a piece with no real
/// target changes no weight. The last step of an epoch also validates and writes the checkpoint.
FERRULE_API ferrule_status ferrule_trainer_step(ferrule_trainer *trainer);

/// True once all epochs are over, or the run has stopped early.
FERRULE_API bool ferrule_trainer_done(const ferrule_trainer *trainer);

/// A figure of the run, or NaN if there is none by that name, or none yet:
///   examples         Examples in an epoch.
///   held_back        Examples kept out of it, for validation.
///   position         Examples done in the current epoch.
///   batch            Examples in a full batch.
///   slice            Examples in each pass: fewer, if `memory_limit` has split the batch.
///   memory_limit     In bytes, or 0.
///   epoch, epochs    Epochs finished, and planned; those of pretraining included.
///   step, steps      The same for steps.
///   batch_loss       The loss of the latest batch, if any of its targets was real.
///   loss             The mean loss over this epoch so far, or over the one just finished.
///   learning_rate    That of the latest step.
///   validation_loss  That of the latest epoch, if rows are held back.
///   best_epoch       The epoch whose weights the model holds, if `patience` is set.
/// docs/listeners.md lists the rest, such as `examples_per_second` and `seconds_left`.
FERRULE_API double ferrule_trainer_figure(const ferrule_trainer *trainer, const char *name);

FERRULE_API void ferrule_trainer_free(ferrule_trainer *trainer);

/// Reports `options`: the `name`, `type`, `default`, `help` and `scope` of each training option.
FERRULE_API ferrule_status ferrule_training_options(ferrule_report **out, ferrule_context *context);

/// Reports `examples`, `loss`, and the metrics of the first output, among them `accuracy` (0 to 1)
/// or `rmse` (in the target's own unit); `outputs` has those of each output by name. Each real
/// position counts alike, and padding does not. Takes the options of ferrule_metrics_new but
/// `logits`, and:
///   batch       Examples at a time, which does not change the result. Default 256.
///   collective  Whether all ranks make this call, and each measures a share. Default false.
FERRULE_API ferrule_status ferrule_model_evaluate(ferrule_report **out, const ferrule_model *model,
                                                  const ferrule_data *data, const char *options,
                                                  ...) FERRULE_FORMAT(4);

/// Reports `parameters` (trainable), `frozen_parameters` if any, `batch`, `train_bytes`,
/// `predict_bytes`, `isa`, `dtype`, `inputs`, `outputs` and `layers`, each layer with its `name`,
/// `type`, `shape`, `parameters`, `bytes` (of its output), `kernels` and `train_kernels`. An input
/// or an output has its `name`, `kind`, `shape`, `vocabulary` or `classes` if it has them, and the
/// `sample_shape` of one example of its data. `predict_memory` and, if there is a loss,
/// `train_memory` divide those totals, at the fullest moment, into `inputs`, `activations`,
/// `gradients`, `working`, `parameters`, `optimizer` and any `validation`. Under a `memory_limit`
/// there are also `slice` and `recomputed`, in forward passes. Takes training options, and:
///   length  The size of axes that vary, which is then reported too. Default 32, if that fits.
FERRULE_API ferrule_status ferrule_model_summarize(ferrule_report **out, const ferrule_model *model,
                                                   const char *options, ...) FERRULE_FORMAT(3);

/// Compares derivatives with finite differences, in float64 on random examples. Reports
/// `max_relative_error`, `checked`, `masked`, and `tensors` with the first two for each by `name`.
/// Indices have no derivative. Options:
///   batch    Examples. Default 3.
///   length   The size of axes that vary. Default 12, if that fits.
///   masks    Whether to check sequences again with random padding, of every kind. Default true.
///   samples  Random directions along which to check each tensor and input. Default 2.
///   seed     Default 0.
FERRULE_API ferrule_status ferrule_model_check_gradients(ferrule_report **out,
                                                         const ferrule_model *model,
                                                         const char *options, ...)
    FERRULE_FORMAT(3);

#ifdef __cplusplus
}
#endif

#endif
