#include "layer/expression/layer.h"

#include "base/suggest.h"
#include "layer/expression/expression.h"

const frl_choice frl_label_kinds[] = {
    {FRL_AUTO, FRL_NO_LOSS},           {"values", FRL_TARGET_AMOUNTS},
    {"unscaled", FRL_TARGET_UNSCALED}, {"classes", FRL_TARGET_CLASSES},
    {"binary", FRL_TARGET_BINARY},     {"other", FRL_TARGET_OTHER},
    {"none", FRL_TARGET_NONE},         {0}};

// clang-format off
#define SHARED_FIELDS \
    {FRL_FIELD(frl_expression_config, origin), FRL_TEXT, "", "The type that it was made from."}, \
    {FRL_FIELD(frl_expression_config, stepwise), FRL_BOOLEAN, "false", \
     "Whether each step of its output depends on that step of its inputs alone."}
// clang-format on

static const frl_field fields[] = {SHARED_FIELDS, {0}};

static const frl_field loss_fields[] = {
    SHARED_FIELDS,
    {FRL_FIELD(frl_expression_config, labels), FRL_CHOICE(frl_label_kinds + 1), NULL,
     "What it learns."},
    FRL_WEIGHING_FIELDS(frl_expression_config, weighing, "mean"),
    {0},
};

static ferrule_expression begin(frl_site *site, const frl_expression_config *config) {
    return (ferrule_expression){
        .site = site, .anchor = site->sources[0].value, .labels_kind = config->labels};
}

// Axes that vary are compared again when their sizes are known, by an op that never runs.
static void expect_first_axes(frl_graph *graph, const char *what, frl_value part, frl_value whole,
                              int least_rank) {
    ferrule_shape own = frl_shape_of(graph, part), all = frl_shape_of(graph, whole), first = all;
    first.rank = (int)frl_clamp(own.rank, least_rank, all.rank);
    if (!frl_shapes_agree(&own, &first))
        frl_graph_fail(graph, FERRULE_E_SHAPE, "%s %s, and must have the %s of its output %s", what,
                       frl_shape_text(&own).chars, least_rank == all.rank ? "shape" : "first axes",
                       frl_shape_text(&all).chars);
    frl_select(graph, whole, part, 0);
}

// Whether the output lacks an axis of the mask's positions, or has reduced one to size 1.
static bool has_lost_positions(const frl_graph *graph, frl_value mask, frl_value output) {
    ferrule_shape masked = frl_shape_of(graph, mask), shape = frl_shape_of(graph, output);
    bool is_lost = masked.rank >= shape.rank;
    for (int axis = 1; axis < masked.rank && !is_lost; axis++)
        is_lost = shape.sizes[axis] == 1 && masked.sizes[axis] != 1;
    return is_lost;
}

static void settle_mask(const ferrule_expression *expression) {
    frl_site *site = expression->site;
    int rank = frl_shape_of(site->graph, expression->output).rank;
    site->has_own_steps |= rank > 2 && frl_shape_of(site->graph, expression->anchor).rank == 2;
    if (expression->sets_mask) site->mask = expression->mask;
    if (has_lost_positions(site->graph, site->mask, expression->output)) {
        if (expression->sets_mask)
            frl_graph_fail(site->graph, FERRULE_E_SHAPE,
                           "its mask has positions that its output lacks");
        site->mask = FRL_NONE;
    }
    if (site->mask)
        expect_first_axes(site->graph,
                          expression->sets_mask
                              ? "the mask that it sets is of"
                              : "without ferrule_set_mask it passes on its input's mask, which is",
                          site->mask, expression->output, 1);
}

static void check_labels(const ferrule_expression *expression) {
    frl_graph *graph = expression->site->graph;
    ferrule_shape own = frl_shape_of(graph, expression->labels);
    ferrule_shape output = frl_shape_of(graph, expression->output);
    bool is_other = expression->labels_kind == FRL_TARGET_OTHER;
    bool fits = own.sizes[0] == FERRULE_FREE && (is_other || frl_shape_equal(&own, &output));
    for (int axis = 0; axis < own.rank; axis++)
        fits &= own.sizes[axis] != FERRULE_FREE ||
                (axis < output.rank && output.sizes[axis] == FERRULE_FREE);
    if (!fits)
        frl_graph_fail(graph, FERRULE_E_SHAPE,
                       "its labels %s do not suit its prediction %s; pass that to ferrule_labels, "
                       "or use labels=other and let only the prediction's axes vary",
                       frl_shape_text(&own).chars, frl_shape_text(&output).chars);
    if (!is_other)
        expect_first_axes(graph, "its labels are", expression->labels, expression->output,
                          output.rank);
}

