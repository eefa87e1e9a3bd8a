// Masks through layers that move positions about.
#ifndef FRL_LAYER_CELLS_H
#define FRL_LAYER_CELLS_H

#include "layer/mask.h"

// Whether x is [batch, `axes` of positions, channels]. If not, fails the graph.
bool frl_expect_positions(frl_site *site, frl_value x, int axes);

// Does to `cells`, a mask with one channel, what the layer does to its input.
typedef frl_value frl_cell_mover(frl_site *site, const void *user, frl_value cells);

// Unless the site's mask is of whole examples, moves it so, and zeroes the padding of x. A cell of
// the result is real if a real one reaches it, or if none at all does.
frl_value frl_move_cells_mask(frl_site *site, frl_value x, frl_cell_mover *move, const void *user);

// For a layer that leaves only the first `axes` of x in place. If the mask is over more, the
// padding becomes zeros, and counts as real wherever anything beside it does.
frl_value frl_keep_mask_within(frl_site *site, frl_value x, int axes);

// These are for a mask of steps. The first brings the real ones to the front, and their mask too.
frl_value frl_gather_real_steps(frl_site *site, frl_value x);

// The second gives the mask of such sequences once steps are added at each end, or if negative cut.
frl_value frl_resized_steps(frl_site *site, frl_value mask, int64_t before, int64_t after);

#endif
