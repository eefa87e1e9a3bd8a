// The options that describe a sliding window.
#ifndef FRL_LAYER_WINDOW_H
#define FRL_LAYER_WINDOW_H

#include "layer/layer.h"

// One number for all axes, or one for each. Left open, it has none.
typedef struct {
    int count;
    bool paired; // Two numbers for each axis: before and after.
    int64_t numbers[2 * FRL_MAX_AXES];
} frl_per_axis;

typedef enum { FRL_PAD_VALID, FRL_PAD_SAME, FRL_PAD_CAUSAL, FRL_PAD_EXPLICIT } frl_padding_mode;
typedef enum { FRL_MASKING_SKIP, FRL_MASKING_POOLED } frl_masking;

typedef struct {
    frl_padding_mode mode;
    frl_per_axis amounts;
} frl_padding;

typedef struct {
    frl_per_axis size, stride, dilation; // An open stride is the size, and an open dilation 1.
    frl_padding padding;
    frl_masking masking;
} frl_window_config;

extern const frl_choice frl_maskings[];
extern const frl_field_type frl_type_per_axis, frl_type_padding;

// clang-format off
#define FRL_PER_AXIS {.type = &frl_type_per_axis}
#define FRL_PADDING_FIELDS(config) \
    {FRL_NAMED_FIELD("padding", config, window.padding), {.type = &frl_type_padding}, "valid", \
     "`valid` adds none. `same` gives ceil(size / stride) outputs, any odd cell at the end. " \
     "`causal` gives as many, with all the padding in front."}, \
    {FRL_NAMED_FIELD("masking", config, window.masking), FRL_CHOICE(frl_maskings), "skip", \
     "`skip` passes over masked steps, so that a padded sequence gives what it gives alone. With " \
     "`pooled`, and for a mask of cells, a window is real if any cell under it is, as in DL4J."}
// clang-format on

// Also checks that the window fits `x`, so that this is said before anything about weights.
frl_window frl_window_from_config(frl_site *site, const frl_window_config *config, int axes,
                                  frl_value x);

#endif
