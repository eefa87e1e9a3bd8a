// Flips, shifts and crops of the images in a training batch.
#ifndef FRL_TRAIN_AUGMENT_H
#define FRL_TRAIN_AUGMENT_H

#include "model/network.h"
#include "train/settings.h"

// Refuses data that the settings cannot be applied to. `*room` is for frl_augment, and NULL if they
// ask for nothing.
ferrule_status frl_augment_prepare(double **room, const ferrule_context *context,
                                   const frl_train_settings *settings, const frl_feed *feed);

// Changes the loaded inputs that are images. What is drawn depends on `key` and the row alone.
void frl_augment(const frl_network *network, const frl_train_settings *settings, uint64_t key,
                 const int64_t *rows, double *room);

#endif
