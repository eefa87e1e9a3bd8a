// From gradients to new weights, in this order: normalise; clip by the tensor, the layer, the model
// and the value; update.
#include "op/lookup.h"
#include "op/math.h"
#include "train/dials.h"
#include "train/optimizer.h"

#include <math.h>

typedef struct {
    frl_graph *graph;
    const frl_program *program;
    frl_gradient *gradients;
} updating;

static const frl_tensor_rule *rule_of(const updating *at, int64_t tensor) {
    return at->gradients[tensor].whole ? frl_recipe_rule(&at->program->recipe, tensor) : NULL;
}

static frl_value dial(frl_graph *graph, const frl_program *program, int64_t tensor, int which) {
    return frl_dials(graph, program, frl_rule_dials(program->recipe.rule_numbers[tensor]) + which,
                     1);
}

// Row by row first, which threads can share, and which loses fewer digits.
static frl_value total(frl_graph *graph, frl_value x) {
    int rank = frl_shape_of(graph, x).rank;
    x = frl_reduce(graph, FRL_SUM, x, rank - 1, rank);
    return frl_reduce(graph, FRL_SUM, x, 0, rank - 1);
}

static frl_value plus(frl_graph *graph, frl_value sum, frl_value term) {
    return sum ? frl_add(graph, sum, term) : term;
}

// Of the gradients of tensors [first, end).
static frl_value norm_of(const updating *at, int64_t first, int64_t end) {
    frl_value sum = FRL_NONE;
    for (int64_t i = first; i < end; i++)
        if (at->gradients[i].whole)
            sum = plus(at->graph, sum,
                       total(at->graph, frl_power(at->graph, at->gradients[i].whole, 2)));
    return sum ? frl_power(at->graph, sum, 0.5) : FRL_NONE;
}

static void divide(const updating *at, int64_t tensor, frl_value norm) {
    frl_value *gradient = &at->gradients[tensor].whole;
    *gradient = frl_binary(at->graph, FRL_RATIO, *gradient, norm);
}

static void limit(const updating *at, int64_t tensor, frl_value norm, double most) {
    double slack = rule_of(at, tensor)->convention == FRL_AS_PYTORCH ? 1e-6 : 0;
    frl_value excess = frl_affine(at->graph, norm, 1 / most, slack / most);
    divide(at, tensor, frl_clip(at->graph, excess, 1, INFINITY));
}

// Nothing runs the norms that no tensor asks for.
static void bound_layer(const updating *at, int64_t first, int64_t end) {
    frl_value norm = norm_of(at, first, end);
    for (int64_t i = first; i < end; i++) {
        const frl_tensor_rule *rule = rule_of(at, i);
        if (rule && rule->normalize_gradients)
            divide(at, i,
                   rule->normalize_gradients == FRL_UNIT_LAYERS ? norm : norm_of(at, i, i + 1));
        if (rule && rule->clip_norm > 0) limit(at, i, norm_of(at, i, i + 1), rule->clip_norm);
    }
    norm = norm_of(at, first, end);
    for (int64_t i = first; i < end; i++)
        if (rule_of(at, i) && rule_of(at, i)->clip_layer_norm > 0)
            limit(at, i, norm, rule_of(at, i)->clip_layer_norm);
}

static void add_penalty_gradient(const updating *at, int64_t tensor) {
    frl_graph *graph = at->graph;
    frl_value weights = frl_program_weights(graph, at->program, tensor);
    frl_value pull =
        frl_add(graph, frl_multiply(graph, weights, dial(graph, at->program, tensor, FRL_DIAL_L2)),
                frl_multiply(graph, frl_unary(graph, FRL_SIGN, weights),
                             dial(graph, at->program, tensor, FRL_DIAL_L1)));
    at->gradients[tensor].whole = frl_add(graph, at->gradients[tensor].whole, pull);
}

