// The public ops by which an expression meets its layer.
#include "layer/expression/expression.h"

#include "layer/output.h"
#include "op/lookup.h"
#include "op/math.h"
#include "op/sizes.h"

static const frl_field input_fields[] = {{FRL_NAMED_FIELD("index", frl_op_options, first),
                                          FRL_INTEGER(0, FRL_MOST_LAYER_INPUTS - 1), "0",
                                          "Which of the layer's."},
                                         {0}};
static const frl_field integers_fields[] = {
    {FRL_NAMED_FIELD("vocabulary", frl_op_options, end), FRL_POSITIVE, FRL_AUTO,
     "That of the embedding which also reads them, if one does."},
    {0}};
static const frl_field refusal_fields[] = {{FRL_NAMED_FIELD("axes", frl_op_options, first),
                                            FRL_INTEGER(1, FERRULE_MAX_RANK), "1",
                                            "The most that a mask may have."},
                                           {0}};

// clang-format off
#define TENSOR_FIELDS \
    {FRL_FIELD(frl_op_options, name), FRL_TEXT, NULL, "Follows the layer's in the tensor's."}, \
    {FRL_FIELD(frl_op_options, shape), FRL_INTEGERS(1, FRL_LARGEST_SIZE), NULL, "Its sizes."}
// clang-format on

static const frl_field weight_fields[] = {
    TENSOR_FIELDS,
    {FRL_FIELD(frl_op_options, initializer), FRL_INITIALIZER, "glorot_uniform", "How it starts."},
    {0}};
static const frl_field statistic_fields[] = {TENSOR_FIELDS, {0}};
static const frl_field borrow_fields[] = {
    TENSOR_FIELDS,
    {FRL_FIELD(frl_op_options, layer), FRL_TEXT, NULL, "The earlier layer whose tensor it is."},
    {FRL_NAMED_FIELD("trainable", frl_op_options, keep), FRL_BOOLEAN, "true",
     "Whether that is a weight, rather than a statistic."},
    {0}};

// A variant is FOR_LOSSES if only those may use the op.
enum { FOR_LAYERS, FOR_LOSSES, FOR_STATISTICS };

static bool is_in_place(const frl_statement *statement) {
    if (!statement->expression->site->sources)
        frl_graph_fail(statement->graph, FERRULE_E_USAGE, "it is only for a layer's function");
    if (statement->variant == FOR_LOSSES && !statement->expression->labels_kind)
        frl_graph_fail(statement->graph, FERRULE_E_USAGE,
                       "it is only for a loss; add the layer's type with the option 'labels'");
    return !statement->graph->status;
}

static frl_value input(const frl_statement *statement) {
    if (!is_in_place(statement)) return FRL_NONE;
    ferrule_expression *expression = statement->expression;
    int64_t index = statement->options.first;
    if (index >= expression->site->input_count)
        return frl_graph_fail(statement->graph, FERRULE_E_OPTION,
                              "'index' is %lld, but must be below the number of inputs, %d",
                              (long long)index, expression->site->input_count);
    const frl_result *source = &expression->site->sources[index];
    if (!frl_dtype_is_real(frl_dtype_of(statement->graph, source->value)))
        return frl_graph_fail(statement->graph, FERRULE_E_SHAPE,
                              "it holds an embedding's indices, which are not quantities; read the "
                              "embedding, or add an input of their own");
    if (!expression->inputs[index])
        expression->inputs[index] = frl_select(statement->graph, source->value, source->mask, 0);
    return expression->inputs[index];
}

