// Measuring predictions against targets, a batch at a time.
#ifndef FERRULE_METRICS_H
#define FERRULE_METRICS_H

#include <ferrule/model.h>

#ifdef __cplusplus
extern "C" {
#endif

/// All the figures of one output, over the rows added so far. How the rows were divided into
/// batches, or among metrics that were then merged, changes nothing but rounding.
typedef struct ferrule_metrics ferrule_metrics;

/// Makes empty metrics for rows of `width` predictions. `kind` says what a row holds:
///   classes  The probability of each class, of which one is true.
///   binary   The probability of yes for each output. A width of 1 is taken as two classes.
///   values   Numbers.
/// Options, which docs/evaluation.md explains along with the figures:
///   top             N, for the figures of the N highest scores. Default: 5, of more classes.
///   threshold       Yes, or class 1 of two, is a probability above this. One, or one per output.
///   costs           The class chosen is that whose probability times its cost is greatest.
///   average         `macro`, `micro` or `weighted`. Default: class 1 of two, or else `macro`.
///   beta            Adds `f_beta`, which values recall this many times more than precision.
///   curves          `auto` (default), `exact` or `none`: for ROC and precision-recall.
///   thresholds      Computes those curves at 0, 1/N, ... 1 instead, in fixed memory.
///   bins            Of the reliability diagram, or 0 for no calibration. Default 10.
///   histogram_bins  Of probabilities and residuals. Default 50.
///   detail          `brief`; `each` class or column; or `full`, with the curves' points. Default:
///                   `each`, for up to 256.
///   functions       Names given to ferrule_context_add_metric, with commas between them.
///   logits          Whether to put predictions through a softmax or a sigmoid. Default false.
FERRULE_API ferrule_status ferrule_metrics_new(ferrule_metrics **out, ferrule_context *context,
                                               const char *kind, int64_t width, const char *options,
                                               ...) FERRULE_FORMAT(5);

/// Adds a batch, or nothing if it fails. The last axis of `predictions` has the width, though one
/// of 1 may be left out, and all the others count rows. `targets` has the same shape or, for
/// classes, may hold an index for each row. `mask`, unless NULL, covers the first axes of
/// `predictions` or, but for classes, all of them; where it is 0, the others may hold anything.
FERRULE_API ferrule_status ferrule_metrics_add(ferrule_metrics *metrics, ferrule_tensor predictions,
                                               ferrule_tensor targets, const ferrule_tensor *mask);

/// Adds a model's predictions for `data`. After a failure, some may have been added. Options:
///   output  Which, if the model has several.
///   batch   Examples at a time. Default 256.
FERRULE_API ferrule_status ferrule_metrics_add_model(ferrule_metrics *metrics,
                                                     const ferrule_model *model,
                                                     const ferrule_data *data, const char *options,
                                                     ...) FERRULE_FORMAT(4);

/// Adds all that `other` has seen. The two must have been made with the same arguments.
FERRULE_API ferrule_status ferrule_metrics_merge(ferrule_metrics *metrics,
                                                 const ferrule_metrics *other);

/// Reports the figures so far. One that is undefined, as 0/0 is, is null.
FERRULE_API ferrule_status ferrule_metrics_report(ferrule_report **out,
                                                  const ferrule_metrics *metrics);

/// Forgets every row.
FERRULE_API void ferrule_metrics_clear(ferrule_metrics *metrics);

FERRULE_API void ferrule_metrics_free(ferrule_metrics *metrics);

/// Scores one row, or returns NaN to leave it out. A class arrives as a one-hot `target`, and a
/// masked value as NaN in both. It is called on the thread that adds the row.
typedef double ferrule_metric_function(void *user, const double *prediction, const double *target,
                                       size_t width);

/// Adds a metric that the option `functions` can then name. Its mean over the rows is reported as
/// `mean_NAME`. Call it before other threads use the context, which must not be NULL.
FERRULE_API ferrule_status ferrule_context_add_metric(ferrule_context *context, const char *name,
                                                      ferrule_metric_function *score, void *user);

#ifdef __cplusplus
}
#endif

#endif
