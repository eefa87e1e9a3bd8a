// The means and deviations of a model's ports, which may change after they have been fitted.
#ifndef FRL_DATA_SCALING_H
#define FRL_DATA_SCALING_H

#include "data/feed.h"

// Copies ports so that the copy has a scaling of its own. It shares all else with the original,
// which must outlast its use. Free it even if this fails.
ferrule_status frl_ports_mirror(frl_ports *out, const ferrule_context *context,
                                const frl_ports *ports);
void frl_ports_mirror_free(frl_ports *mirror, const ferrule_context *context);

// Moves one scaling `share` of the way to another of the same columns. A share of 1 copies it.
void frl_scaling_blend(const frl_ports *to, const frl_ports *from, double share);

// Copies the scaling to as many numbers as its size, or back from them.
int64_t frl_scaling_size(const frl_ports *ports);
void frl_scaling_exchange(double *numbers, const frl_ports *ports, bool restores);

// Takes a feed's rows into the scaling, which counts as that of `examples` examples. If it has come
// from few, a deviation of 1 is taken as the stand-in for one of 0. A failure may leave it changed.
ferrule_status frl_rescale(const frl_ports *ports, const frl_feed *feed, int64_t examples,
                           bool began_with_few);

#endif
