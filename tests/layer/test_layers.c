// What holds for every layer type. A new type, or a new option of one, needs a row here.
#include "support/support.h"

#include "base/json.h"
#include "base/options.h"
#include "layer/layer.h"

#include <string.h>

#define ANY FERRULE_FREE

typedef struct {
    const char *type, *options;
    ferrule_shape inputs[3]; // They end at the first with no axes.
    const char *shape;
    int64_t parameters;
} layer_case;

typedef struct {
    const char *type, *options;
    ferrule_shape inputs[3];
    ferrule_status status;
    const char *says;
} refusal_case;

// clang-format off
#define VECTOR {{1, {5}}}
#define IMAGE {{3, {7, 6, 4}}}
#define SEQUENCE {{2, {ANY, 3}}}
#define CELL_OPTIONS "units=2, return_sequences=true, activation=elu, reversed=true, dropout=0.2, " \
    "recurrent_dropout=0.3, masked_state=reset, projected=false, bias=false, " \
    "initializer=orthogonal, recurrent_initializer=glorot_normal"
#define HEAD_OPTIONS \
    "heads=2, head_size=3, value_size=2, units=4, project=true, bias=false, initializer=he_normal"
#define PADDING(text) "filters=2, kernel=3, padding=" text

static const layer_case layers[] = {
    {"dense", "units=3", VECTOR, "[3]", 18},
    {"dense", "units=3, bias=false, activation=relu, initializer=he_normal", VECTOR, "[3]", 15},
    {"dense", "units=2, activation=softmax", {{2, {ANY, 3}}}, "[null,2]", 8},
    {"conv2d", "filters=3, kernel=3", IMAGE, "[5,4,3]", 111},
    {"conv2d", "filters=3, kernel=[1, 2], stride=[3, 2], bias=false", IMAGE, "[3,3,3]", 24},
    {"conv2d", "filters=2, kernel=2, stride=2, padding=same, activation=relu", IMAGE, "[4,3,2]", 34},
    {"conv2d", "filters=2, kernel=3, dilation=[3, 2], initializer=he_uniform", IMAGE, "[1,2,2]", 74},
    {"conv2d", "filters=6, kernel=1, groups=2", IMAGE, "[7,6,6]", 18},
    {"conv2d", "filters=4, kernel=9, groups=4, padding=same", IMAGE, "[7,6,4]", 328},
    {"conv2d", PADDING("2"), IMAGE, "[9,8,2]", 74},
    {"conv2d", PADDING("[1, 0]"), IMAGE, "[7,4,2]", 74},
    {"conv2d", PADDING("[[1, 0], [2, 3]]"), IMAGE, "[6,9,2]", 74},
    {"conv2d", PADDING("same"), {{3, {ANY, 2, 1}}}, "[null,2,2]", 20},
    {"conv2d", PADDING("causal, masking=pooled"), IMAGE, "[7,6,2]", 74},
    {"conv1d", "filters=2, kernel=3, padding=causal, dilation=2", SEQUENCE, "[null,2]", 20},
    {"conv1d", "filters=3, kernel=2, stride=2, groups=3, bias=false", {{2, {7, 3}}}, "[3,3]", 6},
    {"conv1d", PADDING("same, masking=pooled, activation=tanh, initializer=he_normal"), SEQUENCE,
     "[null,2]", 20},
    {"max_pool1d", "size=3, stride=2, padding=same, masking=skip", {{2, {7, 3}}}, "[4,3]", 0},
    {"avg_pool1d", "size=3, stride=1, padding=causal, masking=pooled", SEQUENCE, "[null,3]", 0},
    {"avg_pool1d", "padding=1, count_padding=true", {{2, {7, 3}}}, "[4,3]", 0},
    {"max_pool2d", "masking=pooled", IMAGE, "[3,3,4]", 0},
    {"avg_pool2d", "masking=pooled", IMAGE, "[3,3,4]", 0},
    {"max_pool2d", "", IMAGE, "[3,3,4]", 0},
    {"max_pool2d", "size=3, stride=2, padding=same", IMAGE, "[4,3,4]", 0},
    {"max_pool2d", "size=[3, 1], padding=[[0, 2], [0, 0]]", IMAGE, "[3,6,4]", 0},
    {"avg_pool2d", "size=3, stride=[1, 2], padding=same", IMAGE, "[7,3,4]", 0},
    {"avg_pool2d", "size=3, padding=1, count_padding=true", IMAGE, "[3,2,4]", 0},
    {"global_pool", "", IMAGE, "[4]", 0},
    {"global_pool", "mode=max", IMAGE, "[4]", 0},
    {"global_pool", "mode=sum", {{2, {ANY, 3}}}, "[3]", 0},
    {"batch_norm", "", VECTOR, "[5]", 10},
    {"batch_norm", "scale=false, momentum=0.9, epsilon=1e-5", IMAGE, "[7,6,4]", 4},
    {"batch_norm", "center=false, unbiased=true", {{2, {ANY, 3}}}, "[null,3]", 3},
    {"layer_norm", "", SEQUENCE, "[null,3]", 6},
    {"layer_norm", "scale=false, epsilon=0", VECTOR, "[5]", 5},
    {"layer_norm", "center=false", IMAGE, "[7,6,4]", 4},
    {"dropout", "rate=0.4", IMAGE, "[7,6,4]", 0},
    {"dropout", "rate=0", VECTOR, "[5]", 0},
    {"activation", "activation=gelu", IMAGE, "[7,6,4]", 0},
    {"activation", "activation=swish", VECTOR, "[5]", 0},
    {"activation", "activation=linear", VECTOR, "[5]", 0},
    {"flatten", "", IMAGE, "[168]", 0},
    {"flatten", "", {{2, {ANY, 3}}}, "[null]", 0},
    {"add", "", {{1, {5}}, {1, {5}}, {1, {5}}}, "[5]", 0},
    {"add", "", {{2, {3, 1}}, {2, {1, 4}}}, "[3,4]", 0},
    {"concat", "", {{2, {3, 1}}, {2, {3, 4}}, {2, {3, 2}}}, "[3,7]", 0},
    {"concat", "axis=1", {{2, {ANY, 4}}, {2, {2, 4}}}, "[null,4]", 0},
    {"concat", "axis=-2", {{3, {2, 1, 4}}, {3, {2, 3, 4}}}, "[2,4,4]", 0},
    {"lstm", "units=2", SEQUENCE, "[2]", 48},
    {"lstm", CELL_OPTIONS, SEQUENCE, "[null,2]", 40},
    {"lstm", "units=2, peepholes=true, gate_activation=hard_sigmoid, unit_forget_bias=false",
     {{2, {4, 3}}, {1, {2}}, {1, {2}}}, "[2]", 54},
    {"gru", "units=2", {{2, {ANY, 3}}, {1, {2}}}, "[2]", 42},
    {"gru", CELL_OPTIONS, SEQUENCE, "[null,2]", 30},
    {"gru", "units=1, projected=true, reset_after=false, update_weights=new, gate_activation=sigmoid",
     SEQUENCE, "[1]", 6},
    {"simple_rnn", CELL_OPTIONS, SEQUENCE, "[null,2]", 10},
    {"simple_rnn", "units=4, layer_norm=true, epsilon=0.01", SEQUENCE, "[4]", 40},
    {"bidirectional", "layer=lstm, units=2", SEQUENCE, "[4]", 96},
    {"bidirectional", "layer=gru, units=2, merge=add", {{2, {4, 3}}, {1, {2}}, {1, {2}}}, "[2]", 84},
    {"bidirectional", "layer=simple_rnn, merge=multiply, " CELL_OPTIONS, SEQUENCE, "[null,2]", 20},
    {"bidirectional", "layer=simple_rnn, units=2, merge=average", SEQUENCE, "[2]", 24},
    {"time_distributed", "layer=dense, units=2", SEQUENCE, "[null,2]", 8},
    {"time_distributed", "layer=conv1d, filters=2, kernel=3", {{3, {ANY, 5, 1}}}, "[null,3,2]", 8},
    {"time_distributed", "layer=gru, units=2", {{3, {2, ANY, 3}}}, "[2,2]", 42},
    {"embedding", "vocabulary=7, units=2", {{1, {ANY}}}, "[null,2]", 14},
    {"embedding", "vocabulary=3, units=2, mask_zero=true, initializer=standard_normal",
     {{2, {4, 2}}}, "[4,2,2]", 6},
    {"position_embedding", "length=40, initializer=ones", SEQUENCE, "[null,3]", 120},
    {"attention", "", SEQUENCE, "[null,3]", 48},
    {"attention", HEAD_OPTIONS ", causal=true, dropout=0.3", {{2, {4, 3}}, {2, {ANY, 5}}}, "[4,4]", 84},
    {"attention", "heads=2, project=false", {{2, {3, 4}}, {2, {5, 4}}, {2, {5, 6}}}, "[3,6]", 0},
    {"learned_self_attention", "", SEQUENCE, "[1,3]", 51},
    {"learned_self_attention", HEAD_OPTIONS ", queries=2, dropout=0.3", SEQUENCE, "[2,4]", 70},
    {"recurrent_attention", HEAD_OPTIONS ", activation=gelu", SEQUENCE, "[null,4]", 98},
    {"recurrent_attention", "project=false", SEQUENCE, "[null,3]", 21},
    {"last_step", "", SEQUENCE, "[3]", 0},
    {"last_step", "", IMAGE, "[6,4]", 0},
    {"reverse_sequence", "", SEQUENCE, "[null,3]", 0},
    {"repeat_vector", "count=4", VECTOR, "[4,5]", 0},
    {"duplicate_to_sequence", "", {{1, {5}}, {2, {ANY, 3}}}, "[null,5]", 0},
    {"mask", "", IMAGE, "[7,6,4]", 0},
    {"mask_value", "value=-1", SEQUENCE, "[null,3]", 0},
    {"final_state", "state=cell, direction=backward", SEQUENCE, "[2]", 96},
    {"final_state", "", SEQUENCE, "[4]", 96},
    {"output", "units=3, activation=softmax, loss=cross_entropy", VECTOR, "[3]", 18},
    {"output", "units=3, activation=identity, loss=cross_entropy", {{2, {ANY, 2}}}, "[null,3]", 9},
    {"output", "units=1, loss=binary_cross_entropy, bias=false", VECTOR, "[1]", 5},
    {"output", "units=2, activation=tanh, loss=mse, initializer=zeros", VECTOR, "[2]", 12},
    {"loss", "loss=cross_entropy", IMAGE, "[7,6,4]", 0},
    {"loss", "activation=sigmoid", VECTOR, "[5]", 0},
    {"loss", "activation=softmax, loss=squared_error", VECTOR, "[5]", 0},
};

