// A run waits only for what the host needs of it. The backward pass of training gives the host
// nothing, so the next batch is assembled, and sent to the inbox, while that pass is still running.
#include "plan/dispatch.h"

#include "base/random.h"
#include "base/system.h"
#include "plan/cost.h"
#include "plan/placement.h"

enum { INSPECTED_AT_ONCE = 2048 };

typedef struct {
    frl_plan *plan;
    frl_placement *placement;
    frl_device *device;
    frl_mirrors *mirrors;
} run;

static const frl_berth *berth_of_step(const run *at, int64_t step) {
    return &at->placement->berths[at->plan->graph->value_count + step];
}

static int64_t bytes_of(const run *at, frl_value value) {
    return frl_tensor_bytes(frl_plan_tensor(at->plan, value));
}

// The queue must not be using the value's memory.
static void send_value(const run *at, frl_value value) {
    at->device->driver->send(at->device->queue, frl_placement_address(at->plan, value),
                             frl_plan_tensor(at->plan, value)->data, bytes_of(at, value));
}

static void fetch_value(const run *at, frl_value value) {
    at->device->driver->fetch(at->device->queue, frl_plan_tensor(at->plan, value)->data,
                              frl_placement_address(at->plan, value), bytes_of(at, value));
}

static void send_tables(const run *at) {
    for (int64_t step = 0; step < at->plan->step_count; step++) {
        const frl_call *call = &at->plan->steps[step].call;
        if (!call->kernel->table) continue;
        frl_kernel_table table = call->kernel->table(call);
        at->device->driver->send(at->device->queue,
                                 at->placement->arena + berth_of_step(at, step)->side_offset,
                                 table.values, table.count * (int64_t)sizeof(double));
    }
    at->placement->has_tables = true;
}

// Sends what the host may have written since the last run.
static void send_inputs(const run *at, int64_t first) {
    frl_placement *placement = at->placement;
    frl_device *device = at->device;
    if (!placement->has_tables) send_tables(at);
    if (first == 0 && placement->inbox_waits == device->waits) frl_device_wait(device);
    for (frl_value value = 1; value < at->plan->graph->value_count; value++) {
        const frl_berth *berth = &placement->berths[value];
        if (first == 0 && berth->is_sent)
            device->driver->send(device->queue, placement->arena + berth->side_offset,
                                 frl_plan_tensor(at->plan, value)->data, bytes_of(at, value));
        if (!at->plan->graph->values[value].editable || berth->made_at >= first) continue;
        frl_device_wait(device);
        send_value(at, value);
    }
    for (int region = 0; region < FRL_MAX_REGIONS; region++)
        if (at->mirrors->fleeting & FRL_REGION(region))
            at->mirrors->regions[region].state = FRL_HOST_IS_AHEAD;
}

// Has the device ready with the regions that some steps read, and notes those that they change.
static ferrule_status send_regions(const run *at, int64_t first, int64_t end) {
    frl_placement *placement = at->placement;
    unsigned reads = 0, changes = 0;
    for (int64_t step = first; step < end; step++) {
        reads |= berth_of_step(at, step)->reads;
        changes |= berth_of_step(at, step)->changes;
    }
    for (int region = 0; region < FRL_MAX_REGIONS; region++) {
        if (!(reads & FRL_REGION(region))) continue;
        frl_mirror *mirror = &at->mirrors->regions[region];
        ferrule_status status = frl_mirror_send(mirror, at->device, at->plan->regions[region],
                                                placement->extents[region]);
        if (status) return status;
        if (placement->addresses[region] && placement->addresses[region] != mirror->address)
            frl_placement_forget_records(placement);
        placement->addresses[region] = mirror->address;
    }
    for (int region = 0; region < FRL_MAX_REGIONS; region++)
        if (changes & FRL_REGION(region)) at->mirrors->regions[region].state = FRL_DEVICE_IS_AHEAD;
    return FERRULE_OK;
}

