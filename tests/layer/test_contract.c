// What holds for every layer type, on the CPU and on a device. A new type, or a new option of one,
// needs a row in tests/support/catalogue.c.
#include "support/catalogue.h"
#include "support/dice.h"
#include "support/models.h"

#include "base/json.h"
#include "base/options.h"
#include "layer/layer.h"

#include <math.h>
#include <string.h>

enum { BATCH = 12, LENGTH = 7, MOST_VALUES = 1 << 15 };

typedef struct {
    ferrule_shape shape;
    double values[MOST_VALUES];
} array;

typedef struct {
    int count;
    array inputs[MOST_LAYER_INPUTS], masks[MOST_LAYER_INPUTS]; // A mask with no axes is absent.
} batch;

static batch given, other;
static array expected, actual;
static ferrule_context *device; // NULL while the CPU is tried.

static bool takes_indices(const layer_case *row) {
    const frl_layer_type *type = NULL;
    EXPECT_OK(frl_layer_type_find(&type, row->type));
    return type->index_inputs != 0;
}

// Weights that start at zero or one would hide a mix-up.
static void disturb(ferrule_model *model) {
    test_dice dice = {1};
    const char *name = NULL;
    for (size_t i = 0; (name = ferrule_model_tensor(model, i, &actual.shape)); i++) {
        size_t count = (size_t)frl_shape_count(&actual.shape);
        EXPECT_OK(ferrule_model_get_tensor(actual.values, model, name, FERRULE_FLOAT64, count));
        for (size_t j = 0; j < count; j++) actual.values[j] += (double)roll(&dice, -100, 100) / 400;
        EXPECT_OK(ferrule_model_set_tensor(model, name, FERRULE_FLOAT64, count, actual.values));
    }
}

static ferrule_model *make(const layer_case *row, ferrule_context *context, const char *options) {
    ferrule_model *model = NULL;
    EXPECT(!build_layer(&model, context, row->type, row->options, row->inputs, options), "%s: %s",
           row->options, ferrule_last_error());
    disturb(model);
    return model;
}

// Masks are over the first `mask_rank` axes, or all but the channels if there are fewer.
static void draw_batch(const layer_case *row, int mask_rank) {
    test_dice dice = {(uint64_t)mask_rank};
    for (given.count = 0; given.count < MOST_LAYER_INPUTS && row->inputs[given.count].rank;
         given.count++) {
        array *x = &given.inputs[given.count], *mask = &given.masks[given.count];
        x->shape = frl_shape_batched(BATCH, &row->inputs[given.count]);
        for (int axis = 1; axis < x->shape.rank; axis++)
            if (x->shape.sizes[axis] == ANY) x->shape.sizes[axis] = LENGTH;
        for (int64_t i = 0; i < frl_shape_count(&x->shape); i++)
            x->values[i] = takes_indices(row) ? (double)roll(&dice, 0, 2)
                                              : (double)roll(&dice, -2000, 2000) / 1000;
        mask->shape = x->shape;
        mask->shape.rank = (int)frl_min(mask_rank, x->shape.rank - 1);
        for (int64_t i = 0; i < frl_shape_count(&mask->shape); i++)
            mask->values[i] = !one_in(&dice, 4);
    }
}

static void predict(array *out, const ferrule_model *model, const batch *from) {
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, "batch=%d", BATCH));
    for (int i = 0; i < from->count; i++) {
        const array *x = &from->inputs[i], *mask = &from->masks[i];
        EXPECT_OK(ferrule_predictor_set_input(predictor, layer_input_names[i], FERRULE_FLOAT64,
                                              x->shape, x->values));
        if (mask->shape.rank)
            EXPECT_OK(ferrule_predictor_set_mask(predictor, layer_input_names[i], FERRULE_FLOAT64,
                                                 mask->shape, mask->values));
    }
    EXPECT_OK(ferrule_predictor_run(predictor));
    EXPECT_OK(ferrule_predictor_output_shape(&out->shape, predictor, NULL));
    assert_in_range(frl_shape_count(&out->shape), 1, MOST_VALUES);
    EXPECT_OK(ferrule_predictor_get_output(out->values, predictor, NULL, FERRULE_FLOAT64,
                                           (size_t)frl_shape_count(&out->shape)));
    ferrule_predictor_free(predictor);
}

