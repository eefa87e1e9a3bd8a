// The ops that reshape, move, look up, reduce or multiply.
#include "io/onnx/export/writer.h"

#include "op/arrange.h"
#include "op/lookup.h"
#include "op/math.h"
#include "op/sizes.h"

// The size of an axis of a view that varies, or NULL if it takes what is left.
static const char *size_in_view(onnx_writer *writer, const frl_node *node, int axis) {
    frl_value x = node->inputs[0], like = node->inputs[1];
    if (node->op == &frl_op_regroup) {
        const frl_regroup_attributes *regroup = (const void *)node->attributes;
        return regroup->shape.sizes[axis] ? NULL
                                          : frl_onnx_size_of(writer, like, regroup->axes[axis]);
    }
    if (node->op == &frl_op_split_rows)
        return axis < 2 ? frl_onnx_size_of(writer, like, axis)
                        : frl_onnx_size_of(writer, x, axis - 1);
    if (node->op == &frl_op_merge_axes) {
        int first = *(const int *)node->attributes;
        return axis == first ? NULL : frl_onnx_size_of(writer, x, axis + (axis > first));
    }
    if (node->op == &frl_op_split_axis) {
        int first = ((const frl_split_attributes *)node->attributes)->axis;
        return axis == first || axis == first + 1
                   ? NULL
                   : frl_onnx_size_of(writer, x, axis - (axis > first));
    }
    if (like) return frl_onnx_size_of(writer, like, axis);
    return ((const ferrule_shape *)node->attributes)->sizes[axis]
               ? NULL
               : frl_onnx_size_of(writer, x, axis);
}

static void view(onnx_writer *writer, const frl_node *node) {
    ferrule_shape shape = frl_shape_of(writer->graph, node->outputs[0]);
    if (node->op == &frl_op_reshape && node->inputs[1] == node->inputs[0]) {
        frl_onnx_give(writer, writer->values[node->inputs[0]].name);
        frl_onnx_give_turned(writer, writer->values[node->inputs[0]].turned);
        return;
    }
    int varying = 0;
    for (int axis = 0; axis < shape.rank; axis++) varying += shape.sizes[axis] == FERRULE_FREE;
    const char *x = frl_onnx_operand(writer, 0), *sizes[FERRULE_MAX_RANK];
    for (int axis = 0; axis < shape.rank && varying > 1; axis++) {
        sizes[axis] = shape.sizes[axis] == FERRULE_FREE ? size_in_view(writer, node, axis) : NULL;
        if (!sizes[axis]) sizes[axis] = frl_onnx_integers(writer, &shape.sizes[axis], 1);
    }
    frl_onnx_give(
        writer, frl_onnx_of_two(writer, "Reshape", x,
                                varying > 1 ? frl_onnx_join_sizes(writer, sizes, shape.rank)
                                            : frl_onnx_integers(writer, shape.sizes, shape.rank)));
}

static void transpose(onnx_writer *writer, const frl_node *node) {
    const frl_transpose_attributes *attributes = (const void *)node->attributes;
    frl_onnx_give(writer, frl_onnx_reorder(writer, frl_onnx_operand(writer, 0), attributes->order,
                                           frl_onnx_operand_shape(writer, 0).rank));
}

// Zeros are added before anything is cut, so that nothing is ever empty.
static void pad(onnx_writer *writer, const frl_node *node) {
    const frl_pad_attributes *amounts = (const void *)node->attributes;
    int rank = frl_onnx_operand_shape(writer, 0).rank;
    int64_t pads[2 * FERRULE_MAX_RANK], starts[FERRULE_MAX_RANK], ends[FERRULE_MAX_RANK];
    bool adds = false, cuts = false;
    for (int axis = 0; axis < rank; axis++) {
        int64_t before = amounts->before[axis], after = amounts->after[axis];
        pads[axis] = frl_max(before, 0);
        pads[rank + axis] = frl_max(after, 0);
        starts[axis] = frl_max(-before, 0);
        ends[axis] = after < 0 ? after : INT32_MAX;
        adds |= before > 0 || after > 0;
        cuts |= before < 0 || after < 0;
    }
    const char *x = frl_onnx_operand(writer, 0);
    if (adds) x = frl_onnx_of_two(writer, "Pad", x, frl_onnx_integers(writer, pads, 2 * rank));
    const char *first = cuts ? frl_onnx_integers(writer, starts, rank) : NULL;
    frl_onnx_give(writer, cuts ? frl_onnx_add_node(
                                     writer, "Slice",
                                     ONNX_NAMES(x, first, frl_onnx_integers(writer, ends, rank)))
                               : x);
}

