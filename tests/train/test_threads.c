// The number of threads changes no bit of a model. This also runs under ThreadSanitizer.
#include "support/models.h"

#include <stdlib.h>

// Wide enough for its products, and its updates, to be split between threads.
static const char wide_network[] = "{'layers': [{'type': 'flatten'},"
                                   "{'type': 'dense', 'units': 300, 'activation': 'relu'},"
                                   "{'type': 'batch_norm'}, {'type': 'dropout', 'rate': 0.5},"
                                   "{'type': 'output', 'units': 3, 'loss': 'cross_entropy'}]}";

static void expect_the_same_file(const char *network, const char *optimizer) {
    model_file first = {0};
    for (int threads = 1; threads <= 3; threads++) {
        ferrule_context *context = NULL;
        EXPECT_OK(ferrule_context_new(&context, "threads=%d", threads));
        image_set images = new_images(context, 77, 16);
        ferrule_model *model = model_of(context, network);
        EXPECT_OK(ferrule_model_fit(model, images.data, "seed=5, epochs=2, batch=48, optimizer=%s",
                                    optimizer));
        if (threads == 1) first = file_of(model);
        EXPECT(saves_as(model, &first), "%d threads gave another file than one did", threads);
        ferrule_model_free(model);
        free_images(&images);
        ferrule_context_free(context);
    }
    free(first.bytes);
}

TEST(convolutions_give_the_same_file_on_any_threads) {
    expect_the_same_file(image_network, "sgd");
}

TEST(dense_layers_give_the_same_file_on_any_threads) {
    expect_the_same_file(wide_network, "adam");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolutions_give_the_same_file_on_any_threads),
        cmocka_unit_test(dense_layers_give_the_same_file_on_any_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
