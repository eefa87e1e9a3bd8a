// Defines a layer, a vertex of two inputs and a loss, trains a network of them, and saves it. The
// file needs none of this code: `ferrule predict custom.safetensors` runs it.
#include <ferrule/ferrule.h>
#include <math.h>
#include <stdio.h>

// A gated linear unit: x W * sigmoid(x V).
static ferrule_value gated(void *user, ferrule_expression *e, const ferrule_value *in,
                           size_t count) {
    (void)user, (void)count;
    ferrule_shape shape =
        FERRULE_SHAPE(ferrule_value_size(e, in[0], -1), (int64_t)ferrule_option(e, "units", NAN));
    ferrule_value linear = ferrule_matmul(e, in[0], ferrule_weight(e, "weight", shape, NULL));
    ferrule_value gate = ferrule_matmul(e, in[0], ferrule_weight(e, "gate", shape, NULL));
    return ferrule_multiply(e, linear, ferrule_op(e, "sigmoid", gate, NULL));
}

// A learned share of each channel from one input, and the rest from the other.
static ferrule_value blend(void *user, ferrule_expression *e, const ferrule_value *in,
                           size_t count) {
    (void)user, (void)count;
    ferrule_shape shape = FERRULE_SHAPE(ferrule_value_size(e, in[0], -1));
    ferrule_value share = ferrule_weight(e, "share", shape, "initializer=zeros");
    share = ferrule_op(e, "sigmoid", share, NULL);
    return ferrule_add(e, in[1], ferrule_multiply(e, share, ferrule_subtract(e, in[0], in[1])));
}

// Charbonnier's loss, a smooth absolute error: sqrt(error * error + 0.01).
static ferrule_value charbonnier(void *user, ferrule_expression *e, const ferrule_value *in,
                                 size_t count) {
    (void)user, (void)count;
    ferrule_value error = ferrule_subtract(e, in[0], ferrule_labels(e, in[0]));
    ferrule_value square = ferrule_op(e, "square", error, NULL);
    square = ferrule_add(e, square, ferrule_number(e, 0.01));
    ferrule_set_loss(e, ferrule_op(e, "sqrt", square, NULL));
    return in[0];
}

static ferrule_status build(ferrule_model **out, ferrule_context *context) {
    ferrule_status error = ferrule_context_add_layer(context, "gated", gated, NULL, NULL);
    if (!error) error = ferrule_context_add_layer(context, "blend", blend, NULL, "inputs=2");
    if (!error)
        error =
            ferrule_context_add_layer(context, "charbonnier", charbonnier, NULL, "labels=values");
    if (error) return error;
    ferrule_builder *builder = ferrule_builder_new(context);
    ferrule_node x = ferrule_input(builder, "x", FERRULE_SHAPE(2)), branches[2];
    branches[0] = ferrule_layer(builder, "gated", x, "units=16");
    branches[1] = ferrule_layer(builder, "dense", x, "units=16, activation=tanh");
    ferrule_node node = ferrule_join(builder, "blend", branches, 2, NULL);
    node = ferrule_layer(builder, "dense", node, "units=1");
    ferrule_layer(builder, "charbonnier", node, NULL);
    error = ferrule_model_build(out, builder, "seed=7");
    ferrule_builder_free(builder);
    return error;
}

// The products of two numbers between -1 and 1.
static ferrule_status tabulate(ferrule_data **out, ferrule_context *context) {
    const char *names[] = {"a", "b", "product"};
    ferrule_status error = ferrule_data_new_table(out, context, names, 3, NULL);
    for (int a = -8; a <= 8; a++) {
        for (int b = -8; b <= 8 && !error; b++) {
            const double row[3] = {a / 8.0, b / 8.0, a * b / 64.0};
            char cells[3][16];
            for (int i = 0; i < 3; i++) snprintf(cells[i], sizeof cells[i], "%g", row[i]);
            error = ferrule_data_add_record(*out, (const char *[]){cells[0], cells[1], cells[2]});
        }
    }
    return error;
}

int main(void) {
    const char *questions[2][2] = {{"0.5", "0.5"}, {"-0.75", "0.5"}};
    ferrule_context *context = NULL;
    ferrule_model *model = NULL;
    ferrule_data *data = NULL;
    ferrule_predictor *predictor = NULL;

    ferrule_status error = ferrule_context_new(&context, NULL);
    if (!error) error = build(&model, context);
    if (!error) error = tabulate(&data, context);
    if (!error) error = ferrule_model_fit(model, data, "epochs=100, learning_rate=0.01");
    if (!error) error = ferrule_model_save(model, "custom.safetensors");
    if (!error) error = ferrule_predictor_new(&predictor, model, NULL);
    for (int i = 0; i < 2 && !error; i++) {
        float answer = 0;
        error = ferrule_predict_record(predictor, NULL, questions[i], 2);
        if (!error)
            error = ferrule_predictor_get_output(&answer, predictor, NULL, FERRULE_FLOAT32, 1);
        if (!error) printf("%s * %s: %.5f\n", questions[i][0], questions[i][1], answer);
    }
    if (error) fprintf(stderr, "custom: %s\n", ferrule_last_error());

    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    ferrule_data_free(data);
    ferrule_context_free(context);
    return error ? 1 : 0;
}
