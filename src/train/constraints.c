#include "op/arrange.h"
#include "op/math.h"
#include "train/dials.h"

// By default a norm is of all that feeds one output: every axis but the last.
static frl_value norms_of(frl_graph *graph, frl_value weights, const frl_constraint *constraint) {
    int rank = frl_shape_of(graph, weights).rank;
    frl_value sums = frl_power(graph, weights, 2);
    if (!constraint->axes.count)
        sums = frl_reduce_keeping(graph, FRL_SUM, sums, 0, rank > 1 ? rank - 1 : rank);
    for (int64_t i = 0; i < constraint->axes.count; i++) {
        int axis = (int)constraint->axes.values[i];
        if (axis >= rank)
            return frl_graph_fail(graph, FERRULE_E_OPTION,
                                  "its constraint names axis %d, but the tensor has only %d", axis,
                                  rank);
        sums = frl_reduce_keeping(graph, FRL_SUM, sums, axis, axis + 1);
    }
    return frl_power(graph, sums, 0.5);
}

static frl_value constrained(frl_graph *graph, frl_value weights, const frl_tensor_rule *rule) {
    const frl_constraint *constraint = &rule->constraint;
    if (constraint->kind == FRL_NON_NEGATIVE) return frl_activate(graph, FRL_RELU, weights);
    bool is_unit = constraint->kind == FRL_UNIT_NORM;
    double epsilon = rule->convention != FRL_AS_DL4J ? 1e-7 : is_unit ? 0 : 1e-6;
    frl_value norms = norms_of(graph, weights, constraint);
    frl_value divisor = frl_affine(graph, norms, 1, epsilon);
    if (is_unit) return frl_binary(graph, FRL_RATIO, weights, divisor);
    double rate = constraint->kind == FRL_MAX_NORM ? 1 : constraint->rate;
    frl_value wanted = frl_clip(graph, norms, constraint->least, constraint->most);
    frl_value factors = frl_binary(graph, FRL_DIVIDE, wanted, divisor);
    return frl_multiply(graph, weights, frl_affine(graph, factors, rate, 1 - rate));
}

void frl_add_constraints(frl_graph *graph, const frl_program *program) {
    const frl_parameters *table = &program->model->parameters;
    for (int64_t i = 0; i < table->count && !graph->status; i++) {
        const frl_tensor_rule *rule = frl_recipe_rule(&program->recipe, i);
        if (!frl_program_trains(program, i) || !rule->constraint.kind) continue;
        graph->layer = table->items[i].layer;
        frl_value weights = frl_program_weights(graph, program, i);
        frl_value operands[FRL_MAX_INPUTS] = {weights, [FRL_UPDATE_GRADIENT] =
                                                           constrained(graph, weights, rule)};
        operands[FRL_UPDATE_RATES] = frl_dials(graph, program, FRL_ASSIGNING_DIALS, FRL_RATE_COUNT);
        frl_apply(graph, &frl_op_update, operands, &(frl_update_rule){FRL_RULE_PLAIN});
        if (graph->status) frl_error_prefix("'%s'", table->items[i].name);
    }
}
