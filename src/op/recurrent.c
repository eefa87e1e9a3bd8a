#include "op/recurrent.h"

static ferrule_status check_operand(const frl_tensor *operand, ferrule_shape needed,
                                    const char *what) {
    if (!operand || frl_shapes_agree(&operand->shape, &needed)) return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE, "its %s must have shape %s, but has %s", what,
                    frl_shape_text(&needed).chars, frl_shape_text(&operand->shape).chars);
}

static ferrule_status infer(frl_tensor *out, const frl_tensor *const *in, const void *attributes) {
    const frl_recurrent_attributes *recurrent = attributes;
    const frl_tensor *weights = in[FRL_RECURRENT_WEIGHTS];
    int64_t batch = in[0]->shape.sizes[0], time = in[0]->shape.sizes[1];
    int64_t units = in[FRL_RECURRENT_LOOP]->shape.sizes[0];
    int64_t inputs = weights ? weights->shape.sizes[0] : frl_cell_blocks(recurrent->cell) * units;
    ferrule_shape state = FERRULE_SHAPE(batch, units);
    ferrule_status status = check_operand(in[0], FERRULE_SHAPE(batch, time, inputs),
                                          weights ? "input" : "projected input");
    if (!status) status = check_operand(in[FRL_RECURRENT_HIDDEN], state, "initial state");
    if (!status) status = check_operand(in[FRL_RECURRENT_CELL], state, "initial cell state");
    if (!status) status = check_operand(in[FRL_RECURRENT_MASK], FERRULE_SHAPE(batch, time), "mask");
    out[FRL_RESULT_SEQUENCE].shape =
        FERRULE_SHAPE(batch, recurrent->gives_sequence ? time : 1, units);
    out[FRL_RESULT_HIDDEN].shape = out[FRL_RESULT_CELL].shape = state;
    out[FRL_RESULT_SAVED].shape = FERRULE_SHAPE(
        batch, time, frl_recurrent_saved_width(recurrent->cell, units, weights ? inputs : 0));
    return status;
}

// A gradient that is not wanted is a lone zero.
static ferrule_status infer_gradient(frl_tensor *out, const frl_tensor *const *in,
                                     const void *attributes) {
    const frl_recurrent_attributes *recurrent = attributes;
    for (int i = 0; i < FRL_RECURRENT_MASK; i++)
        out[i].shape = recurrent->wanted & FRL_OPERAND(i) ? in[i]->shape : FERRULE_SHAPE(1);
    return FERRULE_OK;
}

static void derive(frl_graph *graph, frl_derivation *derivation) {
    frl_node *node = &derivation->node;
    frl_recurrent_attributes *recurrent = (void *)node->attributes;
    for (int i = 0; i < FRL_RECURRENT_MASK; i++)
        if (derivation->wanted[i]) recurrent->wanted |= FRL_OPERAND(i);
    node->inputs[FRL_RECURRENT_SAVED] = node->outputs[FRL_RESULT_SAVED];
    for (int i = !recurrent->gives_sequence; i < FRL_RESULT_SAVED; i++)
        node->inputs[FRL_RECURRENT_GRADIENTS + i] = derivation->output_gradients[i];
    frl_value first = frl_apply(graph, &frl_op_recurrent_gradient, node->inputs, recurrent);
    for (int i = 0; i < FRL_RECURRENT_MASK && first; i++) derivation->gradients[i] = first + i;
}

const frl_op frl_op_recurrent = {
    .name = "recurrent",
    .outputs = FRL_RESULT_SAVED + 1,
    .attributes_size = sizeof(frl_recurrent_attributes),
    .infer = infer,
    .derive = derive,
    .constant = FRL_OPERAND(FRL_RECURRENT_MASK) | FRL_OPERAND(FRL_RECURRENT_KEEP),
    .saves = true,
};

const frl_op frl_op_recurrent_gradient = {
    .name = "recurrent_gradient",
    .outputs = FRL_RECURRENT_MASK,
    .attributes_size = sizeof(frl_recurrent_attributes),
    .infer = infer_gradient,
};
