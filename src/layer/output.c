#include "layer/output.h"

#include "base/list.h"
#include "layer/losses.h"
#include "layer/mask.h"
#include "op/math.h"

typedef struct {
    frl_head head;
    frl_linear_config linear; // Its activation stays the identity: the loss needs the logits.
    frl_weighing weighing;
    frl_loss_options options;
    bool sum_outputs, predict_padding;
    FRL_LIST_OF(128) weights;
} output_config;

// clang-format off
#define HEAD_FIELDS \
    {FRL_NAMED_FIELD("activation", output_config, head.activation), \
     FRL_CHOICE(frl_activations_or_auto), FRL_AUTO, \
     "`auto` suits the loss: softmax, sigmoid, softplus or identity. With identity, a " \
     "cross-entropy predicts logits."}, \
    {FRL_NAMED_FIELD("loss", output_config, head.loss), FRL_CHOICE(frl_losses), FRL_AUTO, \
     "`auto` follows a softmax or a sigmoid, and otherwise the data. `cross_entropy` after a " \
     "sigmoid is the binary one."}
#define TUNING_FIELDS \
    {FRL_FIELD(output_config, weights), FRL_REALS(0, 1e30), FRL_AUTO, \
     "Multiplies the term of each output, or class."}, \
    {FRL_FIELD(output_config, sum_outputs), FRL_BOOLEAN, "false", \
     "Whether a loss that is a mean over the outputs is their sum instead."}, \
    FRL_WEIGHING_FIELDS(output_config, weighing, "mean"), \
    {FRL_FIELD(output_config, predict_padding), FRL_BOOLEAN, "false", \
     "Whether the prediction has values in its padding, as in Keras. The loss never counts them."}, \
    {FRL_NAMED_FIELD("delta", output_config, options.delta), FRL_REAL(1e-30, 1e30), "1", \
     "The error at which `huber` turns from squared to linear."}, \
    {FRL_NAMED_FIELD("beta", output_config, options.beta), FRL_REAL(0, 1e6), "1", \
     "How many times more than precision `f_measure` values recall."}, \
    {FRL_NAMED_FIELD("components", output_config, options.components), FRL_POSITIVE, "1", \
     "The Gaussians of `mixture_density`."}
// clang-format on

static const frl_field output_fields[] = {
    {FRL_NAMED_FIELD("units", output_config, head.units), FRL_POSITIVE, FRL_AUTO,
     "Width of the output, or of a mixture's target; `auto` takes it from the data."},
    HEAD_FIELDS,
    FRL_WEIGHT_FIELDS(output_config),
    TUNING_FIELDS,
    {0},
};

static const frl_field loss_fields[] = {HEAD_FIELDS, TUNING_FIELDS, {0}};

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

// Whether a softmax or a sigmoid lies behind ops that only move or drop its values.
static bool hides_squashing(const frl_graph *graph, frl_value x) {
    for (const frl_node *node; (node = frl_producer(graph, x)); x = node->inputs[0])
        if (!node->op->is_view && node->op != &frl_op_dropout && node->op != &frl_op_select &&
            node->op != &frl_op_take_steps)
            break;
    return undo_squashing(graph, &x) != FRL_IDENTITY;
}

static bool needs_logits(frl_loss loss) {
    return loss == FRL_CROSS_ENTROPY || loss == FRL_BINARY_CROSS_ENTROPY;
}

static frl_loss settle_loss(frl_loss loss, frl_activation activation) {
    if (loss != FRL_LOSS_AUTO && !needs_logits(loss)) return loss;
    if (activation == FRL_SIGMOID) return FRL_BINARY_CROSS_ENTROPY;
    if (loss != FRL_LOSS_AUTO) return loss;
    return activation == FRL_SOFTMAX ? FRL_CROSS_ENTROPY : FRL_SQUARED_ERROR;
}

static frl_loss_rule rule_of(frl_loss loss, int64_t channels) {
    frl_loss_rule rule = frl_loss_rules[loss];
    if (loss == FRL_F_MEASURE && channels == 1) {
        rule.target = FRL_TARGET_BINARY;
        rule.activation = FRL_SIGMOID;
    }
    return rule;
}

