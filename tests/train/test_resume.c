// A run that is stopped, saved and resumed ends in the same bytes as an unbroken one.
#include "support/models.h"

#include <stdlib.h>
#include <string.h>

#define WITH_TRAINING(section)                                                                     \
    "{'layers': [{'type': 'conv2d', 'filters': 4, 'kernel': 2}, {'type': 'batch_norm'},"           \
    "{'type': 'flatten'}, {'type': 'dropout', 'rate': 0.3},"                                       \
    "{'type': 'output', 'units': 3, 'loss': 'cross_entropy'}],"                                    \
    "'train': {'batch': 8, 'epochs': 3, " section "}}"

static const char *const runs[] = {
    WITH_TRAINING("'schedule': 'cosine', 'seed': 11"),
    WITH_TRAINING("'optimizer': {'type': 'sgd', 'momentum': 0.9, 'learning_rate': 0.0123456789}"),
    WITH_TRAINING("'optimizer': 'adamw', 'convention': 'pytorch', 'shuffle': false"),
    WITH_TRAINING("'learning_rate': 0.5, 'patience': 2, 'validation': 0.25"),
    WITH_TRAINING("'optimizer': 'nadam'"),
    WITH_TRAINING("'optimizer': 'amsgrad'"),
    WITH_TRAINING("'optimizer': 'adamax'"),
    WITH_TRAINING("'optimizer': 'adabelief'"),
    WITH_TRAINING("'optimizer': 'adagrad'"),
    WITH_TRAINING("'optimizer': 'adadelta'"),
    WITH_TRAINING("'optimizer': 'no_op'"),
    WITH_TRAINING("'optimizer': 'lbfgs'"),
    WITH_TRAINING("'optimizer': 'conjugate_gradient'"),
    WITH_TRAINING("'optimizer': 'line_descent'"),
    WITH_TRAINING(
        "'optimizer': 'rmsprop', 'momentum': 0.5, 'centered': true, 'bias': {'optimizer': "
        "'adagrad', "
        "'schedule': {'type': 'cycle', 'length': 4}}, 'momentum_schedule': 'inverse[gamma=0.1]'"),
    WITH_TRAINING(
        "'schedule': 'step[every=1, per=epoch, warmup=3]', 'l1': 0.01, 'constraint': 'max_norm', "
        "'regularizer_schedule': 'sigmoid[gamma=1, middle=4]', 'accumulate': 2"),
    WITH_TRAINING("'dropout': 0.2, 'dropout_kind': 'alpha', 'drop_connect': 0.1, 'noise_schedule': "
                  "'polynomial', "
                  "'weight_noise': 'normal[deviation=0.1]', 'schedule': 'exponential[factor=0.9]'"),
    WITH_TRAINING(
        "'schedule': 'plateau[patience=1, threshold=9]', 'validation': 0.25, 'patience': 2, "
        "'monitor': 'accuracy', 'min_delta': 0.5, 'balance_classes': true"),
    WITH_TRAINING("'schedule': 'piecewise[at=[2, 5], factors=[3, 0.1]]', 'goal': 1.3, "
                  "'freeze_until': 'conv2d_1'"),
    // Each step has the same loss, so the solver carries its last point over, but not a break.
    "{'layers': [{'type': 'batch_norm'}, {'type': 'flatten'}, {'type': 'output'}],"
    " 'train': {'optimizer': 'lbfgs', 'history': 3, 'l2': 0.1, 'epochs': 7}}",
    "{'layers': [{'type': 'flatten'}, {'type': 'autoencoder', 'units': 5}, {'type': "
    "'variational_autoencoder',"
    " 'units': 2, 'encoder': 3, 'decoder': 3}, {'type': 'output'}], 'train': {'batch': 8, "
    "'epochs': 2,"
    " 'pretrain_epochs': 1, 'schedule': 'cosine', 'patience': 1}}",
};

// Takes at most `steps`, and says whether that ended the run.
static bool resume_for(ferrule_model *model, const ferrule_data *data, int steps) {
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_trainer_new(&trainer, model, data, "resume=true"));
    for (int i = 0; i < steps && !ferrule_trainer_done(trainer); i++)
        EXPECT_OK(ferrule_trainer_step(trainer));
    bool done = ferrule_trainer_done(trainer);
    ferrule_trainer_free(trainer);
    return done;
}

static model_file unbroken(const char *description, const ferrule_data *data) {
    ferrule_model *model = model_of(NULL, description);
    EXPECT_OK(ferrule_model_fit(model, data, NULL));
    model_file file = file_of(model);
    ferrule_model_free(model);
    return file;
}

TEST(a_run_may_be_stopped_after_any_step) {
    image_set images = new_images(NULL, 21, 3);
    for (size_t run = 0; run < COUNT(runs); run++) {
        model_file whole = unbroken(runs[run], images.data);
        for (int steps = 1; steps <= 4; steps++) {
            ferrule_model *model = model_of(NULL, runs[run]);
            while (!resume_for(model, images.data, steps)) model = reloaded(model, NULL);
            EXPECT(saves_as(model, &whole), "run %zu differs if stopped every %d steps", run,
                   steps);
            EXPECT(resume_for(model, images.data, 1) && saves_as(model, &whole),
                   "run %zu changed when resumed after its end", run);
            ferrule_model_free(model);
        }
        free(whole.bytes);
    }
    free_images(&images);
}

