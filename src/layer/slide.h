// Sliding a window over input that may be masked, or may arrive in pieces.
//
// A padded sequence must give what it gives alone. So its real steps are brought together and
// padded for their own number, and the results go back to their places if there is one for each.
#ifndef FRL_LAYER_SLIDE_H
#define FRL_LAYER_SLIDE_H

#include "layer/mask.h"
#include "layer/window.h"

typedef struct {
    // What the window's op should run with. Padding in x is zero.
    frl_window window;
    frl_value x;

    frl_value real;        // The mask of x's cells, if any of them are padding.
    frl_value output_mask; // Of the result, once that is back in place.
    frl_step_map places;   // How it gets there, if it must.
} frl_slide;

// A layer to which zeros are the same as padding can step, if its window is causal.
frl_slide frl_slide_begin(frl_site *site, const frl_window_config *config, int axes, frl_value x,
                          bool pads_with_zeros);

// Takes the result of the window's op, and sets the site's mask.
frl_value frl_slide_end(frl_site *site, const frl_slide *slide, frl_value y);

#endif
