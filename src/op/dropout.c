#include "op/ops.h"

#include "base/random.h"

// The draw is a function of the clock, so the gradient repeats it and no mask is stored.
static void derive(frl_graph *graph, frl_derivation *derivation) {
    const frl_node *node = &derivation->node;
    derivation->gradients[0] =
        frl_apply(graph, &frl_op_dropout,
                  FRL_OPERANDS(derivation->output_gradients[0], node->inputs[1]), node->attributes);
}

const frl_op frl_op_dropout = {
    .name = "dropout",
    .outputs = 1,
    .attributes_size = sizeof(frl_dropout_attributes),
    .derive = derive,
    .constant = FRL_OPERAND(1),
    .overwrites = FRL_OPERAND(0),
};

uint64_t frl_dropout_key(const frl_dropout_attributes *attributes, const int64_t *clock,
                         int64_t example) {
    uint64_t key = frl_random_bits(attributes->stream, (uint64_t)clock[FRL_CLOCK_SEED]);
    key = frl_random_bits(key, (uint64_t)clock[FRL_CLOCK_STEP]);
    return frl_random_bits(key, (uint64_t)(clock[FRL_CLOCK_FIRST_EXAMPLE] + example));
}

uint32_t frl_dropout_threshold(const frl_dropout_attributes *attributes) {
    return (uint32_t)(attributes->rate * 0x1p32);
}