// Whether the options and the data suit the loss.
static bool check_loss(frl_site *site, const output_config *config, int64_t channels) {
    frl_graph *graph = site->graph;
    frl_loss loss = site->objective.loss;
    const char *name = frl_choice_name(frl_losses, (int)loss);
    int64_t components = config->options.components;
    if (config->weights.count && frl_loss_rules[loss].terms == FRL_WHOLE_ROWS)
        frl_graph_fail(graph, FERRULE_E_OPTION,
                       "the loss %s has no term for each output; remove 'weights'", name);
    // Until there is data, the number of units may be a stand-in.
    if (config->weights.count && config->weights.count != channels && site->wants_loss)
        frl_graph_fail(graph, FERRULE_E_OPTION,
                       "'weights' has %lld numbers; give one for each of the %lld outputs",
                       (long long)config->weights.count, (long long)channels);
    if (loss == FRL_F_MEASURE && channels > 2)
        frl_graph_fail(graph, FERRULE_E_SHAPE, "the loss %s needs 1 or 2 outputs, not %lld", name,
                       (long long)channels);
    if (loss == FRL_F_MEASURE &&
        (site->sample_weight_rank || config->weighing.reduction != FRL_MEAN_OF_POSITIONS))
        frl_graph_fail(graph, FERRULE_E_OPTION,
                       "the loss %s is of a whole batch; remove the sample weights or 'reduction'",
                       name);
    if (loss == FRL_MIXTURE_DENSITY && (channels % components || channels / components < 3))
        frl_graph_fail(graph, FERRULE_E_SHAPE,
                       "a mixture needs 'components' * (2 + the target's width) channels, but "
                       "there are %lld for %lld components",
                       (long long)channels, (long long)components);
    return !graph->status;
}

// That of each row's class, or of each answer of yes or no.
static frl_value weigh_classes(frl_site *site, frl_value target, int64_t classes) {
    frl_graph *graph = site->graph;
    const frl_conduct *conduct = site->conduct;
    if (conduct->class_count != classes)
        return frl_graph_fail(graph, FERRULE_E_OPTION,
                              "'class_weights' has %lld numbers; give one for each of the %lld "
                              "classes",
                              (long long)conduct->class_count, (long long)classes);
    frl_constant_attributes all = {conduct->class_weights, site->dtype, FERRULE_SHAPE(classes)};
    frl_value weights = frl_apply(graph, &frl_op_constant, FRL_OPERANDS(target), &all);
    int rank = frl_shape_of(graph, target).rank;
    if (site->objective.kind == FRL_TARGET_CLASSES)
        return frl_reduce(graph, FRL_SUM, frl_multiply(graph, target, weights), rank - 1, rank);
    frl_value yes = frl_clip(graph, target, 0, 1);
    return frl_add(
        graph, frl_multiply(graph, yes, frl_slice(graph, weights, 0, 1, 2)),
        frl_multiply(graph, frl_affine(graph, yes, -1, 1), frl_slice(graph, weights, 0, 0, 1)));
}

// One for each row, or for each value if those are masked singly. `answer_weights` may be none.
static frl_value find_losses(const output_config *config, frl_loss_operands in,
                             frl_value answer_weights) {
    frl_site *site = in.site;
    frl_graph *graph = in.graph;
    frl_loss loss = site->objective.loss;
    const frl_loss_rule *rule = &frl_loss_rules[loss];
    int rank = frl_shape_of(graph, in.prediction).rank;
    int64_t channels = frl_channels(site, in.prediction);
    bool has_classes = site->objective.kind == FRL_TARGET_CLASSES;
    if (loss == FRL_CROSS_ENTROPY && !config->weights.count)
        return frl_cross_entropy(graph, in.logits, in.target);
    if (has_classes && !frl_dtype_is_real(frl_dtype_of(graph, in.target)))
        in.target = frl_head_distribution(site, in.prediction);
    if (!needs_logits(loss) && loss != FRL_SQUARED_ERROR) {
        // Padding may be where a formula is not finite, and 0 times that would spoil the gradient.
        in.mask = frl_head_mask(site, in.prediction);
        in.prediction = frl_select(graph, in.prediction, in.mask, 1);
    }
    frl_value terms = graph->status ? FRL_NONE : rule->formula(&in);
    if (rule->terms == FRL_WHOLE_ROWS) return terms;
    if (answer_weights) terms = frl_multiply(graph, terms, answer_weights);
    if (config->weights.count) {
        frl_constant_attributes weights = {config->weights.values, site->dtype,
                                           FERRULE_SHAPE(channels)};
        terms = frl_multiply(graph, terms,
                             frl_apply(graph, &frl_op_constant, FRL_OPERANDS(terms), &weights));
    }
    bool sums = rule->terms == FRL_SUMMED || config->sum_outputs;
    if (has_classes || site->target_mask_rank < rank)
        return frl_reduce(graph, sums ? FRL_SUM : FRL_MEAN, terms, rank - 1, rank);
    // The reduction will take values for positions, which this makes up for.
    if (sums == (config->weighing.reduction == FRL_SUM_OF_POSITIONS)) return terms;
    return frl_affine(graph, terms, sums ? (double)channels : 1 / (double)channels, 0);
}

