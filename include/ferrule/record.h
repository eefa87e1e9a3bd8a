// Recording a run as a web page, TensorBoard events or JSON lines. These are in libferrule_io.
#ifndef FERRULE_RECORD_H
#define FERRULE_RECORD_H

#include <ferrule/train.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Adds a listener that records the run from here on, and changes none of its results. A run that
/// resumes goes on with what the files hold; any other replaces them. Once the run has begun, a
/// file that cannot be written is a warning in the log, and no failure.
///
/// After each epoch it evaluates a sample of `test`, which must outlive the trainer. That may be
/// NULL; with no validation either, it evaluates a sample of the training data. Options:
///   report           An HTML file, which is replaced whole as training goes.
///   tensorboard      A folder, which is made if need be, for an event file.
///   log              A file of JSON lines.
///   title            Of the page. Default "Training".
///   steps            The steps from one record of the loss to the next. Default 10.
///   statistics       Whether to record those, every `statistics_steps`. Default true.
///   refresh_seconds  The least time between two writings of the page. Default 1.
FERRULE_API ferrule_status ferrule_trainer_record(ferrule_trainer *trainer,
                                                  const ferrule_data *test, const char *options,
                                                  ...) FERRULE_FORMAT(3);

/// Adds a report of ferrule_model_evaluate, as that of the test set, to whatever records the run.
/// The run may be over.
FERRULE_API ferrule_status ferrule_trainer_record_test(ferrule_trainer *trainer,
                                                       const ferrule_report *evaluation);

#ifdef __cplusplus
}
#endif

#endif
