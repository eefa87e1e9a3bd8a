// Convolution and pooling, which become the built-in layers, channels last.
#include "io/onnx/import/node.h"

static void read_per_axis(int64_t *out, const onnx_node *node, const char *name, int count,
                          int64_t least) {
    onnx_list list = frl_onnx_numbers(node, -1, name);
    frl_onnx_expect_length(node, name, list, count);
    for (int i = 0; i < count; i++) {
        double value = list.values ? list.values[i] : (double)least;
        if (value < (double)least || value > 1e6)
            frl_onnx_invalid(node->reader, "its '%s' cannot be %.15g", name, value);
        out[i] = (int64_t)value;
    }
}

// The size is that of the weights, if there are any. Padding is as `pads` has it.
static frl_window read_window(const onnx_node *node, const onnx_tensor *weights) {
    const onnx_tensor *x = node->in[0];
    frl_onnx_expect_rank(node, x, 3, FRL_MAX_AXES + 2);
    frl_window window = {.axes = x->shape.rank - 2};
    int64_t pads[2 * FRL_MAX_AXES] = {0};
    read_per_axis(window.size, node, "kernel_shape", window.axes, 1);
    read_per_axis(window.stride, node, "strides", window.axes, 1);
    read_per_axis(window.dilation, node, "dilations", window.axes, 1);
    if (!frl_onnx_text_is(node, "auto_pad", "VALID"))
        read_per_axis(pads, node, "pads", 2 * window.axes, 0);
    if (weights &&
        (weights->shape.rank != x->shape.rank || !frl_onnx_shape_is_known(&weights->shape)))
        frl_onnx_invalid(node->reader, "its weights must be fixed, with as many axes as its input");
    if (!weights && !frl_onnx_attribute(node, "kernel_shape"))
        frl_onnx_invalid(node->reader, "it needs 'kernel_shape'");
    if (!frl_onnx_is_known(x->shape.sizes[1])) frl_onnx_lack(node->reader, "channels that vary");
    for (int axis = 0; axis < window.axes; axis++) {
        if (weights) window.size[axis] = (int64_t)weights->shape.sizes[axis + 2];
        window.before[axis] = pads[axis];
        window.after[axis] = pads[window.axes + axis];
    }
    return window;
}

static bool pads_itself(const onnx_node *node) {
    return frl_onnx_text_is(node, "auto_pad", "SAME_UPPER") ||
           frl_onnx_text_is(node, "auto_pad", "SAME_LOWER");
}

static void share_padding(frl_window *window, int axis, int64_t total, bool odd_goes_last) {
    window->before[axis] = odd_goes_last ? total / 2 : total - total / 2;
    window->after[axis] = total - window->before[axis];
}

// The amounts depend on the size only where there is a stride.
static void settle_padding(frl_window *window, const onnx_node *node) {
    bool is_upper = frl_onnx_text_is(node, "auto_pad", "SAME_UPPER");
    for (int axis = 0; axis < window->axes && pads_itself(node); axis++) {
        onnx_size size = node->in[0]->shape.sizes[axis + 2];
        int64_t stride = window->stride[axis],
                rest = frl_onnx_is_known(size) ? (int64_t)size % stride : 0;
        window->same |= !frl_onnx_is_known(size) && stride > 1;
        share_padding(window, axis,
                      frl_max(frl_window_reach(window, axis) - (rest ? rest : stride), 0),
                      is_upper);
    }
    if (window->same && !is_upper)
        frl_onnx_lack(node->reader, "SAME_LOWER and a stride, on a size that varies");
}

static const char *window_options(onnx_reader *reader, const frl_window *window) {
    const char *pairs = "";
    for (int axis = 0; axis < window->axes; axis++)
        pairs = frl_onnx_print(
            &reader->pool, "%s%s%s", pairs, axis ? ", " : "",
            frl_onnx_list_text(reader, (int64_t[]){window->before[axis], window->after[axis]}, 2));
    return frl_onnx_print(&reader->pool,
                          window->same ? "stride=%s, dilation=%s, padding=same%.0s"
                                       : "stride=%s, dilation=%s, padding=[%s]",
                          frl_onnx_list_text(reader, window->stride, window->axes),
                          frl_onnx_list_text(reader, window->dilation, window->axes), pairs);
}

static onnx_shape shape_after(const frl_window *window, const onnx_statement *x,
                              onnx_size channels) {
    onnx_shape shape = x->shape;
    shape.sizes[shape.rank - 1] = channels;
    for (int axis = 0; axis < window->axes; axis++) {
        int64_t stride = window->stride[axis];
        int64_t room = window->same ? -1
                                    : window->before[axis] + window->after[axis] -
                                          frl_window_reach(window, axis);
        onnx_size *size = &shape.sizes[axis + 1];
        *size = frl_onnx_quotient(
            x->reader, frl_onnx_plus(x->reader, *size, (double)(room + stride)), (double)stride);
        if (*size <= 0) frl_onnx_invalid(x->reader, "its window is larger than its input");
    }
    return shape;
}

