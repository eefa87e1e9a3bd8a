// What a model's summary and gradient check say.
#include "support/models.h"

#include <jansson.h>
#include <stdlib.h>

static json_t *parsed(ferrule_report *report) {
    json_t *tree = json_loads(ferrule_report_json(report), 0, NULL);
    EXPECT(tree, "not JSON: %s", ferrule_report_json(report));
    ferrule_report_free(report);
    return tree;
}

static double number(const json_t *object, const char *name) {
    const json_t *value = json_object_get(object, name);
    EXPECT(json_is_number(value), "there is no number '%s'", name);
    return json_number_value(value);
}

static ferrule_model *image_model(void) {
    image_set images = new_images(NULL, 2, 4);
    ferrule_model *model = model_of(NULL, image_network);
    EXPECT_OK(ferrule_model_adapt(model, images.data));
    free_images(&images);
    return model;
}

static json_t *summary_of(const ferrule_model *model, int batch, const char *optimizer) {
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_summarize(&report, model, "batch=%d, optimizer=%s", batch, optimizer));
    return parsed(report);
}

TEST(a_summary_counts_each_layer) {
    static const struct {
        const char *name, *shape;
        int values, parameters;
    } expected[] = {
        {"stem", "[4,4,8]", 128, 3 * 3 * 3 * 8 + 8},
        {"conv2d_2", "[4,4,8]", 128, 3 * 3 * 8 * 8},
        {"norm", "[4,4,8]", 128, 2 * 8},
        {"add_1", "[4,4,8]", 128, 0},
        {"activation_1", "[4,4,8]", 128, 0},
        {"max_pool2d_1", "[2,2,8]", 32, 0},
        {"flatten_1", "[32]", 32, 0},
        {"dropout_1", "[32]", 32, 0},
        {"hidden", "[24]", 24, 32 * 24 + 24},
        {"answer", "[3]", 3, 24 * 3 + 3},
    };
    ferrule_model *model = image_model();
    json_t *summary = summary_of(model, 5, "adam"), *layers = json_object_get(summary, "layers");
    assert_int_equal(json_array_size(layers), COUNT(expected));
    int total = 0;
    for (size_t i = 0; i < COUNT(expected); i++) {
        const json_t *layer = json_array_get(layers, i);
        const char *name = expected[i].name;
        char shape[32] = "";
        json_dumpb(json_object_get(layer, "shape"), shape, sizeof shape - 1, JSON_COMPACT);
        assert_string_equal(json_string_value(json_object_get(layer, "name")), name);
        assert_string_equal(shape, expected[i].shape);
        EXPECT_NEAR(name, number(layer, "parameters"), expected[i].parameters, 0);
        EXPECT_NEAR(name, number(layer, "bytes"), 5 * 4 * expected[i].values, 0);
        EXPECT(!expected[i].parameters || json_array_size(json_object_get(layer, "train_kernels")),
               "%s has no kernels", name);
        total += expected[i].parameters;
    }
    EXPECT_NEAR("all", number(summary, "parameters"), total, 0);
    json_decref(summary);
    ferrule_model_free(model);
}

static void *allocate_and_add_up(void *total, size_t size_bytes) {
    size_t *block = malloc(size_bytes + sizeof(max_align_t));
    if (!block) return NULL;
    *(size_t *)total += *block = size_bytes;
    return (max_align_t *)block + 1;
}

static void release_and_take_off(void *total, void *given) {
    void *block = (max_align_t *)given - 1;
    *(size_t *)total -= *(size_t *)block;
    free(block);
}

TEST(a_summary_foretells_the_memory_that_is_taken) {
    size_t total = 0;
    ferrule_context *context = NULL;
    EXPECT_OK(ferrule_context_new_with_allocator(&context, allocate_and_add_up,
                                                 release_and_take_off, &total, NULL));
    image_set images = new_images(NULL, 128, 32);
    ferrule_model *model = model_of(context, image_network);
    EXPECT_OK(ferrule_model_adapt(model, images.data));
    json_t *summary = summary_of(model, 128, "adam");
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, "batch=128"));
    EXPECT_NEAR("predicting", (double)total, number(summary, "predict_bytes"), 0.02);
    ferrule_predictor_free(predictor);
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_trainer_new(&trainer, model, images.data, "batch=128"));
    EXPECT_NEAR("training", (double)total, number(summary, "train_bytes"), 0.02);
    ferrule_trainer_free(trainer);
    json_decref(summary);
    ferrule_model_free(model);
    ferrule_context_free(context);
    free_images(&images);
}