// The layer's first input, which the data must then give as whole numbers, and unscaled. Indices
// become numbers by way of a table in which each row holds its own.
static frl_value integers(const frl_statement *statement) {
    if (!is_in_place(statement)) return FRL_NONE;
    frl_site *site = statement->expression->site;
    frl_graph *graph = statement->graph;
    frl_value x = site->sources[0].value;
    site->reading.is_whole = true;
    if (frl_dtype_is_real(frl_dtype_of(graph, x))) return x;
    if (!statement->options.end)
        return frl_graph_fail(graph, FERRULE_E_OPTION,
                              "an embedding reads them; give 'vocabulary'");
    site->reading.index_limit = statement->options.end;
    frl_value rows = frl_constant(site, x, FERRULE_SHAPE(statement->options.end), 0);
    frl_value table = frl_apply(graph, &frl_op_positions, FRL_OPERANDS(rows),
                                &(frl_positions_attributes){.dtype = site->dtype});
    frl_value found =
        frl_apply(graph, &frl_op_gather, FRL_OPERANDS(frl_insert_axis(graph, table, 1), x),
                  &(frl_gather_attributes){false});
    return frl_reshape_like(graph, found, x);
}

// For a program that would take padding for data.
static frl_value refuse_padding(const frl_statement *statement) {
    if (!is_in_place(statement)) return FRL_NONE;
    frl_site *site = statement->expression->site;
    site->refuses_padding |= statement->options.first == 1;
    for (int i = 0; i < site->input_count; i++)
        if (frl_mask_rank(site, site->sources[i].mask) > statement->options.first)
            return frl_graph_fail(site->graph, FERRULE_E_DATA,
                                  "this layer cannot tell padding from data; give sequences of "
                                  "one length, with no mask or lengths");
    return statement->expression->anchor;
}

// One name is one value, so that the gradients of its uses are summed.
static frl_value weight(const frl_statement *statement) {
    if (!is_in_place(statement)) return FRL_NONE;
    ferrule_expression *expression = statement->expression;
    frl_graph *graph = statement->graph;
    const char *name = statement->options.name;
    ferrule_shape shape = frl_shape_from_list(&statement->options.shape);
    if (!frl_is_word(name))
        return frl_graph_fail(graph, FERRULE_E_OPTION,
                              "the name '%s' must be letters, digits and underscores", name);
    for (int64_t i = 0; i < expression->weight_count; i++) {
        if (strcmp(expression->weights[i].name, name) != 0) continue;
        ferrule_shape before = frl_shape_of(graph, expression->weights[i].value);
        if (frl_shape_equal(&before, &shape)) return expression->weights[i].value;
        return frl_graph_fail(graph, FERRULE_E_SHAPE, "'%s' is both %s and %s; give each its name",
                              name, frl_shape_text(&before).chars, frl_shape_text(&shape).chars);
    }
    frl_term made = {(statement->variant == FOR_STATISTICS ? frl_statistic : frl_weight)(
        expression->site, name, shape, statement->options.initializer)};
    memcpy(made.name, name, sizeof made.name);
    if (!graph->status)
        graph->status =
            frl_reserve(graph->context, &expression->weights, &expression->weight_capacity,
                        expression->weight_count + 1, sizeof made);
    if (!graph->status) expression->weights[expression->weight_count++] = made;
    return made.value;
}

static frl_value borrow(const frl_statement *statement) {
    if (!is_in_place(statement)) return FRL_NONE;
    const frl_op_options *options = &statement->options;
    frl_site lender = *statement->expression->site;
    if (strcmp(options->layer, lender.name) == 0)
        return frl_graph_fail(lender.graph, FERRULE_E_OPTION, "'layer' must be an earlier one");
    lender.owner = options->layer;
    return (options->keep ? frl_weight : frl_statistic)(
        &lender, options->name, frl_shape_from_list(&options->shape), FRL_ZEROS);
}

// Its shape does not depend on that of the mask that is fed, so one program serves for all.
static frl_value mask(const frl_statement *statement) {
    if (!is_in_place(statement)) return FRL_NONE;
    const ferrule_expression *expression = statement->expression;
    frl_site *site = expression->site;
    frl_value x = statement->in[0];
    int rank = statement->shape.rank;
    if (x == expression->labels) return frl_mask_widen(site, site->objective.target_mask, x, rank);
    for (int i = 0; i < site->input_count; i++) {
        if (x != expression->inputs[i]) continue;
        frl_value given = frl_mask_narrow(site, site->sources[i].mask, rank - 1);
        return frl_insert_axis(site->graph, frl_mask_widen(site, given, x, rank - 1), rank - 1);
    }
    return frl_graph_fail(site->graph, FERRULE_E_USAGE,
                          "only the layer's inputs and its labels have masks");
}