// The same, with the class weights and the label smoothing that training may ask for.
static frl_value find_training_losses(const output_config *config, frl_loss_operands in) {
    frl_site *site = in.site;
    const frl_conduct *conduct = site->conduct;
    bool has_classes = site->objective.kind == FRL_TARGET_CLASSES;
    int64_t classes = has_classes ? frl_channels(site, in.prediction) : 2;
    frl_loss loss = site->objective.loss;
    bool smooths = conduct->label_smoothing > 0 && needs_logits(loss);
    bool weighs = conduct->class_count && frl_loss_rules[loss].terms != FRL_WHOLE_ROWS;
    site->objective.is_smoothed = smooths;
    site->objective.weighs_classes = weighs;
    if (!weighs && !smooths) return find_losses(config, in, FRL_NONE);
    if (has_classes) in.target = frl_head_distribution(site, in.prediction);
    frl_value weights = weighs ? weigh_classes(site, in.target, classes) : FRL_NONE;
    if (smooths)
        in.target = frl_affine(in.graph, in.target, 1 - conduct->label_smoothing,
                               conduct->label_smoothing / (double)classes);
    frl_value losses = find_losses(config, in, has_classes ? FRL_NONE : weights);
    return has_classes && weights ? frl_multiply(in.graph, losses, weights) : losses;
}

static frl_value finish(frl_site *site, const output_config *config, frl_value x) {
    frl_graph *graph = site->graph;
    const frl_head *head = &config->head;
    frl_value logits = x;
    int64_t channels = frl_channels(site, x);
    bool open = head->activation == FRL_ACTIVATION_AUTO;
    frl_activation activation = open ? FRL_IDENTITY : (frl_activation)head->activation;
    if (activation == FRL_IDENTITY) activation = undo_squashing(graph, &logits);
    if (open && activation == FRL_IDENTITY) activation = rule_of(head->loss, channels).activation;
    frl_loss loss = settle_loss(head->loss, activation);
    frl_loss_rule rule = rule_of(loss, channels);
    bool keeps_logits =
        activation == FRL_IDENTITY || (activation == FRL_LOG_SOFTMAX && loss == FRL_CROSS_ENTROPY);
    if (needs_logits(loss) && !keeps_logits && activation != rule.activation)
        return frl_graph_fail(graph, FERRULE_E_OPTION,
                              "the loss %s needs the activation %s or identity, not %s",
                              frl_choice_name(frl_losses, (int)loss),
                              frl_choice_name(frl_activations, (int)rule.activation),
                              frl_choice_name(frl_activations, (int)activation));
    if (open && rule.activation != FRL_IDENTITY && logits == x && hides_squashing(graph, x))
        return frl_graph_fail(graph, FERRULE_E_OPTION,
                              "its input has been through a softmax or a sigmoid already, and this "
                              "loss needs the logits; remove that activation");
    if (channels == 1 && (rule.target == FRL_TARGET_CLASSES || activation == FRL_SOFTMAX))
        return frl_graph_fail(graph, FERRULE_E_SHAPE,
                              "a softmax over one unit is always 1; give a unit for each class, or "
                              "use binary_cross_entropy");
    frl_value prediction = logits == x ? frl_activate(graph, activation, x) : x;
    site->objective = (frl_objective){
        .loss = loss,
        .is_provisional = head->loss == FRL_LOSS_AUTO && loss == FRL_SQUARED_ERROR,
        .gives_logits = rule.target == FRL_TARGET_SIGNS ? activation != FRL_SIGMOID
                                                        : needs_logits(loss) && keeps_logits,
    };
    if (!check_loss(site, config, channels)) return FRL_NONE;
    ferrule_shape shape = frl_shape_of(graph, prediction);
    if (loss == FRL_MIXTURE_DENSITY)
        shape.sizes[shape.rank - 1] = channels / config->options.components - 2;
    frl_value target = frl_head_target(site, rule.target, shape);
    frl_loss_operands in = {site, graph, &config->options, logits, prediction, target};
    if (target)
        frl_head_finish(site, &config->weighing, prediction, find_training_losses(config, in));
    if (config->predict_padding) site->mask = FRL_NONE;
    return prediction;
}

static frl_value build_output(frl_site *site, const void *config, const frl_value *inputs) {
    const output_config *output = config;
    int64_t units = output->head.units;
    if (output->head.loss == FRL_MIXTURE_DENSITY) units = output->options.components * (units + 2);
    return finish(site, output, frl_dense(site, &output->linear, units, inputs[0]));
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
