// Watching a trainer at work, and stopping it.
#ifndef FERRULE_LISTENER_H
#define FERRULE_LISTENER_H

#include <ferrule/train.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The points of a run, in the order in which they come. Later releases may add some.
typedef enum ferrule_event {
    FERRULE_RUN_STARTED = 1 << 0, ///< Before the first step that a listener is there for.
    FERRULE_EPOCH_STARTED = 1 << 1,
    FERRULE_FORWARD_DONE = 1 << 2,    ///< Of each batch. The activations can be viewed.
    FERRULE_BACKWARD_DONE = 1 << 3,   ///< Of each batch. So can the gradients so far.
    FERRULE_GRADIENTS_READY = 1 << 4, ///< They are not yet clipped or used, and may be changed.
    FERRULE_STEP_DONE = 1 << 5,
    FERRULE_STATISTICS_READY = 1 << 6, ///< After a run's first step, and every `statistics_steps`.
    FERRULE_VALIDATED = 1 << 7,
    FERRULE_EPOCH_DONE = 1 << 8, ///< After its validation and its checkpoint.
    FERRULE_RUN_DONE = 1 << 9,   ///< Once, when the run ends or else its trainer is freed.
} ferrule_event;

/// It may read the trainer, and save, evaluate or publish the model, but not train it. A failure
/// abandons the step, and is returned to the caller of that.
typedef ferrule_status ferrule_listener_function(void *user, ferrule_trainer *trainer,
                                                 ferrule_event event);

/// Calls `listen` at each of `events`, after any listeners that were added before. `release`,
/// unless NULL, is called with `user` when the trainer is freed, or at once if this fails.
/// Listening changes no result, but the events from FERRULE_FORWARD_DONE to
/// FERRULE_GRADIENTS_READY, and the statistics, make the trainer keep what they show.
FERRULE_API ferrule_status ferrule_trainer_listen(ferrule_trainer *trainer, unsigned events,
                                                  ferrule_listener_function *listen,
                                                  void (*release)(void *user), void *user);

/// Ends the run when the step in hand is over, with a checkpoint from which it can be resumed. Any
/// thread, and a signal handler, may call this.
FERRULE_API void ferrule_trainer_stop(ferrule_trainer *trainer);

/// The model that is being trained.
FERRULE_API ferrule_model *ferrule_trainer_model(const ferrule_trainer *trainer);

/// Reports one of these, which docs/listeners.md explains:
///   run         The build, the machine, the description and the tensors.
///   statistics  The latest: of `parameters`, `gradients`, `updates` and `activations`.
///   validation  The latest, as from ferrule_model_evaluate.
///   scores      The `steps` and `losses` that the option `collect_steps` has stored.
///   profile     The seconds that each of the `layers` and `ops` has taken, with the option
///               `profile`. It times the machine too, for each op's `share_of_peak`.
FERRULE_API ferrule_status ferrule_trainer_report(ferrule_report **out,
                                                  const ferrule_trainer *trainer, const char *name);

#ifdef __cplusplus
}
#endif

#endif
