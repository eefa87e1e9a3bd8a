// Layers that give the same values another shape.
#include "layer/axes.h"
#include "layer/cells.h"

typedef enum { ROW_MAJOR, COLUMN_MAJOR } element_order;

typedef struct {
    FRL_LIST_OF(FERRULE_MAX_RANK) shape;
    bool with_batch;
    element_order order;
} reshape_config;

typedef struct {
    frl_axis_list axes;
} permute_config;

typedef struct {
    int64_t size;
} rows_config;

static const frl_choice orders[] = {{"row_major", ROW_MAJOR}, {"column_major", COLUMN_MAJOR}, {0}};

static const frl_field reshape_fields[] = {
    {FRL_FIELD(reshape_config, shape), FRL_INTEGERS(-1, FRL_LARGEST_SIZE), NULL,
     "The new sizes. One may be -1, for what is left, and 0 keeps an axis as it is."},
    {FRL_FIELD(reshape_config, with_batch), FRL_BOOLEAN, "false",
     "Whether `shape` starts with the batch, which may then change."},
    {FRL_FIELD(reshape_config, order), FRL_CHOICE(orders), "row_major",
     "Whether the last axis varies fastest, or the first."},
    {0},
};
static const frl_field permute_fields[] = {
    {FRL_FIELD(permute_config, axes), FRL_AXES, NULL,
     "For each axis of the output, that of the input: 1 is the first after the batch."},
    {0}};
static const frl_field rows_fields[] = {
    {FRL_FIELD(rows_config, size), FRL_POSITIVE, NULL, "Width of the new rows."}, {0}};

// Reverses the axes from `first` on.
static frl_value reverse_axes(frl_graph *graph, frl_value x, int first) {
    frl_transpose_attributes reversed = {0};
    for (int axis = first, rank = frl_shape_of(graph, x).rank; axis < rank; axis++)
        reversed.order[axis] = rank - 1 - axis + first;
    return frl_apply(graph, &frl_op_transpose, FRL_OPERANDS(x), &reversed);
}

static ferrule_shape read_pattern(frl_site *site, const reshape_config *config,
                                  const ferrule_shape *input) {
    ferrule_shape pattern = {!config->with_batch};
    int unknown = 0;
    for (int64_t i = 0; i < config->shape.count && pattern.rank < FERRULE_MAX_RANK; i++) {
        int64_t size = (int64_t)config->shape.values[i];
        unknown += size == FERRULE_FREE;
        if (size == 0 && (pattern.rank >= input->rank || config->order == COLUMN_MAJOR))
            frl_graph_fail(site->graph, FERRULE_E_OPTION,
                           "'shape' has a 0 where no axis can be kept; give its size");
        pattern.sizes[pattern.rank++] = size;
    }
    if (unknown > 1 || pattern.rank < 2 ||
        pattern.rank != config->shape.count + !config->with_batch)
        frl_graph_fail(site->graph, FERRULE_E_OPTION,
                       "'shape' may have one -1, and must make 2 to %d axes with the batch",
                       FERRULE_MAX_RANK);
    return pattern;
}

static frl_value build_reshape(frl_site *site, const void *opaque, const frl_value *inputs) {
    const reshape_config *config = opaque;
    frl_graph *graph = site->graph;
    ferrule_shape input = frl_shape_of(graph, inputs[0]),
                  pattern = read_pattern(site, config, &input);
    int first = !config->with_batch, kept = 0;
    while (kept < frl_min(pattern.rank, input.rank) - 1 &&
           (kept < first || config->order == ROW_MAJOR) &&
           (pattern.sizes[kept] == 0 ||
            (pattern.sizes[kept] == input.sizes[kept] && input.sizes[kept] != FERRULE_FREE)))
        kept++;
    if (kept < 2)
        frl_refuse_stepping(site, inputs[0],
                            "it reshapes time; keep that axis with a 0 in 'shape'");
    frl_value x = frl_keep_mask_within(site, inputs[0], kept);
    if (config->order == ROW_MAJOR) return frl_reshape(graph, x, pattern);
    ferrule_shape reversed = pattern;
    for (int axis = first; axis < pattern.rank; axis++)
        reversed.sizes[axis] = pattern.sizes[pattern.rank - 1 - axis + first];
    return reverse_axes(graph, frl_reshape(graph, reverse_axes(graph, x, first), reversed), first);
}

static frl_value build_permute(frl_site *site, const void *config, const frl_value *inputs) {
    const frl_axis_list *axes = &((const permute_config *)config)->axes;
    frl_graph *graph = site->graph;
    frl_value x = inputs[0];
    ferrule_shape shape = frl_shape_of(graph, x);
    if (frl_axes_of(site, x, "axes", axes, 0, 0) != (1U << shape.rank) - 2)
        frl_graph_fail(graph, FERRULE_E_SHAPE, "'axes' must name each axis of %s after the batch",
                       frl_shape_text(&shape).chars);
    if (graph->status) return FRL_NONE;
    frl_transpose_attributes transpose = {0};
    int kept = 1;
    for (int axis = 1; axis < shape.rank; axis++) {
        transpose.order[axis] = frl_axis_of(site, x, "axes", (int64_t)axes->values[axis - 1]);
        kept += kept == axis && transpose.order[axis] == axis;
    }
    if (kept < 2) frl_refuse_stepping(site, x, "it moves the axis of time");
    site->has_own_steps |= kept < 2;
    if (frl_mask_rank(site, site->mask) > kept &&
        transpose.order[shape.rank - 1] == shape.rank - 1) {
        frl_value cells = frl_mask_widen(site, site->mask, x, shape.rank - 1);
        site->mask = frl_apply(graph, &frl_op_transpose, FRL_OPERANDS(cells), &transpose);
    } else {
        x = frl_keep_mask_within(site, x, kept);
    }
    return frl_apply(graph, &frl_op_transpose, FRL_OPERANDS(x), &transpose);
}

static frl_value build_rows(frl_site *site, const void *config, const frl_value *inputs) {
    frl_refuse_stepping(site, inputs[0], "it joins all the steps");
    return frl_reshape(site->graph, frl_keep_mask_within(site, inputs[0], 0),
                       FERRULE_SHAPE(FERRULE_FREE, ((const rows_config *)config)->size));
}

// clang-format off
FRL_DEFINE_LAYER(reshape, reshape_config, reshape_fields, build_reshape, 0,
    "Gives each example another shape. Padding along the axes that change becomes zeros.");
FRL_DEFINE_LAYER(permute, permute_config, permute_fields, build_permute, 0,
    "Reorders the axes after the batch.");
FRL_DEFINE_LAYER(resize_rows, rows_config, rows_fields, build_rows, 0,
    "PaddlePaddle's resize: cuts the whole batch into rows of `size` values, each an example.");
// clang-format on
