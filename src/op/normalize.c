#include "op/arrange.h"
#include "op/mask.h"
#include "op/ranks.h"

static ferrule_status infer_per_channel(frl_tensor *out, const frl_tensor *const *in,
                                        const void *attributes) {
    (void)attributes;
    out[0].shape = out[1].shape = FERRULE_SHAPE(frl_shape_channels(&in[0]->shape));
    return FERRULE_OK;
}

static ferrule_status infer_moments(frl_tensor *out, const frl_tensor *const *in,
                                    const void *attributes) {
    ferrule_status status = frl_mask_check(in[1], &in[0]->shape);
    return status ? status : infer_per_channel(out, in, attributes);
}

static ferrule_status infer_normalize(frl_tensor *out, const frl_tensor *const *in,
                                      const void *attributes) {
    (void)attributes;
    ferrule_shape channels = FERRULE_SHAPE(frl_shape_channels(&out->shape));
    for (int i = 1; i <= 4; i++)
        if (!frl_shapes_agree(&in[i]->shape, &channels))
            return frl_fail(FERRULE_E_SHAPE, "cannot normalise %s with statistics of shape %s",
                            frl_shape_text(&out->shape).chars, frl_shape_text(&in[i]->shape).chars);
    return FERRULE_OK;
}

// normalize_gradient divides the sums by this rank's rows, so it gets that portion of the whole.
static void merge_sums(frl_graph *graph, const frl_node *node, frl_value *dgamma,
                       frl_value *dbeta) {
    const frl_normalize_attributes *normalize = (const void *)node->attributes;
    int64_t channels = frl_shape_of(graph, *dgamma).sizes[0];
    frl_value sums = frl_concat(graph, (const frl_value[]){*dgamma, *dbeta}, 2, 0);
    sums = frl_sum_ranks_gradient(graph, normalize->group, sums);
    sums = frl_multiply(graph, sums, node->inputs[6]);
    *dgamma = frl_slice(graph, sums, 0, 0, channels);
    *dbeta = frl_slice(graph, sums, 0, channels, 2 * channels);
}

static void derive(frl_graph *graph, frl_derivation *derivation) {
    const frl_node *node = &derivation->node;
    const frl_normalize_attributes *normalize = (const void *)node->attributes;
    frl_value x = node->inputs[0], mean = node->inputs[1], variance = node->inputs[2];
    frl_value gamma = node->inputs[3], dy = derivation->output_gradients[0];
    frl_value dgamma =
        frl_apply(graph, &frl_op_normalize_sums, FRL_OPERANDS(x, mean, variance, dy), normalize);
    if (!dgamma) return;
    frl_value dbeta = dgamma + 1;
    derivation->gradients[3] = dgamma;
    derivation->gradients[4] = dbeta;
    if (!normalize->own_moments) dgamma = dbeta = FRL_NONE;
    if (normalize->group && derivation->wanted[0]) merge_sums(graph, node, &dgamma, &dbeta);
    derivation->gradients[0] = frl_apply(
        graph, &frl_op_normalize_gradient,
        FRL_OPERANDS(x, mean, variance, dy, gamma, dgamma, dbeta, node->inputs[5]), normalize);
}

const frl_op frl_op_moments = {
    .name = "moments",
    .outputs = 2,
    .infer = infer_moments,
    .constant = FRL_OPERAND(0) | FRL_OPERAND(1), // normalize_gradient accounts for the first.
};

const frl_op frl_op_normalize = {
    .name = "normalize",
    .outputs = 1,
    .attributes_size = sizeof(frl_normalize_attributes),
    .infer = infer_normalize,
    .derive = derive,
    .constant = FRL_OPERAND(1) | FRL_OPERAND(2) | FRL_OPERAND(5) | FRL_OPERAND(6),
    .overwrites = FRL_OPERAND(0),
    .takes_tail = true,
};

const frl_op frl_op_normalize_sums = {
    .name = "normalize_sums",
    .outputs = 2,
    .attributes_size = sizeof(frl_normalize_attributes),
    .infer = infer_per_channel,
};

const frl_op frl_op_normalize_gradient = {
    .name = "normalize_gradient",
    .outputs = 1,
    .attributes_size = sizeof(frl_normalize_attributes),
    .overwrites = FRL_OPERAND(0) | FRL_OPERAND(3),
};
