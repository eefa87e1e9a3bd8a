// Ever lower targets are rehearsed, and each order is written as a graph and planned in earnest.
// The targets do not depend on the limit, so a least that is reported is found again.
#include "plan/recompute.h"

#include "plan/evict.h"

// Targets, as shares of the usual arena. They start above it, since a rehearsal overwrites nothing.
#define FIRST_TARGET 1.3
#define NEXT_TARGET 0.97
#define LAST_TARGET 0.01

// The search ends after this many targets in a row that could not be met.
enum { MOST_MISSES = 6 };

typedef struct {
    frl_graph graph;
    frl_plan plan;
    frl_recomputation figures;
} draft;

typedef struct {
    frl_graph *graph;
    const frl_graph *unsized;
    frl_value *latest; // For each of the unsized graph's values, its newest copy.
    int32_t *places;   // Where each of its nodes has gone.
} rewriting;

static void add_node(frl_graph *graph, const frl_node *node) {
    if (!graph->status)
        graph->status = frl_reserve(graph->context, &graph->nodes, &graph->node_capacity,
                                    graph->node_count + 1, sizeof *node);
    if (!graph->status) graph->nodes[graph->node_count++] = *node;
}

// The copy's outputs take the place of the original's, for all that read them from now on.
static void add_copy(const rewriting *job, frl_node node) {
    frl_graph *graph = job->graph;
    if (!graph->status)
        graph->status = frl_reserve(graph->context, &graph->values, &graph->value_capacity,
                                    graph->value_count + FRL_MAX_OUTPUTS, sizeof *graph->values);
    for (int i = 0; i < node.op->outputs && !graph->status; i++) {
        const frl_value_record *original = &job->unsized->values[node.outputs[i]];
        frl_value copy = (frl_value)graph->value_count++;
        graph->values[copy] = (frl_value_record){original->tensor, (int32_t)graph->node_count};
        if (!original->kept) job->latest[node.outputs[i]] = copy;
        node.outputs[i] = copy;
    }
    add_node(graph, &node);
}

// A view is made anew when what it shows has been.
static frl_value newest(const rewriting *job, frl_value value) {
    const frl_node *source = frl_producer(job->unsized, value);
    if (!source || !source->op->is_view || job->graph->status) return job->latest[value];
    frl_node view = *source;
    view.inputs[0] = newest(job, view.inputs[0]);
    frl_value latest = job->latest[value];
    if (latest == value ? view.inputs[0] != source->inputs[0]
                        : view.inputs[0] != frl_producer(job->graph, latest)->inputs[0])
        add_copy(job, view);
    return job->latest[value];
}

static frl_node with_newest_operands(const rewriting *job, int64_t index) {
    frl_node node = job->unsized->nodes[index];
    for (int i = 0; i < FRL_MAX_INPUTS; i++)
        if (frl_node_reads(&node, i)) node.inputs[i] = newest(job, node.inputs[i]);
    return node;
}

static void move_node(const rewriting *job, int64_t index, const frl_node *node) {
    job->places[index] = (int32_t)job->graph->node_count;
    add_node(job->graph, node);
}

// Nodes keep their order, with the copies among them. Those that change stored values go last, for
// the schedule to bring forward again as far as it then may. They wait in `changed`.
static void rewrite(const rewriting *job, const frl_rehearsal *rehearsal, frl_node *changed) {
    const frl_plan *plan = rehearsal->plan;
    const frl_graph *unsized = job->unsized;
    int64_t moved = 0;
    for (frl_value value = 0; value < unsized->value_count; value++) job->latest[value] = value;
    for (int64_t i = 0, now = 0; i < rehearsal->count; i++) {
        int64_t index = plan->steps[rehearsal->order[i]].node - plan->graph->nodes;
        bool is_repeat = rehearsal->order[i] < now, mutates = unsized->nodes[index].op->mutates;
        now += !is_repeat;
        for (; moved < index && !mutates; moved++)
            if (!unsized->nodes[moved].op->mutates) move_node(job, moved, &unsized->nodes[moved]);
        frl_node node = with_newest_operands(job, index);
        if (is_repeat) {
            add_copy(job, node);
        } else if (mutates) {
            changed[index] = node;
        } else {
            move_node(job, moved++, &node);
        }
    }
    for (; moved < unsized->node_count; moved++)
        if (!unsized->nodes[moved].op->mutates) move_node(job, moved, &unsized->nodes[moved]);
    for (int64_t i = 0; i < unsized->node_count; i++)
        if (unsized->nodes[i].op->mutates) move_node(job, i, &changed[i]);
    for (frl_value value = 1; value < unsized->value_count; value++)
        if (unsized->values[value].producer >= 0)
            job->graph->values[value].producer = job->places[unsized->values[value].producer];
}

