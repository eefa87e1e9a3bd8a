// NaN and infinity stop a run, are traced to a layer, and never reach a checkpoint.
#include "support/models.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static const char chain[] = "{'inputs': {'x': [2, 2, 3]}, 'layers': [{'type': 'flatten'},"
                            "{'type': 'dense', 'name': 'first', 'units': 2, 'activation': 'relu'},"
                            "{'type': 'dense', 'name': 'second', 'units': 2},"
                            "{'type': 'output', 'name': 'last', 'units': 1, 'loss': 'mse'}]}";

static void fill(ferrule_model *model, const char *name, size_t count, float value) {
    EXPECT_OK(ferrule_model_set_tensor(model, name, FERRULE_FLOAT32, count,
                                       (float[]){value, value, value, value}));
}

TEST(the_first_layer_at_fault_is_named) {
    static const struct {
        const char *tensor;
        size_t count;
        float value;
        const char *says;
    } cases[] = {
        {"first.bias", 2, NAN, "layer 'first'"}, // A relu must not hide it.
        {"first.bias", 2, INFINITY, "layer 'first'"},
        {"second.weight", 4, NAN, "layer 'second'"},
        {"last.bias", 1, 1e30F, "layer 'last'"}, // Only its square overflows.
    };
    image_set images = new_images(NULL, 8, 2);
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_model *model = model_of(NULL, chain);
        ferrule_report *report = NULL;
        fill(model, cases[i].tensor, cases[i].count, cases[i].value);
        EXPECT_ERROR(cases[i].tensor, ferrule_model_evaluate(&report, model, images.data, NULL),
                     FERRULE_E_NUMERIC, cases[i].says);
        EXPECT_ERROR(cases[i].tensor, ferrule_model_fit(model, images.data, NULL),
                     FERRULE_E_NUMERIC, cases[i].says);
        ferrule_model_free(model);
    }
    free_images(&images);
}

TEST(a_bad_batch_changes_nothing_and_the_checkpoint_stays) {
    image_set images = new_images(NULL, 8, 4);
    path_text path = temporary_path("good.safetensors");
    ferrule_model *model = model_of(NULL, image_network), *checkpoint = NULL;
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_trainer_new(&trainer, model, images.data, "checkpoint=%s", path.chars));
    EXPECT_OK(ferrule_trainer_step(trainer));
    model_file good = file_of(model);

    images.pixels[5] = NAN;
    ferrule_status status = ferrule_trainer_step(trainer);
    EXPECT_ERROR("when", status, FERRULE_E_NUMERIC, "epoch 2");
    EXPECT_ERROR("where", status, FERRULE_E_NUMERIC, "input 'x'");
    EXPECT_ERROR("what is left", status, FERRULE_E_NUMERIC, path.chars);
    EXPECT_OK(ferrule_model_load(&checkpoint, NULL, path.chars, NULL));
    assert_true(saves_as(model, &good) && saves_as(checkpoint, &good));
    free(good.bytes);
    ferrule_trainer_free(trainer);
    ferrule_model_free(checkpoint);
    ferrule_model_free(model);
    free_images(&images);
}

// Weights grow by orders of magnitude at each step, and give NaN well before they hold it.
TEST(whenever_a_run_explodes_its_checkpoint_is_usable) {
    image_set images = new_images(NULL, 8, 2);
    path_text path = temporary_path("exploding.safetensors");
    int checkpoints = 0;
    for (int batch = 2; batch <= 8; batch *= 2) {
        for (int power = 1; power <= 37; power += 4) {
            unlink(path.chars);
            ferrule_model *model = model_of(NULL, chain), *saved = NULL;
            EXPECT_ERROR("fit",
                         ferrule_model_fit(model, images.data,
                                           "optimizer=sgd, learning_rate=%g, batch=%d, epochs=50, "
                                           "checkpoint=%s",
                                           pow(10, power), batch, path.chars),
                         FERRULE_E_NUMERIC, "lower the learning rate");
            if (access(path.chars, F_OK) == 0) {
                EXPECT_OK(ferrule_model_load(&saved, NULL, path.chars, NULL));
                assert_true(isfinite(evaluated(saved, images.data, "loss")));
                checkpoints++;
            }
            ferrule_model_free(saved);
            ferrule_model_free(model);
        }
    }
    assert_true(checkpoints > 0);
    free_images(&images);
}

TEST(a_run_that_explodes_on_its_last_step_has_failed) {
    image_set images = new_images(NULL, 8, 2);
    ferrule_model *model = model_of(NULL, chain);
    EXPECT_ERROR("fit", ferrule_model_fit(model, images.data, "learning_rate=1e20, epochs=1"),
                 FERRULE_E_NUMERIC, "layer '");
    ferrule_model_free(model);
    free_images(&images);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_layer_at_fault_is_named),
        cmocka_unit_test(a_bad_batch_changes_nothing_and_the_checkpoint_stays),
        cmocka_unit_test(whenever_a_run_explodes_its_checkpoint_is_usable),
        cmocka_unit_test(a_run_that_explodes_on_its_last_step_has_failed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
