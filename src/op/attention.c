#include "op/attention.h"

#include "base/random.h"
#include "op/mask.h"

static ferrule_status check_memory(const frl_tensor *const *in) {
    const ferrule_shape *keys = &in[FRL_ATTENTION_KEYS]->shape,
                        *values = &in[FRL_ATTENTION_VALUES]->shape;
    if (!frl_sizes_agree(keys->sizes[0], in[0]->shape.sizes[0]) ||
        !frl_sizes_agree(keys->sizes[0], values->sizes[0]) ||
        !frl_sizes_agree(keys->sizes[1], values->sizes[1]))
        return frl_fail(FERRULE_E_SHAPE,
                        "the keys %s and the values %s must have the same examples and steps",
                        frl_shape_text(keys).chars, frl_shape_text(values).chars);
    return frl_mask_check(in[FRL_ATTENTION_KEY_MASK], keys);
}

static ferrule_status infer(frl_tensor *out, const frl_tensor *const *in, const void *attributes) {
    (void)attributes;
    const ferrule_shape *queries = &in[0]->shape, *keys = &in[FRL_ATTENTION_KEYS]->shape;
    if (frl_shape_channels(queries) != frl_shape_channels(keys))
        return frl_fail(FERRULE_E_SHAPE,
                        "the queries %s and the keys %s must have the same channels",
                        frl_shape_text(queries).chars, frl_shape_text(keys).chars);
    out->shape.sizes[2] = frl_tensor_channels(in[FRL_ATTENTION_VALUES]);
    ferrule_status status = check_memory(in);
    return status ? status : frl_mask_check(in[FRL_ATTENTION_QUERY_MASK], queries);
}

static ferrule_status infer_gradient(frl_tensor *out, const frl_tensor *const *in,
                                     const void *attributes) {
    (void)attributes;
    for (int i = 0; i <= FRL_ATTENTION_VALUES; i++) out[i].shape = in[i]->shape;
    return FERRULE_OK;
}

static frl_value apply_gradient(frl_graph *graph, frl_derivation *derivation, const frl_op *op) {
    frl_value first = frl_apply(graph, op, derivation->node.inputs, derivation->node.attributes);
    for (int i = 0; i <= FRL_ATTENTION_VALUES && first; i++) derivation->gradients[i] = first + i;
    return first;
}

static void derive(frl_graph *graph, frl_derivation *derivation) {
    derivation->node.inputs[FRL_ATTENTION_GRADIENT] = derivation->output_gradients[0];
    apply_gradient(graph, derivation, &frl_op_attention_gradient);
}

static ferrule_status infer_attending(frl_tensor *out, const frl_tensor *const *in,
                                      const void *attributes) {
    (void)out, (void)attributes;
    return check_memory(in);
}

static ferrule_status infer_attending_gradient(frl_tensor *out, const frl_tensor *const *in,
                                               const void *attributes) {
    out[FRL_ATTENDING_CONTEXT].shape = in[FRL_ATTENTION_VALUES]->shape;
    out[FRL_ATTENDING_QUERY_GRADIENT].shape = in[FRL_ATTENTION_KEYS]->shape;
    return infer_gradient(out, in, attributes);
}

static void derive_attending(frl_graph *graph, frl_derivation *derivation) {
    frl_node *node = &derivation->node;
    node->inputs[FRL_ATTENDING_SUMS] = node->outputs[1];
    node->inputs[FRL_ATTENDING_GRADIENT] = derivation->output_gradients[0];
    frl_value dx = apply_gradient(graph, derivation, &frl_op_attending_gradient);
    if (!dx) return;
    if (derivation->wanted[FRL_ATTENDING_MIX])
        derivation->gradients[FRL_ATTENDING_MIX] =
            frl_matmul(graph, FRL_PRODUCT_TRANSPOSED_A, dx + FRL_ATTENDING_CONTEXT, dx);
    if (derivation->wanted[FRL_ATTENDING_QUERY_WEIGHTS])
        derivation->gradients[FRL_ATTENDING_QUERY_WEIGHTS] =
            frl_matmul(graph, FRL_PRODUCT_TRANSPOSED_A, dx + FRL_ATTENDING_PREVIOUS,
                       dx + FRL_ATTENDING_QUERY_GRADIENT);
}

const frl_op frl_op_attention = {
    .name = "attention",
    .outputs = 1,
    .attributes_size = sizeof(frl_attention_attributes),
    .infer = infer,
    .derive = derive,
    .constant = FRL_OPERAND(FRL_ATTENTION_GRADIENT) - FRL_OPERAND(FRL_ATTENTION_KEY_MASK),
};

const frl_op frl_op_attention_gradient = {
    .name = "attention_gradient",
    .outputs = FRL_ATTENTION_VALUES + 1,
    .attributes_size = sizeof(frl_attention_attributes),
    .infer = infer_gradient,
};

const frl_op frl_op_attending = {
    .name = "attending",
    .outputs = 2,
    .attributes_size = sizeof(frl_attending_attributes),
    .infer = infer_attending,
    .derive = derive_attending,
    .constant = FRL_OPERAND(FRL_ATTENTION_KEY_MASK),
};

const frl_op frl_op_attending_gradient = {
    .name = "attending_gradient",
    .outputs = FRL_ATTENDING_QUERY_GRADIENT + 1,
    .attributes_size = sizeof(frl_attending_attributes),
    .infer = infer_attending_gradient,
};

uint64_t frl_attention_dropout_key(const frl_attention_attributes *attributes, const int64_t *clock,
                                   int64_t example, int64_t head, int64_t query_number) {
    uint64_t key =
        frl_random_bits(frl_dropout_key(&attributes->dropout, clock, example), (uint64_t)head);
    return frl_random_bits(key, (uint64_t)query_number);
}
