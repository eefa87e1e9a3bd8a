// Options that name axes: 1 is the first after the batch, and -1 the last.
#ifndef FRL_LAYER_AXES_H
#define FRL_LAYER_AXES_H

#include "base/list.h"
#include "layer/mask.h"

typedef FRL_LIST_OF(FERRULE_MAX_RANK) frl_axis_list;

#define FRL_AXIS FRL_INTEGER(1 - FERRULE_MAX_RANK, FERRULE_MAX_RANK - 1)
#define FRL_AXES FRL_INTEGERS(1 - FERRULE_MAX_RANK, FERRULE_MAX_RANK - 1)

// The axis of x that the value of `option` means. If there is none, fails the graph and gives 0.
int frl_axis_of(frl_site *site, frl_value x, const char *option, int64_t given);

// The same for a list, as a set of bits. An open list gives axes [first, end).
unsigned frl_axes_of(frl_site *site, frl_value x, const char *option, const frl_axis_list *given,
                     int first, int end);

// Reduces a set of axes, and leaves them there with size 1.
frl_value frl_reduce_axes(frl_graph *graph, frl_reduction reduction, frl_value x, unsigned axes);

// The two halves of a p-norm. The root is `least` if that is more, so that it has a slope at zero.
frl_value frl_pth_root(frl_site *site, frl_value powers, double p, double least);
frl_value frl_pth_powers(frl_graph *graph, frl_value x, double p);

#endif
