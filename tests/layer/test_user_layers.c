// Layers, losses and ops that a program adds to its context.
#include "support/models.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LAYER(name)                                                                                \
    static ferrule_value name(void *user __attribute__((unused)), ferrule_expression *e,           \
                              const ferrule_value *in, size_t count __attribute__((unused)))

LAYER(my_dense) {
    int64_t units = (int64_t)ferrule_option(e, "units", NAN);
    ferrule_shape shape = FERRULE_SHAPE(ferrule_value_size(e, in[0], -1), units);
    ferrule_value y = ferrule_matmul(e, in[0], ferrule_weight(e, "weight", shape, NULL));
    y = ferrule_add(e, y, ferrule_weight(e, "bias", FERRULE_SHAPE(units), "initializer=zeros"));
    return ferrule_op(e, ferrule_option_text(e, "activation", "identity"), y, NULL);
}

LAYER(my_pool) {
    if (ferrule_value_shape(e, in[0]).rank != 3) return ferrule_refuse(e, "needs %d axes", 3);
    return ferrule_divide(e, ferrule_op(e, "sum", in[0], "axes=1"),
                          ferrule_op(e, "sum", ferrule_mask(e, in[0]), "axes=1"));
}

// Takes the differences of steps, which are real where both steps are.
LAYER(differences) {
    ferrule_set_mask(e, ferrule_op(e, "slice", ferrule_mask(e, in[0]), "axis=1, first=1"));
    return ferrule_subtract(e, ferrule_op(e, "slice", in[0], "axis=1, first=1"),
                            ferrule_op(e, "slice", in[0], "axis=1, end=-1"));
}

// Its noise, and the weight that scales that, are in training alone.
LAYER(noisy) {
    if (!ferrule_is_training(e)) return in[0];
    ferrule_value spread = ferrule_weight(e, "spread", FERRULE_SHAPE(1), "initializer=ones");
    ferrule_value noise = ferrule_multiply(e, ferrule_op(e, "normal", in[0], NULL), spread);
    return ferrule_op(e, "dropout", ferrule_add(e, in[0], noise), "rate=0.25");
}

// A table longer than one line of a program.
LAYER(squares) {
    double table[300];
    for (int i = 0; i < 300; i++) table[i] = i * i / 3.0;
    ferrule_value operands[] = {ferrule_constant(e, FERRULE_FLOAT64, FERRULE_SHAPE(300, 1), table),
                                ferrule_op(e, "reshape", in[0], "shape=0")};
    return ferrule_combine(e, "gather", operands, 2, NULL);
}

LAYER(my_mse) {
    ferrule_value labels = ferrule_labels(e, in[0]);
    ferrule_value errors = ferrule_op(e, "square", ferrule_subtract(e, in[0], labels), NULL);
    ferrule_set_loss(e, errors);
    return in[0];
}

LAYER(real_labels) {
    ferrule_value mask = ferrule_mask(e, ferrule_labels(e, in[0]));
    ferrule_value real = ferrule_op(e, "sum", mask, "axes=[0, 1, 2]");
    ferrule_set_loss(e, ferrule_multiply(e, ferrule_op(e, "fill", in[0], "value=1"), real));
    return in[0];
}

LAYER(my_cross_entropy) {
    ferrule_value logs = ferrule_op(e, "log_softmax", in[0], NULL);
    ferrule_value terms = ferrule_multiply(e, ferrule_labels(e, in[0]), logs);
    ferrule_set_loss(e, ferrule_op(e, "negate", ferrule_op(e, "sum", terms, "axes=-1"), NULL));
    return ferrule_op(e, "softmax", in[0], NULL);
}

LAYER(my_binary) {
    ferrule_value operands[] = {in[0], ferrule_labels(e, in[0])};
    ferrule_set_loss(e, ferrule_combine(e, "binary_cross_entropy", operands, 2, NULL));
    return ferrule_op(e, "sigmoid", in[0], NULL);
}

LAYER(energy) {
    ferrule_set_loss(e, ferrule_op(e, "square", in[0], NULL));
    return in[0];
}

