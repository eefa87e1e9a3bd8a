// ONNX's own tests of single operators, from Debian's libonnx-testdata. Each must give the recorded
// outputs, within the tolerance of ONNX's own runner, or be refused.
#include "support/support.h"

#include "base/file.h"
#include "base/number.h"
#include "io/onnx/import/node.h"

#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define CASES "/usr/share/libonnx-testdata/data/node/*"

// The inputs of an operator, as a set, that are given to the model as initializers.
typedef struct {
    const char *op;
    unsigned inputs;
} binding;

// These fix a shape or an axis.
static const binding shapes[] = {
    {"ConstantOfShape", 1}, {"CumSum", 2},  {"Expand", 2},    {"OneHot", 2},   {"Pad", 2},
    {"ReduceSum", 2},       {"Reshape", 2}, {"Resize", 14},   {"Slice", 30},   {"Split", 2},
    {"Squeeze", 2},         {"Tile", 2},    {"Unsqueeze", 2}, {"Upsample", 2}, {0}};

// A real model has these as initializers, but the tests feed them.
static const binding weights[] = {{"Conv", 6},
                                  {"ConvTranspose", 6},
                                  {"LSTM", 142},
                                  {"GRU", 14},
                                  {"RNN", 14},
                                  {"Gemm", 6},
                                  {"Gather", 1},
                                  {"PRelu", 2},
                                  {"BatchNormalization", 30},
                                  {"LayerNormalization", 6},
                                  {0}};

enum { MOST_ARRAYS = 16 };

typedef struct {
    const char *folder;
    proto_model *model;
    proto_tensor *inputs[MOST_ARRAYS], *outputs[MOST_ARRAYS];
    bool is_bound[MOST_ARRAYS], needs_batch;
    double *values[2 * MOST_ARRAYS];
    size_t value_count;
} trial;

static void *read_message(const ProtobufCMessageDescriptor *kind, const char *folder,
                          const char *name, size_t number) {
    char path[FRL_PATH_SIZE];
    frl_format(path, sizeof path, *name ? "%s/test_data_set_0/%s_%zu.pb" : "%s/model.onnx", folder,
               name, number);
    frl_text bytes = {0};
    EXPECT_OK(frl_file_read(&bytes, path));
    void *message =
        protobuf_c_message_unpack(kind, NULL, (size_t)bytes.length, (uint8_t *)bytes.chars);
    frl_text_free(&bytes);
    return message;
}

static double element_of(const proto_tensor *tensor, size_t i) {
    int type = tensor->data_type;
    const void *raw = tensor->raw_data.data;
    if (type == ONNX_FLOAT16)
        return frl_half_widen(FERRULE_FLOAT16,
                              raw ? ((const uint16_t *)raw)[i] : (uint16_t)tensor->int32_data[i]);
    if (tensor->n_float_data) return tensor->float_data[i];
    EXPECT(raw, "a tensor of type %d is not raw", type);
    switch (type) {
    case ONNX_FLOAT: return ((const float *)raw)[i];
    case ONNX_DOUBLE: return ((const double *)raw)[i];
    case ONNX_BFLOAT16: return frl_half_widen(FERRULE_BFLOAT16, ((const uint16_t *)raw)[i]);
    case ONNX_INT8: return ((const int8_t *)raw)[i];
    case ONNX_INT16: return ((const int16_t *)raw)[i];
    case ONNX_UINT16: return ((const uint16_t *)raw)[i];
    case ONNX_INT32: return ((const int32_t *)raw)[i];
    case ONNX_UINT32: return ((const uint32_t *)raw)[i];
    case ONNX_INT64: return (double)((const int64_t *)raw)[i];
    case ONNX_UINT64: return (double)((const uint64_t *)raw)[i];
    default: return ((const uint8_t *)raw)[i];
    }
}

// Without its axes of size 1, if `squeezes`.
static ferrule_shape shape_of(const proto_tensor *tensor, bool adds_batch, bool squeezes) {
    ferrule_shape shape = {adds_batch, {1}};
    for (size_t axis = 0; axis < tensor->n_dims; axis++)
        if (!squeezes || tensor->dims[axis] != 1) shape.sizes[shape.rank++] = tensor->dims[axis];
    return shape;
}

