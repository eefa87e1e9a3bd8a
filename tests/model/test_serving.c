// What makes prediction quick: packed weights, mapped files, and a run that asks for nothing.
#include "support/models.h"

#include "base/json.h"
#include "base/sanitizer.h"

#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIDE = 8, CHANNELS = 16, INPUTS = SIDE * SIDE * CHANNELS, OUTPUTS = 5, BATCH = 11 };

// It has each kind of kernel that packs.
static const char network[] =
    "{'inputs': {'x': [8, 8, 16]}, 'layers': ["
    "{'type': 'conv2d', 'name': 'first', 'filters': 16, 'kernel': 3, 'padding': 'same'},"
    "{'type': 'batch_norm'}, {'type': 'activation', 'activation': 'relu'},"
    "{'type': 'conv_transpose2d', 'filters': 7, 'kernel': 3, 'stride': 2, 'padding': 'same'},"
    "{'type': 'conv2d', 'filters': 9, 'kernel': 2, 'stride': 2}, "
    "{'type': 'reshape', 'shape': [8, 72]},"
    "{'type': 'gru', 'units': 300, 'activation': 'relu'},"
    "{'type': 'dense', 'units': 70, 'activation': 'relu'},"
    "{'type': 'output', 'units': 5, 'loss': 'mse'}]}";

static float inputs[BATCH * INPUTS];

typedef struct {
    float values[BATCH * OUTPUTS];
} answers;

static answers predict_in(ferrule_predictor *predictor, size_t at_once) {
    answers got;
    for (size_t i = 0; i < BATCH; i += at_once)
        EXPECT_OK(ferrule_predict(predictor, got.values + i * OUTPUTS, at_once * OUTPUTS,
                                  inputs + i * INPUTS, at_once * INPUTS));
    return got;
}

static answers predict_with(const ferrule_model *model, const char *options, size_t at_once) {
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, "%s", options));
    answers got = predict_in(predictor, at_once);
    ferrule_predictor_free(predictor);
    return got;
}

static bool agree(answers a, answers b) {
    for (size_t i = 0; i < COUNT(a.values); i++)
        if (a.values[i] != b.values[i]) return false;
    return true;
}

static void change_weights(ferrule_model *model) {
    ferrule_tensor weights;
    void *values = NULL;
    EXPECT_OK(ferrule_model_begin_edit(&weights, model, "first.weight"));
    EXPECT_OK(ferrule_tensor_data(&values, weights));
    *(float *)values += 1;
    EXPECT_OK(ferrule_model_end_edit(model));
}

TEST(neither_packs_nor_the_batch_change_a_bit) {
    ferrule_model *model = model_of(NULL, network);
    answers plain = predict_with(model, "pack=false", BATCH);
    assert_true(agree(predict_with(model, "", BATCH), plain));
    assert_true(agree(predict_with(model, "", 1), plain));
    assert_true(agree(predict_with(model, "pack=false", 1), plain));
    ferrule_model_free(model);
}

TEST(packs_follow_the_weights) {
    ferrule_model *model = model_of(NULL, network);
    answers before = predict_with(model, "", BATCH);
    change_weights(model);
    ferrule_predictor *earlier = NULL;
    EXPECT_OK(ferrule_predictor_new(&earlier, model, NULL));
    answers after = predict_with(model, "pack=false", BATCH);
    assert_false(agree(before, after));
    change_weights(model);
    assert_true(agree(predict_in(earlier, BATCH), after));
    assert_true(agree(predict_with(model, "", BATCH), predict_with(model, "pack=false", BATCH)));
    ferrule_predictor_free(earlier);
    ferrule_model_free(model);
}

static void *count_and_allocate(void *taken_bytes, size_t size_bytes) {
    *(size_t *)taken_bytes += size_bytes;
    return malloc(size_bytes);
}

static void release(void *user, void *block) {
    (void)user;
    free(block);
}

static ferrule_context *counting_context(size_t *taken_bytes) {
    ferrule_context *context = NULL;
    EXPECT_OK(ferrule_context_new_with_allocator(&context, count_and_allocate, release, taken_bytes,
                                                 NULL));
    return context;
}

TEST(predictors_share_their_packs) {
    size_t taken = 0, costs[3];
    ferrule_context *context = counting_context(&taken);
    ferrule_model *model = model_of(context, network);
    for (size_t i = 0; i < COUNT(costs); i++) {
        taken = 0;
        predict_with(model, i ? "" : "pack=false", BATCH);
        costs[i] = taken;
    }
    assert_true(costs[1] > costs[0] + sizeof(float) * 300 * 900);
    assert_true(costs[2] <= costs[0]);
    ferrule_model_free(model);
    ferrule_context_free(context);
}