// Its labels have one channel, however many it predicts.
LAYER(total_error) {
    ferrule_value total = ferrule_op(e, "sum", in[0], "axes=-1, keep=true");
    ferrule_value error = ferrule_subtract(e, total, ferrule_labels(e, total));
    ferrule_set_loss(e, ferrule_op(e, "sum", ferrule_op(e, "square", error, NULL), "axes=-1"));
    return in[0];
}

LAYER(uses_product) {
    ferrule_value operands[] = {in[0], ferrule_op(e, "tanh", in[0], NULL)};
    return ferrule_combine(e, ferrule_option_text(e, "op", "product"), operands, 2, NULL);
}

LAYER(faulty) {
    const char *fault = ferrule_option_text(e, "fault", NULL);
    if (strcmp(fault, "product") == 0) return ferrule_matmul(e, in[0], in[0]);
    if (strcmp(fault, "batch") == 0) return ferrule_op(e, "sum", in[0], "axes=0");
    if (strcmp(fault, "labels") == 0) return ferrule_labels(e, in[0]);
    if (strcmp(fault, "forms") == 0)
        return ferrule_op(e, "pad", in[0], "after=%d", ferrule_is_training(e));
    return strcmp(fault, "nothing") == 0 ? (ferrule_value){0} : in[0];
}

static double element(const ferrule_kernel_call *call, const void *values, size_t i) {
    return call->dtype == FERRULE_FLOAT32 ? ((const float *)values)[i]
                                          : ((const double *)values)[i];
}

static void multiply(const ferrule_kernel_call *call, const void *a, const void *b) {
    for (size_t i = 0; i < call->result_count; i++) {
        double product = element(call, a, i) * element(call, b, i);
        if (call->dtype == FERRULE_FLOAT32) ((float *)call->result)[i] += (float)product;
        if (call->dtype == FERRULE_FLOAT64) ((double *)call->result)[i] += product;
    }
}

static void forward(void *user, const ferrule_kernel_call *call) {
    (void)user;
    multiply(call, call->operands[0], call->operands[1]);
}

static void backward(void *user, const ferrule_kernel_call *call) {
    (void)user;
    multiply(call, call->operands[1 - call->operand], call->output_gradient);
}

// Keeps the shape if the last axis is even.
static bool even(void *user, ferrule_shape *out, const ferrule_shape *operands, size_t count) {
    (void)user;
    *out = operands[count - 1];
    return out->sizes[out->rank - 1] % 2 == 0;
}

static ferrule_status add_all(ferrule_context *context) {
    static const struct {
        const char *type;
        ferrule_layer_function *build;
        const char *options;
    } types[] = {{"my_dense", my_dense, "stepwise=true"},
                 {"my_pool", my_pool, ""},
                 {"differences", differences, ""},
                 {"noisy", noisy, ""},
                 {"squares", squares, ""},
                 {"uses_product", uses_product, ""},
                 {"faulty", faulty, ""},
                 {"faulty_loss", faulty, "labels=values"},
                 {"my_mse", my_mse, "labels=values"},
                 {"real_labels", real_labels, "labels=values"},
                 {"my_cross_entropy", my_cross_entropy, "labels=classes"},
                 {"my_binary", my_binary, "labels=binary"},
                 {"unscaled_mse", my_mse, "labels=unscaled"},
                 {"energy", energy, "labels=none"},
                 {"total_error", total_error, "labels=other"}};
    ferrule_status status = ferrule_context_add_op(context, "product", NULL, forward, backward,
                                                   NULL, "operands=2, float64=true");
    if (!status)
        status =
            ferrule_context_add_op(context, "partial", even, forward, NULL, NULL, "operands=2");
    for (size_t i = 0; i < COUNT(types) && !status; i++)
        status = ferrule_context_add_layer(context, types[i].type, types[i].build, NULL, "%s",
                                           types[i].options);
    return status;
}

static ferrule_context *shared;

enum { EXAMPLES = 4, STEPS = 3, CHANNELS = 2 };

