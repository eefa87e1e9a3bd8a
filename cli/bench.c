#include "clock.h"
#include "files.h"
#include "flags.h"
#include "message.h"
#include "profile.h"
#include "ranks.h"
#include "report.h"
#include "synthetic.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const flag flags[] = {
    {"batch", "N", POSITIVE, FOR_WORK, "Examples in each step. Default: the model's."},
    {"infer", NULL, SWITCH, FOR_TOOL, "Time a forward pass instead."},
    {"length", "N", POSITIVE, FOR_TOOL,
     "Steps in random sequences, where that varies. Default 32."},
    {"data", "PATH", TEXT, FOR_TOOL, "Use these examples, with their lengths, not random ones."},
    {"seconds", "S", REAL, FOR_TOOL, "How long to measure. Default 2."},
    {"profile", NULL, SWITCH, FOR_TOOL,
     "Give each op's time, and its share of the machine's peak."},
    {"memory-limit", "SIZE", TEXT, FOR_WORK, "Train in this much, such as 200M."},
    {"set", "NAME=VALUE", SETTING, FOR_WORK, "Set a training option, such as optimizer=sgd."},
    {0},
};

enum { BATCHES = 8, WARM_UP_STEPS = 3 };

typedef struct {
    invocation *call;
    json_t *summary;
    int64_t batch, first; // The first example of the latest forward pass.
    synthetic_set examples;
    ferrule_trainer *trainer; // Or else the predictor.
    ferrule_predictor *predictor;
    double *seconds; // Of each step measured.
    size_t steps, capacity;
} benchmark;

static exit_status prepare_training(benchmark *bench) {
    invocation *call = bench->call;
    ferrule_status status = ferrule_trainer_new(
        &bench->trainer, call->model, call->data,
        "%s epochs=1000000000, patience=0, validation=0, holdout=0%s", call->options[FOR_WORK],
        given(call, "profile") ? ", profile=true" : "");
    if (!status) bench->batch = (int64_t)ferrule_trainer_figure(bench->trainer, "batch");
    return check_training(call, status);
}

static exit_status prepare_prediction(benchmark *bench) {
    invocation *call = bench->call;
    int64_t examples = ferrule_data_count(call->data);
    if (examples < bench->batch) bench->batch = examples;
    ferrule_status status = ferrule_predictor_new(&bench->predictor, call->model, "profile=%s",
                                                  given(call, "profile") ? "true" : "false");
    return check(status ? status : ferrule_predictor_set_data(bench->predictor, call->data));
}

// A model of a table takes raw cells. The same network, made anew, takes the numbers they become.
static exit_status drop_table_encoding(const benchmark *bench) {
    invocation *call = bench->call;
    if (!json_object_get(json_array_get(json_object_get(bench->summary, "inputs"), 0), "columns"))
        return SUCCESS;
    ferrule_report *report = NULL;
    ferrule_status status = ferrule_model_describe(&report, call->model);
    if (status) return check(status);
    const char *description = ferrule_report_json(report);
    ferrule_model_free(call->model);
    status = ferrule_model_load_memory(&call->model, call->context, description,
                                       strlen(description), NULL);
    ferrule_report_free(report);
    return check(status);
}

static exit_status make_random_data(benchmark *bench) {
    invocation *call = bench->call;
    exit_status failure = drop_table_encoding(bench);
    if (!failure)
        failure = synthetic_fill(&bench->examples, bench->summary, BATCHES * bench->batch,
                                 (uint64_t)given_number(call, "seed", 0));
    if (failure) return failure;
    ferrule_status status = ferrule_data_new(&call->data, call->context);
    for (size_t i = 0; i < bench->examples.count && !status; i++) {
        const synthetic_array *array = &bench->examples.arrays[i];
        status = ferrule_data_add_array(call->data, array->name, FERRULE_FLOAT32, array->shape,
                                        array->values);
    }
    return check(status);
}

