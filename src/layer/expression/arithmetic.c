// The public ops that work element by element, and those that make values.
#include "layer/expression/expression.h"

#include "base/random.h"
#include "op/foreign.h"
#include "op/math.h"

#include <float.h>
#include <math.h>

#define FINITE FRL_REAL(-DBL_MAX, DBL_MAX)

static const frl_field power_fields[] = {
    {FRL_NAMED_FIELD("exponent", frl_op_options, number), FINITE, NULL, "The power."}, {0}};
static const frl_field fill_fields[] = {
    {FRL_NAMED_FIELD("value", frl_op_options, number), FINITE, NULL, "What it holds."}, {0}};
static const frl_field dropout_fields[] = {
    {FRL_NAMED_FIELD("rate", frl_op_options, number), FRL_FRACTION, NULL, "The share dropped."},
    {0}};
static const frl_field clip_fields[] = {
    {FRL_FIELD(frl_op_options, lowest), FINITE, FRL_AUTO, "The least that it gives."},
    {FRL_FIELD(frl_op_options, highest), FINITE, FRL_AUTO, "The most that it gives."},
    {0}};
static const frl_field constant_fields[] = {
    {FRL_FIELD(frl_op_options, values), FRL_REALS(-DBL_MAX, DBL_MAX), NULL, "Its elements."}, {0}};
static const frl_field kernel_fields[] = {
    {FRL_FIELD(frl_op_options, name), FRL_TEXT, NULL, "An op that was added to the context."}, {0}};

static frl_value activate(const frl_statement *statement) {
    return frl_activate(statement->graph, (frl_activation)statement->variant, statement->in[0]);
}

static frl_value unary(const frl_statement *statement) {
    return frl_unary(statement->graph, (frl_unary_function)statement->variant, statement->in[0]);
}

static frl_value negate(const frl_statement *statement) {
    return frl_affine(statement->graph, statement->in[0], -1, 0);
}

// A variant is twice a fixed exponent.
static frl_value power(const frl_statement *statement) {
    return frl_power(statement->graph, statement->in[0],
                     statement->variant ? statement->variant / 2.0 : statement->options.number);
}

static frl_value stop_gradient(const frl_statement *statement) {
    return frl_stop_gradient(statement->graph, statement->in[0]);
}

static frl_value clip(const frl_statement *statement) {
    double lowest = statement->options.lowest, highest = statement->options.highest;
    if (lowest > highest)
        return frl_graph_fail(statement->graph, FERRULE_E_OPTION,
                              "'lowest' is above 'highest'; swap them");
    return frl_clip(statement->graph, statement->in[0], isnan(lowest) ? -INFINITY : lowest,
                    isnan(highest) ? INFINITY : highest);
}

static frl_value binary(const frl_statement *statement) {
    return frl_binary(statement->graph, (frl_binary_function)statement->variant, statement->in[0],
                      statement->in[1]);
}

frl_value frl_unequal(frl_graph *graph, frl_value a, frl_value b) {
    frl_value above = frl_greater(graph, a, b);
    return frl_add(graph, above, frl_greater(graph, b, a));
}

enum { ABOVE = 1, BELOW = 2, NOT = 4 };

static frl_value compare(const frl_statement *statement) {
    frl_graph *graph = statement->graph;
    frl_value a = statement->in[0], b = statement->in[1];
    int sides = statement->variant & ~NOT;
    frl_value holds = sides == ABOVE   ? frl_greater(graph, a, b)
                      : sides == BELOW ? frl_greater(graph, b, a)
                                       : frl_unequal(graph, a, b);
    return statement->variant & NOT ? frl_affine(graph, holds, -1, 1) : holds;
}

static frl_value choose(const frl_statement *statement) {
    frl_graph *graph = statement->graph;
    const frl_value *in = statement->in;
    return frl_where(graph, frl_unequal(graph, in[0], frl_fill(graph, in[0], 0)), in[1], in[2]);
}

static frl_value fill(const frl_statement *statement) {
    return frl_fill(statement->graph, statement->in[0], statement->options.number);
}

frl_value frl_expression_constant(double **values, ferrule_expression *expression,
                                  ferrule_shape shape) {
    frl_graph *graph = expression->site->graph;
    *values = frl_graph_allocate(graph, frl_shape_count(&shape) * (int64_t)sizeof **values);
    return frl_apply(graph, &frl_op_constant, FRL_OPERANDS(expression->anchor),
                     &(frl_constant_attributes){*values, expression->site->dtype, shape});
}

