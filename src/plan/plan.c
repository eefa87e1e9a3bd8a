#include "plan/plan.h"

#include "base/sanitizer.h"
#include "plan/placement.h"
#include "plan/schedule.h"

static ferrule_status choose_kernel(frl_step *step, const frl_plan *plan,
                                    const frl_backends *backends) {
    const frl_graph *graph = plan->graph;
    const ferrule_context *context = frl_context_or_default(graph->context);
    const frl_node *node = step->node;
    frl_call *call = &step->call;
    call->attributes = node->attributes;
    call->epsilon = node->epsilon;
    call->relu = node->relu;
    call->sums_plainly = !context->winograd;
    call->threads = (int)context->threads;
    for (int i = 0; i < FRL_MAX_INPUTS; i++) {
        if (!node->inputs[i]) continue;
        call->inputs[i] = &graph->values[node->inputs[i]].tensor;
        if (graph->values[plan->homes[node->inputs[i]]].region != FRL_ARENA)
            call->stored |= FRL_OPERAND(i);
    }
    for (int i = 0; i < node->op->outputs; i++)
        call->outputs[i] = &graph->values[node->outputs[i]].tensor;
    for (const frl_backend *const *backend = backends->list; *backend; backend++) {
        step->backend = *backend;
        call->kernel = (*backend)->find(node->op, call);
        if (call->kernel) return FERRULE_OK;
    }
    return frl_fail(FERRULE_E_USAGE, "no back end runs the op '%s'", node->op->name);
}

ferrule_status frl_plan_init(frl_plan *plan, frl_graph *graph, frl_value guard) {
    *plan = (frl_plan){.graph = graph, .failed_layer = -1};
    frl_backends backends;
    ferrule_status status = frl_backends_select(&backends, graph->context);
    if (status) return status;
    plan->preferred = backends.list[0];
    int64_t most_blocks = graph->value_count + graph->node_count;
    plan->steps = frl_allocate(graph->context, graph->node_count, sizeof *plan->steps);
    plan->homes = frl_allocate(graph->context, graph->value_count, sizeof *plan->homes);
    plan->blocks = frl_allocate(graph->context, most_blocks, sizeof *plan->blocks);
    plan->work = frl_allocate(graph->context, most_blocks, sizeof *plan->work);
    if (!plan->steps || !plan->homes || !plan->blocks || !plan->work) return FERRULE_E_MEMORY;
    status = frl_schedule(plan, guard);
    for (int64_t i = 0; i < plan->step_count && !status; i++)
        status = choose_kernel(&plan->steps[i], plan, &backends);
    return status ? status : frl_placement_init(plan);
}

static void release_arena(frl_plan *plan) {
    if (plan->placement) {
        frl_placement_release(plan);
    } else {
        frl_allow_access(plan->regions[FRL_ARENA], plan->arena_bytes, true);
        frl_release(plan->graph->context, plan->regions[FRL_ARENA]);
    }
    plan->regions[FRL_ARENA] = NULL;
    plan->arena_bytes = 0;
}

void frl_plan_free(frl_plan *plan) {
    if (!plan->graph) return;
    release_arena(plan);
    frl_placement_free(plan);
    frl_release(plan->graph->context, plan->steps);
    frl_release(plan->graph->context, plan->homes);
    frl_release(plan->graph->context, plan->blocks);
    frl_release(plan->graph->context, plan->work);
    *plan = (frl_plan){0};
}

void frl_plan_reset(frl_plan *plan) {
    release_arena(plan);
    for (int64_t i = 0; i < plan->graph->value_count + plan->step_count; i++)
        plan->blocks[i].size_bytes = 0;
    plan->measured = false;
}

int64_t frl_plan_bytes(const frl_plan *plan) {
    const frl_graph *graph = plan->graph;
    size_t tables = (size_t)graph->node_capacity * sizeof *graph->nodes +
                    (size_t)graph->value_capacity * sizeof *graph->values +
                    (size_t)graph->node_count * sizeof *plan->steps +
                    (size_t)graph->value_count * sizeof *plan->homes +
                    (size_t)(graph->value_count + graph->node_count) *
                        (sizeof *plan->blocks + sizeof *plan->work);
    return plan->needed_bytes + (int64_t)tables;
}

int64_t frl_plan_packed_bytes(const frl_plan *plan) {
    int64_t total = 0;
    for (int64_t i = 0; i < plan->step_count; i++) total += frl_packed_bytes(&plan->steps[i].call);
    return total;
}

void frl_plan_set_shape(frl_plan *plan, frl_value fed, const ferrule_shape *shape) {
    ferrule_shape *current = &plan->graph->values[fed].tensor.shape;
    plan->measured &= frl_shape_equal(current, shape);
    *current = *shape;
}

static ferrule_status infer_node(frl_graph *graph, const frl_node *node) {
    ferrule_status status = frl_node_infer(graph, node);
    if (status || !node->inputs[FRL_TAIL_RESIDUAL]) return status;
    // Fusion took two free axes to be equal, as the sum that it replaced would have checked.
    ferrule_shape output = frl_shape_of(graph, node->outputs[0]);
    ferrule_shape residual = frl_shape_of(graph, node->inputs[FRL_TAIL_RESIDUAL]);
    if (frl_shape_equal(&output, &residual)) return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE, "its output %s is added to %s; make each axis equal",
                    frl_shape_text(&output).chars, frl_shape_text(&residual).chars);
}