static exit_status prepare(benchmark *bench) {
    invocation *call = bench->call;
    ferrule_report *report = NULL;
    const char *length = given(call, "length");
    if (length && given(call, "data"))
        return fail(WRONG_CALL, "--length is for random examples; those of --data have their own");
    if (given(call, "infer") && given(call, "memory_limit"))
        return fail(WRONG_CALL, "--memory-limit is for training; with --infer, lower --batch");
    if (given(call, "infer") && rank_count() > 1)
        return fail(WRONG_CALL, "ranks do not predict together; leave out --infer, or add --alone");
    exit_status status = open_adapted_model(call);
    if (!status)
        status = check_training(
            call, ferrule_model_summarize(&report, call->model, "%s memory_limit=0, length=%s",
                                          call->options[FOR_WORK], length ? length : "auto"));
    if (status) return status;
    bench->summary = report_take(report);
    bench->batch = (int64_t)number_in(bench->summary, "batch");
    if (!call->data) status = make_random_data(bench);
    if (status) return status;
    return given(call, "infer") ? prepare_prediction(bench) : prepare_training(bench);
}

// Takes the full batches in turn.
static ferrule_status forward(benchmark *bench) {
    bench->first += bench->batch;
    if (bench->first + bench->batch > ferrule_data_count(bench->call->data)) bench->first = 0;
    return ferrule_predictor_run_examples(bench->predictor, bench->first, bench->batch);
}

static bool next_batch_is_full(const benchmark *bench) {
    return !bench->trainer || ferrule_trainer_figure(bench->trainer, "examples") -
                                      ferrule_trainer_figure(bench->trainer, "position") >=
                                  (double)bench->batch;
}

static void record(benchmark *bench, double seconds) {
    if (bench->steps == bench->capacity) {
        bench->capacity = 2 * bench->capacity + BATCHES;
        bench->seconds = allocated(realloc(bench->seconds, bench->capacity * sizeof seconds));
    }
    bench->seconds[bench->steps++] = seconds;
}

// Runs for `duration` seconds and `least_steps` full batches, and keeps the times of those alone.
static exit_status measure(benchmark *bench, double duration, size_t least_steps) {
    bench->steps = 0;
    for (double end = now() + duration; bench->steps < least_steps || now() < end;) {
        bool counts = next_batch_is_full(bench);
        double start = now();
        ferrule_status status =
            bench->trainer ? ferrule_trainer_step(bench->trainer) : forward(bench);
        double seconds = now() - start;
        if (status) return check(status);
        if (counts) record(bench, seconds);
    }
    return SUCCESS;
}

// The first rank decides when to stop, and the others keep step with it until then.
static exit_status finish_together(const benchmark *bench) {
    ferrule_status status = FERRULE_OK;
    if (is_first_rank()) ferrule_trainer_stop(bench->trainer);
    while (!status && !ferrule_trainer_done(bench->trainer))
        status = ferrule_trainer_step(bench->trainer);
    return check(status);
}

// These are means over every step, those of the warm-up too.
static void add_exchanges(const benchmark *bench, double steps) {
    json_t *results = bench->call->results;
    const ferrule_trainer *trainer = bench->trainer;
    set_count(results, "ranks", rank_count());
    set_number(results, "exchanges", ferrule_trainer_figure(trainer, "exchanges") / steps);
    set_number(results, "exchanged_bytes",
               ferrule_trainer_figure(trainer, "exchanged_bytes") / steps);
    set_number(results, "exchange_ms",
               1e3 * ferrule_trainer_figure(trainer, "exchange_seconds") / steps);
}

