// Small models and data sets, for the tests that use the library as a program would.
#ifndef TESTS_SUPPORT_MODELS_H
#define TESTS_SUPPORT_MODELS_H

#include "support/support.h"

// Descriptions here are JSON with ' in place of ".
ferrule_status load_description(ferrule_model **out, ferrule_context *context, const char *text);
ferrule_model *model_of(ferrule_context *context, const char *text);

// Classifies images of any size, with a layer of each kind that holds state or draws at random.
extern const char image_network[];

// Classifies the rows of new_fruit_table.
extern const char table_network[];

enum { IMAGE_CHANNELS = 3, IMAGE_CLASSES = 3 };

// Noise in which the channel of each image's class is a little brighter.
typedef struct {
    float *pixels;
    int32_t *classes;
    int64_t count, side;
    size_t image_size;
    ferrule_data *data;
} image_set;

image_set new_images(ferrule_context *context, int64_t count, int64_t side);
void free_images(image_set *images);

// Makes `images->data` again, as `*out`. Free that even if this fails.
ferrule_status wrap_images(ferrule_data **out, ferrule_context *context, const image_set *images);

// Columns weight, colour and fruit: melons are heavy, and of the rest, limes are green. Free the
// table even if this fails.
ferrule_status new_fruit_table(ferrule_data **out, ferrule_context *context, int rows);

// A saved model. Free `bytes`.
typedef struct {
    unsigned char *bytes;
    size_t size_bytes;
} model_file;

model_file file_of(const ferrule_model *model);
bool saves_as(const ferrule_model *model, const model_file *file);

// Saves the model, frees it, and loads what was saved.
ferrule_model *reloaded(ferrule_model *model, ferrule_context *context);

// Predicts the first `count` images with a predictor of its own.
void predict_images(float *output, const ferrule_model *model, const image_set *images,
                    size_t count);

// The largest difference between two models' tensors, which must have the same names and shapes.
double weight_difference(const ferrule_model *first, const ferrule_model *second);

// One figure of an evaluation.
double evaluated(const ferrule_model *model, const ferrule_data *data, const char *figure);

#endif
