// A trainer, and what the files that make one up share:
//   trainer.c  sets one up                   state.c       gives the model the optimizer's state
//   step.c     runs it over a data set       stream.c      runs it over the caller's batches
//   passes.c   forward, backward and update  solver.c      searches along a line instead
//   epoch.c    validates, and stops early    checkpoint.c  saves
//   watch.c    calls listeners               figures.c     answers their questions
//   limit.c    keeps it within a limit       examples.c    chooses the rows to hold back
// team.h has those that deal with other ranks.
#ifndef FRL_TRAIN_TRAINER_H
#define FRL_TRAIN_TRAINER_H

#include "train/budget.h"
#include "train/evaluate.h"
#include "train/order.h"
#include "train/pieces.h"
#include "train/program.h"
#include "train/progress.h"
#include "train/statistics.h"
#include "train/team.h"

#include <ferrule/listener.h>

typedef struct {
    unsigned events;
    ferrule_listener_function *listen;
    void (*release)(void *user);
    void *user;
    bool has_started;
} frl_listener;

typedef struct {
    frl_listener *listeners;
    int64_t listener_count, listener_capacity;
    unsigned events; // That any of them wants.
    bool is_calling;

    frl_statistics statistics;
    bool is_measuring; // The step in hand takes statistics.
    double *scores;    // Pairs of a step and its loss.
    int64_t score_count, score_capacity;

    // Of this trainer, rather than of a run that it resumes.
    double start_time, seconds, loading_seconds, checkpoint_time;
    int64_t steps, examples, evaluations, rejected;
    bool has_validated, has_ended;
    char divergence[FRL_MESSAGE_SIZE]; // Why the latest step failed, if NaN or infinity was why.
} frl_watch;

struct ferrule_trainer {
    ferrule_model *model;
    frl_train_settings settings;
    frl_run_options run;
    frl_progress progress;
    frl_watch watch;

    // With a data set.
    bool has_data;
    ferrule_data *kept; // With `holdout`, the rest of it.
    frl_feed feed;
    frl_rows trained, held_back; // Of its rows.
    frl_feed validation_feed;    // Of a data set for that purpose.
    frl_evaluator validator;
    frl_order order;
    frl_team team;
    int64_t batch, pretraining_epochs;

    frl_program program;
    frl_budget budget;         // With `memory_limit`.
    int64_t budgeted_elements; // Of one example, which bounds those that the budget holds for.
    void *regions[FRL_MAX_REGIONS];
    frl_mirrors mirrors; // Of those, on a device.
    void *gradients;
    void *latest;       // The slot FRL_LATEST_SLOT, or NULL.
    double *image_room; // NULL unless images are flipped, shifted or cropped.
    frl_cutter cutter;  // With `truncate`.
    struct frl_solver *solver;

    // Without a data set.
    uint64_t form;  // Of the batches that the program takes.
    void *snapshot; // Of all that a step changes.
    int64_t passes; // Forward ones since the last update.
    enum { FRL_IDLE, FRL_WENT_FORWARD, FRL_WENT_BACKWARD } phase;

    frl_moment now; // Of the latest step.
    double batch_loss;
    atomic_bool is_stopping;
    bool has_begun, has_checkpoint, is_saved;
};

static inline frl_network *frl_trainer_network(ferrule_trainer *trainer) {
    return &trainer->program.network;
}

static inline void *frl_trained_weights(const ferrule_trainer *trainer) {
    return trainer->latest ? trainer->latest : trainer->model->weights->values;
}

static inline int64_t frl_examples_per_step(const ferrule_trainer *trainer) {
    return trainer->batch * trainer->settings.accumulate;
}

static inline int64_t frl_batch_per_rank(const ferrule_trainer *trainer) {
    return frl_divide_up(trainer->batch, frl_group_size(trainer->team.group));
}

// The most that this rank's network takes at once.
static inline int64_t frl_examples_per_pass(const ferrule_trainer *trainer) {
    int64_t batch = frl_batch_per_rank(trainer);
    return trainer->budget.slice ? frl_min(trainer->budget.slice, batch) : batch;
}

static inline int64_t frl_steps_per_epoch(const ferrule_trainer *trainer) {
    if (!trainer->has_data) return 0;
    return frl_divide_up(trainer->progress.examples, frl_examples_per_step(trainer));
}

// Those of the whole run, if this trainer resumes one.
static inline int64_t frl_steps_done(const ferrule_trainer *trainer) {
    const frl_progress *progress = &trainer->progress;
    if (!trainer->has_data) return progress->streamed;
    return progress->epoch * frl_steps_per_epoch(trainer) +
           progress->position / frl_examples_per_step(trainer);
}

static inline bool frl_is_due(int64_t count, int64_t period) {
    return period > 0 && count % period == 0;
}

// ---- trainer.c

// Has a program that suits the listeners, the stage of the run, and the batches of `feed`.
ferrule_status frl_trainer_prepare(ferrule_trainer *trainer, const frl_feed *feed);