static void finish_loss(const ferrule_expression *expression, const frl_weighing *weighing) {
    frl_site *site = expression->site;
    frl_graph *graph = site->graph;
    bool needs_labels = expression->labels_kind != FRL_TARGET_NONE;
    if (!expression->losses)
        frl_graph_fail(graph, FERRULE_E_USAGE, "it sets no loss; call ferrule_set_loss");
    if (needs_labels && !expression->labels)
        frl_graph_fail(graph, FERRULE_E_USAGE,
                       "it reads no labels; call ferrule_labels, or use labels=none");
    int64_t channels = frl_channels(site, expression->output);
    if (graph->status) return;
    if (needs_labels) {
        check_labels(expression);
    } else {
        frl_head_target(site, FRL_TARGET_NONE, frl_shape_of(graph, expression->output));
    }
    expect_first_axes(graph, "its losses are", expression->losses, expression->output, 1);
    frl_value losses = expression->losses;
    int rank = frl_shape_of(graph, expression->output).rank;
    bool is_of_values = frl_shape_of(graph, losses).rank == rank;
    if (graph->status || !site->wants_loss) return;
    // Values are positions only if they are masked singly, as for the built-in losses.
    if (is_of_values &&
        (site->target_mask_rank < rank || site->objective.kind == FRL_TARGET_CLASSES)) {
        losses = frl_reduce(graph, FRL_MEAN, losses, rank - 1, rank);
    } else if (is_of_values && weighing->reduction == FRL_SUM_OF_POSITIONS) {
        losses = frl_affine(graph, losses, 1 / (double)channels, 0);
    }
    frl_head_finish(site, weighing, expression->output, losses);
}

static frl_value finish(ferrule_expression *expression, const frl_expression_config *config) {
    frl_site *site = expression->site;
    frl_value y = expression->output;
    if (!y) frl_graph_fail(site->graph, FERRULE_E_OPTION, "it needs a \"program\" with an output");
    if (!site->graph->status) settle_mask(expression);
    if (!site->graph->status && config->labels) finish_loss(expression, &config->weighing);
    frl_expression_release(expression);
    // A formula may not be finite in the padding, where later layers need it to be.
    return frl_select(site->graph, y, site->mask, 0);
}

static frl_value replay(frl_site *site, const frl_expression_config *config) {
    ferrule_expression expression = begin(site, config);
    bool has_two = config->programs[1].length > 0;
    // Both forms have the weights of both, in one order.
    for (int form = 0; form < 2 && has_two; form++)
        frl_expression_run(&expression, frl_text_string(&config->programs[form]), true);
    frl_expression_run(&expression, frl_text_string(&config->programs[has_two && site->training]),
                       false);
    return finish(&expression, config);
}

static void call_function(frl_site *site, frl_expression_config *config, frl_text *asked) {
    ferrule_expression expression = begin(site, config);
    expression.record = &config->programs[site->training];
    expression.options = frl_text_string(&config->options);
    expression.asked = asked;
    const frl_added_type *added = config->added;
    ferrule_value inputs[FRL_MOST_LAYER_INPUTS];
    for (int i = 0; i < site->input_count; i++)
        inputs[i] = ferrule_combine(&expression, "input", NULL, 0, "index=%d", i);
    ferrule_value y = {0};
    if (!site->graph->status)
        y = added->build(added->user, &expression, inputs, (size_t)site->input_count);
    if (!y.id) frl_graph_fail(site->graph, FERRULE_E_USAGE, "its function returned no value");
    ferrule_op(&expression, "output", y, NULL);
    frl_expression_status(&expression);
    finish(&expression, config);
}

typedef struct {
    frl_graph graph;
    frl_parameters parameters;
    frl_site site;
} rehearsal;

// A site like the layer's own, in a graph that is thrown away.
static void start_rehearsal(rehearsal *out, frl_result *sources, const frl_site *site,
                            bool training) {
    frl_graph *graph = &out->graph;
    frl_graph_init(graph, site->graph->context);
    for (int i = 0; i < site->input_count; i++)
        sources[i] = (frl_result){
            frl_fed(graph, site->dtype, frl_shape_of(site->graph, site->sources[i].value))};
    out->parameters = (frl_parameters){0};
    out->site = (frl_site){.graph = graph,
                           .name = site->name,
                           .owner = site->name,
                           .prefix = "",
                           .dtype = site->dtype,
                           .sources = sources,
                           .input_count = site->input_count,
                           .training = training,
                           .clock = frl_fed(graph, FERRULE_INT64, FERRULE_SHAPE(FRL_CLOCK_SIZE)),
                           .parameters = &out->parameters,
                           .declared = &out->parameters};
}

