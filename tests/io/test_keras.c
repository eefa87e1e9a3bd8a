// Models that Keras 1 and 2 saved. tests/peers has those of the current release.
#include "imports.h"
#include "io/keras/hdf5.h"

#include <ferrule/ops.h>

// The first array of a group, or none.
static frl_tensor read_group(const frl_hdf5 *file, const char *group) {
    frl_names members = {0};
    frl_tensor tensor = {0};
    EXPECT_OK(frl_hdf5_members(&members, file, group));
    if (members.count) {
        path_text path;
        frl_format(path.chars, sizeof path.chars, "%s/%s", group, frl_names_get(&members, 0));
        EXPECT_OK(frl_hdf5_shape(&tensor.shape, file, path.chars));
        tensor = new_reals(tensor.shape);
        EXPECT_OK(frl_hdf5_read(&tensor, file, path.chars));
    }
    frl_names_free(&members);
    return tensor;
}

static bool expect_recorded(const ferrule_model *model, path_text path) {
    frl_text bytes = bytes_of(path.chars);
    frl_hdf5 file;
    EXPECT_OK(frl_hdf5_open(&file, &bytes));
    frl_tensor input = read_group(&file, "inputs"), expected = read_group(&file, "predictions");
    frl_hdf5_close(&file);
    frl_text_free(&bytes);
    if (expected.data) expect_predicts(path.chars, model, &input, NULL, expected, 1e-5);
    free(input.data);
    return expected.data != NULL;
}

static const char *cause_of_refusal(const char *file, const char *holds) {
    static const char *const causes[] = {"Keras 1", "Lambda", "ConvLSTM2D", "TensorFlowOpLayer"};
    for (size_t i = 0; i < COUNT(causes); i++)
        if (strstr(holds, causes[i])) return causes[i];
    return strstr(file, "theano") ? "Theano" : NULL;
}

static bool is_model(const char *file, const char *holds) {
    return strncmp(holds, "Keras ", 6) == 0 && !strstr(file, "mnist_mlp");
}

static bool open_or_refuse(const char *file, const char *holds) {
    if (!is_model(file, holds)) return false;
    const char *cause = cause_of_refusal(file, holds);
    if (cause) expect_model_refused(NULL, model_path(".", file), "", cause);
    if (!cause) ferrule_model_free(open_model(NULL, model_path(".", file), ""));
    return true;
}

static bool compare_recorded(const char *file, const char *holds) {
    const char *suffix = strstr(file, "_model.h5");
    if (!suffix || !is_model(file, holds) || cause_of_refusal(file, holds)) return false;
    path_text name;
    frl_format(name.chars, sizeof name.chars, "%.*s_inputs_and_outputs.h5", (int)(suffix - file),
               file);
    ferrule_model *model = open_model(NULL, model_path(".", file), "");
    bool was_recorded = expect_recorded(model, model_path(".", name.chars));
    ferrule_model_free(model);
    return was_recorded;
}

TEST(every_listed_model_opens_or_is_refused_by_name) {
    EXPECT(for_each_listed("keras/", open_or_refuse) >= 130, "too few models are listed");
}

TEST(gives_every_recorded_output) {
    EXPECT(for_each_listed("keras/recorded/", compare_recorded) >= 48, "too few are recorded");
}

TEST(normalizes_batches_as_recorded) {
    const char *folder = "keras/recorded/cnn_batch_norm";
    ferrule_model *model = open_model(NULL, model_path(folder, "cnn_batch_norm.h5"), "");
    frl_tensor input = read_array(model_path(folder, "input.npy"));
    expect_predicts(folder, model, &input, NULL, read_array(model_path(folder, "predictions.npy")),
                    1e-5);
    free(input.data);
    ferrule_model_free(model);
}

TEST(takes_weights_from_a_file_of_their_own) {
    const char *folder = "keras/recorded/mnist_mlp";
    ferrule_model *model = NULL;
    EXPECT_OK(ferrule_model_open(
        &model, NULL, model_path(folder, "mnist_mlp_tf_keras_2_config.json").chars, "weights=%s",
        model_path(folder, "mnist_mlp_tf_keras_2_weights.h5").chars));
    EXPECT(expect_recorded(model, model_path(folder, "mnist_mlp_tf_keras_2_inputs_and_outputs.h5")),
           "nothing is recorded");
    ferrule_model_free(model);
}

static ferrule_value stand_in(void *user, ferrule_expression *e, const ferrule_value *in,
                              size_t count) {
    (void)count;
    frl_format(user, FRL_NAME_SIZE, "%s", ferrule_option_text(e, "name", NULL));
    return ferrule_op(e, "fill", in[0], "value=3");
}

TEST(a_builder_stands_for_a_lambda) {
    path_text path = model_path("keras/layers", "sequential_lambda.h5");
    char name[FRL_NAME_SIZE] = "";
    ferrule_context *context = NULL;
    EXPECT_OK(ferrule_context_new(&context, NULL));
    EXPECT_OK(ferrule_context_add_layer(context, "Lambda", stand_in, name, NULL));
    ferrule_model *model = open_model(context, path, "");
    EXPECT(strncmp(name, "lambda_", 7) == 0, "the builder was told '%s'", name);
    frl_tensor input = new_reals(frl_shape_batched(1, &model->ports.items[0].shape));
    frl_tensor of_zeros = predict(model, &input, NULL);
    frl_set(&input, 0, 5);
    expect_predicts("a constant", model, &input, NULL, of_zeros, 0);
    free(input.data);
    ferrule_model_free(model);
    ferrule_context_free(context);
}

TEST(a_file_that_is_cut_off_is_refused) {
    frl_text bytes = bytes_of(model_path("keras/layers", "keras-attention.h5").chars);
    for (int64_t length = 8; length < bytes.length; length += bytes.length / 23)
        expect_model_refused(NULL, temporary_file("cut.h5", bytes.chars, (size_t)length), "",
                             "cut.h5");
    frl_text_free(&bytes);
}

TEST(survives_the_refusal_of_memory) {
    expect_survives_refusals(try_opening, model_path("keras/layers", "keras-attention.h5").chars);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_listed_model_opens_or_is_refused_by_name),
        cmocka_unit_test(gives_every_recorded_output),
        cmocka_unit_test(normalizes_batches_as_recorded),
        cmocka_unit_test(takes_weights_from_a_file_of_their_own),
        cmocka_unit_test(a_builder_stands_for_a_lambda),
        cmocka_unit_test(a_file_that_is_cut_off_is_refused),
        cmocka_unit_test(survives_the_refusal_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