static double read_groups(const onnx_node *node) {
    double groups = (double)frl_onnx_integer(node, "group", 1);
    if (groups < 1 || fmod(node->in[0]->shape.sizes[1], groups) != 0)
        frl_onnx_invalid(node->reader, "its 'group' must divide its input's channels");
    return groups;
}

// From [a, b, window...] to [window..., b, a].
static const onnx_tensor *turn_weights(const onnx_tensor *weights) {
    int last = weights->shape.rank - 1;
    return frl_onnx_move_axis(frl_onnx_move_axis(weights, 1, last), 0, last);
}

static onnx_statement *linear_layer(const char *type, onnx_statement *x, const onnx_shape *shape,
                                    const frl_window *window, const char *options) {
    onnx_reader *reader = x->reader;
    onnx_statement *layer =
        frl_onnx_layer(frl_onnx_print(&reader->pool, "%s%dd", type, window->axes), x, shape,
                       "filters=%.0f, kernel=%s, %s", shape->sizes[shape->rank - 1],
                       frl_onnx_list_text(reader, window->size, window->axes), options);
    layer->is_linear = true;
    return layer;
}

static const onnx_tensor *add_bias(const onnx_node *node, const onnx_tensor *y) {
    if (!node->in[2]) return y;
    const onnx_tensor *bias =
        frl_onnx_reshape(frl_onnx_as_weight(node->in[2]), ONNX_SHAPE(y->shape.sizes[1]));
    return frl_onnx_combine("add", y, frl_onnx_extend_rank(bias, y->shape.rank - 1));
}

// Weights that are shared, fixed or worked out are an operand of the op, rather than a layer's own.
static onnx_statement *kernel_statement(const onnx_tensor *weights) {
    onnx_frame frame = frl_onnx_align(&weights, 1, ~0U);
    if (frame.is_batched) frl_onnx_lack(weights->reader, "weights that are not constant");
    for (int axis = 0; axis < frame.rank; axis++) frl_onnx_move_last(&frame, axis);
    return frl_onnx_arrange(weights, &frame, true);
}

static const onnx_tensor *convolution(const onnx_node *node) {
    onnx_reader *reader = node->reader;
    const onnx_tensor *x = node->in[0], *weights = frl_onnx_as_weight(node->in[1]);
    frl_window window = read_window(node, weights);
    settle_padding(&window, node);
    double groups = read_groups(node), filters = weights->shape.sizes[0];
    if (weights->shape.sizes[1] * groups != x->shape.sizes[1] || fmod(filters, groups) != 0)
        frl_onnx_invalid(reader, "its weights do not suit its input's %.0f channels",
                         x->shape.sizes[1]);
    const char *options =
        frl_onnx_print(&reader->pool, "groups=%.0f, %s", groups, window_options(reader, &window));
    bool is_layer = frl_onnx_is_own_weight(weights);
    onnx_frame frame;
    onnx_statement *kernel = is_layer ? NULL : kernel_statement(turn_weights(weights));
    onnx_statement *operand = frl_onnx_channels_last(&frame, x), *y = NULL;
    onnx_shape shape = shape_after(&window, operand, filters);
    if (is_layer) {
        y = linear_layer("conv", operand, &shape, &window, options);
        frl_onnx_bind(y, "weight", turn_weights(weights));
    } else {
        y = frl_onnx_along(frl_onnx_statement(reader, "convolution",
                                              (onnx_statement *[]){operand, kernel}, 2, &shape,
                                              options),
                           1);
    }
    return add_bias(node, frl_onnx_channels_first(&frame, y, x->type));
}

// The padding is what must be cut off for the output to have the size that is asked for.
static void fit_output(frl_window *window, int64_t *extra, const onnx_node *node) {
    onnx_list wanted = frl_onnx_numbers(node, -1, "output_shape");
    if (wanted.values && wanted.count != window->axes + 2)
        frl_onnx_expect_length(node, "output_shape", wanted, window->axes);
    for (int axis = 0; axis < window->axes && (wanted.values || pads_itself(node)); axis++) {
        onnx_size size = node->in[0]->shape.sizes[axis + 2];
        double stride = (double)window->stride[axis],
               total = (double)(frl_window_reach(window, axis) + extra[axis]) - stride;
        if (wanted.values && !frl_onnx_is_known(size))
            frl_onnx_lack(node->reader, "'output_shape', on a size that varies");
        if (wanted.values)
            total += stride * size - wanted.values[wanted.count - window->axes + axis];
        if (fabs(total) > FRL_LARGEST_SIZE)
            frl_onnx_invalid(node->reader, "its 'output_shape' does not suit its input");
        extra[axis] += (int64_t)fmax(-total, 0);
        share_padding(window, axis, (int64_t)fmax(total, 0),
                      frl_onnx_text_is(node, "auto_pad", "SAME_UPPER"));
    }
}

