// Optimizers and schedules: the ops that update the parameters, and the rates of each step.
#ifndef FRL_TRAIN_OPTIMIZER_H
#define FRL_TRAIN_OPTIMIZER_H

#include "train/settings.h"

enum { FRL_MOST_OPTIMIZER_SLOTS = 2 };

// The names of the slots that the optimizer keeps, which take the regions from FRL_REGION_STATE on.
// State under one name always means the same. Returns how many there are.
int frl_optimizer_slots(const char *names[FRL_MOST_OPTIMIZER_SLOTS],
                        const frl_train_settings *settings);

// Builds and plans a whole training step: forward, loss, backward and update. `*rates` is the value
// that frl_optimizer_set_rates fills. Free the network even if this fails.
ferrule_status frl_training_step_build(frl_network *network, frl_value *rates,
                                       const ferrule_model *model,
                                       const frl_train_settings *settings, const frl_feed *feed);

// The learning rate of a run's step, counted from 0.
double frl_learning_rate(const frl_train_settings *settings, int64_t step, int64_t steps_per_epoch);

// `updates` counts the optimizer's steps, this one included.
void frl_optimizer_set_rates(const frl_tensor *rates, const frl_train_settings *settings,
                             double learning_rate, int64_t updates);

#endif