static const refusal_case refusals[] = {
    {"dens", "units=3", VECTOR, FERRULE_E_OPTION, "did you mean 'dense'"},
    {"dense", "", VECTOR, FERRULE_E_OPTION, "'units' is missing"},
    {"dense", "unit=3", VECTOR, FERRULE_E_OPTION, "did you mean 'units'"},
    {"dense", "units=0", VECTOR, FERRULE_E_OPTION, "'units' must be"},
    {"dense", "units=3, activation=rellu", VECTOR, FERRULE_E_OPTION, "did you mean 'relu'"},
    {"dense", "units=3", {{1, {ANY}}}, FERRULE_E_SHAPE, "varies, but must be fixed"},
    {"dense", "units=1000000000", {{1, {1000000}}}, FERRULE_E_SHAPE, "too large"},
    {"conv2d", "filters=2, kernel=3", VECTOR, FERRULE_E_SHAPE, "[batch, height, width, channels]"},
    {"conv2d", "filters=2, kernel=7", IMAGE, FERRULE_E_SHAPE, "use padding=same"},
    {"conv2d", "filters=2, kernel=0", IMAGE, FERRULE_E_OPTION, "'kernel' must be"},
    {"conv2d", "filters=2, kernel=[3, 3, 3]", IMAGE, FERRULE_E_OPTION, "3 numbers; give 1 or 2"},
    {"conv2d", "filters=2, kernel=[[3, 3]]", IMAGE, FERRULE_E_OPTION, "'kernel' must be"},
    {"conv2d", "filters=2, kernel=[3 3]", IMAGE, FERRULE_E_OPTION, "'kernel' must be"},
    {"conv2d", "filters=2, kernel=99999999999999999999", IMAGE, FERRULE_E_OPTION, "'kernel' must"},
    {"conv2d", "filters=2, kernel=1000000000, dilation=1000000000, padding=same", IMAGE,
     FERRULE_E_SHAPE, "too large"},
    {"conv2d", "filters=3, kernel=1, groups=3", IMAGE, FERRULE_E_SHAPE, "'groups' is 3"},
    {"conv2d", "filters=3, kernel=1, groups=2", IMAGE, FERRULE_E_SHAPE, "'groups' is 2"},
    {"conv2d", PADDING("full"), IMAGE, FERRULE_E_OPTION, "must be valid, same"},
    {"conv2d", PADDING("-1"), IMAGE, FERRULE_E_OPTION, "'padding' must be"},
    {"conv2d", PADDING("[[1, 0]]"), IMAGE, FERRULE_E_OPTION, "pair for each of 2 axes, but has 1"},
    {"conv2d", PADDING("[1, 0, 2, 3]"), IMAGE, FERRULE_E_OPTION, "4 numbers; give 1 or 2"},
    {"conv2d", PADDING("[[1, 0], 2, 3]"), IMAGE, FERRULE_E_OPTION, "'padding' must be"},
    {"conv2d", PADDING("[1, [0, 2]]"), IMAGE, FERRULE_E_OPTION, "'padding' must be"},
    {"conv2d", PADDING("[1][2]"), IMAGE, FERRULE_E_OPTION, "padding"},
    {"conv2d", PADDING("[]"), IMAGE, FERRULE_E_OPTION, "'padding' must be"},
    {"max_pool2d", "size=2, padding=2", IMAGE, FERRULE_E_SHAPE, "only padding"},
    {"avg_pool2d", "size=[2, 7]", IMAGE, FERRULE_E_SHAPE, "does not fit"},
    {"global_pool", "", VECTOR, FERRULE_E_SHAPE, "[batch, positions..., channels]"},
    {"batch_norm", "epsilon=0", VECTOR, FERRULE_E_OPTION, "'epsilon' must be"},
    {"batch_norm", "", {{1, {ANY}}}, FERRULE_E_SHAPE, "must be fixed"},
    {"dropout", "rate=1", VECTOR, FERRULE_E_OPTION, "'rate' must be"},
    {"activation", "activation=auto", VECTOR, FERRULE_E_OPTION, "'activation' must be one of"},
    {"add", "", {{1, {5}}, {1, {4}}}, FERRULE_E_SHAPE, "[?, 5] and [?, 4] do not match"},
    {"add", "", {{2, {5, 5}}, {1, {5}}}, FERRULE_E_SHAPE, "give them the same axes"},
    {"concat", "axis=0", {{1, {5}}, {1, {4}}}, FERRULE_E_SHAPE, "after the batch"},
    {"concat", "axis=2", {{1, {5}}, {1, {4}}}, FERRULE_E_SHAPE, "'axis' is 2"},
    {"concat", "", {{2, {2, 5}}, {2, {3, 5}}}, FERRULE_E_SHAPE, "cannot join"},
    {"lstm", "units=2", VECTOR, FERRULE_E_SHAPE, "return_sequences=true"},
    {"lstm", "units=2, activation=softmax", SEQUENCE, FERRULE_E_OPTION, "cannot use softmax"},
    {"lstm", "units=2", {{2, {ANY, 3}}, {1, {3}}}, FERRULE_E_SHAPE, "[?, 2], but has [?, 3]"},
    {"gru", "units=2, projected=true", SEQUENCE, FERRULE_E_SHAPE, "projected input must have"},
    {"gru", "units=2, peepholes=true", SEQUENCE, FERRULE_E_OPTION, "peepholes"},
    {"bidirectional", "units=2", SEQUENCE, FERRULE_E_OPTION, "'layer' must name"},
    {"bidirectional", "layer=ltsm", SEQUENCE, FERRULE_E_OPTION, "did you mean 'lstm'"},
    {"bidirectional", "layer=dense, units=2", SEQUENCE, FERRULE_E_OPTION, "not dense"},
    {"bidirectional", "layer=gru, unit=2", SEQUENCE, FERRULE_E_OPTION, "did you mean 'units'"},
    {"bidirectional", "layer=gru, units=2", {{2, {4, 3}}, {1, {2}}}, FERRULE_E_OPTION, "as many"},
    {"time_distributed", "layer=bidirectional", SEQUENCE, FERRULE_E_OPTION, "wraps no other"},
    {"time_distributed", "layer=output, units=2", SEQUENCE, FERRULE_E_OPTION, "use it alone"},
    {"attention", "heads=2", SEQUENCE, FERRULE_E_SHAPE, "do not divide into 2 heads"},
    {"attention", "project=false, units=5", SEQUENCE, FERRULE_E_OPTION, "leave them out"},
    {"attention", "", {{2, {3, 4}}, {2, {5, 4}}, {2, {6, 4}}}, FERRULE_E_SHAPE, "same examples and steps"},
    {"attention", "project=false", {{2, {3, 4}}, {2, {5, 3}}}, FERRULE_E_SHAPE, "same channels"},
    {"position_embedding", "length=3", {{2, {4, 2}}}, FERRULE_E_SHAPE, "raise 'length'"},
    {"last_step", "", VECTOR, FERRULE_E_SHAPE, "needs a sequence"},
    {"repeat_vector", "count=2", SEQUENCE, FERRULE_E_SHAPE, "[batch, channels] to repeat"},
    {"output", "units=1, activation=softmax", VECTOR, FERRULE_E_SHAPE, "always 1"},
    {"output", "units=3, activation=relu, loss=cross_entropy", VECTOR, FERRULE_E_OPTION,
     "needs the activation softmax or identity, not relu"},
    {"loss", "activation=softmax, loss=binary_cross_entropy", VECTOR, FERRULE_E_OPTION,
     "needs the activation sigmoid"},
};
// clang-format on

