// Small cases from the test suites of Deeplearning4j and PaddlePaddle, whose answers are exact, and
// the orders in which layers that change the batch leave it.
#include "support/models.h"

#include "base/number.h"
#include "model/model.h"
#include "op/arrange.h"
#include "op/math.h"
#include "plan/reverse.h"

enum { MOST = 32 };

// Every input holds `x`, a hundred more than the one before. Weights are 1, and biases 0.
typedef struct {
    const char *name, *inputs, *layer;
    int64_t batch;
    double x[MOST], y[MOST];
    double dy[MOST], dx[MOST]; // Not checked if dy starts with 0. dx is that of the last input.
} vector_case;

// clang-format off
#define ROW(by, a, b, c) (by) * (a), (by) * (b), (by) * (c), (by) * (b), (by) * (a)
#define OUTER(a, b, c) ROW(a, a, b, c), ROW(b, a, b, c), ROW(c, a, b, c), ROW(b, a, b, c), ROW(a, a, b, c)
#define SPREAD(options) "'type': 'conv_transpose2d', 'filters': 1, 'initializer': 'ones', " options

static const vector_case cases[] = {
    {"max pooling, with ties", "'x': [4, 4, 1]", "'type': 'max_pool2d'", 2,
     {1, 1, 3, 7, 5, 1, 3, 3, 2, 2, 8, 4, 2, 6, 4, 4, 3, 3, 6, 7, 4, 4, 6, 7, 5, 5, 9, 8, 4, 4, 9, 8},
     {5, 7, 6, 8, 4, 7, 5, 9}, {1, 1, 1, 1, 1, 1, 1, 1},
     {0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0, 0}},
    {"upsampling", "'x': [4, 1]", "'type': 'upsample1d'", 1, {1, 2, 3, 4}, {1, 1, 2, 2, 3, 3, 4, 4},
     {1, 3, 2, 6, 7, 2, 5, 5}, {4, 8, 9, 10}},
    {"repeating", "'x': [3]", "'type': 'repeat_vector', 'count': 4", 1, {1, 2, 3},
     {1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3}, {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, {4, 4, 4}},
    {"stacking", "'a': [2], 'b': [2], 'c': [2]", "'type': 'stack', 'inputs': ['a', 'b', 'c']", 5,
     {1, 2, 3, 4, 5, 6, 7, 8, 9, 10},
     {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110,
      201, 202, 203, 204, 205, 206, 207, 208, 209, 210},
     {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20,
      21, 22, 23, 24, 25, 26, 27, 28, 29, 30}, {21, 22, 23, 24, 25, 26, 27, 28, 29, 30}},
    {"one cell spread", "'x': [1, 1, 1]", SPREAD("'kernel': 5"), 1, {1}, {OUTER(1, 1, 1)}},
    {"overlapping windows", "'x': [2, 2, 1]", SPREAD("'kernel': 4"), 1, {1, 1, 1, 1},
     {OUTER(1, 2, 2)}},
    {"stride and padding", "'x': [2, 2, 1]", SPREAD("'kernel': 5, 'stride': 2, 'padding': 1"), 1,
     {1, 1, 1, 1}, {OUTER(1, 2, 2)}},
    {"stride", "'x': [2, 2, 1]", SPREAD("'kernel': 3, 'stride': 2"), 1, {1, 1, 1, 1},
     {OUTER(1, 1, 2)}},
    {"space to batch", "'x': [2, 2, 1]", "'type': 'space_to_batch'", 2, {1, 2, 3, 4, 5, 6, 7, 8},
     {1, 5, 2, 6, 3, 7, 4, 8}},
    {"unstacking", "'x': [2]", "'type': 'unstack', 'part': 1, 'count': 3", 3, {1, 2, 3, 4, 5, 6},
     {3, 4}, {7, 8}, {0, 0, 7, 8, 0, 0}},
    {"resizing rows", "'x': [3]", "'type': 'resize_rows', 'size': 2", 2, {1, 2, 3, 4, 5, 6},
     {1, 2, 3, 4, 5, 6}},
};
// clang-format on

static void expect_values(const char *what, const frl_tensor *tensor, const double *expected) {
    int64_t count = frl_tensor_count(tensor);
    assert_in_range(count, 1, MOST);
    for (int64_t i = 0; i < MOST; i++)
        EXPECT_NEAR(what, i < count ? frl_get(tensor, i) : 0, expected[i], 0);
}

static void gives_the_exact_answer(void **state) {
    const vector_case *row = *state;
    char text[512];
    frl_format(text, sizeof text, "{'inputs': {%s}, 'layers': [{%s}]}", row->inputs, row->layer);
    ferrule_model *model = model_of(NULL, text);
    frl_network network;
    EXPECT_OK(frl_network_build(&network, &model->description, &model->parameters,
                                &(frl_build_options){0}));
    frl_graph *graph = &network.graph;
    frl_value x = network.terminals[network.input_count - 1].value,
              y = network.terminals[network.input_count].value, dx;
    ferrule_shape shape = frl_shape_of(graph, y);
    frl_value dy =
        frl_apply(graph, &frl_op_constant, FRL_OPERANDS(y),
                  &(frl_constant_attributes){row->dy, FERRULE_FLOAT32, FERRULE_SHAPE(MOST)});
    int64_t count = 0;
    while (count < MOST && row->y[count] != 0) count++;
    dy = frl_reshape_like(graph, frl_slice(graph, dy, 0, 0, count), y);
    EXPECT_OK(frl_differentiate(
        &dx, graph, frl_reduce(graph, FRL_SUM, frl_multiply(graph, y, dy), 0, shape.rank), &x, 1));
    frl_keep(graph, dx);
    EXPECT_OK(frl_network_plan_outputs(&network));
    for (int64_t i = 0; i < network.input_count; i++)
        frl_network_set_shape(&network, i,
                              frl_shape_batched(row->batch, &model->ports.items[i].shape));
    void *regions[FRL_MAX_REGIONS] = {0};
    frl_model_regions(regions, model, model->weights->values);
    EXPECT_OK(frl_network_bind(&network, regions));
    for (int64_t i = 0; i < network.input_count; i++) {
        const frl_tensor *input = frl_plan_tensor(&network.plan, network.terminals[i].value);
        for (int64_t j = 0; j < frl_tensor_count(input); j++)
            frl_set(input, j, row->x[j] + 100 * (double)i);
    }
    frl_plan_run(&network.plan, 0, network.plan.step_count);
    expect_values("y", frl_plan_tensor(&network.plan, y), row->y);
    if (row->dy[0] != 0) expect_values("dx", frl_plan_tensor(&network.plan, dx), row->dx);
    frl_network_free(&network);
    ferrule_model_free(model);
}

int main(void) {
    return run_rows(gives_the_exact_answer, cases, COUNT(cases), sizeof *cases);
}
