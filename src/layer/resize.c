// Padding, cropping and upsampling. A type's variant is its number of axes.
#include "layer/cells.h"
#include "layer/window.h"

typedef enum { NEAREST, LINEAR } interpolation;

typedef struct {
    frl_padding amounts;
} border_config;

typedef struct {
    frl_per_axis size;
    interpolation interpolation;
} upsample_config;

static const frl_choice interpolations[] = {
    {"nearest", NEAREST}, {"linear", LINEAR}, {"bilinear", LINEAR}, {"trilinear", LINEAR}, {0}};

static const frl_field pad_fields[] = {{FRL_NAMED_FIELD("padding", border_config, amounts),
                                        FRL_AMOUNTS, "1", "Cells to add at the ends of each axis."},
                                       {0}};
static const frl_field crop_fields[] = {{FRL_NAMED_FIELD("cropping", border_config, amounts),
                                         FRL_AMOUNTS, NULL,
                                         "Cells to cut from the ends of each axis."},
                                        {0}};
static const frl_field upsample_fields[] = {
    {FRL_FIELD(upsample_config, size), FRL_PER_AXIS, "2", "How many cells each becomes."},
    {FRL_FIELD(upsample_config, interpolation), FRL_CHOICE(interpolations), "nearest",
     "`linear` is between the cells' centres, as in Keras, and in PyTorch with "
     "align_corners=False."},
    {0},
};

static frl_value pad(frl_site *site, const void *attributes, frl_value x) {
    return frl_apply(site->graph, &frl_op_pad, FRL_OPERANDS(x), attributes);
}

static frl_value change_border(frl_site *site, const border_config *config, int sign, frl_value x) {
    if (!frl_expect_positions(site, x, site->variant)) return FRL_NONE;
    frl_pad_attributes border = {0};
    frl_amounts_of(border.before + 1, border.after + 1, site, &config->amounts, site->variant);
    for (int axis = 1; axis <= site->variant; axis++) {
        border.before[axis] *= sign;
        border.after[axis] *= sign;
    }
    site->gathers_steps |= border.before[1] || border.after[1];
    if (!border.before[1] && !border.after[1] && frl_mask_rank(site, site->mask) <= 2)
        return pad(site, &border, x);
    if (border.before[1] || border.after[1])
        frl_refuse_stepping(site, x, "it works on the ends of the whole sequence");
    if (frl_mask_rank(site, site->mask) == 2) {
        x = frl_gather_real_steps(site, x);
        site->mask = frl_resized_steps(site, site->mask, border.before[1], border.after[1]);
    } else {
        x = frl_move_cells_mask(site, x, pad, &border);
    }
    return pad(site, &border, x);
}

static frl_value build_pad(frl_site *site, const void *config, const frl_value *inputs) {
    return change_border(site, config, 1, inputs[0]);
}

static frl_value build_crop(frl_site *site, const void *config, const frl_value *inputs) {
    return change_border(site, config, -1, inputs[0]);
}

// Over those of the layer's axes that x has. The widest comes first, while there is least to move.
static frl_value upsample(frl_site *site, const upsample_config *config, bool linear, frl_value x) {
    for (int axis = (int)frl_min(site->variant, frl_shape_of(site->graph, x).rank - 1); axis >= 1;
         axis--) {
        frl_upsample_attributes along = {
            axis, frl_on_axis(site, "'size'", &config->size, site->variant, axis - 1, 1), linear};
        if (along.factor > 1) x = frl_apply(site->graph, &frl_op_upsample, FRL_OPERANDS(x), &along);
    }
    return x;
}

static frl_value build_upsample(frl_site *site, const void *opaque, const frl_value *inputs) {
    const upsample_config *config = opaque;
    frl_graph *graph = site->graph;
    frl_value x = inputs[0], weights = FRL_NONE;
    bool linear = config->interpolation == LINEAR;
    if (!frl_expect_positions(site, x, site->variant)) return FRL_NONE;
    if (linear) frl_refuse_stepping(site, x, "it interpolates toward the next step");
    site->gathers_steps |= linear;
    int mask_rank = frl_mask_rank(site, site->mask);
    if (linear && mask_rank > 1) { // Dividing by the real cells' weights makes their edge the edge.
        x = mask_rank == 2 ? frl_gather_real_steps(site, x) : frl_select(graph, x, site->mask, 0);
        weights = upsample(site, config, true, site->mask);
        for (int axis = mask_rank; axis < site->variant + 2; axis++)
            weights = frl_insert_axis(graph, weights, axis);
    }
    if (mask_rank > 1) site->mask = upsample(site, config, false, site->mask);
    x = upsample(site, config, linear, x);
    return weights ? frl_binary(graph, FRL_RATIO, x, weights) : x;
}

// clang-format off
#define DEFINE_RESIZES(name, config, build, what) \
    FRL_DEFINE_LAYER(name##1d, config, name##_fields, build, 1, what " [time, channels]."); \
    FRL_DEFINE_LAYER(name##2d, config, name##_fields, build, 2, what " [height, width, channels]."); \
    FRL_DEFINE_LAYER(name##3d, config, name##_fields, build, 3, \
                     what " [depth, height, width, channels].")

DEFINE_RESIZES(pad, border_config, build_pad, "Adds zeros around the positions of");
DEFINE_RESIZES(crop, border_config, build_crop, "Cuts the outer positions from");
DEFINE_RESIZES(upsample, upsample_config, build_upsample, "Multiplies the positions of");
// clang-format on