static ferrule_status build(ferrule_model **out, const char *type, const char *options,
                            const ferrule_shape shapes[3]) {
    static const char *const names[] = {"a", "b", "c"};
    ferrule_builder *builder = ferrule_builder_new(NULL);
    ferrule_node inputs[COUNT(names)];
    size_t count = 0;
    for (; count < COUNT(names) && shapes[count].rank; count++)
        inputs[count] = ferrule_input(builder, names[count], shapes[count]);
    if (strcmp(type, "final_state") == 0)
        inputs[0] = ferrule_layer(builder, "bidirectional", inputs[0], "layer=lstm, units=2");
    ferrule_join(builder, type, inputs, count, "%s", options);
    ferrule_status status = ferrule_model_build(out, builder, NULL);
    ferrule_builder_free(builder);
    return status;
}

static void check_summary(const layer_case *row, const ferrule_model *model) {
    ferrule_report *summary = NULL;
    EXPECT_OK(ferrule_model_summarize(&summary, model, NULL));
    json_t *object = json_loads(ferrule_report_json(summary), 0, NULL);
    json_t *all = json_object_get(object, "layers");
    json_t *layer = json_array_get(all, json_array_size(all) - 1);
    json_t *shape = json_loads(row->shape, 0, NULL);
    EXPECT(json_equal(json_object_get(layer, "shape"), shape) &&
               ferrule_report_number(summary, "parameters") == (double)row->parameters,
           "%s: wanted %s and %lld parameters, but got %s", row->options, row->shape,
           (long long)row->parameters, ferrule_report_json(summary));
    json_decref(shape);
    json_decref(object);
    ferrule_report_free(summary);
}

