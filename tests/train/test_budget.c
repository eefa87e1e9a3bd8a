// Training within `memory_limit`, judged by what the allocator really hands out.
#include "support/refusal.h"
#include "support/stacks.h"

#include "base/size.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

// What no budget counts: small lists, such as those of the rows, and the alignment of each.
enum { UNCOUNTED_BYTES = 16 << 10 };

typedef struct {
    ferrule_context *context;
    size_t bytes, peak_bytes;
    char log[4096];
} meter;

static void *allocate(void *user, size_t size_bytes) {
    meter *gauge = user;
    size_t *block = malloc(size_bytes + sizeof(max_align_t));
    if (!block) return NULL;
    gauge->bytes += *block = size_bytes;
    if (gauge->bytes > gauge->peak_bytes) gauge->peak_bytes = gauge->bytes;
    return memset((max_align_t *)block + 1, 0xFF, size_bytes); // NaN, should any be read unwritten.
}

static void release(void *user, void *given) {
    void *block = (max_align_t *)given - 1;
    ((meter *)user)->bytes -= *(size_t *)block;
    free(block);
}

static void note(void *user, ferrule_log_level level, const char *message) {
    (void)level;
    char *log = ((meter *)user)->log;
    frl_format(log + strlen(log), sizeof((meter *)0)->log - strlen(log), "%s\n", message);
}

static void open_meter(meter *gauge, int threads) {
    *gauge = (meter){0};
    EXPECT_OK(ferrule_context_new_with_allocator(&gauge->context, allocate, release, gauge,
                                                 "threads=%d", threads));
    ferrule_context_set_log(gauge->context, note, gauge);
}

static double summarized(const ferrule_model *model, const char *options, const char *figure) {
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_summarize(&report, model, "%s", options));
    double number = ferrule_report_number(report, figure);
    ferrule_report_free(report);
    return number;
}

static int64_t size_of(const char *text) {
    int64_t size_bytes = -1;
    return frl_type_size.parse(&size_bytes, NULL, text) ? size_bytes : -1;
}

// As the refusal of a limit of one byte gives it.
static int64_t least_of(ferrule_model *model, const ferrule_data *data, const char *options) {
    EXPECT_ERROR(options, ferrule_model_fit(model, data, "%s, memory_limit=1", options),
                 FERRULE_E_MEMORY, "needs at least ");
    const char *start = strstr(ferrule_last_error(), "at least ") + strlen("at least ");
    char text[32];
    frl_format(text, sizeof text, "%.*s", (int)strcspn(start, ","), start);
    return size_of(text);
}

