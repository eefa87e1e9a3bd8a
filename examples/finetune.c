// A network learns five classes of Fashion-MNIST. Its body is then frozen, and a new head learns
// the other five from 200 images. Usage: finetune FOLDER [SEED]
#include "fashion.h"

#include <stdio.h>
#include <stdlib.h>

static ferrule_status train(ferrule_model **model, const ferrule_data *data, int seed) {
    ferrule_builder *builder = ferrule_builder_new(NULL);
    ferrule_node x = ferrule_input(builder, "x", FERRULE_SHAPE(SIDE, SIDE, 1));
    for (int filters = 16; filters <= 32; filters *= 2) {
        x = ferrule_layer(builder, "conv2d", x, "filters=%d, kernel=3, stride=2", filters);
        x = ferrule_layer(builder, "batch_norm", x, "momentum=0.9");
        x = ferrule_layer(builder, "activation", x, "activation=relu");
    }
    x = ferrule_layer(builder, "flatten", x, "name=features");
    ferrule_layer(builder, "output", x, "units=5, loss=cross_entropy");
    ferrule_status error = ferrule_model_build(model, builder, "seed=%d", seed);
    ferrule_builder_free(builder);
    return error ? error : ferrule_model_fit(*model, data, "epochs=2");
}

static ferrule_status fine_tune(ferrule_model **tuned, const ferrule_model *model,
                                const ferrule_data *data) {
    ferrule_builder *builder = ferrule_builder_from_model(model);
    ferrule_node features = ferrule_builder_cut(builder, "features");
    ferrule_layer(builder, "output", features, "name=head, units=5, loss=cross_entropy");
    ferrule_status error = ferrule_model_build(tuned, builder, NULL);
    ferrule_builder_free(builder);
    return error ? error : ferrule_model_fit(*tuned, data, "freeze_until=features, epochs=20");
}

int main(int count, char **arguments) {
    enum { NO = LEFT_OUT };
    static const int32_t even[10] = {0, NO, 1, NO, 2, NO, 3, NO, 4, NO};
    static const int32_t odd[10] = {NO, 0, NO, 1, NO, 2, NO, 3, NO, 4};
    static selection many, few, test;
    if (count < 2) {
        fputs("usage: finetune FOLDER [SEED]\n", stderr);
        return 2;
    }
    ferrule_model *model = NULL, *tuned = NULL;
    ferrule_report *score = NULL, *change = NULL;
    ferrule_status error = select_images(&many, arguments[1], "train", even, MOST_IMAGES);
    if (!error) error = select_images(&few, arguments[1], "train", odd, 200);
    if (!error) error = select_images(&test, arguments[1], "test", odd, MOST_IMAGES);
    if (!error)
        error = train(&model, many.data, count > 2 ? (int)strtol(arguments[2], NULL, 10) : 1);
    if (!error) error = fine_tune(&tuned, model, few.data);
    if (!error) error = ferrule_model_evaluate(&score, tuned, test.data, NULL);
    if (!error) error = ferrule_model_compare(&change, model, tuned); // Of the tensors in both.
    if (error) fprintf(stderr, "finetune: %s\n", ferrule_last_error());
    if (!error)
        printf("{\"accuracy\": %.4f, \"body_change\": %g}\n",
               ferrule_report_number(score, "accuracy"),
               ferrule_report_number(change, "max_difference"));
    ferrule_report_free(change);
    ferrule_report_free(score);
    ferrule_model_free(tuned);
    ferrule_model_free(model);
    ferrule_data_free(many.data);
    ferrule_data_free(few.data);
    ferrule_data_free(test.data);
    return error ? 1 : 0;
}