static const int32_t lengths[EXAMPLES] = {3, 2, 3, 2}, classes[EXAMPLES] = {0, 1, 1, 0};
static const float sequences[EXAMPLES * STEPS * CHANNELS] = {
    1, 2, -1, 0.5F, 3, -2, 0.25F, 1, 2, -3, NAN, NAN, -1, -1, 2, 0, 1, 4, 2, 2, -0.5F, 1, NAN, NAN};

// The targets "y" are the sequences too, and "class" and "total" have one number for each.
static ferrule_status new_data(ferrule_data **out, ferrule_context *context, const char *target) {
    ferrule_shape shape = FERRULE_SHAPE(EXAMPLES, STEPS, CHANNELS), each = FERRULE_SHAPE(EXAMPLES);
    ferrule_status status = ferrule_data_new(out, context);
    if (!status) status = ferrule_data_add_array(*out, "x", FERRULE_FLOAT32, shape, sequences);
    if (!status) status = ferrule_data_add_array(*out, "x_lengths", FERRULE_INT32, each, lengths);
    if (status || !target) return status;
    if (strcmp(target, "y") == 0)
        return ferrule_data_add_array(*out, "y", FERRULE_FLOAT32, shape, sequences);
    return ferrule_data_add_array(*out, target, FERRULE_INT32, each, classes);
}

#define OF_SEQUENCES(layers)                                                                       \
    "{'dtype': 'float64', 'inputs': {'x': [null, 2]}, 'layers': [" layers "]}"

static double trained_loss(const char *description, const char *target) {
    ferrule_model *model = model_of(shared, description);
    ferrule_data *data = NULL;
    EXPECT_OK(new_data(&data, shared, target));
    EXPECT_OK(ferrule_model_fit(model, data, "epochs=3, batch=3, learning_rate=0.1"));
    model = reloaded(model, NULL);
    double loss = evaluated(model, data, "loss");
    ferrule_data_free(data);
    ferrule_model_free(model);
    return loss;
}

TEST(they_train_as_the_built_in_layers_do_on_padded_sequences) {
    EXPECT_NEAR(
        "classes",
        trained_loss(OF_SEQUENCES("{'type': 'my_dense', 'name': 'a', 'units': 2, 'activation': "
                                  "'tanh'}, {'type': 'my_pool'},"
                                  "{'type': 'my_cross_entropy', 'name': 'class'}"),
                     "class"),
        trained_loss(OF_SEQUENCES("{'type': 'dense', 'name': 'a', 'units': 2, 'activation': "
                                  "'tanh'}, {'type': 'global_pool'},"
                                  "{'type': 'loss', 'name': 'class', 'loss': 'cross_entropy'}"),
                     "class"),
        1e-10);
    EXPECT_NEAR(
        "binary",
        trained_loss(OF_SEQUENCES("{'type': 'my_pool'}, {'type': 'dense', 'units': 1},"
                                  "{'type': 'my_binary', 'name': 'class'}"),
                     "class"),
        trained_loss(
            OF_SEQUENCES("{'type': 'global_pool'}, {'type': 'dense', 'units': 1},"
                         "{'type': 'loss', 'name': 'class', 'loss': 'binary_cross_entropy'}"),
            "class"),
        1e-10);
    EXPECT_NEAR("values, with shared weights",
                trained_loss(OF_SEQUENCES("{'type': 'my_dense', 'name': 'a', 'units': 2},"
                                          "{'type': 'my_dense', 'units': 2, 'weights_of': 'a'},"
                                          "{'type': 'my_mse', 'name': 'y', 'loss_weight': 3}"),
                             "y"),
                trained_loss(OF_SEQUENCES("{'type': 'dense', 'name': 'a', 'units': 2},"
                                          "{'type': 'dense', 'units': 2, 'weights_of': 'a'},"
                                          "{'type': 'loss', 'name': 'y', 'loss': 'mse', "
                                          "'loss_weight': 3}"),
                             "y"),
                1e-10);
}

