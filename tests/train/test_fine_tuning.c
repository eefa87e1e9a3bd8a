// Freezing, surgery, new heads and pretraining.
#include "support/models.h"
#include "support/witness.h"

#include <stdio.h>
#include <stdlib.h>

// The layers that have a tensor which differs, or is only in `second`, each followed by a space.
static void expect_changed(const char *label, const ferrule_model *first,
                           const ferrule_model *second, const char *wanted) {
    char changed[512] = "", last[128] = "";
    const char *name = NULL;
    for (size_t i = 0; (name = ferrule_model_tensor(second, i, NULL)); i++) {
        ferrule_tensor a, b;
        void *old = NULL, *own = NULL;
        size_t size = sizeof(float), length = strcspn(name, ".");
        EXPECT_OK(ferrule_model_view(&b, second, name));
        for (int axis = 0; axis < b.shape.rank; axis++) size *= (size_t)b.shape.sizes[axis];
        bool same = !ferrule_model_view(&a, first, name) && !ferrule_tensor_data(&old, a) &&
                    !ferrule_tensor_data(&own, b) && a.shape.sizes[0] == b.shape.sizes[0] &&
                    a.shape.sizes[a.shape.rank - 1] == b.shape.sizes[b.shape.rank - 1] &&
                    !memcmp(old, own, size);
        if (same || (!strncmp(last, name, length) && !last[length])) continue;
        snprintf(last, sizeof last, "%.*s", (int)length, name);
        snprintf(changed + strlen(changed), sizeof changed - strlen(changed), "%s ", last);
    }
    EXPECT(!strcmp(changed, wanted), "%s: changed \"%s\", not \"%s\"", label, changed, wanted);
}

static ferrule_model *build(ferrule_builder *builder) {
    ferrule_model *model = NULL;
    EXPECT_OK(ferrule_model_build(&model, builder, NULL));
    ferrule_builder_free(builder);
    return model;
}

static double summarized(const ferrule_model *model, const char *options, const char *figure,
                         const char *lacks) {
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_summarize(&report, model, "%s", options));
    double value = ferrule_report_number(report, figure);
    EXPECT(!lacks || !strstr(ferrule_report_json(report), lacks), "%s runs %s", options, lacks);
    ferrule_report_free(report);
    return value;
}

TEST(frozen_tensors_and_statistics_keep_every_bit) {
    static const struct {
        const char *layer, *change, *options, *changed;
    } cases[] = {
        {"norm", "", "freeze_until=norm", "hidden answer "},
        {"norm", "", "freeze_until=stem, optimizer=lbfgs, weight_decay=0, constraint=none",
         "conv2d_2 norm hidden answer "},
        {"norm", "train.frozen=true", "", "stem conv2d_2 hidden answer "},
        {"hidden", "train.frozen=true, train.stop_gradient=true", "freeze_until=stem",
         "norm answer "},
        {"hidden", "train.frozen=false", "frozen=true", "hidden "},
    };
    image_set images = new_images(NULL, 9, 4);
    ferrule_model *model = model_of(NULL, image_network);
    EXPECT_OK(ferrule_model_fit(model, images.data, "epochs=1"));
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_builder *builder = ferrule_builder_from_model(model);
        ferrule_builder_change(builder, cases[i].layer, "%s", cases[i].change);
        ferrule_model *tuned = reloaded(build(builder), NULL);
        EXPECT_OK(ferrule_model_fit(tuned, images.data,
                                    "epochs=2, weight_decay=0.1, l2=0.1, drop_connect=0.1, "
                                    "constraint=unit_norm, %s",
                                    cases[i].options));
        expect_changed(cases[i].options, model, tuned, cases[i].changed);
        ferrule_model_free(tuned);
    }
    EXPECT_ERROR("all", ferrule_model_fit(model, images.data, "freeze_until=answer"),
                 FERRULE_E_OPTION, "freeze fewer");
    EXPECT_ERROR("name", ferrule_model_fit(model, images.data, "freeze_until=hiden"),
                 FERRULE_E_OPTION, "did you mean 'hidden'");
    ferrule_model_free(model);
    free_images(&images);
}

