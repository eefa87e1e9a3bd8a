// A variational autoencoder learns nine classes of Fashion-MNIST, and then flags the tenth by how
// improbable its images are. Usage: anomaly FOLDER UNSEEN_CLASS [SEED]
#include "fashion.h"

#include <stdio.h>
#include <stdlib.h>

static ferrule_status train(ferrule_model **model, const ferrule_data *usual, int seed) {
    ferrule_builder *builder = ferrule_builder_new(NULL);
    ferrule_node x = ferrule_input(builder, "x", FERRULE_SHAPE(SIDE, SIDE, 1));
    ferrule_layer(builder, "variational_autoencoder", ferrule_layer(builder, "flatten", x, NULL),
                  "units=16, encoder=[128], decoder=[128], gives=log_probability, "
                  "reconstruction=loss[name=l2, activation=sigmoid], kl_weight=0.1");
    ferrule_status error = ferrule_model_build(model, builder, "seed=%d", seed);
    ferrule_builder_free(builder);
    return error ? error
                 : ferrule_model_fit(*model, usual, "epochs=6, batch=64, learning_rate=0.002");
}

// The chance that an unseen image is less probable than a usual one: the area under the ROC curve.
static ferrule_status judge(double *area, const ferrule_model *model, selection *test) {
    static float scores[MOST_IMAGES];
    int64_t count = ferrule_data_count(test->data);
    ferrule_predictor *predictor = NULL;
    ferrule_status error = ferrule_predictor_new(&predictor, model, NULL);
    if (!error) error = ferrule_predictor_set_data(predictor, test->data);
    if (!error) error = ferrule_predictor_run_examples(predictor, 0, count);
    if (!error)
        error =
            ferrule_predictor_get_output(scores, predictor, NULL, FERRULE_FLOAT32, (size_t)count);
    ferrule_predictor_free(predictor);
    double pairs = 0, ranked = 0;
    for (int64_t unseen = 0; unseen < count; unseen++) {
        for (int64_t usual = 0; test->labels[unseen] && usual < count; usual++) {
            pairs += !test->labels[usual];
            ranked += !test->labels[usual] && scores[unseen] < scores[usual];
        }
    }
    *area = ranked / pairs;
    return error;
}

int main(int count, char **arguments) {
    static selection usual, test;
    long unseen = count > 2 ? strtol(arguments[2], NULL, 10) : -1;
    if (unseen < 0 || unseen > 9) {
        fputs("usage: anomaly FOLDER UNSEEN_CLASS [SEED]\n", stderr);
        return 2;
    }
    int32_t labels[10] = {0};
    ferrule_model *model = NULL;
    double area = 0;
    labels[unseen] = LEFT_OUT;
    ferrule_status error = select_images(&usual, arguments[1], "train", labels, MOST_IMAGES);
    labels[unseen] = 1;
    if (!error) error = select_images(&test, arguments[1], "test", labels, 2000);
    if (!error)
        error = train(&model, usual.data, count > 3 ? (int)strtol(arguments[3], NULL, 10) : 1);
    if (!error) error = judge(&area, model, &test);
    if (error) fprintf(stderr, "anomaly: %s\n", ferrule_last_error());
    if (!error) printf("{\"roc_auc\": %.4f}\n", area);
    ferrule_model_free(model);
    ferrule_data_free(usual.data);
    ferrule_data_free(test.data);
    return error ? 1 : 0;
}
