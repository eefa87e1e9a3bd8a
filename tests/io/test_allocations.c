// Each allocation of a whole job is refused in turn, be it the context's or Jansson's. The job must
// then fail for lack of memory or else give the very same results, and must leak nothing.
#include "imports.h"
#include "support/models.h"

#include "base/random.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <sys/stat.h>

static struct {
    int64_t calls, live;
    int64_t refused_call; // Counted from 1.
    bool is_parsing, spares_parsing;
} books;

static void *allocate(void *user, size_t size_bytes) {
    (void)user;
    if (++books.calls == books.refused_call) {
        errno = ENOMEM;
        return NULL;
    }
    books.live++;
    return malloc(size_bytes);
}

static void release(void *user, void *block) {
    (void)user;
    books.live--;
    free(block);
}

// Jansson 2.14 does not check that its buffer for a token has grown, which doubles from 16 bytes.
static void *allocate_for_jansson(size_t size_bytes) {
    bool may_be_token = size_bytes > 16 && (size_bytes & (size_bytes - 1)) == 0;
    if (!books.is_parsing || !(may_be_token || books.spares_parsing))
        return allocate(NULL, size_bytes);
    books.live++;
    return malloc(size_bytes);
}

static void release_for_jansson(void *block) {
    release(NULL, block);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names.
json_t *__real_json_loadb(const char *text, size_t size_bytes, size_t flags, json_error_t *error);
json_t *__wrap_json_loadb(const char *text, size_t size_bytes, size_t flags, json_error_t *error);

json_t *__wrap_json_loadb(const char *text, size_t size_bytes, size_t flags, json_error_t *error) {
    books.is_parsing = true;
    json_t *value = __real_json_loadb(text, size_bytes, flags, error);
    books.is_parsing = false;
    return value;
}
// NOLINTEND(bugprone-reserved-identifier)

// What a job has made. Its steps do nothing once one has failed.
typedef struct {
    ferrule_context *context;
    ferrule_status status;
    ferrule_model *model;
    ferrule_data *data;
    uint64_t digest; // Of all its results.
} job;

static void digest(job *work, const void *bytes, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes && !work->status; i++)
        work->digest = frl_random_bits(work->digest, ((const unsigned char *)bytes)[i]);
}

static void digest_report(job *work, ferrule_report *report) {
    digest(work, ferrule_report_json(report), strlen(ferrule_report_json(report)));
    ferrule_report_free(report);
}

static void digest_model(job *work) {
    static char bytes[1 << 23];
    size_t size_bytes = 0;
    if (!work->status)
        work->status = ferrule_model_save_memory(&size_bytes, work->model, bytes, sizeof bytes);
    // The header has a checksum of the rest.
    digest(work, bytes, size_bytes < 1024 ? size_bytes : 1024);
}

static void replace_model(job *work, ferrule_model *model) {
    if (!model) return;
    ferrule_model_free(work->model);
    work->model = model;
}

static void start_with_table(job *work) {
    work->status = new_fruit_table(&work->data, work->context, 9);
    if (!work->status) work->status = load_description(&work->model, work->context, table_network);
}

static void fit(job *work, const char *options) {
    if (!work->status) work->status = ferrule_model_fit(work->model, work->data, "%s", options);
}

static void predict_rows(job *work, const char *options) {
    ferrule_predictor *predictor = NULL;
    float answers[4 * 3];
    if (!work->status) work->status = ferrule_predictor_new(&predictor, work->model, "%s", options);
    if (!work->status) work->status = ferrule_predictor_set_data(predictor, work->data);
    if (!work->status) work->status = ferrule_predictor_run_examples(predictor, 0, 4);
    if (!work->status)
        work->status =
            ferrule_predictor_get_output(answers, predictor, NULL, FERRULE_FLOAT32, COUNT(answers));
    digest(work, answers, sizeof answers);
    ferrule_predictor_free(predictor);
}

static void train(job *work, const char *options) {
    start_with_table(work);
    fit(work, options);
    digest_model(work);
}

// Convolutions have packs of their own, and activations that are worth making again.
static void train_on_images(job *work, const char *options) {
    image_set images = new_images(NULL, 8, 16);
    work->status = wrap_images(&work->data, work->context, &images);
    if (!work->status) work->status = load_description(&work->model, work->context, image_network);
    fit(work, options);
    predict_rows(work, "batch=4");
    digest_model(work);
    free_images(&images);
}

static void map_and_resume(job *work, const char *options) {
    path_text path = temporary_path("saved.safetensors");
    ferrule_model *mapped = NULL;
    train(work, "epochs=1");
    if (!work->status) work->status = ferrule_model_save(work->model, path.chars);
    if (!work->status) work->status = ferrule_model_map(&mapped, work->context, path.chars, NULL);
    replace_model(work, mapped);
    predict_rows(work, options);
    fit(work, "resume=true, epochs=2");
    digest_model(work);
}