TEST(a_mapped_model_is_copied_only_when_it_changes) {
    size_t taken = 0;
    ferrule_context *context = counting_context(&taken);
    path_text path = temporary_path("mapped.safetensors");
    ferrule_model *saved = model_of(NULL, network), *mapped = NULL;
    EXPECT_OK(ferrule_model_save(saved, path.chars));
    EXPECT_OK(ferrule_model_map(&mapped, context, path.chars, NULL));
    assert_true(taken < sizeof(float) * 300 * 900);
    answers first = predict_with(saved, "", BATCH);
    change_weights(saved);
    EXPECT_OK(ferrule_model_save(saved, path.chars));
    assert_true(agree(predict_with(mapped, "", BATCH), first));
    change_weights(mapped);
    assert_true(weight_difference(mapped, saved) == 0);
    ferrule_model_free(mapped);
    EXPECT_OK(ferrule_model_map(&mapped, context, path.chars, "dtype=float64"));
    assert_true(weight_difference(mapped, saved) == 0);
    ferrule_model_free(mapped);
    assert_int_equal(truncate(path.chars, 5000), 0);
    EXPECT_ERROR("cut", ferrule_model_map(&mapped, context, path.chars, NULL), FERRULE_E_FORMAT,
                 "mapped.safetensors");
    assert_int_equal(unlink(path.chars), 0);
    EXPECT_ERROR("absent", ferrule_model_map(&mapped, context, path.chars, NULL), FERRULE_E_SYSTEM,
                 "cannot read");
    ferrule_model_free(saved);
    ferrule_context_free(context);
}

TEST(a_mapped_model_trains_on_as_a_loaded_one_does) {
    image_set images = new_images(NULL, 9, 4);
    path_text path = temporary_path("trained.safetensors");
    ferrule_model *model = model_of(NULL, image_network), *mapped = NULL;
    EXPECT_OK(ferrule_model_fit(model, images.data, "epochs=1"));
    EXPECT_OK(ferrule_model_save(model, path.chars));
    EXPECT_OK(ferrule_model_map(&mapped, NULL, path.chars, NULL));
    EXPECT_OK(ferrule_model_fit(model, images.data, "epochs=2"));
    EXPECT_OK(ferrule_model_fit(mapped, images.data, "epochs=2"));
    model_file file = file_of(model);
    assert_true(saves_as(mapped, &file));
    free(file.bytes);
    ferrule_model_free(mapped);
    ferrule_model_free(model);
    free_images(&images);
}

// In strict mode the system kills a process for any call but read, write and exit.
TEST(a_prepared_predictor_makes_no_system_call) {
    enum { NO_STRICT_MODE = 77 };
    if (FRL_ADDRESS_SANITIZER) skip(); // It makes calls of its own.
    size_t taken = 0;
    ferrule_context *context = counting_context(&taken);
    ferrule_model *model = model_of(context, network);
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, "batch=%d", BATCH));
    pid_t child = fork();
    if (child == 0) {
        answers got;
        int failures = prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) ? NO_STRICT_MODE : 0;
        taken = 0;
        for (size_t count = 1; count <= BATCH && !failures; count++)
            failures = ferrule_predict(predictor, got.values, count * OUTPUTS, inputs,
                                       count * INPUTS) != FERRULE_OK ||
                       taken > 0;
        syscall(SYS_exit, failures);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    ferrule_context_free(context);
    if (WIFEXITED(status) && WEXITSTATUS(status) == NO_STRICT_MODE) skip();
    assert_int_equal(status, 0);
}

TEST(a_profile_counts_each_ops_work) {
    ferrule_model *model = model_of(NULL, network);
    ferrule_predictor *predictor = NULL;
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, "profile=true"));
    predict_in(predictor, 1);
    EXPECT_OK(ferrule_predictor_profile(&report, predictor));
    json_t *profile = json_loads(ferrule_report_json(report), 0, NULL);
    const char *layer = NULL, *op = NULL;
    double operations = 0, share = 0;
    assert_int_equal(json_unpack(profile, "{s[{ss ss sF sF}]}", "ops", "layer", &layer, "op", &op,
                                 "operations", &operations, "share_of_peak", &share),
                     0);
    assert_string_equal(layer, "first");
    assert_string_equal(op, "convolution+bias+normalize+relu");
    EXPECT_NEAR("operations", operations, 2.0 * BATCH * INPUTS * 9 * CHANNELS, 0);
    assert_true(share > 0);
    json_decref(profile);
    ferrule_report_free(report);
    ferrule_predictor_free(predictor);
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    EXPECT_ERROR("untimed", ferrule_predictor_profile(&report, predictor), FERRULE_E_USAGE,
                 "profile=true");
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
}

int main(void) {
    for (size_t i = 0; i < COUNT(inputs); i++) inputs[i] = (float)(i * 7919 % 101) / 50 - 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(neither_packs_nor_the_batch_change_a_bit),
        cmocka_unit_test(packs_follow_the_weights),
        cmocka_unit_test(predictors_share_their_packs),
        cmocka_unit_test(a_mapped_model_is_copied_only_when_it_changes),
        cmocka_unit_test(a_mapped_model_trains_on_as_a_loaded_one_does),
        cmocka_unit_test(a_prepared_predictor_makes_no_system_call),
        cmocka_unit_test(a_profile_counts_each_ops_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
