// Layers that share weights, and targets of layers that move steps.
#include "support/models.h"

static const char twice[] =
    "{'dtype': 'float64', 'inputs': {'x': [1]}, 'layers': ["
    "{'type': 'dense', 'name': 'first', 'units': 1, 'bias': false},"
    "{'type': 'dense', 'name': 'second', 'units': 1, 'bias': false, 'weights_of': 'first'},"
    "{'type': 'dense', 'units': 1, 'bias': false, 'weights_of': 'second'},"
    "{'type': 'loss', 'name': 'y', 'loss': 'mse'}]}";

// The loss is (w^3 x)^2, whose slope at w = x = 1 is 6.
TEST(a_shared_weight_gets_the_sum_of_its_gradients) {
    const double x = 1, y = 0;
    double weight = 1;
    ferrule_model *model = reloaded(model_of(NULL, twice), NULL);
    assert_null(ferrule_model_tensor(model, 1, NULL));
    EXPECT_OK(ferrule_model_set_tensor(model, "first.weight", FERRULE_FLOAT64, 1, &weight));
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT64, FERRULE_SHAPE(1, 1), &x));
    EXPECT_OK(ferrule_data_add_array(data, "y", FERRULE_FLOAT64, FERRULE_SHAPE(1, 1), &y));
    EXPECT_OK(ferrule_model_fit(model, data, "optimizer=sgd, learning_rate=0.01, epochs=1"));
    EXPECT_OK(ferrule_model_get_tensor(&weight, model, "first.weight", FERRULE_FLOAT64, 1));
    EXPECT_NEAR("the weight", weight, 0.94, 1e-14);
    ferrule_data_free(data);
    ferrule_model_free(model);
}

TEST(tensors_that_do_not_fit_are_not_shared) {
    ferrule_model *model = NULL;
    EXPECT_ERROR("shape",
                 load_description(
                     &model, NULL,
                     "{'inputs': {'x': [3]}, 'layers': [{'type': 'dense', 'name': 'a', 'units': 2},"
                     "{'type': 'dense', 'units': 2, 'weights_of': 'a'}]}"),
                 FERRULE_E_SHAPE, "'a.weight' to have shape [2, 2], but it has [3, 2]");
    EXPECT_ERROR("role",
                 load_description(
                     &model, NULL,
                     "{'inputs': {'x': [3]}, 'layers': [{'type': 'dense', 'name': 'a', 'units': 3},"
                     "{'type': 'layer_norm', 'weights_of': 'a'}]}"),
                 FERRULE_E_OPTION, "'a.gamma', which 'a' lacks");
}

TEST(a_shared_embedding_refuses_sparse_updates) {
    ferrule_model *model = model_of(
        NULL, "{'inputs': {'a': [1], 'b': [1]}, 'layers': ["
              "{'type': 'embedding', 'name': 'left', 'inputs': ['a'], 'vocabulary': 3, 'units': 2},"
              "{'type': 'embedding', 'name': 'right', 'inputs': ['b'], 'vocabulary': 3, 'units': 2,"
              "'weights_of': 'left'},"
              "{'type': 'dot', 'inputs': ['left', 'right']}, {'type': 'loss', 'loss': 'mse'}]}");
    ferrule_report *report = NULL;
    EXPECT_ERROR("sparse", ferrule_model_summarize(&report, model, "sparse=true"), FERRULE_E_OPTION,
                 "several layers share");
    ferrule_model_free(model);
}

TEST(targets_that_moved_steps_would_miss_are_refused) {
    static const float x[4] = {0}, masks[][4] = {{1, 1, 0, 0}, {0, 0, 1, 1}, {1, 0, 1, 0}};
    ferrule_model *model = model_of(
        NULL, "{'inputs': {'x': [4, 1]}, 'layers': [{'type': 'avg_pool1d'}, {'type': 'upsample1d'},"
              "{'type': 'output', 'name': 'y', 'units': 1, 'loss': 'mse'}]}");
    for (size_t i = 0; i < COUNT(masks); i++) {
        ferrule_data *data = NULL;
        EXPECT_OK(ferrule_data_new(&data, NULL));
        EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT32, FERRULE_SHAPE(1, 4, 1), x));
        EXPECT_OK(ferrule_data_add_array(data, "y", FERRULE_FLOAT32, FERRULE_SHAPE(1, 4, 1), x));
        EXPECT_OK(
            ferrule_data_add_array(data, "x_mask", FERRULE_FLOAT32, FERRULE_SHAPE(1, 4), masks[i]));
        ferrule_status status = ferrule_model_fit(model, data, "epochs=1");
        if (i == 0) {
            EXPECT_OK(status);
        } else {
            EXPECT_ERROR("padding", status, FERRULE_E_DATA, "pad at the end");
        }
        ferrule_data_free(data);
    }
    ferrule_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shared_weight_gets_the_sum_of_its_gradients),
        cmocka_unit_test(tensors_that_do_not_fit_are_not_shared),
        cmocka_unit_test(a_shared_embedding_refuses_sparse_updates),
        cmocka_unit_test(targets_that_moved_steps_would_miss_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
