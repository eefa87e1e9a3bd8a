// The reference back end is far too slow for the project's own networks to lean on it.
#include "support/support.h"

#include "base/json.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

// Tokens, an image or a sequence.
static json_t *shape_for(const json_t *first_layer) {
    const char *type = json_string_value(json_object_get(first_layer, "type"));
    if (type && strcmp(type, "embedding") == 0) return json_pack("[n]");
    if (type && strcmp(type, "conv2d") == 0) return json_pack("[iii]", 28, 28, 1);
    return json_pack("[ni]", 12);
}

// Settles whatever the description leaves to the data.
static ferrule_model *load(const char *path) {
    json_t *description = json_load_file(path, 0, NULL);
    EXPECT(description, "%s is not JSON", path);
    json_t *layers = json_object_get(description, "layers");
    if (!json_object_get(description, "inputs"))
        json_object_set_new(description, "inputs",
                            json_pack("{so}", "x", shape_for(json_array_get(layers, 0))));
    json_t *inputs = json_object_get(description, "inputs");
    for (void *at = json_object_iter(inputs); at; at = json_object_iter_next(inputs, at))
        if (json_is_null(json_object_iter_value(at)))
            json_object_iter_set_new(inputs, at, json_pack("[i]", 10));
    for (size_t i = 0; i < json_array_size(layers); i++) {
        static const char *const sizes[][2] = {{"output", "units"},
                                               {"embedding", "vocabulary"},
                                               {"multi_field", "sizes"},
                                               {"cdae", "users"}};
        json_t *layer = json_array_get(layers, i);
        const char *type = json_string_value(json_object_get(layer, "type"));
        for (size_t j = 0; type && j < COUNT(sizes); j++)
            if (strcmp(type, sizes[j][0]) == 0 && !json_object_get(layer, sizes[j][1]))
                json_object_set_new(layer, sizes[j][1], json_integer(10));
    }
    char *text = json_dumps(description, 0);
    ferrule_model *model = NULL;
    EXPECT(text && !ferrule_model_load_memory(&model, NULL, text, strlen(text), NULL), "%s: %s",
           path, ferrule_last_error());
    free(text);
    json_decref(description);
    return model;
}

static void check_kernels(const char *path, json_t *layers, const char *use) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(layers); i++) {
        json_t *kernels = json_object_get(json_array_get(layers, i), use);
        for (size_t j = 0; j < json_array_size(kernels); j++, count++) {
            const char *op = "", *backend = "";
            json_unpack(json_array_get(kernels, j), "{ss ss}", "op", &op, "backend", &backend);
            EXPECT(strcmp(backend, "cpu") == 0, "%s: '%s' runs on '%s'", path, op, backend);
        }
    }
    EXPECT(count > 0, "%s has no %s", path, use);
}

TEST(benchmarks_and_examples_run_wholly_on_the_cpu_back_end) {
    glob_t found;
    assert_int_equal(glob(SOURCE_FOLDER "/bench/*.json", 0, NULL, &found), 0);
    int status = glob(SOURCE_FOLDER "/examples/*.json", GLOB_APPEND, NULL, &found);
    assert_true(status == 0 || status == GLOB_NOMATCH);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        ferrule_model *model = load(found.gl_pathv[i]);
        ferrule_report *report = NULL;
        EXPECT_OK(ferrule_model_summarize(&report, model, NULL));
        json_t *summary = json_loads(ferrule_report_json(report), 0, NULL);
        check_kernels(found.gl_pathv[i], json_object_get(summary, "layers"), "kernels");
        check_kernels(found.gl_pathv[i], json_object_get(summary, "layers"), "train_kernels");
        json_decref(summary);
        ferrule_report_free(report);
        ferrule_model_free(model);
    }
    globfree(&found);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(benchmarks_and_examples_run_wholly_on_the_cpu_back_end)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