// The result is a copy, which has no spare room to count against the limit.
static ferrule_status write_graph(frl_graph *out, const frl_rehearsal *rehearsal,
                                  const frl_graph *unsized) {
    const ferrule_context *context = unsized->context;
    frl_graph graph;
    ferrule_status status = frl_graph_copy(&graph, unsized);
    rewriting job = {&graph, unsized,
                     frl_allocate(context, unsized->value_count, sizeof(frl_value)),
                     frl_allocate(context, unsized->node_count, sizeof(int32_t))};
    frl_node *changed = frl_allocate(context, unsized->node_count, sizeof *changed);
    graph.node_count = 0;
    if (!job.latest || !job.places || !changed) status = FERRULE_E_MEMORY;
    if (!status) rewrite(&job, rehearsal, changed);
    if (!status) status = graph.status ? graph.status : frl_graph_copy(out, &graph);
    frl_release(context, job.latest);
    frl_release(context, job.places);
    frl_release(context, changed);
    frl_graph_free(&graph);
    return status;
}

static void free_draft(draft *out) {
    frl_plan_free(&out->plan);
    frl_graph_free(&out->graph);
}

// It is planned with its axes still free, so that it holds for batches of any size.
static ferrule_status make_draft(draft *out, const frl_rehearsal *rehearsal,
                                 const frl_graph *unsized, frl_value guard) {
    const frl_plan *usual = rehearsal->plan;
    ferrule_status status = write_graph(&out->graph, rehearsal, unsized);
    if (!status) status = frl_plan_init(&out->plan, &out->graph, guard);
    for (frl_value value = 1; value < unsized->value_count && !status; value++)
        if (unsized->values[value].producer < 0)
            frl_plan_set_shape(&out->plan, value, &frl_plan_tensor(usual, value)->shape);
    if (!status) status = frl_plan_measure(&out->plan);
    if (status) return status;
    out->figures = (frl_recomputation){frl_plan_bytes(&out->plan),
                                       rehearsal->count - usual->step_count, rehearsal->passes};
    return FERRULE_OK;
}

// Leaves `out` with the first draft that fits, or else with no graph and the figures of the least.
static ferrule_status descend(draft *out, frl_rehearsal *rehearsal, const frl_graph *unsized,
                              frl_value guard, bool hoards, int64_t limit_bytes) {
    frl_recomputation least = {frl_plan_bytes(rehearsal->plan)};
    double usual_bytes = (double)rehearsal->plan->needed_bytes, share = FIRST_TARGET;
    for (int misses = 0; misses < MOST_MISSES && share > LAST_TARGET;) {
        int64_t target_bytes = (int64_t)(share * usual_bytes);
        bool is_done = frl_rehearse(rehearsal, target_bytes, hoards);
        share *= NEXT_TARGET;
        misses = share > 1 || (is_done && rehearsal->peak_bytes == target_bytes) ? 0 : misses + 1;
        if (!is_done || rehearsal->count == rehearsal->plan->step_count) continue;
        ferrule_status status = make_draft(out, rehearsal, unsized, guard);
        if (status || out->figures.bytes <= limit_bytes) return status;
        if (out->figures.bytes < least.bytes) least = out->figures;
        free_draft(out);
    }
    out->figures = least;
    return FERRULE_OK;
}

// The plan's pointers into the graph's tables stay good, since those only change hands.
static void adopt(frl_plan *plan, draft *chosen) {
    frl_graph *graph = plan->graph, old = *graph;
    frl_plan_free(plan);
    *plan = chosen->plan;
    plan->graph = graph;
    *graph = chosen->graph;
    graph->blocks = old.blocks;
    old.blocks = NULL;
    *chosen = (draft){old};
}

ferrule_status frl_recompute(frl_recomputation *out, frl_plan *plan, const frl_graph *unsized,
                             frl_value guard, int64_t limit_bytes) {
    *out = (frl_recomputation){frl_plan_bytes(plan)};
    if (out->bytes <= limit_bytes) return FERRULE_OK;
    frl_rehearsal rehearsal;
    draft plain = {0}, hoarding = {0};
    ferrule_status status = frl_rehearsal_init(&rehearsal, plan, guard);
    if (!status) status = descend(&plain, &rehearsal, unsized, guard, false, limit_bytes);
    if (!status) status = descend(&hoarding, &rehearsal, unsized, guard, true, limit_bytes);
    frl_rehearsal_free(&rehearsal);
    bool both_fit = frl_max(plain.figures.bytes, hoarding.figures.bytes) <= limit_bytes;
    bool hoards = both_fit ? hoarding.figures.passes < plain.figures.passes
                           : hoarding.figures.bytes < plain.figures.bytes;
    draft *chosen = hoards ? &hoarding : &plain;
    *out = chosen->figures;
    if (!status && out->bytes <= limit_bytes) adopt(plan, chosen);
    free_draft(&plain);
    free_draft(&hoarding);
    return status;
}
