// What training asks of a layer, besides its own options. All zeros asks for nothing.
#ifndef FRL_LAYER_CONDUCT_H
#define FRL_LAYER_CONDUCT_H

#include "base/distribution.h"

typedef enum {
    FRL_DROP_VALUES,
    FRL_DROP_CHANNELS,
    FRL_DROP_ALPHA,
    FRL_GAUSSIAN_FACTOR,
    FRL_GAUSSIAN_SUM,
} frl_noise_kind;

typedef struct {
    frl_noise_kind kind;
    double level; // The chance of being dropped or, for a Gaussian sum, the deviation.
} frl_noise;

typedef struct {
    double drop_rate;
    frl_distribution distribution;
    bool multiplies;
} frl_weight_noise;

// Under a schedule, each level of noise becomes FACTOR * level, and each rate gains SHIFT too.
enum { FRL_NOISE_FACTOR, FRL_NOISE_SHIFT, FRL_NOISE_DIALS };

typedef struct {
    bool is_frozen;      // It runs as in prediction.
    bool stops_gradient; // None reaches its inputs.
    bool pretrains;      // Its own loss is wanted.
    frl_noise input_noise;
    int64_t noise_dials; // Where those start in FRL_REGION_DIALS; 0 with no schedule.

    double label_smoothing;
    const double *class_weights; // They must outlive the graph.
    int64_t class_count;

    struct frl_group *group; // The ranks that share each batch, or NULL.
    bool merges_moments;     // Over those.
} frl_conduct;

#endif
