// The table of a model's named tensors, which are views into two flat runs of values: the trainable
// parameters, then the running statistics.
#ifndef FRL_LAYER_PARAMETERS_H
#define FRL_LAYER_PARAMETERS_H

#include "layer/initializer.h"
#include "op/graph.h"

// The regions that hold the two runs, and those that only training has.
enum {
    FRL_REGION_PARAMETERS = FRL_ARENA + 1,
    FRL_REGION_STATISTICS,
    FRL_REGION_STATE,     // The optimizer's.
    FRL_REGION_GRADIENTS, // Where they must outlast the backward pass.
    FRL_REGION_DIALS,     // Numbers that change from step to step, such as the learning rate.
};

typedef struct {
    char name[2 * FRL_NAME_SIZE]; // "layer.role"
    ferrule_shape shape;
    bool trainable;
    frl_initializer initializer;
    int32_t layer;
    int64_t offset; // In elements, within its own run.
} frl_parameter;

typedef struct {
    frl_parameter *items;
    int64_t count, capacity;
    int64_t trainable_elements, statistic_elements;
} frl_parameters;

// Appends `parameter`, giving it its offset.
ferrule_status frl_parameters_add(frl_parameters *table, const ferrule_context *context,
                                  const frl_parameter *parameter);

// NULL if there is none by that name.
const frl_parameter *frl_parameters_find(const frl_parameters *table, const char *name);

// "bias" is the role of every bias and shift. Any other is that of both halves of a bidirectional
// layer too.
bool frl_parameter_has_role(const frl_parameter *item, const char *role);

// Whether it scales the result of a normalisation.
bool frl_parameter_is_gain(const frl_parameter *item);

static inline int64_t frl_parameters_elements(const frl_parameters *table) {
    return table->trainable_elements + table->statistic_elements;
}

// Where a tensor starts in a buffer that holds both runs.
static inline int64_t frl_parameter_start(const frl_parameters *table, const frl_parameter *item) {
    return item->offset + (item->trainable ? 0 : table->trainable_elements);
}

// Fills such a buffer. A tensor's values depend only on the seed, its name and its shape.
ferrule_status frl_parameters_initialize(const frl_parameters *table,
                                         const ferrule_context *context, ferrule_dtype dtype,
                                         void *values, int64_t seed);

#endif