TEST(frozen_layers_cost_no_gradient_and_no_state) {
    image_set images = new_images(NULL, 9, 4);
    ferrule_model *model = model_of(NULL, image_network);
    EXPECT_OK(ferrule_model_adapt(model, images.data));
    EXPECT_NEAR("trainable", summarized(model, "freeze_until=hidden", "parameters", "convolution_"),
                24 * 3 + 3, 0);
    // A frozen body takes the memory of predicting, and little more.
    double needed = summarized(model, "batch=512", "predict_bytes", NULL);
    double frozen =
        summarized(model, "freeze_until=hidden, batch=512", "train_bytes", "normalize_");
    assert_true(frozen - needed <
                (summarized(model, "batch=512", "train_bytes", NULL) - needed) / 2);
    EXPECT_OK(ferrule_model_fit(model, images.data, "freeze_until=hidden, epochs=1"));
    model_file file = file_of(model);
    file.bytes[file.size_bytes - 1] = '\0';
    const char *header = (const char *)file.bytes + 8;
    assert_true(strstr(header, "first_moment/answer.weight") &&
                !strstr(header, "first_moment/hidden"));
    free(file.bytes);
    EXPECT_OK(ferrule_model_fit(model = reloaded(model, NULL), images.data,
                                "freeze_until=none, epochs=1"));
    assert_true(summarized(model, "", "parameters", "frozen_parameters") > 24 * 3 + 3);
    ferrule_model_free(model);
    free_images(&images);
}

TEST(surgery_keeps_the_other_weights) {
    image_set images = new_images(NULL, 9, 4);
    ferrule_model *model = model_of(NULL, image_network);
    EXPECT_OK(ferrule_model_fit(model, images.data, "epochs=1"));
    static const char *const changed[] = {"answer ", "hidden answer ", "hidden ", "added ", ""};
    for (size_t i = 0; i < COUNT(changed); i++) {
        ferrule_builder *builder = ferrule_builder_from_model(model);
        if (i == 0)
            ferrule_layer(builder, "output", ferrule_builder_cut(builder, "hidden"),
                          "name=answer, units=3");
        if (i == 1) ferrule_builder_change(builder, "hidden", "units=7");
        if (i == 2) ferrule_builder_replace(builder, "hidden", "dense", "units=24");
        if (i == 3)
            ferrule_builder_insert(builder, "stem", "conv2d", "name=added, filters=8, kernel=1");
        if (i == 4) ferrule_builder_start_at(builder, "hidden", "features", FERRULE_SHAPE(32));
        ferrule_model *made = reloaded(build(builder), NULL);
        expect_changed(changed[i], model, made, changed[i]);
        if (i < 4) EXPECT_OK(ferrule_model_fit(made, images.data, "epochs=1"));
        if (i == 4) assert_string_equal(ferrule_model_tensor(made, 0, NULL), "hidden.weight");
        ferrule_model_free(made);
    }
    ferrule_builder *builder = ferrule_builder_from_model(model);
    ferrule_model_free(model);
    ferrule_builder_cut(builder, "nrom");
    EXPECT_ERROR("name", ferrule_model_build(&model, builder, NULL), FERRULE_E_OPTION,
                 "did you mean 'norm'");
    ferrule_builder_free(builder);
    free_images(&images);
}

static ferrule_status new_pair(ferrule_data **out, ferrule_context *context, const char *first,
                               const char *second) {
    ferrule_status status = ferrule_data_new_table(
        out, context, (const char *const[]){"weight", "colour", "fruit"}, 3, NULL);
    if (!status)
        status = ferrule_data_add_record(*out, (const char *const[]){"130", "green", first});
    return status ? status
                  : ferrule_data_add_record(*out, (const char *const[]){"800", "green", second});
}

