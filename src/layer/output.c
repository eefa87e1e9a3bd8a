#include "layer/output.h"

#include "layer/mask.h"

typedef struct {
    frl_head head;
    frl_linear_config linear; // Its activation stays the identity: the loss needs the logits.
} output_config;

const frl_choice frl_losses[] = {
    {FRL_AUTO, FRL_LOSS_AUTO},
    {"cross_entropy", FRL_CROSS_ENTROPY},
    {"binary_cross_entropy", FRL_BINARY_CROSS_ENTROPY},
    {"squared_error", FRL_SQUARED_ERROR},
    {"mean_squared_error", FRL_SQUARED_ERROR},
    {"mse", FRL_SQUARED_ERROR},
    {0},
};

// clang-format off
#define HEAD_FIELDS \
    {FRL_NAMED_FIELD("activation", output_config, head.activation), \
     FRL_CHOICE(frl_activations_or_auto), FRL_AUTO, \
     "`auto` suits the loss: softmax, sigmoid or identity. With identity, a cross-entropy " \
     "predicts logits."}, \
    {FRL_NAMED_FIELD("loss", output_config, head.loss), FRL_CHOICE(frl_losses), FRL_AUTO, \
     "`auto` follows a softmax or a sigmoid, and otherwise the data. `cross_entropy` after a " \
     "sigmoid is the binary one."}
// clang-format on

static const frl_field output_fields[] = {
    {FRL_NAMED_FIELD("units", output_config, head.units), FRL_POSITIVE, FRL_AUTO,
     "Width of the output; `auto` takes it from the data."},
    HEAD_FIELDS,
    FRL_WEIGHT_FIELDS(output_config),
    {0},
};

static const frl_field loss_fields[] = {HEAD_FIELDS, {0}};

// If `*x` comes straight from a softmax or a sigmoid, steps back to the logits and says which.
static frl_activation undo_squashing(const frl_graph *graph, frl_value *x) {
    const frl_node *node = frl_producer(graph, *x);
    bool softmax = node && node->op == &frl_op_softmax;
    bool sigmoid = node && node->op == &frl_op_activate &&
                   *(const frl_activation *)node->attributes == FRL_SIGMOID;
    if (!softmax && !sigmoid) return FRL_IDENTITY;
    *x = node->inputs[0];
    return softmax ? FRL_SOFTMAX : FRL_SIGMOID;
}

static frl_activation natural_activation(frl_loss loss) {
    return loss == FRL_CROSS_ENTROPY          ? FRL_SOFTMAX
           : loss == FRL_BINARY_CROSS_ENTROPY ? FRL_SIGMOID
                                              : FRL_IDENTITY;
}

static frl_loss settle_loss(frl_loss loss, frl_activation activation) {
    if (loss == FRL_SQUARED_ERROR) return loss;
    if (activation == FRL_SIGMOID) return FRL_BINARY_CROSS_ENTROPY;
    if (loss != FRL_LOSS_AUTO) return loss;
    return activation == FRL_SOFTMAX ? FRL_CROSS_ENTROPY : FRL_SQUARED_ERROR;
}

// Cross-entropies work from the logits, so they stay finite where probabilities round to 0 or 1.
static frl_value find_losses(frl_site *site, frl_value logits, frl_value prediction, bool singly) {
    frl_graph *graph = site->graph;
    frl_objective *objective = &site->objective;
    ferrule_shape shape = frl_shape_of(graph, prediction);
    bool takes_classes = objective->loss == FRL_CROSS_ENTROPY && !site->target_is_distribution;
    shape.rank -= takes_classes;
    objective->target = frl_fed(graph, takes_classes ? FERRULE_INT32 : site->dtype, shape);
    if (objective->loss == FRL_CROSS_ENTROPY)
        return frl_cross_entropy(graph, logits, objective->target);
    frl_value terms = FRL_NONE;
    if (objective->loss == FRL_BINARY_CROSS_ENTROPY) {
        terms = frl_binary(graph, FRL_SIGMOID_CROSS_ENTROPY, logits, objective->target);
    } else {
        frl_value error = frl_binary(graph, FRL_SUBTRACT, prediction, objective->target);
        terms = frl_binary(graph, FRL_MULTIPLY, error, error);
    }
    return singly ? terms : frl_reduce(graph, FRL_MEAN, terms, shape.rank - 1, shape.rank);
}