static void expect_same(const layer_case *row, const char *what, double tolerance) {
    EXPECT(frl_shape_equal(&actual.shape, &expected.shape), "%s, %s: the shapes differ",
           row->options, what);
    for (int64_t i = 0; i < frl_shape_count(&actual.shape); i++)
        EXPECT(fabs(actual.values[i] - expected.values[i]) <=
                   tolerance * fmax(1, fabs(expected.values[i])),
               "%s, %s: value %lld is %.9g, not %.9g", row->options, what, (long long)i,
               actual.values[i], expected.values[i]);
}

static void check_summary(const layer_case *row, const ferrule_model *model) {
    ferrule_report *summary = NULL;
    EXPECT_OK(ferrule_model_summarize(&summary, model, "batch=%d", BATCH));
    json_t *object = json_loads(ferrule_report_json(summary), 0, NULL);
    json_t *all = json_object_get(object, "layers");
    json_t *layer = json_array_get(all, json_array_size(all) - 1);
    json_t *shape = json_loads(row->shape, 0, NULL);
    EXPECT(json_equal(json_object_get(layer, "shape"), shape) &&
               ferrule_report_number(summary, "parameters") == (double)row->parameters,
           "%s: wanted %s and %lld parameters, but got %s", row->options, row->shape,
           (long long)row->parameters, ferrule_report_json(summary));
    const char *report = ferrule_report_json(summary);
    bool falls_back = strstr(report, "\"cpu\"") || strstr(report, "\"reference\"");
    EXPECT(!device || falls_back == (strcmp(row->type, "recurrent_attention") == 0),
           "%s: what falls back has changed: %s", row->options, report);
    json_decref(shape);
    json_decref(object);
    ferrule_report_free(summary);
}

// The check draws masks of its own.
static void check_gradients(const layer_case *row, const ferrule_model *model) {
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_check_gradients(&report, model, "batch=4"));
    EXPECT(ferrule_report_number(report, "max_relative_error") < 1e-6 &&
               ferrule_report_number(report, "checked") > 0,
           "%s: %s", row->options, ferrule_report_json(report));
    ferrule_report_free(report);
}

static void check_round_trip(const layer_case *row, const ferrule_model *model) {
    ferrule_report *first = NULL, *second = NULL;
    ferrule_model *copy = NULL;
    EXPECT_OK(ferrule_model_describe(&first, model));
    const char *text = ferrule_report_json(first);
    EXPECT_OK(ferrule_model_load_memory(&copy, device, text, strlen(text), NULL));
    EXPECT_OK(ferrule_model_describe(&second, copy));
    assert_string_equal(ferrule_report_json(second), text);
    check_summary(row, copy);
    ferrule_model_free(copy);
    ferrule_report_free(second);
    ferrule_report_free(first);
}

// With no mask, and with one of examples, of steps and of cells.
static void check_against_reference(const layer_case *row, const ferrule_model *model) {
    ferrule_context *context = NULL;
    EXPECT_OK(ferrule_context_new(&context, "backend=reference"));
    ferrule_model *reference = make(row, context, "dtype=float64");
    for (int mask_rank = 0; mask_rank <= 4; mask_rank++) {
        draw_batch(row, mask_rank);
        predict(&expected, reference, &given);
        predict(&actual, model, &given);
        expect_same(row, "tuned", 1e-4);
    }
    ferrule_model_free(reference);
    ferrule_context_free(context);
}