TEST(a_checkpoint_holds_the_last_whole_epoch) {
    image_set images = new_images(NULL, 21, 3);
    model_file whole = unbroken(runs[0], images.data);
    path_text path = temporary_path("checkpoint.safetensors");
    ferrule_model *model = model_of(NULL, runs[0]);
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_trainer_new(&trainer, model, images.data, "checkpoint=%s", path.chars));
    for (int step = 0; step < 7; step++) EXPECT_OK(ferrule_trainer_step(trainer));
    ferrule_trainer_free(trainer);
    ferrule_model_free(model);

    EXPECT_OK(ferrule_model_load(&model, NULL, path.chars, NULL));
    EXPECT_OK(ferrule_trainer_new(&trainer, model, images.data, "resume=true"));
    EXPECT_NEAR("epoch", ferrule_trainer_figure(trainer, "epoch"), 2, 0);
    EXPECT_NEAR("position", ferrule_trainer_figure(trainer, "position"), 0, 0);
    ferrule_trainer_free(trainer);
    assert_true(resume_for(model, images.data, 3) && saves_as(model, &whole));
    free(whole.bytes);
    ferrule_model_free(model);
    free_images(&images);
}

static void count_warning(void *count, ferrule_log_level level, const char *message) {
    *(int *)count += level == FERRULE_LOG_WARNING && strstr(message, "schedule_epochs");
}

TEST(more_epochs_continue_a_run_and_warn_if_that_moves_the_schedule) {
    image_set images = new_images(NULL, 21, 3);
    static const struct {
        const char *description;
        bool same;
    } cases[] = {{WITH_TRAINING("'schedule': 'constant'"), true},
                 {WITH_TRAINING("'schedule': 'cosine', 'schedule_epochs': 3"), true},
                 {WITH_TRAINING("'schedule': 'cosine'"), false}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        int warnings = 0;
        ferrule_context *context = NULL;
        EXPECT_OK(ferrule_context_new(&context, NULL));
        ferrule_context_set_log(context, count_warning, &warnings);
        model_file whole = unbroken(cases[i].description, images.data);
        ferrule_model *model = model_of(context, cases[i].description);
        EXPECT_OK(ferrule_model_fit(model, images.data, "epochs=1"));
        model = reloaded(model, context);
        EXPECT_OK(ferrule_model_fit(model, images.data, "epochs=3, resume=true"));
        EXPECT(saves_as(model, &whole) == cases[i].same && warnings == !cases[i].same, "case %zu",
               i);
        free(whole.bytes);
        ferrule_model_free(model);
        ferrule_context_free(context);
    }
    free_images(&images);
}

TEST(a_run_does_not_resume_on_other_data_or_another_seed) {
    image_set images = new_images(NULL, 21, 3), fewer = new_images(NULL, 20, 3);
    ferrule_model *model = model_of(NULL, runs[0]);
    assert_false(resume_for(model, images.data, 4));
    model_file before = file_of(model);
    EXPECT_ERROR("fewer", ferrule_model_fit(model, fewer.data, "resume=true"), FERRULE_E_DATA,
                 "these 20 examples are not the 21");
    EXPECT_ERROR("seed", ferrule_model_fit(model, images.data, "resume=true, seed=12"),
                 FERRULE_E_USAGE, "seed 11");
    for (size_t i = 0; i < 21 * images.image_size; i++) images.pixels[i] *= 2;
    EXPECT_ERROR("changed", ferrule_model_fit(model, images.data, "resume=true"), FERRULE_E_DATA,
                 "cannot resume");
    assert_true(saves_as(model, &before));
    EXPECT_OK(ferrule_model_fit(model, fewer.data, NULL));
    free(before.bytes);
    ferrule_model_free(model);
    free_images(&fewer);
    free_images(&images);
}

TEST(a_seed_means_the_same_wherever_it_is_given) {
    image_set images = new_images(NULL, 21, 3);
    model_file eleven = unbroken(runs[0], images.data);
    for (int seed = 10; seed <= 12; seed++) {
        ferrule_model *model = model_of(NULL, WITH_TRAINING("'schedule': 'cosine'"));
        EXPECT_OK(ferrule_model_fit(model, images.data, "seed=%d", seed));
        EXPECT(saves_as(model, &eleven) == (seed == 11), "seed %d", seed);
        ferrule_model_free(model);
    }
    free(eleven.bytes);
    free_images(&images);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_may_be_stopped_after_any_step),
        cmocka_unit_test(a_checkpoint_holds_the_last_whole_epoch),
        cmocka_unit_test(more_epochs_continue_a_run_and_warn_if_that_moves_the_schedule),
        cmocka_unit_test(a_run_does_not_resume_on_other_data_or_another_seed),
        cmocka_unit_test(a_seed_means_the_same_wherever_it_is_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
