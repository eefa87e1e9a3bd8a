// Ranks reach the weights and the figures of one process, whatever the layers and the options.
#include "support/crew.h"
#include "support/trial.h"

#include "base/number.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static test_crew alone, together;

static void expect_same_run(const char *label, double tolerance) {
    const test_rank *one = alone.ranks, *first = together.ranks;
    expect_same_weights(label, one->model, first->model, tolerance);
    EXPECT_NEAR(label, first->loss, one->loss, tolerance);
    EXPECT(first->steps == one->steps, "%s: %g steps, not %g", label, first->steps, one->steps);
    crew_free(&alone);
    crew_free(&together);
}

// ---- Every layer that takes a sequence

static void fit_stack(test_crew *crew, int size, const test_trial *trial,
                      const test_sequences *sequences) {
    crew_start(crew, size);
    for (test_rank *rank = crew->ranks; rank < crew->ranks + size; rank++) {
        rank->model = stack_model(trial->stack, rank->context, trial->dtype, false);
        EXPECT_OK(wrap_sequences(&rank->data, rank->context, sequences));
    }
    crew_fit(crew, "optimizer=sgd, learning_rate=0.002, epochs=2, batch=3");
}

// Of the batches of three and one, the first is shared unevenly and the second leaves a rank idle.
static void two_ranks_learn_as_one(test_trial *trial) {
    static test_sequences sequences;
    pad_trial(&sequences, trial, PAD_RIGHT, 14);
    add_targets(&sequences, trial, 0);
    if (trial->stack->pads_with_zeros) sequences.x_mask.shape.rank = 0;
    fit_stack(&alone, 1, trial, &sequences);
    fit_stack(&together, 2, trial, &sequences);
    expect_same_run(trial->stack->name, 10 * trial->tolerance);
}

// ---- Options and output layers

typedef struct {
    const char *name, *layers, *options;
    enum { CLASSES, BITS, STEPS, NO_TARGET, TOKENS } data;
} variant;

// clang-format off
#define HIDDEN "{'name': 'first', 'type': 'dense', 'units': 6, 'activation': 'tanh'},"
#define NORM "{'type': 'batch_norm', 'momentum': 0.7}, {'type': 'dropout', 'rate': 0.2},"
#define HEAD(type, options) "{'name': 'y', 'type': '" type "'" options "}"
#define CHOICE HEAD("output", ", 'units': 3, 'loss': 'cross_entropy'")
#define RECURRENT(options) "{'type': 'gru', 'units': 4, 'return_sequences': true" options "},"
#define AMOUNTS(options) HEAD("output", ", 'units': 2, 'loss': 'mse'" options)
#define EMBEDDED "{'type': 'embedding', 'vocabulary': 30, 'units': 3}, {'type': 'flatten'},"

static const variant variants[] = {
    {"adam", HIDDEN NORM CHOICE, "optimizer=adamw, weight_decay=0.1, schedule=cosine"},
    {"clipping", HIDDEN CHOICE, "clip_global_norm=0.1, l2=0.01"},
    {"accumulation", HIDDEN NORM CHOICE, "accumulate=2"},
    {"balanced classes", HIDDEN CHOICE, "balance_classes=true, label_smoothing=0.1"},
    {"frozen layers", HIDDEN NORM CHOICE, "freeze_until=first"},
    {"early stopping", HIDDEN NORM CHOICE, "validation=0.3, patience=2, learning_rate=1, epochs=9"},
    {"a solver", HIDDEN CHOICE, "optimizer=lbfgs, batch=12"},
    {"fewer examples than ranks", HIDDEN CHOICE, "batch=1, epochs=1"},
    {"idle ranks in pieces", RECURRENT("") NORM AMOUNTS(""), "batch=2, truncate=4, statistics_steps=1", STEPS},
    {"centres", HIDDEN HEAD("center_loss_output", ", 'units': 3, 'divide_by_batch': true"), ""},
    {"an F-measure", HIDDEN HEAD("output", ", 'units': 1, 'loss': 'f_measure'"), "", BITS},
    {"a threshold", HIDDEN HEAD("one_class_output", ", 'hidden': 3, 'window': 7"), "", NO_TARGET},
    {"pretraining", "{'type': 'autoencoder', 'units': 4, 'corruption': 0.2}," CHOICE,
     "pretrain_epochs=2"},
    {"variational pretraining", "{'type': 'variational_autoencoder', 'units': 2}," CHOICE,
     "pretrain_epochs=2"},
    {"sparse updates", EMBEDDED CHOICE, "optimizer=adam, sparse=true", TOKENS},
    {"masked accumulation", RECURRENT("") AMOUNTS(""), "accumulate=2", STEPS},
    {"summed positions", RECURRENT("") AMOUNTS(", 'reduction': 'sum_positions'"), "", STEPS},
    {"truncation", RECURRENT(", 'dropout': 0.2") NORM AMOUNTS(""), "truncate=3", STEPS},
    {"kept state", RECURRENT(", 'stateful': 5") AMOUNTS(""), "shuffle=false", STEPS},
};
// clang-format on

