// Public tensors as the inputs, outputs and data of networks.
#include "tensor/tensors.h"

#include "support/models.h"

#include <stdlib.h>

// Each output is the sum of a row, plus a half.
static ferrule_model *summing_model(ferrule_context *context) {
    ferrule_model *model = model_of(
        context,
        "{'inputs': {'x': [2]}, 'layers': [{'type': 'dense', 'name': 'sum', 'units': 1}]}");
    EXPECT_OK(ferrule_model_set_tensor(model, "sum.weight", FERRULE_FLOAT32, 2, (float[]){1, 1}));
    EXPECT_OK(ferrule_model_set_tensor(model, "sum.bias", FERRULE_FLOAT32, 1, (float[]){0.5F}));
    return model;
}

TEST(a_prediction_lands_in_the_workspace_and_allocates_nothing) {
    static const ferrule_dtype dtypes[] = {FERRULE_FLOAT64, FERRULE_FLOAT32, FERRULE_FLOAT16,
                                           FERRULE_BFLOAT16};
    test_witness witness;
    witness_open(&witness);
    ferrule_model *model = summing_model(witness.context);
    ferrule_memory *memory = open_memory(witness.context, "");
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    for (size_t i = 0; i < COUNT(dtypes); i++) {
        ferrule_tensor input = counting(memory, dtypes[i], FERRULE_SHAPE(2, 3)), output;
        EXPECT_OK(ferrule_tensor_transpose(&input, input, 0, 1));
        EXPECT_OK(ferrule_predictor_set_input_tensor(predictor, "x", input));
        EXPECT_OK(ferrule_workspace_close(memory, "ws"));
        EXPECT_OK(ferrule_workspace_open(memory, "ws"));
        EXPECT_OK(ferrule_predictor_run(predictor));
        EXPECT_OK(ferrule_predictor_get_output_tensor(&output, predictor, NULL, dtypes[i], memory));
        EXPECT_TENSOR(output, "ws [3, 1] 5.5 7.5 9.5");
        assert_int_equal(output.dtype, dtypes[i]);
        witness.countdown = 1;
    }
    ferrule_predictor_free(predictor);
    ferrule_memory_free(memory);
    ferrule_model_free(model);
    witness_close(&witness);
}

TEST(a_stale_tensor_is_no_input_and_no_data) {
    ferrule_model *model = summing_model(NULL);
    ferrule_memory *memory = open_memory(NULL, "");
    ferrule_predictor *predictor = NULL;
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    EXPECT_OK(ferrule_data_new(&data, NULL));
    ferrule_tensor input = counting(memory, FERRULE_INT32, FERRULE_SHAPE(1, 2)), output;
    EXPECT_OK(ferrule_predictor_set_input_tensor(predictor, NULL, input));
    EXPECT_OK(ferrule_predictor_run(predictor));
    EXPECT_MISUSE(
        ferrule_predictor_get_output_tensor(&output, predictor, NULL, FERRULE_INT32, memory),
        "floating-point");
    EXPECT_OK(ferrule_predictor_set_input_tensor(predictor, NULL, input));
    EXPECT_OK(ferrule_workspace_close(memory, "ws"));
    EXPECT_MISUSE(ferrule_data_add_tensor(data, "x", input), "workspace 'ws'");
    EXPECT_MISUSE(ferrule_predictor_set_input_tensor(predictor, NULL, input), "workspace 'ws'");
    EXPECT_MISUSE(ferrule_predictor_run(predictor), "'x'");
    EXPECT_MISUSE(
        ferrule_predictor_get_output_tensor(&output, predictor, NULL, FERRULE_FLOAT32, memory),
        "there is no output");
    ferrule_data_free(data);
    ferrule_predictor_free(predictor);
    ferrule_memory_free(memory);
    ferrule_model_free(model);
}

static model_file trained_on(const ferrule_data *data) {
    ferrule_model *model = model_of(NULL, "{'layers': [{'type': 'output', 'loss': 'mse'}]}");
    EXPECT_OK(ferrule_model_fit(model, data, "epochs=3, batch=2"));
    model_file file = file_of(model);
    ferrule_model_free(model);
    return file;
}

TEST(views_of_16_bits_train_as_plain_arrays_do) {
    ferrule_memory *memory = open_memory(NULL, "");
    ferrule_tensor table = counting(memory, FERRULE_FLOAT16, FERRULE_SHAPE(3, 3)), x, y;
    ferrule_data *views = NULL, *arrays = NULL;
    EXPECT_OK(ferrule_tensor_slice(&x, table, 1, 0, 2, 1));
    EXPECT_OK(ferrule_tensor_select(&y, table, 1, 2));
    EXPECT_OK(ferrule_data_new(&views, NULL));
    EXPECT_OK(ferrule_data_add_tensor(views, "x", x));
    EXPECT_OK(ferrule_data_add_tensor(views, "y", y));
    EXPECT_MISUSE(ferrule_data_add_tensor(views, "y", y), "that name is taken");
    ferrule_memory_free(memory);

    static const float inputs[] = {1, 2, 4, 5, 7, 8}, targets[] = {3, 6, 9};
    EXPECT_OK(ferrule_data_new(&arrays, NULL));
    EXPECT_OK(ferrule_data_add_array(arrays, "x", FERRULE_FLOAT32, FERRULE_SHAPE(3, 2), inputs));
    EXPECT_OK(ferrule_data_add_array(arrays, "y", FERRULE_FLOAT32, FERRULE_SHAPE(3), targets));
    model_file actual = trained_on(views), expected = trained_on(arrays);
    assert_int_equal(actual.size_bytes, expected.size_bytes);
    assert_memory_equal(actual.bytes, expected.bytes, expected.size_bytes);
    free(actual.bytes);
    free(expected.bytes);
    ferrule_data_free(views);
    ferrule_data_free(arrays);
}

static ferrule_status predict_tensor(ferrule_context *context, const void *user) {
    (void)user;
    float values[2] = {0};
    ferrule_tensor tensor;
    ferrule_model *model = NULL;
    ferrule_predictor *predictor = NULL;
    ferrule_memory *memory = NULL;
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_tensor_wrap(&tensor, FERRULE_FLOAT32, FERRULE_SHAPE(1, 2), NULL, values));
    ferrule_status status = load_description(
        &model, context, "{'inputs': {'x': [2]}, 'layers': [{'type': 'dense', 'units': 1}]}");
    if (!status) status = ferrule_memory_new(&memory, context, NULL);
    if (!status) status = ferrule_predictor_new(&predictor, model, NULL);
    if (!status) status = ferrule_predictor_set_input_tensor(predictor, NULL, tensor);
    if (!status) status = ferrule_predictor_run(predictor);
    if (!status)
        status =
            ferrule_predictor_get_output_tensor(&tensor, predictor, NULL, FERRULE_FLOAT16, memory);
    if (!status) status = ferrule_data_new(&data, context);
    if (!status) status = ferrule_data_add_tensor(data, "x", tensor);
    ferrule_data_free(data);
    ferrule_predictor_free(predictor);
    ferrule_memory_free(memory);
    ferrule_model_free(model);
    return status;
}

TEST(any_allocation_may_be_refused) {
    expect_survives_refusals(predict_tensor, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_prediction_lands_in_the_workspace_and_allocates_nothing),
        cmocka_unit_test(a_stale_tensor_is_no_input_and_no_data),
        cmocka_unit_test(views_of_16_bits_train_as_plain_arrays_do),
        cmocka_unit_test(any_allocation_may_be_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
