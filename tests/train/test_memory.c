// When the library allocates, and what it does when it is refused.
#include "support/models.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int64_t calls, live;
    int64_t refused_call; // Counted from 1.
} ledger;

static void *allocate(void *user, size_t size_bytes) {
    ledger *books = user;
    if (++books->calls == books->refused_call) return NULL;
    books->live++;
    void *block = malloc(size_bytes);
    return block ? memset(block, 0xFF, size_bytes) : NULL; // NaN, should any be read unwritten.
}

static void release(void *user, void *block) {
    ((ledger *)user)->live--;
    free(block);
}

static ferrule_status new_context(ferrule_context **out, ledger *books, int threads) {
    return ferrule_context_new_with_allocator(out, allocate, release, books, "threads=%d", threads);
}

static void expect_no_allocation_after_one_step(ledger *books, ferrule_model *model,
                                                const ferrule_data *data) {
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_trainer_new(&trainer, model, data,
                                  "batch=8, epochs=3, patience=5, validation=0.25, checkpoint=%s",
                                  temporary_path("counted.safetensors").chars));
    EXPECT_NEAR("a last batch of one", ferrule_trainer_figure(trainer, "examples"), 17, 0);
    EXPECT_OK(ferrule_trainer_step(trainer));
    int64_t calls = books->calls;
    while (!ferrule_trainer_done(trainer)) EXPECT_OK(ferrule_trainer_step(trainer));
    assert_int_equal(books->calls, calls);
    ferrule_trainer_free(trainer);
}

TEST(training_allocates_nothing_after_its_first_step) {
    for (int threads = 1; threads <= 3; threads++) {
        ledger books = {0};
        ferrule_context *context = NULL;
        EXPECT_OK(new_context(&context, &books, threads));
        image_set images = new_images(context, 23, 6);
        ferrule_data *table = NULL;
        EXPECT_OK(new_fruit_table(&table, context, 23));
        ferrule_model *of_images = model_of(context, image_network);
        ferrule_model *of_table = model_of(context, table_network);
        expect_no_allocation_after_one_step(&books, of_images, images.data);
        expect_no_allocation_after_one_step(&books, of_table, table);
        ferrule_model_free(of_table);
        ferrule_model_free(of_images);
        ferrule_data_free(table);
        free_images(&images);
        ferrule_context_free(context);
        assert_true(books.calls > 0 && books.live == 0);
    }
}

TEST(prediction_allocates_only_for_a_larger_batch) {
    ledger books = {0};
    ferrule_context *context = NULL;
    EXPECT_OK(new_context(&context, &books, 2));
    image_set images = new_images(context, 40, 6);
    ferrule_model *model = model_of(context, image_network);
    EXPECT_OK(ferrule_model_adapt(model, images.data));
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, "batch=9"));
    static const size_t batches[] = {1, 9, 2, 8, 3, 7, 4, 6, 5, 40, 1, 39, 17, 33, 40};
    float output[40 * IMAGE_CLASSES];
    for (size_t i = 0, largest = 9; i < COUNT(batches); i++) {
        int64_t calls = books.calls;
        EXPECT_OK(ferrule_predict(predictor, output, batches[i] * IMAGE_CLASSES, images.pixels,
                                  batches[i] * images.image_size));
        EXPECT((books.calls > calls) == (batches[i] > largest), "a batch of %zu", batches[i]);
        if (batches[i] > largest) largest = batches[i];
    }
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    free_images(&images);
    ferrule_context_free(context);
}

// Each of these calls can allocate, and the first to fail ends the sequence.
static ferrule_status use_model(ferrule_model *model, ferrule_context *context,
                                const ferrule_data *data) {
    path_text path = temporary_path("refused.safetensors");
    ferrule_model *loaded = NULL;
    ferrule_predictor *predictor = NULL;
    ferrule_report *reports[3] = {0};
    ferrule_status status =
        ferrule_model_fit(model, data, "epochs=1, patience=1, checkpoint=%s", path.chars);
    if (!status) status = ferrule_model_load(&loaded, context, path.chars, NULL);
    if (!status) status = ferrule_predictor_new(&predictor, loaded, "batch=%d", 2);
    if (!status) status = ferrule_model_fit(loaded, data, "optimizer=sgd, momentum=0.5");
    if (!status) status = ferrule_model_evaluate(&reports[0], loaded, data, NULL);
    if (!status) status = ferrule_model_summarize(&reports[1], loaded, NULL);
    if (!status) status = ferrule_model_describe(&reports[2], loaded);
    for (size_t i = 0; i < COUNT(reports); i++) ferrule_report_free(reports[i]);
    ferrule_predictor_free(predictor);
    ferrule_model_free(loaded);
    return status;
}