// Returns the shape of the output. With `asked`, the form is recorded rather than replayed.
static ferrule_shape rehearse(frl_site *site, frl_expression_config *config, bool training,
                              frl_text *asked) {
    ferrule_shape shape = {0};
    if (site->graph->status) return shape;
    frl_result sources[FRL_MOST_LAYER_INPUTS] = {0};
    rehearsal run;
    start_rehearsal(&run, sources, site, training);
    if (!run.graph.status && asked) call_function(&run.site, config, asked);
    frl_value y = run.graph.status || asked ? FRL_NONE : replay(&run.site, config);
    if (!run.graph.status) shape = frl_shape_of(&run.graph, y);
    site->graph->status = run.graph.status;
    frl_release(run.graph.context, run.parameters.items);
    frl_graph_free(&run.graph);
    return shape;
}

static ferrule_status check_all_were_asked(const char *given, const char *asked) {
    frl_option option, other;
    while (!frl_option_next(&option, &given) && option.name[0]) {
        if (!frl_option_find(&other, asked, option.name) && other.name[0]) continue;
        frl_suggestion suggestion = {.given = option.name};
        frl_option names[8]; // A suggestion points to the names that it is offered.
        for (size_t i = 0;
             i < FRL_COUNT(names) && !frl_option_next(&names[i], &asked) && names[i].name[0]; i++)
            frl_suggestion_offer(&suggestion, names[i].name);
        return frl_fail(FERRULE_E_OPTION, "unknown option '%s'; %s", option.name,
                        frl_suggestion_hint(&suggestion));
    }
    return FERRULE_OK;
}

static void record(frl_site *site, frl_expression_config *config) {
    frl_graph *graph = site->graph;
    int64_t inputs = config->added->inputs;
    if (inputs && inputs != site->input_count)
        frl_graph_fail(graph, FERRULE_E_OPTION, "it takes %lld input%s, but has %d",
                       (long long)inputs, inputs == 1 ? "" : "s", site->input_count);
    frl_text asked = {.context = graph->context};
    rehearse(site, config, false, &asked);
    rehearse(site, config, true, &asked);
    if (!graph->status && !config->has_spare_options)
        graph->status =
            check_all_were_asked(frl_text_string(&config->options), frl_text_string(&asked));
    if (!graph->status && strcmp(config->programs[0].chars, config->programs[1].chars) == 0)
        frl_text_clear(&config->programs[1]);
    frl_text_free(&asked);
}

// While a model is laid out, its description is its own to change.
static void prepare(frl_site *site, frl_expression_config *config) {
    if (config->added && !config->programs[0].length) record(site, config);
    if (!config->programs[1].length) return;
    ferrule_shape predicted = rehearse(site, config, false, NULL);
    if (site->graph->status) return;
    ferrule_shape trained = rehearse(site, config, true, NULL);
    if (site->graph->status) frl_error_prefix("in training");
    if (!frl_shape_equal(&predicted, &trained))
        frl_graph_fail(site->graph, FERRULE_E_SHAPE,
                       "its output is %s in training but %s in prediction; make them equal",
                       frl_shape_text(&trained).chars, frl_shape_text(&predicted).chars);
}

static frl_value build(frl_site *site, const void *opaque, const frl_value *inputs) {
    const frl_expression_config *config = opaque;
    if (site->declared) prepare(site, (frl_expression_config *)config);
    for (int i = 0; i < site->input_count && !config->stepwise; i++)
        frl_refuse_stepping(site, inputs[i], "it may mix steps: it does not have stepwise=true");
    return site->graph->status ? FRL_NONE : replay(site, config);
}

const frl_layer_type frl_layer_expression = {
    .name = "expression",
    .summary = "A program of public ops.",
    .least_inputs = 1,
    .most_inputs = FRL_MOST_LAYER_INPUTS,
    .config_size = sizeof(frl_expression_config),
    .fields = fields,
    .build = build,
    .shape_inputs = FRL_OPERAND(0), // Its program decides whether that may hold indices.
};

const frl_layer_type frl_layer_expression_loss = {
    .name = "expression_loss",
    .summary = "A program of public ops that sets a loss.",
    .least_inputs = 1,
    .most_inputs = FRL_MOST_LAYER_INPUTS,
    .config_size = sizeof(frl_expression_config),
    .fields = loss_fields,
    .build = build,
    .head = FRL_HEAD,
};
