// Convolution and pooling, for which ONNX has the channels first.
#include "io/onnx/export/writer.h"

#include "op/arrange.h"

static void set_window(onnx_writer *writer, const frl_window *window) {
    frl_onnx_set_integers(writer, "kernel_shape", window->size, window->axes);
    frl_onnx_set_integers(writer, "strides", window->stride, window->axes);
    frl_onnx_set_integers(writer, "dilations", window->dilation, window->axes);
}

// The amounts of `same` depend on the size only where there is a stride.
// Returns false if they do, and are then left to the runtime.
static bool find_padding(int64_t pads[2 * FRL_MAX_AXES], onnx_writer *writer,
                         const frl_window *window) {
    ferrule_shape shape = frl_onnx_operand_shape(writer, 0);
    bool is_open = false, is_plain = !window->first_is_padded;
    for (int axis = 0; axis < window->axes; axis++) {
        bool is_same = window->same && !(axis == 0 && window->first_is_padded);
        int64_t size = frl_max(shape.sizes[axis + 1], 1), stride = window->stride[axis],
                reach = frl_window_reach(window, axis);
        pads[axis] = frl_window_before(window, axis, size);
        int64_t covered = (frl_divide_up(size, stride) - 1) * stride + reach;
        pads[window->axes + axis] =
            is_same ? frl_max(covered - size, 0) - pads[axis] : window->after[axis];
        is_open |= is_same && stride > 1 && reach > 1 && shape.sizes[axis + 1] == FERRULE_FREE;
        is_plain &= window->dilation[axis] == 1 && reach >= stride;
    }
    if (is_open && !is_plain)
        frl_onnx_cannot_write(writer, "padding=same with such a stride, on a size that varies");
    return !is_open;
}

static void set_padding(onnx_writer *writer, const frl_window *window) {
    int64_t pads[2 * FRL_MAX_AXES] = {0};
    if (find_padding(pads, writer, window)) {
        frl_onnx_set_integers(writer, "pads", pads, 2 * window->axes);
    } else {
        frl_onnx_set_text(writer, "auto_pad", "SAME_UPPER");
    }
}

// From [window..., a, b] to [b, a, window...].
static const char *turned_weights(onnx_writer *writer, frl_value weights) {
    int rank = frl_shape_of(writer->graph, weights).rank,
        order[FERRULE_MAX_RANK] = {rank - 1, rank - 2};
    for (int axis = 2; axis < rank; axis++) order[axis] = axis - 2;
    frl_strided values;
    const frl_parameter *tensor = frl_onnx_find_stored(&values, writer, weights);
    if (!tensor) return frl_onnx_reorder(writer, frl_onnx_name(writer, weights), order, rank);
    values = frl_strided_permute(&values, order);
    return frl_onnx_add_stored(writer, tensor, &values);
}

static void convolution(onnx_writer *writer, const frl_node *node) {
    const frl_convolution_attributes *attributes = (const void *)node->attributes;
    const char *x = frl_onnx_turned_name(writer, node->inputs[0]);
    frl_onnx_give_turned(
        writer, frl_onnx_of_two(writer, "Conv", x, turned_weights(writer, node->inputs[1])));
    set_window(writer, &attributes->window);
    set_padding(writer, &attributes->window);
    frl_onnx_set_integer(writer, "group", attributes->groups);
}