TEST(sizes_are_read_as_people_write_them) {
    static const struct {
        const char *text;
        int64_t size_bytes;
    } cases[] = {
        {"0", 0},
        {"4096", 4096},
        {"12B", 12},
        {"1e6", 1000000},
        {"2k", 2048},
        {"200M", 200 << 20},
        {"1.5GiB", 3LL << 29},
        {"1.5 MiB", 3 << 19},
        {"2MB", 2000000},
        {"1gb", 1000000000},
        {"1T", 1LL << 40},
        {"", -1},
        {"M", -1},
        {"-1M", -1},
        {"1X", -1},
        {"0.5", -1},
        {"1Mi", -1},
        {"1MiBs", -1},
        {"1.2.3M", -1},
        {"1e400", -1},
        {"99999T", -1},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        EXPECT(size_of(cases[i].text) == cases[i].size_bytes, "'%s'", cases[i].text);
    for (int64_t size = 1; size < 1LL << 45; size += 1 + size / 7) {
        int64_t shown = size_of(frl_size_text(size).chars);
        EXPECT(shown >= size && shown <= size + 1 + size / 99, "%s", frl_size_text(size).chars);
    }
}

// ---- Random networks

typedef struct {
    char text[1 << 14];
    test_dice dice;
    bool mixes; // It has batch statistics.
} blueprint;

static FERRULE_FORMAT(2) void add_text(blueprint *plan, const char *format, ...) {
    size_t length = strlen(plan->text);
    va_list arguments;
    va_start(arguments, format);
    frl_vformat(plan->text + length, sizeof plan->text - length, format, arguments);
    va_end(arguments);
}

// Each layer keeps the shape [steps, 16], so any may be added to any before it.
static void draw_network(blueprint *plan, const char *dtype) {
    static const char *const layers[] = {
        "'dense', 'units': 16, 'activation': 'relu'",
        "'dense', 'units': 16, 'activation': 'gelu'",
        "'conv1d', 'filters': 16, 'kernel': 3, 'padding': 'same', 'activation': 'relu'",
        "'activation', 'activation': 'tanh'",
        "'dropout', 'rate': 0.2",
        "'gaussian_noise', 'deviation': 0.1",
        "'layer_norm'",
        "'attention', 'heads': 2, 'dropout': 0.1",
        "'lstm', 'units': 16, 'return_sequences': true",
        "'gru', 'units': 16, 'return_sequences': true",
        "'batch_norm', 'momentum': 0.5",
    };
    bool may_mix = one_in(&plan->dice, 2);
    add_text(plan, "{'dtype': '%s', 'inputs': {'x': [null, 3]}, 'layers': [", dtype);
    add_text(plan, "{'name': 'n0', 'type': 'dense', 'units': 16},");
    for (int i = 1, depth = (int)roll(&plan->dice, 6, 20); i < depth; i++) {
        size_t kind = (size_t)roll(&plan->dice, 0, (int64_t)COUNT(layers) - 1 - !may_mix);
        if (i > 1 && one_in(&plan->dice, 4)) {
            add_text(plan, "{'name': 'n%d', 'type': 'add', 'inputs': ['n%d', 'n%d']},", i, i - 1,
                     (int)roll(&plan->dice, 0, i - 2));
        } else {
            add_text(plan, "{'name': 'n%d', 'type': %s},", i, layers[kind]);
            plan->mixes |= kind == COUNT(layers) - 1;
        }
    }
    add_text(plan, "{'name': 'y', 'type': 'output', 'units': 2, 'loss': 'mse'}]}");
}

static ferrule_data *draw_data(test_sequences *sequences, test_dice *dice, bool is_masked) {
    int64_t lengths[MOST_ROWS];
    memset(sequences, 0, sizeof *sequences);
    draw_array(&sequences->x, dice, FERRULE_SHAPE(MOST_ROWS, MOST_STEPS, 3), 0);
    draw_array(&sequences->y, dice, FERRULE_SHAPE(MOST_ROWS, MOST_STEPS, 2), 0);
    for (int i = 0; i < MOST_ROWS; i++) lengths[i] = roll(dice, 1, MOST_STEPS);
    if (is_masked) draw_mask(&sequences->x_mask, dice, lengths, MOST_ROWS, MOST_STEPS, PAD_RIGHT);
    ferrule_data *data = NULL;
    EXPECT_OK(wrap_sequences(&data, NULL, sequences));
    return data;
}

typedef struct {
    int recomputed, split;
} tally;

// Searching takes memory of its own, which would show in a model this small, so the peak is that of
// the steps.
static void check_limit(tally *seen, const blueprint *plan, const ferrule_data *data,
                        const char *options, const ferrule_model *unlimited, int64_t limit) {
    meter gauge;
    open_meter(&gauge, 1);
    ferrule_model *model = model_of(gauge.context, plan->text);
    EXPECT_OK(ferrule_model_adapt(model, data));
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_trainer_new(&trainer, model, data, "%s, memory_limit=%lld", options,
                                  (long long)limit));
    gauge.peak_bytes = gauge.bytes;
    while (!ferrule_trainer_done(trainer)) EXPECT_OK(ferrule_trainer_step(trainer));
    ferrule_trainer_free(trainer);
    EXPECT((int64_t)gauge.peak_bytes <= limit + UNCOUNTED_BYTES, "%s\n%s: %zu bytes for %lld",
           plan->text, options, gauge.peak_bytes, (long long)limit);
    if (strstr(gauge.log, "split")) {
        EXPECT(!plan->mixes, "%s was split", plan->text);
        expect_same_weights(plan->text, model, unlimited, 1e-9);
        seen->split++;
    } else {
        EXPECT(weight_difference(model, unlimited) == 0, "%s\n%s: %s", plan->text, options,
               gauge.log);
        seen->recomputed += strstr(gauge.log, "recomputed") != NULL;
    }
    ferrule_model_free(model);
    ferrule_context_free(gauge.context);
}