static double *make_room(trial *run, int64_t count) {
    return run->values[run->value_count++] = calloc((size_t)count + 1, sizeof(double));
}

static bool is_bound_by(const binding *table, const proto_graph *graph, const char *name) {
    for (; table->op; table++)
        for (size_t i = 0; i < graph->n_node; i++)
            for (size_t j = 0; j < graph->node[i]->n_input; j++)
                if (table->inputs >> j & 1 && strcmp(graph->node[i]->op_type, table->op) == 0 &&
                    strcmp(graph->node[i]->input[j], name) == 0)
                    return true;
    return false;
}

// A message that follows another is merged with it.
static path_text bind_inputs(trial *run, bool binds_weights) {
    const proto_graph *graph = run->model->graph;
    proto_tensor *bound[MOST_ARRAYS];
    proto_graph more = FRL_PROTO__GRAPH__INIT;
    proto_model added = FRL_PROTO__MODEL__INIT;
    added.graph = &more;
    more.initializer = bound;
    for (size_t i = 0; i < graph->n_input; i++) {
        const char *name = graph->input[i]->name;
        run->is_bound[i] = is_bound_by(shapes, graph, name) ||
                           (binds_weights && is_bound_by(weights, graph, name));
        if (run->is_bound[i]) bound[more.n_initializer++] = run->inputs[i];
    }
    size_t size = frl_proto__model__get_packed_size(run->model);
    uint8_t *bytes = malloc(size + frl_proto__model__get_packed_size(&added));
    frl_proto__model__pack(run->model, bytes);
    size += frl_proto__model__pack(&added, bytes + size);
    path_text path = temporary_file("node.onnx", bytes, size);
    free(bytes);
    return path;
}

static void listen(void *user, ferrule_log_level level, const char *message) {
    (void)level;
    ((trial *)user)->needs_batch |= strstr(message, "give every array a new first axis") != NULL;
}

static ferrule_status feed(trial *run, ferrule_predictor *predictor) {
    const proto_graph *graph = run->model->graph;
    for (size_t i = 0; i < graph->n_input; i++) {
        if (run->is_bound[i]) continue;
        // The files say that bfloat16 is uint16, since NumPy has no such type.
        run->inputs[i]->data_type = graph->input[i]->type->tensor_type->elem_type;
        ferrule_shape shape = shape_of(run->inputs[i], run->needs_batch, false);
        double *values = make_room(run, frl_shape_count(&shape));
        for (int64_t j = 0; j < frl_shape_count(&shape); j++)
            values[j] = element_of(run->inputs[i], (size_t)j);
        ferrule_status status = ferrule_predictor_set_input(predictor, graph->input[i]->name,
                                                            FERRULE_FLOAT64, shape, values);
        if (status && !strstr(ferrule_last_error(), "has no input named")) return status;
    }
    return ferrule_predictor_run(predictor);
}

static void compare(trial *run, const ferrule_predictor *predictor, size_t index) {
    const proto_tensor *recorded = run->outputs[index];
    const char *name = run->model->graph->output[index]->name;
    ferrule_shape whole, shape = {0}, expected = shape_of(recorded, false, true);
    EXPECT_OK(ferrule_predictor_output_shape(&whole, predictor, name));
    for (int axis = 0; axis < whole.rank; axis++)
        if (whole.sizes[axis] != 1) shape.sizes[shape.rank++] = whole.sizes[axis];
    EXPECT(frl_shape_equal(&shape, &expected), "%s: '%s' has shape %s, not %s", run->folder, name,
           frl_shape_text(&shape).chars, frl_shape_text(&expected).chars);
    size_t count = (size_t)frl_shape_count(&shape);
    double *values = make_room(run, (int64_t)count);
    EXPECT_OK(ferrule_predictor_get_output(values, predictor, name, FERRULE_FLOAT64, count));
    for (size_t i = 0; i < count; i++) {
        double wanted = element_of(recorded, i);
        EXPECT(values[i] == wanted || (isnan(wanted) && isnan(values[i])) ||
                   fabs(values[i] - wanted) <= 1e-7 + 1e-3 * fabs(wanted),
               "%s: value %zu of '%s' is %.9g, not %.9g", run->folder, i, name, values[i], wanted);
    }
}

