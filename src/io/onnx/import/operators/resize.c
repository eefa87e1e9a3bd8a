// Resize works on one axis at a time, where each new cell is a weighted sum of the old ones.
#include "io/onnx/import/node.h"

#include "op/arrange.h"

// A size on which to find out whether an axis that varies is simply upsampled.
enum { TRIAL_SIZE = 7 };

typedef struct {
    const onnx_node *node;
    double from, to, scale;
} stretch;

static bool transforms_by(const stretch *axis, const char *mode) {
    return frl_onnx_text_is(axis->node, "coordinate_transformation_mode", mode);
}

static bool is_old(const stretch *axis) {
    return axis->node->reader->opset < 11;
}

// Where a new cell lies among the old. Float32 decides ties as other runtimes do.
static double source_of(const stretch *axis, double cell) {
    if (is_old(axis) || transforms_by(axis, "asymmetric")) return (float)(cell / axis->scale);
    if (transforms_by(axis, "align_corners"))
        return axis->to == 1 ? 0 : cell * (axis->from - 1) / (axis->to - 1);
    if (transforms_by(axis, "pytorch_half_pixel") && axis->to == 1) return 0;
    double centre = (float)((cell + 0.5) / axis->scale);
    if (transforms_by(axis, "tf_half_pixel_for_nn")) return centre;
    if (transforms_by(axis, "half_pixel_symmetric"))
        centre += axis->from / 2 * (1 - axis->to / (axis->scale * axis->from));
    return centre - 0.5;
}

static double nearest_cell(const stretch *axis, double cell) {
    const onnx_node *node = axis->node;
    double at = source_of(axis, cell);
    at = is_old(axis) || frl_onnx_text_is(node, "nearest_mode", "floor") ? floor(at)
         : frl_onnx_text_is(node, "nearest_mode", "ceil")                ? ceil(at)
         : frl_onnx_text_is(node, "nearest_mode", "round_prefer_ceil")   ? floor(at + 0.5)
                                                                         : ceil(at - 0.5);
    return fmax(0, fmin(at, axis->from - 1));
}