static double loss_of(const char *description, const char *target, const float *mask) {
    ferrule_model *model = reloaded(model_of(shared, description), NULL);
    ferrule_data *data = NULL;
    EXPECT_OK(new_data(&data, NULL, target));
    if (mask)
        EXPECT_OK(ferrule_data_add_array(data, "y_mask", FERRULE_FLOAT32,
                                         FERRULE_SHAPE(EXAMPLES, STEPS), mask));
    double loss = evaluated(model, data, "loss");
    ferrule_data_free(data);
    ferrule_model_free(model);
    return loss;
}

TEST(masks_are_set_and_labels_are_masked_shaped_or_absent) {
    // The six real differences are (-2, -1.5), (4, -2.5), (1.75, -4), (3, 1), (-1, 4), (-2.5, -1).
    EXPECT_NEAR("differences",
                loss_of(OF_SEQUENCES("{'type': 'differences'}, {'type': 'energy'}"), NULL, NULL),
                (6.25 + 22.25 + 19.0625 + 10 + 17 + 7.25) / 12, 1e-12);
    // The sequences sum to (3, 0.5), (2.25, -2), (2, 3) and (1.5, 3).
    EXPECT_NEAR("a kept axis",
                loss_of(OF_SEQUENCES("{'type': 'expression', 'program': ['x = input()',"
                                     "'y = sum(x, axes=1, keep=true)', 'output(y)']},"
                                     "{'type': 'energy'}"),
                        NULL, NULL),
                (9.25 + 9.0625 + 13 + 11.25) / 8, 1e-12);
    static const float mask[EXAMPLES * STEPS] = {1, 0, 1, 0, 1, 0};
    EXPECT_NEAR("real labels",
                loss_of(OF_SEQUENCES("{'type': 'real_labels', 'name': 'y'}"), "y", mask), 6, 1e-12);
    // The sequences' means sum to 7 / 6, 1 / 8, 5 / 3 and 9 / 4.
    EXPECT_NEAR("other labels",
                loss_of(OF_SEQUENCES("{'type': 'my_pool'}, {'type': 'total_error', 'name': 't'}"),
                        "t", NULL),
                (49.0 / 36 + 49.0 / 64 + 4.0 / 9 + 81.0 / 16) / 4, 1e-12);
}

TEST(a_table_s_labels_are_standardised_unless_they_are_unscaled) {
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new_table(&data, NULL, (const char *[]){"x", "y"}, 2, NULL));
    EXPECT_OK(ferrule_data_add_record(data, (const char *[]){"1.5", "10.5"}));
    EXPECT_OK(ferrule_data_add_record(data, (const char *[]){"3.5", "30.5"}));
    // The standardised input, and so the prediction, is -1 and 1.
    static const char *const descriptions[] = {"{'layers': [{'type': 'my_mse'}]}",
                                               "{'layers': [{'type': 'unscaled_mse'}]}"};
    static const double losses[] = {0, (11.5 * 11.5 + 29.5 * 29.5) / 2};
    for (size_t i = 0; i < COUNT(descriptions); i++) {
        ferrule_model *model = model_of(shared, descriptions[i]);
        EXPECT_OK(ferrule_model_adapt(model, data));
        model = reloaded(model, NULL);
        EXPECT_NEAR(descriptions[i], evaluated(model, data, "loss"), losses[i], 1e-4);
        ferrule_model_free(model);
    }
    ferrule_data_free(data);
}

static const char noisy_network[] =
    OF_SEQUENCES("{'type': 'my_dense', 'units': 2}, {'type': 'noisy'}, {'type': 'my_pool'},"
                 "{'type': 'my_cross_entropy', 'name': 'class'}");

