// The public ops whose results follow the sizes of a value, which may vary.
#include "layer/expression/expression.h"

#include "op/sizes.h"

static const frl_field regroup_fields[] = {
    {FRL_FIELD(frl_op_options, shape), FRL_INTEGERS(-1, FRL_LARGEST_SIZE), NULL, "The new sizes."},
    {FRL_FIELD(frl_op_options, axes), FRL_INTEGERS(0, FERRULE_MAX_RANK - 1), FRL_AUTO,
     "For each 0 among those, the axis of the second operand whose size it stands for."},
    {0}};
static const frl_field positions_fields[] = {
    FRL_AXIS_FIELD,
    {FRL_NAMED_FIELD("least", frl_op_options, first), FRL_POSITIVE, "1", "The size that it needs."},
    {FRL_NAMED_FIELD("most", frl_op_options, end), FRL_POSITIVE, FRL_AUTO, "The size it allows."},
    {0}};
static const frl_field upsample_fields[] = {
    FRL_AXIS_FIELD,
    {FRL_NAMED_FIELD("factor", frl_op_options, groups), FRL_POSITIVE, "2", "Cells made of each."},
    {FRL_NAMED_FIELD("linear", frl_op_options, keep), FRL_BOOLEAN, "false",
     "Whether to blend between the cells' centres, rather than repeat."},
    {0}};
static const frl_field zeros_fields[] = {
    {FRL_FIELD(frl_op_options, shape), FRL_INTEGERS(1, FRL_LARGEST_SIZE), NULL, "Its sizes."}, {0}};

static frl_value regroup(const frl_statement *statement) {
    const frl_axis_list *axes = &statement->options.axes;
    frl_regroup_attributes attributes = {frl_shape_from_list(&statement->options.shape)};
    int rank = frl_shape_of(statement->graph, statement->in[1]).rank, copied = 0, open = 0;
    bool fits = true;
    for (int axis = 0; axis < attributes.shape.rank; axis++) {
        open += attributes.shape.sizes[axis] == FERRULE_FREE;
        if (attributes.shape.sizes[axis] != 0) continue;
        attributes.axes[axis] = (int)axes->values[copied++];
        fits &= attributes.axes[axis] < rank;
    }
    if (!fits || open > 1 || copied != axes->count)
        return frl_graph_fail(statement->graph, FERRULE_E_OPTION,
                              "'shape' can have only one -1, and 'axes' must give an axis of the "
                              "second operand for each 0");
    return frl_apply(statement->graph, &frl_op_regroup, statement->in, &attributes);
}

static frl_value positions(const frl_statement *statement) {
    const frl_op_options *options = &statement->options;
    frl_positions_attributes attributes = {frl_statement_axis(statement, options->axis),
                                           options->first, options->end,
                                           statement->expression->site->dtype};
    return frl_apply(statement->graph, &frl_op_positions, statement->in, &attributes);
}

static frl_value upsample(const frl_statement *statement) {
    const frl_op_options *options = &statement->options;
    frl_upsample_attributes attributes = {frl_statement_axis(statement, options->axis),
                                          options->groups, options->keep};
    return frl_apply(statement->graph, &frl_op_upsample, statement->in, &attributes);
}

static frl_value zeros(const frl_statement *statement) {
    return frl_constant(statement->expression->site, statement->expression->anchor,
                        frl_shape_from_list(&statement->options.shape), 0);
}

const frl_public_op frl_size_ops[] = {
    {"regroup", 2, 2, regroup, 0, 0, regroup_fields},
    {"positions", 1, 1, positions, 0, 1, positions_fields},
    {"upsample", 1, 1, upsample, 0, 1, upsample_fields},
    {"zeros", 0, 0, zeros, 0, 0, zeros_fields},
    {0},
};
