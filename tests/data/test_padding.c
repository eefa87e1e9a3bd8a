// Lengths, masks, packing and layout, on their way to a network's ports.
#include "support/models.h"

#include "base/number.h"
#include "base/random.h"
#include "model/model.h"

#include <math.h>
#include <string.h>

enum { ROWS = 6, STEPS = 7, CHANNELS = 2, CLASSES = 3, CELLS = ROWS * STEPS };

static const int64_t lengths[ROWS] = {3, 1, 4, 2, 4, 2};
static const int64_t starts[ROWS + 1] = {0, 3, 4, 8, 10, 14, 16};

static const char tagger[] = "{'standardize': true, 'dtype': 'float64', 'layers': ["
                             "{'type': 'gru', 'units': 4, 'return_sequences': true}, "
                             "{'type': 'output'}]}";

typedef enum { LENGTHS, RIGHT, LEFT, GAPS, PACKED } padding;

// The same sequences, stored in any of those ways, with rubbish for padding.
typedef struct {
    double x[CELLS * CHANNELS];
    int64_t y[CELLS];
    uint8_t mask[CELLS];
    ferrule_data *data;
} sequences;

static int64_t place_of(padding kind, int64_t row, int64_t step) {
    if (kind == PACKED) return starts[row] + step;
    return row * STEPS + (kind == LEFT   ? STEPS - lengths[row] + step
                          : kind == GAPS ? 2 * step
                                         : step);
}

static void store(sequences *out, padding kind, bool channels_first) {
    *out = (sequences){0};
    for (int i = 0; i < CELLS * CHANNELS; i++) out->x[i] = NAN;
    for (int i = 0; i < CELLS; i++) out->y[i] = i % 2 ? -1 : 99;
    bool turned = channels_first && kind != PACKED;
    for (int64_t row = 0; row < ROWS; row++) {
        for (int64_t step = 0; step < lengths[row]; step++) {
            int64_t at = place_of(kind, row, step);
            uint64_t bits = frl_random_bits((uint64_t)row, (uint64_t)step);
            for (int64_t i = 0; i < CHANNELS; i++)
                out->x[turned ? (row * CHANNELS + i) * STEPS + at % STEPS : at * CHANNELS + i] =
                    (double)(bits >> 8 * i & 255) * (double)(i + 1);
            out->y[at] = (row + step) % CLASSES;
            out->mask[at] = 1;
        }
    }
    EXPECT_OK(ferrule_data_new(&out->data, NULL));
    if (kind == PACKED) {
        EXPECT_OK(ferrule_data_add_sequences(out->data, "x", FERRULE_FLOAT64,
                                             FERRULE_SHAPE(16, CHANNELS), out->x, starts, ROWS));
        EXPECT_OK(ferrule_data_add_sequences(out->data, "y", FERRULE_INT64, FERRULE_SHAPE(16),
                                             out->y, starts, ROWS));
        return;
    }
    EXPECT_OK(ferrule_data_add_array(out->data, "x", FERRULE_FLOAT64,
                                     turned ? FERRULE_SHAPE(ROWS, CHANNELS, STEPS)
                                            : FERRULE_SHAPE(ROWS, STEPS, CHANNELS),
                                     out->x));
    EXPECT_OK(
        ferrule_data_add_array(out->data, "y", FERRULE_INT64, FERRULE_SHAPE(ROWS, STEPS), out->y));
    EXPECT_OK(kind == LENGTHS ? ferrule_data_add_array(out->data, "lengths", FERRULE_INT64,
                                                       FERRULE_SHAPE(ROWS), lengths)
                              : ferrule_data_add_array(out->data, "x_mask", FERRULE_UINT8,
                                                       turned ? FERRULE_SHAPE(ROWS, 1, STEPS)
                                                              : FERRULE_SHAPE(ROWS, STEPS),
                                                       out->mask));
}

static ferrule_model *trained(padding kind, bool channels_first) {
    sequences set;
    store(&set, kind, channels_first);
    ferrule_model *model = model_of(NULL, tagger);
    model->description.options.layout = channels_first ? FRL_CHANNELS_FIRST : FRL_CHANNELS_LAST;
    EXPECT_OK(ferrule_model_fit(model, set.data, "epochs=3, batch=4"));
    ferrule_data_free(set.data);
    return reloaded(model, NULL);
}