static void draw_examples(test_sequences *out, const variant *row) {
    test_dice dice = {frl_random_key(0, row->name)};
    int64_t lengths[MOST_ROWS];
    memset(out, 0, sizeof *out);
    if (row->data == STEPS) {
        for (int i = 0; i < MOST_ROWS; i++) lengths[i] = roll(&dice, 1, 10);
        draw_array(&out->x, &dice, FERRULE_SHAPE(MOST_ROWS, 10, 4), 0);
        draw_array(&out->y, &dice, FERRULE_SHAPE(MOST_ROWS, 10, 2), 0);
        draw_mask(&out->x_mask, &dice, lengths, MOST_ROWS, 10, PAD_RIGHT);
        return;
    }
    draw_array(&out->x, &dice, FERRULE_SHAPE(MOST_ROWS, 4), row->data == TOKENS ? 30 : 0);
    if (row->data != NO_TARGET) out->y.shape = FERRULE_SHAPE(MOST_ROWS);
    for (int i = 0; i < MOST_ROWS; i++)
        out->y.values[i] = (double)roll(&dice, 0, row->data == BITS ? 1 : 2);
}

static void fit_variant(test_crew *crew, int size, const variant *row, const char *more) {
    static test_sequences examples;
    static char options[256];
    char description[1024];
    draw_examples(&examples, row);
    frl_format(description, sizeof description, "{'dtype': 'float64', 'layers': [%s]}",
               row->layers);
    frl_format(options, sizeof options,
               "optimizer=sgd, learning_rate=0.05, epochs=3, batch=5, %s%s%s", more,
               *more && *row->options ? ", " : "", row->options);
    crew_start(crew, size);
    for (test_rank *rank = crew->ranks; rank < crew->ranks + size; rank++) {
        rank->model = model_of(rank->context, description);
        EXPECT_OK(wrap_sequences(&rank->data, rank->context, &examples));
    }
    crew_fit(crew, options);
}

static void any_number_of_ranks_learn_as_one(void **state) {
    const variant *row = *state;
    for (int size = 2; size <= MOST_RANKS; size++) {
        fit_variant(&alone, 1, row, "");
        fit_variant(&together, size, row, "");
        expect_same_run(row->name, 1e-9);
    }
}

// Every rank ends with the same file, which crew_fit checks, though it is not one process's.
static void ranks_that_work_apart_end_alike(void **state) {
    const variant *row = *state;
    fit_variant(&together, 3, row, "sync_batch_norm=false");
    crew_free(&together);
    if (strstr(row->options, "lbfgs")) return;
    fit_variant(&together, 3, row, "average_steps=2");
    EXPECT(isfinite(together.ranks[0].loss), "the loss is %g", together.ranks[0].loss);
    crew_free(&together);
}

TEST(averaging_after_each_step_of_plain_descent_is_summing) {
    const variant row = {"averaging", HIDDEN CHOICE, "momentum=0.5"};
    fit_variant(&alone, 1, &row, "");
    fit_variant(&together, 3, &row, "average_steps=1");
    expect_same_run(row.name, 1e-12);
}

TEST(statistics_of_each_share_give_other_weights) {
    fit_variant(&alone, 1, variants, "");
    fit_variant(&together, 2, variants, "sync_batch_norm=false");
    EXPECT(weight_difference(alone.ranks[0].model, together.ranks[0].model) > 1e-4, "they agree");
    crew_free(&alone);
    crew_free(&together);
}

// ---- Encoders and metrics