TEST(a_saved_model_resumes_exactly_without_the_functions) {
    ferrule_model *whole = model_of(shared, noisy_network),
                  *parts = model_of(shared, noisy_network);
    ferrule_data *data = NULL;
    EXPECT_OK(new_data(&data, NULL, "class"));
    EXPECT_OK(ferrule_model_fit(whole, data, "epochs=4, batch=2"));
    EXPECT_OK(ferrule_model_fit(parts, data, "epochs=2, batch=2"));
    parts = reloaded(parts, NULL);
    EXPECT_OK(ferrule_model_fit(parts, data, "epochs=4, resume=true"));
    model_file file = file_of(whole);
    assert_true(saves_as(parts, &file));
    // Only the form for training reads the spread, and it must have trained that.
    double spread = 1, loss = evaluated(parts, data, "loss");
    EXPECT_OK(ferrule_model_get_tensor(&spread, parts, "noisy_1.spread", FERRULE_FLOAT64, 1));
    assert_true(spread != 1);
    spread = 100;
    EXPECT_OK(ferrule_model_set_tensor(parts, "noisy_1.spread", FERRULE_FLOAT64, 1, &spread));
    EXPECT_NEAR("in evaluation", evaluated(parts, data, "loss"), loss, 0);
    free(file.bytes);
    ferrule_data_free(data);
    ferrule_model_free(parts);
    ferrule_model_free(whole);
}

TEST(constants_are_saved_and_shapes_may_wait_for_the_data) {
    ferrule_model *model = model_of(shared, "{'layers': [{'type': 'squares'}]}");
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_describe(&report, model));
    assert_non_null(strstr(ferrule_report_json(report), "\"type\":\"squares\""));
    ferrule_report_free(report);
    const float x[] = {299, 0, 150};
    float y[3];
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT32, FERRULE_SHAPE(3, 1), x));
    EXPECT_OK(ferrule_model_adapt(model, data));
    model = reloaded(model, NULL);
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    EXPECT_OK(ferrule_predict(predictor, y, 3, x, 3));
    for (int i = 0; i < 3; i++) EXPECT_NEAR("a square", y[i], x[i] * x[i] / 3.0, 1e-6);
    ferrule_predictor_free(predictor);
    ferrule_data_free(data);
    ferrule_model_free(model);
}

TEST(only_a_stepwise_layer_steps) {
    ferrule_predictor *predictor = NULL;
    ferrule_model *model = model_of(shared, OF_SEQUENCES("{'type': 'my_dense', 'units': 1}"));
    model = reloaded(model, NULL);
    EXPECT_OK(ferrule_predictor_new(&predictor, model, "stateful=true"));
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    model = reloaded(model_of(shared, OF_SEQUENCES("{'type': 'differences'}")), NULL);
    EXPECT_ERROR("mixing", ferrule_predictor_new(&predictor, model, "stateful=true"),
                 FERRULE_E_USAGE, "layer 'differences_1' (differences): it cannot step");
    ferrule_model_free(model);
}

TEST(kernels_are_differentiated_and_needed_for_loading) {
    ferrule_model *model = model_of(shared, OF_SEQUENCES("{'type': 'my_dense', 'units': 2},"
                                                         "{'type': 'uses_product'},"
                                                         "{'type': 'my_mse'}"));
    ferrule_model *loaded = NULL;
    model_file file = file_of(model);
    EXPECT_ERROR("no kernel",
                 ferrule_model_load_memory(&loaded, NULL, file.bytes, file.size_bytes, NULL),
                 FERRULE_E_USAGE, "needs the op 'product'");
    model = reloaded(model, shared);
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_check_gradients(&report, model, NULL));
    assert_true(ferrule_report_number(report, "max_relative_error") < 1e-6);
    ferrule_report_free(report);
    free(file.bytes);
    ferrule_model_free(model);

    ferrule_expression *e = NULL;
    EXPECT_OK(ferrule_expression_new(&e, shared, NULL));
    ferrule_value x = ferrule_constant(e, FERRULE_FLOAT32, FERRULE_SHAPE(2), sequences);
    ferrule_value y = ferrule_combine(e, "partial", (ferrule_value[]){x, x}, 2, NULL);
    float out[2];
    EXPECT_OK(ferrule_evaluate(out, e, y, FERRULE_FLOAT32, 2));
    assert_true(out[0] == 1 && out[1] == 4);
    EXPECT_ERROR("backward",
                 ferrule_evaluate(out, e, ferrule_gradient(e, y, x), FERRULE_FLOAT32, 2),
                 FERRULE_E_USAGE, "'partial' has no backward kernel");
    ferrule_expression_free(e);
}