TEST(random_networks_learn_the_same_under_any_limit_from_the_least_up) {
    static const char *const ways[] = {
        "optimizer=sgd, momentum=0.9, batch=8",
        "optimizer=sgd, batch=5, accumulate=2, l2=0.01",
        "optimizer=sgd, batch=7, clip_global_norm=0.5, drop_connect=0.1",
        "optimizer=sgd, batch=6, validation=0.25, patience=3",
        "optimizer=lbfgs, history=2, trials=2, batch=6",
    };
    static test_sequences sequences;
    tally seen = {0};
    for (uint64_t seed = 0; seed < 20; seed++) {
        blueprint plan = {.dice = {seed}};
        char options[128];
        draw_network(&plan, "float64");
        if (plan.mixes) { // It is never split, so can show the tuned kernels' bits.
            plan = (blueprint){.dice = {seed}};
            draw_network(&plan, "float32");
        }
        frl_format(options, sizeof options, "epochs=1, %s", ways[seed % COUNT(ways)]);
        ferrule_data *data = draw_data(&sequences, &plan.dice, seed % 2);
        ferrule_model *unlimited = model_of(NULL, plan.text);
        int64_t least = least_of(unlimited, data, options);
        EXPECT_ERROR(plan.text,
                     ferrule_model_fit(unlimited, data, "%s, memory_limit=%lld", options,
                                       (long long)(least - least / 50)),
                     FERRULE_E_MEMORY, frl_size_text(least - least / 50).chars);
        EXPECT_OK(ferrule_model_fit(unlimited, data, "%s", options));
        char sized[160];
        frl_format(sized, sizeof sized, "%s, length=%d", options, MOST_STEPS);
        int64_t usual = frl_max((int64_t)summarized(unlimited, sized, "train_bytes"), least);
        check_limit(&seen, &plan, data, options, unlimited, least);
        check_limit(&seen, &plan, data, options, unlimited, roll(&plan.dice, least, usual));
        check_limit(&seen, &plan, data, options, unlimited, usual - (usual - least) / 5);
        ferrule_model_free(unlimited);
        ferrule_data_free(data);
    }
    EXPECT(seen.recomputed >= 20 && seen.split >= 8, "%d recomputed, and %d split", seen.recomputed,
           seen.split);
}

// Layers of every type, with padding, at the least memory that they can take.
static void a_stack_learns_the_same_at_its_least(void **state) {
    static test_sequences sequences;
    const test_stack *stack = *state;
    const char *options = "epochs=1, batch=6, optimizer=sgd, learning_rate=0.1";
    test_dice dice = {7};
    ferrule_model *models[2];
    for (int i = 0; i < 2; i++) models[i] = stack_model(stack, NULL, FERRULE_FLOAT64, false);
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_summarize(&report, models[0], "length=%d", MOST_STEPS));
    json_t *summary = json_loads(ferrule_report_json(report), 0, NULL);
    const json_t *sizes =
        json_object_get(json_array_get(json_object_get(summary, "outputs"), 0), "sample_shape");
    ferrule_shape shape = {1, {MOST_ROWS}};
    for (size_t i = 0; i < json_array_size(sizes); i++)
        shape.sizes[shape.rank++] = json_integer_value(json_array_get(sizes, i));
    json_decref(summary);
    ferrule_report_free(report);
    memset(&sequences, 0, sizeof sequences);
    draw_stack_input(&sequences.x, &dice, stack, MOST_ROWS, MOST_STEPS);
    draw_array(&sequences.y, &dice, shape, 0);
    ferrule_data *data = NULL;
    EXPECT_OK(wrap_sequences(&data, NULL, &sequences));
    EXPECT_OK(ferrule_model_fit(models[0], data, "%s", options));
    EXPECT_OK(ferrule_model_fit(models[1], data, "%s, memory_limit=%lld", options,
                                (long long)least_of(models[1], data, options)));
    expect_same_weights(stack->name, models[1], models[0], 1e-10);
    for (int i = 0; i < 2; i++) ferrule_model_free(models[i]);
    ferrule_data_free(data);
}

// ---- Whole runs

static const char wide_network[] =
    "{'layers': [{'type': 'conv2d', 'filters': 16, 'kernel': 3, 'activation': 'relu'},"
    "{'type': 'conv2d', 'filters': 16, 'kernel': 3, 'activation': 'relu'}, {'type': 'flatten'},"
    "{'type': 'dense', 'units': 40, 'activation': 'relu'}, {'type': 'output'}]}";

