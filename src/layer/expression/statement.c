#include "layer/expression/expression.h"

#include "base/number.h"
#include "base/suggest.h"

static const frl_public_op *const tables[] = {frl_arithmetic_ops, frl_axis_ops, frl_size_ops,
                                              frl_layer_ops};

bool frl_public_op_find(frl_public_op *out, const char *name) {
    for (size_t i = 0; i < FRL_COUNT(tables); i++) {
        for (const frl_public_op *op = tables[i]; op->name; op++) {
            *out = *op;
            if (strcmp(op->name, name) == 0) return true;
        }
    }
    *out = frl_activation_op;
    for (const frl_choice *activation = frl_activations; activation->name; activation++) {
        out->name = activation->name;
        out->variant = activation->value;
        out->least_rank = activation->value >= FRL_SOFTMAX;
        if (strcmp(activation->name, name) == 0) return true;
    }
    return false;
}

static void refuse_name(frl_graph *graph, const char *name) {
    frl_suggestion suggestion = {.given = name};
    for (size_t i = 0; i < FRL_COUNT(tables); i++)
        for (const frl_public_op *op = tables[i]; op->name; op++)
            frl_suggestion_offer(&suggestion, op->name);
    for (const frl_choice *activation = frl_activations; activation->name; activation++)
        frl_suggestion_offer(&suggestion, activation->name);
    frl_graph_fail(graph, FERRULE_E_OPTION, "there is no such op; %s",
                   frl_suggestion_hint(&suggestion));
}

size_t frl_word_length(const char *text) {
    return strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
}

bool frl_is_word(const char *name) {
    size_t length = frl_word_length(name);
    return length > 0 && length < FRL_WORD_SIZE && !name[length];
}

ferrule_value frl_expression_keep_error(ferrule_expression *expression) {
    frl_format(expression->message, sizeof expression->message, "%s", ferrule_last_error());
    return (ferrule_value){0};
}

ferrule_status frl_expression_status(const ferrule_expression *expression) {
    ferrule_status status = expression->site->graph->status;
    return status && *expression->message ? frl_fail(status, "%s", expression->message) : status;
}

ferrule_value frl_expression_add(ferrule_expression *expression, frl_value value) {
    frl_graph *graph = expression->site->graph;
    if (expression->site->sources && expression->count == FRL_MOST_STATEMENTS)
        frl_graph_fail(graph, FERRULE_E_USAGE, "a layer can have at most %d ops",
                       FRL_MOST_STATEMENTS);
    if (!graph->status)
        graph->status = frl_reserve(graph->context, &expression->terms, &expression->capacity,
                                    expression->count + 1, sizeof(frl_term));
    if (graph->status) return frl_expression_keep_error(expression);
    expression->terms[expression->count++] = (frl_term){.value = value};
    return (ferrule_value){(int32_t)expression->count};
}

frl_value frl_expression_find(ferrule_expression *expression, ferrule_value value) {
    if (value.id >= 1 && value.id <= expression->count)
        return expression->terms[value.id - 1].value;
    return frl_graph_fail(expression->site->graph, FERRULE_E_USAGE,
                          "it was given a value that is not of this expression");
}

static void take_operands(frl_statement *statement, const frl_public_op *op,
                          const ferrule_value *operands, size_t count) {
    frl_graph *graph = statement->graph;
    bool too_few = count < (size_t)op->least_operands;
    if (too_few || count > (size_t)op->most_operands)
        frl_graph_fail(graph, FERRULE_E_USAGE, "it has %zu operand%s, but takes %s %d", count,
                       count == 1 ? "" : "s", too_few ? "at least" : "at most",
                       too_few ? op->least_operands : op->most_operands);
    for (size_t i = 0; i < count && !graph->status; i++) {
        statement->in[statement->count++] = frl_expression_find(statement->expression, operands[i]);
        if (!graph->status)
            statement->needs_labels |=
                statement->expression->terms[operands[i].id - 1].needs_labels;
    }
    statement->shape = frl_shape_of(graph, statement->in[0]);
    if (statement->shape.rank < op->least_rank)
        frl_graph_fail(graph, FERRULE_E_SHAPE, "its operand %s must have at least %d ax%cs",
                       frl_shape_text(&statement->shape).chars, op->least_rank,
                       op->least_rank == 1 ? 'i' : 'e');
}

// Every option is spelt out, so a later change of default cannot change a saved model.
static void record(const frl_statement *statement, const frl_public_op *op,
                   const ferrule_value *operands) {
    frl_graph *graph = statement->graph;
    frl_text *out = statement->expression->record, arguments = {.context = graph->context};
    for (int i = 0; i < statement->count; i++)
        frl_text_format(&arguments, "%sv%d", i ? ", " : "", (int)operands[i].id);
    if (op->fields) frl_settings_write(&arguments, op->fields, &statement->options);
    frl_text_format(out, "v%lld = %s(%s)\n", (long long)statement->expression->count + 1, op->name,
                    frl_text_string(&arguments));
    graph->status = arguments.status ? arguments.status : out->status;
    frl_text_free(&arguments);
}

ferrule_value frl_expression_apply(ferrule_expression *expression, const char *name,
                                   const ferrule_value *operands, size_t count,
                                   const char *options) {
    static const frl_field no_fields[] = {{0}};
    frl_graph *graph = expression->site->graph;
    if (graph->status) return (ferrule_value){0};
    frl_public_op op;
    if (!frl_public_op_find(&op, name)) refuse_name(graph, name);
    frl_statement statement = {.expression = expression, .graph = graph, .variant = op.variant};
    take_operands(&statement, &op, operands, count);
    frl_settings settings = {op.fields ? op.fields : no_fields, &statement.options};
    if (!graph->status) graph->status = frl_settings_read(&settings, 1, options);
    frl_value value = graph->status ? FRL_NONE : op.emit(&statement);
    // A value of its own, so that a gradient with respect to it is not that of its operand.
    if (value && value == statement.in[0]) value = frl_reshape_like(graph, value, value);
    if (expression->record && !graph->status) record(&statement, &op, operands);
    if (graph->status) frl_error_prefix("op '%.60s'", name);
    ferrule_value result = frl_expression_add(expression, value);
    if (result.id)
        expression->terms[result.id - 1].needs_labels =
            statement.needs_labels || (value && value == expression->labels);
    return result;
}

void frl_expression_release(ferrule_expression *expression) {
    frl_release(expression->site->graph->context, expression->terms);
    frl_release(expression->site->graph->context, expression->weights);
}