// Returns one kind's bytes, and checks that all the kinds add up.
static double bytes_of_kind(const json_t *summary, bool training, const char *kind) {
    json_t *kinds = json_object_get(summary, training ? "train_memory" : "predict_memory");
    const char *name = NULL;
    json_t *bytes = NULL;
    double total = 0;
    json_object_foreach(kinds, name, bytes) {
        EXPECT(json_number_value(bytes) >= 0, "%s is negative", name);
        total += json_number_value(bytes);
    }
    assert_true(total == number(summary, training ? "train_bytes" : "predict_bytes"));
    return number(kinds, kind);
}

TEST(a_summary_divides_the_memory_by_kind) {
    ferrule_model *model = model_of(
        NULL, "{'inputs': {'x': [8]}, 'layers': [{'type': 'dense', 'units': 64, 'activation': "
              "'tanh'}, {'type': 'output', 'units': 2, 'loss': 'mse'}]}");
    json_t *summary = summary_of(model, 8192, "adam");
    const double column = 8192 * 4, weights = (9 * 64 + 65 * 2) * 4;
    const struct {
        const char *kind;
        double training, predicting;
    } cases[] = {
        {"inputs", 10 * column, 8 * column}, {"activations", 64 * column, 64 * column},
        {"gradients", 64 * column, 0},       {"parameters", weights, weights},
        {"optimizer", 2 * weights, 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) { // The narrow last layer may be there too.
        const char *kind = cases[i].kind;
        EXPECT_NEAR(kind, bytes_of_kind(summary, true, kind), cases[i].training, 0.05);
        EXPECT_NEAR(kind, bytes_of_kind(summary, false, kind), cases[i].predicting, 0.05);
    }
    json_decref(summary);
    ferrule_model_free(model);
}

TEST(a_model_with_a_free_axis_and_no_loss_is_summarised_and_checked) {
    ferrule_model *model = model_of(NULL, "{'inputs': {'x': [null, 2]}, 'layers': ["
                                          "{'type': 'dense', 'units': 3, 'activation': 'tanh'}]}");
    json_t *summary = summary_of(model, 2, "sgd");
    const json_t *layer = json_array_get(json_object_get(summary, "layers"), 0);
    assert_true(json_is_null(json_array_get(json_object_get(layer, "shape"), 0)));
    EXPECT_NEAR("training", number(summary, "train_bytes"), 0, 0);
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_check_gradients(&report, model, NULL));
    assert_true(ferrule_report_number(report, "max_relative_error") < 1e-6);
    ferrule_report_free(report);
    json_decref(summary);
    ferrule_model_free(model);
}

TEST(a_gradient_check_covers_every_tensor_and_changes_none) {
    static const char *const names[] = {
        "x",         "stem.weight",   "stem.bias",   "conv2d_2.weight", "norm.gamma",
        "norm.beta", "hidden.weight", "hidden.bias", "answer.weight",   "answer.bias"};
    ferrule_model *model = image_model();
    model_file before = file_of(model);
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_check_gradients(&report, model, "samples=3, seed=2"));
    json_t *check = parsed(report), *tensors = json_object_get(check, "tensors");
    assert_int_equal(json_array_size(tensors), COUNT(names));
    for (size_t i = 0; i < COUNT(names); i++)
        assert_string_equal(json_string_value(json_object_get(json_array_get(tensors, i), "name")),
                            names[i]);
    EXPECT_NEAR("checked", number(check, "checked"), 3 * 10, 0);
    double error = number(check, "max_relative_error");
    assert_true(error > 0 && error < 1e-6);
    assert_true(saves_as(model, &before));
    free(before.bytes);
    json_decref(check);
    ferrule_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_summary_counts_each_layer),
        cmocka_unit_test(a_summary_foretells_the_memory_that_is_taken),
        cmocka_unit_test(a_summary_divides_the_memory_by_kind),
        cmocka_unit_test(a_model_with_a_free_axis_and_no_loss_is_summarised_and_checked),
        cmocka_unit_test(a_gradient_check_covers_every_tensor_and_changes_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
