// Wen et al., "A Discriminative Feature Learning Approach for Deep Face Recognition", 2016.
#include "layer/mask.h"
#include "layer/output.h"
#include "op/math.h"
#include "op/ranks.h"

typedef struct {
    frl_head head;
    frl_linear_config linear;
    double alpha, lambda;
    bool divide_by_batch;
    frl_weighing weighing;
} center_loss_config;

static const frl_field fields[] = {
    {FRL_NAMED_FIELD("units", center_loss_config, head.units), FRL_POSITIVE, FRL_AUTO,
     "The number of classes; `auto` takes it from the data."},
    {FRL_FIELD(center_loss_config, alpha), FRL_REAL(0, 1), "0.05",
     "How fast each centre moves towards the inputs of its class."},
    {FRL_FIELD(center_loss_config, lambda), FRL_REAL(0, 1e30), "0.0002",
     "The weight of half the squared distance from the input to its class's centre."},
    {FRL_FIELD(center_loss_config, divide_by_batch), FRL_BOOLEAN, "false",
     "Whether a centre's step is also divided by the number of examples, as in DL4J."},
    FRL_WEIGHT_FIELDS(center_loss_config),
    FRL_WEIGHING_FIELDS(center_loss_config, weighing, "mean"),
    {0},
};

// Each by alpha * (the sum of its class's offsets) / (1 + their number).
static void move_centers(frl_site *site, const center_loss_config *config, frl_value centers,
                         frl_value classes, frl_value offsets) {
    frl_graph *graph = site->graph;
    classes = frl_select(graph, classes, site->objective.counted, 0);
    frl_value counts =
        frl_reduce(graph, FRL_SUM, classes, 0, frl_shape_of(graph, classes).rank - 1);
    frl_value sums = frl_matmul(graph, FRL_PRODUCT_TRANSPOSED_A, classes, offsets);
    counts = frl_sum_ranks(graph, site->conduct->group, counts);
    sums = frl_sum_ranks(graph, site->conduct->group, sums);
    frl_value steps = frl_binary(graph, FRL_DIVIDE, sums,
                                 frl_insert_axis(graph, frl_affine(graph, counts, 1, 1), 1));
    if (config->divide_by_batch) {
        frl_value ones = frl_constant(site, offsets, FERRULE_SHAPE(0, 1), 1);
        frl_value examples = frl_reduce(graph, FRL_SUM, ones, 0, 1);
        steps = frl_binary(graph, FRL_DIVIDE, steps,
                           frl_sum_ranks(graph, site->conduct->group, examples));
    }
    frl_apply(graph, &frl_op_track, FRL_OPERANDS(centers, frl_add(graph, centers, steps), offsets),
              &(frl_track_attributes){1 - config->alpha});
}

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    const center_loss_config *center = config;
    frl_graph *graph = site->graph;
    frl_value x = inputs[0];
    if (center->head.units == 1)
        return frl_graph_fail(graph, FERRULE_E_SHAPE,
                              "a softmax over one unit is always 1; give a unit for each class");
    frl_value logits = frl_dense(site, &center->linear, center->head.units, x);
    frl_value centers = frl_statistic(
        site, "centers", FERRULE_SHAPE(center->head.units, frl_channels(site, x)), FRL_ZEROS);
    frl_value prediction = frl_activate(graph, FRL_SOFTMAX, logits);
    frl_value target = frl_head_target(site, FRL_TARGET_CLASSES, frl_shape_of(graph, prediction));
    if (!target) return prediction;
    int rank = frl_shape_of(graph, x).rank;
    frl_value classes = frl_head_distribution(site, logits);
    frl_value offsets = frl_subtract(graph, x, frl_matmul(graph, FRL_PRODUCT, classes, centers));
    frl_value distances =
        frl_reduce(graph, FRL_SUM, frl_multiply(graph, offsets, offsets), rank - 1, rank);
    // A class that the model does not know has no centre.
    distances =
        frl_binary(graph, FRL_KEEP, distances, frl_reduce(graph, FRL_SUM, classes, rank - 1, rank));
    frl_value losses = frl_cross_entropy(graph, logits, target);
    losses = frl_add(graph, losses, frl_affine(graph, distances, center->lambda / 2, 0));
    frl_head_finish(site, &center->weighing, prediction, losses);
    if (site->training && !site->is_check) move_centers(site, center, centers, classes, offsets);
    return prediction;
}

const frl_layer_type frl_layer_center_loss_output = {
    .name = "center_loss_output",
    .summary = "A softmax `output` whose loss also draws its input towards its class's row of "
               "`centers`. Those follow the inputs, and no optimizer changes them.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(center_loss_config),
    .fields = fields,
    .build = build,
    .head = FRL_HEAD_WITH_UNITS,
};