TEST(every_form_of_padding_trains_the_same_model) {
    ferrule_model *first = trained(LENGTHS, false);
    assert_true(frl_shape_equal(&first->ports.items[1].shape, &FERRULE_SHAPE(FERRULE_FREE, 3)));
    const double *expected = (const void *)first->weights->values;
    for (int form = 1; form < 2 * (PACKED + 1); form++) {
        ferrule_model *model = trained((padding)(form / 2), form % 2);
        const double *weights = (const void *)model->weights->values;
        for (int64_t i = 0; i < frl_parameters_elements(&model->parameters); i++)
            EXPECT(fabs(weights[i] - expected[i]) < 1e-9, "form %d, weight %d", form, (int)i);
        for (int i = 0; i < CHANNELS; i++)
            assert_true(model->ports.items[0].encoder.columns[i].mean ==
                        first->ports.items[0].encoder.columns[i].mean);
        ferrule_model_free(model);
    }
    ferrule_model_free(first);
}

TEST(a_model_that_flattens_keeps_the_padded_length) {
    for (int form = 0; form < 4; form++) {
        sequences set;
        store(&set, form / 2 ? PACKED : LEFT, form % 2);
        ferrule_model *model =
            model_of(NULL, "{'layers': [{'type': 'flatten'}, {'type': 'dense', 'units': 1}]}");
        model->description.options.layout = form % 2 ? FRL_CHANNELS_FIRST : FRL_CHANNELS_LAST;
        EXPECT_OK(ferrule_model_adapt(model, set.data));
        EXPECT(frl_shape_equal(&model->ports.items[0].shape,
                               &FERRULE_SHAPE(form / 2 ? 4 : STEPS, CHANNELS)),
               "form %d", form);
        ferrule_model_free(model);
        ferrule_data_free(set.data);
    }
}

TEST(a_batch_is_cut_to_its_longest_and_padded_with_zeros) {
    sequences set;
    store(&set, GAPS, false);
    frl_port ports[] = {{"x", FRL_PORT_INPUT, FERRULE_SHAPE(FERRULE_FREE, CHANNELS)},
                        {"y", FRL_PORT_CLASSES, FERRULE_SHAPE(FERRULE_FREE, CLASSES)}};
    frl_ports both = {ports, 1, 2};
    frl_feed feed;
    EXPECT_OK(frl_feed_init(&feed, set.data, &both, FRL_FOR_TRAINING));
    const int64_t rows[] = {1, 5};
    int64_t steps = 0;
    EXPECT_OK(frl_feed_extent(&steps, &feed, 1, rows, 2));
    assert_true(steps == 3 && feed.channels[0].mask_rank == 2 && feed.channels[1].mask_rank == 2);
    int32_t y[6];
    float marks[6];
    frl_tensor values = {FERRULE_INT32, FERRULE_SHAPE(2, 3), y};
    frl_tensor mask = {FERRULE_FLOAT32, FERRULE_SHAPE(2, 3), marks};
    EXPECT_OK(frl_feed_fill_steps(&feed, 1, (frl_place){&values, &mask}, rows, 2));
    assert_memory_equal(y, ((int32_t[]){1, 0, 0, 2, 0, 0}), sizeof y);
    assert_memory_equal(marks, ((float[]){1, 0, 0, 1, 0, 1}), sizeof marks);
    EXPECT_OK(frl_feed_fill_steps(&feed, 1, (frl_place){&values, &mask, 2}, (int64_t[]){0, 1}, 2));
    assert_memory_equal(y, ((int32_t[]){1, 0, 2, 0, 0, 0}), sizeof y);
    assert_memory_equal(marks, ((float[]){1, 0, 1, 0, 0, 0}), sizeof marks);
    frl_feed_free(&feed);
    ferrule_data_free(set.data);
}

static void add(ferrule_data *data, const char *name, ferrule_shape shape, const double *values) {
    EXPECT_OK(ferrule_data_add_array(data, name, FERRULE_FLOAT64, shape, values));
}