static void report(job *work, const char *options) {
    ferrule_report *reports[6] = {0};
    train(work, "epochs=1");
    ferrule_status status = work->status;
    ferrule_model *model = work->model;
    if (!status) status = ferrule_model_evaluate(&reports[0], model, work->data, "%s", options);
    if (!status) status = ferrule_model_summarize(&reports[1], model, NULL);
    if (!status) status = ferrule_model_describe(&reports[2], model);
    if (!status) status = ferrule_model_compare(&reports[3], model, model);
    if (!status) status = ferrule_model_check_gradients(&reports[4], model, "samples=1");
    if (!status) status = ferrule_layer_types(&reports[5], work->context, "dropout");
    work->status = status;
    for (size_t i = 0; i < COUNT(reports); i++) digest_report(work, reports[i]);
}

static ferrule_status read_report(void *user, ferrule_trainer *trainer, ferrule_event event) {
    ferrule_report *report = NULL;
    ferrule_status status = ferrule_trainer_report(&report, trainer,
                                                   event == FERRULE_VALIDATED  ? "validation"
                                                   : event == FERRULE_RUN_DONE ? "scores"
                                                                               : "statistics");
    digest_report(user, report);
    return status;
}

static void run_trainer(job *work, ferrule_trainer *trainer) {
    while (!work->status && !ferrule_trainer_done(trainer))
        work->status = ferrule_trainer_step(trainer);
    ferrule_trainer_free(trainer);
    digest_model(work);
}

static void listen_to_run(job *work, const char *options) {
    ferrule_trainer *trainer = NULL;
    start_with_table(work);
    if (!work->status)
        work->status = ferrule_trainer_new(&trainer, work->model, work->data, "%s", options);
    if (!work->status)
        work->status = ferrule_trainer_listen(
            trainer, FERRULE_STATISTICS_READY | FERRULE_VALIDATED | FERRULE_RUN_DONE, read_report,
            NULL, work);
    run_trainer(work, trainer);
}

static void record_run(job *work, const char *options) {
    ferrule_trainer *trainer = NULL;
    start_with_table(work);
    if (!work->status)
        work->status = ferrule_trainer_new(&trainer, work->model, work->data, "epochs=1");
    if (!work->status) work->status = ferrule_trainer_record(trainer, work->data, "%s", options);
    run_trainer(work, trainer);
}

static void stream(job *work, const char *options) {
    ferrule_trainer *trainer = NULL;
    start_with_table(work);
    if (!work->status)
        work->status = ferrule_trainer_new(&trainer, work->model, NULL, "%s", options);
    for (int step = 0; step < 2 && !work->status; step++)
        work->status = ferrule_trainer_learn(trainer, work->data);
    predict_rows(work, "live=true");
    ferrule_trainer_free(trainer);
    digest_model(work);
}

static void operate(job *work, const char *options) {
    ferrule_model *changed = NULL, *renewed = NULL, *clone = NULL;
    train(work, "epochs=1");
    if (work->status) return;
    ferrule_builder *builder = ferrule_builder_from_model(work->model);
    ferrule_builder_insert(builder, "dense_1", "dense", "%s", options);
    work->status = ferrule_model_build(&changed, builder, NULL);
    ferrule_builder_free(builder);
    replace_model(work, changed);
    if (!work->status)
        work->status = ferrule_model_renew_head(&renewed, work->model, work->data, "when=always");
    replace_model(work, renewed);
    if (!work->status) work->status = ferrule_model_clone(&clone, work->model);
    replace_model(work, clone);
    fit(work, "epochs=1");
    digest_model(work);
}

static void describe(job *work, const char *description) {
    work->status = load_description(&work->model, work->context, description);
    digest_model(work);
}

static void open_path(job *work, const char *path) {
    ferrule_model *opened = NULL;
    if (!work->status) work->status = ferrule_model_open(&opened, work->context, path, NULL);
    replace_model(work, opened);
    digest_model(work);
}

static void open_given(job *work, const char *file) {
    books.spares_parsing =
        true; // Those are thousands, and the other jobs show that they fail alike.
    open_path(work, model_path(".", file).chars);
}

static void take_weights(job *work, const char *options) {
    path_text path = temporary_path("weights.safetensors");
    ferrule_model *opened = NULL;
    train(work, options);
    if (!work->status) work->status = ferrule_model_save(work->model, path.chars);
    if (!work->status)
        work->status =
            ferrule_model_open(&opened, work->context, path.chars, "weights=%s", path.chars);
    replace_model(work, opened);
    digest_model(work);
}

