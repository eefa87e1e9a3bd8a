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
    bool strict;
    frl_masking masking;
} frl_window_config;

extern const frl_choice frl_maskings[];
extern const frl_field_type frl_type_per_axis, frl_type_padding, frl_type_amounts;

// clang-format off
#define FRL_PER_AXIS {.type = &frl_type_per_axis}
#define FRL_PADDING {.type = &frl_type_padding} // An frl_padding.
#define FRL_AMOUNTS {.type = &frl_type_amounts} // An frl_padding that is numbers.
#define FRL_DILATION_FIELD(config) \
    {FRL_NAMED_FIELD("dilation", config, window.dilation), FRL_PER_AXIS, "1", \
     "Step between the cells of a window."}
#define FRL_KERNEL_FIELDS(config) \
    {FRL_NAMED_FIELD("kernel", config, window.size), FRL_PER_AXIS, NULL, "Size of the window."}, \
    {FRL_NAMED_FIELD("stride", config, window.stride), FRL_PER_AXIS, "1", "Step between windows."}, \
    FRL_DILATION_FIELD(config)
#define FRL_GROUPS_FIELD(config) \
    {FRL_FIELD(config, groups), FRL_POSITIVE, "1", \
     "Splits the channels and the filters into this many separate convolutions."}
#define FRL_PADDING_FIELDS(config) \
    {FRL_NAMED_FIELD("padding", config, window.padding), FRL_PADDING, "valid", \
     "`valid` adds none. `same` gives ceil(size / stride) outputs, any odd cell at the end. " \
     "`causal` gives as many, with all the padding in front."}, \
    {FRL_NAMED_FIELD("strict", config, window.strict), FRL_BOOLEAN, "false", \
     "Whether it is an error for cells to be left over after the last window."}, \
    {FRL_NAMED_FIELD("masking", config, window.masking), FRL_CHOICE(frl_maskings), "skip", \
     "`skip` passes over masked steps, so that a padded sequence gives what it gives alone. With " \
     "`pooled`, and for a mask of cells, a window is real if any cell under it is, as in DL4J."}
// clang-format on

// The number that a list has for one of `axes`. `what` names the list in a message.
int64_t frl_on_axis(frl_site *site, const char *what, const frl_per_axis *list, int axes, int axis,
                    int64_t if_open);

// The numbers of a padding at the two ends of each axis. With one axis, two numbers are its ends.
void frl_amounts_of(int64_t *before, int64_t *after, frl_site *site, const frl_padding *padding,
                    int axes);

// [window..., inputs, outputs]
ferrule_shape frl_kernel_shape(const frl_window *window, int64_t inputs, int64_t outputs);

// Whether `groups` divides both numbers. If not, fails the graph.
bool frl_check_groups(frl_site *site, int64_t groups, int64_t channels, int64_t filters);

frl_window frl_window_of(frl_site *site, const frl_window_config *config, int axes);

// Also checks that the window fits `x`, so that this is said before anything about weights.
frl_window frl_window_from_config(frl_site *site, const frl_window_config *config, int axes,
                                  frl_value x);

#endif