static void queue_step(const run *at, int64_t index) {
    const frl_plan *plan = at->plan;
    const frl_node *node = plan->steps[index].node;
    frl_call call = plan->steps[index].call;
    frl_tensor inputs[FRL_MAX_INPUTS], outputs[FRL_MAX_OUTPUTS];
    for (int i = 0; i < FRL_MAX_INPUTS; i++) {
        if (!call.inputs[i]) continue;
        inputs[i] = *call.inputs[i];
        inputs[i].data =
            frl_node_reads(node, i) ? frl_placement_address(plan, node->inputs[i]) : NULL;
        call.inputs[i] = &inputs[i];
    }
    for (int i = 0; i < node->op->outputs; i++) {
        outputs[i] = *call.outputs[i];
        outputs[i].data = frl_placement_address(plan, node->outputs[i]);
        call.outputs[i] = &outputs[i];
    }
    char *arena = at->placement->arena;
    call.device = at->device;
    call.scratch = arena + plan->blocks[plan->graph->value_count + index].offset_bytes;
    if (call.kernel->table)
        call.table = (const void *)(arena + berth_of_step(at, index)->side_offset);
    call.kernel->run(&call);
}

static void empty_inbox(const run *at) {
    for (frl_value value = 1; value < at->plan->graph->value_count; value++) {
        const frl_berth *berth = &at->placement->berths[value];
        if (berth->is_sent)
            at->device->driver->copy(at->device->queue, frl_placement_address(at->plan, value),
                                     at->placement->arena + berth->side_offset,
                                     bytes_of(at, value));
    }
}

static void queue_steps(const run *at, int64_t first, int64_t end) {
    if (first == 0) empty_inbox(at);
    for (int64_t step = first; step < end; step++) queue_step(at, step);
}

// Every other shape follows from those of the fed values.
static uint64_t hash_shapes(const frl_graph *graph) {
    uint64_t hash = 0;
    for (const frl_value_record *record = graph->values;
         record < graph->values + graph->value_count; record++) {
        if (record->producer >= 0 || record->region != FRL_ARENA) continue;
        for (int axis = 0; axis < record->tensor.shape.rank; axis++)
            hash = frl_random_bits(hash, (uint64_t)record->tensor.shape.sizes[axis]);
    }
    return hash;
}

// NULL the first time that the stretch is seen. Once the table is full, a new one takes the place
// of one that never came round again, so sizes that always differ cost no recording.
static frl_stretch_record *find_record(const run *at, int64_t first, int64_t end) {
    frl_placement *placement = at->placement;
    frl_stretch_record wanted = {first, end, hash_shapes(at->plan->graph)};
    for (int64_t i = 0; i < placement->record_count; i++) {
        frl_stretch_record *record = &placement->records[i];
        if (record->first == first && record->end == end && record->shapes == wanted.shapes)
            return record;
    }
    frl_stretch_record *place = &placement->records[placement->next_record];
    if (placement->record_count < FRL_MOST_RECORDS) {
        placement->record_count++;
        *place = wanted;
    } else if (!place->recording) {
        *place = wanted;
    }
    placement->next_record = (placement->next_record + 1) % FRL_MOST_RECORDS;
    return NULL;
}

// The first time round is not recorded, since a vendor's library then prepares what it needs.
static void run_stretch(const run *at, int64_t first, int64_t end) {
    const frl_driver *driver = at->device->driver;
    frl_queue *queue = at->device->queue;
    frl_stretch_record *record = at->device->records ? find_record(at, first, end) : NULL;
    if (!record) {
        queue_steps(at, first, end);
        return;
    }
    if (!record->recording) {
        driver->begin_recording(queue);
        queue_steps(at, first, end);
        record->recording = driver->end_recording(queue);
    }
    if (record->recording) driver->replay(queue, record->recording);
}

