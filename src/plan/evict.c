#include "plan/evict.h"

#include "op/foreign.h"
#include "op/ranks.h"
#include "plan/cost.h"

#include <math.h>

// The repeats may be this many forward passes' work, and the order this many times the plan's
// steps.
enum { MOST_PASSES = 4, MOST_GROWTH = 4 };

// Multiplications that take about as long as reading or writing one element.
enum { PRODUCTS_PER_ELEMENT = 16 };

typedef struct frl_act {
    const frl_node *node;
    double cost;
    bool can_repeat;
    int operand_count;
    frl_value operands[FRL_MAX_INPUTS]; // Those that steps make, seen through any views.
    int32_t next_uses[FRL_MAX_INPUTS];  // The step that reads each after this one, or 0.
} act;

typedef struct frl_holding {
    int64_t size_bytes;
    int32_t maker;     // -1 if no step makes it.
    int32_t first_use; // 0 if there is none, since no step reads before one has written.
    int32_t horizon;   // The last step at which it could serve to make another value again.
    bool is_pinned;

    bool is_held;
    int32_t next_use, locks;
    double before, after; // The work of making it again, and of making what is missing after it.
} holding;

typedef struct {
    frl_rehearsal *out;
    bool hoards;
    int64_t now, held_bytes;
} stage;

static double cost_of(const frl_step *step) {
    const frl_op *op = step->node->op;
    double cost = frl_step_multiplications(step) / PRODUCTS_PER_ELEMENT;
    for (int i = 0; i < FRL_MAX_INPUTS; i++)
        if (frl_node_reads(step->node, i)) cost += (double)frl_tensor_count(step->call.inputs[i]);
    for (int i = 0; i < op->outputs; i++) cost += (double)frl_tensor_count(step->call.outputs[i]);
    return cost;
}

static frl_value behind_views(const frl_graph *graph, frl_value value) {
    for (const frl_node *node; (node = frl_producer(graph, value)) && node->op->is_view;)
        value = node->inputs[0];
    return value;
}

// A program's own kernel might not give the same result twice, nor other ranks join in. What the
// running statistics are made of is pinned, so that they move in the same order.
static void cast_step(frl_rehearsal *rehearsal, int32_t step, frl_value guard) {
    const frl_plan *plan = rehearsal->plan;
    const frl_graph *graph = plan->graph;
    const frl_node *node = plan->steps[step].node;
    bool is_forward = node - graph->nodes <= graph->values[guard].producer;
    act *at = &rehearsal->acts[step];
    at->node = node;
    at->can_repeat = is_forward && !node->op->mutates && node->op != &frl_op_foreign &&
                     node->op != &frl_op_sum_ranks;
    if (at->can_repeat) rehearsal->forward_cost += at->cost = cost_of(&plan->steps[step]);
    for (int i = 0; i < FRL_MAX_INPUTS; i++) {
        frl_value value = behind_views(graph, node->inputs[i]);
        if (!frl_node_reads(node, i) || rehearsal->holdings[value].maker < 0) continue;
        at->operands[at->operand_count++] = value;
        rehearsal->holdings[value].is_pinned |= is_forward && node->op->mutates;
    }
    for (int i = 0; i < node->op->outputs; i++)
        rehearsal->holdings[node->outputs[i]] =
            (holding){frl_tensor_bytes(frl_plan_tensor(plan, node->outputs[i])), step,
                      .is_pinned = !at->can_repeat};
}

static void look_ahead(frl_rehearsal *rehearsal) {
    const frl_plan *plan = rehearsal->plan;
    for (frl_value value = 1; value < plan->graph->value_count; value++) {
        if (!plan->graph->values[value].kept) continue;
        holding *kept = &rehearsal->holdings[behind_views(plan->graph, value)];
        kept->is_pinned = true;
        kept->horizon = (int32_t)plan->step_count;
    }
    for (int32_t step = (int32_t)plan->step_count - 1; step >= 0; step--) {
        act *at = &rehearsal->acts[step];
        int64_t horizon = step;
        for (int i = 0; i < at->node->op->outputs; i++) {
            const holding *output = &rehearsal->holdings[at->node->outputs[i]];
            if (!output->is_pinned) horizon = frl_max(horizon, output->horizon);
        }
        for (int i = at->operand_count - 1; i >= 0; i--) {
            holding *operand = &rehearsal->holdings[at->operands[i]];
            at->next_uses[i] = operand->first_use;
            operand->first_use = step;
            operand->horizon = (int32_t)frl_max(operand->horizon, horizon);
        }
    }
}

ferrule_status frl_rehearsal_init(frl_rehearsal *rehearsal, const frl_plan *plan, frl_value guard) {
    const frl_graph *graph = plan->graph;
    *rehearsal = (frl_rehearsal){
        plan, frl_allocate(graph->context, plan->step_count, sizeof(act)),
        frl_allocate(graph->context, graph->value_count, sizeof(holding)),
        .order = frl_allocate(graph->context, MOST_GROWTH * plan->step_count, sizeof(int64_t))};
    if (!rehearsal->acts || !rehearsal->holdings || !rehearsal->order) return FERRULE_E_MEMORY;
    for (frl_value value = 0; value < graph->value_count; value++)
        rehearsal->holdings[value].maker = -1;
    for (int32_t step = 0; step < plan->step_count; step++) cast_step(rehearsal, step, guard);
    look_ahead(rehearsal);
    return FERRULE_OK;
}

