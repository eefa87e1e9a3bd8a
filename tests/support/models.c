#include "support/models.h"

#include "base/number.h"
#include "base/random.h"

#include <stdlib.h>
#include <string.h>

const char image_network[] =
    "{'layers': ["
    "  {'type': 'conv2d', 'name': 'stem', 'filters': 8, 'kernel': 3, 'padding': 'same',"
    "   'activation': 'relu'},"
    "  {'type': 'conv2d', 'filters': 8, 'kernel': 3, 'padding': 'same', 'bias': false},"
    "  {'type': 'batch_norm', 'name': 'norm', 'momentum': 0.5},"
    "  {'type': 'add', 'inputs': ['norm', 'stem']},"
    "  {'type': 'activation', 'activation': 'relu'},"
    "  {'type': 'max_pool2d'},"
    "  {'type': 'flatten'},"
    "  {'type': 'dropout', 'rate': 0.25},"
    "  {'type': 'dense', 'name': 'hidden', 'units': 24, 'activation': 'tanh'},"
    "  {'type': 'output', 'name': 'answer', 'units': 3, 'loss': 'cross_entropy'}]}";

const char table_network[] = "{'layers': [{'type': 'dense', 'units': 8, 'activation': 'tanh'},"
                             "            {'type': 'output'}]}";

ferrule_status load_description(ferrule_model **out, ferrule_context *context, const char *text) {
    char json[4096];
    size_t length = strlen(text);
    EXPECT(length <= sizeof json, "the description is too long");
    for (size_t i = 0; i < length; i++) json[i] = (char)(text[i] == '\'' ? '"' : text[i]);
    return ferrule_model_load_memory(out, context, json, length, NULL);
}

ferrule_model *model_of(ferrule_context *context, const char *text) {
    ferrule_model *model = NULL;
    EXPECT_OK(load_description(&model, context, text));
    return model;
}

image_set new_images(ferrule_context *context, int64_t count, int64_t side) {
    image_set images = {
        .count = count, .side = side, .image_size = (size_t)(side * side * IMAGE_CHANNELS)};
    images.pixels = calloc((size_t)count * images.image_size, sizeof *images.pixels);
    images.classes = calloc((size_t)count, sizeof *images.classes);
    EXPECT(images.pixels && images.classes, "out of memory");
    for (size_t i = 0; i < (size_t)count; i++) {
        images.classes[i] = (int32_t)(frl_random_bits(1, i) % IMAGE_CLASSES);
        for (size_t at = i * images.image_size; at < (i + 1) * images.image_size; at++)
            images.pixels[at] = (float)(frl_random_normal(2, at) / 2 +
                                        (at % IMAGE_CHANNELS == (size_t)images.classes[i]));
    }
    EXPECT_OK(wrap_images(&images.data, context, &images));
    return images;
}

void free_images(image_set *images) {
    ferrule_data_free(images->data);
    free(images->pixels);
    free(images->classes);
}

ferrule_status wrap_images(ferrule_data **out, ferrule_context *context, const image_set *images) {
    ferrule_shape shape = FERRULE_SHAPE(images->count, images->side, images->side, IMAGE_CHANNELS);
    ferrule_status status = ferrule_data_new(out, context);
    if (!status) status = ferrule_data_add_array(*out, "x", FERRULE_FLOAT32, shape, images->pixels);
    return status ? status
                  : ferrule_data_add_array(*out, "y", FERRULE_INT32, FERRULE_SHAPE(images->count),
                                           images->classes);
}

ferrule_status new_fruit_table(ferrule_data **out, ferrule_context *context, int rows) {
    static const struct {
        double weight;
        const char *colour, *fruit;
    } kinds[] = {{150, "red", "apple"}, {120, "green", "lime"}, {900, "green", "melon"}};
    static const char *const names[] = {"weight", "colour", "fruit"};
    ferrule_status status = ferrule_data_new_table(out, context, names, COUNT(names), NULL);
    for (int i = 0; i < rows && !status; i++) {
        char weight[32];
        frl_format(weight, sizeof weight, "%g", kinds[i % 3].weight + 0.25 * i);
        status = ferrule_data_add_record(
            *out, (const char *const[]){weight, kinds[i % 3].colour, kinds[i % 3].fruit});
    }
    return status;
}

model_file file_of(const ferrule_model *model) {
    model_file file = {0};
    EXPECT_OK(ferrule_model_save_memory(&file.size_bytes, model, NULL, 0));
    file.bytes = malloc(file.size_bytes);
    EXPECT(file.bytes, "out of memory");
    EXPECT_OK(ferrule_model_save_memory(&file.size_bytes, model, file.bytes, file.size_bytes));
    return file;
}

bool saves_as(const ferrule_model *model, const model_file *file) {
    model_file own = file_of(model);
    bool same =
        own.size_bytes == file->size_bytes && memcmp(own.bytes, file->bytes, own.size_bytes) == 0;
    free(own.bytes);
    return same;
}

ferrule_model *reloaded(ferrule_model *model, ferrule_context *context) {
    model_file file = file_of(model);
    ferrule_model_free(model);
    ferrule_model *loaded = NULL;
    ferrule_status status =
        ferrule_model_load_memory(&loaded, context, file.bytes, file.size_bytes, NULL);
    free(file.bytes);
    EXPECT_OK(status);
    return loaded;
}

void predict_images(float *output, const ferrule_model *model, const image_set *images,
                    size_t count) {
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    EXPECT_OK(ferrule_predict(predictor, output, count * IMAGE_CLASSES, images->pixels,
                              count * images->image_size));
    ferrule_predictor_free(predictor);
}

double weight_difference(const ferrule_model *first, const ferrule_model *second) {
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_compare(&report, first, second));
    EXPECT(ferrule_report_number(report, "unmatched") == 0, "%s", ferrule_report_json(report));
    double difference = ferrule_report_number(report, "max_difference");
    ferrule_report_free(report);
    return difference;
}

double evaluated(const ferrule_model *model, const ferrule_data *data, const char *figure) {
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_evaluate(&report, model, data, NULL));
    double value = ferrule_report_number(report, figure);
    ferrule_report_free(report);
    return value;
}