// The lock is let go meanwhile, since the kernel may be the program's own.
static const frl_node *fall_back(const run *at, int64_t step, bool inspects) {
    const frl_node *node = at->plan->steps[step].node;
    const frl_berth *berth = berth_of_step(at, step);
    if (step == 0) empty_inbox(at);
    for (int i = 0; i < FRL_MAX_INPUTS; i++)
        if (frl_node_reads(node, i) && at->placement->berths[node->inputs[i]].made_at >= 0)
            fetch_value(at, node->inputs[i]);
    for (int region = 0; region < FRL_MAX_REGIONS; region++)
        if (berth->reads & FRL_REGION(region))
            frl_mirror_fetch(&at->mirrors->regions[region], at->device);
    frl_device_wait(at->device);
    if (frl_device_has_failed(at->device)) return NULL;
    frl_device_leave_quietly(at->device);
    const frl_node *fault = frl_plan_run_on_host(at->plan, step, step + 1, inspects);
    frl_device_enter(at->device);
    for (int i = 0; i < node->op->outputs; i++) send_value(at, node->outputs[i]);
    for (int region = 0; region < FRL_MAX_REGIONS; region++)
        if (berth->changes & FRL_REGION(region))
            at->mirrors->regions[region].state = FRL_HOST_IS_AHEAD;
    return fault;
}

static bool is_finite(const run *at, frl_value value) {
    const frl_tensor *tensor = frl_plan_tensor(at->plan, value);
    double piece[INSPECTED_AT_ONCE] = {0};
    for (int64_t i = 0, total = frl_tensor_count(tensor); i < total; i += INSPECTED_AT_ONCE) {
        int64_t count = frl_min(INSPECTED_AT_ONCE, total - i);
        at->device->driver->fetch(
            at->device->queue, piece,
            frl_element(tensor->dtype, frl_placement_address(at->plan, value), i),
            count * (int64_t)frl_dtype_size(tensor->dtype));
        frl_device_wait(at->device);
        if (frl_find_non_finite(tensor->dtype, piece, count) >= 0) return false;
    }
    return true;
}

static const frl_node *watch_step(const run *at, int64_t index, bool inspects) {
    frl_step *step = &at->plan->steps[index];
    frl_device_wait(at->device);
    double start = frl_seconds();
    queue_steps(at, index, index + 1);
    frl_device_wait(at->device);
    if (at->plan->is_timed) frl_step_tally(step, frl_seconds() - start);
    for (int i = 0; inspects && i < step->node->op->outputs - step->node->op->saves; i++)
        if (!is_finite(at, step->node->outputs[i])) return step->node;
    return NULL;
}

static void fetch_results(const run *at, int64_t first, int64_t end) {
    bool fetches = false;
    for (frl_value value = 1; value < at->plan->graph->value_count; value++) {
        int64_t made_at = at->placement->berths[value].made_at;
        const frl_value_record *record = &at->plan->graph->values[value];
        bool is_wanted = record->kept && !(record->is_shown && at->plan->shows_nothing);
        if (!is_wanted || made_at < first || made_at >= end) continue;
        fetch_value(at, value);
        fetches = true;
    }
    if (fetches) frl_device_wait(at->device);
    for (int region = 0; region < FRL_MAX_REGIONS; region++)
        if (at->mirrors->fleeting & FRL_REGION(region))
            frl_mirror_fetch(&at->mirrors->regions[region], at->device);
}

ferrule_status frl_dispatch(const frl_node **fault, frl_plan *plan, int64_t first, int64_t end) {
    frl_placement *placement = plan->placement;
    const run at = {plan, placement, placement->device,
                    plan->mirrors ? plan->mirrors : &placement->mirrors};
    bool inspects = fault != NULL, is_watched = inspects || plan->is_timed;
    const frl_node *found = NULL;
    ferrule_status status = FERRULE_OK;
    frl_device_enter(at.device);
    send_inputs(&at, first);
    for (int64_t step = first, next = 0; step < end; step = next) {
        if (status || found || frl_device_has_failed(at.device)) break;
        next = step + 1;
        if (berth_of_step(&at, step)->is_on_host) {
            found = fall_back(&at, step, inspects);
            continue;
        }
        while (!is_watched && next < end && !berth_of_step(&at, next)->is_on_host) next++;
        status = send_regions(&at, step, next);
        if (!status && is_watched) found = watch_step(&at, step, inspects);
        if (!status && !is_watched) run_stretch(&at, step, next);
        if (step == 0) placement->inbox_waits = at.device->waits;
    }
    fetch_results(&at, first, status || found ? first : end);
    if (fault) *fault = found;
    return frl_device_leave(at.device, status);
}
