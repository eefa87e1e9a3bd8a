#include "layer/slide.h"

#include "layer/cells.h"

// A window is real if any cell under it is.
static frl_value pool_mask(frl_site *site, const void *user, frl_value cells) {
    const frl_window *window = user;
    return frl_convolution(site->graph, &(frl_convolution_attributes){*window, 1}, cells,
                           frl_constant(site, cells, frl_kernel_shape(window, 1, 1), 1));
}

static bool keeps_length(const frl_window *window) {
    int64_t padding = window->before[0] + window->after[0];
    return window->stride[0] == 1 && (window->same || padding == frl_window_reach(window, 0) - 1);
}

static void take_padding_over(frl_window *window) {
    window->first_is_padded = true;
    window->before[0] = window->after[0] = 0;
}

static void bring_together(frl_site *site, frl_slide *slide, frl_value mask) {
    frl_steps_attributes padded = {.kind = FRL_STEPS_PADDED, .window = slide->window};
    frl_step_map steps = frl_map_steps(site->graph, mask, &padded);
    slide->x = frl_take_steps(site->graph, slide->x, steps);
    slide->real = steps.mask;
    take_padding_over(&slide->window);
}

// The last steps of the pieces before take the place of the causal padding.
static frl_value add_history(frl_site *site, frl_slide *slide, frl_value mask) {
    frl_graph *graph = site->graph;
    ferrule_shape batched = frl_shape_of(graph, slide->x), shape = frl_shape_example(&batched);
    shape.sizes[0] = slide->window.before[0];
    frl_value history = frl_state_resume(site, "history", shape, FRL_NONE);
    frl_value masks[] = {frl_mask_widen(site, FRL_NONE, history, 2),
                         frl_mask_widen(site, mask, slide->x, 2)};
    frl_value joined = frl_concat(graph, masks, 2, 1);
    slide->x = frl_concat(graph, (frl_value[]){history, slide->x}, 2, 1);
    frl_step_map last =
        frl_map_steps(graph, joined, &(frl_steps_attributes){FRL_STEPS_LAST, shape.sizes[0]});
    frl_state_keep(site, "history", frl_take_steps(graph, slide->x, last));
    take_padding_over(&slide->window);
    return joined;
}

frl_slide frl_slide_begin(frl_site *site, const frl_window_config *config, int axes, frl_value x,
                          bool pads_with_zeros) {
    frl_graph *graph = site->graph;
    const frl_window window = frl_window_from_config(site, config, axes, x);
    frl_slide slide = {window, x, .output_mask = site->mask};
    if (graph->status) return slide;
    int mask_rank = frl_mask_rank(site, site->mask);
    bool pools_mask = mask_rank > 2 || config->masking == FRL_MASKING_POOLED;
    bool looks_back = keeps_length(&window) && window.before[0] == frl_window_reach(&window, 0) - 1;
    bool has_history = looks_back && window.before[0] > 0;
    frl_value mask = site->mask;
    if (!looks_back) {
        frl_refuse_stepping(site, x, "its window needs padding=causal and a stride of 1");
    } else if (has_history && (!pads_with_zeros || pools_mask)) {
        frl_refuse_stepping(site, x, "it pools over earlier steps");
    } else if (has_history && frl_is_in_pieces(site, x)) {
        mask = add_history(site, &slide, mask);
    }
    site->has_own_steps |= config->masking == FRL_MASKING_POOLED;
    site->gathers_steps |= !keeps_length(&window);
    if (mask_rank < 2) return slide;
    if (pools_mask) {
        slide.real = frl_mask_widen(site, mask, x, axes + 1);
        slide.x = frl_move_cells_mask(site, x, pool_mask, &window);
        slide.output_mask = site->mask;
        return slide;
    }
    bring_together(site, &slide, mask);
    frl_steps_attributes results = {
        .kind = keeps_length(&window) ? FRL_STEPS_RANKS : FRL_STEPS_WINDOWS, .window = window};
    frl_step_map places = frl_map_steps(graph, site->mask, &results);
    if (keeps_length(&window)) {
        slide.places = places;
    } else {
        slide.output_mask = places.mask;
    }
    return slide;
}

frl_value frl_slide_end(frl_site *site, const frl_slide *slide, frl_value y) {
    site->mask = slide->output_mask;
    return slide->places.map ? frl_take_steps(site->graph, y, slide->places) : y;
}
