// How tensors start.
#ifndef FRL_LAYER_INITIALIZER_H
#define FRL_LAYER_INITIALIZER_H

#include "base/distribution.h"
#include "tensor/tensor.h"

// These follow the distributions, which are initializers too.
enum {
    FRL_START_ZEROS = FRL_DISTRIBUTION_COUNT,
    FRL_START_ONES,
    FRL_START_RANDOM_UNIFORM,
    FRL_START_STANDARD_NORMAL,
    FRL_START_IDENTITY,
    FRL_START_ORTHOGONAL,
    FRL_START_VARIANCE_SCALING,
    FRL_START_GLOROT_UNIFORM,   // The first of those that are a variance scaling by another name.
    FRL_START_FORGET_BIAS = -1, // Ones in the second quarter. No option can ask for it.
};

typedef enum { FRL_FAN_IN, FRL_FAN_OUT, FRL_FAN_MEAN, FRL_FAN_CHANNELS } frl_fan;

// It starts as an frl_distribution does, and shares those fields.
typedef struct {
    int kind;             // 0 where an option has left it open.
    double first, second; // The first is also a gain, or the variance times the fan.
    frl_fan fan;
    frl_distribution_kind spread;
} frl_initializer;

#define FRL_ZEROS ((frl_initializer){FRL_START_ZEROS})
#define FRL_ONES ((frl_initializer){FRL_START_ONES})
#define FRL_FORGET_BIAS ((frl_initializer){FRL_START_FORGET_BIAS})

extern const frl_variants frl_initializers;
#define FRL_INITIALIZER FRL_VARIANT(frl_initializers)

// Refuses a shape that the initializer cannot fill.
ferrule_status frl_initializer_check(const frl_initializer *initializer,
                                     const ferrule_shape *shape);

// Weights are [window..., inputs, outputs].
ferrule_status frl_initializer_draw(const frl_tensor *to, const frl_initializer *initializer,
                                    const ferrule_context *context, uint64_t key);

#endif
