#include "plan/placement.h"

static void note_step(frl_plan *plan, int64_t index) {
    const frl_graph *graph = plan->graph;
    const frl_node *node = plan->steps[index].node;
    frl_placement *placement = plan->placement;
    frl_berth *berths = placement->berths, *own = &berths[graph->value_count + index];
    own->is_on_host = !plan->steps[index].backend->is_on_device;
    for (int i = 0; i < node->op->outputs; i++) {
        berths[node->outputs[i]].made_at = index;
        berths[plan->homes[node->outputs[i]]].is_on_host |= own->is_on_host;
    }
    for (int i = 0; i < FRL_MAX_INPUTS; i++) {
        if (!frl_node_reads(node, i)) continue;
        frl_value home = plan->homes[node->inputs[i]];
        const frl_value_record *record = &graph->values[home];
        if (record->region == FRL_ARENA) {
            berths[home].is_on_host |= own->is_on_host;
            berths[home].is_sent = record->producer < 0;
            continue;
        }
        own->reads |= FRL_REGION(record->region);
        if (node->op->mutates & FRL_OPERAND(i)) own->changes |= FRL_REGION(record->region);
        placement->extents[record->region] =
            frl_max(placement->extents[record->region],
                    record->offset_bytes + frl_tensor_bytes(&record->tensor));
    }
}

ferrule_status frl_placement_init(frl_plan *plan) {
    const frl_graph *graph = plan->graph;
    frl_device *device = frl_context_or_default(graph->context)->device;
    if (!device) return FERRULE_OK;
    frl_placement *placement = plan->placement = frl_allocate(graph->context, 1, sizeof *placement);
    if (!placement) return FERRULE_E_MEMORY;
    placement->device = device;
    placement->layouts = -1;
    placement->mirrors.fleeting = FRL_ALL_REGIONS;
    int64_t blocks = graph->value_count + plan->step_count;
    frl_berth *berths = placement->berths = frl_allocate(graph->context, blocks, sizeof *berths);
    placement->host_blocks = frl_allocate(graph->context, blocks, sizeof(frl_block));
    if (!berths || !placement->host_blocks) return FERRULE_E_MEMORY;
    for (frl_value value = 0; value < graph->value_count; value++) berths[value].made_at = -1;
    for (int64_t i = 0; i < plan->step_count; i++) note_step(plan, i);
    for (frl_value value = 1; value < graph->value_count; value++) {
        const frl_node *node = frl_producer(graph, value);
        if (node && node->op->is_view) berths[value].made_at = berths[node->inputs[0]].made_at;
        berths[plan->homes[value]].is_on_host |= !node || graph->values[value].kept;
    }
    return FERRULE_OK;
}

void frl_placement_forget_records(frl_placement *placement) {
    frl_device *device = placement->device;
    frl_device_wait(device);
    for (int64_t i = 0; i < placement->record_count; i++)
        if (placement->records[i].recording)
            device->driver->release_recording(device->queue, placement->records[i].recording);
    placement->record_count = placement->next_record = 0;
}

void frl_placement_release(frl_plan *plan) {
    frl_placement *placement = plan->placement;
    frl_device_enter(placement->device);
    frl_placement_forget_records(placement);
    frl_device_release(placement->device, FRL_DEVICE_MEMORY, placement->arena);
    frl_device_release(placement->device, FRL_PINNED_MEMORY, plan->regions[FRL_ARENA]);
    frl_device_leave_quietly(placement->device);
    plan->regions[FRL_ARENA] = placement->arena = NULL;
    placement->arena_bytes = placement->host_bytes = 0;
    placement->layouts = -1;
}

void frl_placement_free(frl_plan *plan) {
    frl_placement *placement = plan->placement;
    if (!placement) return;
    frl_mirrors_clear(&placement->mirrors, plan->graph->context);
    frl_release(plan->graph->context, placement->berths);
    frl_release(plan->graph->context, placement->host_blocks);
    frl_release(plan->graph->context, placement);
}

// Returns the bytes of the device's whole allocation.
static int64_t lay_out_sides(const frl_plan *plan) {
    int64_t values = plan->graph->value_count, end = plan->needed_bytes;
    for (int64_t i = 0; i < values + plan->step_count; i++) {
        frl_berth *berth = &plan->placement->berths[i];
        const frl_call *call = i < values ? NULL : &plan->steps[i - values].call;
        berth->side_offset = end;
        if (berth->is_sent) end += plan->blocks[i].size_bytes;
        if (call && call->kernel->table)
            end += call->kernel->table(call).count * (int64_t)sizeof(double);
        end = frl_round_up(end, FRL_ALIGNMENT);
    }
    return end;
}

static int64_t lay_out_host(const frl_plan *plan) {
    const frl_placement *placement = plan->placement;
    int64_t count = plan->graph->value_count + plan->step_count;
    for (int64_t i = 0; i < count; i++) {
        placement->host_blocks[i] = plan->blocks[i];
        placement->host_blocks[i].offset_bytes = 0;
        if (!placement->berths[i].is_on_host) placement->host_blocks[i].size_bytes = 0;
    }
    return frl_arena_lay_out(placement->host_blocks, count, plan->work);
}

// Returns the block, or a larger one, or NULL.
static void *grow(frl_device *device, frl_memory_kind kind, void *block, int64_t *size_bytes,
                  int64_t needed_bytes) {
    if (block && needed_bytes <= *size_bytes) return block;
    frl_device_release(device, kind, block);
    *size_bytes = needed_bytes;
    return frl_device_allocate(device, kind, needed_bytes);
}

ferrule_status frl_placement_bind(frl_plan *plan) {
    frl_placement *placement = plan->placement;
    frl_device *device = placement->device;
    if (placement->layouts == plan->layouts) return FERRULE_OK;
    int64_t arena_bytes = lay_out_sides(plan), host_bytes = lay_out_host(plan);
    frl_device_enter(device);
    frl_placement_forget_records(placement);
    placement->arena =
        grow(device, FRL_DEVICE_MEMORY, placement->arena, &placement->arena_bytes, arena_bytes);
    if (placement->arena)
        plan->regions[FRL_ARENA] = grow(device, FRL_PINNED_MEMORY, plan->regions[FRL_ARENA],
                                        &placement->host_bytes, host_bytes);
    placement->layouts = plan->layouts;
    placement->has_tables = plan->laid_out = false;
    plan->arena_bytes = plan->needed_bytes;
    bool has_room = placement->arena && plan->regions[FRL_ARENA];
    return frl_device_leave(device, has_room ? FERRULE_OK : FERRULE_E_MEMORY);
}

void *frl_placement_address(const frl_plan *plan, frl_value value) {
    frl_value home = plan->homes[value];
    const frl_value_record *record = &plan->graph->values[home];
    return record->region == FRL_ARENA
               ? plan->placement->arena + plan->blocks[home].offset_bytes
               : plan->placement->addresses[record->region] + record->offset_bytes;
}
