// The library inside a host program that sets a locale or a floating-point mode, or that forks.
#include "support/models.h"

#include <fenv.h>
#include <float.h>
#include <locale.h>
#include <math.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

static bool succeeds(pid_t child) {
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

// Few machines have a German locale installed, so one is compiled for the test.
static void use_a_decimal_comma(void) {
    path_text folder = temporary_path(""), locale = temporary_path("comma");
    char *arguments[] = {"localedef", "-i", "de_DE", "-f", "ISO-8859-15", locale.chars, NULL};
    pid_t child = 0;
    if (posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ) || !succeeds(child)) {
        print_message("skipped, because localedef cannot make de_DE; install 'locales'\n");
        skip();
    }
    assert_int_equal(setenv("LOCPATH", folder.chars, 1), 0);
    assert_non_null(setlocale(LC_NUMERIC, "comma"));
    assert_string_equal(localeconv()->decimal_point, ",");
}

// Fractions come in by a description, an option and a table, and go out by the model file.
static ferrule_model *trained_with_fractions(void) {
    ferrule_data *table = NULL;
    EXPECT_OK(new_fruit_table(&table, NULL, 12));
    ferrule_model *model =
        model_of(NULL, "{'layers': [{'type': 'dropout', 'rate': 0.125}, {'type': 'output'}]}");
    EXPECT_OK(ferrule_model_fit(model, table, "learning_rate=%g, beta1=0.75", 0.015));
    ferrule_data_free(table);
    return reloaded(model, NULL);
}

TEST(a_decimal_comma_changes_nothing) {
    use_a_decimal_comma();
    ferrule_model *with_comma = trained_with_fractions();
    model_file file = file_of(with_comma);
    assert_string_equal(localeconv()->decimal_point, ",");
    assert_non_null(setlocale(LC_NUMERIC, "C"));
    ferrule_model *with_point = trained_with_fractions();
    assert_true(saves_as(with_point, &file));
    free(file.bytes);
    ferrule_model_free(with_point);
    ferrule_model_free(with_comma);
}

TEST(the_floating_point_mode_is_given_back) {
    ferrule_context *context = NULL;
    EXPECT_OK(ferrule_context_new(&context, "threads=2"));
    image_set images = new_images(context, 8, 4);
    ferrule_model *model = model_of(context, image_network);
    float output[8 * IMAGE_CLASSES];
    assert_int_equal(fesetround(FE_UPWARD), 0);
    EXPECT_OK(ferrule_model_fit(model, images.data, "epochs=1"));
    predict_images(output, model, &images, 8);
    EXPECT_OK(ferrule_model_set_tensor(model, "answer.bias", FERRULE_FLOAT32, 3, (float[3]){NAN}));
    assert_int_equal(ferrule_model_fit(model, images.data, NULL), FERRULE_E_NUMERIC);

    // Arithmetic tells, since fegetround need not read the vector unit's register.
    volatile float smallest = FLT_MIN, one = 1;
    volatile float subnormal = smallest / 4, rounded = one + smallest;
    assert_int_equal(fesetround(FE_TONEAREST), 0);
    assert_true(subnormal * 4 == FLT_MIN);
    assert_true(rounded > 1);
    ferrule_model_free(model);
    free_images(&images);
    ferrule_context_free(context);
}

TEST(a_forked_child_trains_as_its_parent_does) {
    ferrule_context *context = NULL;
    EXPECT_OK(ferrule_context_new(&context, "threads=3"));
    image_set images = new_images(context, 32, 8);
    ferrule_model *model = model_of(context, image_network), *from_child = NULL;
    EXPECT_OK(ferrule_model_fit(model, images.data, "epochs=1"));
    path_text path = temporary_path("child.safetensors");
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        alarm(300); // A hang must not outlive the test.
        ferrule_predictor *predictor = NULL;
        float output[IMAGE_CLASSES];
        bool failed =
            ferrule_model_fit(model, images.data, "checkpoint=%s", path.chars) ||
            ferrule_predictor_new(&predictor, model, NULL) ||
            ferrule_predict(predictor, output, IMAGE_CLASSES, images.pixels, images.image_size);
        ferrule_predictor_free(predictor);
        ferrule_model_free(model);
        free_images(&images);
        ferrule_context_free(context);
        _exit(failed);
    }
    assert_true(succeeds(child));
    EXPECT_OK(ferrule_model_fit(model, images.data, NULL));
    EXPECT_OK(ferrule_model_load(&from_child, NULL, path.chars, NULL));
    model_file file = file_of(model);
    assert_true(saves_as(from_child, &file));
    free(file.bytes);
    ferrule_model_free(from_child);
    ferrule_model_free(model);
    free_images(&images);
    ferrule_context_free(context);
}

TEST(subnormal_weights_count_as_zeros_on_every_thread) {
#if !defined(__x86_64__) && !defined(__aarch64__)
    skip();
#endif
    // That is why they cost no more time than others. Otherwise each product would be 1e-10.
    enum { VALUES = 8 * 32 * 32 * 16, WEIGHTS = 3 * 3 * 16 * 16 };
    static float weights[WEIGHTS], input[VALUES], output[VALUES];
    for (size_t i = 0; i < WEIGHTS; i++) weights[i] = 1e-40F;
    for (size_t i = 0; i < VALUES; i++) input[i] = 1e30F;
    ferrule_context *context = NULL;
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_context_new(&context, "threads=3"));
    ferrule_model *model =
        model_of(context, "{'inputs': {'x': [32, 32, 16]}, 'layers': [{'type': 'conv2d', 'name': "
                          "'it', 'filters': 16, 'kernel': 3, 'padding': 'same'}]}");
    EXPECT_OK(ferrule_model_set_tensor(model, "it.weight", FERRULE_FLOAT32, WEIGHTS, weights));
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    EXPECT_OK(ferrule_predict(predictor, output, VALUES, input, VALUES));
    for (size_t i = 0; i < VALUES; i++) EXPECT(output[i] == 0, "value %zu is %g", i, output[i]);
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    ferrule_context_free(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_decimal_comma_changes_nothing),
        cmocka_unit_test(the_floating_point_mode_is_given_back),
        cmocka_unit_test(a_forked_child_trains_as_its_parent_does),
        cmocka_unit_test(subnormal_weights_count_as_zeros_on_every_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