// A mask with no padding changes nothing, and what padding holds does not matter.
static void check_masks(const layer_case *row, const ferrule_model *model) {
    for (int mask_rank = 1; mask_rank <= 4; mask_rank++) {
        draw_batch(row, mask_rank);
        other = given;
        for (int i = 0; i < given.count; i++) {
            int64_t count = frl_shape_count(&given.inputs[i].shape),
                    flags = frl_shape_count(&given.masks[i].shape);
            for (int64_t j = 0; j < count; j++)
                if (given.masks[i].values[j / (count / flags)] == 0)
                    other.inputs[i].values[j] = NAN;
        }
        predict(&expected, model, &given);
        predict(&actual, model, &other);
        expect_same(row, "NaN in padding", 0);

        other = given;
        for (int i = 0; i < given.count; i++) {
            given.masks[i].shape.rank = 0;
            for (int64_t j = 0; j < MOST_VALUES; j++) other.masks[i].values[j] = 1;
        }
        predict(&expected, model, &given);
        predict(&actual, model, &other);
        expect_same(row, "a mask of ones", 1e-5);
    }
}

static ferrule_shape turned(ferrule_shape shape, int first) {
    for (int axis = shape.rank - 1; axis > first; axis--) {
        int64_t channels = shape.sizes[axis];
        shape.sizes[axis] = shape.sizes[axis - 1];
        shape.sizes[axis - 1] = channels;
    }
    return shape;
}

// Moves the last axis to just after the batch.
static void turn(array *to, const array *from) {
    to->shape = turned(from->shape, 1);
    int64_t channels = frl_shape_channels(&from->shape),
            plane = frl_shape_product(&from->shape, 1, from->shape.rank - 1);
    for (int64_t i = 0; i < frl_shape_count(&from->shape); i++)
        to->values[(i / channels / plane * channels + i % channels) * plane +
                   i / channels % plane] = from->values[i];
}

static void check_layouts(const layer_case *row, const ferrule_model *model) {
    layer_case first = *row;
    draw_batch(row, 0);
    other = given;
    for (int i = 0; i < given.count && !takes_indices(row); i++) {
        first.inputs[i] = turned(row->inputs[i], 0);
        turn(&other.inputs[i], &given.inputs[i]);
    }
    ferrule_model *channels_first = make(&first, device, "layout=channels_first");
    predict(&actual, model, &given);
    turn(&expected, &actual);
    predict(&actual, channels_first, &other);
    expect_same(row, "channels first", 0);
    ferrule_model_free(channels_first);
}

static void keeps_the_contract(void **state) {
    const layer_case *row = *state;
    ferrule_model *model = make(row, device, "");
    check_summary(row, model);
    check_gradients(row, model);
    check_round_trip(row, model);
    check_against_reference(row, model);
    check_masks(row, model);
    check_layouts(row, model);

    draw_batch(row, 0);
    predict(&expected, model, &given);
    model = reloaded(model, device);
    predict(&actual, model, &given);
    expect_same(row, "saved and loaded", 0);
    ferrule_model_free(model);
}

// Types that share a field table, and so differ only in their axes or function, share its rows.
static bool has_row(const frl_layer_type *type, const char *option) {
    for (size_t i = 0; i < layer_case_count; i++) {
        const frl_layer_type *tried = NULL;
        EXPECT_OK(frl_layer_type_find(&tried, layer_cases[i].type));
        if (!option && tried == type) return true;
        if (!option || tried->fields != type->fields) continue;
        frl_option found;
        EXPECT_OK(frl_option_find(&found, layer_cases[i].options, option));
        if (found.name[0]) return true;
    }
    return false;
}

TEST(every_type_and_option_has_a_row) {
    for (const frl_layer_type *const *type = frl_layer_types; *type; type++) {
        EXPECT(has_row(*type, NULL), "%s needs a row", (*type)->name);
        for (const frl_field *field = (*type)->fields; field->name; field++)
            EXPECT(has_row(*type, field->name), "%s needs a row that sets '%s'", (*type)->name,
                   field->name);
    }
}

int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_type_and_option_has_a_row)};
    int failures = run_rows(keeps_the_contract, layer_cases, layer_case_count, sizeof *layer_cases);
    EXPECT_OK(ferrule_context_new(&device, "device=\"%s\"", device_under_test()));
    failures += run_rows(keeps_the_contract, layer_cases, layer_case_count, sizeof *layer_cases);
    ferrule_context_free(device);
    return failures + cmocka_run_group_tests(tests, NULL, NULL) > 0;
}