// Returns whether the block had to grow. It never shrinks, so sizes seen once stay free of cost.
static bool reserve(frl_block *block, int64_t size_bytes) {
    if (size_bytes <= block->size_bytes) return false;
    block->size_bytes = size_bytes;
    return true;
}

static bool is_in_arena(const frl_plan *plan, frl_value home) {
    return plan->graph->values[home].region == FRL_ARENA && plan->blocks[home].last >= 0;
}

static void offer_pack(frl_step *step) {
    bool suits = step->pack && step->pack->key.size_bytes == frl_packed_bytes(&step->call);
    step->call.packed = suits ? step->pack->values : NULL;
}

ferrule_status frl_plan_measure(frl_plan *plan) {
    if (plan->measured) return FERRULE_OK;
    frl_graph *graph = plan->graph;
    plan->failed_layer = -1;
    for (frl_value value = 1; value < graph->value_count; value++) {
        if (graph->values[value].producer >= 0) continue;
        ferrule_status status = frl_shape_check(&graph->values[value].tensor.shape, false);
        if (status) return status;
    }
    for (int64_t i = 0; i < graph->node_count; i++) {
        ferrule_status status = infer_node(graph, &graph->nodes[i]);
        if (!status) continue;
        plan->failed_layer = graph->nodes[i].layer;
        return status;
    }
    bool grew = false;
    for (frl_value value = 1; value < graph->value_count; value++)
        if (plan->homes[value] == value && is_in_arena(plan, value))
            grew |= reserve(&plan->blocks[value], frl_tensor_bytes(&graph->values[value].tensor));
    for (int64_t i = 0; i < plan->step_count; i++) {
        const frl_call *call = &plan->steps[i].call;
        offer_pack(&plan->steps[i]);
        if (call->kernel->scratch_bytes)
            grew |=
                reserve(&plan->blocks[graph->value_count + i], call->kernel->scratch_bytes(call));
    }
    if (grew) {
        plan->needed_bytes =
            frl_arena_lay_out(plan->blocks, graph->value_count + plan->step_count, plan->work);
        plan->laid_out = false;
        plan->layouts++;
    }
    plan->measured = true;
    return FERRULE_OK;
}

static void point_tensors(frl_plan *plan) {
    frl_graph *graph = plan->graph;
    char *arena = plan->regions[FRL_ARENA];
    const frl_placement *placement = plan->placement;
    const frl_block *blocks = placement ? placement->host_blocks : plan->blocks;
    if (!placement) frl_allow_access(arena, plan->arena_bytes, false);
    for (frl_value value = 1; value < graph->value_count; value++) {
        frl_value home = plan->homes[value];
        const frl_value_record *record = &graph->values[home];
        const frl_block *block = &blocks[home];
        void **data = &graph->values[value].tensor.data;
        if (record->region != FRL_ARENA) {
            *data = (char *)plan->regions[record->region] + record->offset_bytes;
        } else if (is_in_arena(plan, home) && (!placement || placement->berths[home].is_on_host)) {
            *data = arena + block->offset_bytes;
            if (record->producer < 0) frl_allow_access(*data, block->size_bytes, true);
        }
    }
    for (int64_t i = 0; i < plan->step_count; i++)
        plan->steps[i].call.scratch = arena + blocks[graph->value_count + i].offset_bytes;
    plan->laid_out = true;
}

static ferrule_status make_packs(frl_plan *plan) {
    for (frl_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->call.packed || frl_packed_bytes(&step->call) == 0) continue;
        step->pack = frl_packs_get(plan->packs, plan->graph->context, &step->call);
        if (!step->pack) return FERRULE_E_MEMORY;
        offer_pack(step);
    }
    return FERRULE_OK;
}

static ferrule_status grow_arena(frl_plan *plan) {
    release_arena(plan);
    plan->regions[FRL_ARENA] = frl_allocate_raw(plan->graph->context, plan->needed_bytes, 1);
    if (!plan->regions[FRL_ARENA]) return FERRULE_E_MEMORY;
    plan->arena_bytes = plan->needed_bytes;
    return FERRULE_OK;
}

ferrule_status frl_plan_bind(frl_plan *plan, void *const regions[FRL_MAX_REGIONS]) {
    ferrule_status status = frl_plan_measure(plan);
    if (status) return status;
    bool grows = !plan->placement && plan->needed_bytes > plan->arena_bytes;
    status = grows ? grow_arena(plan) : plan->placement ? frl_placement_bind(plan) : FERRULE_OK;
    if (status) {
        frl_plan_reset(plan); // So that a smaller batch can still succeed.
        return status;
    }
    for (int region = FRL_ARENA + 1; region < FRL_MAX_REGIONS; region++) {
        plan->laid_out &= plan->regions[region] == regions[region];
        plan->regions[region] = regions[region];
    }
    if (!plan->laid_out) point_tensors(plan);
    return grows && plan->packs ? make_packs(plan) : FERRULE_OK;
}