// Refuses a call from a listener, or one that is for the other kind of trainer.
ferrule_status frl_trainer_check_call(const ferrule_trainer *trainer, bool needs_data);

// ---- examples.c

// Parts the feed's rows into `trained` and `held_back`, and gives the fingerprint of the data.
ferrule_status frl_choose_examples(int64_t *hash, ferrule_trainer *trainer, double fraction);

// ---- limit.c

// Builds the trainer's program, and sizes its validator, to fit the limit if there is one.
ferrule_status frl_limit_build(ferrule_trainer *trainer, const frl_program_options *options);

// Whether the caller's batch is larger than that which the program was fitted for.
bool frl_limit_is_outgrown(const ferrule_trainer *trainer, const frl_feed *feed);

// Under a limit, gives back the arena, so that a test of the model can have its room.
void frl_limit_end_run(ferrule_trainer *trainer);

// ---- step.c

// Whether a run over a data set has reached its end, rather than been stopped.
bool frl_has_run_out(const ferrule_trainer *trainer);

// ---- state.c

// The model takes on the run's settings, and the slots that the program needs. On failure it is
// as it was.
ferrule_status frl_state_commit(ferrule_trainer *trainer);

// Makes sure that no predictor shares the weights to be changed, and points the plans at them.
ferrule_status frl_state_claim(ferrule_trainer *trainer);

// ---- passes.c

// Sets the learning rates and the levels of noise for the coming step.
void frl_turn_dials(ferrule_trainer *trainer);

// Reads some rows into the network, and changes them if they are images.
ferrule_status frl_pass_load(ferrule_trainer *trainer, const frl_feed *feed, const int64_t *rows,
                             int64_t count);

// Runs what is loaded as far as its loss, and changes nothing. Each `draw` of a step has random
// numbers of its own, of which the examples take those from `first_example` on.
ferrule_status frl_pass_forward(ferrule_trainer *trainer, int64_t draw, int64_t first_example);

// The rest of the network's plan, with `keep` and `gain` as in frl_dials_gather.
ferrule_status frl_pass_backward(ferrule_trainer *trainer, double keep, double gain);
ferrule_status frl_pass_update(ferrule_trainer *trainer);

// Both passes over rows, a batch or a slice at a time. `*counted` tells if any target was real.
ferrule_status frl_pass_rows(bool *counted, frl_loss_sum *sum, ferrule_trainer *trainer,
                             const frl_feed *feed, const int64_t *rows, int64_t count);

// A whole step of whatever kind, which sets `batch_loss`.
ferrule_status frl_learn_from(frl_loss_sum *sum, ferrule_trainer *trainer, const frl_feed *feed,
                              const int64_t *rows, int64_t count);

// A gathered gradient is replaced by multiplying it by 0, so one that is not finite must be
// cleared.
void frl_gradients_clear(ferrule_trainer *trainer);

// Fails, naming the layer, if an update has left NaN or infinity in the weights.
ferrule_status frl_check_weights(const ferrule_trainer *trainer);

// ---- epoch.c

bool frl_is_pretrained(const ferrule_trainer *trainer, int32_t index);

// The layer that the current epoch pretrains, or -1.
int32_t frl_pretrained_layer(const ferrule_trainer *trainer);
ferrule_status frl_count_pretraining(ferrule_trainer *trainer);

// Puts the current epoch's rows in order.
void frl_trainer_shuffle(ferrule_trainer *trainer);

// The key of a stream of random numbers that is new in each epoch.
uint64_t frl_epoch_key(const ferrule_trainer *trainer, const char *name);

int64_t frl_validation_examples(const ferrule_trainer *trainer);
ferrule_status frl_validator_prepare(ferrule_trainer *trainer, const ferrule_data *validation);
ferrule_status frl_validate(ferrule_trainer *trainer, double *loss);

// Validates if that is due, and notes what is best and whether a plateau has been reached.
ferrule_status frl_judge_epoch(ferrule_trainer *trainer);

// Whether `patience` or `goal` ends the run.
bool frl_is_finished_early(const ferrule_trainer *trainer);

// ---- checkpoint.c

// Fails if `path` cannot be written. Removes the partial files of a run that was killed.
ferrule_status frl_checkpoint_prepare(const char *path);

bool frl_checkpoint_is_due(const ferrule_trainer *trainer, bool ends_epoch);

// Saves the model, and the copies that are to be kept.
ferrule_status frl_checkpoint(ferrule_trainer *trainer);
ferrule_status frl_checkpoint_best(const ferrule_trainer *trainer);

// ---- watch.c

ferrule_status frl_notify(ferrule_trainer *trainer, ferrule_event event);
ferrule_status frl_watch_begin_step(ferrule_trainer *trainer);

// Counts a step that is over, then logs, publishes and tells listeners.
ferrule_status frl_watch_end_step(ferrule_trainer *trainer, int64_t examples);
ferrule_status frl_watch_end_run(ferrule_trainer *trainer);
void frl_watch_free(ferrule_trainer *trainer);

#endif
