// Transposed convolutions. A type's variant is its number of axes.
#include "layer/cells.h"
#include "layer/window.h"

typedef struct {
    int64_t filters, groups;
    frl_window_config window;
    frl_padding output_padding;
    bool shared_bias;
    frl_linear_config linear;
} transpose_config;

static const frl_field fields[] = {
    {FRL_FIELD(transpose_config, filters), FRL_POSITIVE, NULL, "Channels of the output."},
    FRL_KERNEL_FIELDS(transpose_config),
    {FRL_NAMED_FIELD("padding", transpose_config, window.padding), FRL_PADDING, "valid",
     "That of the convolution being transposed, so it is cut from the output. `same` gives "
     "size * stride cells."},
    {FRL_FIELD(transpose_config, output_padding), FRL_PADDING, "valid",
     "Cells added at the end of each axis, fewer than the stride. `valid` adds none, unless both "
     "paddings are `valid` and the stride exceeds the kernel: then, as in Keras, the difference."},
    FRL_GROUPS_FIELD(transpose_config),
    {FRL_FIELD(transpose_config, shared_bias), FRL_BOOLEAN, "true",
     "Whether all positions have one bias. If not, the input's size must be fixed."},
    FRL_LINEAR_FIELDS(transpose_config),
    {0},
};

typedef struct {
    frl_convolution_attributes convolution;
    int64_t extra[FRL_MAX_AXES];
} spreading;

static spreading describe(frl_site *site, const transpose_config *config) {
    spreading how = {{frl_window_of(site, &config->window, site->variant), config->groups}};
    const frl_window *window = &how.convolution.window;
    const frl_padding *given = &config->output_padding;
    bool is_given = given->mode == FRL_PAD_EXPLICIT;
    if ((!is_given && given->mode != FRL_PAD_VALID) || given->amounts.paired ||
        (is_given && window->same))
        frl_graph_fail(site->graph, FERRULE_E_OPTION,
                       "'output_padding' takes a number of cells for each axis, and does not go "
                       "with padding=same");
    for (int axis = 0; axis < window->axes; axis++) {
        int64_t stride = window->stride[axis];
        bool is_valid = config->window.padding.mode == FRL_PAD_VALID;
        how.extra[axis] =
            is_given ? frl_on_axis(site, "'output_padding'", &given->amounts, window->axes, axis, 0)
            : window->same ? stride - 1
            : is_valid     ? frl_max(stride - frl_window_reach(window, axis), 0)
                           : 0;
        if (how.extra[axis] >= stride)
            frl_graph_fail(site->graph, FERRULE_E_OPTION,
                           "'output_padding' must be less than the stride");
    }
    return how;
}

// A cell of the output is real if a real cell of the input reaches it.
static frl_value spread_mask(frl_site *site, const void *user, frl_value cells) {
    spreading how = *(const spreading *)user;
    how.convolution.groups = 1;
    frl_value ones = frl_constant(site, cells, frl_kernel_shape(&how.convolution.window, 1, 1), 1);
    return frl_transposed_convolution(site->graph, &how.convolution, how.extra, cells, ones);
}

// The real steps are together, and each adds a stride to the output's length.
static frl_value lengthen_mask(frl_site *site, const spreading *how, frl_value steps) {
    const frl_window *window = &how->convolution.window;
    int64_t last =
        window->same ? 1 : frl_window_reach(window, 0) - window->before[0] - window->after[0];
    steps = frl_apply(site->graph, &frl_op_upsample, FRL_OPERANDS(steps),
                      &(frl_upsample_attributes){1, window->stride[0]});
    return frl_resized_steps(site, steps, 0, last + how->extra[0] - window->stride[0]);
}

static frl_value build(frl_site *site, const void *opaque, const frl_value *inputs) {
    const transpose_config *config = opaque;
    frl_graph *graph = site->graph;
    frl_value x = inputs[0];
    if (!frl_expect_positions(site, x, site->variant)) return FRL_NONE;
    frl_refuse_stepping(site, x, "each step adds to the outputs of others");
    spreading how = describe(site, config);
    int64_t channels = frl_channels(site, x);
    if (!frl_check_groups(site, config->groups, channels, config->filters)) return FRL_NONE;
    site->gathers_steps = true;
    if (frl_mask_rank(site, site->mask) == 2) {
        x = frl_gather_real_steps(site, x);
        site->mask = lengthen_mask(site, &how, site->mask);
    } else {
        x = frl_move_cells_mask(site, x, spread_mask, &how);
    }
    ferrule_shape shape =
        frl_kernel_shape(&how.convolution.window, config->filters / config->groups, channels);
    frl_value y =
        frl_transposed_convolution(graph, &how.convolution, how.extra, x,
                                   frl_weight(site, "weight", shape, config->linear.initializer));
    return (config->shared_bias ? frl_finish_linear : frl_finish_unshared)(site, &config->linear,
                                                                           y);
}

// clang-format off
FRL_DEFINE_LAYER(conv_transpose1d, transpose_config, fields, build, 1,
    "As `conv_transpose2d`, over [time, channels].");
FRL_DEFINE_LAYER(conv_transpose2d, transpose_config, fields, build, 2,
    "Each cell of [height, width, channels] adds its product with `weight` [kernel height, kernel "
    "width, filters / groups, channels] to a window of the output: the input gradient of `conv2d`.");
FRL_DEFINE_LAYER(conv_transpose3d, transpose_config, fields, build, 3,
    "As `conv_transpose2d`, over [depth, height, width, channels].");
// clang-format on
