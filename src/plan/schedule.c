#include "plan/schedule.h"

#include "base/sort.h"

static void find_homes_of_views(frl_plan *plan) {
    const frl_graph *graph = plan->graph;
    for (frl_value value = 0; value < graph->value_count; value++) {
        const frl_node *node = frl_producer(graph, value);
        plan->homes[value] = node && node->op->is_view ? plan->homes[node->inputs[0]] : value;
    }
}

static bool is_step(const frl_node *node) {
    return node->runs && !node->op->is_view;
}

static bool comes_first(const void *user, int64_t a, int64_t b) {
    const int64_t *ranks = user;
    return ranks[a] != ranks[b] ? ranks[a] < ranks[b] : a < b;
}

// A node that changes stored values goes as early as it may: after the guard, its operands and
// every reader of the old values. Its gradient is then still in cache, and is soon freed.
static int64_t earliest_place(const frl_plan *plan, const frl_node *node,
                              const int64_t *last_reader, frl_value guard) {
    const frl_value_record *values = plan->graph->values;
    int64_t place = values[guard].producer;
    for (int i = 0; i < FRL_MAX_INPUTS; i++) {
        if (!frl_node_reads(node, i)) continue;
        frl_value home = plan->homes[node->inputs[i]];
        place = frl_max(place, node->op->mutates & FRL_OPERAND(i) ? last_reader[home]
                                                                  : values[home].producer);
    }
    return place;
}

static ferrule_status order_steps(frl_plan *plan, frl_value guard) {
    const frl_graph *graph = plan->graph;
    int64_t *ranks =
        frl_allocate(graph->context, graph->node_count + graph->value_count, sizeof *ranks);
    if (!ranks) return FERRULE_E_MEMORY;
    int64_t *last_reader = ranks + graph->node_count, *order = plan->work;
    for (int64_t index = 0; index < graph->node_count; index++) {
        const frl_node *node = &graph->nodes[index];
        if (!is_step(node)) continue;
        order[plan->step_count++] = index;
        for (int i = 0; i < FRL_MAX_INPUTS && !node->op->mutates; i++)
            if (frl_node_reads(node, i)) last_reader[plan->homes[node->inputs[i]]] = index;
    }
    for (int64_t i = 0; i < plan->step_count; i++) {
        const frl_node *node = &graph->nodes[order[i]];
        ranks[order[i]] = node->op->mutates ? 2 * earliest_place(plan, node, last_reader, guard) + 1
                                            : 2 * order[i];
    }
    frl_sort(order, plan->step_count, comes_first, ranks);
    for (int64_t i = 0; i < plan->step_count; i++) {
        const frl_node *node = plan->steps[i].node = &graph->nodes[order[i]];
        bool after_guard = guard && order[i] > graph->values[guard].producer;
        if (plan->commit_step == i && !after_guard && !node->op->mutates) plan->commit_step++;
    }
    frl_release(graph->context, ranks);
    return FERRULE_OK;
}

// A value that is never in use is left with `last` before `first`.
static void find_lifetimes(frl_plan *plan) {
    const frl_graph *graph = plan->graph;
    for (frl_value value = 0; value < graph->value_count; value++) {
        const frl_value_record *record = &graph->values[value];
        bool fed = value && record->producer < 0 && record->region == FRL_ARENA;
        plan->blocks[value].last = fed ? plan->step_count : -1;
    }
    for (int64_t step = 0; step < plan->step_count; step++) {
        const frl_node *node = plan->steps[step].node;
        plan->blocks[graph->value_count + step] = (frl_block){.first = step, .last = step};
        for (int i = 0; i < node->op->outputs; i++)
            plan->blocks[node->outputs[i]] = (frl_block){.first = step, .last = step};
        for (int i = 0; i < FRL_MAX_INPUTS; i++) {
            frl_block *block = &plan->blocks[plan->homes[node->inputs[i]]];
            if (frl_node_reads(node, i)) block->last = frl_max(block->last, step);
        }
    }
    for (frl_value value = 0; value < graph->value_count; value++)
        if (graph->values[value].kept) plan->blocks[plan->homes[value]].last = plan->step_count;
}

static frl_value final_home(const frl_plan *plan, frl_value value) {
    while (plan->homes[value] != value) value = plan->homes[value];
    return value;
}

static bool can_overwrite(const frl_plan *plan, int64_t step, int operand) {
    const frl_node *node = plan->steps[step].node;
    const frl_value_record *values = plan->graph->values;
    frl_value home = final_home(plan, node->inputs[operand]);
    if (values[home].region != FRL_ARENA || plan->blocks[home].last != step ||
        values[home].tensor.dtype != values[node->outputs[0]].tensor.dtype)
        return false;
    for (int i = 0; i < FRL_MAX_INPUTS; i++) {
        if (!frl_node_reads(node, i) || final_home(plan, node->inputs[i]) != home) continue;
        if (!(node->op->overwrites & FRL_OPERAND(i)) ||
            !frl_shape_equal(&values[node->inputs[i]].tensor.shape,
                             &values[node->outputs[0]].tensor.shape))
            return false;
    }
    return true;
}

// An element-wise result takes the memory of an operand that dies with it, which is in cache.
static void share_memory(frl_plan *plan) {
    for (int64_t step = 0; step < plan->step_count; step++) {
        const frl_node *node = plan->steps[step].node;
        for (int i = 0; i < FRL_MAX_INPUTS; i++) {
            if (!(node->op->overwrites & FRL_OPERAND(i)) || !can_overwrite(plan, step, i)) continue;
            frl_value home = final_home(plan, node->inputs[i]);
            plan->blocks[home].last = plan->blocks[node->outputs[0]].last;
            plan->homes[node->outputs[0]] = home;
            break;
        }
    }
    for (frl_value value = 0; value < plan->graph->value_count; value++)
        plan->homes[value] = final_home(plan, value);
}

ferrule_status frl_schedule(frl_plan *plan, frl_value guard) {
    find_homes_of_views(plan);
    ferrule_status status = order_steps(plan, guard);
    if (status) return status;
    find_lifetimes(plan);
    share_memory(plan);
    return FERRULE_OK;
}