static void pass_through_onnx(job *work, const char *options) {
    path_text path = temporary_path("exported.onnx");
    train(work, options);
    if (!work->status) work->status = ferrule_model_save_onnx(work->model, path.chars);
    open_path(work, path.chars);
}

typedef struct {
    const char *name;
    void (*run)(job *work, const char *argument);
    const char *argument;
} trial;

static job attempt(const trial *row, int64_t refused_call) {
    job work = {0};
    books.calls = books.live = 0;
    books.refused_call = refused_call;
    books.spares_parsing = false;
    frl_error_set("no message");
    work.status = ferrule_context_new_with_allocator(&work.context, allocate, release, NULL, NULL);
    if (!work.status) row->run(&work, row->argument);
    ferrule_model_free(work.model);
    ferrule_data_free(work.data);
    ferrule_context_free(work.context);
    return work;
}

// With `samples` of 0, every call is refused.
static void refuse_calls(const trial *row, int64_t samples) {
    job whole = attempt(row, 0);
    int64_t calls = books.calls, step = samples ? calls / samples + 1 : 1, faults = 0;
    EXPECT(!whole.status, "%s: %s", row->name, ferrule_last_error());
    for (int64_t call = step; call <= calls; call += step) {
        job work = attempt(row, call);
        bool is_sound = work.status ? work.status == FERRULE_E_MEMORY &&
                                          strstr(ferrule_last_error(), "out of memory")
                                    : work.digest == whole.digest;
        if (is_sound && books.live == 0) continue;
        print_error("refusing call %lld leaked %lld blocks, and gave status %d: %s\n",
                    (long long)call, (long long)books.live, (int)work.status,
                    work.status ? ferrule_last_error()
                    : is_sound  ? "the same results"
                                : "other results");
        faults++;
    }
    EXPECT(faults == 0, "%s: %lld of its calls cannot be refused", row->name, (long long)faults);
    if (!samples) print_message("%s: refused each of %lld calls\n", row->name, (long long)calls);
}

static void survives(void **state) {
    refuse_calls(*state, is_long_form() ? 0 : 60);
}

static bool refuse_if_small(const char *file, const char *holds) {
    (void)holds;
    trial row = {file, open_given, file};
    struct stat about;
    if (stat(model_path(".", file).chars, &about) != 0 || about.st_size > 100000 ||
        attempt(&row, 0).status)
        return false;
    refuse_calls(&row, 0);
    return true;
}

TEST(every_small_model_of_another_framework_survives) {
    EXPECT(for_each_listed("dl4j/", refuse_if_small) >= 20, "too few models are listed");
    EXPECT(for_each_listed("keras/", refuse_if_small) >= 100, "too few models are listed");
}

// clang-format off
static const trial trials[] = {
    {"a description", describe,
     "{'inputs': {'x': [3]}, 'layers': [{'type': 'dense', 'units': 2, 'train': {'l2': 0.1}}, "
     "{'type': 'output', 'units': 1}], 'data': {'ignore': ['a', 2], 'route': {'x': ['b']}}, "
     "'train': {'optimizer': {'type': 'sgd', 'momentum': 0.5}}}"},
    {"early stopping", train, "epochs=2, patience=1, validation=0.4, monitor=accuracy"},
    {"a solver", train, "epochs=2, optimizer=lbfgs, history=2"},
    {"another solver", train, "epochs=2, optimizer=conjugate_gradient"},
    {"a memory limit", train_on_images, "epochs=1, memory_limit=1200K"},
    {"a mapped model", map_and_resume, "pack=true"},
    {"reports", report, "detail=full, bins=2, histogram_bins=2"},
    {"listeners", listen_to_run, "epochs=1, patience=1, validation=0.4, collect_steps=1"},
    {"a record", record_run, "report=/dev/null, log=/dev/null"},
    {"a stream", stream, "rescale=9, publish_steps=1"},
    {"surgery", operate, "units=8, train.frozen=true"},
    {"weights by name", take_weights, "epochs=1"},
    {"ONNX", pass_through_onnx, "epochs=1"},
    {"Keras", open_given, "keras/layers/keras-attention.h5"},
    {"Deeplearning4j", open_given, "dl4j/060/060_ModelSerializer_Regression_CG_LSTM_1.zip"},
};
// clang-format on

int main(void) {
    json_set_alloc_funcs(allocate_for_jansson, release_for_jansson);
    const struct CMUnitTest long_tests[] = {
        cmocka_unit_test(every_small_model_of_another_framework_survives),
    };
    return run_rows(survives, trials, COUNT(trials), sizeof *trials) +
           (is_long_form() ? cmocka_run_group_tests(long_tests, NULL, NULL) : 0);
}