static int compare_times(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

static json_t *conclude(const benchmark *bench) {
    assert(bench->seconds);
    qsort(bench->seconds, bench->steps, sizeof *bench->seconds, compare_times);
    double median = (bench->seconds[(bench->steps - 1) / 2] + bench->seconds[bench->steps / 2]) / 2;
    double rare = bench->seconds[bench->steps - 1 - bench->steps / 1000];
    return allocated(
        json_pack("{sf sf sO sO sO sI sb sI sf}", "ms", 1e3 * median, "ms_99_9", 1e3 * rare,
                  "parameters", json_object_get(bench->summary, "parameters"), "isa",
                  json_object_get(bench->summary, "isa"), "dtype",
                  json_object_get(bench->summary, "dtype"), "batch", (json_int_t)bench->batch,
                  "infer", bench->predictor != NULL, "steps", (json_int_t)bench->steps,
                  "examples_per_second", (double)bench->batch / fmax(median, 1e-9)));
}

static exit_status add_profile(const benchmark *bench) {
    ferrule_report *report = NULL;
    ferrule_status status = bench->trainer
                                ? ferrule_trainer_report(&report, bench->trainer, "profile")
                                : ferrule_predictor_profile(&report, bench->predictor);
    if (!status) json_object_set_new(bench->call->results, "profile", report_take(report));
    return check(status);
}

static exit_status time_steps(benchmark *bench) {
    invocation *call = bench->call;
    bool has_company = rank_count() > 1;
    double duration = given_number(call, "seconds", 2);
    double before = has_company ? ferrule_trainer_figure(bench->trainer, "step") : 0;
    exit_status status = measure(bench, duration / 10, WARM_UP_STEPS);
    if (!status) status = measure(bench, duration, BATCHES);
    if (!status && has_company) status = finish_together(bench);
    if (status) return status;
    call->results = conclude(bench);
    if (has_company) add_exchanges(bench, ferrule_trainer_figure(bench->trainer, "step") - before);
    json_t *device = json_object_get(bench->summary, "device");
    if (device) json_object_set(call->results, "device", device);
    return given(call, "profile") ? add_profile(bench) : SUCCESS;
}

static exit_status run(invocation *call) {
    benchmark bench = {.call = call};
    exit_status status = prepare(&bench);
    if (!status) status = is_first_rank() ? time_steps(&bench) : finish_together(&bench);
    ferrule_trainer_free(bench.trainer);
    ferrule_predictor_free(bench.predictor);
    ferrule_data_free(call->data); // Before the arrays that it points to.
    call->data = NULL;
    synthetic_free(&bench.examples);
    json_decref(bench.summary);
    free(bench.seconds);
    return status;
}

static void print(const invocation *call) {
    const json_t *results = call->results;
    if (given(call, "profile")) print_ops(json_object_get(results, "profile"));
    printf("%.4g ms for a %s of %s examples: %s examples/s\n", number_in(results, "ms"),
           given(call, "infer") ? "forward pass" : "training step",
           count_text(number_in(results, "batch")).chars,
           count_text(number_in(results, "examples_per_second")).chars);
    printf("median of %s, whose %s is %.4g ms; %s parameters, %s, %s\n",
           count_text(number_in(results, "steps")).chars,
           number_in(results, "steps") < 1000 ? "slowest" : "99.9th percentile",
           number_in(results, "ms_99_9"), count_text(number_in(results, "parameters")).chars,
           text_in(results, "dtype"),
           text_in(results, json_object_get(results, "device") ? "device" : "isa"));
    if (rank_count() > 1)
        printf("%d ranks: in each step, one makes %.3g exchanges of %s in all, and spends %.3g ms "
               "on them\n",
               rank_count(), number_in(results, "exchanges"),
               bytes_text(number_in(results, "exchanged_bytes")).chars,
               number_in(results, "exchange_ms"));
}

const command bench_command = {
    .name = "bench",
    .summary = "Time a training step or a forward pass.",
    .operand = "MODEL",
    .details = "Gives the median time of the step that 'train' runs, batch assembly included, over "
               "at least 8 batches after a warm-up, and the 99.9th percentile. No file is written.",
    .flags = {flags, data_flags, compute_flags, rank_flags, common_flags},
    .run = run,
    .print = print,
};
