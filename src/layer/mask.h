// What layers do about masks.
//
// Padding may hold any finite value between layers. So a layer that works on each position alone
// needs no care, and its input's mask passes on by itself. One that mixes positions must select.
#ifndef FRL_LAYER_MASK_H
#define FRL_LAYER_MASK_H

#include "layer/layer.h"
#include "op/arrange.h"
#include "op/mask.h"

// 0 for no mask.
static inline int frl_mask_rank(const frl_site *site, frl_value mask) {
    return frl_shape_of(site->graph, mask).rank;
}

// A mask over the first `rank` axes of `like`, from one over no more than those, or from none.
frl_value frl_mask_widen(frl_site *site, frl_value mask, frl_value like, int rank);

// A mask over only the first `rank` axes: real wherever anything under it is. None stays none.
frl_value frl_mask_narrow(frl_site *site, frl_value mask, int rank);

// The [batch, time] mask of a sequence, or none if `mask` is.
frl_value frl_step_mask(frl_site *site, frl_value mask, frl_value x);

// What is left of a mask once the positions are gone: itself if it is of whole examples, or none.
static inline frl_value frl_example_mask(const frl_site *site, frl_value mask) {
    return frl_mask_rank(site, mask) == 1 ? mask : FRL_NONE;
}

// Real where both are. Either may be none.
frl_value frl_mask_both(frl_site *site, frl_value a, frl_value b, frl_value like);

// For a layer that combines its inputs position by position. A position is real if it is in any of
// them: sets the site's mask so, and gives the inputs with zeros for their own padding.
void frl_merge_masks(frl_value *cleared, frl_site *site, const frl_value *inputs);

// A reduction of axes [first, end) over the real positions alone. With none, it gives zero.
frl_value frl_reduce_real(frl_site *site, frl_reduction reduction, frl_value x, frl_value mask,
                          int first, int end);

// Gives real step number k the random draws of step k, so that padding changes no draw.
frl_value frl_draws_by_rank(frl_site *site, frl_value draws);

// Whether x is [batch, time, ...] with `least_rank` to `most_rank` axes. If not, fails the graph.
bool frl_expect_sequence(frl_site *site, frl_value x, int least_rank, int most_rank);

// Below any real value, yet finite, so that the search for a NaN's source passes over it.
double frl_lowest(const frl_site *site);

#endif