static float first_feature(const ferrule_model *model) {
    ferrule_builder *builder = ferrule_builder_from_model(model);
    ferrule_builder_cut(builder, "dense_1");
    ferrule_model *body = build(builder);
    ferrule_predictor *predictor = NULL;
    float features[8];
    EXPECT_OK(ferrule_predictor_new(&predictor, body, NULL));
    EXPECT_OK(ferrule_predict_record(predictor, NULL, (const char *const[]){"140", "red"}, 2));
    EXPECT_OK(ferrule_predictor_get_output(features, predictor, NULL, FERRULE_FLOAT32, 8));
    ferrule_predictor_free(predictor);
    ferrule_model_free(body);
    return features[0];
}

TEST(a_new_head_comes_with_other_classes_and_the_inputs_stay_as_fitted) {
    ferrule_data *fruit = NULL, *fewer = NULL, *other = NULL;
    ferrule_model *model = model_of(NULL, table_network), *renewed = NULL;
    EXPECT_OK(new_fruit_table(&fruit, NULL, 30));
    EXPECT_OK(new_pair(&fewer, NULL, "lime", "melon"));
    EXPECT_OK(new_pair(&other, NULL, "lime", "gourd"));
    EXPECT_OK(ferrule_model_fit(model, fruit, "learning_rate=0.05"));
    EXPECT_OK(ferrule_model_renew_head(&renewed, model, fruit, NULL));
    assert_null(renewed);
    EXPECT_OK(ferrule_model_renew_head(&renewed, model, fewer, "when=unknown"));
    assert_null(renewed);
    EXPECT_OK(ferrule_model_renew_head(&renewed, model, fewer, NULL));
    EXPECT_NEAR("known classes keep their weights", evaluated(renewed, fewer, "accuracy"), 1, 0);
    ferrule_model_free(renewed);
    EXPECT_OK(ferrule_model_renew_head(&renewed, model, other, "when=unknown"));
    assert_string_equal(ferrule_model_class_name(renewed, NULL, 0), "gourd");
    EXPECT_NEAR("the body", first_feature(renewed), first_feature(model), 0);
    ferrule_model_free(renewed);

    // Saved before it has seen data for its head, a model still scales its inputs.
    ferrule_builder *builder = ferrule_builder_from_model(model);
    ferrule_builder_replace(builder, "output_1", "output", "units=2, loss=cross_entropy");
    renewed = reloaded(build(builder), NULL);
    EXPECT_NEAR("before", first_feature(renewed), first_feature(model), 0);
    EXPECT_OK(ferrule_model_fit(renewed, other, "freeze_until=dense_1"));
    EXPECT_NEAR("after", first_feature(renewed), first_feature(model), 0);
    ferrule_model_free(renewed);
    ferrule_model_free(model);
    ferrule_data_free(fruit);
    ferrule_data_free(fewer);
    ferrule_data_free(other);
}

static ferrule_status operate(ferrule_context *context, const void *original) {
    const model_file *file = original;
    ferrule_model *model = NULL, *made = NULL, *renewed = NULL;
    ferrule_data *other = NULL;
    ferrule_status status =
        ferrule_model_load_memory(&model, context, file->bytes, file->size_bytes, NULL);
    if (!status) status = new_pair(&other, context, "lime", "gourd");
    if (!status) status = ferrule_model_renew_head(&renewed, model, other, NULL);
    ferrule_builder *builder = status ? NULL : ferrule_builder_from_model(model);
    ferrule_builder_insert(builder, "x", "dropout", "rate=0.1, train.frozen=true");
    ferrule_builder_cut(builder, "dense_1");
    if (!status) status = ferrule_model_build(&made, builder, NULL);
    ferrule_builder_free(builder);
    ferrule_data_free(other);
    ferrule_model_free(renewed);
    ferrule_model_free(made);
    ferrule_model_free(model);
    return status;
}