static void concat(onnx_writer *writer, const frl_node *node) {
    int axis = ((const frl_concat_attributes *)node->attributes)->axis;
    bool is_turned = axis == frl_onnx_operand_shape(writer, 0).rank - 1 &&
                     !writer->values[node->inputs[0]].name &&
                     writer->values[node->inputs[0]].turned;
    const char *parts[FRL_MOST_CONCATENATED];
    size_t count = 0;
    for (; count < FRL_COUNT(parts) && node->inputs[count]; count++)
        parts[count] =
            (is_turned ? frl_onnx_turned_name : frl_onnx_name)(writer, node->inputs[count]);
    (is_turned ? frl_onnx_give_turned
               : frl_onnx_give)(writer, frl_onnx_add_node(writer, "Concat", parts, count));
    frl_onnx_set_integer(writer, "axis", is_turned ? 1 : axis);
}

static void positions(onnx_writer *writer, const frl_node *node) {
    int axis = ((const frl_positions_attributes *)node->attributes)->axis;
    frl_onnx_give(
        writer,
        frl_onnx_cast(writer,
                      frl_onnx_count_up(writer, frl_onnx_size_of(writer, node->inputs[0], axis)),
                      ONNX_FLOAT));
}

// ONNX Runtime blends only the axes of images, so any other is made the width of one.
static void upsample(onnx_writer *writer, const frl_node *node) {
    const frl_upsample_attributes *attributes = (const void *)node->attributes;
    int rank = frl_onnx_operand_shape(writer, 0).rank, axis = attributes->axis;
    bool is_turned = rank > 2 && axis > 0 && axis < rank - 1;
    if (attributes->linear && (!is_turned || rank > 5))
        frl_onnx_cannot_write(writer, "linear upsampling of such an axis");
    double scales[FERRULE_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    scales[axis + is_turned] = (double)attributes->factor;
    const char *x =
        is_turned ? frl_onnx_turned_name(writer, node->inputs[0]) : frl_onnx_operand(writer, 0);
    bool is_widened = attributes->linear && rank == 3;
    if (is_widened) x = frl_onnx_unsqueeze(writer, x, 3, 4);
    x = frl_onnx_add_node(
        writer, "Resize",
        ONNX_NAMES(
            x, "",
            frl_onnx_add_constant(writer, ONNX_FLOAT, FERRULE_SHAPE(rank + is_widened), scales)));
    frl_onnx_set_text(writer, "mode", attributes->linear ? "linear" : "nearest");
    if (is_widened)
        x = frl_onnx_of_two(writer, "Squeeze", x, frl_onnx_integers(writer, (int64_t[]){3}, 1));
    (is_turned ? frl_onnx_give_turned : frl_onnx_give)(writer, x);
}

static void reduce(onnx_writer *writer, const frl_node *node) {
    static const char *const ops[] = {
        [FRL_SUM] = "ReduceSum", [FRL_MEAN] = "ReduceMean", [FRL_MAXIMUM] = "ReduceMax"};
    const frl_reduce_attributes *axes = (const void *)node->attributes;
    const char *turned = writer->values[node->inputs[0]].turned;
    bool is_turned =
        turned && axes->first == 1 && axes->end == frl_onnx_operand_shape(writer, 0).rank - 1;
    frl_onnx_give(writer,
                  frl_onnx_reduce_axes(writer, ops[axes->reduction],
                                       is_turned ? turned : frl_onnx_operand(writer, 0),
                                       axes->first + is_turned, axes->end + is_turned, false));
}

static void multiply(onnx_writer *writer, const frl_node *node) {
    frl_product_form form = *(const frl_product_form *)node->attributes;
    const char *operands[2];
    for (int i = 0; i < 2; i++) {
        int rank = frl_onnx_operand_shape(writer, i).rank;
        operands[i] = frl_onnx_operand(writer, i);
        if (form == FRL_PRODUCT_TRANSPOSED_A && node->op == &frl_op_matmul) {
            operands[i] = frl_onnx_of(writer, "Flatten", operands[i]);
            frl_onnx_set_integer(writer, "axis", rank - 1);
            rank = 2;
        }
        if (form == (i ? FRL_PRODUCT_TRANSPOSED_B : FRL_PRODUCT_TRANSPOSED_A))
            operands[i] = frl_onnx_shift_axis(writer, operands[i], rank, rank - 1, rank - 2);
    }
    frl_onnx_give(writer, frl_onnx_of_two(writer, "MatMul", operands[0], operands[1]));
}

static void indices(onnx_writer *writer, const frl_node *node) {
    (void)node;
    const char *x = frl_onnx_operand(writer, 0),
               *is_whole = frl_onnx_of_two(writer, "Equal", x, frl_onnx_of(writer, "Floor", x));
    x = frl_onnx_cast(writer, x, ONNX_INT64);
    frl_onnx_give(writer, frl_onnx_where(writer, is_whole, x, frl_onnx_integer_scalar(writer, -1)));
}

// Whoever feeds the indices checks that each is within its field.
static void field_rows(onnx_writer *writer, const frl_node *node) {
    const frl_field_attributes *fields = (const void *)node->attributes;
    ferrule_shape shape = frl_onnx_operand_shape(writer, 1);
    int64_t width = frl_shape_channels(&shape);
    double *starts = frl_onnx_allocate(&writer->pool, width, sizeof *starts);
    for (int64_t i = 1; i < width; i++)
        starts[i] = starts[i - 1] + fields->sizes[(i - 1) % fields->count];
    const char *x = frl_onnx_operand(writer, 1);
    frl_onnx_give(writer, frl_onnx_of_two(writer, "Add", x,
                                          frl_onnx_add_constant(writer, ONNX_INT64,
                                                                FERRULE_SHAPE(width), starts)));
}

// Ours gives zeros for an index that is masked or is not in the table, where ONNX's fails.
static void gather(onnx_writer *writer, const frl_node *node) {
    const frl_node *maker = frl_producer(writer->graph, node->inputs[1]);
    int rank = frl_onnx_operand_shape(writer, 1).rank;
    const char *table = frl_onnx_operand(writer, 0), *rows = frl_onnx_operand(writer, 1);
    const char *is_real = node->inputs[2] ? frl_onnx_mask_of(writer, node->inputs[2], rank) : NULL;
    if (maker && maker->op != &frl_op_field_rows) {
        const char *is_inside =
            frl_onnx_of_two(writer, "Greater", rows, frl_onnx_integer_scalar(writer, -1));
        if (maker->op == &frl_op_indices)
            is_inside = frl_onnx_of_two(
                writer, "And", is_inside,
                frl_onnx_of_two(
                    writer, "Less", rows,
                    frl_onnx_of(writer, "Squeeze", frl_onnx_size_of(writer, node->inputs[0], 0))));
        is_real = is_real ? frl_onnx_of_two(writer, "And", is_real, is_inside) : is_inside;
        rows = frl_onnx_where(writer, is_real, rows, frl_onnx_integer_scalar(writer, 0));
    }
    const char *found = frl_onnx_of_two(writer, "Gather", table, rows);
    if (is_real) is_real = frl_onnx_unsqueeze(writer, is_real, rank, rank + 1);
    frl_onnx_give(writer,
                  is_real ? frl_onnx_where(writer, is_real, found, frl_onnx_real_scalar(writer, 0))
                          : found);
}

const onnx_rule frl_onnx_layout_rules[] = {
    {&frl_op_reshape, view},
    {&frl_op_regroup, view},
    {&frl_op_split_axis, view},
    {&frl_op_merge_axes, view},
    {&frl_op_split_rows, view},
    {&frl_op_transpose, transpose},
    {&frl_op_pad, pad},
    {&frl_op_concat, concat},
    {&frl_op_positions, positions},
    {&frl_op_upsample, upsample},
    {&frl_op_reduce, reduce},
    {&frl_op_matmul, multiply},
    {&frl_op_batched_matmul, multiply},
    {&frl_op_indices, indices},
    {&frl_op_field_rows, field_rows},
    {&frl_op_gather, gather},
    {0},
};