static bool may_be_predicted(const frl_statement *statement) {
    if (statement->needs_labels)
        frl_graph_fail(statement->graph, FERRULE_E_USAGE,
                       "it depends on the labels, which a prediction does not have");
    return is_in_place(statement);
}

static frl_value set_mask(const frl_statement *statement) {
    if (!may_be_predicted(statement)) return FRL_NONE;
    ferrule_expression *expression = statement->expression;
    frl_graph *graph = statement->graph;
    frl_value given = statement->in[0];
    int rank = statement->shape.rank;
    expression->sets_mask = true;
    expression->mask = FRL_NONE;
    if (!given) return frl_constant(expression->site, expression->anchor, FERRULE_SHAPE(1), 1);
    if (rank < 2 || frl_shape_channels(&statement->shape) != 1)
        return frl_graph_fail(graph, FERRULE_E_SHAPE, "the mask is %s, but must be [batch, ..., 1]",
                              frl_shape_text(&statement->shape).chars);
    expression->mask =
        frl_merge_axes(graph, frl_unequal(graph, given, frl_fill(graph, given, 0)), rank - 2);
    return given;
}

// Where no loss is wanted there are no labels, and nothing that runs reads their stand-in.
static frl_value labels(const frl_statement *statement) {
    if (!is_in_place(statement)) return FRL_NONE;
    ferrule_expression *expression = statement->expression;
    frl_site *site = expression->site;
    frl_value like = statement->in[0];
    if (expression->labels || expression->labels_kind == FRL_TARGET_NONE)
        return frl_graph_fail(site->graph, FERRULE_E_USAGE, "%s",
                              expression->labels ? "ask for them only once"
                                                 : "this loss has labels=none");
    frl_value target = frl_head_target(site, expression->labels_kind, statement->shape);
    if (target && expression->labels_kind == FRL_TARGET_CLASSES)
        target = frl_head_distribution(site, like);
    expression->labels = target ? target : frl_fill(site->graph, like, 0);
    return expression->labels;
}

static frl_value set_loss(const frl_statement *statement) {
    if (is_in_place(statement)) statement->expression->losses = statement->in[0];
    return statement->in[0];
}

static frl_value output(const frl_statement *statement) {
    if (!may_be_predicted(statement)) return FRL_NONE;
    if (statement->shape.rank < 2 || statement->shape.sizes[0] != FERRULE_FREE)
        return frl_graph_fail(statement->graph, FERRULE_E_SHAPE,
                              "it is %s, but must be [batch, ..., channels]; a reduction can leave "
                              "an axis with keep=true",
                              frl_shape_text(&statement->shape).chars);
    // A view, so that the layer has a value of its own even if it passes on an input.
    statement->expression->output =
        frl_reshape_like(statement->graph, statement->in[0], statement->in[0]);
    return statement->expression->output;
}

const frl_public_op frl_layer_ops[] = {
    {"input", 0, 0, input, FOR_LAYERS, 0, input_fields},
    {"weight", 0, 0, weight, FOR_LAYERS, 0, weight_fields},
    {"statistic", 0, 0, weight, FOR_STATISTICS, 0, statistic_fields},
    {"borrow", 0, 0, borrow, FOR_LAYERS, 0, borrow_fields},
    {"integers", 0, 0, integers, FOR_LAYERS, 0, integers_fields},
    {"refuse_padding", 0, 0, refuse_padding, FOR_LAYERS, 0, refusal_fields},
    {"mask", 1, 1, mask, FOR_LAYERS, 2},
    {"set_mask", 0, 1, set_mask},
    {"labels", 1, 1, labels, FOR_LOSSES, 2},
    {"set_loss", 1, 1, set_loss, FOR_LOSSES, 1},
    {"output", 1, 1, output},
    {0},
};
