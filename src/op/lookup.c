#include "op/lookup.h"

#include "op/mask.h"

static ferrule_status infer(frl_tensor *out, const frl_tensor *const *in, const void *attributes) {
    const ferrule_shape *table = &in[0]->shape, *indices = &in[1]->shape;
    if (((const frl_gather_attributes *)attributes)->by_position &&
        indices->sizes[1] > table->sizes[0])
        return frl_fail(FERRULE_E_SHAPE,
                        "it knows %lld positions, but its input has %lld steps; give shorter "
                        "sequences, or raise 'length'",
                        (long long)table->sizes[0], (long long)indices->sizes[1]);
    if (indices->rank == FERRULE_MAX_RANK)
        return frl_fail(FERRULE_E_SHAPE, "its output would have over %d axes", FERRULE_MAX_RANK);
    out->shape = *indices;
    out->shape.sizes[out->shape.rank++] = table->sizes[1];
    return frl_mask_check(in[2], indices);
}

static void derive(frl_graph *graph, frl_derivation *derivation) {
    const frl_value *in = derivation->node.inputs;
    derivation->gradients[0] =
        frl_apply(graph, &frl_op_scatter_add,
                  FRL_OPERANDS(in[0], in[1], in[2], derivation->output_gradients[0]), NULL);
}

static ferrule_status infer_indices(frl_tensor *out, const frl_tensor *const *in,
                                    const void *attributes) {
    (void)in;
    (void)attributes;
    out->dtype = FERRULE_INT32;
    return FERRULE_OK;
}

const frl_op frl_op_indices = {
    .name = "indices", .outputs = 1, .infer = infer_indices, .constant = FRL_OPERAND(0)};

static ferrule_status infer_field_rows(frl_tensor *out, const frl_tensor *const *in,
                                       const void *attributes) {
    (void)attributes;
    *out = (frl_tensor){FERRULE_INT32, in[1]->shape, NULL};
    return FERRULE_OK;
}

const frl_op frl_op_field_rows = {
    .name = "field_rows",
    .outputs = 1,
    .attributes_size = sizeof(frl_field_attributes),
    .infer = infer_field_rows,
    .shape_only = FRL_OPERAND(0),
    .constant = FRL_OPERAND(0) | FRL_OPERAND(1),
};

const frl_op frl_op_gather = {
    .name = "gather",
    .outputs = 1,
    .attributes_size = sizeof(frl_gather_attributes),
    .infer = infer,
    .derive = derive,
    .constant = FRL_OPERAND(1) | FRL_OPERAND(2),
};

const frl_op frl_op_scatter_add = {
    .name = "scatter_add", .outputs = 1, .shape_only = FRL_OPERAND(0)};
