// Gradients are summed over the ranks in buckets, while the backward pass is still making others.
#include "train/trainer.h"

// Enough that a sum's time is that of its bytes rather than of its messages.
enum { BUCKET_BYTES = 1 << 18 };

static ferrule_status add_bucket(ferrule_trainer *trainer, frl_bucket bucket) {
    frl_team *team = &trainer->team;
    ferrule_status status =
        frl_reserve(trainer->model->context, &team->buckets, &team->bucket_capacity,
                    team->bucket_count + 1, sizeof bucket);
    if (!status) team->buckets[team->bucket_count++] = bucket;
    return status;
}

// Puts a tensor before those of the latest bucket, if it fits. Neighbours are told by their
// weights, since the layout of the gradients depends on the listeners, which may differ from rank
// to rank.
static ferrule_status add_tensor(ferrule_trainer *trainer, int64_t tensor, int64_t first_bucket) {
    const frl_parameters *table = &trainer->model->parameters;
    const frl_parameter *item = &table->items[tensor];
    frl_team *team = &trainer->team;
    frl_bucket own = {frl_parameter_start(table, item), trainer->program.gradient_starts[tensor],
                      frl_shape_count(&item->shape)};
    if (team->bucket_count == first_bucket) return add_bucket(trainer, own);
    frl_bucket *last = &team->buckets[team->bucket_count - 1];
    if (own.weights_start + own.count != last->weights_start ||
        last->count * frl_model_element_bytes(trainer->model) >= BUCKET_BYTES)
        return add_bucket(trainer, own);
    own.count += last->count;
    *last = own;
    return FERRULE_OK;
}

// The element at which a value starts in a region, or -1 if it lies elsewhere.
static int64_t start_in(const ferrule_trainer *trainer, frl_value value, int region) {
    const frl_plan *plan = &trainer->program.network.plan;
    const frl_value_record *home = &plan->graph->values[plan->homes[value]];
    return home->region == region ? home->offset_bytes / frl_model_element_bytes(trainer->model)
                                  : -1;
}

static bool is_tracked(const ferrule_trainer *trainer, const frl_parameter *item) {
    const frl_plan *plan = &trainer->program.network.plan;
    for (const frl_step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        if (step->node->op == &frl_op_track &&
            start_in(trainer, step->node->inputs[0], FRL_REGION_STATISTICS) == item->offset)
            return true;
    return false;
}

static void find_ready_steps(const ferrule_trainer *trainer) {
    const frl_plan *plan = &trainer->program.network.plan;
    const frl_team *team = &trainer->team;
    for (int64_t step = 0; step < plan->step_count; step++) {
        for (int i = 0; i < FRL_MAX_INPUTS; i++) {
            int64_t start =
                start_in(trainer, plan->steps[step].node->inputs[i], FRL_REGION_GRADIENTS);
            for (int64_t j = 0; start >= 0 && j < team->gradient_buckets; j++) {
                frl_bucket *bucket = &team->buckets[j];
                if (start >= bucket->gradients_start &&
                    start < bucket->gradients_start + bucket->count)
                    bucket->ready_step = step + 1;
            }
        }
    }
}

// The last layers come first, as their gradients do.
ferrule_status frl_buckets_lay_out(ferrule_trainer *trainer) {
    const frl_program *program = &trainer->program;
    const frl_parameters *table = &trainer->model->parameters;
    frl_team *team = &trainer->team;
    int64_t marks = program->buffer_elements - program->gradient_elements;
    ferrule_status status = FERRULE_OK;
    if (!team->group) return status;
    team->bucket_count = 0;
    for (int64_t i = table->count - 1; i >= 0 && !status; i--)
        if (frl_program_trains(program, i)) status = add_tensor(trainer, i, 0);
    if (!status && marks && team->summing)
        status = add_bucket(trainer, (frl_bucket){-1, program->gradient_elements, marks});
    team->gradient_buckets = team->bucket_count;
    for (int64_t i = table->count - 1; i >= 0 && !status; i--)
        if (!table->items[i].trainable && is_tracked(trainer, &table->items[i]))
            status = add_tensor(trainer, i, team->gradient_buckets);
    find_ready_steps(trainer);
    return status;
}

// A transport may make no progress unless it is called, so it is after every step.
void frl_buckets_sum(ferrule_trainer *trainer, int64_t step) {
    const frl_team *team = &trainer->team;
    frl_plan *plan = &frl_trainer_network(trainer)->plan;
    ferrule_dtype dtype = frl_model_dtype(trainer->model);
    for (int64_t started = 0; step <= plan->step_count; step++) {
        for (; started < team->gradient_buckets && team->buckets[started].ready_step <= step;
             started++) {
            const frl_bucket *bucket = &team->buckets[started];
            frl_group_start_sum(team->summing,
                                frl_element(dtype, trainer->gradients, bucket->gradients_start),
                                bucket->count, dtype);
        }
        if (step < plan->step_count) frl_plan_run(plan, step, step + 1);
        if (started) frl_group_advance(team->summing, step == plan->step_count);
    }
}

void frl_start_mean(frl_group *group, frl_tensor values, double portion) {
    int64_t count = frl_tensor_count(&values);
    for (int64_t i = 0; i < count; i++) frl_set(&values, i, portion * frl_get(&values, i));
    frl_group_start_sum(group, values.data, count, values.dtype);
}

void frl_buckets_average(ferrule_trainer *trainer, int64_t first, double portion) {
    const frl_team *team = &trainer->team;
    ferrule_dtype dtype = frl_model_dtype(trainer->model);
    for (const frl_bucket *at = team->buckets + first; at < team->buckets + team->bucket_count;
         at++) {
        void *values = frl_element(dtype, frl_trained_weights(trainer), at->weights_start);
        frl_start_mean(team->group, (frl_tensor){dtype, FERRULE_SHAPE(at->count), values}, portion);
    }
    frl_group_advance(team->group, true);
}