TEST(surgery_survives_a_refused_allocation) {
    ferrule_data *fruit = NULL;
    ferrule_model *model = model_of(NULL, table_network);
    EXPECT_OK(new_fruit_table(&fruit, NULL, 6));
    EXPECT_OK(ferrule_model_fit(model, fruit, "epochs=1"));
    model_file file = file_of(model);
    expect_survives_refusals(operate, &file);
    free(file.bytes);
    ferrule_model_free(model);
    ferrule_data_free(fruit);
}

#define ENCODERS                                                                                   \
    "{'inputs': {'x': [4, 4, 3]}, 'layers': [{'type': 'flatten'},"                                 \
    " {'type': 'autoencoder', 'name': 'low', 'units': 9}, {'type': 'batch_norm', 'name': 'norm'}," \
    " {'type': 'variational_autoencoder', 'name': 'high', 'units': 3, 'encoder': 8, 'decoder': 8}"

TEST(pretraining_is_greedy_and_needs_no_labels) {
    static const char classifier[] =
        ENCODERS ", {'type': 'output', 'name': 'top', 'units': 3, 'loss': 'cross_entropy'}]}";
    static const struct {
        const char *description, *options, *changed;
    } cases[] = {
        {classifier, "pretrain_epochs=2, epochs=0", "low high "},
        {classifier, "pretrain_epochs=2, epochs=0, pretrain_layer=high", "high "},
        {ENCODERS "]}", "epochs=2", "low norm high "}, // The statistics alone, of `norm`.
    };
    image_set images = new_images(NULL, 12, 4);
    ferrule_data *unlabelled = NULL;
    EXPECT_OK(ferrule_data_new(&unlabelled, NULL));
    EXPECT_OK(ferrule_data_add_array(unlabelled, "x", FERRULE_FLOAT32, FERRULE_SHAPE(12, 4, 4, 3),
                                     images.pixels));
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_model *fresh = model_of(NULL, cases[i].description),
                      *model = model_of(NULL, cases[i].description);
        EXPECT_OK(ferrule_model_fit(model, unlabelled, "%s", cases[i].options));
        expect_changed(cases[i].options, fresh, model, cases[i].changed);
        ferrule_model_free(fresh);
        ferrule_model_free(model);
    }
    ferrule_model *model = model_of(NULL, classifier), *before = NULL;
    float decoder[2][8], visible[2][48];
    EXPECT_OK(ferrule_model_fit(model, unlabelled, "pretrain_epochs=2, epochs=0"));
    EXPECT_OK(ferrule_model_clone(&before, model));
    EXPECT_OK(ferrule_model_fit(model, images.data, "epochs=2, weight_decay=0.5"));
    expect_changed("supervised", before, model, "low norm high top ");
    for (int i = 0; i < 2; i++) {
        EXPECT_OK(ferrule_model_get_tensor(decoder[i], i ? model : before, "high.decoder1_bias",
                                           FERRULE_FLOAT32, 8));
        EXPECT_OK(ferrule_model_get_tensor(visible[i], i ? model : before, "low.visible_bias",
                                           FERRULE_FLOAT32, 48));
    }
    assert_memory_equal(decoder[0], decoder[1], sizeof decoder[0]);
    assert_memory_equal(visible[0], visible[1], sizeof visible[0]);
    EXPECT_ERROR("plain",
                 ferrule_model_fit(model, images.data, "pretrain_epochs=1, pretrain_layer=norm"),
                 FERRULE_E_OPTION, "no loss of its own");
    ferrule_model_free(before);
    ferrule_model_free(model);
    ferrule_data_free(unlabelled);
    free_images(&images);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frozen_tensors_and_statistics_keep_every_bit),
        cmocka_unit_test(frozen_layers_cost_no_gradient_and_no_state),
        cmocka_unit_test(surgery_keeps_the_other_weights),
        cmocka_unit_test(a_new_head_comes_with_other_classes_and_the_inputs_stay_as_fitted),
        cmocka_unit_test(surgery_survives_a_refused_allocation),
        cmocka_unit_test(pretraining_is_greedy_and_needs_no_labels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
