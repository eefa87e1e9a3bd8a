#include "op/math.h"

static ferrule_status infer(frl_tensor *out, const frl_tensor *const *in, const void *attributes) {
    frl_product_form form = *(const frl_product_form *)attributes;
    const ferrule_shape *a = &in[0]->shape, *b = &in[1]->shape;
    bool fits = a->rank > 0 && b->rank > 0;
    if (form == FRL_PRODUCT_TRANSPOSED_A) {
        fits = fits && frl_sizes_agree(frl_shape_rows(a), frl_shape_rows(b));
        out->shape = FERRULE_SHAPE(frl_shape_channels(a), frl_shape_channels(b));
    } else {
        int shared = form == FRL_PRODUCT ? 0 : 1;
        fits = fits && b->rank == 2 && frl_sizes_agree(frl_shape_channels(a), b->sizes[shared]);
        if (fits) out->shape.sizes[a->rank - 1] = b->sizes[1 - shared];
    }
    if (fits) return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE, "cannot multiply matrices of shapes %s and %s",
                    frl_shape_text(a).chars, frl_shape_text(b).chars);
}

static ferrule_status infer_batched(frl_tensor *out, const frl_tensor *const *in,
                                    const void *attributes) {
    frl_product_form form = *(const frl_product_form *)attributes;
    const ferrule_shape *a = &in[0]->shape, *b = &in[1]->shape;
    int first = a->rank - 2, a_shared = form != FRL_PRODUCT_TRANSPOSED_A,
        b_shared = form == FRL_PRODUCT_TRANSPOSED_B;
    bool fits = first >= 0 && a->rank == b->rank &&
                frl_sizes_agree(a->sizes[first + a_shared], b->sizes[first + b_shared]);
    for (int axis = 0; axis < first; axis++)
        fits = fits && frl_sizes_agree(a->sizes[axis], b->sizes[axis]);
    if (!fits)
        return frl_fail(FERRULE_E_SHAPE, "cannot multiply batches of matrices of shapes %s and %s",
                        frl_shape_text(a).chars, frl_shape_text(b).chars);
    out->shape.sizes[first] = a->sizes[first + 1 - a_shared];
    out->shape.sizes[first + 1] = b->sizes[first + 1 - b_shared];
    return FERRULE_OK;
}

// The three forms are closed under differentiation. The input's gradient comes first, so that by
// the weights' gradient nothing reads the weights any more, and their update can fuse with it.
static void derive(frl_graph *graph, frl_derivation *derivation) {
    enum { A, B, DY };
    static const struct {
        frl_product_form form;
        int left, right;
    } rules[][2] = {
        [FRL_PRODUCT] = {{FRL_PRODUCT_TRANSPOSED_B, DY, B}, {FRL_PRODUCT_TRANSPOSED_A, A, DY}},
        [FRL_PRODUCT_TRANSPOSED_B] = {{FRL_PRODUCT, DY, B}, {FRL_PRODUCT_TRANSPOSED_A, DY, A}},
        [FRL_PRODUCT_TRANSPOSED_A] = {{FRL_PRODUCT_TRANSPOSED_B, B, DY}, {FRL_PRODUCT, A, DY}},
    };
    const frl_node *node = &derivation->node;
    const frl_product_form *form = (const void *)node->attributes;
    frl_value values[] = {node->inputs[0], node->inputs[1], derivation->output_gradients[0]};
    for (int i = 0; i < 2; i++)
        if (derivation->wanted[i])
            derivation->gradients[i] =
                frl_apply(graph, node->op,
                          FRL_OPERANDS(values[rules[*form][i].left], values[rules[*form][i].right]),
                          &rules[*form][i].form);
}

const frl_op frl_op_matmul = {
    .name = "matmul",
    .outputs = 1,
    .attributes_size = sizeof(frl_product_form),
    .infer = infer,
    .derive = derive,
    .takes_tail = true,
};

const frl_op frl_op_batched_matmul = {
    .name = "batched_matmul",
    .outputs = 1,
    .attributes_size = sizeof(frl_product_form),
    .infer = infer_batched,
    .derive = derive,
};

frl_value frl_matmul(frl_graph *graph, frl_product_form form, frl_value a, frl_value b) {
    return frl_apply(graph, &frl_op_matmul, FRL_OPERANDS(a, b), &form);
}