// What is cut off each end is the same whatever the size.
static void transposed_convolution(onnx_writer *writer, const frl_node *node) {
    const frl_convolution_attributes *attributes = (const void *)node->attributes;
    const frl_window *window = &attributes->window;
    int64_t pads[2 * FRL_MAX_AXES], added[FRL_MAX_AXES];
    for (int axis = 0; axis < window->axes; axis++) {
        int64_t last = frl_transposed_last_cells(writer->graph, node, axis);
        pads[axis] = frl_window_before(window, axis, window->stride[axis] + last);
        int64_t spare = frl_window_reach(window, axis) - pads[axis] - last;
        pads[window->axes + axis] = frl_max(spare, 0);
        added[axis] = frl_max(-spare, 0);
    }
    const char *x = frl_onnx_turned_name(writer, node->inputs[2]);
    frl_onnx_give_turned(writer, frl_onnx_of_two(writer, "ConvTranspose", x,
                                                 turned_weights(writer, node->inputs[1])));
    set_window(writer, window);
    frl_onnx_set_integers(writer, "pads", pads, 2 * window->axes);
    frl_onnx_set_integers(writer, "output_padding", added, window->axes);
    frl_onnx_set_integer(writer, "group", attributes->groups);
}

static int64_t count_taps(const frl_window *window) {
    int64_t taps = 1;
    for (int axis = 0; axis < window->axes; axis++) taps *= window->size[axis];
    return taps;
}

// Runtimes differ on how uneven padding counts in a mean, so the zeros are made real.
static const char *add_zeros(onnx_writer *writer, const frl_window *window, const char *x) {
    int64_t pads[2 * FRL_MAX_AXES] = {0}, axes[] = {2, 3, 4}, total = 0;
    if (!find_padding(pads, writer, window))
        frl_onnx_cannot_write(writer,
                              "padding=same that counts, with a stride, on a size that varies");
    for (int i = 0; i < 2 * window->axes; i++) total += pads[i];
    if (total == 0) return x;
    const char *amounts = frl_onnx_integers(writer, pads, 2 * window->axes);
    return frl_onnx_add_node(
        writer, "Pad", ONNX_NAMES(x, amounts, "", frl_onnx_integers(writer, axes, window->axes)));
}

static void pool(onnx_writer *writer, const frl_node *node) {
    const frl_pool_attributes *attributes = (const void *)node->attributes;
    const frl_window *window = &attributes->window;
    bool is_sum = attributes->reduction == FRL_SUM, counts = is_sum || attributes->counts_padding;
    const char *y = frl_onnx_turned_name(writer, node->inputs[0]);
    y = frl_onnx_of(writer, attributes->reduction == FRL_MAXIMUM ? "MaxPool" : "AveragePool",
                    counts ? add_zeros(writer, window, y) : y);
    set_window(writer, window);
    if (!counts) set_padding(writer, window);
    frl_onnx_give_turned(
        writer, is_sum ? frl_onnx_of_two(writer, "Mul", y,
                                         frl_onnx_real_scalar(writer, (double)count_taps(window)))
                       : y);
}

// A convolution in which each filter picks one channel under one tap.
static void patches(onnx_writer *writer, const frl_node *node) {
    const frl_window *window = (const void *)node->attributes;
    ferrule_shape input = frl_onnx_operand_shape(writer, 0);
    int64_t channels = frl_shape_channels(&input), taps = count_taps(window);
    ferrule_shape shape = {window->axes + 2, {taps * channels, channels}};
    for (int axis = 0; axis < window->axes; axis++) shape.sizes[axis + 2] = window->size[axis];
    double *picks = frl_onnx_allocate(&writer->pool, frl_shape_count(&shape), sizeof *picks);
    for (int64_t filter = 0; filter < taps * channels; filter++)
        picks[(filter * channels + filter % channels) * taps + filter / channels] = 1;
    const char *x = frl_onnx_turned_name(writer, node->inputs[0]);
    frl_onnx_give_turned(writer,
                         frl_onnx_of_two(writer, "Conv", x,
                                         frl_onnx_add_constant(writer, ONNX_FLOAT, shape, picks)));
    set_window(writer, window);
    set_padding(writer, window);
}

const onnx_rule frl_onnx_window_rules[] = {
    {&frl_op_convolution, convolution},
    {&frl_op_convolution_input_gradient, transposed_convolution},
    {&frl_op_pool, pool},
    {&frl_op_patches, patches},
    {0},
};
