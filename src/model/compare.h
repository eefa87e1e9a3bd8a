// Comparing two sets of tensors by name.
#ifndef FRL_MODEL_COMPARE_H
#define FRL_MODEL_COMPARE_H

#include "model/model.h"

// A buffer that is laid out as a model's weights are.
typedef struct {
    const ferrule_model *model;
    void *values;
    bool has_statistics;
} frl_named_values;

// Reports as ferrule_model_compare does.
ferrule_status frl_compare(ferrule_report **out, frl_named_values first, frl_named_values second);

#endif
