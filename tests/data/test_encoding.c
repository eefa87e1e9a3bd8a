// Encoders fitted to a table, and the batches that a feed makes with them.
#include "data/fixtures.h"

#include "data/encoder_json.h"
#include "data/feed.h"
#include "data/fit.h"

#include <math.h>

// Sizes have mean 4 and deviation 2.
#define TRAINING "size,colour,kind/2,red,b/6,blue,a/NA,red,b/-,,a"

typedef struct {
    test_witness witness;
    frl_port ports[2];
} fitted;

static ferrule_status fit_ports(frl_port ports[2], const ferrule_data *data) {
    frl_survey survey;
    ferrule_status status = frl_fit_table_inputs(&ports[0].encoder, data);
    if (!status) status = frl_survey_table(&survey, data);
    if (!status) status = frl_fit_table_target(&ports[1].encoder, data, survey.names_classes, 0);
    if (status) return status;
    ports[1].kind = survey.names_classes ? FRL_PORT_CLASSES : FRL_PORT_VALUES;
    for (int i = 0; i < 2; i++)
        ports[i].shape = FERRULE_SHAPE(frl_encoder_width(&ports[i].encoder));
    return FERRULE_OK;
}

static ferrule_status fit(fitted *out, const char *text, const char *options) {
    ferrule_data *data = NULL;
    *out = (fitted){0};
    witness_open(&out->witness);
    EXPECT_OK(make_table(&data, out->witness.context, text, options));
    ferrule_status status = fit_ports(out->ports, data);
    ferrule_data_free(data);
    return status;
}

static void fitted_free(fitted *model) {
    for (int i = 0; i < 2; i++) frl_encoder_free(&model->ports[i].encoder, model->witness.context);
    witness_close(&model->witness);
}

// Writes what a table is fed as: "INPUTS: TARGETS".
static ferrule_status feed_as_text(frl_text *out, fitted *model, const char *text,
                                   frl_purpose purpose) {
    ferrule_data *data = NULL;
    frl_feed feed;
    double values[64];
    EXPECT_OK(make_table(&data, model->witness.context, text, NULL));
    ferrule_status status = frl_feed_init(&feed, data, &(frl_ports){model->ports, 1, 2}, purpose);
    for (int port = 0; port < 2 && !status && feed.channels[port].port; port++) {
        EXPECT_OK(frl_feed_fill(&feed, port, &(frl_tensor){FERRULE_FLOAT64, .data = values},
                                frl_feed_pick(&feed, &feed.rows, 0, feed.rows.count),
                                feed.rows.count));
        for (int64_t i = 0; i < feed.rows.count * frl_shape_count(&feed.channels[port].shape); i++)
            frl_text_format(out, "%s%g", i ? " " : port ? ": " : "", values[i]);
    }
    frl_feed_free(&feed);
    ferrule_data_free(data);
    return status;
}

