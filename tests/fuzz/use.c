// A model that loads may yet hold something that only running it would trip over.
#include "fuzz/harness.h"
#include "support/models.h"

#include <stdlib.h>

enum { EXAMPLES = 2, MOST_VALUES = 1 << 12 };

// Zeros and ones are valid as amounts, indices, classes and masks.
static bool add_array(ferrule_data *data, const json_t *port) {
    static float values[MOST_VALUES];
    for (int i = 0; i < MOST_VALUES && values[MOST_VALUES - 1] == 0; i++)
        values[i] = i % 4 ? 1.0F : 0.0F;
    const json_t *sizes = json_object_get(port, "sample_shape");
    ferrule_shape shape = FERRULE_SHAPE(EXAMPLES);
    double count = EXAMPLES;
    EXPECT(json_array_size(sizes) < FERRULE_MAX_RANK, "a port leaves no axis for the batch");
    for (size_t axis = 0; axis < json_array_size(sizes); axis++) {
        shape.sizes[shape.rank++] = json_integer_value(json_array_get(sizes, axis));
        count *= json_number_value(json_array_get(sizes, axis));
    }
    if (strcmp(json_string_value(json_object_get(port, "kind")), "features") == 0) return true;
    return count <= MOST_VALUES && !json_object_get(port, "columns") &&
           !ferrule_data_add_array(data, json_string_value(json_object_get(port, "name")),
                                   FERRULE_FLOAT32, shape, values);
}

// Arrays that fit the model, or else a table, which suits one that leaves its sizes to the data.
static ferrule_data *examples_for(ferrule_context *context, const ferrule_model *model) {
    ferrule_report *report = NULL;
    ferrule_data *data = NULL;
    bool fits = !ferrule_model_summarize(&report, model, "batch=2, length=4, approximate=true") &&
                !ferrule_data_new(&data, context);
    json_t *summary = fits ? json_loads(ferrule_report_json(report), 0, NULL) : NULL;
    EXPECT(summary || !fits, "the summary is not JSON: %s", ferrule_report_json(report));
    for (int side = 0; side < 2; side++) {
        const json_t *ports = json_object_get(summary, side ? "outputs" : "inputs");
        for (size_t i = 0; i < json_array_size(ports) && fits; i++)
            fits = add_array(data, json_array_get(ports, i));
    }
    json_decref(summary);
    ferrule_report_free(report);
    if (fits) return data;
    ferrule_data_free(data);
    if (!new_fruit_table(&data, context, 6)) return data;
    ferrule_data_free(data);
    return NULL;
}

static void predict(const ferrule_model *model, const ferrule_data *data) {
    ferrule_predictor *predictor = NULL;
    if (!ferrule_predictor_new(&predictor, model, NULL)) {
        if (data && !ferrule_predictor_set_data(predictor, data))
            (void)ferrule_predictor_run_examples(predictor, 0, EXAMPLES);
        (void)ferrule_predict_record(predictor, NULL, (const char *const[]){"1", "red"}, 2);
        (void)ferrule_model_class_name(model, NULL, ferrule_predictor_class(predictor, NULL, 0));
    }
    ferrule_predictor_free(predictor);
    int32_t tokens[16];
    size_t count = 0;
    if (!ferrule_model_tokenize(tokens, &count, model, "to be, or", COUNT(tokens)) && count)
        (void)ferrule_model_token(model, tokens[0]);
}

static void train(ferrule_model *model, const ferrule_data *data, const char *options) {
    ferrule_trainer *trainer = NULL;
    // A solver would take as many trials as it was told to.
    if (!ferrule_trainer_new(&trainer, model, data, "approximate=true, batch=2, %s , trials=2",
                             options))
        (void)ferrule_trainer_step(trainer);
    ferrule_trainer_free(trainer);
}

void expect_loads_what_it_saves(ferrule_context *context, const ferrule_model *model) {
    size_t size_bytes = 0;
    if (ferrule_model_save_memory(&size_bytes, model, NULL, 0)) return;
    void *bytes = malloc(size_bytes);
    ferrule_model *loaded = NULL;
    ferrule_status status = FERRULE_OK;
    if (bytes && !ferrule_model_save_memory(&size_bytes, model, bytes, size_bytes))
        status = ferrule_model_load_memory(&loaded, context, bytes, size_bytes, NULL);
    free(bytes);
    ferrule_model_free(loaded);
    EXPECT(!status || status == FERRULE_E_MEMORY, "it was saved, but does not load: %s",
           ferrule_last_error());
}

bool use_model(const fuzz_input *input, ferrule_model *model, const char *training) {
    if (!model) return false;
    ferrule_data *data = examples_for(input->context, model);
    if (data) train(model, data, training);
    predict(model, data);
    expect_loads_what_it_saves(input->context, model);
    ferrule_data_free(data);
    ferrule_model_free(model);
    return true;
}