static ferrule_status use_images(ferrule_context *context) {
    image_set images = new_images(NULL, 4, 2);
    ferrule_data *data = NULL;
    ferrule_model *model = NULL;
    ferrule_status status = wrap_images(&data, context, &images);
    if (!status) status = load_description(&model, context, image_network);
    if (!status) status = use_model(model, context, data);
    ferrule_model_free(model);
    ferrule_data_free(data);
    free_images(&images);
    return status;
}

static ferrule_status use_table(ferrule_context *context) {
    ferrule_data *table = NULL;
    ferrule_model *model = NULL;
    ferrule_report *report = NULL;
    ferrule_builder *builder = ferrule_builder_new(context);
    ferrule_node x = ferrule_input(builder, "row", FERRULE_SHAPE_FROM_DATA);
    ferrule_layer(builder, "output", ferrule_layer(builder, "dense", x, "units=%d", 2), NULL);
    ferrule_status status = ferrule_model_build(&model, builder, "seed=%d", 1);
    if (!status) status = new_fruit_table(&table, context, 6);
    if (!status) status = use_model(model, context, table);
    if (!status) status = ferrule_model_check_gradients(&report, model, NULL);
    ferrule_report_free(report);
    ferrule_builder_free(builder);
    ferrule_model_free(model);
    ferrule_data_free(table);
    return status;
}

static void refuse_each_allocation(ferrule_status (*use)(ferrule_context *)) {
    for (int64_t call = 1;; call++) {
        ledger books = {.refused_call = call};
        ferrule_context *context = NULL;
        ferrule_status status = new_context(&context, &books, 2);
        if (!status) status = use(context);
        ferrule_context_free(context);
        EXPECT(books.live == 0, "refusing call %lld leaked memory", (long long)call);
        if (books.calls < call) {
            EXPECT_OK(status);
            return;
        }
        EXPECT(status == FERRULE_E_MEMORY && strstr(ferrule_last_error(), "out of memory"),
               "refusing call %lld gave status %d: %s", (long long)call, (int)status,
               ferrule_last_error());
        ferrule_model *none = NULL; // So that the next refusal must bring its own message.
        assert_int_not_equal(load_description(&none, NULL, ""), FERRULE_OK);
    }
}

TEST(any_allocation_may_be_refused_with_arrays) {
    refuse_each_allocation(use_images);
}

TEST(any_allocation_may_be_refused_with_a_table) {
    refuse_each_allocation(use_table);
}

TEST(a_refused_fit_can_be_tried_again) {
    image_set images = new_images(NULL, 4, 2);
    model_file expected = {0};
    for (int64_t call = 0, calls = 0; call <= calls; call++) {
        ledger books = {0};
        ferrule_context *context = NULL;
        EXPECT_OK(new_context(&context, &books, 1));
        ferrule_model *model = model_of(context, image_network);
        books = (ledger){.refused_call = call};
        if (ferrule_model_fit(model, images.data, "epochs=1, seed=3"))
            EXPECT_OK(ferrule_model_fit(model, images.data, "epochs=1, seed=3"));
        if (call == 0) {
            calls = books.calls;
            expected = file_of(model);
        }
        EXPECT(saves_as(model, &expected), "refusing call %lld left a mark", (long long)call);
        ferrule_model_free(model);
        ferrule_context_free(context);
    }
    free(expected.bytes);
    free_images(&images);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(training_allocates_nothing_after_its_first_step),
        cmocka_unit_test(prediction_allocates_only_for_a_larger_batch),
        cmocka_unit_test(any_allocation_may_be_refused_with_arrays),
        cmocka_unit_test(any_allocation_may_be_refused_with_a_table),
        cmocka_unit_test(a_refused_fit_can_be_tried_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