static void expect_same_json(const char *path, json_t *actual, json_t *expected) {
    const char *key = NULL;
    json_t *member = NULL;
    if (json_is_number(expected) && json_is_number(actual)) {
        EXPECT_NEAR(path, json_number_value(actual), json_number_value(expected), 1e-9);
    } else if (json_array_size(expected) && json_array_size(expected) == json_array_size(actual)) {
        for (size_t i = 0; i < json_array_size(expected); i++)
            expect_same_json(path, json_array_get(actual, i), json_array_get(expected, i));
    } else if (json_is_object(expected) && json_object_size(expected) == json_object_size(actual)) {
        json_object_foreach(expected, key, member) {
            expect_same_json(key, json_object_get(actual, key), member);
        }
    } else {
        EXPECT(json_equal(actual, expected), "'%s' differs", path);
    }
}

static void expect_same_reports(const ferrule_report *actual, const ferrule_report *expected) {
    json_t *first = json_loads(ferrule_report_json(actual), 0, NULL);
    json_t *second = json_loads(ferrule_report_json(expected), 0, NULL);
    expect_same_json("the report", first, second);
    json_decref(first);
    json_decref(second);
}

// The colours, the missing values and the hours are spread so that no one share has them all.
static ferrule_data *uneven_table(ferrule_context *context, const char *target) {
    static const char *const names[] = {"size", "colour", "day", "kind", "sold", "price"};
    static const char *const colours[] = {"red", "green", "Green", "blue", "grey"};
    enum { ROWS = 101 };
    test_dice dice = {7};
    ferrule_data *table = NULL;
    EXPECT_OK(ferrule_data_new_table(&table, context, names, COUNT(names), "target=%s", target));
    for (int i = 0; i < ROWS; i++) {
        char size[32], day[32], price[32];
        frl_format(size, sizeof size, "%g", 1e6 + i * (double)roll(&dice, 1, 9));
        frl_format(day, sizeof day, "2020-%02d-01 %02d:00", 1 + i / 10, i > 90 ? i - 90 : 0);
        frl_format(price, sizeof price, "%g", (double)roll(&dice, 100, 999) / 8);
        const char *const cells[] = {
            i % 7 || i < 80 ? size : "", colours[roll(&dice, 0, i / 21)], day,
            colours[i / 40 * 3 % 5],     one_in(&dice, 3) ? "yes" : "no", price};
        EXPECT_OK(ferrule_data_add_record(table, cells));
    }
    return table;
}

static ferrule_status evaluate_together(test_rank *rank) {
    return ferrule_model_evaluate(&rank->report, rank->model, rank->data, "collective=true, %s",
                                  rank->crew->options);
}

static void fit_table(test_crew *crew, int size, const char *target, const char *measures) {
    crew_start(crew, size);
    for (test_rank *rank = crew->ranks; rank < crew->ranks + size; rank++) {
        rank->model = model_of(rank->context,
                               "{'dtype': 'float64', 'layers': [" HIDDEN "{'type': 'output'}]}");
        rank->data = uneven_table(rank->context, target);
    }
    crew_fit(crew, "epochs=2, batch=16");
    crew->options = measures;
    crew_run(crew, evaluate_together);
    for (int i = 0; i < size; i++) EXPECT(!crew->ranks[i].status, "%s", crew->ranks[i].message);
}

TEST(encoders_and_metrics_are_those_of_the_whole_table) {
    static const char *const cases[][2] = {{"kind", "detail=full, batch=7"},
                                           {"sold", "detail=full, thresholds=10"},
                                           {"price", "detail=full"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        fit_table(&alone, 1, cases[i][0], cases[i][1]);
        fit_table(&together, 2 + (int)i, cases[i][0], cases[i][1]);
        for (int rank = 0; rank < together.size; rank++)
            expect_same_reports(together.ranks[rank].report, alone.ranks[0].report);
        expect_same_run(cases[i][0], 1e-9);
    }
}

int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(averaging_after_each_step_of_plain_descent_is_summing),
        cmocka_unit_test(statistics_of_each_share_give_other_weights),
        cmocka_unit_test(encoders_and_metrics_are_those_of_the_whole_table),
    };
    int failures = RUN_TRIALS(two_ranks_learn_as_one);
    failures +=
        run_rows(any_number_of_ranks_learn_as_one, variants, COUNT(variants), sizeof *variants);
    failures +=
        run_rows(ranks_that_work_apart_end_alike, variants, COUNT(variants), sizeof *variants);
    return failures + cmocka_run_group_tests(tests, NULL, NULL) > 0;
}
