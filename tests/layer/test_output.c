// Which loss an output settles on, and that it squashes its logits once and only once.
#include "support/support.h"

#include "model/model.h"

typedef struct {
    const char *name;
    const char *activation; // Of the dense layer that comes first.
    double dropout;         // The rate of the layer after that.
    const char *options;    // Of the loss that comes last.
    frl_loss loss;
    int squashings; // The softmaxes and sigmoids in the graph.
} output_case;

static const output_case cases[] = {
    {"nothing_said", "identity", 0, "", FRL_SQUARED_ERROR, 0},
    {"own_softmax", "identity", 0, "activation=softmax", FRL_CROSS_ENTROPY, 1},
    {"own_sigmoid", "identity", 0, "activation=sigmoid", FRL_BINARY_CROSS_ENTROPY, 1},
    {"loss_brings_softmax", "identity", 0, "loss=cross_entropy", FRL_CROSS_ENTROPY, 1},
    {"logits", "identity", 0, "activation=identity, loss=cross_entropy", FRL_CROSS_ENTROPY, 0},
    {"after_softmax", "softmax", 0, "", FRL_CROSS_ENTROPY, 1},
    {"said_after_softmax", "softmax", 0, "loss=cross_entropy", FRL_CROSS_ENTROPY, 1},
    {"said_after_sigmoid", "sigmoid", 0, "loss=cross_entropy", FRL_BINARY_CROSS_ENTROPY, 1},
    {"squared_error_after_sigmoid", "sigmoid", 0, "loss=mse", FRL_SQUARED_ERROR, 1},
    {"dropout_hides_softmax", "softmax", 0.5, "", FRL_SQUARED_ERROR, 1},
};

static void settles_alike_in_training_and_prediction(void **state) {
    const output_case *row = *state;
    ferrule_builder *builder = ferrule_builder_new(NULL);
    ferrule_node x = ferrule_input(builder, "x", FERRULE_SHAPE(4));
    x = ferrule_layer(builder, "dense", x, "units=3, activation=%s", row->activation);
    x = ferrule_layer(builder, "dropout", x, "rate=%g", row->dropout);
    ferrule_layer(builder, "loss", x, "%s", row->options);
    ferrule_model *model = NULL;
    EXPECT_OK(ferrule_model_build(&model, builder, NULL));
    for (int training = 0; training < 2; training++) {
        frl_network network;
        EXPECT_OK(frl_network_build(&network, &model->description, &model->parameters,
                                    &(frl_build_options){.training = training}));
        int squashings = 0;
        for (int64_t i = 0; i < network.graph.node_count; i++) {
            const frl_op *op = network.graph.nodes[i].op;
            squashings += op == &frl_op_softmax || op == &frl_op_activate;
        }
        assert_int_equal(network.terminals[1].objective.loss, row->loss);
        assert_int_equal(squashings, row->squashings);
        frl_network_free(&network);
    }
    ferrule_model_free(model);
    ferrule_builder_free(builder);
}

TEST(a_second_squashing_is_refused) {
    static const char *const between[][2] = {{"dropout", "rate=0.5"}, {"flatten", ""}};
    for (size_t i = 0; i < COUNT(between); i++) {
        ferrule_builder *builder = ferrule_builder_new(NULL);
        ferrule_node x = ferrule_input(builder, "x", FERRULE_SHAPE(2, 4));
        x = ferrule_layer(builder, "dense", x, "units=3, activation=sigmoid");
        x = ferrule_layer(builder, between[i][0], x, "%s", between[i][1]);
        ferrule_layer(builder, "loss", x, "loss=binary_cross_entropy");
        ferrule_model *model = NULL;
        EXPECT_ERROR(between[i][0], ferrule_model_build(&model, builder, NULL), FERRULE_E_OPTION,
                     "remove that activation");
        ferrule_builder_free(builder);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_second_squashing_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL) +
           run_rows(settles_alike_in_training_and_prediction, cases, COUNT(cases), sizeof *cases);
}
