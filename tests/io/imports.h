// What the tests of the importers share: the models that other frameworks made, and their arrays.
#ifndef TESTS_IO_IMPORTS_H
#define TESTS_IO_IMPORTS_H

#include "files.h"
#include "model/model.h"

#include <ferrule/io.h>
#include <math.h>

static inline path_text model_path(const char *folder, const char *file) {
    path_text name;
    frl_format(name.chars, sizeof name.chars, "models/%s/%s", folder, file);
    return shared_path(name.chars);
}

static inline ferrule_model *open_model(ferrule_context *context, path_text path,
                                        const char *options) {
    ferrule_model *model = NULL;
    EXPECT_OK(ferrule_model_open(&model, context, path.chars, "%s", options));
    return model;
}

static inline void expect_model_refused(ferrule_context *context, path_text path,
                                        const char *options, const char *says) {
    ferrule_model *model = NULL;
    ferrule_status status = ferrule_model_open(&model, context, path.chars, "%s", options);
    EXPECT(status && !model && strstr(ferrule_last_error(), says), "%s: wanted '%s', but got '%s'",
           path.chars, says, status ? ferrule_last_error() : "a model");
}

static inline ferrule_status try_opening(ferrule_context *context, const void *path) {
    ferrule_model *model = NULL;
    ferrule_status status = ferrule_model_open(&model, context, path, NULL);
    ferrule_model_free(model);
    return status;
}

// These tensors are float64, in memory from malloc.
static inline frl_tensor new_reals(ferrule_shape shape) {
    frl_tensor tensor = {.dtype = FERRULE_FLOAT64, .shape = shape};
    tensor.data = calloc((size_t)frl_tensor_count(&tensor), sizeof(double));
    EXPECT(tensor.data, "no memory");
    return tensor;
}

// That of an ND4J or .npy file.
static inline frl_tensor read_array(path_text path) {
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_open(&data, NULL, path.chars, "purpose=predict"));
    const frl_tensor *stored = &data->source->arrays[0].tensor;
    frl_tensor tensor = new_reals(stored->shape);
    for (int64_t i = 0; i < frl_tensor_count(stored); i++) frl_set(&tensor, i, frl_get(stored, i));
    ferrule_data_free(data);
    return tensor;
}

// A NULL `output` is the only one.
static inline frl_tensor predict(const ferrule_model *model, const frl_tensor *input,
                                 const char *output) {
    ferrule_predictor *predictor = NULL;
    ferrule_shape shape;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    EXPECT_OK(
        ferrule_predictor_set_input(predictor, NULL, input->dtype, input->shape, input->data));
    EXPECT_OK(ferrule_predictor_run(predictor));
    EXPECT_OK(ferrule_predictor_output_shape(&shape, predictor, output));
    frl_tensor result = new_reals(shape);
    EXPECT_OK(ferrule_predictor_get_output(result.data, predictor, output, result.dtype,
                                           (size_t)frl_tensor_count(&result)));
    ferrule_predictor_free(predictor);
    return result;
}

// Frees `expected`.
static inline void expect_predicts(const char *label, const ferrule_model *model,
                                   const frl_tensor *input, const char *output, frl_tensor expected,
                                   double tolerance) {
    frl_tensor actual = predict(model, input, output);
    EXPECT(frl_shape_equal(&actual.shape, &expected.shape), "%s: the output is %s, and not %s",
           label, frl_shape_text(&actual.shape).chars, frl_shape_text(&expected.shape).chars);
    for (int64_t i = 0; i < frl_tensor_count(&actual); i++)
        EXPECT_NEAR(label, frl_get(&actual, i), frl_get(&expected, i), tolerance);
    free(actual.data);
    free(expected.data);
}

// Calls `visit` with the file, relative to the list, and the contents of each model under `folder`.
// Returns how many there were.
static inline int for_each_listed(const char *folder,
                                  bool (*visit)(const char *file, const char *holds)) {
    frl_text list = bytes_of(shared_path("models/MANIFEST.tsv").chars);
    int count = 0;
    for (char *line = list.chars, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        char *holds = line;
        for (int tab = 0; tab < 5; tab++) {
            holds += strcspn(holds, "\t");
            if (*holds) *holds++ = '\0';
        }
        if (strncmp(line, folder, strlen(folder)) == 0) count += visit(line, holds);
    }
    frl_text_free(&list);
    return count;
}

#endif