TEST(bad_padding_is_refused) {
    const struct {
        const char *name;
        ferrule_shape shape;
        double values[12];
        ferrule_status status;
        const char *says;
    } cases[] = {
        {"lengths", FERRULE_SHAPE(2), {3, 4}, FERRULE_E_DATA, "index 1: 4 is not a length"},
        {"lengths", FERRULE_SHAPE(2), {1.5, 1}, FERRULE_E_DATA, "1.5 is not a length"},
        {"x_lengths", FERRULE_SHAPE(2), {1, 0}, FERRULE_E_DATA, "index 1: it is all padding"},
        {"lengths", FERRULE_SHAPE(2, 2), {1, 1, 1, 1}, FERRULE_E_SHAPE, "one number for each"},
        {"y_lengths", FERRULE_SHAPE(2), {1, 1}, FERRULE_E_SHAPE, "no axis of steps"},
        {"x_mask", FERRULE_SHAPE(2, 3), {1, 1, 1, 1, 2}, FERRULE_E_DATA, "it holds 2, but a mask"},
        {"x_mask", FERRULE_SHAPE(2, 2), {1, 1, 1, 1}, FERRULE_E_SHAPE, "does not fit"},
        {"x_mask", FERRULE_SHAPE(2, 3, 2), {1}, FERRULE_E_SHAPE, "each channel"},
        {"y_mask", FERRULE_SHAPE(2), {0}, FERRULE_E_DATA, "all of it is masked"},
        {"mask", FERRULE_SHAPE(2, 3), {1}, FERRULE_E_DATA, "such as 'x_mask'"},
        {"input_mask", FERRULE_SHAPE(2, 3), {1}, FERRULE_E_DATA, "matches no input or target"},
    };
    static const double zeros[12];
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_data *data = NULL;
        EXPECT_OK(ferrule_data_new(&data, NULL));
        add(data, "x", FERRULE_SHAPE(2, 3, 2), zeros);
        add(data, "y", FERRULE_SHAPE(2), zeros);
        add(data, cases[i].name, cases[i].shape, cases[i].values);
        ferrule_model *model = model_of(
            NULL, "{'inputs': {'x': [null, 2]}, 'layers': [{'type': 'global_pool'}, {'type': "
                  "'output', 'units': 1}]}");
        EXPECT_ERROR(cases[i].says, ferrule_model_fit(model, data, "epochs=1"), cases[i].status,
                     cases[i].says);
        ferrule_model_free(model);
        ferrule_data_free(data);
    }
}

static double loss_after_training(const char *description, const ferrule_data *data) {
    ferrule_model *model = model_of(NULL, description);
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_trainer_new(&trainer, model, data, "epochs=3"));
    while (!ferrule_trainer_done(trainer)) EXPECT_OK(ferrule_trainer_step(trainer));
    double loss = ferrule_trainer_figure(trainer, "batch_loss");
    ferrule_trainer_free(trainer);
    ferrule_model_free(model);
    return loss;
}

TEST(a_masked_example_is_as_good_as_gone) {
    static const char pooled[] =
        "{'standardize': true, 'layers': [{'type': 'global_pool'}, {'type': 'output'}]}";
    const double x[] = {1, 2, 4, NAN, NAN, NAN}, y[] = {0.5, 3, NAN};
    const double steps[] = {2, 1, 0}, marks[] = {1, 1, 0};
    double losses[3];
    for (int i = 0; i < 3; i++) {
        ferrule_data *data = NULL;
        EXPECT_OK(ferrule_data_new(&data, NULL));
        add(data, "x", FERRULE_SHAPE(i ? 3 : 2, 2), x);
        add(data, "y", FERRULE_SHAPE(i ? 3 : 2), y);
        add(data, "lengths", FERRULE_SHAPE(i ? 3 : 2), steps);
        if (i) add(data, i == 1 ? "x_mask" : "y_mask", FERRULE_SHAPE(3), marks);
        losses[i] = loss_after_training(pooled, data);
        EXPECT_NEAR("loss", losses[i], losses[0], 1e-6);
        ferrule_data_free(data);
    }
}

TEST(steps_that_a_layer_makes_do_not_share_the_inputs_padding) {
    static const char *const makers[] = {
        "{'type': 'global_pool'}, {'type': 'repeat_vector', 'count': 3}",
        "{'type': 'learned_self_attention', 'queries': 3}",
        ("{'type': 'global_pool'}, {'type': 'repeat_vector', 'count': 3, 'name': 'made'}, "
         "{'type': 'add', 'inputs': ['x', 'made']}"),
    };
    const double x[] = {1, 2, NAN, 4, NAN, NAN}, y[] = {1, 2, 3, 4, 5, 6};
    const double marks[] = {1, 1, 0, 1, 0, 0}, all[] = {3, 3};
    for (size_t i = 0; i < FRL_COUNT(makers); i++) {
        char text[512];
        frl_format(text, sizeof text,
                   "{'inputs': {'x': [3, 1]}, 'layers': [%s, {'type': 'output'}]}", makers[i]);
        double losses[2];
        for (int told = 0; told < 2; told++) {
            ferrule_data *data = NULL;
            EXPECT_OK(ferrule_data_new(&data, NULL));
            add(data, "x", FERRULE_SHAPE(2, 3, 1), x);
            add(data, "x_mask", FERRULE_SHAPE(2, 3), marks);
            add(data, "y", FERRULE_SHAPE(2, 3, 1), y);
            if (told) add(data, "y_lengths", FERRULE_SHAPE(2), all);
            losses[told] = loss_after_training(text, data);
            ferrule_data_free(data);
        }
        EXPECT_NEAR(makers[i], losses[0], losses[1], 1e-6);
    }
}