static void bound(const updating *at) {
    const frl_parameters *table = &at->program->model->parameters;
    for (int64_t first = 0, end = 0; first < table->count; first = end) {
        bool clips = false;
        at->graph->layer = table->items[first].layer;
        for (; end < table->count && table->items[end].layer == at->graph->layer; end++) {
            const frl_tensor_rule *rule = rule_of(at, end);
            if (rule && frl_clips_penalty(at->program, rule)) add_penalty_gradient(at, end);
            clips |= rule && frl_rule_clips(rule);
        }
        if (clips) bound_layer(at, first, end);
    }
    at->graph->layer = -1;
    double most = at->program->settings->clip_global_norm;
    frl_value norm = most > 0 ? norm_of(at, 0, table->count) : FRL_NONE;
    for (int64_t i = 0; i < table->count; i++) {
        const frl_tensor_rule *rule = rule_of(at, i);
        frl_value *gradient = &at->gradients[i].whole;
        at->graph->layer = table->items[i].layer;
        if (rule && norm) limit(at, i, norm, most);
        if (rule && rule->clip_value > 0)
            *gradient = frl_clip(at->graph, *gradient, -rule->clip_value, rule->clip_value);
    }
}

static void update(const updating *at, int64_t tensor) {
    frl_graph *graph = at->graph;
    const frl_program *program = at->program;
    const frl_parameter *item = &program->model->parameters.items[tensor];
    frl_optimizer optimizer = frl_optimizer_of(rule_of(at, tensor));
    frl_gradient gradient = at->gradients[tensor];
    frl_value operands[FRL_MAX_INPUTS] = {[FRL_UPDATE_WEIGHTS] =
                                              frl_program_weights(graph, program, tensor),
                                          [FRL_UPDATE_GRADIENT] = gradient.whole,
                                          [FRL_UPDATE_INDICES] = gradient.indices,
                                          [FRL_UPDATE_INDICES + 1] = gradient.mask};
    operands[FRL_UPDATE_RATES] = frl_dials(
        graph, program, frl_rule_dials(program->recipe.rule_numbers[tensor]), FRL_RATE_COUNT);
    for (int i = 0; i < FRL_MOST_OPTIMIZER_SLOTS; i++)
        if (optimizer.slots[i])
            operands[FRL_UPDATE_FIRST + i] =
                frl_stored(graph, frl_model_dtype(program->model), item->shape, FRL_REGION_STATE,
                           frl_slots_start(&program->slots, optimizer.slots[i], tensor) *
                               frl_model_element_bytes(program->model));
    graph->layer = item->layer;
    frl_apply(graph, gradient.indices ? &frl_op_rows_update : &frl_op_update, operands,
              &optimizer.rule);
}

void frl_add_updates(frl_graph *graph, const frl_program *program, frl_gradient *gradients) {
    updating at = {graph, program, gradients};
    bound(&at);
    for (int64_t i = 0; i < program->model->parameters.count; i++)
        if (rule_of(&at, i)) update(&at, i);
}

// A sparse table is left out, since a pass over all of it is what `sparse` is there to avoid.
frl_value frl_add_penalty(frl_graph *graph, const frl_program *program) {
    const ferrule_model *model = program->model;
    frl_value sum = FRL_NONE;
    for (int64_t i = 0; i < model->parameters.count; i++) {
        const frl_tensor_rule *rule = frl_recipe_rule(&program->recipe, i);
        graph->layer = model->parameters.items[i].layer;
        if (!rule || !frl_has_penalty(rule) || !frl_program_trains(program, i) ||
            program->mark_starts[i] >= 0)
            continue;
        frl_value weights = frl_program_weights(graph, program, i);
        sum = plus(graph, sum,
                   frl_multiply(graph, total(graph, frl_power(graph, weights, 2)),
                                dial(graph, program, i, FRL_DIAL_SQUARES)));
        if (rule->l1 > 0)
            sum = plus(graph, sum,
                       frl_multiply(graph, total(graph, frl_unary(graph, FRL_ABSOLUTE, weights)),
                                    dial(graph, program, i, FRL_DIAL_L1)));
    }
    graph->layer = -1;
    return sum;
}