static const onnx_tensor *transposed_convolution(const onnx_node *node) {
    onnx_reader *reader = node->reader;
    const onnx_tensor *x = node->in[0], *weights = frl_onnx_untie(node->in[1]);
    frl_window window = read_window(node, weights);
    int64_t extra[FRL_MAX_AXES] = {0};
    read_per_axis(extra, node, "output_padding", window.axes, 0);
    fit_output(&window, extra, node);
    double groups = read_groups(node);
    if (weights->shape.sizes[0] != x->shape.sizes[1])
        frl_onnx_invalid(reader, "its weights do not suit its input's %.0f channels",
                         x->shape.sizes[1]);
    onnx_frame frame;
    onnx_statement *operand = frl_onnx_channels_last(&frame, x);
    onnx_shape shape = operand->shape;
    shape.sizes[window.axes + 1] = weights->shape.sizes[1] * groups;
    for (int axis = 0; axis < window.axes; axis++) {
        int64_t stride = window.stride[axis];
        int64_t last = frl_window_reach(&window, axis) + extra[axis] - window.before[axis] -
                       window.after[axis];
        if (extra[axis] >= stride) frl_onnx_lack(reader, "as much output padding as its stride");
        shape.sizes[axis + 1] =
            frl_onnx_plus(reader, frl_onnx_times(reader, shape.sizes[axis + 1], (double)stride),
                          (double)(last - stride));
    }
    onnx_statement *y =
        linear_layer("conv_transpose", operand, &shape, &window,
                     frl_onnx_print(&reader->pool, "groups=%.0f, output_padding=%s, %s", groups,
                                    frl_onnx_list_text(reader, extra, window.axes),
                                    window_options(reader, &window)));
    frl_onnx_bind(y, "weight", turn_weights(weights));
    return add_bias(node, frl_onnx_channels_first(&frame, y, x->type));
}

// The cells that a last, partial window needs beyond the padding. None may start past the input.
static int64_t ceiling_cells(const onnx_node *node, const frl_window *window, int axis) {
    onnx_size size = node->in[0]->shape.sizes[axis + 2];
    int64_t stride = window->stride[axis], reach = frl_window_reach(window, axis);
    if (!frl_onnx_integer(node, "ceil_mode", 0) || pads_itself(node)) return 0;
    int64_t most = frl_max(frl_min(stride - 1, reach - 1 - window->after[axis]), 0);
    if (!frl_onnx_is_known(size)) return most;
    int64_t room = (int64_t)size + window->before[axis] + window->after[axis] - reach;
    int64_t needed = (stride - room % stride) % stride;
    return needed <= most ? needed : 0;
}

static const onnx_tensor *pool(const onnx_node *node) {
    onnx_reader *reader = node->reader;
    const onnx_tensor *x = node->in[0];
    frl_window window = read_window(node, NULL);
    settle_padding(&window, node);
    int64_t extra[FRL_MAX_AXES] = {0}, all_extra = 0;
    for (int axis = 0; axis < window.axes; axis++)
        all_extra += extra[axis] = ceiling_cells(node, &window, axis);
    bool counts_padding = frl_onnx_integer(node, "count_include_pad", 0);
    for (int axis = 0; axis < window.axes; axis++) {
        // The padding may count, but never the cells beyond it.
        if (counts_padding && all_extra) {
            x = frl_onnx_pad(x, axis + 2, (double)window.before[axis], (double)window.after[axis],
                             NULL);
            window.before[axis] = window.after[axis] = 0;
        }
        window.after[axis] += extra[axis];
    }
    onnx_frame frame;
    onnx_statement *operand = frl_onnx_channels_last(&frame, x);
    onnx_shape shape = shape_after(&window, operand, x->shape.sizes[1]);
    onnx_statement *y = frl_onnx_layer(
        frl_onnx_print(&reader->pool, "%s_pool%dd", node->variant, window.axes), operand, &shape,
        "size=%s, %s%s", frl_onnx_list_text(reader, window.size, window.axes),
        window_options(reader, &window),
        counts_padding && !all_extra ? ", count_padding=true" : "");
    return frl_onnx_channels_first(&frame, y, x->type);
}

#define SLIDING "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations kernel_shape pads strides "

const onnx_operator frl_onnx_window_operators[] = {
    {"Conv", convolution, 2, SLIDING "group"},
    {"ConvTranspose", transposed_convolution, 2, SLIDING "group output_padding output_shape"},
    {"MaxPool", pool, 1, SLIDING "ceil_mode storage_order", "max"},
    {"AveragePool", pool, 1, SLIDING "ceil_mode count_include_pad", "avg"},
    {0},
};