static double kernel_at(const stretch *axis, double distance) {
    if (frl_onnx_text_is(axis->node, "mode", "linear")) return fmax(1 - distance, 0);
    double a = frl_onnx_real(axis->node, "cubic_coeff_a", -0.75);
    if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

static bool blends(const stretch *axis) {
    return frl_onnx_text_is(axis->node, "mode", "linear") ||
           frl_onnx_text_is(axis->node, "mode", "cubic");
}

// Adds the share of each old cell to `shares`, at steps of `stride`.
static void find_shares(double *shares, int64_t stride, const stretch *axis, double cell) {
    if (!blends(axis)) {
        shares[(int64_t)nearest_cell(axis, cell) * stride] = 1;
        return;
    }
    double at = source_of(axis, cell), weights[4], total = 0;
    for (int i = 0; i < 4; i++) {
        double old = floor(at) - 1 + i;
        bool is_left_out =
            (old < 0 || old >= axis->from) && frl_onnx_integer(axis->node, "exclude_outside", 0);
        total += weights[i] = is_left_out ? 0 : kernel_at(axis, fabs(old - at));
    }
    for (int i = 0; i < 4; i++)
        shares[(int64_t)fmax(0, fmin(floor(at) - 1 + i, axis->from - 1)) * stride] +=
            weights[i] / total;
}

static bool is_upsampling(const stretch *given) {
    if (!frl_onnx_is_known(given->scale) || given->scale > 64 ||
        transforms_by(given, "align_corners"))
        return false;
    stretch axis = {given->node, TRIAL_SIZE, TRIAL_SIZE * given->scale, given->scale};
    frl_upsample_attributes upsample = {0, (int64_t)axis.scale, blends(&axis)};
    for (int cell = 0; cell < axis.to; cell++) {
        double shares[TRIAL_SIZE] = {0};
        find_shares(shares, 1, &axis, cell);
        frl_blend blend = frl_upsample_blend(&upsample, TRIAL_SIZE, cell);
        shares[blend.near] -= 1 - blend.share;
        shares[blend.far] -= blend.share;
        for (int old = 0; old < TRIAL_SIZE; old++)
            if (fabs(shares[old]) > 1e-6) return false;
    }
    return true;
}

static const onnx_tensor *upsample(const onnx_tensor *x, int index, const stretch *axis) {
    onnx_frame frame = frl_onnx_align(&x, 1, 1U << index);
    onnx_statement *operand = frl_onnx_arrange(x, &frame, true);
    int place = frl_onnx_place_of(&frame, index);
    onnx_shape shape = operand->shape;
    shape.sizes[place] = axis->to;
    onnx_statement *y = frl_onnx_op("upsample", operand, &shape, "axis=%d, factor=%.0f, linear=%s",
                                    place, axis->scale, blends(axis) ? "true" : "false");
    return frl_onnx_view(&frame, frl_onnx_along(y, place), x->type);
}

static const onnx_tensor *resize_axis(const onnx_tensor *x, int index, const stretch *axis) {
    onnx_reader *reader = x->reader;
    if (axis->scale == 1) return x;
    if (blends(axis) && !frl_onnx_is_real(x->type)) frl_onnx_lack(reader, "a blend of integers");
    if (is_upsampling(axis)) return upsample(x, index, axis);
    if (!frl_onnx_is_known(axis->from) || !frl_onnx_is_known(axis->to))
        frl_onnx_lack(reader, "such a scaling of a size that varies");
    if (axis->from < 1 || axis->to < 1) frl_onnx_lack(reader, "an empty tensor");
    if (is_old(axis) && axis->scale < 1) frl_onnx_lack(reader, "a scale below 1, before opset 11");
    // The standard and ONNX Runtime disagree about this.
    if (transforms_by(axis, "align_corners") && fabs(axis->from * axis->scale - axis->to) > 1e-4)
        frl_onnx_lack(reader, "align_corners, and a scale that gives no whole size");
    double *values = NULL;
    if (!blends(axis)) {
        const onnx_tensor *cells =
            frl_onnx_constant(&values, reader, ONNX_INT64, &ONNX_SHAPE(axis->to));
        for (int cell = 0; cell < axis->to; cell++) values[cell] = nearest_cell(axis, cell);
        return frl_onnx_take(x, index, cells);
    }
    const onnx_tensor *shares =
        frl_onnx_constant(&values, reader, x->type, &ONNX_SHAPE(axis->from, axis->to));
    for (int cell = 0; cell < axis->to; cell++)
        find_shares(values + cell, (int64_t)axis->to, axis, cell);
    int last = x->shape.rank - 1;
    return frl_onnx_move_axis(frl_onnx_matmul(frl_onnx_move_axis(x, index, last), shares), last,
                              index);
}

static stretch by_scale(const onnx_node *node, onnx_size from, double scale) {
    if (!(scale > 0)) frl_onnx_invalid(node->reader, "its scales must be above 0");
    if (!frl_onnx_is_known(from) && !frl_onnx_is_known(scale))
        frl_onnx_lack(node->reader, "such a scaling of a size that varies");
    return (stretch){node, from,
                     frl_onnx_is_known(from) ? floorf((float)fmin(from * scale, 1e30))
                                             : frl_onnx_times(node->reader, from, scale),
                     scale};
}

static stretch by_size(const onnx_node *node, onnx_size from, onnx_size to) {
    double scale = frl_onnx_is_known(from) && frl_onnx_is_known(to)
                       ? to / from
                       : frl_onnx_exact_quotient(node->reader, to, from);
    if (!(scale > 0) ||
        (!(frl_onnx_is_known(from) && frl_onnx_is_known(to)) && !frl_onnx_is_known(scale)))
        frl_onnx_lack(node->reader, "such a scaling of a size that varies");
    return (stretch){node, from, to, scale};
}

static const onnx_tensor *resize(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    onnx_list scales = frl_onnx_numbers(node, node->reader->opset < 11 ? 1 : 2, "scales");
    onnx_list sizes = frl_onnx_sizes(node, 3, "sizes"), axes = frl_onnx_numbers(node, -1, "axes");
    onnx_list given = sizes.count ? sizes : scales;
    if (given.count != (axes.values ? axes.count : x->shape.rank))
        frl_onnx_invalid(node->reader, "it needs a scale or a size for each axis");
    for (int i = 0; i < given.count; i++) {
        int index = frl_onnx_axis(node, axes.values ? axes.values[i] : i, x->shape.rank);
        stretch axis =
            (sizes.count ? by_size : by_scale)(node, x->shape.sizes[index], given.values[i]);
        x = resize_axis(x, index, &axis);
    }
    return x;
}

const onnx_operator frl_onnx_resize_operators[] = {
    {"Resize", resize, 1,
     "antialias=0 axes cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy=stretch "
     "mode=nearest|linear|cubic nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil "
     "coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_"
     "corners|asymmetric|tf_half_pixel_for_nn"},
    {"Upsample", resize, 1, "mode=nearest|linear scales"},
    {0},
};
