// Layers that trade blocks of an image's cells for channels, or for examples.
#include "layer/cells.h"
#include "layer/window.h"

typedef struct {
    frl_per_axis size;
    frl_padding border;
} block_config;

// clang-format off
#define SIZE_FIELD {FRL_FIELD(block_config, size), FRL_PER_AXIS, "2", "Size of a block."}
// clang-format on

static const frl_field depth_fields[] = {SIZE_FIELD, {0}};
static const frl_field to_batch_fields[] = {
    SIZE_FIELD,
    {FRL_NAMED_FIELD("padding", block_config, border), FRL_AMOUNTS, "0", "Zeros to add first."},
    {0}};
static const frl_field from_batch_fields[] = {SIZE_FIELD,
                                              {FRL_NAMED_FIELD("cropping", block_config, border),
                                               FRL_AMOUNTS, "0", "Cells to cut off afterwards."},
                                              {0}};

static int64_t block_size(frl_site *site, const block_config *config, int axis) {
    return frl_on_axis(site, "'size'", &config->size, 2, axis, 1);
}

static frl_value transpose(frl_graph *graph, frl_value x, frl_transpose_attributes order) {
    return frl_apply(graph, &frl_op_transpose, FRL_OPERANDS(x), &order);
}

// To [batch, blocks down, row in block, blocks across, column in block, channels], and back.
static frl_value split_image(frl_site *site, const block_config *config, frl_value x) {
    for (int axis = 2; axis >= 1; axis--)
        x = frl_split_axis(site->graph, x, axis, FERRULE_FREE, block_size(site, config, axis - 1));
    return x;
}

static frl_value join_image(frl_graph *graph, frl_value x) {
    return frl_merge_axes(graph, frl_merge_axes(graph, x, 3), 1);
}

// Splits row and column in block from the front of an axis.
static frl_value split_block(frl_site *site, const block_config *config, frl_value x, int axis) {
    for (int i = 0; i < 2; i++)
        x = frl_split_axis(site->graph, x, axis + i, block_size(site, config, i), FERRULE_FREE);
    return x;
}

static frl_value change_border(frl_site *site, const block_config *config, int sign, frl_value x) {
    frl_pad_attributes border = {0};
    frl_amounts_of(border.before + 1, border.after + 1, site, &config->border, 2);
    bool changes = false;
    for (int axis = 1; axis <= 2; axis++) {
        changes |= (border.before[axis] *= sign) != 0;
        changes |= (border.after[axis] *= sign) != 0;
    }
    return changes ? frl_apply(site->graph, &frl_op_pad, FRL_OPERANDS(x), &border) : x;
}

static frl_value to_depth(frl_site *site, const void *config, frl_value x) {
    x = transpose(site->graph, split_image(site, config, x),
                  (frl_transpose_attributes){{0, 1, 3, 2, 4, 5}});
    return frl_merge_axes(site->graph, frl_merge_axes(site->graph, x, 3), 3);
}

static frl_value from_depth(frl_site *site, const void *config, frl_value x) {
    x = split_block(site, config, x, 3);
    return join_image(site->graph,
                      transpose(site->graph, x, (frl_transpose_attributes){{0, 1, 3, 2, 4, 5}}));
}

static frl_value from_depth_mask(frl_site *site, const void *config, frl_value cells) {
    frl_upsample_attributes copies = {3, block_size(site, config, 0) * block_size(site, config, 1)};
    return from_depth(site, config,
                      frl_apply(site->graph, &frl_op_upsample, FRL_OPERANDS(cells), &copies));
}

static frl_value to_batch(frl_site *site, const void *config, frl_value x) {
    x = split_image(site, config, change_border(site, config, 1, x));
    x = transpose(site->graph, x, (frl_transpose_attributes){{2, 4, 0, 1, 3, 5}});
    return frl_merge_axes(site->graph, frl_merge_axes(site->graph, x, 0), 0);
}

static frl_value from_batch(frl_site *site, const void *config, frl_value x) {
    x = transpose(site->graph, split_block(site, config, x, 0),
                  (frl_transpose_attributes){{2, 3, 0, 4, 1, 5}});
    return change_border(site, config, -1, join_image(site->graph, x));
}

enum { TO_DEPTH, FROM_DEPTH, TO_BATCH, FROM_BATCH };

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    static frl_cell_mover *const movers[] = {to_depth, from_depth, to_batch, from_batch};
    frl_cell_mover *move = movers[site->variant];
    frl_value x = inputs[0];
    if (!frl_expect_positions(site, x, 2)) return FRL_NONE;
    bool keeps_steps = site->variant < TO_BATCH && block_size(site, config, 0) == 1;
    if (keeps_steps && frl_mask_rank(site, site->mask) <= 2) return move(site, config, x);
    if (!keeps_steps) frl_refuse_stepping(site, x, "it works on blocks of steps");
    if (site->mask && site->variant >= TO_BATCH)
        site->mask = frl_mask_widen(site, site->mask, x, 3);
    x = frl_move_cells_mask(site, x, move == from_depth ? from_depth_mask : move, config);
    return move(site, config, x);
}

// clang-format off
FRL_DEFINE_LAYER(space_to_depth, block_config, depth_fields, build, TO_DEPTH,
    "Makes each block of [height, width, channels] one cell, whose channels are those of its cells "
    "row by row.");
FRL_DEFINE_LAYER(depth_to_space, block_config, depth_fields, build, FROM_DEPTH,
    "The inverse of `space_to_depth`.");
FRL_DEFINE_LAYER(space_to_batch, block_config, to_batch_fields, build, TO_BATCH,
    "Makes a batch of smaller images from each place in a block, and puts those batches end to "
    "end, row by row.");
FRL_DEFINE_LAYER(batch_to_space, block_config, from_batch_fields, build, FROM_BATCH,
    "The inverse of `space_to_batch`.");
// clang-format on
