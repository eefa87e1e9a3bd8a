// Many training steps in one call.
#include "glue.h"

#include <time.h>

static ferrule_status note_epoch(void *user, ferrule_trainer *trainer, ferrule_event event) {
    (void)event;
    ferrule_python_epochs *epochs = user;
    int64_t row = epochs->count++;
    epochs->rows[row].epoch = ferrule_trainer_figure(trainer, "epoch");
    epochs->rows[row].loss = ferrule_trainer_figure(trainer, "loss");
    epochs->rows[row].validation_loss = ferrule_trainer_figure(trainer, "validation_loss");
    epochs->rows[row].learning_rate = ferrule_trainer_figure(trainer, "learning_rate");
    return FERRULE_OK;
}

ferrule_status ferrule_python_note_epochs(ferrule_trainer *trainer, ferrule_python_epochs *epochs) {
    return ferrule_trainer_listen(trainer, FERRULE_EPOCH_DONE, note_epoch, NULL, epochs);
}

// Good to a few milliseconds, and cheap enough to read after every step.
static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

ferrule_status ferrule_python_advance(ferrule_trainer *trainer, ferrule_python_epochs *epochs,
                                      int64_t most_epochs, double seconds) {
    if (most_epochs > FERRULE_PYTHON_MOST_EPOCHS) most_epochs = FERRULE_PYTHON_MOST_EPOCHS;
    epochs->count = 0;
    double end = now() + seconds;
    ferrule_status status = ferrule_trainer_step(trainer);
    while (!status && epochs->count < most_epochs && !ferrule_trainer_done(trainer) && now() < end)
        status = ferrule_trainer_step(trainer);
    return status;
}
