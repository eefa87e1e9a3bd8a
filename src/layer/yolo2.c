// Redmon and Farhadi, "YOLO9000: Better, Faster, Stronger", 2017.
#include "base/list.h"
#include "layer/mask.h"
#include "layer/output.h"
#include "op/math.h"

#include <math.h>

typedef struct {
    frl_head head;
    FRL_LIST_OF(64) priors;
    double lambda_coord, lambda_no_object;
    frl_weighing weighing;
} yolo2_config;

static const frl_field fields[] = {
    {FRL_FIELD(yolo2_config, priors), FRL_REALS(1e-6, 1e6), NULL,
     "A [width, height] for each box of a cell, in cells."},
    {FRL_FIELD(yolo2_config, lambda_coord), FRL_REAL(0, 1e30), "5",
     "The weight of errors in a box's centre and size."},
    {FRL_FIELD(yolo2_config, lambda_no_object), FRL_REAL(0, 1e30), "0.5",
     "The weight of confidence in a box that answers for no object."},
    FRL_WEIGHING_FIELDS(yolo2_config, weighing, "sum_positions"),
    {0},
};

// Values here are [batch, rows, columns, boxes, numbers]. A target has one box.
enum { BOXES = 3, NUMBERS, RANK };

typedef struct {
    frl_value center, size, confidence, classes; // The centre is measured from the cell's corner.
} boxes;

static boxes predict(frl_site *site, const yolo2_config *yolo, frl_value x, int64_t classes) {
    frl_graph *graph = site->graph;
    int64_t count = yolo->priors.count / 2;
    frl_constant_attributes priors = {yolo->priors.values, site->dtype, FERRULE_SHAPE(count, 2)};
    x = frl_split_axis(graph, x, BOXES, count, FERRULE_FREE);
    boxes out;
    out.center = frl_activate(graph, FRL_SIGMOID, frl_slice(graph, x, NUMBERS, 0, 2));
    out.size = frl_unary(graph, FRL_EXP, frl_slice(graph, x, NUMBERS, 2, 4));
    out.size =
        frl_multiply(graph, out.size, frl_apply(graph, &frl_op_constant, FRL_OPERANDS(x), &priors));
    out.confidence = frl_activate(graph, FRL_SIGMOID, frl_slice(graph, x, NUMBERS, 4, 5));
    out.classes = frl_activate(graph, FRL_SOFTMAX, frl_slice(graph, x, NUMBERS, 5, 5 + classes));
    return out;
}

static frl_value sum_numbers(frl_graph *graph, frl_value x) {
    return frl_reduce_keeping(graph, FRL_SUM, x, NUMBERS, RANK);
}

// Its confidence is whether the cell has an object.
static boxes read_target(frl_graph *graph, frl_value target, int64_t classes) {
    target = frl_insert_axis(graph, target, BOXES);
    frl_value low = frl_slice(graph, target, NUMBERS, 0, 2);
    frl_value high = frl_slice(graph, target, NUMBERS, 2, 4);
    frl_value center = frl_affine(graph, frl_add(graph, low, high), 0.5, 0);
    boxes out;
    out.center = frl_subtract(graph, center, frl_unary(graph, FRL_FLOOR, center));
    out.size = frl_clip(graph, frl_subtract(graph, high, low), 0, INFINITY);
    out.classes = frl_slice(graph, target, NUMBERS, 4, 4 + classes);
    frl_value total = sum_numbers(graph, out.classes);
    out.confidence = frl_greater(graph, total, frl_fill(graph, total, 0));
    return out;
}

static frl_value area(frl_graph *graph, frl_value size) {
    frl_value width = frl_slice(graph, size, NUMBERS, 0, 1);
    return frl_multiply(graph, width, frl_slice(graph, size, NUMBERS, 1, 2));
}

// The far edges that the boxes share, or the near ones.
static frl_value shared_edges(frl_graph *graph, const boxes *a, const boxes *b, bool far) {
    double reach = far ? 0.5 : -0.5;
    frl_value first = frl_add(graph, a->center, frl_affine(graph, a->size, reach, 0));
    frl_value second = frl_add(graph, b->center, frl_affine(graph, b->size, reach, 0));
    return frl_binary(graph, far ? FRL_SMALLER : FRL_LARGER, first, second);
}