// A loss counts where both the prediction and its target are real.
static void add_losses(frl_site *site, frl_value logits, frl_value prediction) {
    frl_graph *graph = site->graph;
    frl_objective *objective = &site->objective;
    ferrule_shape masked = frl_shape_of(graph, prediction);
    bool singly = site->target_mask_rank == masked.rank;
    if (singly && objective->loss == FRL_CROSS_ENTROPY) {
        frl_graph_fail(graph, FERRULE_E_SHAPE,
                       "a cross-entropy cannot mask single classes; mask examples or steps");
        return;
    }
    objective->losses = find_losses(site, logits, prediction, singly);
    masked.rank = site->target_mask_rank;
    if (masked.rank) objective->target_mask = frl_fed(graph, site->dtype, masked);
    int rank = frl_shape_of(graph, objective->losses).rank;
    frl_value mask = frl_mask_both(site, site->mask, objective->target_mask, prediction);
    if (mask) objective->counted = frl_mask_widen(site, mask, prediction, rank);
    objective->mean =
        frl_reduce_real(site, FRL_MEAN, objective->losses, objective->counted, 0, rank);
}

// Whether a softmax or a sigmoid lies behind ops that only move or drop its values.
static bool hides_squashing(const frl_graph *graph, frl_value x) {
    for (const frl_node *node; (node = frl_producer(graph, x)); x = node->inputs[0])
        if (!node->op->is_view && node->op != &frl_op_dropout && node->op != &frl_op_select &&
            node->op != &frl_op_take_steps)
            break;
    return undo_squashing(graph, &x) != FRL_IDENTITY;
}

static frl_value finish(frl_site *site, const frl_head *head, frl_value x) {
    frl_graph *graph = site->graph;
    frl_value logits = x;
    bool open = head->activation == FRL_ACTIVATION_AUTO;
    frl_activation activation = open ? FRL_IDENTITY : (frl_activation)head->activation;
    if (activation == FRL_IDENTITY) activation = undo_squashing(graph, &logits);
    if (open && activation == FRL_IDENTITY) activation = natural_activation(head->loss);
    frl_loss loss = settle_loss(head->loss, activation);
    if (loss != FRL_SQUARED_ERROR && activation != FRL_IDENTITY &&
        activation != natural_activation(loss))
        return frl_graph_fail(graph, FERRULE_E_OPTION,
                              "the loss %s needs the activation %s or identity, not %s",
                              frl_choice_name(frl_losses, (int)loss),
                              frl_choice_name(frl_activations, (int)natural_activation(loss)),
                              frl_choice_name(frl_activations, (int)activation));
    if (open && loss != FRL_SQUARED_ERROR && logits == x && hides_squashing(graph, x))
        return frl_graph_fail(graph, FERRULE_E_OPTION,
                              "its input has been through a softmax or a sigmoid already, and this "
                              "loss needs the logits; remove that activation");
    if (frl_channels(site, x) == 1 && (loss == FRL_CROSS_ENTROPY || activation == FRL_SOFTMAX))
        return frl_graph_fail(graph, FERRULE_E_SHAPE,
                              "a softmax over one unit is always 1; give a unit for each class, or "
                              "use binary_cross_entropy");
    frl_value prediction = logits == x ? frl_activate(graph, activation, x) : x;
    site->objective = (frl_objective){
        .loss = loss,
        .is_provisional = head->loss == FRL_LOSS_AUTO && loss == FRL_SQUARED_ERROR,
        .gives_logits = loss != FRL_SQUARED_ERROR && activation == FRL_IDENTITY,
    };
    if (site->wants_loss && !graph->status) add_losses(site, logits, prediction);
    return prediction;
}

static frl_value build_output(frl_site *site, const void *config, const frl_value *inputs) {
    const output_config *output = config;
    return finish(site, &output->head,
                  frl_dense(site, &output->linear, output->head.units, inputs[0]));
}

static frl_value build_loss(frl_site *site, const void *config, const frl_value *inputs) {
    return finish(site, config, inputs[0]);
}

const frl_layer_type frl_layer_output = {
    .name = "output",
    .summary = "A dense layer with a loss. The loss is a mean over outputs, positions and "
               "examples, masked ones aside; a cross-entropy sums over its classes.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(output_config),
    .fields = output_fields,
    .build = build_output,
    .head = FRL_HEAD_WITH_UNITS,
};

const frl_layer_type frl_layer_loss = {
    .name = "loss",
    .summary = "A loss on its input, with no weights of its own.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(output_config),
    .fields = loss_fields,
    .build = build_loss,
    .head = FRL_HEAD,
};
