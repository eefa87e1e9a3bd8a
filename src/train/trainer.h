// A trainer: trainer.c sets one up, and step.c runs it.
#ifndef FRL_TRAIN_TRAINER_H
#define FRL_TRAIN_TRAINER_H

#include "train/evaluate.h"
#include "train/optimizer.h"
#include "train/pieces.h"
#include "train/progress.h"

#include <ferrule/train.h>

struct ferrule_trainer {
    ferrule_model *model;
    frl_train_settings settings;
    frl_run_options run;
    frl_progress progress;

    ferrule_data *kept; // With `holdout`, the rest of the data.

    frl_feed feed;  // Its first `progress.examples` rows are trained on, and the rest held back.
    int64_t *order; // The rows of the current epoch.
    double *image_room; // NULL unless images are flipped, shifted or cropped.
    int64_t batch;

    frl_network network;
    frl_value rates;
    void *regions[FRL_MAX_REGIONS];
    frl_cutter cutter; // With `truncate`.
    frl_evaluator validator;

    // With `patience`, the weights being trained. The model's own are then the best so far, so
    // that it is fit for use whenever it is saved.
    void *latest;

    double batch_loss, learning_rate;
    bool has_checkpoint;
};

// Puts the current epoch's rows in order.
void frl_trainer_shuffle(ferrule_trainer *trainer);

#endif
