// A file of each format that has ever been written still predicts and trains as it did.
//
// formats/VERSION-NAME.safetensors was written by the release that had that format, and must never
// be made again. The .json beside it has a batch, and what PyTorch makes of that from the file's
// tensors: see formats/expect.py.
#include "support/models.h"

#include "base/number.h"
#include "model/file.h"

#include <jansson.h>

enum { MOST_VALUES = 256, MOST_COLUMNS = 8 };

typedef struct {
    const char *name;
    int version;
} old_file;

static const old_file files[] = {{"table", 1}, {"layers", 1}};

static path_text path_of(const old_file *file, const char *ending) {
    path_text path;
    frl_format(path.chars, sizeof path.chars, "%s/tests/model/formats/%d-%s.%s", SOURCE_FOLDER,
               file->version, file->name, ending);
    return path;
}

static size_t read_cells(const char *cells[MOST_COLUMNS], const json_t *row) {
    EXPECT(json_array_size(row) <= MOST_COLUMNS, "too many columns");
    for (size_t i = 0; i < json_array_size(row); i++)
        cells[i] = json_string_value(json_array_get(row, i));
    return json_array_size(row);
}

static ferrule_data *table_of(const json_t *rows) {
    const char *cells[MOST_COLUMNS];
    ferrule_data *data = NULL;
    size_t count = read_cells(cells, json_array_get(rows, 0));
    EXPECT_OK(ferrule_data_new_table(&data, NULL, cells, count, NULL));
    for (size_t i = 1; i < json_array_size(rows); i++) {
        read_cells(cells, json_array_get(rows, i));
        EXPECT_OK(ferrule_data_add_record(data, cells));
    }
    return data;
}

static void add_array(ferrule_data *data, const char *name, const json_t *array) {
    const json_t *sizes = json_object_get(array, "shape");
    const json_t *list = json_object_get(array, "values");
    ferrule_shape shape = {(int)json_array_size(sizes)};
    for (int i = 0; i < shape.rank; i++)
        shape.sizes[i] = json_integer_value(json_array_get(sizes, (size_t)i));
    double values[MOST_VALUES];
    EXPECT(json_array_size(list) <= MOST_VALUES, "%s has too many values", name);
    for (size_t i = 0; i < json_array_size(list); i++)
        values[i] = json_number_value(json_array_get(list, i));
    ferrule_tensor tensor;
    EXPECT_OK(ferrule_tensor_wrap(&tensor, FERRULE_FLOAT64, shape, NULL, values));
    EXPECT_OK(ferrule_data_add_tensor(data, name, tensor));
}

static ferrule_data *batch_of(const json_t *expected) {
    if (json_object_get(expected, "table")) return table_of(json_object_get(expected, "table"));
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    add_array(data, "x", json_object_get(expected, "x"));
    add_array(data, "y", json_object_get(expected, "y"));
    return data;
}

static size_t count_of(const char *name, const json_t *list) {
    size_t count = json_array_size(list);
    EXPECT(count > 0 && count <= MOST_VALUES, "%s has %zu expected values", name, count);
    return count;
}

static void expect_values(const char *name, const double *values, const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++)
        EXPECT_NEAR(name, values[i], json_number_value(json_array_get(list, i)), 1e-5);
}

static void expect_predictions(const ferrule_model *model, const ferrule_data *data,
                               const json_t *list) {
    double values[MOST_VALUES];
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    EXPECT_OK(ferrule_predictor_set_data(predictor, data));
    EXPECT_OK(ferrule_predictor_run_examples(predictor, 0, ferrule_data_count(data)));
    EXPECT_OK(ferrule_predictor_get_output(values, predictor, NULL, FERRULE_FLOAT64,
                                           count_of("prediction", list)));
    expect_values("prediction", values, list);
    ferrule_predictor_free(predictor);
}

static void predicts_and_takes_one_more_step(void **row) {
    json_t *expected = json_load_file(path_of(*row, "json").chars, 0, NULL);
    EXPECT(expected, "cannot read %s", path_of(*row, "json").chars);
    ferrule_data *data = batch_of(expected);
    ferrule_model *model = NULL;
    EXPECT_OK(ferrule_model_load(&model, NULL, path_of(*row, "safetensors").chars, NULL));
    expect_predictions(model, data, json_object_get(expected, "predictions"));

    EXPECT_OK(ferrule_model_fit(model, data, "epochs=1, batch=100, patience=0"));
    const json_t *tensors = json_object_get(expected, "after_step");
    size_t count = 0;
    for (const char *name; (name = ferrule_model_tensor(model, count, NULL)); count++) {
        const json_t *list = json_object_get(tensors, name);
        double values[MOST_VALUES];
        EXPECT_OK(
            ferrule_model_get_tensor(values, model, name, FERRULE_FLOAT64, count_of(name, list)));
        expect_values(name, values, list);
    }
    assert_int_equal(count, json_object_size(tensors));
    ferrule_model_free(model);
    ferrule_data_free(data);
    json_decref(expected);
}

TEST(every_format_has_a_file) {
    for (int version = 1; version <= FRL_FORMAT_VERSION; version++) {
        bool is_there = false;
        for (size_t i = 0; i < COUNT(files); i++) is_there |= files[i].version == version;
        EXPECT(is_there, "save a model of format %d in tests/model/formats", version);
    }
}

TEST(a_run_of_format_1_resumes_with_its_classes) {
    ferrule_model *model = NULL;
    ferrule_data *table = NULL;
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_model_load(&model, NULL, path_of(files, "safetensors").chars, NULL));
    assert_string_equal(ferrule_model_class_name(model, NULL, 2), "melon");
    EXPECT_OK(new_fruit_table(&table, NULL, 30));
    EXPECT_OK(ferrule_trainer_new(&trainer, model, table, "resume=true, epochs=4"));
    EXPECT_NEAR("epoch", ferrule_trainer_figure(trainer, "epoch"), 3, 0);
    EXPECT_OK(ferrule_trainer_step(trainer));
    ferrule_trainer_free(trainer);
    ferrule_data_free(table);
    ferrule_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_has_a_file),
        cmocka_unit_test(a_run_of_format_1_resumes_with_its_classes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) +
           run_rows(predicts_and_takes_one_more_step, files, COUNT(files), sizeof *files);
}