static void check_gradients(const layer_case *row, const ferrule_model *model) {
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_check_gradients(&report, model, NULL));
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
    EXPECT_OK(ferrule_model_load_memory(&copy, NULL, text, strlen(text), NULL));
    EXPECT_OK(ferrule_model_describe(&second, copy));
    assert_string_equal(ferrule_report_json(second), text);
    check_summary(row, copy);
    ferrule_model_free(copy);
    ferrule_report_free(second);
    ferrule_report_free(first);
}

static void builds_derives_and_round_trips(void **state) {
    const layer_case *row = *state;
    ferrule_model *model = NULL;
    EXPECT(!build(&model, row->type, row->options, row->inputs), "%s: %s", row->options,
           ferrule_last_error());
    check_summary(row, model);
    check_gradients(row, model);
    check_round_trip(row, model);
    ferrule_model_free(model);
}

static void is_refused(void **state) {
    const refusal_case *row = *state;
    ferrule_model *model = NULL;
    ferrule_status status = build(&model, row->type, row->options, row->inputs);
    EXPECT_ERROR(row->options, status, row->status, row->says);
    EXPECT_ERROR("the layer's name", status, row->status, row->type);
    assert_null(model);
}

// Any row of the type will do if `option` is NULL.
static bool has_row(const char *type, const char *option) {
    for (size_t i = 0; i < COUNT(layers); i++) {
        if (strcmp(layers[i].type, type) != 0) continue;
        if (!option) return true;
        frl_option found;
        EXPECT_OK(frl_option_find(&found, layers[i].options, option));
        if (found.name[0]) return true;
    }
    return false;
}

TEST(every_type_and_option_has_a_row) {
    for (const frl_layer_type *const *type = frl_layer_types; *type; type++) {
        EXPECT(has_row((*type)->name, NULL), "%s needs a row", (*type)->name);
        for (const frl_field *field = (*type)->fields; field->name; field++)
            EXPECT(has_row((*type)->name, field->name), "%s needs a row that sets '%s'",
                   (*type)->name, field->name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_type_and_option_has_a_row)};
    return run_rows(builds_derives_and_round_trips, layers, COUNT(layers), sizeof *layers) +
           run_rows(is_refused, refusals, COUNT(refusals), sizeof *refusals) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
