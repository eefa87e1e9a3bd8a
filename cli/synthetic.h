// Random examples that fit a model, for timing it.
#ifndef CLI_SYNTHETIC_H
#define CLI_SYNTHETIC_H

#include "command.h"

typedef struct {
    const char *name;
    ferrule_shape shape; // Examples first.
    float *values;
} synthetic_array;

// The inputs, then the targets.
typedef struct {
    synthetic_array *arrays;
    size_t count;
} synthetic_set;

// `summary` is a report of ferrule_model_summarize, and must outlive the set. Free the set even
// after a failure.
exit_status synthetic_fill(synthetic_set *set, const json_t *summary, int64_t examples,
                           uint64_t seed);

void synthetic_free(synthetic_set *set);

#endif
