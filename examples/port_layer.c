// Ports a custom layer of Deeplearning4j's, opens a model that has one, and saves that in a file
// which needs none of this code:
//
//     port_layer MODEL.zip ported.safetensors
//
// The layer is the CustomLayer of DL4J's own examples: a dense layer with one activation on the
// first half of its outputs, and another on the rest.
#include <ferrule/ferrule.h>
#include <ferrule/io.h>
#include <math.h>
#include <stdio.h>

// The fields of the layer's JSON are its options. Weights take the stored values in the order in
// which they are declared.
static ferrule_value custom_layer(void *user, ferrule_expression *e, const ferrule_value *in,
                                  size_t count) {
    (void)user, (void)count;
    int units = (int)ferrule_option(e, "nout", NAN);
    // DL4J stores W column by column, which is its transpose row by row.
    ferrule_shape stored = FERRULE_SHAPE(units, ferrule_value_size(e, in[0], -1));
    ferrule_value weight = ferrule_weight(e, "weight", stored, NULL);
    ferrule_value sum = ferrule_matmul(e, in[0], ferrule_op(e, "transpose", weight, "order=[1,0]"));
    sum = ferrule_add(e, sum, ferrule_weight(e, "bias", FERRULE_SHAPE(units), NULL));
    ferrule_value halves[] = {ferrule_op(e, "slice", sum, "axis=-1, end=%d", units / 2),
                              ferrule_op(e, "slice", sum, "axis=-1, first=%d", units / 2)};
    const char *fields[] = {"activationFn", "secondActivationFunction"};
    for (int i = 0; i < 2; i++)
        halves[i] = ferrule_op(e, ferrule_option_text(e, fields[i], NULL), halves[i], NULL);
    return ferrule_combine(e, "concat", halves, 2, "axis=-1");
}

int main(int count, char **arguments) {
    if (count != 3) {
        fprintf(stderr, "usage: port_layer MODEL.zip OUT.safetensors\n");
        return 2;
    }
    ferrule_context *context = NULL;
    ferrule_model *model = NULL;
    ferrule_status error = ferrule_context_new(&context, NULL);
    if (!error) error = ferrule_context_add_layer(context, "CustomLayer", custom_layer, NULL, NULL);
    if (!error) error = ferrule_model_open(&model, context, arguments[1], NULL);
    if (!error) error = ferrule_model_save(model, arguments[2]);
    if (error) fprintf(stderr, "%s\n", ferrule_last_error());
    ferrule_model_free(model);
    ferrule_context_free(context);
    return error ? 1 : 0;
}