TEST(rows_are_encoded_as_the_training_rows_were) {
    static const struct {
        const char *table;
        frl_purpose purpose;
        const char *expected, *logs;
    } cases[] = {
        {TRAINING, FRL_FOR_TRAINING, "-1 0 1 1 1 0 0 0 1 0 0 0: 1 0 1 0"},
        {"id,KIND,Colour,size/9,b.,BLUE,10", FRL_FOR_EVALUATION, "3 1 0: 1",
         "'b.' at line 1, which is taken as 'b'"},
        {"colour,size/red,5", FRL_FOR_PREDICTION, "0.5 0 1"},
        {"/5,red", FRL_FOR_PREDICTION, "0.5 0 1"},
        {"/5,red,", FRL_FOR_PREDICTION, "0.5 0 1"},
        {"size,colour/4,pink", FRL_FOR_PREDICTION, "0 0 0", "'colour' was not seen in training"},
        {"/4,red,?/6,red,a", FRL_FOR_TRAINING, "1 0 1: 0", "no 'kind': 1 of 2"},
        {"/4,red,c/6,red,a", FRL_FOR_EVALUATION, "0 0 1 1 0 1: -1 0", "count as wrong answers: 1"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        fitted model;
        frl_text text = {0};
        EXPECT_OK(fit(&model, TRAINING, NULL));
        EXPECT_OK(feed_as_text(&text, &model, cases[i].table, cases[i].purpose));
        assert_string_equal(text.chars, cases[i].expected);
        EXPECT_LOGGED(cases[i].table, &model.witness, cases[i].logs);
        frl_text_free(&text);
        fitted_free(&model);
    }
}

TEST(rows_that_do_not_fit_the_model_are_refused) {
    static const char *const cases[][3] = {
        {TRAINING, "colour,size,kind/red,1,a/red,big,a",
         "row 2, column 2 ('size'): 'big' is not a number"},
        {TRAINING, "size,hue,kind/1,red,a",
         "needs a column named 'colour', but there are only: size, hue, kind"},
        {TRAINING, "/1,red,a/1,red,c", "row 2, column 3: 'c' is not one of the model's 2 classes"},
        {TRAINING, "/1,red,a,b", "there are 4 columns"},
        {TRAINING, "/1,red", "with the target there must be 3"},
        {TRAINING, "/1,red,", "no examples with a target"},
        {"t,T,kind/1,2,a/3,4,b", "t,kind/1,a", "needs a column named 'T'"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        fitted model;
        frl_text text = {0};
        EXPECT_OK(fit(&model, cases[i][0], NULL));
        EXPECT_ERROR(cases[i][1], feed_as_text(&text, &model, cases[i][1], FRL_FOR_TRAINING),
                     FERRULE_E_DATA, cases[i][2]);
        fitted_free(&model);
    }
}

TEST(a_table_that_cannot_be_learnt_from_is_refused) {
    static const char *const cases[][2] = {
        {"a,b/1,x/2,y/3O,x", "row 3, column 1 ('a'): '3O' is not a number, though 2 of"},
        {"a,b/1e300,x/-1e300,y", "row 2, column 1 ('a'): '-1e300' is too large"},
        {"a,b/1,x/2,x", "the target column 'b' has only one class"},
        {"a,b/1,/2,NA", "the target column 'b' has no values"},
        {"b/x/y", "no column to learn from"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        fitted model;
        EXPECT_ERROR(cases[i][0], fit(&model, cases[i][0], NULL), FERRULE_E_DATA, cases[i][1]);
        fitted_free(&model);
    }
}

TEST(each_column_gets_its_kind_and_doubts_are_logged) {
    static const struct {
        const char *table, *options;
        int64_t width, classes;
        const char *logs;
    } cases[] = {
        {"a,b/1,1/2,2/3,3", NULL, 1, 0},
        {"a,b/1,0/2,1.0/3,1", "categorical=a", 3, 2},
        {"a,b,c/x,1,9/y,2,9/x,3,9", "ignore=c", 2, 0},
        {"a,b,c/none,x,1/some,y,2/some,z,3", "target=a", 4, 2},
        {"a,b/1,<=50K/2,>50K", NULL, 1, 2},
        {"a,b,c/,1,x/NA,2,y", NULL, 1, 2, "column 'a' is left out: it is empty"},
        {"a,b/$1.50,x/$20,y", NULL, 2, 2, "since '$1.50' is not a plain number"},
        {"a,b/1,70.5 kg/2,80 kg", NULL, 1, 2, "column 'b' is taken as categories"},
        {"a,b/1,caf\xC3\xA9/2,cafe\xCC\x81", NULL, 1, 2, "form NFC"},
        {"a,b/1,yes/2,no/3,Yes", NULL, 1, 2, "'Yes' (line 3) counts as 'yes'"},
        {"a,b/1,yes/2,no/3,Yes", "categorical=b", 1, 3},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        fitted model;
        EXPECT_OK(fit(&model, cases[i].table, cases[i].options));
        EXPECT(frl_encoder_width(&model.ports[0].encoder) == cases[i].width &&
                   model.ports[1].encoder.columns[0].category_count == cases[i].classes,
               "%s", cases[i].table);
        EXPECT_LOGGED(cases[i].table, &model.witness, cases[i].logs);
        fitted_free(&model);
    }
}

TEST(identifiers_and_rare_categories_are_left_out) {
    frl_text table = {0};
    frl_text_append(&table, "id,town,y");
    for (int i = 0; i < 60; i++) frl_text_format(&table, "/n%d,t%d,%d", i, i < 20 ? i % 2 : i, i);
    fitted model;
    EXPECT_OK(fit(&model, table.chars, NULL));
    assert_int_equal(frl_encoder_width(&model.ports[0].encoder), 2);
    EXPECT_LOGGED("id", &model.witness, "'id' is left out: it has too many different values");
    EXPECT_LOGGED("town", &model.witness, "42 categories, of which the 2 commonest");
    fitted_free(&model);
    frl_text_free(&table);
}

TEST(encoders_learn_from_the_training_rows_alone) {
    static const double sizes[] = {1e9 + 1, 1e9 + 2, 1e9 + 4, 1e9 + 8};
    ferrule_data *data = NULL, *kept = NULL, *held = NULL;
    EXPECT_OK(make_table(
        &data, NULL, "a,b,y/1000000001,p,1/1000000002,q,2/1000000004,r,4/1000000008,s,8", NULL));
    for (int64_t seed = 0; seed < 12; seed++) {
        frl_port ports[2] = {0};
        EXPECT_OK(ferrule_data_split(&kept, &held, data, 0.25, seed));
        EXPECT_OK(fit_ports(ports, kept));
        int64_t out = frl_data_row(held, 0);
        double mean = 0, variance = 0;
        for (int i = 0; i < 4; i++) mean += i == out ? 0 : (sizes[i] - 1e9) / 3;
        for (int i = 0; i < 4; i++) variance += i == out ? 0 : pow(sizes[i] - 1e9 - mean, 2) / 3;
        const frl_column *inputs = ports[0].encoder.columns;
        frl_cell unseen = frl_table_cell(&data->source->table, out, 1);
        EXPECT_NEAR("mean", inputs[0].mean - 1e9, mean, 1e-6);
        EXPECT_NEAR("deviation", inputs[0].deviation, sqrt(variance), 1e-6);
        EXPECT_NEAR(
            "target",
            frl_port_decode(&ports[1], &(frl_tensor){FERRULE_FLOAT64, .data = &(double){2}}, 0),
            mean + 2 * sqrt(variance), 1e-12);
        assert_true(inputs[1].category_count == 3 && frl_column_category(&inputs[1], &unseen) < 0);
        for (int i = 0; i < 2; i++) frl_encoder_free(&ports[i].encoder, NULL);
        ferrule_data_free(kept);
        ferrule_data_free(held);
    }
    ferrule_data_free(data);
}

TEST(an_encoder_survives_json_and_a_misfit_is_refused) {
    fitted model;
    frl_text text = {0};
    EXPECT_OK(fit(&model, TRAINING, NULL));
    for (frl_port *port = model.ports; port < model.ports + 2; port++) {
        json_t *saved = frl_encoder_to_json(&port->encoder);
        frl_port narrow = {.kind = port->kind, .shape = FERRULE_SHAPE(1)};
        EXPECT_ERROR("narrow", frl_encoder_from_json(&narrow, NULL, saved), FERRULE_E_FORMAT,
                     "does not fit");
        frl_encoder_free(&narrow.encoder, NULL);
        frl_encoder_free(&port->encoder, model.witness.context);
        EXPECT_OK(frl_encoder_from_json(port, model.witness.context, saved));
        json_decref(saved);
    }
    EXPECT_OK(feed_as_text(&text, &model, "kind,colour,size/b,blue,10", FRL_FOR_TRAINING));
    assert_string_equal(text.chars, "3 1 0: 1");
    frl_text_free(&text);
    fitted_free(&model);
}

static ferrule_status fit_and_feed(ferrule_context *context, const void *text) {
    ferrule_data *data = NULL;
    frl_port ports[2] = {0};
    frl_feed feed = {0};
    ferrule_status status = make_table(&data, context, text, NULL);
    if (!status) status = fit_ports(ports, data);
    if (!status) status = frl_feed_init(&feed, data, &(frl_ports){ports, 1, 2}, FRL_FOR_TRAINING);
    frl_feed_free(&feed);
    for (int i = 0; i < 2; i++) frl_encoder_free(&ports[i].encoder, context);
    ferrule_data_free(data);
    return status;
}

TEST(fitting_survives_a_refused_allocation) {
    expect_survives_refusals(fit_and_feed, TRAINING);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_are_encoded_as_the_training_rows_were),
        cmocka_unit_test(rows_that_do_not_fit_the_model_are_refused),
        cmocka_unit_test(a_table_that_cannot_be_learnt_from_is_refused),
        cmocka_unit_test(each_column_gets_its_kind_and_doubts_are_logged),
        cmocka_unit_test(identifiers_and_rare_categories_are_left_out),
        cmocka_unit_test(encoders_learn_from_the_training_rows_alone),
        cmocka_unit_test(an_encoder_survives_json_and_a_misfit_is_refused),
        cmocka_unit_test(fitting_survives_a_refused_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