TEST(a_summary_foretells_the_allocators_peak) {
    static const char *const ways[] = {
        "optimizer=sgd",
        "optimizer=adam, validation=0.5",
        "optimizer=adam, validation=0.5, patience=2",
        "optimizer=adam, accumulate=2, clip_global_norm=1",
        "optimizer=lbfgs, trials=1",
        "optimizer=conjugate_gradient, trials=1, validation=0.5",
        "optimizer=adam, memory_limit=2M",
        "optimizer=adam, memory_limit=2.8M, validation=0.5, patience=2",
    };
    image_set images = new_images(NULL, 128, 16);
    for (size_t i = 0; i < 2 * COUNT(ways); i++) {
        meter gauge;
        char options[128];
        open_meter(&gauge, 1 + (int)i % 2);
        frl_format(options, sizeof options, "epochs=1, batch=64, %s", ways[i / 2]);
        ferrule_model *model = model_of(gauge.context, wide_network);
        EXPECT_OK(ferrule_model_adapt(model, images.data));
        double foretold = summarized(model, options, "train_bytes");
        EXPECT_OK(ferrule_model_fit(model, images.data, "%s", options));
        EXPECT_NEAR(options, (double)gauge.peak_bytes, foretold, 0.03);
        ferrule_model_free(model);
        ferrule_context_free(gauge.context);
    }
    free_images(&images);
}

TEST(a_summary_foretells_the_peak_of_a_small_model) {
    meter gauge;
    open_meter(&gauge, 1);
    ferrule_data *table = NULL;
    EXPECT_OK(new_fruit_table(&table, NULL, 100));
    ferrule_model *model = model_of(gauge.context, table_network);
    EXPECT_OK(ferrule_model_adapt(model, table));
    double foretold = summarized(model, "epochs=1", "train_bytes");
    gauge.peak_bytes = gauge.bytes;
    EXPECT_OK(ferrule_model_fit(model, table, "epochs=1"));
    EXPECT_NEAR("the peak", foretold, (double)gauge.peak_bytes, 0.1);
    ferrule_model_free(model);
    ferrule_data_free(table);
    ferrule_context_free(gauge.context);
}

// The limit must hold for every stage, and for sequences in pieces, from the start.
TEST(pretraining_and_pieces_keep_to_the_least_that_was_named) {
    static const char *const cases[][2] = {
        {"{'type': 'autoencoder', 'units': 4}, {'type': 'autoencoder', 'units': 40},"
         "{'type': 'dense', 'units': 90, 'activation': 'tanh'}, {'type': 'batch_norm'}",
         "epochs=1, batch=12, pretrain_epochs=1"},
        {"{'type': 'lstm', 'units': 20, 'return_sequences': true}, {'type': 'dropout', 'rate': "
         "0.1},"
         "{'type': 'gru', 'units': 20, 'return_sequences': true},"
         "{'type': 'lstm', 'units': 20, 'return_sequences': true}",
         "epochs=2, batch=12, truncate=10"},
    };
    static test_sequences sequences;
    for (size_t i = 0; i < COUNT(cases); i++) {
        blueprint plan = {.dice = {i}, .mixes = true};
        tally seen = {0};
        add_text(&plan, "{'inputs': {'x': [null, 3]}, 'layers': [%s, %s]}", cases[i][0],
                 "{'name': 'y', 'type': 'output', 'units': 2, 'loss': 'mse'}");
        ferrule_data *data = draw_data(&sequences, &plan.dice, true);
        ferrule_model *unlimited = model_of(NULL, plan.text);
        int64_t least = least_of(unlimited, data, cases[i][1]);
        EXPECT_OK(ferrule_model_fit(unlimited, data, "%s", cases[i][1]));
        check_limit(&seen, &plan, data, cases[i][1], unlimited, least);
        assert_int_equal(seen.recomputed, 1);
        ferrule_model_free(unlimited);
        ferrule_data_free(data);
    }
}