static void free_trial(trial *run) {
    for (size_t i = 0; i < MOST_ARRAYS; i++) {
        frl_proto__tensor__free_unpacked(run->inputs[i], NULL);
        frl_proto__tensor__free_unpacked(run->outputs[i], NULL);
    }
    for (size_t i = 0; i < run->value_count; i++) free(run->values[i]);
    frl_proto__model__free_unpacked(run->model, NULL);
}

// False if it is refused. Set FERRULE_SHOW_REFUSALS=1 to see why.
static bool passes(const char *folder, bool binds_weights) {
    trial run = {folder, read_message(&frl_proto__model__descriptor, folder, "", 0)};
    const proto_graph *graph = run.model->graph;
    for (size_t i = 0; i < graph->n_input; i++)
        run.inputs[i] = read_message(&frl_proto__tensor__descriptor, folder, "input", i);
    for (size_t i = 0; i < graph->n_output; i++)
        run.outputs[i] = read_message(&frl_proto__tensor__descriptor, folder, "output", i);
    ferrule_context *context = NULL;
    ferrule_model *model = NULL;
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_context_new(&context, NULL));
    ferrule_context_set_log(context, listen, &run);
    ferrule_status status =
        ferrule_model_open(&model, context, bind_inputs(&run, binds_weights).chars, NULL);
    EXPECT(!status || strstr(ferrule_last_error(), "not supported"), "%s: %s", folder,
           ferrule_last_error());
    if (!status) EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    if (!status) status = feed(&run, predictor);
    if (status && getenv("FERRULE_SHOW_REFUSALS"))
        print_message("%s: %s\n", strrchr(folder, '/') + 1, ferrule_last_error());
    for (size_t i = 0; i < graph->n_output && !status; i++) compare(&run, predictor, i);
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    ferrule_context_free(context);
    free_trial(&run);
    return !status;
}

static size_t count_passes(bool binds_weights) {
    glob_t found;
    if (glob(CASES, 0, NULL, &found) != 0) {
        print_message("skipped, because libonnx-testdata is not installed\n");
        skip();
    }
    size_t count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) count += passes(found.gl_pathv[i], binds_weights);
    print_message("%zu of %zu pass, and the rest are refused\n", count, found.gl_pathc);
    globfree(&found);
    return count;
}

TEST(most_pass_and_none_is_wrong) {
    assert_true(count_passes(false) >= 690);
}

TEST(more_pass_with_their_weights_as_initializers) {
    assert_true(count_passes(true) >= 720);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

TEST(the_manual_lists_every_operator) {
    const char *names[256];
    size_t count = 0;
    for (const onnx_operator *const *table = frl_onnx_operator_tables; *table; table++)
        for (const onnx_operator *row = *table; row->name && count < COUNT(names); row++)
            names[count++] = row->name;
    qsort(names, count, sizeof *names, compare_names);
    frl_text page = {0}, list = {0};
    frl_text_format(&list, "There are %zu: ", count);
    for (size_t i = 0; i < count; i++)
        frl_text_format(&list, "%s%s", names[i], i + 1 < count ? ", " : ".");
    EXPECT_OK(frl_file_read(&page, SOURCE_FOLDER "/docs/onnx.md"));
    for (char *at = page.chars; (at = strchr(at, '\n'));) *at = ' ';
    if (!strstr(page.chars, list.chars)) printf("%s\n", list.chars);
    EXPECT(strstr(page.chars, list.chars), "docs/onnx.md needs the list above");
    frl_text_free(&page);
    frl_text_free(&list);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(most_pass_and_none_is_wrong),
        cmocka_unit_test(more_pass_with_their_weights_as_initializers),
        cmocka_unit_test(the_manual_lists_every_operator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