void frl_rehearsal_free(frl_rehearsal *rehearsal) {
    const ferrule_context *context = rehearsal->plan->graph->context;
    frl_release(context, rehearsal->acts);
    frl_release(context, rehearsal->holdings);
    frl_release(context, rehearsal->order);
}

static void hold(stage *play, holding *value, bool is_held) {
    play->held_bytes += (is_held - value->is_held) * value->size_bytes;
    value->is_held = is_held;
}

static bool is_wanted(const stage *play, const holding *value) {
    return value->horizon >= play->now && (value->next_use || value->is_pinned || play->hoards);
}

// A value between long runs of missing ones is dear, and so becomes a checkpoint. Only the longest
// run counts, since a sum would double at each residual connection.
static void appraise(const stage *play) {
    holding *holdings = play->out->holdings;
    const act *acts = play->out->acts,
              *end = acts + frl_min(play->now, play->out->plan->commit_step);
    for (const act *at = acts; at < end; at++) {
        double before = 0;
        for (int i = 0; i < at->operand_count; i++)
            if (!holdings[at->operands[i]].is_held)
                before = fmax(before, holdings[at->operands[i]].before);
        for (int i = 0; i < at->node->op->outputs; i++) {
            holdings[at->node->outputs[i]].before = before + at->cost;
            holdings[at->node->outputs[i]].after = 0;
        }
    }
    for (const act *at = end; at-- > acts;) {
        double after = 0;
        for (int i = 0; i < at->node->op->outputs; i++) {
            const holding *output = &holdings[at->node->outputs[i]];
            if (!output->is_held && (output->next_use || output->after > 0))
                after = fmax(after, output->after + at->cost);
        }
        for (int i = 0; i < at->operand_count; i++)
            holdings[at->operands[i]].after = fmax(holdings[at->operands[i]].after, after);
    }
}

// The one that frees the most bytes, for the longest, for the least work. NULL if none can go.
static holding *least_worth(const stage *play) {
    holding *holdings = play->out->holdings, *least = NULL;
    double lowest = INFINITY;
    appraise(play);
    for (holding *value = holdings; value < holdings + play->out->plan->graph->value_count;
         value++) {
        if (!value->is_held || value->is_pinned || value->locks) continue;
        if (!is_wanted(play, value)) return value;
        int64_t idle = (value->next_use ? value->next_use : value->horizon) - play->now + 1;
        double worth = (value->before + value->after) / ((double)value->size_bytes * (double)idle);
        if (worth >= lowest) continue;
        lowest = worth;
        least = value;
    }
    return least;
}

static bool perform(stage *play, int64_t step) {
    frl_rehearsal *out = play->out;
    const act *at = &out->acts[step];
    for (int i = 0; i < at->operand_count; i++) out->holdings[at->operands[i]].locks++;
    for (int i = 0; i < at->operand_count; i++) {
        const holding *operand = &out->holdings[at->operands[i]];
        if (!operand->is_held && !perform(play, operand->maker)) return false;
    }
    if (step < play->now) out->passes += at->cost / out->forward_cost;
    if (out->passes > MOST_PASSES || out->count == MOST_GROWTH * out->plan->step_count)
        return false;
    out->order[out->count++] = step;
    for (int i = 0; i < at->node->op->outputs; i++) {
        hold(play, &out->holdings[at->node->outputs[i]], true);
        out->holdings[at->node->outputs[i]].locks++;
    }
    int64_t scratch_bytes = out->plan->blocks[out->plan->graph->value_count + step].size_bytes;
    for (holding *value;
         play->held_bytes + scratch_bytes > out->peak_bytes && (value = least_worth(play));)
        hold(play, value, false);
    // Once the arena has had to be larger, the rest may as well use it.
    out->peak_bytes = frl_max(out->peak_bytes, play->held_bytes + scratch_bytes);
    for (int i = 0; i < at->node->op->outputs; i++) out->holdings[at->node->outputs[i]].locks--;
    for (int i = 0; i < at->operand_count; i++) out->holdings[at->operands[i]].locks--;
    return true;
}

bool frl_rehearse(frl_rehearsal *rehearsal, int64_t target_bytes, bool hoards) {
    holding *holdings = rehearsal->holdings, *end = holdings + rehearsal->plan->graph->value_count;
    for (holding *value = holdings; value < end; value++) {
        value->is_held = false;
        value->locks = 0;
        value->next_use = value->first_use;
    }
    rehearsal->count = 0;
    rehearsal->passes = 0;
    rehearsal->peak_bytes = target_bytes;
    for (stage play = {rehearsal, hoards}; play.now < rehearsal->plan->step_count;) {
        if (!perform(&play, play.now)) return false;
        const act *done = &rehearsal->acts[play.now++];
        for (int i = 0; i < done->operand_count; i++)
            holdings[done->operands[i]].next_use = done->next_uses[i];
        for (holding *value = holdings; value < end; value++)
            if (value->is_held && !is_wanted(&play, value)) hold(&play, value, false);
    }
    return true;
}