#define PROGRAM(lines) OF_SEQUENCES("{'type': 'expression', 'program': [" lines "]}")

TEST(mistakes_name_the_layer_and_the_cause) {
    static const struct {
        const char *description;
        ferrule_status status;
        const char *says;
    } cases[] = {
        {OF_SEQUENCES("{'type': 'my_dens'}"), FERRULE_E_OPTION, "did you mean 'my_dense'"},
        {OF_SEQUENCES("{'type': 'my_dense'}"), FERRULE_E_OPTION, "(my_dense): 'units' is missing"},
        {OF_SEQUENCES("{'type': 'my_dense', 'units': 'x'}"), FERRULE_E_OPTION, "must be a number"},
        {OF_SEQUENCES("{'type': 'my_dense', 'units': 0}"), FERRULE_E_SHAPE, "weight 'weight'"},
        {OF_SEQUENCES("{'type': 'my_dense', 'units': 1, 'activatoin': 'relu'}"), FERRULE_E_OPTION,
         "did you mean 'activation'"},
        {OF_SEQUENCES("{'type': 'my_pool', 'inputs': ['x', 'x']}"), FERRULE_E_OPTION,
         "takes 1 input, but has 2"},
        {OF_SEQUENCES("{'type': 'my_pool'}, {'type': 'my_pool'}"), FERRULE_E_SHAPE,
         "layer 'my_pool_2' (my_pool): needs 3 axes"},
        {"{'inputs': {'x': [3, 2]}, 'layers': [{'type': 'faulty', 'fault': 'product'}]}",
         FERRULE_E_SHAPE, "layer 'faulty_1' (faulty): op 'matmul': cannot multiply"},
        {"{'inputs': {'x': [3, 2]}, 'layers': [{'type': 'faulty', 'fault': 'batch'}]}",
         FERRULE_E_SHAPE, "must be [batch, ..., channels]"},
        {OF_SEQUENCES("{'type': 'faulty', 'fault': 'nothing'}"), FERRULE_E_USAGE, "returned no"},
        {OF_SEQUENCES("{'type': 'faulty', 'fault': 'forms'}"), FERRULE_E_SHAPE,
         "[?, ?, 3] in training but [?, ?, 2]"},
        {OF_SEQUENCES("{'type': 'faulty', 'fault': 'labels'}"), FERRULE_E_USAGE, "only for a loss"},
        {OF_SEQUENCES("{'type': 'faulty_loss', 'fault': 'labels'}"), FERRULE_E_USAGE,
         "depends on the labels"},
        {OF_SEQUENCES("{'type': 'faulty_loss', 'fault': 'none'}"), FERRULE_E_USAGE, "sets no loss"},
        {OF_SEQUENCES("{'type': 'uses_product', 'op': 'partial'}"), FERRULE_E_USAGE, "no float64"},
        {"{'inputs': {'x': [3]}, 'layers': [{'type': 'uses_product', 'op': 'partial'}]}",
         FERRULE_E_SHAPE, "'partial' refuses the shapes"},
        {OF_SEQUENCES("{'type': 'expression'}"), FERRULE_E_OPTION, "needs a \"program\""},
        {OF_SEQUENCES("{'type': 'expression', 'origin': 'a b'}"), FERRULE_E_OPTION,
         "'origin' must"},
        {PROGRAM("3"), FERRULE_E_OPTION, "must be a list of lines"},
        {PROGRAM("''"), FERRULE_E_OPTION, "line 1 of its program: cannot read"},
        {PROGRAM("'x = input('"), FERRULE_E_OPTION, "cannot read 'x = input('"},
        {PROGRAM("'x = input(index=1)'"), FERRULE_E_OPTION, "below the number of inputs"},
        {PROGRAM("'x = input()', 'output(y)'"), FERRULE_E_OPTION,
         "line 2 of its program: no earlier line makes 'y'"},
        {PROGRAM("'x = input()', 'y = exp(x)', 'mask(y)'"), FERRULE_E_USAGE, "have masks"},
        {PROGRAM("'weight(name=w, shape=1)', 'weight(name=w, shape=2)'"), FERRULE_E_SHAPE,
         "'w' is both [1] and [2]"},
        {OF_SEQUENCES("{'type': 'expression', 'program': ['x = input()', 'output(x)'],"
                      "'training_program': ['x = input()', 'add(x)']}"),
         FERRULE_E_USAGE, "in training: line 2 of its program: op 'add'"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_model *model = NULL;
        EXPECT_ERROR(cases[i].description, load_description(&model, shared, cases[i].description),
                     cases[i].status, cases[i].says);
    }
    EXPECT_ERROR("taken", ferrule_context_add_layer(shared, "dense", my_dense, NULL, NULL),
                 FERRULE_E_USAGE, "by that name already");
    EXPECT_ERROR("taken", ferrule_context_add_op(shared, "relu", NULL, forward, NULL, NULL, NULL),
                 FERRULE_E_USAGE, "by that name already");
    EXPECT_ERROR("default", ferrule_context_add_layer(NULL, "mine", my_dense, NULL, NULL),
                 FERRULE_E_USAGE, "the default context");
}

typedef struct {
    int64_t calls, live, refused_call;
} ledger;

static void *allocate(void *user, size_t size_bytes) {
    ledger *books = user;
    if (++books->calls == books->refused_call) return NULL;
    books->live++;
    return malloc(size_bytes);
}

static void release(void *user, void *block) {
    ((ledger *)user)->live--;
    free(block);
}

static ferrule_status use_everything(ledger *books) {
    ferrule_context *context = NULL;
    ferrule_model *model = NULL;
    ferrule_data *data = NULL;
    ferrule_expression *e = NULL;
    float slope = 0;
    ferrule_status status =
        ferrule_context_new_with_allocator(&context, allocate, release, books, NULL);
    if (!status) status = add_all(context);
    if (!status)
        status = load_description(
            &model, context,
            OF_SEQUENCES("{'type': 'my_dense', 'units': 2, 'activation': 'elu'}, {'type': 'noisy'},"
                         "{'type': 'expression_loss', 'labels': 'none', 'program': ["
                         "'x = input()', 'set_loss(x)', 'output(x)']}"));
    if (!status) status = new_data(&data, context, NULL);
    if (!status) status = ferrule_model_fit(model, data, "epochs=1");
    if (!status) status = ferrule_expression_new(&e, context, NULL);
    ferrule_value x = ferrule_constant(e, FERRULE_FLOAT32, FERRULE_SHAPE(1), sequences);
    ferrule_value gradient = ferrule_gradient(e, ferrule_multiply(e, x, x), x);
    if (!status) status = ferrule_evaluate(&slope, e, gradient, FERRULE_FLOAT32, 1);
    assert_true(status || slope == 2);
    ferrule_expression_free(e);
    ferrule_data_free(data);
    ferrule_model_free(model);
    ferrule_context_free(context);
    return status;
}

TEST(any_allocation_may_be_refused) {
    ledger all = {0};
    EXPECT_OK(use_everything(&all));
    for (int64_t call = 1; call <= all.calls; call++) {
        ledger books = {.refused_call = call};
        EXPECT_ERROR("refused", use_everything(&books), FERRULE_E_MEMORY, "memory");
        assert_int_equal(books.live, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(they_train_as_the_built_in_layers_do_on_padded_sequences),
        cmocka_unit_test(masks_are_set_and_labels_are_masked_shaped_or_absent),
        cmocka_unit_test(a_table_s_labels_are_standardised_unless_they_are_unscaled),
        cmocka_unit_test(a_saved_model_resumes_exactly_without_the_functions),
        cmocka_unit_test(constants_are_saved_and_shapes_may_wait_for_the_data),
        cmocka_unit_test(only_a_stepwise_layer_steps),
        cmocka_unit_test(kernels_are_differentiated_and_needed_for_loading),
        cmocka_unit_test(mistakes_name_the_layer_and_the_cause),
        cmocka_unit_test(any_allocation_may_be_refused),
    };
    if (ferrule_context_new(&shared, NULL) || add_all(shared)) return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    ferrule_context_free(shared);
    return failures;
}