TEST(a_batch_is_not_split_where_that_would_change_the_loss) {
    static const char *const cases[][2] = {
        {"{'name': 'y', 'type': 'output', 'units': 2, 'loss': 'f_measure'}", "the whole of it"},
        {"{'name': 'y', 'type': 'center_loss_output', 'units': 2}", "the whole of it"},
        {"{'name': 'it', 'type': 'mask_value'}, {'name': 'y', 'type': 'output', 'units': 2},"
         "{'name': 'z', 'type': 'output', 'units': 2, 'inputs': ['it']}",
         "different positions"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        blueprint plan = {0};
        add_text(&plan, "{'inputs': {'x': [null, 3]}, 'layers': [%s]}", cases[i][0]);
        ferrule_model *model = model_of(NULL, plan.text);
        ferrule_report *report = NULL;
        EXPECT_ERROR(plan.text, ferrule_model_summarize(&report, model, "memory_limit=1K"),
                     FERRULE_E_MEMORY, cases[i][1]);
        ferrule_model_free(model);
    }
}

TEST(a_stream_refuses_a_batch_that_outgrows_the_limit) {
    image_set few = new_images(NULL, 4, 16), many = new_images(NULL, 200, 16);
    ferrule_model *model = model_of(NULL, image_network);
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_trainer_new(&trainer, model, NULL, "memory_limit=2M"));
    EXPECT_OK(ferrule_trainer_learn(trainer, few.data));
    EXPECT_ERROR("200 images", ferrule_trainer_learn(trainer, many.data), FERRULE_E_MEMORY,
                 "the batches are the caller's");
    EXPECT_OK(ferrule_trainer_learn(trainer, few.data));
    EXPECT_NEAR("steps", ferrule_trainer_figure(trainer, "step"), 2, 0);
    ferrule_trainer_free(trainer);
    ferrule_model_free(model);
    free_images(&few);
    free_images(&many);
}

// The search is long, so only a spread of its allocations is refused.
TEST(the_search_survives_a_refused_allocation) {
    image_set images = new_images(NULL, 8, 16);
    int left = 0;
    ferrule_context *context = new_refusing_context(&left);
    ferrule_model *model = model_of(context, image_network);
    int64_t least = least_of(model, images.data, "epochs=1");
    ferrule_status status = FERRULE_E_MEMORY;
    for (int call = 1; status; call += 1 + call / 30) {
        left = call;
        status =
            ferrule_model_fit(model, images.data, "epochs=1, memory_limit=%lld", (long long)least);
        EXPECT(left > 0 ? !status : strstr(ferrule_last_error(), "out of memory") && status,
               "refusing call %d: %s", call, ferrule_last_error());
    }
    ferrule_model_free(model);
    ferrule_context_free(context);
    free_images(&images);
}

TEST(resnet20_trains_in_half_its_arena_to_the_same_file) {
    const char *options = "epochs=1, batch=8";
    image_set images = new_images(NULL, 12, 32);
    meter gauge;
    open_meter(&gauge, 2);
    ferrule_model *model = NULL;
    EXPECT_OK(
        ferrule_model_load(&model, gauge.context, SOURCE_FOLDER "/bench/resnet20.json", NULL));
    double usual = summarized(model, "batch=64", "train_bytes");
    char halved[64];
    frl_format(halved, sizeof halved, "batch=64, memory_limit=%.0f", usual / 2);
    assert_true(summarized(model, halved, "train_bytes") <= usual / 2);
    assert_true(summarized(model, halved, "recomputed") < 0.5);
    assert_true(summarized(model, halved, "slice") == 64);

    model_file start = file_of(model);
    EXPECT_OK(ferrule_model_fit(model, images.data, "%s", options));
    model_file expected = file_of(model);
    ferrule_model_free(model);
    EXPECT_OK(
        ferrule_model_load_memory(&model, gauge.context, start.bytes, start.size_bytes, NULL));
    int64_t least = least_of(model, images.data, options);
    assert_non_null(strstr(ferrule_last_error(), "cannot be split"));
    gauge.peak_bytes = gauge.bytes;
    EXPECT_OK(
        ferrule_model_fit(model, images.data, "%s, memory_limit=%lld", options, (long long)least));
    assert_true((int64_t)gauge.peak_bytes <= least + least / 100);
    assert_true(saves_as(model, &expected));
    free(start.bytes);
    free(expected.bytes);
    ferrule_model_free(model);
    ferrule_context_free(gauge.context);
    free_images(&images);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_read_as_people_write_them),
        cmocka_unit_test(random_networks_learn_the_same_under_any_limit_from_the_least_up),
        cmocka_unit_test(a_summary_foretells_the_allocators_peak),
        cmocka_unit_test(a_summary_foretells_the_peak_of_a_small_model),
        cmocka_unit_test(pretraining_and_pieces_keep_to_the_least_that_was_named),
        cmocka_unit_test(a_batch_is_not_split_where_that_would_change_the_loss),
        cmocka_unit_test(a_stream_refuses_a_batch_that_outgrows_the_limit),
        cmocka_unit_test(the_search_survives_a_refused_allocation),
        cmocka_unit_test(resnet20_trains_in_half_its_arena_to_the_same_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) +
           run_rows(a_stack_learns_the_same_at_its_least, stacks, stack_count, sizeof *stacks);
}