TEST(indices_are_range_checked_and_never_scaled) {
    static const char *const descriptions[] = {
        "{'standardize': true, 'layers': [{'type': 'embedding', 'units': 2}, {'type': "
        "'global_pool'}, {'type': 'output'}]}",
        "{'layers': [{'type': 'embedding', 'name': 'words', 'vocabulary': 7, 'units': 2}, "
        "{'type': 'global_pool'}, {'type': 'output'}]}"};
    const uint8_t x[] = {1, 255, 7, 2};
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_UINT8, FERRULE_SHAPE(2, 2), x));
    const double y[] = {0.5, 1}, steps[] = {1, 2};
    add(data, "y", FERRULE_SHAPE(2), y);
    add(data, "lengths", FERRULE_SHAPE(2), steps);
    ferrule_model *model = model_of(NULL, descriptions[0]);
    EXPECT_OK(ferrule_model_fit(model, data, "epochs=1"));
    assert_int_equal(model->ports.items[0].index_limit, 8);
    frl_feed feed;
    int32_t fed[4];
    EXPECT_OK(frl_feed_init(&feed, data, &model->ports, FRL_FOR_PREDICTION));
    EXPECT_OK(frl_feed_fill(&feed, 0, &(frl_tensor){FERRULE_INT32, .data = fed},
                            frl_feed_pick(&feed, &feed.rows, 0, 2), 2));
    assert_memory_equal(fed, ((int32_t[]){1, 0, 7, 2}), sizeof fed);
    frl_feed_free(&feed);
    ferrule_model_free(model);
    model = model_of(NULL, descriptions[1]);
    EXPECT_ERROR("range", ferrule_model_fit(model, data, "epochs=1"), FERRULE_E_DATA,
                 "array 'x', index 1: 7 is not an index of layer 'words'");
    ferrule_model_free(model);
    ferrule_data_free(data);
}

TEST(a_padding_value_passes_unscaled_and_no_real_step_becomes_it) {
    const double x[] = {1, 2, 3, 0}, y[] = {5, 6, 7, NAN};
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    add(data, "x", FERRULE_SHAPE(1, 4, 1), x);
    add(data, "y", FERRULE_SHAPE(1, 4, 1), y);
    ferrule_model *model = model_of(
        NULL, "{'standardize': true, 'layers': [{'type': 'mask_value'}, {'type': 'output'}]}");
    EXPECT_OK(ferrule_model_fit(model, data, "epochs=1"));
    frl_feed feed;
    float fed[4];
    EXPECT_OK(frl_feed_init(&feed, data, &model->ports, FRL_FOR_PREDICTION));
    EXPECT_OK(frl_feed_fill(&feed, 0, &(frl_tensor){FERRULE_FLOAT32, .data = fed},
                            frl_feed_pick(&feed, &feed.rows, 0, 1), 1));
    EXPECT_NEAR("first", fed[0], -sqrt(1.5), 1e-6);
    assert_true(fed[1] != 0 && fabsf(fed[1]) < 1e-30F && fed[3] == 0);
    frl_feed_free(&feed);
    ferrule_model_free(model);
    ferrule_data_free(data);
}

TEST(starts_must_rise_from_zero_to_the_end) {
    static const int64_t cases[][3] = {{1, 2, 4}, {0, 5, 4}, {0, 2, 3}, {0, -1, 4}};
    static const float frames[4];
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    for (size_t i = 0; i < COUNT(cases); i++)
        EXPECT_ERROR("starts",
                     ferrule_data_add_sequences(data, "x", FERRULE_FLOAT32, FERRULE_SHAPE(4),
                                                frames, cases[i], 2),
                     FERRULE_E_DATA, "rise from 0 and end with the number of frames, 4");
    ferrule_data_free(data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_padding_trains_the_same_model),
        cmocka_unit_test(a_model_that_flattens_keeps_the_padded_length),
        cmocka_unit_test(a_batch_is_cut_to_its_longest_and_padded_with_zeros),
        cmocka_unit_test(bad_padding_is_refused),
        cmocka_unit_test(a_masked_example_is_as_good_as_gone),
        cmocka_unit_test(steps_that_a_layer_makes_do_not_share_the_inputs_padding),
        cmocka_unit_test(indices_are_range_checked_and_never_scaled),
        cmocka_unit_test(a_padding_value_passes_unscaled_and_no_real_step_becomes_it),
        cmocka_unit_test(starts_must_rise_from_zero_to_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