// A number has no axes, and a list has one.
static frl_value constant(const frl_statement *statement) {
    const frl_op_options *options = &statement->options;
    double *values = NULL;
    ferrule_shape shape = {statement->variant, {options->values.count}};
    frl_value value = frl_expression_constant(&values, statement->expression, shape);
    for (int64_t i = 0; value && i < frl_shape_count(&shape); i++)
        values[i] = shape.rank ? options->values.values[i] : options->number;
    return value;
}

static uint64_t next_stream(ferrule_expression *expression) {
    return frl_random_bits(frl_random_key(0, expression->site->name), expression->draws++);
}

static frl_value draw(const frl_statement *statement) {
    return frl_draw(statement->graph, statement->variant, next_stream(statement->expression),
                    statement->in[0], statement->expression->site->clock);
}

static frl_value dropout(const frl_statement *statement) {
    const frl_site *site = statement->expression->site;
    frl_dropout_attributes attributes = {statement->options.number,
                                         next_stream(statement->expression)};
    if (!site->training) return statement->in[0];
    return frl_apply(statement->graph, &frl_op_dropout, FRL_OPERANDS(statement->in[0], site->clock),
                     &attributes);
}

static frl_value kernel(const frl_statement *statement) {
    frl_graph *graph = statement->graph;
    const char *name = statement->options.name;
    const frl_foreign *foreign = frl_extension_find(graph->context, FRL_EXTENSION_OP, name);
    if (!foreign)
        return frl_graph_fail(graph, FERRULE_E_USAGE,
                              "it needs the op '%s', whose kernels are a program's own; add them "
                              "with ferrule_context_add_op before loading",
                              name);
    if (statement->count != foreign->operands)
        return frl_graph_fail(graph, FERRULE_E_USAGE, "'%s' takes %lld operands, but has %d", name,
                              (long long)foreign->operands, statement->count);
    return frl_apply_foreign(graph, foreign, statement->in);
}

const frl_public_op frl_activation_op = {"identity", 1, 1, activate};

const frl_public_op frl_arithmetic_ops[] = {
    {"add", 2, 2, binary, FRL_ADD},
    {"subtract", 2, 2, binary, FRL_SUBTRACT},
    {"multiply", 2, 2, binary, FRL_MULTIPLY},
    {"divide", 2, 2, binary, FRL_DIVIDE},
    {"maximum", 2, 2, binary, FRL_LARGER},
    {"minimum", 2, 2, binary, FRL_SMALLER},
    {"binary_cross_entropy", 2, 2, binary, FRL_SIGMOID_CROSS_ENTROPY},
    {"exp", 1, 1, unary, FRL_EXP},
    {"log", 1, 1, unary, FRL_LOG},
    {"abs", 1, 1, unary, FRL_ABSOLUTE},
    {"sign", 1, 1, unary, FRL_SIGN},
    {"floor", 1, 1, unary, FRL_FLOOR},
    {"sin", 1, 1, unary, FRL_SIN},
    {"cos", 1, 1, unary, FRL_COS},
    {"atan", 1, 1, unary, FRL_ATAN},
    {"erf", 1, 1, unary, FRL_ERF},
    {"negate", 1, 1, negate},
    {"sqrt", 1, 1, power, 1},
    {"square", 1, 1, power, 4},
    {"pow", 1, 1, power, 0, 0, power_fields},
    {"clip", 1, 1, clip, 0, 0, clip_fields},
    {"stop_gradient", 1, 1, stop_gradient},
    {"greater", 2, 2, compare, ABOVE},
    {"less", 2, 2, compare, BELOW},
    {"greater_equal", 2, 2, compare, NOT | BELOW},
    {"less_equal", 2, 2, compare, NOT | ABOVE},
    {"equal", 2, 2, compare, NOT | ABOVE | BELOW},
    {"not_equal", 2, 2, compare, ABOVE | BELOW},
    {"select", 3, 3, choose},
    {"fill", 1, 1, fill, 0, 0, fill_fields},
    {"number", 0, 0, constant, 0, 0, fill_fields},
    {"constant", 0, 0, constant, 1, 0, constant_fields},
    {"uniform", 1, 1, draw, false, 1},
    {"normal", 1, 1, draw, true, 1},
    {"dropout", 1, 1, dropout, 0, 1, dropout_fields},
    {"kernel", 1, FRL_MOST_FOREIGN_OPERANDS, kernel, 0, 0, kernel_fields},
    {0},
};
