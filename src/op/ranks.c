#include "op/ranks.h"

static void derive(frl_graph *graph, frl_derivation *derivation) {
    const frl_ranks_attributes *attributes = (const void *)derivation->node.attributes;
    derivation->gradients[0] =
        frl_sum_ranks_gradient(graph, attributes->group, derivation->output_gradients[0]);
}

const frl_op frl_op_sum_ranks = {
    .name = "sum_ranks",
    .outputs = 1,
    .attributes_size = sizeof(frl_ranks_attributes),
    .derive = derive,
    .overwrites = FRL_OPERAND(0),
};

frl_value frl_sum_ranks(frl_graph *graph, struct frl_group *group, frl_value x) {
    if (!group) return x;
    return frl_apply(graph, &frl_op_sum_ranks, FRL_OPERANDS(x), &(frl_ranks_attributes){group});
}

frl_value frl_sum_ranks_gradient(frl_graph *graph, struct frl_group *group, frl_value dy) {
    return frl_apply(graph, &frl_op_sum_ranks, FRL_OPERANDS(dy),
                     &(frl_ranks_attributes){group, true});
}