static frl_value intersection_over_union(frl_graph *graph, const boxes *a, const boxes *b) {
    frl_value sides = shared_edges(graph, a, b, true);
    sides = frl_subtract(graph, sides, shared_edges(graph, a, b, false));
    frl_value shared = area(graph, frl_clip(graph, sides, 0, INFINITY));
    frl_value both = area(graph, a->size);
    both = frl_add(graph, both, area(graph, b->size));
    return frl_binary(graph, FRL_RATIO, shared, frl_subtract(graph, both, shared));
}

// 1 for the first of a cell's highest values, and else 0: the slope of their maximum.
static frl_value mark_best(frl_graph *graph, frl_value x) {
    x = frl_stop_gradient(graph, x);
    frl_value best = frl_reduce(graph, FRL_MAXIMUM, x, BOXES, RANK);
    return frl_apply(graph, &frl_op_maximum_gradient,
                     FRL_OPERANDS(x, frl_fill(graph, best, 1), best),
                     &(frl_reduce_attributes){FRL_MAXIMUM, BOXES, RANK});
}

static frl_value squared_distance(frl_graph *graph, frl_value a, frl_value b) {
    frl_value error = frl_subtract(graph, a, b);
    return sum_numbers(graph, frl_multiply(graph, error, error));
}

// One for each cell.
static frl_value find_losses(frl_graph *graph, const yolo2_config *yolo, const boxes *guess,
                             const boxes *truth) {
    frl_value overlap = intersection_over_union(graph, guess, truth);
    frl_value answers = frl_multiply(graph, mark_best(graph, overlap), truth->confidence);
    frl_value root = frl_power(graph, guess->size, 0.5);
    frl_value cost = squared_distance(graph, root, frl_power(graph, truth->size, 0.5));
    cost = frl_add(graph, cost, squared_distance(graph, guess->center, truth->center));
    cost = frl_affine(graph, cost, yolo->lambda_coord, 0);
    cost = frl_add(graph, cost, squared_distance(graph, guess->confidence, overlap));
    cost = frl_add(graph, cost, squared_distance(graph, guess->classes, truth->classes));
    frl_value idle =
        frl_affine(graph, frl_power(graph, guess->confidence, 2), yolo->lambda_no_object, 0);
    return frl_reduce(graph, FRL_SUM, frl_where(graph, answers, cost, idle), BOXES, RANK);
}

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    const yolo2_config *yolo = config;
    frl_graph *graph = site->graph;
    ferrule_shape shape = frl_shape_of(graph, inputs[0]);
    int64_t count = yolo->priors.count / 2, channels = frl_channels(site, inputs[0]);
    if (count == 0 || yolo->priors.count % 2)
        return frl_graph_fail(graph, FERRULE_E_OPTION,
                              "'priors' needs a width and a height for each box");
    if (shape.rank != 4 || channels % count || channels / count < 6)
        return frl_graph_fail(graph, FERRULE_E_SHAPE,
                              "needs [batch, rows, columns, %lld * (5 + classes)], but got %s",
                              (long long)count, frl_shape_text(&shape).chars);
    int64_t classes = channels / count - 5;
    // The exponential of what padding holds may not be finite.
    boxes guess = predict(site, yolo, frl_select(graph, inputs[0], site->mask, 0), classes);
    frl_value parts[] = {guess.center, guess.size, guess.confidence, guess.classes};
    frl_value prediction = frl_merge_axes(graph, frl_concat(graph, parts, 4, NUMBERS), BOXES);
    shape.sizes[3] = 4 + classes;
    frl_value target = frl_head_target(site, FRL_TARGET_OTHER, shape);
    if (!target) return prediction;
    boxes truth = read_target(graph, target, classes);
    frl_head_finish(site, &yolo->weighing, prediction, find_losses(graph, yolo, &guess, &truth));
    return prediction;
}

const frl_layer_type frl_layer_yolo2_output = {
    .name = "yolo2_output",
    .summary = "Detects objects on a grid. Each cell gives, for each prior, a box's centre, size, "
               "confidence and class probabilities; its target is an object's corners and class.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(yolo2_config),
    .fields = fields,
    .build = build,
    .head = FRL_HEAD,
};
