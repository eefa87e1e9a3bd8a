// The inside of a predictor, for the code that predicts a whole data set.
#ifndef FRL_MODEL_PREDICTOR_H
#define FRL_MODEL_PREDICTOR_H

#include "model/model.h"

#include <ferrule/predict.h>

// Predicts some of a feed's rows.
ferrule_status frl_predictor_run_rows(ferrule_predictor *predictor, const frl_feed *feed,
                                      const int64_t *rows, int64_t count);

// An output of the latest prediction, in the network's units, by its port's index.
const frl_tensor *frl_predictor_output(const ferrule_predictor *predictor, int64_t port);

#endif
